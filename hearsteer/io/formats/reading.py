"""Tells which program wrote a file, and applies the user's column map and choice of rows."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from hearsteer.io.file_map import Reading as Reading
from hearsteer.io.file_map import chosen, in_our_words, matches, new_names, renamed
from hearsteer.io.formats import afc, psylab, pychoacoustics
from hearsteer.io.formats.imported import (
    LOG_COLUMNS,
    OWN_COLUMNS,
    Imported,
    field_name,
    is_export,
    is_export_of_tracks,
    tabulate,
    values,
)
from hearsteer.io.formats.sittings import catch_rows
from hearsteer.io.formats.thresholds import without_codes, without_dismissed
from hearsteer.io.formats.units import refuse_name_in_other_unit
from hearsteer.io.ids import id_key
from hearsteer.io.person import named_person, whose
from hearsteer.io.tables import (
    MISSING,
    NO,
    YES,
    Table,
    column_key,
    gc_paused,
    is_summary,
    parse_number,
    read_table,
)
from hearsteer.io.wording import first_few
from runner.errors import InputError

logger = logging.getLogger("hearsteer")
TELLING_BYTES = 8192
MOST_REASONS_SHOWN = 5
FEWEST_TO_TELL_CODES, MOST_CODES = 10, 30  # rows, and different targets
MOST_SLIPS = 0.05  # the share of a column's cells
_SPREADSHEET_ERROR = re.compile(r"#[A-ZÜ/0]+[!?]?|#+|Err:\d+")
_HEADER_WORDS = ("level", "correct", "n_correct", "threshold", "participant", *pychoacoustics.MARKS)
_ANSWERS = ("correct", "n_correct", "answer", "words_correct")
_CONDITION = re.compile(r"experiment|condition|exppar\d+")


@gc_paused()
def read_other(
    path: Path, reading: Reading | None = None, listener: str | None = None, expect: Sequence[str] = ()
) -> Imported:
    """Any file that is no log. `expect` names the fields of a study, which help to find a table's header."""
    reading = reading or Reading()
    found = _recognise(path, reading, expect)
    reasons = [f"{count:,} × {reason}" for reason, count in found.left_out.most_common(MOST_REASONS_SHOWN)]
    left_out = f"{found.left_out.total():,} left out: {'; '.join(reasons)}."
    if not found.trials.rows and not found.tracks.rows:
        why = f" {left_out}" if reasons else ""
        raise InputError(f"{path} holds neither trials nor thresholds.{why}")
    if reasons:
        logger.warning(f"{path}: {left_out}")
    if found.person:
        logger.info(f"{path}: {found.person}")
    trials, tracks = (_arrange(found, table, reading, listener) for table in (found.trials, found.tracks))
    has_own_tracks = is_export_of_tracks(found.tracks) and "study" in found.tracks
    ours = found.trials if found.is_exported_log else found.tracks if has_own_tracks else None
    named = () if ours is None else set(ours.texts("study"))
    wanted = [value for name, value in reading.where.items() if column_key(name) == "study"]
    studies = frozenset(name for name in named if all(matches(name, value) for value in wanted))
    return replace(found, trials=trials, tracks=tracks, studies=studies)


def program_of(path: Path) -> str | None:
    """Of the files that are no tables."""
    with path.open("rb") as file:
        start = file.read(TELLING_BYTES).decode("utf-8-sig", errors="replace")
    if afc.NEW_ENTRY in start:
        return "AFC protocol"
    if re.search(r"^\s*%.*expvar\[", start, re.MULTILINE):
        return "AFC results"
    if path.name.startswith("control_") and start.startswith("%"):
        raise InputError(
            f"{path} is AFC's plan of runs, without results. Give the .pro or the other .dat file."
        )
    return "psylab" if psylab.ENTRY.search(start) else None


def _recognise(path: Path, reading: Reading, expect: Sequence[str]) -> Imported:
    readers = {"AFC protocol": afc.read_protocol, "AFC results": afc.read_results, "psylab": psylab.read}
    if program := program_of(path):
        return _mapped(readers[program](path), reading)
    theirs = [name for name in reading.meanings if in_our_words([name], reading)[0] in _HEADER_WORDS]
    table = read_table(path, [*_HEADER_WORDS, *expect, *reading.columns.values(), *theirs], reading.sheet)
    if all(name in table for name in pychoacoustics.MARKS):
        return _mapped(pychoacoustics.read(path, table), reading)
    return _any_table(path, table, reading, expect)


