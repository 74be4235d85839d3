"""Finds stretches of guessing as the answers come, so that the booth and a later fit find the same ones."""

import bisect
import operator
from abc import ABC, abstractmethod
from collections import defaultdict
from typing import Protocol

from runner.inference.observer import rate_in_lapse
from runner.inference.people.attention import Stretch, evidence_of_guessing
from runner.trial import AnsweredTrial, Trial

COMPARED_TRIALS = 20
DOUBTING_TRIALS = 4  # guesses that are counted in with them, since a few right answers may be luck
BEST_SCORE = 0.88  # nobody is expected to do better, so that frequent lapses are no absence
ABSENT, BACK = 10.0, 4.0  # the log likelihood ratio of guessing, and its fall that ends a stretch
YES_WHEN_ABSENT = 0.15
MOST_TRIALS_AFTER_PEAK = 30
_ease = operator.itemgetter(0)


class Watch(Protocol):
    """Is handed a sitting's answers in order: in the booth, and again by a fit."""

    @property
    def stretches(self) -> list[range]:
        """Of guessing. Their places count the answers that were added, and the last may still grow."""

    @property
    def is_in_doubt(self) -> bool:
        """Whether the latest answers may be the start of one, so that a run should not end on them."""

    def add(self, item: AnsweredTrial) -> None: ...


class SummingWatch(ABC):
    """Page's cumulative sum of the evidence that answers are guesses. At `enough`, they are."""

    def __init__(self, enough: float) -> None:
        self._enough = enough
        self._ended: list[Stretch] = []
        self._suspects: list[AnsweredTrial] = []  # the latest answers, since the sum was last 0
        self._trials, self._sum, self._peak = 0, 0.0, Stretch(range(0), 0)

    @abstractmethod
    def _evidence(self, item: AnsweredTrial) -> float:
        """The log likelihood ratio of guessing. It is asked once for each answer."""

    def _trust(self, items: list[AnsweredTrial]) -> None:  # noqa: B027 (not all have a use for it)
        """Take in answers that turned out to be no guesses."""

    @property
    def stretches(self) -> list[range]:
        return [item.places for item in (*self._ended, self._peak) if item.evidence >= self._enough]

    @property
    def is_in_doubt(self) -> bool:
        return self._sum > BACK

    def add(self, item: AnsweredTrial) -> None:
        self._sum += self._evidence(item)
        self._suspects.append(item)
        self._trials += 1
        if self._sum > self._peak.evidence:
            self._peak = Stretch(range(self._trials - len(self._suspects), self._trials), self._sum)
        is_back = self._sum <= max(self._peak.evidence - BACK, 0)
        if is_back or self._trials - self._peak.places.stop >= MOST_TRIALS_AFTER_PEAK:
            self._start_afresh()

    def _start_afresh(self) -> None:
        if self._peak.evidence >= self._enough:
            self._ended.append(self._peak)
            del self._suspects[: len(self._peak.places)]
        self._trust(self._suspects)
        self._suspects, self._sum, self._peak = [], 0.0, Stretch(range(0), 0)


class AbsenceWatch(SummingWatch):
    """One who listens does at least as well as they did at harder levels of the same condition.

    That is all that is assumed, so it suits any answers that are right or wrong. `sign` is −1 if a lower
    level is easier.
    """

    def __init__(self, alternatives: int, sign: int) -> None:
        super().__init__(ABSENT)
        self.alternatives, self.sign = alternatives, sign
        self._record: defaultdict[frozenset, list[tuple[float, bool]]] = defaultdict(list)  # by ease

    def _evidence(self, item: AnsweredTrial) -> float:
        trial, correct = item.trial, item.response.correct
        if correct is None:
            return 0
        record, guess = self._record_of(trial), self._guess(trial.alternatives or self.alternatives)
        place = bisect.bisect(record, self.sign * trial.level, key=_ease)
        harder = [found for _, found in record[max(place - COMPARED_TRIALS, 0) : place]]
        right = sum(harder) + DOUBTING_TRIALS * guess
        expected = min(right / (len(harder) + DOUBTING_TRIALS), BEST_SCORE)
        return evidence_of_guessing(correct, expected, guess)

    def _guess(self, alternatives: int) -> float:
        """In a detection, one who does not listen says yes at random, or never. The suspects show which."""
        if alternatives > 1:
            return rate_in_lapse(alternatives)
        said_yes = sum(bool(item.response.correct) for item in self._suspects)
        return min((said_yes + YES_WHEN_ABSENT) / (len(self._suspects) + 1), rate_in_lapse(alternatives))

    def _trust(self, items: list[AnsweredTrial]) -> None:
        for item in items:
            if item.response.correct is not None:
                answer = self.sign * item.trial.level, item.response.correct
                bisect.insort(self._record_of(item.trial), answer, key=_ease)

    def _record_of(self, trial: Trial) -> list[tuple[float, bool]]:
        return self._record[frozenset(trial.condition.items())]
