import click

from hearsteer.cli.options import json_option
from hearsteer.cli.output import print_json, print_table, tell


@click.command("devices")
@json_option
def command(as_json: bool) -> None:
    """List the sound devices."""
    from runner.audio.devices import list_devices, portaudio_session

    with portaudio_session() as session:
        devices = list_devices(session)
    if as_json:
        print_json({"devices": devices})
    elif devices:
        print_table(
            ["Name", "Outputs", "Inputs"], [(item.name, item.outputs, item.inputs) for item in devices]
        )
    else:
        tell("There is no sound device. One that another program is using is not listed.")
