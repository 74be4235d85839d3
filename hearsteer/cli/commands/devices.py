import click

from hearsteer.cli.options import json_option
from hearsteer.cli.output import print_json, print_table, tell


@click.command("devices")
@json_option
def command(as_json: bool) -> None:
    """List the sound devices, and what could be a response box."""
    from pathlib import Path

    from runner.audio.devices import list_devices, portaudio_session

    with portaudio_session() as session:
        devices = list_devices(session)
    # These names stay the same when a box is plugged in again.
    ports = sorted(Path("/dev/serial/by-id").glob("*"))
    keypads = sorted(Path("/dev/input/by-id").glob("*-event-*"))
    if as_json:
        print_json({"devices": devices, "serial_ports": ports, "event_devices": keypads})
        return
    if devices:
        print_table(
            ["Name", "Outputs", "Inputs"], [(item.name, item.outputs, item.inputs) for item in devices]
        )
    else:
        tell("There is no sound device. One that another program is using is not listed.")
    for title, paths in [("For serial:, xid: or srbox:", ports), ("For evdev:", keypads)]:
        if paths:
            click.echo("\n  ".join([f"\n{title}", *map(str, paths)]))
