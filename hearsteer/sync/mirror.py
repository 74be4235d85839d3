"""One pass over a source: which files are wanted, and what became of each."""

import asyncio
import logging
import os
import re
import shlex
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from hearsteer.io.file_names import is_barred_on_windows
from hearsteer.logs import annotations
from hearsteer.logs.annotations import Annotation, Content
from hearsteer.logs.finding import Findings, find_logs
from hearsteer.logs.identities import Identity
from hearsteer.logs.withdrawals import LIST_NAME, Withdrawals, without_withdrawn
from hearsteer.sync import copies
from hearsteer.sync.copies import Original, Unsettled
from hearsteer.sync.sources import MOST_ENTRIES, Entry, NoSuchFolder, Place, Source
from runner.errors import InputError
from runner.log.writer import FOLDER_MODE
from runner.progress import progress

logger = logging.getLogger("hearsteer")
MOST_DEPTH = 8
MOST_BYTES = 200_000_000
AT_ONCE = 8
ATTEMPTS = 3

_WANTED = re.compile(rf"(.+)(\.msgpack|\.torn-[\w-]+|{re.escape(annotations.SUFFIX)})", re.DOTALL)

Family = dict[str, Entry]  # a log and the files beside it, by their suffixes


@dataclass
class Summary:
    updated: list[str] = field(default_factory=list)
    unchanged: int = 0
    older_at_source: list[str] = field(default_factory=list)
    withdrawn: int = 0
    fetched_bytes: int = 0
    problems: list[str] = field(default_factory=list)


