"""Fits earlier trials with their study's estimator, or without a study a psychometric function."""

import contextlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from hearsteer.analysis.gathered import Gathered
from hearsteer.analysis.gathering import gather, gather_opened, parts_for, refuse_unlike
from hearsteer.analysis.imported_curves import measurements
from hearsteer.analysis.parabola import parabola_estimates
from hearsteer.analysis.pooling import pooled_fit
from hearsteer.analysis.retests import Retests
from hearsteer.analysis.sources import Source, logs_among, names_of, open_sources, path_of
from hearsteer.analysis.table_thresholds import fit_thresholds
from hearsteer.io.file_map import Question, as_reading
from hearsteer.io.formats.imported import Imported
from hearsteer.io.formats.reading import Reading, read_other
from hearsteer.io.frames import Tabular, as_paths
from hearsteer.io.ids import id_key
from hearsteer.io.tables import gc_paused
from runner.errors import InputError
from runner.inference.estimates import Estimate, Finding
from runner.inference.fits.crossings import name_at_percent, share_of_rise
from runner.inference.people.false_alarms import FALSE_ALARM_RATE
from runner.inference.tally import Tally
from runner.log.versions import Version
from runner.progress import progress
from runner.study.estimator import Fit
from runner.study.files import StudyLike, as_study
from runner.study.study import Study

logger = logging.getLogger("hearsteer")


@dataclass(frozen=True)
class FitResult(Tabular):
    """One listener's estimates, as `fit` gives them.

    Attributes
    ----------
    study : str or None
    trials : int
        How many counted.
    estimates : dict of str to Estimate
    lapse : Estimate or None
        The share of trials on which the listener guessed, where there is one such rate.
    findings : tuple of Finding
        Such as misfit or guessing.
    warnings : tuple of str
        The findings' texts, and any doubts about the files.
    units : dict of str to str
        Of the estimates and habits that have one.
    habits : dict of str to Estimate
        Such as the listener's drift, slope and departures from the model, which the estimates allow for.
    listeners : dict of str to FitResult
        Each one's result, where tables hold several. The names in `estimates` then say whose they are.

    Examples
    --------
    >>> result = hearsteer.fit("data/P01_binaural.msgpack")
    >>> list(result.to_frame().columns)
    ['parameter', 'value', 'low', 'high', 'unit']
    """

    study: str | None
    trials: int
    estimates: dict[str, Estimate]
    lapse: Estimate | None
    warnings: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    units: dict[str, str] = field(default_factory=dict)
    habits: dict[str, Estimate] = field(default_factory=dict)
    listeners: dict[str, "FitResult"] = field(default_factory=dict)

    def _rows(self) -> list[dict[str, object]]:
        return [
            {
                "parameter": name,
                "value": item.value,
                "low": item.low,
                "high": item.high,
                "unit": self.units.get(name),
            }
            for name, item in self.estimates.items()
        ]

    def _notes(self) -> Sequence[str]:
        return self.warnings


