"""The report's sections on staircases, and on psychometric functions that need no [model]."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence, Sized

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from msgspec.structs import asdict

from hearsteer.analysis.rows import as_columns
from hearsteer.io.page.page import Page
from hearsteer.io.page.plots import COLOURS, log_axis, panel_title, panels
from hearsteer.report.figures import draw_answers
from hearsteer.report.group_figures import one_listener_figure
from runner.inference.direct.tracks import TrackResult
from runner.inference.estimates import Estimate
from runner.inference.fits.curves import Curve
from runner.inference.tally import Tally
from runner.study.study import Study
from runner.trial import AnsweredTrial, Condition

MOST_PANELS = 18


def add_tracks(
    page: Page,
    study: Study,
    tracks: Sequence[TrackResult],
    answered: Sequence[AnsweredTrial],
    open_marks: str = "wrong answers",
) -> None:
    conditions = [item for item in study.conditions if any(track.condition == item for track in tracks)]
    with condition_panels(study, conditions) as (drawing, grid):
        for axes, condition in zip(grid, conditions, strict=False):
            for index, track in enumerate(track for track in tracks if track.condition == condition):
                own = [item for item in answered if item.trial.track == track.track and not item.trial.catch]
                levels = np.array([item.trial.level for item in own])
                wrong = np.array([not item.response.is_positive for item in own], bool)
                colour, number = COLOURS[index % len(COLOURS)], np.arange(1, len(own) + 1)
                axes.plot(number, levels, ".-", color=colour, lw=0.8, ms=4)
                axes.plot(number[wrong], levels[wrong], "o", color=colour, mfc="white", ms=4, mew=0.8)
                if track.threshold is not None:
                    axes.axhline(track.threshold, color=colour, ls="--", lw=0.9)
            scale_levels(axes, study, "y")
        drawing.supxlabel("Trial of the track")
        drawing.supylabel(f"Level ({study.levels.unit})")
    page.figure(
        drawing,
        f"The tracks. Open marks: {open_marks}. Dashed: each track's threshold." + left_out(conditions),
        "tracks",
    )
    page.table(
        ["Track", "Condition", "Trials", "Reversals", "Ended by", f"Threshold ({study.levels.unit})"],
        [
            (
                track.track,
                study.labels.condition(track.condition),
                track.trials,
                len(track.reversals),
                track.stop_reason or "unfinished",
                "none" if track.threshold is None else track.threshold,
            )
            for track in tracks
        ],
        "A track that was cut short, or that reversed at the lowest or the highest level, has no threshold.",
    )


def add_by_condition(
    page: Page, study: Study, estimates: Mapping[str, Estimate], quantity: str, figure_name: str
) -> None:
    """That quantity against the condition, if there are several."""
    names = [study.estimate_name(quantity, condition) for condition in study.conditions]
    found = [(study.labels.split(name)[1], estimates[name]) for name in names if name in estimates]
    add_points(page, study, quantity, found, figure_name)


def add_points(
    page: Page,
    study: Study,
    quantity: str,
    points: Sequence[tuple[Condition, Estimate]],
    figure_name: str,
    at_limit: bool = True,
) -> None:
    if len(points) > 1:
        conditions, estimates = zip(*points, strict=True)
        drawing = one_listener_figure(study, quantity, conditions, estimates, at_limit)
        numbers = as_columns([condition | asdict(item) for condition, item in points])
        what = study.labels.quantity(quantity).text
        caption = f"{what} by condition, with 95 % intervals."
        if any(item.is_bound for item in estimates):
            caption += " An open mark is a bound." if at_limit else " An open mark's interval is open."
        page.figure(drawing, caption, figure_name, numbers)


def add_curves(page: Page, study: Study, curves: Sequence[Curve]) -> None:
    curves, levels = [curve for curve in curves if len(curve.counts.levels) > 1], study.levels
    if not curves:
        return
    conditions = [curve.counts.condition for curve in curves]
    with condition_panels(study, conditions) as (drawing, grid):
        for axes, curve in zip(grid, curves, strict=False):
            draw_answers(axes, curve.counts, levels)
            places, width = levels.to_axis(curve.counts.levels), levels.to_axis(curve.width.value)
            along = levels.from_axis(np.linspace(places[0] - width / 4, places[-1] + width / 4, 100))
            axes.plot(along, curve.at(along))
            axes.set_ylim(-0.04, 1.04)
            scale_levels(axes, study, "x")
        drawing.supxlabel(f"Level ({levels.unit})")
        drawing.supylabel("Proportion correct" if study.task.alternatives > 1 else "Proportion heard")
    page.figure(
        drawing,
        "Answers (dots, sized by their number) and the fitted logistic." + left_out(conditions),
        "psychometric functions",
    )


def add_counts(page: Page, study: Study, tally: Tally) -> None:
    page.table(
        ["Condition", f"Level ({study.levels.unit})", "Trials", "Correct"],
        [
            (
                study.labels.condition(counts.condition),
                level,
                int(right + wrong),
                f"{100 * right / (right + wrong):.0f} %",
            )
            for counts in tally
            for level, right, wrong in zip(counts.levels, counts.correct, counts.wrong, strict=True)
        ],
    )


@contextlib.contextmanager
def condition_panels(study: Study, conditions: Sequence[Condition]) -> Iterator[tuple[Figure, list[Axes]]]:
    shown = conditions[:MOST_PANELS]
    row_in, columns = 2.1 if len(shown) <= 3 else 1.6, 2 if len(shown) == 4 else 3
    with panels(len(shown), row_in=row_in, most_columns=columns, sharey=True) as (drawing, grid):
        for axes, condition in zip(grid, shown, strict=True):
            axes.set_title(panel_title(study.labels.condition(condition)) if study.label(condition) else "")
        yield drawing, grid


def scale_levels(axes: Axes, study: Study, name: str) -> None:
    if study.levels.scale == "log":
        log_axis(axes, name)


def left_out(conditions: Sized) -> str:
    return f" Only the first {MOST_PANELS} conditions are drawn." if len(conditions) > MOST_PANELS else ""
