"""The HTML report of logs and tables: decides which sections they call for."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from hearsteer.formats.reading import Reading
from hearsteer.mishaps.annotated import AnnotatedLog, is_counted
from hearsteer.reporting.page import Page
from hearsteer.results.analysis import Analysis
from hearsteer.results.answers import gather
from hearsteer.results.comparison import Run, add_comparison
from hearsteer.results.imported_report import imported_report
from hearsteer.results.listener_sections import add_analysis
from hearsteer.results.part_sections import add_part, add_tracks_of_fitted, add_visit, started
from hearsteer.results.sources import Source, chosen_outcomes, logs_among, names_of, open_sources, path_of
from hearsteer.results.summary import estimate_table
from hearsteer.results.threshold_sections import add_curves, threshold_caption
from runner.errors import InputError
from runner.log.records import Outcome, Presented, Record
from runner.plugins import is_built_in
from runner.procedures.psychometric import fit_conditions
from runner.progress import progress
from runner.study import Study

Member = tuple[Source, Study | None]  # with the study to fit to it
KIND_WARNINGS = {
    "simulated": "Answers in this report come from a simulated listener.",
    "uncalibrated": "The sound was not calibrated, so this is no measurement.",
}


def write_report(
    files: Sequence[Path],
    out: Path,
    study: Study | None = None,
    listener: str | None = None,
    reading: Reading | None = None,
) -> None:
    reading = reading or Reading()
    sources = open_sources(files, listener, reading)
    logs = logs_among(sources)
    if study is None and not logs:
        return imported_report(list(map(path_of, sources)), listener, reading).save(out)
    if reading.where:
        sources = [item for item in sources if isinstance(item, Path) or chosen_outcomes(item, reading)]
        if not sources:
            raise InputError(f"Nothing in {names_of(files)} matches --where.")
        logs = logs_among(sources)
    page = _page(logs, listener, files, study)
    if reading.where:
        chosen = ", ".join(f"{name} = {value}" for name, value in reading.where.items())
        page.text(
            f"Only trials with {chosen} are fitted. What the booth stored of their runs is shown whole."
        )
    _add_stored(page, logs, study, reading)
    for members in _by_model(sources, study, reading):
        _add_fits(page, members, listener, reading)
    for part in _fittable(logs[0], study, reading) if len(logs) == 1 else ():
        add_tracks_of_fitted(page, logs[0], part)
    _add_records(page, logs)
    page.save(out)


def _page(logs: list[AnnotatedLog], listener: str | None, files: Sequence[Path], study: Study | None) -> Page:
    listeners = sorted({log.header.listener for log in logs}) or ([listener] if listener else [])
    title = f"Listener {listeners[0]}" if len(listeners) == 1 else f"{len(listeners)} listeners"
    studies = {item.name: item.description for log in logs for item in log.studies}
    if study and not logs:
        studies = {study.name: study.description}
    page = Page(
        title if listeners else f"Trials in {files[0].name if len(files) == 1 else f'{len(files)} files'}",
        ", ".join(
            f"{name}: {text}" if text and len(studies) == 1 else name for name, text in studies.items()
        ),
    )
    for kind in sorted({log.header.kind for log in logs} & KIND_WARNINGS.keys()):
        page.warning(KIND_WARNINGS[kind])
    for log in logs:
        for warning in log.warnings:
            page.warning(warning)
        if not log.finished:
            page.warning(f"The run in {log.path.name} is unfinished.")
    return page


def _add_stored(page: Page, logs: list[AnnotatedLog], named: Study | None, reading: Reading) -> None:
    """The visits, and those of their parts to which no model is fitted."""
    several = len({log.header.listener for log in logs}) > 1
    logs = sorted(logs, key=lambda log: (log.header.listener, log.header.serial, log.header.started))
    for log in progress(logs, label="Drawing"):
        whose = f"{log.header.listener}: " * several
        add_visit(page, log, whose)
        chosen = {item.presented.part for item in chosen_outcomes(log, reading)}
        for part in sorted(
            set(chosen if reading.where else range(len(log.studies))) - _fittable(log, named, reading).keys()
        ):
            add_part(page, log, part, whose)


def _by_model(sources: Sequence[Source], named: Study | None, reading: Reading) -> list[list[Member]]:
    """Groups of sources that one model can be fitted to."""
    groups: dict[tuple, list[Member]] = {}
    for source in sources:
        if isinstance(source, Path):
            groups.setdefault(_model_key(named), []).append((source, named))
            continue
        fittable = _fittable(source, named, reading)
        for key in dict.fromkeys(map(_model_key, fittable.values())):
            parts = [part for part, study in fittable.items() if _model_key(study) == key]
            groups.setdefault(key, []).append((_only(source, parts), fittable[parts[0]]))
    return list(groups.values())


def _model_key(study: Study | None) -> tuple:
    model = study and study.model_settings
    return (study.stimulus.function, model.function, *model.parameters) if study and model else ()


def _only(log: AnnotatedLog, parts: list[int]) -> AnnotatedLog:
    """A visit's other parts stay out of a fit, even where they play the same stimulus."""

    def belongs(record: Record) -> bool:
        presented = record.presented if isinstance(record, Outcome) else record
        return not isinstance(presented, Presented) or presented.part in parts

    return dataclasses.replace(log, records=list(filter(belongs, log.records))) if log.studies[1:] else log


