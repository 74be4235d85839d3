"""The posterior over all loudness functions, by expectation propagation (Minka 2001).

The answers at one place are summed up in a Gaussian factor on its six parameters. The factor is found on
draws, which are weighed by those answers. The prior carries it to the other places.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from runner.audiogram import Audiogram
from runner.inference.loudness.function import PARAMETERS, boundaries, chances
from runner.inference.loudness.prior import Place, prior_for

PROPOSAL_POWER = 0.6  # of a place's own factor in its draws, which are thus wider than its posterior
_HALTON_BASES = (2, 3, 5, 7, 11, 13)


@dataclass(frozen=True)
class Draws:
    points: NDArray  # (parameters, draws)
    boundaries: NDArray  # (10, draws), in dB HL
    weights: NDArray
    chances: NDArray  # (answers, draws): of each answer at that place


class Posterior:
    def __init__(
        self, places: Sequence[Place], audiogram: Audiogram | None, draws: int, gaps_db: NDArray | float = 0.0
    ) -> None:
        self._prior, self._normals = prior_for(places, audiogram, gaps_db), _normals(draws)
        self._levels: list[list[float]] = [[] for _ in places]
        self._answers: list[list[int]] = [[] for _ in places]
        # The factors are kept about the prior's mean, where they are small numbers.
        self._origin = self._prior.shares @ self._prior.means
        self._precisions = np.zeros((len(places), PARAMETERS, PARAMETERS))
        self._shifts = np.zeros((len(places), PARAMETERS))
        # Each component's posterior, and its weight's logarithm.
        self._means, self._covariances = self._prior.means - self._origin, self._prior.covariances.copy()
        self._logs = np.log(self._prior.shares)

    def add(self, place: int, level: float, answer: int) -> None:
        """It reaches the other places with the next `refine` of this one."""
        self._levels[place].append(level)
        self._answers[place].append(answer)

    def draws(self, place: int) -> Draws:
        return self._weighed(place, *self._cavity(place))

    def refine(self, place: int) -> None:
        """Make that place's factor anew, given all the others."""
        if not self._answers[place]:
            return
        mean, covariance = self._cavity(place)
        found, root = self._weighed(place, mean, covariance), np.linalg.cholesky(covariance)
        whiten = np.linalg.inv(root)
        white = whiten @ (found.points - (self._origin[_rows(place)] + mean)[:, None])
        centre = white @ found.weights
        white -= centre[:, None]
        variances, axes = np.linalg.eigh((white * found.weights) @ white.T)
        # Answers may not widen the posterior, and a few draws may not narrow it to nothing.
        gained = (axes * (1 / np.clip(variances, 0.005, 1) - 1)) @ axes.T
        precision = whiten.T @ gained @ whiten
        self._replace(place, precision, whiten.T @ (centre + gained @ centre) + precision @ mean)

    def _replace(self, place: int, precision: NDArray, shift: NDArray) -> None:
        """Multiply each component by the new factor over the old one."""
        rows = _rows(place)
        more, push = precision - self._precisions[place], shift - self._shifts[place]
        self._precisions[place], self._shifts[place] = precision, shift
        across, means = self._covariances[:, :, rows].copy(), self._means[:, rows].copy()
        damping = np.linalg.inv(np.eye(PARAMETERS) + more @ across[:, rows])
        pull = push - means @ more
        moved = (across @ damping @ pull[:, :, None])[:, :, 0]
        exponent = np.sum(means * (push + pull) + pull * moved[:, rows], axis=1)
        self._logs += (exponent + np.linalg.slogdet(damping).logabsdet) / 2
        self._means += moved
        self._covariances -= across @ damping @ more @ across.transpose(0, 2, 1)

    def _cavity(self, place: int) -> tuple[NDArray, NDArray]:
        """The mean and covariance of a place without its own factor."""
        rows, shares = _rows(place), np.exp(self._logs - self._logs.max())
        shares /= shares.sum()
        precisions = np.linalg.inv(self._covariances[:, rows, rows])
        covariances = np.linalg.inv(precisions - self._precisions[place])
        shifts = precisions @ self._means[:, rows, None] - self._shifts[place, :, None]
        means = (covariances @ shifts)[:, :, 0]
        apart = means - shares @ means
        return shares @ means, np.tensordot(shares, covariances, 1) + (apart.T * shares) @ apart

    def _weighed(self, place: int, mean: NDArray, covariance: NDArray) -> Draws:
        precision, shift = PROPOSAL_POWER * self._precisions[place], PROPOSAL_POWER * self._shifts[place]
        spread = np.linalg.inv(np.linalg.inv(covariance) + precision)
        centre = mean + spread @ (shift - precision @ mean)
        offsets = centre[:, None] + np.linalg.cholesky(spread) @ self._normals
        points = self._origin[_rows(place), None] + offsets
        bounds, answers = boundaries(points), np.array(self._answers[place], int)
        of_answers = chances(points, bounds, np.array(self._levels[place]))[np.arange(len(answers)), answers]
        logs = np.log(of_answers).sum(axis=0) + np.sum(
            offsets * (precision @ offsets / 2 - shift[:, None]), 0
        )
        weights = np.exp(logs - logs.max())
        return Draws(points, bounds, weights / weights.sum(), of_answers)


def _rows(place: int) -> slice:
    return slice(place * PARAMETERS, (place + 1) * PARAMETERS)


@functools.cache
def _normals(count: int) -> NDArray:
    """Evenly spread, by Halton's sequence and Box and Muller's transform, and exactly standard."""
    numbers, places = np.arange(1, count + 1)[:, None], np.arange(count.bit_length())
    even = np.array([(numbers // base**places % base) @ base ** -(places + 1.0) for base in _HALTON_BASES])
    radii, angles = np.sqrt(-2 * np.log(even[0::2])), 2 * np.pi * even[1::2]
    normals = np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=1).reshape(PARAMETERS, count)
    normals -= normals.mean(axis=1, keepdims=True)
    return np.linalg.solve(np.linalg.cholesky(normals @ normals.T / count), normals)
