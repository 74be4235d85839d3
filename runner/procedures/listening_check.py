"""Watches during a run whether the listener still listens."""

import math

from runner.inference.observer import rate_in_lapse
from runner.inference.people.attention import SUSPECTED, evidence_of_guessing
from runner.trial import Answer

# While it is in doubt, trials are very easy. Even one who often lapses gets this share of them right.
EASY_SCORE = 0.85
CLEARED, ABSENT = -3.0, 6.0  # log likelihood ratios of those trials
MOST_ABSENT_TRIALS = 40  # about two minutes, in which the operator can step in
HEARD_Z = 3
ONE_BUTTON_BY_CHANCE = 1e-3


class ListeningCheck:
    """Page's cumulative sum raises the doubt, and a sequential test on easy trials settles it."""

    def __init__(self, alternatives: int) -> None:
        self.alternatives, self._guess = alternatives, rate_in_lapse(alternatives)
        self.suspicion = 0.0
        self.suspect_trials = 0  # the latest ones, since the suspicion was last 0
        self.doubt: float | None = None
        self.absent_trials = 0  # since it was settled that they do not listen
        self.absences = 0
        self._trials = self._right = 0
        self._has_listened = False
        self._interval: Answer | None = None
        self._repeats = 0  # of that choice

    @property
    def wants_easy_trials(self) -> bool:
        return self.doubt is not None

    @property
    def is_in_doubt(self) -> bool:
        """A run should not end on answers that may be the start of an absence."""
        return self.suspicion > SUSPECTED / 2 or self.alternatives**-self._repeats < ONE_BUTTON_BY_CHANCE

    @property
    def has_given_up(self) -> bool:
        return self.absent_trials >= MOST_ABSENT_TRIALS

    def record_choice(self, interval: Answer | None) -> None:
        """One who keeps to one button can be right by luck for a long time, but shows in this."""
        self._repeats = self._repeats + 1 if interval is not None and interval == self._interval else 0
        self._interval = interval

    def record(self, correct: bool, expected: float) -> None:
        """`expected` is the chance of a right answer from one who listens."""
        self.suspect_trials += 1
        if self.doubt is None:
            self._watch(correct, expected)
            return
        self.doubt = min(self.doubt + evidence_of_guessing(correct, EASY_SCORE, self._guess), ABSENT)
        if self.doubt <= CLEARED:
            self.doubt, self.suspicion, self.suspect_trials, self.absent_trials = None, 0, 0, 0
        elif self.absent_trials or self.doubt == ABSENT:
            self.absences += not self.absent_trials
            self.absent_trials += 1

    def _watch(self, correct: bool, expected: float) -> None:
        """One who never did better than chance has not stopped: the levels may be beyond them."""
        self._trials, self._right = self._trials + 1, self._right + correct
        guess = self._guess
        by_chance = self._trials * guess + HEARD_Z * math.sqrt(self._trials * guess * (1 - guess))
        # A detection is steered to where half the sounds are heard, so its score shows nothing.
        self._has_listened |= self._right > by_chance or (self.alternatives == 1 and self._right >= 10)
        self.suspicion += evidence_of_guessing(correct, expected, self._guess)
        if self.suspicion <= 0 or not self._has_listened:
            self.suspicion, self.suspect_trials = 0, 0
        elif self.suspicion > SUSPECTED:
            self.doubt = 0
