"""Logs and other programs' files as tidy rows. A cell that does not apply is None."""

import math
from collections.abc import Iterable, Sequence
from itertools import repeat
from operator import attrgetter, countOf

import msgspec
import numpy as np

from hearsteer.io.formats.imported import GEOMETRIC, Imported, Row, values
from hearsteer.io.formats.sittings import catch_rows
from hearsteer.io.records import rows_of
from hearsteer.io.tables import Table, column_key
from hearsteer.logs.annotated import AnnotatedLog, is_counted
from runner.log.records import Presented
from runner.study.study import Study
from runner.trial import Response

TRIAL_COLUMNS = ("trial", "level", "target", "answer", "correct", "counted", "void", "onset_s", "response_s")


def trial_rows(log: AnnotatedLog) -> list[Row]:
    """One for each presentation, all with the same keys."""
    return rows_of(trial_columns(log))


def trial_columns(log: AnnotatedLog) -> dict[str, list]:
    if not log.outcomes:
        return {}
    fields = list(dict.fromkeys(name for study in log.studies for name in study.conditions[0]))
    shown = [outcome.presented for outcome in log.outcomes]
    # A procedure may add fields to a condition, and a stimulus may log values of its own.
    layouts = dict.fromkeys((*item.trial.condition, *item.values) for item in shown)
    added = [name for layout in layouts for name in layout if name not in fields]
    for study in log.studies:
        added += [f"{name}_resolved" for resolved in study.resolved for name in resolved]
    settings = [name for study in log.studies for name in study.stimulus.settings if name not in fields]
    settings = list(dict.fromkeys([*settings, *added]))
    trials, studies = [item.trial for item in shown], [log.studies[item.part] for item in shown]
    origins = [_origin(log, part) for part in range(len(log.studies))]
    place = _by_name([origins[item.part] for item in shown], origins[0])
    place |= _attributes(trials, "block", "track") | {"trial": [trial.number for trial in trials]}
    stimuli = list(map(_stimulus, studies, shown))
    return _joined(place, _by_name(stimuli, fields), _own_columns(log), _by_name(stimuli, settings))


def _by_name(rows: Sequence[Row], names: Iterable[str]) -> dict[str, list]:
    return {name: list(map(dict.get, rows, repeat(name))) for name in names}


def _own_columns(log: AnnotatedLog) -> dict[str, list]:
    outcomes, shown = log.outcomes, [outcome.presented for outcome in log.outcomes]
    trials, studies = [item.trial for item in shown], [log.studies[item.part] for item in shown]
    places = [(item.part, item.trial.number) for item in shown]
    dropped = {
        (part, number)
        for part, study in enumerate(log.studies)
        if study.estimator.drops_trials
        for number in log.fit(part).dropped
    }
    given = _attributes(shown, "target") | _attributes(outcomes, "answer")
    own: dict[str, list] = {
        "level": [None if trial.catch else trial.level for trial in trials],
        "target": [" ".join(item.words) if item.words else item.target for item in shown],
        "answer": [None if item.presented.words else item.answer for item in outcomes],
        **_attributes(outcomes, "correct"),
        "counted": [
            is_counted(item) and at not in dropped for item, at in zip(outcomes, places, strict=True)
        ],
        "void": [item.void is not None for item in outcomes],
        "void_reason": [item.void for item in outcomes],
        "excluded_reason": [log.exclusion(*at) if log.annotations else None for at in places],
        **_attributes(trials, "catch"),
        **_attributes(outcomes, "onset_s", "response_s", "late_s"),
        **_attributes(shown, "duration_s"),
        **_attributes(trials, "alternatives"),
        "unit": [study.levels.unit for study in studies],
        "highest_level": [
            study.highest_level(trial.condition) for study, trial in zip(studies, trials, strict=True)
        ],
    }
    as_run = [
        study.procedure.run_cells(study, trial.condition)
        for study, trial in zip(studies, trials, strict=True)
    ]
    for name in dict.fromkeys(name for cells in as_run for name in cells):
        own[name] = [cells.get(name) for cells in as_run]
    if any(study.task.labels for study in log.studies):
        for name, answers in given.items():
            own[f"{name}_label"] = [
                study.task.label(item) or None for study, item in zip(studies, answers, strict=True)
            ]
    # What a task adds to a response is exported under its own name.
    by_place = {
        (part, item.trial.number): item.response
        for part in range(len(log.studies))
        for item in log.sitting(part).trials
    }
    for extra in (item for item in msgspec.structs.fields(Response) if item.name not in TRIAL_COLUMNS):
        if countOf(map(attrgetter(extra.name), by_place.values()), extra.default) < len(by_place):
            own[extra.name] = [
                None if item.void else getattr(by_place[at], extra.name)
                for item, at in zip(outcomes, places, strict=True)
            ]
    return own


