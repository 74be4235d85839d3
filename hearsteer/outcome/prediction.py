"""Predicted scores, each with its interval and the patient's derived measures."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hearsteer.outcome.model import PUBLISHED, Model, load_model
from hearsteer.outcome.patients import AVERAGES, Patients
from hearsteer.outcome.word_test import word_test_interval
from runner.errors import InputError, require

logger = logging.getLogger("hearsteer")


def predict(
    patients: Any,
    model: Model | str | Path = PUBLISHED,
    *,
    lists: int = 1,
    word_interval: str = "exact",
    report: str | Path | None = None,
) -> Any:
    """A data frame with one row per patient, from a data frame, a file, or one patient's values by name."""
    pandas = require("pandas", "analysis")
    model = model if isinstance(model, Model) else load_model(model)
    columns = prediction_table(Patients(patients), model, lists, word_interval)
    if report:
        from hearsteer.outcome.report import prediction_page

        prediction_page(columns, model).save(Path(report))
    return pandas.DataFrame(columns)


def prediction_table(patients: Patients, model: Model, lists: int, word_interval: str) -> dict[str, Sequence]:
    count = len(patients.names)
    x = np.array([patients.values(name) for name in model.names]).reshape(-1, count).T
    lacking = np.isnan(x).any(1)
    notes = [_note(row, model) for row in x]
    if lacking.all():
        raise InputError(f"{patients.table.source}: nothing can be predicted: {notes[0]}.")
    outside = np.array(["outside" in note for note in notes]) & ~lacking
    if lacking.any():
        logger.warning(f"No prediction for {lacking.sum()} of {count} patients, who lack a predictor.")
    if outside.any():
        whose = (
            notes[0] if count == 1 else f"{outside.sum()} of {count} patients lie outside the cohort's range"
        )
        logger.warning(f"This is extrapolation: {whose}.")
    if model.no_better_than_chance:
        logger.warning("In validation, this model predicted no better than chance.")

    score, half = model.predict(x)
    columns = {"wrs65": score, "low": np.clip(score - half, 0, 100), "high": np.clip(score + half, 0, 100)}
    columns["extrapolation"] = outside
    columns["word_test_low"], columns["word_test_high"] = word_test_interval(score, lists, word_interval)
    if model.outcome in patients:
        columns["measured"] = measured = patients.scores(model.outcome)
        columns["measured_low"], columns["measured_high"] = word_test_interval(measured, lists, word_interval)
    columns |= dict(zip(model.names, x.T, strict=True))
    columns |= {name: values for name, values in patients.measures.items() if name.endswith(tuple(AVERAGES))}
    columns |= patients.derived
    rounded = {name: values if values.dtype == bool else values.round(4) for name, values in columns.items()}
    return {
        "patient": patients.names,
        **{name: values.tolist() for name, values in rounded.items()},
        "note": notes,
    }


def _note(values: Sequence[float], model: Model) -> str:
    notes = []
    for value, one in zip(values, model.predictors, strict=True):
        if value != value:
            notes.append(f"{one.name} is missing")
        elif not one.lowest <= value <= one.highest:
            notes.append(f"{one.name} {value:g} is outside {one.lowest:g} to {one.highest:g}")
    return "; ".join(notes)
