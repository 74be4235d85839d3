"""A tone that is a little higher in the target."""

import numpy as np
from numpy.typing import NDArray

from runner.signals import at_level, carrier, rove, to_ears


def frequency_difference(
    *,
    frames: int,
    rate_hz: int,
    is_target: bool,
    level: float,
    rng: np.random.RandomState,
    frequency_hz: float,
    level_db_spl: float,
    rove_db: float = 3,
    ear: str = "both",
    ramp_s: float = 0.02,
) -> NDArray:
    """`level` is the rise in frequency, in per cent. The rove hides any slope of the ear or the earphone."""
    sound = carrier(frames, rate_hz, frequency_hz * (1 + is_target * level / 100), 0, rng)
    return to_ears(at_level(sound, level_db_spl + rove(rove_db, rng), round(ramp_s * rate_hz)), ear)
