from pathlib import Path

import click

from hearsteer.cli.options import FILE_OR_FOLDER, json_option
from hearsteer.cli.output import print_json


@click.command("verify")
@click.argument("paths", nargs=-1, required=True, type=FILE_OR_FOLDER)
@json_option
def command(paths: tuple[Path, ...], as_json: bool) -> None:
    """Check logs, or folders of them, for damage. If there is any, the status is 1."""
    from runner.errors import InputError
    from runner.log.verification import verify
    from runner.progress import progress

    files: list[Path] = []
    for path in paths:  # unlike in an analysis, copies and strays count too
        if not (found := sorted(path.rglob("*.msgpack")) if path.is_dir() else [path]):
            raise InputError(f"There are no logs (*.msgpack) in {path}.")
        files += found
    verdicts = [verify(file) for file in progress(files, label="Logs")]
    intact = not any(verdict.problems for verdict in verdicts)
    if as_json:
        print_json({"intact": intact, "logs": verdicts})
    else:
        for verdict in verdicts:
            state = "finished" if verdict.finished else "unfinished"
            health = "DAMAGED" if verdict.problems else "intact"
            click.echo(f"{verdict.path}: {health}, {verdict.answered} answered trials read, {state}")
            for problem in verdict.problems:
                click.echo(f"  {problem}")
    if not intact:
        raise SystemExit(1)
