"""Columns of a table of audiograms that are not understood, and could change what its levels mean."""

import itertools
import re
import shlex

import numpy as np

from hearsteer.audiograms.cells import says_no_response
from hearsteer.audiograms.headers import names_a_device, says_with_aids
from hearsteer.audiograms.layout import kind_of
from hearsteer.audiograms.rows import AIDED, AIR, Rows
from hearsteer.io.dates import is_date
from hearsteer.io.file_map import Question
from hearsteer.io.person import CLASSES, TRAITS, describes_a_person, ignoring, words_in
from hearsteer.io.tables import MISSING, column_key, letters, parse_number

MOST_LABELS, MOST_QUALIFIERS = 12, 3
_OTHER_MEASURE = re.compile(r"(db)?(spl|nhl|ehl)|mcl|abr|assr|(loud)?speakers?|lautsprecher")
_RETEST = re.compile(r"re-?(test|check)|repeat|wiederhol|\bmasked|vertäubt", re.IGNORECASE)


def refuse_unknown(rows: Rows) -> None:
    _refuse_unclear_aids(rows)
    table, layout = rows.table, rows.layout
    places = [place for place in layout.unknown if place not in rows.kind_columns]
    if not places:
        return
    # A row without levels, as of another form in the same export, can change the meaning of none.
    has_levels = np.array([any(map(row.__getitem__, layout.levels)) for row in table.rows], bool)
    kept = np.flatnonzero(rows.kept & (has_levels | rows.silent)).tolist()
    said = (rows.ears, rows.kinds, rows.masked, rows.frequencies_hz)
    points = list(zip(rows.listeners, rows.dates, *(values.tolist() for values in said), strict=True))
    points = [points[row] for row in kept]
    distinct = len(set(points))
    is_long = "frequency" in layout.roles
    has_parts = is_long or layout.ear_by_row or bool(rows.kind_columns)
    has_kinds = bool(rows.kind_columns) or all(heading.kind for heading in layout.levels.values())
    # What is one ear's own, such as its tympanogram, can be no conduction if that is known.
    wholes = [point[: 3 if has_kinds else 2] for point in points] if has_parts else []
    as_air = (rows.kinds[kept] == AIR).tolist()
    for place in places:
        name, cells = layout.names[place], [table.rows[row][place] for row in kept]
        labels = sorted(cell for cell in set(cells) if cell.casefold() not in MISSING)
        if is_long:
            _refuse_unheard(rows, name, kept, cells, labels)
        remark = _replacing_remark(points, cells) if is_long and distinct < len(points) else None
        # Without its dates, one visit's left ear could be joined to another's right.
        are_dates = has_parts and bool(labels) and all(map(is_date, labels)) and letters(name) not in TRAITS
        if len(labels) > MOST_LABELS and not (are_dates or remark):
            continue
        shown = f"({', '.join(labels[:4])[:80]})"
        odd = next(filter(_names_another_measure, labels), None) if len(labels) <= MOST_LABELS else None
        if odd := odd or _changing_device(name, labels, points, cells, as_air):
            problem = f"holds '{odd}', which could mean that these levels are no unaided thresholds in dB HL"
        elif (
            distinct < len(points)
            and "listener" in layout.roles
            and (are_dates or _is_category(name, labels))
            and len(set(zip(points, cells, strict=True))) > distinct
        ):
            problem = f"{shown} tells apart rows of one listener and ear"
        elif remark and "listener" in layout.roles:
            problem = (
                f"holds '{remark[:80]}' beside a level that would replace an earlier one, as a retest does"
            )
        elif _may_qualify(name, labels) and "listener" in layout.roles and _varies(wholes, cells):
            problem = f"{shown} differs within one audiogram, so it may say how a level was measured"
        else:
            continue
        quoted = shlex.quote(name)
        roles = ["date", "conduction", *["heard"] * is_long, *["ear"] * ("ear" not in layout.roles)]
        raise Question(
            f"{table.source}: the column '{name}' {problem}. Choose rows with --where {quoted}=VALUE, or "
            f"say what it is, with {' or '.join(f'--column {role}={quoted}' for role in roles)}. "
            f"If it changes nothing, add {ignoring([name])}.",
            [name],
        )


