"""A study's answers from a file that is no log. What would be pooled or read wrongly is refused."""

import dataclasses
import logging
import math
import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np
from msgspec.structs import replace

from hearsteer.analysis.gathered import Gathered, condition_for, refuse_several, usual_settings
from hearsteer.io.file_map import matches
from hearsteer.io.formats.imported import (
    LOG_COLUMNS,
    OWN_COLUMNS,
    Imported,
    comparable,
    is_export_of_tracks,
    right_and_wrong,
    values,
)
from hearsteer.io.formats.sittings import catch_rows, days_of, marked, refuse_yes_as_correct
from hearsteer.io.formats.units import are_unlike
from hearsteer.io.formats.unknown_columns import refuse_unknown
from hearsteer.io.formats.visits import LABELS
from hearsteer.io.tables import Table
from hearsteer.io.wording import first_few
from runner.errors import InputError, suggest
from runner.schema import Scalar
from runner.study.design import HearingLevel
from runner.study.estimator import Sitting
from runner.study.study import Study
from runner.tasks.base import Task
from runner.trial import AnsweredTrial, Condition, Response, Trial

logger = logging.getLogger("hearsteer")
RIGHT, WRONG = Response(correct=True), Response(correct=False)
BEYOND_CHANCE = 1e-5
INFINITIES = {"inf": math.inf, "+inf": math.inf, "-inf": -math.inf}
# By a file's field and a study's condition: the field's first value, and the file that had it.
Seen = dict[tuple, tuple[object, Path]]


def add_imported(answers: Gathered, found: Imported, seen: Seen) -> None:
    table = found.trials
    if _is_ours(table) and "" in (marks := table.texts("catch")):
        # `export` joins our own tables with others, whose rows say less.
        found, plain = (
            dataclasses.replace(found, trials=table.select([bool(mark) == is_own for mark in marks]))
            for is_own in (True, False)
        )
        _add_rows(answers, dataclasses.replace(plain, trials=_without_empty_columns(plain.trials)), seen)
    _add_rows(answers, found, seen)


def _without_empty_columns(table: Table) -> Table:
    kept = [place for place in range(len(table.columns)) if any(table.cells(place))]
    rows = [[row[place] for place in kept] for row in table.rows]
    return dataclasses.replace(table, columns=[table.columns[place] for place in kept], rows=rows)


def _add_rows(answers: Gathered, found: Imported, seen: Seen) -> None:
    study, usual, table = answers.study, usual_settings(answers.study), _answered_rows(found)
    if not found.trials.columns:
        raise InputError(
            f"{found.path} holds thresholds and no trials, and another file has this listener's trials. "
            "These may be the same runs, so give only one of the two."
        )
    if found.is_exported_log:
        table = rows_of_study(table, study, found.studies)
        answers.kinds.update(filter(None, values(table, "kind")))
    answers.listeners.update(filter(None, values(table, "listener")))
    refuse_several(answers.listeners)
    conditions = conditions_in(found, table, study, usual, seen)
    for unit in (unit for unit in set(values(table, "unit")) if are_unlike(str(unit), study.levels.unit)):
        raise InputError(
            f"{found.path} has levels in {unit}, and '{study.name}' in {study.levels.unit}. "
            f"If the file's unit is wrong, add --set {shlex.quote(f'unit={study.levels.unit}')}."
        )
    is_catch = catch_rows(table, study.task.alternatives == 1)
    if study.task.alternatives == 1:
        refuse_yes_as_correct(table, is_catch)
    elif study.task.buttons_are_intervals and "alternatives" not in table:
        _refuse_other_alternatives(table.select(~is_catch), study)
    levels = np.full(len(table.rows), study.levels.lowest)  # a catch trial has none
    levels[~is_catch] = (table.select(~is_catch) if is_catch.any() else table).numbers("level")
    if not is_catch.all() and not study.levels.lowest <= np.median(levels[~is_catch]) <= study.levels.highest:
        raise InputError(
            f"{found.path}: most levels lie outside {study.levels.lowest:g} to {study.levels.highest:g}. "
            f"'{study.name}' needs them in {study.levels.unit}."
        )
    if _is_ours(table):
        answers.sittings += _our_sittings(table, study, conditions, levels.tolist())
    elif table.rows:
        answers.sittings += _plain_sittings(table, study, conditions, levels.tolist(), is_catch.tolist())


