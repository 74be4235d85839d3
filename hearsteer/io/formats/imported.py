"""What another program's file holds, under our column names."""

import contextlib
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from hearsteer.io.formats.sittings import catch_rows
from hearsteer.io.ids import same_listener
from hearsteer.io.tables import MISSING, Table, as_cell, column_key, parse_number, within_limit
from runner.errors import InputError
from runner.trial import Response

MOST_TRIALS = 2_000_000
MANY_LABELS = 1000
GEOMETRIC = ", geometric"  # ends the `method` of a track whose steps were factors
# Any other name that the user maps is a condition's field.
OWN_COLUMNS = (
    *("listener", "study", "started", "visit", "part", "run", "track", "block", "trial"),
    *("level", "unit", "target", "answer", "correct", "n_correct", "n_trials", "alternatives"),
    *("counted", "void", "onset_s", "response_s", "threshold", "sd", "aborted", "reversals", "method"),
)
# With those, all that an exported log holds beside its conditions and settings.
LOG_COLUMNS = (
    *("kind", "void_reason", "excluded_reason", "catch"),
    *("late_s", "duration_s", "highest_level", "target_label", "answer_label"),
    *(name for name in Response.__struct_fields__ if name not in OWN_COLUMNS),
)

_LEADING_ZERO = re.compile(r"\n0\d")
_WHOLE_NUMBERS = re.compile(r"(?:\n-?[0-9]{1,15})++")
_number = lru_cache(4096)(parse_number)  # these files repeat a few numbers very often

Row = dict[str, Any]
Lines = list[tuple[int, str]]  # each with its number


@dataclass(frozen=True)
class Imported:
    path: Path
    program: str
    trials: Table  # a row is a trial, or with n_correct and n_trials a count of them
    tracks: Table  # the program's own thresholds
    conditions: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # rows or entries, by reason
    header: Sequence[str] = ()  # a table's own columns
    sources: dict[str, str] = field(default_factory=dict)  # from our name for a column to the file's
    person: str = ""  # how the listener was found, where that is worth saying
    units: dict[str, str] = field(default_factory=dict)  # of the conditions' fields
    studies: frozenset[str] = frozenset()  # in our own export, those of all its listeners

    @property
    def listeners(self) -> list[str]:
        named = (table.texts("listener") for table in (self.trials, self.tracks) if "listener" in table)
        return list(filter(None, dict.fromkeys(itertools.chain(*named))))

    def of_listener(self, name: str) -> "Imported":
        """However the ID is spelt."""
        return self._where("listener", lambda cell: same_listener(cell or "", name))

    def having(self, column: str, value: object) -> "Imported":
        return self._where(column, lambda cell: comparable(cell) == comparable(value))

    def _where(self, column: str, is_wanted: Callable[[Any], bool]) -> "Imported":
        def wanted_rows(table: Table) -> Table:
            cells = values(table, column)
            wanted = set(filter(is_wanted, set(cells)))
            return table.select([cell in wanted for cell in cells])

        return replace(self, trials=wanted_rows(self.trials), tracks=wanted_rows(self.tracks))

    @property
    def is_exported_log(self) -> bool:
        return self.program == "table" and is_export(self.trials)

    @property
    def is_afc_protocol(self) -> bool:
        return self.program == "AFC" and "started" in self.tracks

    def counted(self) -> Table:
        table = self.trials
        if "void" in table:
            table = table.select(~table.flags("void"))
        if "counted" not in table:
            return table
        counted, is_catch = table.flags("counted"), catch_rows(table, False)
        # We mark no catch trial as counted, yet they give the false alarms.
        if is_catch.any() and not counted[is_catch].any():
            counted = counted | (
                is_catch & np.array([cell is None for cell in values(table, "excluded_reason")])
            )
        return table.select(counted)


def is_export(table: Table) -> bool:
    """Whether `hearsteer export` wrote it from logs."""
    return all(name in table for name in ("study", "void", "void_reason"))


def is_export_of_tracks(table: Table) -> bool:
    return all(name in table for name in ("threshold", "sd", "aborted", "unit"))


def tabulate(path: Path, rows: Iterable[tuple[int, Mapping[str, object]]] = ()) -> Table:
    """From each row's line in the file, and its cells by name."""
    numbered = list(rows)
    columns = list(dict.fromkeys(name for _, row in numbered for name in row))
    cells = [[as_cell(row.get(name)) for name in columns] for _, row in numbered]
    return Table(str(path), columns, cells, [line for line, _ in numbered])


