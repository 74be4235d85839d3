"""What loudness functions are likely to be: a mixture of Gaussians over all ears and frequencies.

Thresholds and discomfort follow every second person of the Oldenburg Hearing Health Record (Jafri et al.
2025, CC BY 4.0), with wider spreads. The spreads of the shape are assumptions.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from runner.audiogram import CLEAR_GAP_DB, EARS, Audiogram
from runner.inference.loudness.function import DISCOMFORT, PARAMETERS, THRESHOLD
from runner.trial import Condition

Place = tuple[str, float]  # an ear, and a frequency in Hz

# The record's uncomfortable levels are 89.5 dB HL + 0.2 × the threshold. "Too loud" is taken as 5 dB more.
DISCOMFORT_DB_HL, DISCOMFORT_PER_DB = 94.5, 0.2
THRESHOLD_DB_HL, THRESHOLD_PER_OCTAVE_DB = 28.0, 7.0  # at 1 kHz
# For each parameter: the SD of what all places share, of an ear's own, and of what changes with frequency.
SDS = np.array(
    [[18, 8, 14], [13, 3, 5], [0.5, 0.1, 0.2], [0.3, 0.05, 0.1], [0.25, 0.05, 0.08], [0.35, 0, 0.05]]
)
ALIKE_OCTAVES = 2.0
EARS_ALIKE = 0.6  # the correlation of their changes with frequency
# Some listeners' discomfort differs far more between places, and some tolerate little: (factor on its SDs
# between places, its shift in dB, share).
KINDS = ((1.0, 0, 0.6), (2.0, 0, 0.17), (3.5, 0, 0.08), (1.5, -30, 0.15))
# How far a noise's threshold lies from the audiogram's: (SD in dB, share). An audiogram may be wrong.
AUDIOGRAM_ERRORS = ((4.0, 0.97), (25.0, 0.03))
SHARED_ERROR_DB = 3.0
BEYOND_BOUND_DB = 12.0  # a threshold that is only a bound is taken to lie this far beyond, and as unsure


@dataclass(frozen=True)
class Prior:
    """The parameters of the first place come first."""

    shares: NDArray  # (components,)
    means: NDArray  # (components, places × parameters)
    covariances: NDArray


def known_thresholds(audiogram: Audiogram | None) -> dict[Place, tuple[float, bool]]:
    """By air conduction, each with whether the true one may be higher."""
    if audiogram is None:
        return {}
    frequencies = sorted({point.frequency_hz for point in audiogram.points})
    return {
        (ear, hz): (point.level_db_hl, point.no_response or point.needs_masking)
        for ear, hz in itertools.product(EARS, frequencies)
        if (point := audiogram.point(ear, hz))
    }


def threshold_near(audiogram: Audiogram | None, place: Place) -> float | None:
    """Interpolated on a log axis. None beyond that ear's lowest and highest frequency."""
    ear, hz = place
    curve = {at: level for (side, at), (level, _) in known_thresholds(audiogram).items() if side == ear}
    if not curve or not min(curve) <= hz <= max(curve):
        return None
    return float(np.interp(np.log(hz), np.log(list(curve)), list(curve.values())))


def gap_near(audiogram: Audiogram | None, place: Place) -> float | None:
    """The air-bone gap in dB, on a log axis. Zero if that ear shows no clear one, and None if unknown."""
    ear, hz = place
    bone = sorted(audiogram.bone if audiogram else (), key=lambda point: point.frequency_hz)
    gaps = {point.frequency_hz: audiogram.gap_db(point) for point in bone if audiogram and point.ear == ear}
    known = {at: max(gap_db, 0) for at, gap_db in gaps.items() if gap_db is not None}
    if max(known.values(), default=0) < CLEAR_GAP_DB:
        return 0.0 if known else None
    return float(np.interp(np.log(hz), np.log(list(known)), list(known.values())))


def prior_for(places: Sequence[Place], audiogram: Audiogram | None, gaps_db: NDArray | float = 0.0) -> Prior:
    """An air-bone gap weakens every sound, so it raises discomfort as much as the threshold.

    Steering leaves the gaps out, since a wrong one would make its steps bolder.
    """
    known = known_thresholds(audiogram)
    every = [*places, *known]
    octaves = np.log2([hz / 1000 for _, hz in every])
    same_ear = np.equal.outer(*[[ear == "right" for ear, _ in every]] * 2)
    near = np.exp(-np.abs(octaves[:, None] - octaves) / ALIKE_OCTAVES) * np.where(same_ear, 1, EARS_ALIKE)
    mix = np.eye(PARAMETERS)
    mix[DISCOMFORT, THRESHOLD] = DISCOMFORT_PER_DB
    usual = np.zeros((len(every), PARAMETERS))
    usual[:, THRESHOLD] = THRESHOLD_DB_HL + THRESHOLD_PER_OCTAVE_DB * np.maximum(octaves, -1)
    usual[:, DISCOMFORT] = DISCOMFORT_DB_HL
    mean = (usual @ mix.T).ravel()

    own = slice(len(places) * PARAMETERS)
    seen = np.arange(len(places), len(every)) * PARAMETERS + THRESHOLD
    levels, is_bound = np.reshape(list(known.values()), (-1, 2)).T
    components = []
    for factor, shift_db, share in KINDS:
        sds = SDS.copy()
        sds[DISCOMFORT, 1:] *= factor
        sds[DISCOMFORT + 1 :, 1:] *= np.sqrt(factor)
        sds[THRESHOLD, 1] *= factor
        patterns = zip((np.ones_like(near), same_ear, near), sds.T, strict=True)
        covariance = np.sum([np.kron(pattern, (mix * sd**2) @ mix.T) for pattern, sd in patterns], axis=0)
        for error_db, trust in AUDIOGRAM_ERRORS if known else ((0.0, 1.0),):
            errors = np.diag(error_db**2 + is_bound * BEYOND_BOUND_DB**2) + SHARED_ERROR_DB**2
            gain = np.linalg.solve(covariance[np.ix_(seen, seen)] + errors, covariance[seen, own]).T
            centre = mean[own] + gain @ (levels + is_bound * BEYOND_BOUND_DB - mean[seen])
            centre[DISCOMFORT::PARAMETERS] += shift_db + (1 - DISCOMFORT_PER_DB) * gaps_db
            components.append((share * trust, centre, covariance[own, own] - gain @ covariance[seen, own]))
    return Prior(*map(np.array, zip(*components, strict=True)))


def place_of(condition: Condition) -> Place:
    return str(condition["ear"]), float(condition["frequency_hz"])