def conditions_in(
    found: Imported,
    table: Table,
    study: Study,
    usual: dict[str, Scalar],
    seen: Seen,
    understood: Sequence[str] = (),
) -> list[Condition]:
    """Each row's. `understood` names further columns that are no conditions."""
    columns = _study_columns(table, study, usual)
    if not found.is_exported_log:
        refuse_unknown(found, table, [*columns, *(f"stimulus_{name}" for name in columns), *understood])
        _refuse_hidden_conditions(found, table, study, list(columns.values()), understood, seen)
    if study.model_settings and "level" in table:
        _mention_strange_values(table, study, columns)
    cells = list(zip(*columns.values(), strict=True)) or [()] * len(table.rows)
    known = {row: condition_for(study, usual, dict(zip(columns, row, strict=True))) for row in set(cells)}
    return [known[row] for row in cells]


def _refuse_other_alternatives(table: Table, study: Study) -> None:
    """The targets show the rate of guessing, on which every threshold depends. A right answer shows one."""
    name = "target" if "target" in table else "answer"
    if name == "answer":
        if "answer" not in table or "correct" not in table:
            return
        table = table.select(marked(table, "correct"))
    targets = [cell for cell in values(table, name) if cell is not None]
    used, expected = set(map(comparable, targets)), study.task.alternatives
    chance_of_unused = expected * (1 - 1 / expected) ** len(targets)
    if len(used) > expected or (1 < len(used) < expected and chance_of_unused < BEYOND_CHANCE):
        raise InputError(
            f"{table.source}: by '{name}', these trials had {len(used)} alternatives "
            f"({first_few(sorted(map(str, used)))}), and '{study.name}' has {expected}. "
            "Say how many they had with --set alternatives=N."
        )


def _is_ours(table: Table) -> bool:
    """Whether it has all that an export says of a trial, so that uncounted ones mean something too."""
    return all(name in table for name in ("trial", "block", "catch", "counted"))


def _answered_rows(found: Imported) -> Table:
    table = found.trials
    if not _is_ours(table):
        return found.counted()
    return table.select(~table.flags("void")) if "void" in table else table


def _plain_sittings(
    table: Table, study: Study, conditions: list[Condition], levels: list[float], catches: list[bool]
) -> list[Sitting]:
    """One for each day. A row is a trial, or a count of right and wrong ones."""
    days: dict[int, list[AnsweredTrial]] = {}
    if study.task.reads_answers and "n_correct" not in table and ("answer" in table or "target" in table):
        answered = zip(days_of(table), conditions, levels, _plain_responses(table, study.task), strict=True)
        for day, condition, level, response in answered:
            days.setdefault(day, []).append(AnsweredTrial(Trial(condition=condition, level=level), response))
        return [Sitting(study, trials, True, day) for day, trials in days.items()]
    rights, wrongs = (counts.tolist() for counts in right_and_wrong(table))
    rows = zip(days_of(table), conditions, levels, catches, rights, wrongs, strict=True)
    for day, condition, level, catch, right, wrong in rows:
        trial = Trial(condition=condition, level=level, catch=catch, counted=not catch)
        trials = days.setdefault(day, [])
        trials += [AnsweredTrial(trial, RIGHT)] * right + [AnsweredTrial(trial, WRONG)] * wrong
    return [Sitting(study, trials, "correct" in table, day) for day, trials in days.items()]


def _plain_responses(table: Table, task: Task) -> list[Response]:
    if task.alternatives == 1:  # no answer is right
        return [task.response(None, answer) for answer in _buttons(table, "answer", task)]
    scores = table.flags("correct").tolist()
    name = "answer" if "answer" in table else "target"
    return [
        task.response(None, button, score) if name == "answer" else task.response(button, None, score)
        for button, score in zip(_buttons(table, name, task), scores, strict=True)
    ]


