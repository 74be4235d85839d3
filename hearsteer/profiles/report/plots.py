"""The figures of both reports on profiles."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hearsteer.audiograms.collection import Ears, mean_of_tested
from hearsteer.io.page.plots import COLOURS, INK, MARKERS, MUTED, figure, panels
from hearsteer.profiles.assignment import UNIDENTIFIED, UNIDENTIFIED_CODE, Assignment
from hearsteer.profiles.comparison.scores import MEASURES
from hearsteer.profiles.comparison.statistics import percentiles

Columns = Mapping[str, Sequence]
GREY = "#c3cad1"
_STANDARD_NAMES = ("Davies–Bouldin", "Calinski–Harabasz", "Silhouette")
NAMES = dict(
    zip(MEASURES, [*_STANDARD_NAMES, *(f"{name}, normalised" for name in _STANDARD_NAMES)], strict=True)
)


def rows_where(columns: Columns, **wanted: object) -> dict[str, NDArray]:
    keep = np.all([np.array(columns[name]) == value for name, value in wanted.items()], 0)
    return {name: np.array(values)[keep] for name, values in columns.items()}


def _classes(assignment: Assignment) -> Iterator[tuple[int, str, Any]]:
    """Those that occur, with their looks. The unidentified come first, to lie beneath the others."""
    # Seven colours, whose markers move on by one in each round, tell 49 classes apart.
    looks = ({"color": COLOURS[at % 7], "marker": MARKERS[(at + at // 7) % 7]} for at in itertools.count())
    special = {code: name for code, name in assignment.special.items() if code < UNIDENTIFIED_CODE}
    listed = [
        (UNIDENTIFIED_CODE, UNIDENTIFIED, {"color": GREY, "marker": "."}),
        *((code, name, {"color": MUTED, "marker": "+"}) for code, name in special.items()),
        *zip(itertools.count(), assignment.classes, looks, strict=False),
    ]
    return (item for item in listed if (assignment.codes == item[0]).any())


def _legend(axes: Any, **style: Any) -> None:
    if entries := len(axes.get_legend_handles_labels()[1]):
        axes.legend(
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            fontsize=7,
            ncols=math.ceil(entries / 13),
            handletextpad=0.3,
            columnspacing=0.5,
            **style,
        )


@contextlib.contextmanager
def _panels(assignments: Sequence[Assignment], **shared: Any) -> Iterator[tuple[Figure, list]]:
    with panels(len(assignments), row_in=2.4, most_columns=2, **shared) as (drawing, grid):
        for axes, assignment in zip(grid, assignments, strict=True):
            axes.set_title(assignment.title)
        yield drawing, grid


def mean_audiograms(assigned: Sequence[tuple[Ears, Assignment]]) -> Figure:
    with _panels([assignment for _, assignment in assigned], sharey=True) as (drawing, grid):
        for axes, (ears, assignment) in zip(grid, assigned, strict=True):
            frequencies = ears.audiograms.frequencies_hz
            levels = ears.at(frequencies.tolist())
            for code, name, look in _classes(assignment):
                members = levels[assignment.codes == code]
                usual = 2 * np.isfinite(members).sum(0) >= len(members)
                axes.plot(
                    frequencies[usual] / 1000,
                    mean_of_tested(members.T)[usual],
                    **look,
                    markersize=3.5,
                    label=name.removesuffix(" (no response)").removesuffix(" (lowest level heard)"),
                )
            axes.set_xscale("log", base=2)
            ticks = [hz / 1000 for hz in 125 * 2 ** np.arange(8) if frequencies[0] <= hz <= frequencies[-1]]
            axes.set_xticks(ticks, [f"{khz:g}" for khz in ticks])
            axes.set(ylim=(125, -15), xlabel="Frequency (kHz)")
            _legend(axes, handlelength=1.2)
        drawing.supylabel("Threshold (dB HL)")
    return drawing


def score_boxes(titles: Sequence[str], drawn: NDArray, scores: Columns) -> Figure:
    places = np.arange(len(titles))
    with figure(2, 3, height_in=1.8 + 0.4 * len(titles), sharey=True) as (drawing, grid):
        for axes, measure, values in zip(grid.flat, MEASURES, drawn.T, strict=True):
            rows = rows_where(scores, measure=measure)
            spans = np.array([percentiles(one, 2.5, 97.5) for one in values])
            axes.hlines(places, *spans.T, COLOURS[0], linewidth=1)
            axes.hlines(places, rows["q1"], rows["q3"], COLOURS[2], linewidth=6)
            axes.plot(rows["median"], places, "|", color=INK, markersize=10, label="median")
            partial = rows["identified_percent"] < 100
            axes.plot(
                rows["without_unidentified"][partial],
                places[partial],
                "o",
                color=COLOURS[1],
                fillstyle="none",
                label="without the unidentified",
            )
            axes.plot(rows["structureless"], places, "x", color=MUTED, label="structureless data")
            axes.set_title(NAMES[measure].replace(", ", ",\n"))
            axes.set_xlabel("lower is better" if "bouldin" in measure else "higher is better", color=MUTED)
        axes.set_yticks(places, [title.replace(" phenotypes", "") for title in titles])
        axes.set_ylim(len(titles) - 0.5, -0.5)
        drawing.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return drawing


def sweep(columns: Columns) -> Figure:
    with figure(1, 2, height_in=3) as (drawing, grid):
        for axes, measure in zip(grid, dict.fromkeys(columns["measure"]), strict=True):
            rows = rows_where(columns, measure=measure)
            axes.fill_between(rows["profiles"], rows["q1"], rows["q3"], alpha=0.25, linewidth=0)
            axes.plot(rows["profiles"], rows["median"], "o-", color=COLOURS[0], label="Gaussian mixture")
            axes.plot(
                rows["profiles"],
                rows["structureless"],
                "x--",
                color=MUTED,
                label="k-means, structureless data",
            )
            axes.set(title=NAMES[measure], xlabel="Number of profiles", ylabel="Score", ylim=(0, None))
        drawing.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return drawing


def contributions(columns: Columns) -> Figure:
    with figure(1, 2, height_in=2.4) as (drawing, grid):
        for number, axes in enumerate(grid, 1):
            rows = rows_where(columns, component=number)
            largest = np.argsort(rows["contribution_percent"])[-6:]
            axes.barh(rows["feature"][largest], rows["contribution_percent"][largest])
            axes.axvline(100 / len(rows["feature"]), color=COLOURS[1], linestyle="--")
            axes.set(
                title=f"PC{number}: {rows['variance_percent'][0]:.1f} % of the variance",
                xlabel="Contribution (%)",
            )
    return drawing


def maps(assignments: Sequence[Assignment], people: NDArray, x: Sequence, y: Sequence, name: str) -> Figure:
    across, up = np.array(x), np.array(y)
    with _panels(assignments, sharex=True, sharey=True) as (drawing, grid):
        for axes, assignment in zip(grid, assignments, strict=True):
            for code, label, look in _classes(assignment):
                these = assignment.codes[people] == code
                axes.plot(across[these], up[these], **look, ls="", markersize=2, label=label)
            _legend(axes, markerscale=2.5, handlelength=0.8)
        drawing.supxlabel(f"{name}1")
        drawing.supylabel(f"{name}2")
    return drawing
