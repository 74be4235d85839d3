"""A model's posterior given the answers, and the one rule for intervals and bounds.

A value is the mean under the model's prior. Its interval spans what that prior and the open one leave
likely. A side is open if the answers fit about as well at the far end of the search as at their best.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from runner.inference.estimates import Estimate, interval
from runner.inference.model.listener_model import ListenerModel
from runner.inference.people.habits import Habits
from runner.inference.sampler.draws import PROBES, Draws
from runner.inference.sampler.habit_estimates import habit_estimates
from runner.inference.sampler.proposals import typical
from runner.inference.sampler.sampling import HALF_CHI_SQUARE_95, sample_posterior
from runner.inference.tally import Cells, ConditionCounts
from runner.trial import AnsweredTrial, Condition

BINS = 32
EDGE_BINS = 3
TYPICAL_DRAWS = 400


class Posterior:
    def __init__(self, model: ListenerModel, draws: Draws) -> None:
        self.model, self.draws = model, draws
        self.mean_steps = draws.steps @ draws.weights

    @classmethod
    def of(
        cls, model: ListenerModel, answers: Iterable[ConditionCounts], habits: Habits | None = None
    ) -> "Posterior":
        """Without `habits`, the listener only lapses."""
        return cls(model, sample_posterior(model, answers, habits))

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Of the model's parameters, and of its derived quantities."""
        draws, estimates = self.draws, {}
        for axis, (name, parameter) in enumerate(self.model.parameters.items()):
            found = draws.estimate(draws.steps[axis])
            value, low, high = parameter.value([found.value, found.low, found.high]).tolist()
            open_below, open_above = self._open_sides[axis]
            lowest, highest = parameter.limits or (-math.inf, math.inf)
            estimates[name] = Estimate(value, lowest if open_below else low, highest if open_above else high)
        return estimates | {name: self._derived_estimate(name) for name in self.model.derived}

    def _derived_estimate(self, name: str) -> Estimate:
        """By the parameters' rule. A side is open if one that is only bounded carries it a step further."""
        found = self.draws.estimate(self.model.in_steps(name, self.draws.steps))
        low, high = found.low, found.high
        value, lowest, highest = self.model.derived[name].value([found.value, low, high]).tolist()
        far = self.model.in_steps(name, self._open_ends)[1:]
        return Estimate(
            value,
            -math.inf if (far < low - 1).any() else lowest,
            math.inf if (far > high + 1).any() else highest,
        )

    @cached_property
    def lapse(self) -> Estimate:
        return interval(self.draws.lapse, self.draws.weights)

    @cached_property
    def habits(self) -> dict[str, Estimate]:
        return habit_estimates(self.draws)

    @cached_property
    def false_alarm_rate(self) -> Estimate:
        return interval(self.draws.people.yes_bias + self.draws.lapse / 2, self.draws.weights)

    def expected(
        self,
        trials: Sequence[AnsweredTrial],
        times: NDArray | None = None,
        day: int = 0,
        most_lapse: float = 1,
    ) -> NDArray:
        """Each trial's probability of a correct answer, from this listener with their habits."""
        observer, people = self.draws.observer, self.draws.people[typical(self.draws.weights, PROBES)]
        people = replace(people, lapse=np.minimum(people.lapse, most_lapse))
        levels, found = np.array([item.trial.level for item in trials]), np.empty(len(trials))
        times = np.full(len(trials), np.nan) if times is None else times
        members = defaultdict(list)
        for index, item in enumerate(trials):
            members[tuple(item.trial.condition.items())].append(index)
        for fields, rows in members.items():
            condition, none = dict(fields), np.zeros(len(rows))
            if observer:
                design = observer.design(condition, Cells(levels[rows], none, none, times[rows], none + day))
                each = observer.probability(people, condition, levels[rows], design)
            else:
                each = self.model.probability(
                    people.steps, condition, levels[rows, None], people.lapse, people.yes_bias
                )
            found[rows] = each.mean(axis=1)
        return found

    def curve(self, condition: Condition, levels: NDArray) -> NDArray:
        """The model's probability of a correct answer, with lapses and false alarms and no other habit."""
        bias = self.draws.people.yes_bias @ self.draws.weights
        return self.model.probability(self.mean_steps, condition, levels, self.lapse.value, bias)

    def typical_steps(self, count: int = TYPICAL_DRAWS) -> NDArray:
        """(parameters, count) draws of equal weight."""
        return self.draws.typical(count).steps

    def derived(self, function: Callable[[NDArray], NDArray], count: int = TYPICAL_DRAWS) -> Estimate:
        """The median and the interval of a function of (parameters, draws) steps.

        Where a parameter is only bounded, so is whatever it can carry out of the interval.
        """
        found = median_and_interval(function(self.typical_steps(count)))
        far = function(self._open_ends)[1:]
        low = -math.inf if (far < found.low).any() else found.low
        high = math.inf if (far > found.high).any() else found.high
        return Estimate(found.value, low, high)

    @cached_property
    def _open_sides(self) -> NDArray:
        """(parameters, 2): whether the likelihood at each end of the reach is near that of its peak."""
        sides = []
        for axis, parameter in enumerate(self.model.parameters.values()):
            steps = self.draws.steps[axis]
            without_prior = self.draws.open_weights / np.exp(parameter.log_open_prior(steps))
            likelihood, _ = np.histogram(steps, BINS, tuple(self.model.reach[axis]), weights=without_prior)
            at_ends = np.array([likelihood[:EDGE_BINS].mean(), likelihood[-EDGE_BINS:].mean()])
            sides.append(at_ends > math.exp(-HALF_CHI_SQUARE_95) * likelihood.max())
        return np.array(sides) | self.draws.free_sides

    @cached_property
    def _open_ends(self) -> NDArray:
        """The mean in steps, then the same with a parameter at each end that the answers leave free."""
        columns = [self.mean_steps]
        for axis, side in np.argwhere(self.draws.free_sides):
            columns.append(self.mean_steps.copy())
            columns[-1][axis] = self.model.reach[axis, side]
        return np.transpose(columns)


def median_and_interval(draws: NDArray) -> Estimate:
    return Estimate(*np.quantile(draws, [0.5, 0.025, 0.975], method="inverted_cdf").tolist())
