"""The report's section on loudness scaling."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hearsteer.io.page.page import Page
from hearsteer.io.page.plots import panels
from hearsteer.report.estimate_table import add_estimates
from runner.estimators.loudness import EXTRAPOLATED, LoudnessEstimator, level_names
from runner.inference.estimates import Estimate
from runner.inference.loudness.function import REPORTED_CU
from runner.inference.loudness.prior import Place
from runner.study.estimator import Fit, Sitting
from runner.study.study import Study
from runner.tasks.loudness import CATEGORIES
from runner.trial import AnsweredTrial

EAR_STYLES = {"right": ("#c0392b", "o", "-"), "left": ("#1f5fa8", "x", "--")}


def add_loudness(
    page: Page, study: Study, fit: Fit, trials: Sequence[AnsweredTrial], truth: Mapping[str, float] | None
) -> None:
    estimator = study.estimator
    assert isinstance(estimator, LoudnessEstimator)
    found = functions_at(estimator.places, fit.estimates)
    if not found:
        return
    rated, frequencies = estimator.rated(Sitting(study, trials)), sorted({hz for _, hz in found})
    with panels(len(frequencies), sharex=True, sharey=True) as (drawing, grid):
        for (ear, hz), estimates in found.items():
            axes = grid[frequencies.index(hz)]
            draw_function(axes, ear, estimates)
            levels, answers = rated[ear, hz]
            colour, marker, _ = EAR_STYLES[ear]
            axes.plot(levels, 5 * answers, marker, color=colour, markerfacecolor="none", markersize=3.5)
            axes.set(title=f"{hz:g} Hz" if levels.size else f"{hz:g} Hz, from its neighbours")
            axes.set(xlim=(-10, 130), ylim=(-3, 53), yticks=range(0, 51, 10))
            axes.tick_params(labelbottom=True)
        grid[0].legend(loc="upper left")
        drawing.supxlabel("Level (dB HL)", fontsize="medium")
        drawing.supylabel("Loudness (CU)", fontsize="medium")
    caption = (
        "Loudness growth in categorical units (CU), from 0 (not heard) to 50 (too loud), with 95 % "
        "intervals. Circles are the right ear's ratings, and crosses the left's. A bound has no line."
    )
    page.figure(drawing, caption, "loudness", function_numbers(found))

    beyond = {name for item in fit.findings if item.kind == EXTRAPOLATED for name in item.estimates}
    page.table(
        ["Ear", "Frequency (Hz)", *(f"{CATEGORIES[cu // 5].capitalize()}, {cu} CU" for cu in REPORTED_CU)],
        [
            [ear, f"{hz:g}", *(_cell(fit.estimates[name], name in beyond) for name in level_names((ear, hz)))]
            for ear, hz in found
        ],
        f"In dB HL; * is extrapolated. {fit.method} This is research, not a diagnosis.",
    )
    if truth:
        with page.fold("Beside the simulated listener's truth"):
            add_estimates(page, study, fit, truth)


def functions_at(places: Iterable[Place], estimates: Mapping[str, Estimate]) -> dict[Place, list[Estimate]]:
    """The levels of REPORTED_CU at those places that have them."""
    return {
        place: [estimates[name] for name in level_names(place)]
        for place in places
        if level_names(place)[0] in estimates
    }


def function_numbers(functions: Mapping[Place, Sequence[Estimate]]) -> dict[str, Sequence]:
    rows = [
        (*place, cu, item.value, item.low, item.high)
        for place, estimates in functions.items()
        for cu, item in zip(REPORTED_CU, estimates, strict=True)
    ]
    columns = ("ear", "frequency_hz", "loudness_cu", "level_db_hl", "low_db_hl", "high_db_hl")
    return dict(zip(columns, zip(*rows, strict=True), strict=True))


def draw_function(axes: Any, ear: str, estimates: Sequence[Estimate]) -> None:
    """From the levels of REPORTED_CU."""
    colour, _, line = EAR_STYLES[ear]
    values, lows, highs = np.transpose(
        [(np.nan,) * 3 if item.is_bound else (item.value, item.low, item.high) for item in estimates]
    )
    axes.plot(values, REPORTED_CU, line, color=colour, label=f"{ear} ear")
    axes.fill_betweenx(REPORTED_CU, lows, highs, color=colour, alpha=0.15, linewidth=0)


def _cell(item: Estimate, is_extrapolated: bool) -> str:
    if item.is_bound:
        return f"over {round(item.low)}"
    text = f"{round(item.value)}{'*' if is_extrapolated else ''} ({round(item.low)} to {round(item.high)})"
    return text.replace("-", "−")
