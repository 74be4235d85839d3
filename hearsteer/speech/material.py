"""Speech material: matrix sentences and their noises, from a lab's folder or a synthesiser."""

import hashlib
import io
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import soundfile
from numpy.typing import NDArray

from hearsteer.files import write_whole
from hearsteer.speech import noises, synthesis
from hearsteer.speech.sound import at_stored_level, lengthen, power_spectrum, resample
from hearsteer.tables import read_table
from runner.errors import InputError, suggest

DEFAULT = "en"
QUIET = "quiet"
SOUND_FILES = {".wav", ".flac"}
MOST_SENTENCES = 2_000
MOST_SPEECH_S = 3_600
MOST_SENTENCE_S = 15
MOST_NOISE_S = 600
MOST_WORDS = 500
LOWEST_RATE_HZ = 16_000
CROSSFADE_S = 0.25
OCTAVE_EDGES_HZ = 88 * 2.0 ** np.arange(7)


class MaterialId(msgspec.Struct, frozen=True):
    """Tells materials apart by their sound, as a synthesiser's last bits differ between machines."""

    name: str
    synthetic: bool
    sentences: int
    duration_s: float
    octaves_db: tuple[float, ...]
    replaced_noises: tuple[str, ...] = ()  # hashes of the recordings that stand in for generated noises

    def matches(self, other: "MaterialId") -> bool:
        return (
            (self.sentences, self.replaced_noises) == (other.sentences, other.replaced_noises)
            and abs(self.duration_s - other.duration_s) <= 0.1
            and np.allclose(self.octaves_db, other.octaves_db, rtol=0, atol=0.05)
        )


@dataclass(frozen=True, eq=False)
class Material:
    """Together the sentences have 65 dB SPL, and so has each noise."""

    name: str
    folder: Path
    words: tuple[tuple[str, ...], ...]  # per slot
    labels: NDArray  # (sentences, slots): places in `words`
    sentences: tuple[NDArray, ...]
    rate_hz: int

    @cached_property
    def spectrum(self) -> tuple[NDArray, NDArray]:
        return power_spectrum(self.sentences, self.rate_hz)

    @cached_property
    def id(self) -> MaterialId:
        frequencies_hz, power = self.spectrum
        octaves = np.histogram(frequencies_hz, OCTAVE_EDGES_HZ, weights=power / power.sum())[0]
        return MaterialId(
            self.name,
            self.synthetic,
            len(self.sentences),
            round(sum(map(len, self.sentences)) / self.rate_hz, 2),
            tuple((10 * np.log10(octaves + 1e-12)).round(3).tolist()),
            tuple(
                f"{name}:{hashlib.sha256(path.read_bytes()).hexdigest()[:16]}"
                for name, path in self.own_noises.items()
                if name in noises.GENERATED
            ),
        )

    @property
    def source(self) -> str:
        """What `load_material` takes to find it again, on this machine or another."""
        named = self.name in synthesis.NAMES and self.folder.parent == synthesis.cache_folder()
        return self.name if named else str(self.folder)

    @property
    def synthetic(self) -> bool:
        return (self.folder / synthesis.MARKER).exists()

    @cached_property
    def sha256(self) -> str:
        digest = hashlib.sha256(self.labels.tobytes() + str(self.rate_hz).encode())
        for sentence in self.sentences:
            digest.update(sentence.data)
        return digest.hexdigest()

    @cached_property
    def own_noises(self) -> dict[str, Path]:
        return {path.stem.casefold(): path for path in _sound_files(self.folder / "noises")}

    def noise(self, name: str) -> NDArray:
        """At least a minute of one of its own noises, a generated one, or a sound file."""
        key = name.casefold()
        if key in self.own_noises:
            return self._recorded_noise(self.own_noises[key])
        if key in noises.GENERATED:
            return self._generated_noise(key)
        if Path(name).is_file():
            return self._recorded_noise(Path(name))
        known = dict.fromkeys([QUIET, *noises.GENERATED, *self.own_noises])
        raise InputError(f"'{name}' is neither a noise nor a sound file. {suggest(name, known)}")

    def _recorded_noise(self, path: Path) -> NDArray:
        sound, rate_hz = _read_sound(path, 1, MOST_NOISE_S)
        sound = resample(sound, rate_hz, self.rate_hz)
        longer = lengthen(sound, noises.DURATION_S * self.rate_hz, round(CROSSFADE_S * self.rate_hz))
        return at_stored_level([longer])[0]

    def _generated_noise(self, name: str) -> NDArray:
        path = synthesis.cache_folder() / "generated" / f"{self.sha256[:16]}-{name}-{noises.VERSION}.npy"
        if not path.exists():
            content = io.BytesIO()
            np.save(content, noises.generate(name, self.sentences, self.rate_hz))
            write_whole(path, content.getvalue())
        return np.load(path)


def load_material(source: Material | str | Path = DEFAULT) -> Material:
    """A synthetic corpus by name, a folder of recordings, or a Piper voice (.onnx, or its folder)."""
    if isinstance(source, Material):
        return source
    if isinstance(source, str) and source in synthesis.NAMES:
        return _read_folder(synthesis.named_corpus(source))
    path = Path(source)
    if not path.exists():
        raise InputError(
            f"'{source}' is neither a folder nor a synthetic material. "
            + suggest(str(source), synthesis.NAMES)
        )
    voices = [path] if path.suffix == ".onnx" else sorted(path.glob("*.onnx"))
    if len(voices) > 1:
        raise InputError(f"{path} holds {len(voices)} Piper voices. Name one of the .onnx files.")
    return _read_folder(synthesis.voice_corpus(voices[0]) if voices else path.resolve())


