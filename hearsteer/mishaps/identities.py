"""Whose log is which in a folder, from the headers and the annotations alone."""

from dataclasses import dataclass
from pathlib import Path

from hearsteer.mishaps import annotations
from runner.errors import InputError
from runner.log.peeking import Peek, peek, peek_file


@dataclass(frozen=True)
class Identity:
    listener: str  # as logged
    started: str

    @classmethod
    def of(cls, data: bytes) -> "Identity | None":
        return cls._in(peek(data))

    @classmethod
    def of_file(cls, path: Path) -> "Identity | None":
        return cls._in(peek_file(path))

    @classmethod
    def _in(cls, header: Peek | None) -> "Identity | None":
        return cls(header.listener, header.started) if header else None


@dataclass(frozen=True)
class Found:
    path: Path
    identity: Identity | None
    listener: str = ""  # as corrected; empty if the header or the annotations cannot be read
    broken_annotations: str = ""  # what is wrong with them


def find_logs(folder: Path) -> list[Found]:
    """In and below the folder."""
    return [_found(path) for path in sorted(folder.rglob("*.msgpack")) if path.is_file()]


def _found(path: Path) -> Found:
    if not (identity := Identity.of_file(path)):
        return Found(path, None)
    try:
        return Found(path, identity, annotations.listener_of(identity.listener, annotations.read(path)))
    except InputError as error:
        return Found(path, identity, broken_annotations=str(error))
