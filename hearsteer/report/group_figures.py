"""A group's means with their intervals, and the listeners behind them."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from msgspec.structs import asdict

from hearsteer.analysis.rows import as_columns
from hearsteer.groups.statistics import Cell, Measure, is_modelled
from hearsteer.io.formats.imported import Row
from hearsteer.io.page.plots import figure, log_axis, panels, series
from runner.inference.estimates import Estimate
from runner.study.labels import Label, Labels
from runner.study.study import Study
from runner.trial import Condition, describe

MOST_PANELS, MOST_LINES, MOST_NARROW_POINTS = 12, 3, 18
HEARING_THRESHOLD = "hearing_threshold"


def by_group_figure(measures: Sequence[Measure]) -> Figure:
    """A panel for each quantity that has no conditions."""
    groups = measures[0].participants.groups or [""]
    columns = 4 if len(groups) <= 3 else 2
    with panels(len(measures), row_in=2.3, most_columns=columns, narrow=len(measures) == 1) as (
        drawing,
        grid,
    ):
        for axes, measure in zip(grid, measures, strict=True):
            means = {row["group"] or "": row for row in measure.means}
            for index, group in enumerate(groups):
                own = list(_of_group(measure, measure.cells[0], group).values())
                # The golden ratio spreads the dots evenly, and the same way each time.
                _draw_listeners(axes, index - 0.35 + 0.3 * (np.arange(len(own)) * 0.618 % 1), own, index)
                if group in means:
                    _draw_means(axes, [index + 0.15], [means[group]], index, group)
            names = [textwrap.fill(group or "All listeners", 10 if groups[1:] else 20) for group in groups]
            axes.set_xticks(range(len(groups)), names)
            axes.set(xlim=(-0.6, len(groups) - 0.5), ylabel=textwrap.fill(measure.label.with_unit, 34))
            axes.grid(False, axis="x")
            if measure.quantity.scale == "log":
                log_axis(axes, "y")
    return drawing


def by_condition_figure(measure: Measure) -> tuple[Figure, int]:
    """Also gives the number of panels that are left out."""
    groups = measure.participants.groups or [""]
    along, places = _lines([cell.condition for cell in measure.cells], measure.labels)
    lines = {words: [measure.cells[index] for index in own] for words, own in places.items()}
    is_audiogram = measure.name == HEARING_THRESHOLD
    if groups == [""] and len(lines) <= MOST_LINES and not is_audiogram:
        layout = {"": [(words, "", cells) for words, cells in lines.items()]}
    else:
        layout = {words: [(group, group, cells) for group in groups] for words, cells in lines.items()}
    ticks = _ticks(
        [cell.condition.get(along, "") for cell in measure.cells], measure.labels.field(along).unit
    )
    means = {(row["condition"], row["group"] or ""): row for row in measure.means}
    count, span = min(len(layout), MOST_PANELS), np.ptp(list(ticks.values())) or 1
    shape = {"most_columns": 2 if count == 4 else 3, "narrow": count == 1, "sharey": True}
    with panels(count, row_in=2.7 if count < 3 else 2, **shape) as (drawing, grid):
        for axes, (title, members) in zip(grid, layout.items(), strict=False):
            for index, (words, group, cells) in enumerate(members):
                shift = (index - (len(members) - 1) / 2) * span * 0.025
                x = np.array([ticks[cell.condition.get(along, "")] for cell in cells]) + shift
                _draw_lines(axes, x, [_of_group(measure, cell, group) for cell in cells], index)
                rows = [means.get((_key(cell.condition), group)) for cell in cells]
                x, found = x[[row is not None for row in rows]], list(filter(None, rows))
                _draw_means(axes, x, found, index, words, with_bars=not is_audiogram)
                if is_audiogram:
                    value, sd = (
                        np.array([(row["value"], row["between_sd"]) for row in found], float).reshape(-1, 2).T
                    )
                    axes.fill_between(
                        x, value - sd, value + sd, color=series(index)["color"], alpha=0.15, lw=0
                    )
            _label_ticks(axes, ticks, count)
            axes.set_xlim(min(ticks.values()) - span * 0.08, max(ticks.values()) + span * 0.08)
            axes.set_title(textwrap.fill(title[:1].upper() + title[1:], 36))
            axes.set_xlabel(textwrap.fill(measure.labels.field(along).with_unit, 40 if count < 3 else 32))
        if measure.quantity.scale == "log":
            log_axis(grid[0], "y")
        if is_audiogram:
            low, high = grid[0].get_ylim()
            grid[0].set_ylim(max(high, 80), min(low, -10))
        for axes in grid[:: shape["most_columns"]]:
            axes.set_ylabel(textwrap.fill(measure.label.with_unit, 34))
        named = {
            words: mark
            for axes in grid
            for mark, words in zip(*axes.get_legend_handles_labels(), strict=True)
        }
        if named:
            drawing.legend(named.values(), named, loc="outside upper center", ncols=2 if count == 1 else 4)
    return drawing, len(layout) - count


def one_listener_figure(
    study: Study, name: str, conditions: Sequence[Condition], estimates: Sequence[Estimate], at_limit: bool
) -> Figure:
    """The quantity of that name against the conditions, whose fields may include the level.

    An estimate with an open interval is drawn at its value or, if `at_limit`, at its bound.
    """
    labels, quantity = study.labels, study.estimator.quantity(name)
    along, lines = _lines(conditions, labels)
    field = Label(text="Level", unit=study.levels.unit) if along == "level" else labels.field(along)
    ticks = _ticks([item.get(along, "") for item in conditions], field.unit)
    is_narrow = len(lines) <= MOST_LINES and len(estimates) <= MOST_NARROW_POINTS
    with figure(narrow=is_narrow, height_in=2.8 + 0.05 * len(lines)) as (drawing, axes):
        for index, (words, own) in enumerate(lines.items()):
            x, members = zip(*sorted((ticks[conditions[at].get(along, "")], at) for at in own), strict=True)
            found = [estimates[at] for at in members]
            rows = [asdict(item) | {"value": _place(item) if at_limit else item.value} for item in found]
            aside = (
                (index - (len(lines) - 1) / 2) * np.ptp(list(ticks.values())) * min(0.012, 0.06 / len(lines))
            )
            _draw_means(axes, np.add(x, aside), rows, index, words)
        _label_ticks(axes, ticks, 1)
        axes.set(xlabel=field.with_unit, ylabel=labels.quantity(name).with_unit)
        if quantity.scale == "log":
            log_axis(axes, "y")
        if len(lines) > 1:
            drawing.legend(
                loc="outside upper center",
                ncols=(1 if max(map(len, lines)) > 20 else 2) * (1 if is_narrow else 2),
            )
    return drawing


def _lines(conditions: Sequence[Condition], labels: Labels) -> tuple[str, dict[str, list[int]]]:
    """The field with most values goes along the x axis, and the others tell the lines apart."""
    fields = dict.fromkeys(name for condition in conditions for name in condition)
    along = max(fields, key=lambda name: len({condition.get(name) for condition in conditions}))
    lines: dict[str, list[int]] = {}
    for index, condition in enumerate(conditions):
        others = {name: value for name, value in condition.items() if name != along}
        lines.setdefault(labels.condition(others) if others else "", []).append(index)
    return along, lines


def figure_numbers(measures: Sequence[Measure]) -> dict[str, list]:
    """The means, and then each listener's estimates."""
    rows: list[Row] = []
    for measure in measures:
        means = {(row["condition"], row["group"] or ""): row for row in measure.means}
        for cell in measure.cells:
            for group in measure.participants.groups or [""]:
                origin = {
                    "parameter": measure.name,
                    **cell.condition,
                    "group": group,
                    "unit": measure.label.unit,
                }
                if mean := means.get((_key(cell.condition), group)):
                    keys = ("value", "low", "high", "listeners", "between_sd", "plain_mean")
                    rows.append(origin | {"row": "mean", "listener": None} | {key: mean[key] for key in keys})
                rows += [
                    origin
                    | {
                        "row": "listener",
                        "listener": name,
                        "value": item.value,
                        "low": item.low,
                        "high": item.high,
                    }
                    for name, item in _of_group(measure, cell, group).items()
                ]
    return as_columns(sorted(rows, key=lambda row: row["row"] != "mean"))


