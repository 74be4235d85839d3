"""The tone of an audiogram."""

import numpy as np
from numpy.typing import NDArray

from calibration import pascals
from runner.signals import envelope, to_ears, tone


def pure_tone(
    *,
    frames: int,
    rate_hz: int,
    is_target: bool,
    level: float,
    zero_hl_db_spl: float,
    frequency_hz: float,
    ear: str,
    pulses: int = 1,
    ramp_s: float = 0.035,
) -> NDArray:
    """`level` is in dB HL. Pulses, which help to tell the tone from a tinnitus, are as long as their gaps."""
    length = frames // (2 * pulses - 1)
    pulse = envelope(length, round(ramp_s * rate_hz)) * tone(length, rate_hz, frequency_hz)
    sound = np.zeros(frames, np.float32)
    for start in range(0, 2 * pulses * length, 2 * length):
        sound[start : start + length] = is_target * pascals(level + zero_hl_db_spl) * pulse
    return to_ears(sound, ear)
