"""The one reader for users' tables: CSV as people really save it, and spreadsheets."""

import contextlib
import csv
import gc
import io
import itertools
import logging
import math
import operator
import re
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearsteer.io.files import unprotected
from hearsteer.io.workbook import read_sheets
from runner.errors import InputError, suggest

logger = logging.getLogger("hearsteer")
MOST_BYTES = 200_000_000
MOST_TEXT_CELLS = 100_000_000
HEADER_WITHIN_ROWS = 50
SHARED_CELLS = 1024
SEPARATORS = ("\t", ";", ",", "|")
SPREADSHEETS = {".xlsx", ".xlsm", ".xls", ".ods"}
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none"}
YES = {"1", "true", "yes", "y", "wahr", "ja", "oui"}
NO = {"0", "false", "no", "n", "falsch", "nein", "non", "nee"}
SUMMARIES = {"mean", "average", "median", "std", "total", "sum", "mittelwert", "summe", "gesamt"}
SUMMARIES |= {"minimum", "maximum", "stdev", "standard deviation", "standardabweichung", "durchschnitt"}
SUMMARIES |= {"ø", "⌀", "∅", "gesamtergebnis", "grand total"}
SUMMARIES_OR_NAMES = {"sd", "se", "sem", "mw", "min", "max", "avg", "iqr", "range", "stabw"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_END = "<end of table>"
Likeness = Callable[[list[str]], int]  # how much a row looks like the header
Numbered = list[tuple[int, list[str]]]  # rows with their lines


def within_limit(path: Path, most_bytes: int = MOST_BYTES) -> Path:
    if path.stat().st_size > most_bytes:
        raise InputError(f"{path} is too large: the limit is {most_bytes:,} bytes.")
    return path


@contextlib.contextmanager
def gc_paused() -> Iterator[None]:
    """The collector would walk all rows again and again while they are made, for a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def column_key(name: str) -> str:
    """Names match whatever their case, and whether their words are joined by space, hyphen or underscore."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


@dataclass(frozen=True)
class Table:
    """Cells as stripped text. Every row is as long as `columns`, and `lines` gives its place in the file."""

    source: str
    columns: list[str]
    rows: list[list[str]]
    lines: list[int]
    separator: str = ""
    above: Sequence[list[str]] = ()  # the sheet's name and the rows over the header: titles, or groups
    place: str = "line"  # what `lines` counts
    aside: frozenset[str] = frozenset()  # the keys of columns that the user said to ignore
    named: frozenset[str] = frozenset()  # and of those whose name the user gave

    def __contains__(self, name: str) -> bool:
        return column_key(name) in map(column_key, self.columns)

    def select(self, keep: Sequence[bool] | NDArray) -> "Table":
        if len(keep) == len(self.rows) and np.all(keep):
            return self
        rows, lines = list(itertools.compress(self.rows, keep)), list(itertools.compress(self.lines, keep))
        return replace(self, rows=rows, lines=lines)

    def with_column(self, name: str, cells: Sequence[str]) -> "Table":
        """In place of any column of that name."""
        if name not in self:
            rows = [[*row, cell] for row, cell in zip(self.rows, cells, strict=True)]
            return replace(self, columns=[*self.columns, name], rows=rows)
        at = self.place_of(name)
        rows = [[*row[:at], cell, *row[at + 1 :]] for row, cell in zip(self.rows, cells, strict=True)]
        return replace(self, columns=[*self.columns[:at], name, *self.columns[at + 1 :]], rows=rows)

    def texts(self, name: str) -> list[str]:
        return self.cells(self.place_of(name))

    def cells(self, place: int) -> list[str]:
        return list(map(operator.itemgetter(place), self.rows))

    def place_of(self, name: str) -> int:
        places = [
            index for index, column in enumerate(self.columns) if column_key(column) == column_key(name)
        ]
        if not places:
            raise InputError(
                f"{self.source} has no column '{name}'. {suggest(name, filter(None, self.columns))}"
            )
        if len(places) > 1:
            raise InputError(f"{self.source} has {len(places)} columns called '{name}'. Keep one.")
        return places[0]

    def numbers(self, name: str, missing_ok: bool = False) -> NDArray:
        """With a decimal point or a decimal comma. A missing value is NaN, if that is allowed."""
        texts = self.texts(name)
        values = {text: parse_number(text) for text in dict.fromkeys(texts)}
        for text, value in values.items():
            if value is None and not (missing_ok and text.casefold() in MISSING):
                raise self.error(
                    texts.index(text), name, f"'{text}' is not a number" if text else "it is empty"
                )
        if commas := [text for text in values if "," in text]:
            row = texts.index(commas[0])
            if any("." in text for text in values):
                raise self.error(
                    row, name, f"'{commas[0]}' has a comma, and other cells a point. Use one of them"
                )
            if self.separator != ";" and all(map(_MAYBE_THOUSANDS.fullmatch, commas)):
                raise self.error(row, name, f"the comma in '{commas[0]}' could mark decimals or thousands")
        pointed = [text.replace(".", ",") for text in values if "." in text]
        if pointed and all(map(_MAYBE_THOUSANDS.fullmatch, pointed)) and self._has_decimal_commas():
            row = next(row for row, text in enumerate(texts) if "." in text)
            raise self.error(row, name, f"the point in '{texts[row]}' could mark decimals or thousands")
        return np.array(list(map(values.__getitem__, texts)), float)

    def _has_decimal_commas(self) -> bool:
        return self.separator != "," and any(
            "," in text and _NUMBER.fullmatch(text) for row in self.rows for text in row
        )

    def flags(self, name: str) -> NDArray:
        """1 or 0, true or false, yes or no."""
        texts = self.texts(name)
        words = {text: re.sub(r"[.,]0+$", "", text.casefold()) for text in dict.fromkeys(texts)}
        for text, word in words.items():
            if word not in YES | NO:
                raise self.error(texts.index(text), name, f"'{text}' is neither 1 nor 0")
        return np.fromiter(
            map({text for text in words if words[text] in YES}.__contains__, texts), bool, len(texts)
        )

    def error(self, row: int, column: str, problem: str) -> InputError:
        end = "" if problem.endswith("?") else "."
        return InputError(f"{self.source}, {self.place} {self.lines[row]}, column '{column}': {problem}{end}")


def is_summary(name: str) -> bool:
    """Whether a row of this name sums up the others. 'SD' could be somebody's initials."""
    return _leading_word(name) in SUMMARIES


def _leading_word(name: str) -> str:
    """Of 'SD (n=3)' or 'Mean of group A', and else the whole name."""
    whole = name.casefold().partition("(")[0].rstrip(" :.")
    return first if (first := whole.partition(" ")[0]) in SUMMARIES else whole


def summary_rows(names: Sequence[str]) -> NDArray:
    """Those that `is_summary`, and 'SD' or 'Max' beside one of them, or at the end if they are no IDs."""
    words = list(map(_leading_word, names))
    likely = SUMMARIES | SUMMARIES_OR_NAMES | (set() if "l" in words else {"m", "n"})  # IDs may be letters
    found: list[bool] = []
    for is_likely, group in itertools.groupby(words, likely.__contains__):
        run = list(group)
        start = len(found)
        sums = is_likely and not SUMMARIES.isdisjoint(run)
        if is_likely and start + len(run) == len(words):
            numbered = start > 1 and all(re.search(r"\d", word) for word in words[:start] if word)
            sums = sums or numbered or len(set(run)) > 1
        found += [sums] * len(run)
    return np.array(found, bool)


def parse_number(text: str) -> float | None:
    if text.isdecimal() and text.isascii() and len(text) < 300:  # most are, and this is quicker
        return float(text)
    text = text.replace("−", "-").replace("–", "-")
    if text[:1] == '"' == text[-1:]:  # m-Path quotes its open answers twice
        text = text[1:-1]
    if not _NUMBER.fullmatch(text):
        return None
    return value if math.isfinite(value := float(text.replace(",", "."))) else None


@gc_paused()
def table_from_frame(frame: Any, source: str = "The data frame") -> Table:
    """A pandas data frame as a Table. A named index counts as a column."""
    if not hasattr(frame, "columns"):
        raise InputError(f"A table is a file's path or a pandas DataFrame, not a {type(frame).__name__}.")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    columns = []
    for _, column in frame.items():
        codes, values = column.factorize()  # a missing value has the code -1
        columns.append(np.array([*map(_cell_text, values), ""], object)[codes])
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else _cell_text(name) for name in frame]
    rows = np.column_stack(columns).tolist() if columns else []
    return Table(source, names, rows, list(range(1, len(rows) + 1)), place="row")


