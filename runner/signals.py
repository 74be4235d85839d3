"""Building blocks for stimuli."""

import functools

import numpy as np
from numpy.typing import NDArray


@functools.lru_cache(maxsize=8)
def envelope(frames: int, ramp_frames: int) -> NDArray:
    """Ones, with raised-cosine ramps that start and end at exactly zero."""
    if not 0 < 2 * ramp_frames <= frames:
        raise ValueError("the ramps must be longer than zero, and fit into the sound")
    ramp = np.sin(np.pi / 2 * np.arange(ramp_frames) / ramp_frames) ** 2
    shape = np.concatenate([ramp, np.ones(frames - 2 * ramp_frames), ramp[::-1]])
    shape.flags.writeable = False
    return shape


def band_noises(
    count: int, frames: int, rate_hz: int, low_hz: float, high_hz: float, rng: np.random.RandomState
) -> NDArray:
    """(count, frames) independent Gaussian noises, flat within the band, with an expected RMS of 1."""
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
    return np.fft.irfft(spectrum, frames, norm="forward")
