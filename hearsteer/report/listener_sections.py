"""The report's sections about one fit of a model to one listener."""

import math
from collections.abc import Mapping

from hearsteer.analysis.gathered import Gathered
from hearsteer.analysis.gathering import doubts_about
from hearsteer.io.page.numbers import span
from hearsteer.io.page.page import Page
from hearsteer.report import figures
from hearsteer.report.estimate_table import add_estimates
from hearsteer.report.habits_section import add_habits
from hearsteer.report.methods import methods_paragraph
from runner.inference.fits.diagnostics import LEAST_TRIALS, faintest_tone_db_spl
from runner.inference.fits.model_fit import ModelFit
from runner.study.estimator import Fit
from runner.study.labels import Labels
from runner.study.study import Study


def add_model_fit(page: Page, answers: Gathered) -> None:
    fit, logs = answers.fit(), answers.logs
    assert fit.model_fit
    model_fit, truth = fit.model_fit, logs[0].header.truth if len(logs) == 1 else None
    for text in doubts_about(answers):
        page.warning(text)
    _add_estimates(page, answers.study, fit, model_fit, truth)
    _add_thresholds(page, model_fit, answers.study.labels)
    add_habits(page, answers.study, fit)
    if model_fit.in_order:
        _add_course(page, model_fit, answers.study.labels, truth)
    page.heading("Methods")
    page.text(methods_paragraph(answers))


def _add_estimates(
    page: Page, study: Study, fit: Fit, model_fit: ModelFit, truth: Mapping[str, float] | None
) -> None:
    trials, lapse, findings = model_fit.trials, model_fit.posterior.lapse, fit.findings
    for finding in findings:
        page.warning(finding.text)
    if findings:
        page.text("By chance, a few in a hundred ideal listeners get such a warning too.")
    page.facts(
        {
            "Counted trials": len(trials),
            "Correct": f"{sum(bool(item.response.correct) for item in trials) / len(trials):.0%}",
            "Lapse rate": f"{lapse.value:.1%} ({lapse.low:.1%} to {lapse.high:.1%})",
            "Misfit, guessing, bias": (
                "too few trials" if len(trials) < LEAST_TRIALS else "see above" if findings else "none found"
            ),
        }
    )
    page.heading("Estimates")
    add_estimates(
        page,
        study,
        fit,
        truth,
        f"{fit.method} Where an interval is open, only its bound comes from the data.",
    )


def _add_thresholds(page: Page, model_fit: ModelFit, labels: Labels) -> None:
    page.heading("Thresholds")
    page.figure(
        figures.thresholds_figure(model_fit, labels),
        "The level for 79.4 % correct. Lines and bands: the fitted model. Dots and bars: each tested "
        "condition's own answers. Intervals are 95 %.",
        "thresholds",
    )
    columns = [
        "Condition",
        "Trials",
        f"Model ({model_fit.unit})",
        "95 % interval",
        "Its answers alone",
    ]
    rows: list[list[object]] = [
        [
            labels.condition(item.condition),
            item.trials,
            item.predicted.value if math.isfinite(item.predicted.value) else None,
            span(item.predicted.low, item.predicted.high),
            item.measured and span(item.measured.low, item.measured.high),
        ]
        for item in model_fit.conditions
    ]
    caption = ""
    if differences := model_fit.masking_level_differences():
        columns += ["MLD (dB)", "95 % interval"]
        for row, item in zip(rows, differences, strict=True):
            row += [item.value, span(item.low, item.high)] if item else [None, None]
        caption = "MLD: the masking-level difference, or how far the threshold lies below that in N0S0. "
    if (faintest := faintest_tone_db_spl(model_fit)) is not None and math.isfinite(faintest):
        caption += f"The fit holds only if the listener hears the tone at {faintest:.0f} dB SPL in quiet."
    page.table(columns, rows, caption)
    page.figure(
        figures.curves_figure(model_fit, labels),
        "Answers (dots, sized by their number) and the fitted model.",
        "psychometric functions",
    )


def _add_course(page: Page, model_fit: ModelFit, labels: Labels, truth: Mapping[str, float] | None) -> None:
    page.heading("Course of the measurement")
    figures.add_course(page, model_fit, labels, truth)
    page.figure(
        figures.stimuli_figure(model_fit.trials, model_fit.unit, labels),
        "The stimuli of the counted trials. Open marks: wrong answers.",
        "stimuli",
    )
