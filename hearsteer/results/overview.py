"""All listeners' results in one table: each visit's estimates, and those of the visits pooled."""

import functools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from hearsteer.mishaps import annotations
from hearsteer.mishaps.annotated import AnnotatedLog, read_log
from hearsteer.mishaps.withdrawals import logs_by_listener
from hearsteer.parallel import parallel_map
from hearsteer.results.agreement import agreement_rows
from hearsteer.results.pooling import Sitting, can_refit, is_unreliable, mean_of, measured_by, refit, replayed
from hearsteer.results.rows import Row
from runner.errors import InputError
from runner.inference.estimates import Estimate
from runner.log.records import Outcome, Result
from runner.study import Study
from runner.study_files import as_study

logger = logging.getLogger("hearsteer")
POOLED = "pooled"
LISTENERS_PER_WORKER = 4


@dataclass(frozen=True)
class Results:
    results: list[Row]
    agreement: list[Row]


def read_results(folder: str | Path, study: Study | str | Path | None = None) -> Results:
    """Of all logs in and below the folder. `study` brings a lab's own model, to refit its logs with."""
    groups = list(logs_in(Path(folder)).values())
    work = functools.partial(_read_listener, None if study is None else as_study(study))
    rows: list[Row] = []
    for found, warnings in parallel_map(
        work, groups, label="Listeners", workers=1 if len(groups) < 2 * LISTENERS_PER_WORKER else None
    ):
        rows += found
        for warning in warnings:
            logger.warning(warning)
    return Results(rows, agreement_rows([row for row in rows if row["visit"] != POOLED]))


def logs_in(folder: Path) -> dict[str, list[Path]]:
    """By listener. Of several copies of one log, the longest is taken."""
    found = logs_by_listener(folder)
    for item in found.pop(None, []):
        logger.warning(f"{item.log} is no log, or is cut off within its header. It is left out.")
    if not found:
        raise InputError(
            f"{folder} holds no logs (*.msgpack). For other programs' files, use `hearsteer export`."
        )
    copies: dict[object, list[tuple[str, Path]]] = {}
    for listener, items in found.items():
        for item in items:
            copies.setdefault(item.identity, []).append((str(listener), item.log))
    logs: dict[str, list[Path]] = {}
    for same in copies.values():
        listener, path = _best_copy(same)
        logs.setdefault(listener, []).append(path)
    return dict(sorted(logs.items()))


def _best_copy(copies: list[tuple[str, Path]]) -> tuple[str, Path]:
    best = max(copies, key=lambda item: item[1].stat().st_size)
    for _, path in (item for item in copies if item != best):
        if set(annotations.read(path)) - set(annotations.read(best[1])):
            raise InputError(f"{path} is a copy of {best[1]} with other annotations. Merge them with sync.")
        logger.warning(f"{path} is a copy of {best[1]}, and is left out.")
    return best


def _read_listener(study: Study | None, paths: list[Path]) -> tuple[list[Row], list[str]]:
    logs, warnings = [], []
    for path in paths:
        try:
            log = read_log(path)
            _ = log.studies
        except InputError as error:
            warnings.append(f"{error} It is left out.")
            continue
        logs.append(log)
        warnings += log.damage_warnings
    return listener_rows(logs, study), warnings


def listener_rows(logs: Sequence[AnnotatedLog], own: Study | None = None) -> list[Row]:
    """Simulated and measured logs are never pooled, nor are studies that measure different things."""
    series: dict[tuple[str, str], list[Sitting]] = {}
    versions: dict[tuple[str, str], list[tuple]] = {}
    for log in _in_order(logs):
        begun = {item.presented.part for item in log.outcomes} | log.logged_results.keys() or {0}
        for part in sorted(begun):
            kind, study = log.header.kind, log.studies[part]
            known = versions.setdefault((kind, study.name), [])
            if (measure := measured_by(study)) not in known:
                known.append(measure)
            version = known.index(measure) + 1
            name = f"{study.name}, version {version}" if version > 1 else study.name
            series.setdefault((kind, name), []).append((log, part))

    rows = []
    for (_, name), sittings in series.items():
        logged = sittings[0][0].studies[sittings[0][1]]
        given = own if own and own.name == logged.name and _can_stand_for(own, logged) else None
        visits = [_estimates(log, part, given) for log, part in sittings]
        for number, (sitting, estimates) in enumerate(zip(sittings, visits, strict=True), 1):
            log, part = sitting
            rows += _rows(name, [sitting], _planned_visit(log) or number, estimates, _status(log, part))
        usable = [
            (sitting, found)
            for sitting, found in zip(sittings, visits, strict=True)
            if found and not is_unreliable(*sitting)
        ]
        if len(usable) > 1:
            pooled = [sitting for sitting, _ in usable]
            if given or can_refit(logged):
                rows += _rows(name, pooled, POOLED, refit(pooled, given), f"one fit to {len(usable)} runs")
            else:
                status = f"mean of {len(usable)} runs" + ", but needs masking" * _needs_masking(pooled)
                rows += _rows(name, pooled, POOLED, mean_of([item for _, item in usable]), status)
    return rows


