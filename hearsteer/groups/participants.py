"""The table of participants: a row for each listener, with their group and whatever else is known."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from hearsteer.io.ages import is_age, read_ages
from hearsteer.io.categories import NO_ENTRY, synonyms
from hearsteer.io.formats.imported import Row, values
from hearsteer.io.frames import existing_path
from hearsteer.io.ids import id_key, without_leading_zeros
from hearsteer.io.person import is_person_name, named_person
from hearsteer.io.stray_codes import refuse_stray_code
from hearsteer.io.tables import (
    MISSING,
    Table,
    column_key,
    parse_number,
    read_table,
    summary_rows,
    table_from_frame,
)
from hearsteer.io.wording import first_few
from runner.errors import InputError, suggest

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger("hearsteer")
GROUP_COLUMNS = ("group", "gruppe")
MOST_GROUPS = 20


@dataclass(frozen=True)
class Participants:
    source: str = ""
    columns: Sequence[str] = ()  # without the ID's
    rows: Mapping[str, Row] = field(default_factory=dict)  # by `id_key`
    group: str | None = None
    covariates: Sequence[str] = ()

    def of(self, listener: str | None) -> Row:
        return self.rows.get(id_key(listener or "")) or dict.fromkeys(self.columns)

    @property
    def groups(self) -> list[str]:
        """In the table's order. Later ones are compared with earlier ones."""
        return list(dict.fromkeys(filter(None, map(self.group_of, self.rows))))

    @property
    def ages(self) -> dict[str, float]:
        """In years, of those for whom the table has a number."""
        column = next(filter(is_age, self.columns), "")
        cells = {key: str(row[column]) for key, row in self.rows.items() if row.get(column) is not None}
        years = read_ages(cells.values())
        return {key: years[cell] for key, cell in cells.items() if cell in years}

    def group_of(self, listener: str) -> str | None:
        """Empty if there are no groups, and None for a listener who has none."""
        if self.group is None:
            return ""
        cell = self.of(listener)[self.group]
        return None if cell is None else category_name(cell)

    def unlisted(self, listeners: Iterable[str | None]) -> list[str]:
        """A warning, if the table lacks any of them."""
        lacking = sorted({name for name in set(listeners) if name and id_key(name) not in self.rows})
        if not (self.source and lacking):
            return []
        alike = set(map(without_leading_zeros, self.rows)) & set(map(without_leading_zeros, lacking))
        hint = " It has IDs that differ from these only in leading zeros: write them alike." if alike else ""
        return [f"{self.source} has no row for {first_few(lacking)}.{hint}"]

    def beside(self, columns: Mapping[str, Sequence], person: str = "listener") -> dict[str, Sequence]:
        """The columns of a result, with the table's after `person`. A name in both gets a prefix."""
        if not self.source:
            return dict(columns)
        if person not in columns:
            raise InputError("--participants needs listeners' IDs, and these data have none.")
        known = {name: self.of(name) for name in set(columns[person])}
        for warning in self.unlisted(known):
            logger.warning(warning)
        taken, joined = set(map(column_key, columns)), dict[str, Sequence]()
        for name, cells in columns.items():
            joined[name] = cells
            for ours in self.columns if name == person else ():
                key = f"participant_{ours}" if column_key(ours) in taken else ours
                joined[key] = [known[listener][ours] for listener in cells]
        return joined


def category_name(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def read_participants(
    source: "str | Path | pd.DataFrame | None", group: str | None = None, covariates: Sequence[str] = ()
) -> Participants:
    """Without `group`, a column of that name is taken. The means are adjusted only for `covariates`."""
    if source is None:
        if group or covariates:
            raise InputError("--group and --covariate name columns of a table. Give it with --participants.")
        return Participants()
    if isinstance(source, str | Path):
        table = read_table(
            existing_path(source),
            is_header=lambda row: sum(map(bool, row)) > 1 and any(map(is_person_name, row)),
        )
    else:
        table = table_from_frame(source)
    if (place := named_person(table)) is None:
        raise InputError(f"{table.source} has no column of listeners' IDs. Call it 'listener'.")
    person = table.columns[place]
    table = table.select(~summary_rows(table.texts(person)))
    columns = [name for name in table.columns if name and name != person]
    by_key = {column_key(name): name for name in columns}

    def column(name: str) -> str:
        if column_key(name) not in by_key:
            raise InputError(f"{table.source} has no column '{name}'. {suggest(name, columns)}")
        return by_key[column_key(name)]

    group = column(group) if group else next((by_key[key] for key in GROUP_COLUMNS if key in by_key), None)
    named = [covariates] if isinstance(covariates, str) else covariates
    covariates = [name for name in dict.fromkeys(map(column, named)) if name != group]
    for name in covariates:
        _refuse_mixed(table, name)
    cells = {name: _cells(table, name) for name in columns}
    rows: dict[str, Row] = {}
    for index, listener in enumerate(table.texts(person)):
        row = {name: cells[name][index] for name in columns}
        if not listener:
            raise table.error(index, person, "it is empty")
        if rows.setdefault(id_key(listener), row) != row:
            raise table.error(index, person, f"'{listener}' has an earlier row that differs. Keep one")
    found = Participants(table.source, columns, rows, group, covariates)
    if len(found.groups) > MOST_GROUPS:
        raise InputError(
            f"{table.source}: '{group}' has {len(found.groups)} values, and the limit is {MOST_GROUPS}. "
            "Give a number such as age with --covariate."
        )
    return found


def _cells(table: Table, name: str) -> list:
    """'NH' and 'nh' are one group, spelt as it first appears. So are 'F' and 'female', or 'Y' and 'yes'."""
    cells = values(table, name)
    words = {cell.casefold() for cell in cells if isinstance(cell, str)}
    same = synonyms(words)
    spellings: dict[str, str | None] = dict.fromkeys(NO_ENTRY)
    return [
        spellings.setdefault(same.get(cell.casefold(), cell.casefold()), cell)
        if isinstance(cell, str)
        else cell
        for cell in cells
    ]


def _refuse_mixed(table: Table, name: str) -> None:
    """One '>80' among ages would make each age a category, and one 999 would flatten the slope."""
    filled = [text for text in table.texts(name) if text.casefold() not in MISSING]
    if 2 * sum(parse_number(text) is not None for text in filled) > len(filled):
        refuse_stray_code(table, name, table.numbers(name, missing_ok=True))
