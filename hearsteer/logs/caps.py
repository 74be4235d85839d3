"""A listener's own cap: the one given last. Where it cannot be known which that is, the lower.

No date decides. Each cap notes the newest cap of each booth that was in the folder when it was given.
"""

import time
from collections.abc import Iterable, Iterator
from datetime import datetime

from hearsteer.io.ids import id_key, same_listener
from hearsteer.logs.finding import KnownLog
from hearsteer.logs.links import UNNAMED
from hearsteer.logs.summaries import SessionSummary
from runner.log.records import Cap


def new_cap(db_spl: float, booth: str, every_log: Iterable[KnownLog], given: Iterable[Cap]) -> Cap:
    """Make a cap that comes after all in the folder, since a correction may make any of them theirs."""
    newest: dict[str, int] = {}
    for cap in [*given, *(cap for log in every_log for cap in caps_named_in(log))]:
        newest[cap.booth] = max(cap.number, newest.get(cap.booth, 0))
    # The time keeps the numbers rising when older logs have been taken out of the folder.
    number = max(max(newest.values(), default=0) + 1, time.time_ns() // 1_000_000)
    return Cap(db_spl=db_spl, booth=booth, number=number, after=newest)


def cap_in_force(
    logs: list[KnownLog], every_log: list[KnownLog], given: list[Cap], starting: int | None = None
) -> Cap | None:
    """Return the cap of the person whose logs these are, and who was `given` these caps outside any log.

    Such a cap can only lower theirs, since its ID may be a slip that no correction of a log would undo.
    The exception is the one numbered `starting`, whose run is about to begin.
    """
    caps = [*_caps_of_first_release(logs), *_given(logs), *_kept_from_lost_logs(logs, every_log)]
    if given:
        logged = list(_given(every_log))
        given = [cap for cap in given if cap not in logged]
    caps += given
    replaced: dict[str, int] = {}
    for cap in (cap for cap in caps if cap not in given or cap.number == starting):
        for booth, number in cap.after.items():
            replaced[booth] = max(number, replaced.get(booth, 0))
    standing = [cap for cap in caps if cap.booth not in replaced or cap.number > replaced[cap.booth]]
    return lowest(standing or caps)


def lowest(caps: Iterable[Cap | None]) -> Cap | None:
    """Return the lowest of any caps."""
    return min((cap for cap in caps if cap), key=lambda cap: cap.db_spl, default=None)


def caps_named_in(log: KnownLog) -> Iterator[Cap]:
    """Yield every cap that a log has, given or kept."""
    return (session.cap or _unnumbered_cap(session) for session in _capped_sessions(log))


def _capped_sessions(log: KnownLog) -> list[SessionSummary]:
    summaries = (entry.summary for entry in log.copies.values())
    sessions = (session for summary in summaries if summary for session in summary.sessions)
    return [session for session in sessions if session.listener_cap_db_spl is not None]


def _given(logs: Iterable[KnownLog]) -> Iterator[Cap]:
    for log in logs:
        yield from (session.cap for session in _capped_sessions(log) if session.cap and session.cap_is_new)


def _kept_from_lost_logs(logs: list[KnownLog], every_log: Iterable[KnownLog]) -> list[Cap]:
    """A run repeats the cap that it kept. That counts only once the log that gave the cap has gone."""
    kept = [
        session.cap
        for log in logs
        if same_listener(log.summary.identity.listener, log.possible_ids[0])  # or else it was another's
        for session in _capped_sessions(log)
        if session.cap and not session.cap_is_new
    ]
    if not kept:
        return []
    present = set()
    for log in every_log:
        for session in _capped_sessions(log):
            if session.cap_is_new or not session.cap:
                cap = session.cap or _unnumbered_cap(session)
                present.add((cap.booth, cap.number))
    return [cap for cap in kept if (cap.booth, cap.number) not in present]


def _caps_of_first_release(logs: list[KnownLog]) -> Iterator[Cap]:
    """0.1.0 logged no order of caps. So the last by the logs' numbers and the last by date both stand."""
    by_logged_id: dict[str, list[tuple[int, Cap]]] = {}
    for log in logs:
        for session in _capped_sessions(log):
            if session.cap is None:
                caps = by_logged_id.setdefault(id_key(log.summary.identity.listener), [])
                caps.append((log.summary.serial, _unnumbered_cap(session)))
    for caps in by_logged_id.values():
        yield sorted(caps, key=lambda item: item[0])[-1][1]
        yield max((cap for _, cap in caps), key=lambda cap: cap.number)


def _unnumbered_cap(session: SessionSummary) -> Cap:
    """The cap of a session of 0.1.0, which has no number but its date."""
    assert session.listener_cap_db_spl is not None
    number = round(datetime.fromisoformat(session.started).timestamp() * 1000)
    return Cap(db_spl=session.listener_cap_db_spl, booth=UNNAMED, number=number)
