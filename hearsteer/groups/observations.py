"""Each listener's estimates from logs or other programs' files, in one form."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec.structs import replace

from hearsteer.analysis.gathered import refuse_several_kinds
from hearsteer.analysis.gathering import NothingToFitError, gather_opened
from hearsteer.analysis.imported_curves import Measurement, field_labels, measurements
from hearsteer.analysis.results import Series, open_listener, series_of, version_names
from hearsteer.analysis.retests import Retests
from hearsteer.analysis.table_thresholds import (
    fit_thresholds,
    stored_thresholds,
    takes_thresholds,
    tracks_of_study,
)
from hearsteer.analysis.track_scatter import FEWEST_DEGREES_OF_FREEDOM, scatter, tracks_behind
from hearsteer.groups.model import Z
from hearsteer.io.formats.imported import Imported, Row, comparable, is_export_of_tracks, values
from hearsteer.io.formats.reading import Reading
from hearsteer.io.formats.unused_trials import check_unused_trials
from hearsteer.io.ids import id_key
from hearsteer.io.tables import gc_paused
from hearsteer.io.wording import count_of, first_few
from hearsteer.logs.finding import KnownLog
from hearsteer.parallel import parallel_map
from runner.errors import InputError
from runner.inference.direct.tracks import EXCLUDED, TrackResult
from runner.inference.estimates import UNRELIABLE, Estimate, Quantity
from runner.inference.model.parameters import Parameter
from runner.progress import progress
from runner.study.labels import Label, Labels
from runner.study.study import Study
from runner.trial import Condition

FEWEST_LOGS_IN_PARALLEL = 12
TRACK_THRESHOLD = Label(text="Threshold", meaning="The mean of a listener's staircase tracks.")


@dataclass(frozen=True)
class Observation:
    """One estimate of one run. A run that gave none has one without a name."""

    listener: str
    study: str
    labels: Labels
    name: str = ""  # of the quantity
    condition: Condition = field(default_factory=dict)
    estimate: Estimate | None = None
    quantity: Quantity = field(default_factory=Quantity)
    label: Label = field(default_factory=Label)
    kind: str = "measured"
    visit: int | str | None = None
    started: str | None = None
    file: str | None = None
    trials: int | None = None
    status: str | None = None
    notes: str | None = None
    tracks: tuple[float, ...] = ()  # their thresholds, if the estimate is their mean
    parameter: Parameter | None = None  # with its range, if the estimate is of a model's parameter
    is_prior: bool = False  # the answers of its group say next to nothing about it

    @property
    def is_dismissed(self) -> bool:
        return self.status == "excluded" or UNRELIABLE in (self.status or "")

    @property
    def is_usable(self) -> bool:
        if self.estimate is None or self.is_dismissed or self.is_prior:
            return False
        return bool(np.isfinite(self.quantity.to_axis([self.estimate.low, self.estimate.high])).any())


@dataclass(frozen=True)
class _Tracks:
    """A listener's staircase thresholds in one condition."""

    origin: Observation
    thresholds: list[float]


def of_logs(known: Sequence[KnownLog], own: Study | None) -> tuple[list[Observation], list[str]]:
    """The estimates that the logs hold, and warnings. Nothing is fitted again without need."""
    people: dict[str, list[KnownLog]] = {}
    for log in sorted(known, key=lambda log: log.listener):
        people.setdefault(log.listener, []).append(log)
    workers = 1 if len(known) < FEWEST_LOGS_IN_PARALLEL else None
    read = list(
        parallel_map(functools.partial(_read, own), list(people.values()), label="Listeners", workers=workers)
    )
    series = [item for found, _, _ in read for item in found]
    ended = {place: found for _, of_listener, _ in read for place, found in of_listener.items()}
    observations, tracks = [], []
    for item, name in zip(series, version_names(series), strict=True):
        study, named = item.version.study, dict[str | None, dict]()
        for row in item.rows:
            if row["parameter"] not in named:
                named[row["parameter"]] = _naming(
                    study, row["parameter"], Quantity(row["unit"], row["scale"] or "linear")
                )
            estimate = row["parameter"] and Estimate(row["value"], row["low"], row["high"])
            found = _of_run(row, name, study, estimate=estimate, **named[row["parameter"]])
            observations.append(
                _with_tracks(found, ended.get((row["listener"], row["log"], row["part"]), ()))
            )
        if not study.estimator.fits_model:
            continue
        # A model's estimates say nothing of single conditions, so its study's tracks come along.
        for row in {(row["log"], row["part"]): row for row in item.rows}.values():
            of_run = ended.get((row["listener"], row["log"], row["part"]), ())
            for condition in (condition for condition in study.conditions if of_run):
                if thresholds := [track.threshold for track in of_run if track.condition == condition]:
                    naming = _naming_tracks(study.labels.telling(condition), study.levels.quantity)
                    tracks.append(_Tracks(_of_run(row | {"trials": None}, name, study, **naming), thresholds))
    return [*_track_means(tracks), *observations], [text for _, _, warnings in read for text in warnings]