def _can_stand_for(own: Study, logged: Study) -> bool:
    """Only for its model: other studies are whole in their logs."""
    return bool(own.model_settings) and own.stimulus.function == logged.stimulus.function


def _needs_masking(sittings: Sequence[Sitting]) -> bool:
    audiograms = (log.results[part].audiogram for log, part in sittings if part in log.results)
    return any(point.needs_masking for item in audiograms if item for point in item.points)


def _in_order(logs: Sequence[AnnotatedLog]) -> list[AnnotatedLog]:
    """A booth's own numbers are surer than its clock, but two booths each start at 1."""
    by_serial = len({log.header.serial for log in logs}) == len(logs)
    return sorted(
        logs,
        key=lambda log: (
            _planned_visit(log) or 0,
            log.header.serial * by_serial,
            datetime.fromisoformat(log.header.started),
        ),
    )


def _planned_visit(log: AnnotatedLog) -> int | None:
    battery = log.header.battery
    return battery.visit if battery and battery.visits > 1 else None


def _is_current(log: AnnotatedLog, part: int) -> bool:
    """Whether a result follows the part's last answer, which after a crash it does not."""
    for record in reversed(log.records):
        if isinstance(record, Result) and record.part == part:
            return True
        if isinstance(record, Outcome) and record.presented.part == part and record.void is None:
            return False
    return False


def _estimates(log: AnnotatedLog, part: int, given: Study | None) -> dict[str, Estimate]:
    study = log.studies[part]
    if _is_current(log, part) and not (given and log.excluded_outcomes(part)):
        return log.results[part].estimates
    if given or can_refit(study):
        return refit([(log, part)], given)
    # An audiogram's procedure cannot leave a trial out, and a lab's own model is not at hand.
    is_replayable = study.is_speech or not (study.model_settings or log.excluded_outcomes(part) or log.damage)
    return replayed(log, part) if is_replayable else {}


def _status(log: AnnotatedLog, part: int) -> str:
    if log.exclusion(part):
        return "excluded"
    result = log.logged_results.get(part)
    return result.stop_reason if result and result.finished else "unfinished"


def _rows(
    label: str, sittings: Sequence[Sitting], visit: int | str, estimates: dict[str, Estimate], status: str
) -> list[Row]:
    """A run without estimates still gets a row."""
    log, part = sittings[0]
    study, alone = log.studies[part], visit != POOLED
    trials = sum(
        item.presented.part == index and item.presented.trial.counted and item.void is None
        for each, index in sittings
        for item in each.outcomes
    )
    before = {"listener": log.header.listener, "study": label, "visit": visit}
    after = {
        "trials": trials,
        "status": status,
        "kind": log.header.kind,
        "model": study.model_settings.function if study.model_settings else None,
        "started": log.header.started if alone else None,
        "log": log.path.name if alone else None,
        "part": part + 1 if alone else None,
        "notes": "; ".join(item.describe() for item in log.annotations) or None if alone else None,
    }
    found: list[Row] = [
        {
            "parameter": name,
            "value": item.value,
            "low": item.low,
            "high": item.high,
            "scale": scale_of(study, name),
        }
        for name, item in estimates.items()
    ]
    return [
        before | row | after
        for row in found or [dict.fromkeys(("parameter", "value", "low", "high", "scale"))]
    ]


def scale_of(study: Study, name: str) -> str:
    if study.model_settings and name in study.model_settings.parameters:
        return study.model_settings.parameters[name].scale
    return study.levels.scale if name.startswith(("threshold", "width")) else "linear"
