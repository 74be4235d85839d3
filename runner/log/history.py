"""What a listener's earlier logs mean for the next run: dose, cap, and where to resume."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from runner.errors import InputError
from runner.log.clock import age_s, certain_age_s
from runner.log.reader import Log, read_log
from runner.log.records import Kind, Outcome, Presented, Session
from runner.log.writer import file_stem

DAY_S = 24 * 3600


@dataclass
class History:
    folder: Path
    listener: str
    next_serial: int = 1
    dose_pa2s: float = 0.0  # of the last 24 hours
    cap_db_spl: float | None = None  # the listener's own, from their newest log that has one
    unfinished: dict[str, Path] = field(default_factory=dict)  # the newest of each study

    @classmethod
    def read(cls, folder: Path, listener: str, kind: Kind = "measured") -> "History":
        history = cls(folder, listener)
        caps, unfinished = [], []
        for log in _logs_of(folder, listener):
            header = log.header
            history.next_serial = max(history.next_serial, header.serial + 1)
            if "simulated" not in (kind, header.kind):
                history.dose_pa2s += _recent_exposure_pa2s(log)
                caps += [
                    (header.serial, index, session.listener_cap_db_spl)
                    for index, session in enumerate(log.of_type(Session))
                    if session.listener_cap_db_spl is not None
                ]
            if (header.listener, header.kind) == (listener, kind) and not log.finished:
                unfinished.append((header.serial, header.name, log.path))
        history.cap_db_spl = max(caps)[-1] if caps else None
        history.unfinished = {name: path for _, name, path in sorted(unfinished)}
        return history

    def to_resume(self, name: str) -> Path:
        if name not in self.unfinished:
            raise InputError(
                f"{self.folder} has no unfinished log of '{name}' for listener '{self.listener}'. "
                "Leave out --resume to start a new one."
            )
        return self.unfinished[name]


def clock_now(log: Log) -> float:
    """The log's clock runs on across a break, and never backwards."""
    sessions = log.of_type(Session)[-1:]
    return max([_last_trial_s(log), *(session.time_s + age_s(session) for session in sessions)])


def break_s(log: Log) -> float:
    """Since the last trial. After a restart the date may be stale, so the break counts as endless."""
    sessions = log.of_type(Session)
    if not sessions or certain_age_s(sessions[-1]) is None:
        return math.inf
    return clock_now(log) - _last_trial_s(log)


def _last_trial_s(log: Log) -> float:
    ends = (
        item.response_s or item.presented.scheduled_s + item.presented.duration_s for item in log.outcomes
    )
    return max(ends, default=0.0)


def _logs_of(folder: Path, listener: str) -> Iterator[Log]:
    """Letter case is ignored: "p01" and "P01" are more likely one pair of ears than two."""
    prefix = file_stem(listener, "").lower()
    for path in folder.glob("*.msgpack"):
        if path.name.lower().startswith(prefix):
            try:
                log = read_log(path)
            except InputError as error:
                logging.getLogger("hearsteer").warning(f"{error} Any sound in it is missing from the dose.")
                continue
            if log.header.listener.casefold() == listener.casefold():
                yield log


def _recent_exposure_pa2s(log: Log) -> float:
    """An outcome repeats its presentation, which then counts once, even if one of the two is damaged."""
    total, last, now_s = 0.0, None, -math.inf
    for record in log.records:
        if isinstance(record, Session):
            now_s = record.time_s + age_s(record)
        elif isinstance(record, Presented | Outcome):
            presented = record if isinstance(record, Presented) else record.presented
            if (record is presented or presented != last) and now_s - presented.scheduled_s < DAY_S:
                total += presented.exposure_pa2s
            last = presented
    return total
