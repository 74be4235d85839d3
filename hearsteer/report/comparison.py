"""Several runs side by side, as in figures 2 to 6 of Dietze et al. (2024)."""

import dataclasses
import itertools
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from msgspec.structs import asdict

from hearsteer.analysis.gathered import Gathered
from hearsteer.analysis.gathering import doubts_about
from hearsteer.analysis.retests import Retests
from hearsteer.analysis.rows import as_columns
from hearsteer.io.page.numbers import cell, span
from hearsteer.io.page.page import Page
from hearsteer.io.page.plots import COLOURS, MUTED, figure, panels, series
from hearsteer.report import figures
from runner.inference.estimates import Estimate
from runner.inference.fits.model_fit import ModelFit
from runner.inference.model.parameters import Parameter
from runner.inference.people.days import BETWEEN_DAYS
from runner.progress import progress
from runner.study.estimator import Fit, Sitting
from runner.study.labels import Labels

MOST_PANELS = 12
MOST_HISTORIES = 2


@dataclass(frozen=True)
class Run:
    listener: str
    procedure: str  # the name of the study that it was measured with
    answers: Gathered


@dataclass(frozen=True)
class Pooled:
    """One listener's runs of one study."""

    listener: str
    procedure: str
    answers: Gathered

    @cached_property
    def fit(self) -> Fit:
        return self.answers.fit()

    @property
    def whole(self) -> ModelFit:
        assert self.fit.model_fit
        return self.fit.model_fit

    @cached_property
    def sittings(self) -> list[Fit]:
        """Each run, or each set of staircases, if there are several."""
        answers, sittings = self.answers, self.answers.sittings
        if len(answers.runs) == len(sittings):
            sittings = [
                Sitting(sitting.study, trials)
                for (log, part), sitting in zip(answers.runs, sittings, strict=True)
                for trials in log.studies[part].procedure.repetitions(sitting.study, sitting.trials)
            ]
        sittings = [sitting for sitting in sittings if sitting.counted]
        return [answers.study.estimator.fit([sitting]) for sitting in sittings] if len(sittings) > 1 else []

    @property
    def labels(self) -> Labels:
        return self.answers.study.labels

    @property
    def label(self) -> str:
        return f"{self.listener}, {self.procedure}".removeprefix(", ")


def add_comparison(page: Page, runs: Sequence[Run], retests: Retests) -> None:
    page.heading("Runs compared")
    by_key: dict[tuple[str, str], list[Gathered]] = {}
    for run in runs:
        by_key.setdefault((run.listener, run.procedure), []).append(run.answers)
    groups = []
    for (listener, procedure), own in progress(sorted(by_key.items()), label="Fitting"):
        groups.append(group := Pooled(listener, procedure, retests.applied_to(_pool(own))))
        for text in [*doubts_about(group.answers), *(item.text for item in group.fit.findings)]:
            page.warning(f"{group.label}: {text}")
    parameters = groups[0].whole.model.parameters
    page.table(
        [
            "Listener",
            "Study",
            "Counted trials",
            *(groups[0].labels.estimate(name).with_unit for name in parameters),
        ],
        [
            [group.listener, group.procedure, len(group.whole.trials)]
            + [f"{cell(item.value)} ({span(item.low, item.high)})" for item in group.whole.estimates.values()]
            for group in groups
        ],
        "Posterior means and 95 % intervals, from all of a listener's runs of a study.",
    )
    changes = [(group, found) for group in groups if (found := group.fit.habits.get(BETWEEN_DAYS))]
    if changes:
        unit = groups[0].answers.study.estimator.quantity(BETWEEN_DAYS).unit
        page.table(
            ["Listener", "Study", f"SD between days ({unit})", "95 % interval"],
            [[group.listener, group.procedure, sd.value, span(sd.low, sd.high)] for group, sd in changes],
            "How much all thresholds shift from day to day. The intervals above allow for it.",
        )
    shown = groups[:MOST_PANELS]
    first = f" The first {MOST_PANELS} rows of the table are shown." if len(groups) > MOST_PANELS else ""
    page.figure(
        _thresholds(shown), f"Thresholds for 79.4 % correct: the model (lines) and the answers (dots).{first}"
    )
    page.figure(
        _sittings(shown),
        f"Each run or set of staircases in order (small dots), and all together (diamonds).{first}",
        "runs",
        _numbers(shown, with_runs=True),
    )
    procedures = list(dict.fromkeys(group.procedure for group in groups))
    for pair in itertools.islice(itertools.combinations(procedures, 2), 3):
        by_listener = [
            {item.listener: item.whole for item in groups if item.procedure == name} for name in pair
        ]
        if both := sorted(by_listener[0].keys() & by_listener[1].keys()):
            pairs = [(by_listener[0][name], by_listener[1][name]) for name in both]
            page.figure(
                _agreement(pairs, pair, groups[0].labels),
                "One study's estimates against the other's. Each dot is a listener.",
                "agreement",
                _numbers([item for item in groups if item.procedure in pair and item.listener in both]),
            )
    page.figure(
        _precision(shown, procedures), f"Precision as the trials came in, a line for each listener.{first}"
    )
    for group in shown[:MOST_HISTORIES]:
        figures.add_course(page, group.whole, group.labels, None, f", for {group.label}")


