"""Decides which visit of a battery a listener has next, and in which order."""

import secrets
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from hearsteer.booth.batteries.visits_left import Standing, is_visit, standing_of, standings
from hearsteer.logs.finding import KnownLog
from hearsteer.logs.history import History
from runner.audiogram import Audiogram
from runner.errors import InputError
from runner.randomness import random_for
from runner.study.battery import Battery, BatteryVisit
from runner.study.battery_files import is_audiogram
from runner.study.relative import AUDIOGRAM
from runner.study.study import Study
from runner.visit.barriers import judge
from runner.visit.earlier import sources_of


@dataclass(frozen=True)
class Plan:
    place: BatteryVisit | None
    studies: list[Study]
    resume: Path | None = None


def plan_visit(
    battery: Battery | Study,
    history: History,
    seed: int | None = None,
    resume: KnownLog | None = None,
    number: int | None = None,
    audiogram: Audiogram | None = None,
) -> Plan:
    """An unfinished visit goes on, unless `number` asks for one afresh. A single study is its own plan."""
    listener = history.listener
    check_request(battery, listener, number, audiogram)
    if isinstance(battery, Study):
        return Plan(None, [battery], resume.path if resume else None)
    logs = [log for log in history.own if is_visit(log, battery.name)]
    if problem := next((log.problem for log in logs if log.problem), None):
        raise InputError(f"{problem} Until then, it is unclear what '{listener}' has left.")
    own = standing_of(logs) if logs else None
    if own and own.unfinished and not (resume or number):
        resume = history.resumable(next(log for log in logs if log.path == own.unfinished))
    if resume:
        if number or audiogram:
            raise InputError(f"{resume.path} is unfinished. To start afresh, give --visit, and no --resume.")
        if (place := resume.summary.place) is None:
            raise InputError(f"{resume.path} is no visit of a battery.")
        return Plan(place, [battery.study(name) for name in place.studies], resume.path)

    number = _check_number(battery, own, listener, number)
    group = own.latest.group if own else _new_group(battery, history, seed)
    schedule = list(battery.schedule(group))
    if own:  # the visits that they have done stay as they were, even if the battery has been edited
        for done in own.done:
            if done != number and done <= len(schedule):
                schedule[done - 1] = own.latest.schedule[done - 1]
    rule = battery.settings.inclusion if number == 1 else None
    if audiogram:
        if number != 1:
            raise InputError(
                f"--audiogram belongs to the first visit, and '{listener}' is past it. Leave it out."
            )
        schedule[0] = tuple(name for name in schedule[0] if not _is_replaced(battery.study(name)))
        if not any(schedule):
            raise InputError(f"With that audiogram, '{battery.name}' has nothing left to measure.")
        number += not schedule[0]
    elif rule and not any(is_audiogram(battery.study(name)) for name in schedule[0]):
        raise InputError(
            f"'{battery.name}' measures no audiogram for its inclusion rule. Give one with --audiogram FILE."
        )
    place = BatteryVisit(
        name=battery.name,
        visit=number,
        group=group,
        schedule=tuple(schedule),
        rest_s=battery.settings.rest_s,
        inclusion=rule,
        audiogram=audiogram,
    )
    return Plan(place, [battery.study(name) for name in place.studies])


def check_request(
    battery: Battery | Study, listener: str, number: int | None, audiogram: Audiogram | None
) -> None:
    """Refuses what is wrong whatever the logs say."""
    if isinstance(battery, Study):
        if number or (audiogram and AUDIOGRAM not in sources_of(battery)):
            raise InputError(
                f"--visit and --audiogram are for batteries, and '{battery.name}' is a single study"
                f"{'' if number else ' that does not start from an audiogram'}."
            )
        return
    if number and number > _visits_of(battery):
        raise InputError(f"--visit {number}: '{battery.name}' ends with visit {_visits_of(battery)}.")
    if audiogram and number not in (None, 1):
        raise InputError(f"--audiogram belongs to the first visit, and not to visit {number}. Leave it out.")
    rule = battery.settings.inclusion
    if audiogram and rule and (found := judge(rule, audiogram)):
        raise InputError(f"'{listener}' cannot begin '{battery.name}': {found.reason}. The rule is {rule}.")


def _is_replaced(study: Study) -> bool:
    """By a clinic's audiogram. One by bone conduction starts from that, and stays."""
    return is_audiogram(study) and not study.procedure.uses_audiogram


def _visits_of(battery: Battery) -> int:
    return sum(visit.repeats for visit in battery.settings.visits)


def _check_number(battery: Battery, own: Standing | None, listener: str, number: int | None) -> int:
    done = own.done if own else []
    if own and own.state == "excluded" and number != 1:
        raise InputError(f"'{listener}' is {own.note}. To screen them again, give --visit 1.")
    number = number or next((item for item in range(1, _visits_of(battery) + 1) if item not in done), None)
    if number is None:
        raise InputError(
            f"'{listener}' has done every visit of '{battery.name}'. To repeat one, give --visit N."
        )
    if number > 1 and battery.settings.inclusion and 1 not in done:
        raise InputError(f"Visit 1 decides whether '{listener}' is included, so it comes first.")
    return number


def _new_group(battery: Battery, history: History, seed: int | None) -> int:
    """One of the orders that the fewest have, by lot. An excluded listener's order is given out again."""
    rng = random_for(secrets.randbits(32) if seed is None else seed, f"group of {history.listener}")
    if battery.settings.order == "random":
        return int(rng.randint(2**31))
    everyone = standings(history.every_log, history.links, battery.name)
    used = Counter(
        item.latest.group for item in everyone if item.kind == history.kind and item.state != "excluded"
    )
    fewest = min(used[group] for group in range(battery.groups))
    return int(rng.choice([group for group in range(battery.groups) if used[group] == fewest]))
