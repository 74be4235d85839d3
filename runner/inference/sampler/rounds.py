"""Adaptive importance sampling: each round of draws looks where the earlier ones found the posterior."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from runner.inference.model.listener_model import ListenerModel
from runner.inference.people.false_alarms import Catches
from runner.inference.people.habit_guide import HabitGuide
from runner.inference.people.habits import (
    FLOOR_SOFTNESS_DB,
)
from runner.inference.people.person import Observer, People, no_floor, yes_bias
from runner.inference.sampler.moving_sampler import Fitness
from runner.inference.sampler.proposals import (
    FromPrior,
    Kernels,
    effective,
    lapse_shares,
    normalise,
    typical,
)

ROUND_DRAWS = 512
FINAL_DRAWS = 2048
WANTED_EFFECTIVE_DRAWS = 700
MOST_ROUNDS = 40
MOST_FINAL_ROUNDS = 8
# A draw with habits costs three times as much.
HABIT_DRAWS = 1024
FIRST_ROUNDS = 2
MOST_HABIT_ROUNDS = 5
LEAST_EFFECTIVE_DRAWS = 120  # for which it goes on beyond those
MOST_HARD_ROUNDS = 16
LOST = 20  # effective draws
LEAST_POWER = 1e-7


@dataclass(frozen=True)
class Round:
    points: NDArray  # (parameters and shares, draws); those stand for lapses, floor and false alarms
    people: People
    base: NDArray  # (2, draws): the log of each prior over the proposal and the number of draws
    fit: NDArray  # (draws,): the log likelihood
    log_expected: Callable[[NDArray], NDArray] | None = None  # how densely it would draw at any points

    def weights(self, power: float = 1) -> NDArray:
        return normalise(self.base + max(power, LEAST_POWER) * self.fit)

    @property
    def best(self) -> People:
        return self.people[np.array([self.fit.argmax()])]

    def bearable_power(self, power: float) -> float:
        """The highest power of the likelihood that keeps a quarter of the draws' effective number."""
        least = effective(self.weights(power)[1]) / 4
        for candidate in np.geomspace(1, max(power, LEAST_POWER), 32):
            if effective(self.weights(candidate)[1]) >= least:
                break
        return float(candidate)


@dataclass(frozen=True)
class Sample:
    people: People
    weights: NDArray  # (2, draws)
    log_evidence: NDArray  # (2,)


class Sampler:
    def __init__(
        self, model: ListenerModel, floors: tuple[float, float] | None = None, catches: Catches | None = None
    ) -> None:
        self.model, self.floors, self.rng = model, floors, np.random.RandomState(0)
        self.size, self.shares = len(model.parameters), (3 if floors else 1) + (catches is not None)
        self.catches = catches
        self.low, self.high = np.vstack([model.reach, *[(0, 1)] * self.shares]).T[:, :, None]
        self.guide: HabitGuide | None = None
        self.softness_db = FLOOR_SOFTNESS_DB

    def close_in(self, fitness: Fitness) -> Round:
        """The likelihood is brought in by rising powers, each as high as the last round's draws can bear.

        So the proposal closes in on all of the posterior, and not on its nearest peak.
        """
        latest, power = self.draw(FromPrior(self.model, self.shares), 2 * ROUND_DRAWS, fitness), 0.0
        for _ in range(MOST_ROUNDS):
            power = latest.bearable_power(power)
            latest = self.next(latest.points, latest.weights(power), ROUND_DRAWS, fitness)
            if power == 1:
                break
        return latest

    def with_habits(self, observer: Observer, ideal: Round) -> "Pool":
        self.guide = HabitGuide(observer, ideal.best)
        points = ideal.points[:, typical(ideal.weights().mean(axis=0), ROUND_DRAWS)]
        points[: self.size] += self.guide.moves(ROUND_DRAWS, self.rng)
        even = np.full((1, ROUND_DRAWS), 1 / ROUND_DRAWS)
        first = self.next(points.clip(self.low, self.high), even, HABIT_DRAWS, observer.log_likelihood)
        return Pool(self, first, observer.log_likelihood)

    def refine(self, latest: Round, fitness: Fitness) -> Sample:
        """Draws on until the rounds together are enough."""
        return Pool(self, latest, fitness).fill(MOST_FINAL_ROUNDS, WANTED_EFFECTIVE_DRAWS)

    def next(self, points: NDArray, weights: NDArray, count: int, fitness: Fitness) -> Round:
        return self.draw(Kernels(points, weights.mean(axis=0)), count, fitness)

    def draw(self, proposal: Kernels | FromPrior, count: int, fitness: Fitness) -> Round:
        drawn = proposal.draw(count, self.rng)
        found = self._weigh(drawn, proposal.log_density(drawn), fitness)
        return replace(found, log_expected=lambda at: proposal.log_density(at) + math.log(count))

    def _weigh(self, points: NDArray, log_proposal: NDArray, fitness: Fitness) -> Round:
        inside = ((points >= self.low) & (points <= self.high)).all(axis=0)
        points, base = points[:, inside], -log_proposal[inside] - math.log(len(inside))
        steps, (lapse, *floor_shares) = points[: self.size], points[self.size :]
        pairs = list(zip(self.model.parameters.values(), steps, strict=True))
        lapse, of_lapse = lapse_shares(self.model.settings, lapse)
        priors = [self.model.log_prior(steps), sum(item.log_open_prior(at) for item, at in pairs)]
        base = base + of_lapse + np.array(priors)
        habits, floor = np.empty((0, len(lapse))), no_floor(len(lapse))
        if self.floors:
            floor[0] = np.interp(floor_shares[0], (0, 1), self.floors)
            floor[1] = np.exp(np.interp(floor_shares[1], (0, 1), np.log(self.softness_db)))
        if self.guide:
            habits, log_ratio = self.guide.draw(steps, self.rng)
            base += log_ratio
        lapse = self.model.settings.lapse_quantile(lapse)
        people = People(steps, lapse, habits, floor, yes_bias(self.catches, points[-1], lapse))
        return Round(points, people, base, fitness(people))


