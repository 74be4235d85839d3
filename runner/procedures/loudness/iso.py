"""Adaptive categorical loudness scaling (Brand and Hohmann 2002; ISO 16832), as reconstructed."""

import itertools
from typing import Annotated, ClassVar

import msgspec
import numpy as np

from runner.inference.loudness.function import NOT_HEARD, REPORTED_CU, TOO_LOUD
from runner.procedures.loudness.base import LoudnessProcedure, LoudnessSettings
from runner.study.design import Design
from runner.study.procedure import Random
from runner.trial import Response, Trial

UP_DB, SMALL_DB, DOWN_DB = 10.0, 5.0, 15.0
SMALL_STEPS_FROM_DB_HL = 90.0
# The orders of a round's five levels in which no step spans more than half the range.
ORDERS = [order for order in itertools.permutations(range(5)) if np.abs(np.diff(order)).max() <= 2]


class IsoLoudness(LoudnessSettings, frozen=True, kw_only=True):
    rounds: Annotated[int, msgspec.Meta(ge=0, le=20)] = 2

    estimator: ClassVar[str] = "loudness-btux"

    def start(self, study: Design, random: Random) -> "IsoLoudnessProcedure":
        return IsoLoudnessProcedure(study, self, random)

    def methods(self, study: Design) -> str:
        return (
            "Levels followed a reconstruction of ISO 16832: a search for the dynamic range, and "
            f"{self.rounds} rounds of five levels. They began lower than the standard's, rose more "
            "slowly near discomfort, and stayed 5 dB under any that was rated too loud."
        )


class IsoLoudnessProcedure(LoudnessProcedure):
    """One condition after the other: first the ends of its range, and then the rounds."""

    def __init__(self, study: Design, settings: IsoLoudness, random: Random) -> None:
        super().__init__(study, settings)
        self._rounds, self._random = settings.rounds, random
        self._searched: dict[int, int] = {}  # how many trials each finished search took

    @property
    def expected_length(self) -> tuple[int, int]:
        return len(self.rated) * (11 + len(REPORTED_CU) * self._rounds), len(self.rated)

    def _apply(self, trial: Trial, response: Response) -> None:
        self._note_ended_searches()
        super()._apply(trial, response)

    def _note_ended_searches(self) -> None:
        """An answer ends one, and so can a ceiling that a void trial has lowered."""
        for index, rated in enumerate(self.rated):
            if rated and index not in self._searched and self._in_search(index) is None:
                self._searched[index] = len(rated)

    def _due(self) -> list[int]:
        self._note_ended_searches()
        return [index for index in range(len(self.rated)) if self._is_open(index)][:1]

    def _is_open(self, index: int) -> bool:
        rated = self.rated[index]
        if self.ceiling(index) < self.study.levels.lowest:
            return False
        if index not in self._searched:
            return True
        is_heard = any(answer > NOT_HEARD for _, answer in rated)
        return is_heard and len(rated) < self._searched[index] + len(REPORTED_CU) * self._rounds

    def _choose(self) -> Trial:
        (index,) = self._due()
        level = self._in_round(index) if index in self._searched else self._in_search(index)
        assert level is not None
        if self.rated[index] and level > self.top(index)[0]:
            level = min(level, self._reach(index, self._posterior.draws(index)))
        return Trial(
            block=index + 1, condition=self.study.conditions[index], level=self.playable(index, level)
        )

    def _in_search(self, index: int) -> float | None:
        """Up and down in turn. None once both ends are known."""
        rated = self.rated[index]
        if not rated:
            return self._first_level(index)
        up, down = self._upwards(index), self._downwards(index)
        rose = len(rated) > 1 and rated[-1][0] > max(rated[:-1])[0]
        return down if up is None or (rose and down is not None) else up

    def _upwards(self, index: int) -> float | None:
        highest, answer = self.top(index)
        if answer == TOO_LOUD or highest >= self.playable(index, np.inf):
            return None
        return highest + (SMALL_DB if highest >= SMALL_STEPS_FROM_DB_HL else UP_DB)

    def _downwards(self, index: int) -> float | None:
        """Down until it is not heard, and from there up until it is."""
        heard = [level for level, answer in self.rated[index] if answer > NOT_HEARD]
        if not heard:
            return None
        unheard = [level for level, _ in self.rated[index] if level < min(heard)]
        if not unheard:
            return min(heard) - DOWN_DB if min(heard) > self.study.levels.lowest else None
        level = self.playable(index, max(unheard) + SMALL_DB)
        return level if max(unheard) < level < min(heard) else None

    def _in_round(self, index: int) -> float:
        """On the line through the ends of the range at first, and then on that through all heard levels."""
        number, place = divmod(len(self.rated[index]) - self._searched[index], len(REPORTED_CU))
        before = self.rated[index][: len(self.rated[index]) - place]
        levels, answers = np.array([item for item in before if item[1] > NOT_HEARD]).T
        wanted = np.interp(REPORTED_CU, (5, 50), (levels.min(), levels.max()))
        if number and np.ptp(answers):
            wanted = np.polyval(np.polyfit(5 * answers, levels, 1), REPORTED_CU)
        order = ORDERS[self._random("order", index, number).randint(len(ORDERS))]
        return float(min(wanted[order[place]], levels.max()))
