"""The HTML report of logs and tables: decides which sections they call for."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from hearsteer.formats.reading import Reading
from hearsteer.formats.report import write_imported_report
from hearsteer.reporting.page import Page
from hearsteer.results import figures
from hearsteer.results.analysis import Analysis
from hearsteer.results.answers import gather, is_log, open_log
from hearsteer.results.comparison import Run, add_comparison
from hearsteer.results.listener_sections import add_analysis
from hearsteer.results.summary import estimate_table
from runner.errors import InputError
from runner.log.reader import Log
from runner.plugins import is_built_in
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
    if study is None and not any(map(is_log, files)):
        return write_imported_report(files, out, listener, reading or Reading())
    opened = [open_log(path) if is_log(path) else path for path in files]
    sources = [item for item in opened if isinstance(item, Path) or listener in (None, item.header.listener)]
    if not sources:
        raise InputError(f"None of these logs is from listener '{listener}'.")
    logs: list[Log] = [item for item in sources if isinstance(item, Log)]
    page = _page(logs, listener or files[0].name, study)
    fitted = _by_model(sources, study)
    for members in fitted:
        _add_fits(page, members, listener, reading)
    for log in logs:
        if not any(log is source for members in fitted for source, _ in members):
            _add_as_logged(page, log)
    _add_records(page, logs)
    page.save(out)


def _page(logs: list[Log], name: str, study: Study | None) -> Page:
    listeners = sorted({log.header.listener for log in logs}) or [name]
    studies = {item.name: item.description for log in logs for item in log.studies}
    if study and not logs:
        studies = {study.name: study.description}
    page = Page(
        f"Listener {listeners[0]}" if len(listeners) == 1 else f"{len(listeners)} listeners",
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
    groups: dict[tuple, dict[int, tuple[Path | Log, Study | None]]] = {}
    for index, source in enumerate(sources):
        for study in [named] if isinstance(source, Path) else _fittable(source, named):
            model = study and study.model_settings
            key = (study.stimulus.function, model.function, *model.parameters) if study and model else ()
            groups.setdefault(key, {}).setdefault(index, (source, study))
    return [list(group.values()) for group in groups.values()]


def _fittable(log: Log, named: Study | None) -> list[Study]:
    """A lab's own model is at hand only through a study that the user names."""
    parts = {
        item.presented.part for item in log.outcomes if item.presented.trial.counted and item.void is None
    }
    if named and named.model_settings and parts:
        return [named]
    studies = [log.studies[part] for part in sorted(parts)]
    return [item for item in studies if item.model_settings and is_built_in(item.model_settings.function)]


def _add_fits(
    page: Page, members: list[tuple[Path | Log, Study | None]], listener: str | None, reading: Reading | None
) -> None:
    runs = []
    for source, study in members:
        answers = gather([source], study, listener, reading)
        if isinstance(source, Path):
            runs.append(Run(next(iter(answers.listeners), ""), source.stem, answers))
        else:
            runs.append(Run(source.header.listener, _measured_with(source, answers.study), answers))
    if len({run.listener for run in runs} - {""}) <= 1:
        sources, study = [source for source, _ in members], members[0][1]
        pooled = runs[0].answers if len(runs) == 1 else gather(sources, study, listener, reading)
        add_analysis(page, Analysis(pooled))
    if len(runs) > 1:
        add_comparison(page, runs)


def _measured_with(log: Log, study: Study) -> str:
    alike = (
        item
        for item in log.studies
        if item.stimulus.function == study.stimulus.function and not item.practice
    )
    return " + ".join(dict.fromkeys(item.name for item in alike))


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
