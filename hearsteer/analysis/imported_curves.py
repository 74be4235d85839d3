"""What can be said of another program's files without a study: a psychometric function per condition.

The curves have only the tested levels to go by, and follow psignifit's conventions.
"""

import math
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from hearsteer.analysis.sources import refuse_copies
from hearsteer.io.formats.afc import ABORTED, CONSTANT
from hearsteer.io.formats.imported import (
    Imported,
    agreed_units,
    comparable,
    right_and_wrong,
    values,
)
from hearsteer.io.formats.repeats import refuse_repeated_runs
from hearsteer.io.formats.sittings import catch_rows, days_of, refuse_yes_as_correct
from hearsteer.io.formats.thresholds import are_geometric
from hearsteer.io.formats.unknown_columns import refuse_unknown, refuse_unlike_files
from hearsteer.io.ids import id_key
from hearsteer.io.tables import Table
from runner.errors import InputError
from runner.inference.estimates import Estimate, Quantity
from runner.inference.fits.crossings import name_at_percent
from runner.inference.fits.curve_shape import Shape, shape_of
from runner.inference.fits.curves import Curve, fit_curve
from runner.inference.people.days import USUAL_DAYS, Days
from runner.inference.people.false_alarms import FALSE_ALARM_RATE, Catches
from runner.inference.sampler.habit_estimates import joint_day_evidence
from runner.inference.tally import STRETCHES, Tally, even_times
from runner.study.labels import Label, Labels
from runner.trial import describe

STRAY_SPANS = 10  # a level this far from most others is a slip, or a code such as -9999
HIGHEST_LEVEL = 1e12
SHORTEST_RUN = 15  # fewer rows with one time are trials with a clock of their own


@dataclass(eq=False)
class Measurement:
    """One listener in one condition."""

    listener: str
    condition: dict
    function: str
    label: str = ""  # the fields that tell it from the others
    unit: str = ""
    alternatives: set = field(default_factory=set)
    tally: Tally = field(default_factory=Tally)
    thresholds: list[float] = field(default_factory=list)
    aborted: int = 0
    is_geometric: bool = False  # whether the thresholds are averaged as logarithms
    tracks: dict[tuple, list[float]] = field(default_factory=dict)  # each one's levels, in order
    catches: Catches = field(default_factory=Catches)
    days: set[int] = field(default_factory=set)
    other_days: Days = USUAL_DAYS
    dated_runs: set[str] = field(default_factory=set)

    @property
    def track_threshold(self) -> Estimate | None:
        """The mean over the tracks, with Student's interval."""
        from scipy.special import stdtrit

        if not (count := len(self.thresholds)):
            return None
        scale = Quantity(scale="log" if self.is_geometric else "linear")
        places = scale.to_axis(self.thresholds).tolist()
        mean = statistics.fmean(places)
        error = statistics.stdev(places) / math.sqrt(count) if count > 1 else 0
        half = float(stdtrit(count - 1, 0.975)) * error if error else math.inf
        return Estimate(*scale.from_axis([mean, mean - half, mean + half]).tolist())

    @property
    def name(self) -> str:
        return f"'{self.label}'" if self.label else "the file"

    @property
    def levels(self) -> NDArray:
        return next(iter(self.tally)).levels

    @property
    def tested_range(self) -> tuple[float, float]:
        """A stray level would stretch the prior until it misses the curve."""
        (counts,) = self.tally
        low, high = np.quantile(
            counts.levels, [0.05, 0.95], weights=counts.correct + counts.wrong, method="inverted_cdf"
        )
        near = np.abs(counts.levels - (low + high) / 2) <= (STRAY_SPANS * (high - low) or np.inf)
        return float(counts.levels[near][0]), float(counts.levels[near][-1])

    @property
    def why_no_curve(self) -> str | None:
        if not self.tally.trials:
            return "There are no trials."
        if np.abs(self.levels).max() > HIGHEST_LEVEL:
            return f"A level lies beyond ±{HIGHEST_LEVEL:g}, so no curve is fitted."
        if len(self.levels) < 2:
            return f"All trials of {self.name} have one level, so no curve can be fitted."
        if len(self.alternatives) > 1 or not self.alternatives <= set(range(1, 1000)):
            return (
                "A curve needs the number of alternatives. Add --set alternatives=N (1 for yes/no), "
                "or name a study with --study."
            )
        if why := self.shape.why_no_curve:
            return f"No curve is fitted to {self.name}: {why}."
        return None

    @cached_property
    def shape(self) -> Shape:
        (counts,) = self.tally
        return shape_of(counts, int(*self.alternatives))

    @cached_property
    def curve(self) -> Curve | None:
        """The prior is flat across the tested levels, and in the logarithm of the width."""
        if self.why_no_curve:
            return None
        (counts,) = self.tally
        return fit_curve(
            counts,
            int(*self.alternatives),
            self.tested_range,
            self.function,
            sign=self.shape.sign,
            days=self.other_days,
            catches=self.catches if self.alternatives == {1} else None,
        )

    def estimates(self, percents: Sequence[float] = ()) -> dict[str, Estimate]:
        found = {}
        if curve := self.curve:
            found = {"threshold": curve.threshold, "width": curve.width}
            found |= {name_at_percent(percent): curve.at_percent(percent) for percent in percents}
            if self.alternatives == {1}:
                found[FALSE_ALARM_RATE] = (
                    self.catches.rate if self.catches.trials else curve.posterior.false_alarm_rate
                )
            found |= curve.signal_detection
        if self.track_threshold:
            found["track_threshold"] = self.track_threshold
        return self._named(found)

    def units(self, percents: Sequence[float] = ()) -> dict[str, str]:
        """Of the estimates that are levels."""
        levels = ("threshold", "width", "track_threshold")
        return {name: self.unit for name in self.estimates(percents) if self.unit and name.startswith(levels)}

    @property
    def habits(self) -> dict[str, Estimate]:
        return self._named(self.curve.habits if self.curve else {})

    def _named(self, found: dict[str, Estimate]) -> dict[str, Estimate]:
        return {f"{name} ({self.label})" if self.label else name: item for name, item in found.items()}


