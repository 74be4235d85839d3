"""A tone or noise that is a little louder in the target."""

import numpy as np
from numpy.typing import NDArray

from runner.signals import at_level, carrier, to_ears


def intensity_difference(
    *,
    frames: int,
    rate_hz: int,
    is_target: bool,
    level: float,
    rng: np.random.RandomState,
    centre_hz: float,
    level_db_spl: float,
    bandwidth_hz: float = 0,
    ear: str = "both",
    ramp_s: float = 0.02,
) -> NDArray:
    """`level` is the rise in level, in dB."""
    sound = carrier(frames, rate_hz, centre_hz, bandwidth_hz, rng)
    return to_ears(at_level(sound, level_db_spl + is_target * level, round(ramp_s * rate_hz)), ear)
