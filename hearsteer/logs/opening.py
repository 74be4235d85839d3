"""Opens the logs in the files and folders that a user names, and tells of whatever is left out."""

import logging
import os
from pathlib import Path

import msgspec

from hearsteer.io.ids import zero_twins
from hearsteer.io.wording import first_few
from hearsteer.logs.annotated import AnnotatedLog, read_log
from hearsteer.logs.finding import KnownLog, find_logs
from hearsteer.logs.links import Links
from hearsteer.logs.people import Person, how_to_link, name_listeners
from hearsteer.logs.withdrawals import withdrawn_among
from runner.errors import InputError
from runner.log.framing import MARKER

logger = logging.getLogger("hearsteer")


def is_log(path: Path | KnownLog) -> bool:
    with Path(path).open("rb") as file:
        return Path(path).suffix == ".msgpack" or file.read(len(MARKER)) == MARKER


def open_log(path: Path | KnownLog) -> AnnotatedLog:
    """Read a log with its annotations, and tell of those and of any damage."""
    log = read_log(path)
    for warning in log.warnings:
        logger.warning(warning)
    return log


def logs_in(folder: Path) -> dict[str, list[KnownLog]]:
    """By listener. Of several copies of one log, the fullest is taken."""
    logs: dict[str, list[KnownLog]] = {}
    for log in known_logs([folder])[folder]:
        logs.setdefault(log.listener, []).append(log)
    return dict(sorted(logs.items()))


def known_logs(places: list[Path]) -> dict[Path, list[KnownLog]]:
    """The logs of each folder or file. Who is who is decided over all of them together."""
    if not places:
        return {}
    found = find_logs(*places)
    for gone in withdrawn_among(found.logs):
        problem = f"{gone.file} is of a listener who has withdrawn. Delete it with `hearsteer withdraw`."
        if any(str(place) in gone.copies for place in places):
            raise InputError(problem)
        gone.problem = problem
    people = name_listeners(found.logs, Links.read(*places))
    _warn_of_namesakes(people, places)
    if twins := zero_twins(person.id for person in people):
        logger.warning(
            f"These IDs differ only in leading zeros, and count as different people: {'; '.join(twins[:5])}. "
            "If they are one, correct it with `hearsteer annotate LOG --listener ID`."
        )
    by_file = {file: log for log in found.logs for file in log.copies}
    known = {}
    for place in places:
        if place.is_dir():
            for path in (path for path in found.unreadable if path.is_relative_to(place)):
                logger.warning(f"{path} is no log, or is cut off within its header. It is left out.")
            known[place] = _usable_logs(place, found.logs)
        elif log := by_file.get(str(place)):
            known[place] = [msgspec.structs.replace(log, file=str(place))]
    return known


def _usable_logs(folder: Path, logs: list[KnownLog]) -> list[KnownLog]:
    logs = [log for log in logs if any(Path(file).is_relative_to(folder) for file in log.copies)]
    if not logs:
        raise InputError(
            f"{folder} holds no logs (*.msgpack). Name other programs' files themselves, "
            f"as in {folder / '*.csv'}."
        )
    for log in logs:
        if log.problem:
            logger.warning(f"{log.problem} Until then, its log is left out.")
        for file in sorted(log.copies.keys() - {log.file}):
            logger.warning(f"{file} is a copy of {log.file}, and is left out.")
    return [log for log in logs if not log.problem]


def _warn_of_namesakes(people: list[Person], places: list[Path]) -> None:
    if namesakes := [person for person in people if person.name != person.id]:
        folders = [place if place.is_dir() else place.parent for place in map(Path.absolute, places)]
        folder = places[0] if places[0].is_dir() and len(places) == 1 else Path(os.path.commonpath(folders))
        names = first_few(person.name for person in namesakes)
        logger.warning(
            f"Listeners with the same ID in different booths are kept apart: {names}. "
            + how_to_link(folder, namesakes[0].id)
        )
