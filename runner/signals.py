"""Building blocks for stimuli."""

import functools

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibration import pascals


@functools.lru_cache(maxsize=8)
def envelope(frames: int, ramp_frames: int) -> NDArray:
    """Ones, with raised-cosine ramps that start and end at exactly zero."""
    if not 0 < 2 * ramp_frames <= frames:
        raise ValueError("the ramps must be longer than zero, and fit into the sound")
    ramp = np.sin(np.pi / 2 * np.arange(ramp_frames) / ramp_frames) ** 2
    shape = np.concatenate([ramp, np.ones(frames - 2 * ramp_frames), ramp[::-1]]).astype(np.float32)
    shape.flags.writeable = False
    return shape


def tone(frames: int, rate_hz: int, frequency_hz: float, phase: ArrayLike = 0.0) -> NDArray:
    """A sine with an RMS of 1. A column of phases, in radians, gives one row for each."""
    if not 0 < frequency_hz < rate_hz / 2:
        raise ValueError(
            f"a tone's frequency must lie between 0 and {rate_hz / 2:g} Hz, not at {frequency_hz:g}"
        )
    cycles = np.arange(frames) * (frequency_hz / rate_hz)
    # Whole cycles are dropped in double precision, so that the quick single-precision sine is exact enough.
    angle = (2 * np.pi * (cycles - np.floor(cycles)) + phase).astype(np.float32)
    return np.float32(np.sqrt(2)) * np.sin(angle)


def band_spectra(
    count: int, frames: int, rate_hz: int, low_hz: float, high_hz: float, rng: np.random.RandomState
) -> NDArray:
    """The spectra of `band_noises`, for `from_spectrum`."""
    if not 0 <= low_hz < high_hz < rate_hz / 2:
        raise ValueError(
            f"the noise band, {low_hz:g} to {high_hz:g} Hz, must lie within 0 to {rate_hz / 2:g} Hz"
        )
    low, high = low_hz * frames / rate_hz, high_hz * frames / rate_hz
    bins = np.arange(max(round(low), 1), min(round(high), (frames - 1) // 2) + 1)
    # A bin on the band's edge gets the share that lies inside, so the bandwidth is exact.
    share = np.clip(np.minimum(bins + 0.5, high) - np.maximum(bins - 0.5, low), 0, 1)
    real, imaginary = rng.standard_normal((2, count, len(bins)))
    spectrum = np.zeros((count, frames // 2 + 1), np.complex64)
    spectrum[:, bins] = (real + 1j * imaginary) * np.sqrt(share / share.sum()) / 2
    return spectrum


def from_spectrum(spectrum: NDArray, frames: int) -> NDArray:
    # With norm="forward", NumPy would work in double precision, and take four times as long.
    sound = np.fft.irfft(spectrum, frames)
    sound *= frames
    return sound


def band_noises(
    count: int, frames: int, rate_hz: int, low_hz: float, high_hz: float, rng: np.random.RandomState
) -> NDArray:
    """(count, frames) independent Gaussian noises, flat within the band, with an expected RMS of 1."""
    return from_spectrum(band_spectra(count, frames, rate_hz, low_hz, high_hz, rng), frames)


def carrier_spectrum(
    frames: int, rate_hz: int, centre_hz: float, bandwidth_hz: float, rng: np.random.RandomState
) -> NDArray:
    half_hz = bandwidth_hz / 2
    return band_spectra(1, frames, rate_hz, centre_hz - half_hz, centre_hz + half_hz, rng)[0]


def carrier(
    frames: int, rate_hz: int, centre_hz: float, bandwidth_hz: float, rng: np.random.RandomState
) -> NDArray:
    """A band of noise, or a tone in random phase if it has no width."""
    if bandwidth_hz == 0:
        return tone(frames, rate_hz, centre_hz, rng.uniform(0, 2 * np.pi))
    return from_spectrum(carrier_spectrum(frames, rate_hz, centre_hz, bandwidth_hz, rng), frames)


def at_level(sound: NDArray, level_db_spl: float, ramp_frames: int) -> NDArray:
    """Ramped along its last axis, with exactly the energy that a steady sound of that level then has."""
    shape = envelope(sound.shape[-1], ramp_frames)
    ramped = sound * shape
    power = np.mean(ramped**2, axis=-1, keepdims=True) / np.mean(shape**2)
    return ramped * (pascals(level_db_spl) / np.sqrt(power))


def rove(range_db: float, rng: np.random.RandomState) -> float:
    """A random change of level within ± that range, so that loudness tells nothing."""
    return rng.uniform(-range_db, range_db)


def to_ears(sound: NDArray, ear: str = "both") -> NDArray:
    """(frames, 2), from one channel."""
    if ear not in ("left", "right", "both"):
        raise ValueError(f"'ear' must be left, right or both, not '{ear}'")
    ears = np.zeros((len(sound), 2), np.float32)
    for channel, side in enumerate(("left", "right")):
        if ear in (side, "both"):
            ears[:, channel] = sound
    return ears
