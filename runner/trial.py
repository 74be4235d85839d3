"""A trial, the answer it takes, and how presses are scored."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import msgspec

from runner.schema import Scalar

Condition = dict[str, Scalar]


class Trial(msgspec.Struct, frozen=True, kw_only=True):
    """What a procedure asks for. Where the target falls, and the noise, are drawn when it is presented."""

    number: int  # from 1; a void trial is repeated under the same number
    block: int  # from 1: a block of one condition, or a staircase's track
    condition: Condition
    level: float
    alternatives: int
    counted: bool = True


class Press(msgspec.Struct, frozen=True, array_like=True):
    button: int
    time_s: float


@dataclass(frozen=True)
class Question:
    """The answer that a presentation takes. Times count from its onset."""

    buttons: tuple[int, ...]
    target: int
    opens_s: float
    deadline_s: float | None = None


@dataclass(frozen=True)
class Answer:
    button: int | None  # None after a timeout, which is a wrong answer
    time_s: float
    correct: bool


def score(question: Question, onset_s: float, presses: Iterable[Press], now_s: float) -> Answer | None:
    """The answer that these presses give, or None while the question is still open."""
    opens_s = onset_s + question.opens_s
    closes_s = float("inf") if question.deadline_s is None else onset_s + question.deadline_s
    for press in presses:
        if opens_s <= press.time_s <= closes_s and press.button in question.buttons:
            return Answer(press.button, press.time_s, press.button == question.target)
    return Answer(None, closes_s, False) if now_s >= closes_s else None


def describe(condition: Mapping[str, Scalar]) -> str:
    fields = (
        f"{name} {value:g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in condition.items()
    )
    return ", ".join(fields) or "all trials"
