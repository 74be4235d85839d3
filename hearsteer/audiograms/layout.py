"""Which of a table's columns hold levels, and which say whose they are."""

import logging
import re
from dataclasses import dataclass

from hearsteer.audiograms import headers
from hearsteer.audiograms.headers import Heading, letters
from hearsteer.tables import Table, column_key
from runner.errors import InputError, suggest

logger = logging.getLogger("hearsteer")
_LOOKS_LIKE_A_FREQUENCY = re.compile(
    r"(?<!\d)(250|500|[12468]000|[12468]\s?k(hz)?)(?![\da-gi-z])", re.IGNORECASE
)
_LOOKS_LIKE_AN_ID = re.compile(r"(^|[\W_])(id|nr|no|number|code|name)($|[\W_])|nummer$|^$", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """Columns are given by their place."""

    names: list[str]
    roles: dict[str, int]
    levels: dict[int, Heading]

    @property
    def others(self) -> list[int]:
        used = {*self.roles.values(), *self.levels}
        return [place for place, name in enumerate(self.names) if name and place not in used]


def find_layout(table: Table, listener_column: str | None = None) -> Layout:
    names = _grouped_names(table)
    roles = {role: place for role in headers.ROLES if (place := headers.find_role(names, role)) is not None}
    long = "frequency" in roles
    if not long:  # there, these speak of the person and not of one level
        roles = {role: place for role, place in roles.items() if role not in ("status", "no_response")}
    levels = {
        place: heading
        for place, heading in enumerate(headers.read_headings(names))
        if heading and place not in roles.values() and (heading.frequency_hz is None) == long
    }
    if not levels:
        raise InputError(
            f"{table.source} has no columns of thresholds. Name them like 'AC_R_500', 'L1k' or '500 Hz', or "
            f"give the columns 'frequency' and 'level'. Its columns are: {', '.join(names[:12])[:300]}."
        )
    _refuse_twins(table, names, levels)

    if listener_column:
        keys = list(map(column_key, names))
        if column_key(listener_column) not in keys:
            raise InputError(
                f"{table.source} has no column '{listener_column}'. {suggest(listener_column, names)}"
            )
        roles["listener"] = keys.index(column_key(listener_column))
    elif "listener" not in roles:
        free = [place for place in range(len(names)) if place not in (*roles.values(), *levels)]
        likely = [
            place for place in free if _LOOKS_LIKE_AN_ID.search(names[place]) and (names[place] or not place)
        ]
        if likely:
            roles["listener"] = max(likely, key=lambda place: bool(names[place]))
    if "ear" not in roles and not any(heading.ear for heading in levels.values()):
        sided = [place for place in Layout(names, roles, levels).others if _holds_ears(table, place)]
        roles |= {"ear": sided[0]} if sided else {}
    layout = Layout(names, roles, levels)
    unread = [names[place] for place in layout.others if _LOOKS_LIKE_A_FREQUENCY.search(names[place])]
    if unread and not any(map(headers.is_nhanes, names)):
        more = f" and {len(unread) - 4} more" if len(unread) > 4 else ""
        logger.warning(f"{table.source}: not read as thresholds: the columns {', '.join(unread[:4])}{more}.")
    return layout


def _holds_ears(table: Table, place: int) -> bool:
    sides = {headers.EAR_WORDS.get(text.casefold()) for text in {row[place] for row in table.rows} if text}
    return sides == {"right", "left"} and not re.search("hand|händ", table.columns[place].casefold())


def _grouped_names(table: Table) -> list[str]:
    """A header in two rows, such as 'Right ear' merged over 250, 500, 1000, made into one."""
    names, group = [], ""
    above = [*table.above, *[""] * len(table.columns)]
    title = bool(above[0]) and not any(above[1:])
    for name, over, heading in zip(table.columns, above, headers.read_headings(table.columns), strict=False):
        group = over or group
        if heading and group and (not title or headers.read_heading(group)):
            said = headers.read_heading(group)
            name = f"{group} {name}" if said or _names_a_test(group) else name
        names.append(name or ("" if title else over))
    return names


def _names_a_test(group: str) -> bool:
    """Such a group is kept in the name though not understood, which keeps its columns from being read."""
    words = re.findall(r"[^\W\d_]+", group.casefold())
    return any(word in headers.EAR_WORDS or word in headers.KIND_WORDS for word in words if len(word) > 1)


def _refuse_twins(table: Table, names: list[str], levels: dict[int, Heading]) -> None:
    seen: dict[tuple, int] = {}
    for place, heading in levels.items():
        first = seen.setdefault(
            (heading.ear, heading.kind or "air", heading.frequency_hz, heading.masked), place
        )
        if first != place:
            raise InputError(
                f"{table.source}: the columns '{names[first]}' and '{names[place]}' mean the same. "
                "Put the ear and the conduction into their names, as in 'AC_R_500'."
            )


def is_kind_column(name: str, values: set[str]) -> bool:
    """By its name and some values, or by its values alone. A 'type' may also be that of a hearing loss."""
    if len(values) > 50:
        return False
    kinds = [kind_of(value) for value in values if value]
    if letters(name) in ("conduction", "conductiontype", "leitung"):
        return True
    if letters(name) in headers.KIND_COLUMNS:
        return any(kinds)
    return len(set(kinds) - {None}) > 1 and len(kinds) <= 8


def kind_of(text: str) -> str | None:
    heading = headers.read_heading(text)
    return heading.kind if heading and heading.frequency_hz is None else None
