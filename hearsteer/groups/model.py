"""The hierarchical model of one quantity in one condition, or of its difference between two.

    estimate = group's mean + slopes × covariates + listener's own deviation + measurement error

Each group has its own spread, and each estimate the error that its interval states. This is the random-
effects meta-regression of Knapp and Hartung (2003), with Satterthwaite's degrees of freedom. A bound is a
censored estimate, which expectation-maximisation fills in. Where all errors are equal and small and there
is no bound, the results are those of the paired t-test and of Welch's.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtr, ndtri_exp, stdtr, stdtrit

Z = 1.959964
MOST_ROUNDS, TOLERANCE = 200, 1e-3
LEAST_SPREAD = 0.5  # of a typical error's variance: a few listeners who agree do not prove all alike
FEWEST_MEASURED = 2  # in a group, to tell where its bounds lie
NODES = (np.arange(24) + 0.5) / 24
SHRINKING_LISTENERS = 8  # in a group of this size, bounds are placed by half its variance
TINY = 1e-12


@dataclass(frozen=True)
class Measured:
    """One entry for each listener, on the scale on which means are taken."""

    value: NDArray  # of a bound, its limit
    variance: NDArray
    side: NDArray  # +1 if it is only known to lie above that value, −1 if below, and else 0

    @classmethod
    def from_intervals(cls, value: NDArray, low: NDArray, high: NDArray) -> "Measured":
        """From 95 % intervals with at least one closed side. A bound takes the others' typical error."""
        side = np.isinf(high).astype(int) - np.isinf(low)
        variance = ((high - low) / (2 * Z)) ** 2
        typical = np.median(variance[side == 0]) if (side == 0).any() else 0.0
        limit = np.where(side > 0, low, high)
        return cls(np.where(side, limit, value), np.where(side, typical, variance), side)


@dataclass(frozen=True)
class Effect:
    value: float
    low: float = -math.inf
    high: float = math.inf
    p: float = math.nan


