"""Finds a stretch of a sitting in which the listener's answers had nothing to do with the sounds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from runner.inference.estimates import Finding
from runner.inference.observer import rate_in_lapse
from runner.trial import AnsweredTrial

# Log likelihood ratios, of guessing over listening.
SUSPECTED = 7.0
LIKELY = 11.0
PROVEN = 13.0
LEAST_SURPRISE = 0.02  # no answer counts as less likely than this, so that a few slips prove nothing


def evidence_of_guessing(correct: bool, expected: float, guess: float) -> float:
    """What one answer adds to the log likelihood ratio. The last two are the chances to be right."""
    expected = min(max(expected, guess), 1 - LEAST_SURPRISE)
    return math.log(guess / expected if correct else (1 - guess) / (1 - expected))


@dataclass(frozen=True)
class Stretch:
    places: range  # in the trials that were searched
    evidence: float


def worst_stretch(trials: Sequence[AnsweredTrial], expected: NDArray, alternatives: int) -> Stretch:
    """The one that looks most like guessing."""
    each = [
        evidence_of_guessing(
            bool(item.response.correct), chance, rate_in_lapse(item.trial.alternatives or alternatives)
        )
        for item, chance in zip(trials, expected.tolist(), strict=True)
    ]
    total = np.cumsum([0, *each])
    stop = int(np.argmax(total - np.minimum.accumulate(total)))
    start = int(np.argmin(total[: stop + 1]))
    return Stretch(range(start, stop), float(total[stop] - total[start]))


def absence_finding(first: int, last: int, run: int | None) -> Finding:
    where = f" of run {run}" if run else ""
    return Finding(
        "absence",
        f"The listener stopped listening: trials {first} to {last}{where} are unreliable, with answers at "
        "chance even when the task was easy. They are left out of the estimates.",
    )
