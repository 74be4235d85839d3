"""Steered loudness scaling: among the levels that are safe, the one that says most about the function."""

from typing import Annotated

import msgspec
import numpy as np

from runner.inference.loudness.function import NOT_HEARD, chances
from runner.procedures.loudness.base import MARGIN_DB, LoudnessProcedure, LoudnessSettings
from runner.study.design import Design
from runner.study.procedure import Random
from runner.trial import Trial

CANDIDATE_STEP_DB = 4.0
OPENING_TRIALS = 3  # an ear's first, which rise at one frequency and so show where the others may start
UNHEARD_AT_CEILING = 2  # after which a condition is left


class SteeredLoudness(LoudnessSettings, frozen=True, kw_only=True):
    trials_per_ear: Annotated[int, msgspec.Meta(ge=1, le=500)] = 30

    def start(self, study: Design, random: Random) -> "SteeredLoudnessProcedure":
        return SteeredLoudnessProcedure(study, self, random)

    def methods(self, study: Design) -> str:
        return (
            f"In each of up to {self.trials_per_ear} trials an ear, the level was the one expected to lower "
            "the posterior variance of the category boundaries most. Levels rose by at most 10 dB, and "
            "stayed 5 dB under any that was rated too loud."
        )


class SteeredLoudnessProcedure(LoudnessProcedure):
    """One ear after the other. Its frequencies take turns in random order."""

    def __init__(self, study: Design, settings: SteeredLoudness, random: Random) -> None:
        super().__init__(study, settings)
        self._trials_per_ear, self._random = settings.trials_per_ear, random

    @property
    def planned_trials(self) -> int:
        return self._trials_per_ear * len(self._ears)

    def _due(self) -> list[int]:
        for own in self._ears.values():
            counts = {index: len(self.rated[index]) for index in own if self._is_open(index)}
            done = sum(len(self.rated[index]) for index in own)
            if counts and done < self._trials_per_ear:
                fewest = [index for index, count in counts.items() if count == min(counts.values())]
                return list(counts)[:1] if done < OPENING_TRIALS else fewest
        return []

    def _is_open(self, index: int) -> bool:
        if self.ceiling(index) < self.study.levels.lowest:
            return False
        top = self.playable(index, np.inf)
        at_top = [answer for level, answer in self.rated[index] if level >= top]
        return len(at_top) < UNHEARD_AT_CEILING or max(at_top) > NOT_HEARD

    def _choose(self) -> Trial:
        due = self._due()
        index = due[self._random("frequency", self.answered).randint(len(due))]
        level = self._best_level(index) if self.rated[index] else self._first_level(index)
        block = list(self._ears).index(self._places[index][0]) + 1
        return Trial(block=block, condition=self.study.conditions[index], level=self.playable(index, level))

    def _best_level(self, index: int) -> float:
        draws, ceiling = self._posterior.draws(index), self.ceiling(index)
        highest = self.playable(index, self._reach(index, draws))
        is_unheard = all(answer == NOT_HEARD for _, answer in self.rated[index])
        if is_unheard or sum(len(self.rated[i]) for i in self._ears[self._places[index][0]]) < OPENING_TRIALS:
            return highest
        levels = np.arange(highest, self.study.levels.lowest - 1e-9, -CANDIDATE_STEP_DB)
        joint = chances(draws.points, draws.boundaries, levels) * draws.weights.astype(np.float32)
        aims = np.minimum(draws.boundaries, ceiling + MARGIN_DB)
        aims -= (aims @ draws.weights)[:, None]
        gains = np.sum((joint @ aims.T.astype(np.float32)) ** 2 / joint.sum(axis=2, keepdims=True), (1, 2))
        return float(levels[gains.argmax()])
