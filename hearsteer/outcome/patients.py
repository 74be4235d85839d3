"""A clinic's table of implant patients: its measures under our names, and those derived from them."""

import itertools
import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms import cells, headers
from hearsteer.audiograms.collection import PTA4_HZ
from hearsteer.audiograms.headers import letters
from hearsteer.io.file_map import Reading, as_described, in_our_words
from hearsteer.io.person import is_person_name, person_column, whose
from hearsteer.io.stray_codes import refuse_stray_code
from hearsteer.io.tables import SPREADSHEETS, Table, column_key, read_table, summary_rows, table_from_frame
from runner.errors import InputError, suggest

logger = logging.getLogger("hearsteer")
CURVES = {"bone": "bc", "vibrogram": "vib", "aided": "ff"}
MAXIMUM_OUTPUT_DB_HL = {"500": 75, "1000": 83, "2000": 90, "4000": 80}
AVERAGES = {"pta3": ("1000", "2000", "4000"), "pta4": ("500", "1000", "2000", "4000")}
OTHER_NAMES = {
    "age": "ageyears agey alter alterjahre âge leeftijd edad ålder alder ageatsurgery ageatimplantation",
    "wrs_max": "maxwrs mev wrsmaxpercent",
    "wrs65": "wrs65db ev65 wrs65percent aidedwrs65 wrs65dbspl",
    "bc_pta4": "bcpta pta4bc bc4pta klpta4 bc bcpta4db bcpta4dbhl",
    "vib_pta4": "vibpta vibrogrampta4 vibrogram vibrogramm vib vibpta4db vibpta4dbhl",
    "ff_pta4": "ffpta freefieldpta4 ff ffpta4db ffpta4dbhl",
}
_OUR_NAME = {
    other: name for name, others in OTHER_NAMES.items() for other in (letters(name), *others.split())
}
# Anything else in brackets, such as "(months)" or "(other ear)", may change what a column means.
_UNIT = re.compile(
    r"[(\[]\s*(in )?(%|percent|prozent|% correct|years?|yrs?|y|jahren?|j|a|db[ _]?(hl)?)\.?\s*[)\]]"
)
IMPLANT_SIDES = ("implantside", "implantedside", "implantear", "implantedear", "opseite", "side", "seite")
ROUNDING_DB = 1
WORDS_IN_LIST, FEWEST_SCORES = 20, 5
LEVELS = (cells.LOWEST_DB, cells.HIGHEST_DB)
POSSIBLE: dict[str, tuple[float, float]] = {"age": (0, 120), "wrs_max": (0, 100), "wrs65": (0, 100)}
POSSIBLE |= {f"{curve}_{average}": LEVELS for curve in CURVES.values() for average in AVERAGES}


def our_name(column: str) -> str:
    return _OUR_NAME.get(letters(_UNIT.sub("", column.casefold())), column)


