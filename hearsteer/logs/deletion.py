"""Finds and deletes the files of a listener who withdraws."""

import glob
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hearsteer.io.files import write_whole
from hearsteer.io.ids import id_key, look_of, same_listener
from hearsteer.logs import annotations, given_caps
from hearsteer.logs.finding import Findings, KnownLog, find_logs
from hearsteer.logs.identities import Identity
from hearsteer.logs.index import delete_indexes
from hearsteer.logs.links import UNNAMED, Links
from hearsteer.logs.people import Person, how_to_link, is_meant, may_be_of, name_listeners, split_name
from hearsteer.logs.withdrawals import record_withdrawal
from runner.errors import InputError, suggest
from runner.locks import locked
from runner.log.writer import file_stem

logger = logging.getLogger("hearsteer")


@dataclass
class Deletion:
    """All that goes when one person withdraws.

    Attributes
    ----------
    booths : set of str
        Where the ID is barred from now on. Empty means everywhere.
    other_booths : set of str
        Where the ID is another person's.
    advice : str
        What to tell a user if nothing was found.
    """

    folder: Path
    listener: str
    booths: set[str]
    other_booths: set[str]
    advice: str
    logs: dict[Path, Identity | None] = field(default_factory=dict)
    beside_logs: list[Path] = field(default_factory=list)
    annotation_files: list[Path] = field(default_factory=list)
    cap_files: list[Path] = field(default_factory=list)  # those that have a cap of this ID

    @property
    def files(self) -> list[Path]:
        """In the order of their deletion, which lets an interrupted withdrawal be repeated."""
        return list(dict.fromkeys([*self.beside_logs, *self.logs, *self.annotation_files]))

    def carry_out(self, jobs: Sequence[Path] = ()) -> None:
        """Note the withdrawal, and then delete the files and these jobs."""
        for path in self.logs:
            _refuse_if_running(path)
        identities = {identity for identity in self.logs.values() if identity}
        record_withdrawal(self.folder, self.listener, self.booths, identities, self.logs)
        ids = {None, *(identity.id for identity in identities)}
        for path in [*jobs, *self.files]:
            notes = annotations.read_file(path).annotations if path in self.annotation_files else []
            if of_other_logs := [item for item in notes if item.log not in ids]:
                write_whole(path, annotations.encode(of_other_logs))
            else:
                path.unlink(missing_ok=True)
        for path in self.cap_files:
            given_caps.forget(path, self.listener, self.other_booths)
        delete_indexes(self.folder)
        for place in {path.parent for path in self.logs}:
            if not place.resolve().is_relative_to(self.folder.resolve()):  # reached through a link
                delete_indexes(place)


def plan_deletion(folder: Path, name: str) -> Deletion:
    """Find the files of the person with that ID, or ID@BOOTH.

    If it is unclear who is meant, or whose log a file is, this stops and says why.
    """
    found = find_logs(folder)
    everyone = name_listeners(found.logs, Links.read(folder))
    is_whole_id = any(same_listener(person.id, name) for person in everyone)
    listener, booth = (name, None) if is_whole_id else split_name(name)
    for log in (log for log in found.logs if log.problem and not log.is_forked):
        if may_be_of(log, listener):
            raise InputError(f"{log.problem} It may be a log of '{listener}'; nothing was removed.")
        logger.warning(f"{log.problem} Its log does not name '{listener}', and stays.")
    namesakes = [person for person in everyone if same_listener(person.id, listener)]
    meant = [person for person in namesakes if booth is None or booth in person.booths]
    if len(meant) > 1:
        raise InputError(
            f"Several booths have a '{listener}', so nothing was removed. Withdraw one of "
            f"{', '.join(person.name for person in meant)}. {how_to_link(folder, listener)}"
        )
    booths = set(meant[0].booths) if meant else {booth} if booth else set()
    other_booths = {item for person in namesakes for item in person.booths} - booths
    if booths and not other_booths:  # logs of 0.1.0 name no booth, so they go with any
        booths = set() if booths == {UNNAMED} else booths | {UNNAMED}
    deletion = Deletion(folder, listener, booths, other_booths, _advice(listener, everyone))
    _add_files(deletion, meant[0].logs if meant else [], found)
    for path in found.cap_files:
        if any(item.is_of(listener) for item in given_caps.read(path)):
            deletion.cap_files.append(path)
    return deletion


