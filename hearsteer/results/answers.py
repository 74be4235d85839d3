"""One listener's counted answers, gathered from logs and tables for one study's model."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hearsteer.tables import Table, read_table
from runner.errors import InputError
from runner.inference.tally import Tally
from runner.log.framing import MARKER
from runner.log.reader import Log, read_log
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

    def tally(self, trials: slice = slice(None)) -> Tally:
        tally = Tally()
        for trial in self.trials[trials]:
            tally.add(trial.condition, trial.level, trial.correct)
        return tally


def is_log(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix == ".msgpack" or file.read(len(MARKER)) == MARKER


def open_log(path: Path) -> Log:
    """Read a log, and warn of any damage."""
    log = read_log(path)
    for warning in log.warnings:
        logger.warning(warning)
    return log


def gather(sources: Sequence[Path | Log], study: Study | None, listener: str | None = None) -> Answers:
    """Without a study, that of the first log which is not practice is taken."""
    opened = [open_log(item) if isinstance(item, Path) and is_log(item) else item for item in sources]
    logs = [item for item in opened if isinstance(item, Log)]
    answers = Answers(study or _study_of(logs))
    seen: dict[tuple, Path] = {}
    for item in opened:
        path, before = item.path if isinstance(item, Log) else item, len(answers.trials)
        if isinstance(item, Path):
            _add_table(answers, item, listener)
        elif listener in (None, item.header.listener):
            _add_log(answers, item)
        added = tuple(
            (*trial.condition.values(), trial.level, trial.correct) for trial in answers.trials[before:]
        )
        if added and added in seen:
            raise InputError(f"{path} holds the same trials as {seen[added]}. Give each only once.")
        seen[added] = path

    if len(answers.listeners) > 1:
        names = ", ".join(sorted(answers.listeners))
        raise InputError(f"These trials come from several listeners ({names}). Pick one with --listener.")
    if len(kinds := {log.header.kind for log in answers.logs}) > 1:
        raise InputError(f"Logs that are {' and '.join(sorted(kinds))} cannot be pooled. Leave one kind out.")
    if not answers.trials:
        whose = f" of listener '{listener}'" if listener else ""
        raise InputError(f"There are no counted trials{whose} in {', '.join(map(str, seen.values()))}.")
    return answers


def _study_of(logs: list[Log]) -> Study:
    if not logs:
        raise InputError("A table does not say which study it belongs to. Name one with --study.")
    studies = [study for log in logs for study in log.studies]
    return next((study for study in studies if study.model_settings and not study.practice), studies[0])


def _settings(study: Study) -> dict[str, Scalar]:
    """What the model would be told of the task and the stimulus, unless a trial says otherwise."""
    wanted = study.model.function.arguments
    settings = {name: value for name, value in study.stimulus.settings.items() if name in wanted}
    return settings | {"alternatives": study.task.alternatives}


def _condition(study: Study, usual: dict[str, Scalar], known: dict[str, Scalar]) -> Condition:
    differing = {name: known[name] for name, value in usual.items() if known.get(name, value) != value}
    return {name: known[name] for name in study.conditions[0]} | differing


def _add_log(answers: Answers, log: Log) -> None:
    study, usual, before = answers.study, _settings(answers.study), len(answers.trials)
    for part, logged in enumerate(log.studies):
        fields = logged.conditions[0].keys() | logged.stimulus.settings.keys()
        if logged.practice:
            logger.warning(f"{log.path}: '{logged.name}' is practice, so its trials are left out.")
        elif logged.stimulus.function != study.stimulus.function or not fields >= study.conditions[0].keys():
            if len(log.studies) == 1:
                raise InputError(
                    f"{log.path} is from '{logged.name}', whose stimuli are not those of '{study.name}'."
                )
        else:
            for outcome in log.outcomes:
                trial = outcome.presented.trial
                if outcome.presented.part == part and trial.counted and outcome.void is None:
                    known = {
                        **logged.stimulus.settings,
                        **trial.condition,
                        "alternatives": trial.alternatives,
                    }
                    condition, target = _condition(study, usual, known), outcome.presented.target
                    answers.trials.append(
                        Answered(condition, trial.level, bool(outcome.correct), target, outcome.answer)
                    )
    if len(answers.trials) > before:
        answers.listeners.add(log.header.listener)
        answers.logs.append(log)


def _add_table(answers: Answers, path: Path, listener: str | None) -> None:
    study, usual = answers.study, _settings(answers.study)
    table = read_table(path, expect=["level", "correct", *study.conditions[0]])
    if "listener" in table and listener is not None:
        table = table.select([name == listener for name in table.texts("listener")])
    if "void" in table:
        table = table.select(~table.flags("void"))
    if "counted" in table:
        table = table.select(table.flags("counted"))
    if "listener" in table:
        answers.listeners.update(filter(None, table.texts("listener")))

    examples = study.conditions[0] | {name: value for name, value in usual.items() if name in table}
    columns = {name: _column_like(table, name, example) for name, example in examples.items()}
    levels, correct = table.numbers("level"), table.flags("correct")
    if len(levels) and not study.levels.lowest <= np.median(levels) <= study.levels.highest:
        raise InputError(
            f"{path}: most levels lie outside {study.levels.lowest:g} to {study.levels.highest:g}. "
            f"'{study.name}' needs them in {study.levels.unit}."
        )
    for row, (level, right) in enumerate(zip(levels.tolist(), correct.tolist(), strict=True)):
        known = {name: values[row] for name, values in columns.items()}
        answers.trials.append(Answered(_condition(study, usual, known), level, right))


def _column_like(table: Table, name: str, example: Scalar) -> list:
    if isinstance(example, str):
        return table.texts(name)
    return (table.flags(name) if isinstance(example, bool) else table.numbers(name)).tolist()
