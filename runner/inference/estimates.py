"""Posterior means with 95 % intervals."""

import math

import msgspec
import numpy as np
from numpy.typing import NDArray

from runner.inference.listener_model import ListenerModel
from runner.inference.parameters import Parameter
from runner.inference.sampling import Draws, sample_posterior
from runner.inference.tally import Tally


class Estimate(msgspec.Struct, frozen=True):
    """A value with its 95 % interval. A side that the data leave open is infinite."""

    value: float
    low: float
    high: float


def estimate(model: ListenerModel, tally: Tally) -> dict[str, Estimate]:
    return summarise(model, sample_posterior(model, tally))


def summarise(model: ListenerModel, draws: Draws) -> dict[str, Estimate]:
    return {
        name: _in_units(parameter, interval(steps, draws.weights))
        for (name, parameter), steps in zip(model.parameters.items(), draws.steps, strict=True)
    }


def interval(values: NDArray, weights: NDArray) -> Estimate:
    mean = float(values @ weights)
    low, high = np.quantile(values, [0.025, 0.975], weights=weights, method="inverted_cdf").tolist()
    return Estimate(mean, min(low, mean), max(high, mean))


def _in_units(parameter: Parameter, steps: Estimate) -> Estimate:
    return Estimate(
        *(at if math.isinf(at) else float(parameter.value(at)) for at in (steps.value, steps.low, steps.high))
    )
