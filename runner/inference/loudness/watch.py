"""Finds stretches of ratings that have nothing to do with the level."""

import math
from collections.abc import Sequence

import numpy as np

from runner.audiogram import Audiogram
from runner.inference.loudness.function import CATEGORIES, chances
from runner.inference.loudness.posterior import Posterior
from runner.inference.loudness.prior import Place, place_of
from runner.inference.people.absence_watch import SummingWatch
from runner.trial import AnsweredTrial

DRAWS = 128
SAME_BUTTON = 0.4  # how often one who does not listen presses the last button again, and not just any
LEAST_CHANCE = 0.01  # no rating counts as less likely, so that a few slips prove nothing


class RatingWatch(SummingWatch):
    """Each rating is foretold from all before it, so an unusual ear surprises only at first."""

    def __init__(self, places: Sequence[Place], audiogram: Audiogram | None) -> None:
        super().__init__()
        self._places, self._posterior = list(places), Posterior(places, audiogram, DRAWS)
        self._last: int | None = None

    def _evidence(self, item: AnsweredTrial) -> float:
        place, level = place_of(item.trial.condition), item.trial.level
        if place not in self._places or item.response.answer not in range(CATEGORIES):
            return 0
        index, answer = self._places.index(place), int(item.response.answer or 0)
        draws = self._posterior.draws(index)
        listening = chances(draws.points, draws.boundaries, np.array([level]))[0, answer] @ draws.weights
        guessing = (1 - SAME_BUTTON) / CATEGORIES + SAME_BUTTON * (answer == self._last)
        self._posterior.add(index, level, answer)
        self._posterior.refine(index)
        self._last = answer
        return math.log(guessing / max(listening, LEAST_CHANCE))
