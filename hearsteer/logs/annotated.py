"""A log as every analysis sees it: with its listener's ID corrected, and excluded trials not counted."""

import dataclasses
import logging
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from hearsteer.io.ids import id_key, tidy_id
from hearsteer.logs import annotations
from hearsteer.logs.annotations import Annotation
from hearsteer.logs.finding import KnownLog, find_logs
from runner.audiogram import CLEAR_GAP_DB, Audiogram
from runner.errors import InputError
from runner.estimators.audiogram import findings_of
from runner.log import reader
from runner.log.records import Header, Outcome, Presented, Record, Result, Session
from runner.study.estimator import Fit, Sitting
from runner.study.study import Study
from runner.visit.replay import replay

logger = logging.getLogger("hearsteer")


@dataclass(frozen=True, kw_only=True)
class AnnotatedLog(reader.Log):
    annotations: list[Annotation] = field(default_factory=list)  # those in force
    logged_listener: str = ""
    torn_notes: list[str] = field(default_factory=list)  # what is wrong with each
    logged_results: dict[int, Result] = field(default_factory=dict)

    def answered(self, part: int) -> list[Outcome]:
        return [item for item in self.outcomes if item.presented.part == part and item.void is None]

    def minutes(self, part: int) -> float:
        """From the first sound to the last answer, without the time between a stop and its resume."""
        sessions: list[list[float]] = [[]]
        for record in self.records:
            if isinstance(record, Session):
                sessions.append([])
            elif isinstance(record, Outcome) and record.presented.part == part and record.void is None:
                sessions[-1] += [
                    time_s for time_s in (record.onset_s, record.response_s) if time_s is not None
                ]
        return sum(max(times_s) - min(times_s) for times_s in sessions if times_s) / 60

    def counted(self, part: int) -> list[Outcome]:
        return list(filter(is_counted, self.answered(part)))

    def exclusion(self, part: int, trial: int | None = None) -> str | None:
        """The reason for which that trial, or else that whole part, is excluded."""
        return next((item.text for item in self.annotations if item.excludes(part, trial)), None)

    def excluded_outcomes(self, part: int) -> list[Outcome]:
        of_part = (item for item in self.outcomes if self.annotations and item.presented.part == part)
        return [item for item in of_part if self.exclusion(part, item.presented.trial.number)]

    def sitting(self, part: int) -> Sitting:
        """That part's answers."""
        return replay(self, part, lambda number: self.annotations and self.exclusion(part, number))

    def fit(self, part: int, own: Study | None = None) -> Fit:
        """The booth's estimates and findings, or after a crash or an exclusion those made again.

        `own` is the study with a lab's own code, where a fit needs that.
        """
        if own is not None:
            return self._without_excluded_air(self._fit(part, own))
        if part not in self._fits:
            self._fits[part] = self._without_excluded_air(self._fit(part, self.studies[part]))
        return self._fits[part]

    def current_result(self, part: int) -> Result | None:
        """The one that follows the part's last answer. After a crash there is none."""
        for record in reversed(self.records):
            if isinstance(record, Result) and record.part == part:
                return record
            if isinstance(record, Outcome) and record.presented.part == part and record.void is None:
                return None
        return None

    @cached_property
    def results(self) -> dict[int, Result]:
        """The booth's, made again where trials are excluded or bone conduction came later."""
        results = dict(self.logged_results)
        for part in filter(self._is_outdated, self.logged_results):
            fit = self.fit(part)
            results[part] = replace(
                results[part],
                estimates=fit.estimates,
                tracks=fit.tracks,
                audiogram=fit.audiogram,
                findings=fit.findings,
                habits=fit.habits,
            )
        return {
            part: replace(result, audiogram=self._standing(result.audiogram)) if result.audiogram else result
            for part, result in results.items()
        }

    def _without_excluded_air(self, fit: Fit) -> Fit:
        return dataclasses.replace(fit, audiogram=self._standing(fit.audiogram)) if fit.audiogram else fit

    def _standing(self, audiogram: Audiogram) -> Audiogram:
        """Bone conduction carries a copy of earlier air conduction. What is excluded there goes here too."""
        if not (audiogram.bone and audiogram.points):
            return audiogram
        copied, excluded = _thresholds(audiogram), set()
        for log in (self, *self._others_with_annotations):
            for part, result in log.logged_results.items():
                air = result.audiogram
                if not air or air.bone or not log.excluded_outcomes(part):
                    continue
                logged = _thresholds(air)
                if copied <= logged or logged <= copied:
                    left = None if log.exclusion(part) else log.fit(part).audiogram
                    excluded |= {(ear, hz) for ear, hz, _ in logged if not (left and left.point(ear, hz))}
        points = tuple(one for one in audiogram.points if (one.ear, one.frequency_hz) not in excluded)
        return replace(audiogram, points=points)

    @cached_property
    def _others_with_annotations(self) -> list["AnnotatedLog"]:
        """This listener's, in the log's folder."""
        if not any(self.path.parent.glob(f"*{annotations.SUFFIX}")):
            return []
        listener = id_key(self.header.listener.partition("@")[0])
        return [
            read_log(known)
            for known in find_logs(self.path.parent).logs
            if known.notes.by_id and not known.problem and id_key(known.listener) == listener
        ]

    def _is_outdated(self, part: int) -> bool:
        return bool(self.excluded_outcomes(part) or self._later_gaps(part))

    def _later_gaps(self, part: int) -> Audiogram | None:
        """A later part's audiogram with a clear air-bone gap, if this part's estimates would use one."""
        later = [other for other, result in self.logged_results.items() if other > part and result.audiogram]
        if not later or not self.studies[part].estimator.uses_bone_conduction:
            return None
        for other in sorted(later, reverse=True):
            found = self.fit(other).audiogram
            if found and found.reliable and not self.exclusion(other):
                gaps = (found.gap_db(point) or 0 for point in found.bone)
                if max(gaps, default=0) >= CLEAR_GAP_DB:
                    return found
        return None

    @cached_property
    def _fits(self) -> dict[int, Fit]:
        return {}

    def _fit(self, part: int, study: Study) -> Fit:
        result = None if self._is_outdated(part) else self.current_result(part)
        if result is None:
            return self._refit(part, study)
        counted = len(self.counted(part))
        if result.findings is not None:
            return _as_fit(result, counted)
        # A log of 0.1.0 keeps its estimates, and what it lacks is made now.
        fresh = self._refit(part, study, quietly=True)
        findings = findings_of(result.audiogram) if result.audiogram else fresh.findings
        dropped = tuple(fresh.dropped) if fresh.is_reliable else ()
        made = replace(result, findings=findings, method=fresh.method, dropped=dropped, habits=fresh.habits)
        return _as_fit(made, counted)

    def _refit(self, part: int, study: Study, quietly: bool = False) -> Fit:
        sitting = self.sitting(part)
        if audiogram := self._later_gaps(part):
            sitting = dataclasses.replace(sitting, study=replace(sitting.study, audiogram=audiogram))
        try:
            return study.estimator.fit([sitting])
        except InputError as error:
            if not quietly and not self.exclusion(part):
                why = "rest on excluded trials" if self.excluded_outcomes(part) else "lack its last trials"
                logger.warning(
                    f"{self.path}: the logged estimates of '{study.name}' {why}, and are left out. {error}"
                )
            return Fit(tracks=study.procedure.tracks(sitting.study, sitting.trials))

    @property
    def damage_warnings(self) -> list[str]:
        return super().warnings + self.torn_notes

    @property
    def warnings(self) -> list[str]:
        return self.damage_warnings + [f"{self.path.name}: {item.describe()}" for item in self.annotations]


