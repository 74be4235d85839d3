"""Steers a study's model: on its grid while that is small and fine enough, and otherwise on draws."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from runner.inference.particles import draw_between
from runner.inference.steering.drawn_steering import DrawnSteering, OutcomeModel
from runner.inference.steering.table_store import TableStore
from runner.inference.steering.tables import marginals, start_steering

# A grid has no more to tell once so much lies on one instance, or on one value of any parameter.
MOST_ON_INSTANCE = 0.8
MOST_ON_VALUE = 0.99
CHECK_EVERY = 10  # answers
NEARLY = 0.99


class RightOrWrong(OutcomeModel):
    """Its points are in steps."""

    def __init__(self, store: TableStore, by_entropy: bool) -> None:
        self._model, self._conditions, self._levels = store.model, store.conditions, store.levels
        self.conditions, self.levels = len(store.conditions), len(store.levels)
        self.lapses, self.in_lapse = self._model.steering_lapses(by_entropy)
        self.has_nuisance = self._model.has_nuisance

    def draw_prior(self, count: int, rng: np.random.RandomState) -> NDArray:
        return draw_between(self._model.reach, self._model.log_prior, count, rng)

    def log_prior(self, points: NDArray) -> NDArray:
        return np.where(self._model.within_reach(points), self._model.log_prior(points), -np.inf)

    def at_most(self, points: NDArray, condition: int, levels: NDArray) -> NDArray:
        right = self._model.probability(points, self._conditions[condition], self._levels[levels, None])
        return np.subtract(1, right, dtype=np.float32)[None]

    def aims(self, points: NDArray) -> NDArray:
        return self._model.aims(points)


class ModelSteering(DrawnSteering):
    def __init__(
        self, store: TableStore, random: Callable[..., np.random.RandomState], by_entropy: bool = False
    ) -> None:
        self._listener_model, settings, grid = store.model, store.model.settings, None
        self._may_draw = settings.instances != "grid" and store.draws_mb <= settings.memory_mb
        if store.starts_on_grid:
            grid = start_steering(
                store.model, store.table, by_entropy, store.entropies if by_entropy else None
            )
        else:
            store.check_draws()
        super().__init__(RightOrWrong(store, by_entropy), random, by_entropy, grid=grid)

    def choose(self, condition: int | None = None) -> tuple[int, int]:
        """Easy levels all tell of the lapse rate alike, so on draws the hardest of them is taken."""
        condition, level = super().choose(condition)
        gains, predicted = self.gains[condition], self.predicted[condition]
        if self.points is not None and not self._by_entropy and predicted[level] >= NEARLY * predicted.max():
            level = int(np.where(gains >= NEARLY * gains[level], predicted, np.inf).argmin())
        return condition, level

    @property
    def at_edge(self) -> float:
        """The largest share of the posterior that lies at an end of a parameter of interest."""
        model, weights = self._listener_model, self.posterior()
        if self.points is None:
            shares = {name: found[[0, -1]].max() for name, found in marginals(model, weights).items()}
        else:
            near = np.abs(self.points[:, None] - model.reach[:, :, None]) < 0.5
            shares = dict(zip(model.parameters, (near @ weights).max(axis=1), strict=True))
        return max((shares[name] for name in model.settings.of_interest), default=0.0)

    def _is_spent(self) -> bool:
        if self.points is not None:
            return super()._is_spent()
        if len(self._answers) % CHECK_EVERY or not self._may_draw:
            return False
        weights = self.posterior()
        on_values = marginals(self._listener_model, weights).values()
        return weights.max() > MOST_ON_INSTANCE or max(found.max() for found in on_values) > MOST_ON_VALUE
