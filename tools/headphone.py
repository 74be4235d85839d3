"""A simulated headphone on a coupler, with the person who calibrates it, for tests and benchmarks."""

import contextlib
import functools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibration import RATE_HZ, Calibration, Gate, SafeSound, pascals
from calibration.probes import tones
from hearsteer.booth.calibrating import steps as calibrating
from hearsteer.booth.calibrating.rig import EDGE_S

MICROPHONE_DB_SPL = 117.3
DESIGN_FRAMES = 65_536
# A meter's weightings, from IEC 61672-1's table, and so apart from the product's formula.
OCTAVES_HZ = (31.5, 63, 125, 250, 500, 1000, 2000, 4000, 8000, 16_000)
WEIGHTINGS_DB = {
    "A": (-39.4, -26.2, -16.1, -8.6, -3.2, 0, 1.2, 1.0, -1.1, -6.6),
    "C": (-3.0, -0.8, -0.2, 0, 0, 0, -0.2, -0.8, -3.0, -8.5),
    "Z": (0,) * 10,
}


def weighted(pressure: NDArray, weighting: str) -> NDArray:
    """The pressure as a meter on A, C or Z weighs it."""
    hertz = np.maximum(np.fft.rfftfreq(len(pressure), 1 / RATE_HZ), 1)
    gains_db = np.interp(np.log(hertz), np.log(OCTAVES_HZ), WEIGHTINGS_DB[weighting])
    return np.fft.irfft(np.fft.rfft(pressure) * 10 ** (gains_db / 20), len(pressure))


class Headphone:
    """A `Rig` and an `Operator` in one. Each ear has its own ripple of ±10 dB, with minimum phase."""

    def __init__(
        self,
        seed: int = 0,
        full_scale_db_spl: float = 105,
        cycles_per_octave: float = 1,
        noise_db_spl: float = 30,
    ) -> None:
        self.rng = np.random.default_rng(seed)
        self.wiring = np.eye(2)  # from the card's channels to the earphones
        self.noise_db_spl = noise_db_spl
        self.on_coupler: int | None = None  # None while the calibrator is on the microphone
        self.calibrator_db_spl = [94.0, 114.0]  # its levels; it is switched to the first
        self.weighting = "Z"  # the meter's
        self.switches_to = {
            "A": "A",
            "Z": "Z",
        }  # where its switch ends up, when the operator is told to turn it
        self.hiss_db_spl, self.plugged = -100.0, True  # white, like the other noises
        self.room_db_spl, self.in_room = -100.0, False
        self.played_db_spl: list[float] = []
        self._sounding = np.zeros((1, 2), np.float32)
        octaves = np.log2(np.clip(np.fft.rfftfreq(DESIGN_FRAMES, 1 / RATE_HZ), 60, 16_000) / 125)
        rates = cycles_per_octave * self.rng.uniform(0.2, 1, (2, 3, 1))
        ripple = np.sin(2 * np.pi * (rates * octaves + self.rng.random((2, 3, 1)))).sum(axis=1)
        band = ripple[:, (octaves >= 0) & (octaves <= 6)]
        low, high = band.min(axis=1, keepdims=True), band.max(axis=1, keepdims=True)
        levels_db_spl = full_scale_db_spl + 20 * (ripple - low) / (high - low) - 10
        cepstrum = np.fft.irfft(np.log(np.sqrt(2) * pascals(0) * 10 ** (levels_db_spl / 20)))
        cepstrum[:, 1 : DESIGN_FRAMES // 2] *= 2
        cepstrum[:, DESIGN_FRAMES // 2 + 1 :] = 0
        impulse = np.fft.irfft(np.exp(np.fft.rfft(cepstrum)))[:, :8192]
        self._transfer = functools.cache(functools.partial(np.fft.rfft, impulse))

    def pressure_pa(self, samples: NDArray) -> NDArray:
        size = 1 << (len(samples) + 8192).bit_length()
        spectrum = np.fft.rfft(self.wiring @ samples.T, size) * self._transfer(size)
        return np.fft.irfft(spectrum)[:, : len(samples)].T

    def errors_db(self, calibration: Calibration, frequencies_hz: ArrayLike) -> NDArray:
        """(frequencies, 2): by how much a tone through the gate misses its level."""
        gate, found = Gate(calibration), []
        for frequency_hz in np.asarray(frequencies_hz):
            wanted = tones(frequency_hz, 60, 0.4)
            heard = self.pressure_pa(gate.admit(wanted).samples)
            found.append(10 * np.log10(np.sum(heard**2, axis=0) / np.sum(wanted**2, axis=0)))
        return np.array(found)

    def calibrate(self, frequencies_hz: Sequence[float] | None = None) -> Calibration:
        """With a meter at those frequencies (its own, if none is listed), or with the microphone."""
        if frequencies_hz is not None:
            response = calibrating.with_meter(self, self, frequencies_hz)
        else:
            level = calibrating.refer_to_calibrator(self, self, 94)
            response = calibrating.with_microphone(self, self, level, *calibrating.MICROPHONE_RANGE_HZ)
        return Calibration(device="simulated", response=response)

    @contextlib.contextmanager
    def sounding(self, sound: SafeSound) -> Iterator[None]:
        self._sounding = sound.samples[:RATE_HZ]
        yield

    def hear(self, sound: SafeSound) -> NDArray:
        return self._at_microphone(sound.samples) / (np.sqrt(2) * pascals(MICROPHONE_DB_SPL))

    def read_meter(self, question: str) -> float | None:
        pressure = weighted(self._at_microphone(self._sounding), self.weighting)
        return round(20 * float(np.log10(np.std(pressure) / pascals(0))), 1)

    def prepare(self, instruction: str) -> None:
        self.on_coupler = 0 if "LEFT" in instruction else 1 if "RIGHT" in instruction else None
        self.plugged = "Unplug" not in instruction
        self.in_room = "bare microphone" in instruction
        if "another level" in instruction:
            self.calibrator_db_spl.reverse()
        for asked, reached in self.switches_to.items():
            if f"meter to {asked}" in instruction:
                self.weighting = reached

    def tell(self, message: str) -> None:
        pass

    def choose(self, question: str, choices: Sequence[str]) -> str:
        if "calibrator" in question:
            return "yes" if len(self.calibrator_db_spl) > 1 else "no"
        raise NotImplementedError("nobody wears this headphone")

    def _at_microphone(self, samples: NDArray) -> NDArray:
        if self.in_room:
            pressure = self.rng.normal(0, pascals(self.room_db_spl), len(samples))
        elif self.on_coupler is None:
            pressure = tones(1000.3, self.calibrator_db_spl[0], len(samples) / RATE_HZ)[:, 0]
        else:
            pressure = self.pressure_pa(samples)[:, self.on_coupler]
        edge = round(EDGE_S * RATE_HZ)
        pressure = pressure[edge:-edge]
        if self.on_coupler is not None and pressure.any():
            self.played_db_spl.append(20 * np.log10(np.std(pressure) / pascals(0)))
        if self.on_coupler is not None and self.plugged:
            pressure = pressure + self.rng.normal(0, pascals(self.hiss_db_spl), len(pressure))
        return pressure + self.rng.normal(0, pascals(self.noise_db_spl), len(pressure))
