"""One psychometric function for the answers in one condition, where there is no model of the listener."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from runner.inference.estimates import Estimate, Quantity, interval
from runner.inference.fits.crossings import level_at, share_of_rise, shares_at_d_prime_one
from runner.inference.model.listener_model import ListenerModel, load_model
from runner.inference.model.parameters import ModelSettings, Parameter
from runner.inference.observer import guess_rate
from runner.inference.people.days import USUAL_DAYS, Days
from runner.inference.people.false_alarms import AT_D_PRIME_ONE, CRITERION, Catches
from runner.inference.people.habits import Habits
from runner.inference.sampler.posterior import Posterior
from runner.inference.tally import ConditionCounts
from runner.models import LEVEL_SIGN
from runner.models.logistic import logistic
from runner.plugins import Plugin

POINTS = 25
WIDTHS = (0.02, 2.0)  # shares of the span of the levels
# On a log scale, the span is no guide: it may cover decades. A d' that grows with the level itself gives a
# width of a factor of 30 among two alternatives, and few tasks are much shallower.
WIDEST_FACTOR = 300
LINEAR = Quantity()
SKEW = Parameter(first=-0.5, last=0.5, points=POINTS, limits=(-0.5, 0.5), nuisance=True)


@dataclass(frozen=True)
class Curve:
    """It is fitted along the axis of the levels' scale. On a log scale, its width is a factor."""

    counts: ConditionCounts
    posterior: Posterior
    scale: Quantity
    sign: int = 1  # -1 if it falls

    @property
    def threshold(self) -> Estimate:
        """With days, it is the mean over those and all others."""
        draws, found = self.posterior.draws, self.posterior.estimates["threshold"]
        if draws.observer and len(draws.observer.days):
            places = self.posterior.model.parameters["threshold"].value(draws.steps[0])
            places -= draws.people.habits[draws.observer.layout.day_shifts].mean(axis=0)
            wider = [interval(places, weights) for weights in (draws.weights, draws.open_weights)]
            lows, highs = zip(*((item.low, item.high) for item in (found, *wider)), strict=True)
            found = Estimate(found.value, min(lows), max(highs))
        return self._scaled(found)

    @property
    def width(self) -> Estimate:
        """Levels that never got to the threshold do not show it."""
        found = self.posterior.estimates["width"]
        if self.posterior.estimates["threshold"].is_bound:
            found = Estimate(found.value, -math.inf, math.inf)
        return self._scaled(found)

    @property
    def habits(self) -> dict[str, Estimate]:
        """The drift, if the trials' order is known, and the change between days, if there are several."""
        return {name: self._scaled(found) for name, found in self.posterior.habits.items()}

    def at_percent(self, percent: float) -> Estimate:
        """The level for that percentage correct without lapses, or heard beyond the false alarms."""
        return self._level_at(share_of_rise(percent, self.posterior.model.alternatives))

    @property
    def signal_detection(self) -> dict[str, Estimate]:
        """Empty without catch trials."""
        catches = self.posterior.draws.catches
        if not (catches and catches.trials):
            return {}
        level = self._level_at(shares_at_d_prime_one(self.posterior, catches))
        return {CRITERION: catches.criterion, AT_D_PRIME_ONE: level}

    def _level_at(self, share: ArrayLike) -> Estimate:
        """A side that is open for the threshold is open here too."""
        model, threshold = self.posterior.model, self.posterior.estimates["threshold"]
        ends = model.parameters["threshold"].value(model.reach[0] + [-POINTS, POINTS])[:: self.sign]
        found = level_at(self.posterior, {}, share, ends, LINEAR)
        low, high = (
            own if math.isfinite(side) else side
            for own, side in ((found.low, threshold.low), (found.high, threshold.high))
        )
        return self._scaled(Estimate(found.value, low, high))

    def at(self, levels: ArrayLike) -> NDArray:
        """The probability of a correct answer, with lapses."""
        return self.posterior.curve({}, self.scale.to_axis(levels))

    def _scaled(self, found: Estimate) -> Estimate:
        return Estimate(*self.scale.from_axis([found.value, found.low, found.high]).tolist())


