"""All listeners' results in one table: each visit's estimates, and those of the visits pooled."""

import functools
import itertools
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from hearsteer.analysis.agreement import agreement_rows
from hearsteer.analysis.gathered import LoggedRun
from hearsteer.analysis.pooling import pooled_fit, quantities_of, refined_days
from hearsteer.analysis.track_scatter import tracks_behind
from hearsteer.io.formats.imported import Row
from hearsteer.io.frames import Tabular, existing_path
from hearsteer.logs.annotated import AnnotatedLog, read_log
from hearsteer.logs.finding import KnownLog
from hearsteer.logs.opening import logs_in
from hearsteer.parallel import parallel_map
from runner.errors import InputError
from runner.inference.direct.tracks import TrackResult
from runner.inference.estimates import NEEDS_MASKING, UNRELIABLE, Estimate, Quantity, quantity_named
from runner.inference.people.days import BETWEEN_DAYS, USUAL_DAYS, Days
from runner.inference.sampler.habit_estimates import habit_quantities
from runner.log.versions import Version
from runner.study.audibility import NOISE
from runner.study.estimator import Fit
from runner.study.files import StudyLike, as_study
from runner.study.study import Study

logger = logging.getLogger("hearsteer")
POOLED = "pooled"
MASKING = ", but needs masking"
FEWEST_LISTENERS_IN_PARALLEL = 8
Priors = dict[tuple[str, str], Days]  # by study and kind


@dataclass(frozen=True)
class Results(Tabular):
    """The estimates of all listeners in a folder, as `read_results` gives them.

    Attributes
    ----------
    results : list of dict
        A row for each listener, study, visit and parameter, with the columns of `hearsteer results`.
    agreement : list of dict
        Test-retest agreement, a row for each comparison and parameter.
    habits : list of dict
        Drift, slope and departures from the model in each run, with the columns of `results`.

    Examples
    --------
    >>> hearsteer.read_results("data").to_frame()["listener"].unique().tolist()
    ['P01']
    """

    results: list[Row]
    agreement: list[Row]
    habits: list[Row] = field(default_factory=list)

    def _rows(self) -> list[Row]:
        return self.results


@dataclass(frozen=True)
class Series:
    """One listener's runs of one version of a study."""

    study: str
    kind: str
    version: Version
    began: datetime
    rows: list[Row]
    day_evidence: tuple[float, ...] = ()  # of the pooled fit
    habit_rows: list[Row] = field(default_factory=list)
    tracks: dict[tuple[str, int], Sequence[TrackResult]] = field(default_factory=dict)  # by log and part


def read_results(folder: str | Path, study: StudyLike | None = None) -> Results:
    """List every listener's estimates, for each visit and pooled.

    Parameters
    ----------
    folder : str or Path
        All logs in and below it are read.
    study : Study, str, Path or dict, optional
        Brings a lab's own model or estimator, to fit its logs with.

    Returns
    -------
    Results

    Examples
    --------
    >>> hearsteer.read_results("data").results[0]["parameter"]
    'sigma_mon'
    """
    if not existing_path(folder).is_dir():
        raise InputError(f"{folder} is no folder. For one log, use read_log(path).result_rows().")
    groups = list(logs_in(Path(folder)).values())
    work = functools.partial(_read_listener, None if study is None else as_study(study))
    workers = 1 if len(groups) < FEWEST_LISTENERS_IN_PARALLEL else None
    series: list[list[Series]] = []
    for found, warnings in parallel_map(
        work, [(group, {}) for group in groups], label="Listeners", workers=workers
    ):
        series.append(found)
        for warning in warnings:
            logger.warning(warning)
    priors = _refined_priors(series)
    again = [(groups[index], own) for index, own in priors.items()]
    for index, (found, _) in zip(
        priors, parallel_map(work, again, label="Pooling", workers=workers), strict=True
    ):
        series[index] = found
    every = [item for own in series for item in own]
    rows, habits = (
        _with_versions(every),
        _with_versions([replace(item, rows=item.habit_rows) for item in every]),
    )
    visits = _with_versions([replace(item, rows=_visits_with_tracks(item)) for item in every])
    return Results(rows, agreement_rows(visits), habits)


def _visits_with_tracks(series: Series) -> list[Row]:
    rows = []
    for row in (row for row in series.rows if row["parameter"] and row["visit"] != POOLED):
        name, condition = series.version.study.labels.split(row["parameter"])
        estimate = Estimate(row["value"], row["low"], row["high"])
        quantity, tracks = (
            Quantity(scale=row["scale"] or "linear"),
            series.tracks.get((row["log"], row["part"]), ()),
        )
        rows.append(row | {"tracks": tracks_behind(name, condition, estimate, quantity, tracks)})
    return rows


def log_rows(log: AnnotatedLog) -> list[Row]:
    return _with_versions(series_of([log], None))


def _read_listener(
    study: Study | None, given: tuple[list[KnownLog], Priors]
) -> tuple[list[Series], list[str]]:
    known, priors = given
    logs, warnings = open_listener(known)
    return series_of(logs, study, priors=priors), warnings


