"""Evaluates a model over its grid into the core's table, and sets up the posterior on it."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from rtcore.steering import Steering
from rtcore.table import ModelTable, factorise
from runner.inference.model.listener_model import ListenerModel
from runner.trial import Condition

CHUNK_VALUES = 100_000  # model values computed at once: few enough to stay in the processor's cache
SAMPLE_INSTANCES = 500
GROUPS_PER_STEP = 2  # for the entropy of a derived quantity


def build_condition(
    model: ListenerModel, condition: Condition, levels: NDArray, tolerance: float
) -> ModelTable:
    grids = [parameter.grid for parameter in model.parameters.values()]

    def chunks() -> Iterator[NDArray]:
        for block in _blocks(grids, max(CHUNK_VALUES // len(levels), 1)):
            # An open mesh lets the model compute each term only over the axes that it depends on.
            level, *steps = np.ix_(levels, *block)
            yield model.probability(steps, condition, level).reshape(len(levels), -1)

    return factorise(sample(model, condition, levels)[1], chunks(), tolerance)


def sample(model: ListenerModel, condition: Condition, levels: NDArray) -> tuple[NDArray, NDArray]:
    """The indices of some instances, always the same, and their (levels, instances) probabilities."""
    grids = [parameter.grid for parameter in model.parameters.values()]
    places = sample_places(model)
    steps = [grid[place] for grid, place in zip(grids, places, strict=True)]
    indices = np.ravel_multi_index(places, [len(grid) for grid in grids])
    return np.asarray(indices), model.probability(steps, condition, levels[:, None])


def sample_places(model: ListenerModel) -> list[NDArray]:
    """Some instances, as indices into each parameter's grid."""
    grids = [parameter.grid for parameter in model.parameters.values()]
    rng = np.random.RandomState(0)
    # The grid's corners decide the rank, so about half of each parameter's draws fall on its ends.
    return [
        np.rint(rng.uniform(-0.5, 1.5, SAMPLE_INSTANCES).clip(0, 1) * (len(grid) - 1)).astype(int)
        for grid in grids
    ]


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


def grid_mesh(model: ListenerModel) -> tuple[NDArray, ...]:
    """The grid's steps, as one array per parameter. They broadcast to the whole grid."""
    return np.ix_(*(parameter.grid for parameter in model.parameters.values()))


def grid_prior(model: ListenerModel) -> NDArray:
    return np.exp(model.log_prior(grid_mesh(model)))


def start_steering(
    model: ListenerModel, table: ModelTable, by_entropy: bool = False, entropies: ModelTable | None = None
) -> Steering:
    """The prior on the grid."""
    aims = model.aims(grid_mesh(model)).reshape(len(model.aim_weights), -1)
    groups = None
    if by_entropy and model.has_nuisance:
        scales = np.sqrt(list(model.aim_weights.values()))[:, None]
        groups = np.unique(np.rint(GROUPS_PER_STEP * aims / scales), axis=1, return_inverse=True)[1].ravel()
    prior, (lapses, in_lapse) = grid_prior(model).ravel(), model.steering_lapses(by_entropy)
    return Steering(table, aims, prior, lapses, in_lapse, by_entropy, entropies, groups)


def marginals(model: ListenerModel, weights: NDArray) -> dict[str, NDArray]:
    """Each parameter's distribution over its grid, from weights over the instances."""
    rest, found = weights / weights.sum(), {}
    for name, parameter in model.parameters.items():
        rest = rest.reshape(len(parameter.grid), -1)
        found[name], rest = rest.sum(axis=1), rest.sum(axis=0)
    return found
