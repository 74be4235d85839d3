"""The HTML report of other programs' files, for which no study is named."""

import statistics
import textwrap
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hearsteer.analysis.imported_curves import Measurement, field_labels, measurements
from hearsteer.analysis.retests import Retests
from hearsteer.analysis.rows import as_columns
from hearsteer.analysis.sources import names_of
from hearsteer.io.formats.imported import Imported
from hearsteer.io.page.numbers import span
from hearsteer.io.page.page import Page
from hearsteer.io.page.plots import COLOURS, INK, MUTED, figure, panels
from hearsteer.report.figures import draw_answers
from runner.errors import InputError
from runner.inference.estimates import Estimate
from runner.inference.people.days import BETWEEN_DAYS
from runner.progress import progress
from runner.study.labels import Labels
from runner.trial import describe

MOST_PANELS = 24
MOST_DRAWN_CONDITIONS = 80


def imported_report(sources: Sequence[Imported], retests: Retests) -> Page:
    files = [source.path for source in sources]
    items, labels = measurements(sources, retests=retests.for_curves), field_labels(sources)
    if not items:
        raise InputError(f"Nothing in {names_of(files)} matches --listener and --where.")
    listeners = sorted({item.listener for item in items})
    title = f"{len(listeners)} listeners" if len(listeners) > 1 else f"Listener {listeners[0]}"
    page = Page(
        title if any(listeners) else files[0].name,
        ", ".join(f"{source.path.name} ({source.program})" for source in sources),
    )
    aborted = sum(item.aborted for item in items)
    facts = {
        "Trials": sum(item.tally.trials for item in items),
        "Tracks with a threshold": sum(len(item.thresholds) for item in items),
        "Aborted tracks": aborted,
    }
    page.facts({name: count for name, count in facts.items() if count})
    if aborted:
        page.warning("Aborted tracks have no threshold, and are left out of the means.")
    for problem in dict.fromkeys(item.why_no_curve for item in items if item.tally.trials):
        if problem:
            page.warning(problem)

    page.heading("Thresholds")
    fitted = [item for item in progress(items, label="Fitting") if item.curve]
    if (
        any(item.thresholds for item in items)
        and len({item.label for item in items}) <= MOST_DRAWN_CONDITIONS
    ):
        page.figure(
            _thresholds_figure(items, labels),
            "The program's own thresholds: each track (dots) and their mean (bar).",
            "thresholds",
            as_columns(
                [
                    {"listener": item.listener, **item.condition, "threshold": value}
                    for item in items
                    for value in item.thresholds
                ]
            ),
        )
    _add_table(page, items, len(listeners) > 1)
    caption = "Answers (dots, sized by their number) and the fitted curve."
    _add_panels(page, "Psychometric functions", fitted, labels, _draw_curve, caption)
    _add_panels(
        page,
        "Tracks",
        [item for item in items if item.tracks],
        labels,
        _draw_tracks,
        "The level of each trial.",
    )
    return page


def _words(item: Measurement, labels: Labels) -> str:
    telling = {
        name: value
        for name, value in item.condition.items()
        if describe({name: value}) in item.label.split(", ")
    }
    return labels.condition(telling) if telling and describe(telling) == item.label else item.label


def _add_table(page: Page, items: list[Measurement], with_listener: bool) -> None:
    def cells(name: str, estimate: Estimate | None) -> dict[str, object]:
        return (
            {name: estimate.value, f"95 % interval\0{name}": span(estimate.low, estimate.high)}
            if estimate
            else {}
        )

    rows: list[dict[str, object]] = [
        {"Listener": item.listener if with_listener else None, "Condition": item.label or None}
        | {"Tracks": len(item.thresholds) or None, "Trials": item.tally.trials or None}
        | cells("Mean of tracks", item.track_threshold)
        | cells("Curve's midpoint", item.curve.threshold if item.curve else None)
        | {"Width": item.curve and item.curve.width.value}
        | cells("SD between days", item.curve.habits.get(BETWEEN_DAYS) if item.curve else None)
        | {"Unit": item.unit or None}
        for item in items
    ]
    fullest = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    columns = [name for name in fullest if any(row.get(name) is not None for row in rows)]
    page.table(
        [name.partition("\0")[0] for name in columns],
        [list(map(row.get, columns)) for row in rows],
        "The curve is a cumulative normal. Its midpoint lies halfway from guessing to certainty, which "
        "need not be where a staircase settles. Its width spans 5 % to 95 % of that way."
        if "Width" in columns
        else "",
    )


def _add_panels(
    page: Page, heading: str, items: list[Measurement], labels: Labels, draw: Callable, caption: str
) -> None:
    if not items:
        return
    page.heading(heading)
    if len(items) > MOST_PANELS:
        page.text(f"There are {len(items)}. To see them drawn, choose some with --listener or --where.")
        return
    named = len({item.listener for item in items}) > 1
    with panels(len(items)) as (drawing, grid):
        for axes, item in zip(grid, items, strict=True):
            title = ", ".join(filter(None, [item.listener * named, _words(item, labels)]))
            axes.set_title(textwrap.fill(title, 34))
            draw(axes, item, f"Level ({item.unit})" if item.unit else "Level")
    page.figure(drawing, caption, heading)


def _draw_tracks(axes: Axes, item: Measurement, level_label: str) -> None:
    for levels in item.tracks.values():
        axes.plot(range(1, len(levels) + 1), levels, linewidth=1)
    axes.set(xlabel="Trial", ylabel=textwrap.fill(level_label, 22))


def _draw_curve(axes: Axes, item: Measurement, level_label: str) -> None:
    assert item.curve
    (counts,) = item.tally
    draw_answers(axes, counts)
    fine = np.linspace(*item.tested_range, 200)
    axes.plot(fine, item.curve.at(fine))
    axes.set(xlabel=level_label, ylabel="Proportion correct", ylim=(-0.05, 1.05))


def _thresholds_figure(items: list[Measurement], labels: Labels) -> Figure:
    mean = statistics.geometric_mean if all(item.is_geometric for item in items) else statistics.fmean
    by_label: dict[str, list[float]] = {}
    for item in items:
        by_label.setdefault(_words(item, labels), []).extend(item.thresholds)
    with figure(height_in=1.2 + 0.22 * len(by_label)) as (drawing, axes):
        for row, thresholds in enumerate(by_label.values()):
            axes.plot(thresholds, [row] * len(thresholds), "o", color=COLOURS[0], alpha=0.5, markersize=4)
            axes.plot([mean(thresholds)] if thresholds else [np.nan], [row], "|", color=INK, markersize=12)
        axes.set_yticks(range(len(by_label)), list(by_label), color=MUTED)
        units = ", ".join(sorted({item.unit for item in items if item.unit}))
        axes.set(xlabel=f"Threshold ({units})" if units else "Threshold", ylim=(len(by_label) - 0.4, -0.6))
    return drawing
