"""Cross-validation around a whole way of building a model, and a permutation test around that."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hearsteer.outcome import plain_models
from hearsteer.outcome.model import Formula
from hearsteer.outcome.search import SevenSteps, fold_count, standardised
from hearsteer.parallel import parallel_map

ALPHA = 0.05
SHUFFLES_PER_TASK = 10
PLAIN = {
    "mean": plain_models.mean_only,
    "fixed": plain_models.linear_then_sigmoid,
    "logistic": plain_models.binomial_logistic,
}


def builder(method: str, z: NDArray) -> Callable[[NDArray], Formula]:
    return SevenSteps(z) if method == "search" else functools.partial(PLAIN[method], z)


def held_out_scores(method: str, x: NDArray, outcomes: NDArray) -> NDArray:
    """For each row of `outcomes`, each patient's score as predicted by a model built without them."""
    predicted, folds = np.empty(outcomes.shape), fold_count(len(x))
    for fold in range(folds):
        test = np.arange(len(x)) % folds == fold
        z, means, sds = standardised(x[~test])
        build, z_test = builder(method, z), (x[test] - means) / sds
        for y, scores in zip(outcomes, predicted, strict=True):
            scores[test] = build(y[~test]).scores(z_test)
    return predicted


def _errors(method: str, x: NDArray, outcomes: NDArray) -> NDArray:
    return np.sqrt(((held_out_scores(method, x, outcomes) - outcomes) ** 2).mean(1))


def permutation_test(
    method: str, x: NDArray, y: NDArray, rmse: float, most: int, seed: int, workers: int | None = None
) -> tuple[float, NDArray]:
    """The p-value of a cross-validated RMSE, and the RMSEs with the scores shuffled among the patients.

    It stops once significance is out of reach, which leaves the p-value valid (Besag and Clifford, 1991).
    """
    shuffled = np.random.default_rng([seed, 1]).permuted(np.tile(y, (most, 1)), axis=1)
    tasks = np.split(shuffled, range(SHUFFLES_PER_TASK, most, SHUFFLES_PER_TASK))
    enough, errors = int(ALPHA * (most + 1)) + 1, np.empty(0)
    for part in parallel_map(
        functools.partial(_errors, method, x), tasks, label="Permutations", workers=workers
    ):
        errors = np.append(errors, part)
        as_good = np.flatnonzero(errors <= rmse + 1e-9)
        if len(as_good) >= enough:
            tried = as_good[enough - 1] + 1
            return float(enough / tried), errors[:tried]
    return (len(as_good) + 1) / (most + 1), errors
