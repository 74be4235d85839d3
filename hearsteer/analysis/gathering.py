"""Gathers one listener's answers for one study, from logs and other files."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from hearsteer.analysis.gathered import (
    Gathered,
    in_terms_of,
    refuse_several,
    refuse_several_kinds,
    usual_settings,
)
from hearsteer.analysis.pooling import doubts_about_edits
from hearsteer.analysis.sources import (
    Given,
    chosen_outcomes,
    logs_among,
    names_of,
    open_sources,
    same_trials,
)
from hearsteer.analysis.table_trials import Seen, add_imported
from hearsteer.io.formats.imported import Imported
from hearsteer.io.formats.reading import Reading, read_other
from hearsteer.io.formats.repeats import refuse_repeated_runs
from hearsteer.io.formats.unknown_columns import refuse_unlike_files
from hearsteer.io.tables import gc_paused
from hearsteer.logs.annotated import AnnotatedLog, is_counted
from runner.errors import InputError
from runner.log.reader import Log
from runner.log.records import Outcome
from runner.study.study import Study

TELLING_TRIALS = 30  # two runs with so many equal trials, in the same order, are one


class NothingToFitError(InputError):
    """All of a listener's trials are excluded, or belong to other studies."""


def gather(
    given: Sequence[Given],
    study: Study | None,
    listener: str | None = None,
    reading: Reading | None = None,
) -> Gathered:
    """Without a study, the logs' first is taken that has a model, or else counted trials."""
    reading = reading or Reading()
    sources = open_sources(given, listener, reading)
    refuse_several({log.header.listener for log in logs_among(sources) if log.outcomes})
    study = study or _study_of(logs_among(sources), reading)
    opened = [
        read_other(source, reading, listener, list(study.conditions[0]))
        if isinstance(source, Path)
        else source
        for source in sources
    ]
    return gather_opened(opened, study, listener, reading, names_of(given))


@gc_paused()
def gather_opened(
    sources: Sequence[AnnotatedLog | Imported],
    study: Study,
    listener: str | None,
    reading: Reading,
    names: str,
) -> Gathered:
    """`names` are those of the files, as the user gave them."""
    answers = Gathered(study)
    fields = [*study.conditions[0], *usual_settings(study)]
    tables = [source for source in sources if isinstance(source, Imported)]
    refuse_unlike_files(tables, fields)
    refuse_repeated_runs(tables)
    seen: dict[tuple, AnnotatedLog | Imported] = {}
    their_fields: Seen = {}
    for source in sources:
        before = len(answers.sittings)
        if isinstance(source, Imported):
            add_imported(answers, source, their_fields)
        else:
            _add_log(answers, source, chosen_outcomes(source, reading))
        if len(sources) == 1:
            break
        # Logs say which visit they are, but a table can only be known by its trials.
        runs = [
            tuple(
                (*item.trial.condition.values(), item.trial.level, item.response.correct)
                for item in sitting.counted
            )
            for sitting in answers.sittings[before:]
        ]
        is_ours = not isinstance(source, Imported) or source.is_exported_log  # it may hold other runs too
        telling = [run for run in runs if is_ours and len(run) >= TELLING_TRIALS and len(set(run)) > 2]
        for added in (sum(runs, ()), *telling):
            first = seen.setdefault(added, source)
            if added and first is not source and Imported in (type(source), type(first)):
                raise same_trials(source.path, first.path)

    refuse_several(answers.listeners)
    refuse_several_kinds(answers.kinds)
    if not any(map(answers.study.estimator.has_something_to_fit, answers.sittings)):
        whose = f" of listener '{listener}'" if listener else ""
        logs = [source for source in sources if isinstance(source, AnnotatedLog)]
        why = "".join(dict.fromkeys(_why_unused(answers.study, log) for log in logs))
        raise NothingToFitError(f"There are no counted trials{whose} in {names}.{why}")
    return answers


def _why_unused(study: Study, log: Log) -> str:
    if parts_for(study, log):
        return ""
    if all(item.practice for item in log.studies):
        return f" '{log.header.name}' is practice."
    return f" In '{log.header.name}', the task or the stimuli are not those of '{study.name}'."


