"""What each row of a table says of its levels: whose, which ear, which kind, and whether to leave it out."""

import itertools
import logging
import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms import headers
from hearsteer.audiograms.collection import EARS, KINDS, in_one_spelling
from hearsteer.audiograms.headers import letters
from hearsteer.audiograms.layout import Layout, is_kind_column, kind_of
from hearsteer.io.dates import day_of, same_date
from hearsteer.io.person import TRAITS
from hearsteer.io.tables import MISSING, NO, YES, Table, column_key, summary_rows
from hearsteer.io.wording import some_names

logger = logging.getLogger("hearsteer")
AIR, BONE, AIDED, UNSPECIFIED = *map(KINDS.index, ("air", "bone", "aided")), EARS.index("unspecified")
HEARD = {"", "normal", "heard", "ok", "valid", "threshold", "measured", "response", "gehört"} | YES
SHORT_KINDS = {"a": "air"} | dict.fromkeys(("b", "been", "bot", "ben"), "bone")  # clear only in such a column
BY_FILE, BY_ROW = "the file's name stands in", "the rows' numbers stand in"
NOT_HEARD = {"noresponse", "nr", "notheard", "nichtgehört", "nonperçu", "nietgehoord"}


class Rows:
    """Arrays with one value for each row. `kept` is False for those counted in `left_out`."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self.table, self.layout, count = table, layout, len(table.rows)
        self.kept, self.left_out = np.ones(count, bool), Counter[str]()
        self.dates = self._texts("date")
        self.listeners = self._texts("listener")
        summing = summary_rows(self.listeners)
        self.leave_out(summing, f"a summary ({some_names(itertools.compress(self.listeners, summing))})")
        if "first_name" in layout.roles:
            whole = zip(self.listeners, self._texts("first_name"), strict=True)
            self.listeners = [f"{last}, {first}" if last and first else last for last, first in whole]
        self.listeners = in_one_spelling(self.listeners, table.source)
        self.ears = np.full(count, UNSPECIFIED)
        if layout.ear_by_row:
            self.ears = self._read("ear", _ear, "the ear is '{}', and neither right nor left")
        self.kind_columns = [place for place in layout.others if self._says_kind(place)]
        self.stand_in = ""  # what names the listeners, where no column does
        self.kinds = self._kinds()
        self.masked = self._read("masked", _masked).astype(bool)
        asks_if_heard = "status" in layout.roles and letters(layout.names[layout.roles["status"]]) != "status"
        not_heard = NOT_HEARD | NO if asks_if_heard else NOT_HEARD
        self.silent = self._read("status", partial(_silent, not_heard), "the status is '{}'") > 0
        self.silent |= self._read("no_response", _flag, "no response is marked '{}'") > 0
        self._read("unit", _hearing_level, "the unit is '{}', and not dB HL")
        self.frequencies_hz = np.zeros(count)
        if "frequency" in layout.roles:
            self.frequencies_hz = self._read(
                "frequency", headers.frequency_in_cell, "'{}' is no frequency", float
            )
        if "listener" in layout.roles:
            self._leave_out_nameless()
            self._refuse_namesakes()
        if layout.ear_by_row:
            self._join_ears_of_a_day()
        if self.silent.any() and len({(one.ear, one.kind or "air") for one in layout.levels.values()}) > 1:
            column = layout.names[layout.roles.get("no_response", layout.roles.get("status", 0))]
            problem = (
                "it is unclear which of this row's levels drew no response. Write NR in that level's cell"
            )
            raise table.error(int(self.silent.argmax()), column, problem)

    def leave_out(self, rows: NDArray, reason: str) -> None:
        if count := int((rows & self.kept).sum()):
            self.left_out[reason] += count
            self.kept &= ~rows

    def audiogram_of_each(self) -> tuple[NDArray, list[int]]:
        """Each kept row's audiogram, and each audiogram's first row."""
        if "listener" in self.layout.roles and len(set(self.listeners)) == len(self.listeners):
            return np.cumsum(self.kept) - 1, np.flatnonzero(self.kept).tolist()
        long = "frequency" in self.layout.roles
        curves = list(zip(self.ears.tolist(), self.kinds.tolist(), self.masked.tolist(), strict=True))
        if "listener" not in self.layout.roles:
            points = zip(curves, self.dates, self.frequencies_hz.tolist(), strict=True)
            self._name_listeners(list(points) if long else curves, long)
        found: dict[tuple, int] = {}
        times: dict[tuple, int] = {}
        first_rows: list[int] = []
        audiograms = np.zeros(len(curves), int)
        for row in np.flatnonzero(self.kept).tolist():
            visit: tuple = (self.listeners[row], self.dates[row])
            if not long:  # a whole curve given again is another visit
                curve = (*visit, *curves[row])
                times[curve] = times.get(curve, 0) + 1
                visit = (*visit, times[curve])
            if visit not in found:
                found[visit] = len(first_rows)
                first_rows.append(row)
            audiograms[row] = found[visit]
        if again := sum(count - 1 for count in times.values()):
            logger.warning(
                f"{self.table.source}: rows that repeat a listener, date and ear count as further visits: "
                f"{again:,}."
            )
        return audiograms, first_rows

    def _leave_out_nameless(self) -> None:
        """A name written once over several rows would leave its listener with one ear, or one level."""
        nameless = np.array([not name for name in self.listeners], bool)
        part_of_one = (self.ears != UNSPECIFIED) | (self.frequencies_hz > 0) | (self.kinds != AIR)
        for row in np.flatnonzero(nameless & self.kept & part_of_one).tolist():
            if any(self.table.rows[row][place] for place in self.layout.levels):
                column = self.layout.names[self.layout.roles["listener"]]
                raise self.table.error(row, column, "it is empty. Name the listener in every row")
        self.leave_out(nameless, "no listener is named")

    def _refuse_namesakes(self) -> None:
        """Two people under one ID would become one person's ears, or visits."""
        for place in (one for one in self.layout.unknown if letters(self.layout.names[one]) in TRAITS):
            known: dict[str, str] = {}
            for row, (listener, text) in enumerate(zip(self.listeners, self._texts(place), strict=True)):
                given = self.kept[row] and text.casefold() not in MISSING
                first = known.setdefault(listener, text) if given else text
                if first.casefold() != text.casefold() and not same_date(first, text):
                    problem = (
                        f"'{listener}' has both '{first}' and '{text}'. If these are two people, give each "
                        "an ID. If not, correct or rename this column"
                    )
                    raise self.table.error(row, self.layout.names[place], problem)

    def _join_ears_of_a_day(self) -> None:
        """Where each ear has its own time of day, the day alone tells the visits apart."""
        day_by_date = {date: day_of(date) for date in set(self.dates)}
        if all(date == day for date, day in day_by_date.items()):
            return

        def both_ears_share(dates: list[str]) -> bool:
            ears = set(zip(self.listeners, dates, self.ears.tolist(), strict=True))
            return len({ear[:2] for ear in ears}) < len(ears)

        days = [day_by_date[date] for date in self.dates]
        if both_ears_share(days) and not both_ears_share(self.dates):
            self.dates = days

    def _name_listeners(self, measurements: list[tuple], long: bool) -> None:
        repeats = len(measurements) - len(set(measurements))
        if repeats <= (len(measurements) // 4 if long else 0):
            self.listeners = [Path(self.table.source).stem] * len(measurements)
            self.stand_in = BY_FILE
        elif long or self.kind_columns or "ear" in self.layout.roles:
            raise self.table.error(
                0, self.layout.names[0], "no column says whose rows these are. Name it with --listener-column"
            )
        else:
            self.listeners = [str(row + 1) for row in range(len(measurements))]
            self.stand_in = BY_ROW

    def _texts(self, column: str | int) -> list[str]:
        place = self.layout.roles.get(column) if isinstance(column, str) else column
        return [""] * len(self.kept) if place is None else [row[place] for row in self.table.rows]

    def _read(
        self, column: str | int, meaning: Callable[[str], Any], reason: str = "", kind: type = int
    ) -> NDArray:
        """Rows whose cell has no meaning are left out."""
        if isinstance(column, str) and column not in self.layout.roles:
            return np.zeros(len(self.kept), kind)
        texts = self._texts(column)
        meanings = {text: meaning(text) for text in dict.fromkeys(texts)}
        if unknown := {text for text, value in meanings.items() if value is None}:
            lost = np.array([text in unknown for text in texts]) & self.kept
            self.left_out.update(reason.format(texts[row][:40]) for row in np.flatnonzero(lost))
            self.kept &= ~lost
        return np.array([meanings[text] or 0 for text in texts], kind)

    def _says_kind(self, place: int) -> bool:
        name = self.layout.names[place]
        return column_key(name) not in self.table.aside and is_kind_column(name, set(self._texts(place)))

    def _kinds(self) -> NDArray:
        said = [self._read(place, _kind, "the kind of level is '{}'") for place in self.kind_columns]
        said.append(self._read("transducer", _transducer))
        said.append(self._read("ear", lambda text: KINDS.index(kind_of(text) or "air")))  # "Right BC"
        said.append(self._read("aided", _aided, "aided is '{}', and neither yes nor no") * AIDED)
        kinds = np.max(said, 0)
        mixed = np.any([(one != AIR) & (one != kinds) for one in said], 0)
        self.leave_out(mixed, "two kinds of level at once, such as aided and discomfort")
        return kinds


def _ear(text: str) -> int | None:
    ear = headers.ear_in_cell(text or "unspecified")
    return EARS.index(ear) if ear else None


def _kind(text: str) -> int | None:
    if kind := kind_of(text) or SHORT_KINDS.get(text.casefold()):
        return KINDS.index(kind)
    return AIR if letters(text) in headers.LEVEL_WORDS else None


def _transducer(text: str) -> int:
    if re.search(r"bone|knochen|osseu|[óo]sea|benled|beengeleid|vibrat|^(bc|kl)$|b[78]\d", letters(text)):
        return BONE
    if headers.names_a_device(text) and not re.search(r"\d", text):  # HA-2 is a coupler
        return AIDED
    return (
        AIDED
        if re.search(
            r"field|feld|felt|fält|veld|champ|campo|altavo"
            r"|h[öø][gjy]t+al|speaker|spreker|sprecher|parleur|^(ff|sf)$",
            letters(text),
        )
        else AIR
    )


def _flag(text: str) -> int | None:
    word = text.casefold()
    return 1 if word in YES | {"x", "nr"} else 0 if word in NO | MISSING else None


def _aided(text: str) -> int | None:
    return {"aided": 1, "unaided": 0}.get(text.casefold(), _flag(text))


def _masked(text: str) -> bool:
    return text.casefold() not in NO | MISSING | {"unmasked", "-", "off"}


def _silent(not_heard: set[str], text: str) -> int | None:
    return 1 if letters(text) in not_heard else 0 if letters(text) in HEARD else None


def _hearing_level(text: str) -> int | None:
    return 0 if re.fullmatch(r"(db|decibels?)?(hl|htl|hv|hearinglevel)?|na", letters(text)) else None