def agreed_units(said: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Of each field that has one and the same unit throughout."""
    pairs = set(said)
    times = Counter(name for name, _ in pairs)
    return {name: unit for name, unit in pairs if times[name] == 1 and unit.casefold() not in MISSING}


def field_name(name: str) -> str:
    """A parameter of the other program may be called "level" too."""
    return f"parameter_{name}" if column_key(name) in (*OWN_COLUMNS, "kind") else name


def values(table: Table, name: str) -> list:
    """Numbers if the whole column is numbers, and else text. A missing cell or column gives None."""
    if name not in table:
        return [None] * len(table.rows)
    texts = table.texts(name)
    labels = dict.fromkeys(texts)
    joined = "\n" + "\n".join(labels)
    is_code = name == "listener" or _LEADING_ZERO.search(joined)
    if (
        len(labels) > MANY_LABELS
        and not is_code
        and _WHOLE_NUMBERS.fullmatch(joined)
        and joined.count("\n") == len(labels)
    ):
        return list(map(float, texts))  # a column that numbers the trials has very many labels
    meanings: dict[str, object] = dict(zip(labels, map(parse_number, labels), strict=True))
    if is_code or any(number is None and text.casefold() not in MISSING for text, number in meanings.items()):
        # Labels that look the same are the same.
        meanings = {text: " ".join(unicodedata.normalize("NFC", text).split()) or None for text in labels}
    elif "," in joined or (table.separator != "," and "." in joined):
        table.numbers(name, missing_ok=True)  # refuses a mark that could be for thousands
    return list(map(meanings.__getitem__, texts))


def comparable(value: object) -> object:
    """A label such as 1 is a number in one file, and text in another that also has the label R."""
    if isinstance(value, str):
        return value.casefold()
    return f"{value:.15g}" if isinstance(value, float) else value


def right_and_wrong(table: Table) -> tuple[NDArray, NDArray]:
    """How many answers of each sort each row stands for."""
    if "correct" not in table and "n_correct" not in table:
        raise InputError(
            f"{table.source} has no column 'correct'. Name the scores with --column correct=NAME, or with "
            "--column target=NAME --column answer=NAME, or counts with --column n_correct=NAME --column "
            f"n_trials=NAME. Its columns are: {', '.join(filter(None, table.columns[:40]))}."
        )
    if "correct" in table:
        try:
            correct = table.flags("correct")
        except InputError as error:
            if "" not in table.texts("correct"):
                raise InputError(
                    f"{error} For counts, add --column n_correct=NAME --column n_trials=NAME."
                ) from None
            raise
        return correct.astype(int), (~correct).astype(int)
    right, total = table.numbers("n_correct"), table.numbers("n_trials")
    for row in np.flatnonzero((right % 1 != 0) | (total % 1 != 0) | (right < 0) | (right > total)).tolist():
        raise table.error(
            row, "n_correct", f"{right[row]:g} of {total[row]:g} is no count of correct answers"
        )
    if total.sum() > MOST_TRIALS:
        raise InputError(f"{table.source} counts more than {MOST_TRIALS:,} trials, which is the limit.")
    return right.astype(int), (total - right).astype(int)


def numbered_lines(path: Path) -> Lines:
    """Those that are not empty. MATLAB writes names and units in the machine's own encoding."""
    lines = within_limit(path).read_text(encoding="utf-8-sig", errors="backslashreplace").split("\n")
    return [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]


def entries(path: Path, lines: Lines, is_heading: Callable[[str], object]) -> list[Lines]:
    """Each begins with its heading. Only comments may come before the first."""
    starts = [index for index, (_, text) in enumerate(lines) if is_heading(text)]
    for line, text in lines[: min(starts, default=None)]:
        if text[0] not in "#%":
            raise InputError(f"{path}, line {line}: this belongs to no entry. Is a heading above it damaged?")
    return [lines[start:end] for start, end in itertools.pairwise([*starts, len(lines)])]


@contextlib.contextmanager
def costing_one_entry(path: Path, left_out: Counter[str]) -> Iterator[None]:
    """An entry that is damaged or cut off is left out, and the others are read."""
    try:
        yield
    except InputError as error:
        left_out[str(error).removeprefix(f"{path}, ").removesuffix(".")] += 1


def numbers_in(path: Path, line: int, words: Iterable[str]) -> list[float]:
    words = list(words)
    numbers = list(map(_number, words))
    if None in numbers:
        raise InputError(f"{path}, line {line}: '{words[numbers.index(None)][:40]}' is not a number.")
    return cast("list[float]", numbers)
