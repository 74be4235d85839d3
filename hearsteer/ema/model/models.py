"""The two models, of situations and of ratings: their priors, and what their coefficients mean."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from hearsteer.ema.likelihood import Ratings, Situations
from hearsteer.ema.model.design import Predictors, Term, all_terms, term_columns
from hearsteer.ema.model.hierarchy import Block, Hierarchy
from hearsteer.ema.reading.data import Data
from hearsteer.ema.reading.labels import Factor
from hearsteer.ema.settings import Settings

# In logits: the prior SD of the population's mean, and the prior scale of the SD between people. For a
# factor they describe the difference between two levels, and for a covariate the change over one SD.
PRIORS = {
    "intercept": (4.0, 1.5),
    "phase": (3.0, 1.5),
    "situation": (2.5, 1.0),
    "interaction": (1.5, 1.0),
    "covariate": (1.5, 0.5),
}
GROUP_SHARE = 0.6  # the prior SD of a difference between groups, relative to that of the effect itself
TRAIT_SD = 1.5
GAP_SD, GAP_SPREAD = 0.8, 0.3  # of the logarithm
LOGITS_PER_PROBIT = 1.7


class SituationModel:
    """Every cell is free, but for one number in each phase."""

    name = "situations"

    def __init__(self, data: Data, predictors: Predictors, settings: Settings) -> None:
        self.phases = data.shape[0] if data.phased else 1
        terms = [term for term in all_terms(data.dimensions) if set(term) - {settings.phase}]
        columns = [term_columns(data.dimensions, term) for term in terms]
        self.cells = np.hstack(columns)
        self.between_columns = predictors.groups.shape[1]
        blocks = [
            _block(
                ":".join(term),
                part.shape[1],
                _kind(term, settings),
                self.between_columns,
                settings.prior_scale,
            )
            for term, part in zip(terms, columns, strict=True)
        ]
        counts = data.report_counts.reshape(len(data.participants), self.phases, -1).astype(float)
        self.hierarchy = Hierarchy(
            blocks, predictors.groups[data.group], functools.partial(Situations, self.cells, counts)
        )

    def probabilities(self, values: NDArray) -> NDArray:
        """From (..., coefficients) to (..., cells). Those of each phase sum to one."""
        # The draws lie last meanwhile, since NumPy is slow to reduce short rows.
        logits = (self.cells @ values.reshape(-1, values.shape[-1]).T).reshape(
            self.phases, -1, values[..., 0].size
        )
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        shares = (odds / odds.sum(axis=1, keepdims=True)).reshape(len(self.cells), -1)
        return np.ascontiguousarray(shares.T).reshape(*values.shape[:-1], -1)


class RatingModel:
    """One attribute, or several that share their thresholds."""

    def __init__(
        self, names: tuple[str, ...], data: Data, predictors: Predictors, settings: Settings
    ) -> None:
        self.names, self.name = names, " and ".join(names)
        self.grades = len(data.attributes[names[0]])
        self.middle = self.grades // 2 - 1  # the threshold that results are measured from
        self.probit = settings.link == "probit"
        # A level that nobody rated gets no coefficient. It would hold only the prior, and slow the sampler.
        counts = np.sum([data.grade_counts[name] for name in names], axis=(0, 1))
        rated = np.argwhere(counts.reshape(*data.shape, -1))
        self.rated_levels = {
            factor.name: np.isin(np.arange(len(factor)), rated[:, axis])
            for axis, factor in enumerate(data.dimensions)
        }
        terms = [(), *settings.terms()]
        columns = [term_columns(data.dimensions, term, self.rated_levels) for term in terms]
        self.cells = np.hstack(columns)
        self.width = self.cells.shape[1] + len(data.covariates)
        self.between_columns = predictors.between.shape[1]

        # The threshold that halves the ratings is the best known, so the others are measured from it.
        pooled = counts.sum(axis=0).cumsum()
        self.pinned = int(np.abs(pooled[:-1] - pooled[-1] / 2).argmin())

        parts = [
            (":".join(t) or "level", c.shape[1], _kind(t, settings))
            for t, c in zip(terms, columns, strict=True)
        ]
        parts += [(name, 1, "covariate") for name in data.covariates]
        blocks = [
            self._effect_block(f"{name}: {term}", size, kind, predictors, settings)
            for name in names
            for term, size, kind in parts
        ]
        likelihood = functools.partial(
            Ratings, *self._rows(data, predictors), len(names), self.grades, self.pinned, self.probit
        )
        self.hierarchy = Hierarchy(
            blocks + self._gap_blocks(settings), predictors.between, likelihood, settings.components
        )

    def _effect_block(
        self, name: str, size: int, kind: str, predictors: Predictors, settings: Settings
    ) -> Block:
        scale = settings.prior_scale / (LOGITS_PER_PROBIT if self.probit else 1)
        plain = _block(name, size, kind, predictors.groups.shape[1], scale)
        sd = np.pad(plain.sd, (0, self.between_columns - len(plain.sd)))
        if kind in ("intercept", "phase"):
            sd[list(predictors.traits.values())] = TRAIT_SD * scale
        if kind == "intercept":
            sd[list(predictors.means.values())] = TRAIT_SD * scale
        personal = kind == "intercept" or settings.personal == "all"
        return Block(name, size, sd, plain.spread * personal, mixed=kind in ("intercept", "phase"))

    def _gap_blocks(self, settings: Settings) -> list[Block]:
        typical = min(1.65, 10 / (self.grades - 1)) / (LOGITS_PER_PROBIT if self.probit else 1)
        sd = np.zeros(self.between_columns)
        sd[0] = GAP_SD * settings.prior_scale
        spread = GAP_SPREAD * (settings.thresholds == "personal")
        return [
            Block(f"{self.name}: log gaps", self.grades - 2, sd, spread, math.log(typical)),
            Block(f"{self.name}: log width of the scale", 1, 0 * sd, spread * (self.grades > 3)),
        ]

    def _rows(self, data: Data, predictors: Predictors) -> tuple[NDArray, NDArray, NDArray, NDArray, NDArray]:
        """The arrays that `Ratings` describes. Reports that agree in everything are counted, not repeated."""
        keys = np.vstack(
            [
                np.column_stack(
                    [data.person * len(self.names) + place, data.cell, predictors.within, data.grades[name]]
                )[data.grades[name] >= 0]
                for place, name in enumerate(self.names)
            ]
        )
        entries, count = np.unique(keys, axis=0, return_counts=True)
        rows, row = np.unique(entries[:, :-1], axis=0, return_inverse=True)
        design = np.hstack([self.cells[rows[:, 1].astype(np.intp)], rows[:, 2:]])
        first_row = np.searchsorted(rows[:, 0], np.arange(len(data.participants) * len(self.names) + 1))
        return design, first_row, row.ravel(), entries[:, -1].astype(np.intp), count

    def coefficients(self, values: NDArray, name: str) -> tuple[NDArray, NDArray]:
        """One attribute's coefficients of the cells' contrasts, and its slopes for the covariates."""
        first = self.names.index(name) * self.width
        middle = first + self.cells.shape[1]
        return values[..., first:middle], values[..., middle : first + self.width]

    def locations(self, values: NDArray, name: str) -> NDArray:
        """From (..., coefficients) to (..., cells), measured from the pinned threshold."""
        return np.tensordot(self.coefficients(values, name)[0], self.cells, (-1, -1))

    def estimated(self, factors: tuple[Factor, ...]) -> NDArray:
        """Whether the model has a location for each combination of these factors' levels."""
        masks = [self.rated_levels.get(factor.name, np.ones(len(factor), bool)) for factor in factors]
        return functools.reduce(np.logical_and.outer, masks, np.array(True))

    def thresholds(self, values: NDArray) -> NDArray:
        gaps = np.exp(values[..., len(self.names) * self.width : -1] + values[..., -1:])
        edges = np.concatenate([np.zeros((*values.shape[:-1], 1)), gaps.cumsum(axis=-1)], axis=-1)
        return edges - edges[..., self.pinned, None]


def _kind(term: Term, settings: Settings) -> str:
    if len(term) == 1:
        return "phase" if term[0] == settings.phase else "situation"
    return "interaction" if term else "intercept"


def _block(name: str, size: int, kind: str, group_columns: int, scale: float) -> Block:
    sd, spread = (value * scale for value in PRIORS[kind])
    return Block(name, size, np.array([sd] + [sd * GROUP_SHARE] * (group_columns - 1)), spread)
