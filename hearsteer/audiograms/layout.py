"""Which of a table's columns hold levels, and which say whose they are."""

import logging
import re
import shlex
from dataclasses import dataclass, field, replace

from hearsteer.audiograms import headers, tick_boxes, titles
from hearsteer.audiograms.headers import Heading, letters
from hearsteer.io.file_map import Question
from hearsteer.io.person import SURNAME, ignoring, person_column, words_in
from hearsteer.io.tables import Table, column_key
from hearsteer.io.wording import first_few
from runner.errors import InputError

logger = logging.getLogger("hearsteer")
MOST_OCCASIONS = 12
_LOOKS_LIKE_A_FREQUENCY = re.compile(
    r"(?<!\d)(250|500|[12468][ .,]?000|[12468]\s?k(hz)?)(?![\da-gi-z])", re.IGNORECASE
)
_OTHER_EAR = re.compile(
    r"contra\w*|kontra\w*|gegen\w*|(un|non)(affected|implanted|operated)|non|other|opposite"
)
_MASK = re.compile(r"m|mask\w*|msk|vert\w*")


@dataclass(frozen=True)
class Layout:
    """Columns are given by their place."""

    names: list[str]
    roles: dict[str, int]
    levels: dict[int, Heading]
    settled: frozenset[int] = frozenset()  # the user has said what these are
    no_response: dict[int, list[int]] = field(default_factory=dict)  # tick boxes, and the levels they mark

    @property
    def others(self) -> list[int]:
        used = {*self.roles.values(), *self.levels}
        return [place for place, name in enumerate(self.names) if name and place not in used]

    @property
    def unknown(self) -> list[int]:
        return [place for place in self.others if place not in self.settled]

    @property
    def ear_by_row(self) -> bool:
        return "ear" in self.roles and any(heading.ear is None for heading in self.levels.values())


def find_layout(table: Table) -> Layout:
    names = table.columns
    aside = frozenset(place for place, name in enumerate(names) if column_key(name) in table.aside)
    meant = ["" if place in aside else name for place, name in enumerate(names)]
    roles = {role: place for role in headers.ROLES if (place := headers.find_role(meant, role)) is not None}
    headings = headers.read_headings(meant)
    if "frequency" in roles and not _is_long(table, roles["frequency"], headings):
        del roles["frequency"]
    long = "frequency" in roles
    if not long:  # there, these speak of the person and not of one level
        roles = {role: place for role, place in roles.items() if role not in ("status", "no_response")}
    levels = {
        place: heading
        for place, heading in enumerate(headings)
        if heading and place not in roles.values() and (heading.frequency_hz is None) == long
    }
    ticked = tick_boxes.masked_boxes(table, levels)
    levels = {place: heading for place, heading in levels.items() if place not in ticked}
    if not levels:
        titles.refuse_visits_side_by_side(table, names)
        raise InputError(
            f"{table.source} has no columns of thresholds. Name them like 'AC_R_500', 'L1k' or '500 Hz', or "
            f"give the columns 'frequency' and 'level'. Its columns are: {', '.join(names[:12])[:300]}. "
            "If they hold levels in dB HL, map them with --column, or with `hearsteer inspect --save`."
        )
    no_response = tick_boxes.no_response_boxes(table, meant, levels)
    aside |= {*ticked, *no_response}
    titles.refuse_sound_pressure(table, list(levels))
    titles.refuse_blocks(table, max(levels))
    said = titles.said_by_titles(table)
    ear, kind = None if "ear" in roles else said.ear, said.kind
    unknown = Layout(names, roles, levels, aside).unknown
    if any(is_kind_column(names[place], set(table.cells(place))) for place in unknown):
        kind = kind if kind == "aided" else None  # which goes with air conduction too
    elif not (kind or "aided" in roles or all(heading.kind for heading in levels.values())):
        titles.refuse_unclear_titles(table)
    levels = {
        place: replace(heading, ear=heading.ear or ear, kind=heading.kind or kind)
        for place, heading in levels.items()
    }
    _refuse_twins(table, names, levels)

    if "ear" not in roles and not any(heading.ear for heading in levels.values()):
        sided = [place for place in Layout(names, roles, levels, aside).unknown if _holds_ears(table, place)]
        roles |= {"ear": sided[0]} if sided else {}
    if "date" not in roles:
        occasions = [
            one for one in Layout(names, roles, levels, aside).unknown if holds_occasions(table, one)
        ]
        roles |= {"date": occasions[0]} if occasions else {}
    layout = Layout(names, roles, levels, aside)
    unread = [place for place in layout.unknown if _LOOKS_LIKE_A_FREQUENCY.search(names[place])]
    if unread and not any(map(headers.is_nhanes, names)):
        _refuse_unread_ear(table, layout, unread)
        _mention_unread(table, [names[place] for place in unread])

    kinds = [place for place in layout.unknown if is_kind_column(names[place], set(table.cells(place)))]
    taken = {*roles.values(), *levels, *kinds, *unread, *ticked, *no_response}
    if (listener := person_column(table, taken, long or layout.ear_by_row)) is not None:
        roles["listener"] = listener
    is_surname = listener is not None and re.fullmatch(SURNAME, letters(names[listener]))
    if listener is None or not (is_surname or "first_name" in table.named):
        if listener is None and "first_name" in roles:
            roles["listener"] = roles["first_name"]
        roles.pop("first_name", None)
    named = {place for place, name in enumerate(names) if column_key(name) in table.named}
    return Layout(names, roles, levels, aside | named, no_response)


