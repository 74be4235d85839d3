"""Decides which of a report's trials are fitted together, and adds those fits."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from hearsteer.analysis.gathered import Gathered, LoggedRun
from hearsteer.analysis.gathering import doubts_about, gather, refuse_unlike
from hearsteer.analysis.retests import Retests
from hearsteer.analysis.sources import Source, chosen_outcomes, logs_among
from hearsteer.io.formats.reading import Reading
from hearsteer.io.page.page import Page
from hearsteer.logs.annotated import AnnotatedLog, is_counted
from hearsteer.report.comparison import Run, add_comparison
from hearsteer.report.habits_section import add_habits
from hearsteer.report.listener_sections import add_model_fit
from hearsteer.report.part_sections import add_fit
from runner.log.records import Outcome, Presented, Record
from runner.study.study import Study

Member = tuple[Source, Study | None]  # with the study to fit to it


def listeners_of(members: list[Member]) -> set[str]:
    return {log.header.listener for log in logs_among([source for source, _ in members])}


def by_model(sources: Sequence[Source], named: Study | None, reading: Reading) -> list[list[Member]]:
    """Groups of sources that one model can be fitted to."""
    groups: dict[tuple, list[Member]] = {}
    for source in sources:
        if isinstance(source, Path):
            groups.setdefault(_model_key(named), []).append((source, named))
            continue
        fittable = fittable_parts(source, named, reading)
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


def fittable_parts(log: AnnotatedLog, named: Study | None, reading: Reading) -> dict[int, Study]:
    """The study to fit each part with. A lab's own model is at hand only through one that the user names."""
    found = {}
    for part in sorted({item.presented.part for item in filter(is_counted, chosen_outcomes(log, reading))}):
        logged = log.studies[part]
        if logged.practice:
            continue
        if named and named.estimator.fits_model and logged.stimulus.function == named.stimulus.function:
            found[part] = named
        elif logged.estimator.fits_model and logged.estimator.can_fit:
            found[part] = logged
    return found


def add_fits(
    page: Page,
    members: list[Member],
    listener: str | None,
    reading: Reading,
    retests: Retests,
    whose: str | None,
) -> None:
    """`whose` begins the heading of one listener's fit. With None, the page's title is enough."""
    if (named := members[0][1]) and not named.estimator.fits_model:
        answers = gather([source for source, _ in members], named, listener, reading)
        refuse_unlike(answers)
        page.heading(named.name)
        fit = retests.applied_to(answers).fit()
        add_fit(page, named, fit, [item for run in answers.sittings for item in run.trials])
        return add_habits(page, named, fit)
    runs: list[Run] = []
    studies: dict[tuple, Study | None] = {}
    versions: dict[str, list[Gathered]] = {}
    with_kind = len({source.header.kind for source, _ in members if isinstance(source, AnnotatedLog)}) > 1
    for source, study in members:
        if isinstance(source, Path):
            answers = gather([source], study, listener, reading)
            runs.append(Run(next(iter(answers.listeners), ""), source.stem, answers))
        else:
            assert study
            name = _measured_with(source)
            name += _version(source, study, versions.setdefault(name, []))
            key = source.header.listener, f"{name} ({source.header.kind})" if with_kind else name
            # Runs that are pooled need the terms of one study, though it was edited between them.
            runs.append(Run(*key, gather([source], studies.setdefault(key, study), listener, reading)))
    if len({run.listener for run in runs} - {""}) <= 1:
        is_edited = any(known[1:] for known in versions.values()) or _are_unlike(runs)
        apart: dict[str, list[tuple[Member, Run]]] = {}
        for member, run in zip(members, runs, strict=True):
            apart.setdefault(run.procedure if is_edited else "", []).append((member, run))
        for together in apart.values():
            ((_, study), first), sources = together[0], [source for (source, _), _ in together]
            pooled = first.answers if len(together) == 1 else gather(sources, study, listener, reading)
            if whose is not None or is_edited:
                names = " and ".join(dict.fromkeys(run.procedure for _, run in together))
                page.heading((whose or "") + _numbered_parts(pooled.logs) + names)
            add_model_fit(page, retests.applied_to(pooled))
    if len(runs) > 1:
        add_comparison(page, runs, retests)


def _are_unlike(runs: list[Run]) -> bool:
    """Whether studies of different names differ in a way that no fit can allow for."""
    logged = [item for run in runs for item in run.answers.runs]
    return bool(runs and doubts_about(dataclasses.replace(runs[0].answers, runs=logged)))


def _version(log: AnnotatedLog, study: Study, known: list[Gathered]) -> str:
    """What to add to the study's name, after an edit that no fit can allow for. A new one joins `known`."""
    parts = sorted({item.presented.part for item in log.outcomes})
    own: list[LoggedRun] = [(log, part) for part in parts]

    def is_like(first: Gathered) -> bool:
        return doubts_about(dataclasses.replace(first, runs=first.runs + own)) == doubts_about(first)

    index = next((index for index, first in enumerate(known) if is_like(first)), len(known))
    if index == len(known):
        known.append(Gathered(study, runs=own))
    return f", version {index + 1}" if index else ""


def _numbered_parts(logs: list[AnnotatedLog]) -> str:
    parts = {item.presented.part + 1 for log in logs for item in log.outcomes}
    return f"Part {parts.pop()}: " if len(logs) == len(parts) == 1 and logs[0].header.battery else ""


def _measured_with(log: AnnotatedLog) -> str:
    return " + ".join(dict.fromkeys(log.studies[item.presented.part].name for item in log.outcomes))