@gc_paused()
def _read(own: Study | None, known: list[KnownLog]) -> tuple[list[Series], dict[tuple, list], list[str]]:
    """With each run's tracks that have a threshold, and warnings."""
    logs, warnings = open_listener(known)
    staircases = {}
    for log in logs:
        for part, result in log.results.items():
            fits_model = log.studies[part].estimator.fits_model
            lost = sum(
                item.threshold is None and item.stop_reason not in (None, EXCLUDED) for item in result.tracks
            )
            if lost and (fits_model or result.findings is None):  # elsewhere, a curve has stood in for them
                warnings.append(_lacking_tracks(str(log.path), lost))
            staircases[log.header.listener, log.path.name, part + 1] = [
                item for item in result.tracks if item.threshold is not None
            ]
    return series_of(logs, own, pool=False), staircases, warnings


def _lacking_tracks(where: str, lost: int) -> str:
    return (
        f"{where}: the means of tracks lack {count_of(lost, 'track')} without a threshold. "
        "If the task was too hard there, they are too good."
    )


def _of_run(row: Row, name: str, study: Study, /, **others: Any) -> Observation:
    shared = {key: row[key] for key in ("kind", "visit", "started", "trials", "status", "notes")}
    return Observation(row["listener"], name, study.labels, file=row["log"], **shared | others)


def _naming(study: Study, name: str | None, quantity: Quantity) -> dict:
    if name is None:
        return {}
    (base, condition), label = study.labels.split(name), study.labels.quantity(name)
    label = replace(label, unit=quantity.unit or label.unit)
    named = {"name": base, "condition": condition, "quantity": quantity, "label": label}
    return named | {"parameter": study.model_settings and study.model_settings.parameters.get(base)}


def _naming_tracks(condition: Condition, quantity: Quantity) -> dict:
    label = replace(TRACK_THRESHOLD, unit=quantity.unit or "")
    return {"name": "track_threshold", "condition": condition, "quantity": quantity, "label": label}


def _with_tracks(item: Observation, tracks: Sequence[TrackResult]) -> Observation:
    own = item.estimate and tracks_behind(item.name, item.condition, item.estimate, item.quantity, tracks)
    return dataclasses.replace(item, tracks=own) if own else item


def with_errors_of_tracks(observations: Sequence[Observation]) -> list[Estimate | None]:
    """The estimates of one measure, as a group's model takes them.

    A staircase's own interval is on the safe side, and its width is mostly chance. As an error, it would
    weight the listeners by luck and hide the spread between them.
    """
    tracks = [_Tracks(item, list(item.tracks)) for item in observations if item.tracks]
    if sum(len(item.thresholds) - 1 for item in tracks) < FEWEST_DEGREES_OF_FREEDOM:
        return [item.estimate for item in observations]
    means = _track_means(tracks)
    return [(next(means) if item.tracks else item).estimate for item in observations]


