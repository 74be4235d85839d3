"""The person who calibrates or checks the booth, at a terminal."""

from collections.abc import Sequence

import click

from hearsteer.cli.booth_options import Decibels
from hearsteer.cli.output import tell

READING = Decibels(10, 130)


class TerminalOperator:
    def tell(self, message: str) -> None:
        tell(message)

    def prepare(self, instruction: str) -> None:
        click.prompt(f"{instruction} Then press Enter", default="", show_default=False, err=True)

    def read_meter(self, question: str) -> float | None:
        def parse(text: str) -> float | None:
            number = text.lower().removesuffix("db").strip()
            return READING.convert(number, None, None) if number else None

        return click.prompt(question, default="", show_default=False, value_proc=parse, err=True)

    def choose(self, question: str, choices: Sequence[str]) -> str:
        return click.prompt(question, type=click.Choice(choices, case_sensitive=False), err=True)
