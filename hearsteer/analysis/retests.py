"""What the retests of the other listeners in the given files say of the change between days."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from hearsteer.analysis.gathered import Gathered
from hearsteer.analysis.gathering import gather_opened
from hearsteer.analysis.imported_curves import day_evidence, measurements
from hearsteer.analysis.pooling import DayEvidence, refined_days
from hearsteer.analysis.results import open_listener, series_of
from hearsteer.io.formats.imported import Imported
from hearsteer.io.formats.reading import Reading, read_other
from hearsteer.io.ids import id_key
from hearsteer.logs.finding import KnownLog
from hearsteer.logs.opening import is_log, known_logs
from runner.errors import InputError
from runner.inference.people.days import USUAL_DAYS, Days
from runner.progress import progress
from runner.study.study import Study

logger = logging.getLogger("hearsteer")


class Retests:
    """Nothing is read or fitted until a listener's days are pooled. `tables` are those already read whole."""

    def __init__(
        self, files: Sequence[Path], study: Study | None, reading: Reading, tables: Sequence[Imported] = ()
    ) -> None:
        self._files, self._study, self._reading, self._read = files, study, reading, tables
        self._evidence: dict[tuple, DayEvidence] = {}

    def applied_to(self, answers: Gathered, long_term: bool = False) -> Gathered:
        """The same answers, with what is expected of other days."""
        days, listener = USUAL_DAYS, next(iter(answers.listeners), "")
        if long_term or len({sitting.day for sitting in answers.sittings}) > 1:
            if answers.runs:
                log, part = answers.runs[0]
                days = self._days(listener, self._in_logs, log.studies[part].name, log.header.kind)
            else:
                days = self._days(listener, self._in_tables, None)
        days = dataclasses.replace(days, long_term=long_term)
        sittings = [dataclasses.replace(sitting, other_days=days) for sitting in answers.sittings]
        return dataclasses.replace(answers, sittings=sittings)

    def for_curves(self, listener: str, function: str) -> Days:
        """Where there is no study."""
        return self._days(listener, self._in_tables, function)

    def _days(self, listener: str, evidence_of: Callable[..., DayEvidence], *of_what: str | None) -> Days:
        def of_others(names: list[str]) -> Iterator[DayEvidence]:
            others = [name for name in names if id_key(name) != id_key(listener)]
            for name in progress(others, label="Retests") if others else ():
                if (key := (name, *of_what)) not in self._evidence:
                    self._evidence[key] = ()
                    with contextlib.suppress(InputError):  # another's trouble costs this listener nothing
                        self._evidence[key] = evidence_of(name, *of_what)
                yield self._evidence[key]

        with _quietly():
            in_logs = evidence_of == self._in_logs
            return refined_days(of_others(sorted(self._logs) if in_logs else self._table_listeners))

    def _in_logs(self, listener: str, study: str, kind: str) -> DayEvidence:
        if len(known := self._logs[listener]) < 2:
            return ()
        series = series_of(open_listener(known)[0], self._study, only=(study, kind))
        return next((item.day_evidence for item in reversed(series) if item.day_evidence), ())

    def _in_tables(self, listener: str, function: str | None) -> DayEvidence:
        own = [table.of_listener(listener) for table in self._tables]
        own = [table for table in own if table.trials.rows]
        if function or not self._study:
            return day_evidence(measurements(own, function or "cumulative_normal"))
        answers = gather_opened(own, self._study, listener, self._reading, "")
        return answers.fit().day_evidence if len({item.day for item in answers.sittings}) > 1 else ()

    @cached_property
    def _logs(self) -> dict[str, list[KnownLog]]:
        found: dict[str, dict[Path, KnownLog]] = {}
        for logs in known_logs([path for path in self._files if path.is_dir() or is_log(path)]).values():
            for log in logs:
                found.setdefault(log.listener, {})[Path(log).resolve()] = log
        return {listener: list(logs.values()) for listener, logs in found.items()}

    @cached_property
    def _tables(self) -> Sequence[Imported]:
        fields = list(self._study.conditions[0]) if self._study else []
        paths = (path for path in self._files if not (path.is_dir() or is_log(path)))
        with contextlib.suppress(InputError):
            return self._read or [read_other(path, self._reading, None, fields) for path in paths]
        return ()

    @cached_property
    def _table_listeners(self) -> list[str]:
        return sorted({id_key(name): name for table in self._tables for name in table.listeners}.values())


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """What there is to say of the files was said when they were first read."""

    def drop(record: logging.LogRecord) -> bool:
        return False

    logger.addFilter(drop)
    try:
        yield
    finally:
        logger.removeFilter(drop)
