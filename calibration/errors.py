class CalibrationError(Exception):
    """The calibration is missing or unfit. The message tells the user why, and what to do."""


class UnsafeSound(CalibrationError):
    """The gate refused a sound, and none of it was played."""


class TooLoud(UnsafeSound):
    """The sound is over a cap, or would clip. A quieter one may pass."""


class DoseReached(UnsafeSound):
    """The sound would take the listener over the day's dose."""