@gc_paused()
def read_table(
    path: Path,
    expect: Sequence[str] = (),
    sheet: str | None = None,
    is_header: Callable[[list[str]], bool] | None = None,
) -> Table:
    """Title rows and empty rows are passed over. `expect` (column names) or `is_header` finds the header.

    A workbook must not have such a table on two sheets.
    """
    likeness = is_header or _count_of(expect)
    if within_limit(path, MOST_BYTES).suffix.lower() in SPREADSHEETS:
        name, rows = _sheet_rows(path, sheet or None, likeness)
        table = _table(str(path), "", _filled(rows), likeness)
        return replace(table, above=[[name], *table.above])
    return _table(str(path), *_text_rows(path, likeness), likeness)


@gc_paused()
def read_tables(path: Path, expect: Sequence[str] = ()) -> dict[str, Table]:
    """Every sheet of a spreadsheet that is not empty, by name."""
    sheets = {name: _filled(map(_as_text, rows)) for name, rows in read_sheets(within_limit(path)).items()}
    return {
        name: _table(f"{path}, sheet '{name}'", "", rows, _count_of(expect))
        for name, rows in sheets.items()
        if rows
    }


def _count_of(names: Sequence[str]) -> Likeness:
    wanted = set(map(column_key, names))
    return lambda row: len(wanted.intersection(map(column_key, row)))


