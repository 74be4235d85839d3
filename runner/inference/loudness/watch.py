"""Finds stretches of ratings that have nothing to do with the level."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from runner.audiogram import Audiogram
from runner.inference.loudness.function import CATEGORIES, chances
from runner.inference.loudness.posterior import Posterior
from runner.inference.loudness.prior import Place, place_of
from runner.inference.people.absence_watch import SummingWatch
from runner.trial import AnsweredTrial

DRAWS = 128
ABSENT = 8.0  # the log likelihood ratio of guessing
LEAST_CHANCE = 0.004  # no rating counts as less likely, so that a few slips prove nothing


class RatingWatch(SummingWatch):
    """Each rating is foretold from all before it, so an unusual ear surprises only at first."""

    def __init__(self, places: Sequence[Place], audiogram: Audiogram | None) -> None:
        super().__init__(ABSENT)
        self._places, self._posterior = list(places), Posterior(places, audiogram, DRAWS)

    def _evidence(self, item: AnsweredTrial) -> float:
        place, level = place_of(item.trial.condition), item.trial.level
        if place not in self._places or item.response.answer not in range(CATEGORIES):
            return 0
        index, answer = self._places.index(place), int(item.response.answer or 0)
        draws = self._posterior.draws(index)
        listening = chances(draws.points, draws.boundaries, np.array([level]))[0, answer] @ draws.weights
        self._posterior.add(index, level, answer)
        self._posterior.refine(index)
        return math.log(self._guessing(answer) / max(listening, LEAST_CHANCE))

    def _guessing(self, answer: int) -> float:
        """One who does not listen presses any button, or keeps to the last. The suspect answers say which."""
        answers = [item.response.answer for item in self._suspects]
        if not answers:
            return 1 / CATEGORIES
        repeats = sum(first == second for first, second in pairwise(answers))
        keeps = (repeats + 0.3) / (len(answers) + 1)
        return (1 - keeps) / CATEGORIES + keeps * (answer == answers[-1])
