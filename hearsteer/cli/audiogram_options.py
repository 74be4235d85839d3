"""The options of every command that reads audiograms."""

import functools
from collections.abc import Callable
from typing import Any

import click

sheet_option = click.option(
    "--sheet", metavar="NAME", help="Of a spreadsheet.  [default: the first that fits]"
)
OPTIONS = [
    click.option(
        "--code",
        "codes",
        multiple=True,
        metavar="CELL=MEANING",
        help="What a special cell means: no-response, not-tested or level. As in 999=no-response.",
    ),
    click.option(
        "--visit",
        type=click.Choice(["all", "first", "last"]),
        default="all",
        show_default=True,
        help="Which of a listener's audiograms to use.",
    ),
    click.option("--listener-column", metavar="NAME", help="If it has no usual name, such as 'id'."),
    sheet_option,
]


def audiogram_options(command: Callable) -> Callable:
    """The command gets them as one argument, `reading`, for `read_audiograms(path, **reading)`."""

    @functools.wraps(command)
    def gathered(codes: tuple[str, ...], **arguments: Any) -> Any:
        if not all("=" in code for code in codes):
            raise click.BadParameter("write it like 999=no-response.", param_hint="--code")
        reading = {name: arguments.pop(name) for name in ("visit", "listener_column", "sheet")}
        return command(reading={"codes": dict(code.rsplit("=", 1) for code in codes), **reading}, **arguments)

    for option in reversed(OPTIONS):
        gathered = option(gathered)
    return gathered
