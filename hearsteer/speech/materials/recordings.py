"""Reads a folder of recorded sentences, whose file names say which words they hold."""

import re
import statistics
import unicodedata
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hearsteer.io.tables import read_table
from hearsteer.speech.materials.sound import at_stored_level, resample
from runner.errors import InputError
from runner.progress import progress
from runner.study.audio_file import read_mono

SOUND_FILES = {".wav", ".flac"}
MOST_SENTENCES = 2_000
MOST_SPEECH_S = 3_600
MOST_SENTENCE_S = 15
MOST_WORDS = 500
MOST_OFFSET_SHARE = 0.02  # of a recording's power, which is 0.1 dB of its level
LOWEST_RATE_HZ = 16_000
NUMBER_COLUMNS = ("index", "digit", "no", "nr", "#")

Words = tuple[tuple[str, ...], ...]  # per slot


def read_sentences(folder: Path) -> tuple[Words, NDArray, tuple[NDArray, ...], int]:
    """The words, each sentence's places among them, the sounds at the stored level, and their rate."""
    paths = sound_files(folder)
    if not 2 <= len(paths) <= MOST_SENTENCES:
        raise InputError(
            f"{folder} needs 2 to {MOST_SENTENCES:,} sentences as WAV or FLAC files, and has {len(paths)}."
        )
    words, labels = _vocabulary(paths, folder)
    order = np.lexsort(labels.T[::-1])  # so that results do not depend on how the files are named
    paths, labels = [paths[index] for index in order], labels[order]
    sounds, rates_hz, total_s = [], [], 0.0
    for path in progress(paths, label="Sentences"):
        sound, rate_hz = read_sound(path, 0.1, MOST_SENTENCE_S)
        sounds.append(sound)
        rates_hz.append(rate_hz)
        if (total_s := total_s + len(sound) / rate_hz) > MOST_SPEECH_S:
            raise InputError(
                f"{folder} holds more than the limit of {MOST_SPEECH_S // 60} minutes of speech."
            )
    rate_hz = max(rates_hz)
    sounds = [resample(sound, rate, rate_hz) for sound, rate in zip(sounds, rates_hz, strict=True)]
    return words, labels, tuple(at_stored_level(sounds)), rate_hz


def sound_files(folder: Path) -> list[Path]:
    paths = sorted(folder.glob("*"), key=str)  # Windows would ignore letter case
    return [path for path in paths if path.suffix.lower() in SOUND_FILES and not path.name.startswith(".")]


def read_sound(path: Path, least_s: float, most_s: float) -> tuple[NDArray, int]:
    sound, rate_hz = read_mono(path, most_s)
    if len(sound) < least_s * rate_hz:
        raise InputError(f"{path} lasts {len(sound) / rate_hz:.3g} s. Give {least_s} s or more.")
    if rate_hz < LOWEST_RATE_HZ:
        raise InputError(
            f"{path} is sampled at {rate_hz} Hz. Speech material needs {LOWEST_RATE_HZ} or more."
        )
    if not np.ptp(sound):
        raise InputError(f"{path} holds nothing but a DC offset.")
    # No earphone plays an offset. A harmless one is left, since stored databases cite the samples' hash.
    if sound.mean() ** 2 > MOST_OFFSET_SHARE * np.mean(sound**2):
        sound = sound - sound.mean()
    return sound, rate_hz


def _vocabulary(paths: list[Path], folder: Path) -> tuple[Words, NDArray]:
    names = [_name_parts(path) for path in paths]
    slots = statistics.mode(map(len, names))
    for path, name in zip(paths, names, strict=True):
        if len(name) != slots:
            raise InputError(
                f"{path} does not name {slots} words. Name each sentence like 08231.wav, 0_8_2_13_1.wav or "
                "Peter_sees_eight_old_chairs.wav, and put noises into a folder 'noises'."
            )
    tables = [
        path for path in sorted(folder.iterdir()) if path.name.casefold() in ("words.csv", "words.xlsx")
    ]
    if tables:
        words, numbers = _word_table(tables[0], slots)
        numbered = all(part.isdecimal() for name in names for part in name)
        places = [
            {numbers[at] if numbered else _key(word): at for at, word in enumerate(slot)} for slot in words
        ]
    else:
        spellings = [{_key(part): part for part in column} for column in zip(*names, strict=True)]
        words = tuple(tuple(slot[key] for key in sorted(slot, key=_natural)) for slot in spellings)
        places = [{_key(word): at for at, word in enumerate(slot)} for slot in words]
    for path, name in zip(paths, names, strict=True):
        for slot, (part, known) in enumerate(zip(name, places, strict=True), 1):
            if _key(part) not in known:
                raise InputError(f"{path}: column {slot} of {tables[0].name} has no word '{part}'.")
    labels = np.array(
        [[known[_key(part)] for part, known in zip(name, places, strict=True)] for name in names]
    )
    # A word that no sentence holds can be neither trained nor heard.
    used = [np.unique(column, return_inverse=True) for column in labels.T]
    words = tuple(tuple(slot[at] for at in kept) for slot, (kept, _) in zip(words, used, strict=True))
    if sum(map(len, words)) > MOST_WORDS:
        raise InputError(f"{folder} has more than the limit of {MOST_WORDS} different words.")
    if np.mean([1 / len(slot) for slot in words]) > 0.5:
        raise InputError(f"{folder} has too few words per slot: guessing alone gets more than half right.")
    return words, np.stack([inverse for _, inverse in used], axis=1).astype(np.int32)


def _word_table(path: Path, slots: int) -> tuple[Words, list[str]]:
    """Each slot's words, and each row's number: from a column of them, or else counted from 0."""
    table = read_table(path)
    counting = [name for name in table.columns if name.casefold().rstrip(".") in NUMBER_COLUMNS]
    numbers = table.numbers(counting[0]).tolist() if counting else list(range(len(table.rows)))
    if len(set(numbers)) < len(numbers):
        raise InputError(f"{path}: the column '{counting[0]}' gives two rows the same number.")
    columns = [name for name in table.columns if name and name not in counting]
    if len(columns) != slots:
        raise InputError(
            f"{path} has {len(columns)} columns of words ({', '.join(columns)}), but a sentence has {slots}."
        )
    words = tuple(tuple(table.texts(name)) for name in columns)
    for name, slot in zip(columns, words, strict=True):
        keys = [_key(word) for word in slot if word]
        if "" in slot[: len(keys)]:
            raise table.error(slot.index(""), name, "it is empty, but later rows have words")
        if len(set(keys)) < len(keys):
            raise InputError(f"{path}: the column '{name}' holds a word twice.")
    return tuple(tuple(filter(None, slot)) for slot in words), [f"{number:g}" for number in numbers]


def _name_parts(path: Path) -> list[str]:
    stem = unicodedata.normalize("NFC", path.stem)
    return list(stem) if stem.isdecimal() else re.split(r"[\s_-]+", stem.strip())


def _key(part: str) -> str:
    return (part.lstrip("0") or "0") if part.isdecimal() else unicodedata.normalize("NFC", part).casefold()


def _natural(key: str) -> tuple[int, str]:
    return (int(key) if key.isdecimal() else -1), key
