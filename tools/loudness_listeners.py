"""Listeners who rate loudness, written apart from the product's model: ten free boundaries at each place."""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import hearsteer
from calibration.thresholds import shipped_thresholds

FREQUENCIES_HZ = (1000, 2000, 4000, 500)
CU = (5, 15, 25, 35, 45)
SD_DB = (8.5, 11.0, 11.8, 9.1, 6.9, 5.2, 4.3, 3.9, 3.4, 3.6)  # Oetting, Brand and Ewert (2014)
TOP_DB_HL = 105
_REFERENCE = shipped_thresholds("ER-3A", "HA-2")
ZERO_DB_SPL = dict(zip(_REFERENCE.frequencies_hz, _REFERENCE.db_spl, strict=True))

Ear = dict[int, NDArray]  # the boundaries in dB HL, by frequency


def read_ears(folder: Path) -> list[Ear]:
    """The listeners of Shen et al. (2024), one ear each."""
    ears: dict[str, Ear] = {}
    with (folder / "loudness" / "boundaries.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            hz, bounds = int(row["frequency_hz"]), [float(row[f"b{number}"]) for number in range(1, 11)]
            ears.setdefault(row["listener"], {})[hz] = np.sort(bounds) - ZERO_DB_SPL[hz]
    return list(ears.values())


def uneven(ear: Ear, rng: np.random.RandomState) -> Ear:
    """Neighbouring octaves differ by 15 dB more, in all but the threshold, which the audiogram would tell."""
    sign = rng.choice([-1, 1])
    shifts = {hz: sign * 7.5 * np.cos(np.pi * np.log2(hz / 1000)) for hz in ear}
    ramp = np.minimum(np.arange(10) / 3, 1)
    return {hz: np.sort(bounds + shifts[hz] * ramp) for hz, bounds in ear.items()}


def intolerant(ear: Ear, rng: np.random.RandomState, tops_db_hl: tuple[float, float] = (60, 80)) -> Ear:
    """The same shape, with "too loud" within `tops_db_hl`, and at least 15 dB over the threshold."""
    top = rng.uniform(*tops_db_hl)
    starts = {hz: min(bounds[0], top - 15) for hz, bounds in ear.items()}
    return {hz: np.interp(bounds, bounds[[0, -1]], (starts[hz], top)) for hz, bounds in ear.items()}


def rating(bounds: NDArray, level: float, rng: np.random.RandomState, lapse: float = 0.02) -> int:
    if rng.uniform() < lapse:
        return rng.randint(11)
    return int(np.sum(level + rng.normal(0, np.interp(level, bounds, SD_DB)) > bounds))


@dataclass
class Score:
    """Over the levels of 5 to 45 CU. Errors are taken where the truth lies within the study's levels."""

    error_db: float
    coverage: float
    trials: float  # an ear
    overshoot_db: float  # the most that any level lay over its "too loud" boundary
    error_1500_db: float

    def __str__(self) -> str:
        return (
            f"{self.trials:.1f} trials an ear, error {self.error_db:.2f} dB, coverage {self.coverage:.1%}, "
            f"at most {self.overshoot_db:.1f} dB over 'too loud'"
        )


def score(
    ears: list[Ear],
    study: str = "loudness",
    settings: dict | None = None,
    change: Callable[[Ear, np.random.RandomState], Ear] = lambda ear, _: ear,
    with_audiogram: bool = True,
    apart: bool = False,
    seed: int = 0,
) -> Score:
    """With `apart`, each frequency is a run of its own, so that a "too loud" limits no other."""
    groups = [[hz] for hz in FREQUENCIES_HZ] if apart else [list(FREQUENCIES_HZ)]
    table = {"extends": study} | (settings or {})
    studies = [
        hearsteer.load_study(table | {"conditions": [{"ear": "right", "frequency_hz": own}]})
        for own in groups
    ]
    rows: list[tuple[float, ...]] = []
    trials, overshoot = 0, -np.inf
    for number, usual in enumerate(ears):
        rng = np.random.RandomState([seed, number])
        ear = change(usual, rng)
        audiogram = {"right": {float(hz): max(ear[hz][0] + rng.normal(0, 4), -20) for hz in FREQUENCIES_HZ}}
        for own in studies:
            run = own.start(seed=number, audiogram=audiogram if with_audiogram else None)
            for trial in run:
                bounds = ear[int(trial.condition["frequency_hz"])]
                overshoot = max(overshoot, trial.level - bounds[-1])
                run.record(answer=rating(bounds, trial.level, rng))
            trials += run.answered
            rows += _compared(ear, run.estimates())
    hz, truth, value, low, high = np.transpose(rows)
    measured, inside = hz != 1500, truth <= TOP_DB_HL
    errors = [(value - truth)[inside & own] for own in (measured, ~measured)]
    error, between = (float(np.sqrt(np.mean(own**2))) if own.size else np.nan for own in errors)
    covered = np.mean((low <= truth) & (truth <= high))
    return Score(error, float(covered), trials / len(ears), float(overshoot), between)


def _compared(ear: Ear, estimates: dict[str, hearsteer.Estimate]) -> Iterator[tuple[float, ...]]:
    for hz, bounds in ear.items():
        for cu in CU:
            if found := estimates.get(f"right_{hz}_hz_{cu}_cu"):
                yield hz, np.interp(cu, np.arange(2.5, 50, 5), bounds), found.value, found.low, found.high