def left_in(folder: Path, listener: str, besides: Path) -> list[str]:
    """List the IDs, this one or any that looks like it, of a folder's logs that lie outside `besides`."""
    logs = find_logs(folder).logs
    outside = (
        log for log in logs if not all(Path(file).is_relative_to(besides.resolve()) for file in log.copies)
    )
    return sorted(
        {name for log in outside for name in log.possible_ids if look_of(name) == look_of(listener)}
    )


def mentioning(folder: Path, listener: str) -> list[Path]:
    """List reports and exports with the ID as a word in their name. They may hold other listeners too."""
    word = re.compile(rf"(?<![^\W_]){re.escape(id_key(listener))}(?![^\W_])")
    ours = (".msgpack", annotations.SUFFIX)
    named = (path for path in folder.rglob("*") if word.search(id_key(path.stem)))
    return sorted(path for path in named if path.is_file() and not path.name.endswith(ours))


def _advice(listener: str, everyone: list[Person]) -> str:
    for person in everyone:
        logged = (log.summary.identity.listener for log in person.logs)
        if not same_listener(person.id, listener) and any(same_listener(item, listener) for item in logged):
            return f"What was logged under that ID has been corrected to '{person.name}'."
    return suggest(listener, [person.name for person in everyone]) if everyone else ""


def _add_files(deletion: Deletion, logs: list[KnownLog], found: Findings) -> None:
    for log in logs:
        deletion.logs |= dict.fromkeys(map(Path, log.copies), log.summary.identity)
        deletion.annotation_files += map(Path, log.notes.files)
    # Only its name can tell whose a file without a header is.
    own_names = {path.name for path in deletion.logs}
    all_names = {Path(file).name for log in found.logs for file in log.copies}
    prefix = file_stem(deletion.listener, "").lower()
    for path in found.unreadable:
        is_named_so = path.name.lower().startswith(prefix) and not deletion.other_booths
        if path.name in own_names or (is_named_so and path.name not in all_names):
            deletion.logs[path] = None
    for path in deletion.logs:
        for other in _named_after(path):
            is_notes = other == annotations.beside(path)
            (deletion.annotation_files if is_notes else deletion.beside_logs).append(other)
    # Sync keeps a log that has another's name beside that one.
    own_ids, all_ids = ({log.summary.id for log in among} for among in (logs, found.logs))
    for path in sorted(deletion.folder.rglob("*.conflict-*")):
        if identity := Identity.of_file(path):
            is_in_booth = not deletion.booths or (identity.booth or UNNAMED) in deletion.booths
            has_id = is_in_booth and is_meant(deletion.listener, identity.listener, identity.booth)
            if identity.id in own_ids or (has_id and identity.id not in all_ids):
                deletion.logs[path] = identity


def _named_after(log: Path) -> list[Path]:
    """Not the files of a log whose name merely starts alike, nor any other log: that has its own ID."""
    stem = log.name.removesuffix(".msgpack")
    alike = sorted(path for path in log.parent.glob(glob.escape(stem) + ".*") if path.is_file())
    logs = [path for path in alike if path.suffix == ".msgpack" or Identity.of_file(path)]
    others = tuple(f"{path.name.removesuffix('.msgpack')}." for path in logs if path != log)
    return [path for path in alike if not path.name.startswith(others) and path not in logs]


def _refuse_if_running(log: Path) -> None:
    try:
        with log.open("rb") as file, locked(log, file):
            pass
    except BlockingIOError:
        raise InputError(f"{log} is being written. Stop that run first; nothing was removed.") from None
