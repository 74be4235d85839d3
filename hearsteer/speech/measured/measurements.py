"""Measured SRTs, from tables and from the booth's logs."""

import logging
import math
import os
import re
import shlex
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hearsteer.audiograms.cells import measured
from hearsteer.audiograms.headers import EAR_WORDS, find_role, letters
from hearsteer.io.arguments import checked
from hearsteer.io.file_map import Reading, as_described, as_reading, in_our_words
from hearsteer.io.frames import Tabular, existing_path
from hearsteer.io.ids import id_key
from hearsteer.io.person import ignoring, person_column
from hearsteer.io.tables import Table, column_key, read_table, summary_rows
from hearsteer.logs.finding import KnownLog
from hearsteer.speech.listener import NOISE_DB_SPL, Measurement, material_name
from hearsteer.speech.logs import File, is_log, log_measurements, with_known_logs
from hearsteer.speech.materials.material import QUIET
from hearsteer.speech.measured.conditions import comparable_rows, material_column, refuse_unlike_repeats
from hearsteer.speech.measured.occasions import Measured, visit_columns, visit_of_file, visits_of_rows
from runner.errors import InputError

logger = logging.getLogger("hearsteer")
COLUMNS = ("listener", "ear", "noise", "material", "noise_db_spl", "srt_db_spl", "srt_db_snr")
BOTH_WORDS = ("both", "binaural", "bilateral", "beide", "beidseits", "beidseitig", "bds")
SIDES = EAR_WORDS | dict.fromkeys(BOTH_WORDS, "both") | {"": "unspecified"}
QUIET_WORDS = {QUIET, "none", "silence", "ruhe"}
SRT_DB_SPL = (-30, 140)
LOWEST_SNR_DB = -45
ROUNDING_DB = 1.0  # by which an SRT and its SNR may disagree
_NOISE_LEVEL = re.compile("(noise|masker|rausch|stör(schall|geräusch)?)(level|pegel)?dbspl")


class Measurements(list[Measured], Tabular):
    def _rows(self) -> Sequence[dict[str, object]]:
        return [
            {
                "listener": listener,
                "ear": side,
                **vars(item),
                "material": material_name(item),
            }
            for listener, side, item in self
        ]


@checked
def read_measurements(
    paths: str | Path | Sequence["str | File"], *, reading: Reading | str | Path | None = None
) -> Measurements:
    """Read measured SRTs from tables, logs and folders of logs.

    Parameters
    ----------
    paths : path or list of paths
        A table has the columns `listener`, `ear`, `noise`, `noise_db_spl`, and `srt_db_spl` or
        `srt_db_snr`.
    reading : Reading or path, optional
        What the tables' columns mean, or a map that says so. A table need not have all that it names.

    Returns
    -------
    list of (str, str, Measurement)
        Listener, ear, and the `noise`, `noise_db_spl` and `srt_db_spl` of each SRT.

    Examples
    --------
    >>> from hearsteer import speech
    >>> from pathlib import Path
    >>> _ = Path("srts.csv").write_text("noise,noise_db_spl,srt_db_snr\\nstationary,65,-4")
    >>> speech.read_measurements("srts.csv").to_frame()["srt_db_spl"].tolist()
    [61.0]
    """
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    files = with_known_logs([path if isinstance(path, KnownLog) else existing_path(path) for path in given])
    found, said = Measurements(), as_reading(reading)
    for path in {Path(file).resolve(): file for file in files}.values():
        found.extend(log_measurements(path) if is_log(path) else _from_table(_described(Path(path), said)))
    return found


