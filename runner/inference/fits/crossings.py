"""The level at which a fitted listener reaches any point of their psychometric function."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from runner.errors import InputError
from runner.inference.estimates import Estimate, Quantity
from runner.inference.model.thresholds import crossing
from runner.inference.observer import guess_rate
from runner.inference.people.false_alarms import Catches, share_heard_at_d_prime_one
from runner.inference.sampler.posterior import TYPICAL_DRAWS, Posterior
from runner.inference.tally import Cells
from runner.trial import Condition


def name_at_percent(percent: float) -> str:
    return f"threshold_at_{percent:g}_percent"


def share_of_rise(percent: float, alternatives: int) -> float:
    """The way from guessing to certainty."""
    guess = guess_rate(alternatives)
    if not 100 * guess < percent < 100 or percent < 1:
        raise InputError(
            f"No level gives {percent:g} %. It must lie between {max(100 * guess, 1):.3g} and 100."
        )
    return (percent / 100 - guess) / (1 - guess)


def level_at(
    posterior: Posterior, condition: Condition, share: ArrayLike, ends: ArrayLike, axis: Quantity
) -> Estimate:
    """With the listener's slope and departure, and without lapses or false alarms.

    `share` is one, or one for each typical draw. `ends` are the hardest and the easiest level that may be
    asked of the model; what lies beyond them is a bound.
    """
    draws, observer = posterior.draws, posterior.draws.observer
    people = draws.typical(TYPICAL_DRAWS)
    none = np.zeros(TYPICAL_DRAWS)
    people = replace(people, lapse=none, yes_bias=none)
    guess = guess_rate(int(condition.get("alternatives", posterior.model.alternatives)))

    def probability(places: NDArray) -> NDArray:
        levels = axis.from_axis(places)
        if observer is None:
            return posterior.model.probability(people.steps, condition, levels)
        design = observer.design(condition, Cells(*np.full((5, 1), np.nan)))
        return observer.probability(people, condition, levels[None], design)[0]

    limits = axis.to_axis(ends)
    places = crossing(probability, guess + (1 - guess) * np.asarray(share) + none, *limits)
    value, low, high = np.quantile(places, [0.5, 0.025, 0.975], method="inverted_cdf").tolist()
    bottom, top = sorted(limits.tolist())
    found = [value, low if low > bottom else -math.inf, high if high < top else math.inf]
    return Estimate(*axis.from_axis(found).tolist())


def shares_at_d_prime_one(posterior: Posterior, catches: Catches) -> NDArray:
    """One for each typical draw. `catches` are a condition's own, which need not be all of the fit's."""
    draws = posterior.draws
    if draws.catches == catches:
        people = draws.typical(TYPICAL_DRAWS)
        return share_heard_at_d_prime_one(people.yes_bias + people.lapse / 2)
    return share_heard_at_d_prime_one(catches.quantile(np.random.RandomState(0).uniform(size=TYPICAL_DRAWS)))
