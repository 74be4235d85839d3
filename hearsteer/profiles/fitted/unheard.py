"""No response says that a threshold lies above some level. Fits and scores need a number for it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import erfcx

from hearsteer.audiograms.collection import NO_RESPONSE_DB, Audiograms
from hearsteer.profiles.rule_based.bounds import REACHED_DB_HL

RETEST_SD_DB = 5
ROUNDS = 10
LIKELY = "the threshold that is likely above the level that went unheard, given the rest of the audiogram"


def with_likely_thresholds(audiograms: Audiograms) -> Audiograms:
    """Each no-response at its mean above its bound, with the cohort's ears taken as normally distributed."""
    air = audiograms.levels["air"]
    silent = audiograms.no_response["air"] & (air == NO_RESPONSE_DB)
    if not silent.any():
        return audiograms
    ears, likely = np.isfinite(air).any(-1), air.copy()
    # Where no level is named, the audiometer most likely reached the highest that anybody heard there.
    reached = np.max(air, (0, 1), where=np.isfinite(air) & ~silent, initial=REACHED_DB_HL)
    bounds = np.where(silent & (audiograms.air_bounds == NO_RESPONSE_DB), reached, audiograms.air_bounds)
    likely[ears] = _filled(bounds[ears], silent[ears])
    return replace(
        audiograms, levels=audiograms.levels | {"air": np.where(silent, likely, air)}, lowest_air=None
    )


def _filled(bounds: NDArray, silent: NDArray) -> NDArray:
    """Each frequency in turn is regressed on the others. Untested ones are filled only to serve that."""
    untested = np.isnan(bounds)
    levels = np.where(untested, np.nanmean(bounds, 1, keepdims=True), bounds)
    for _ in range(ROUNDS):
        means = levels.mean(0)
        spread = (levels - means).T @ (levels - means) / len(levels)
        precision = np.linalg.inv(spread + RETEST_SD_DB**2 * np.eye(len(means)))
        for hz, row in enumerate(precision):
            expected, sd = levels[:, hz] - (levels - means) @ row / row[hz], row[hz] ** -0.5
            above, lowest = silent[:, hz], bounds[silent[:, hz], hz]
            tail = expected[above] + sd * np.sqrt(2 / np.pi) / erfcx((lowest - expected[above]) / sd / 2**0.5)
            levels[untested[:, hz], hz] = expected[untested[:, hz]]
            levels[above, hz] = np.maximum(np.minimum(tail, NO_RESPONSE_DB - 1), lowest)
    return levels
