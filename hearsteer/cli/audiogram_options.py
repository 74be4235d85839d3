"""The options of every command that reads audiograms."""

import functools
from collections.abc import Callable
from typing import Any

import click

from hearsteer.cli.options import pairs_option, together
from hearsteer.cli.reading_options import code_option, column_options, reading_from, where_option

audiogram_file_options = together(
    code_option,
    column_options,
    where_option,
    pairs_option("--set", "fixed", metavar="NAME=VALUE", help="What the audiograms lack, as in ear=left."),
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
    def gathered(visit: str, **arguments: Any) -> Any:
        reading = {"visit": visit, "reading": reading_from(arguments)}
        return command(reading=reading, **arguments)

    return gathered