def write_noises(material: Material, folder: Path) -> None:
    """Each as a WAV file with the RMS that synthetic sentences are stored at."""
    for name in noises.GENERATED:
        noise, content = material.noise(name), io.BytesIO()
        soundfile.write(
            content, noise * (synthesis.STORED_RMS / noise.std()), material.rate_hz, "FLOAT", format="WAV"
        )
        write_whole(folder / f"{name}.wav", content.getvalue())


def _read_folder(folder: Path) -> Material:
    paths = _sound_files(folder)
    if not 2 <= len(paths) <= MOST_SENTENCES:
        raise InputError(
            f"{folder} needs 2 to {MOST_SENTENCES:,} sentences as WAV or FLAC files, and has {len(paths)}."
        )
    words, labels = _vocabulary(paths, folder)
    order = np.lexsort(labels.T[::-1])  # so that results do not depend on how the files are named
    paths, labels = [paths[index] for index in order], labels[order]
    sounds, total_s = [], 0.0
    for path in paths:
        sound, rate_hz = _read_sound(path, 0.1, MOST_SENTENCE_S)
        sounds.append((sound, rate_hz))
        if (total_s := total_s + len(sound) / rate_hz) > MOST_SPEECH_S:
            raise InputError(
                f"{folder} holds more than the limit of {MOST_SPEECH_S // 60} minutes of speech."
            )
    rate_hz = max(rate for _, rate in sounds)
    sentences = at_stored_level([resample(sound, rate, rate_hz) for sound, rate in sounds])
    return Material(folder.name, folder, words, labels, tuple(sentences), rate_hz)


def _sound_files(folder: Path) -> list[Path]:
    paths = sorted(folder.glob("*"))
    return [path for path in paths if path.suffix.lower() in SOUND_FILES and not path.name.startswith(".")]


def _read_sound(path: Path, least_s: float, most_s: float) -> tuple[NDArray, int]:
    try:
        with soundfile.SoundFile(path) as file:
            rate_hz = file.samplerate
            if not least_s <= file.frames / rate_hz <= most_s:
                raise InputError(f"{path} lasts {file.frames / rate_hz:.3g} s. Give {least_s} to {most_s} s.")
            channels = file.read(dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path} could not be read as sound: {error.error_string}") from None
    if rate_hz < LOWEST_RATE_HZ:
        raise InputError(
            f"{path} is sampled at {rate_hz} Hz. Speech material needs {LOWEST_RATE_HZ} or more."
        )
    sounding = [channel for channel in channels.T if channel.any()]
    if not sounding or not np.isfinite(channels).all():
        raise InputError(f"{path} is silent, or has samples that are not numbers.")
    if not all(np.allclose(channel, sounding[0], atol=1e-4) for channel in sounding[1:]):
        raise InputError(f"{path} has channels that differ. Save the one that you mean as a mono file.")
    return sounding[0], rate_hz


def _vocabulary(paths: list[Path], folder: Path) -> tuple[tuple[tuple[str, ...], ...], NDArray]:
    """Each slot's words, and each sentence's places among them."""
    names = [_name_parts(path) for path in paths]
    tables = [path for path in folder.iterdir() if path.name.casefold() in ("words.csv", "words.xlsx")]
    if tables:
        words = _word_table(tables[0])
        # Numbers count the table's rows from 0.
        numbered = all(part.isdecimal() for name in names for part in name)
        places = [{str(at) if numbered else _key(word): at for at, word in enumerate(slot)} for slot in words]
    else:
        spellings = [{_key(part): part for part in column} for column in zip(*names, strict=False)]
        words = tuple(tuple(slot[key] for key in sorted(slot, key=_natural)) for slot in spellings)
        places = [{_key(word): at for at, word in enumerate(slot)} for slot in words]
    slots = len(words) if tables else int(np.median(list(map(len, names))))
    for path, name in zip(paths, names, strict=True):
        if len(name) != slots:
            raise InputError(
                f"{path} does not name {slots} words. Name each sentence like 08231.wav, 0_8_2_13_1.wav or "
                "Peter_sees_eight_old_chairs.wav, and put noises into a folder 'noises'."
            )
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


def _word_table(path: Path) -> tuple[tuple[str, ...], ...]:
    table = read_table(path)
    columns = [name for name in table.columns if name and name.casefold() not in ("index", "digit", "no")]
    words = tuple(tuple(table.texts(name)) for name in columns)
    for name, slot in zip(columns, words, strict=True):
        if "" in slot[: sum(map(bool, slot))]:
            raise table.error(slot.index(""), name, "it is empty, but later rows have words")
    return tuple(tuple(filter(None, slot)) for slot in words)


def _name_parts(path: Path) -> list[str]:
    stem = unicodedata.normalize("NFC", path.stem)
    return list(stem) if stem.isdecimal() else re.split(r"[\s_-]+", stem.strip())


def _key(part: str) -> str:
    return str(int(part)) if part.isdecimal() else part.casefold()


def _natural(key: str) -> tuple[int, str]:
    return (int(key) if key.isdecimal() else -1), key