def fit(
    files: str | Path | Sequence[str | Path],
    study: StudyLike | None = None,
    *,
    listener: str | None = None,
    estimator: Literal["posterior", "parabola"] = "posterior",
    reading: Reading | None = None,
    function: Literal["cumulative_normal", "logistic"] = "cumulative_normal",
    percent: float | Sequence[float] = (),
    long_term: bool | None = None,
) -> FitResult:
    """Estimate one listener's parameters or thresholds from their trials.

    Parameters
    ----------
    files : path or list of paths
        Logs, folders of logs, tables of trials or other programs' files. They are pooled. A study's model
        can also be fitted to tables of thresholds.
    study : Study, str, Path or dict, optional
        Whose estimator to use. Logs name their own.
    listener : str, optional
        Picks one. Without it, each listener of a table gets a result, and logs must be of one. The others'
        retests tell how much listeners change between days.
    estimator : {"posterior", "parabola"}
        The parabola is the estimator of Dietze et al. (2024), for a study with a model.
    reading : Reading, optional
        How to read files that are no logs.
    function : {"cumulative_normal", "logistic"}
        What is fitted to each condition if there is no study at all.
    percent : float or list of float, optional
        Adds each condition's threshold at these percentages correct, such as 70.7. For a table of
        thresholds, it is the percentage that they track.
    long_term : bool, optional
        Whether the intervals of a single day are to hold for other days too, as those of several days do.
        By default they are only where several dated runs are pooled without a study.

    Returns
    -------
    FitResult

    Examples
    --------
    >>> sorted(hearsteer.fit("data", listener="P01").estimates)
    ['delta_l_max', 'l_max', 'sigma_bin', 'sigma_mon']
    """
    if estimator not in ("posterior", "parabola"):
        raise InputError(f"The estimator must be 'posterior' or 'parabola', and not '{estimator}'.")
    paths, reading = as_paths(files), as_reading(reading)
    sources, percents = open_sources(paths, listener, reading), np.ravel(percent).astype(float).tolist()
    named = None if study is None else as_study(study)
    retests = Retests(paths, named, reading)
    if logs_among(sources) or (study is None and estimator == "parabola"):
        answers = gather(sources, named, listener, reading)
        _mention_other_parts(answers, sources)
        return _fit_answers(retests.applied_to(answers, bool(long_term)), estimator, reading, percents)
    fields = list(named.conditions[0]) if named else []

    def fit_one(own: list[Imported], name: str | None) -> FitResult:
        if named is None:
            return _fit_without_study(own, name, function, percents, long_term, retests)
        if estimator == "posterior" and own and not any(table.trials.columns for table in own):
            return _result(named, fit_thresholds(own, named, percents), [])
        answers = gather_opened(own, named, name, reading, names_of(paths))
        return _fit_answers(retests.applied_to(answers, bool(long_term)), estimator, reading, percents)

    # Curves are quick, and the collector would spend longer on a large table's rows than they take.
    with contextlib.nullcontext() if named else gc_paused():
        tables = [read_other(path, reading, listener, fields) for path in map(path_of, sources)]
        retests = Retests(paths, named, reading, () if listener else tables)
        people = list({id_key(name): name for table in tables for name in table.listeners}.values())
        result = _fit_each(tables, people, fit_one) if len(people) > 1 else fit_one(tables, listener)
        tables.clear()
    return result


def _fit_each(
    tables: list[Imported], people: list[str], fit_one: Callable[[list[Imported], str], FitResult]
) -> FitResult:
    """One listener's trouble costs the others nothing."""
    for table in (table for table in tables if not table.listeners):
        raise InputError(f"{table.path} names no listener, and the other files name several. Fit it alone.")
    each, problems = {}, {}
    for name in progress(sorted(people), label="Listeners"):
        own = [table.of_listener(name) for table in tables]
        try:
            each[name] = fit_one([one for one in own if one.trials.rows or one.tracks.rows], name)
        except Question:
            raise
        except InputError as error:
            problems[name] = error
    if not each:
        raise next(iter(problems.values()))
    warnings = [f"'{name}' has no result. {error}" for name, error in problems.items()]
    for warning in warnings:
        logger.warning(warning)

    def theirs(key: str, name: str) -> str:
        estimate, _, condition = key.partition(" (")
        return f"{estimate} (listener {name}{', ' + condition if condition else ')'}"

    return FitResult(
        next(iter(each.values())).study,
        sum(one.trials for one in each.values()),
        {theirs(key, name): item for name, one in each.items() for key, item in one.estimates.items()},
        None,
        (*warnings, *(f"{name}: {text}" for name, one in each.items() for text in one.warnings)),
        units={theirs(key, name): unit for name, one in each.items() for key, unit in one.units.items()},
        habits={theirs(key, name): item for name, one in each.items() for key, item in one.habits.items()},
        listeners=each,
    )


def _fit_answers(answers: Gathered, estimator: str, reading: Reading, percents: Sequence[float]) -> FitResult:
    refuse_unlike(answers)
    if estimator == "parabola":
        tally = Tally.of(answers.counted)
        found = Fit(parabola_estimates(answers.study.model, tally), trials=tally.trials)
    else:
        found = _fit(answers, reading)
    found = replace(found, estimates=found.estimates | _at_percents(answers.study, found, percents))
    warnings = [finding.text for finding in found.findings]
    if "uncalibrated" in answers.kinds:
        warnings.append("The sound was not calibrated, so this is no measurement.")
    return _result(answers.study, found, warnings)


def _at_percents(study: Study, found: Fit, percents: Sequence[float]) -> dict[str, Estimate]:
    if percents and not (found.curves or found.model_fit):
        raise InputError(
            f"This fit of '{study.name}' has no psychometric function, so --percent cannot be used."
        )
    estimates: dict[str, Estimate] = {}
    for percent in percents:
        levels = [(curve.counts.condition, curve.at_percent(percent)) for curve in found.curves]
        if model_fit := found.model_fit:
            for condition in (counts.condition for counts in model_fit.tally):
                share = share_of_rise(percent, int(condition.get("alternatives", study.task.alternatives)))
                levels.append((condition, model_fit.level_at(condition, share)))
        estimates |= {study.estimate_name(name_at_percent(percent), where): level for where, level in levels}
    return estimates


