"""Builds a model from a clinic's own patients, and says honestly how good it is."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from hearsteer.outcome import search, validation
from hearsteer.outcome.kernels import metrics
from hearsteer.outcome.model import PUBLISHED, Formula, Model, Predictor, term_name
from hearsteer.outcome.patients import Patients, our_name
from hearsteer.outcome.repeats import refuse_repeats
from runner.errors import InputError, suggest

logger = logging.getLogger("hearsteer")
USUAL_PREDICTORS = ("age", "bc_pta4", "vib_pta4", "wrs_max", "ff_pta4")
USUAL_SHARE = 0.8
METHODS = {"search": "seven-step search", "fixed": "fixed three predictors", "logistic": "binomial logistic"}
FEWEST_PATIENTS, MOST_PATIENTS = 10, 10_000
FEWEST_PERMUTATIONS, MOST_PERMUTATIONS = 19, 100_000
METRICS = ("r2", "r", "rmse", "mae")
Columns = dict[str, Sequence]


@dataclass(frozen=True)
class ValidatedModel:
    """`r2`, `rmse` and `mae` are cross-validated. A `real` model beats chance and the mean."""

    model: Model
    real: bool
    r2: float
    rmse: float
    mae: float
    p: float
    training_r2: float
    shuffled_r2: NDArray
    left_out: dict[str, int]
    tables: dict[str, Columns]  # "models", "patients", "screening" and, after a search, "finalists"

    @property
    def verdict(self) -> str:
        figures = (
            f"cross-validated R² {self.r2:.2f}, RMSE {self.rmse:.1f} points, permutation p = {self.p:.3f}"
        )
        if self.real:
            return f"The model predicts new patients better than chance and than the mean: {figures}."
        return f"There is no evidence that the model predicts new patients: {figures}."


def fit_and_validate(
    cohort: Patients,
    predictors: Sequence[str],
    outcome: str,
    method: str,
    permutations: int,
    seed: int,
    workers: int | None,
) -> ValidatedModel:
    if method not in METHODS:
        raise InputError(f"There is no method '{method}'. {suggest(method, METHODS)}")
    if not FEWEST_PERMUTATIONS <= permutations <= MOST_PERMUTATIONS:
        raise InputError(f"Use {FEWEST_PERMUTATIONS} to {MOST_PERMUTATIONS:,} permutations.")
    outcome = our_name(outcome)
    names = _predictor_names(cohort, predictors, outcome, method)
    x, y, rows, left_out = _complete_rows(cohort, names, outcome, seed)

    held_out = validation.held_out_scores(method, x, y[None])[0]
    r2, _, rmse, mae = metrics(held_out[None], y)[:, 0].tolist()
    p, shuffled_rmse = validation.permutation_test(method, x, y, rmse, permutations, seed, workers)
    rivals = _rivals(cohort, rows, y, outcome)
    real = p <= validation.ALPHA and rmse < metrics(rivals["mean of the others"][None], y)[2, 0]

    z = search.standardised(x)[0]
    steps = search.SevenSteps(z)
    formula, contest = steps.run(y) if method == "search" else (validation.builder(method, z)(y), None)
    fitted = formula.scores(z)
    label = (
        METHODS[method] if method == "search" or not predictors else f"{method} model of the given predictors"
    )
    y_ranks = search.unit_ranks(y)
    kept = steps.screen(y_ranks) if method == "search" else range(len(names))
    tables = {
        "models": _metric_table({label: held_out, **rivals}, y),
        "patients": _patient_table(cohort, rows, y, fitted, held_out, contest),
        "screening": {
            "predictor": names,
            "spearman_rho": (steps.ranks @ y_ranks).tolist(),
            "kept": [index in kept for index in range(len(names))],
        },
    }
    if contest:
        tables["finalists"] = _finalist_table(contest, names)
    model = _model(label, formula, names, outcome, x, rmse, bool(real))
    training_r2 = float(metrics(fitted[None], y)[0, 0])
    shuffled_r2 = 1 - shuffled_rmse**2 / y.var()
    return ValidatedModel(model, bool(real), r2, rmse, mae, p, training_r2, shuffled_r2, left_out, tables)


def _predictor_names(cohort: Patients, given: Sequence[str], outcome: str, method: str) -> list[str]:
    names = list(dict.fromkeys(map(our_name, given)))
    names = names or (_usual_predictors(cohort) if method == "search" else PUBLISHED.names)
    if outcome.casefold() in map(str.casefold, names):
        raise InputError(f"'{outcome}' is the outcome, so it cannot be a predictor.")
    if method == "search" and len(names) < 2:
        raise InputError(
            f"The search needs at least two predictors. Give {cohort.table.source} columns such as "
            f"{', '.join(USUAL_PREDICTORS)}, or name others with --predictor."
        )
    return names


def _usual_predictors(cohort: Patients) -> list[str]:
    """A column that is seldom filled would cost the fit most of its patients."""
    filled = {name: np.isfinite(cohort.values(name)).sum() for name in USUAL_PREDICTORS if name in cohort}
    usual = [name for name, count in filled.items() if count and count >= USUAL_SHARE * max(filled.values())]
    for name in (name for name, count in filled.items() if count and name not in usual):
        logger.warning(
            f"{cohort.table.source}: only {filled[name]} of {len(cohort.names)} patients have {name}, so it "
            "is no candidate. --predictor names the candidates."
        )
    return usual


def _complete_rows(
    cohort: Patients, names: list[str], outcome: str, seed: int
) -> tuple[NDArray, NDArray, NDArray, dict[str, int]]:
    """Predictors, scores and rows, in a random order that does not depend on the file's."""
    source = cohort.table.source
    data = np.column_stack([cohort.scores(outcome), *map(cohort.values, names)])
    lacking = np.isnan(data)
    left_out = Counter(f"{[outcome, *names][row.argmax()]} is missing" for row in lacking if row.any())
    reasons = "; ".join(f"{count} × {reason}" for reason, count in left_out.items())
    if left_out:
        logger.warning(f"{source}: {left_out.total()} left out: {reasons}.")
    rows = np.flatnonzero(~lacking.any(1))
    if not FEWEST_PATIENTS <= len(rows) <= MOST_PATIENTS:
        raise InputError(
            f"{source} has {len(rows)} complete patients. A fit takes {FEWEST_PATIENTS} to {MOST_PATIENTS:,}."
        )
    refuse_repeats(cohort, rows)
    for name, values in zip([outcome, *names], data[rows].T, strict=True):
        if not np.ptp(values):
            raise InputError(
                f"{source}: '{name}' is the same for every patient. Choose others with --predictor."
            )
    rows = np.random.default_rng([seed, 0]).permutation(rows[np.lexsort(data[rows].T)])
    return data[rows, 1:], data[rows, 0], rows, dict(left_out)