def _buttons(table: Table, name: str, task: Task) -> list[int]:
    """From their numbers, or from their labels."""
    texts = [text.casefold() for text in table.texts(name)]
    labelled = [(label, button) for button, label in zip(task.buttons, task.labels, strict=False) if label]
    readings = []
    for words in ([(str(button), button) for button in task.buttons], labelled):
        found = {text: [button for word, button in words if matches(text, word)] for text in set(texts)}
        if all(len(buttons) == 1 for buttons in found.values()):
            readings.append([found[text][0] for text in texts])
    if not readings or readings[0] != readings[-1]:
        cells = [cell or "empty" for cell in sorted(set(texts))]
        choices = ", ".join(f"{button} {task.label(button)}".strip() for button in task.buttons)
        raise InputError(
            f"{table.source}: the column '{name}' must hold either the numbers or the labels of the answers "
            f"({choices}), and not what could be both. It has {first_few(cells)}."
        )
    return readings[0]


def _our_sittings(
    table: Table, study: Study, conditions: list[Condition], levels: list[float]
) -> list[Sitting]:
    """Each run of an export, with the very trials that its log gives."""
    numbers, blocks = (table.numbers(name).astype(int).tolist() for name in ("trial", "block"))
    counted, catch = (table.flags(name).tolist() for name in ("counted", "catch"))
    tracks, targets, excluded, highest = (
        values(table, name) for name in ("track", "target", "excluded_reason", "highest_level")
    )
    responses, days = _responses(table), days_of(table)

    def answered(row: int) -> AnsweredTrial:
        trial = Trial(
            number=numbers[row],
            block=blocks[row],
            condition=conditions[row],
            level=levels[row],
            alternatives=study.task.alternatives,
            counted=counted[row],
            track=None if tracks[row] is None else int(tracks[row]),
            catch=catch[row],
        )
        answer, target = (
            None if cell is None else study.task.from_cell(cell)
            for cell in (responses[row].answer, _whole(targets[row]))
        )
        return AnsweredTrial(trial, replace(responses[row], answer=answer), target, excluded[row] is not None)

    as_run = {name: values(table, name) for name in study.procedure.run_columns}

    def study_of(rows: list[int]) -> Study:
        cells = [(conditions[row], {name: column[row] for name, column in as_run.items()}) for row in rows]
        limited = _as_it_ran(study, [(conditions[row], highest[row]) for row in rows])
        return cast(Study, study.procedure.as_it_ran(limited, cells))

    return [
        Sitting(
            study_of(rows),
            [
                answered(row) for row in sorted(rows, key=numbers.__getitem__)
            ],  # a spreadsheet may have sorted them
            day=days[rows[0]],
        )
        for rows in _runs(table, days, numbers)
    ]


def _runs(table: Table, days: list[int], numbers: list[int]) -> list[list[int]]:
    """The rows of each. A script's runs may follow each other unmarked, each from trial 1."""
    marks = (values(table, name) for name in ("started", "part", *LABELS))
    runs: dict[tuple, list[int]] = {}
    beginnings: Counter[tuple] = Counter()
    for row, mark in enumerate(zip(days, *marks, strict=True)):
        beginnings[mark] += numbers[row] == 1
        runs.setdefault((mark, max(beginnings[mark], 1)), []).append(row)
    return list(runs.values())


