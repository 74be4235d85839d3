"""Transformed up-down staircases (Levitt 1971): one track per condition, in sets of random order."""

import statistics
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

import msgspec

from runner.errors import InputError
from runner.procedures.base import BaseProcedure
from runner.randomness import random_for
from runner.schema import Count, Positive, Section
from runner.trial import Condition, Trial

if TYPE_CHECKING:
    from runner.study import Levels, Study

MOST_PUSHES_AT_LIMIT = 3


class Staircase(Section, frozen=True, kw_only=True, tag="staircase", tag_field="kind"):
    start_level: float
    down: Count = 3  # correct answers in a row that lower the level
    steps: Annotated[tuple[Positive, ...], msgspec.Meta(min_length=1)]
    step_changes_at_reversal: tuple[Count, ...] = ()
    measured_reversals: Count = 8
    most_trials_per_track: Count = 200
    sets: Count = 1

    def __post_init__(self) -> None:
        changes = self.step_changes_at_reversal
        if len(changes) != len(self.steps) - 1 or list(changes) != sorted(set(changes)):
            raise ValueError("'step_changes_at_reversal' must rise, and have one entry fewer than 'steps'")

    def check(self, study: "Study") -> None:
        if not study.levels.lowest <= self.start_level <= study.levels.highest:
            raise InputError(f"procedure.start_level: {self.start_level:g} lies outside [levels].")

    def start(self, study: "Study", seed: int, part: int) -> "StaircaseProcedure":
        return StaircaseProcedure(study, self, seed, part)


@dataclass
class Track:
    settings: Staircase
    levels: "Levels"
    condition: Condition
    level: float
    trials: int = 0
    run: int = 0  # correct answers since the last move
    direction: int = 0
    pushes_at_limit: int = 0
    reversals: list[float] = field(default_factory=list)

    def record(self, level: float, correct: bool) -> None:
        self.trials += 1
        self.run = self.run + 1 if correct else 0
        if correct and self.run < self.settings.down:
            return
        direction = -1 if correct else 1
        if direction == -self.direction:
            self.reversals.append(level)
        self.run, self.direction = 0, direction
        # The move out of a reversal already has the step that this reversal brings.
        stage = sum(len(self.reversals) >= change for change in self.settings.step_changes_at_reversal)
        wanted = round(level + direction * self.settings.steps[stage], 10)
        self.level = min(max(wanted, self.levels.lowest), self.levels.highest)
        self.pushes_at_limit += self.level == level

    @property
    def measured(self) -> list[float]:
        return self.reversals[max(self.settings.step_changes_at_reversal, default=0) :]

    @property
    def stop_reason(self) -> str | None:
        if self.pushes_at_limit >= MOST_PUSHES_AT_LIMIT:
            return "not reached"
        if len(self.measured) >= self.settings.measured_reversals:
            return "reversals"
        return "trial limit" if self.trials >= self.settings.most_trials_per_track else None

    @property
    def threshold(self) -> float | None:
        """The mean of the measured reversals, unless the track was cut short or held back by a limit."""
        if self.stop_reason != "reversals" or {self.levels.lowest, self.levels.highest} & set(self.measured):
            return None
        return statistics.fmean(self.measured)


class StaircaseProcedure(BaseProcedure):
    def __init__(self, study: "Study", settings: Staircase, seed: int, part: int) -> None:
        super().__init__(study)
        self.settings, self.seed, self.part = settings, seed, part
        self.tracks: list[Track] = []

    @property
    def _running(self) -> bool:
        return bool(self.tracks) and self.tracks[-1].stop_reason is None

    @property
    def stop_reason(self) -> str | None:
        planned = self.settings.sets * len(self.study.conditions)
        return "all tracks done" if len(self.tracks) >= planned and not self._running else None

    def _choose(self) -> Trial:
        if self._running:
            return self._trial(len(self.tracks), self.tracks[-1].condition, self.tracks[-1].level)
        conditions = self.study.conditions
        set_index, place = divmod(len(self.tracks), len(conditions))
        order = random_for(self.seed, "track order", self.part, set_index).permutation(len(conditions))
        return self._trial(len(self.tracks) + 1, conditions[order[place]], self.settings.start_level)

    def _apply(self, trial: Trial, correct: bool) -> None:
        if not self._running:
            self.tracks.append(Track(self.settings, self.study.levels, trial.condition, trial.level))
        self.tracks[-1].record(trial.level, correct)
