"""A study's reports as arrays, with a count of what was left out."""

import logging
import math
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from hearsteer.ema.labels import NO_VALUE, Columns, Factor, label_key, listing
from hearsteer.ema.settings import Settings
from hearsteer.ema.sources import Source, read_source
from hearsteer.tables import column_key, is_summary, parse_number
from runner.errors import InputError, suggest

logger = logging.getLogger("hearsteer")
MOST_PARTICIPANTS = 2000
MOST_LEVELS = 40
MOST_CELLS = 256
MOST_GROUPS = 32
MOST_GRADES = 101
FEWEST_ROWS_OF_A_COPY = 10  # shorter tables may agree by chance


@dataclass(frozen=True)
class Data:
    """A cell is one combination of the dimensions' levels, and a group one of the grouping columns'."""

    participants: tuple[str, ...]
    dimensions: tuple[Factor, ...]  # the phase comes first
    phased: bool
    groupings: tuple[Factor, ...]
    attributes: dict[str, Factor]
    person: NDArray  # by report
    cell: NDArray  # by report
    grades: dict[str, NDArray]  # by report; -1 where there is none
    covariates: dict[str, NDArray]  # by report; NaN only in reports without grades
    group: NDArray  # by participant
    traits: dict[str, NDArray]  # covariates by participant
    left_out: dict[str, int]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.dimensions))

    @property
    def situations(self) -> tuple[Factor, ...]:
        return self.dimensions[self.phased :]

    @cached_property
    def report_counts(self) -> NDArray:
        """Shape (participants, cells)."""
        return tally((self.person, self.cell), (len(self.participants), math.prod(self.shape)))

    @cached_property
    def grade_counts(self) -> dict[str, NDArray]:
        """Shape (participants, cells, grades)."""
        return {
            name: tally(
                (self.person[grades >= 0], self.cell[grades >= 0], grades[grades >= 0]),
                (*self.report_counts.shape, len(self.attributes[name])),
            )
            for name, grades in self.grades.items()
        }


def tally(indices: tuple[NDArray, ...], shape: tuple[int, ...]) -> NDArray:
    return np.bincount(np.ravel_multi_index(indices, shape), minlength=math.prod(shape)).reshape(shape)


def read_data(reports: Any, settings: Settings, people: Any = None) -> Data:
    """`people` has one row a participant, and supplies the groups and covariates that `reports` lacks."""
    people = settings.people if people is None else people
    skip = [Path(people)] if isinstance(people, str | Path) else []
    source = read_source(reports, settings, skip)
    _refuse_copies(source, settings)
    _warn_of_namesakes(source, settings)
    left_out = {f"rows without {settings.participant}": _drop_nameless(source, settings.participant)}
    columns = Columns(source, settings)
    _check_names(columns, settings)
    names, person = _participants(columns, settings.participant)
    roster = _Roster(columns, person, names, people, settings)
    dimensions = [columns.categories(name) for name in settings.dimensions]
    rated = {
        factor.name: (factor, codes) for tied in settings.scales() for factor, codes in columns.grades(tied)
    }
    groupings = [roster.categories(name) for name in settings.groups]
    covariates, traits = roster.covariates()

    keep = np.ones(len(person), bool)
    required = {
        **{factor.name: codes >= 0 for factor, codes in dimensions},
        **{factor.name: codes[person] >= 0 for factor, codes in groupings},
        **{name: ~np.isnan(values[person]) for name, values in traits.items()},
    }
    for name, given in required.items():
        left_out[f"rows without {name}"] = int(np.sum(keep & ~given))
        keep &= given
    if not keep.any():
        raise InputError(f"No row has a value in each of {listing(list(required))}.")
    grades = {name: rated[name][1][keep] for name in settings.attributes}
    left_out |= {f"missing ratings of {name}": int(np.sum(codes < 0)) for name, codes in grades.items()}
    for name, values in covariates.items():
        absent = np.isnan(values[keep])
        left_out[f"rows without {name}, not used for ratings"] = int(absent.sum())
        for codes in grades.values():
            codes[absent] = -1

    present, person = np.unique(person[keep], return_inverse=True)
    data = Data(
        participants=tuple(names[index] for index in present),
        dimensions=tuple(factor for factor, _ in dimensions),
        phased=bool(settings.phase),
        groupings=tuple(factor for factor, _ in groupings),
        attributes={name: rated[name][0] for name in settings.attributes},
        person=person,
        cell=_combined(dimensions, np.flatnonzero(keep), MOST_CELLS, "phases and situations"),
        grades=grades,
        covariates={name: values[keep] for name, values in covariates.items()},
        group=_combined(groupings, present, MOST_GROUPS, "groups"),
        traits={name: values[present] for name, values in traits.items()},
        left_out={reason: count for reason, count in left_out.items() if count},
    )
    _check_usable(data, settings)
    return data


def _refuse_copies(source: Source, settings: Settings) -> None:
    """A folder often holds one table twice, as a backup or in two formats. Its reports would count double."""
    seen: dict[tuple, str] = {}
    for table in source.tables:
        if len(source.tables) > 1 and len(table.rows) >= FEWEST_ROWS_OF_A_COPY:
            cells = tuple(
                tuple(table.texts(name)) for name in settings.columns if name in table and name[0] != "@"
            )
            varied = len(set(zip(*cells, strict=True))) >= FEWEST_ROWS_OF_A_COPY // 2
            if varied and seen.setdefault(cells, table.source) != table.source:
                raise InputError(f"{table.source} holds the same reports as {seen[cells]}. Keep one of them.")


