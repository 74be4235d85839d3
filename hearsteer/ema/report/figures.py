"""Interval plots, and the check of counts."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from hearsteer.ema.model.design import Term
from hearsteer.ema.results.profiles import percentiles_of, profile
from hearsteer.ema.results.scopes import INDIVIDUAL, MEAN, Scope
from hearsteer.io.page.plots import COLOURS, MARKERS, MUTED, RULE, figure, panels
from hearsteer.io.page.plots import series as look_of

if TYPE_CHECKING:
    from pandas import DataFrame

SHOWN = (2.5, 25, 50, 75, 97.5)
TITLES = {MEAN: "Population mean", INDIVIDUAL: "Random individual"}
PEOPLE_PER_ROW = 20
MOST_NAMED = 12  # grades and series


def profile_figure(scopes: Sequence[Scope], attribute: str | None, by: Term) -> Figure:
    """One panel for each scope. The compared levels stand side by side."""
    with figure(1, len(scopes), sharey=True, squeeze=False) as (drawing, (sides,)):
        for scope, axes in zip(scopes, sides, strict=True):
            found = profile(scope, attribute, by)
            figures, observed = percentiles_of(found.draws, SHOWN), found.observed
            places, series, label = found.conditions, found.categories, ", ".join(by[:-1])
            if len(by) < 2 or not attribute:
                figures, observed, places, series = figures.mT, observed.T, series, places
                label = "".join(by[-1:])
            _intervals(axes, figures, observed, places, series)
            axes.set(title=TITLES.get(scope.kind, scope.participant), xlabel=label)
        for scope, axes in zip(scopes, sides, strict=True):
            if attribute:
                _thresholds(
                    axes,
                    np.median(scope.thresholds(attribute), axis=0),
                    scope.fit.data.attributes[attribute].levels,
                )
            else:
                axes.set_ylim(bottom=0)
        sides[0].set_ylabel(f"{attribute} ({scopes[0].fit.settings.link}s)" if attribute else "Probability")
        _legend(drawing, series)
    return drawing


def people_figure(people: Sequence[Scope], attribute: str | None, by: Term) -> Figure:
    """Each participant by one factor, with their own thresholds."""
    rows = math.ceil(len(people) / PEOPLE_PER_ROW)
    per_row = math.ceil(len(people) / rows)
    with figure(rows, 1, height_in=0.8 + 2.6 * rows, sharey=True, squeeze=False) as (drawing, grid):
        for row, (axes,) in enumerate(grid):
            part = people[row * per_row : (row + 1) * per_row]
            # A fresh scope for each, so that their draws are not all held at once.
            figures, observed, heights = [], [], []
            for scope in (Scope(one.fit, one.kind, one.person) for one in part):
                found = profile(scope, attribute, by)
                figures.append(percentiles_of(found.draws, SHOWN))
                observed.append(found.observed)
                if attribute:
                    heights.append(percentiles_of(scope.thresholds(attribute), (50,))[0])
            if attribute:
                x = np.repeat(np.arange(len(part)), len(heights[0]))
                axes.hlines(np.ravel(heights), x - 0.42, x + 0.42, color=MUTED, linewidth=0.6, zorder=1)
            names = [scope.participant for scope in part]
            _intervals(axes, np.concatenate(figures, axis=1), np.vstack(observed), names, found.categories)
            axes.set(xlim=(-0.5, per_row - 0.5), xlabel="Participant")
            axes.set_ylabel(f"{attribute} ({scope.fit.settings.link}s)" if attribute else "Probability")
            axes.grid(not attribute, axis="y")
        _legend(drawing, found.categories)
    return drawing


def counts_figure(check: "DataFrame") -> Figure:
    """One panel for each category among these rows of the counts table."""
    parts = list(check.groupby("category", sort=False))
    with panels(len(parts), row_in=2, most_columns=4) as (drawing, grid):
        for axes, (category, part) in zip(grid, parts, strict=True):
            places = np.arange(len(part))
            axes.bar(places, part["observed"], color=RULE, edgecolor=MUTED, linewidth=0.5)
            axes.vlines(places, part["low"], part["high"], color=COLOURS[0], linewidth=2)
            step = math.ceil(len(part) / MOST_NAMED)
            _name_places(axes, places[::step], list(part["grade"])[::step], 90 // min(len(parts), 4))
            axes.set(title=str(category), xlabel="Grade")
            axes.grid(False, axis="x")
        grid[0].set_ylabel("Ratings")
    return drawing


def _intervals(axes: Axes, figures: NDArray, observed: NDArray, places: list[str], series: list[str]) -> None:
    """`figures` is (SHOWN, places, series)."""
    step = min(0.7 / len(series), 0.25)
    x = (np.arange(len(places))[:, None] + step * (np.arange(len(series)) - (len(series) - 1) / 2)).ravel()
    colours = np.tile(np.resize(COLOURS, len(series)), len(places)).tolist()
    low, lower, median, upper, high = figures.reshape(len(SHOWN), -1)
    crowded = len(x) > 50
    axes.vlines(x, low, high, colors=colours, linewidth=0.8 if crowded else 1.1)
    axes.vlines(x, lower, upper, colors=colours, linewidth=1.8 if crowded else 3)
    faces = np.where(observed.ravel(), colours, "white")
    for index, name in enumerate(series):
        own = slice(index, None, len(series))
        look: dict[str, Any] = {"marker": MARKERS[index % len(MARKERS)], "label": name}
        axes.scatter(
            x[own], median[own], 7 if crowded else 22, faces[own], edgecolors=colours[own], zorder=3, **look
        )
    for place in np.flatnonzero(~observed.any(axis=1)).tolist():
        axes.text(
            place,
            0.03,
            "not rated",
            transform=axes.get_xaxis_transform(),
            rotation=90,
            ha="center",
            color=MUTED,
        )
    _name_places(axes, np.arange(len(places)), places, int(92 * axes.get_position().width))
    axes.set_xlim(-0.5, len(places) - 0.5)
    axes.grid(False, axis="x")


def _name_places(axes: Axes, places: NDArray, names: list[str], room: int) -> None:
    """`room` is the number of letters that fit along the axis."""
    names = [_short(name, 24) for name in names]
    if len(names) * (max(map(len, names)) + 1) > room:
        axes.set_xticks(places, names, rotation=40, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(places, names)


def _thresholds(axes: Axes, heights: NDArray, grades: tuple[str, ...]) -> None:
    """Lines at the thresholds in view, and the grades' names between them."""
    bottom, top = axes.get_ylim()
    margin = max(np.median(np.diff(heights)) if len(heights) > 1 else 1, 0.1) / 2
    if axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
        # Always show the thresholds on both sides, as they give the scale its meaning.
        below, above = heights[heights < bottom], heights[heights > top]
        bottom, top = below.max(initial=-np.inf), above.min(initial=np.inf)
        bottom = bottom - margin if len(below) else axes.get_ylim()[0]
        top = top + margin if len(above) else axes.get_ylim()[1]
    axes.hlines(heights, *axes.get_xlim(), color=MUTED, linewidth=0.6, linestyles="dashed", zorder=1)
    axes.set_ylim(bottom, top)
    axes.grid(False)
    edges = np.clip([bottom, *heights, top], bottom, top)
    for grade, low, high in zip(grades, edges, edges[1:], strict=False):
        if high - low > (top - bottom) / 25:
            axes.text(
                1.01,
                (low + high) / 2,
                _short(grade, 14),
                transform=axes.get_yaxis_transform(),
                va="center",
                color=MUTED,
            )


def _legend(drawing: Figure, series: list[str]) -> None:
    if 1 < len(series) <= MOST_NAMED:
        looks: list[dict[str, Any]] = [look_of(index) | {"linestyle": "-"} for index in range(len(series))]
        marks = [Line2D([], [], **look) for look in looks]
        drawing.legend(
            marks, [_short(name, 20) for name in series], loc="outside upper right", ncols=min(len(series), 5)
        )


def _short(name: str, letters: int) -> str:
    return name if len(name) <= letters else name[: letters - 1] + "…"