def split_reading(reading: Reading, srts: Sequence[str | Path]) -> tuple[Reading, Reading]:
    """For the audiograms, and for the SRTs beside them. The sheet is the audiograms'."""
    of_srts = replace(reading, sheet=None)
    paths = map(existing_path, srts if reading.columns or reading.where else ())
    tables = [_read(path, of_srts) for path in paths if path.is_file() and not is_log(path)]
    # What the SRTs have, the audiograms need not. Any other name is still checked against those.
    theirs = {name: ours for ours, name in reading.columns.items() if any(name in table for table in tables)}
    columns = {ours: name for ours, name in reading.columns.items() if name not in theirs}
    have = {
        column_key(name) for table in tables for name in table.columns + in_our_words(table.columns, reading)
    }
    constants = {  # no audiogram is of both ears
        name: value
        for name, value in reading.constants.items()
        if not (srts and column_key(name) == "ear" and value.casefold() in BOTH_WORDS)
    }
    of_audiograms = replace(
        reading,
        columns=columns,
        constants=constants,
        meanings={**reading.meanings, **theirs},
        _elsewhere=frozenset(name for name in reading.where if column_key(name) in have),
    )
    return of_audiograms, of_srts


def _read(path: Path, reading: Reading) -> Table:
    return read_table(path, [*COLUMNS, *reading.columns.values(), *reading.meanings], reading.sheet)


def _described(path: Path, reading: Reading) -> Table:
    """The same options describe the audiograms, so what names none of this table's columns is passed over."""
    table = _read(path, reading)
    own = replace(reading, columns={ours: name for ours, name in reading.columns.items() if name in table})
    names = set(map(column_key, [*table.columns, *in_our_words(table.columns, own)]))
    where = {name: value for name, value in own.where.items() if column_key(name) in names}
    if visit_columns(table) or visit_of_file(table):  # then a visit that is set is the audiograms'
        names |= {column_key(name) for name in own.constants if find_role([name], "date") is not None}
    constants = {name: value for name, value in own.constants.items() if column_key(name) not in names}
    return as_described(table, replace(own, where=where, constants=constants))


def warn_of_repeats(ears: Iterable[Sequence[Measurement]]) -> None:
    if count := sum(len(own) - len({(item.noise, item.noise_db_spl) for item in own}) for own in ears):
        logger.warning(f"SRTs that repeat an ear's noise and level, and are averaged: {count}.")


