"""SRTs from the SII: versions A to D of Meyer and Brand (2013), and Rhebergen and Versfeld's (2005) eSII."""

import functools
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from hearsteer.speech.listener import NORMAL, AudiogramLike, check_levels, thresholds_at
from hearsteer.speech.material import DEFAULT, QUIET, Material, load_material
from hearsteer.speech.sii_standard import QUIET_DB, audibility, bands_of, importance_of, masking_db
from hearsteer.speech.sound import FULL_SCALE_DB_SPL, STORED_DB_SPL, power_spectrum
from runner.errors import InputError, suggest

VERSIONS = ("A", "B", "C", "D", "eSII")
REFERENCE_SNR_DB = -7.1  # German listeners in the test's own noise (Wagener et al. 1999)
FRAME_S = 0.03
ESII_WINDOWS_S, ESII_AT_HZ = (0.035, 0.0094), (150, 8500)
SKIRT_HZ = 40  # a brick-wall filter would ring into the noise's pauses
SCAN_DB_SPL = np.arange(-20.0, 131, 3)
HALVINGS = 3


@dataclass(frozen=True)
class SiiPrediction:
    version: str
    speech_db_spl: float
    sii: float  # at that level
    criterion: float
    srt_db_spl: float
    srt_db_snr: float | None


