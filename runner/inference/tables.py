"""Evaluates a model over its grid into the core's table, and sets up the posterior on it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from rtcore.steering import Steering
from rtcore.table import ModelTable, factorise
from runner.inference.listener_model import ListenerModel
from runner.progress import progress
from runner.trial import Condition

CHUNK_VALUES = 100_000  # model values computed at once: few enough to stay in the processor's cache
SAMPLE_INSTANCES = 500


def build_table(model: ListenerModel, conditions: Sequence[Condition], levels: NDArray) -> ModelTable:
    work = progress(conditions, label="Building the model table")
    return ModelTable.join([build_condition(model, condition, levels) for condition in work])


def build_condition(model: ListenerModel, condition: Condition, levels: NDArray) -> ModelTable:
    grids = [parameter.grid for parameter in model.parameters.values()]
    rng = np.random.RandomState(0)
    sample = model.probability(
        [rng.choice(grid, SAMPLE_INSTANCES) for grid in grids], condition, levels[:, None]
    )

    def chunks() -> Iterator[NDArray]:
        for block in _blocks(grids, max(CHUNK_VALUES // len(levels), 1)):
            # An open mesh lets the model compute each term only over the axes that it depends on.
            level, *steps = np.ix_(levels, *block)
            yield model.probability(steps, condition, level).reshape(len(levels), -1)

    return factorise(sample, chunks(), model.settings.tolerance)


def _blocks(grids: list[NDArray], most: int) -> Iterator[list[NDArray]]:
    """Sub-grids of at most that many instances, which together run through the grid in C order."""
    inner = math.prod(len(grid) for grid in grids[1:])
    if inner <= most:
        for start in range(0, len(grids[0]), most // inner):
            yield [grids[0][start : start + most // inner], *grids[1:]]
    else:
        for index in range(len(grids[0])):
            for block in _blocks(grids[1:], most):
                yield [grids[0][index : index + 1], *block]


def start_steering(model: ListenerModel, table: ModelTable, by_entropy: bool = False) -> Steering:
    """The prior on the grid. Its coordinates are scaled so that their variances carry the weights."""
    mesh = dict(
        zip(model.parameters, np.ix_(*(item.grid for item in model.parameters.values())), strict=True)
    )
    prior = np.exp(sum(model.parameters[name].log_prior(steps) for name, steps in mesh.items()))
    weights = np.array([model.parameters[name].weight for name in model.settings.of_interest])
    coordinates = np.empty((len(weights), *prior.shape), np.float32)
    for row, name, weight in zip(
        coordinates, model.settings.of_interest, weights / weights.mean(), strict=True
    ):
        row[...] = math.sqrt(weight) * mesh[name]
    return Steering(
        table,
        coordinates.reshape(len(weights), -1),
        prior.ravel(),
        model.settings.lapses,
        model.guess_rate,
        by_entropy,
    )


def marginals(model: ListenerModel, steering: Steering) -> dict[str, NDArray]:
    """Each parameter's posterior over its grid."""
    joint = steering.posterior().sum(axis=0).reshape([len(item.grid) for item in model.parameters.values()])
    axes = range(joint.ndim)
    return {
        name: np.einsum(joint, list(axes), [axis]) for axis, name in zip(axes, model.parameters, strict=True)
    }
