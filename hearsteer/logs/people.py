"""Who is who. A person is an ID, however it is typed, in one booth or in several that are linked."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from hearsteer.io.ids import id_key, same_listener, tidy_id
from hearsteer.logs.booths import NAME_DIGITS
from hearsteer.logs.finding import KnownLog
from hearsteer.logs.links import UNNAMED, Links
from runner.errors import InputError

_WITH_BOOTH = re.compile(rf"(.+)@([0-9a-f]{{{NAME_DIGITS}}}|{UNNAMED})\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Person:
    """One pair of ears.

    Attributes
    ----------
    name : str
        The ID as results show it. Where several people have that ID, it is ID@BOOTH.
    """

    id: str
    name: str
    booths: set[str]
    logs: list[KnownLog]


def name_listeners(logs: list[KnownLog], links: Links) -> list[Person]:
    """Group logs by person, and give each log its person's name as `listener`."""
    by_id: dict[str, list[KnownLog]] = {}
    for log in logs:
        by_id.setdefault(id_key(log.possible_ids[0]), []).append(log)
    people = []
    for alike in by_id.values():
        first = min(alike, key=lambda log: log.summary.started_s)
        listener = tidy_id(first.possible_ids[0])
        groups = links.groups(listener, {log.booth or UNNAMED for log in alike})
        for booths in groups:
            name = listener if len(groups) == 1 else f"{listener}@{min(booths)}"
            own = [log for log in alike if (log.booth or UNNAMED) in booths]
            for log in own:
                log.listener = name
            people.append(Person(listener, name, booths, own))
    return sorted(people, key=lambda person: person.name)


def split_name(name: str) -> tuple[str, str | None]:
    """Return the ID and the booth of ID@BOOTH. A plain ID has no booth."""
    match = _WITH_BOOTH.fullmatch(name)
    return (match[1], match[2].lower()) if match else (name, None)


def check_new_id(listener: str) -> None:
    """Refuse an ID to measure or correct to. ID@BOOTH would make a new person, without cap or dose."""
    from runner.visit.visit import check_listener_id  # slow to import, and results do not need it

    check_listener_id(listener)
    if split_name(id_key(listener))[1]:
        raise InputError(
            f"'{listener}' is how results tell the listeners of several booths apart, and is no ID. "
            "Give only the part before the @. If both booths mean one person, say so with `hearsteer link`."
        )


def is_meant(wanted: str | None, name: str, booth: str | None) -> bool:
    """Tell whether `wanted` means the listener of a log from that booth. None means everyone."""
    if wanted is None or same_listener(wanted, name):
        return True
    listener, wanted_booth = split_name(wanted)
    return same_listener(listener, split_name(name)[0]) and wanted_booth in (None, booth or UNNAMED)


def may_be_of(log: KnownLog, listener: str) -> bool:
    """Tell whether a log has that ID, or may have it once its annotations are settled."""
    return id_key(listener) in map(id_key, log.possible_ids)


def how_to_link(folder: Path, *names: str) -> str:
    """Return the advice for an ID that several booths have."""
    command = shlex.join(["hearsteer", "link", *names, "--data", str(folder)])
    return f"If that is one person, run `{command}`, or give --all for a lab whose booths share listeners."