class Mirror:
    """Between passes it remembers what it has dealt with, so a conflict is fetched and told only once."""

    def __init__(self, name: str, destination: Path, thorough: bool = False) -> None:
        self.name, self.destination, self.thorough = name, destination, thorough
        self._dealt_with: dict[Place, Family] = {}
        self._at_destination: Findings | None = None  # read at most once in a pass, and only if needed
        self._brought_corrections = False
        self._lists_at_source: dict[Place, Entry] = {}  # of withdrawals, by their folders
        self._marks_at_source: dict[tuple[Place, Entry], set[str]] = {}
        self._marks_told: set[str] = set()

    async def pull(self, source: Source) -> Summary:
        summary = Summary()
        families = await self._find(source, summary)
        self.destination.mkdir(FOLDER_MODE, parents=True, exist_ok=True)  # the logs' names tell who took part
        due = [item for item in families.items() if self._dealt_with.get(item[0]) != item[1]]
        summary.unchanged += len(families) - len(due)
        # The newest first: a running measurement should not wait for the archive.
        due.sort(key=lambda item: -max(entry.modified_ns for entry in item[1].values()))

        async def work(waiting: Iterator[tuple[Place, Family]]) -> None:
            for stem, family in waiting:
                await self._attempt(source, stem, family, summary)
                bar.update()

        # Annotations whose log was renamed come first, since they may say whose that log is.
        alone = [item for item in due if ".msgpack" not in item[1]]
        with progress(label=self.name, total=len(due)) as bar:
            for batch in (alone, [item for item in due if ".msgpack" in item[1]]):
                waiting, self._at_destination = iter(batch), None
                ends = await asyncio.gather(*(work(waiting) for _ in range(AT_ONCE)), return_exceptions=True)
                for error in filter(None, ends):
                    raise error
        summary.updated.sort()  # they came in no fixed order
        if self._brought_corrections:
            self._brought_corrections = False
            summary.problems += _problems_with_corrections(self.destination)
        await self._warn_of_withdrawn_copies(source)
        return summary

    async def _warn_of_withdrawn_copies(self, source: Source) -> None:
        """Sync deletes nothing, so a copy outlasts a withdrawal in the booth, and would be analysed."""
        marks = set()
        for folder in self._lists_at_source:
            marks |= await self._withdrawn_at(source, folder)
        if marks <= self._marks_told:
            return
        self._marks_told, at_source = marks, Withdrawals(self.destination, marks)
        for log in without_withdrawn(find_logs(self.destination).logs):
            # A copy whose ID was corrected here is another person's, who has not withdrawn.
            if at_source.has_log(log.summary.id) and at_source.has_person(log.listener, log.booth):
                command = shlex.join(["hearsteer", "withdraw", log.listener, "--data", str(self.destination)])
                logger.warning(
                    f"{log.path} was withdrawn in {self.name}, but its copy still counts. Run `{command}`."
                )

    async def _find(self, source: Source, summary: Summary) -> dict[Place, Family]:
        families: dict[Place, Family] = {}
        folders: list[Place] = [()]
        count, self._lists_at_source = 0, {}
        for folder in folders:
            try:
                entries = await source.entries(folder)
            except OSError as error:
                if not folder:
                    raise NoSuchFolder(f"{self.name} cannot be read as a folder: {error.strerror}.") from None
                summary.problems.append(f"{self._label(folder)} cannot be read: {error.strerror}.")
                continue
            if (count := count + len(entries)) > MOST_ENTRIES:
                raise InputError(
                    f"{self.name} holds over {MOST_ENTRIES:,} files. Name the folder of the logs."
                )
            for entry in entries:
                match, is_folder = _WANTED.fullmatch(entry.name), stat.S_ISDIR(entry.mode)
                if entry.name == LIST_NAME and stat.S_ISREG(entry.mode) and entry.size <= MOST_BYTES:
                    self._lists_at_source[folder] = entry
                if not (match or is_folder):
                    continue
                if "/" in entry.name or "\\" in entry.name or not entry.name.isprintable():
                    summary.problems.append(f"{self._label(folder)} has the unsafe name {entry.name!r}.")
                elif entry.name.startswith(".") or entry.name in ("lost+found", "System Volume Information"):
                    continue
                elif os.name == "nt" and is_barred_on_windows(entry.name):
                    summary.problems.append(
                        f"{self._label((*folder, entry.name))} was left out: Windows allows no such name. "
                        "Rename it there."
                    )
                elif is_folder and len(folder) < MOST_DEPTH:
                    folders.append((*folder, entry.name))
                elif match and stat.S_ISREG(entry.mode) and entry.size <= MOST_BYTES:
                    families.setdefault((*folder, match[1]), {})[match[2]] = entry
                else:
                    summary.problems.append(
                        f"{self._label((*folder, entry.name))} was left out: it is a link or a device, "
                        f"over {MOST_BYTES:,} bytes, or over {MOST_DEPTH} folders deep."
                    )
        return families

    async def _attempt(self, source: Source, stem: Place, family: Family, summary: Summary) -> None:
        for attempt in range(ATTEMPTS):
            try:
                if attempt:
                    await asyncio.sleep(0.1)
                    now = {entry.name: entry for entry in await source.entries(stem[:-1])}
                    family = {suffix: now[item.name] for suffix, item in family.items() if item.name in now}
                await self._pull_family(source, stem, family, summary)
                self._dealt_with[stem] = family
                return
            except Unsettled:
                problem = "it changed while it was read, or its copy is being written"
            except InputError as error:
                problem = str(error).rstrip(".")
                break
            except OSError as error:
                if isinstance(error, ConnectionError):
                    raise
                problem = f"{error.strerror}" + (f" ({error.filename})" if error.filename else "")
                break
        summary.problems.append(f"{self._label(stem)} was not copied: {problem}.")

    async def _pull_family(self, source: Source, stem: Place, family: Family, summary: Summary) -> None:
        folder = self.destination.joinpath(*stem[:-1])
        originals = {
            suffix: Original(source, (*stem[:-1], item.name), item) for suffix, item in family.items()
        }
        stale = {
            suffix: original
            for suffix, original in originals.items()
            if self.thorough or not copies.is_current(folder / original.entry.name, original.entry)
        }
        if not stale:
            summary.unchanged += 1
            return
        log = folder / f"{stem[-1]}.msgpack"
        for path in (log, *(folder / entry.name for entry in family.values())):
            if path.is_symlink() or not path.resolve().is_relative_to(self.destination.resolve()):
                raise InputError(f"{path} is a link, or leads out of {self.destination} through one")

        here, new = annotations.read_file(annotations.beside(log)), Content([], [])
        if original := stale.pop(annotations.SUFFIX, None):
            text = await original.read(0, original.entry.size)
            new = _new_lines(annotations.parse(text, self._label(original.place)), here)
        held = {suffix: copies.read_copy(folder / item.entry.name) for suffix, item in stale.items()}
        contents = {suffix: await item.content(held[suffix], self.thorough) for suffix, item in stale.items()}
        summary.fetched_bytes += sum(item.fetched for item in originals.values())

        own = Identity.of(copies.read_copy(log))
        identity = Identity.of(contents.get(".msgpack", b"")) or own
        is_same = own in (None, identity)  # or else two different logs share a name
        notes = (here.annotations if is_same else []) + new.annotations
        if self._is_withdrawn(log, identity, notes, await self._withdrawn_at(source, stem)):
            summary.withdrawn += 1
            if identity and new.annotations:
                self._correct_earlier_copy(identity, new.annotations)
            return
        if not is_same:  # a line that names no log would be taken for the other's
            new = Content([item for item in new.annotations if item.log], [])
        # Annotations come first, so that no analysis sees the log without them. So do broken lines.
        new_notes = bool(new.annotations or new.broken)
        if new_notes:
            folder.mkdir(parents=True, exist_ok=True)
            annotations.append(log, new.annotations, new.broken)
            self._brought_corrections |= any(item.listener or item.undoes for item in new.annotations)
        for line in new.broken:
            logger.warning(f"{line.problem} It was copied as it is, so do the same in the copy.")
        changed = [
            _store(folder / item.entry.name, held[suffix], contents[suffix], item.entry, summary)
            for suffix, item in stale.items()
        ]
        if new_notes or any(changed):
            summary.updated.append(str(log))
        elif None not in changed:
            summary.unchanged += 1

    def _correct_earlier_copy(self, identity: Identity, notes: list[Annotation]) -> None:
        """A log that came under another's ID must not stay theirs. The pass then names it."""
        self._at_destination = self._at_destination or find_logs(self.destination)
        for log in (log for log in self._at_destination.logs if log.summary.id == identity.id):
            own = [item for item in notes if item.log in (None, identity.id)]
            if missing := [item for item in own if item.id not in log.notes.by_id]:
                annotations.append(log.path, missing)
            self._brought_corrections = True

    async def _withdrawn_at(self, source: Source, stem: Place) -> set[str]:
        """The source's own lists count too, since a backup may have put a deleted log back there."""
        marks = set()
        for folder, entry in self._lists_at_source.items():
            if stem[: len(folder)] == folder:
                if (folder, entry) not in self._marks_at_source:
                    text = await source.read((*folder, entry.name), 0, entry.size)
                    self._marks_at_source[folder, entry] = set(text.decode("ascii", "replace").split())
                marks |= self._marks_at_source[folder, entry]
        return marks

    def _is_withdrawn(
        self, log: Path, identity: Identity | None, notes: list[Annotation], at_source: set[str]
    ) -> bool:
        withdrawals = Withdrawals.read(log.parent)
        withdrawals.marks.update(at_source)
        if not withdrawals.marks:
            return False
        if identity is None:
            named = {item.log for item in notes if item.log}
            return all(map(withdrawals.has_log, named)) if named else withdrawals.has_name(log)
        if withdrawals.has_log(identity.id):
            return True

        def all_have_withdrawn(notes: list[Annotation]) -> bool:
            own = [item for item in notes if item.log in (None, identity.id)]
            listeners = annotations.listeners_of(identity.listener, own)
            return all(withdrawals.has_person(listener, identity.booth) for listener in listeners)

        if not all_have_withdrawn(notes):
            if withdrawals.has_namesake(identity.listener) and not log.exists():
                logger.warning(
                    f"{log} has the ID of someone who withdrew in another booth. "
                    "If that is the same person, run `hearsteer withdraw` again."
                )
            return False
        # A correction under another name may give the log to someone else.
        self._at_destination = self._at_destination or find_logs(self.destination)
        elsewhere = self._at_destination.notes.get(identity.id)
        return all_have_withdrawn(notes + (elsewhere.all if elsewhere else []))

    def _label(self, place: Place) -> str:
        return "/".join([self.name.rstrip("/"), *place])


