"""Finds coordinates in which the posterior is nearly standard normal. See density.pyx for their use."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearsteer.ema.density import Density
from hearsteer.ema.model.hierarchy import Hierarchy

ROUNDS = 6
STEP = 1e-5
FIRST_SPREAD = 0.5  # of its prior's scale


class Coordinates(NamedTuple):
    centre: NDArray  # fixed effects = centre + whitening @ point
    whitening: NDArray
    information: NDArray  # (random coefficients, people)
    evidence: NDArray  # (random coefficients, people)
    # It is large, and any values leave the posterior as it is, so it has single precision.
    coupling: NDArray  # (random coefficients, coefficients and then spreads, people)
    order: NDArray  # in which the random coefficients get their z


def plain_coordinates(hierarchy: Hierarchy) -> Coordinates:
    randoms, people = len(hierarchy.random_target), len(hierarchy.between)
    return Coordinates(
        hierarchy.prior_mean,
        np.diag(np.minimum(hierarchy.prior_sd, 0.3)),
        np.zeros((randoms, people)),
        np.zeros((randoms, people)),
        np.zeros((randoms, hierarchy.size + len(hierarchy.spread_prior), people), np.float32),
        np.arange(randoms),
    )


def tuned_coordinates(hierarchy: Hierarchy) -> tuple[Coordinates, NDArray]:
    """Alternates between the mode for given spreads and a normal fitted there. Returns that mode too.

    The joint mode would not do, since its spreads can be far from all that the posterior holds.
    """
    from scipy.optimize import minimize

    coordinates, spreads = plain_coordinates(hierarchy), FIRST_SPREAD * hierarchy.spread_prior
    density = Density(hierarchy, coordinates)
    free = np.ones(density.size)
    free[len(hierarchy.prior_sd) :][: len(spreads)] = 0
    for _ in range(ROUNDS):
        point = density.point_for(spreads)
        found = minimize(
            _cost, point, (density, free), jac=True, method="L-BFGS-B", options={"maxiter": 150, "ftol": 1e-7}
        )
        density(found.x)
        coordinates, spreads = _normal_fit(hierarchy, density)
        density = Density(hierarchy, coordinates)
    return coordinates, point


def _cost(point: NDArray, density: Density, free: NDArray) -> tuple[float, NDArray]:
    value, gradient = density(point)
    return -value, -gradient * free


def _curvature(hierarchy: Hierarchy, values: NDArray) -> NDArray:
    """Each person's information matrix. People are independent, so one step serves them all."""
    likelihood = hierarchy.likelihood()
    slope = likelihood(values)[1]
    change = np.stack([slope - likelihood(values + step)[1] for step in STEP * np.eye(hierarchy.size)], 1)
    size, direction = np.linalg.eigh((change + change.mT) / (2 * STEP))
    return direction * np.maximum(size, 0)[:, None, :] @ direction.mT


def _normal_fit(hierarchy: Hierarchy, density: Density) -> tuple[Coordinates, NDArray]:
    """The coordinates for the last point's spreads, and better spreads."""
    fixed, spreads, _, _, values = density.parameters()
    random, target = hierarchy.random_target, hierarchy.fixed_target
    spread, owned = spreads[hierarchy.random_spread], np.eye(len(spreads))[hierarchy.random_spread]
    mean = hierarchy.between @ hierarchy.table(fixed)
    z = (values - mean)[:, random] / spread

    curvature = _curvature(hierarchy, values)
    z_precision = np.eye(len(random)) + curvature[:, random][:, :, random] * spread * spread[:, None]
    determined = 1 - np.diagonal(np.linalg.inv(z_precision), axis1=1, axis2=2).mean(axis=0)
    # A z knows the later spreads only roughly, so those that the data leave open come first.
    order = np.argsort(determined, kind="stable")

    earlier = np.zeros((len(random), hierarchy.size))
    earlier[:, random] = np.argsort(order)[:, None] > np.argsort(order)
    so_far = mean[:, None] + earlier * (values - mean)[:, None]  # (people, random coefficients, coefficients)
    slope = hierarchy.likelihood()(values)[1]

    def integrated(spread: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Each coefficient's coupling and pull with the later z integrated out, and the curvature left."""
        left, pulls = curvature.copy(), slope + np.vecdot(curvature, values[:, None])
        rows, own = np.empty(so_far.shape), np.empty(z.shape)
        for k in order[::-1]:
            rows[:, k], own[:, k] = left[:, random[k]], pulls[:, random[k]]
            gain = rows[:, k] / (spread[k] ** -2 + rows[:, k, random[k], None])
            left -= gain[:, :, None] * rows[:, k, None]
            pulls -= gain * own[:, k, None]
        return rows, own - np.vecdot(rows, so_far), left

    rows, pull, about_mean = integrated(spread)
    by_spreads = [(pull - integrated(spread + STEP * owns)[1]) / STEP for owns in owned.T]
    coupling = np.dstack([rows, *by_spreads]).astype(np.float32)
    evidence = pull + np.vecdot(coupling[:, :, : hierarchy.size], so_far)
    evidence += coupling[:, :, hierarchy.size :] @ spreads
    personal = np.maximum(rows[:, np.arange(len(random)), random], 0), evidence, coupling

    precision = np.diag(hierarchy.prior_sd**-2)
    for row, information in zip(hierarchy.between[:, hierarchy.fixed_column], about_mean, strict=True):
        precision += np.outer(row, row) * information[np.ix_(target, target)]
    whitening = np.linalg.inv(np.linalg.cholesky(precision)).T
    arrays = fixed.copy(), whitening, *(np.moveaxis(array, 0, -1) for array in personal), order

    # MacKay's rule, with the prior: the squares are shared among the coefficients that the data determine.
    squares, counts = (z**2).sum(axis=0) @ owned + 1, len(z) * determined @ owned
    better = spreads * np.sqrt(squares / (counts + (spreads / hierarchy.spread_prior) ** 2))
    return Coordinates(*map(np.ascontiguousarray, arrays)), better
