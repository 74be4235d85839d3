"""The ways in which a person differs from the ideal listener, and how likely each is beforehand.

Shifts of the threshold are in SDs of the listener's own psychometric function, so that they suit any unit.
Each prior is a mixture of a narrow part and wider ones: an interval widens only as far as the answers let
the wider ones stand.
"""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from runner.inference.estimates import Quantity
from runner.inference.observer import guess_rate
from runner.inference.people.days import USUAL_DAYS, Days
from runner.inference.people.false_alarms import Catches
from runner.inference.people.slope_scale import to_sensitivity
from runner.trial import Answer

# (probability, SD) pairs
SLOPES = ((0.65, 0.08), (0.35, 0.27))  # of the logarithm of a power on d'
# For intervals, which must hold for any slope, although a run shows little of it.
WIDE_SLOPES = ((0.95, 0.17), (0.05, 0.45))
WIDE_SLOPE_MEAN = -0.07  # a shallow function does more harm than a steep one, since it also tells less
DRIFTS = ((0.7, 0.03), (0.3, 0.35))  # of half the change from the first trial to the last
DEPARTURES = ((0.78, 0.02), (0.205, 0.24))  # of every condition; in the rest, one condition is odd
DRIFT_SHAPE = np.array([1, 0.45, 0.3, 0.25])  # of the straight line, and of the next Legendre polynomials
# The mean and SD of an odd condition. People miss a cue more often than they find one that the model lacks.
ODD_CONDITION = (0.7, 0.7)
MOST_ODD_CONDITIONS = 16
CLEAR_BIAS = 4  # times the variance between targets that chance would give
FLOOR_PROBABILITY = 0.05  # that the threshold in quiet lies among the study's levels
AUDIOGRAM_HOLDS = 0.98  # the probability that it lies where an audiogram says
FLOOR_SOFTNESS_DB = (0.1, 1.5)  # the scale of its logistic function
# One that is known to be near may also add to the masking, and so act over a wider range.
KNOWN_FLOOR_SOFTNESS_DB = (0.1, 5.0)


@dataclass(frozen=True)
class Habits:
    """What a fit allows for. Drift and days follow from the answers themselves."""

    # The levels over which the psychometric function is surveyed, widened to all that were played.
    # A lab's model may fail elsewhere, so it is asked nowhere else.
    span: tuple[float, float]
    axis: Quantity = Quantity()  # along which thresholds shift  # noqa: RUF009
    sign: int = 1  # -1 if a lower level is easier
    # False for a curve that is free in threshold and width, and so has no slope or departure to look for.
    has_model: bool = True
    floor: tuple[float, float] | None = None  # where an audiogram puts the threshold in quiet
    days: Days = USUAL_DAYS
    catches: Catches | None = None  # None if the answers are no yes or no


@dataclass(frozen=True)
class Layout:
    """Where each term stands in a vector of habits. The log of the slope's factor comes first."""

    conditions: int  # with a departure of their own
    days: int

    drift = slice(1, 1 + len(DRIFT_SHAPE))

    @property
    def departures(self) -> slice:
        return slice(self.drift.stop, self.drift.stop + self.conditions)

    @property
    def day_shifts(self) -> slice:
        return slice(self.departures.stop, self.size)

    @property
    def size(self) -> int:
        return self.drift.stop + self.conditions + self.days


@dataclass(frozen=True)
class HabitPrior:
    """A mixture of normal distributions, with a row for each kind of listener. An SD may be 0."""

    probabilities: NDArray
    means: NDArray  # (kinds, terms)
    sds: NDArray


def habit_prior(
    habits: Habits, layout: Layout, spread: float, *, slope: bool, drift: bool, odd: Sequence[int]
) -> HabitPrior:
    """`spread` is the psychometric function's SD, and `odd` lists the conditions that may be the odd one."""
    absent = ((1.0, 0.0),)
    departures: list[tuple[float, float, int | None]] = [(1.0, 0.0, None)]
    if layout.conditions:
        rest = 1 - sum(share for share, _ in DEPARTURES)
        departures = [(share, sd, None) for share, sd in DEPARTURES]
        departures += [(rest / layout.conditions, DEPARTURES[0][1], index) for index in odd]
    kinds = list(
        itertools.product(
            SLOPES if slope else absent,
            DRIFTS if drift else absent,
            departures,
            habits.days.mixture if layout.days else absent,
        )
    )
    means, sds = np.zeros((2, len(kinds), layout.size))
    for mean, sd, (of_slope, of_drift, (_, of_each, index), of_days) in zip(means, sds, kinds, strict=True):
        sd[0] = of_slope[1]
        sd[layout.drift] = spread * of_drift[1] * DRIFT_SHAPE
        sd[layout.departures] = spread * of_each
        sd[layout.day_shifts] = spread * of_days[1]
        if index is not None:
            mean[layout.departures.start + index] = habits.sign * spread * ODD_CONDITION[0]
            sd[layout.departures.start + index] = spread * ODD_CONDITION[1]
    probabilities = np.array([math.prod(part[0] for part in kind) for kind in kinds])
    return HabitPrior(probabilities / probabilities.sum(), means, sds)


def wide_slope_ratio(log_factors: NDArray) -> NDArray:
    """The wide prior of the slope over its usual one."""
    usual, wider = (
        np.logaddexp.reduce([math.log(share / sd) - (away / sd) ** 2 / 2 for share, sd in mixture])
        for mixture, away in ((SLOPES, log_factors), (WIDE_SLOPES, log_factors - WIDE_SLOPE_MEAN))
    )
    return np.exp(wider - usual)


def loss_to_favoured_interval(targets: Counter[tuple[Answer, bool]], alternatives: int) -> float:
    """How much lower log d' seems, because the listener favours an interval.

    The target falls at random, so a bias acts as further noise. Its size shows in how much more often one
    target is found than another, where chance cannot explain that. That barely depends on the parameters.
    """
    places = sorted({target for target, _ in targets}, key=str)
    if alternatives == 1 or len(places) != alternatives:
        return 0.0
    right, wrong = (np.array([targets[place, found] for place in places]) + 1.0 for found in (True, False))
    guess, mean = guess_rate(alternatives), right.sum() / (right + wrong).sum()
    if mean < guess + (1 - guess) / 4:
        return 0.0
    around = (np.array([mean - 0.001, mean]) - guess) / (1 - guess)
    per_proportion = np.diff(np.exp(to_sensitivity(around, alternatives)))[0] / 0.001
    spread, by_chance = np.var(right / (right + wrong), ddof=1), np.mean(mean * (1 - mean) / (right + wrong))
    if spread < CLEAR_BIAS * by_chance:
        return 0.0
    return math.log1p((spread - by_chance) * (per_proportion * (1 - guess)) ** 2) / 2