def _mapped(found: Imported, reading: Reading) -> Imported:
    """A name that the user gives is one of ours, or else a condition's."""
    tables, names = [], dict[str, str]()
    for table in (found.trials, found.tracks):
        # A program's thresholds lack the columns of its trials.
        is_partial = not table.rows or (table is found.tracks and bool(found.trials.rows))
        own = {ours: theirs for ours, theirs in reading.columns.items() if theirs in table or not is_partial}
        _refuse_absent(table, own)
        names |= new_names(table, replace(reading, columns=own))
        tables.append(_without_ignored(renamed(table, replace(reading, columns=own), keep_theirs=True)))
    for ours, theirs in names.items():
        refuse_name_in_other_unit(found, ours, theirs)
    aside = tables[0].aside | tables[1].aside
    conditions = [name for name in found.conditions if column_key(name) not in aside]
    conditions += [name for name in names if column_key(name) not in (*OWN_COLUMNS, *LOG_COLUMNS)]
    sources = found.sources | {ours: found.sources.get(theirs, theirs) for ours, theirs in names.items()}
    units = found.units | {
        ours: found.units[theirs] for ours, theirs in names.items() if theirs in found.units
    }
    found = replace(found, trials=tables[0], tracks=tables[1], sources=sources, units=units)
    return replace(found, conditions=list(dict.fromkeys(conditions)))


def _refuse_absent(table: Table, columns: Mapping[str, str]) -> None:
    for theirs in columns.values():
        try:
            table.place_of(theirs)
        except InputError as error:
            raise InputError(f"{error} If only some files have it, name it in a --map instead.") from None


def _without_ignored(table: Table) -> Table:
    """A column that is ignored stays in the table, but under none of our names."""
    ours = table.aside.intersection((*OWN_COLUMNS, *LOG_COLUMNS))
    columns = [f"other_{name}" if column_key(name) in ours else name for name in table.columns]
    return replace(table, columns=columns, aside=table.aside - ours | {f"other_{name}" for name in ours})


def _any_table(path: Path, table: Table, reading: Reading, fields: Sequence[str]) -> Imported:
    left_out, header = Counter[str](), table.columns
    if len(table.rows) > 1 and is_summary(table.rows[-1][0]) and table.rows[-2][0] != table.rows[-1][0]:
        left_out[f"line {table.lines[-1]}, where '{table.rows[-1][0]}' sums up"] = 1
        table = replace(table, rows=table.rows[:-1], lines=table.lines[:-1])
    conditions = [name for name in table.columns if _CONDITION.fullmatch(column_key(name))]
    if is_export(table) or is_export_of_tracks(table):
        no_fields = (*OWN_COLUMNS, *LOG_COLUMNS, *map(column_key, _of_participants(table)))
        others = (name for name in header if name and column_key(name) not in no_fields)
        conditions = ["study", "kind", "alternatives", *others]
    guessed = {} if "level" in table else _psychopy_map(table, new_names(table, reading).get("level"))
    said = Reading(meanings={theirs: ours for ours, theirs in guessed.items()}).overridden(reading)
    found = Imported(path, "PsychoPy" if guessed else "table", table, tabulate(path), conditions, left_out)
    found = _mapped(replace(found, header=header), said)
    if "threshold" in found.trials and not any(name in found.trials for name in _ANSWERS):
        found = _with_level_as_condition(found)
    found = _with_listener(found, fields, "listener" in reading.constants)
    table = found.trials
    if "level" in table:
        return replace(found, trials=_answered(table, left_out))
    if "threshold" in table:
        table = without_dismissed(table, left_out)
        table = without_codes(_without_bad_cells(table, "threshold", left_out), reading.codes, left_out)
        return replace(found, trials=tabulate(path), tracks=table)
    raise InputError(
        f"{path} has no column 'level'. Name it and the others, as in --column level=NAME "
        "--column correct=NAME. Thresholds need a row each, and --column threshold=NAME. "
        f"Its columns are: {', '.join(filter(None, header[:40]))}."
    )


