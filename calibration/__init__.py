"""From sound pressure to samples, and the one safety gate before output."""

from calibration.errors import CalibrationError, UnsafeSound
from calibration.gate import Gate, SafeSound
from calibration.levels import RATE_HZ, pascals
from calibration.settings import Calibration, load_calibration, save_calibration

__all__ = [
    "RATE_HZ",
    "Calibration",
    "CalibrationError",
    "Gate",
    "SafeSound",
    "UnsafeSound",
    "load_calibration",
    "pascals",
    "save_calibration",
]