class Patients:
    """From a file, a data frame, or one patient's values by name."""

    def __init__(self, source: Any, reading: Reading | None = None, used: Sequence[str] = ()) -> None:
        """`used` names further columns that the caller knows, such as its predictors."""
        reading = reading or Reading()
        table = _table(source, reading)
        self.header, table = table.columns, as_described(table, reading)
        table = replace(
            table,
            columns=[f"other_{name}" if column_key(name) in table.aside else name for name in table.columns],
            aside=frozenset(f"other_{name}" for name in table.aside),
        )
        understood = [*self.understood(table), *(table.place_of(name) for name in used if name in table)]
        self.person = (
            None
            if table.place == "patient" and not any(map(is_person_name, table.columns))
            else person_column(table, understood)
        )
        self.table = _without_other_ears(_without_other_rows(table, self.person))
        self.dropped = len(table.rows) - len(self.table.rows)
        if not self.table.rows:
            raise InputError(f"{self.table.source} holds no patient.")
        if self.person is None:
            self.names = [str(number) for number in range(1, len(self.table.rows) + 1)]
        else:
            self.names = self.table.cells(self.person)
        column = (
            None if self.person is None else [*self.header, *table.columns[len(self.header) :]][self.person]
        )
        self.whose = whose(column, "the rows' numbers stand in")
        if table.place != "patient":
            logger.info(f"{table.source}: {self.whose}")
        _refuse_old_predictions(self.table)
        self.unheard: dict[str, NDArray] = {}  # the patients in whom a measure drew no response
        self.measures = self._thresholds()
        for name in POSSIBLE:
            if self._columns_of(name):  # a stated average stands, where it is filled in
                stated = self._numbers(name)
                self._warn_of_conflict(name, stated)
                self.measures[name] = np.where(np.isnan(stated), self.measures.get(name, np.nan), stated)
        self.derived = _derived(self.measures)

    @staticmethod
    def understood(table: Table) -> dict[int, str]:
        """The places of the columns that have a meaning, with the names that they are read under."""
        headings = headers.read_headings(table.columns)
        found = {place: one.name for place, one in enumerate(headings) if one and one.frequency_hz}
        found |= {
            place: our_name(name) for place, name in enumerate(table.columns) if our_name(name) in POSSIBLE
        }
        for role, name in (("ear", "side"), ("date", "date")):
            if (place := headers.find_role(table.columns, role)) is not None:
                found[place] = name
        if (place := _implant_column(table)) is not None:
            found = {one: "ear" if name == "side" else name for one, name in found.items()} | {place: "side"}
        return found

    @property
    def dates(self) -> list[str] | None:
        """What tells a patient's rows apart, as the table has it."""
        place = headers.find_role(self.table.columns, "date")
        return None if place is None else self.table.cells(place)

    def __contains__(self, name: str) -> bool:
        return name in self.measures or name in self.derived or name in self.table

    def values(self, name: str) -> NDArray:
        """NaN where it is missing."""
        name = our_name(name)
        known = self.measures | self.derived
        if name not in self:
            among = ", ".join(self.table.columns)[:300]
            rename = f"Name the column that holds it, with --column {name}=NAME, among: {among}."
            advice = rename if name in OTHER_NAMES else suggest(name, [*self.table.columns, *known])
            raise InputError(f"{self.table.source} has no '{name}'. {advice}")
        return known[name] if name in known else self._numbers(name)

    def scores(self, name: str) -> NDArray:
        """A column in percent."""
        return self.values(name) if our_name(name) in POSSIBLE else self._numbers(name, (0, 100))

    def _warn_of_conflict(self, name: str, stated: NDArray) -> None:
        rows = np.flatnonzero(abs(stated - self.measures.get(name, np.nan)) > ROUNDING_DB).tolist()
        for row in rows[:1]:
            problem = f"{stated[row]:g} is used, but the single thresholds give {self.measures[name][row]:g}"
            if len(rows) > 1:
                problem += f". Patients with such a conflict: {len(rows):,}"
            logger.warning(str(self.table.error(row, self._columns_of(name)[0], problem)))

    def _columns_of(self, name: str) -> list[str]:
        return [column for column in self.table.columns if letters(our_name(column)) == letters(name)]

    def _numbers(self, name: str, possible: tuple[float, float] | None = None) -> NDArray:
        column, *twins = self._columns_of(name) or [name]
        if twins:
            raise InputError(f"{self.table.source}: '{column}' and '{twins[0]}' mean the same. Keep one.")
        values = cells.measured(self.table, column)
        lowest, highest = possible or POSSIBLE.get(name, (-np.inf, np.inf))
        in_spreadsheet = Path(self.table.source).suffix.lower() in SPREADSHEETS
        if in_spreadsheet and highest == 100 and (values % 1 > 0).any() and not (values > 1).any():
            values = (values * 100).round(10)  # a cell that shows 85 % holds 0.85
        for row in np.flatnonzero((values < lowest) | (values > highest)).tolist():
            raise self.table.error(row, column, f"{values[row]:g} lies outside {lowest} to {highest}")
        for row in np.flatnonzero((values > 0) & (values <= 1) & (highest == 100)).tolist():
            raise self.table.error(row, column, f"{values[row]:g} looks like a share. Give scores in percent")
        if highest == 100 and _are_counts(values):
            problem = f"no score is over {WORDS_IN_LIST}, as if words were counted. Give scores in percent"
            raise self.table.error(int(np.nanargmax(values)), column, problem)
        refuse_stray_code(self.table, column, values)
        return values

    def _thresholds(self) -> dict[str, NDArray]:
        """Per frequency and averaged. No response is no threshold, so it leaves its averages empty."""
        table, codes, found = self.table, cells.Codes({}), dict[str, NDArray]()
        wanted = [
            (column, heading)
            for column, heading in zip(table.columns, headers.read_headings(table.columns), strict=True)
            if heading and heading.kind in CURVES and heading.frequency_hz in PTA4_HZ
        ]
        for (first, heading), (second, other) in itertools.combinations(wanted, 2):
            if heading == other:
                raise InputError(f"{table.source}: '{first}' and '{second}' mean the same. Keep one.")
        implanted = self._implanted_ears({one.ear for _, one in wanted if one.ear})
        for column, heading in sorted(wanted, key=lambda pair: pair[1].masked):
            levels = found.setdefault(
                f"{CURVES[str(heading.kind)]}_{heading.frequency_hz:g}", np.full(len(table.rows), np.nan)
            )
            for row, text in enumerate(table.texts(column)):
                if implanted is None or heading.ear in (None, implanted[row]):
                    try:
                        level = codes.level(text, cells.HIGHEST_DB)
                    except ValueError:
                        raise table.error(
                            row, column, f"'{text}' is no level. Write NR, or leave it empty"
                        ) from None
                    levels[row] = levels[row] if np.isnan(level) else level
        code = codes.suspect(np.concatenate([[], *found.values()]))
        for name, levels in found.items():
            for row in np.flatnonzero(levels == code).tolist():
                problem = f"{code:g} looks like a code among steps of 5 dB. Write NR, or leave it empty"
                raise table.error(row, name, problem)
        for curve in CURVES.values():
            for average, frequencies in AVERAGES.items():
                if all(f"{curve}_{hz}" in found for hz in frequencies):
                    found[f"{curve}_{average}"] = np.mean([found[f"{curve}_{hz}"] for hz in frequencies], 0)
        self.unheard = {name: np.isinf(levels) for name, levels in found.items()}
        return {name: np.where(self.unheard[name], np.nan, levels) for name, levels in found.items()}

    def _implanted_ears(self, named: set[str]) -> list[str] | None:
        """None where the columns of thresholds leave no choice."""
        place = _implant_column(self.table)
        place = headers.find_role(self.table.columns, "ear") if place is None else place
        if place is None and len(named) > 1:
            raise InputError(
                f"{self.table.source} has both ears' thresholds. Add a column 'side' for the implant."
            )
        if place is None or not named:
            return None
        return _ears(self.table, place)