class Pool:
    """Rounds that count as one draw from all their proposals (Cornuet et al. 2012).

    A draw that was a surprise in its own round so loses its great weight once later rounds look there.
    """

    def __init__(self, sampler: Sampler, first: Round, fitness: Fitness) -> None:
        self.sampler, self.fitness, self.spent = sampler, fitness, 0
        self._begin(first)
        if any(item.prior for item in sampler.model.parameters.values()):
            # Answers that contradict a lab's prior leave a second peak there, which closing in can lose.
            self._add(sampler.draw(FromPrior(sampler.model, sampler.shares, own=True), FINAL_DRAWS, fitness))

    @property
    def sample(self) -> Sample:
        logs, people = self._target - self._expected, joined([item.people for item in self.rounds])
        highest = logs.max(axis=1)
        return Sample(people, self.weights, highest + np.log(np.exp(logs - highest[:, None]).sum(axis=1)))

    @property
    def effective(self) -> float:
        return min(map(effective, self.weights))

    def fill(self, most_rounds: int, wanted: float) -> Sample:
        """Until it has spent that many rounds, or has that many effective draws."""
        while self.spent < most_rounds and self.effective < wanted:
            self.draw_more()
        return self.sample

    def draw_more(self) -> None:
        """A guide that was made for the ideal listener can be far off. It is then made anew."""
        sampler, guide = self.sampler, self.sampler.guide
        is_lost = guide and self.effective < LOST and len(self.rounds) >= FIRST_ROUNDS
        if guide and is_lost:
            sampler.guide = HabitGuide(guide.observer, self.sample.people[self.weights[:1].argmax(axis=1)])
        new = sampler.next(self.points, self.weights, HABIT_DRAWS if guide else FINAL_DRAWS, self.fitness)
        (self._begin if is_lost else self._add)(new)

    def _begin(self, first: Round) -> None:
        self.rounds: list[Round] = []
        self.points, self._target, self._expected = first.points[:, :0], np.empty((2, 0)), np.empty(0)
        self._add(first)

    def _add(self, new: Round) -> None:
        assert new.log_expected
        self.rounds.append(new)
        self.spent += 1
        by_each = np.array([item.log_expected(new.points) for item in self.rounds if item.log_expected])
        earlier = np.logaddexp(self._expected, new.log_expected(self.points))
        self._expected = np.append(earlier, np.logaddexp.reduce(by_each))
        self._target = np.hstack([self._target, new.base + new.fit + by_each[-1]])
        self.points = np.hstack([self.points, new.points])
        self.weights = normalise(self._target - self._expected)


def joined(groups: Sequence[People]) -> People:
    return People(*(np.hstack([getattr(group, item.name) for group in groups]) for item in fields(People)))
