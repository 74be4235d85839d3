"""Who gave each report, and what belongs to a participant and not to a report."""

import itertools
import logging
import re
from collections import Counter
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from hearsteer.ema.reading.data import MOST_PARTICIPANTS
from hearsteer.ema.reading.labels import NO_VALUE, Columns, Factor, label_key, listing
from hearsteer.ema.reading.sources import Source, read_source
from hearsteer.ema.settings import Settings
from hearsteer.io.ids import id_key, without_leading_zeros, zero_twins
from hearsteer.io.person import named_person
from hearsteer.io.tables import column_key, is_summary, summary_rows
from runner.errors import InputError

logger = logging.getLogger("hearsteer")
_WHOLE_NUMBER = re.compile(r"([0-9]+)([.,]0)?")


def drop_nameless(source: Source, participant: str) -> int:
    """Such as a row of means, whose numbers must not pass for grades. Returns how many went."""
    before = sum(len(table.rows) for table in source.tables)
    for index, table in enumerate(source.tables):
        names = table.texts(participant)
        rows = Counter(names)
        # Somebody called SD or Max has more than one row.
        nameless = {name for name in itertools.compress(names, summary_rows(names)) if rows[name] == 1}
        nameless |= {name for name in rows if name.casefold() in NO_VALUE or is_summary(name)}
        source.tables[index] = table.select([name not in nameless for name in names])
    return before - sum(len(table.rows) for table in source.tables)


def _id_key(text: str) -> str:
    """Some programs write 1 as 1.0. But unlike labels, 1.1 and 1.10 may be two people."""
    if number := _WHOLE_NUMBER.fullmatch(text):
        return number[1]
    return id_key(text)


def _identify(texts: list[str], column: str) -> tuple[list[str], NDArray]:
    """The participants in the order of first appearance, and each report's place among them."""
    names: dict[str, str] = {}
    for text in dict.fromkeys(texts):
        if (first := names.setdefault(_id_key(text), text)) != text:
            logger.warning(f"The participants '{first}' and '{text}' are taken to be one.")
    if twins := zero_twins(names):
        raise InputError(
            f"In '{column}', {twins[0]} differ only in leading zeros. If they are one participant, write "
            "them alike. If they are two, rename one."
        )
    if not 0 < len(names) <= MOST_PARTICIPANTS:
        raise InputError(
            f"'{column}' names {len(names):,} participants. A study has 1 to {MOST_PARTICIPANTS:,}."
        )
    return list(names.values()), _places(texts, list(names.values()))


def _places(texts: list[str], names: list[str]) -> NDArray:
    """Each text's place among the names, or -1."""
    places = {_id_key(name): place for place, name in enumerate(names)}
    codes = {text: places.get(_id_key(text), -1) for text in set(texts)}
    return np.array([codes[text] for text in texts], np.intp)


def _with_zeros_of(names: list[str], ids: list[str]) -> list[str]:
    """A spreadsheet of people turns 01 into 1. That is undone where only one participant can be meant."""
    listed = set(map(_id_key, ids))
    missing = {without_leading_zeros(_id_key(name)): name for name in names if _id_key(name) not in listed}
    meant = {text: name for text in ids if (name := missing.get(without_leading_zeros(_id_key(text))))}
    if twins := zero_twins(meant):
        raise InputError(f"The table of people has {twins[0]}. Write the ID as the reports do.")
    for text, name in itertools.islice(meant.items(), 1):
        logger.warning(f"The table of people has other leading zeros: its '{text}' is taken for '{name}'.")
    return [meant.get(text, text) for text in ids]


def _warn_of_namesakes(reports: Columns, settings: Settings) -> None:
    """Two sites may each have a 01.csv. Where the folders have a role, they are meant to be joined."""
    if column_key(settings.participant) == "@file" and "@folder" not in map(column_key, settings.columns):
        seen: dict[str, str] = {}
        for name, folder in dict.fromkeys(zip(reports.texts("@file"), reports.texts("@folder"), strict=True)):
            if seen.setdefault(name, folder) != folder:
                logger.warning(
                    f"'{name}' in '{seen[name]}' and in '{folder}' are taken to be one participant."
                )


class Roster:
    """Finds a participant's groups and covariates, in the reports or in the table of people."""

    def __init__(self, reports: Columns, people: Any, settings: Settings) -> None:
        self.reports, self.settings = reports, settings
        self.names, self.person = _identify(reports.texts(settings.participant), settings.participant)
        _warn_of_namesakes(reports, settings)
        self.people = None
        if people is not None:
            own = msgspec.structs.replace(settings, sheet=None, map=None)
            self.people = Columns(read_source(people, own), own)
            # Where the reports are one file a person, the table of people names them in its first column.
            table = self.people.source.tables[0]
            if settings.participant.startswith("@"):
                column = table.columns[0]
            elif settings.participant in table or (place := named_person(table)) is None:
                column = settings.participant
            else:
                column = table.columns[place]
            ids = _with_zeros_of(self.names, self.people.texts(column))
            self.listed = _places(ids, self.names)
            if unlisted := [name for place, name in enumerate(self.names) if place not in self.listed]:
                logger.warning(f"The table of people lacks {listing(unlisted)}.")
            for name in (*settings.groups, *settings.covariates):
                if name in reports and name in self.people and not name.startswith("@"):
                    self._refuse_contradiction(name, self.people)

    def _refuse_contradiction(self, name: str, people: Columns) -> None:
        """The reports' column is the one used, so a correction in the table of people would be lost."""
        absent = self.reports.missing(name) | NO_VALUE
        stated = dict(zip(self.listed.tolist(), people.texts(name), strict=True))
        for place, text in dict.fromkeys(zip(self.person.tolist(), self.reports.texts(name), strict=True)):
            if len({label_key(text), label_key(stated.get(place, ""))} - absent) > 1:
                raise InputError(
                    f"'{name}' of '{self.names[place]}' is '{text}' in the reports, but '{stated[place]}' in "
                    "the table of people. Rename the column in the table that should not count."
                )

    def _home(self, name: str) -> tuple[Columns, NDArray]:
        if self.people is not None and name not in self.reports:
            return self.people, self.listed
        return self.reports, self.person

    def _by_person(self, values: NDArray, person: NDArray) -> tuple[NDArray, NDArray]:
        """A value for each participant, and the rows that contradict it."""
        rows = np.flatnonzero((person >= 0) & ~np.isnan(values))
        own = np.full(len(self.names), np.nan)
        own[person[rows[::-1]]] = values[rows[::-1]]
        return own, rows[own[person[rows]] != values[rows]]

    def _one_each(self, name: str, values: NDArray) -> NDArray:
        columns, person = self._home(name)
        own, others = self._by_person(values, person)
        if len(others):
            who = self.names[person[others[0]]]
            raise columns.error(
                others[0], name, f"'{who}' has another value in an earlier row, and may have only one"
            )
        return own

    def categories(self, name: str) -> tuple[Factor, NDArray]:
        factor, codes = self._home(name)[0].categories(name)
        own = self._one_each(name, np.where(codes < 0, np.nan, codes))
        return factor, np.nan_to_num(own, nan=-1).astype(np.intp)

    def covariates(self) -> tuple[dict[str, NDArray], dict[str, NDArray]]:
        """Those that vary within a participant, by report, and the others, by participant."""
        varying, traits = {}, {}
        for name in self.settings.covariates:
            columns, person = self._home(name)
            values = columns.numbers(name)
            if columns is self.reports and len(self._by_person(values, person)[1]):
                varying[name] = values
            else:
                traits[name] = self._one_each(name, values)
        return varying, traits
