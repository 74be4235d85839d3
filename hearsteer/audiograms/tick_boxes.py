"""Columns that hold a form's tick boxes beside its levels: "masked", and "no response"."""

import re
from collections.abc import Mapping
from dataclasses import replace

from hearsteer.audiograms.headers import Heading, read_headings
from hearsteer.io.file_map import Question
from hearsteer.io.person import ignoring
from hearsteer.io.tables import MISSING, NO, YES, Table, parse_number

TICKED, UNTICKED = YES | {"1.0", "x", "checked", "nr"}, NO | MISSING | {"0.0", "-", "unchecked"}
MOST_GAIN_BY_MASKING_DB = 15  # a retest may be this much better
_CODES = {0, 1, 2}  # of yes and no
_NO_RESPONSE = re.compile(r"(?<![a-z])(nr|no[\W_]?resp(onse)?|not[\W_]?heard)(?![a-z])")
_OTHER_STATUS = re.compile(r"(?<![a-z])(heard|response|status|limit)(?![a-z])")


def _plain_name(column: str) -> str:
    """Without what REDCap adds to a tick box's name."""
    return re.sub(r"___1$|\(choice=", " ", column.casefold())


def masked_boxes(table: Table, levels: Mapping[int, Heading]) -> set[int]:
    """The columns called masked that say only yes or no. Those of one kind are judged together."""
    masked = {place: heading for place, heading in levels.items() if heading.masked}
    boxes: set[int] = set()
    for kind in {heading.kind for heading in masked.values()}:
        places = {place for place, heading in masked.items() if heading.kind == kind}
        said = {text.casefold() for place in places for text in set(table.cells(place))}
        unlike_levels = said - MISSING - {"nr", "-", "0", "0.0"}
        # Zeros with no level to mark are thresholds, as by bone in a conductive loss.
        twins = {twin for place in places for twin in _same_point(masked[place], levels, unmasked=True)}
        marks_levels = said & {"0", "0.0"} and any(any(table.cells(twin)) for twin in twins)
        if said <= TICKED | UNTICKED | {"2", "2.0"} and (unlike_levels or marks_levels):
            boxes |= places
    for place in sorted(masked.keys() - boxes):
        for twin in _same_point(masked[place], levels, unmasked=True):
            _refuse_fillers(table, place, twin)
    return boxes


def _refuse_fillers(table: Table, masked: int, unmasked: int) -> None:
    """Masking makes no threshold better, so such a 0 stands for "not masked"."""
    codes = {text: code for text in set(table.cells(masked)) if (code := parse_number(text)) in _CODES}
    for row, cells in enumerate(table.rows if codes else []):
        if (code := codes.get(cells[masked])) is None:
            continue
        if (parse_number(cells[unmasked]) or 0) > code + MOST_GAIN_BY_MASKING_DB:
            problem = f"{cells[masked]} cannot be the masked threshold, since the unmasked one is "
            problem += f"{cells[unmasked]}. Leave the cell empty where no masked threshold was measured"
            raise table.error(row, table.columns[masked], problem)


def no_response_boxes(table: Table, names: list[str], levels: Mapping[int, Heading]) -> dict[int, list[int]]:
    """Each column such as `ac_r_500_nr`, with the columns of the levels that it marks."""
    plain = list(map(_plain_name, names))
    bare = [_OTHER_STATUS.sub(" ", _NO_RESPONSE.sub(" ", name)) for name in plain]
    long = any(heading.frequency_hz is None for heading in levels.values())
    boxes, unclear = {}, []
    for place, heading in enumerate(read_headings(bare) if bare != plain else []):
        if not heading or bare[place] == plain[place] or (heading.frequency_hz is None) != long:
            continue
        said, marked = set(map(str.casefold, table.cells(place))), _same_point(heading, levels)
        if _NO_RESPONSE.search(plain[place]) and said <= (TICKED | UNTICKED if marked else UNTICKED):
            boxes[place] = marked
        elif said - MISSING:
            unclear.append(names[place])
    if unclear:
        raise Question(
            f"{table.source}: '{unclear[0]}' may say which levels drew no response, but is not understood. "
            "Write NR in those levels' cells, as in 90NR. Or give each level a column of 1 and 0, as "
            f"'AC_R_500_NR' is for 'AC_R_500'. If it says nothing of the kind, add {ignoring(unclear)}.",
            unclear,
        )
    return boxes


def _same_point(heading: Heading, levels: Mapping[int, Heading], unmasked: bool = False) -> list[int]:
    point = (heading.ear, heading.kind or "air", heading.frequency_hz)
    return [
        place
        for place, one in levels.items()
        if (one.ear, one.kind or "air", one.frequency_hz) == point
        and (not one.masked if unmasked else one.masked or not heading.masked)
    ]


def with_no_response(table: Table, boxes: Mapping[int, list[int]]) -> Table:
    """With each ticked level written as one that went unheard."""
    if not boxes:
        return table
    rows = [list(row) for row in table.rows]
    for box, places in boxes.items():
        for row in (row for row in rows if row[box].casefold() in TICKED):
            for place in [place for place in places if row[place]] or places[:1]:
                level = re.match(r"(1[0-3]\d|[1-9]\d)(?!\d)", row[place].lstrip(">≥ "))
                row[place] = f">{level[0]}" if level else "NR"
    return replace(table, rows=rows)
