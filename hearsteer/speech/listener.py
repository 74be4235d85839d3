"""What the predictions take to describe a listener and a condition, and their limits."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms import BISGAARD, BISGAARD_HZ
from hearsteer.speech.materials.material import MaterialId
from runner.errors import InputError, suggest

NORMAL = "N0"
STANDARD = {NORMAL: (0.0,) * len(BISGAARD_HZ), **BISGAARD}
NOISE_DB_SPL = (-30, 120)
MOST_UNCERTAINTY_DB = 50

# A standard audiogram's name, or thresholds in dB HL by frequency in Hz.
AudiogramLike = str | Mapping[float, float]


@dataclass(frozen=True)
class Measurement:
    noise: str
    noise_db_spl: float | None  # None in quiet
    srt_db_spl: float
    material: MaterialId | str | None = None  # a log knows it by its sound, and a table by name, if at all
    visit: str = ""  # the date in a table, or that of the audiogram in the same log
    level_stated: bool = True  # or else `noise_db_spl` is the test's usual one
    visit_name: str = ""  # such as "6 months", where `visit` is a date


def ear_name(listener: str, side: str, visit: str = "") -> str:
    return ", ".join(part for part in (listener, side, visit) if part not in ("", "unspecified"))


def as_thresholds(audiogram: AudiogramLike) -> tuple[NDArray, NDArray]:
    """Rising frequencies, and their thresholds."""
    if isinstance(audiogram, str):
        if audiogram.upper() not in STANDARD:
            raise InputError(f"'{audiogram}' is no standard audiogram. {suggest(audiogram, STANDARD)}")
        return np.array(BISGAARD_HZ, float), np.array(STANDARD[audiogram.upper()], float)
    try:
        pairs = sorted((float(hz), float(level)) for hz, level in audiogram.items())
    except (TypeError, ValueError):
        raise InputError("An audiogram's frequencies and thresholds must be numbers.") from None
    frequencies_hz, levels_db_hl = np.array(pairs).reshape(-1, 2).T
    if not (len(frequencies_hz) and np.all((frequencies_hz >= 20) & (frequencies_hz <= 20_000))):
        raise InputError("An audiogram needs thresholds at frequencies from 20 to 20,000 Hz.")
    if not np.all((levels_db_hl >= -30) & (levels_db_hl <= 140)):
        raise InputError("An audiogram's thresholds must be numbers from -30 to 140 dB HL.")
    return frequencies_hz, levels_db_hl


def thresholds_at(audiogram: AudiogramLike, frequencies_hz: NDArray) -> NDArray:
    """Interpolated over log frequency. The end values hold beyond the ends."""
    known_hz, levels_db_hl = as_thresholds(audiogram)
    return np.interp(np.log(frequencies_hz), np.log(known_hz), levels_db_hl)


def check_levels(noise_db_spl: float | None, uncertainty_db: float = 0.0) -> None:
    if noise_db_spl is not None and not NOISE_DB_SPL[0] <= noise_db_spl <= NOISE_DB_SPL[1]:
        raise InputError(f"The noise level must be from {NOISE_DB_SPL[0]} to {NOISE_DB_SPL[1]} dB SPL.")
    if not 0 <= uncertainty_db <= MOST_UNCERTAINTY_DB:
        raise InputError(f"The level uncertainty must be from 0 to {MOST_UNCERTAINTY_DB} dB.")


def material_name(item: Measurement) -> str | None:
    return item.material if item.material is None or isinstance(item.material, str) else item.material.name
