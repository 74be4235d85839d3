"""A noise or tone that reaches one ear first in the target."""

import numpy as np
from numpy.typing import NDArray

from runner.signals import at_level, carrier_spectrum, from_spectrum, tone


def interaural_time(
    *,
    frames: int,
    rate_hz: int,
    is_target: bool,
    level: float,
    rng: np.random.RandomState,
    centre_hz: float,
    bandwidth_hz: float,
    level_db_spl: float,
    ramp_s: float = 0.05,
) -> NDArray:
    """`level` is the lead of the right ear in µs. Both ears share their ramps, and have the same energy."""
    half_s = np.array([[-0.5], [0.5]]) * is_target * level * 1e-6
    if bandwidth_hz == 0:
        if 2 * np.ptp(half_s) * centre_hz > 1:
            raise ValueError(
                f"{level:g} µs is over half a period of {centre_hz:g} Hz, where a tone's lead turns "
                f"into a lag. Keep `levels.to` and the start at or under {int(5e5 / centre_hz)} µs"
            )
        ears = tone(frames, rate_hz, centre_hz, 2 * np.pi * (rng.uniform() + centre_hz * half_s))
    else:
        spectrum = carrier_spectrum(frames, rate_hz, centre_hz, bandwidth_hz, rng)
        bins, spectra = np.flatnonzero(spectrum), np.stack([spectrum, spectrum])
        spectra[:, bins] *= np.exp(2j * np.pi * bins * (rate_hz / frames) * half_s)
        ears = from_spectrum(spectra, frames)
    return at_level(ears, level_db_spl, round(ramp_s * rate_hz)).T
