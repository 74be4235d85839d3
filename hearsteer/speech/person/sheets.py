"""Measured SRTs that stand in a sheet of audiograms, in columns such as `srt_right_stationary_db_snr`."""

import logging
import math
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hearsteer.audiograms import Audiograms
from hearsteer.audiograms.cells import measured
from hearsteer.audiograms.headers import is_header, letters
from hearsteer.audiograms.layout import find_layout
from hearsteer.audiograms.titles import with_grouped_names
from hearsteer.io.file_map import Reading, as_described, in_our_words
from hearsteer.io.person import ignoring
from hearsteer.io.tables import MISSING, Table, column_key, read_table, table_from_frame
from hearsteer.speech.listener import Measurement
from hearsteer.speech.materials.material import QUIET
from hearsteer.speech.measured.conditions import comparable_rows, material_column
from hearsteer.speech.measured.measurements import QUIET_WORDS, SIDES, checked_srt_db_spl
from hearsteer.speech.measured.norms import USUAL_NOISE_DB_SPL, known_test
from hearsteer.speech.measured.occasions import Measured
from runner.errors import InputError

logger = logging.getLogger("hearsteer")
NOISE_WORDS = dict.fromkeys(QUIET_WORDS, QUIET) | {"stationary": "stationary", "fluctuating": "fluctuating"}
FILLERS = {"srt", "db", "in", "noise", "ear", "ears", "measured", "unaided", "at"}
_NAMES_A_NOISE = re.compile(
    r"^(icra|olnoise|ists\b|ssn\b|speech.shaped|stationary|stationär|steady|fluctuating|fluktuierend|modulated|"
    r"moduliert|(multi.?talker )?babble|quiet$|ruhe$)"
)
_NOISE_LEVEL = re.compile("(noise|masker|rausch|stör(schall|geräusch)?)(level|pegel|(?=db))(db)?(spl)?")
_OTHER_SIDE = re.compile("h[aä]nd|tinnitus|tymp")
NO_SHEETS = (".msgpack", ".json", ".xml", ".xpt")


def sheet_measurements(sources: Sequence[Any], read: Audiograms, reading: Reading) -> list[Measured]:
    """A sheet is read again, since `read` keeps one row for each audiogram and the SRTs may differ by ear."""
    if not any(map(_is_srt, read.details.columns)):
        return []
    found: list[Measured] = []
    by_name = dict(account.dated for account in read.accounts if account.dated)
    for table, roles in filter(None, (_sheet(source, reading) for source in sources)):
        for column in table.columns:
            if _is_used(table, column):
                # A long sheet repeats an SRT at each frequency.
                found += dict.fromkeys(_from_column(table, column, roles, by_name.get(table.source, "")))
    if any(not item.level_stated for _, _, item in found):
        logger.warning("SRTs with no `noise_db_spl` are taken to be in the test's usual noise level.")
    return found


def _sheet(source: Any, reading: Reading) -> tuple[Table, Mapping[str, int]] | None:
    """The table, and the places of its listener, ear and date."""
    if isinstance(source, Audiograms):
        details = source.details
        rows = [
            [*known, *row] for row, *known in zip(details.rows, source.listeners, source.dates, strict=True)
        ]
        return replace(details, columns=["listener", "date", *details.columns], rows=rows), {
            "listener": 0,
            "date": 1,
        }
    if not isinstance(source, os.PathLike):
        table = table_from_frame(source)
    elif (path := Path(source)).is_dir() or path.suffix.lower() in NO_SHEETS:
        return None
    else:
        table = read_table(
            path, sheet=reading.sheet, is_header=lambda row: is_header(in_our_words(row, reading))
        )
    table = as_described(with_grouped_names(table), reading)
    layout = find_layout(table)
    side = table.columns[layout.roles["ear"]] if "ear" in layout.roles and not layout.ear_by_row else ""
    if letters(side) in ("side", "seite"):
        for column in table.columns:
            if _is_used(table, column) and (meaning := _meaning(column)) and "ear" not in meaning:
                raise InputError(
                    f"{table.source}: '{side}' may be the ear of '{column}', or another, such as that of an "
                    f"implant. Add --column 'ear={side}' if it is, or --ignore '{side}' if both ears "
                    "listened."
                )
    return table, layout.roles


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def _is_srt(name: str) -> bool:
    return "srt" in _words(name) and name != "dtt_srt"  # that of digits is a feature for the profiles


def _is_used(table: Table, column: str) -> bool:
    return _is_srt(column) and column_key(column) not in table.aside


