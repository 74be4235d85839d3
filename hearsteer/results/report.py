"""The HTML report of one listener's trials."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from hearsteer.reporting.numbers import span
from hearsteer.reporting.page import Page
from hearsteer.results import figures
from hearsteer.results.analysis import Analysis
from hearsteer.results.answers import gather, is_log, open_log
from hearsteer.results.summary import estimate_table
from runner.log.reader import Log
from runner.plugins import is_built_in
from runner.study import Study
from runner.trial import describe

KIND_WARNINGS = {
    "simulated": "These answers come from a simulated listener.",
    "uncalibrated": "The sound was not calibrated, so this is no measurement.",
}


def write_report(files: Sequence[Path], out: Path, study: Study | None = None) -> None:
    sources = [open_log(path) if is_log(path) else path for path in files]
    logs = [item for item in sources if isinstance(item, Log)]
    if len(logs) == len(sources) and not any(_can_fit(log, study) for log in logs):
        page = _page(logs, ", ".join(sorted({log.header.listener for log in logs})), logs[0].studies[0])
        for log in logs:
            _add_as_logged(page, log)
    else:
        answers = gather(sources, study)
        page = _page(answers.logs, next(iter(answers.listeners), files[0].name), answers.study)
        _add_analysis(page, Analysis(answers))
    _add_records(page, logs)
    page.save(out)


def _can_fit(log: Log, study: Study | None) -> bool:
    """A lab's own model is at hand only through a study that the user names."""
    settings = [item.model_settings for item in log.studies]
    has_model = (
        study.model_settings if study else any(item and is_built_in(item.function) for item in settings)
    )
    return bool(has_model) and any(
        item.presented.trial.counted and item.void is None for item in log.outcomes
    )


def _page(logs: list[Log], listener: str, study: Study) -> Page:
    page = Page(f"Listener {listener}", f"{study.name}: {study.description}".removesuffix(": "))
    for kind in sorted({log.header.kind for log in logs} & KIND_WARNINGS.keys()):
        page.warning(KIND_WARNINGS[kind])
    for log in logs:
        for warning in log.warnings:
            page.warning(warning)
        if not log.finished:
            page.warning(f"The run in {log.path.name} is unfinished.")
    return page


def _add_analysis(page: Page, analysis: Analysis) -> None:
    trials, logs, unit = analysis.answers.trials, analysis.answers.logs, analysis.study.levels.unit
    truth = logs[0].header.truth if len(logs) == 1 else None
    lapse = analysis.lapse
    page.facts(
        {
            "Counted trials": len(trials),
            "Correct": f"{sum(trial.correct for trial in trials) / len(trials):.0%}",
            "Lapse rate": f"{lapse.value:.1%} ({lapse.low:.1%} to {lapse.high:.1%})",
        }
    )
    page.heading("Estimates")
    page.table(
        *estimate_table(analysis.estimates, truth), "Posterior means. The intervals describe this sitting."
    )

    page.heading("Thresholds")
    page.figure(
        figures.thresholds_figure(analysis),
        "The level for 79.4 % correct. Lines and bands: the fitted model. Dots and bars: "
        "each tested condition's own answers. Intervals are 95 %.",
    )
    page.table(
        ["Condition", "Trials", f"Model ({unit})", "95 % interval", "From its answers alone"],
        [
            (
                describe(item.condition),
                item.trials,
                item.predicted.value,
                span(item.predicted.low, item.predicted.high),
                item.measured and span(item.measured.low, item.measured.high),
            )
            for item in analysis.conditions
        ],
    )
    page.figure(
        figures.curves_figure(analysis), "Answers (dots, sized by their number) and the fitted model."
    )

    page.heading("Course of the measurement")
    page.figure(
        figures.likelihood_figure(analysis, truth),
        "The likelihood of each parameter's values as the trials came in, with the prior."
        + (" Dashed: the truth." if truth else ""),
    )
    conditions, levels, correct = zip(
        *((trial.condition, trial.level, trial.correct) for trial in trials), strict=True
    )
    page.figure(
        figures.stimuli_figure(conditions, levels, correct, unit),
        "The stimuli of the counted trials. Open marks: wrong answers.",
    )


def _add_as_logged(page: Page, log: Log) -> None:
    """What can be told without a model: the results that the booth stored, and the trials."""
    for part, study in enumerate(log.studies):
        page.heading(f"{study.name}, {_started(log)}")
        if result := log.results.get(part):
            page.facts({"Ended": result.stop_reason})
            if result.estimates:
                page.table(
                    *estimate_table(result.estimates), "As logged. Give --study to plot the model too."
                )
        answered = [item for item in log.outcomes if item.presented.part == part and item.void is None]
        if answered:
            trials = [item.presented.trial for item in answered]
            drawing = figures.stimuli_figure(
                [trial.condition for trial in trials],
                [trial.level for trial in trials],
                [bool(item.correct) for item in answered],
                study.levels.unit,
            )
            page.figure(drawing, "The stimuli. Open marks: wrong answers.")


def _add_records(page: Page, logs: list[Log]) -> None:
    if not logs:
        return
    page.heading("Record")
    page.table(
        ["Log", "Started", "Ended", "Presented", "Void", "Late starts", "Device", "Seed"],
        [
            (
                log.path.name,
                _started(log),
                "; ".join(result.stop_reason for result in log.results.values()) or "cut off",
                len(log.outcomes),
                sum(item.void is not None for item in log.outcomes),
                sum(bool(item.late_s) for item in log.outcomes),
                log.header.calibration.get("device"),
                log.header.seed,
            )
            for log in logs
        ],
    )


def _started(log: Log) -> str:
    return f"{datetime.fromisoformat(log.header.started):%Y-%m-%d %H:%M}"