def _fittable(log: AnnotatedLog, named: Study | None, reading: Reading) -> dict[int, Study]:
    """The study to fit each part with. A lab's own model is at hand only through one that the user names."""
    found = {}
    for part in sorted({item.presented.part for item in filter(is_counted, chosen_outcomes(log, reading))}):
        logged = log.studies[part]
        if (
            named
            and named.model_settings
            and (len(log.studies) == 1 or logged.stimulus.function == named.stimulus.function)
        ):
            found[part] = named
        elif logged.model_settings and is_built_in(logged.model_settings.function):
            found[part] = logged
    return found


def _add_fits(page: Page, members: list[Member], listener: str | None, reading: Reading) -> None:
    if (named := members[0][1]) and not named.model_settings:
        tally = gather([source for source, _ in members], named, listener, reading).tally()
        page.heading(named.name)
        page.table(
            *estimate_table(fit_conditions(named, tally)), threshold_caption(named, from_reversals=False)
        )
        return add_curves(page, named, tally)
    runs: list[Run] = []
    studies: dict[tuple, Study | None] = {}
    with_kind = len({source.header.kind for source, _ in members if isinstance(source, AnnotatedLog)}) > 1
    for source, study in members:
        if isinstance(source, Path):
            answers = gather([source], study, listener, reading)
            runs.append(Run(next(iter(answers.listeners), ""), source.stem, answers))
        else:
            key = source.header.listener, _measured_with(source) + f" ({source.header.kind})" * with_kind
            # Runs that are pooled need the terms of one study, though it was edited between them.
            runs.append(Run(*key, gather([source], studies.setdefault(key, study), listener, reading)))
    if len({run.listener for run in runs} - {""}) <= 1:
        sources, study = [source for source, _ in members], members[0][1]
        pooled = runs[0].answers if len(runs) == 1 else gather(sources, study, listener, reading)
        if any(len(log.studies) > 1 for log in pooled.logs):
            page.heading(
                _numbered_parts(pooled.logs) + " and ".join(dict.fromkeys(run.procedure for run in runs))
            )
        add_analysis(page, Analysis(pooled))
    if len(runs) > 1:
        add_comparison(page, runs)


def _numbered_parts(logs: list[AnnotatedLog]) -> str:
    parts = {item.presented.part + 1 for log in logs for item in log.outcomes}
    return f"Part {parts.pop()}: " if len(logs) == len(parts) == 1 else ""


def _measured_with(log: AnnotatedLog) -> str:
    return " + ".join(dict.fromkeys(log.studies[item.presented.part].name for item in log.outcomes))


def _add_records(page: Page, logs: list[AnnotatedLog]) -> None:
    if not logs:
        return
    page.heading("Record")
    page.table(
        ["Log", "Started", "Ended", "Presented", "Void", "Late starts", "Device", "Seed"],
        [
            (
                log.path.name,
                started(log),
                log.results[max(log.results)].stop_reason.partition(":")[0] if log.results else "cut off",
                len(log.outcomes),
                sum(item.void is not None for item in log.outcomes),
                sum(bool(item.late_s) for item in log.outcomes),
                log.header.calibration.get("device"),
                log.header.seed,
            )
            for log in logs
        ],
    )
