"""The results in plain sentences."""

import itertools

import numpy as np

from hearsteer.ema.effects import BETWEEN, PER_UNIT, Effect, effects
from hearsteer.ema.labels import listing
from hearsteer.ema.scopes import Scope
from hearsteer.reporting.numbers import cell, span

MOST_LEVELS_SPELT_OUT = 3


def findings(mean: Scope, individual: Scope) -> list[str]:
    fit, sentences = mean.fit, []
    personal = {(item.attribute, item.term, item.contrast): item for item in effects(individual)}
    factors = {factor.name for factor in mean.factors}
    for (attribute, term), group in itertools.groupby(
        effects(mean), lambda item: (item.attribute, item.term)
    ):
        rated = [effect for effect in group if effect.rated]
        if term in factors and len(rated) >= MOST_LEVELS_SPELT_OUT:
            sentences.append(_range_sentence(mean, attribute, term))
            continue
        main = term in factors or term in fit.predictors.units
        # An interaction earns a sentence only where it is clear, and then only its clearest contrast.
        told = rated if main else sorted(filter(_clear, rated), key=_certainty)[-1:]
        for effect in told:
            sentence = _sentence(mean, effect, len(rated))
            own = personal.get((attribute, term, effect.contrast))
            if own and _clear(effect) and main and fit.settings.personal == "all":
                share = own.probability_positive if effect.median > 0 else 1 - own.probability_positive
                sentence += (
                    f" For a random individual it goes the same way with probability {percent(share)}."
                )
            sentences.append(sentence)
    for attribute, factor in itertools.product(fit.ratings, mean.factors):
        if unrated := list(itertools.compress(factor.levels, mean.counts(attribute, (factor.name,)) == 0)):
            sentences.append(f"Nobody rated {attribute} where {factor.name} is {listing(unrated)}.")
    for factor in fit.data.situations if fit.situations else ():
        if len(factor) > 1:
            shares = mean.probabilities((factor.name,))
            *_, second, most = shares.mean(axis=0).argsort().tolist()
            clear = np.percentile(shares[:, most] - shares[:, second], 2.5) > 0
            low, median, high = np.percentile(shares[:, most], [2.5, 50, 97.5])
            sentences.append(
                f"The most common {factor.name} is {factor.levels[most]}, in {median:.0%} of a typical "
                f"person's reports (95% interval {low:.0%} to {high:.0%})."
                + ("" if clear else f" It is not clearly ahead of {factor.levels[second]}.")
            )
    return sentences


def percent(probability: float) -> str:
    return (
        "over 99.9%" if probability > 0.999 else "under 0.1%" if probability < 0.001 else f"{probability:.1%}"
    )


def _clear(effect: Effect) -> bool:
    return effect.low > 0 or effect.high < 0


def _certainty(effect: Effect) -> float:
    return abs(effect.median) / (effect.high - effect.low)


def _sentence(mean: Scope, effect: Effect, contrasts: int) -> str:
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
        among = f" That is the clearest of {contrasts} comparisons." if contrasts > 1 else ""
        return f"{name} shows an interaction of {term.replace(':', ' and ')}: {figures}.{among}"
    if not _clear(effect):
        return f"{name} shows no clear difference by {term}: {figures}."
    later, _, earlier = effect.contrast.partition(" − ")
    return f"{name} is {direction} for {term} '{later}' than for '{earlier}': {size} ({interval})."


def _range_sentence(mean: Scope, attribute: str, term: str) -> str:
    rated = mean.counts(attribute, (term,)) > 0
    levels = list(itertools.compress(mean.levels((term,))[0], rated))
    draws = mean.locations(attribute, (term,))[:, rated]
    lowest, *_, highest = draws.mean(axis=0).argsort()
    low, median, high = np.percentile(draws[:, highest] - draws[:, lowest], [2.5, 50, 97.5])
    return (
        f"{attribute} comes out highest for {term} '{levels[highest]}' and lowest for '{levels[lowest]}'. "
        f"This gap, the widest among {len(levels)} levels, is {cell(median)} {mean.fit.settings.link}s "
        f"(95% interval {span(low, high)}){'' if low > 0 else ', which is no clear difference'}."
    )
