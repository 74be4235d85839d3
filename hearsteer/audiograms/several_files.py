"""Which audiograms of several files are one person's, one visit's, or different visits."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms import headers
from hearsteer.audiograms.collection import EARS, KINDS, Audiograms, joined
from hearsteer.audiograms.visits import plain_visit, visit_named_in
from hearsteer.io.dates import day_of, has_time, read_dates
from hearsteer.io.ids import id_key


def as_one_cohort(parts: list[Audiograms]) -> Audiograms:
    """As if the files' rows stood in one table. The order of the files says nothing."""
    whole = parts[0]
    if len(parts) > 1:
        parts = _dated_by_file(_kept_apart(parts))
        whole = _with_curves_joined(joined(parts))
    return _with_days_joined(whole, parts)


def _kept_apart(parts: list[Audiograms]) -> list[Audiograms]:
    """Row 1 of two files, or two files of one name, are not one person."""
    uses = Counter(key for part in parts for key in set(map(id_key, part.listeners)))

    def apart(part: Audiograms) -> Audiograms:
        if not any(account.stands_in for account in part.accounts):
            return part
        names = {
            name: f"{part.details.source}: {name}" if uses[id_key(name)] > 1 else name
            for name in part.listeners
        }
        notes = [(names[name], date, note) for name, date, note in part.notes]
        return replace(part, listeners=[names[name] for name in part.listeners], notes=notes)

    return list(map(apart, parts))


def _dated_by_file(parts: list[Audiograms]) -> list[Audiograms]:
    """Where files without dates hold a listener's visits, their names stand in for the dates."""
    undated = [part for part in parts if not any(part.dates)]
    sources = [part.details.source for part in undated]
    uses = Counter(key for part in undated for key in set(map(id_key, part.listeners)))
    if len(set(sources)) < 2 or max(uses.values(), default=0) < 2:  # data frames all have one name
        return parts
    visits = [visit_named_in(Path(source).stem) for source in sources]
    if len(set(visits)) == 1 and not _repeat_a_curve(undated, visits):
        return parts
    short = [visit or _without_curve(Path(one).stem) for visit, one in zip(visits, sources, strict=True)]
    are_enough = all(short) and not _repeat_a_curve(undated, short)
    names = dict(zip(sources, short if are_enough else sources, strict=True))

    def dated(part: Audiograms) -> Audiograms:
        date = names[part.details.source]
        notes = [(who, date, note) for who, _, note in part.notes]
        accounts = [replace(account, dated=(part.details.source, date)) for account in part.accounts]
        return replace(part, dates=[date] * len(part), notes=notes, accounts=accounts)

    return [part if any(part.dates) else dated(part) for part in parts]


def _without_curve(name: str) -> str:
    """`2021_left` and `2021_right` are one visit."""
    said = headers.EAR_WORDS | headers.KIND_WORDS
    return re.sub(r"[^\W\d_]+", lambda word: "" if word[0].casefold() in said else word[0], name).strip(" _-")


def _repeat_a_curve(parts: Sequence[Audiograms], visits: Sequence[str]) -> bool:
    uses = Counter(
        curve
        for part, visit in zip(parts, visits, strict=True)
        for curve in {
            (id_key(part.listeners[row]), visit.casefold(), kind, ear)
            for row, kind, ear in np.argwhere(_curves(part)).tolist()
        }
    )
    return max(uses.values(), default=0) > 1


def _curves(audiograms: Audiograms) -> NDArray:
    """Which were measured, shaped (audiogram, kind, ear). An unspecified ear may be either."""
    found = np.zeros((len(audiograms), len(KINDS), len(EARS)), bool)
    for kind, levels in audiograms.levels.items():
        found[:, KINDS.index(kind)] = np.isfinite(levels).any(-1)
    return found[..., :2] | found[..., 2:]


def _with_curves_joined(whole: Audiograms) -> Audiograms:
    """A file for each ear, or for air and bone, gives one audiogram a visit. Changes `whole`."""
    curves, kept = _curves(whole), np.ones(len(whole), bool)
    visits: dict[tuple[str, str], list[int]] = {}
    for row, visit in enumerate(zip(whole.listeners, whole.dates, strict=True)):
        earlier = visits.setdefault(visit, [])
        home = next((one for one in earlier if not (curves[one] & curves[row]).any()), None)
        if home is None:
            earlier.append(row)
        else:
            kept[row] = False
            _add(whole, curves, row, home)
    return whole.take(kept)


def _with_days_joined(whole: Audiograms, parts: Sequence[Audiograms]) -> Audiograms:
    """Joins a visit's curves whose dates differ in spelling or in the time of day. Changes `whole`."""
    if len(set(whole.listeners)) == len(whole):
        return whole
    moments = _moments(parts)
    curves, kept, moved = _curves(whole), np.ones(len(whole), bool), {}
    visits: dict[tuple[str, object], dict[int, datetime | None]] = {}
    # Air conduction gives the visit its date, whichever file came first.
    for row in np.argsort(~curves[:, KINDS.index("air")].any(1), kind="stable").tolist():
        listener, date = id_key(whole.listeners[row]), whole.dates[row]
        if (listener, date) not in moments:
            continue
        moment = moments[listener, date]
        earlier = visits.setdefault((listener, moment.date() if moment else plain_visit(day_of(date))), {})
        fitting = {
            one: time
            for one, time in earlier.items()
            if whole.dates[one] != date and not (curves[one] & curves[row]).any()
        }
        if (home := _nearest(fitting, moment)) is None:
            earlier[row] = moment
        else:
            kept[row] = False
            moved[whole.listeners[row], date] = whole.dates[home]
            _add(whole, curves, row, home)
    notes = [(who, moved[who, date], note) for who, date, note in whole.notes if (who, date) in moved]
    return replace(whole.take(kept), notes=[*whole.notes, *notes]) if moved else whole


def _nearest(rows: Mapping[int, datetime | None], moment: datetime | None) -> int | None:
    """Of several audiograms of one day, only the times can tell which is meant."""
    if len(rows) < 2:
        return next(iter(rows), None)
    if not (moment and has_time(moment)):
        return None
    gaps = {row: abs(time - moment) for row, time in rows.items() if time and has_time(time)}
    return min(gaps, key=gaps.__getitem__) if len(gaps) == len(rows) else None


def _moments(parts: Sequence[Audiograms]) -> dict[tuple[str, str], datetime | None]:
    """By listener and date, but not of logs. A file settles its own order of day and month, if it can."""
    together = read_dates(date for part in parts for date in part.dates)
    found = {}
    for part in (part for part in parts if part.accounts and any(part.dates)):
        own = read_dates(part.dates)
        for listener, date in zip(part.listeners, part.dates, strict=True):
            found[id_key(listener), date] = own.get(date) or together.get(date)
    return found


def _add(whole: Audiograms, curves: NDArray, row: int, home: int) -> None:
    curves[home] |= curves[row]
    arrays = [*whole.levels.values(), *whole.no_response.values(), whole.lowest_air, whole.at_floor]
    for values in (values for values in arrays if values is not None):
        values[home] = np.fmax(values[home], values[row])  # one of the two is NaN, or False
    cells = whole.details.rows
    cells[home] = [first or second for first, second in zip(cells[home], cells[row], strict=True)]
