"""The options of the commands that read other programs' files."""

import functools
from collections.abc import Callable
from typing import Any

import click


def _pairs(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = {}
    for text in given:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals) or name in pairs:
            raise click.BadParameter(f"'{text}' must have the form {parameter.metavar}, once for each name.")
        pairs[name] = value
    return pairs


def reading_options(command: Callable) -> Callable:
    """The command gets them as one argument, `reading`."""
    pairs: dict[str, Any] = {"multiple": True, "callback": _pairs}

    @click.option("--column", metavar="NAME=THEIRS", help="As in level=stairs.intensity.", **pairs)
    @click.option("--where", metavar="NAME=VALUE", help="Take only these rows.", **pairs)
    @click.option(
        "--set", "fixed", metavar="NAME=VALUE", help="What a file lacks, as in alternatives=2.", **pairs
    )
    @click.option("--sheet", help="Of a workbook.  [default: the first]")
    @functools.wraps(command)
    def with_reading(column: dict, where: dict, fixed: dict, sheet: str | None, **others: Any) -> None:
        from hearsteer.formats.reading import Reading

        command(reading=Reading(column, where, fixed, sheet), **others)

    return with_reading
