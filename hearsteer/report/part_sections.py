"""The report's sections on a visit and its parts, as the booth stored them. They need no model."""

import dataclasses
from collections.abc import Mapping, Sequence
from datetime import datetime

from hearsteer.io.page.page import Page
from hearsteer.logs.annotated import AnnotatedLog
from hearsteer.report import figures
from hearsteer.report.audiogram_section import add_audiogram
from hearsteer.report.estimate_table import add_estimates
from hearsteer.report.methods import methods_without_model
from hearsteer.report.sections import SECTIONS
from hearsteer.report.threshold_sections import add_by_condition, add_counts, add_curves, add_tracks
from hearsteer.speech.booth import material_note
from runner.estimators.absences import left_out
from runner.inference.tally import Tally
from runner.study.design import OF_BACKGROUND
from runner.study.estimator import Fit
from runner.study.study import Study
from runner.trial import AnsweredTrial
from runner.visit.barriers import barrier


def started(log: AnnotatedLog) -> str:
    return f"{datetime.fromisoformat(log.header.started):%Y-%m-%d %H:%M}"


def add_visit(page: Page, log: AnnotatedLog, whose: str) -> None:
    """A battery's visit at a glance. `whose` begins each heading."""
    if (place := log.header.battery) is None:
        return
    page.heading(f"{whose}{place.name}, visit {place.visit} of {place.visits}, {started(log)}")
    if found := barrier(place, log.results):
        repeat = "" if found.excludes else " The visit is to be repeated."
        page.warning(f"{found.reason[0].upper()}{found.reason[1:]}.{repeat}")
    rows = []
    for part, study in enumerate(log.studies):
        answered, result = log.answered(part), log.results.get(part)
        minutes = log.minutes(part)
        ended = result.stop_reason.partition(":")[0] if result else "cut off" if answered else "not begun"
        rows.append((part + 1, study.name, len(answered), f"{minutes:.1f}" if minutes else "", ended))
    page.table(["Part", "Study", "Trials", "Minutes", "Ended"], rows)
    if place.inclusion:
        audiograms = [item.audiogram for item in log.results.values() if item.finished and item.audiogram]
        audiogram = place.audiogram or next(iter(audiograms), None)
        broken = audiogram and audiogram.reliable and place.inclusion.breaches(audiogram)
        decided = audiogram and not place.inclusion.doubts(audiogram)
        is_rounded = audiogram and audiogram.method == "steered"
        rounded = " Thresholds were rounded to 5 dB for it." if is_rounded else ""
        verdict = "not met" if broken else "met" if decided else "undecided"
        page.text(f"The inclusion rule is {verdict}: {place.inclusion}.{rounded}")
    if place.audiogram:
        page.heading(f"{whose}Imported audiogram")
        add_audiogram(page, place.audiogram)


def add_part(page: Page, log: AnnotatedLog, part: int, whose: str) -> None:
    study, sitting, result = log.studies[part], log.sitting(part), log.current_result(part)
    if log.header.battery and (study.practice or not sitting.trials):
        return  # the visit's table says all
    page.heading(
        f"{whose}Part {part + 1}: {study.name}"
        if log.header.battery
        else f"{whose}{study.name}, {started(log)}"
    )
    fit = log.fit(part)
    if not fit.audiogram:
        if len(log.studies) > 1 and study.description:
            page.text(study.description)
        if note := material_note(study):
            page.text(note)
        page.facts({"Trials": len(sitting.trials), "Ended": result.stop_reason if result else "cut off"})
    if not study.estimator.can_fit:
        fit = dataclasses.replace(
            fit, method=f"{fit.method} As logged. Give --study to fit it again.".strip()
        )
    elif study.estimator.pools_trials and fit.estimates and not fit.tracks:  # a log holds no curves
        fit = dataclasses.replace(fit, curves=study.estimator.fit([sitting]).curves)
    add_fit(page, study, fit, sitting.trials, log.header.truth)
    if sitting.trials and not study.practice:
        with page.fold("Methods", is_printed=True):
            page.text(methods_without_model(study, log.header.versions.get("hearsteer", "")))


def add_fit(
    page: Page,
    study: Study,
    fit: Fit,
    trials: Sequence[AnsweredTrial],
    truth: Mapping[str, float] | None = None,
) -> None:
    """Its findings, its estimates, and a figure of whichever details it has."""
    if fit.audiogram:
        return add_audiogram(page, fit.audiogram)
    for finding in fit.findings:
        page.warning(finding.text)
    if section := SECTIONS.get(type(study.estimator)):
        heeded = [left_out(item) if item.trial.number in fit.dropped else item for item in trials]
        return section(page, study, fit, heeded, truth)
    add_estimates(page, study, fit, truth)
    add_by_condition(page, study, fit.estimates, "threshold", "thresholds")
    counted = [item for item in trials if item.trial.counted]
    if fit.tracks:
        add_tracks(page, study, fit.tracks, trials)
    elif fit.curves:
        add_curves(page, study, fit.curves)
    elif trials and not study.procedure.fixed_levels:
        caption = "The stimuli. Open marks: wrong answers."
        if len(counted) < len(trials):
            caption += f" Of these trials, {len(trials) - len(counted)} do not count."
        page.figure(figures.stimuli_figure(trials, study.levels.unit, study.labels), caption, "stimuli")
    if (
        study.procedure.fixed_levels
        and counted
        and all(item.response.correct is not None for item in counted)
    ):
        add_counts(page, study, Tally.of(counted))


def add_resolved(page: Page, log: AnnotatedLog, whose: str) -> None:
    """What the levels that count from a result came to, for this listener."""
    rows: dict[tuple, None] = {}
    for study in log.studies:
        for condition, resolved in zip(study.conditions, study.resolved, strict=False):
            given = (
                study.stimulus.settings | (study.background.settings if study.background else {}) | condition
            )
            for name, value in resolved.items():
                is_level = name == "level"
                in_db_hl = bool(study.hearing_levels) if is_level else name.endswith("_db_hl")
                is_same = len({item.get(name) for item in study.resolved}) == 1
                where = "all" if is_same else study.labels.condition(condition)
                asked = (
                    f"0 {study.levels.unit}" if is_level else given.get(name.removeprefix(OF_BACKGROUND), "")
                )
                reference = "HL" if in_db_hl else "SNR" if name.endswith("snr_db") else "SPL"
                played = f"{value:.1f} dB {reference}"
                rows[study.name, name, where, asked, played] = None
    if rows:
        page.heading(f"{whose}Levels that count from a result, {started(log)}")
        page.table(["Study", "Setting", "Condition", "Given as", "Came to"], list(rows))


def add_tracks_of_fitted(page: Page, log: AnnotatedLog, part: int) -> None:
    if (result := log.results.get(part)) and result.tracks:
        page.heading(f"The tracks of {log.studies[part].name}")
        add_tracks(page, log.studies[part], result.tracks, log.sitting(part).trials)
