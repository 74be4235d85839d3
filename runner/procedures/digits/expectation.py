"""What an audiogram says of digits in noise. These rules of thumb place levels, and enter no estimate."""

import numpy as np

from runner.audiogram import EARS, Audiogram, other_ear
from runner.inference.plomp_curve import NORMAL_QUIET_DB_SPL, plomp_db_spl

SPEECH_HZ = (500, 1000, 2000, 4000)
NO_RESPONSE_DB_HL = 120
NOISE_OVER_LOSS_DB = 35  # dB SPL over dB HL, so that the noise limits the listener and not their threshold
DISTORTION_PER_DB = 0.12
ANTIPHASIC_GAIN_DB, NO_GAIN_DB_HL = 6, 70  # the gain shrinks with the poorer ear's loss
LEAST_CROSSING_DB = 40  # what speech loses on its way round the head
SAFE_DIFFERENCE_DB = LEAST_CROSSING_DB - 10  # between the ears' SRTs in quiet


def thresholds_db_hl(audiogram: Audiogram | None, ear: str) -> np.ndarray | None:
    """At SPEECH_HZ. None if the ear has no threshold in their range."""
    points = sorted(
        (point.frequency_hz, NO_RESPONSE_DB_HL if point.no_response else point.level_db_hl)
        for point in (audiogram.points if audiogram else ())
        if point.ear == ear
    )
    if not any(SPEECH_HZ[0] <= hz <= SPEECH_HZ[-1] for hz, _ in points):
        return None
    frequencies_hz, levels_db_hl = np.transpose(points)
    return np.interp(np.log(SPEECH_HZ), np.log(frequencies_hz), levels_db_hl)


def _heard_with(audiogram: Audiogram | None, presentation: str) -> list[np.ndarray]:
    """The ears that it is played to, the better first. Empty if one is unknown, since it may be normal."""
    ears = [thresholds_db_hl(audiogram, ear) for ear in ([presentation] if presentation in EARS else EARS)]
    known = [ear for ear in ears if ear is not None]
    return sorted(known, key=np.mean) if len(known) == len(ears) else []


def audible_noise_db_spl(audiogram: Audiogram | None, presentation: str) -> float | None:
    """By the mean threshold from 0.5 to 2 kHz, in steps of 5 dB."""
    ears = _heard_with(audiogram, presentation)
    return 5.0 * round((min(ear[:3].mean() for ear in ears) + NOISE_OVER_LOSS_DB) / 5) if ears else None


def in_quiet_db_spl(audiogram: Audiogram | None, presentation: str) -> float:
    """The SRT without noise, from the two best thresholds up to 2 kHz (Fletcher 1950)."""
    ears = _heard_with(audiogram, presentation)
    return NORMAL_QUIET_DB_SPL + min((float(np.sort(ear[:3])[:2].mean()) for ear in ears), default=0)


def in_loud_noise_db(audiogram: Audiogram | None, presentation: str, normal_snr_db: float) -> float:
    """The SRT in dB SNR where audibility does not limit it."""
    losses_db = [max(float(ear.mean()), 0) for ear in _heard_with(audiogram, presentation)] or [0]
    snr_db = normal_snr_db + DISTORTION_PER_DB * losses_db[0]
    if presentation == "antiphasic":
        snr_db -= ANTIPHASIC_GAIN_DB * max(1 - losses_db[-1] / NO_GAIN_DB_HL, 0)
    return snr_db


def expected_snr_db(
    audiogram: Audiogram | None, presentation: str, noise_db_spl: float, normal_snr_db: float
) -> float:
    in_noise_db_spl = noise_db_spl + in_loud_noise_db(audiogram, presentation, normal_snr_db)
    return float(plomp_db_spl(in_quiet_db_spl(audiogram, presentation), in_noise_db_spl, 1)) - noise_db_spl


def may_cross(audiogram: Audiogram | None, presentation: str) -> bool:
    """Whether speech in one ear may be understood better with the other."""
    if presentation not in EARS or audiogram is None:
        return False
    own, other = (in_quiet_db_spl(audiogram, ear) for ear in (presentation, other_ear(presentation)))
    return own - other > SAFE_DIFFERENCE_DB


def may_cross_unknown(audiogram: Audiogram | None, presentation: str, srt_db_spl: float) -> bool:
    """Whether the other ear has no audiogram, and would have understood that speech if it is normal."""
    if presentation not in EARS or thresholds_db_hl(audiogram, other_ear(presentation)) is not None:
        return False
    return srt_db_spl >= NORMAL_QUIET_DB_SPL + LEAST_CROSSING_DB