def _thresholds(audiogram: Audiogram) -> set[tuple[str, float, float]]:
    return {(point.ear, point.frequency_hz, point.level_db_hl) for point in audiogram.points}


def _as_fit(result: Result, counted: int) -> Fit:
    return Fit(
        result.estimates,
        result.findings or (),
        counted - len(result.dropped),
        result.method,
        habits=result.habits,
        dropped=frozenset(result.dropped),
        tracks=result.tracks,
        audiogram=result.audiogram,
    )


def is_counted(outcome: Outcome) -> bool:
    return outcome.presented.trial.counted and outcome.void is None


def read_log(path: str | Path | KnownLog) -> AnnotatedLog:
    """Read a log together with its annotations."""
    return annotate(reader.read_log(Path(path)), path if isinstance(path, KnownLog) else None)


def annotate(log: reader.Log, known: KnownLog | None = None) -> AnnotatedLog:
    """Apply a log's annotations. `known` has them, and the listener's name, if its folder has been read."""
    if isinstance(log, AnnotatedLog):
        return log
    if known is None:
        if not (found := find_logs(log.path).logs):
            raise InputError(f"{log.path} was moved or replaced while it was read. Try again.")
        known = found[0]
    if known.problem:
        raise InputError(known.problem)
    notes = annotations.in_force(known.notes.all)
    header = replace(log.header, listener=tidy_id(known.listener))

    def uncounted(presented: Presented) -> Presented:
        if any(item.excludes(presented.part, presented.trial.number) for item in notes):
            return replace(presented, trial=replace(presented.trial, counted=False))
        return presented

    def corrected(record: Record) -> Record:
        if isinstance(record, Outcome):
            return replace(record, presented=uncounted(record.presented))
        if isinstance(record, Presented):
            return uncounted(record)
        return header if isinstance(record, Header) else record

    fields = {item.name: getattr(log, item.name) for item in dataclasses.fields(log)}
    fields |= {"header": header, "records": list(map(corrected, log.records)) if notes else log.records}
    return AnnotatedLog(
        **fields,
        annotations=notes,
        logged_listener=log.header.listener,
        logged_results=log.results,
        torn_notes=[line.problem for line in known.notes.broken],
    )