def _meaning(column: str) -> dict[str, Any] | None:
    """None unless every word is known, as `aided` or `predicted` would change what the numbers are."""
    meaning: dict[str, Any] = {}
    for word in _words(column):
        if word in ("snr", "spl", "dbsnr", "dbspl"):
            meaning["unit"] = word[-3:]
        elif word in SIDES:
            meaning["ear"] = word
        elif word in NOISE_WORDS:
            meaning["noise"] = word
        elif word.isdecimal() and 30 <= int(word) <= 110 and int(word) != 50:  # SRT 50 means 50 %
            meaning["level"] = float(word)
        elif test := known_test(word):
            meaning["material"] = test.name
        elif word not in FILLERS:
            return None
    return meaning if "unit" in meaning else None


def _refuse_unread(table: Table, column: str, unstated: Sequence[str], roles: Mapping[str, int]) -> None:
    """Nothing is assumed of an SRT that another column seems to state."""
    for place, name in enumerate(table.columns if unstated else ()):
        if place in roles.values() or column_key(name) in table.aside or letters(name) in ("noise", "ear"):
            continue
        labels = {cell.casefold() for cell in set(table.cells(place))} - MISSING - {""}
        states = {
            "noise": any(map(_NAMES_A_NOISE.search, labels)),
            "ear": labels <= SIDES.keys() and not _OTHER_SIDE.search(name.casefold()),
            "noise_db_spl": _NOISE_LEVEL.fullmatch(letters(name)),
        }
        for what in (what for what in unstated if labels and states[what]):
            raise InputError(
                f"{table.source}: '{name}' may say how '{column}' was measured. If so, add "
                f"--column {shlex.quote(f'{what}={name}')}. If not, add {ignoring([name])}."
            )


def _from_column(table: Table, column: str, roles: Mapping[str, int], visit: str) -> Iterator[Measured]:
    """`visit` is that of the rows without a date."""
    count, by_letters = len(table.rows), {letters(name): name for name in table.columns}
    if material := material_column(table):
        by_letters["material"] = material
    meaning = _meaning(column)
    if meaning is None:
        logger.warning(
            f"Column '{column}' is not used. If it holds unaided SRTs, name it like srt_stationary_db_snr or "
            "srt_left_quiet_db_spl."
        )
        return

    def texts(key: str) -> list[str]:
        if key in meaning:
            return [meaning[key]] * count
        if key in roles:
            return [row[roles[key]] for row in table.rows]
        return table.texts(by_letters[key]) if key in by_letters else [""] * count

    listeners, sides, dates = map(texts, ("listener", "ear", "date"))
    if "noisedbspl" in by_letters and "level" not in meaning:
        levels = measured(table, by_letters["noisedbspl"]).tolist()
    else:
        levels = [meaning.get("level", math.nan)] * count
    noises = texts("noise")
    in_noise = any(NOISE_WORDS.get(noise.casefold()) != QUIET for noise in noises)
    unstated = {
        "noise": not any(noises),
        "ear": not any(sides),
        "noise_db_spl": in_noise and all(map(math.isnan, levels)),
    }
    _refuse_unread(table, column, [name for name, lacks in unstated.items() if lacks], roles)
    if not any(noises):
        if meaning["unit"] == "spl":
            logger.warning(f"Column '{column}' is not used, since it names no noise. Add one, or 'quiet'.")
            return
        logger.warning(f"Column '{column}' names no noise, and is taken to be for stationary noise.")
        noises = ["stationary"] * count
    if not any(sides):
        logger.warning(f"Column '{column}' names no ear, and is taken to be for both.")
    values = measured(table, column)
    comparable = comparable_rows(table, ~np.isnan(values))
    cells = zip(
        listeners,
        sides,
        dates,
        noises,
        texts("material"),
        levels,
        values.tolist(),
        strict=True,
    )
    for row, (listener, side, date, noise, material, level, value) in enumerate(cells):
        if not comparable[row]:
            continue
        noise = NOISE_WORDS.get(noise.casefold(), noise.casefold())
        stated = noise == QUIET or not math.isnan(level)
        level = level if stated else USUAL_NOISE_DB_SPL
        spl, snr = (value, math.nan) if meaning["unit"] == "spl" else (math.nan, value)
        srt = checked_srt_db_spl(table, row, noise, level, spl, snr, column)
        item = Measurement(
            noise, None if noise == QUIET else level, srt, material or None, date or visit, stated
        )
        yield listener, SIDES.get(side.casefold() or "both", "unspecified"), item
