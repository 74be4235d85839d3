"""The report's sections on ratings, identification, matching, adjustment, same/different and ABX."""

from collections.abc import Mapping, Sequence

import numpy as np

from hearsteer.analysis.rows import as_columns
from hearsteer.io.page.page import Page
from hearsteer.io.page.plots import COLOURS, figure, panel_title, panels, series
from hearsteer.report.estimate_table import add_estimates
from hearsteer.report.threshold_sections import (
    MOST_PANELS,
    add_by_condition,
    add_points,
    add_tracks,
    condition_panels,
    left_out,
    scale_levels,
)
from runner.estimators.by_level import ByLevel
from runner.estimators.equality import EqualityEstimator
from runner.estimators.labelling import LabellingEstimator
from runner.inference.direct.confusions import Confusions
from runner.study.estimator import Fit, Sitting
from runner.study.study import Study
from runner.tasks.adjustment import ACCEPT
from runner.tasks.identification import LEVEL
from runner.trial import AnsweredTrial, Condition

MOST_MATRICES = 12
Truth = Mapping[str, float] | None


def add_by_level(page: Page, study: Study, fit: Fit, trials: Sequence[AnsweredTrial], truth: Truth) -> None:
    """The estimates, their course over the levels and conditions, and any confusions."""
    add_estimates(page, study, fit, truth)
    estimator, sittings = study.estimator, [Sitting(study, trials)]
    assert isinstance(estimator, ByLevel)
    (quantity,) = estimator.quantities()
    points, has_levels = [], len(set(study.procedure.fixed_levels)) > 1
    for name, (first, *_) in estimator.grouped(quantity, sittings).items():
        if name in fit.estimates:
            level: Condition = {"level": first.trial.level} if has_levels else {}
            points.append((level | estimator.telling(first.trial.condition), fit.estimates[name]))
    # Drawn at its lower bound, the d' of a perfect score would look like the worst.
    add_points(page, study, quantity, points, quantity.replace("_", "-"), at_limit=False)
    matrices = estimator.fit(sittings).confusions
    if matrices and len(matrices[0].labels) == 2:
        _add_pairs(page, study, matrices)
    else:
        for matrix in matrices[:MOST_MATRICES]:
            _add_matrix(page, study, matrix)
        if len(matrices) > MOST_MATRICES:
            page.text(f"Only the first {MOST_MATRICES} matrices are drawn. The export has every answer.")


def _where(study: Study, matrix: Confusions) -> str:
    return study.labels.estimate(matrix.name).text.partition(", ")[2]


def _add_pairs(page: Page, study: Study, matrices: Sequence[Confusions]) -> None:
    labels = matrices[0].labels
    page.table(
        ["Condition", *(f"{right} → {given}" for right in labels for given in labels)],
        [[_where(study, item) or "all trials", *item.counts.ravel().tolist()] for item in matrices],
        "How often each right answer (before the arrow) met each given one.",
    )


def _add_matrix(page: Page, study: Study, matrix: Confusions) -> None:
    labels, counts = matrix.labels, matrix.counts
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    with figure(narrow=len(labels) <= 8, height_in=3 if len(labels) <= 8 else 6) as (drawing, axes):
        axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), count in np.ndenumerate(counts):
            if count:
                colour = "white" if shares[row, column] > 0.6 else "black"
                axes.text(column + 0.5, row + 0.5, str(count), ha="center", va="center", color=colour)
        middles = np.arange(len(labels)) + 0.5
        axes.set_xticks(middles, labels, rotation=90 if max(map(len, labels)) > 4 else 0)
        axes.set_yticks(middles, labels)
        axes.set(xlabel="Answered", ylabel="Played", ylim=(len(labels), 0), aspect="equal")
        axes.grid(False)
    numbers: dict[str, list] = {
        "played": [label for label in labels for _ in labels],
        "answered": list(labels) * len(labels),
        "count": counts.ravel().tolist(),
    }
    where = _where(study, matrix)
    caption = f"The confusion matrix{f' ({where})' if where else ''}, shaded by each row's shares."
    page.figure(drawing, caption, "confusions", numbers=numbers)


