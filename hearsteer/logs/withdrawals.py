"""The list of those who have withdrawn, so that sync does not fetch their logs again.

It holds digests and no IDs. Each covers an ID in all booths or in one, a log, or a log's name.
"""

import functools
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from hearsteer.io.ids import id_key, spellings
from hearsteer.logs.finding import KnownLog
from hearsteer.logs.identities import LOG_ID_DIGITS, Identity, digest
from hearsteer.logs.links import UNNAMED, Links
from runner.errors import InputError

LIST_NAME = "withdrawn.txt"
LIST_HEADING = "# hearsteer withdrawals, format 2. Keep this file: it stops sync from fetching them again.\n"


@dataclass(frozen=True)
class Withdrawals:
    """What the lists in a folder and above it say."""

    folder: Path
    marks: set[str]

    @classmethod
    def read(cls, folder: Path) -> "Withdrawals":
        """Read the lists. The folder need not exist."""
        lists = [above / LIST_NAME for above in (folder.resolve(), *folder.resolve().parents)]
        texts = [path.read_text("ascii", "replace") for path in lists if path.is_file()]
        return cls(folder, {word for text in texts for word in text.split()})

    def has_log(self, log_id: str) -> bool:
        """Tell whether that very log was deleted."""
        return len(log_id) == LOG_ID_DIGITS and any(mark.startswith(log_id) for mark in self.marks)

    def has_name(self, log: Path) -> bool:
        """Tell whether a log of that name was deleted, for files that do not say whose they are."""
        return digest("name", log.name) in self.marks

    def has_person(self, listener: str, booth: str | None) -> bool:
        """Tell whether that booth's listener of this ID has withdrawn."""
        if not self.marks:
            return False
        if not self.marks.isdisjoint(_marks_for_all_booths(listener)):
            return True
        if not self.has_namesake(listener):
            return False
        links = Links.read(self.folder)
        booths = links.linked_with(listener, booth or UNNAMED)
        return links.everyone or any(_person_mark(listener, item) in self.marks for item in booths)

    def has_namesake(self, listener: str) -> bool:
        """Tell whether someone of this ID has withdrawn in a booth."""
        return digest("somewhere", id_key(listener)) in self.marks


def withdrawn_among(logs: Iterable[KnownLog]) -> list[KnownLog]:
    """Return the logs that should be gone. A backup or a corrected ID may have brought them back."""
    lists = functools.cache(Withdrawals.read)

    def is_withdrawn(log: KnownLog, withdrawals: Withdrawals) -> bool:
        return bool(withdrawals.marks) and (
            withdrawals.has_log(log.summary.id)
            or all(withdrawals.has_person(listener, log.booth) for listener in log.possible_ids)
        )

    return [log for log in logs if any(is_withdrawn(log, lists(Path(file).parent)) for file in log.copies)]


def without_withdrawn(logs: list[KnownLog]) -> list[KnownLog]:
    """Return the other logs."""
    gone = {log.file for log in withdrawn_among(logs)}
    return [log for log in logs if log.file not in gone]


def refuse_withdrawn(folder: Path, listener: str, booth: str) -> None:
    """Refuse to measure someone who has withdrawn."""
    if Withdrawals.read(folder).has_person(listener, booth):
        raise InputError(
            f"'{listener}' has withdrawn, so sync would not keep a new log of that ID. Use another ID."
        )


def record_withdrawal(
    folder: Path, listener: str, booths: Collection[str], logs: Iterable[Identity], files: Iterable[Path]
) -> None:
    """Add a person and their logs to the folder's list. Without `booths`, the ID is barred in all."""
    if booths:
        marks = [digest("somewhere", id_key(listener)), *(_person_mark(listener, item) for item in booths)]
    else:
        marks = [digest("listener", id_key(listener))]
    marks += [identity.digest for identity in logs]
    marks += [digest("name", path.name) for path in files]
    path = folder / LIST_NAME
    heading = "\n" if path.exists() else LIST_HEADING
    with path.open("a", encoding="utf-8", newline="\n") as file:
        file.write(heading + "".join(f"{mark}\n" for mark in marks))
        file.flush()
        os.fsync(file)


def _person_mark(listener: str, booth: str) -> str:
    return digest("person", id_key(listener), booth)


@functools.lru_cache(maxsize=64)
def _marks_for_all_booths(listener: str) -> set[str]:
    """Format 1 has the digest of the ID exactly as it was typed."""
    return {digest("listener", spelling) for spelling in spellings(listener)}
