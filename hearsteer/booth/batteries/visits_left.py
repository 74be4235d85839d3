"""Where each listener stands in a battery. The logs alone say it."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hearsteer.io.ids import id_key
from hearsteer.logs.finding import KnownLog, find_logs, in_order
from hearsteer.logs.links import Links
from hearsteer.logs.people import name_listeners
from hearsteer.logs.withdrawals import without_withdrawn
from runner.log.records import Kind
from runner.study.battery import BatteryVisit

logger = logging.getLogger("hearsteer")


@dataclass(frozen=True)
class Standing:
    """One listener's progress through one battery."""

    listener: str
    battery: str
    kind: Kind
    state: Literal["ready", "unfinished", "excluded", "finished"]
    note: str  # why the listener is excluded, or a visit is to be repeated
    visits: int
    done: list[int]
    left: dict[int, tuple[str, ...]]  # the studies, by visit
    unfinished: Path | None
    latest: BatteryVisit


def what_is_left(folder: Path, battery: str | None = None) -> list[Standing]:
    """Return one item for each listener and battery. Those with unclear annotations are left out."""
    logs = without_withdrawn(find_logs(folder).logs)
    for log in logs:
        if log.problem and is_visit(log, battery):
            logger.warning(f"{log.problem} Until then, it is unclear what '{log.listener}' has left.")
    return standings(logs, Links.read(folder), battery)


def standings(logs: list[KnownLog], links: Links, battery: str | None = None) -> list[Standing]:
    """Return what `what_is_left` does, from logs that have been found already."""
    groups: dict[tuple, list[KnownLog]] = {}
    unclear = {(log.summary.name, id_key(name)) for log in logs if log.problem for name in log.possible_ids}
    for person in name_listeners(logs, links):
        for log in person.logs:
            if is_visit(log, battery) and (log.summary.name, id_key(person.id)) not in unclear:
                groups.setdefault((log.summary.name, person.name, log.summary.kind), []).append(log)
    return [standing_of(in_order(groups[key])) for key in sorted(groups)]


def is_visit(log: KnownLog, battery: str | None = None) -> bool:
    """Tell whether a log is a visit of that battery, or of any."""
    return log.summary.place is not None and battery in (None, log.summary.name)


def standing_of(logs: list[KnownLog]) -> Standing:
    """Judge one listener's visits of a battery, given oldest first. Of a visit's logs, the newest holds."""
    latest = _place(logs[-1])
    newest = {_place(log).visit: log for log in logs if not _is_discarded(log)}
    barriers = [log.summary.barrier for log in newest.values() if log.summary.barrier]
    excluded = next((item for item in barriers if item.excludes), None)
    passed = {number for number, log in newest.items() if not (log.summary.parts_left or log.summary.barrier)}
    # A clinic's audiogram may have left nothing of the first visit.
    done = [number for number, studies in enumerate(latest.schedule, 1) if number in passed or not studies]
    left = {
        number: studies
        for number, studies in enumerate(latest.schedule, 1)
        if number not in done and not excluded
    }
    begun = _last(log for log in newest.values() if log.summary.parts_left)
    if begun and (place := _place(begun)).visit in left:
        left[place.visit] = tuple(
            name for part, name in enumerate(place.studies) if part in begun.summary.parts_left
        )
    return Standing(
        listener=logs[-1].listener,
        battery=latest.name,
        kind=logs[-1].summary.kind,
        state="excluded" if excluded else "unfinished" if begun else "ready" if left else "finished",
        note=(excluded or barriers[0]).reason if barriers else "",
        visits=latest.visits,
        done=done,
        left=left,
        unfinished=begun.path if begun else None,
        latest=latest,
    )


def _place(log: KnownLog) -> BatteryVisit:
    assert log.summary.place
    return log.summary.place


def _is_discarded(log: KnownLog) -> bool:
    return bool(log.notes.by_id) and all(map(log.is_excluded, range(log.summary.parts)))


def _last(logs: Iterable[KnownLog]) -> KnownLog | None:
    logs = list(logs)
    return in_order(logs)[-1] if logs else None
