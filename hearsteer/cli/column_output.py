"""Options and output for commands whose result is a table of named columns."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import click

from hearsteer.cli.options import OUTPUT_FILE, json_option
from hearsteer.cli.output import print_table

Columns = Mapping[str, Sequence]
_PLAIN = re.compile(r"\w[\w.-]*")


def table_options(command: Callable) -> Callable:
    options = [
        click.option(
            "--format",
            "file_format",
            type=click.Choice(["table", "csv", "csv-de"]),
            help="csv-de is for German Excel.  [default: table, or csv with --out]",
        ),
        click.option("--out", type=OUTPUT_FILE, help="Write the CSV here."),
        click.option("--report", type=OUTPUT_FILE, help="Write an HTML report here."),
        json_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


def protect(inputs: Iterable[Path | None], outputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, to write over an input or twice to one file."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise click.UsageError(f"{path} is named twice, and would be overwritten. Choose another name.")
        taken.add(path.resolve())


def records(columns: Columns) -> list[dict]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def columns_csv(columns: Columns, german: bool) -> str:
    """As `csv_text` writes it, but each distinct value is formatted only once."""
    from hearsteer.files import csv_text

    def cell(value: object) -> str:
        if isinstance(value, str) and _PLAIN.fullmatch(value):
            return value
        return csv_text((), [(value, None)], german)[1:-2]  # less an empty header and an empty last cell

    def cells(values: Sequence) -> Iterable[str]:
        return map({value: cell(value) for value in set(values)}.__getitem__, values)

    rows = map((";" if german else ",").join, zip(*map(cells, columns.values()), strict=True))
    return csv_text(list(columns), (), german) + "\n".join([*rows, ""])


def write_columns(columns: Columns, file_format: str | None, out: Path | None) -> None:
    """To `out`, or else to standard output."""
    from hearsteer.files import write_whole

    if not out and file_format in (None, "table"):
        print_table(list(columns), zip(*columns.values(), strict=True))
        return
    german = file_format == "csv-de"
    content = columns_csv(columns, german).encode("utf-8-sig" if german else "utf-8")
    if out:
        write_whole(out, content)
    else:
        click.echo(content, nl=False)
