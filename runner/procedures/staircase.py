"""Transformed (Levitt 1971) and weighted (Kaernbach 1991) up-down staircases, in sets of random order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Self

import msgspec

from runner.errors import InputError
from runner.inference.direct.tracks import EXCLUDED, TrackResult
from runner.inference.observer import guess_rate
from runner.procedures.base import WatchedProcedure
from runner.schema import Count, Positive
from runner.study.design import Design
from runner.study.levels import Levels
from runner.study.procedure import ProcedureSettings, Random
from runner.trial import AnsweredTrial, Condition, Response, Trial

MOST_PUSHES_AT_LIMIT = 3
USUAL_REVERSALS = 8
FEWEST_REVERSALS = 4  # for a threshold from a track of fixed length
SPARE_TRIALS_PER_REVERSAL = 25

Run = Annotated[int, msgspec.Meta(ge=1, le=10)]


class Staircase(ProcedureSettings, frozen=True, kw_only=True):
    kind: str = "staircase"
    start_level: float | Annotated[tuple[float, ...], msgspec.Meta(min_length=1, max_length=10)]
    down: Run = 3  # correct answers in a row that lower the level
    up: Run = 1  # wrong answers in a row that raise it
    steps: Annotated[tuple[Positive, ...], msgspec.Meta(min_length=1)]  # downwards
    up_step_ratio: Annotated[float, msgspec.Meta(ge=0.05, le=20)] = 1.0
    step_changes_at_reversal: tuple[Count, ...] = ()
    measured_reversals: Annotated[int, msgspec.Meta(ge=0, le=1_000_000)] | None = None
    most_trials_per_track: Count | None = None
    sets: Count = 1
    interleaved: bool = False

    def __post_init__(self) -> None:
        changes = self.step_changes_at_reversal
        if len(changes) != len(self.steps) - 1 or list(changes) != sorted(set(changes)):
            raise ValueError("'step_changes_at_reversal' must rise, and have one entry fewer than 'steps'")
        if self.measured_reversals == 0 and self.most_trials_per_track is None:
            raise ValueError("without a limit of reversals, a track needs 'most_trials_per_track'")

    @property
    def start_levels(self) -> tuple[float, ...]:
        """A set has one track for each of them and each condition."""
        return self.start_level if isinstance(self.start_level, tuple) else (self.start_level,)

    @property
    def reversal_limit(self) -> int:
        """Zero for none. A trial limit alone asks for tracks of that length."""
        if self.measured_reversals is None:
            return 0 if self.most_trials_per_track else USUAL_REVERSALS
        return self.measured_reversals

    @property
    def trial_limit(self) -> int:
        reversals = self.reversal_limit + max(self.step_changes_at_reversal, default=0)
        return (
            self.most_trials_per_track
            or SPARE_TRIALS_PER_REVERSAL * max(reversals, USUAL_REVERSALS) * self.up
        )

    @property
    def proportion_correct(self) -> float:
        """Where the expected move is zero."""
        low, high = 0.0, 1.0
        for _ in range(50):
            p = (low + high) / 2
            right_run, wrong_run = p ** (self.down - 1), (1 - p) ** (self.up - 1)
            falls = right_run * (1 - wrong_run * (1 - p)) / (right_run + wrong_run - right_run * wrong_run)
            low, high = (p, high) if falls < (1 - falls) * self.up_step_ratio else (low, p)
        return p

    def starting_within(self, study: Design) -> Self:
        starts = tuple(map(study.levels.clip, self.start_levels))
        return msgspec.structs.replace(
            self, start_level=starts if isinstance(self.start_level, tuple) else starts[0]
        )

    def check(self, study: Design) -> None:
        study.levels.check_within("procedure.start_level", *self.start_levels)
        study.levels.check_steps("procedure.steps", self.steps)
        if self.proportion_correct < guess_rate(study.task.alternatives) + 0.02:
            raise InputError(
                f"procedure: this rule aims at {self.proportion_correct:.0%} correct, which guessing "
                "reaches. Raise 'down' or 'up_step_ratio'."
            )

    def start(self, study: Design, random: Random) -> "StaircaseProcedure":
        return StaircaseProcedure(study, self, random)

    def methods(self, study: Design) -> str:
        steps = ", then ".join(f"{step:g}" for step in self.steps)
        steps = (
            f"factors of {steps}" if study.levels.scale == "log" else f"{steps} {study.levels.unit}".strip()
        )
        if self.step_changes_at_reversal:
            steps += f", changing at reversal {' and '.join(map(str, self.step_changes_at_reversal))}"
        if self.up_step_ratio != 1:
            steps += f", and {self.up_step_ratio:g} times as large upwards"
        end = (
            f"{self.reversal_limit} reversals at the last step"
            if self.reversal_limit
            else f"{self.trial_limit} trials"
        )
        starts = f"{' or '.join(f'{level:g}' for level in self.start_levels)} {study.levels.unit}".strip()
        return (
            f"A {self.up}-up, {self.down}-down staircase began at {starts}, and aimed at "
            f"{100 * self.proportion_correct:.1f} % correct. Its steps were {steps}. A track ended after "
            f"{end}, and each condition had {self.sets * len(self.start_levels)} of them."
        )

    def rule_of(self, track: int) -> "Staircase":
        """That of the track with this number."""
        return self

    def starts_of_set(self, study: Design, random: Random, number: int) -> list[tuple[Condition, float]]:
        """The condition and the first level of each of its tracks, in their order."""
        starts = [(condition, level) for condition in study.conditions for level in self.start_levels]
        return [starts[index] for index in random("track order", number).permutation(len(starts))]

    def proportion_at_threshold(self, study: Design) -> float:
        return self.proportion_correct

    def tracks(self, study: Design, trials: Sequence[AnsweredTrial]) -> tuple[TrackResult, ...]:
        by_track: dict[int, list[AnsweredTrial]] = {}
        for item in trials:
            if item.trial.track and not item.trial.catch:
                by_track.setdefault(item.trial.track, []).append(item)
        return tuple(
            _replayed_track(self.rule_of(number), study.levels_in(own[0].trial.condition), number, own)
            for number, own in sorted(by_track.items())
        )

    def measured_among(self, reversals: Sequence[float]) -> list[float]:
        """A track of fixed length drops one of an odd number, so that peaks and troughs weigh alike."""
        measured = list(reversals[max(self.step_changes_at_reversal, default=0) :])
        return measured if self.reversal_limit else measured[len(measured) % 2 :]

    def repetitions(self, study: Design, trials: Sequence[AnsweredTrial]) -> list[list[AnsweredTrial]]:
        """Its sets."""
        tracks_in_a_set = len(study.conditions) * len(self.start_levels)
        sets: dict[int, list[AnsweredTrial]] = {}
        for item in trials:
            sets.setdefault(((item.trial.track or 1) - 1) // tracks_in_a_set, []).append(item)
        return [sets[number] for number in sorted(sets)]


@dataclass
class Track:
    settings: Staircase
    levels: Levels
    condition: Condition
    level: float
    trials: int = 0
    run: int = 0  # like answers in a row since the last move; negative for wrong ones
    direction: int = 0
    pushes_at_limit: int = 0
    reversals: list[float] = field(default_factory=list)
    stop_reason: str | None = None

    def record(self, level: float, correct: bool) -> None:
        self.trials += 1
        self.run = max(self.run, 0) + 1 if correct else min(self.run, 0) - 1
        if self.run in (self.settings.down, -self.settings.up):
            self._move(level, -1 if correct else 1)
        if self.pushes_at_limit >= MOST_PUSHES_AT_LIMIT:
            self.stop_reason = "not reached"
        elif 0 < self.settings.reversal_limit <= len(self.reversals) - self._unmeasured:
            self.stop_reason = "reversals"
        elif self.trials >= self.settings.trial_limit:
            self.stop_reason = "trial limit"

    def _move(self, level: float, direction: int) -> None:
        if direction == -self.direction:
            self.reversals.append(level)
        self.run, self.direction = 0, direction
        # The move out of a reversal already has the step that this reversal brings.
        stage = sum(len(self.reversals) >= change for change in self.settings.step_changes_at_reversal)
        step, size = self.settings.steps[stage], self.settings.up_step_ratio if direction > 0 else -1
        size *= self.levels.sign  # "down" is towards the harder levels
        wanted = level * step**size if self.levels.scale == "log" else level + step * size
        self.level = self.levels.clip(round(wanted, 10))
        self.pushes_at_limit += self.level == level

    @property
    def _unmeasured(self) -> int:
        return max(self.settings.step_changes_at_reversal, default=0)

    @property
    def measured(self) -> list[float]:
        return self.settings.measured_among(self.reversals)

    @property
    def threshold(self) -> float | None:
        """The mean of the measured reversals, unless the track was cut short or held back by a limit."""
        if (
            self.stop_reason in (None, "not reached")
            or len(self.measured) < (self.settings.reversal_limit or FEWEST_REVERSALS)
            or {self.levels.lowest, self.levels.highest} & set(self.measured)
        ):
            return None
        return self.levels.mean(self.measured)


def _replayed_track(
    settings: Staircase, levels: Levels, number: int, trials: list[AnsweredTrial]
) -> TrackResult:
    """It has no threshold if a trial does not count, is missing, or does not follow this staircase's rule."""
    first = trials[0].trial
    track, is_whole = Track(settings, levels, first.condition, first.level), True
    for item in trials:
        is_whole &= math.isclose(item.trial.level, track.level, rel_tol=1e-6, abs_tol=1e-6)
        is_whole &= track.stop_reason is None and not item.excluded
        track.record(item.trial.level, item.response.is_positive)
    is_whole &= len({item.trial.counted for item in trials}) == 1
    return TrackResult(
        track=number,
        condition=track.condition,
        trials=track.trials,
        reversals=tuple(track.reversals),
        stop_reason=track.stop_reason if is_whole else EXCLUDED,
        threshold=track.threshold if is_whole else None,
    )


