"""Spoken digits, ours or from a lab's folder, and the noise that has their spectrum."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibration import RATE_HZ
from runner.errors import InputError
from runner.randomness import random_for
from runner.study.audio_file import read_mono
from runner.study.sound_files import EXAMPLES, SUFFIXES, SoundFile, resample

SETTING = "digits_from"
OURS = ("en", "de")
WORDS = {
    "en": ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"],
    "de": ["null", "eins", "zwei", "drei", "vier", "fünf", "sechs", "sieben", "acht", "neun"],
}
NOISE = "noise"
MOST_DIGIT_S, MOST_NOISE_S = 3, 120
LEAST_NOISE_S = 3
NOISE_FRAMES = 2**18  # 5.5 s, which repeat without a seam
SPECTRUM_FRAMES = 2048
SILENCE_DB = 45  # under a digit's loudest 10 ms. So much at either end is cut off
FADE_FRAMES = 240


def folder_of(source: str, folder: str | None) -> Path:
    if source in OURS:
        return EXAMPLES / f"digits-{source}"
    if folder is None:
        raise InputError(f"'{source}' holds a lab's own digits, which a log does not. Give --study FILE.")
    return Path(folder, source)


def read_digits(folder: Path, wanted: str = "") -> dict[str, SoundFile]:
    """By digit, and "noise". The digits keep their relative levels, and together have an RMS of 1."""
    paths = _files(folder)
    if missing := [digit for digit in wanted if digit not in paths]:
        raise InputError(
            f"{folder} has no file for the digit {missing[0]}, such as {missing[0]}.wav. Add it, or name "
            "the digits that there are in the task's 'drawn_from'."
        )
    digits = [name for name in sorted(paths) if name != NOISE]
    if len(digits) < 2:
        raise InputError(f"{folder} needs a sound file for each digit, named as in 0.wav to 9.wav.")
    hashes = {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in paths.items()}
    spoken = [trimmed(_mono(paths[digit], MOST_DIGIT_S)) for digit in digits]
    rms = np.sqrt(np.mean(np.concatenate(spoken) ** 2))
    if NOISE in paths:
        noise = _seamless(_mono(paths[NOISE], MOST_NOISE_S), paths[NOISE])
    else:
        noise = _shaped_noise(spoken)
        hashes[NOISE] = hashlib.sha256("".join(hashes[digit] for digit in digits).encode()).hexdigest()
    sounds = {digit: sound / rms for digit, sound in zip(digits, spoken, strict=True)}
    sounds[NOISE] = noise / noise.std()
    return {
        name: SoundFile(np.broadcast_to(sound.astype(np.float32)[:, None], (len(sound), 2)), hashes[name])
        for name, sound in sounds.items()
    }


def trimmed(sound: NDArray) -> NDArray:
    """Silence around a digit would count in its level, and so shift every SNR."""
    block = RATE_HZ // 100
    power = np.pad(sound, (0, -len(sound) % block)).reshape(-1, block).var(axis=1)
    sounding = np.flatnonzero(power >= power.max() * 10 ** (-SILENCE_DB / 10))
    cut = sound[sounding[0] * block : (sounding[-1] + 1) * block]
    from_an_end = np.minimum(np.arange(len(cut)), np.arange(len(cut))[::-1])
    return cut * np.minimum(from_an_end / FADE_FRAMES, 1)


def _files(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise InputError(f"{SETTING}: there is no folder {folder}. Give one, or {' or '.join(OURS)}.")
    by_word = {word: str(digit) for words in WORDS.values() for digit, word in enumerate(words)}
    by_word |= {"oh": "0", "fuenf": "5", NOISE: NOISE, "rauschen": NOISE}
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() not in SUFFIXES or path.name.startswith("."):
            continue
        parts = re.findall(r"[0-9]+|[^\W\d_]+", path.stem.casefold().replace("u\u0308", "ü"))
        names = {str(int(part)) if part.isdecimal() else by_word.get(part) for part in parts} - {None}
        name = str(names.pop()) if len(names) == 1 else ""
        if name not in by_word.values():
            raise InputError(f"{path} does not name one digit. Name the files 0.wav to 9.wav, and noise.wav.")
        if found.setdefault(name, path) != path:
            raise InputError(f"{found[name]} and {path.name} are both for '{name}'. Keep one of them.")
    return found


def _mono(path: Path, most_s: float) -> NDArray:
    recorded, rate_hz = read_mono(path, most_s)
    sound = recorded.astype(float)
    if len(sound) < 0.05 * rate_hz or not np.ptp(sound):
        raise InputError(f"{path} is too short for speech, or holds nothing but a DC offset.")
    sound -= sound.mean()
    return sound if rate_hz == RATE_HZ else resample(sound, rate_hz)


def _shaped_noise(spoken: Sequence[NDArray]) -> NDArray:
    joined = np.pad(np.concatenate(spoken), SPECTRUM_FRAMES)
    pieces = np.lib.stride_tricks.sliding_window_view(joined, SPECTRUM_FRAMES)[:: SPECTRUM_FRAMES // 4]
    power = np.mean(np.abs(np.fft.rfft(pieces * np.hanning(SPECTRUM_FRAMES))) ** 2, axis=0)
    shape = np.sqrt(np.interp(np.fft.rfftfreq(NOISE_FRAMES), np.fft.rfftfreq(SPECTRUM_FRAMES), power))
    phases = random_for(0, "noise for digits").uniform(0, 2 * np.pi, len(shape))
    return np.fft.irfft(shape * np.exp(1j * phases))


def _seamless(noise: NDArray, path: Path) -> NDArray:
    """Its end fades into its start, which also hides any ramps of the recording."""
    if len(noise) < LEAST_NOISE_S * RATE_HZ:
        raise InputError(f"{path} must last {LEAST_NOISE_S} s or more.")
    noise, fade = trimmed(noise)[RATE_HZ // 4 : -RATE_HZ // 4], RATE_HZ // 10
    if len(noise) < RATE_HZ:
        raise InputError(f"{path} is mostly silence.")
    rising = np.sin(np.pi / 2 * (np.arange(fade) + 0.5) / fade)
    return np.concatenate([noise[:fade] * rising + noise[-fade:] * rising[::-1], noise[fade:-fade]])
