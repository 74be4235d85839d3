"""Columns of a table of audiograms that are not understood, and could change what its levels mean."""

import re
import shlex

import numpy as np

from hearsteer.audiograms.headers import says_with_aids
from hearsteer.audiograms.layout import kind_of
from hearsteer.audiograms.rows import AIDED, Rows
from hearsteer.io.dates import read_dates
from hearsteer.io.file_map import Question
from hearsteer.io.person import describes_a_person, ignoring
from hearsteer.io.tables import MISSING, column_key, letters, parse_number

MOST_LABELS = 12
_OTHER_MEASURE = re.compile(r"(db)?(spl|nhl|ehl)|mcl|abr|assr")


def refuse_unknown(rows: Rows) -> None:
    _refuse_unclear_aids(rows)
    table, layout = rows.table, rows.layout
    places = [place for place in layout.unknown if place not in rows.kind_columns]
    if not places:
        return
    kept = np.flatnonzero(rows.kept).tolist()
    said = (rows.ears, rows.kinds, rows.masked, rows.frequencies_hz)
    points = list(zip(rows.listeners, rows.dates, *(values.tolist() for values in said), strict=True))
    points = [points[row] for row in kept]
    distinct = len(set(points))
    for place in places:
        name, cells = layout.names[place], [table.rows[row][place] for row in kept]
        labels = sorted(cell for cell in set(cells) if cell.casefold() not in MISSING)
        if len(labels) > MOST_LABELS:
            continue
        if odd := next(filter(_names_another_measure, labels), None):
            problem = f"holds '{odd}', which could mean that these levels are no unaided thresholds in dB HL"
        elif (
            distinct < len(points)
            and "listener" in layout.roles
            and _is_category(name, labels)
            and len(set(zip(points, cells, strict=True))) > distinct
        ):
            problem = f"({', '.join(labels[:4])[:80]}) tells apart rows of one listener and ear"
        else:
            continue
        quoted = shlex.quote(name)
        raise Question(
            f"{table.source}: the column '{name}' {problem}. Choose rows with --where {quoted}=VALUE, or "
            f"say what it is, with --column date={quoted} or --column conduction={quoted}. If it changes "
            f"nothing, add {ignoring([name])}.",
            [name],
        )


def _names_another_measure(label: str) -> bool:
    # Two letters may be initials, or a country.
    is_kind = len(label) > 2 and kind_of(label[:80]) not in (None, "air")
    return is_kind or says_with_aids(label[:80]) or bool(_OTHER_MEASURE.fullmatch(letters(label)))


def _is_category(name: str, labels: list[str]) -> bool:
    """And no measure or date of a visit."""
    is_measure = any(number and number % 1 for number in map(parse_number, labels))
    is_year = all(re.fullmatch(r"(19|20)\d\d", label) for label in labels)
    return not (describes_a_person(name) or is_measure or is_year or read_dates(labels))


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