class Regression:
    """`group` numbers the groups from 0. The coefficients are the groups' means, and then the slopes."""

    def __init__(self, group: NDArray, covariates: NDArray, variance: NDArray) -> None:
        self.member, self.covariates = np.eye(group.max() + 1)[group], covariates
        self.x, self.variance = np.c_[self.member, covariates], variance
        self.least = LEAST_SPREAD * self.member.sum(0) / (1 / (variance + TINY) @ self.member)
        self.spread = np.full(self.member.shape[1], np.nan)  # the variance between listeners
        self.open_sides = np.zeros((2, len(variance)), bool)  # of bounds that are taken at their limits

    def update(self, value: NDArray, doubt: NDArray) -> bool:
        """One round of restricted maximum likelihood. `doubt` is the variance of what was filled in."""
        if np.isnan(self.spread[0]):
            self.spread[:] = value.var() + self.least
            self.fitted = np.full(len(value), np.inf)
        self.doubt, self.weight = doubt, 1 / (self.member @ self.spread + self.variance)
        self.value, before = value, (self.fitted, self.spread)
        solver = self._solver(np.ones(len(value)))
        self.coefficients, self.leverage = solver @ value, np.einsum("ij,ji->i", self.x, solver)
        self.fitted = self.x @ self.coefficients
        self.squares = (value - self.fitted) ** 2 + doubt
        excess = self.weight**2 * (self.squares - self.variance + self.leverage / self.weight)
        self.excess = excess @ self.member / (self.weight**2 @ self.member)
        self.spread = np.maximum(self.excess, self.least)
        moved = np.abs(self.fitted - before[0]) * np.sqrt(self.weight)
        return max(moved.max(), np.abs(self.spread / before[1] - 1).max()) < TOLERANCE

    def _solver(self, information: NDArray) -> NDArray:
        """The matrix that turns the listeners' values into the coefficients.

        For the slopes, all groups are weighted by their average spread. By their own, a small group that
        lies near a line by chance would dictate the slopes, and make them look sure.
        """
        common = information / ((self.member @ self.spread).mean() + self.variance)
        means = (self.covariates.T * common) @ self.member / (common @ self.member)
        within_groups = self.covariates.T - means @ self.member.T
        weighted = np.r_[self.member.T * self.weight * information, within_groups * common]
        return np.linalg.solve(weighted @ self.x, weighted)

    @property
    def scatter(self) -> NDArray:
        """The variance that places a bound. A small group's is shrunk, or one bound could run far."""
        count = self.member @ self.member.sum(0)
        return self.variance + self.member @ self.spread * count / (count + SHRINKING_LISTENERS)

    @property
    def between_sd(self) -> NDArray:
        """Of the listeners' true values in each group. The limits of bounds do not tell it."""
        is_known = (self.member.sum(0) > 1) & (self.open_sides.any(0) @ self.member == 0)
        return np.where(is_known, np.sqrt(np.maximum(self.excess, 0)), np.nan)

    def effect(self, contrast: NDArray) -> Effect:
        """That sum of the coefficients, with its 95 % interval."""
        value = float(contrast @ self.coefficients)
        information = np.clip(1 - self.doubt * self.weight, 0.01, 1)  # a bound counts as part of a listener
        influence = contrast @ self._solver(information)
        own = (influence**2 / (self.weight * information)) @ self.member
        used = own > TINY * own.sum()
        residual_df = ((1 - self.leverage) @ self.member)[used]
        (below, above), raises, lowers = self.open_sides, influence > 1e-9, influence < -1e-9
        has_no_low, has_no_high = (
            (below & raises | above & lowers).any(),
            (above & raises | below & lowers).any(),
        )
        is_bound = has_no_low or has_no_high
        if residual_df.min() < 0.25:
            return Effect(math.nan if is_bound else value)
        parts = own[used] * ((self.weight * self.squares) @ self.member)[used] / residual_df + TINY**2
        df = np.maximum(residual_df - ((1 - information) @ self.member)[used], np.minimum(residual_df, 1))
        df, error = parts.sum() ** 2 / (parts**2 / df).sum(), math.sqrt(parts.sum())
        # However well the listeners agree, a mean is no surer than their measurements.
        least_error = math.sqrt(influence**2 @ self.variance) + TINY
        half = max(float(stdtrit(df, 0.975)) * error, Z * least_error)
        p = 2 * max(float(stdtr(df, -abs(value) / error)), float(ndtr(-abs(value) / least_error)))
        # Bounds on both sides say nothing of a mean, and nor do just two limits that differ.
        if (has_no_low and has_no_high) or (is_bound and df < 1.5 and half > Z * least_error + 1e-6):
            return Effect(math.nan)
        low, high = -math.inf if has_no_low else value - half, math.inf if has_no_high else value + half
        if (value < 0 and high == math.inf) or (value > 0 and low == -math.inf):
            p = math.nan  # the bounds could hide an effect of the other sign
        return Effect(value, low, high, p)


def fit_one(data: Measured, group: NDArray, covariates: NDArray) -> Regression:
    """The model of one condition."""
    model, (side, unplaced) = Regression(group, covariates, data.variance), _placeable(data.side, group)
    model.open_sides = np.array([unplaced < 0, unplaced > 0])

    def fill_in() -> list[tuple[NDArray, NDArray]]:
        return [_beyond(model.fitted, model.scatter, data.value, side)]

    _iterate([model], [data.value], fill_in if side.any() else None)
    return model


