"""The method of adjustment: the listener's presses move the level, until they accept it."""

from typing import Annotated, ClassVar

import msgspec

from runner.errors import InputError
from runner.procedures.base import CountingProcedure
from runner.schema import Count, Positive
from runner.study.design import Design
from runner.study.procedure import ProcedureSettings, Random
from runner.tasks import adjustment as task
from runner.trial import Condition, Response, Trial

STEPS_BEFORE_COARSER = 4  # in one direction, so that an early slip does not leave only tiny steps


class Adjustment(ProcedureSettings, frozen=True, kw_only=True):
    kind: str = "adjustment"
    start_level: tuple[float, float]  # each setting starts at random between them
    steps: Annotated[tuple[Positive, ...], msgspec.Meta(min_length=1)]  # each turn brings the next
    settings: Count = 8  # in each condition
    most_trials_per_setting: Count = 100

    estimator: ClassVar[str] = "settings"

    def __post_init__(self) -> None:
        if list(self.steps) != sorted(self.steps, reverse=True):
            raise ValueError("'steps' must go from the largest to the smallest")

    def check(self, study: Design) -> None:
        if not isinstance(study.task, task.Adjustment):
            raise InputError("procedure: 'adjustment' needs the task 'adjustment'.")
        study.levels.check_within("procedure.start_level", *self.start_level)
        study.levels.check_steps("procedure.steps", self.steps)

    def start(self, study: Design, random: Random) -> "AdjustmentProcedure":
        return AdjustmentProcedure(study, self, random)

    def methods(self, study: Design) -> str:
        return f"Each condition had {self.settings} settings, each from a random start."


class AdjustmentProcedure(CountingProcedure):
    """Each setting is a track and a block. A round holds one for each condition, in random order."""

    def __init__(self, study: Design, settings: Adjustment, random: Random) -> None:
        super().__init__(study)
        self.settings, self.random = settings, random
        self._done = 0
        self._begin_setting()

    def _begin_setting(self) -> None:
        conditions, levels = self.study.conditions, self.study.levels
        turn, place = divmod(self._done, len(conditions))
        order = self.random("condition order", turn).permutation(len(conditions))
        start = self.random("start level", self._done).uniform(*levels.to_axis(self.settings.start_level))
        self._move_to(conditions[order[place]], levels.values()[levels.index(float(levels.from_axis(start)))])
        self._trials = self._stage = self._direction = self._in_a_row = 0

    def _move_to(self, condition: Condition, level: float) -> None:
        self._condition, self._level = condition, self.study.clip(round(float(level), 10), condition)

    @property
    def stop_reason(self) -> str | None:
        is_done = self._done == self.settings.settings * len(self.study.conditions)
        return "all settings done" if is_done else None

    def _choose(self) -> Trial:
        number = self._done + 1
        return Trial(block=number, track=number, condition=self._condition, level=self._level)

    def _apply(self, trial: Trial, response: Response) -> None:
        self._trials += 1
        if response.answer == task.ACCEPT or self._trials == self.settings.most_trials_per_setting:
            self._done += 1
            self._begin_setting()
        elif response.answer in (task.LESS_BUTTON, task.MORE_BUTTON):
            self._step(trial, 1 if response.answer == task.MORE_BUTTON else -1)

    def _step(self, trial: Trial, direction: int) -> None:
        steps, levels = self.settings.steps, self.study.levels
        if direction == -self._direction:
            self._stage, self._in_a_row = min(self._stage + 1, len(steps) - 1), 0
        elif self._in_a_row == STEPS_BEFORE_COARSER:
            self._stage, self._in_a_row = max(self._stage - 1, 0), 0
        self._direction, self._in_a_row = direction, self._in_a_row + 1
        place = levels.to_axis(trial.level) + direction * levels.sign * levels.to_axis(steps[self._stage])
        self._move_to(trial.condition, float(levels.from_axis(place)))
