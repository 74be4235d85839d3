"""Removing a listener's files, and remembering that, so that sync does not fetch them again.

The list holds digests and no IDs. Each covers a listener, one of their logs, or a log's name.
"""

import fcntl
import glob
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import msgpack

from hearsteer.mishaps import annotations
from runner.errors import InputError
from runner.log.framing import MOST_RECORD_BYTES, frames

LIST_NAME = "withdrawn.txt"
LIST_HEADING = "# hearsteer withdrawals, format 1. Keep this file: it stops sync from fetching them again.\n"
USUAL_HEADER_BYTES = 32_768


@dataclass(frozen=True)
class Identity:
    listener: str  # as logged
    started: str

    @classmethod
    def of(cls, data: bytes) -> "Identity | None":
        """From a log's first bytes, unless both of its headers are damaged."""
        for frame, _ in zip(frames(data), range(2), strict=False):
            try:
                header = frame.unpack()["data"]
                return cls(str(header["listener"]), str(header["started"]))
            except (ValueError, KeyError, TypeError, msgpack.UnpackException):
                continue
        return None


@dataclass(frozen=True)
class Found:
    """A log, and all the files that are named after it."""

    log: Path
    identity: Identity | None
    files: list[Path]


def is_withdrawn(log: Path, identity: Identity | None, notes: list[annotations.Annotation]) -> bool:
    """Whether a list in the folder of `log`, which need not exist, or in one above it covers that log."""
    lists = (folder / LIST_NAME for folder in log.resolve().parents)
    listed = {line for path in lists if path.is_file() for line in path.read_bytes().split()}
    marks = [_mark(log, identity)]
    if identity:
        marks.append(_digest("listener", annotations.listener_of(identity.listener, notes)))
    return any(mark.encode() in listed for mark in marks)


def logs_by_listener(folder: Path) -> dict[str | None, list[Found]]:
    """Under their corrected IDs. None has the logs whose headers cannot be read."""
    found: dict[str | None, list[Found]] = {}
    for log in sorted(folder.rglob("*.msgpack")):
        identity = _identity_of_file(log)
        listener = identity and annotations.listener_of(identity.listener, annotations.read(log))
        found.setdefault(listener or None, []).append(Found(log, identity, []))
    return found


def files_of(folder: Path, listener: str) -> list[Found]:
    from runner.log.writer import file_stem

    logs = logs_by_listener(folder)
    headless = [item for item in logs.get(None, []) if item.log.name.startswith(file_stem(listener, ""))]
    found = [
        Found(item.log, item.identity, _named_after(item.log)) for item in logs.get(listener, []) + headless
    ]
    # Sync keeps a log that has another's name beside that one.
    claimed = {path for item in found for path in item.files}
    for path in sorted(set(folder.rglob("*.conflict-*")) - claimed):
        if (identity := _identity_of_file(path)) and identity.listener == listener:
            found.append(Found(path, identity, [path]))
    return found


def jobs_of(folder: Path, listener: str) -> list[Path]:
    """In a booth, the queue knows the ID too."""
    from hearsteer.appliance.jobs import Queue

    return [path for queue in folder.rglob("queue") for path in Queue(queue.parent).files_of(listener)]


def withdraw(folder: Path, listener: str, found: list[Found]) -> None:
    """The list comes first, and each log last, so that an interrupted withdrawal can be repeated."""
    for item in found:
        _refuse_if_running(item.log)
    marks = [_digest("listener", listener), *(_mark(item.log, item.identity) for item in found)]
    marks += [_mark(item.log, None) for item in found if item.identity]
    path = folder / LIST_NAME
    heading = "\n" if path.exists() else LIST_HEADING
    with path.open("a") as file:
        file.write(heading + "".join(f"{mark}\n" for mark in marks))
        file.flush()
        os.fsync(file)
    for job in jobs_of(folder, listener):
        job.unlink(missing_ok=True)
    for item in found:
        for path in sorted(
            item.files, key=lambda path: (path == annotations.beside(item.log), path == item.log)
        ):
            path.unlink(missing_ok=True)


def _named_after(log: Path) -> list[Path]:
    """Not the files of a log whose name merely starts alike, nor somebody else's conflicting log."""
    alike = sorted(path for path in log.parent.glob(glob.escape(log.stem) + ".*") if path.is_file())
    others = tuple(f"{path.stem}." for path in alike if path.suffix == ".msgpack" and path != log)
    own = _identity_of_file(log)

    def is_own(path: Path) -> bool:
        other = _identity_of_file(path) if ".conflict-" in path.name else None
        return not (own and other and other.listener != own.listener)

    return [path for path in alike if not path.name.startswith(others) and is_own(path)]


def _identity_of_file(path: Path) -> Identity | None:
    with path.open("rb") as file:
        start = file.read(USUAL_HEADER_BYTES)
        return Identity.of(start) or Identity.of(start + file.read(3 * MOST_RECORD_BYTES))


def _refuse_if_running(log: Path) -> None:
    with log.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{log} is being written. Stop that run first; nothing was removed.") from None


def _mark(log: Path, identity: Identity | None) -> str:
    return _digest("log", identity.listener, identity.started) if identity else _digest("name", log.name)


def _digest(*words: str) -> str:
    return hashlib.sha256("\0".join(words).encode(errors="surrogateescape")).hexdigest()
