"""Test-retest agreement: Bland and Altman's limits, and the intraclass correlation ICC(A,1)."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from hearsteer.analysis.track_scatter import FEWEST_DEGREES_OF_FREEDOM, scatter
from hearsteer.io.formats.imported import Row
from runner.inference.estimates import UNRELIABLE

FEWEST_LISTENERS = 2
LEFT_OUT = ("unfinished", "excluded")


def agreement_rows(visits: Sequence[Row]) -> list[Row]:
    """Each study's first two finished runs, and the first runs of any two studies that share a model.

    A row that is a mean of tracks has their thresholds in `tracks`.
    """
    runs: dict[tuple, dict[str, dict[str, list[Row]]]] = {}
    for row in visits:
        if row["parameter"] and not (row["status"].startswith(LEFT_OUT) or UNRELIABLE in row["status"]):
            measure = (row["kind"], row["model"] or row["study"], row["parameter"], row["scale"])
            by_listener = runs.setdefault(measure, {}).setdefault(row["study"], {})
            by_listener.setdefault(row["listener"], []).append(row)

    rows = []
    for (kind, _, parameter, scale), studies in runs.items():
        compared = {
            f"{name}, retest against test": [own[:2] for own in by_listener.values() if len(own) > 1]
            for name, by_listener in studies.items()
        }
        for first, second in itertools.combinations(sorted(studies), 2):
            compared[f"{second} against {first}"] = [
                [own[0], studies[second][name][0]]
                for name, own in studies[first].items()
                if name in studies[second]
            ]
        for label, pairs in compared.items():
            # A bound is no value.
            bounded = [pair for pair in pairs if all(math.isfinite(row["high"] - row["low"]) for row in pair)]
            if len(bounded) >= FEWEST_LISTENERS:
                values = np.array([[row["value"] for row in pair] for pair in bounded])
                counts = {"listeners": len(bounded), "only_bounded": len(pairs) - len(bounded)}
                origin = {"compared": label, "parameter": parameter, "scale": scale, "kind": kind}
                rows.append(
                    origin
                    | counts
                    | agreement(values, scale == "log")
                    | _across_days(bounded, scale == "log")
                )
    return sorted(rows, key=lambda row: row["compared"])


def _across_days(pairs: Sequence[Sequence[Row]], as_factors: bool) -> dict[str, float | None]:
    """The SD that is left between runs of different days, when their own errors are taken out."""
    apart = [pair for pair in pairs if len({str(row.get("started"))[:10] for row in pair}) > 1]
    sd = None
    if len(apart) >= FEWEST_LISTENERS:
        to_axis = np.log if as_factors else np.asarray
        value = to_axis([[row["value"] for row in pair] for pair in apart])
        if (own := _own_variance([row for pair in apart for row in pair], to_axis)) is not None:
            sd = math.sqrt(max(np.mean(np.diff(value) ** 2) / 2 - own, 0))
            sd = math.exp(sd) if as_factors else sd
    return {"on_different_days": len(apart), "between_days_sd": sd}


def _own_variance(runs: Sequence[Row], to_axis: Callable[..., NDArray]) -> float | None:
    """The runs' mean squared error. It is unknown if they are staircases with too few repeated tracks."""
    tracks = [to_axis(row["tracks"]) for row in runs if row.get("tracks")]
    variance, df = scatter(tracks)
    if tracks and df < FEWEST_DEGREES_OF_FREEDOM:
        return None
    intervals = [to_axis([row["low"], row["high"]]) for row in runs if not row.get("tracks")]
    variances = [variance / len(own) for own in tracks] + [
        ((high - low) / 3.92) ** 2 for low, high in intervals
    ]
    return float(np.mean(variances))


def agreement(pairs: NDArray, as_factors: bool = False) -> dict[str, float]:
    """`pairs` is (listeners, 2). As factors, all is computed on logarithms, and a bias of 1 means none."""
    values = np.log(pairs) if as_factors else pairs
    differences, count = values[:, 1] - values[:, 0], len(values)
    bias, spread = differences.mean(), differences.std(ddof=1)
    listeners, visits, error = 2 * values.mean(axis=1).var(ddof=1), count * bias**2 / 2, spread**2 / 2
    total = listeners + error + 2 * (visits - error) / count
    found = {
        "bias": bias,
        "limit_low": bias - 1.96 * spread,
        "limit_high": bias + 1.96 * spread,
        "within_sd": math.sqrt(np.mean(differences**2) / 2),
    }
    found = {name: math.exp(value) if as_factors else float(value) for name, value in found.items()}
    return found | {"icc": float((listeners - error) / total) if total > 0 else math.nan}
