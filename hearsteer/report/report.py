"""The HTML report of logs and tables: decides which sections they call for."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hearsteer.analysis.retests import Retests
from hearsteer.analysis.sources import chosen_outcomes, logs_among, names_of, open_sources, path_of
from hearsteer.groups.cohort import Sources, cohort_of
from hearsteer.groups.participants import Participants, read_participants
from hearsteer.io.formats.reading import Reading, read_other
from hearsteer.io.frames import as_paths
from hearsteer.io.page.page import Page
from hearsteer.logs.annotated import AnnotatedLog
from hearsteer.report.cohort_report import KIND_WARNINGS, cohort_report
from hearsteer.report.imported_report import imported_report
from hearsteer.report.model_sections import add_fits, by_model, fittable_parts, listeners_of
from hearsteer.report.part_sections import add_part, add_resolved, add_tracks_of_fitted, add_visit, started
from hearsteer.report.profile_page import add_profile, is_profile
from runner.errors import InputError
from runner.progress import progress
from runner.study.files import StudyLike, as_study
from runner.study.study import Study

if TYPE_CHECKING:
    import pandas as pd


def make_report(
    files: str | Path | Sequence[str | Path],
    study: StudyLike | None = None,
    listener: str | None = None,
    reading: Reading | None = None,
    *,
    participants: "str | Path | pd.DataFrame | None" = None,
    group: str | None = None,
    covariates: Sequence[str] = (),
    by_visit: bool = False,
    each: bool = False,
) -> Page:
    """Make the report that `hearsteer report` writes.

    Parameters
    ----------
    files : str, Path or list of them
        Logs, folders of logs, tables or other programs' files.
    study : Study, str, Path or dict, optional
        Whose model to fit to tables. A lab's own model is plotted only with it.
    listener : str, optional
        Picks one, where the files hold several.
    reading : Reading, optional
        How to read tables and other programs' files.
    participants, group, covariates, by_visit
        For several listeners, as in `read_cohort`.
    each : bool
        Add every listener's own sections and figures to a cohort's report. That takes seconds for each.

    Returns
    -------
    Page
        With its Matplotlib `figures`, and `save`.

    Examples
    --------
    >>> list(hearsteer.make_report("data").figures)[0]
    'figure-1-thresholds'
    """
    people = read_participants(participants, group, covariates)
    loaded = None if study is None else as_study(study)
    return build_report(as_paths(files), loaded, listener, reading, people, by_visit, each)


def build_report(
    files: Sequence[Path],
    study: Study | None = None,
    listener: str | None = None,
    reading: Reading | None = None,
    people: Participants | None = None,
    by_visit: bool = False,
    each: bool = False,
) -> Page:
    reading, people = reading or Reading(), people or Participants()
    opened = None if listener else Sources.open(files, study, reading)
    is_cohort = opened and len(opened.listeners) > 1 and all(table.listeners for table in opened.tables)
    # The logs' own estimates, on which the groups rest, know nothing of --where.
    if not (opened and is_cohort) or (opened.logs and reading.where and not people.source):
        page = _listeners_report(files, study, listener, reading, opened)
        for name in [listener] if listener else opened.listeners if opened else ():
            page.facts({key: value for key, value in people.of(name).items() if value is not None})
        return page
    page = cohort_report(cohort := cohort_of(opened, people, by_visit))
    if each and opened.tables and study:
        raise InputError("--each takes no tables with --study. Choose one listener with --listener.")
    if study and opened.logs:  # the tables' listeners are in the cohort's part only
        page.extend(_listeners_report(cohort.logs, study, None, reading, None))
    elif each:
        page.extend(_listeners_report(files, study, None, reading, opened))
    return page


def _listeners_report(
    files: Sequence[Path], study: Study | None, listener: str | None, reading: Reading, opened: Sources | None
) -> Page:
    sources = open_sources(files, listener, reading)
    logs, retests = logs_among(sources), Retests(files, study, reading, opened.tables if opened else ())
    if study is None and not logs:
        tables = (
            opened.tables if opened else [read_other(path_of(item), reading, listener) for item in sources]
        )
        return imported_report(tables, retests)
    if reading.where:
        sources = [item for item in sources if isinstance(item, Path) or chosen_outcomes(item, reading)]
        if not sources:
            raise InputError(f"Nothing in {names_of(files)} matches --where.")
        logs = logs_among(sources)
    page = _page(logs, listener, files, study)
    summary = None
    if len(logs) == len(sources) == 1 and not reading.where and is_profile(logs[0]):
        summary, page = page, Page("")
        summary.subtitle = f"Hearing profile of {started(logs[0])}. For research, and not for diagnosis."
        add_profile(summary, logs[0])
    if reading.where:
        chosen = ", ".join(f"{name} = {value}" for name, value in reading.where.items())
        page.text(
            f"Only trials with {chosen} are fitted. What the booth stored of their runs is shown whole."
        )
    groups = by_model(sources, study, reading)
    if study and study.estimator.fits_model and not any(members[0][1] is study for members in groups):
        raise InputError(f"No counted trial in {names_of(files)} has the stimulus of '{study.name}'.")
    listeners = sorted({log.header.listener for log in logs})
    for name in progress(listeners, label="Drawing"):
        whose = f"{name}: " if len(listeners) > 1 else ""
        _add_stored(page, [log for log in logs if log.header.listener == name], study, reading, whose)
        for members in (members for members in groups if listeners_of(members) == {name}):
            is_alone = len(members) == len(sources) and not any(log.studies[1:] for log in logs)
            add_fits(page, members, listener, reading, retests, None if is_alone else whose)
        for log in (log for log in logs if log.header.listener == name):
            add_resolved(page, log, whose)
    for members in (members for members in groups if len(listeners_of(members)) != 1):
        add_fits(page, members, listener, reading, retests, "" if logs else None)
    for part in fittable_parts(logs[0], study, reading) if len(logs) == 1 else ():
        add_tracks_of_fitted(page, logs[0], part)
    _add_records(page, logs)
    if summary is None:
        return page
    with summary.fold("Every part in detail"):
        summary.extend(page)
    summary.is_one_sheet = True
    return summary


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
        names = [log.path.name for log in logs if log.header.kind == kind]
        only = f" This holds only for {', '.join(names)}." if len(names) < len(logs) else ""
        page.warning(KIND_WARNINGS[kind] + only)
    for log in logs:
        for warning in log.warnings:
            page.warning(warning)
        if not log.finished:
            page.warning(f"The run in {log.path.name} is unfinished.")
    return page


def _add_stored(
    page: Page, logs: list[AnnotatedLog], named: Study | None, reading: Reading, whose: str
) -> None:
    """One listener's visits, and those of their parts to which no model is fitted."""
    for log in sorted(logs, key=lambda log: (log.header.serial, log.header.started)):
        add_visit(page, log, whose)
        chosen = {item.presented.part for item in chosen_outcomes(log, reading)}
        parts = chosen if reading.where else set(range(len(log.studies)))
        for part in sorted(parts - fittable_parts(log, named, reading).keys()):
            add_part(page, log, part, whose)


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
