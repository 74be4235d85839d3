"""Sound pressure and its level. Sounds are (frames, 2) arrays in pascals, left ear first."""

import math

import numpy as np
from numpy.typing import NDArray

RATE_HZ = 48_000
REFERENCE_PA = 20e-6
SHORT_TERM_S = 0.125  # a sound level meter's "fast" time


def pascals(level_db_spl: float) -> float:
    """The RMS pressure of that level."""
    return REFERENCE_PA * 10 ** (level_db_spl / 20)


def db_spl(pressure_pa: float) -> float:
    return 20 * math.log10(pressure_pa / REFERENCE_PA) if pressure_pa > 0 else -math.inf


def short_term_db_spl(sound: NDArray) -> float:
    """The level of the loudest 125 ms in either ear."""
    window = round(SHORT_TERM_S * RATE_HZ)
    loudest = 0.0
    for ear in sound.T:
        energy = np.cumsum(np.square(ear, dtype=np.float64))
        loudest = max(loudest, energy[:window][-1], np.max(energy[window:] - energy[:-window], initial=0))
    return db_spl(math.sqrt(loudest / window))
