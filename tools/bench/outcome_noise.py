"""How often `outcome fit` claims a real model, in simulated cohorts of 20. It takes some minutes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from hearsteer import outcome
from hearsteer.parallel import parallel_map
from tools.bench._cohorts import implant_cohort
from tools.findings import Finding

NOISE_COHORTS, REAL_COHORTS, PERMUTATIONS, PAPER_R2, PAPER_ERROR_SD = 400, 60, 99, 0.51, 6.9


def _fit(case: tuple[int, float | None, str]) -> tuple[bool, float, float, float]:
    seed, error_sd, method = case
    cohort = pd.DataFrame(implant_cohort(20, seed, error_sd))
    result = outcome.fit(cohort, method=method, permutations=PERMUTATIONS, seed=seed, workers=1)
    new = implant_cohort(500, seed + 1_000_000, error_sd)
    score, half = result.model.predict(
        np.array([new[name] for name in result.model.names]).reshape(-1, 500).T
    )
    return result.real, result.training_r2, result.r2, float(np.mean(np.abs(new["wrs65"] - score) <= half))


def _study(cohorts: int, error_sd: float | None, method: str) -> np.ndarray:
    cases = [(seed, error_sd, method) for seed in range(cohorts)]
    return np.array(list(parallel_map(_fit, cases, label="Cohorts"))).T


def measure() -> Iterator[Finding]:
    real, training, validated, _ = _study(NOISE_COHORTS, None, "search")
    claims = int(real.sum())
    low, high = binomtest(claims, NOISE_COHORTS).proportion_ci()
    yield Finding(
        "pure noise: cohorts with a claimed model",
        f"{claims} of {NOISE_COHORTS}, {real.mean():.1%} ({low:.1%} to {high:.1%})",
        "about 5 %, no more",
        bool(low <= 0.05),
    )
    yield Finding("pure noise: training R² reaches the paper's", f"{np.mean(training >= PAPER_R2):.0%}")
    yield Finding(
        "pure noise: median R², training and validated",
        f"{np.median(training):.2f}, {np.median(validated):.2f}",
    )
    for method in ("search", "fixed"):
        real, _, validated, covered = _study(REAL_COHORTS, PAPER_ERROR_SD, method)
        yield Finding(
            f"the published model is true, method {method}",
            f"claimed in {real.mean():.0%}; median validated R² {np.median(validated):.2f}; "
            f"the 95 % interval holds {covered.mean():.1%} of new patients",
        )
