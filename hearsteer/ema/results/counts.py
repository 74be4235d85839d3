"""Observed counts of grades, and the counts that the fitted model would give to the same reports."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hearsteer.ema.model.fitting import Fit
from hearsteer.ema.reading.data import Data, tally

REPLICAS = 500
CHECK_COLUMNS = (
    "attribute",
    "participant",
    "by",
    "category",
    "grade",
    "observed",
    "predicted",
    "low",
    "high",
)
RAW_COLUMNS = ("attribute", "participant", "by", "category", "ratings", "mean_grade")


def check_rows(fit: Fit) -> Iterator[tuple]:
    """For each participant, for all together, and for all by each dimension, with 95 % ranges."""
    data = fit.data
    for attribute, observed in data.grade_counts.items():
        grades = data.attributes[attribute].levels
        everyone = np.zeros((1, *observed.shape[1:]), np.intp)
        for person, predicted in enumerate(_replicas(fit, attribute)):
            everyone = everyone + predicted
            place = attribute, data.participants[person], "", ""
            yield from _compared(place, grades, observed[person].sum(axis=0), predicted.sum(axis=1))
        both = np.concatenate([observed.sum(axis=0, keepdims=True), everyone])
        for by, category, counts in _splits(data, both):
            yield from _compared((attribute, "", by, category), grades, counts[0], counts[1:])


def raw_rows(data: Data) -> Iterator[tuple]:
    """Each participant's mean of the numbers that they gave. Grades in words count from 1."""
    for attribute, observed in data.grade_counts.items():
        scale = data.attributes[attribute]
        numbers = np.array(scale.numbers or range(1, len(scale) + 1))
        for by, category, counts in _splits(data, observed):
            ratings = counts.sum(axis=1)
            means = counts @ numbers / np.where(ratings, ratings, np.nan)
            for participant, count, mean in zip(
                data.participants, ratings.tolist(), means.tolist(), strict=True
            ):
                yield attribute, participant, by, category, count, mean


def _splits(data: Data, counts: NDArray) -> Iterator[tuple[str, str, NDArray]]:
    """From (any, cells, grades) to (any, grades): over all cells, then for each level of each dimension."""
    yield "", "", counts.sum(axis=1)
    cells = counts.reshape(len(counts), *data.shape, -1)
    for axis, factor in enumerate(data.dimensions, 1):
        kept = np.einsum(cells, list(range(cells.ndim)), [axis, 0, cells.ndim - 1])
        yield from zip(itertools.repeat(factor.name), factor.levels, kept)


def _compared(
    place: tuple, grades: tuple[str, ...], observed: NDArray, predicted: NDArray
) -> Iterator[tuple]:
    ranges = np.quantile(predicted, [0.5, 0.025, 0.975], axis=0, method="inverted_cdf").tolist()
    for row in zip(grades, observed.tolist(), *ranges, strict=True):
        yield *place, *row


def _replicas(fit: Fit, attribute: str) -> Iterator[NDArray]:
    """For each participant, simulated counts (replicas, cells, grades)."""
    data, model, rng = fit.data, fit.ratings[attribute], fit.rng("counts", attribute)
    people = fit.posteriors[model].people
    people = people._replace(distances=people.distances[:: max(1, len(people.distances) // REPLICAS)])
    for person in range(len(data.participants)):
        values = people.draws(person)
        locations, thresholds = model.locations(values, attribute), model.thresholds(values)
        counts = np.zeros((*locations.shape, model.grades), np.intp)
        reports = np.flatnonzero((data.person == person) & (data.grades[attribute] >= 0))
        for rows in np.array_split(reports, len(reports) // 2000 + 1):
            latent = locations[:, data.cell[rows]]
            latent += model.coefficients(values, attribute)[1] @ fit.predictors.within[rows].T
            latent += rng.normal(size=latent.shape) if model.probit else rng.logistic(size=latent.shape)
            grades = sum(latent > threshold[:, None] for threshold in thresholds.T)
            indices = np.broadcast_arrays(np.arange(len(values))[:, None], data.cell[rows], grades)
            counts += tally(tuple(index.ravel() for index in indices), counts.shape)
        yield counts
