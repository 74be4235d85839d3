"""The results in plain sentences."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hearsteer.ema.reading.labels import Factor, listing
from hearsteer.ema.results.effects import BETWEEN, PER_UNIT, Effect, effect_draws, summarise
from hearsteer.ema.results.scopes import Scope
from hearsteer.io.page.numbers import cell, span

MOST_LEVELS_SPELT_OUT = 3


def findings(mean: Scope, individual: Scope) -> list[str]:
    fit = mean.fit
    sentences = [sentence for name in fit.ratings for sentence in _effect_sentences(mean, individual, name)]
    for attribute, factor in itertools.product(fit.ratings, mean.factors):
        if unrated := list(itertools.compress(factor.levels, mean.counts(attribute, (factor.name,)) == 0)):
            sentences.append(f"Nobody rated {attribute} where {factor.name} is {listing(unrated)}.")
    return sentences + [
        _situation_sentence(mean, factor) for factor in fit.data.situations if len(factor) > 1
    ]


def clearness(draws: NDArray) -> NDArray:
    """Above 1 for each column of (draws, comparisons) whose simultaneous 95 % interval excludes zero.

    The largest of many differences often has an ordinary interval that excludes zero by chance.
    """
    centre, sd = draws.mean(axis=0), np.maximum(draws.std(axis=0), 1e-12)
    return np.abs(centre) / sd / np.percentile((np.abs(draws - centre) / sd).max(axis=1), 95)


def percent(probability: float) -> str:
    return (
        "over 99.9%" if probability > 0.999 else "under 0.1%" if probability < 0.001 else f"{probability:.1%}"
    )


def _clear(effect: Effect) -> bool:
    return effect.low > 0 or effect.high < 0


def _effect_sentences(mean: Scope, individual: Scope, attribute: str) -> Iterator[str]:
    factors = {factor.name for factor in mean.factors}
    personal = {
        (term, contrast): summarise(attribute, term, contrast, draws, True).probability_positive
        for term, contrast, draws, _ in effect_draws(individual, attribute)
        if mean.fit.settings.personal == "all"
    }
    for term, group in itertools.groupby(effect_draws(mean, attribute), lambda item: item[0]):
        rated = {contrast: draws for _, contrast, draws, is_rated in group if is_rated}
        effects = [summarise(attribute, term, contrast, draws, True) for contrast, draws in rated.items()]
        if term in factors and len(rated) >= MOST_LEVELS_SPELT_OUT:
            yield _range_sentence(mean, attribute, term)
        elif term in factors or term in mean.fit.predictors.units:
            for effect in effects:
                yield _sentence(mean, effect) + _individual_sentence(
                    effect, personal.get((term, effect.contrast))
                )
        elif effects:  # an interaction earns a sentence only where it is clear
            clear = clearness(np.column_stack(list(rated.values())))
            if clear.max() > 1 and _clear(clearest := effects[clear.argmax()]):
                among = f" That is the clearest of {len(effects)} comparisons." if len(effects) > 1 else ""
                yield _sentence(mean, clearest) + among


def _individual_sentence(effect: Effect, positive: float | None) -> str:
    if positive is None or not _clear(effect):
        return ""
    share = positive if effect.median > 0 else 1 - positive
    return f" For a random individual it goes the same way with probability {percent(share)}."


def _sentence(mean: Scope, effect: Effect) -> str:
    name, term = effect.attribute, effect.term
    size = f"{cell(effect.median)} {mean.fit.settings.link}s"
    interval = f"95% interval {span(effect.low, effect.high)}"
    direction = "higher" if effect.median > 0 else "lower"
    if effect.contrast == PER_UNIT:
        figures = f"{size} per unit ({interval})"
        if not _clear(effect):
            return f"{name} shows no clear link with {term}: {figures}."
        if term in mean.fit.data.covariates:
            return f"{name} is {direction} when {term} is higher: {figures}."
        trait = term.replace(BETWEEN, " on average")
        return f"{name} is {direction} in people whose {trait} is higher: {figures}."
    figures = f"{effect.contrast} is {size} ({interval})"
    if term not in {factor.name for factor in mean.factors}:
        return f"{name} shows an interaction of {term.replace(':', ' and ')}: {figures}."
    later, _, earlier = effect.contrast.partition(" − ")
    if not _clear(effect):
        return f"{name} shows no clear difference between {term} '{later}' and '{earlier}': {figures}."
    return f"{name} is {direction} for {term} '{later}' than for '{earlier}': {size} ({interval})."


def _range_sentence(mean: Scope, attribute: str, term: str) -> str:
    rated = mean.counts(attribute, (term,)) > 0
    levels = list(itertools.compress(mean.levels((term,))[0], rated))
    draws = mean.locations(attribute, (term,))[:, rated]
    lowest, *_, highest = draws.mean(axis=0).argsort()
    low, median, high = np.percentile(draws[:, highest] - draws[:, lowest], [2.5, 50, 97.5])
    first, second = np.triu_indices(len(levels), 1)
    widest = (first == min(lowest, highest)) & (second == max(lowest, highest))
    clear = low > 0 and clearness(draws[:, first] - draws[:, second])[widest].item() > 1
    return (
        f"{attribute} comes out highest for {term} '{levels[highest]}' and lowest for '{levels[lowest]}'. "
        f"This gap, the widest among {len(levels)} levels, is {cell(median)} {mean.fit.settings.link}s "
        f"(95% interval {span(low, high)})."
        + ("" if clear else " Among so many, that is no clear difference.")
    )


def _situation_sentence(mean: Scope, factor: Factor) -> str:
    shares = mean.probabilities((factor.name,))
    *_, second, most = shares.mean(axis=0).argsort().tolist()
    clear = np.percentile(shares[:, most] - shares[:, second], 2.5) > 0
    low, median, high = np.percentile(shares[:, most], [2.5, 50, 97.5])
    return (
        f"The most common {factor.name} is {factor.levels[most]}, in {median:.0%} of a typical "
        f"person's reports (95% interval {low:.0%} to {high:.0%})."
        + ("" if clear else f" It is not clearly ahead of {factor.levels[second]}.")
    )
