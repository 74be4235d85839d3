"""Whose log is which in a folder, from the headers and the annotations alone."""

from dataclasses import dataclass
from pathlib import Path

import msgpack

from hearsteer.mishaps import annotations
from runner.errors import InputError
from runner.log.framing import MOST_RECORD_BYTES, frames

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

    @classmethod
    def of_file(cls, path: Path) -> "Identity | None":
        with path.open("rb") as file:
            start = file.read(USUAL_HEADER_BYTES)
            return cls.of(start) or cls.of(start + file.read(3 * MOST_RECORD_BYTES))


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