def _track_means(tracks: Sequence[_Tracks]) -> Iterator[Observation]:
    """A few tracks cannot tell their own spread, so each mean's error comes from all listeners' tracks."""
    places = [item.origin.quantity.to_axis(item.thresholds) for item in tracks]
    pools: dict[tuple, list[np.ndarray]] = {}
    for item, own in zip(tracks, places, strict=True):
        for key in _pools(item.origin):
            pools.setdefault(key, []).append(own)
    scatters = {key: scatter(repeats) for key, repeats in pools.items()}
    for item, own in zip(tracks, places, strict=True):
        of_condition, of_study = (scatters[key] for key in _pools(item.origin))
        variance, _ = of_condition if of_condition[1] >= FEWEST_DEGREES_OF_FREEDOM else of_study
        half = Z * math.sqrt(variance / len(own))
        numbers = item.origin.quantity.from_axis(own.mean() + np.array([0, -half, half])).tolist()
        status = item.origin.status or f"mean of {count_of(len(own), 'track')}"
        yield dataclasses.replace(item.origin, estimate=Estimate(*numbers), status=status)


def _pools(origin: Observation) -> tuple[tuple, tuple]:
    """Conditions differ in spread: tracks near 2 Hz scatter less than those near 60 Hz."""
    study = origin.study, origin.quantity
    return (*study, frozenset(origin.condition.items())), study


def _visit(cell: Any) -> int | str | None:
    return cell if not isinstance(cell, float) else int(cell) if cell.is_integer() else f"{cell:g}"


def of_tables(
    files: Sequence[Imported], study: Study, reading: Reading, by_visit: bool
) -> tuple[list[Observation], list[str]]:
    """Each listener's trials or thresholds, or those of each visit, fitted by the study. Also warnings."""
    found, warnings, retests = [], [], Retests((), study, reading, files)
    runs: dict[tuple, list[Imported]] = {}
    spellings: dict[str, str] = {}
    stored: list[_Tracks] = []
    all_have_tracks = True  # a fit to several runs has none, and must not count for less than one run
    for file in files:
        for name in file.listeners:
            listener, whole = spellings.setdefault(id_key(name), name), file.of_listener(name)
            if listener != name:  # as another file spells it
                spelt = whole.trials.with_column("listener", [listener] * len(whole.trials.rows))
                whole = dataclasses.replace(whole, trials=spelt if spelt.rows else whole.trials)
            table = whole.trials if whole.trials.columns else whole.tracks
            for cell in dict.fromkeys(values(table, "visit")) if by_visit else [None]:
                part = whole.having("visit", cell) if by_visit else whole
                runs.setdefault((listener, _visit(cell)), []).append(part)
    for (listener, visit), own in progress(sorted(runs.items(), key=lambda run: run[0][0]), label="Fitting"):
        names = ", ".join(file.path.name for file in own)
        has_trials = any(file.trials.columns for file in own)
        if not has_trials and takes_thresholds(study):
            stored += _stored(Observation(listener, study.name, study.labels, visit=visit), own, study)
            if lost := sum(values(tracks_of_study(file, study), "threshold").count(None) for file in own):
                warnings.append(_lacking_tracks(f"{listener} in {names}", lost))
            continue
        try:
            if has_trials:
                answers = gather_opened(own, study, listener, reading, names)
                fit, kinds = retests.applied_to(answers).fit(), answers.kinds
            else:
                fit, kinds = fit_thresholds(own, study, ()), set()
        except NothingToFitError as error:
            warnings.append(f"Left out of the means{f' at visit {visit}' * by_visit}: {error}")
            continue
        all_have_tracks &= bool(fit.tracks) or not fit.estimates
        origin: Mapping = {
            "kind": next(iter(kinds), "measured"),
            "file": names,
            "visit": visit,
            "trials": fit.trials or None,
            "status": None if fit.is_reliable else UNRELIABLE,
            "notes": "; ".join(item.text.removesuffix(".") for item in fit.findings) or None,
        }
        found += [
            _with_tracks(
                Observation(
                    listener,
                    study.name,
                    study.labels,
                    estimate=estimate,
                    **origin,
                    **_naming(study, name, study.estimator.quantity(name)),
                ),
                fit.tracks,
            )
            for name, estimate in fit.estimates.items()
        ] or [Observation(listener, study.name, study.labels, **origin)]
    found = _with_usual_values([*found, *_track_means(stored)], study)
    return found if all_have_tracks else [dataclasses.replace(item, tracks=()) for item in found], warnings