def _are_counts(scores: NDArray) -> bool:
    """In percent, lists of 20, 25 or 50 words give only multiples of 5 or 2."""
    given = scores[np.isfinite(scores)]
    is_odd = (given % 2 == 1) & (given % 5 != 0)
    return bool(len(given) >= FEWEST_SCORES and given.max() <= WORDS_IN_LIST and is_odd.any())


def _implant_column(table: Table) -> int | None:
    keys = list(map(letters, table.columns))
    return next((keys.index(name) for name in IMPLANT_SIDES if name in keys), None)


def _ears(table: Table, place: int) -> list[str]:
    ears = [headers.ear_in_cell(text) or "" for text in table.cells(place)]
    if "" in ears:
        raise table.error(ears.index(""), table.columns[place], "it is neither right nor left")
    return ears


def _without_other_ears(table: Table) -> Table:
    """In a table with a row for each ear, one column names that ear, and another the implanted one."""
    if (side := _implant_column(table)) is None:
        return table
    ear = headers.find_role(
        ["" if place == side else name for place, name in enumerate(table.columns)], "ear"
    )
    if ear is None or not all(map(headers.ear_in_cell, table.cells(ear))):
        return table
    implanted = [own == wanted for own, wanted in zip(_ears(table, ear), _ears(table, side), strict=True)]
    if others := implanted.count(False):
        logger.warning(f"{table.source}: {others} left out: the row of the ear without the implant.")
    return table.select(implanted)


def _derived(measures: dict[str, NDArray]) -> dict[str, NDArray]:
    outputs: dict[str, float] = {**MAXIMUM_OUTPUT_DB_HL}
    outputs |= {name: sum(outputs[hz] for hz in band) / len(band) for name, band in AVERAGES.items()}
    known = measures | {f"output_{band}": level for band, level in outputs.items()}
    differences = {
        "effective_gain": ("ff", "bc"),
        "coupling_efficiency": ("vib", "bc"),
        "dynamic_range": ("output", "ff"),
    }
    return {
        f"{name}_{band}": np.subtract(known[f"{first}_{band}"], known[f"{second}_{band}"])
        for name, (first, second) in differences.items()
        for band in outputs
        if f"{first}_{band}" in known and f"{second}_{band}" in known
    }


def _table(source: Any, reading: Reading) -> Table:
    if isinstance(source, str | os.PathLike):
        return read_table(
            Path(source),
            sheet=reading.sheet,
            is_header=lambda row: is_header(in_our_words(row, reading)),
        )
    if getattr(source, "ndim", None) == 1:  # a data frame's row
        source = dict(source)
    if isinstance(source, Mapping):
        cells_given = ["" if value is None else str(value) for value in source.values()]
        # As in a table with semicolons, a comma marks decimals.
        return Table("The input", list(source), [cells_given], [1], ";", place="patient")
    return table_from_frame(source)


def _without_other_rows(table: Table, named: int | None) -> Table:
    """A row of means, named or not, would pass for a patient."""
    others = np.zeros(len(table.rows), bool)
    for place in range(min(2, len(table.columns))):
        others |= summary_rows([row[place] for row in table.rows])
    if len(table.rows) > 1:
        others[0] |= _is_units(table.rows[0])
    if named is not None:
        nameless = np.array([not row[named] for row in table.rows], bool)
        others |= nameless & (not nameless.all())
    if others.any():
        logger.warning(
            f"{table.source}: {others.sum()} left out: a row of units, a summary such as the mean, or a row "
            "without an ID."
        )
    return table.select(~others)


def _refuse_old_predictions(table: Table) -> None:
    if (
        all(name in table for name in ("wrs65", "word_test_low"))
        and "predicted" not in table
        and "wrs65" not in table.named
    ):
        raise InputError(
            f"{table.source} was written by 'outcome predict' of hearsteer 0.1.0, so its 'wrs65' is a "
            "prediction. Give the original table, or add --column wrs65=measured."
        )


def _is_units(row: list[str]) -> bool:
    return not re.search(r"\d", "".join(row)) and any(
        re.search(r"db|%|year|jahr", text.casefold()) for text in row
    )


def is_header(row: list[str]) -> bool:
    return sum(map(bool, row)) > 1 and any(our_name(name) in OTHER_NAMES for name in row)
