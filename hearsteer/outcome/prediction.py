"""Predicted scores, each with its interval and the patient's derived measures."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from hearsteer.outcome.model import Model
from hearsteer.outcome.patients import AVERAGES, Patients
from hearsteer.outcome.word_test import word_test_interval
from runner.errors import InputError

logger = logging.getLogger("hearsteer")


def prediction_table(patients: Patients, model: Model, lists: int, word_interval: str) -> dict[str, Sequence]:
    count = len(patients.names)
    x = np.array([patients.values(name) for name in model.names]).reshape(-1, count).T
    lacking = np.isnan(x).any(1)
    unheard = [patients.unheard.get(name, np.zeros(count, bool)) for name in model.names]
    notes = [_note(row, [one[at] for one in unheard], model) for at, row in enumerate(x)]
    if lacking.all():
        raise InputError(f"{patients.table.source}: nothing can be predicted: {notes[0]}.")
    outside = np.array(["outside" in note for note in notes]) & ~lacking
    rows, which = ("patients", "who") if len(set(patients.names)) == count else ("rows", "which")
    if lacking.any():
        logger.warning(f"No prediction for {lacking.sum()} of {count} {rows}, {which} lack a predictor.")
    if outside.any():
        whose = (
            notes[0] if count == 1 else f"{outside.sum()} of {count} {rows} lie outside the cohort's range"
        )
        logger.warning(f"This is extrapolation: {whose}.")
    if model.no_better_than_chance:
        logger.warning("In validation, this model predicted no better than chance.")

    score, half = model.predict(x)
    columns = {
        "predicted": score,
        "low": np.clip(score - half, 0, 100),
        "high": np.clip(score + half, 0, 100),
    }
    columns["extrapolation"] = outside
    columns["word_test_low"], columns["word_test_high"] = word_test_interval(score, lists, word_interval)
    if model.outcome in patients:
        # Also under its own name, so that this table gives a fit what the first one gave.
        columns["measured"] = columns[model.outcome] = measured = patients.scores(model.outcome)
        columns["measured_low"], columns["measured_high"] = word_test_interval(measured, lists, word_interval)
    columns |= dict(zip(model.names, x.T, strict=True))
    columns |= {name: values for name, values in patients.measures.items() if name.endswith(tuple(AVERAGES))}
    columns |= patients.derived
    rounded = {name: values if values.dtype == bool else values.round(4) for name, values in columns.items()}
    return {
        "patient": patients.names,
        **({"date": dates} if (dates := patients.dates) else {}),
        **{name: values.tolist() for name, values in rounded.items()},
        "note": notes,
    }


def accuracy(columns: Mapping[str, Sequence]) -> dict[str, float] | None:
    """Predicted less measured, in percentage points, for the patients who have both."""
    errors = np.subtract(columns["predicted"], columns.get("measured", np.nan))
    if not (both := ~np.isnan(errors)).any():
        return None
    low, measured, high = (np.array(columns[name])[both] for name in ("low", "measured", "high"))
    return {
        "patients": int(both.sum()),
        "bias": float(errors[both].mean()),
        "mae": float(np.abs(errors[both]).mean()),
        "rmse": float(np.sqrt(np.mean(errors[both] ** 2))),
        "within_interval": int(np.sum((low <= measured) & (measured <= high))),
    }


def accuracy_text(found: Mapping[str, float]) -> str:
    return (
        f"Against the measured scores (n = {found['patients']:,}): bias {found['bias']:+.1f} points "
        f"(predicted less measured), mean absolute error {found['mae']:.1f}, RMSE {found['rmse']:.1f}. "
        f"Within the prediction interval: {found['within_interval']:,}."
    )


def _note(values: NDArray, unheard: Sequence[bool], model: Model) -> str:
    notes = []
    for value, is_unheard, one in zip(values, unheard, model.predictors, strict=True):
        if value != value and is_unheard:
            notes.append(f"{one.name} is unknown, since a tone drew no response")
        elif value != value:
            notes.append(f"{one.name} is missing")
        elif not one.lowest <= value <= one.highest:
            notes.append(f"{one.name} {value:g} is outside {one.lowest:g} to {one.highest:g}")
    return "; ".join(notes)