def _new_lines(source: Content, copy: Content) -> Content:
    ids, torn = {item.id for item in copy.annotations}, {line.text for line in copy.broken}
    return Content(
        [item for item in source.annotations if item.id not in ids],
        [line for line in source.broken if line.text and line.text not in torn],
    )


def _problems_with_corrections(destination: Path) -> list[str]:
    problems, withdrawals = [], Withdrawals.read(destination)
    for log in (log for log in find_logs(destination).logs if log.notes.by_id and not log.notes.broken):
        if log.problem:
            problems.append(log.problem)
        elif withdrawals.has_person(log.listener, log.booth):
            problems.append(f"{log.path} now belongs to a listener who has withdrawn. Withdraw them again.")
    return problems


def _store(path: Path, copy: bytes, content: bytes, entry: Entry, summary: Summary) -> bool | None:
    """Whether the copy changed, or None if it does not equal its original now."""
    is_new = not path.exists()
    if copies.is_older(content, copy):
        summary.older_at_source.append(str(path))
    elif copies.update(path, copy, content, entry.modified_ns):
        return is_new or copy != content
    else:
        other = copies.keep_beside(path, content, entry.modified_ns)
        summary.problems.append(
            f"{path} differs from the source's file, and was left alone. The source's is now {other.name}. "
            "Check both with `hearsteer verify`, and move the wrong one away."
        )
    return None
