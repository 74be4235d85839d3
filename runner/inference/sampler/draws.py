"""Weighted draws from a posterior, and the interval that they give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from runner.inference.estimates import Estimate, interval
from runner.inference.people.false_alarms import Catches
from runner.inference.people.habits import wide_slope_ratio
from runner.inference.people.person import Observer, People
from runner.inference.sampler.proposals import typical

PROBES = 15  # typical draws that are enough for a rough answer
MOST_WEIGHT = 0.01  # of one draw, so that no single one sets the limit of an interval
# Few listeners lie outside the study's range and have habits too. Allowing for habits has widened the open
# posterior, so this share of it is enough for those who only lie outside.
OPEN_SHARE_WITH_HABITS = 0.85


@dataclass(frozen=True)
class Draws:
    """Both sets of weights sum to one."""

    people: People
    weights: NDArray  # under the study's prior
    open_weights: NDArray  # under the open prior
    free_sides: NDArray  # (parameters, 2): whether the answers do not mind its lowest and its highest value
    observer: Observer | None = None  # None if the people have no habits
    catches: Catches | None = None  # those that set the false-alarm rate

    @property
    def steps(self) -> NDArray:
        return self.people.steps

    @property
    def lapse(self) -> NDArray:
        return self.people.lapse

    def estimate(self, values: NDArray) -> Estimate:
        """From a value for each draw. Those that are not finite are left out."""
        known = np.isfinite(values)
        usual, wide, opened = (
            weights[known] / weights[known].sum()
            for weights in (self.weights, self._wide_weights, self.open_weights)
        )
        has_room = self.observer and self.observer.has_slope and self.observer.layout.conditions
        expected = interval(values[known], wide)
        unexpected = interval(values[known], opened, OPEN_SHARE_WITH_HABITS if has_room else 0.95)
        value = float(values[known] @ usual)
        return Estimate(
            value, min(expected.low, unexpected.low, value), max(expected.high, unexpected.high, value)
        )

    def typical(self, count: int) -> People:
        """That many of equal weight, who are spread as widely as the intervals."""
        return self.people[typical((self._wide_weights + self.open_weights) / 2, count)]

    @cached_property
    def _wide_weights(self) -> NDArray:
        """Under the study's prior, with the wide one for the slope."""
        if not (self.observer and self.observer.has_slope):
            return self.weights
        weights = self.weights * wide_slope_ratio(self.people.habits[0])
        weights = np.minimum(weights, MOST_WEIGHT * weights.sum())
        return weights / weights.sum()
