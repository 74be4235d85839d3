"""A listener's habits as estimates of their own."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from runner.inference.estimates import Estimate, Quantity, interval
from runner.inference.people.days import BETWEEN_DAYS, DayChange
from runner.inference.sampler.draws import Draws
from runner.trial import Condition, describe

WIDTH_IN_SD = 3.29  # from 5 % to 95 % of a cumulative normal


def habit_quantities(levels: Quantity) -> dict[str, Quantity]:
    """A shift is a difference of levels, or a factor if their scale is logarithmic."""
    in_db = "dB" in (levels.unit or "")
    unit = "factor" if levels.scale == "log" else "dB" if in_db else levels.unit
    shifts = {
        "drift": ("Drift", "How far thresholds rose from the first trial to the last."),
        "departure": ("Departure", "How far this condition's threshold lies above the model's."),
        "slope_width": ("Width", "From 5 % to 95 % of a typical condition's psychometric function."),
        BETWEEN_DAYS: ("Change between days", "The SD by which thresholds differ from day to day."),
        "residual_sd": ("Scatter", "The SD of the thresholds about the model's, beyond their own errors."),
    }
    found = {
        name: Quantity(unit, levels.scale, levels.step, nuisance=True, label=label, meaning=meaning)
        for name, (label, meaning) in shifts.items()
    }
    steeper = "How much steeper the psychometric functions are than the model's."
    found["slope_factor"] = Quantity("factor", "log", 1.1, nuisance=True, label="Slope", meaning=steeper)
    found["threshold_in_quiet"] = Quantity(
        levels.unit, nuisance=True, label="Threshold in quiet", meaning="Fainter sounds were not heard."
    )
    return found


def departure_name(condition: Condition) -> str:
    return f"departure ({describe(condition)})"


def day_change(draws: Draws) -> DayChange | None:
    """None for a single day."""
    observer = draws.observer
    if observer is None or len(observer.days) < 2:
        return None
    shifts = draws.people.habits[observer.layout.day_shifts] / observer.spread
    return DayChange.of_shifts(shifts, draws.weights, observer.habits.days)


def joint_day_evidence(fits: Iterable[Draws]) -> tuple[float, ...]:
    """Of one listener's curves together. It is empty if each has a single day."""
    each = [change.evidence for draws in fits if (change := day_change(draws))]
    return tuple(np.sum(each, axis=0).tolist()) if each else ()


def habit_estimates(draws: Draws) -> dict[str, Estimate]:
    """Those that the fit allowed for. A threshold in quiet is given only if there probably is one."""
    observer, habits, found = draws.observer, draws.people.habits, {}
    if observer is None:
        return {}

    def in_levels(values: NDArray) -> Estimate:
        shift = interval(values, draws.weights)
        return Estimate(*observer.habits.axis.from_axis([shift.value, shift.low, shift.high]).tolist())

    if observer.has_drift:
        found["drift"] = in_levels(2 * habits[observer.layout.drift][0])
    if change := day_change(draws):
        found[BETWEEN_DAYS] = change.sd(observer.spread, observer.habits.axis)
    if observer.has_slope:
        slope = interval(habits[0], draws.weights)
        found["slope_factor"] = Estimate(math.exp(slope.value), math.exp(slope.low), math.exp(slope.high))
        found["slope_width"] = in_levels(WIDTH_IN_SD * observer.spread * np.exp(-habits[0]))
    for condition, values in zip(observer.conditions, habits[observer.layout.departures], strict=False):
        found[departure_name(condition)] = in_levels(values)
    has_floor = np.isfinite(draws.people.floor[0])
    if (share := draws.weights[has_floor].sum()) > 0.5:
        found["threshold_in_quiet"] = interval(
            draws.people.floor[0, has_floor], draws.weights[has_floor] / share
        )
    return found
