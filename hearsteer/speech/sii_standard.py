"""The Speech Intelligibility Index of ANSI S3.5-1997. Bands are the last axis; any before it are kept."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hearsteer.speech.sii_bands import PROCEDURES, Bands
from runner.errors import InputError, suggest

QUIET_DB = -50.0
BINAURAL_GAIN_DB = 1.7
NEPERS_PER_DB = float(np.log(10) / 10)


def sii(
    speech_db: ArrayLike,
    noise_db: ArrayLike = QUIET_DB,
    threshold_db_hl: ArrayLike = 0.0,
    *,
    procedure: str = "third-octave",
    importance: str | ArrayLike = "average",
    binaural: bool = False,
) -> NDArray:
    """Speech and noise are spectrum levels in the free field: a band's level less 10 log10 of its width."""
    bands = bands_of(procedure)
    speech, noise, threshold = (
        _per_band(values, name, procedure)
        for values, name in ((speech_db, "speech"), (noise_db, "noise"), (threshold_db_hl, "thresholds"))
    )
    masking = masking_db(speech, noise, procedure)
    audible = audibility(speech, masking, threshold - BINAURAL_GAIN_DB * binaural, bands)
    return audible @ importance_of(procedure, importance)


def bands_of(procedure: str) -> Bands:
    if procedure not in PROCEDURES:
        raise InputError(f"The SII has no procedure '{procedure}'. {suggest(procedure, PROCEDURES)}")
    return PROCEDURES[procedure]


def importance_of(procedure: str, importance: str | ArrayLike) -> NDArray:
    known = bands_of(procedure).importance
    if not isinstance(importance, str):
        weights = _per_band(importance, "importance", procedure)
        if weights.min() < 0 or weights.sum() > 1.2:
            raise InputError("The bands' importances must be shares that add up to 1.")
        return weights
    if importance not in known:
        raise InputError(
            f"The {procedure} procedure has no importance '{importance}'. {suggest(importance, known)}"
        )
    return known[importance]


def masking_db(speech_db: NDArray, noise_db: NDArray, procedure: str) -> NDArray:
    """The standard's Z: each band's noise, and what spreads into it from the noise and speech below."""
    if procedure == "octave":
        return noise_db
    bands = PROCEDURES[procedure]
    if procedure == "third-octave":
        width_db, upper_hz = 10 * np.log10(bands.centre_hz) - 6.353, bands.centre_hz / 0.89
    else:
        width_db, upper_hz = 10 * np.log10(np.diff(bands.edges_hz)), bands.edges_hz[1:]
    masker = np.maximum(noise_db, speech_db - 24)
    slope = -80 + 0.6 * (masker + width_db.astype(masker.dtype))
    power = np.exp(NEPERS_PER_DB * np.broadcast_to(noise_db, masker.shape))
    for band in range(len(upper_hz) - 1):
        octaves = 3.32 * np.log10(bands.centre_hz[band + 1 :] / upper_hz[band]).astype(masker.dtype)
        spread_db = masker[..., band, None] + slope[..., band, None] * octaves
        power[..., band + 1 :] += np.exp(NEPERS_PER_DB * np.maximum(spread_db, -200))
    masking = np.log(power) / NEPERS_PER_DB
    masking[..., 0] = masker[..., 0]
    return masking


def audibility(speech_db: NDArray, masking: NDArray, threshold_db_hl: NDArray, bands: Bands) -> NDArray:
    """Each band's share of the speech that is heard, less what loud speech loses to distortion."""
    disturbance = np.maximum(masking, bands.internal_noise_db + threshold_db_hl)
    undistorted = np.clip(1 - (speech_db - bands.normal_speech_db - 10) / 160, 0, 1)
    return undistorted * np.clip((speech_db - disturbance + 15) / 30, 0, 1)


def _per_band(values: ArrayLike, name: str, procedure: str) -> NDArray:
    array, count = np.asarray(values, float), len(bands_of(procedure).centre_hz)
    if array.shape[-1:] not in ((), (count,)) or not np.all(np.abs(array) <= 200):
        raise InputError(f"The {procedure} procedure needs {name} as {count} numbers between -200 and 200.")
    return array * np.ones(count)