def measurements(
    files: Sequence[Imported],
    function: str = "cumulative_normal",
    long_term: bool | None = None,
    retests: Callable[[str, str], Days] | None = None,
) -> list[Measurement]:
    """A track that two files hold, as AFC's protocol and result files do, counts once.

    `retests` gives what is expected of a listener's days, with that function.
    """
    refuse_unlike_files(files)
    refuse_repeated_runs(files)
    refuse_copies(files)
    found: dict[tuple, Measurement] = {}
    spellings: dict[str, str] = {}

    def of_rows(source: Imported, table: Table) -> Iterator[Measurement]:
        names = [name for name in source.conditions if name in table]

        @cache
        def measurement(listener: str | None, unit: str | None, *fields: object) -> Measurement:
            listener = spellings.setdefault(id_key(listener or ""), listener or "")
            condition = {name: value for name, value in zip(names, fields, strict=True) if value is not None}
            key = (listener, unit, frozenset((name, comparable(value)) for name, value in condition.items()))
            return found.setdefault(key, Measurement(listener, condition, function, unit=unit or ""))

        return map(measurement, *(values(table, name) for name in ("listener", "unit", *names)))

    stored: dict[Measurement, tuple[Counter, Counter]] = {}  # thresholds in AFC's protocols, and elsewhere
    for index, source in enumerate(files):
        if (trials := source.counted()).rows:
            if source.is_exported_log:
                raise InputError(f"{source.path} is an exported log. Name its study with --study.")
            if not source.tracks.rows and any(are_geometric(trials, "level")):
                raise InputError(
                    f"{source.path}: a curve on a log scale needs a study whose [levels] has that scale. "
                    "Name one with --study."
                )
            refuse_unknown(source, trials)
            _add_trials(list(of_rows(source, trials)), trials, index)
        # A run of constant stimuli has no threshold, and was not aborted.
        tracks = source.tracks.select([name != CONSTANT for name in values(source.tracks, "method")])
        if tracks.rows:
            refuse_unknown(source, tracks)
            thresholds = np.nan_to_num(tracks.numbers("threshold", missing_ok=True), nan=ABORTED)
            cells = of_rows(source, tracks), thresholds.tolist(), are_geometric(tracks)
            for item, threshold, is_geometric in zip(*cells, strict=True):
                item.is_geometric |= is_geometric
                stored.setdefault(item, (Counter(), Counter()))[0 if source.is_afc_protocol else 1][
                    threshold
                ] += 1
    for item, (in_protocols, elsewhere) in stored.items():
        once = in_protocols | elsewhere
        item.aborted = once.pop(ABORTED, 0)
        item.thresholds = list(once.elements())
        item.is_geometric &= all(threshold > 0 for threshold in once)
    days: defaultdict[str, set[int]] = defaultdict(set)
    for item in found.values():
        days[item.listener] |= item.days
    for item in found.values():
        # A threshold from several dated runs stands for the listener, and is compared with other days'.
        is_pooled = len(days[item.listener]) > 1 or len(item.dated_runs) > 1
        is_long_term = is_pooled if long_term is None else long_term
        if retests and item.tally.trials and (is_long_term or len(item.days) > 1):
            item.other_days = retests(item.listener, function)
        item.other_days = replace(item.other_days, long_term=is_long_term)
    return _labelled(list(found.values()))


