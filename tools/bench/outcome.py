"""The model search against statsmodels, and the whole of `outcome fit`."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from hearsteer.outcome import search
from hearsteer.outcome.kernels import fit_subsets
from tools.bench._cohorts import implant_cohort
from tools.findings import Finding, median_s


def _search() -> Iterator[Finding]:
    from statsmodels.regression.linear_model import OLS

    *predictors, y = implant_cohort(20, seed=11, error_sd=6.9).values()
    z = search.standardised(np.column_stack(predictors))[0]
    terms = search.Terms(z, (0, 1, 2, 3))
    design = np.column_stack([terms.values, np.ones(len(y))])
    subsets = [search.subsets_of(len(terms.terms), size) for size in search.SIZES]

    def theirs() -> list[float]:
        return [OLS(y, design[:, [*subset, -1]]).fit().ess for sized in subsets for subset in sized]

    def ours() -> None:
        fresh = search.Terms(z, (0, 1, 2, 3))
        for size in search.SIZES:
            fresh.best_linear(y, search.unit_ranks(y), size)

    explained = np.concatenate([fit_subsets(terms.gram, y @ terms.values, sized)[1] for sized in subsets])
    gap = np.abs(explained - theirs()).max()
    yield Finding(
        f"{len(explained):,} sums of squares against statsmodels'",
        f"within {gap:.0e}",
        "1e-6",
        bool(gap < 1e-6),
    )
    slow, fast = median_s(theirs, 3), median_s(ours, 201)
    yield Finding(
        "the search",
        f"{slow / fast:.0f}× faster ({fast * 1e3:.2f} ms, {slow * 1e3:.0f} ms)",
        "50×",
        slow / fast >= 50,
    )


def _command_s(patients: int, folder: Path) -> float:
    """With a strong effect, so that every permutation is run."""
    pd.DataFrame(implant_cohort(patients, seed=12, error_sd=2)).to_csv(folder / "cohort.csv", index=False)
    command = [sys.executable, "-m", "hearsteer", "outcome", "fit", "cohort.csv", "--report", "fit.html"]
    return median_s(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True), 1)


def measure() -> Iterator[Finding]:
    with threadpool_limits(1):
        yield from _search()
    with tempfile.TemporaryDirectory() as folder:
        seconds = _command_s(20, Path(folder))
        yield Finding(
            "outcome fit with 499 permutations and a report, 20 patients",
            f"{seconds:.1f} s",
            "30 s",
            seconds <= 30,
        )
        yield Finding("the same for 500 patients", f"{_command_s(500, Path(folder)):.1f} s")
