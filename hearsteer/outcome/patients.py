"""A clinic's table of implant patients: its measures under our names, and those derived from them."""

import logging
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms import cells, headers
from hearsteer.audiograms.collection import PTA4_HZ
from hearsteer.audiograms.headers import letters
from hearsteer.tables import Table, is_summary, read_table, table_from_frame
from runner.errors import InputError, suggest

logger = logging.getLogger("hearsteer")
CURVES = {"bone": "bc", "vibrogram": "vib", "aided": "ff"}
MAXIMUM_OUTPUT_DB_HL = {"500": 75, "1000": 83, "2000": 90, "4000": 80}
AVERAGES = {"pta3": ("1000", "2000", "4000"), "pta4": ("500", "1000", "2000", "4000")}
OTHER_NAMES = {
    "age": "ageyears agey alter alterjahre ageatsurgery ageatimplantation",
    "wrs_max": "maxwrs mev wrsmaxpercent",
    "wrs65": "wrs65db ev65 wrs65percent aidedwrs65 wrs65dbspl",
    "bc_pta4": "bcpta pta4bc bc4pta klpta4 bc bcpta4db bcpta4dbhl",
    "vib_pta4": "vibpta vibrogrampta4 vibrogram vibrogramm vib vibpta4db vibpta4dbhl",
    "ff_pta4": "ffpta freefieldpta4 ff ffpta4db ffpta4dbhl",
}
_OUR_NAME = {
    other: name for name, others in OTHER_NAMES.items() for other in (letters(name), *others.split())
}
ROUNDING_DB = 1
LEVELS = (cells.LOWEST_DB, cells.HIGHEST_DB)
POSSIBLE: dict[str, tuple[float, float]] = {"age": (0, 120), "wrs_max": (0, 100), "wrs65": (0, 100)}
POSSIBLE |= {f"{curve}_{average}": LEVELS for curve in CURVES.values() for average in AVERAGES}


def our_name(column: str) -> str:
    return _OUR_NAME.get(letters(re.sub(r"[(\[].*[)\]]", "", column)), column)


