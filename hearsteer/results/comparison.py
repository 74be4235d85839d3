"""Several runs side by side, as in figures 2 to 6 of Dietze et al. (2024)."""

import dataclasses
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hearsteer.reporting.numbers import cell, span
from hearsteer.reporting.page import Page
from hearsteer.reporting.plots import COLOURS, MUTED, figure
from hearsteer.results import figures
from hearsteer.results.analysis import Analysis
from hearsteer.results.answers import Answers
from hearsteer.results.diagnostics import diagnose
from runner.inference.estimates import Estimate
from runner.inference.parameters import Parameter
from runner.procedures.staircase import Staircase
from runner.procedures.steered import Steered
from runner.progress import progress

MOST_PANELS = 12
MOST_HISTORIES = 2


@dataclass(frozen=True)
class Run:
    listener: str
    procedure: str  # the name of the study that it was measured with
    answers: Answers


@dataclass(frozen=True)
class Pooled:
    """One listener's runs of one study."""

    listener: str
    procedure: str
    whole: Analysis
    sittings: list[Analysis]  # each run, or each set of staircases

    @property
    def label(self) -> str:
        return f"{self.listener}, {self.procedure}".removeprefix(", ")


def add_comparison(page: Page, runs: Sequence[Run]) -> None:
    keys = sorted({(run.listener, run.procedure) for run in runs})
    groups = [
        _pool([run for run in runs if (run.listener, run.procedure) == key])
        for key in progress(keys, label="Fitting")
    ]
    parameters = groups[0].whole.model.parameters
    page.heading("Runs compared")
    for group in groups:
        for finding in diagnose(group.whole):
            page.warning(f"{group.label}: {finding.text}")
    page.table(
        ["Listener", "Study", "Counted trials", *parameters],
        [
            [group.listener, group.procedure, len(group.whole.answers.trials)]
            + [f"{cell(item.value)} ({span(item.low, item.high)})" for item in group.whole.estimates.values()]
            for group in groups
        ],
        "Posterior means and 95 % intervals, from all of a listener's runs of a study.",
    )
    shown = groups[:MOST_PANELS]
    first = f" The first {MOST_PANELS} rows of the table are shown." * (len(groups) > MOST_PANELS)
    page.figure(
        _thresholds(shown), f"Thresholds for 79.4 % correct: the model (lines) and the answers (dots).{first}"
    )
    page.figure(
        _sittings(shown),
        f"Each run or set of staircases in order (small dots), and all together (diamonds).{first}",
    )
    procedures = list(dict.fromkeys(group.procedure for group in groups))
    for pair in itertools.islice(itertools.combinations(procedures, 2), 3):
        by_listener = [
            {item.listener: item.whole for item in groups if item.procedure == name} for name in pair
        ]
        if both := sorted(by_listener[0].keys() & by_listener[1].keys()):
            pairs = [(by_listener[0][name], by_listener[1][name]) for name in both]
            page.figure(
                _agreement(pairs, pair), "One study's estimates against the other's. Each dot is a listener."
            )
    page.figure(_precision(groups, procedures), "Precision as the trials came in. Each line is a listener.")
    steered = [group for group in groups if _is_steered(group.whole.answers)]
    for group in steered[:MOST_HISTORIES]:
        page.figure(
            figures.likelihood_figure(group.whole, None), f"The likelihood over trials for {group.label}."
        )


def pool(parts: Sequence[Answers]) -> Answers:
    trials, logs = (
        [item for part in parts for item in part.trials],
        [log for part in parts for log in part.logs],
    )
    return dataclasses.replace(parts[0], trials=trials, logs=logs)


def _is_steered(answers: Answers) -> bool:
    return any(isinstance(study.procedure, Steered) for log in answers.logs for study in log.studies)


def _pool(runs: Sequence[Run]) -> Pooled:
    whole = Analysis(pool([run.answers for run in runs]))
    sittings = [sitting for run in runs for sitting in _sets(run.answers)]
    analyses = [Analysis(sitting) for sitting in sittings] if len(sittings) > 1 else []
    return Pooled(runs[0].listener, runs[0].procedure, whole, analyses)


