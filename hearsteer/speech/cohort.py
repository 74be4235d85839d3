"""Ears with their audiograms and measured SRTs, from tables and from the booth's logs."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hearsteer.audiograms import read_audiograms
from hearsteer.audiograms.headers import find_role
from hearsteer.speech.listener import NOISE_DB_SPL, STANDARD, Measurement, as_thresholds
from hearsteer.speech.logs import has_audiogram, is_log, log_measurements
from hearsteer.speech.material import QUIET
from hearsteer.tables import Table, read_table
from runner.errors import InputError

logger = logging.getLogger("hearsteer")
FEWEST_FREQUENCIES = 3
SRT_DB_SPL = (-30, 140)
ROUNDING_DB = 1.0  # by which an SRT and its SNR may disagree
SIDES = {
    "right": "right", "r": "right", "rechts": "right", "left": "left", "l": "left", "links": "left",
    "both": "both", "binaural": "both", "unspecified": "unspecified", "": "unspecified",
}  # fmt: skip
SRT_COLUMNS = ("listener", "ear", "noise", "noise_db_spl", "srt_db_spl", "srt_db_snr", "material")


@dataclass
class Ear:
    listener: str
    side: str
    thresholds_db_hl: dict[float, float]  # by frequency in Hz
    measurements: list[Measurement] = field(default_factory=list)

    @classmethod
    def standard(cls, name: str) -> "Ear":
        frequencies_hz, levels_db_hl = (values.tolist() for values in as_thresholds(name))
        return cls(name.upper(), "unspecified", dict(zip(frequencies_hz, levels_db_hl, strict=True)))

    @property
    def name(self) -> str:
        return self.listener if self.side == "unspecified" else f"{self.listener}, {self.side}"


def read_ears(sources: Sequence[str | Path], srts: Sequence[str | Path] = (), **reading: Any) -> list[Ear]:
    """`sources` are standard audiograms' names, files of audiograms, or logs; `srts` are tables of SRTs.

    `reading` goes to `read_audiograms`. An SRT measured with both ears is given to the better one.
    """
    ears = [Ear.standard(str(item)) for item in sources if _is_standard(item)]
    paths = [Path(item) for item in sources if not _is_standard(item)]
    for path in paths:
        if not path.exists():
            raise InputError(f"'{path}' is neither a file nor a standard audiogram ({', '.join(STANDARD)}).")
    with_audiograms = [path for path in paths if not is_log(path) or has_audiogram(path)]
    better: dict[str, str] = {}
    if with_audiograms:
        audiograms = read_audiograms(with_audiograms, **reading)
        better = dict(zip(audiograms.listeners, audiograms.ears("better").names, strict=True))
        ears += _single_ears(audiograms.ears("both"))
    if not ears:
        raise InputError(
            f"These files hold no audiogram with {FEWEST_FREQUENCIES} or more frequencies. Add one."
        )

    by_listener: dict[str, list[Ear]] = {}
    for ear in ears:
        by_listener.setdefault(ear.listener.casefold(), []).append(ear)
    unmatched = []
    for listener, side, measurement in read_measurements([*filter(is_log, paths), *srts]):
        own = by_listener.get(listener.casefold(), []) if listener or len(by_listener) > 1 else ears
        side = better.get(own[0].listener, side) if own and side == "both" else side
        matching = [ear for ear in own if ear.side == side] or [
            ear for ear in own if "unspecified" in (ear.side, side)
        ]
        if len(matching) > 1:
            raise InputError(
                f"An SRT of '{listener}' fits {len(matching)} audiograms. Give the SRTs a column 'ear', "
                "or choose among visits with --visit."
            )
        if matching:
            matching[0].measurements.append(measurement)
        else:
            unmatched.append(f"{listener} ({side})")
    if unmatched:
        logger.warning(
            f"SRTs left out for want of an audiogram: {len(unmatched)}, the first of {unmatched[0]}."
        )
    return ears


def read_measurements(paths: Sequence[str | Path]) -> Iterator[tuple[str, str, Measurement]]:
    """Listener, ear and SRT, from tables and logs."""
    for path in {Path(item).resolve(): Path(item) for item in paths}.values():
        yield from (
            log_measurements(path) if is_log(path) else _table_measurements(read_table(path, SRT_COLUMNS))
        )


def _is_standard(source: str | Path) -> bool:
    return isinstance(source, str) and source.upper() in STANDARD


def _single_ears(ears: Any) -> list[Ear]:
    found = []
    for index, (listener, side) in enumerate(zip(ears.listeners, ears.names, strict=True)):
        frequencies_hz, levels_db_hl = (values.tolist() for values in ears.measured(index))
        if len(frequencies_hz) >= FEWEST_FREQUENCIES:
            found.append(Ear(listener, side, dict(zip(frequencies_hz, levels_db_hl, strict=True))))
    if few := len(ears) - len(found):
        logger.warning(f"Ears left out for having fewer than {FEWEST_FREQUENCIES} thresholds: {few}.")
    return found


def _table_measurements(table: Table) -> Iterator[tuple[str, str, Measurement]]:
    def texts(name: str) -> list[str]:
        if name in ("listener", "ear") and (place := find_role(table.columns, name)) is not None:
            name = table.columns[place]  # also "id" or "side", as in a table of audiograms
        return table.texts(name) if name in table else [""] * len(table.rows)

    def numbers(name: str) -> list[float]:
        return (
            table.numbers(name, missing_ok=True).tolist() if name in table else [math.nan] * len(table.rows)
        )

    if "srt_db_spl" not in table and "srt_db_snr" not in table:
        raise InputError(f"{table.source} needs a column 'srt_db_spl' or 'srt_db_snr', which names the unit.")
    table.texts("noise")
    columns = [
        *(texts(name) for name in ("listener", "ear", "noise", "material")),
        *map(numbers, SRT_COLUMNS[3:6]),
    ]
    empty = 0
    for row, (listener, side, noise, material, level, srt, snr) in enumerate(zip(*columns, strict=True)):
        noise = noise.casefold()
        if side.casefold() not in SIDES:
            raise table.error(row, "ear", f"'{side}' is not left, right or both")
        if not noise:
            raise table.error(row, "noise", "it is empty. Name the noise, or write 'quiet'")
        if math.isnan(srt) and math.isnan(snr):
            empty += 1
            continue
        if noise != QUIET and not NOISE_DB_SPL[0] <= level <= NOISE_DB_SPL[1]:
            raise table.error(
                row,
                "noise_db_spl",
                f"the noise '{noise}' needs a level from {NOISE_DB_SPL[0]} to {NOISE_DB_SPL[1]}",
            )
        if math.isnan(srt) and noise == QUIET:
            raise table.error(row, "srt_db_snr", "quiet has no SNR. Give this SRT in a column 'srt_db_spl'")
        if noise != QUIET and abs(srt - level - snr) > ROUNDING_DB:
            raise table.error(
                row, "srt_db_snr", f"{srt:g} dB SPL in noise of {level:g} is not {snr:g} dB SNR. Keep one"
            )
        srt = level + snr if math.isnan(srt) else srt
        if not SRT_DB_SPL[0] <= srt <= SRT_DB_SPL[1] or (noise != QUIET and srt < level - 45):
            raise table.error(
                row, "srt_db_spl", f"{srt:g} dB SPL is no plausible SRT. Is it an SNR, or a code?"
            )
        measurement = Measurement(noise, None if noise == QUIET else level, srt, material or None)
        yield listener, SIDES[side.casefold()], measurement
    if empty:
        logger.warning(f"{table.source}: rows left out for having no SRT: {empty}.")