class Patients:
    """From a file, a data frame, or one patient's values by name."""

    def __init__(self, source: Any, sheet: str | None = None) -> None:
        self.table = _without_other_rows(_table(source, sheet))
        if not self.table.rows:
            raise InputError(f"{self.table.source} holds no patient.")
        place = headers.find_role(self.table.columns, "listener")
        rows = enumerate(self.table.rows, 1)
        self.names = [str(number) if place is None else row[place] for number, row in rows]
        self.measures = self._thresholds()
        for name in POSSIBLE:
            if self._columns_of(name):  # a stated average stands, where it is filled in
                stated = self._numbers(name)
                self._warn_of_conflict(name, stated)
                self.measures[name] = np.where(np.isnan(stated), self.measures.get(name, np.nan), stated)
        self.derived = _derived(self.measures)

    def __contains__(self, name: str) -> bool:
        return name in self.measures or name in self.derived or name in self.table

    def values(self, name: str) -> NDArray:
        """NaN where it is missing."""
        name = our_name(name)
        known = self.measures | self.derived
        if name not in self:
            raise InputError(
                f"{self.table.source} has no '{name}'. {suggest(name, [*self.table.columns, *known])}"
            )
        return known[name] if name in known else self._numbers(name)

    def scores(self, name: str) -> NDArray:
        """A column in percent."""
        return self.values(name) if our_name(name) in POSSIBLE else self._numbers(name, (0, 100))

    def _warn_of_conflict(self, name: str, stated: NDArray) -> None:
        rows = np.flatnonzero(abs(stated - self.measures.get(name, np.nan)) > ROUNDING_DB).tolist()
        for row in rows[:1]:
            problem = f"{stated[row]:g} is used, but the single thresholds give {self.measures[name][row]:g}"
            problem += f". Patients with such a conflict: {len(rows):,}" * (len(rows) > 1)
            logger.warning(str(self.table.error(row, self._columns_of(name)[0], problem)))

    def _columns_of(self, name: str) -> list[str]:
        return [column for column in self.table.columns if letters(our_name(column)) == letters(name)]

    def _numbers(self, name: str, possible: tuple[float, float] | None = None) -> NDArray:
        column, *twins = self._columns_of(name) or [name]
        if twins:
            raise InputError(f"{self.table.source}: '{column}' and '{twins[0]}' mean the same. Keep one.")
        texts = [
            ["" if cells.is_not_tested(text) else text.rstrip(" %")] for text in self.table.texts(column)
        ]
        values = replace(self.table, columns=[column], rows=texts).numbers(column, missing_ok=True)
        lowest, highest = possible or POSSIBLE.get(name, (-np.inf, np.inf))
        for row in np.flatnonzero((values < lowest) | (values > highest)).tolist():
            raise self.table.error(row, column, f"{values[row]:g} lies outside {lowest} to {highest}")
        if (lowest, highest) == (0, 100) and 0 < np.nanmax(values, initial=0) <= 1:
            row = int(np.nanargmax(values))
            raise self.table.error(row, column, f"{values[row]:g} looks like a share. Give scores in percent")
        return values

    def _thresholds(self) -> dict[str, NDArray]:
        """Per frequency and averaged. No response is no threshold, so it leaves its averages empty."""
        table, codes, found = self.table, cells.Codes({}), dict[str, NDArray]()
        wanted = [
            (column, heading)
            for column, heading in zip(table.columns, headers.read_headings(table.columns), strict=True)
            if heading and heading.kind in CURVES and heading.frequency_hz in PTA4_HZ
        ]
        implanted = self._implanted_ears() if {"right", "left"} <= {one.ear for _, one in wanted} else None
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
        for levels in found.values():
            levels[np.isinf(levels)] = np.nan
        for curve in CURVES.values():
            for average, frequencies in AVERAGES.items():
                if all(f"{curve}_{hz}" in found for hz in frequencies):
                    found[f"{curve}_{average}"] = np.mean([found[f"{curve}_{hz}"] for hz in frequencies], 0)
        return found

    def _implanted_ears(self) -> list[str]:
        if (place := headers.find_role(self.table.columns, "ear")) is None:
            raise InputError(
                f"{self.table.source} has both ears' thresholds. Add a column 'side' for the implant."
            )
        ears = [headers.EAR_WORDS.get(row[place].casefold(), "") for row in self.table.rows]
        if "" in ears:
            raise self.table.error(ears.index(""), self.table.columns[place], "it is neither right nor left")
        return ears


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


def _table(source: Any, sheet: str | None) -> Table:
    if isinstance(source, str | os.PathLike):
        return read_table(Path(source), sheet=sheet, is_header=_is_header)
    if isinstance(source, Mapping):
        cells_given = ["" if value is None else str(value) for value in source.values()]
        return Table("The input", list(source), [cells_given], [1], place="patient")
    return table_from_frame(source)


def _without_other_rows(table: Table) -> Table:
    """A row of means would pass for a patient."""
    units = [index == 0 and len(table.rows) > 1 and _is_units(row) for index, row in enumerate(table.rows)]
    others = [
        is_units or any(map(is_summary, row[:2])) for is_units, row in zip(units, table.rows, strict=True)
    ]
    if any(others):
        logger.warning(
            f"{table.source}: {sum(others)} left out: a row of units, or a summary such as the mean."
        )
    return table.select([not other for other in others])


def _is_units(row: list[str]) -> bool:
    return not re.search(r"\d", "".join(row)) and any(
        re.search(r"db|%|year|jahr", text.casefold()) for text in row
    )


def _is_header(row: list[str]) -> bool:
    return sum(map(bool, row)) > 1 and any(our_name(name) in OTHER_NAMES for name in row)
