"""What stands over a table's header: groups of columns, and titles that speak of all levels."""

import logging
import re
from dataclasses import replace

from hearsteer.audiograms import headers
from hearsteer.audiograms.foreign_words import kinds_hinted
from hearsteer.audiograms.headers import Heading
from hearsteer.audiograms.visits import visit_named_in
from hearsteer.io.tables import Table
from hearsteer.io.wording import some_names
from runner.errors import InputError

logger = logging.getLogger("hearsteer")
_AIR = re.compile(r"\b(air|ac|ll)\b|luft|lucht|aérienne|a[ée]rea", re.IGNORECASE)
_BONE = re.compile(
    r"bone.?conduction|knochenleitung|conduction osseuse|(been|bot)geleiding"
    r"|benledning|v[ií]a [óo]sea",
    re.IGNORECASE,
)
_IN_SPL = re.compile(r"(?<![\d ])\s*db[\s_(]*spl", re.IGNORECASE)  # but not "speech at 65 dB SPL"
_UNNAMED_SHEET = re.compile(r"[Ss]heet|[^\W\d]+ ?\d")
MOST_WORDS_OVER_BLOCK = 5  # a longer row is a remark


def with_grouped_names(table: Table) -> Table:
    """A header in several rows, such as 'Right ear' merged over 250, 500, 1000, made into one."""
    names = table.columns
    for row in reversed([row for row in table.above if not _is_title(row)][-2:]):
        names, below, group = [], names, ""
        padded = [*row, *[""] * len(below)]
        known = list(filter(None, headers.read_headings(below)))
        has_visits = len(set(known)) < len(known) and len(set(map(visit_named_in, row)) - {""}) > 1
        for name, over, heading in zip(below, padded, headers.read_headings(below), strict=False):
            group = over or group
            is_visit = has_visits and visit_named_in(group)
            if heading and (headers.read_heading(group) or _names_a_test(group) or is_visit):
                name = f"{group} {name}"
            names.append(name or over)
    return replace(table, columns=names, above=list(filter(_is_title, table.above)))


def said_by_titles(table: Table) -> Heading:
    """The ear and the kind that a title or the sheet's name gives to levels that name none."""
    ear = kind = None
    for title in _titles(table):
        said = headers.read_heading(title) or Heading(kind="bone" if _BONE.search(title) else None)
        ear = said.ear or ear
        kind = None if _AIR.search(title) else said.kind or kind
    return Heading(ear, kind)


def refuse_unclear_titles(table: Table) -> None:
    """'Patients with hearing aids' may speak of the people, or of how they were measured.

    A title that seems to say nothing is named, since it may be in a language that we do not know.
    """
    unread = []
    for title in _titles(table):
        if kinds := _other_kinds(title):
            raise InputError(
                f"{table.source} says '{title[:80]}', so its levels may be of the kind '{min(kinds)}'. "
                f"If so, add --set conduction={min(kinds)}. If they are unaided air conduction, add "
                "--set conduction=air."
            )
        if not (
            headers.read_heading(title) or headers.kinds_mentioned(title) or _UNNAMED_SHEET.fullmatch(title)
        ):
            unread.append(f"'{title[:80]}'")
    if unread:
        logger.warning(
            f"{table.source}: its levels are read as unaided air conduction, and the title "
            f"{', '.join(unread[:3])} is passed over. To say so yourself, add --set conduction=air."
        )


def _other_kinds(title: str) -> set[str]:
    """'Air and bone' may head air conduction, but 'air conduction with hearing aids' is aided."""
    kinds = headers.kinds_mentioned(title) | kinds_hinted(title)
    if "air" not in kinds:
        return kinds
    return set() if headers.says_unaided(title) else kinds & {"aided"}


def refuse_sound_pressure(table: Table, places: list[int]) -> None:
    """By a title, or by a row of units under the columns at these places."""
    units = [row[place] for row in table.rows[:1] for place in places]
    for text in (*_titles(table), *units):
        if _IN_SPL.search(text) and not re.search(r"\bhl\b", text, re.IGNORECASE):
            raise InputError(f"{table.source} says '{text[:80]}', but thresholds must be in dB HL.")


def refuse_blocks(table: Table, place: int) -> None:
    """A row that only says 'Left ear' begins another table. It has no level at this place."""
    for number, row in enumerate(table.rows):
        if not row[place] and len(filled := [text for text in row if text]) == 1:
            said = headers.read_heading(filled[0][:80])
            is_foreign = len(filled[0].split()) <= MOST_WORDS_OVER_BLOCK and kinds_hinted(filled[0][:80])
            if is_foreign or _BONE.search(filled[0]) or (said and (said.ear or said.kind)):
                problem = (
                    f"'{filled[0][:80]}' heads another block. Make one table, with a column 'ear' or "
                    "'conduction'"
                )
                raise table.error(number, table.columns[row.index(filled[0])], problem)


def refuse_visits_side_by_side(table: Table, names: list[str]) -> None:
    """For a table none of whose columns is understood, if that is because they name visits."""
    visits = dict.fromkeys(filter(None, (visit_named_in(name) for name in names if "000" in name)))
    if len(visits) > 1:
        raise InputError(
            f"{table.source} has columns of thresholds for several visits ({some_names(visits)}). Give each "
            "visit its own row, and name it in a column 'visit'."
        )


def _is_title(row: list[str]) -> bool:
    return bool(row[0]) and not any(row[1:])


def _titles(table: Table) -> list[str]:
    return [row[0][:200] for row in table.above if _is_title(row)]


def _names_a_test(group: str) -> bool:
    """Such a group is kept in the name though not understood, which keeps its columns from being read."""
    words = re.findall(r"[^\W\d_]+", group.casefold())
    is_known = (word in headers.EAR_WORDS or word in headers.KIND_WORDS for word in words if len(word) > 1)
    return any(is_known) or bool(headers.kinds_mentioned(group) - {"air"} or kinds_hinted(group[:200]))
