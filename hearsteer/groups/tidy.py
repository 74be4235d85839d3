"""One long table of a cohort's estimates, profiles and predictions, and the dictionary that explains it."""

import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hearsteer.analysis.rows import as_columns
from hearsteer.groups.observations import Observation
from hearsteer.groups.participants import Participants
from hearsteer.io.formats.imported import Row
from hearsteer.io.records import rows_of
from hearsteer.io.wording import first_few
from runner.errors import InputError
from runner.study.labels import Label, Labels

if TYPE_CHECKING:
    from hearsteer.audiograms import Audiograms

logger = logging.getLogger("hearsteer")
COLUMNS = {
    "listener": "The listener's ID.",
    "source": "estimate (from the listener's answers), profile or prediction (from their audiogram).",
    "study": "The study that gave the estimate.",
    "kind": "measured, simulated or uncalibrated.",
    "visit": "The visit of a battery, or else the number of the listener's run of that study.",
    "started": "When the run began, in ISO 8601.",
    "parameter": "What the row holds. Each has its own entry in this dictionary.",
    "label": "The parameter and its condition, in the field's words.",
    "value": "The number. Of a bound, use only the closed limit.",
    "low": "The lower limit of the 95 % interval. Empty if that side is open.",
    "high": "The upper limit of the 95 % interval. Empty if that side is open.",
    "bound": "lower or upper, if the data give only that limit, and none if they give neither.",
    "category": "The profile, in a row that has no number.",
    "unit": "Of value, low and high.",
    "scale": "linear, or log if means are geometric.",
    "usable": (
        "1 if the estimate can enter a mean. 0 if its run is excluded or unreliable, if it gave no limit, or "
        "if its group's estimates mostly repeat the prior."
    ),
    "trials": "How many trials counted.",
    "status": "How the run ended, or whether the profile's rule is verified or reconstructed.",
    "file": "The log or table that it comes from.",
    "notes": "Findings about the listener, and annotations.",
}
NUMBERS = {"visit", "value", "low", "high", "usable", "trials"}  # the others are text, even while empty
PREDICTED = Label(
    text="Predicted SRT",
    unit="dB SPL",
    meaning="What `hearsteer speech predict` gives by default, with its prediction interval.",
)
IMPLANT = Label(
    text="Predicted word score with a middle-ear implant",
    unit="%",
    meaning="What `hearsteer outcome predict` gives by default, with its prediction interval.",
)
PROFILE = Label(text="Auditory profile", meaning="What `hearsteer profiles assign` gives in that framework.")
BOUNDS = {(False, True): "lower", (True, False): "upper", (True, True): "none"}


def tidy_rows(observations: Sequence[Observation], logs: Sequence[Path], people: Participants) -> list[Row]:
    """`logs` are the files or folders in which the audiograms are."""
    rows = list(map(_estimate, observations))
    if any(item.name == "hearing_threshold" and item.is_usable for item in observations):
        rows += _from_audiograms(observations, logs, people)
    columns = as_columns(sorted(rows, key=lambda row: row["listener"]), COLUMNS)
    ours, place = list(COLUMNS), list(COLUMNS).index("value")
    order = [*ours[:place], *(name for name in columns if name not in ours), *ours[place:]]
    return list(rows_of(people.beside({name: columns[name] for name in order})))


def dictionary(rows: Sequence[Row], observations: Sequence[Observation], people: Participants) -> list[Row]:
    """An entry for each column, and then for each value of `parameter`."""
    fields = {_field(name): item.labels.field(name) for item in observations for name in item.condition}
    entries = []
    for name, cells in as_columns(rows).items():
        label = Label(meaning=COLUMNS.get(name, f"From {Path(people.source).name}."))
        if name in fields or (
            name not in [*COLUMNS, *people.columns] and not name.startswith("participant_")
        ):
            field = fields.get(name) or Labels().field(name)
            label = Label(
                text=field.text, unit=field.unit, meaning=field.meaning or "A field of the condition."
            )
        is_text = name in COLUMNS.keys() - NUMBERS or any(isinstance(cell, str) for cell in cells)
        entries.append(_entry("column", name, None, "text" if is_text else "number", label))
    labels = {(item.study, item.name): item.label for item in observations if item.name}
    for row in {(row["study"], row["parameter"]): row for row in rows if row["parameter"]}.values():
        prediction = IMPLANT if row["parameter"] == "predicted_wrs65" else PREDICTED
        label = labels.get(
            (row["study"], row["parameter"]), PROFILE if row["source"] == "profile" else prediction
        )
        kind = "text" if label is PROFILE else "number"
        entries.append(_entry("parameter", row["parameter"], row["study"], kind, label))
    return entries


def _entry(entry: str, name: str, study: str | None, kind: str, label: Label) -> Row:
    words = {"label": label.text, "unit": label.unit, "meaning": label.meaning, "normal": label.normal}
    return {"entry": entry, "name": name, "study": study, "type": kind} | {
        key: text or None for key, text in words.items()
    }


