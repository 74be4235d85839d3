"""The posterior between and beyond the grid points, by adaptive importance sampling of the model itself."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from runner.inference.listener_model import ListenerModel
from runner.inference.tally import Tally

ROUND_DRAWS = 512
FINAL_DRAWS = 2048
WANTED_EFFECTIVE_DRAWS = 700
MOST_ROUNDS = 40
MOST_FINAL_ROUNDS = 8
KERNELS = 16
DEGREES_OF_FREEDOM = 5  # tails heavier than the posterior's keep the weights bounded
BLOCK_VALUES = 32_768


@dataclass(frozen=True)
class Draws:
    steps: NDArray  # (parameters, draws)
    lapse: NDArray  # (draws,)
    weights: NDArray  # (draws,), summing to one


def log_likelihood(model: ListenerModel, tally: Tally, steps: NDArray, lapse: NDArray) -> NDArray:
    total = np.zeros(len(lapse))
    rows = max(BLOCK_VALUES // len(lapse), 1)
    for counts in tally:
        for start in range(0, len(counts.levels), rows):
            block = slice(start, start + rows)
            p = model.probability(steps, counts.condition, counts.levels[block, None], lapse).clip(
                1e-12, 1 - 1e-12
            )
            total += counts.correct[block] @ np.log(p) + counts.wrong[block] @ np.log(1 - p)
    return total


def sample_posterior(model: ListenerModel, tally: Tally) -> Draws:
    """The same answers always give the same draws.

    The likelihood is brought in by rising powers, each as high as the last round's draws can bear,
    so that the proposal closes in on all of the posterior and not on its nearest peak.
    """
    rng = np.random.RandomState(0)
    parameters = list(model.parameters.values())
    lapses = model.settings.lapses
    # The last coordinate is uniform, which gives each gap between the listed lapse rates equal weight.
    low, high = np.array([*(parameter.reach for parameter in parameters), (0, 1)]).T[:, :, None]

    def lapse_at(points: NDArray) -> NDArray:
        return np.interp(points[-1], np.linspace(0, 1, len(lapses)), lapses)

    def weigh(points: NDArray, log_proposal: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        inside = ((points >= low) & (points <= high)).all(axis=0)
        points = points[:, inside]
        log_prior = sum(item.log_prior(steps) for item, steps in zip(parameters, points[:-1], strict=True))
        return (
            points,
            log_prior - log_proposal[inside],
            log_likelihood(model, tally, points[:-1], lapse_at(points)),
        )

    def propose(weights: NDArray, count: int) -> tuple[NDArray, NDArray, NDArray]:
        return weigh(*_draw_near(points, weights, count, rng))

    points, base, fit = weigh(*_draw_from_prior(model, rng))
    power = 0.0
    for _ in range(MOST_ROUNDS):
        power = _bearable_power(base, fit, power)
        points, base, fit = propose(_normalise(base + power * fit), ROUND_DRAWS)
        if power == 1:
            break

    # Each round alone estimates the posterior, so they are pooled in proportion to their effective size.
    rounds: list[tuple[NDArray, NDArray]] = []
    for _ in range(MOST_FINAL_ROUNDS):
        rounds.append((points, (weights := _normalise(base + fit)) * _effective(weights)))
        points = np.hstack([drawn for drawn, _ in rounds])
        pooled = np.concatenate([weights for _, weights in rounds])
        if pooled.sum() >= WANTED_EFFECTIVE_DRAWS or len(rounds) == MOST_FINAL_ROUNDS:
            break
        points, base, fit = propose(pooled / pooled.sum(), FINAL_DRAWS)
    return Draws(points[:-1], lapse_at(points), pooled / pooled.sum())


def _normalise(log_weights: NDArray) -> NDArray:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def _effective(weights: NDArray) -> float:
    return 1 / (weights @ weights)


def _bearable_power(base: NDArray, fit: NDArray, power: float) -> float:
    """The highest power of the likelihood that keeps a quarter of the draws' effective number."""
    least = _effective(_normalise(base + power * fit)) / 4
    for candidate in np.geomspace(1, max(power, 1e-7), 32):
        if _effective(_normalise(base + candidate * fit)) >= least:
            break
    return float(candidate)


def _draw_from_prior(model: ListenerModel, rng: np.random.RandomState) -> tuple[NDArray, NDArray]:
    count = 2 * ROUND_DRAWS
    rows, log_density = [], np.zeros(count)
    for parameter in model.parameters.values():
        edges = np.linspace(*parameter.reach, 513)
        mass = _normalise(parameter.log_prior((edges[:-1] + edges[1:]) / 2))
        cells = rng.choice(len(mass), count, p=mass)
        rows.append(rng.uniform(edges[cells], edges[cells + 1]))
        log_density += np.log(mass[cells])
    return np.array([*rows, rng.uniform(size=count)]), log_density


def _draw_near(
    points: NDArray, weights: NDArray, count: int, rng: np.random.RandomState
) -> tuple[NDArray, NDArray]:
    """Draws, and their log density, from a mixture of Student kernels that follows the weighted points."""
    size = len(points)
    mean = points @ weights
    # Flattened weights keep the covariance from collapsing when a few points hold nearly all the weight.
    spread_weights = weights
    while _effective(spread_weights) < min(8 * size, np.count_nonzero(weights) / 2):
        spread_weights = spread_weights**0.8 / np.sum(spread_weights**0.8)
    centred = points - mean[:, None]
    root = np.linalg.cholesky((centred * spread_weights) @ centred.T + 1e-12 * np.eye(size))
    chosen = np.searchsorted(np.cumsum(weights), (np.arange(KERNELS) + 0.5) / KERNELS)
    centres = 0.7 * np.linalg.solve(root, centred[:, chosen]) / 0.75
    root *= 0.75

    stretch = np.sqrt(DEGREES_OF_FREEDOM / rng.chisquare(DEGREES_OF_FREEDOM, count))
    white = np.tile(centres, count // KERNELS) + stretch * rng.standard_normal((size, count))
    distance = (white**2).sum(axis=0) - 2 * centres.T @ white + (centres**2).sum(axis=0)[:, None]
    density = ((1 + distance / DEGREES_OF_FREEDOM) ** (-(DEGREES_OF_FREEDOM + size) / 2)).sum(axis=0)
    return mean[:, None] + root @ white, np.log(density)
