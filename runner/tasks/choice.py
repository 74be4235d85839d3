"""What rating and identification share: one sound, and an answer that is one of some labelled numbers."""

import math
from collections.abc import Sequence
from typing import Annotated, ClassVar

import msgspec

from runner.boxes.base import CONFIRM, DOWN, ERASE, TYPED, UP, typed_digit
from runner.tasks.base import ANSWER_S, Interval, Presentation, Task
from runner.trial import Press, Response

MOST_CHOICES = 30
BOUNCE_S = 0.1  # the same button again within this time is one press

Label = Annotated[str, msgspec.Meta(max_length=40)]


class Choice(Task, frozen=True, kw_only=True):
    """Its number is pressed, or typed and confirmed, or reached with down and up and confirmed."""

    interval_s: Interval = 1.0

    # How long a plain box's 1 waits for a digit that would make it 10 or more. A second 1 confirms it.
    second_digit_s: ClassVar[float] = 2.0
    reads_answers: ClassVar[bool] = True

    @property
    def trial_s(self) -> float:
        """Choosing among many takes longer than pressing one of two."""
        return self.interval_s + 2 * ANSWER_S + self.pause_s

    @property
    def editing_buttons(self) -> tuple[int, ...]:
        steps = (DOWN, UP, CONFIRM)
        return (*steps, ERASE, *TYPED) if max(self.buttons) > 9 else steps

    def entry(self, presses: Sequence[Press]) -> str:
        return self._read(presses)[0]

    def score(self, presentation: Presentation, presses: Sequence[Press]) -> tuple[Response, float] | None:
        entry, given_s = self._read(presses)
        if given_s == math.inf:
            return None
        return self.response(presentation.target, answer=int(entry)), given_s

    def describe_answer(self, response: Response) -> str:
        return self.label(response.answer) or super().describe_answer(response)

    def _read(self, presses: Sequence[Press]) -> tuple[str, float]:
        """The number so far, and the time from which it is the answer."""
        numbers = [str(button) for button in self.buttons]
        entry, given_s = "", math.inf
        begun: Press | None = None  # a plain digit that another may follow
        for press in presses:
            if press.time_s >= given_s:
                break
            first, begun = begun, None
            if press.button == CONFIRM and entry in numbers:
                given_s = press.time_s
            elif press.button == ERASE:
                entry, given_s = entry[:-1], math.inf
            elif press.button in (DOWN, UP):
                place = numbers.index(entry) if entry in numbers else len(numbers) // 2
                place += 1 if press.button == UP else -1
                entry, given_s = numbers[min(max(place, 0), len(numbers) - 1)], math.inf
            elif (digit := typed_digit(press.button)) and len(entry) < 2:
                entry = next((text for text in (entry + digit, digit) if text in numbers), entry)
            elif first and f"{entry}{press.button}" in numbers:
                entry, given_s = f"{entry}{press.button}", press.time_s
            elif first and press.button == first.button and press.time_s >= first.time_s + BOUNCE_S:
                given_s = press.time_s
            elif press.button in self.buttons:
                entry = str(press.button)
                begun = press if f"{entry}0" in numbers else None
                given_s = press.time_s + (self.second_digit_s if begun else 0)
        return entry, given_s