def fit_curve(
    counts: ConditionCounts,
    alternatives: int,
    span: tuple[float, float],
    function: str | Callable[..., NDArray],
    scale: Quantity = LINEAR,
    *,
    sign: int = 1,
    days: Days = USUAL_DAYS,
    catches: Catches | None = None,
    shows_width: bool = True,
) -> Curve:
    """The prior is flat in the threshold across the span of levels, and in the logarithm of the width.

    `function` is a built-in model, or any other with a `threshold` and a `width`. With `catches`, the answers
    are yes or no, and the curve may be skewed, and starts from a false-alarm rate of its own.
    Unless the trials can show the width, it stays within its prior, since a flat curve would fit as well.
    On a log scale, that prior is then flat in the width along the axis.
    """
    low, high = scale.to_axis(span).tolist()
    narrowest, widest = (share * (high - low) for share in WIDTHS)
    # As in psignifit, nobody is expected to be steeper than the levels can show.
    narrowest = max(narrowest, min(min(np.diff(scale.to_axis(counts.levels)), default=0), (high - low) / 4))
    if scale.scale == "log":
        widest = min(widest, max(float(scale.to_axis(WIDEST_FACTOR)), 4 * narrowest))
    limits = None if shows_width else (narrowest / 100, widest)
    width = Parameter(first=narrowest, last=widest, points=POINTS, scale="log", limits=limits)
    if scale.scale == "log" and not shows_width:
        # Here most listeners lie at the wide end, and a few lucky answers would pass for a steep curve.
        width = msgspec.structs.replace(width, scale="linear")
    parameters = {"threshold": Parameter(first=low, last=high, points=POINTS), "width": width}
    settings = ModelSettings(function=getattr(function, "__name__", str(function)), parameters=parameters)
    plugin = load_model(settings, None) if isinstance(function, str) else Plugin.of(function)
    if catches is not None:
        settings = msgspec.structs.replace(settings, parameters=parameters | {"skew": SKEW})
        plugin = _with_skew(plugin)
    model = ListenerModel(settings, plugin, {LEVEL_SIGN: sign}, alternatives)
    habits = Habits((low, high), sign=sign, has_model=False, days=days, catches=catches)
    return Curve(counts, Posterior.of(model, [counts.along(scale.to_axis)], habits), scale, sign)


def _with_skew(curve: Plugin) -> Plugin:
    """Stretch the curve on one side of its threshold, and squeeze it on the other.

    A listener who holds a criterion has a curve that starts slowly and ends steeply.
    """

    def skewed(
        *,
        level: NDArray,
        threshold: NDArray,
        width: NDArray,
        skew: NDArray,
        guess_rate: float,
        level_sign: int,
    ) -> NDArray:
        away = level - threshold
        level = threshold + away / (1 + skew * np.tanh(4 * away / width))
        return curve(
            level=level, threshold=threshold, width=width, guess_rate=guess_rate, level_sign=level_sign
        )

    return Plugin.of(skewed)


def threshold_offset(proportion: float, alternatives: int) -> float:
    """From a logistic's middle to where it reaches that proportion correct, in widths."""
    return math.log((proportion - guess_rate(alternatives)) / (1 - proportion)) / (2 * math.log(19))


def logistic_through(proportion: float, alternatives: int, sign: int = 1) -> Callable[..., NDArray]:
    """A logistic whose `threshold` is where it reaches that proportion correct. It falls if `sign` is -1."""
    offset = threshold_offset(proportion, alternatives)

    def shifted(*, level: NDArray, threshold: NDArray, width: NDArray, guess_rate: float) -> NDArray:
        middle = threshold - np.multiply(sign * offset, width)
        return logistic(level=level, threshold=middle, width=width, guess_rate=guess_rate, level_sign=sign)

    return shifted
