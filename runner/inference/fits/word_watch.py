"""Finds stretches of guessing in a speech test, from the number of right words.

A track is too short to compare a listener with their own record, and a sentence tells more than right or
wrong. So each possible listener is followed through two hidden states, listening and guessing. One who
understands nothing at any level is a possible listener too, and is not taken for absent.
"""

import itertools
import math
from collections.abc import Callable, Hashable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from runner.inference.fits.words import right_at_most, word_probability, words_of
from runner.trial import AnsweredTrial, Condition

# The kinds of listener, all as likely: more varied than a fit expects, so that none passes for absent.
SLOPES_PER_DB = (0.05, 0.1, 0.2)
CORRELATIONS = (0.1, 0.4, 0.8)  # between the words of a sentence
LAPSES = (0.02, 0.15)  # of whole sentences
LUCK_WITHOUT_GUESSING = 0.02  # of one who leaves out what they did not hear
STEP_DB, REACH_DB = 0.5, 40
LEAVES, RETURNS = 0.004, 0.04  # the chance of each, from one trial to the next
SURE, LIKELY = 0.9, 0.5  # of guessing: at some trial of a stretch, and at all of them
DOUBTFUL = 0.05
LONGEST_TRACK = 100  # a longer one is watched in parts, which bounds the time and the memory
CHANGES = np.array([[1 - LEAVES, LEAVES], [RETURNS, 1 - RETURNS]], np.float32)

# For a condition: what names its track, and the SRT of each possible listener of that track.
Srts = Callable[[Condition], tuple[Hashable, NDArray]]


class WordWatch:
    """`choices` is the number of words that could stand in each place."""

    def __init__(self, srts: Srts, choices: int) -> None:
        self._srts, self._choices = srts, choices
        self._track: Hashable = None
        self._ended: list[float] = []  # the probability of guessing at each trial of the earlier tracks
        self._steps: list[tuple[NDArray, NDArray]] = []  # each trial's chances, and the belief after it
        self._start = CHANGES[0]
        self._never = np.zeros(0)  # the part of the belief that has listened throughout this track
        self._guessing: list[float] = []

    @property
    def stretches(self) -> list[range]:
        """Later answers may move them, or explain them otherwise."""
        guessing = [*self._ended, *self._guessing]
        edges = np.flatnonzero(np.diff([False, *(item > LIKELY for item in guessing), False]))
        return [range(*pair) for pair in edges.reshape(-1, 2).tolist() if max(guessing[slice(*pair)]) > SURE]

    @property
    def is_in_doubt(self) -> bool:
        return bool(self._steps and self._steps[-1][1][1].sum() > DOUBTFUL)

    def add(self, item: AnsweredTrial) -> None:
        track, srts = self._srts(item.trial.condition)
        if self._steps and (track != self._track or len(self._steps) == LONGEST_TRACK):
            self._start = self._steps[-1][1].sum(axis=1) @ CHANGES
            self._ended, self._steps = self._ended + self._guessing, []
        self._track, chances = track, self._chances(item, srts)
        if self._steps:
            belief = CHANGES.T @ self._steps[-1][1] * chances
            self._never = self._never * CHANGES[0, 0] * chances[0]
        else:
            belief = self._start[:, None] * chances
            self._never = belief[0]
        total = belief.sum()
        self._never = self._never / total
        self._steps.append((chances, belief / total))
        self._guessing = self._looking_back() if self._never.sum() < LIKELY else [0.0] * len(self._steps)

    def _chances(self, item: AnsweredTrial, srts: NDArray) -> NDArray:
        """(listening and guessing, listeners): of that answer."""
        (right,), (words,) = words_of([item])
        table = _table(int(words), self._choices)[int(right)]
        places = np.rint((item.trial.level - srts + REACH_DB) / STEP_DB).astype(int)
        return np.array([table.take(at, axis=1, mode="clip").ravel() for at in (places, 0 * places)])

    def _looking_back(self) -> list[float]:
        """The probability of guessing at each trial of this track, given all of its answers."""
        found, later = [], np.ones_like(self._steps[0][0])
        for chances, belief in reversed(self._steps):
            listening, guessing = (belief * later).sum(axis=1, dtype=float).tolist()
            found.append(guessing / (listening + guessing))
            later = CHANGES @ (chances * later)
            later /= later.max()
        return found[::-1]


def one_srt_each(lowest: float, highest: float) -> Srts:
    """Each condition is a track, whose SRT lies among those levels or is never reached."""
    srts = np.arange(lowest - REACH_DB / 4, highest + REACH_DB, 1.0)
    return lambda condition: (frozenset(condition.items()), srts)


@lru_cache(maxsize=16)
def _table(words: int, choices: int) -> NDArray:
    """(right words, kinds, levels about the SRT). At the first level, nothing is understood."""
    above_db, kinds = np.append(-np.inf, np.arange(STEP_DB - REACH_DB, REACH_DB, STEP_DB)), []
    for luck in (1 / choices, LUCK_WITHOUT_GUESSING):
        guessed = np.zeros((words + 1, words + 1))  # by the words right, and those heard
        for heard, right in itertools.combinations_with_replacement(range(words + 1), 2):
            lucky, missed = right - heard, words - right
            guessed[right, heard] = math.comb(lucky + missed, lucky) * luck**lucky * (1 - luck) ** missed
        for slope, correlation in itertools.product(SLOPES_PER_DB, CORRELATIONS):
            at_most = right_at_most(word_probability(above_db, slope), words, correlation)
            chances = guessed @ np.diff(at_most, axis=0, prepend=0, append=1).clip(0)
            kinds += [(1 - lapse) * chances + lapse * chances[:, :1] for lapse in LAPSES]
    return np.stack(kinds, axis=1).clip(1e-12).astype(np.float32)
