"""Steered loudness scaling: among the levels that are safe, the one that says most about the function."""

from typing import Annotated, ClassVar

import msgspec
import numpy as np

from runner.inference.loudness.function import LOUD, MEDIUM, NOT_HEARD, chances
from runner.inference.loudness.posterior import Draws, Posterior
from runner.inference.loudness.prior import place_of, threshold_near
from runner.procedures.loudness.base import LoudnessProcedure, LoudnessSettings
from runner.study.design import Design
from runner.study.procedure import Random
from runner.trial import Response, Trial

DRAWS = 512
CANDIDATE_STEP_DB = 4.0
# A condition's first level is the lowest of these, unless the audiogram or other frequencies allow more.
FIRST_DB_HL, FIRST_AFTER_OTHERS_DB_HL, FIRST_WITH_LOSS_DB_HL = 50.0, 65.0, 70.0
MARGIN_DB = 5.0
OPENING_TRIALS = 3  # an ear's first, which rise at one frequency and so show where the others may start
RISE_DB = (10, 10, 10, 10, 10, 8, 6, 5, 4, 2, 0)  # over the highest level so far, by the answer there
LEAST_RISE_DB = 2.0
# An ear with recruitment may go from threshold to "too loud" within this range, so it gets smaller steps.
NARROW_RANGE_DB, NARROW_RISE_DB = 20.0, 7
# A rise is cut short where the level may lie this far into "too loud", with that chance.
OVERSHOOT_DB, OVERSHOOT_CHANCE = 5.0, 0.005
UNHEARD_AT_CEILING = 2  # after which a condition is left


class SteeredLoudness(LoudnessSettings, frozen=True, kw_only=True):
    trials_per_ear: Annotated[int, msgspec.Meta(ge=1, le=500)] = 30

    uses_audiogram: ClassVar[bool] = True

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
        self._places = [place_of(condition) for condition in study.conditions]
        self._ears: dict[str, list[int]] = {}
        for index, (ear, _) in enumerate(self._places):
            self._ears.setdefault(ear, []).append(index)
        self._posterior = Posterior(self._places, study.audiogram, DRAWS)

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

    def _first_level(self, index: int) -> float:
        ear, hz = self._places[index]
        rated = [item for other in self._ears[ear] for item in self.rated[other]]
        loud = min((level for level, answer in rated if answer >= LOUD), default=np.inf)
        easy = max((level for level, answer in rated if NOT_HEARD < answer <= MEDIUM), default=-np.inf)
        after_others = min(max(FIRST_DB_HL, easy - MARGIN_DB), FIRST_AFTER_OTHERS_DB_HL, loud - MARGIN_DB)
        threshold = threshold_near(self.study.audiogram, (ear, hz)) or 0.0  # unknown hearing may be normal
        return max(after_others, min(threshold + MARGIN_DB, FIRST_WITH_LOSS_DB_HL))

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

    def _reach(self, index: int, draws: Draws) -> float:
        """The highest level that is safe now."""
        highest, answer = self.top(index)
        too_loud = np.quantile(
            draws.boundaries[-1], OVERSHOOT_CHANCE, weights=draws.weights, method="inverted_cdf"
        )
        rise_db = RISE_DB[answer]
        if answer > NOT_HEARD and highest < draws.boundaries[0] @ draws.weights + NARROW_RANGE_DB:
            rise_db = min(rise_db, NARROW_RISE_DB)
        return min(highest + rise_db, max(float(too_loud) + OVERSHOOT_DB, highest + LEAST_RISE_DB))

    def _apply(self, trial: Trial, response: Response) -> None:
        super()._apply(trial, response)
        index = self.study.condition_index(trial.condition)
        self._posterior.add(index, *self.rated[index][-1])
        self._posterior.refine(index)
