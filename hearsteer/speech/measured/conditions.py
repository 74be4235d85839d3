"""What a table's other columns say of how its SRTs were measured."""

import logging
import re
import shlex
from collections.abc import Hashable, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms.headers import ROLES, says_unaided, says_with_aids
from hearsteer.io.dates import is_date
from hearsteer.io.person import ignoring
from hearsteer.io.tables import MISSING, YES, Table, column_key, letters, parse_number
from hearsteer.io.wording import some_names
from hearsteer.speech.measured.norms import known_test
from runner.errors import InputError

logger = logging.getLogger("hearsteer")
_DIRECTIONS = re.compile(r"\bs([-+]?\d+)°?[ _/]?n([-+±]?\d+)")  # as in S0N90
_NOISE_ANGLE = re.compile(r"(noise|masker)(azimuth|angle|direction)(deg)?|separation(deg)?")
_TEST = re.compile("(speech|sprach|sentence|satz)?(test|material|testmaterial)(name|type)?")
_COUNTS = re.compile(
    "(liste?|run|trial|track|rep(eat|etition)?|(re)?test|measurement|messung|durchgang|wiederholung|"
    "order|row|record|index|number|nummer|no|nr|id|first|second|third)*"
)
_FRACTION_OR_TIME = re.compile(r"\d[.,:]\d")
_TRIAL_DEVICE = re.compile(r"(device|(hearing )?aid|(hör)?gerät)([ _-][a-z]|[ _-]?\d)", re.IGNORECASE)
MOST_WORDS = 3  # a longer cell is a remark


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
    _refuse_devices(table, kept)
    return kept


def material_column(table: Table) -> str | None:
    """A column such as 'Test' serves too, if it names a known test. Other names in it are asked about."""
    open_names = [name for name in table.columns if column_key(name) not in table.aside]
    if material := next((name for name in open_names if letters(name) == "material"), None):
        return material
    likely = [name for name in open_names if _TEST.fullmatch(letters(name))]
    for name in open_names:
        if (name in likely or letters(name).endswith("test")) and any(map(known_test, table.texts(name))):
            return name
    for name in likely:
        if tests := [label for label in _labels(table.texts(name)) if not _is_a_count(label)]:
            raise InputError(
                f"{table.source}: '{name}' may name the speech test ({some_names(tests)}), whose norm is not "
                f"known. If so, add --column {shlex.quote(f'material={name}')}, and give your norm with "
                f"--test and --norm. If not, add {ignoring([name])}."
            )
    return None


def refuse_unlike_repeats(table: Table, conditions: Mapping[int, Hashable], unknown: Iterable[str]) -> None:
    """Rows of one condition are averaged, so no `unknown` column may tell them apart, except by counting."""
    for name in unknown:
        cells, first = table.texts(name), dict[Hashable, str]()
        if _suits_repeats(name, _labels(cells[row] for row in conditions)):
            continue
        for row, condition in conditions.items():
            pair = first.setdefault(condition, cells[row]), cells[row]
            if pair[0].casefold() != pair[1].casefold():
                raise table.error(
                    row,
                    name,
                    f"'{pair[0]}' and '{pair[1]}' tell apart SRTs that would be averaged. Choose the rows, "
                    f"as in --where {shlex.quote(f'{name}={pair[0]}')}. If they are repeats, add "
                    f"{ignoring([name])}",
                )


def _refuse_devices(table: Table, kept: NDArray) -> None:
    """Aided rows may go by a device's name. Beside rows that are called unaided, any name may be one."""
    for place, name in enumerate(table.columns):
        if column_key(name) in table.aside:
            continue
        cells = table.cells(place)
        unaided = [one for one in _labels(cells) if len(one.split()) <= MOST_WORDS and says_unaided(one)]
        used = _labels(cells[row] for row in np.flatnonzero(kept))
        if unaided and (others := [label for label in used if not says_unaided(label)]):
            raise InputError(
                f"{table.source}: '{name}' calls some rows '{unaided[0]}', so the others "
                f"({some_names(others)}) may be aided. If so, add --where "
                f"{shlex.quote(f'{name}={unaided[0]}')}. If not, add {ignoring([name])}."
            )
        if devices := list(filter(_TRIAL_DEVICE.fullmatch, used)):
            raise InputError(
                f"{table.source}: '{name}' names devices ({some_names(devices)}), but the SRTs must be "
                f"unaided. Choose the unaided rows with --where. If all are, add {ignoring([name])}."
            )


def _labels(cells: Iterable[str]) -> list[str]:
    return [cell for cell in dict.fromkeys(cells) if cell and cell.casefold() not in MISSING]


def _is_a_count(label: str) -> bool:
    """Such as '2', 'B', 'list 7' or 'retest'."""
    word = re.sub(r"\d", "", letters(label))
    return len(word) <= 1 or bool(_COUNTS.fullmatch(word)) or is_date(label)


def _suits_repeats(column: str, labels: list[str]) -> bool:
    """Repeats have their own list or number, and their own time or by-product, such as a slope."""
    is_plain = _COUNTS.fullmatch(letters(column)) or any(map(_FRACTION_OR_TIME.search, labels))
    return bool(is_plain) and all(map(_is_a_count, labels))


def _is_aided(column: str, label: str) -> bool:
    return says_with_aids(label) or (column in ROLES["aided"].split() and label in YES | {"x"})


def _is_separated(column: str, label: str) -> bool:
    if _NOISE_ANGLE.fullmatch(column):
        return bool(parse_number(label.rstrip("°")))
    return bool((angles := _DIRECTIONS.search(label)) and angles[1] != angles[2])
