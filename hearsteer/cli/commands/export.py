from pathlib import Path
from typing import TYPE_CHECKING

import click

from hearsteer.cli.output import tell
from hearsteer.cli.reading_options import reading_options

if TYPE_CHECKING:
    from hearsteer.formats.reading import Reading


@click.command("export")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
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
@reading_options
def command(
    files: tuple[Path, ...],
    file_format: str,
    tracks: bool,
    listener: str | None,
    out: Path | None,
    reading: "Reading",
) -> None:
    """Write logs, folders of logs or other programs' files in another format."""
    from hearsteer.files import write_whole
    from hearsteer.formats import bids
    from hearsteer.results import export
    from hearsteer.results.rows import TRIAL_COLUMNS
    from hearsteer.tables import SPREADSHEETS
    from runner.errors import InputError

    if out and out.exists() and any(map(out.samefile, files)):
        raise InputError(f"{out} is being read, and would be overwritten. Choose another name.")
    if out and out.suffix.lower() in SPREADSHEETS:
        raise InputError(f"{out}: no workbooks are written. Name a .csv; --format csv-de suits German Excel.")
    if out and out.suffix.lower() == ".mat" and file_format != "mat":
        raise InputError(f"{out} is named like a MATLAB file. Add --format mat.")
    if file_format in ("bids", "mat") and not out:
        raise InputError(f"--format {file_format} needs --out.")
    found = export.collect(files, listener, reading)
    if tracks and not found.tracks:
        raise InputError("These files hold no staircase tracks. `hearsteer results` lists estimates.")

    if file_format == "bids" and out:
        return _write_folder(out, bids.data_set(found.trials, out.resolve().name))
    if file_format == "psignifit":
        tables = export.psignifit_files(found)
        if len(tables) > 1 and out:
            return _write_folder(out, tables)
        if len(tables) > 1:
            raise InputError(
                f"psignifit takes one condition, and there are {len(tables)}. Give --out FOLDER, or choose "
                f"with --where NAME=VALUE among: {', '.join(found.telling(found.trials))}."
            )
        (content,) = tables.values()
    elif file_format in ("mat", "afc"):
        content = export.mat_bytes(found) if file_format == "mat" else export.afc_bytes(found)
    elif tracks or (found.tracks and not found.trials):
        content = export.csv_bytes(found.tracks, file_format == "csv-de")
    else:
        content = export.csv_bytes(found.trials, file_format == "csv-de", TRIAL_COLUMNS)
        if found.tracks:
            tell("These are the trials. Add --tracks for the thresholds.")
    write_whole(out, content) if out else click.echo(content, nl=False)


def _write_folder(folder: Path, files: dict[str, bytes]) -> None:
    from hearsteer.files import write_whole
    from runner.errors import InputError

    # What an earlier export left could be a listener's who has withdrawn since.
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Give --out a new or empty folder.")
    for name, content in files.items():
        write_whole(folder / name, content)
    tell(f"Wrote {len(files)} files to {folder}")
