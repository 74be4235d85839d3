"""Steers a psychometric function of its own for each condition, one condition after the other."""

from typing import Annotated, ClassVar, Self

import msgspec
import numpy as np

from rtcore.steering import Steering
from rtcore.table import factorise
from runner.inference.observer import guess_rate, rate_in_lapse
from runner.models.logistic import logistic
from runner.procedures.base import WatchedProcedure
from runner.schema import Count
from runner.study.design import Design
from runner.study.procedure import ProcedureSettings, Random
from runner.trial import Response, Trial

# The logistic curves that steer. Thresholds and widths are shares of the levels' range.
THRESHOLDS, WIDTHS = (
    axis.ravel() for axis in np.meshgrid(np.linspace(-0.25, 1.25, 121), np.geomspace(0.02, 1.0, 8))
)
LAPSES = (0.002, 0.015, 0.04, 0.1)
TOLERANCE = 0.002
MOST_MISSES_AT_TOP = 5
MOST_RISE = 0.25  # from one trial to the next, as a share of the levels' range


class SteeredThreshold(ProcedureSettings, frozen=True, kw_only=True):
    kind: str = "steered-threshold"
    start_level: float  # an easy one
    familiarisation_trials: Annotated[int, msgspec.Meta(ge=0, le=100)] = 2
    trials_per_condition: Count = 50

    shows_width: ClassVar[bool] = False  # its trials gather at the threshold

    def __post_init__(self) -> None:
        if self.familiarisation_trials >= self.trials_per_condition:
            raise ValueError("'familiarisation_trials' must be fewer than 'trials_per_condition'")

    def starting_within(self, study: Design) -> Self:
        return msgspec.structs.replace(self, start_level=study.levels.clip(self.start_level))

    def check(self, study: Design) -> None:
        study.levels.check_within("procedure.start_level", self.start_level)

    def start(self, study: Design, random: Random) -> "SteeredThresholdProcedure":
        return SteeredThresholdProcedure(study, self, random)


class SteeredThresholdProcedure(WatchedProcedure):
    def __init__(self, study: Design, settings: SteeredThreshold, random: Random) -> None:
        super().__init__(study, settings)
        self.settings = settings
        self.order = random("condition order").permutation(len(study.conditions))
        self.levels = study.levels.values()[:: study.levels.sign]  # from the hardest to the easiest
        correct = logistic(
            level=np.linspace(0, 1, len(self.levels))[:, None],
            threshold=THRESHOLDS,
            width=WIDTHS,
            guess_rate=guess_rate(study.task.alternatives),
        )
        self.table = factorise(correct, [correct], TOLERANCE)
        self.finished = self.not_reached = 0
        self._begin_condition()

    def _begin_condition(self) -> None:
        self.steering = Steering(
            self.table,
            100 * THRESHOLDS[None],
            np.ones(len(THRESHOLDS)),
            [(rate, 1) for rate in LAPSES],
            rate_in_lapse(self.study.task.alternatives),
        )
        self.trials = self.misses_at_top = 0
        self.last_index = self._index(self.settings.start_level)

    def _index(self, level: float) -> int:
        index = self.study.levels.index(level)
        return index if self.study.levels.sign > 0 else len(self.levels) - 1 - index

    @property
    def planned_trials(self) -> int:
        return len(self.order) * self.settings.trials_per_condition

    @property
    def stop_reason(self) -> str | None:
        if self.finished < len(self.order):
            return None
        return "not reached" if self.not_reached == self.finished else "all conditions done"

    def _choose(self) -> Trial:
        block, condition = self.finished + 1, self.study.conditions[self.order[self.finished]]
        if self.trials < self.settings.familiarisation_trials:
            level = self.study.clip(self.settings.start_level, condition)
            return Trial(block=block, condition=condition, level=level, counted=False)
        highest = self.last_index + max(round(MOST_RISE * len(self.levels)), 1)
        level = self.study.clip(self.levels[min(self.steering.choose(0)[1], highest)], condition)
        return Trial(block=block, condition=condition, level=level)

    def _apply(self, trial: Trial, response: Response) -> None:
        self.last_index, correct = self._index(trial.level), bool(response.correct)
        if self.trials >= self.settings.familiarisation_trials:
            self.steering.update(0, self.last_index, correct)
            top = self._index(self.study.levels_in(trial.condition).easiest)
            self.misses_at_top += not correct and self.last_index == top
        self.trials += 1
        if self.trials == self.settings.trials_per_condition or self.misses_at_top == MOST_MISSES_AT_TOP:
            self.finished += 1
            self.not_reached += self.misses_at_top == MOST_MISSES_AT_TOP
            self._begin_condition()
