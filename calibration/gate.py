"""The one way from a stimulus to samples. Outputs accept only what it hands out."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calibration.errors import UnsafeSound
from calibration.levels import db_spl, pascals, short_term_db_spl
from calibration.settings import Calibration

# An average hides a click, so single samples are limited too.
PEAK_OVER_CAP_DB = 12.0


@dataclass(frozen=True)
class SafeSound:
    samples: NDArray[np.float32]  # (frames, 2), read-only
    short_term_db_spl: float
    peak_db_spl: float


class Gate:
    def __init__(self, calibration: Calibration) -> None:
        self.calibration = calibration
        self.full_scale_pa = math.sqrt(2) * pascals(calibration.full_scale_sine_db_spl)

    def admit(self, sound_pa: NDArray) -> SafeSound:
        """Calibrate a (frames, 2) sound, or refuse it. Nothing is ever limited or scaled down."""
        if sound_pa.ndim != 2 or sound_pa.shape[1] != 2 or not len(sound_pa):
            raise UnsafeSound(f"A sound needs the shape (frames, 2), not {sound_pa.shape}.")
        peak_pa = float(np.maximum(sound_pa.max(), -sound_pa.min()))
        if not math.isfinite(peak_pa):
            raise UnsafeSound("The sound holds samples that are not finite (NaN or infinity).")

        cap, level, peak = self.calibration.cap_db_spl, short_term_db_spl(sound_pa), db_spl(peak_pa)
        if level > cap:
            raise UnsafeSound(
                f"The sound reaches {level:.1f} dB SPL, over the booth's cap of {cap:g} dB SPL. "
                "Lower the study's levels."
            )
        if peak > cap + PEAK_OVER_CAP_DB:
            raise UnsafeSound(
                f"The sound peaks at {peak:.1f} dB SPL, more than {PEAK_OVER_CAP_DB:g} dB over the booth's "
                f"cap of {cap:g} dB SPL. Lower the study's levels, or remove the click."
            )

        samples = np.empty(sound_pa.shape, np.float32)
        np.divide(sound_pa, self.full_scale_pa, out=samples)
        # Judged after rounding to float32: a sample of exactly 1 wraps round on some converters.
        if np.float32(peak_pa / self.full_scale_pa) >= 1:
            raise UnsafeSound(
                f"The sound would clip: it peaks {peak - db_spl(self.full_scale_pa):.1f} dB over "
                "full scale. Lower the study's levels, or turn the amplifier up and calibrate again."
            )
        samples.flags.writeable = False
        return SafeSound(samples, level, peak)
