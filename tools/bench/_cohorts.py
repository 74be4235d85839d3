"""Simulated patients and audiograms, for benchmarks and tests."""

import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms.standard import BISGAARD, BISGAARD_HZ
from hearsteer.outcome.model import PUBLISHED

AUDIOGRAM_HZ = (250, 500, 1000, 2000, 3000, 4000, 6000, 8000)


def implant_cohort(patients: int, seed: int, error_sd: float | None = None) -> dict[str, NDArray]:
    """Like the published cohort. Scores follow its model with this error, or else are pure noise."""
    rng = np.random.default_rng(seed)
    z = rng.multivariate_normal(np.zeros(3), PUBLISHED.correlations, patients)
    age, bone, best = (
        one.mean + one.sd * column for one, column in zip(PUBLISHED.predictors, z.T, strict=True)
    )
    columns = {
        "age": age.clip(18, 95).round(),
        "bc_pta4": (bone.clip(0, 70) / 1.25).round() * 1.25,
        "wrs_max": (best.clip(0, 100) / 5).round() * 5,
    }
    expected = 81.5 if error_sd is None else PUBLISHED.predict(np.column_stack(list(columns.values())))[0]
    score = expected + rng.normal(0, 9 if error_sd is None else error_sd, patients)
    columns["vib_pta4"] = columns["bc_pta4"] + (rng.normal(12, 8, patients) / 1.25).round() * 1.25
    return columns | {"wrs65": (score.clip(0, 100) / 5).round() * 5}


def audiogram_columns(people: int, seed: int) -> dict[str, NDArray]:
    """A wide table: standard audiograms with shifts and scatter, in steps of 5 dB."""
    rng = np.random.default_rng(seed)
    shapes = np.array([np.interp(AUDIOGRAM_HZ, BISGAARD_HZ, levels) for levels in BISGAARD.values()])
    shares = np.array([283, 200, 253, 73, 27, 7, 2, 140, 88, 54]) / 1127  # of Xu et al. (2026)
    usual = rng.choice(shapes, people, p=shares) + rng.normal(0, 7, (people, 1))
    columns: dict[str, NDArray] = {"id": np.arange(1, people + 1), "age": rng.integers(30, 90, people)}
    for ear in "RL":
        levels = (((usual + rng.normal(0, 6, usual.shape)) / 5).round() * 5).clip(-10, 120).astype(int)
        columns |= {f"AC_{ear}_{hz}": column for hz, column in zip(AUDIOGRAM_HZ, levels.T, strict=True)}
    return columns