def _refined_priors(listeners: Sequence[Sequence[Series]]) -> dict[int, Priors]:
    """What the others' retests say of a listener's change between days, where it is worth another fit."""
    retests: defaultdict[tuple[str, str], dict[int, tuple[float, ...]]] = defaultdict(dict)
    for index, own in enumerate(listeners):
        for item in (item for item in own if item.day_evidence):
            retests[item.study, item.kind][index] = item.day_evidence
    priors: defaultdict[int, Priors] = defaultdict(dict)
    for key, evidence in retests.items():
        for index in evidence:
            days = refined_days(found for other, found in evidence.items() if other != index)
            if days != USUAL_DAYS:
                priors[index][key] = days
    return priors


def open_listener(known: list[KnownLog]) -> tuple[list[AnnotatedLog], list[str]]:
    """The logs that can be read, and the warnings."""
    logs, warnings = [], []
    for item in known:
        try:
            log = read_log(item)
            _ = log.studies
        except InputError as error:
            warnings.append(f"{error} It is left out.")
            continue
        logs.append(log)
        warnings += log.damage_warnings
        warnings += (
            f"{log.path}: {finding.text}"
            for part, logged in enumerate(log.studies)
            if logged.estimator.gives_audiogram
            for finding in log.fit(part).findings
            if finding.kind == "absence"
        )
    return logs, warnings


def _with_versions(series: Sequence[Series]) -> list[Row]:
    names = version_names(series)
    return [row | {"study": name} for item, name in zip(series, names, strict=True) for row in item.rows]


def version_names(series: Sequence[Series]) -> list[str]:
    """A study's versions are numbered in the order of their first use, alike for all listeners."""
    versions: dict[tuple[str, str], list[Version]] = {}
    names = {}
    for item in sorted(series, key=lambda item: item.began):
        number = _place_among(versions.setdefault((item.study, item.kind), []), item.version) + 1
        names[id(item)] = f"{item.study}, version {number}" if number > 1 else item.study
    return [names[id(item)] for item in series]


def _place_among(known: list[Version], version: Version) -> int:
    """A version that is new is added."""
    for index, other in enumerate(known):
        if version.matches(other):
            return index
    known.append(version)
    return len(known) - 1


def series_of(
    logs: Sequence[AnnotatedLog],
    own: Study | None,
    pool: bool = True,
    priors: Priors | None = None,
    only: tuple[str, str] | None = None,
) -> list[Series]:
    """Simulated and measured logs are never pooled, nor are studies that measure different things.

    `only` names one study and kind.
    """
    versions: dict[tuple[str, str], list[Version]] = {}
    alike: dict[tuple[str, str, int], list[LoggedRun]] = {}
    for log in _in_order(logs):
        for part in sorted({item.presented.part for item in log.outcomes} | log.logged_results.keys() or {0}):
            key = log.studies[part].name, log.header.kind
            place = _place_among(versions.setdefault(key, []), Version.in_log(log, part))
            alike.setdefault((*key, place), []).append((log, part))
    return [
        Series(
            name,
            kind,
            versions[name, kind][place],
            datetime.fromisoformat(runs[0][0].header.started),
            *_series_rows(runs, own, pool, (priors or {}).get((name, kind), USUAL_DAYS)),
            habit_rows=_habit_rows(runs, own),
            tracks={
                (log.path.name, part + 1): log.results[part].tracks
                for log, part in runs
                if part in log.results
            },
        )
        for (name, kind, place), runs in alike.items()
        if only in (None, (name, kind))
    ]


def _series_rows(
    runs: Sequence[LoggedRun], own: Study | None, pool: bool, days: Days
) -> tuple[list[Row], tuple[float, ...]]:
    """With the evidence on the change between days."""
    logged = runs[0][0].studies[runs[0][1]]
    given = own if own and _can_stand_for(own, logged) else None
    quantities, rows, usable = quantities_of(runs, given), [], []
    estimator = (given or logged).estimator
    for number, (log, part) in enumerate(runs, 1):
        fit = log.fit(part, given)
        rows += _rows([(log, part)], _planned_visit(log) or number, fit, _status(log, part), quantities)
        is_refitted = estimator.can_fit and estimator.pools_trials
        if (fit.estimates or (is_refitted and fit.trials)) and fit.is_reliable:
            usable.append((log, part))
    if len(usable) < 2 or not pool:
        return rows, ()
    pooled = pooled_fit(usable, given, days)
    if not pooled.averaged:
        return rows + _rows(
            usable, POOLED, pooled, f"one fit to {len(usable)} runs", quantities
        ), pooled.day_evidence
    for indices, names in itertools.groupby(pooled.estimates, pooled.averaged.__getitem__):
        having = [usable[index] for index in indices]
        means = Fit(
            {name: pooled.estimates[name] for name in names},
            pooled.findings,
            sum(log.fit(part, given).trials for log, part in having),
            habits=pooled.habits,
        )
        status = f"mean of {len(having)} runs" if len(having) > 1 else "from 1 run"
        rows += _rows(having, POOLED, means, status, quantities)
    return rows, pooled.day_evidence


