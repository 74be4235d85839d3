"""A noise with a silent gap in the middle of the target."""

import numpy as np
from numpy.typing import NDArray

from runner.signals import at_level, carrier_spectrum, from_spectrum, rove, to_ears


def gap(
    *,
    frames: int,
    rate_hz: int,
    is_target: bool,
    level: float,
    rng: np.random.RandomState,
    centre_hz: float,
    bandwidth_hz: float,
    level_db_spl: float,
    rove_db: float = 1,
    ear: str = "both",
    ramp_s: float = 0.02,
) -> NDArray:
    """`level` is the gap in ms. Every interval has the same length, band and energy, but for the rove."""
    ramp, width = round(ramp_s * rate_hz), level / 1000 * rate_hz
    if not 0 < width < frames - 4 * ramp:
        raise ValueError(f"a gap of {level:g} ms does not fit between the ramps of the interval")
    spectrum = carrier_spectrum(frames, rate_hz, centre_hz, bandwidth_hz, rng)
    if is_target:
        gate = np.clip(np.abs(np.arange(frames, dtype=np.float32) - frames // 2) - (width - 1) / 2, 0, 1)
        # Filtering again removes the click of the cut, which could be heard outside the band.
        spectrum = np.fft.rfft(from_spectrum(spectrum, frames) * gate) * (spectrum != 0)
    sound = from_spectrum(spectrum, frames)
    return to_ears(at_level(sound, level_db_spl + rove(rove_db, rng), ramp), ear)
