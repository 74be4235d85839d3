"""The options of every command that reads audiograms."""

import functools
from collections.abc import Callable
from typing import Any

import click

from hearsteer.cli.options import pairs_option, sheet_option, together

# The command gets these as `codes`, `listener_column` and `sheet`.
audiogram_file_options = together(
    pairs_option(
        "--code",
        "codes",
        metavar="CELL=MEANING",
        help="What a special cell means: no-response, not-tested or level. As in 999=no-response.",
        split=str.rpartition,  # a cell may be >=120
    ),
    click.option("--listener-column", metavar="NAME", help="If it has no usual name, such as 'id'."),
    sheet_option,
)


def audiogram_options(command: Callable) -> Callable:
    """The command gets them as one argument, `reading`, for `read_audiograms(path, **reading)`."""

    @click.option(
        "--visit",
        type=click.Choice(["all", "first", "last"]),
        default="all",
        show_default=True,
        help="Which of a listener's audiograms to use.",
    )
    @audiogram_file_options
    @functools.wraps(command)
    def gathered(**arguments: Any) -> Any:
        reading = {name: arguments.pop(name) for name in ("codes", "visit", "listener_column", "sheet")}
        return command(reading=reading, **arguments)

    return gathered