def _sets(answers: Answers) -> list[Answers]:
    """A run of staircases falls into sets, each of which holds every condition once."""
    studies = [study for log in answers.logs for study in log.studies]
    if len(studies) != 1 or not isinstance(studies[0].procedure, Staircase):
        return [answers]
    trials = [item.presented.trial for item in answers.logs[0].outcomes if item.void is None]
    sets = [(trial.block - 1) // len(studies[0].conditions) for trial in trials if trial.counted]
    if len(sets) != len(answers.trials):  # some were excluded
        return [answers]
    return [
        dataclasses.replace(answers, trials=list(itertools.compress(answers.trials, np.equal(sets, number))))
        for number in sorted(set(sets))
    ]


def _in_steps(parameter: Parameter, estimates: Sequence[Estimate]) -> tuple[Any, Any]:
    """Values and error bars. An open side is drawn as far as the estimate was sought."""
    value, low, high = parameter.steps([(e.value, e.low, e.high) for e in estimates]).clip(*parameter.reach).T
    return value, [value - low, high - value]


def _label_in_units(axis: Any, parameter: Parameter) -> None:
    axis.get_major_locator().set_params(nbins=4, integer=True)
    axis.set_major_formatter(lambda steps, _: cell(float(parameter.value(steps).round(9))))


def _thresholds(groups: Sequence[Pooled]) -> Figure:
    columns = min(len(groups), 3 if len(groups) != 4 else 2)
    rows = -(-len(groups) // columns)
    with figure(rows, columns, height_in=0.5 + 2.3 * rows, sharey=True, squeeze=False) as (drawing, grid):
        for axes, group in zip(grid.flat, groups, strict=False):
            figures.draw_thresholds(axes, group.whole)
            axes.set_title(group.label, fontsize=9)
        for axes in grid.flat[len(groups) :]:
            axes.remove()
        grid[0, 0].legend(fontsize=8)
        drawing.supylabel(f"Threshold ({groups[0].whole.study.levels.unit})", fontsize=9.5)
    return drawing


def _sittings(groups: Sequence[Pooled]) -> Figure:
    parameters = groups[0].whole.model.parameters
    height_in = 1 + 0.5 * len(groups)
    with figure(1, len(parameters), height_in=height_in, sharey=True, squeeze=False) as (drawing, grid):
        for axes, (name, parameter) in zip(grid.flat, parameters.items(), strict=True):
            value, bars = _in_steps(parameter, [group.whole.estimates[name] for group in groups])
            axes.errorbar(value, np.arange(len(groups)) - 0.25, xerr=bars, fmt="D", ms=5, lw=1.2)
            for row, group in enumerate(groups):
                values = parameter.steps([sitting.estimates[name].value for sitting in group.sittings])
                axes.plot(
                    values, row + np.linspace(0, 0.45, len(values)), ".-", color=COLOURS[1], lw=0.6, ms=4
                )
            axes.set_title(name)
            _label_in_units(axes.xaxis, parameter)
        axes.set_yticks(range(len(groups)), [group.label for group in groups])
        axes.invert_yaxis()
    return drawing


def _agreement(pairs: Sequence[tuple[Analysis, Analysis]], names: Sequence[str]) -> Figure:
    parameters = pairs[0][0].model.parameters
    with figure(1, len(parameters), height_in=2.6, squeeze=False) as (drawing, grid):
        for axes, (name, parameter) in zip(grid.flat, parameters.items(), strict=True):
            (x, x_bars), (y, y_bars) = (
                _in_steps(parameter, [pair[side].estimates[name] for pair in pairs]) for side in (0, 1)
            )
            axes.errorbar(x, y, y_bars, x_bars, fmt="o", ms=4, lw=0.7)
            axes.axline((x[0], x[0]), slope=1, color=MUTED, ls="--", lw=0.8)
            axes.set_title(name)
            _label_in_units(axes.xaxis, parameter)
            _label_in_units(axes.yaxis, parameter)
        drawing.supxlabel(names[0], fontsize=9.5)
        drawing.supylabel(names[1], fontsize=9.5)
    return drawing


def _precision(groups: Sequence[Pooled], procedures: list[str]) -> Figure:
    with figure() as (drawing, axes):
        lines = {}
        for group in groups:
            counts, history = group.whole.history
            spreads = []
            for name in group.whole.model.settings.of_interest:
                grid, posterior = group.whole.model.parameters[name].grid, history[name]
                spreads.append(np.sqrt(np.maximum(grid**2 @ posterior - (grid @ posterior) ** 2, 0)))
            colour = COLOURS[procedures.index(group.procedure) % len(COLOURS)]
            (lines[group.procedure],) = axes.plot(counts, np.mean(spreads, axis=0), color=colour, lw=1)
        axes.set(xlabel="Counted trials", ylabel="Mean posterior SD (steps)", ylim=(0, None))
        axes.legend(lines.values(), lines)
    return drawing