def _habit_rows(runs: Sequence[LoggedRun], own: Study | None) -> list[Row]:
    logged, rows = runs[0][0].studies[runs[0][1]], []
    given = own if own and _can_stand_for(own, logged) else None
    for number, (log, part) in enumerate(runs, 1):
        if (fit := log.fit(part, given)).habits:
            quantities = habit_quantities(logged.levels.quantity)
            habits, visit = replace(fit, estimates=fit.habits), _planned_visit(log) or number
            rows += _rows([(log, part)], visit, habits, _status(log, part), quantities)
    return rows


def _can_stand_for(own: Study, logged: Study) -> bool:
    """Only for a model or other code: all else is whole in the logs."""
    is_same = (own.name, own.stimulus.function) == (logged.name, logged.stimulus.function)
    return is_same and (own.estimator.fits_model or not logged.estimator.can_fit)


def _in_order(logs: Sequence[AnnotatedLog]) -> list[AnnotatedLog]:
    """A booth's own numbers are surer than its clock, but two booths each start at 1."""
    booths = {log.header.booth for log in logs} - {None}
    by_serial = len(booths) < 2 and len({log.header.serial for log in logs}) == len(logs)
    return sorted(
        logs,
        key=lambda log: (
            _planned_visit(log) or 0,
            log.header.serial if by_serial else 0,
            datetime.fromisoformat(log.header.started),
        ),
    )


def _planned_visit(log: AnnotatedLog) -> int | None:
    battery = log.header.battery
    return battery.visit if battery and battery.visits > 1 else None


def _status(log: AnnotatedLog, part: int) -> str:
    if log.exclusion(part):
        return "excluded"
    result = log.logged_results.get(part)
    return result.stop_reason.removesuffix(MASKING) if result and result.finished else "unfinished"


def _change_between_days(study: Study, name: str, fit: Fit) -> list[str]:
    """The estimate's own, or else its condition's, or else that of all thresholds."""
    _, bracket, condition = name.partition(" (")
    for key in (f"{BETWEEN_DAYS} of {name}", BETWEEN_DAYS + bracket + condition, BETWEEN_DAYS):
        if found := fit.habits.get(key):
            size = f"{found.value:.2f} {study.estimator.quantity(key).unit or ''}".strip()
            return [f"SD between days {size} ({found.low:.2f} to {found.high:.2f})"]
    return []


def _rows(
    runs: Sequence[LoggedRun], visit: int | str, fit: Fit, status: str, quantities: dict[str, Quantity]
) -> list[Row]:
    """A run without estimates still gets a row."""
    log, part = runs[0]
    study, alone = log.studies[part], visit != POOLED
    if not (fit.is_reliable or status == "excluded" or UNRELIABLE in status):
        status += f", but {UNRELIABLE}"
    rows = []
    estimates: Sequence[tuple[str | None, Estimate | None]] = list(fit.estimates.items()) or [(None, None)]
    for name, estimate in estimates:
        quantity = quantity_named(name, quantities) if name else None
        findings = [item for item in fit.findings if not item.estimates or name in item.estimates]
        notes = [item.text.removesuffix(".") for item in findings]
        notes += _noise_notes(runs) + [item.describe() for item in log.annotations if alone]
        notes += _change_between_days(study, name, fit) if name and not alone else []
        rows.append(
            {
                "listener": log.header.listener,
                "study": study.name,
                "visit": visit,
                "parameter": name,
                "value": estimate and estimate.value,
                "low": estimate and estimate.low,
                "high": estimate and estimate.high,
                "unit": quantity and quantity.unit,
                "scale": quantity and quantity.scale,
                "trials": fit.trials,
                "status": status + MASKING
                if any(item.kind == NEEDS_MASKING for item in findings)
                else status,
                "kind": log.header.kind,
                "model": study.model_settings.function if study.model_settings else None,
                "started": log.header.started if alone else None,
                "log": log.path.name if alone else None,
                "part": part + 1 if alone else None,
                "notes": "; ".join(notes) or None,
            }
        )
    return rows


def _noise_notes(runs: Sequence[LoggedRun]) -> list[str]:
    """Such runs share a mean with the others, so a reader must see that they differed."""
    pairs = set()
    for study in (log.studies[part] for log, part in runs):
        if study.suited:
            pairs.add((study.stimulus.settings[NOISE], study.suited.usual_noise_db_spl))
        for condition, resolved in zip(study.conditions, study.resolved, strict=False):
            usual = (study.stimulus.settings | condition).get(NOISE)
            if NOISE in resolved and isinstance(usual, int | float):
                pairs.add((resolved[NOISE], usual))
    return [
        f"the noise had {played:g} dB SPL for this listener, in place of {usual:g}"
        for played, usual in sorted(pairs)
        if played != usual
    ]
