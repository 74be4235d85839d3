"""Draws of listeners with a threshold in quiet, which are mixed with the others by their evidence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from runner.inference.observer import log_likelihood
from runner.inference.people.habits import (
    AUDIOGRAM_HOLDS,
    FLOOR_PROBABILITY,
    FLOOR_SOFTNESS_DB,
    KNOWN_FLOOR_SOFTNESS_DB,
)
from runner.inference.people.person import Observer, People, audible
from runner.inference.sampler.draws import PROBES
from runner.inference.sampler.proposals import (
    normalise,
    typical,
)
from runner.inference.sampler.rounds import (
    FIRST_ROUNDS,
    LEAST_EFFECTIVE_DRAWS,
    MOST_HARD_ROUNDS,
    WANTED_EFFECTIVE_DRAWS,
    Pool,
    Sample,
    Sampler,
    joined,
)
from runner.inference.tally import ConditionCounts

MOST_MIXED_ROUNDS = 7
FLOOR_HINT = 3.5  # the gain in log likelihood at which a threshold in quiet is looked into


def _floor_hint(observer: Observer, found: Sample) -> float:
    """How much better some conditions are described by nothing but a threshold in quiet."""
    people = found.people[typical(found.weights[0], PROBES)]
    lowest = min(cells.levels.min() for cells in observer.cells)
    floors = np.linspace(lowest, max(cells.levels.max() for cells in observer.cells), 200)[:, None]
    gain = 0.0
    for condition, cells in zip(observer.conditions, observer.cells, strict=True):
        fitted = observer.probability(people, condition, cells.levels, observer.design(condition, cells))
        heard = audible(cells.levels[:, None, None], floors, np.geomspace(*FLOOR_SOFTNESS_DB, 4))
        alone = observer.with_guesses(heard, people.lapse.mean() + 0.01, observer.alternatives(condition))
        fits = (log_likelihood(p, cells.correct, cells.wrong) for p in (alone, fitted.mean(axis=1)))
        gain += np.maximum(np.subtract(*fits), 0)
    return float(np.max(gain))


def _with_floor(
    observer: Observer,
    answers: Sequence[ConditionCounts],
    floors: tuple[float, float],
    softness_db: tuple[float, float],
) -> Pool:
    sampler = Sampler(observer.model, floors, observer.habits.catches)
    sampler.softness_db = softness_db
    timeless = [replace(counts, course=None) for counts in answers]

    def ideal_fit(people: People) -> NDArray:
        none = np.zeros((observer.layout.size, len(people.lapse)))
        return observer.log_likelihood(replace(people, habits=none), timeless)

    pool = sampler.with_habits(observer, sampler.close_in(ideal_fit))
    pool.fill(FIRST_ROUNDS, WANTED_EFFECTIVE_DRAWS)
    return pool


def floor_pools(
    observer: Observer, answers: Sequence[ConditionCounts], without: Sample
) -> list[tuple[Pool, float]]:
    """With their prior probabilities: for the audiogram's threshold in quiet, and any other that shows."""
    played, known = np.concatenate([counts.levels for counts in answers]), observer.habits.floor
    pools, likeliest, rest = [], without, 1.0
    if known and known[1] + KNOWN_FLOOR_SOFTNESS_DB[1] > played.min():
        pools.append((_with_floor(observer, answers, known, KNOWN_FLOOR_SOFTNESS_DB), AUDIOGRAM_HOLDS))
        likeliest, rest = pools[0][0].sample, 1 - AUDIOGRAM_HOLDS
    if observer.may_have_floor and _floor_hint(observer, likeliest) > FLOOR_HINT:
        floors = played.min() - FLOOR_SOFTNESS_DB[1], played.max()
        prior = FLOOR_PROBABILITY * min(np.ptp(floors) / np.ptp(observer.ends), 1)
        pools.append((_with_floor(observer, answers, floors, FLOOR_SOFTNESS_DB), min(prior, rest / 2)))
    return pools


def mixed_with_floor(without: Pool, others: Sequence[tuple[Pool, float]]) -> Sample:
    """Further rounds go to whichever pool adds most to the error of sampling."""
    pools, priors = [without, *(pool for pool, _ in others)], [prior for _, prior in others]
    log_priors = np.log([1 - sum(priors), *priors])
    while True:
        parts = [pool.sample for pool in pools]
        evidence = np.column_stack([part.log_evidence for part in parts]) + log_priors
        shares = normalise(evidence)
        weights = [part.weights * share[:, None] for part, share in zip(parts, shares.T, strict=True)]
        errors = [np.square(own).sum(axis=1).max() for own in weights]
        spent = sum(pool.spent for pool in pools)
        wanted = WANTED_EFFECTIVE_DRAWS if spent < MOST_MIXED_ROUNDS else LEAST_EFFECTIVE_DRAWS
        if sum(errors) < 1 / wanted or spent >= MOST_HARD_ROUNDS:
            people = joined([part.people for part in parts])
            return Sample(people, np.hstack(weights), np.logaddexp.reduce(evidence, axis=1))
        pools[int(np.argmax(errors))].draw_more()