def _study_of(logs: list[AnnotatedLog], reading: Reading) -> Study:
    if not logs:
        raise InputError("A table does not say which study it belongs to. Name one with --study.")
    studies = [
        log.studies[part]
        for log in logs
        for part in sorted(
            {item.presented.part for item in filter(is_counted, chosen_outcomes(log, reading))}
        )
        if not log.studies[part].practice
    ] or logs[0].studies
    return next((study for study in studies if study.model_settings), studies[0])


def parts_for(study: Study, log: Log) -> list[int]:
    """The parts whose trials the study explains. Its own go before those that only sound alike."""

    def is_alike(logged: Study) -> bool:
        fields = logged.conditions[0].keys() | logged.stimulus.settings.keys()
        return (
            logged.stimulus.function == study.stimulus.function
            and fields >= study.conditions[0].keys()
            and (
                logged.task.kind == study.task.kind
                or (logged.task.alternatives == 1) == (study.task.alternatives == 1)
            )
        )

    def is_own(logged: Study) -> bool:
        ours, theirs = study.model_settings, logged.model_settings
        return logged.name == study.name or bool(ours and theirs and ours.function == theirs.function)

    alike = [part for part, logged in enumerate(log.studies) if not logged.practice and is_alike(logged)]
    return [part for part in alike if is_own(log.studies[part])] or alike


def doubts_about(answers: Gathered) -> list[str]:
    """A sentence for each file or setting in which the logs differ, and of which the fit knows nothing."""
    study = answers.study
    edits = doubts_about_edits(answers.runs)
    settings = [_what_is_heard(log.studies[part]) for log, part in answers.runs]
    unknown = set().union(*settings) - study.conditions[0].keys() - usual_settings(study).keys()
    return edits + [
        f"These runs differ in {name}, which the fit cannot allow for."
        for name in sorted(unknown)
        if len({item[name] for item in settings if name in item}) > 1
    ]


def _what_is_heard(study: Study) -> dict[str, object]:
    # An audiogram's background is the masker, which its procedure sets and allows for.
    background = study.background if study.estimator.pools_trials or not study.in_db_hl else None
    return {
        **study.stimulus.settings,
        "interval_s": study.task.as_table().get("interval_s", 0),
        "the speech material": study.speech and str(study.speech.identity.get("name")),
        "what the levels mean": (study.levels.unit, study.levels.relative_to),
        "the sound around the intervals": (study.stimulus.before_s, study.stimulus.after_s),
        "the background": background and (background.function, *sorted(background.settings.items())),
    }


def refuse_unlike(answers: Gathered) -> None:
    """Whatever their studies are called, runs with different sounds give no common estimate."""
    if doubts := doubts_about(answers):
        names = sorted({log.studies[part].name for log, part in answers.runs})
        if len(names) > 1:
            cause, remedy = f"These logs are of {' and '.join(names)}", "Choose with --where study=NAME."
        else:
            cause = f"'{names[0]}' was changed between these logs"
            remedy = "`hearsteer results` lists each version apart."
        raise InputError(
            f"{cause}, so they are not fitted together. {doubts[0]} {remedy} "
            "To pool them, export them and fit that table."
        )


def _add_log(answers: Gathered, log: AnnotatedLog, outcomes: list[Outcome]) -> None:
    study, parts = answers.study, parts_for(answers.study, log)
    outcomes = [item for item in outcomes if item.presented.part in parts and item.void is None]
    fields = {name for part in parts for name in log.studies[part].conditions[0]}
    for name in sorted(fields - study.conditions[0].keys() - usual_settings(study).keys()):
        if len({item.presented.trial.condition.get(name) for item in outcomes} - {None}) > 1:
            raise InputError(
                f"{log.path}: the trials differ in '{name}', which '{study.name}' does not know. "
                f"Name the right study, or choose with --where {name}=VALUE."
            )
    for part in parts:
        numbers = {item.presented.trial.number for item in outcomes if item.presented.part == part}
        whole = log.sitting(part)
        chosen = dataclasses.replace(
            whole, trials=[item for item in whole.trials if item.trial.number in numbers]
        )
        if study.estimator.has_something_to_fit(chosen):
            answers.sittings.append(in_terms_of(study, chosen))
            answers.runs.append((log, part))
            answers.listeners.add(log.header.listener)
            answers.kinds.add(log.header.kind)
