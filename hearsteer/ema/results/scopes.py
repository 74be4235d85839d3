"""Draws of what users ask about, for the population's mean, a random individual or one participant."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hearsteer.ema.model.design import Term
from hearsteer.ema.model.fitting import Fit, Model
from hearsteer.ema.model.sampling import CHAINS, choose

MEAN, INDIVIDUAL, PARTICIPANT = "mean", "individual", "participant"
# The weight of a group that a draw does not belong to. It counts only once that group is asked for.
TRACE = 1e-9


class Scope:
    """Arrays have the draws first, and then one axis for each of `factors`."""

    def __init__(self, fit: Fit, kind: str, person: int = 0) -> None:
        self.fit, self.kind, self.person = fit, kind, person
        self.participant = fit.data.participants[person] if kind == PARTICIPANT else ""
        self.factors = (
            fit.data.dimensions if kind == PARTICIPANT else fit.data.groupings + fit.data.dimensions
        )
        self.shape = tuple(map(len, self.factors))
        self.draws = CHAINS * fit.settings.draws
        self._values: dict[Model, NDArray] = {}
        self._surfaces: dict[str, tuple[NDArray, NDArray, NDArray]] = {}

    def values(self, model: Model) -> NDArray:
        """The model's coefficients: (draws, groups, coefficients)."""
        if model not in self._values:
            self._values[model] = self._draw_values(model)
        return self._values[model]

    def _draw_values(self, model: Model) -> NDArray:
        fit, posterior = self.fit, self.fit.posteriors[model]
        if self.kind == PARTICIPANT:
            return posterior.people.draws(self.person)[:, None]
        groups = fit.predictors.groups
        values = groups @ posterior.fixed[:, : groups.shape[1]]
        if self.kind == INDIVIDUAL:
            # Covariates are centred, so the mean needs none. An individual has those of any participant,
            # whatever the group, so that groups are compared at equal covariates.
            rng, first = fit.rng(INDIVIDUAL, model.name), groups.shape[1]
            for group in range(len(groups)):
                traits = rng.choice(posterior.hierarchy.between[:, first:], self.draws)
                values[:, group] += np.einsum("dt,dtj->dj", traits, posterior.fixed[:, first:])
                values[:, group] += posterior.deviations(rng)
        return values

    @cached_property
    def group_shares(self) -> NDArray:
        """Shape (draws, groups). A random individual belongs to one group."""
        if self.kind == PARTICIPANT:
            return np.ones((self.draws, 1))
        shares = np.tile(self.fit.group_shares, (self.draws, 1))
        if self.kind == MEAN or not self.fit.data.groupings:
            return np.maximum(shares, TRACE)
        shape = tuple(map(len, self.fit.data.groupings))
        levels = np.indices(shape).reshape(len(shape), -1).T
        own = levels[choose(shares, self.fit.rng("group"))]
        return TRACE ** (own[:, None] != levels).sum(axis=2)

    @cached_property
    def shares(self) -> NDArray:
        """Proportional to the joint probability of group, phase and situation. Phases weigh the same."""
        model = self.fit.situations
        cells = model.probabilities(self.values(model)) if model else np.ones(math.prod(self.fit.data.shape))
        data = self.fit.data
        if data.phased:  # a phase that is declared but still to come says nothing about the others
            reports = data.report_counts.sum(axis=0).reshape(data.shape[0], -1)
            cells = cells * np.repeat(np.where(reports.any(axis=1), 1, TRACE), reports.shape[1])
        return (self.group_shares[:, :, None] * cells).reshape(self.draws, *self.shape)

    def probabilities(self, by: Term) -> NDArray:
        """The probability of each level of the last factor, given the others."""
        joint = self._keep(self.shares, by)
        return joint / joint.sum(axis=-1, keepdims=True)

    def locations(self, attribute: str, by: Term) -> NDArray:
        """Averaged over the other factors by where it gets rated, with the same weights for every level."""
        locations, _, weights = self._surface(attribute)
        every = list(range(weights.ndim))
        others = [axis for axis in every if axis not in self._axes(by)]
        weights = np.einsum(weights, every, others)  # unlike `sum`, it is quick on short axes
        weights = weights / np.einsum(weights, others, [0]).reshape(-1, *[1] * (len(others) - 1))
        average = np.einsum(locations, every, weights, others, [0, *self._axes(by)])
        return np.where(self.estimated(attribute, by), average, np.nan)

    def estimated(self, attribute: str, by: Term) -> NDArray:
        return self.fit.ratings[attribute].estimated(tuple(self.factors[axis - 1] for axis in self._axes(by)))

    def thresholds(self, attribute: str) -> NDArray:
        return self._surface(attribute)[1]

    def slopes(self, attribute: str) -> NDArray:
        """For the standardised covariates: (draws, covariates)."""
        model = self.fit.ratings[attribute]
        return self._pooled(model.coefficients(self.values(model), attribute)[1])

    def counts(self, attribute: str | None, by: Term) -> NDArray:
        """How many ratings each level has behind it, or how many reports if no attribute is named."""
        data = self.fit.data
        counts = data.report_counts if attribute is None else data.grade_counts[attribute].sum(axis=2)
        if self.kind == PARTICIPANT:
            counts = counts[self.person]
        else:
            counts = np.array(
                [counts[data.group == group].sum(axis=0) for group in range(len(self.fit.group_shares))]
            )
        return self._keep(counts.reshape(1, *self.shape), by)[0]

    def levels(self, by: Term) -> list[tuple[str, ...]]:
        return [self.factors[axis - 1].levels for axis in self._axes(by)]

    def latent_scale(self, attribute: str) -> tuple[NDArray, NDArray]:
        """From the chosen zero: locations (draws, groups, cells) and thresholds (draws, groups, any)."""
        model = self.fit.ratings[attribute]
        locations = model.locations(self.values(model), attribute)
        thresholds = model.thresholds(self.values(model))
        estimated = model.estimated(self.fit.data.dimensions).ravel()
        if self.fit.settings.zero == "threshold":
            zero = thresholds[:, :, model.middle, None]
        elif self.kind == MEAN:  # one zero for all groups, or they could not differ
            zero = self._pooled(locations).mean(axis=1, where=estimated)[:, None, None]
        else:
            zero = locations.mean(axis=2, keepdims=True, where=estimated)
        return np.where(estimated, locations - zero, np.nan), thresholds - zero

    def _surface(self, attribute: str) -> tuple[NDArray, NDArray, NDArray]:
        """The locations, the pooled thresholds, and how much each cell weighs."""
        if attribute not in self._surfaces:
            data = self.fit.data
            locations, thresholds = self.latent_scale(attribute)
            rate = data.grade_counts[attribute].sum(axis=(0, 2)) / np.maximum(
                data.report_counts.sum(axis=0), 1
            )
            self._surfaces[attribute] = (
                np.where(np.isnan(locations), 0, locations).reshape(self.draws, *self.shape),
                self._pooled(thresholds),
                self.shares * rate.reshape(data.shape),
            )
        return self._surfaces[attribute]

    def _pooled(self, by_group: NDArray) -> NDArray:
        return np.einsum("dg,dgj->dj", self.group_shares, by_group)

    def _axes(self, by: Term) -> tuple[int, ...]:
        names = [factor.name for factor in self.factors]
        return tuple(1 + names.index(name) for name in by)

    def _keep(self, array: NDArray, by: Term) -> NDArray:
        """Sums over the other factors, and orders the axes as in `by`."""
        return np.einsum(array, list(range(array.ndim)), [0, *self._axes(by)])