def _of_participants(table: Table) -> list[str]:
    """The columns that `export --participants` puts after the ID. They describe people, and no condition."""
    if "listener" not in table or "started" not in table:
        return []
    ids = table.texts("listener")
    return [
        table.columns[place]
        for place in range(table.place_of("listener") + 1, table.place_of("started"))
        if len(set(zip(ids, table.cells(place), strict=True))) == len(set(ids))
    ]


def _with_level_as_condition(found: Imported) -> Imported:
    """Beside thresholds and without answers, a level is that of a masker or a carrier."""
    table, name = found.trials, field_name("level")
    if "level" not in table:
        return found
    columns = [name if column_key(own) == "level" else own for own in table.columns]
    sources = found.sources | {name: table.columns[table.place_of("level")]}
    conditions = [*found.conditions, name]
    return replace(found, trials=replace(table, columns=columns), conditions=conditions, sources=sources)


def _with_listener(found: Imported, fields: Sequence[str], is_given: bool) -> Imported:
    table, known = found.trials, set(map(column_key, (*found.conditions, *fields)))
    if is_given or "listener" in found.sources:
        return found
    taken = [place for place, name in enumerate(table.columns) if column_key(name) in known]
    if "level" in table and len(table.rows) > 2:  # nobody has a single trial, so such a column numbers them
        taken += [
            place
            for place, name in enumerate(table.columns)
            if column_key(name) == "id" and len(set(table.cells(place))) == len(table.rows)
        ]
    place = named_person(table, taken, several_rows_each="level" in table)
    if place is None:
        return replace(found, person=whose(None, "all rows are taken to be one person's"))
    if column_key(name := table.columns[place]) == "listener":
        return found
    table = renamed(table, Reading({"listener": name}), keep_theirs=True)
    return replace(found, trials=table, sources=found.sources | {"listener": name}, person=whose(name))


def _psychopy_map(table: Table, level: str | None) -> dict[str, str]:
    """A single staircase loop needs no map from the user. Among several, the column of levels picks one."""
    loops = [
        name[: -len(".intensity")]
        for name in table.columns
        if name.casefold().endswith(".intensity") and column_key(level or name) == column_key(name)
    ]
    if len(loops) != 1:
        return {}
    names = {"level": "intensity", "correct": "response", "condition": "label"}
    return {name: f"{loops[0]}.{own}" for name, own in names.items() if f"{loops[0]}.{own}" in table}


def _answered(table: Table, left_out: Counter[str]) -> Table:
    """Without the rows that lack a level or an answer. In our own export, an empty cell has a meaning."""
    if is_export(table) or "catch" in table:
        return table
    scored_by = (["correct"], ["n_correct", "n_trials"], ["target"])
    needed = ["level", *next((names for names in scored_by if names[0] in table), [])]
    for name in (name for name in needed if name in table):
        table = table if name == "target" else _without_bad_cells(table, name, left_out)
        cells = table.texts(name)
        if empty := {cell for cell in set(cells) if cell.casefold() in MISSING}:
            void = values(table, "void")
            if name == "level":  # a trial without a signal needs none
                void = [none or is_void for none, is_void in zip(catch_rows(table, True), void, strict=True)]
            keep = [cell not in empty or is_void == 1 for cell, is_void in zip(cells, void, strict=True)]
            if not all(keep):
                what = "an answer" if name == "correct" else f"a value of '{name}'"
                left_out[f"a row without {what}, as in line {table.lines[keep.index(False)]}"] = keep.count(
                    False
                )
            table = table.select(keep)
    # Elsewhere, no answer is a wrong one. At the end, the run was stopped.
    is_scored_here = "target" in needed and "answer" in table and "void" not in table
    if is_scored_here and table.rows and not table.rows[-1][table.place_of("answer")]:
        left_out[f"the unanswered last trial, in line {table.lines[-1]}"] = 1
        table = replace(table, rows=table.rows[:-1], lines=table.lines[:-1])
    return table