def _warn_of_namesakes(source: Source, settings: Settings) -> None:
    """Two sites may each have a 01.csv. Where the folders have a role, they are meant to be joined."""
    if column_key(settings.participant) == "@file" and "@folder" not in map(column_key, settings.columns):
        seen: dict[str, str] = {}
        for table in filter(lambda table: table.rows, source.tables):
            name, folder = table.texts("@file")[0], table.texts("@folder")[0]
            if seen.setdefault(name, folder) != folder:
                logger.warning(
                    f"'{name}' in '{seen[name]}' and in '{folder}' are taken to be one participant."
                )


def _drop_nameless(source: Source, participant: str) -> int:
    """Such as a row of means, whose numbers must not pass for grades. Returns how many went."""
    before = sum(len(table.rows) for table in source.tables)
    for index, table in enumerate(source.tables):
        names = table.texts(participant)
        nameless = {name for name in set(names) if name.casefold() in NO_VALUE or is_summary(name)}
        source.tables[index] = table.select([name not in nameless for name in names])
    return before - sum(len(table.rows) for table in source.tables)


def _check_names(columns: Columns, settings: Settings) -> None:
    """A misspelt name under [order], [recode] or --missing would otherwise go unnoticed."""
    used = set(map(column_key, settings.columns))
    for name in (*settings.order, *settings.recode):
        if column_key(name) not in used and name not in columns:
            raise InputError(
                f"There is no column '{name}' to order or recode. {suggest(name, settings.columns)}"
            )
    for entry in map(str, settings.missing):
        name, equals, _ = entry.partition("=")
        # "9 = no answer" is a label.
        if (
            equals
            and column_key(name) not in used
            and name not in columns
            and parse_number(name.strip()) is None
        ):
            labels = {text for column in used if column in columns for text in columns.texts(column)}
            if label_key(entry) not in map(label_key, labels):
                raise InputError(
                    f"--missing '{entry}': there is no column '{name}'. {suggest(name, settings.columns)}"
                )


def _id_key(text: str) -> str:
    """Unlike labels, ids are never numbers: 1.1 and 1.10 may be two people."""
    return unicodedata.normalize("NFKC", text).casefold()


def _participants(columns: Columns, name: str) -> tuple[list[str], NDArray]:
    """In the order of first appearance. Ids match whatever their case."""
    texts = columns.texts(name)
    places: dict[str, int] = {}
    names: list[str] = []
    codes = {}
    for text in dict.fromkeys(texts):
        codes[text] = places.setdefault(_id_key(text), len(places))
        if codes[text] == len(names):
            names.append(text)
        else:
            logger.warning(f"The participants '{names[codes[text]]}' and '{text}' are taken to be one.")
    if not 0 < len(names) <= MOST_PARTICIPANTS:
        raise InputError(
            f"'{name}' names {len(names):,} participants. A study has 1 to {MOST_PARTICIPANTS:,}."
        )
    return names, np.array([codes[text] for text in texts], np.intp)


class _Roster:
    """Finds what belongs to a participant, in the reports or in the table of people."""

    def __init__(
        self, reports: Columns, person: NDArray, names: list[str], people: Any, settings: Settings
    ) -> None:
        self.reports, self.person, self.names, self.settings = reports, person, names, settings
        self.people = None
        if people is not None:
            own = msgspec.structs.replace(settings, sheet=None)
            self.people = Columns(read_source(people, own), own)
            places = {_id_key(name): place for place, name in enumerate(names)}
            # Where the reports are one file a person, the table of people names them in its first column.
            by_place = settings.participant.startswith("@")
            ids = self.people.texts(
                self.people.source.tables[0].columns[0] if by_place else settings.participant
            )
            self.listed = np.array([places.get(_id_key(text), -1) for text in ids], np.intp)
            if unlisted := [name for place, name in enumerate(names) if place not in self.listed]:
                logger.warning(f"The table of people lacks {listing(unlisted)}.")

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


def _combined(factors: list[tuple[Factor, NDArray]], rows: NDArray, most: int, what: str) -> NDArray:
    count = math.prod(len(factor) for factor, _ in factors)
    if count > most or any(len(factor) > MOST_LEVELS for factor, _ in factors):
        sizes = ", ".join(f"{len(factor)} in '{factor.name}'" for factor, _ in factors)
        raise InputError(
            f"The {what} have {count:,} combinations ({sizes}). The limit is {most}, and "
            f"{min(most, MOST_LEVELS)} in one column. A measured quantity goes under --covariate."
        )
    combined = np.zeros(len(rows), np.intp)
    for factor, codes in factors:
        combined = combined * len(factor) + codes[rows]
    return combined


def _check_usable(data: Data, settings: Settings) -> None:
    for names in settings.scales():
        scale = data.attributes[names[0]]
        if len(scale) > MOST_GRADES:
            raise InputError(
                f"'{scale.name}' has {len(scale):,} grades. Round them to at most {MOST_GRADES}."
            )
    for name, grades in data.grades.items():
        if len(np.unique(grades[grades >= 0])) < 2:
            raise InputError(f"The usable rows hold fewer than two different grades of '{name}'.")
    for name, values in (data.covariates | data.traits).items():
        given = values[~np.isnan(values)]
        if len(np.unique(given)) < 2:
            raise InputError(
                f"The covariate '{name}' does not vary in the usable rows, so it explains nothing."
            )
        if np.abs(given).max() > 1e100 or np.ptp(given) < 1e-100:
            raise InputError(f"The covariate '{name}' is too large or too small to compute with. Rescale it.")
    if not data.attributes and math.prod(map(len, data.situations)) < 2:
        raise InputError("There is one situation and no attribute, so there is nothing to estimate.")
    if len(data.participants) < 3:
        logger.warning(
            "With fewer than three participants, what is said of the population is mostly the prior."
        )