def _result(study: Study, found: Fit, warnings: list[str]) -> FitResult:
    for warning in warnings:
        logger.warning(warning)
    units = {
        name: unit for name in found.estimates | found.habits if (unit := study.estimator.quantity(name).unit)
    }
    return FitResult(
        study.name,
        found.trials,
        found.estimates,
        found.lapse,
        tuple(warnings),
        found.findings,
        units,
        found.habits,
    )


def _fit(answers: Gathered, reading: Reading) -> Fit:
    """Runs that are only averaged keep the estimates in their logs."""
    study, runs = answers.study, answers.runs
    averages = not study.estimator.pools_trials
    versions = [Version.in_log(log, part) for log, part in runs]
    if averages and not all(version.matches(versions[0]) for version in versions):
        raise InputError(
            f"'{study.name}' was changed between these logs, so they have no mean. Fit them singly."
        )
    is_logged = len(runs) == len(answers.sittings) and all(item.study.name == study.name for item in versions)
    if averages and is_logged and not reading.where and not study.own_estimator:
        found = pooled_fit(runs, days=answers.sittings[0].other_days)
        used = {index for indices in found.averaged.values() for index in indices}
        for index, (log, part) in enumerate(runs):
            if used and index not in used:
                why = " ".join(item.text for item in log.fit(part).findings) or "It has no estimates."
                logger.warning(f"{log.path} is left out. {why}")
    else:
        found = answers.fit()
    if not found.estimates and not found.is_reliable:
        where = f" in {names_of(answers.logs)}" if runs else ""
        why = " ".join(finding.text for finding in found.findings)
        raise InputError(f"What was measured{where} is unreliable, and gives no estimates.\n{why}")
    misfits = [finding.text for finding in found.findings if finding.kind == "misfit"]
    if misfits and not found.estimates.keys() - {FALSE_ALARM_RATE}:
        raise InputError(" ".join(misfits))
    if not found.estimates:
        raise InputError(
            f"These trials of '{study.name}' give no threshold. If the run is unfinished, go on with it, "
            "with `hearsteer run --resume`."
        )
    return found


def _mention_other_parts(answers: Gathered, sources: list[Source]) -> None:
    others = {
        study.name
        for log in logs_among(sources)
        for part, study in enumerate(log.studies)
        if not study.practice and part not in parts_for(answers.study, log)
    }
    if others:
        logger.warning(
            f"Only '{answers.study.name}' is fitted, and not {', '.join(sorted(others))}. "
            "Choose with --where study=NAME, or see all with `hearsteer results`."
        )


def _fit_without_study(
    tables: list[Imported],
    listener: str | None,
    function: str,
    percents: Sequence[float],
    long_term: bool | None,
    retests: Retests,
) -> FitResult:
    found, paths = (
        measurements(tables, function, long_term, retests.for_curves),
        [table.path for table in tables],
    )
    estimates = {name: value for item in found for name, value in item.estimates(percents).items()}
    problems = list(
        dict.fromkeys(item.why_no_curve for item in found if item.tally.trials and not item.curve)
    )
    if not estimates:
        whose = f" of listener '{listener}'" if listener else ""
        nothing = f"There are no counted trials or finished tracks{whose}."
        raise InputError(f"{names_of(paths)}: {problems[0] if problems else nothing}")
    findings = tuple(
        Finding("falling", f"In {item.name}, performance falls as the level rises.")
        for item in found
        if item.curve and item.curve.sign < 0
    )
    warnings = (*filter(None, problems), *(finding.text for finding in findings))
    for warning in warnings:
        logger.warning(warning)
    if aborted := sum(item.aborted for item in found):
        logger.warning(
            f"Aborted tracks give no threshold. There {'is one' if aborted == 1 else f'are {aborted}'}."
        )
    lapse = found[0].curve.posterior.lapse if len(found) == 1 and found[0].curve else None
    habits = {name: value for item in found for name, value in item.habits.items()}
    units = {name: unit for item in found for name, unit in item.units(percents).items()}
    trials = sum(item.tally.trials for item in found)
    return FitResult(None, trials, estimates, lapse, warnings, findings, units, habits)