def _key(condition: Condition) -> str | None:
    return describe(condition) if condition else None


def _of_group(measure: Measure, cell: Cell, group: str) -> dict[str, Estimate]:
    people = measure.participants
    return {
        name: item
        for name, item in cell.estimates.items()
        if people.group_of(name) == group and is_modelled(name, people)
    }


def _ticks(values: Sequence, unit: str) -> dict:
    """Each value's place. Frequencies go by octaves, and text in equal steps."""
    values = list(dict.fromkeys(values))
    if len(values) < 3 or any(isinstance(value, str | bool) for value in values):
        return {value: place for place, value in enumerate(values)}
    steps = np.diff(sorted(values))
    is_linear = unit.startswith("dB") or np.allclose(steps, steps[0])
    by_octave = min(values) > 0 and (unit == "Hz" or (max(values) >= 10 * min(values) and not is_linear))
    return {value: math.log2(value) if by_octave else value for value in sorted(values)}


def _label_ticks(axes: Axes, ticks: dict, count: int) -> None:
    """A number that would touch the one before is left out."""
    texts = {
        at: value if isinstance(value, str) else f"{value:g}".replace("-", "−") for value, at in ticks.items()
    }
    characters, shown = 44 if count < 3 else 28, dict[float, str]()
    if any(isinstance(value, str) for value in ticks):
        slanted = max(map(len, texts.values())) * len(texts) > characters
        names = [text[:30] for text in texts.values()]
        axes.set_xticks(list(texts), names, rotation=40 * slanted, ha="right" if slanted else "center")
        return
    per_character = np.ptp(list(texts)) / characters
    for at, text in texts.items():
        if all(abs(at - other) > (len(text) + len(shown[other]) + 2) / 2 * per_character for other in shown):
            shown[at] = text
    if len(shown) == len(texts) or list(ticks) != list(texts):  # else the axis is linear, and finds its own
        axes.set_xticks(list(shown), list(shown.values()))