def _from_table(table: Table) -> list[Measured]:
    ours = {letters(name): name for name in COLUMNS}  # also "SRT (dB SPL)"
    levels = [name for name in table.columns if _NOISE_LEVEL.fullmatch(letters(name))]
    if len(levels) == 1 and column_key(levels[0]) not in table.aside:
        ours[letters(levels[0])] = "noise_db_spl"
    table = replace(table, columns=[ours.get(letters(name), name) for name in table.columns])
    if "low_db_spl" in table or "uncorrected_db_spl" in table:
        raise InputError(f"{table.source} holds predictions. Give a table of measured SRTs.")
    if "noise" not in table:
        raise InputError(
            f"{table.source} needs a column 'noise', which names the noise or says 'quiet'. "
            "If it has another name, add --column noise=NAME. For one noise, add --set noise=stationary."
        )
    if "srt_db_spl" not in table and "srt_db_snr" not in table:
        raise InputError(
            f"{table.source} needs a column 'srt_db_spl' or 'srt_db_snr', which names the unit. "
            "If it has another name, add one such as --column srt_db_snr=NAME."
        )
    names = {name: name for name in COLUMNS if name in table and name not in table.aside}
    if (place := find_role(table.columns, "ear")) is not None:
        names["ear"] = table.columns[place]
    if material := material_column(table):
        names["material"] = material
    taken = [table.place_of(name) for role, name in names.items() if role != "listener"]
    if (place := person_column(table, taken)) is not None:
        names["listener"] = table.columns[place]
    count, found, empty = len(table.rows), [], 0
    texts = [table.texts(names[name]) if name in names else [""] * count for name in COLUMNS[:4]]
    numbers = [
        measured(table, name).tolist() if name in names else [math.nan] * count for name in COLUMNS[4:]
    ]
    visits = visits_of_rows(table)
    conditions: dict[int, Hashable] = {}
    named, summing = any(texts[0]), summary_rows(texts[0])
    comparable = comparable_rows(table, ~np.isnan(numbers[1:]).all(0) & ~summing)
    for row, (listener, side, noise, material, level, srt, snr) in enumerate(
        zip(*texts, *numbers, strict=True)
    ):
        noise = QUIET if noise.casefold() in QUIET_WORDS else noise.casefold()
        if (math.isnan(srt) and math.isnan(snr)) or summing[row]:
            empty += 1
            continue
        if not comparable[row]:
            continue
        if named and not listener:
            raise table.error(row, names["listener"], "it is empty. Name the listener in every row")
        if side.casefold() not in SIDES:
            raise table.error(row, names["ear"], f"'{side}' is not left, right or both")
        srt = checked_srt_db_spl(table, row, noise, level, srt, snr)
        visit, name = visits[row]
        measurement = Measurement(
            noise, None if noise == QUIET else level, srt, material or None, visit, visit_name=name
        )
        found.append((listener, SIDES[side.casefold()], measurement))
        conditions[row] = id_key(listener), found[-1][1], noise, measurement.noise_db_spl, material, visit
    known = table.aside.union(map(column_key, names.values()))
    unknown = [name for name in table.columns if name and column_key(name) not in known]
    if (
        unknown
        and not named
        and len({(side, item.noise, item.noise_db_spl) for _, side, item in found}) < len(found)
    ):
        raise InputError(
            f"{table.source} repeats conditions, and names no listener. If column '{unknown[0]}' does, "
            f"add --listener-column {shlex.quote(unknown[0])}. If all SRTs are one listener's, add "
            f"{ignoring(unknown)}."
        )
    of_visits = [table.columns[place] for place in visit_columns(table)]
    refuse_unlike_repeats(table, conditions, [name for name in unknown if name not in of_visits])
    if not found:
        raise InputError(f"{table.source} holds no SRT that can be used.")
    if empty:
        logger.warning(f"{table.source}: rows left out for holding no listener's SRT: {empty}.")
    return found


def checked_srt_db_spl(
    table: Table, row: int, noise: str, level: float, srt: float, snr: float, column: str = ""
) -> float:
    """`column` is the one to name in a refusal, if it has no usual name."""
    if not noise:
        raise table.error(row, "noise", "it is empty. Name the noise, or write 'quiet'")
    if noise == QUIET:
        if math.isnan(srt):
            raise table.error(
                row, column or "srt_db_snr", "quiet has no SNR. Give this SRT in a column 'srt_db_spl'"
            )
        level = -math.inf
    elif not NOISE_DB_SPL[0] <= level <= NOISE_DB_SPL[1]:
        problem = f"the noise '{noise}' needs a level from {NOISE_DB_SPL[0]} to {NOISE_DB_SPL[1]}"
        if "noise_db_spl" not in table and not column:
            raise InputError(
                f"{table.source} has no column 'noise_db_spl', and {problem}. Name the column with "
                "--column noise_db_spl=NAME, or give one level, as in --set noise_db_spl=65."
            )
        raise table.error(row, "noise_db_spl", problem)
    elif abs(srt - level - snr) > ROUNDING_DB:
        problem = f"{srt:g} dB SPL in noise of {level:g} is not {snr:g} dB SNR. Keep one"
        raise table.error(row, "srt_db_snr", problem)
    usual, other, srt = (
        ("srt_db_snr", "a level", level + snr) if math.isnan(srt) else ("srt_db_spl", "an SNR", srt)
    )
    if not max(SRT_DB_SPL[0], level + LOWEST_SNR_DB) <= srt <= SRT_DB_SPL[1]:
        raise table.error(
            row, column or usual, f"{srt:g} dB SPL is no plausible SRT. Is it {other}, or a code?"
        )
    return srt