def fit_difference(first: Measured, second: Measured, group: NDArray, covariates: NDArray) -> Regression:
    """The model of second minus first. The listener's other value helps to place a bound."""
    variance, (sides, unplaced) = (
        first.variance + second.variance,
        zip(*(_placeable(item.side, group) for item in (first, second)), strict=True),
    )
    difference, total = (Regression(group, covariates, variance) for _ in range(2))
    difference.open_sides = np.array([(unplaced[1] * way > 0) | (unplaced[0] * way < 0) for way in (-1, 1)])
    values, side = np.array([first.value, second.value]), np.array(sides)
    # The measured one of each pair comes first, since the other is placed by it.
    swap = (side[0] != 0) & (side[1] == 0)
    limit, side, sign = np.where(swap, values[::-1], values), np.where(swap, side[::-1], side), 1 - 2 * swap
    shared = [np.zeros(len(group))]  # the doubt that the difference and the total have in common

    def fill_in() -> list[tuple[NDArray, NDArray]]:
        scale = np.sqrt(difference.weight * total.weight)
        products = (difference.value - difference.fitted) * (total.value - total.fitted) + shared[0]
        correlation = np.clip((products * scale).sum() / (len(group) + 2), -0.9, 0.9)
        across = 2 * sign * correlation * np.sqrt(total.scatter * difference.scatter)
        both = total.scatter + difference.scatter
        mean = (total.fitted - sign * difference.fitted) / 2, (total.fitted + sign * difference.fitted) / 2
        variance_a, variance_b = (both - across) / 4, (both + across) / 4
        slope = (total.scatter - difference.scatter) / 4 / variance_a
        a = _quantiles_beyond(mean[0], variance_a, limit[0], side[0])
        expected, left = mean[1] + slope * (a - mean[0]), variance_b - slope**2 * variance_a
        b, doubt = _beyond(expected, left, limit[1], side[1])
        log_share = log_ndtr(side[1] * (expected - limit[1]) / np.sqrt(left))
        share = np.exp(log_share - log_share.max(0))
        share /= share.sum(0)
        pair = np.array([b - a, b + a])
        centre, doubt = (share * pair).sum(1), (share * doubt).sum(0)
        away = pair - centre[:, None]
        shared[0] = sign * ((share * away[0] * away[1]).sum(0) + doubt)
        doubts = (share * away**2).sum(1) + doubt
        return [(sign * centre[0], doubts[0]), (centre[1], doubts[1])]

    if side.any():
        _iterate([difference, total], [values[1] - values[0], values.sum(0)], fill_in)
    else:
        _iterate([difference], [values[1] - values[0]], None)
    return difference


def _iterate(
    models: list[Regression],
    start: list[NDArray],
    fill_in: Callable[[], list[tuple[NDArray, NDArray]]] | None,
) -> None:
    data = [(value, np.zeros(len(value))) for value in start]
    for _ in range(MOST_ROUNDS):
        settled = [model.update(*filled) for model, filled in zip(models, data, strict=True)]
        if all(settled):
            return
        data = fill_in() if fill_in else data


def _placeable(side: NDArray, group: NDArray) -> tuple[NDArray, NDArray]:
    """The bounds that the model can place, and the others. Those make their group's mean a bound too."""
    enough = (np.bincount(group, side == 0) >= FEWEST_MEASURED)[group]
    return side * enough, side * ~enough


def _beyond(mean: NDArray, variance: NDArray, limit: NDArray, side: NDArray) -> tuple[NDArray, NDArray]:
    """The mean and the variance of a normal variable beyond the limit. Without a side, it is at the limit."""
    sd = np.sqrt(variance)
    z = np.clip(side * (limit - mean) / sd, -30, 30)
    shift = np.exp(-(z**2) / 2 - log_ndtr(-z)) / math.sqrt(2 * math.pi)
    return np.where(side, mean + side * sd * shift, limit), variance * (1 - shift * (shift - z)) * (side != 0)


def _quantiles_beyond(mean: NDArray, variance: NDArray, limit: NDArray, side: NDArray) -> NDArray:
    """Equally likely values of it, in rows."""
    sd = np.sqrt(variance)
    z = ndtri_exp(np.log(NODES)[:, None] + log_ndtr(side * (mean - limit) / sd))
    return np.where(side, mean - side * sd * z, limit)
