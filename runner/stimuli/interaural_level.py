"""A noise or tone that is louder in one ear in the target."""

import numpy as np
from numpy.typing import NDArray

from runner.signals import at_level, carrier, rove


def interaural_level(
    *,
    frames: int,
    rate_hz: int,
    is_target: bool,
    level: float,
    rng: np.random.RandomState,
    centre_hz: float,
    bandwidth_hz: float,
    level_db_spl: float,
    rove_db: float = 5,
    ramp_s: float = 0.02,
) -> NDArray:
    """`level` is the right ear over the left, in dB. The rove keeps one ear alone from telling."""
    sound = carrier(frames, rate_hz, centre_hz, bandwidth_hz, rng)
    gains = 10 ** (np.array([[-0.5], [0.5]], np.float32) * (is_target * level / 20))
    gains /= np.sqrt(np.mean(gains**2))  # the power of both ears together stays the same
    return (gains * at_level(sound, level_db_spl + rove(rove_db, rng), round(ramp_s * rate_hz))).T
