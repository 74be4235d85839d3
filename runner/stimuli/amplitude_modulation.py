"""A noise or tone whose amplitude is modulated in the target."""

import numpy as np
from numpy.typing import NDArray

from runner.signals import at_level, carrier, to_ears, tone


def amplitude_modulation(
    *,
    frames: int,
    rate_hz: int,
    is_target: bool,
    level: float,
    rng: np.random.RandomState,
    centre_hz: float,
    bandwidth_hz: float,
    modulation_hz: float,
    level_db_spl: float,
    ear: str = "both",
    ramp_s: float = 0.02,
) -> NDArray:
    """`level` is 20·log10 of the modulation depth. Every interval has the same energy."""
    if level > 0:
        raise ValueError(f"a modulation cannot be deeper than 0 dB, so not {level:g}")
    sound = carrier(frames, rate_hz, centre_hz, bandwidth_hz, rng)
    if is_target:
        sound *= 1 + 10 ** (level / 20) / 2**0.5 * tone(
            frames, rate_hz, modulation_hz, rng.uniform(0, 2 * np.pi)
        )
    return to_ears(at_level(sound, level_db_spl, round(ramp_s * rate_hz)), ear)