def _place(item: Estimate) -> float:
    """A bound is drawn at its limit."""
    return item.low if item.high == math.inf else item.high if item.low == -math.inf else item.value


def _draw_lines(axes: Axes, x: np.ndarray, cells: Sequence[dict[str, Estimate]], index: int) -> None:
    names = dict.fromkeys(name for cell in cells for name in cell)
    lines = [
        [(at, _place(cell[name])) for at, cell in zip(x, cells, strict=True) if name in cell]
        for name in names
    ]
    look = series(index)
    alpha = np.clip(6 / (len(names) + 1), 0.1, 0.4)
    axes.add_collection(
        LineCollection(lines, colors=look["color"], linestyles=look["linestyle"], lw=0.5, alpha=alpha)
    )
    places = np.repeat(x, list(map(len, cells)))
    _draw_listeners(axes, places, [item for cell in cells for item in cell.values()], index, size=1.5)


def _draw_listeners(axes: Axes, x: np.ndarray, own: Sequence[Estimate], index: int, size: float = 3) -> None:
    y, colour = np.array(list(map(_place, own))), series(index)["color"]
    side = np.array([(item.high == math.inf) - (item.low == -math.inf) for item in own])
    axes.plot(x[side == 0], y[side == 0], "o", color=colour, ms=size, mew=0, alpha=0.5)
    if side.any():
        axes.plot(x[side != 0], y[side != 0], "x", color=colour, ms=4, mew=0.8)


def _draw_means(
    axes: Axes,
    x: Sequence[float] | np.ndarray,
    rows: Sequence[Row],
    index: int,
    words: str,
    with_bars: bool = True,
) -> None:
    """A mean whose interval is open has an open mark, and no bar."""
    x, look = np.asarray(x), series(index)
    value, low, high = (
        np.array([[row[key] for key in ("value", "low", "high")] for row in rows], float).reshape(-1, 3).T
    )
    closed = np.isfinite(high - low)
    axes.plot(x, value, **look, ms=5, label=words, zorder=4)
    if not closed.all():
        axes.plot(
            x[~closed], value[~closed], look["marker"], color=look["color"], ms=5, mfc="white", zorder=5
        )
    if not with_bars:
        return
    bars = LineCollection(
        np.transpose([[x, x], [low, high]], (2, 1, 0))[closed], colors=look["color"], zorder=3
    )
    axes.add_collection(bars)
