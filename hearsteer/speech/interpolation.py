"""An audiogram's Plomp curve, blended from those of its two nearest standard audiograms."""

import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms import BISGAARD_HZ
from hearsteer.speech.database import NOISES, UNCERTAINTIES_DB, Database
from hearsteer.speech.listener import NORMAL, STANDARD, AudiogramLike, thresholds_at
from hearsteer.speech.material import QUIET
from hearsteer.speech.plomp import PlompCurve

NAMES, _LEVELS = list(STANDARD), np.array(list(STANDARD.values()))


def nearest_first(audiogram: AudiogramLike) -> list[str]:
    distances = np.square(_LEVELS - thresholds_at(audiogram, np.array(BISGAARD_HZ))).sum(axis=1)
    return [NAMES[index] for index in np.argsort(distances, kind="stable")]


def neighbours(audiogram: AudiogramLike) -> dict[str, float]:
    """The two nearest, weighted by where the audiogram falls on the line between them."""
    first, second = nearest_first(audiogram)[:2]
    line = np.subtract(STANDARD[second], STANDARD[first])
    along = (thresholds_at(audiogram, np.array(BISGAARD_HZ)) - STANDARD[first]) @ line / (line @ line)
    weight = float(np.clip(along, 0, 1))
    return {first: 1 - weight, second: weight}


def misfit_db(audiogram: AudiogramLike) -> float:
    """The RMS distance from the blend of standard audiograms that stands in for it."""
    blend = sum(weight * np.array(STANDARD[name]) for name, weight in neighbours(audiogram).items())
    return float(np.sqrt(np.mean((thresholds_at(audiogram, np.array(BISGAARD_HZ)) - blend) ** 2)))


def interpolated_curve(database: Database, audiogram: AudiogramLike, noise: str) -> PlompCurve:
    """For quiet, the curve of stationary noise: its sharper knee leaves the flat part better defined."""
    weights = neighbours(audiogram)
    curves = [database.curve(name, NOISES[0] if noise == QUIET else noise) for name in weights]
    values = [(curve.quiet_db_spl, curve.snr_db, curve.power) for curve in curves]
    return PlompCurve(*np.average(values, axis=0, weights=list(weights.values())).tolist())


def uncertainty_costs_db(database: Database, noise: str) -> NDArray:
    """What each of UNCERTAINTIES_DB adds to normal hearing's SRT: D in a noise, and A + D in quiet."""
    curves = [
        database.curve(NORMAL, NOISES[0] if noise == QUIET else noise, value) for value in UNCERTAINTIES_DB
    ]
    srts = np.array([curve.quiet_db_spl if noise == QUIET else curve.snr_db for curve in curves])
    return np.maximum.accumulate(srts - srts[0])