def _rivals(cohort: Patients, rows: NDArray, y: NDArray, outcome: str) -> dict[str, NDArray]:
    """Other models' predictions for the same patients and folds."""
    rivals = {"mean of the others": validation.held_out_scores("mean", np.empty((len(y), 0)), y[None])[0]}
    if all(name in cohort for name in PUBLISHED.names):
        x = np.column_stack([cohort.values(name)[rows] for name in PUBLISHED.names])
        if np.isfinite(x).all():
            for method in ("fixed", "logistic"):
                rivals[METHODS[method]] = validation.held_out_scores(method, x, y[None])[0]
            if outcome == PUBLISHED.outcome:
                rivals["published, not refitted"] = PUBLISHED.predict(x)[0]
    return rivals


def _metric_table(predictions: dict[str, NDArray], y: NDArray) -> Columns:
    r2, _, rmse, mae = metrics(np.array(list(predictions.values())), y).tolist()
    return {"model": list(predictions), "r2": r2, "rmse": rmse, "mae": mae}


def _patient_table(
    cohort: Patients,
    rows: NDArray,
    y: NDArray,
    fitted: NDArray,
    held_out: NDArray,
    contest: search.Contest | None,
) -> Columns:
    residuals = y - fitted
    first, third = np.percentile(residuals, [25, 75])
    columns = {
        "measured": y,
        "fitted": fitted.round(4),
        "held_out": held_out.round(4),
        "residual": residuals.round(4),
        "outlier": np.abs(residuals - (first + third) / 2) > 2 * (third - first),
        "hard_case": np.isin(np.arange(len(y)), contest.hard_cases if contest else []),
    }
    order = np.argsort(rows)
    in_order = {name: values[order].tolist() for name, values in columns.items()}
    return {"patient": [cohort.names[row] for row in rows[order]], **in_order}


def _finalist_table(contest: search.Contest, names: list[str]) -> Columns:
    terms = [", ".join(term_name(term, names) for term in finalist) for finalist in contest.finalists]
    return {
        "terms": [one for one in terms for _ in search.VARIANTS],
        "penalty": search.VARIANTS * len(terms),
        **{
            f"training_{name}": values for name, values in zip(METRICS, contest.metrics.tolist(), strict=True)
        },
        "mean_rank": contest.ranks.tolist(),
        "chosen": [index == contest.winner for index in range(len(contest.ranks))],
    }


def _model(
    label: str, formula: Formula, names: list[str], outcome: str, x: NDArray, rmse: float, real: bool
) -> Model:
    """With only the predictors that the formula uses."""
    used = sorted({index for term in formula.terms for index in term})
    z, means, sds = search.standardised(x)
    facts = np.array([means, sds, x.min(0), x.max(0)]).T.tolist()
    terms = [tuple(map(used.index, term)) for term in formula.terms]
    return Model(
        format="hearsteer outcome model",
        version=1,
        name=f"{label}, fitted to {len(x)} patients",
        caution="Cross-validated within one cohort only, and no basis for deciding candidacy.",
        outcome=outcome,
        predictors=[Predictor(names[index], *facts[index]) for index in used],
        formula=msgspec.structs.replace(formula, terms=terms),
        patients=len(x),
        correlations=(z[:, used].T @ z[:, used] / (len(x) - 1)).tolist(),
        error_sd=rmse,
        t_quantile=float(stdtrit(len(x) - 1, 0.975)),
        no_better_than_chance=not real,
    )
