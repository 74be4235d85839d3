"""The sound that a listener has had in the last 24 hours, and what they found too loud in that time."""

import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from hearsteer.logs.annotations import in_force
from hearsteer.logs.finding import KnownLog
from hearsteer.logs.summaries import SessionSummary, Summary, read_bytes
from runner.log import clock
from runner.log.peeking import records_among
from runner.log.records import Background, Limited, Outcome, Presented, Session

logger = logging.getLogger("hearsteer")
DAY_S = 24 * 3600
Placed = tuple[tuple[int, int], SessionSummary]  # by its log's serial number, and its own in that log


def recent_exposure_pa2s(logs: Sequence[KnownLog]) -> float:
    """Add up the logs' exposure. A sound counts once, however many records and copies tell of it."""
    total, sessions = 0.0, _sessions(logs)
    for log in logs:
        sounds: dict[tuple, float] = {}
        for data, nows_s in _recent_copies(log, sessions):
            sounds |= _recent_sounds(data, nows_s)
        total += sum(sounds.values())
    return total


def recent_limits(logs: Sequence[KnownLog]) -> Iterator[tuple[KnownLog, Limited]]:
    """Yield the caps that answers have set. Only excluding that very trial, as a slip, takes one back."""
    sessions = _sessions(logs)
    for log in logs:
        slips = [item for item in in_force(log.notes.all) if item.trials and not log.problem]
        for data, nows_s in _recent_copies(log, sessions):
            now_s = -math.inf
            for record in records_among(data, Session, Limited):
                if isinstance(record, Session):
                    now_s = nows_s.get(record.time_s, record.time_s)
                elif isinstance(record, Limited) and now_s - record.time_s < DAY_S:
                    is_slip = any(item.excludes(record.part, record.trial) for item in slips)
                    if not is_slip:
                        yield log, record


def _sessions(logs: Sequence[KnownLog]) -> list[Placed]:
    return [
        ((log.summary.serial, index), session)
        for log in logs
        for index, session in enumerate(log.summary.sessions)
    ]


def _recent_copies(log: KnownLog, sessions: list[Placed]) -> Iterator[tuple[bytes, dict[float, float]]]:
    for file, entry in log.copies.items():
        if entry.summary:
            nows_s = _nows_s(entry.summary, sessions)
            if min(nows_s.values(), default=-math.inf) - entry.summary.last_sound_s < DAY_S:
                try:
                    yield read_bytes(Path(file)), nows_s
                except FileNotFoundError:  # someone is clearing up, perhaps in another data folder
                    logger.warning(f"{file} has just gone. Any sound in it is missing from the dose.")


def _nows_s(summary: Summary, sessions: list[Placed]) -> dict[float, float]:
    """The least that the log's clock would show now, by the time on it at which each session began."""
    nows_s, is_checked = {}, clock.is_date_checked()
    for index, session in enumerate(summary.sessions):
        age = clock.age_s(session)
        if clock.certain_age_s(session) is None and not (is_checked and session.date_checked is not False):
            # The date may have jumped. But it came before this boot, and before any later session.
            least = [clock.system_time()[1] or 0.0]
            for later in (other for place, other in sessions if place > (summary.serial, index)):
                since = clock.age_s(later)
                # A jump lies either before the later session or after it, so the other stretch is true.
                least.append(since if is_checked and later.date_checked else min(since, age - since))
            age = min(age, max(least))
        nows_s[session.time_s] = session.time_s + age
    return nows_s


def _recent_sounds(data: bytes, nows_s: dict[float, float]) -> dict[tuple, float]:
    sounds: dict[tuple, float] = {}
    now_s = -math.inf
    for record in records_among(data, Session, Presented, Outcome, Background):
        if isinstance(record, Session):
            now_s = nows_s.get(record.time_s, record.time_s)
        elif isinstance(record, Background):
            if now_s - record.time_s < DAY_S:
                sounds[record.part, record.time_s, record.on] = record.exposure_pa2s
        elif isinstance(record, Presented | Outcome):
            sound = record if isinstance(record, Presented) else record.presented
            if now_s - sound.scheduled_s < DAY_S:
                sounds[sound.part, sound.trial.number, sound.attempt, sound.scheduled_s] = sound.exposure_pa2s
    return sounds
