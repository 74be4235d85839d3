"""The search for the threshold of one ear at one frequency."""

import itertools
import math
from abc import ABC, abstractmethod

from runner.audiogram import MASKER, Ear
from runner.procedures.audiometry.belief import Belief
from runner.procedures.audiometry.crossing import Crossing
from runner.trial import Condition, Trial

MOST_PRESENTATIONS = 30  # answers that have not settled by then give no threshold
LOUD_DB_HL = 80
CLEARLY_DB = 10  # so far from the threshold, the answer is all but certain
SUSPECT_MISSES = 3  # in a row: the listener may have been away


class Search(ABC):
    """For one threshold. It has `ended` with a threshold, at a limit, or with inconsistent answers.

    Its `threshold` is infinite past a limit, and None while it is not known.
    """

    most_presentations = MOST_PRESENTATIONS

    def __init__(self, condition: Condition, lowest: float, highest: float, belief: Belief) -> None:
        self.condition = condition
        self.ear: Ear = "left" if condition["ear"] == "left" else "right"
        self.frequency_hz = float(condition["frequency_hz"])
        self.lowest, self.highest, self.belief = lowest, highest, belief
        self.answers: list[tuple[float, bool]] = []
        self.trial_numbers: list[int] = []
        self.threshold: float | None = None

    @abstractmethod
    def wanted_level(self) -> float: ...

    def wanted_condition(self, level: float) -> Condition:
        return self.condition

    @abstractmethod
    def _settled_at(self) -> float | None:
        """The threshold after the answers so far."""

    @property
    def ended(self) -> bool:
        return self.threshold is not None or len(self.answers) >= self.most_presentations

    def record(self, trial: Trial, heard: bool) -> None:
        self.answers.append((trial.level, heard))
        self.trial_numbers.append(trial.number)
        self._learn(trial, heard)
        self.threshold = self._settled_at()

    def _learn(self, trial: Trial, heard: bool) -> None:
        self.belief.update(trial.level, heard)

    @property
    def runs_of_misses(self) -> list[list[float]]:
        runs = itertools.groupby(self.answers, lambda answer: answer[1])
        return [[level for level, _ in run] for heard, run in runs if not heard]

    @property
    def shows_absence(self) -> bool:
        """The listener missed a run of tones that they clearly hear, or that kept it from settling."""
        clear = self.lowest if self.threshold is None else self.clip(self.threshold) + CLEARLY_DB
        return any(sum(level >= clear for level in run) >= SUSPECT_MISSES for run in self.runs_of_misses)

    @property
    def may_drown_tones(self) -> bool:
        """Whether a listener who attends may miss even the highest tones at random."""
        return False

    @property
    def misses_highest(self) -> bool:
        """Once is enough, since a second search has to confirm it."""
        return self.answers.count((self.highest, False)) > self.answers.count((self.highest, True))

    @property
    def hears_lowest(self) -> bool:
        return self.answers.count((self.lowest, True)) > max(1, self.answers.count((self.lowest, False)))

    def _around(self, threshold: float) -> float:
        """A clear miss after a clear response shows that a run of misses was no absence."""
        if self.answers[-1][1]:
            return threshold - CLEARLY_DB
        loudest = max(level for level, _ in self.answers)
        return min(threshold + CLEARLY_DB, loudest + most_rise_db(loudest))

    def clip(self, level: float) -> float:
        return min(max(level, self.lowest), self.highest)


class MaskedSearch(Search):
    """With noise in the other ear."""

    shift_db = 8  # a threshold so far over the unmasked one shows that the other ear had answered

    def __init__(self, crossing: Crossing, unmasked: Search, belief: Belief) -> None:
        super().__init__(crossing.condition, unmasked.lowest, crossing.highest_masked_tone, belief)
        self.crossing, self.unmasked = crossing, unmasked
        self.maskers: list[float] = []

    def _learn(self, trial: Trial, heard: bool) -> None:
        super()._learn(trial, heard)
        self.maskers.append(float(trial.condition[MASKER]))

    def masker_near(self, level: float) -> float:
        """The loudest that came with the tone nearest to that level."""
        played = zip(self.answers, self.maskers, strict=False)
        return max((-abs(tone - level), masker) for (tone, _), masker in played)[1]

    @property
    def may_drown_tones(self) -> bool:
        return self.crossing.may_overmask

    @property
    def may_be_overmasked(self) -> bool:
        """Whether the result may be the work of a masker that reached the test ear."""
        return self.threshold == math.inf and self.crossing.may_overmask

    @property
    def shows_shadow(self) -> bool:
        """Whether the unmasked threshold failed its check."""
        return self.threshold is None or self.threshold >= self.crossing.unmasked + self.shift_db


def most_rise_db(level_db_hl: float) -> float:
    """A damaged ear can go from silence to discomfort in a few steps."""
    return 20 if level_db_hl + 20 <= LOUD_DB_HL else 10