def _names_another_measure(label: str) -> bool:
    # Two letters may be initials, or a country.
    is_kind = len(label) > 2 and kind_of(label[:80]) not in (None, "air")
    return is_kind or says_with_aids(label[:80]) or bool(_OTHER_MEASURE.fullmatch(letters(label)))


def _changing_device(
    name: str, labels: list[str], points: list[tuple], cells: list[str], as_air: list[bool]
) -> str | None:
    """A device in some of an ear's rows only may have been worn for the test. In all, it is a group."""
    is_switch = names_a_device(name)
    devices = {one for one in labels if names_a_device(one[:80]) or (is_switch and one.casefold() == "on")}
    if not devices:
        return None
    ears = [(point[0], point[2]) for point in itertools.compress(points, as_air)]
    said = list(zip(ears, itertools.compress(cells, as_air), strict=True))
    without = {ear for ear, cell in said if cell not in devices}
    return next((cell for ear, cell in said if cell in devices and ear in without), None)


def _replacing_remark(points: list[tuple], cells: list[str]) -> str | None:
    """Such as 'tinnitus match', at a frequency that has a threshold already."""
    first: dict[tuple, str] = {}
    later = (cell for point, cell in zip(points, cells, strict=True) if first.setdefault(point, cell) != cell)
    words = (cell for cell in later if letters(cell) and cell.casefold() not in MISSING)
    return next((cell for cell in words if not (is_date(cell) or _RETEST.search(cell))), None)


def _refuse_unheard(rows: Rows, name: str, kept: list[int], cells: list[str], labels: list[str]) -> None:
    """A number beside the remark 'no response' is the audiometer's limit, and no threshold."""
    if not (marks := set(filter(says_no_response, labels))):
        return
    for row, cell in zip(kept, cells, strict=True):
        levels = (rows.table.rows[row][place] for place in rows.layout.levels)
        if cell in marks and not rows.silent[row] and all(parse_number(one) is not None for one in levels):
            raise Question(
                f"{rows.table.source}, line {rows.table.lines[row]}: the column '{name}' holds "
                f"'{cell[:80]}', so this level may be no threshold. Write each level that went unheard like "
                f"'110NR', or, if the column says nothing else, add --column heard={shlex.quote(name)}. "
                f"If it changes nothing, add {ignoring([name])}.",
                [name],
            )


def _may_qualify(name: str, labels: list[str]) -> bool:
    """A few words, as for air and bone, or heard and not heard, in a language that is not known."""
    are_words = 0 < len(labels) <= MOST_QUALIFIERS and not any(map(re.compile(r"\d").search, labels))
    return are_words and not describes_a_person(name) and CLASSES.isdisjoint(words_in(name))


def _varies(wholes: list[tuple], cells: list[str]) -> bool:
    return len(set(zip(wholes, map(str.casefold, cells), strict=False))) > len(set(wholes))


def _is_category(name: str, labels: list[str]) -> bool:
    """And no measure or date of a visit."""
    is_measure = any(number and number % 1 for number in map(parse_number, labels))
    is_year = all(re.fullmatch(r"(19|20)\d\d", label) for label in labels)
    return not (describes_a_person(name) or is_measure or is_year or any(map(is_date, labels)))


def _refuse_unclear_aids(rows: Rows) -> None:
    """A column 'aided' may say who owns hearing aids, or which levels were measured with them."""
    if (place := rows.layout.roles.get("aided")) is None:
        return
    name, cells = rows.layout.names[place], rows.table.cells(place)
    is_clear = letters(name) == "hearingaidon" or column_key(name) in rows.table.named
    is_aided = (rows.kinds == AIDED).tolist()
    if is_clear or not any(is_aided) or "aided" in map(str.casefold, cells):
        return
    if len(set(zip(rows.listeners, is_aided, strict=True))) == len(set(rows.listeners)):
        raise Question(
            f"{rows.table.source}: nobody has both aided and unaided levels, so the column '{name}' may only "
            f"say who uses hearing aids. If so, add {ignoring([name])}. If those levels were measured with "
            f"the aids on, add --column hearing_aid_on={shlex.quote(name)}.",
            [name],
        )