class StaircaseProcedure(WatchedProcedure):
    def __init__(self, study: Design, settings: Staircase, random: Random) -> None:
        super().__init__(study, settings)
        self.settings, self.random = settings, random
        self.set_size = len(study.conditions) * len(settings.start_levels)
        self.tracks: list[Track] = []
        self._running: list[int] = []
        self._begin_set()

    def _begin_set(self) -> None:
        done = len(self.tracks)
        starts = self.settings.starts_of_set(self.study, self.random, done // self.set_size)
        for number, (condition, start) in enumerate(starts, done + 1):
            levels = self.study.levels_in(condition)
            self.tracks.append(Track(self.settings.rule_of(number), levels, condition, levels.clip(start)))
        self._running = list(range(done, len(self.tracks)))

    @property
    def stop_reason(self) -> str | None:
        if self._running:
            return None
        return (
            "not reached"
            if all(track.stop_reason == "not reached" for track in self.tracks)
            else "all tracks done"
        )

    def _choose(self) -> Trial:
        index, block = self._running[0], self._running[0] + 1
        if self.settings.interleaved:
            rng = self.random("track", self.answered)
            index = self._running[rng.randint(len(self._running))]
            block = len(self.tracks) // self.set_size
        track = self.tracks[index]
        return Trial(block=block, condition=track.condition, level=track.level, track=index + 1)

    def _apply(self, trial: Trial, response: Response) -> None:
        index = (trial.track or trial.block) - 1
        track = self.tracks[index]
        track.condition = trial.condition
        track.record(trial.level, response.is_positive)
        if track.stop_reason:
            self._running.remove(index)
        if not self._running and len(self.tracks) < self.settings.sets * self.set_size:
            self._begin_set()
