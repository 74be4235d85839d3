"""The options of every command that reads users' files."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from hearsteer.cli.options import INPUT_FILE, pairs_option, sheet_option, together

if TYPE_CHECKING:
    from hearsteer.io.file_map import Reading

map_option = click.option(
    "--map", "map_file", type=INPUT_FILE, help="How to read the files, as saved by 'hearsteer inspect'."
)
# `reading_from` turns these into a Reading.
column_options = together(
    map_option,
    pairs_option("--column", metavar="NAME=THEIRS", help="Read a column under our name, as in level=SNR."),
    click.option("--listener-column", metavar="NAME", help="If it has no usual name, such as 'id'."),
    click.option("--ignore", metavar="COLUMN", multiple=True, help="A column that changes no meaning."),
    sheet_option,
)
where_option = pairs_option("--where", metavar="NAME=VALUE", help="Take only these rows.")
set_option = pairs_option(
    "--set", "fixed", metavar="NAME=VALUE", help="What a file lacks, as in alternatives=2."
)
code_option = pairs_option(
    "--code",
    "codes",
    metavar="CELL=MEANING",
    help="What a special cell means: not-tested, level, or no-response (audiograms). As in 999=not-tested.",
    split=str.rpartition,  # a cell may be >=120
)


def reading_from(arguments: dict[str, Any]) -> "Reading":
    """Takes the options of this module out of a command's arguments. They override the map."""
    from hearsteer.io.file_map import IGNORED, Reading, as_reading

    listener = arguments.pop("listener_column")
    given = Reading(
        arguments.pop("column") | ({"listener": listener} if listener else {}),
        arguments.pop("where", {}),
        arguments.pop("fixed", {}),
        arguments.pop("sheet"),
        dict.fromkeys(arguments.pop("ignore"), IGNORED),
        arguments.pop("codes", {}),
    )
    return as_reading(arguments.pop("map_file")).overridden(given)


def as_one_reading(*options: Callable) -> Callable:
    """A decorator. The command gets `column_options` and these as one argument, `reading`."""

    def decorated(command: Callable) -> Callable:
        @together(column_options, *options)
        @functools.wraps(command)
        def with_reading(**arguments: Any) -> Any:
            reading = reading_from(arguments)
            return command(reading=reading, **arguments)

        return with_reading

    return decorated


reading_options = as_one_reading(where_option, set_option, code_option)