def _without_bad_cells(table: Table, name: str, left_out: Counter[str]) -> Table:
    """A spreadsheet's error, or a rare slip, costs its row. Common text means something, and is kept."""
    cells = table.texts(name)
    words = MISSING | (YES | NO if name == "correct" else set())
    texts = {cell for cell in set(cells) if parse_number(cell) is None and cell.casefold() not in words}
    if not texts:
        return table
    # A threshold such as >80 is a bound, and to leave it out would flatter the mean.
    is_rare = name != "threshold" and sum(map(texts.__contains__, cells)) <= MOST_SLIPS * len(cells)
    bad = {text for text in texts if is_rare or _SPREADSHEET_ERROR.fullmatch(text)}
    keep = [cell not in bad for cell in cells]
    if bad:
        row = keep.index(False)
        reason = f"a row with text for '{name}', as '{cells[row][:40]}' in line {table.lines[row]}"
        left_out[reason] = keep.count(False)
    return table.select(keep)


def _arrange(found: Imported, table: Table, reading: Reading, listener: str | None) -> Table:
    if not table.rows:
        return table
    if "listener" in table:
        # These programs take the ID as it is typed each day.
        table = _in_one_spelling(table, "listener", id_key, listener)
        ids = table.texts("listener")
        named = set(ids) - {""}
        if named and "" in ids and found.program in ("table", "PsychoPy"):
            if len(named) > 1:
                raise table.error(ids.index(""), "listener", "it is empty. Name the listener in every row")
            ids = [*named] * len(ids)
            table = table.with_column("listener", ids)
        if listener is not None and any(ids):
            table = table.select([name == listener for name in ids])
    for name in (name for name in found.conditions if name in table and not is_export(table)):
        table = _in_one_spelling(table, name, _label_key)
    table = chosen(table, reading)
    if "target" in table and "answer" in table and "correct" not in table:
        table = table.with_column("correct", _scored(table))
    return table


def _label_key(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def _in_one_spelling(
    table: Table, name: str, key: Callable[[str], str], preferred: str | None = None
) -> Table:
    """Labels with one key are one. A listener keeps the first spelling, and a condition the most common."""
    cells = table.texts(name)
    labels = dict.fromkeys(cells) if name == "listener" else dict(Counter(cells).most_common())
    spellings = {key(preferred): preferred} if preferred else {}
    own = {text: spellings.setdefault(key(text), text) for text in labels}
    return (
        table if list(own) == list(own.values()) else table.with_column(name, [own[text] for text in cells])
    )


def _scored(table: Table) -> list[str]:
    """No answer is a wrong one, but without a target nothing can be said."""
    targets = table.texts("target")
    void = table.flags("void").tolist() if "void" in table else [False] * len(targets)
    for row, target in enumerate(targets):
        if not target and not void[row]:
            raise table.error(row, "target", "it is empty, so the answer cannot be scored")
    said = [{text.casefold() for text in table.texts(name)} - {""} for name in ("target", "answer")]
    if all(words <= YES | NO for words in said) and not said[0] | said[1] <= {"0", "1"}:
        # A signal of 1 or 0 is often answered with "yes" or "no".
        both = zip(targets, table.texts("answer"), strict=True)
        return [
            str(int({one.casefold(), other.casefold()} <= (YES if one.casefold() in YES else NO)))
            for one, other in both
        ]
    pairs = list(zip(values(table, "answer"), targets, strict=True))
    scores = {pair: str(int(matches(*pair))) for pair in set(pairs)}
    if len(pairs) >= FEWEST_TO_TELL_CODES:
        _refuse_unlike_codes(table)
    return [scores[pair] for pair in pairs]


def _refuse_unlike_codes(table: Table) -> None:
    """Targets "left" and "right" with answers 1 and 2, or 0 and 1 with 1 and 2, would be scored wrongly."""
    targets, answers = (
        sorted({text.casefold() for text in table.texts(name)} - MISSING) for name in ("target", "answer")
    )
    if not targets or not answers or len(targets) > MOST_CODES:
        return
    ours, theirs = ({parse_number(text) for text in own} for own in (targets, answers))
    is_shifted = any({number + step for number in ours if number is not None} == theirs for step in (-1, 1))
    if is_shifted or not any(matches(answer, target) for answer in answers for target in targets):
        raise InputError(
            f"{table.source}: 'target' holds {first_few(targets)}, and 'answer' {first_few(answers)}, so "
            "they cannot be compared. Write both in the same way, or add a column 'correct'."
        )