def _stored(origin: Observation, files: Sequence[Imported], study: Study) -> Iterator[_Tracks]:
    """Another program's tracks, under the names of the study's own thresholds."""
    kinds = {
        kind for file in files if is_export_of_tracks(file.tracks) for kind in values(file.tracks, "kind")
    }
    refuse_several_kinds(kinds := kinds - {None})
    whence: dict = {
        "file": ", ".join(file.path.name for file in files),
        "kind": next(iter(kinds), "measured"),
    }
    for name, thresholds in stored_thresholds(files, study).items():
        naming = _naming(study, name, study.estimator.quantity(name))
        yield _Tracks(dataclasses.replace(origin, tracks=tuple(thresholds), **whence | naming), thresholds)


def _with_usual_values(found: Sequence[Observation], study: Study) -> list[Observation]:
    """Where a table varies what the study keeps fixed, the study's own value must be named too."""
    first = study.conditions[0]
    usual = {**study.stimulus.settings, **first}
    usual = {name: value for name, value in usual.items() if name not in study.telling(first)}
    varied = {(item.name, name) for item in found for name in item.condition}

    def completed(item: Observation) -> Condition:
        own = {name: value for name, value in item.condition.items() if name not in usual}
        return own | {
            name: item.condition.get(name, value)
            for name, value in usual.items()
            if (item.name, name) in varied
        }

    return [dataclasses.replace(item, condition=completed(item)) for item in found]


def _place(item: Measurement) -> frozenset:
    return frozenset((name, comparable(value)) for name, value in item.condition.items() if name != "visit")


def of_other_programs(files: Sequence[Imported], by_visit: bool) -> tuple[list[Observation], list[str]]:
    """The program's own thresholds. If it gives none, each curve's midpoint."""
    if by_visit:
        files = [dataclasses.replace(file, conditions=[*file.conditions, "visit"]) for file in files]
    items = measurements(files, retests=Retests((), None, Reading(), files).for_curves)
    labels = field_labels(files)
    fields = dict.fromkeys(name for item in items for name in item.condition if name != "visit")
    telling = [name for name in fields if len({item.condition.get(name) for item in items}) > 1]
    study = files[0].path.stem if len(files) == 1 else f"{len(files)} files"
    found, tracks = [], []
    stored = {_place(item) for item in items if item.thresholds or item.aborted}
    bare = [item for item in items if not item.thresholds and not item.aborted and _place(item) in stored]
    if bare:
        raise InputError(
            f"There are only trials of {first_few(sorted({item.listener for item in bare}))}, where others "
            "have stored thresholds. A curve's midpoint is not the level that a staircase tracks, so they "
            "have no common mean. Give those files on their own, choose with --where, or fit "
            "everyone's trials with --study."
        )
    warnings = check_unused_trials(files)
    has_tracks = any(item.thresholds for item in items)
    for item in progress(items, label="Fitting"):
        condition = {name: item.condition.get(name, "none") for name in telling}
        quantity = Quantity(item.unit or None, scale="log" if item.is_geometric else "linear")
        naming, trials = _naming_tracks(condition, quantity), item.tally.trials or None
        if has_tracks and _place(item) in stored:
            notes = f"{item.aborted} aborted" if item.aborted else None
        else:
            label = replace(
                naming["label"], meaning="The midpoint of a cumulative normal, fitted to the trials."
            )
            label = replace(label, text="Midpoint") if has_tracks else label
            naming |= {"name": "threshold", "label": label, "estimate": item.curve and item.curve.threshold}
            notes = item.why_no_curve
        naming |= {"visit": _visit(item.condition.get("visit")), "trials": trials, "notes": notes}
        observation = Observation(item.listener, study, labels, **naming)
        if item.thresholds:
            tracks.append(_Tracks(observation, item.thresholds))
        else:
            found.append(observation)
    if aborted := sum(item.aborted for item in items):
        lost = sum(bool(item.aborted) and not item.thresholds for item in items)
        warnings.append(
            f"{aborted} aborted tracks have no threshold and are left out, which leaves {lost} of "
            f"{len(items)} listeners' conditions without any. If the task was too hard there, the means are "
            "too good."
        )
    return [*_track_means(tracks), *found], warnings
