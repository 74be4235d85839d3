"""The room's noise and the card's hiss, against what a threshold of hearing needs.

The limits and attenuations are those of ISO 8253-1:2010, Tables 2 and 3, as jmrplens/phonometry
transcribes them. Noise at a limit raises a threshold of 0 dB HL by at most 2 dB.
"""

from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibration.levels import RATE_HZ
from calibration.probes import power_spectrum
from calibration.threshold_table import name_key

THIRD_OCTAVE = 2 ** (1 / 3)
BANDS_HZ = 1000 * 10 ** (np.arange(-15, 13) / 10)  # thirds of an octave, from 31.5 Hz to 16 kHz
QUIETEST_DB_SPL = -50.0  # stands for a band in which nothing could be measured

# fmt: off
# The most dB SPL in each band to 8 kHz under supra-aural earphones, by the lowest tone of the test.
ROOM_LIMITS_DB_SPL = {
    500: (78, 73, 68, 64, 59, 55, 51, 47, 42, 37, 33, 24, 18, 18, 20, 23, 25, 27, 30, 32, 34, 36, 35, 34, 33),
    250: (66, 62, 57, 52, 48, 43, 39, 30, 20, 19, 18, 18, 18, 18, 20, 23, 25, 27, 30, 32, 34, 36, 35, 34, 33),
    0:   (56, 52, 47, 42, 38, 33, 28, 23, 20, 19, 18, 18, 18, 18, 20, 23, 25, 27, 30, 32, 34, 36, 35, 34, 33),
}
_SUPRA_AURAL = (0, 0, 0, 1, 1, 2, 3, 4, 5, 5, 5, 6, 7, 9, 11, 15, 18, 21, 26, 28, 31, 32, 29, 26, 24)
_INSERT = (33, 33, 33, 33, 33, 33, 33, 34, 35, 36, 37, 37, 38, 37, 37, 37, 35, 34, 33, 35, 37, 40, 41, 42, 43)
_HDA_200 = (0, 0, 0, 17, 16, 15, 15, 15, 16, 16, 18, 20, 23, 25, 27, 29, 30, 31, 32, 37, 41, 46, 45, 45, 44)
# fmt: on
ATTENUATIONS_DB = {
    **dict.fromkeys(("supraaural", "tdh39", "tdh49", "dd45", "hda300"), _SUPRA_AURAL),
    **dict.fromkeys(("er3a", "ip30"), _INSERT),
    **dict.fromkeys(("hda200", "dd450"), _HDA_200),
}

Bands = Annotated[
    tuple[Annotated[float, msgspec.Meta(ge=QUIETEST_DB_SPL, le=200)], ...],
    msgspec.Meta(min_length=len(BANDS_HZ), max_length=len(BANDS_HZ)),
]


class Noise(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """dB SPL in each of `BANDS_HZ`."""

    room_db_spl: Bands
    hiss_db_spl: Bands  # in the coupler, of the earphone that has more


def band_levels_db(recording: NDArray) -> NDArray:
    """The level in each of `BANDS_HZ`, in dB re a full-scale sine."""
    power = power_spectrum(recording - recording.mean())
    edges_hz = np.append(BANDS_HZ / 10**0.05, BANDS_HZ[-1] * 10**0.05)
    bands, _ = np.histogram(np.fft.rfftfreq(len(recording), 1 / RATE_HZ), edges_hz, weights=power)
    return 10 * np.log10(np.maximum(bands, 1e-30))


def room_excess_db(room_db_spl: ArrayLike, earphone: str, lowest_tone_hz: float) -> NDArray:
    """By how much each band up to 8 kHz is over its limit. An unknown earphone is taken to be open."""
    column = max(hz for hz in ROOM_LIMITS_DB_SPL if hz <= lowest_tone_hz)
    attenuation_db = np.array(ATTENUATIONS_DB.get(name_key(earphone), 0))
    limits = np.array(ROOM_LIMITS_DB_SPL[column]) + attenuation_db - _SUPRA_AURAL
    return np.asarray(room_db_spl, float)[: len(limits)] - limits


def room_floor_db_hl(noise: Noise, earphone: str, frequency_hz: float) -> float:
    """The lowest threshold that the room leaves unmasked. Noise far above a tone does not mask it."""
    excess_db = room_excess_db(noise.room_db_spl, earphone, frequency_hz)
    masking = BANDS_HZ[: len(excess_db)] < frequency_hz * THIRD_OCTAVE
    return float(np.max(excess_db[masking], initial=-np.inf))


def hiss_floor_db_hl(noise: Noise, zero_hl_db_spl: float, frequency_hz: float) -> float:
    """The lowest threshold that the hiss leaves unmasked: that of a tone as strong as its band of hiss."""
    band = np.abs(np.log(BANDS_HZ / frequency_hz)).argmin()
    return noise.hiss_db_spl[band] - zero_hl_db_spl
