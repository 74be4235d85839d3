"""What a few heard and unheard tones say about one threshold."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from runner.inference.estimates import Estimate, interval

THRESHOLDS_DB_HL = np.arange(-30.0, 141.0)
# The listener whom the answers are taken to come from: a cumulative normal, with false alarms and misses.
SPREAD_DB = 3.0
SLIP_RATE = 0.025


@functools.lru_cache(maxsize=512)
def chance_of_hearing(level_db_hl: float) -> NDArray:
    """For each of the thresholds."""
    scaled = (THRESHOLDS_DB_HL - level_db_hl) / (SPREAD_DB * math.sqrt(2))
    return SLIP_RATE + (1 - 2 * SLIP_RATE) * np.array([math.erfc(value) / 2 for value in scaled])


class Belief:
    def __init__(self, prior: NDArray | None = None) -> None:
        self.weights = np.ones(len(THRESHOLDS_DB_HL)) if prior is None else prior
        self.weights = self.weights / self.weights.sum()

    def update(self, level_db_hl: float, heard: bool) -> None:
        chance = chance_of_hearing(level_db_hl)
        self.weights *= chance if heard else 1 - chance
        self.weights /= self.weights.sum()

    @property
    def mean(self) -> float:
        return float(self.weights @ THRESHOLDS_DB_HL)

    @property
    def sd(self) -> float:
        return math.sqrt(self.weights @ (THRESHOLDS_DB_HL - self.mean) ** 2)

    def estimate(self, value: float) -> Estimate:
        found = interval(THRESHOLDS_DB_HL, self.weights)
        return Estimate(value, min(found.low, value), max(found.high, value))

    def gains(self, chances: NDArray) -> NDArray:
        """The expected fall in variance for each row of chances of hearing."""
        heard = chances @ self.weights
        return (chances @ (self.weights * (THRESHOLDS_DB_HL - self.mean))) ** 2 / (heard * (1 - heard))
