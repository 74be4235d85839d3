"""The one reader for a lab's sound files."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from runner.errors import InputError

HIGHEST_RATE_HZ = 192_000


def read_audio(path: Path, most_s: float) -> tuple[NDArray[np.float32], int]:
    """The samples as (frames, 1 or 2), and their rate."""
    import soundfile

    try:
        with soundfile.SoundFile(path) as file:
            rate_hz = file.samplerate
            if file.channels > 2:
                raise InputError(f"{path} has {file.channels} channels. Save it as mono or stereo.")
            if rate_hz > HIGHEST_RATE_HZ:
                raise InputError(f"{path} is sampled at {rate_hz} Hz. The limit is {HIGHEST_RATE_HZ}.")
            if file.frames > most_s * rate_hz:
                raise InputError(f"{path} lasts {file.frames / rate_hz:.4g} s. The limit is {most_s:.4g} s.")
            samples = file.read(file.frames, dtype="float32", always_2d=True)
    except soundfile.SoundFileError as error:
        raise InputError(f"{path} cannot be read as sound: {error}") from None
    if not (samples.any() and np.isfinite(samples).all()):
        raise InputError(f"{path} is silent, or holds samples that are not finite.")
    return samples, rate_hz


def read_mono(path: Path, most_s: float) -> tuple[NDArray[np.float32], int]:
    """The one sound of a file whose second channel, if it has one, is silent or the same."""
    samples, rate_hz = read_audio(path, most_s)
    sounding = [channel for channel in samples.T if channel.any()]
    if not np.allclose(sounding[-1], sounding[0], atol=1e-4):
        raise InputError(f"{path} has channels that differ. Save the one that you mean as a mono file.")
    return sounding[0], rate_hz
