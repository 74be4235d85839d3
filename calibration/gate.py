"""The one way from a stimulus to samples. Outputs accept only what it hands out."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calibration.channels import TRIGGER, UNPROVEN_TRIGGER
from calibration.equaliser import Equaliser
from calibration.errors import CalibrationError, DoseReached, TooLoud, UnsafeSound
from calibration.levels import RATE_HZ, WINDOW_FRAMES, Load, db_spl, pascals, short_term_db_spl
from calibration.settings import Calibration

# An average hides a click, so single samples are limited too.
PEAK_OVER_CAP_DB = 12.0
WORKING_DAY_S = 8 * 3600
MOST_SHARE_OUTSIDE = 0.1
# The least RMS, of full scale, that keeps its level. PortAudio cuts towards zero at 16 bits, which costs
# a sound of 10 steps a third of a decibel. No converter is trusted beyond 24 bits.
FLOOR_16_BITS, FLOOR_24_BITS = 10 * 2.0**-15, 2 * 2.0**-23


@dataclass(frozen=True)
class SafeSound:
    """A sound that has passed the gate, which is all that an output is ever given.

    Attributes
    ----------
    samples : ndarray
        Shaped (frames, 2), at 48 kHz, between -1 and 1 of the calibrated device's full scale. Read-only.
        A sound with named channels has a column for each of the calibration's outputs.
    short_term_db_spl, peak_db_spl : float
        The level of its loudest 125 ms, and of its highest sample.

    Examples
    --------
    >>> def duration_s(sound: hearsteer.SafeSound) -> float:
    ...     return len(sound.samples) / 48_000
    """

    samples: NDArray[np.float32]
    short_term_db_spl: float
    peak_db_spl: float
    exposure_pa2s: float = 0.0  # in the ear that gets more
    lead_s: float = 0.0  # the equaliser's ringing, which comes before the stimulus's first frame
    load: Load | None = None  # its own, without a background


class Gate:
    """`cap_db_spl` can only lower the booth's cap. `dose_pa2s` is what the listener has had today."""

    def __init__(
        self, calibration: Calibration, cap_db_spl: float | None = None, dose_pa2s: float = 0.0
    ) -> None:
        self.calibration = calibration
        self.cap_db_spl = _lowest(calibration.cap_db_spl, cap_db_spl)
        self.dose_pa2s = dose_pa2s
        self.may_trigger = True  # False while nothing shows that the trigger reaches no ear
        self.most_dose_pa2s = pascals(calibration.daily_dose_db_spl) ** 2 * WORKING_DAY_S
        self._equaliser = Equaliser(calibration.response) if calibration.response else None
        self._equalisers: dict[str, Equaliser] = {}  # of the named channels

    @property
    def dose(self) -> float:
        """The share of the day's dose that is used up."""
        return self.dose_pa2s / self.most_dose_pa2s

    def cap_for(self, study_cap_db_spl: float | None) -> float:
        return _lowest(self.cap_db_spl, study_cap_db_spl)

    def admit(
        self,
        sound_pa: NDArray,
        cap_db_spl: float | None = None,
        channels: Mapping[str, NDArray] | None = None,
        background: SafeSound | None = None,
    ) -> SafeSound:
        """Calibrate a (frames, 2) sound, or refuse it. Nothing is ever limited or scaled down.

        What plays in named `channels` counts in both ears. It is judged in sum with the ears' own sound and
        the `background`, as if all were in phase at their loudest, so the verdict holds whenever it starts.
        """
        _check_stereo(sound_pa)
        with np.errstate(over="ignore", invalid="ignore"):  # an overflow fails the tests that follow
            samples, pressure_pa = self._calibrate(sound_pa)
            own = Load.of(pressure_pa, samples)
            lead_frames = self._equaliser.lead_frames if self._equaliser else 0
            if channels:
                samples, lead_frames, own = self._with_channels(samples, lead_frames, own, channels)
        total = own.plus(background.load) if background and background.load else own
        return self._judged(samples, own, total, cap_db_spl, lead_frames)

    def admit_loop(self, loop_pa: NDArray, cap_db_spl: float | None = None) -> SafeSound:
        """The same for a sound that repeats without a gap. Its exposure is that of one round."""
        _check_stereo(loop_pa)
        with np.errstate(over="ignore", invalid="ignore"):
            samples, pressure_pa = (
                self._equaliser.apply_to_loop(loop_pa) if self._equaliser else self._calibrate(loop_pa)
            )
            load = Load.of(np.concatenate([pressure_pa, pressure_pa[:WINDOW_FRAMES]]), samples)
        load = load._replace(exposure_pa2s=load.exposure_pa2s * len(samples) / (len(samples) + WINDOW_FRAMES))
        return self._judged(samples, load, load, cap_db_spl, 0)

    def check_dose(self, exposure_pa2s: float) -> None:
        """Refuse that much more."""
        if self.dose_pa2s + exposure_pa2s > self.most_dose_pa2s:
            raise DoseReached(
                f"The listener has had the day's dose of sound ({self.calibration.daily_dose_db_spl:g} "
                "dB SPL for 8 hours). Go on tomorrow."
            )

    def _judged(
        self, samples: NDArray[np.float32], own: Load, total: Load, cap_db_spl: float | None, lead_frames: int
    ) -> SafeSound:
        cap = self.cap_for(cap_db_spl)
        _check_under(
            total, cap, f"the {'booth' if cap == self.calibration.cap_db_spl else 'study or listener'}'s cap"
        )
        exposure_pa2s = float(own.exposure_pa2s.max())
        self.check_dose(exposure_pa2s)
        samples.flags.writeable = False
        return SafeSound(
            samples, total.level_db_spl, total.peak_db_spl, exposure_pa2s, lead_frames / RATE_HZ, own
        )

    def _with_channels(
        self, ears: NDArray, lead_frames: int, load: Load, channels: Mapping[str, NDArray]
    ) -> tuple[NDArray[np.float32], int, Load]:
        """The samples of all outputs, how long they ring before the onset, and what then reaches the ears."""
        frames = len(ears) - 2 * lead_frames
        columns = {0: ears[:, 0], 1: ears[:, 1]}
        for name, signal in channels.items():
            channel = self.calibration.channel(name)
            if signal.shape != (frames,) or not np.isfinite(signal).all():
                raise UnsafeSound(f"The channel '{name}' needs {frames} finite samples, as the ears have.")
            if channel.pulse is not None:
                if not self.may_trigger:
                    raise UnsafeSound(UNPROVEN_TRIGGER)
                columns[channel.output - 1] = np.float32(channel.pulse) * (signal != 0)
                continue
            samples, pressure_pa = self._equaliser_of(name).apply(np.column_stack([signal, signal]))
            heard = Load.of(pressure_pa[:, :1], samples[:, :1])
            _check_under(heard, channel.cap_db_spl or 0.0, f"the '{name}' channel's cap")
            load = load.plus(heard._replace(highest_sample=np.zeros(1)))  # it shares no output with the ears
            columns[channel.output - 1] = samples[:, 0]
        wide = np.zeros((max(map(len, columns.values())), self.calibration.outputs), np.float32)
        for output, column in columns.items():
            wide[(len(wide) - len(column)) // 2 :][: len(column), output] = column
        return wide, (len(wide) - frames) // 2, load

    def _equaliser_of(self, name: str) -> Equaliser:
        if name not in self._equalisers:
            self._equalisers[name] = Equaliser(self.calibration.channel_response(name))
        return self._equalisers[name]

    def spend(self, sound: SafeSound) -> None:
        """Add a sound that is about to play to the dose."""
        self.dose_pa2s += sound.exposure_pa2s

    def check_faithful(self, sound_pa: NDArray, channel: str | None = None) -> None:
        """Refuse a sound that is safe, but that would not reach the ear as it is meant."""
        if channel == TRIGGER or not sound_pa.any():
            return
        equaliser = self._equaliser_of(channel) if channel else self._equaliser
        sound_pa = np.column_stack([sound_pa, sound_pa]) if channel else sound_pa
        if equaliser and (share := equaliser.share_outside(sound_pa)) > MOST_SHARE_OUTSIDE:
            low, *_, high = equaliser.response.frequencies_hz
            raise CalibrationError(
                f"{share:.0%} of the sound's energy lies outside the calibration, which covers "
                f"{low:g} to {high:g} Hz. Calibrate a wider range, or narrow the sound."
            )
        # A sound that is shorter than the meter's window is judged by its own length.
        samples, _ = equaliser.apply(sound_pa) if equaliser else self._calibrate(sound_pa)
        short_db = db_spl(_floor(self.calibration)) - short_term_db_spl(samples, len(sound_pa))
        if short_db > 0:
            raise CalibrationError(
                f"The sound is {short_db:.1f} dB too quiet for the device's resolution. Raise the study's "
                "lowest level, use a 24-bit device, or turn the amplifier down and calibrate again."
            )

    def _calibrate(self, sound_pa: NDArray) -> tuple[NDArray[np.float32], NDArray]:
        """The samples, and the pressure that they make."""
        if self._equaliser:
            return self._equaliser.apply(sound_pa)
        samples = np.empty(sound_pa.shape, np.float32)
        np.divide(sound_pa, math.sqrt(2) * pascals(self.calibration.full_scale_db_spl(1000, 0)), out=samples)
        return samples, sound_pa


def quietest_tone_db_spl(calibration: Calibration, frequency_hz: float) -> float:
    """The level of the quietest tone that the device resolves in both ears."""
    full_scale_db_spl = max(calibration.full_scale_db_spl(frequency_hz, ear) for ear in (0, 1))
    return full_scale_db_spl + 20 * math.log10(math.sqrt(2) * _floor(calibration))


def _floor(calibration: Calibration) -> float:
    hardware = calibration.hardware
    return FLOOR_16_BITS if hardware and "16" in hardware.sample_format else FLOOR_24_BITS


def _check_stereo(sound_pa: NDArray) -> None:
    if sound_pa.ndim != 2 or sound_pa.shape[1] != 2 or not len(sound_pa):
        raise UnsafeSound(f"A sound needs the shape (frames, 2), not {sound_pa.shape}.")
    if not np.isfinite(sound_pa).all():
        raise UnsafeSound("The sound holds samples that are not finite (NaN or infinity).")


def _check_under(load: Load, cap_db_spl: float, whose: str) -> None:
    if not load.level_db_spl <= cap_db_spl:
        over = "over" if round(load.level_db_spl, 1) != cap_db_spl else "just over"
        raise TooLoud(
            f"The sound reaches {load.level_db_spl:.1f} dB SPL, {over} {whose} of {cap_db_spl:g} dB SPL. "
            "Lower the study's levels."
        )
    if not load.peak_db_spl <= cap_db_spl + PEAK_OVER_CAP_DB:
        raise TooLoud(
            f"The sound peaks at {load.peak_db_spl:.1f} dB SPL, more than {PEAK_OVER_CAP_DB:g} dB over "
            f"{whose} of {cap_db_spl:g} dB SPL. Lower the study's levels, or remove the click."
        )
    # Judged after rounding to float32: a sample of exactly 1 wraps round on some converters.
    if not (highest := load.highest_sample.astype(np.float32).max()) < 1:
        raise TooLoud(
            f"The sound would clip: it peaks {20 * math.log10(highest):.1f} dB over "
            "full scale. Lower the study's levels, or turn the amplifier up and calibrate again."
        )


def _lowest(cap_db_spl: float, other_db_spl: float | None) -> float:
    return cap_db_spl if other_db_spl is None else min(cap_db_spl, other_db_spl)
