import shlex
from pathlib import Path

import click

from hearsteer.cli.options import EXISTING_FOLDER, json_option
from hearsteer.cli.output import print_json, tell


@click.command("withdraw")
@click.argument("listener")
@click.option(
    "--data",
    type=EXISTING_FOLDER,
    default="data",
    show_default=True,
    help="The folder of the logs.",
)
@click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
@click.option("--not-yet-synced", is_flag=True, help="Bar an ID of which no log is here yet.")
@json_option
def command(listener: str, data: Path, yes: bool, not_yet_synced: bool, as_json: bool) -> None:
    """Delete a listener's logs for good, and keep sync from fetching them again.

    Where several booths have that ID, LISTENER is ID@BOOTH, as `results` shows it.
    """
    from hearsteer.booth.queue.jobs import jobs_to_delete
    from hearsteer.io.ids import same_listener
    from hearsteer.io.wording import count_of
    from hearsteer.logs.deletion import mentioning, plan_deletion
    from runner.errors import InputError

    deletion = plan_deletion(data, listener)
    jobs = jobs_to_delete(deletion)
    files = deletion.files + jobs
    elsewhere = _elsewhere(data, deletion.listener)
    commands = [shlex.join(["hearsteer", "withdraw", name, "--data", str(path)]) for path, name in elsewhere]
    # Another folder may be another study's, with another person of that ID. So it is only named.
    advice = "\n  ".join(
        ["This booth has the ID, or one like it, elsewhere too. If it is theirs, run:", *commands]
    )
    if not (files or deletion.cap_files or not_yet_synced):
        raise InputError(f"{data} has no log of '{listener}'. {advice if commands else deletion.advice}")
    counted = count_of(len(files), "file")
    tell("\n  ".join([f"To be deleted for good, {counted} of '{listener}':", *map(str, files)]))
    if not yes and not same_listener(click.prompt("Type the listener's ID to confirm", err=True), listener):
        raise InputError("That is not the ID. Nothing was deleted.")
    deletion.carry_out(jobs)
    if as_json:
        left = [{"data": path, "listener": name} for path, name in elsewhere]
        print_json({"listener": listener, "deleted": files, "elsewhere": left})
    else:
        click.echo(f"Deleted {counted}. Sync will not bring them back to {data}.")
    tell("Do the same in each booth and backup. Exports and reports under other names are yours to delete.")
    if others := mentioning(data, deletion.listener):
        tell("\n  ".join(["These have the ID in their name, and are still there:", *map(str, others)]))
    for logged in sorted({identity.listener for identity in deletion.logs.values() if identity}):
        if not same_listener(logged, deletion.listener):
            tell(f"There, first correct with `hearsteer annotate` what was logged as '{logged}'.")
    if commands:
        tell(advice)


def _elsewhere(data: Path, listener: str) -> list[tuple[Path, str]]:
    """The booth's other data folders that have logs or jobs of such an ID, each with that ID."""
    from hearsteer.booth.queue.jobs import Queue
    from hearsteer.logs.data_folders import folders_of_same_booth, other_folders
    from hearsteer.logs.deletion import left_in

    found = []
    for folder in sorted({*folders_of_same_booth(data), *other_folders(Queue(data).calibration, data)}):
        names = left_in(folder, listener, besides=data)
        if not names and Queue(folder).files_of(listener):
            names = [listener]
        found += [(folder, name) for name in names]
    return found