def _field(name: str) -> str:
    return f"condition_{name}" if name in COLUMNS else name


def _estimate(item: Observation) -> Row:
    row: Row = {
        name: getattr(item, name)
        for name in ("listener", "study", "kind", "visit", "started", "trials", "status", "file", "notes")
    }
    words = [item.label.text, item.labels.condition(item.condition) if item.condition else ""]
    row |= {
        "source": "estimate",
        "parameter": item.name or None,
        "label": ", ".join(filter(None, words)) or None,
    }
    row |= {_field(name): value for name, value in item.condition.items()} | {"usable": int(item.is_usable)}
    if found := item.estimate:
        row |= {"value": found.value, "low": found.low, "high": found.high}
        row |= {"bound": BOUNDS.get((math.isinf(found.low), math.isinf(found.high)))}
        row |= {"unit": item.label.unit or None, "scale": item.quantity.scale}
    return row


def _from_audiograms(
    observations: Sequence[Observation], logs: Sequence[Path], people: Participants
) -> list[Row]:
    from hearsteer.audiograms import read_audiograms

    try:
        audiograms = read_audiograms(logs)
    except InputError as error:
        logger.warning(f"The table has no profiles and no predictions. {error}")
        return []
    rows: list[Row] = []
    for name, more in {
        "profiles": _profiles(audiograms),
        "predicted SRTs": _predictions(logs, people),
        "implant predictions": _implants(audiograms, people),
    }.items():
        try:
            rows += list(more)
        except InputError as error:
            logger.warning(f"The table has no {name}. {error}")
    kinds: dict[str, set[str]] = {}
    for item in (item for item in observations if item.name == "hearing_threshold" and item.kind):
        kinds.setdefault(item.listener, set()).add(item.kind)
    return [row | {"kind": " and ".join(sorted(kinds.get(row["listener"], ()))) or None} for row in rows]


def _profiles(audiograms: "Audiograms") -> Iterator[Row]:
    from hearsteer.profiles.choices import Choices
    from hearsteer.profiles.frameworks import assign_all, assignment_table

    for row in rows_of(assignment_table(assign_all(audiograms, "rules", Choices()))):
        yield {
            "listener": row["listener"],
            "source": "profile",
            "started": row.get("date"),
            "parameter": row["framework"],
            "label": f"{row['framework']} profile",
            "ear": row["ear"],
            "category": row["profile"],
            "status": row["status"],
        }


def _predictions(logs: Sequence[Path], people: Participants) -> Iterator[Row]:
    from hearsteer.speech import predict

    labels = Labels()
    for row in predict(logs, age=people.ages).rows():
        condition = {name: row[name] for name in ("ear", "noise", "noise_db_spl") if row[name] is not None}
        yield {
            "listener": row["listener"],
            "source": "prediction",
            "started": row["visit"] or None,
            "parameter": "predicted_srt_db_spl",
            "label": f"{PREDICTED.text}, {labels.condition(condition)}",
            **condition,
            "value": row["srt_db_spl"],
            "low": row["low_db_spl"],
            "high": row["high_db_spl"],
            "bound": "lower" if row["at_least"] else None,
            "unit": PREDICTED.unit,
            "scale": "linear",
            "notes": f"For {row['material']}" + ("; a tone drew no response" if row["no_response"] else ""),
        }


def _implants(audiograms: "Audiograms", people: Participants) -> Iterator[Row]:
    """For those whose `wrs_max` is in the table of participants, with the logs' bone conduction."""
    from hearsteer.outcome.bone_conduction import bone_columns
    from hearsteer.outcome.model import PUBLISHED
    from hearsteer.outcome.patients import Patients, our_name
    from hearsteer.outcome.prediction import prediction_table

    score = next((name for name in people.columns if our_name(name) == "wrs_max"), "")
    bone, lacking = bone_columns(audiograms), []
    for listener in dict.fromkeys(audiograms.listeners):
        if (known := people.of(listener)).get(score) is None:
            continue
        try:
            patient = Patients(known | bone.get(listener, {}), used=people.columns)
            if not all(
                name in patient and math.isfinite(patient.values(name)[0]) for name in PUBLISHED.names
            ):
                lacking.append(listener)
                continue
            (row,) = rows_of(prediction_table(patient, PUBLISHED, 1, "exact"))
        except InputError as error:
            logger.warning(f"The table has no implant prediction for {listener}. {error}")
            continue
        yield {
            "listener": listener,
            "source": "prediction",
            "parameter": "predicted_wrs65",
            "label": IMPLANT.text,
            "value": row["predicted"],
            "low": row["low"],
            "high": row["high"],
            "unit": IMPLANT.unit,
            "scale": "linear",
            "notes": " ".join(
                filter(None, [f"Extrapolation: {row['note']}." if row["note"] else "", PUBLISHED.caution])
            ),
        }
    if lacking:
        logger.warning(
            f"No implant prediction, for want of the age or of bone conduction: {first_few(lacking)}."
        )
