"""Which of different listeners' runs are the same visit, and the order of the visits."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from hearsteer.analysis.agreement import agreement_rows
from hearsteer.audiograms.visits import days_by_name
from hearsteer.groups.observations import Observation
from hearsteer.io.formats.imported import Imported, Row, comparable, values
from hearsteer.io.formats.visits import uneven_counts
from hearsteer.io.ids import id_key
from hearsteer.io.ordering import category_places
from hearsteer.io.wording import first_few
from runner.trial import describe

logger = logging.getLogger("hearsteer")


@dataclass(frozen=True)
class _Run:
    number: int | str | None
    file: str | None
    day: str
    counts: bool
    is_planned: bool


def in_order(observations: Sequence[Observation], files: Sequence[Imported]) -> list[Observation]:
    """By the visits' names, or else by the rows of the listener who has the most visits."""
    if (places := places_by_name(observations)) is not None:
        return sorted(observations, key=lambda item: places[str(item.visit)])
    own: dict[str, dict[object, None]] = {}
    for table in (table for file in files for table in (file.trials, file.tracks) if table.rows):
        for listener, visit in zip(table.texts("listener"), values(table, "visit"), strict=True):
            own.setdefault(id_key(listener), {})[comparable(visit)] = None
    names = list(dict.fromkeys(name for row in sorted(own.values(), key=len, reverse=True) for name in row))
    return sorted(observations, key=lambda item: names.index(comparable(str(item.visit))))


def places_by_name(observations: Sequence[Observation]) -> dict[str, float] | None:
    """None if the names of the visits tell no order."""
    names = {str(item.visit) for item in observations}
    days = {name: day for name, day in days_by_name(names).items() if day is not None}
    return days if len(days) == len(names) else category_places(sorted(names), {})


def agreement_of(observations: Sequence[Observation]) -> list[Row]:
    """Between each listener's first two visits. The observations come `in_order`."""
    if places_by_name(observations) is None:
        order = first_few(list(dict.fromkeys(str(item.visit) for item in observations)))
        logger.warning(f"The visits' names tell no order, so that of the rows is taken: {order}.")
    return agreement_rows(
        [
            {"listener": item.listener, "study": item.study, "kind": item.kind, "model": None}
            | {"parameter": f"{item.name} ({describe(item.condition)})" if item.condition else item.name}
            | {"scale": item.quantity.scale, "status": item.status or ""}
            | {"value": item.estimate.value, "low": item.estimate.low, "high": item.estimate.high}
            for item in observations
            if item.estimate
        ]
    )


def without_false_starts(
    observations: Sequence[Observation], planned: Collection[tuple[str, str | None]]
) -> tuple[list[Observation], list[str]]:
    """A run that replaces a spoilt one takes its number. One whose visit is in doubt gets none.

    `planned` holds the listener and the file of each log that has its number from a battery.
    """
    studies: dict[tuple[str, str], dict[str, dict[_Run, None]]] = {}
    runs = [_run_of(item, planned) for item in observations]
    for item, run in zip(observations, runs, strict=True):
        studies.setdefault((item.study, item.kind), {}).setdefault(item.listener, {})[run] = None
    visits, warnings = {}, []
    for key, listeners in studies.items():
        whole = Counter(len(own) for own in listeners.values() if all(run.counts for run in own))
        usual = max(whole, key=lambda count: (whole[count], count), default=0)
        moved, doubted, counts = [], [], {}
        for listener, own in listeners.items():
            numbers = _numbers(sorted(own, key=lambda run: int(run.number or 0)), usual)
            visits[key, listener] = numbers
            if None in numbers.values():
                doubted.append(listener)
            elif not any(run.is_planned for run in own):
                counts[listener] = len(set(numbers.values()))
                moved += [listener] if counts[listener] < len(own) else []
        if moved:
            warnings.append(
                f"{key[0]}: a run of {first_few(moved)} was repeated on the same day. "
                "The repeat is compared as that visit, and the later visits move up."
            )
        if doubted:
            warnings.append(
                f"{key[0]}: runs of {first_few(doubted)} are left out, since it is unclear which visit they "
                "are. They may repeat a spoilt run, or stand in for a battery's visit. To place them, "
                "export the trials and add a column 'visit'."
            )
        warnings += [f"{key[0]}: {text}" for text in uneven_counts(counts)]
    return [
        replace(item, visit=visits[(item.study, item.kind), item.listener][run])
        for item, run in zip(observations, runs, strict=True)
    ], warnings


def _run_of(item: Observation, planned: Collection[tuple[str, str | None]]) -> _Run:
    counts = not item.is_dismissed and item.status != "unfinished"
    return _Run(
        item.visit, item.file, (item.started or "")[:10], counts, (item.listener, item.file) in planned
    )


def _numbers(runs: Sequence[_Run], usual: int) -> dict[_Run, int | str | None]:
    """A repeat comes on the same day, and leaves the listener with more runs than usual.

    Either sign alone may mislead: a test before and one after a treatment can share a day.
    """
    if any(run.is_planned for run in runs):
        return {run: run.number if run.is_planned else None for run in runs}
    numbers: dict[_Run, int | str | None] = dict.fromkeys(runs)
    repeats = 0
    for place, run in enumerate(runs):
        before = runs[place - 1]
        if place and not before.counts and before.file != run.file:
            is_same_day, is_extra = before.day == run.day, len(runs) - repeats > usual
            if is_same_day != is_extra:
                break
            repeats += is_same_day
        numbers[run] = int(run.number or 0) - repeats
    return numbers