def add_labelling(page: Page, study: Study, fit: Fit, trials: Sequence[AnsweredTrial], truth: Truth) -> None:
    """The boundaries, and each name's share of the answers along the continuum."""
    add_estimates(page, study, fit, truth)
    estimator = study.estimator
    assert isinstance(estimator, LabellingEstimator)
    groups, task = estimator.grouped([item for item in trials if item.trial.counted]), estimator.task
    if not groups:
        return
    rows, count = [], min(len(groups), MOST_PANELS)
    with panels(count, row_in=2.1, narrow=count == 1, sharey=True) as (drawing, grid):
        for axes, (words, own) in zip(grid, groups.items(), strict=False):
            steps, index, totals = np.unique(
                [estimator.step_of(item.trial) for item in own], return_inverse=True, return_counts=True
            )
            for button, label in zip(task.buttons, task.labels, strict=True):
                shares = np.bincount(index, [item.response.answer == button for item in own]) / totals
                axes.plot(steps, shares, label=label, ms=3.5, **series(button - 1))
                rows += [
                    {"condition": words, "answer": label, "step": step, "trials": total, "share": share}
                    for step, total, share in zip(
                        steps.tolist(), totals.tolist(), shares.tolist(), strict=True
                    )
                ]
            axes.set(title=panel_title(words), ylim=(-0.04, 1.04))
            if task.continuum == LEVEL:
                scale_levels(axes, study, "x")
        along = study.labels.field(task.continuum).with_unit
        drawing.supxlabel(f"Level ({study.levels.unit})" if task.continuum == LEVEL else along)
        drawing.supylabel("Share of the answers")
        drawing.legend(
            *grid[0].get_legend_handles_labels(), loc="outside upper center", ncols=3 * min(count, 2)
        )
    page.figure(drawing, f"How often each name was given.{left_out(groups)}", "labelling", as_columns(rows))


def add_equality(page: Page, study: Study, fit: Fit, trials: Sequence[AnsweredTrial], truth: Truth) -> None:
    """The points of equality, the choices that they rest on, and any tracks."""
    add_estimates(page, study, fit, truth)
    add_by_condition(page, study, fit.estimates, "point_of_equality", "points of equality")
    estimator, levels = study.estimator, study.levels
    assert isinstance(estimator, EqualityEstimator)
    if not (groups := _by_condition(study, trials)):
        return
    conditions = [condition for condition, _ in groups]
    with condition_panels(study, conditions) as (drawing, grid):
        for axes, (_, own) in zip(grid, groups, strict=False):
            played, index, counts = np.unique(
                [item.trial.level for item in own], return_inverse=True, return_counts=True
            )
            chosen = np.bincount(index, [item.response.is_positive for item in own]) / counts
            axes.scatter(played, chosen, 4 + 60 * counts / counts.max(), color=COLOURS[0], alpha=0.6, lw=0)
            places, found = levels.to_axis(played), estimator.fit_condition(own)
            along = np.linspace(places[0], places[-1], 100)
            curve = found.at(along) if levels.sign > 0 else 1 - found.at(along)
            axes.plot(levels.from_axis(along), curve, color=COLOURS[0])
            axes.axvline(float(levels.from_axis(found.point.value)), color=COLOURS[1], ls="--", lw=0.9)
            scale_levels(axes, study, "x")
        drawing.supxlabel(f"Level of the variable sound ({levels.unit})")
        drawing.supylabel("Proportion chosen")
    caption = "Choices of the variable sound, and the fitted logistic. Dashed: the point of equality."
    page.figure(drawing, caption + left_out(conditions), "equality")
    if fit.tracks:
        add_tracks(page, study, fit.tracks, trials, open_marks="the standard was chosen")


def add_settings(page: Page, study: Study, fit: Fit, trials: Sequence[AnsweredTrial], truth: Truth) -> None:
    """The mean settings, and the way that the listener took to each."""
    add_estimates(page, study, fit, truth)
    add_by_condition(page, study, fit.estimates, "setting", "mean settings")
    if not (groups := _by_condition(study, trials)):
        return
    conditions = [condition for condition, _ in groups]
    with condition_panels(study, conditions) as (drawing, grid):
        for axes, (_, own) in zip(grid, groups, strict=False):
            ways: list[list[AnsweredTrial]] = []
            for item in own:
                last = ways[-1][-1] if ways else None
                if last is None or last.trial.track != item.trial.track or last.response.answer == ACCEPT:
                    ways.append([])
                ways[-1].append(item)
            for way in ways:
                heard = [item.trial.level for item in way]
                axes.plot(range(1, len(way) + 1), heard, color=COLOURS[0], lw=0.7, alpha=0.6)
                if way[-1].response.answer == ACCEPT:
                    axes.plot(len(way), heard[-1], "o", color=COLOURS[1], ms=4)
            scale_levels(axes, study, "y")
        drawing.supxlabel("Hearing within the setting")
        drawing.supylabel(f"Level ({study.levels.unit})")
    caption = "The way to each setting. A dot marks where it was accepted."
    page.figure(drawing, caption + left_out(conditions), "settings")


def _by_condition(
    study: Study, trials: Sequence[AnsweredTrial]
) -> list[tuple[Condition, list[AnsweredTrial]]]:
    counted = [item for item in trials if item.trial.counted]
    groups = ((one, [item for item in counted if item.trial.condition == one]) for one in study.conditions)
    return [(condition, own) for condition, own in groups if own]
