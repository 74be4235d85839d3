class CalibrationError(Exception):
    """The calibration is missing or unfit. The message tells the user why, and what to do."""


class UnsafeSound(CalibrationError):
    """The gate refused a sound, and none of it was played."""
