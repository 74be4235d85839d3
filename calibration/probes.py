"""Test sounds, and what a recording of them says. Levels of recordings are in dB re a full-scale sine."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibration.levels import RATE_HZ, pascals

RAMP_FRAMES = round(0.05 * RATE_HZ)
TONES_PER_OCTAVE = 24
CLOSEST_TONES_HZ = 2.8  # a Hann window of two seconds still tells them apart
CLOCK_TOLERANCE = 3e-4  # a microphone on another card has another crystal
POLARITY_HZ = 400.0


def tones(
    frequencies_hz: ArrayLike, level_db_spl: float, duration_s: float, ears: ArrayLike = (1, 1)
) -> NDArray:
    """Equal tones with that level in sum. `ears` is a factor for the left and the right."""
    frequencies = np.atleast_1d(frequencies_hz)
    times_s = np.arange(round(duration_s * RATE_HZ)) / RATE_HZ
    # Scattered phases keep the peak low. They are fixed, so that every measurement is the same.
    phases = np.random.RandomState(0).uniform(0, 2 * np.pi, len(frequencies))
    wave = np.zeros(len(times_s))
    for frequency_hz, phase in zip(frequencies, phases, strict=True):
        wave += np.sin(2 * np.pi * frequency_hz * times_s + phase)
    ramp = np.sin(np.pi / 2 * np.arange(RAMP_FRAMES) / RAMP_FRAMES) ** 2
    wave[:RAMP_FRAMES] *= ramp
    wave[-RAMP_FRAMES:] *= ramp[::-1]
    return np.outer(wave * pascals(level_db_spl) * np.sqrt(2 / len(frequencies)), np.asarray(ears))


def only(ear: int) -> tuple[int, int]:
    return (1 - ear, ear)


def dense_frequencies(low_hz: float, high_hz: float) -> NDArray:
    found = [high_hz]
    while (lower := min(found[-1] / 2 ** (1 / TONES_PER_OCTAVE), found[-1] - CLOSEST_TONES_HZ)) > low_hz:
        found.append(lower)
    return np.round([low_hz, *found[-2::-1]] if len(found) > 1 else [low_hz, high_hz], 2)


def power_spectrum(recording: NDArray) -> NDArray:
    """Under a Hann window. The bins of a full-scale sine sum to 1."""
    window = np.hanning(len(recording))
    return np.abs(np.fft.rfft(recording * window)) ** 2 * 4 / (len(window) * np.sum(window**2))


def tone_levels_db(recording: NDArray, frequencies_hz: ArrayLike) -> NDArray:
    """The level within a few bins of each frequency."""
    power = power_spectrum(recording)
    centres = np.atleast_1d(frequencies_hz) * len(recording) / RATE_HZ
    bins = np.arange(len(power))
    sums = [power[np.abs(bins - centre) <= 2.5 + CLOCK_TOLERANCE * centre].sum() for centre in centres]
    return 10 * np.log10(np.maximum(sums, 1e-30))


def total_db(levels_db: ArrayLike) -> float:
    return float(10 * np.log10(np.sum(10 ** (np.asarray(levels_db) / 10))))


def strongest_tone(recording: NDArray) -> tuple[float, float]:
    """Its level, and its share of all the recording's power."""
    recording = recording - recording.mean()
    peak = np.abs(np.fft.rfft(recording * np.hanning(len(recording)))).argmax()
    (level_db,) = tone_levels_db(recording, peak * RATE_HZ / len(recording))
    return float(level_db), float(10 ** (level_db / 10) / max(2 * np.mean(recording**2), 1e-20))


def lopsidedness(recording: NDArray) -> complex:
    """Of a tone at POLARITY_HZ with its octave. Delay leaves it as it is, and reversed wires negate it."""
    turns = np.exp(-2j * np.pi * POLARITY_HZ * np.arange(len(recording)) / RATE_HZ)
    windowed = recording * np.hanning(len(recording))
    return complex(np.sum(windowed * turns**2) * np.conj(np.sum(windowed * turns)) ** 2)


def find_sound(recording: NDArray, sound: NDArray) -> tuple[int, float]:
    """The frame where the sound begins in the recording, and how alike the two are there, from 0 to 1."""
    size = len(recording) + len(sound)
    match = np.abs(np.fft.irfft(np.fft.rfft(recording, size) * np.conj(np.fft.rfft(sound, size)), size))
    start = int(match[: len(recording)].argmax())
    norms = np.linalg.norm(recording[start : start + len(sound)]) * np.linalg.norm(sound)
    return start, float(match[start] / norms) if norms else 0.0
