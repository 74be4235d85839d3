"""What a table's other columns say of how its SRTs were measured."""

import logging
import re

import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms.headers import ROLES, says_with_aids
from hearsteer.io.person import ignoring
from hearsteer.io.tables import YES, Table, column_key, letters, parse_number
from hearsteer.speech.measured.norms import known_test

logger = logging.getLogger("hearsteer")
_DIRECTIONS = re.compile(r"\bs([-+]?\d+)°?[ _/]?n([-+±]?\d+)")  # as in S0N90
_NOISE_ANGLE = re.compile(r"(noise|masker)(azimuth|angle|direction)(deg)?|separation(deg)?")


def comparable_rows(table: Table, has_srt: NDArray) -> NDArray:
    """Those of `has_srt` that were measured unaided, with speech and noise from one direction."""
    kept = has_srt.copy()
    for place, name in enumerate(table.columns):
        if column_key(name) in table.aside:
            continue
        cells = table.cells(place)
        labels = {cell for cell in set(cells) if len(cell) <= 80}
        for how, says in (("with hearing aids", _is_aided), ("with noise from elsewhere", _is_separated)):
            other = {label for label in labels if says(letters(name), label.casefold())}
            if other and (rows := kept & np.array([cell in other for cell in cells])).any():
                kept &= ~rows
                logger.warning(
                    f"{table.source}: SRTs left out as measured {how}, by the column '{name}': {rows.sum()}. "
                    f"If it means something else, add {ignoring([name])}."
                )
    return kept


def material_column(table: Table) -> str | None:
    """A column such as 'Test' serves too, if it names a known test."""
    open_names = [name for name in table.columns if column_key(name) not in table.aside]
    tests = (
        name
        for name in open_names
        if letters(name).endswith("test") and any(map(known_test, table.texts(name)))
    )
    return next((name for name in open_names if letters(name) == "material"), None) or next(tests, None)


def _is_aided(column: str, label: str) -> bool:
    return says_with_aids(label) or (column in ROLES["aided"].split() and label in YES | {"x"})


def _is_separated(column: str, label: str) -> bool:
    if _NOISE_ANGLE.fullmatch(column):
        return bool(parse_number(label.rstrip("°")))
    return bool((angles := _DIRECTIONS.search(label)) and angles[1] != angles[2])
