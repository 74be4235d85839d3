"""Model-based steering (Dietze et al. 2024): a condition for each block, and a level for each trial."""

import math
import sys
from collections.abc import Collection
from functools import cached_property
from typing import Annotated, ClassVar, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from runner.errors import InputError
from runner.inference.people.slope_scale import from_sensitivity
from runner.inference.steering.model_steering import ModelSteering
from runner.procedures.base import STOPPED_FOR_A_WHILE, STOPPED_LISTENING, CountingProcedure
from runner.procedures.listening_check import ListeningCheck
from runner.schema import Count, Positive
from runner.study.design import Design
from runner.study.procedure import ProcedureSettings, Random
from runner.trial import Condition, Response, Trial, describe

# At an easy level the listener is expected to score within this much of their best.
EASY_MARGIN = 0.01
MOST_MISSES_AT_TOP = 10
PRECISION_REACHED = "precision reached"
MOST_AT_EDGE = 0.25
CHANCE_TRIALS = 130
CHANCE_MARGIN = 0.1
SLOPE_TRIAL_EVERY = 6  # such a trial lies near d' = 1, where the slope does not move the threshold
EASY_SLOPE_TRIAL = 1.0  # log d'. It follows familiarisation, in blocks of at least this many trials:
LEAST_BLOCK_TRIALS = 20
NEARLY_AS_GOOD = 0.96  # of the best level's gain
RETURN_BONUS = 0.05  # to a condition's gain, for each block since it was last played
MOST_RETURN_BLOCKS = 8
VERY_EASY = 0.15  # of the levels' range, beyond an easy level


class Steered(ProcedureSettings, frozen=True, kw_only=True):
    kind: str = "steered"
    blocks: Count | None = None
    block_trials: Count = 30
    familiarisation_trials: Annotated[int, msgspec.Meta(ge=0)] = 2
    opening: tuple[Condition, ...] = ()
    criterion: Literal["variance", "entropy"] = "variance"
    look_for_habits: bool = True  # with the criterion "variance"
    check_listening: bool = True
    stop_at_steps: Positive | None = None  # the RMS posterior SD that ends the run early
    most_minutes: Annotated[float, msgspec.Meta(gt=0, le=100_000)] | None = None  # at a typical pace

    needs_table: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.blocks is None and self.most_minutes is None:
            raise ValueError("give 'blocks' or 'most_minutes', so that the run is sure to end")
        if self.familiarisation_trials >= self.block_trials:
            raise ValueError("'familiarisation_trials' must be fewer than 'block_trials'")

    @property
    def looks_for_habits(self) -> bool:
        """Entropy is chosen to reproduce QUEST+, which does not."""
        return self.look_for_habits and self.criterion == "variance"

    def check(self, study: Design) -> None:
        if study.model_settings is None:
            raise InputError("a steered procedure needs a [model] section.")
        for condition in self.opening:
            if condition not in study.conditions:
                raise InputError(f"procedure.opening: {describe(condition)} is not among the conditions.")

    def start(self, study: Design, random: Random) -> "SteeredProcedure":
        return SteeredProcedure(study, self, random)

    def ending(self, study: Design, stop_reason: str, bounds: Collection[str]) -> str:
        """Steering judges by the study's prior, and the fit also by a wider one."""
        if stop_reason == PRECISION_REACHED and any(name in bounds for name in study.model.aim_weights):
            return "ended early, with a bound"
        return stop_reason

    def methods(self, study: Design) -> str:
        aims = {"variance": "summed posterior variance of the parameters", "entropy": "posterior entropy"}
        end = f"after {self.most_minutes:g} minutes" if self.most_minutes else f"after {self.blocks} blocks"
        if self.stop_at_steps:
            end += f" or once the RMS posterior SD was {self.stop_at_steps:g} grid steps"
        later = f" after the first {len(self.opening)}" if self.opening else ""
        sentences = [
            f"Each trial's level, and the condition of each block of {self.block_trials} trials{later}, "
            f"were chosen to lower the expected {aims[self.criterion]} most."
        ]
        if self.familiarisation_trials == 1:
            sentences.append("The first trial of a block was easy and not counted.")
        elif self.familiarisation_trials:
            sentences.append(
                f"The first {self.familiarisation_trials} trials of a block were easy and not counted."
            )
        if self.looks_for_habits:
            sentences.append(
                "Of levels that were nearly as informative, the one nearest to d' = 1 was taken. Some trials "
                "were harder or easier, to show the slope, and conditions that had not been played for long "
                "were favoured."
            )
        return " ".join([*sentences, f"A run ended {end}."])


