"""Counted answers, summed per stimulus. That is all a fit needs, and it does not grow with the trials."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from runner.trial import Condition


@dataclass(frozen=True)
class ConditionCounts:
    condition: Condition
    levels: NDArray
    correct: NDArray
    wrong: NDArray


class Tally:
    def __init__(self) -> None:
        self._counts: dict[frozenset, tuple[Condition, dict[float, list[int]]]] = {}
        self.trials = 0

    def add(self, condition: Condition, level: float, correct: bool, count: int = 1) -> None:
        _, by_level = self._counts.setdefault(frozenset(condition.items()), (condition, {}))
        by_level.setdefault(level, [0, 0])[0 if correct else 1] += count
        self.trials += count

    def __iter__(self) -> Iterator[ConditionCounts]:
        """In an order that does not depend on that of the trials."""
        for condition, by_level in sorted(self._counts.values(), key=lambda item: _order(item[0])):
            levels = sorted(by_level)
            correct, wrong = np.array([by_level[level] for level in levels], float).T
            yield ConditionCounts(condition, np.array(levels, float), correct, wrong)


def _order(condition: Condition) -> list[tuple]:
    return [(name, isinstance(value, str), value) for name, value in sorted(condition.items())]