class SiiPredictor:
    """The SRT is the lowest speech level with the index that normal hearing has at the reference SRT."""

    def __init__(
        self,
        version: str = "A",
        material: Material | str | Path = DEFAULT,
        *,
        procedure: str = "critical",
        importance: str = "average",
        reference_snr_db: float = REFERENCE_SNR_DB,
    ) -> None:
        if version not in VERSIONS:
            raise InputError(f"The SII has no version '{version}'. {suggest(version, VERSIONS)}")
        self.version, self.procedure, self.bands = version, procedure, bands_of(procedure)
        self.weights = importance_of(procedure, importance)
        self.material = load_material(material)
        # Masking does not depend on the ear, so a cohort shares it.
        self._noise_db = functools.cache(self._stored_noise_db)
        self._levels = functools.lru_cache(maxsize=200)(self._speech_and_masking_db)
        self._speech_db = self._stored_speech_db()
        self.criterion = self.index(STORED_DB_SPL + reference_snr_db, NORMAL, "stationary", STORED_DB_SPL)
        if not self.criterion > 0:
            raise InputError(f"At a reference of {reference_snr_db:g} dB SNR nothing is audible. Raise it.")

    def predict(
        self, speech_db_spl: float, audiogram: AudiogramLike, noise: str, noise_db_spl: float | None
    ) -> SiiPrediction:
        index, srt = (
            self.index(speech_db_spl, audiogram, noise, noise_db_spl),
            self.srt_db_spl(audiogram, noise, noise_db_spl),
        )
        snr = None if noise == QUIET or noise_db_spl is None else srt - noise_db_spl
        return SiiPrediction(self.version, speech_db_spl, index, self.criterion, srt, snr)

    def index(
        self, speech_db_spl: float, audiogram: AudiogramLike, noise: str, noise_db_spl: float | None
    ) -> float:
        noise, noise_db_spl = (
            (QUIET, None) if noise == QUIET or noise_db_spl is None else (noise, noise_db_spl)
        )
        check_levels(noise_db_spl)
        if not np.isfinite(speech_db_spl):
            raise InputError("The speech level must be a number.")
        thresholds = thresholds_at(audiogram, self.bands.centre_hz)
        audible = audibility(*self._levels(speech_db_spl, noise, noise_db_spl), thresholds, self.bands)
        return float(np.mean(audible @ self.weights))

    def srt_db_spl(self, audiogram: AudiogramLike, noise: str, noise_db_spl: float | None) -> float:
        """Infinite if it is never reached. The index falls again at high levels, so this scans upwards."""

        def excess(level: float) -> float:
            return self.index(level, audiogram, noise, noise_db_spl) - self.criterion

        # Speech far below the noise is not heard even in its pauses.
        lowest = -math.inf if noise == QUIET or noise_db_spl is None else noise_db_spl - 70
        high = next((level for level in SCAN_DB_SPL.tolist() if level > lowest and excess(level) >= 0), None)
        if high is None:
            return math.inf
        low = high - float(SCAN_DB_SPL[1] - SCAN_DB_SPL[0])
        for _ in range(HALVINGS):
            middle = (low + high) / 2
            low, high = (low, middle) if excess(middle) >= 0 else (middle, high)
        return float(np.interp(0, [excess(low), excess(high)], [low, high]))

    def _speech_and_masking_db(
        self, speech_db_spl: float, noise: str, noise_db_spl: float | None
    ) -> tuple[NDArray, NDArray]:
        speech = self._speech_db + np.float32(speech_db_spl - STORED_DB_SPL)
        if noise_db_spl is None:
            masker = np.full_like(speech, QUIET_DB)
        else:
            masker = np.maximum(self._noise_db(noise) + np.float32(noise_db_spl - STORED_DB_SPL), QUIET_DB)
        if len(speech) > 1:  # the shorter of the two is repeated, so every frame of both counts
            shape = max(speech.shape, masker.shape)
            speech, masker = np.resize(speech, shape), np.resize(masker, shape)
        return speech, masking_db(speech, masker, self.procedure)

    def _stored_speech_db(self) -> NDArray:
        if self.version == "D":
            return self._short_time_db(np.concatenate(self.material.sentences))
        if self.version == "eSII":  # speech is represented by a noise with its spectrum
            stand_in = self._short_time_db(self.material.noise("stationary"))
            shape = self._long_term_db(*self.material.spectrum) - _to_db(
                np.mean(10 ** (stand_in / 10), axis=0)
            )
            return (stand_in + shape)[::-1]  # backwards, so that it never meets itself as the masker
        return self._long_term_db(*self.material.spectrum)

    def _stored_noise_db(self, name: str) -> NDArray:
        noise = self.material.noise(name)
        if self.version not in ("A", "B"):
            return self._short_time_db(noise)
        long_term = self._long_term_db(*power_spectrum([noise], self.material.rate_hz))
        if self.version == "A":
            return long_term
        size = round(FRAME_S * self.material.rate_hz)
        powers = np.mean(noise[: len(noise) // size * size].reshape(-1, size) ** 2, axis=1, keepdims=True)
        return long_term + _to_db(powers / powers.mean())

    def _long_term_db(self, frequencies_hz: NDArray, power: NDArray) -> NDArray:
        """Spectrum levels as (1, bands)."""
        below = np.interp(self.bands.edges_hz, frequencies_hz + frequencies_hz[1] / 2, np.cumsum(power))
        return FULL_SCALE_DB_SPL + _to_db(np.diff(below) / np.diff(self.bands.edges_hz))[None]

    def _short_time_db(self, sound: NDArray) -> NDArray:
        """Spectrum levels as (frames, bands), from squared Hilbert envelopes in windows that end together."""
        rate_hz, edges_hz = self.material.rate_hz, self.bands.edges_hz
        windows_s, hop_s = np.full(len(edges_hz) - 1, FRAME_S), FRAME_S
        if self.version == "eSII":
            windows_s = np.interp(np.log(self.bands.centre_hz), np.log(ESII_AT_HZ), ESII_WINDOWS_S)
            hop_s = ESII_WINDOWS_S[1]
        seconds = fft.next_fast_len(math.ceil(len(sound) / rate_hz), real=True)
        spectrum = fft.rfft(sound, seconds * rate_hz, norm="forward")
        ends_s = np.arange(windows_s.max(), len(sound) / rate_hz, hop_s)
        powers = []
        for low_hz, high_hz, window_s in zip(edges_hz[:-1], edges_hz[1:], windows_s, strict=True):
            bins = np.arange(
                round((low_hz - SKIRT_HZ) * seconds),
                min(round((high_hz + SKIRT_HZ) * seconds), len(spectrum)),
            )
            inside = np.minimum(bins / seconds - low_hz, high_hz - bins / seconds) / SKIRT_HZ
            band = spectrum[bins] * np.sin(np.pi / 2 * np.clip(inside + 0.5, 0, 1)).astype(np.float32)
            # Moved down to 0 Hz, the band keeps its envelope and needs few samples.
            envelope = np.abs(
                fft.ifft(band, fft.next_fast_len(max(2 * len(band), 1000 * seconds)), norm="forward")
            )
            energy = np.r_[0, np.cumsum(2 * envelope.astype(float) ** 2)] * seconds / len(envelope)
            before, after = np.interp(
                [ends_s - window_s, ends_s], np.linspace(0, seconds, len(energy)), energy
            )
            powers.append((after - before) / window_s / (high_hz - low_hz))
        return FULL_SCALE_DB_SPL + _to_db(np.stack(powers, axis=1))


def _to_db(power: NDArray) -> NDArray:
    return (10 * np.log10(np.maximum(power, 1e-28))).astype(np.float32)
