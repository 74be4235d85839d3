"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path

import click

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
SEED = click.IntRange(0, 2**63 - 1)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
format_option = click.option(
    "--format",
    "file_format",
    type=click.Choice(["table", "csv", "csv-de"]),
    help="csv-de is for German Excel.  [default: table, or csv in a file]",
)
figures_option = click.option(
    "--figures",
    type=FOLDER,
    metavar="DIR",
    help="Write each figure here as SVG and PDF, and its numbers as CSV.",
)
sheet_option = click.option("--sheet", metavar="NAME", help="Of a spreadsheet.  [default: the one that fits]")
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Compute on this Dask cluster, and not on this machine's cores."
)


def together(*options: Callable) -> Callable:
    """Several options as one decorator, in the order that the help lists them."""
    return lambda command: functools.reduce(lambda inner, outer: outer(inner), reversed(options), command)


def pairs_option(*names: str, metavar: str, help: str, split: Callable = str.partition) -> Callable:
    """A repeatable NAME=VALUE. The command gets a dict."""

    def parse(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
        pairs = {}
        for text in given:
            name, equals, value = (part.strip() for part in split(text, "="))
            if not (name and equals) or name in pairs:
                is_renaming = name in pairs and metavar == "NAME=THEIRS"
                hint = " If the files call it differently, a --map can name both." if is_renaming else ""
                raise click.BadParameter(f"'{text}' must have the form {metavar}, once for each name.{hint}")
            pairs[name] = value
        return pairs

    return click.option(*names, multiple=True, callback=parse, metavar=metavar, help=help)
