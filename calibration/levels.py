"""Sound pressure and its level. Sounds are (frames, 2) arrays in pascals, left ear first."""

import math

import numpy as np
from numpy.typing import NDArray

RATE_HZ = 48_000
REFERENCE_PA = 20e-6
SHORT_TERM_S = 0.125  # a sound level meter's "fast" time
WINDOW_FRAMES = round(SHORT_TERM_S * RATE_HZ)


def pascals(level_db_spl: float) -> float:
    """The RMS pressure of that level."""
    return REFERENCE_PA * 10 ** (level_db_spl / 20)


def db_spl(pressure_pa: float) -> float:
    return -math.inf if pressure_pa == 0 else 20 * math.log10(pressure_pa / REFERENCE_PA)


def short_term_db_spl(sound: NDArray, most_frames: int = WINDOW_FRAMES) -> float:
    """The level of the loudest 125 ms in either ear."""
    return level_and_exposure(sound, min(most_frames, WINDOW_FRAMES))[0]


def level_and_exposure(sound: NDArray, window: int = WINDOW_FRAMES) -> tuple[float, float]:
    """The short-term level in dB SPL and the exposure in Pa²s, each in the ear where it is higher."""
    loudest, totals = [], []
    for ear in sound.T:
        energy = np.cumsum(np.square(ear, dtype=np.float64))
        loudest.append(np.max(energy[window:] - energy[:-window], initial=energy[:window][-1]))
        totals.append(energy[-1])
    return db_spl(math.sqrt(np.max(loudest) / window)), float(np.max(totals)) / RATE_HZ