def _is_long(table: Table, place: int, headings: list[Heading | None]) -> bool:
    """Beside columns that name their frequencies, a column 'frequency' may be some stimulus's."""
    if len({heading.frequency_hz for heading in headings if heading} - {None}) < 2:
        return True
    has_level = any(one and not one.frequency_hz for other, one in enumerate(headings) if other != place)
    if has_level and len(set(table.cells(place))) > 2:
        name = table.columns[place]
        raise Question(
            f"{table.source} has frequencies both in the column '{name}' and in columns' names. Leave out "
            f"those that are not the audiogram's, as with {ignoring([name])}.",
            [name],
        )
    return False


def _refuse_unread_ear(table: Table, layout: Layout, unread: list[int]) -> None:
    """With only one ear's columns understood, that ear would pass for the better."""
    ears = {heading.ear for heading in layout.levels.values()}
    names = [layout.names[place] for place in unread]
    names = [name for name in names if headers.EAR_WORDS.keys().isdisjoint(words_in(name))]
    others = [name for name in names if any(map(_OTHER_EAR.fullmatch, words_in(name)))]
    others = [name for name in others if not re.search("reflex|art|mask", name.casefold())]
    if ears == {None} and len(others) > 2:
        raise Question(
            f"{table.source}: '{others[0]}' may hold the other ear's thresholds. If so, give each ear a row, "
            f"with right or left in a column 'ear'. To go on with one ear, add {ignoring(others)}.",
            others,
        )
    if ears in ({"right"}, {"left"}) and len(names) > 2:
        other = "left" if "right" in ears else "right"
        option = shlex.quote(f"{other}_500={names[0]}")
        raise Question(
            f"{table.source}: no column is known as the {other} ear's, and '{names[0]}' is not understood. "
            f"If it is that ear's, name each such column, as in --column {option}. "
            f"If not, add {ignoring(names)}.",
            names,
        )


def _mention_unread(table: Table, names: list[str]) -> None:
    if masks := [name for name in names if any(map(_MASK.fullmatch, words_in(name)))]:
        masked = [re.sub(r"(?i)mask\w*|msk|vert\w*|m(?![a-z])", "masked", name) for name in masks]
        options = (f"--column {shlex.quote(f'{new}={old}')}" for new, old in zip(masked, masks, strict=True))
        raise Question(
            f"{table.source}: '{masks[0]}' may hold masked thresholds, or the masker's level. For "
            f"thresholds, add {' '.join(options)}. For the masker, add {ignoring(masks)}.",
            masks,
        )
    logger.warning(f"{table.source}: not read as thresholds: the columns {first_few(names, 4)}.")


def _holds_ears(table: Table, place: int) -> bool:
    sides = {headers.EAR_WORDS.get(text.casefold()) for text in {row[place] for row in table.rows} if text}
    return sides == {"right", "left"} and not re.search("hand|händ", table.columns[place].casefold())


def holds_occasions(table: Table, place: int) -> bool:
    """Such as pre and post, or 1 and 2, but neither times of day nor durations."""
    if letters(table.columns[place]) not in headers.OCCASIONS:
        return False
    values = {row[place] for row in table.rows}
    return len(values) <= MOST_OCCASIONS and not any(re.search(r"\d[:.,]\d", value) for value in values)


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
    if letters(name) in headers.CONDUCTION_COLUMNS:
        return True
    if letters(name) in headers.KIND_COLUMNS:
        return any(kinds)
    clear = {kind_of(value) for value in values if value.casefold() not in headers.SHORT_WORDS}
    return len(clear - {None}) > 1 and len(kinds) <= 8


def kind_of(text: str) -> str | None:
    heading = headers.read_heading(text)
    return heading.kind if heading and heading.frequency_hz is None else None
