from pathlib import Path
from typing import TYPE_CHECKING

import click

from hearsteer.cli.column_output import protect, write_csv
from hearsteer.cli.group_options import participants_option
from hearsteer.cli.options import FILE_OR_FOLDER
from hearsteer.cli.output import each_warning_once, rarely_collecting, tell
from hearsteer.cli.reading_options import reading_options

if TYPE_CHECKING:
    from hearsteer.analysis.export import Export
    from hearsteer.io.formats.reading import Reading


@click.command("export")
@click.argument("files", nargs=-1, required=True, type=FILE_OR_FOLDER)
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["csv", "csv-de", "bids", "mat", "afc", "psignifit"], case_sensitive=False),
    default="csv",
    show_default=True,
    help="csv-de is for German Excel.",
)
@click.option(
    "--tracks", is_flag=True, help="In csv, a row for each staircase's threshold and not each trial."
)
@click.option("--listener", metavar="ID", help="Picks one, where the files hold several.")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="A file, or a new folder for bids and psignifit's conditions.  [default: standard output]",
)
@participants_option
@rarely_collecting()
@reading_options
@each_warning_once()
def command(
    files: tuple[Path, ...],
    file_format: str,
    tracks: bool,
    listener: str | None,
    out: Path | None,
    participants: Path | None,
    reading: "Reading",
) -> None:
    """Write logs, folders of logs or other programs' files in another format."""
    from hearsteer.analysis import export
    from hearsteer.analysis.rows import as_columns
    from hearsteer.groups.participants import read_participants
    from hearsteer.io.formats import bids
    from runner.errors import InputError

    protect([*files, participants], [out])
    people = read_participants(participants)
    if out and out.suffix.lower() == ".mat" and file_format != "mat":
        raise InputError(f"{out} is named like a MATLAB file. Add --format mat.")
    if file_format in ("bids", "mat") and not out:
        raise InputError(f"--format {file_format} needs --out.")
    if participants and not file_format.startswith("csv"):
        raise InputError(f"--format {file_format} has no place for --participants. Use csv.")
    found = export.collect(files, listener, reading)
    if tracks and not found.tracks:
        raise InputError(
            "These files store no thresholds of staircase tracks. `hearsteer results` gives estimates, and "
            "with --study those of a table's trials."
        )

    if file_format == "bids" and out:
        _write_folder(out, bids.data_set(found.trials, out.resolve().name))
    elif file_format == "psignifit":
        _write_conditions(found, out)
    elif file_format in ("mat", "afc"):
        _write(out, export.mat_bytes(found) if file_format == "mat" else export.afc_bytes(found))
    elif tracks or (found.tracks and not found.parts):
        write_csv([people.beside(as_columns(found.tracks))], file_format, out)
    else:
        write_csv(map(people.beside, found.trials_by_source()), file_format, out)
        if found.tracks:
            tell("These are the trials. Add --tracks for the thresholds.")
    if out:
        tell(f"Wrote {out}")


def _write(out: Path | None, content: bytes) -> None:
    from hearsteer.io.files import write_whole

    if out:
        write_whole(out, content)
    else:
        click.echo(content, nl=False)


def _write_conditions(found: "Export", out: Path | None) -> None:
    from hearsteer.analysis.export import psignifit_files
    from runner.errors import InputError

    tables = psignifit_files(found)
    if len(tables) == 1:
        _write(out, *tables.values())
    elif out:
        _write_folder(out, tables)
    else:
        raise InputError(
            f"psignifit takes one condition, and there are {len(tables)}. Give --out FOLDER, or choose "
            f"with --where NAME=VALUE among: {', '.join(found.telling(found.trials))}."
        )


def _write_folder(folder: Path, files: dict[str, bytes]) -> None:
    from runner.errors import InputError

    # What an earlier export left could be a listener's who has withdrawn since.
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Give --out a new or empty folder.")
    for name, content in files.items():
        _write(folder / name, content)
