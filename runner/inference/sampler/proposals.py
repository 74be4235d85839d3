"""Where importance sampling looks next, and how its weights are handled."""

import math

import numpy as np
from numpy.typing import NDArray

from runner.inference.model.listener_model import ListenerModel
from runner.inference.model.parameters import ModelSettings

USUAL_LAPSE = 0.01  # rates well under this are all alike
PRIOR_CELLS = 512
KERNELS = 16
KERNEL_SHARE = 0.72  # of the spread, within each kernel and between them alike
DEGREES_OF_FREEDOM = 5  # tails heavier than the posterior's keep the weights bounded


def typical(weights: NDArray, count: int) -> NDArray:
    """The indices of that many draws, which stand for all of them with equal weights."""
    return np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count)


def normalise(log_weights: NDArray) -> NDArray:
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def effective(weights: NDArray) -> float:
    return 1 / (weights @ weights)


def lapse_shares(settings: ModelSettings, places: NDArray) -> tuple[NDArray, NDArray]:
    """The quantiles of the lapse rate for places from 0 to 1, and the log of their prior density there.

    Places follow the root of the rate. Among its quantiles, frequent lapses are too thin a sliver to find.
    """
    shares, rates = settings.lapse_knots
    if len(settings.lapses) == 1:
        return places, np.zeros(len(places))
    rising = np.diff(rates, prepend=-1) > 0
    shares, roots = shares[rising], np.sqrt(rates[rising] + USUAL_LAPSE)
    knots = (roots - roots[0]) / np.ptp(roots)
    slopes = np.diff(shares) / np.diff(knots)
    return np.interp(places, knots, shares), np.log(slopes)[np.searchsorted(knots[1:-1], places)]


class FromPrior:
    """A row for each parameter, by its open prior or its own; then `shares` rows, uniform from 0 to 1."""

    def __init__(self, model: ListenerModel, shares: int, own: bool = False) -> None:
        low, high = model.reach.T
        self.shares, self.edges = shares, np.linspace(low, high, PRIOR_CELLS + 1).T
        middles = (self.edges[:, :-1] + self.edges[:, 1:]) / 2
        self.masses = [
            normalise(item.log_prior(at) if own else item.log_open_prior(at))
            for item, at in zip(model.parameters.values(), middles, strict=True)
        ]

    def draw(self, count: int, rng: np.random.RandomState) -> NDArray:
        rows = []
        for edges, mass in zip(self.edges, self.masses, strict=True):
            cells = rng.choice(PRIOR_CELLS, count, p=mass)
            rows.append(rng.uniform(edges[cells], edges[cells + 1]))
        return np.array([*rows, *rng.uniform(size=(self.shares, count))])

    def log_density(self, points: NDArray) -> NDArray:
        return np.sum(
            [
                np.log(mass / np.diff(edges))[np.searchsorted(edges[1:-1], steps)]
                for edges, mass, steps in zip(self.edges, self.masses, points, strict=False)
            ],
            axis=0,
        )


class Kernels:
    """A mixture of Student kernels that follows the weighted points."""

    def __init__(self, points: NDArray, weights: NDArray) -> None:
        size = len(points)
        self.mean = (points @ weights)[:, None]
        # Flattened weights keep the covariance from collapsing when a few points hold nearly all the weight.
        spread_weights = weights
        while effective(spread_weights) < min(8 * size, np.count_nonzero(weights) / 2):
            spread_weights = spread_weights**0.8 / np.sum(spread_weights**0.8)
        centred = points - self.mean
        covariance = (centred * spread_weights) @ centred.T + 1e-12 * np.eye(size)
        self.root = KERNEL_SHARE * np.linalg.cholesky(covariance)
        self.whiten = np.linalg.inv(self.root)
        self.centres = self.whiten @ (KERNEL_SHARE * centred[:, typical(weights, KERNELS)])

    def draw(self, count: int, rng: np.random.RandomState) -> NDArray:
        stretch = np.sqrt(DEGREES_OF_FREEDOM / rng.chisquare(DEGREES_OF_FREEDOM, count))
        noise = stretch * rng.standard_normal((len(self.mean), count))
        return self.mean + self.root @ (np.tile(self.centres, count // KERNELS) + noise)

    def log_density(self, points: NDArray) -> NDArray:
        size, centres, white = len(self.mean), self.centres, self.whiten @ (points - self.mean)
        distance = (white**2).sum(axis=0) - 2 * centres.T @ white + (centres**2).sum(axis=0)[:, None]
        half = (DEGREES_OF_FREEDOM + size) / 2
        density = ((1 + distance / DEGREES_OF_FREEDOM) ** -half).sum(axis=0)
        constant = math.lgamma(half) - math.lgamma(DEGREES_OF_FREEDOM / 2) - math.log(KERNELS)
        constant -= size / 2 * math.log(DEGREES_OF_FREEDOM * math.pi) + np.log(np.diag(self.root)).sum()
        return np.log(density) + constant