def _table(source: str, separator: str, numbered: Numbered, likeness: Likeness) -> Table:
    if not numbered:
        raise InputError(f"{source} is empty.")
    header = _header_index([row for _, row in numbered[:HEADER_WITHIN_ROWS]], likeness)
    columns = numbered[header][1]
    body = [item for item in numbered[header + 1 :] if item[1] != columns]
    if len(body) * len(columns) > MOST_TEXT_CELLS:  # short rows are filled up below
        raise InputError(f"{source} is too large: the limit for a table is {MOST_TEXT_CELLS:,} cells.")
    for line, row in (item for item in body if len(item[1]) != len(columns)):
        if any(row[len(columns) :]):
            raise InputError(
                f"{source}, line {line}: it has more cells than the header's {len(columns)}. "
                "Is a decimal comma used beside a comma as the separator?"
            )
        row[:] = row[: len(columns)] + [""] * (len(columns) - len(row))
    above = [row for _, row in numbered[:header]]
    return Table(source, columns, [row for _, row in body], [line for line, _ in body], separator, above)


def _filled(rows: Iterable[Sequence[str]]) -> Numbered:
    # Equal cells become one object, which saves memory and time in every later pass.
    strip = lru_cache(SHARED_CELLS)(str.strip)
    stripped = (list(map(strip, row)) for row in rows)
    return [(line, row) for line, row in enumerate(stripped, 1) if any(row)]


def _text_rows(path: Path, likeness: Likeness) -> tuple[str, Numbered]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8', or as .xlsx.") from None

    def rows(separator: str, most: int | None) -> Numbered:
        start = text if most is None else text[:1_000_000]
        reader = csv.reader(io.StringIO(start), delimiter=separator, skipinitialspace=True)
        try:
            return _filled(itertools.islice(reader, most))
        except csv.Error as error:
            raise InputError(
                f"{path}, line {reader.line_num}: {error}. Is a quotation mark left open?"
            ) from None

    def merit(separator: str) -> tuple[int, float]:
        sample = [row for _, row in rows(separator, HEADER_WITHIN_ROWS)] or [[]]
        header, *body = sample[_header_index(sample, likeness) :]
        agreeing = sum(len(row) == len(header) > 1 for row in body)
        return likeness(header), agreeing + (len(header) > 1)

    separator = max(SEPARATORS, key=merit)
    text += f"\n{_END}"  # a quotation mark that is left open swallows this line too
    *numbered, (line, last) = rows(separator, None)
    if last != [_END]:
        raise InputError(f"{path}, line {line}: a quotation mark is left open.")
    if "'" in text:
        numbered = [(line, list(map(unprotected, row))) for line, row in numbered]
    return separator, numbered


def _sheet_rows(path: Path, sheet: str | None, likeness: Likeness) -> tuple[str, list[list[str]]]:
    """Of the named sheet, or else of the one that looks most like the table wanted."""
    sheets = read_sheets(path, sheet)
    if sheet is not None and sheet not in sheets:
        raise InputError(f"{path} has no sheet '{sheet}'. {suggest(sheet, sheets)}")
    merits = {}
    for name in [sheet] if sheet else sheets:
        rows = map(_as_text, sheets[name])
        merits[name] = max(map(likeness, itertools.islice(filter(any, rows), HEADER_WITHIN_ROWS)), default=-1)
    best, *rivals = (name for name in merits if merits[name] == max(merits.values()))
    if rivals and merits[best] > 0:
        raise InputError(
            f"{path} has such a table both on the sheet '{best}' and on '{rivals[0]}'. Choose one with "
            "--sheet, or put them on one sheet."
        )
    return best, list(map(_as_text, sheets[best]))


def _as_text(row: Iterable[object]) -> list[str]:
    return list(map(_cell_text, row))


def as_cell(value: object) -> str:
    """A value as a table holds it. True is 1."""
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)


def _cell_text(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value).strip()


def _header_index(rows: list[list[str]], likeness: Likeness) -> int:
    """The row with most of the expected names, or else the first that is as full as a typical one."""
    found = [likeness(row) for row in rows]
    if max(found):
        return found.index(max(found))
    filled = [sum(map(bool, row)) for row in rows]
    typical = statistics.median_low(filled)
    # A first column of row numbers often has no name.
    return next(index for index, row in enumerate(rows) if filled[index] + (row[:1] == [""]) >= typical)
