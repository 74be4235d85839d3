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
            return READING.convert(text, None, None) if text.strip() else None

        return click.prompt(question, default="", show_default=False, value_proc=parse, err=True)

    def choose(self, question: str, choices: Sequence[str]) -> str:
        """The first letter will do, or the number of the choice."""
        short = {key: choice for number, choice in enumerate(choices, 1) for key in (choice[0], str(number))}
        in_full = click.Choice(choices, case_sensitive=False)

        def parse(text: str) -> str:
            return short.get(text.strip().lower()) or in_full.convert(text.strip(), None, None)

        return click.prompt(f"{question} ({', '.join(choices)})", value_proc=parse, err=True)
