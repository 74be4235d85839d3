"""The HTML report of logs and tables: decides which sections they call for."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from hearsteer.files import with_logs_of_folders
from hearsteer.formats.reading import Reading
from hearsteer.formats.report import write_imported_report
from hearsteer.reporting.page import Page
from hearsteer.results.analysis import Analysis
from hearsteer.results.answers import gather, is_log, open_log
from hearsteer.results.comparison import Run, add_comparison
from hearsteer.results.listener_sections import add_analysis
from hearsteer.results.part_sections import add_part, add_tracks_of_fitted, add_visit, started
from hearsteer.results.summary import estimate_table
from hearsteer.results.threshold_sections import add_curves, threshold_caption
from runner.errors import InputError
from runner.log.reader import Log
from runner.log.records import Outcome, Presented, Record
from runner.plugins import is_built_in
from runner.procedures.psychometric import fit_conditions
from runner.study import Study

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
    files = with_logs_of_folders(files)
    if study is None and not any(map(is_log, files)):
        return write_imported_report(files, out, listener, reading or Reading())
    opened = [open_log(path) if is_log(path) else path for path in files]
    sources = [item for item in opened if isinstance(item, Path) or listener in (None, item.header.listener)]
    if not sources:
        raise InputError(f"None of these logs is from listener '{listener}'.")
    logs: list[Log] = [item for item in sources if isinstance(item, Log)]
    page = _page(logs, listener, files, study)
    several = len({log.header.listener for log in logs}) > 1
    for log in sorted(logs, key=lambda log: (log.header.listener, log.header.serial, log.header.started)):
        whose = f"{log.header.listener}: " * several
        add_visit(page, log, whose)
        for part in range(len(log.studies)):
            if part not in _fittable(log, study):
                add_part(page, log, part, whose)
    for members in _by_model(sources, study):
        _add_fits(page, members, listener, reading)
    for part in _fittable(logs[0], study) if len(logs) == 1 else ():
        add_tracks_of_fitted(page, logs[0], part)
    _add_records(page, logs)
    page.save(out)


def _page(logs: list[Log], listener: str | None, files: Sequence[Path], study: Study | None) -> Page:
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


def _by_model(
    sources: Sequence[Path | Log], named: Study | None
) -> list[list[tuple[Path | Log, Study | None]]]:
    """Groups of sources that one model can be fitted to, each source with the study that has that model."""
    groups: dict[tuple, list[tuple[Path | Log, Study | None]]] = {}
    for source in sources:
        if isinstance(source, Path):
            groups.setdefault(_model_key(named), []).append((source, named))
            continue
        fittable = _fittable(source, named)
        for key in dict.fromkeys(map(_model_key, fittable.values())):
            parts = [part for part, study in fittable.items() if _model_key(study) == key]
            groups.setdefault(key, []).append((_only(source, parts), fittable[parts[0]]))
    return list(groups.values())


def _model_key(study: Study | None) -> tuple:
    model = study and study.model_settings
    return (study.stimulus.function, model.function, *model.parameters) if study and model else ()


def _only(log: Log, parts: list[int]) -> Log:
    """A visit's other parts stay out of a fit, even where they play the same stimulus."""

    def belongs(record: Record) -> bool:
        presented = record.presented if isinstance(record, Outcome) else record
        return not isinstance(presented, Presented) or presented.part in parts

    return dataclasses.replace(log, records=list(filter(belongs, log.records)))


def _fittable(log: Log, named: Study | None) -> dict[int, Study]:
    """The study to fit each part with. A lab's own model is at hand only through one that the user names."""
    parts = {
        item.presented.part for item in log.outcomes if item.presented.trial.counted and item.void is None
    }
    found = {}
    for part in sorted(parts):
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


def _add_fits(
    page: Page, members: list[tuple[Path | Log, Study | None]], listener: str | None, reading: Reading | None
) -> None:
    if (named := members[0][1]) and not named.model_settings:
        tally = gather([source for source, _ in members], named, listener, reading).tally()
        page.heading(named.name)
        page.table(
            *estimate_table(fit_conditions(named, tally)), threshold_caption(named, from_reversals=False)
        )
        return add_curves(page, named, tally)
    runs = []
    for source, study in members:
        answers = gather([source], study, listener, reading)
        if isinstance(source, Path):
            runs.append(Run(next(iter(answers.listeners), ""), source.stem, answers))
        else:
            runs.append(Run(source.header.listener, _measured_with(source), answers))
    if len({run.listener for run in runs} - {""}) <= 1:
        sources, study = [source for source, _ in members], members[0][1]
        pooled = runs[0].answers if len(runs) == 1 else gather(sources, study, listener, reading)
        if any(len(log.studies) > 1 for log in pooled.logs):
            page.heading(" and ".join(dict.fromkeys(run.procedure for run in runs)))
        add_analysis(page, Analysis(pooled))
    if len(runs) > 1:
        add_comparison(page, runs)


def _measured_with(log: Log) -> str:
    return " + ".join(dict.fromkeys(log.studies[item.presented.part].name for item in log.outcomes))


def _add_records(page: Page, logs: list[Log]) -> None:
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
