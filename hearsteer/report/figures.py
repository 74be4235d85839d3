"""The plots of one listener's report."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from msgspec.structs import astuple

from hearsteer.io.page.numbers import cell
from hearsteer.io.page.page import Page
from hearsteer.io.page.plots import COLOURS, MUTED, figure, panel_title, panels, series
from runner.inference.fits.model_fit import ModelFit
from runner.inference.model.listener_model import ListenerModel
from runner.inference.tally import ConditionCounts
from runner.plugins import is_built_in
from runner.speech_material import as_heard
from runner.study.labels import Labels
from runner.study.levels import Levels
from runner.trial import AnsweredTrial, Condition

MOST_DOTS = 14
LEAST_TRIALS_IN_A_DOT = 10
MOST_CURVES = 6
SHADES = (0.05, 0.2, 0.4, 0.6, 0.8, 1.0)
LINE_POINTS = 21


def condition_lines(
    model: ListenerModel, conditions: Sequence[Condition], labels: Labels
) -> tuple[str, dict[str, list[Condition]]]:
    """The field with most values goes along the x axis, and the others tell the lines apart.

    Our own models hold between the conditions too, so their lines get points in between.
    """
    along = max(conditions[0], key=lambda name: len({item[name] for item in conditions}), default="")
    lines: dict[str, list[Condition]] = {}
    for condition in conditions:
        others = {name: value for name, value in condition.items() if name != along}
        lines.setdefault(labels.condition(others) if others else "", []).append(condition)
    for line in lines.values():
        values = {item.get(along, "") for item in line}
        if is_built_in(model.settings.function) and along in model.function.arguments:
            low, high = min(map(float, values)), max(map(float, values))
            values.update(
                (low + (high - low) * np.sin(np.linspace(0, np.pi / 2, LINE_POINTS)[1:-1]) ** 2).tolist()
            )
        line[:] = [line[0] | {along: value} for value in sorted(values)]
    return along, lines


def draw_thresholds(axes: Any, fit: ModelFit, labels: Labels) -> None:
    along, lines = condition_lines(fit.model, [result.condition for result in fit.conditions], labels)
    for number, (label, line) in enumerate(lines.items()):
        look, x = series(number), [item.get(along, "") for item in line]
        colour = look["color"]
        value, low, high = zip(*(astuple(fit.threshold(item)) for item in line), strict=True)
        axes.plot(
            x, value, look["linestyle"] if len(x) > 1 else "_", color=colour, label=label or "model", ms=30
        )
        axes.fill_between(x, low, high, color=colour, alpha=0.15, lw=0)
        for item in fit.conditions:
            on_line = ({along: ""} | item.condition) in line
            if on_line and item.measured and math.isfinite(item.measured.high - item.measured.low):
                at, found = item.condition.get(along, ""), item.measured
                bar = [found.low, found.value, found.high]
                axes.plot([at] * 3, bar, marker=look["marker"], markevery=[1], color=colour, ms=5, lw=1)
    axes.set_xlabel(labels.field(along).with_unit)


def thresholds_figure(fit: ModelFit, labels: Labels) -> Figure:
    with figure() as (drawing, axes):
        draw_thresholds(axes, fit, labels)
        axes.set_ylabel(f"Threshold ({fit.unit})")
        drawing.legend(loc="outside right upper", markerscale=0.5)  # a line of one point is a wide dash
    return drawing


def draw_answers(axes: Any, counts: ConditionCounts, scale: Levels | None = None) -> None:
    """A dot for each level. Where levels are many or seldom played, neighbours share one."""
    total = counts.correct + counts.wrong
    played = total > 0
    total, correct, levels = total[played], counts.correct[played], counts.levels[played]
    group = np.arange(len(total))
    if len(total) > MOST_DOTS or total.min() < min(LEAST_TRIALS_IN_A_DOT, total.max()):
        dots = np.clip(total.sum() // (2 * LEAST_TRIALS_IN_A_DOT), 2, MOST_DOTS // 2)
        group = np.unique(dots * (np.cumsum(total) - total / 2) // total.sum(), return_inverse=True)[1]
    size = np.bincount(group, total)
    place = np.bincount(group, total * (scale.to_axis(levels) if scale else levels)) / size
    level, share = scale.from_axis(place) if scale else place, np.bincount(group, correct) / size
    axes.scatter(level, share, 12 + 55 * size / size.max(), COLOURS[1], zorder=3, clip_on=False)


def curves_figure(fit: ModelFit, labels: Labels) -> Figure:
    """The answers against the fitted curve, in the conditions that were tested most."""
    tested = sorted(fit.tally, key=lambda counts: -(counts.correct + counts.wrong).sum())[:MOST_CURVES]
    lowest, highest = fit.levels[[0, -1]]
    margin = (highest - lowest) / 12
    with panels(len(tested), row_in=1.6, sharey=True) as (drawing, grid):
        for axes, counts in zip(grid, tested, strict=True):
            draw_answers(axes, counts)
            x = np.linspace(counts.levels[0] - margin, counts.levels[-1] + margin, 100).clip(lowest, highest)
            axes.plot(x, fit.posterior.curve(counts.condition, x))
            title = (
                f"{labels.condition(counts.condition)} ({(counts.correct + counts.wrong).sum():.0f} trials)"
            )
            axes.set_title(panel_title(title))
        drawing.supxlabel(f"Level ({fit.unit})")
        drawing.supylabel("Proportion correct")
    return drawing


def add_course(
    page: Page, fit: ModelFit, labels: Labels, truth: Mapping[str, float] | None, whose: str = ""
) -> None:
    counts, history = fit.history
    numbers: dict[str, list] = {name: [] for name in ("parameter", "trials", "value", "relative_posterior")}
    with panels(len(history), row_in=1.4, most_columns=2) as (drawing, grid):
        for axes, (name, posterior) in zip(grid, history.items(), strict=True):
            parameter, relative = fit.model.parameters[name], posterior / posterior.max(axis=0)
            shading = axes.contourf(counts, parameter.grid, relative, SHADES, cmap="Blues")
            ticks = parameter.grid[:: -(-len(parameter.grid) // 4)]
            axes.set_yticks(ticks, [cell(value) for value in parameter.value(ticks).round(9)])
            axes.set_title(labels.estimate(name).with_unit)
            axes.grid(False)
            if truth and name in truth:
                axes.axhline(parameter.steps(truth[name]), color=COLOURS[4], ls="--", lw=1.3)
            columns = [name] * relative.size, *np.meshgrid(counts, parameter.value(parameter.grid)), relative
            for cells, column in zip(numbers.values(), columns, strict=True):
                cells += np.ravel(column).tolist()
        drawing.supxlabel("Counted trials")
        drawing.colorbar(shading, ax=grid, label="Relative probability", shrink=0.8, aspect=25)
    caption = f"How likely each parameter's values were as the trials came in{whose}."
    if truth:
        caption += " Dashed: the truth."
    page.figure(drawing, caption, "course of the estimates", numbers)


def stimuli_figure(trials: Sequence[AnsweredTrial], unit: str, words: Labels) -> Figure:
    labels = np.array([words.condition(as_heard(item.trial.condition)) for item in trials])
    number, level = np.arange(1, len(trials) + 1), np.array([item.trial.level for item in trials])
    right = np.array([item.response.correct is not False for item in trials])
    names = sorted(set(labels))  # so a left ear is blue and a right one red, as in an audiogram
    with figure(height_in=2.8 + 0.04 * min(len(names), 24)) as (drawing, axes):
        for index, name in enumerate(names):
            colour, marker = COLOURS[index % len(COLOURS)], series(index)["marker"]
            for answered, face, label in ((right, colour, name), (~right, "white", None)):
                shown = (labels == name) & answered
                axes.plot(
                    number[shown], level[shown], marker, ms=3, mew=0.6, mec=colour, mfc=face, label=label
                )
        axes.set(xlabel="Trials", ylabel=f"Level ({unit})")
        if len(names) <= 24:
            drawing.legend(
                loc="outside lower center",
                ncols=max(min(105 // (max(map(len, names)) + 6), 7), 1),
                labelcolor=MUTED,
                markerscale=1.6,
                columnspacing=1,
            )
    return drawing
