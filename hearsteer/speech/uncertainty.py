"""Level uncertainty by direct simulation: a listener's own, and whether it acts apart from the audiogram."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hearsteer.speech.batch import Case, simulate_all, srt_db_spl
from hearsteer.speech.listener import MOST_UNCERTAINTY_DB, NORMAL, AudiogramLike, as_thresholds
from hearsteer.speech.material import DEFAULT, Material, load_material
from runner.errors import InputError
from runner.progress import progress

TOLERANCE_DB = 0.3  # about what a simulation's own sampling allows
MOST_STEPS = 6
TYPICAL_SLOPE = 0.7  # dB of SRT per dB of uncertainty, for the first step


@dataclass(frozen=True)
class UncertaintyFit:
    material: str
    uncertainty_db: float
    simulated_db_spl: float
    measured_db_spl: float
    clamped: bool  # no uncertainty from 0 to 50 dB gives the measured SRT


def fit_uncertainty(
    measured_db_spl: float,
    audiogram: AudiogramLike = NORMAL,
    noise: str = "stationary",
    noise_db_spl: float | None = 65.0,
    *,
    material: Material | str | Path = DEFAULT,
    seed: int = 0,
    threads: int | None = None,
    show_progress: bool = True,
) -> UncertaintyFit:
    """The uncertainty with which this audiogram gives the measured SRT. It assumes no independence."""
    measured, material = measured_db_spl, load_material(material)
    if not math.isfinite(measured):
        raise InputError("The level uncertainty can be fitted only to an SRT that is a number.")
    errors: dict[float, float] = {}
    wanted = 0.0
    for _ in progress(range(MOST_STEPS), label="Simulations") if show_progress else range(MOST_STEPS):
        case = Case(audiogram, noise, noise_db_spl, wanted)
        errors[wanted] = srt_db_spl(case, material, seed, threads) - measured
        close = abs(errors[wanted]) <= TOLERANCE_DB
        wanted = round(float(np.clip(_next_guess(errors), 0, MOST_UNCERTAINTY_DB)), 1)
        if close or wanted in errors:
            break
    best = min(errors, key=lambda value: abs(errors[value]))
    clamped = errors[0] > TOLERANCE_DB or errors.get(MOST_UNCERTAINTY_DB, 0) < -TOLERANCE_DB
    return UncertaintyFit(material.name, best, measured + errors[best], measured, clamped)


def _next_guess(errors: dict[float, float]) -> float:
    """False position once the SRT is bracketed, and a typical slope until then."""
    low = max((value for value, error in errors.items() if error < 0), default=None)
    if low is None:
        return 0.0
    high = min((value for value, error in errors.items() if error > 0 and value > low), default=None)
    if high is None:
        return low - errors[low] / TYPICAL_SLOPE
    if math.isinf(errors[high]):
        return (low + high) / 2
    return low + (high - low) * errors[low] / (errors[low] - errors[high])


@dataclass(frozen=True)
class Interaction:
    audiogram: str
    uncertainty_db: float
    noise: str
    noise_db_spl: float
    simulated_db_spl: float  # with both the audiogram and the uncertainty
    assumed_db_spl: float  # the audiogram's SRT, plus what the uncertainty costs normal hearing
    error_db: float  # assumed less simulated


@dataclass(frozen=True)
class Independence:
    material: str
    rms_error_db: float
    bias_db: float
    largest_error_db: float
    cases: list[Interaction]


def independence(
    audiograms: Sequence[str] = ("N2", "N3", "N4", "S2"),
    uncertainties_db: Sequence[float] = (10, 30),
    noises: Sequence[str] = ("stationary", "fluctuating"),
    noise_levels_db_spl: Sequence[float] = (65, 85),
    *,
    material: Material | str | Path = DEFAULT,
    seed: int = 0,
    scheduler: str | None = None,
    workers: int | None = None,
) -> Independence:
    """How far the distortion correction's sum misses a simulation of both losses together."""
    material = load_material(material)
    for name in audiograms:
        as_thresholds(name)
    grid = itertools.product((NORMAL, *audiograms), noises, noise_levels_db_spl, (0, *uncertainties_db))
    cases = [Case(*values) for values in dict.fromkeys(grid)]
    srts = dict(zip(cases, simulate_all(cases, material, seed, scheduler, workers), strict=True))
    found = []
    for name, value, noise, level in itertools.product(
        audiograms, uncertainties_db, noises, noise_levels_db_spl
    ):
        cost = srts[Case(NORMAL, noise, level, value)] - srts[Case(NORMAL, noise, level)]
        simulated, assumed = srts[Case(name, noise, level, value)], srts[Case(name, noise, level)] + cost
        found.append(Interaction(name, value, noise, level, simulated, assumed, assumed - simulated))
    errors = np.array([item.error_db for item in found if math.isfinite(item.error_db)] or [math.nan])
    summary = np.sqrt(np.mean(errors**2)), errors.mean(), errors[np.abs(errors).argmax()]
    return Independence(material.name, float(summary[0]), float(summary[1]), float(summary[2]), found)