class SteeredProcedure(CountingProcedure):
    def __init__(self, study: Design, settings: Steered, random: Random) -> None:
        super().__init__(study)
        self.settings = settings
        self.random = random
        self.steering = self._start_steering()
        self.levels = study.levels.values().tolist()
        self.condition_index = 0
        self.counted = self.right = self.misses_at_top = 0
        self.listening = ListeningCheck(study.task.alternatives)
        self.last_blocks = np.zeros(len(study.conditions))  # in which each condition was played
        self._updates: list[tuple[int, int, bool]] = []  # all that the steering has been told
        self._weighed: tuple[int, int] | None = None  # the trial and condition that its predictions are for
        self._notices: list[str] = []

    @property
    def notices(self) -> list[str]:
        return self._notices

    @property
    def planned_trials(self) -> int:
        return self._last_block[0] * self.settings.block_trials

    @property
    def expected_length(self) -> tuple[int, int]:
        settings, trials = self.settings, float(self.planned_trials)
        if settings.stop_at_steps and self.answered > settings.block_trials * max(len(settings.opening), 1):
            too_wide = max(self.precision_steps / settings.stop_at_steps, 1)
            trials = min(trials, self.answered * too_wide**2)  # an SD falls with the root of the trials
        blocks = math.ceil(trials / settings.block_trials)
        return blocks * settings.block_trials, blocks

    @property
    def precision_steps(self) -> float:
        """The weighted RMS of the posterior SDs."""
        return math.sqrt(self.steering.variances.mean())

    @property
    def stop_reason(self) -> str | None:
        if self.listening.has_given_up:
            return STOPPED_LISTENING
        if self.misses_at_top >= MOST_MISSES_AT_TOP:
            return "not reached"
        block, place = divmod(self.answered, self.settings.block_trials)
        if place or not block:
            return None
        if block >= len(self.settings.opening) and self._precise_enough():
            return STOPPED_FOR_A_WHILE if self.listening.absences else PRECISION_REACHED
        if self.settings.stop_at_steps and self._at_chance():
            return "not reached"
        last_block, reason = self._last_block
        return reason if block >= last_block else None

    def _at_chance(self) -> bool:
        """Steering keeps a listener who hears anything far above chance."""
        guess_rate, trials = self.study.model.guess_rate, self.counted
        return trials >= CHANCE_TRIALS and self.right / trials < guess_rate + CHANCE_MARGIN * (1 - guess_rate)

    def _precise_enough(self) -> bool:
        if self.precision_steps > (self.settings.stop_at_steps or -1) or self.listening.is_in_doubt:
            return False
        # A posterior pressed against the grid's edge is narrow without being precise.
        return self.steering.at_edge < MOST_AT_EDGE

    @cached_property
    def _last_block(self) -> tuple[int, str]:
        settings = self.settings
        if settings.most_minutes:
            for blocks in range(1, settings.blocks or sys.maxsize):
                with_one_more_s = self.study.booth_s((blocks + 1) * settings.block_trials, blocks + 1)
                if with_one_more_s > 60 * settings.most_minutes:
                    return blocks, "time limit"
        return settings.blocks or 1, "all blocks done"

    def _choose(self) -> Trial:
        block, place = divmod(self.answered, self.settings.block_trials)
        if place:
            condition = self.condition_index
        elif block < len(self.settings.opening):
            condition = self.study.conditions.index(self.settings.opening[block])
        else:
            condition = self._best_condition()
        counted = place >= self.settings.familiarisation_trials
        level = self.levels[self._level(condition, place)]
        chosen = self.study.conditions[condition]
        if self.study.hearing_levels:
            level = self.study.clip(level, chosen)
        return Trial(block=block + 1, condition=chosen, level=level, counted=counted)

    def _level(self, condition: int, place: int) -> int:
        _, best = self.steering.choose(condition)
        self._weighed, sign = (self.answered, condition), self.study.levels.sign
        if place < self.settings.familiarisation_trials or self.listening.wants_easy_trials:
            easy = int(np.flatnonzero(self._easy()[condition])[::sign][0])  # the hardest of them
            further = round(VERY_EASY * len(self.levels)) if self.listening.wants_easy_trials else 0
            return min(max(easy + sign * further, 0), len(self.levels) - 1)
        return self._level_for_any_slope(condition, place, best) if self.settings.looks_for_habits else best

    def _level_for_any_slope(self, condition: int, place: int, best: int) -> int:
        """The nearer a level lies to d' = 1, the less does a slope that is not the model's mislead."""
        predicted, gains = self.steering.predicted[condition], self.steering.gains[condition]
        pivot, easy = self._slope_scores
        follows_familiarisation = 0 < place == self.settings.familiarisation_trials
        if follows_familiarisation and self.settings.block_trials >= LEAST_BLOCK_TRIALS:
            return int(np.abs(predicted - min(easy, predicted.max() - 2 * EASY_MARGIN)).argmin())
        if not predicted.min() < pivot < predicted[best]:
            return best
        distance = np.abs(predicted - pivot)
        if (place + 1) % SLOPE_TRIAL_EVERY == 0:
            return int(distance.argmin())
        return int(np.where(gains >= NEARLY_AS_GOOD * gains[best], distance, np.inf).argmin())

    @cached_property
    def _slope_scores(self) -> list[float]:
        """The proportions correct of the hard trials that show the slope, and of the easy ones."""
        guess = self.study.model.guess_rate
        shares = from_sensitivity(np.array([0, EASY_SLOPE_TRIAL]), self.study.task.alternatives)
        return list(guess + (1 - guess) * shares)

    def _best_condition(self) -> int:
        """Easy levels tell of lapses, and do so alike in every condition. So they get no say here."""
        if len(self.study.conditions) == 1:
            return 0
        self.steering.choose()
        gains = np.where(self._easy(), 0, self.steering.gains).max(axis=1)
        if self.settings.looks_for_habits:  # a condition that is played only early takes drift for its own
            since = self.answered // self.settings.block_trials - self.last_blocks
            gains *= 1 + RETURN_BONUS * np.minimum(since, MOST_RETURN_BLOCKS)
        return int(gains.argmax())

    def _easy(self) -> NDArray:
        predicted = self.steering.predicted
        return predicted >= predicted.max(axis=1, keepdims=True) - EASY_MARGIN

    def _apply(self, trial: Trial, response: Response) -> None:
        self.condition_index = condition = self.study.conditions.index(trial.condition)
        self.last_blocks[condition] = trial.block
        if not trial.counted:
            return
        level, correct = self.study.levels.index(trial.level), bool(response.correct)
        if self._weighed != (self.answered, condition):
            self.steering.choose(condition)
        absences, was_absent = self.listening.absences, self.listening.absent_trials > 0
        if self.settings.check_listening:
            self.listening.record(correct, float(self.steering.predicted[condition, level]))
            if self.study.task.buttons_are_intervals:
                self.listening.record_choice(response.answer)
        if self.listening.absences > absences:
            self._forget(self.listening.suspect_trials - 1)
            self._notices.append(
                f"The listener seems to have stopped listening: at trial {self.answered + 1}, even very easy "
                "trials go wrong. Pause and speak to them. These trials are left out, and the run ends if "
                "it goes on."
            )
        elif not was_absent:
            self._updates.append((condition, level, correct))
            self.steering.update(condition, level, correct)
            self.counted += 1
            self.right += correct
            top = self.study.levels.index(self.study.levels_in(trial.condition).easiest)
            self.misses_at_top += not correct and level == top

    def _forget(self, trials: int) -> None:
        """Steer on as if the latest trials had not been."""
        del self._updates[len(self._updates) - trials :], self.steering
        self.steering, self.misses_at_top = self._start_steering(), 0
        self.counted, self.right = len(self._updates), sum(correct for *_, correct in self._updates)
        for update in self._updates:
            self.steering.update(*update)

    def _start_steering(self) -> ModelSteering:
        return ModelSteering(self.study.table_store, self.random, self.settings.criterion == "entropy")