def day_evidence(items: Sequence[Measurement]) -> tuple[float, ...]:
    """What one listener's curves say of the change between days."""
    curves = [item.curve for item in items if len(item.days) > 1]
    return joint_day_evidence(curve.posterior.draws for curve in curves if curve)


def _add_trials(items: list[Measurement], table: Table, file: int) -> None:
    """`items` has each row's. Time runs over a measurement's own trials of one day."""
    alternatives, in_order = values(table, "alternatives"), "correct" in table
    is_catch, levels = catch_rows(table, set(alternatives) == {1}), np.zeros(len(items))
    if set(alternatives) == {1}:
        refuse_yes_as_correct(table, is_catch)
    levels[~is_catch] = (table.select(~is_catch) if is_catch.any() else table).numbers("level")
    (rights, wrongs), sittings = right_and_wrong(table), defaultdict(list)
    tracks = list(zip(values(table, "run"), values(table, "track"), strict=True))
    started = table.texts("started") if "started" in table else [""] * len(items)
    for row, sitting in enumerate(zip(items, days_of(table), strict=True)):
        sittings[sitting].append(row)
    for (item, day), members in sittings.items():
        item.days.add(day)
        starts = Counter(started[row] for row in members)
        item.dated_runs.update(start for start, count in starts.items() if start and count >= SHORTEST_RUN)
        item.alternatives.update(alternatives[row] for row in members)
        rows = np.array(members)
        catches, rows = rows[is_catch[rows]], rows[~is_catch[rows]]
        alarms, rejections = int(wrongs[catches].sum()), int(rights[catches].sum())
        item.catches = Catches(item.catches.alarms + alarms, item.catches.trials + alarms + rejections)
        own, steps = levels[rows].tolist(), np.diff(levels[rows])
        is_sorted = steps.any() and min((steps > 0).sum(), (steps < 0).sum()) <= 1  # but for one stray
        # Trials that the tally would sum anyway are added at once.
        times = (np.floor(even_times(len(rows), in_order and not is_sorted) * STRETCHES) + 0.5) / STRETCHES
        cells = zip(
            own,
            np.nan_to_num(times, nan=-1).tolist(),
            rights[rows].tolist(),
            wrongs[rows].tolist(),
            strict=True,
        )
        for (level, time, right, wrong), count in Counter(cells).items():
            for correct, answers in ((True, right), (False, wrong)):
                item.tally.add(
                    {}, level, correct, count * answers, time=time if time > 0 else math.nan, day=day
                )
        for row, level in zip(rows.tolist(), own, strict=True) if in_order else ():
            item.tracks.setdefault((file, *tracks[row]), []).append(level)


def field_labels(files: Sequence[Imported]) -> Labels:
    """AFC numbers its parameters, and stores only their units. Our own export has names in their place."""
    units = agreed_units(pair for found in files for pair in found.units.items())
    own = {}
    for name in {name for found in files for name in found.conditions}:
        unit, number = units.get(name, ""), re.fullmatch(r"exppar(\d+)", name)
        if number and re.fullmatch(r"[a-z]+(_[a-z]+)+", unit):
            own[name] = Labels().field(unit)
        elif number or unit:
            own[name] = Label(text=f"Parameter {number[1]}" if number else "", unit=unit)
    return Labels(own=own)


def _labelled(items: list[Measurement]) -> list[Measurement]:
    names = dict.fromkeys(name for item in items for name in item.condition)
    telling = [name for name in names if len({item.condition.get(name) for item in items}) > 1]
    units = Counter(key for key, _ in {(frozenset(item.condition.items()), item.unit) for item in items})
    for item in items:
        fields = {name: item.condition[name] for name in telling if name in item.condition}
        if units[frozenset(item.condition.items())] > 1:
            fields["unit"] = item.unit
        item.label = describe(fields) if fields else ""

    def order(item: Measurement) -> tuple:
        cells = [item.condition.get(name, "") for name in telling]
        return item.listener, [(isinstance(cell, str), cell) for cell in cells]

    return sorted(items, key=order)
