"""Posterior means with 95 % intervals."""

import math

import msgspec
import numpy as np
from numpy.typing import NDArray

from runner.inference.listener_model import ListenerModel
from runner.inference.parameters import Parameter
from runner.inference.sampling import HALF_CHI_SQUARE_95, Draws, sample_posterior
from runner.inference.tally import Tally

BINS = 32
EDGE_BINS = 3


class Estimate(msgspec.Struct, frozen=True):
    """A value with its 95 % interval. A side that the data leave open is infinite."""

    value: float
    low: float
    high: float


def estimate(model: ListenerModel, tally: Tally) -> dict[str, Estimate]:
    return summarise(model, sample_posterior(model, tally))


def summarise(model: ListenerModel, draws: Draws) -> dict[str, Estimate]:
    """The value is the mean under the study's prior. The interval holds under the open prior too."""
    estimates = {}
    for axis, (name, parameter) in enumerate(model.parameters.items()):
        steps, reach = draws.steps[axis], tuple(model.reach[axis])
        expected, unexpected = interval(steps, draws.weights), interval(steps, draws.open_weights)
        in_steps = expected.value, min(expected.low, unexpected.low), max(expected.high, unexpected.high)
        value, low, high = parameter.value(in_steps).tolist()
        open_below, open_above = (
            _open_sides(parameter, steps, draws.open_weights, reach) | draws.free_sides[axis]
        )
        lowest, highest = parameter.limits or (-math.inf, math.inf)
        estimates[name] = Estimate(value, lowest if open_below else low, highest if open_above else high)
    return estimates


def interval(values: NDArray, weights: NDArray) -> Estimate:
    mean = float(values @ weights)
    low, high = np.quantile(values, [0.025, 0.975], weights=weights, method="inverted_cdf").tolist()
    return Estimate(mean, min(low, mean), max(high, mean))


def _open_sides(parameter: Parameter, steps: NDArray, weights: NDArray, reach: tuple) -> NDArray:
    """Whether the marginal likelihood at each end of the reach is near that of its peak."""
    likelihood, _ = np.histogram(
        steps, BINS, reach, weights=weights / np.exp(parameter.log_open_prior(steps))
    )
    least = math.exp(-HALF_CHI_SQUARE_95) * likelihood.max()
    return np.array([likelihood[:EDGE_BINS].mean(), likelihood[-EDGE_BINS:].mean()]) > least
