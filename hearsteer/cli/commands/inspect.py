from pathlib import Path
from typing import TYPE_CHECKING

import click

from hearsteer.cli.column_output import protect
from hearsteer.cli.options import FILE_OR_FOLDER, OUTPUT_FILE, json_option
from hearsteer.cli.output import print_json, print_table, tell
from hearsteer.cli.reading_options import as_one_reading, code_option, set_option, where_option

if TYPE_CHECKING:
    from hearsteer.cli.inspection import Inspection
    from hearsteer.io.file_map import Reading

MOST_LISTED = 30


@click.command("inspect")
@click.argument("file", type=FILE_OR_FOLDER)
@click.option(
    "--as",
    "kind",
    type=click.Choice(["audiograms", "trials", "patients", "other"]),
    help="What the file holds.  [default: told from its content]",
)
@click.option("--save", type=OUTPUT_FILE, help="Write the map here, to edit and give to --map.")
@as_one_reading(where_option, set_option, code_option)
@json_option
def command(file: Path, kind: str | None, save: Path | None, reading: "Reading", as_json: bool) -> None:
    """Show how a file is read: its columns, its people, and what is left out."""
    import logging

    from hearsteer.cli.inspection import inspect, map_of
    from hearsteer.io.file_map import save_map

    protect([file], [save])
    logging.getLogger("hearsteer").setLevel(logging.ERROR)  # what the readers would say is the result here
    found = inspect(file, reading, kind)
    if as_json:
        print_json(found)
    else:
        _print(file, found)
    if save:
        save_map(
            map_of(found, reading), save, [name for name, meaning in found.columns.items() if not meaning]
        )
        tell(f"Wrote {save}")


def _print(file: Path, found: "Inspection") -> None:
    click.echo(f"{file}: {'a table' if found.kind == 'other' else found.kind}\n")
    if found.columns:
        shown = {
            None: "(not yet known)" if found.problem else "(no meaning)",
            "?": "(see the question below)",
        }
        print_table(["Column", "Read as"], [(name, shown.get(to, to)) for name, to in found.columns.items()])
        click.echo()
    if found.kind == "patients" and any(str(to).startswith("air_") for to in found.columns.values()):
        click.echo(
            "It also holds audiograms. Add --as audiograms to see how `profiles` and `speech` read it."
        )
    if found.kind == "audiograms" and not found.problem and None in found.columns.values():
        click.echo("The other columns are kept. `speech predict` takes ages and SRTs from them.")
    if found.person:
        click.echo(found.person)
    if found.listeners:
        click.echo(f"Listeners: {len(found.listeners):,}\n")
        nouns = list(dict.fromkeys(noun for own in found.listeners.values() for noun in own))
        rows = [[name, *(own.get(noun, 0) for noun in nouns)] for name, own in found.listeners.items()]
        total = ["All", *(sum(own.get(noun, 0) for own in found.listeners.values()) for noun in nouns)]
        if len(rows) > MOST_LISTED:
            rows[MOST_LISTED:] = [["…", *[""] * len(nouns)]]
        if len(rows) > 1:
            rows.append(total)
        print_table(["Listener", *map(str.capitalize, nouns)], rows)
    for reason, count in found.left_out.items():
        click.echo(f"Left out: {count:,} × {reason}")
    for question in found.questions:
        click.echo(f"\nQuestion: {question}")
    if found.problem:
        click.echo(f"\nIt cannot be read as it is: {found.problem}")
