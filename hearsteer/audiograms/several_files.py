"""Which audiograms of several files are one person's, one visit's, or different visits."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms import headers
from hearsteer.audiograms.collection import EARS, KINDS, Audiograms, joined
from hearsteer.audiograms.visits import visit_named_in
from hearsteer.io.ids import id_key


def as_one_cohort(parts: list[Audiograms]) -> Audiograms:
    """As if the files' rows stood in one table. The order of the files says nothing."""
    if len(parts) == 1:
        return parts[0]
    return _with_curves_joined(joined(_dated_by_file(_kept_apart(parts))))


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
    arrays = [*whole.levels.values(), *whole.no_response.values(), whole.lowest_air, whole.at_floor]
    visits: dict[tuple[str, str], list[int]] = {}
    for row, visit in enumerate(zip(whole.listeners, whole.dates, strict=True)):
        earlier = visits.setdefault(visit, [])
        home = next((one for one in earlier if not (curves[one] & curves[row]).any()), None)
        if home is None:
            earlier.append(row)
            continue
        kept[row] = False
        curves[home] |= curves[row]
        for values in (values for values in arrays if values is not None):
            values[home] = np.fmax(values[home], values[row])  # one of the two is NaN, or False
        cells = whole.details.rows
        cells[home] = [first or second for first, second in zip(cells[home], cells[row], strict=True)]
    return whole.take(kept)
