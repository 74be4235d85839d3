"""The seven steps of Müller et al. (2025). Where the paper is silent, the rules are ours."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hearsteer.outcome.kernels import fit_penalised, fit_sigmoids, fit_subsets, mean_ranks, metrics
from hearsteer.outcome.model import Formula, Term

SCREENED, SIZES, BEST_LINEAR, FINALISTS = 4, (3, 4), 10, 3
FIRST_SLOPE, FIRST_MIDPOINT = 0.063, 57.0
MIXINGS = {"lasso": 1.0, "ridge": 0.0, "elastic net": 0.5}
PENALTIES = np.geomspace(3, 0.003, 10)  # for a standardised outcome
VARIANTS = ("none", *MIXINGS)
_MIXINGS = np.array(list(MIXINGS.values()))
_AS_LOSSES = np.array([[-1], [-1], [1], [1]])  # of the metrics


def fold_count(patients: int) -> int:
    """Leave one out, or ten folds in a large cohort."""
    return patients if patients <= 30 else 10


def standardised(x: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """z, the means and the standard deviations. What is constant becomes zero."""
    means, sds = x.mean(0), x.std(0, ddof=1)
    varies = sds > 1e-9
    sds = np.where(varies, sds, 1.0)
    return (x - means) / sds * varies, means, sds


def unit_ranks(values: NDArray) -> NDArray:
    """The scalar product of two of these is Spearman's ρ."""
    ordered = np.sort(values)
    ranks = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") - float(len(values))
    return ranks / (np.sqrt(ranks @ ranks) or 1)


@functools.cache
def subsets_of(terms: int, size: int) -> NDArray:
    return np.array(list(itertools.combinations(range(terms), size)), np.intp).reshape(-1, size)


class Terms:
    """Step 1: some standardised predictors, their squares and their products. Each is standardised again."""

    def __init__(self, z: NDArray, kept: tuple[int, ...]) -> None:
        self.terms: list[Term] = [(one,) for one in kept] + [(one, one) for one in kept]
        self.terms += itertools.combinations(kept, 2)
        raw = np.column_stack([z[:, term].prod(1) for term in self.terms])
        self.values, self.means, self.sds = standardised(raw)
        self.gram = self.values.T @ self.values
        self.ranks = np.array([unit_ranks(column) for column in raw.round(9).T])

    def best_linear(self, y: NDArray, y_ranks: NDArray, size: int) -> tuple[NDArray, NDArray]:
        """Steps 2 and 3: the best subsets whose signs all match their terms' ρ, and their coefficients."""
        subsets = subsets_of(len(self.terms), size)
        coefficients, explained = fit_subsets(self.gram, y @ self.values, subsets, self.ranks @ y_ranks)
        plausible = np.flatnonzero(np.isfinite(explained))
        order = np.lexsort((np.abs(coefficients[plausible]) @ np.ones(size), -explained[plausible].round(8)))
        best = plausible[order[:BEST_LINEAR]]
        return subsets[best], coefficients[best]

    def formula(self, weights: NDArray, mean: float, slope: float, midpoint: float) -> Formula:
        used = np.flatnonzero(weights)
        coefficients = weights[used] / self.sds[used]
        intercept = float(mean - coefficients @ self.means[used])
        return Formula(
            intercept, [self.terms[one] for one in used], coefficients.tolist(), float(slope), float(midpoint)
        )


@dataclass(frozen=True)
class Contest:
    """Steps 6 and 7: each finalist in each of VARIANTS."""

    finalists: list[list[Term]]
    metrics: NDArray
    hard_cases: NDArray
    ranks: NDArray
    winner: int


class SevenSteps:
    """For fixed predictors `z`. What does not depend on the scores is kept between calls."""

    def __init__(self, z: NDArray) -> None:
        self.ranks = np.array([unit_ranks(column) for column in z.T])
        self.terms_of = functools.cache(functools.partial(Terms, z))

    def __call__(self, y: NDArray) -> Formula:
        return self.run(y)[0]

    def screen(self, y_ranks: NDArray) -> tuple[int, ...]:
        return tuple(sorted(np.argsort(-np.abs(self.ranks @ y_ranks), kind="stable")[:SCREENED].tolist()))

    def run(self, y: NDArray) -> tuple[Formula, Contest | None]:
        y_ranks, mean = unit_ranks(y), float(y.mean())
        terms = self.terms_of(self.screen(y_ranks))
        finalists = [one for size in SIZES for one in self._finalists(terms, y, y_ranks, size)]
        if not finalists:
            return constant(mean), None

        y_sd = y.std(ddof=1)
        data = np.column_stack([terms.values, np.zeros(len(y)), (y - mean) / y_sd])
        weights: NDArray = np.zeros((len(finalists), len(VARIANTS), len(terms.terms)))
        for variants, (subset, coefficients) in zip(weights, finalists, strict=True):
            own = data.take([*subset, *[-2] * (max(SIZES) - len(subset)), -1], 1)  # filled up with zeros
            penalised = fit_penalised(own, _MIXINGS, PENALTIES, fold_count(len(y)))
            variants[0, subset] = coefficients
            variants[1:, subset] = y_sd * penalised[:, : len(subset)]
        weights = weights.reshape(-1, len(terms.terms))
        slopes, midpoints, fitted = fit_sigmoids(
            mean + weights @ terms.values.T, y, FIRST_SLOPE, FIRST_MIDPOINT
        )

        quality, errors = metrics(fitted, y), np.abs(fitted - y)
        votes = (errors > quality[3, :, None])[:: len(VARIANTS)].sum(0)
        hard = np.flatnonzero(votes >= min(len(finalists) // 2 + 1, votes.max()))
        ranks = mean_ranks(errors.T.take(hard, 0))
        winner = int(np.lexsort((quality[3].round(6), quality[2].round(6), ranks))[0])
        named = [[terms.terms[one] for one in subset] for subset, _ in finalists]
        formula = terms.formula(weights[winner], mean, slopes[winner], midpoints[winner])
        return formula, Contest(named, quality, hard, ranks, winner)

    @staticmethod
    def _finalists(terms: Terms, y: NDArray, y_ranks: NDArray, size: int) -> list[tuple[list[int], NDArray]]:
        """Steps 4 and 5."""
        subsets, coefficients = terms.best_linear(y, y_ranks, size)
        linear = y.sum() / len(y) + (terms.values.T[subsets] * coefficients[:, :, None]).sum(1)
        fitted = fit_sigmoids(np.ascontiguousarray(linear), y, FIRST_SLOPE, FIRST_MIDPOINT)[2]
        best = np.argsort(mean_ranks(metrics(fitted, y) * _AS_LOSSES), kind="stable")[:FINALISTS]
        return [(subsets[one].tolist(), coefficients[one]) for one in best]


def constant(score: float) -> Formula:
    share = min(max(score / 100, 1e-9), 1 - 1e-9)
    return Formula(float(np.log(share / (1 - share))), [], [], 1.0, 0.0)
