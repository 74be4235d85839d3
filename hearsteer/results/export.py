"""A log as a tidy table, with one row per presented trial."""

from typing import Any

from runner.log.reader import Log


def trial_table(log: Log) -> tuple[list[str], list[list[Any]]]:
    """Column names and rows. A cell that does not apply is None."""
    fields = list(dict.fromkeys(name for study in log.studies for name in study.conditions[0]))
    settings = [name for study in log.studies for name in study.stimulus.settings if name not in fields]
    settings = list(dict.fromkeys(settings))
    columns = [
        *("listener", "study", "block", "trial", *fields, "level", "target", "answer", "correct", "counted"),
        *("void", "void_reason", "onset_s", "response_s", "late_s", "alternatives", *settings),
    ]
    rows = []
    for outcome in log.outcomes:
        trial, study = outcome.presented.trial, log.studies[outcome.presented.part]
        stimulus = study.stimulus.settings | trial.condition
        rows.append(
            [
                *(log.header.listener, study.name, trial.block, trial.number),
                *map(stimulus.get, fields),
                *(trial.level, outcome.presented.target, outcome.answer, outcome.correct),
                *(trial.counted and outcome.void is None, outcome.void is not None, outcome.void),
                *(outcome.onset_s, outcome.response_s, outcome.late_s, trial.alternatives),
                *map(stimulus.get, settings),
            ]
        )
    return columns, rows