def _responses(table: Table) -> list[Response]:
    """Each field of a response is a column, and is left out where it is always empty."""
    columns = {}
    for field in msgspec.structs.fields(Response):
        if field.name not in table:
            continue
        cells = list(map(_whole, values(table, field.name)))
        if field.type in (bool, bool | None):
            flags = iter(table.select([cell is not None for cell in cells]).flags(field.name).tolist())
            cells = [None if cell is None else next(flags) for cell in cells]
        elif field.name != "answer":
            table.numbers(field.name, missing_ok=True)  # refuses text
        columns[field.name] = [field.default if cell is None else cell for cell in cells]
    if not columns.keys() & {"answer", "chose_variable"}:
        table.flags("correct")  # refuses a table that says nothing of the answers
    elif "answer" in columns and "void" in table and "timed_out" not in table:
        # 0.1.0 exported a timeout as an empty answer.
        sentences = columns.get("words_correct") or [None] * len(table.rows)
        columns["timed_out"] = [
            answer is None and words is None
            for answer, words in zip(columns["answer"], sentences, strict=True)
        ]
    return [Response(**dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]


def _whole(cell: Any) -> Any:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _as_it_ran(study: Study, highest: list[tuple[Condition, object]]) -> Study:
    """With its levels ending where the booth or a cap ended them."""
    known = {
        study.conditions.index(condition): level
        for condition, level in highest
        if isinstance(level, float) and condition in study.conditions
    }
    if not known or min(known.values()) >= study.levels.highest:
        return study
    if study.in_db_hl:
        levels = (known.get(index, study.levels.highest) for index in range(len(study.conditions)))
        return replace(
            study, hearing_levels=tuple(HearingLevel(zero_db_spl=0, highest=top) for top in levels)
        )
    top = study.levels.values()[max(study.levels.index(max(known.values())), 1)]
    return replace(study, levels=replace(study.levels, highest=float(top)))


def _numbers(table: Table, name: str) -> list[float]:
    """A condition may be infinite, as for a delay that stands for uncorrelated noise."""
    infinite = [INFINITIES.get(text.casefold()) for text in table.texts(name)]
    finite = iter(
        (table.select([cell is None for cell in infinite]) if any(infinite) else table).numbers(name).tolist()
    )
    return [cell or next(finite) for cell in infinite]


def _study_columns(table: Table, study: Study, usual: dict[str, Scalar]) -> dict[str, list]:
    """The cells of each field of the conditions, and of any setting that the table has."""
    ours = {*OWN_COLUMNS, *LOG_COLUMNS} - {"alternatives"}
    columns: dict[str, list] = {}
    for name, example in (study.conditions[0] | usual).items():
        # An export renames a field or a setting that is called like one of its own columns.
        column = f"stimulus_{name}" if f"stimulus_{name}" in table else name
        if name in usual and (column not in table or column in ours):
            continue
        if column not in table:
            raise InputError(
                f"{table.source} has no column '{name}', which '{study.name}' needs. "
                f"{suggest(name, filter(None, table.columns))} "
                f"Use --column {name}=NAME, or --set {name}=VALUE."
            )
        if isinstance(example, str):
            own = [str(condition.get(name, example)) for condition in study.conditions]
            spelt = {text.casefold(): text for text in own}
            texts = table.texts(column)
            columns[name] = [text if text in own else spelt.get(text.casefold(), text) for text in texts]
        elif isinstance(example, bool):
            columns[name] = table.flags(column).tolist()
        else:
            columns[name] = _numbers(table, column)
    for name in filter(table.__contains__, study.procedure.added_fields):
        table.numbers(name, missing_ok=True)  # refuses text
        columns[name] = values(table, name)
    return columns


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


def rows_of_study(table: Table, study: Study, in_file: Collection[str]) -> Table:
    """An export may hold several studies, and a listener may have taken only another one."""
    names = table.texts("study")
    if others := sorted(set(names) - {study.name}):
        if study.name in in_file:
            rows = "tracks" if is_export_of_tracks(table) else "trials"
            logger.warning(f"{table.source}: the {rows} of {', '.join(others)} are left out.")
            table = table.select([name == study.name for name in names])
        elif len(others) > 1:
            raise InputError(
                f"{table.source} holds several studies ({', '.join(others)}). Choose with --where study=NAME."
            )
    if units := set(values(table, "unit")) - {study.levels.unit, None}:
        raise InputError(
            f"{table.source} has levels in {units.pop()}, and '{study.name}' in {study.levels.unit}."
        )
    return table


def _refuse_hidden_conditions(
    found: Imported, table: Table, study: Study, known: list[list], understood: Sequence[str], seen: Seen
) -> None:
    """Trials that differ, within a file or between files, are not pooled unless the user says so."""
    as_the_study_sees = list(zip(*known, strict=True)) or [()] * len(table.rows)
    for name in (name for name in found.conditions if name in table and name not in understood):
        for condition, value in dict.fromkeys(zip(as_the_study_sees, values(table, name), strict=True)):
            first, path = seen.setdefault((name, condition), (comparable(value), found.path))
            if first != comparable(value):
                files = found.path if path == found.path else f"{path} and {found.path}"
                raise InputError(
                    f"{files}: the trials differ in '{name}', which '{study.name}' does not know. "
                    f"Add it to the study's conditions, map it to one of their fields with --column, "
                    f"choose with --where {name}=VALUE, or pool them with --set {name}=all."
                )
