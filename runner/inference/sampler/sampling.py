"""The posterior between and beyond the grid points, by adaptive importance sampling of the model itself.

It first closes in on the ideal listener who fits best. From there it goes on with habits, which a guide
proposes for each draw. If the answers hint at a threshold in quiet, all that is done once more with one, and
the two sets of draws are mixed by their evidence.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from runner.inference.model.listener_model import ListenerModel
from runner.inference.observer import log_likelihood
from runner.inference.people.habits import (
    Habits,
)
from runner.inference.people.person import BLOCK_VALUES, Observer, People
from runner.inference.sampler.draws import PROBES, Draws
from runner.inference.sampler.floors import floor_pools, mixed_with_floor
from runner.inference.sampler.moving_sampler import Fitness, MovingSampler
from runner.inference.sampler.proposals import (
    typical,
)
from runner.inference.sampler.rounds import (
    FIRST_ROUNDS,
    LEAST_EFFECTIVE_DRAWS,
    MOST_HABIT_ROUNDS,
    MOST_HARD_ROUNDS,
    WANTED_EFFECTIVE_DRAWS,
    Round,
    Sample,
    Sampler,
    joined,
)
from runner.inference.tally import ConditionCounts

MOST_WEIGHED_PARAMETERS = 6  # with more, a few draws would hold all the weight
HALF_CHI_SQUARE_95 = 1.92  # a log likelihood within this of the best is not ruled out


def model_log_likelihood(
    model: ListenerModel,
    answers: Iterable[ConditionCounts],
    steps: NDArray,
    lapse: NDArray,
    bias: NDArray | float = 0,
) -> NDArray:
    """For listeners who have no habit but lapses and false alarms."""
    total = np.zeros(len(lapse))
    rows = max(BLOCK_VALUES // len(lapse), 1)
    for counts in answers:
        for start in range(0, len(counts.levels), rows):
            block = slice(start, start + rows)
            probability = model.probability(steps, counts.condition, counts.levels[block, None], lapse, bias)
            total += log_likelihood(probability, counts.correct[block], counts.wrong[block])
    return np.nan_to_num(total, nan=-np.inf, neginf=-np.inf)


def sample_posterior(
    model: ListenerModel, tally: Iterable[ConditionCounts], habits: Habits | None = None
) -> Draws:
    """The same answers always give the same draws."""
    return Sampling(model, tally, habits).final


def sample_by(model: ListenerModel, fitness: Fitness) -> Draws:
    """For data that are no trials. `fitness` gives their log likelihood."""
    if len(model.parameters) > MOST_WEIGHED_PARAMETERS:
        return _by_moving(model, [], None, fitness)
    sampler = Sampler(model)
    return _draws(model, sampler.refine(sampler.close_in(fitness), fitness), fitness)


class Sampling:
    """The two stages of `sample_posterior`. Each is done only when it is asked for."""

    def __init__(self, model: ListenerModel, tally: Iterable[ConditionCounts], habits: Habits | None) -> None:
        self.model, self.answers, self.habits = model, [counts.pooled() for counts in tally], habits
        self._catches = habits.catches if habits else None
        self._is_large = len(model.parameters) > MOST_WEIGHED_PARAMETERS
        self._sampler = Sampler(model, catches=self._catches)

    @cached_property
    def rough(self) -> Draws:
        """A few ideal listeners who fit, for a tenth of the work. They are too few for an interval."""
        if self._is_large:
            return self.final
        weights, none = self._ideal.weights(), np.zeros((len(self.model.parameters), 2), bool)
        return Draws(self._ideal.people, weights[0], weights[1], none, catches=self._catches)

    @cached_property
    def final(self) -> Draws:
        if self._is_large:
            found = _by_moving(self.model, self.answers, self.habits, self._ideal_fit)
        else:
            found = self._by_weighing()
        return replace(found, catches=self._catches)

    @cached_property
    def _ideal(self) -> Round:
        return self._sampler.close_in(self._ideal_fit)

    def _ideal_fit(self, people: People) -> NDArray:
        return model_log_likelihood(self.model, self.answers, people.steps, people.lapse, people.yes_bias)

    def _by_weighing(self) -> Draws:
        model, answers, habits, ideal = self.model, self.answers, self.habits, self._ideal
        observer = None
        if habits and answers:
            # With few trials the best curve is a step, whose width would leave no room for habits.
            rough = ideal.best.steps[:, 0] if habits.has_model else ideal.people.steps @ ideal.weights()[0]
            observer = Observer(model, answers, habits, rough)
        if observer is None or not observer.has_habits:
            return _draws(model, self._sampler.refine(ideal, self._ideal_fit), self._ideal_fit)
        pool = self._sampler.with_habits(observer, ideal)
        first = pool.fill(FIRST_ROUNDS, WANTED_EFFECTIVE_DRAWS)
        if with_floor := floor_pools(observer, answers, first):
            found = mixed_with_floor(pool, with_floor)
        else:
            pool.fill(MOST_HABIT_ROUNDS, WANTED_EFFECTIVE_DRAWS)
            found = pool.fill(MOST_HARD_ROUNDS, LEAST_EFFECTIVE_DRAWS)
        return replace(_draws(model, found, observer.log_likelihood), observer=observer)


def _by_moving(
    model: ListenerModel, answers: Sequence[ConditionCounts], habits: Habits | None, ideal_fit: Fitness
) -> Draws:
    """A model this large is left to name its own threshold in quiet."""
    sampler = MovingSampler(model, ideal_fit, habits.catches if habits else None)
    observer = Observer(model, answers, habits, sampler.best.steps[:, 0]) if habits and answers else None
    if observer and observer.has_habits:
        sampler.add_habits(observer)
    else:
        observer = None
    groups, weights = sampler.finish()
    found = Sample(joined(groups), weights, np.zeros(2))
    return replace(
        _draws(model, found, observer.log_likelihood if observer else ideal_fit), observer=observer
    )


def _draws(model: ListenerModel, found: Sample, fitness: Fitness) -> Draws:
    """A side is free where typical draws fit as well with that parameter at the end of its reach.

    The draws alone can miss that, when strong data about the others have drawn them together.
    """
    size = len(model.parameters)
    moved = found.people[np.tile(typical(found.weights[1], PROBES), 1 + 2 * size)]
    for axis, ends in enumerate(model.reach):
        moved.steps[axis, (1 + 2 * axis) * PROBES : (3 + 2 * axis) * PROBES] = np.repeat(ends, PROBES)
    fit = fitness(moved).reshape(-1, PROBES)
    free = (np.median(fit[1:] - fit[0], axis=1) > -HALF_CHI_SQUARE_95).reshape(size, 2)
    return Draws(found.people, found.weights[0], found.weights[1], free)