def _pool(runs: Sequence[Gathered]) -> Gathered:
    """They must have been gathered for one study."""
    return dataclasses.replace(
        runs[0],
        sittings=[sitting for run in runs for sitting in run.sittings],
        runs=[logged for run in runs for logged in run.runs],
    )


def _numbers(groups: Sequence[Pooled], with_runs: bool = False) -> dict[str, list]:
    return as_columns(
        [
            {"listener": group.listener, "study": group.procedure, "run": run or "all", "parameter": name}
            | asdict(item)
            for group in groups
            for run, fit in enumerate([group.fit, *(group.sittings if with_runs else ())])
            for name, item in fit.estimates.items()
        ]
    )


def _in_steps(parameter: Parameter, estimates: Sequence[Estimate]) -> tuple[Any, Any]:
    """Values and error bars. An open side is drawn as far as the estimate was sought."""
    value, low, high = parameter.steps([(e.value, e.low, e.high) for e in estimates]).clip(*parameter.reach).T
    return value, [value - low, high - value]


def _label_in_units(axis: Any, parameter: Parameter) -> None:
    axis.get_major_locator().set_params(nbins=2, integer=True)
    axis.set_major_formatter(lambda steps, _: cell(float(parameter.value(steps).round(9))))


def _thresholds(groups: Sequence[Pooled]) -> Figure:
    with panels(len(groups), most_columns=2 if len(groups) == 4 else 3, sharey=True) as (drawing, grid):
        for axes, group in zip(grid, progress(groups, label="Drawing"), strict=True):
            figures.draw_thresholds(axes, group.whole, group.labels)
            axes.set_title(textwrap.fill(group.label, 34))
            axes.set_xlabel(textwrap.fill(axes.get_xlabel(), 30))
        grid[0].legend()
        drawing.supylabel(f"Threshold ({groups[0].whole.unit})")
    return drawing


def _sittings(groups: Sequence[Pooled]) -> Figure:
    parameters = groups[0].whole.model.parameters
    height_in = 1 + 0.35 * len(groups)
    with figure(1, len(parameters), height_in=height_in, sharey=True, squeeze=False) as (drawing, grid):
        for axes, (name, parameter) in zip(grid.flat, parameters.items(), strict=True):
            value, bars = _in_steps(parameter, [group.whole.estimates[name] for group in groups])
            axes.errorbar(value, np.arange(len(groups)) - 0.25, xerr=bars, fmt="D", ms=5, lw=1.2)
            for row, group in enumerate(groups):
                values = parameter.steps([sitting.estimates[name].value for sitting in group.sittings])
                axes.plot(
                    values, row + np.linspace(0, 0.45, len(values)), ".-", color=COLOURS[1], lw=0.6, ms=4
                )
            axes.set_title(textwrap.fill(groups[0].labels.estimate(name).with_unit, 17))
            _label_in_units(axes.xaxis, parameter)
        axes.set_yticks(range(len(groups)), [group.label for group in groups])
        axes.invert_yaxis()
    return drawing


def _agreement(pairs: Sequence[tuple[ModelFit, ModelFit]], names: Sequence[str], labels: Labels) -> Figure:
    parameters = pairs[0][0].model.parameters
    with figure(1, len(parameters), height_in=2.2, squeeze=False) as (drawing, grid):
        for axes, (name, parameter) in zip(grid.flat, parameters.items(), strict=True):
            (x, x_bars), (y, y_bars) = (
                _in_steps(parameter, [pair[side].estimates[name] for pair in pairs]) for side in (0, 1)
            )
            axes.errorbar(x, y, y_bars, x_bars, fmt="o", ms=4, lw=0.7)
            axes.axline((x[0], x[0]), slope=1, color=MUTED, ls="--", lw=0.8)
            axes.set_title(textwrap.fill(labels.estimate(name).with_unit, 17))
            _label_in_units(axes.xaxis, parameter)
            _label_in_units(axes.yaxis, parameter)
        drawing.supxlabel(names[0])
        drawing.supylabel(names[1])
    return drawing


def _precision(groups: Sequence[Pooled], procedures: list[str]) -> Figure:
    with figure() as (drawing, axes):
        lines = {}
        for group in progress(groups, label="Replaying"):
            counts, history = group.whole.history
            spreads = []
            for name in group.whole.model.settings.of_interest:
                grid, posterior = group.whole.model.parameters[name].grid, history[name]
                spreads.append(np.sqrt(np.maximum(grid**2 @ posterior - (grid @ posterior) ** 2, 0)))
            look = series(procedures.index(group.procedure)) | {"marker": None, "label": group.label}
            (lines[group.procedure],) = axes.plot(counts, np.mean(spreads, axis=0), **look, lw=1)
        axes.set(xlabel="Counted trials", ylabel="Mean posterior SD (steps)", ylim=(0, None))
        axes.legend(lines.values(), lines)
    return drawing