def _attributes(items: Sequence[object], *names: str) -> dict[str, list]:
    return {name: list(map(attrgetter(name), items)) for name in names}


def _stimulus(study: Study, presented: Presented) -> Row:
    trial = presented.trial
    stimulus = study.stimulus.settings | trial.condition | presented.values
    if study.resolved:
        resolved = study.resolved[study.condition_index(trial.condition)]
        stimulus |= {
            f"{name}_resolved": value + trial.level if name == "level" else value
            for name, value in resolved.items()
        }
    return stimulus


def _origin(log: AnnotatedLog, part: int) -> Row:
    header, study = log.header, log.studies[part].name
    return {
        "listener": header.listener,
        "started": header.started,
        "kind": header.kind,
        "study": study,
        "part": part + 1,
    }


def _joined(place: Row, condition: Row, own: Row, settings: Row) -> Row:
    """A study's name for something gives way to ours."""

    def renamed(theirs: Row) -> Row:
        return {f"stimulus_{name}" if name in place or name in own else name: theirs[name] for name in theirs}

    return {**place, **renamed(condition), **own, **renamed(settings)}


def track_rows(log: AnnotatedLog) -> list[Row]:
    """One for each staircase track that has ended."""
    rows = []
    for part, result in log.results.items():
        study = log.studies[part]
        excluded = (item.presented.trial for item in log.excluded_outcomes(part))
        reasons = {trial.track: log.exclusion(part, trial.number) for trial in excluded}
        for track in (item for item in result.tracks if item.stop_reason):
            measured = study.procedure.measured_among(track.reversals)
            reason = reasons.get(track.track)
            own = {
                "threshold": track.threshold,
                "sd": None if track.threshold is None else float(np.std(measured)),
                "aborted": track.threshold is None,
                "unit": study.levels.unit,
                "reversals": " ".join(f"{level:.12g}" for level in measured),
                "counted": reason is None,
                "excluded_reason": reason,
            }
            if study.levels.quantity.scale == "log":
                own["method"] = f"mean of reversals{GEOMETRIC}"
            place = _origin(log, part) | {"track": track.track}
            rows.append(_joined(place, track.condition, own, study.stimulus.settings))
    return rows


def imported_trial_columns(found: Imported) -> dict[str, list]:
    """Counts stay counts, since the order of their trials is not known."""
    table, count = found.trials, len(found.trials.rows)
    if not count:
        return {}
    columns = table_columns(table)
    columns |= {name: [None] * count for name in TRIAL_COLUMNS if name not in columns}
    counted = table.flags("counted") if "counted" in table else np.ones(count, bool)
    void = table.flags("void") if "void" in table else np.zeros(count, bool)
    played, correct = table.select(~void), np.full(count, None)
    if "correct" in table or "n_correct" not in table:
        correct[~void] = played.flags("correct").tolist()
    played.numbers("level", missing_ok=True)
    columns |= {"counted": (counted & ~void).tolist(), "void": void.tolist(), "correct": correct.tolist()}
    if (is_catch := catch_trials(table)).any() or "catch" in table:
        columns["catch"] = is_catch.tolist()
    if "trial" not in table and "correct" in table:
        columns["trial"] = list(range(1, count + 1))
    return columns


def catch_trials(table: Table) -> np.ndarray:
    return catch_rows(table, set(values(table, "alternatives")) == {1})


def table_columns(table: Table) -> dict[str, list]:
    """Our own columns get their own spelling."""
    ours = {*TRIAL_COLUMNS, "listener", "threshold", "n_correct", "n_trials", "catch"}
    names = [column_key(name) if column_key(name) in ours else name for name in table.columns if name]
    return {name: values(table, name) for name in names}


def table_rows(table: Table) -> list[Row]:
    return rows_of(table_columns(table))


def as_columns(rows: Sequence[Row], least: Iterable[str] = ()) -> dict[str, list]:
    """The open side of an interval does not apply either."""
    names = dict.fromkeys([*(name for keys in dict.fromkeys(map(tuple, rows)) for name in keys), *least])
    columns = {name: [row.get(name) for row in rows] for name in names}
    for name in {"value", "low", "high"} & columns.keys():
        columns[name] = [None if cell in (math.inf, -math.inf) else cell for cell in columns[name]]
    return columns
