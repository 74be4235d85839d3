"""Logs and other programs' files as tidy rows. A cell that does not apply is None."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from hearsteer.formats.imported import Imported, values
from hearsteer.mishaps.annotated import AnnotatedLog
from hearsteer.tables import Table, column_key
from runner.log.records import Outcome

Row = dict[str, Any]
TRIAL_COLUMNS = ("trial", "level", "target", "answer", "correct", "counted", "void", "onset_s", "response_s")
# What a task adds to an outcome is exported under its own name.
_USUAL_FIELDS = {"presented", "onset_s", "late_s", "answer", "response_s", "correct", "void", "presses"}


def trial_rows(log: AnnotatedLog) -> list[Row]:
    """One for each presentation, all with the same keys."""
    fields = list(dict.fromkeys(name for study in log.studies for name in study.conditions[0]))
    settings = [name for study in log.studies for name in study.stimulus.settings if name not in fields]
    extras = [
        item.name
        for item in msgspec.structs.fields(Outcome)
        if item.name not in _USUAL_FIELDS
        and any(getattr(outcome, item.name) != item.default for outcome in log.outcomes)
    ]
    rows = []
    for outcome in log.outcomes:
        presented = outcome.presented
        trial, study = presented.trial, log.studies[presented.part]
        stimulus = study.stimulus.settings | trial.condition
        row = {"listener": log.header.listener, "started": log.header.started, "study": study.name}
        numbers = {
            "part": presented.part + 1,
            "block": trial.block,
            "track": trial.track,
            "trial": trial.number,
        }
        own: Row = {
            "level": None if trial.catch else trial.level,
            "target": presented.target,
            "answer": outcome.answer,
            "correct": outcome.correct,
            "counted": trial.counted and outcome.void is None,
            "void": outcome.void is not None,
            "void_reason": outcome.void,
            "excluded_reason": log.exclusion(presented.part, trial.number),
            "catch": trial.catch,
            "onset_s": outcome.onset_s,
            "response_s": outcome.response_s,
            "late_s": outcome.late_s,
            "duration_s": presented.duration_s,
            "alternatives": trial.alternatives,
            "unit": study.levels.unit,
        }
        if presented.words:
            own |= {"target": " ".join(presented.words), "answer": None}
        own |= {name: _plain(getattr(outcome, name)) for name in extras}
        taken = row.keys() | numbers.keys() | own.keys()
        before, after = (
            {f"stimulus_{name}" if name in taken else name: stimulus.get(name) for name in names}
            for names in (fields, settings)
        )
        rows.append(row | numbers | before | own | after)
    return rows


def _plain(value: object) -> object:
    return " ".join(map(str, value)) if isinstance(value, tuple) else value


def track_rows(log: AnnotatedLog) -> list[Row]:
    """One for each staircase track that has ended."""
    rows = []
    for part, result in log.results.items():
        study = log.studies[part]
        origin = {"listener": log.header.listener, "started": log.header.started, "study": study.name}
        for track in (item for item in result.tracks if item.stop_reason):
            measured = track.reversals[
                max(getattr(study.procedure, "step_changes_at_reversal", ()), default=0) :
            ]
            spread = [(level - track.threshold) ** 2 for level in measured if track.threshold is not None]
            found = {
                "threshold": track.threshold,
                "sd": (sum(spread) / len(spread)) ** 0.5 if spread else None,
                "aborted": track.threshold is None,
                "unit": study.levels.unit,
                "reversals": " ".join(f"{level:.12g}" for level in measured),
            }
            row = origin | {"part": part + 1, "track": track.track}
            before, after = (
                {f"stimulus_{name}" if name in row | found else name: value for name, value in fields.items()}
                for fields in (track.condition, study.stimulus.settings)
            )
            rows.append(row | before | found | after)
    return rows


def imported_trial_rows(found: Imported) -> list[Row]:
    """Counts stay counts, since the order of their trials is not known."""
    table = found.trials
    if not table.rows:
        return []
    rows = table_rows(table)
    counted = table.flags("counted").tolist() if "counted" in table else [True] * len(rows)
    void = table.flags("void").tolist() if "void" in table else [False] * len(rows)
    played = table.select([not flag for flag in void])
    correct = iter(played.flags("correct").tolist() if "correct" in table or "n_correct" not in table else ())
    played.numbers("level", missing_ok=True)
    for number, (row, is_counted, is_void) in enumerate(zip(rows, counted, void, strict=True), 1):
        row |= {name: row.get(name) for name in TRIAL_COLUMNS}
        row |= {"counted": is_counted and not is_void, "void": is_void}
        row["correct"] = None if is_void else next(correct, None)
        if "trial" not in table and "correct" in table:
            row["trial"] = number
    return rows


def table_rows(table: Table) -> list[Row]:
    """Our own columns get their own spelling."""
    ours = {*TRIAL_COLUMNS, "listener", "threshold", "n_correct", "n_trials"}
    names = [column_key(name) if column_key(name) in ours else name for name in table.columns if name]
    return [
        dict(zip(names, row, strict=True))
        for row in zip(*(values(table, name) for name in names), strict=True)
    ]


def as_table(rows: Sequence[Row], least: Iterable[str] = ()) -> tuple[list[str], list[list[Any]]]:
    columns = list(dict.fromkeys([*(name for row in rows for name in row), *least]))
    return columns, [list(map(row.get, columns)) for row in rows]
