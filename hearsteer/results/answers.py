"""One listener's counted answers, gathered from logs and other files for one study."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hearsteer.formats.imported import Imported, right_and_wrong, values
from hearsteer.formats.reading import Reading, matches, read_other
from hearsteer.mishaps.annotated import AnnotatedLog, annotate, read_log
from hearsteer.results.rows import trial_rows
from hearsteer.tables import Table
from runner.errors import InputError, suggest
from runner.inference.tally import Tally
from runner.log.framing import MARKER
from runner.log.reader import Log
from runner.log.records import Outcome
from runner.schema import Scalar
from runner.study import Study
from runner.trial import Condition

logger = logging.getLogger("hearsteer")


@dataclass(frozen=True)
class Answered:
    condition: Condition  # with any settings that differ from the study's
    level: float
    correct: bool
    target: int | None = None
    answer: int | None = None


@dataclass
class Answers:
    study: Study
    trials: list[Answered] = field(default_factory=list)
    listeners: set[str] = field(default_factory=set)
    logs: list[Log] = field(default_factory=list)
    in_order: bool = True  # False if a file gave only counts, which say nothing of the course of a run

    def tally(self, trials: slice = slice(None)) -> Tally:
        tally = Tally()
        for trial in self.trials[trials]:
            tally.add(trial.condition, trial.level, trial.correct)
        return tally


def is_log(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix == ".msgpack" or file.read(len(MARKER)) == MARKER


def open_log(path: Path) -> AnnotatedLog:
    """Read a log with its annotations, and tell of those and of any damage."""
    log = read_log(path)
    for warning in log.warnings:
        logger.warning(warning)
    return log


def gather(
    sources: Sequence[Path | Log],
    study: Study | None,
    listener: str | None = None,
    reading: Reading | None = None,
) -> Answers:
    """Without a study, that of the first log which is not practice is taken."""
    reading = reading or Reading()
    opened = [open_log(item) if isinstance(item, Path) and is_log(item) else item for item in sources]
    logs = [annotate(item) for item in opened if isinstance(item, Log)]
    answers = Answers(study or _study_of(logs, listener, reading))
    seen: dict[tuple, Path] = {}
    visits: dict[tuple, Path] = {}
    for item in opened:
        path, before = item.path if isinstance(item, Log) else item, len(answers.trials)
        if isinstance(item, Path):
            _add_other(answers, read_other(item, reading, listener, list(answers.study.conditions[0])))
        elif listener in (None, (log := annotate(item)).header.listener):
            if (visit := (log.logged_listener, log.header.started, log.header.seed)) in visits:
                raise InputError(f"{path} holds the same trials as {visits[visit]}. Give each only once.")
            visits[visit] = path
            _add_log(answers, log, chosen_outcomes(log, reading))
        added = tuple(
            (*trial.condition.values(), trial.level, trial.correct) for trial in answers.trials[before:]
        )
        if added and added in seen:
            raise InputError(f"{path} holds the same trials as {seen[added]}. Give each only once.")
        seen[added] = path

    refuse_several(answers.listeners)
    if len(kinds := {log.header.kind for log in answers.logs}) > 1:
        raise InputError(f"Logs that are {' and '.join(sorted(kinds))} cannot be pooled. Leave one kind out.")
    if not answers.trials:
        whose = f" of listener '{listener}'" if listener else ""
        raise InputError(f"There are no counted trials{whose} in {', '.join(map(str, seen.values()))}.")
    return answers


def refuse_several(listeners: Collection[str]) -> None:
    if len(listeners) > 1:
        names = ", ".join(sorted(listeners))
        raise InputError(f"These trials come from several listeners ({names}). Pick one with --listener.")


def chosen_outcomes(log: AnnotatedLog, reading: Reading) -> list[Outcome]:
    """Those whose exported rows have the values that --where asks for."""
    if not reading.where or not log.outcomes:
        return log.outcomes
    rows = trial_rows(log)
    for name in reading.where.keys() - rows[0].keys():
        raise InputError(f"{log.path} has no column '{name}'. {suggest(name, rows[0])}")
    return [
        outcome
        for outcome, row in zip(log.outcomes, rows, strict=True)
        if all(matches(row[name], wanted) for name, wanted in reading.where.items())
    ]


def _study_of(logs: list[AnnotatedLog], listener: str | None, reading: Reading) -> Study:
    if not logs:
        raise InputError("A table does not say which study it belongs to. Name one with --study.")
    own = [log for log in logs if listener in (None, log.header.listener)]
    studies = [
        log.studies[part]
        for log in own
        for part in dict.fromkeys(
            item.presented.part for item in chosen_outcomes(log, reading) if item.presented.trial.counted
        )
    ] or logs[0].studies
    return next((study for study in studies if study.model_settings), studies[0])


def _settings(study: Study) -> dict[str, Scalar]:
    """What the fit would be told of the task and the stimulus, unless a trial says otherwise."""
    wanted = study.model.function.arguments if study.model_settings else study.stimulus.settings
    settings = {name: value for name, value in study.stimulus.settings.items() if name in wanted}
    return settings | {"alternatives": study.task.alternatives}


def _condition(study: Study, usual: dict[str, Scalar], known: dict[str, Scalar]) -> Condition:
    differing = {name: known[name] for name, value in usual.items() if known.get(name, value) != value}
    if "alternatives" in differing and not study.model_settings:
        raise InputError(
            f"'{study.name}' has {usual['alternatives']} alternatives, and some of these trials have "
            f"{known['alternatives']:g}. Fit them with a study of their own."
        )
    return {name: known[name] for name in study.conditions[0]} | differing


def counted_answers(study: Study, log: Log, outcomes: Iterable[Outcome]) -> Iterator[Answered]:
    """Those outcomes of the log that count, in the terms of `study`."""
    usual = _settings(study)
    for outcome in outcomes:
        presented, trial = outcome.presented, outcome.presented.trial
        if trial.counted and outcome.void is None:
            settings = log.studies[presented.part].stimulus.settings
            condition = _condition(
                study, usual, {**settings, **trial.condition, "alternatives": trial.alternatives}
            )
            yield Answered(condition, trial.level, bool(outcome.correct), presented.target, outcome.answer)


def parts_for(study: Study, log: Log) -> list[int]:
    """The parts whose trials the study explains. Its own go before those that only sound alike."""

    def is_alike(logged: Study) -> bool:
        fields = logged.conditions[0].keys() | logged.stimulus.settings.keys()
        return (
            logged.stimulus.function == study.stimulus.function
            and fields >= study.conditions[0].keys()
            and (logged.task.alternatives == 1) == (study.task.alternatives == 1)
        )

    def is_own(logged: Study) -> bool:
        ours, theirs = study.model_settings, logged.model_settings
        return logged.name == study.name or bool(ours and theirs and ours.function == theirs.function)

    alike = [part for part, logged in enumerate(log.studies) if not logged.practice and is_alike(logged)]
    return [part for part in alike if is_own(log.studies[part])] or alike


def _add_log(answers: Answers, log: Log, outcomes: list[Outcome]) -> None:
    study, parts, (first, *others) = answers.study, parts_for(answers.study, log), log.studies
    if not others and first.practice:
        logger.warning(f"{log.path}: '{first.name}' is practice, so its trials are left out.")
    elif not others and not parts:
        raise InputError(
            f"{log.path} is from '{first.name}', whose task or stimuli are not those of '{study.name}'."
        )
    known = study.conditions[0].keys() | _settings(study).keys()
    for logged in (log.studies[part] for part in parts):
        for name in sorted(logged.conditions[0].keys() - known):
            if len({item.presented.trial.condition.get(name) for item in outcomes} - {None}) > 1:
                raise InputError(
                    f"{log.path}: the trials differ in '{name}', which '{study.name}' does not know. "
                    f"Name the right study, or choose with --where {name}=VALUE."
                )
    if found := list(
        counted_answers(study, log, (item for item in outcomes if item.presented.part in parts))
    ):
        answers.trials += found
        answers.listeners.add(log.header.listener)
        answers.logs.append(log)


def _add_other(answers: Answers, found: Imported) -> None:
    study, usual, table = answers.study, _settings(answers.study), found.counted()
    if not found.trials.columns:
        raise InputError(
            f"{found.path} holds thresholds, and a study is fitted to trials. "
            "Give the file that has those, or leave out --study."
        )
    if found.is_exported_log:
        table = _rows_of_study(table, study)
    if "listener" in table:
        answers.listeners.update(filter(None, table.texts("listener")))
        refuse_several(answers.listeners)
    examples = study.conditions[0] | {name: value for name, value in usual.items() if name in table}
    for name in (name for name in examples if name not in table):
        raise InputError(
            f"{found.path} has no column '{name}', which '{study.name}' needs. "
            f"{suggest(name, filter(None, table.columns))} Use --column {name}=NAME, or --set {name}=VALUE."
        )
    columns = {name: _column_like(table, name, example) for name, example in examples.items()}
    _refuse_hidden_conditions(found, table, study, list(columns.values()))

    levels, (right, wrong) = table.numbers("level"), right_and_wrong(table)
    if len(levels) and not study.levels.lowest <= np.median(levels) <= study.levels.highest:
        raise InputError(
            f"{found.path}: most levels lie outside {study.levels.lowest:g} to {study.levels.highest:g}. "
            f"'{study.name}' needs them in {study.levels.unit}."
        )
    if study.model_settings:
        _mention_strange_values(table, study, columns)
    answers.in_order &= "correct" in table
    for row, (level, hits, misses) in enumerate(
        zip(levels.tolist(), right.tolist(), wrong.tolist(), strict=True)
    ):
        condition = _condition(study, usual, {name: cells[row] for name, cells in columns.items()})
        answers.trials += [Answered(condition, level, True)] * hits + [
            Answered(condition, level, False)
        ] * misses


def _mention_strange_values(table: Table, study: Study, columns: dict[str, list]) -> None:
    """A model holds for other conditions too, but they are more often a wrong unit or a wrong study."""
    for name in study.conditions[0]:
        usual = {condition[name] for condition in study.conditions}
        for row, value in enumerate(columns[name]):
            if value not in usual:
                problem = (
                    f"'{study.name}' does not use the value {value}. Check the unit, and that these trials "
                    f"had its task, with {study.task.alternatives} alternatives"
                )
                logger.warning(table.error(row, name, problem))
                break


def _rows_of_study(table: Table, study: Study) -> Table:
    """The export of a visit or a folder holds several studies."""
    names = table.texts("study")
    if others := sorted(set(names) - {study.name}):
        if study.name in names:
            logger.warning(f"{table.source}: the trials of {', '.join(others)} are left out.")
            table = table.select([name == study.name for name in names])
        elif len(others) > 1:
            raise InputError(
                f"{table.source} holds several studies ({', '.join(others)}). Choose with --where study=NAME."
            )
    for unit in set(table.texts("unit")) - {study.levels.unit, ""} if "unit" in table else ():
        raise InputError(f"{table.source} has levels in {unit}, and '{study.name}' in {study.levels.unit}.")
    return table


def _refuse_hidden_conditions(found: Imported, table: Table, study: Study, known: list[list]) -> None:
    """Trials that the other program tells apart must not be pooled only because the study does not."""
    as_the_study_sees = list(zip(*known, strict=True)) or [()] * len(table.rows)
    for name in found.conditions if found.program != "table" else ():
        if len(set(zip(as_the_study_sees, values(table, name), strict=True))) > len(set(as_the_study_sees)):
            raise InputError(
                f"{found.path}: the trials differ in '{name}', which '{study.name}' does not know. "
                f"Map it with --column, choose with --where {name}=VALUE, or pool them with --set {name}=all."
            )


def _column_like(table: Table, name: str, example: Scalar) -> list:
    if isinstance(example, str):
        return table.texts(name)
    return (table.flags(name) if isinstance(example, bool) else table.numbers(name)).tolist()
