"""`ema fit` against R's clmm on the wine and Parkinson data, and against the truth of a simulated study."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hearsteer import ema
from tools.findings import Finding

# What clmm fits: one set of thresholds, a random intercept, and no prior to speak of.
MATCHING: dict[str, Any] = {
    "thresholds": "shared",
    "personal": "intercept",
    "split_covariates": False,
    "prior_scale": 5,
}
# Estimates and standard errors from R's ordinal package, as the data's SOURCES.md gives them.
WINE = {"temp": (3.0619, 0.5951), "contact": (1.8334, 0.5122)}
PARKINSON = {"away": (-0.2794, 0.1150), "h": (0.7353, 0.0745)}


def check(data: Path) -> Iterator[Finding]:
    import pandas as pd

    folder = data / "ema"
    wine = ema.fit(
        folder / "wine.csv", participant="judge", attributes="rating", situations=list(WINE), **MATCHING
    )
    yield from _against_clmm("wine", wine, WINE)

    reports = pd.read_csv(folder / "habets_parkinson_ema.csv")
    reports["away"] = (reports.loc_where != 10).where(reports.loc_where.notna())
    reports["h"] = (reports.hour - 12) / 6
    tired = ema.fit(
        reports, participant="id", attributes="tired", situations="away", covariates="h", **MATCHING
    )
    yield from _against_clmm("Parkinson", tired, PARKINSON)

    truth = json.loads((folder / "sim_truth.json").read_text())["population"]
    study = ema.fit(
        folder / "sim", participant="Participant", phase="Phase", situations="CoSS", attributes=list(truth)
    )
    for effect in (effect for effect in study.effects if effect.term == "Phase"):
        true = truth[effect.attribute]["phase_effect_weighted"]
        measured = f"{effect.median:.2f} ({effect.low:.2f} to {effect.high:.2f})"
        yield Finding(
            f"simulated {effect.attribute}", measured, f"holds {true}", effect.low <= true <= effect.high
        )
    table = study.tables["convergence"]
    worst = f"R-hat {table.r_hat.max():.4f}, effective sample size {table.ess.min():.0f}"
    yield Finding("its convergence", worst, "1.01 and 400", study.converged)


def _against_clmm(name: str, analysis: Any, reference: dict[str, tuple[float, float]]) -> Iterator[Finding]:
    medians = {effect.term: effect.median for effect in analysis.effects}
    for term, (value, error) in reference.items():
        distance = abs(medians[term] - value) / error
        measured = f"{medians[term]:.3f} against {value:.3f}, {distance:.2f} standard errors apart"
        yield Finding(f"{name}, {term}", measured, "0.5", analysis.converged and distance <= 0.5)
