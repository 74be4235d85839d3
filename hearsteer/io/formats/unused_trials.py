"""Trials that a mean passes over, since another file has stored thresholds of that listener and condition."""

from collections.abc import Sequence

from hearsteer.io.formats.imported import Imported, comparable, values
from hearsteer.io.formats.sittings import days_of
from hearsteer.io.ids import id_key
from hearsteer.io.tables import Table
from hearsteer.io.wording import first_few
from runner.errors import InputError


def check_unused_trials(files: Sequence[Imported]) -> list[str]:
    """Refuses those of a visit that has no thresholds. Of any others, it gives warnings."""
    plain = [found for found in files if found.program in ("table", "PsychoPy") and found.trials.rows]
    if not plain or not any(found.tracks.rows for found in files):
        return []
    stored: dict[tuple, list[dict]] = {}
    for found in files:
        for place, visit in _visits(found, found.tracks):
            stored.setdefault(place, []).append(visit)
    warnings = []
    for found in plain:
        unused = [(place, visit) for place, visit in _visits(found, found.counted()) if place in stored]
        lost = {place[0] for place, visit in unused if all(_differ(visit, other) for other in stored[place])}
        if lost:
            names = first_few([name for name in found.listeners if id_key(name) in lost])
            raise InputError(
                f"{found.path} has trials of {names} from a visit that their stored thresholds lack. A "
                "curve's midpoint is not the level that a staircase tracks, so they have no common mean. "
                "Give the files on their own, choose with --where, or add --study."
            )
        if unused:
            warnings.append(
                f"{found.path}: where another file has a listener's thresholds, these trials are not used."
            )
    return warnings


def _visits(found: Imported, table: Table) -> list[tuple[tuple, dict]]:
    """Each listener and condition, with all that is said of each of its visits."""
    fields = [name for name in found.conditions if name in table]
    columns = (values(table, name) for name in ("visit", "session", "listener", *fields))
    visits = []
    for day, visit, session, listener, *cells in dict.fromkeys(zip(days_of(table), *columns, strict=True)):
        condition = {
            name: comparable(cell) for name, cell in zip(fields, cells, strict=True) if cell is not None
        }
        said = {"day": day or None, "visit": comparable(visit), "session": comparable(session)}
        place = id_key(listener or ""), frozenset(condition.items())
        visits.append((place, {name: mark for name, mark in said.items() if mark is not None}))
    return visits


def _differ(visit: dict, other: dict) -> bool:
    return any(visit[name] != other[name] for name in visit.keys() & other.keys())
