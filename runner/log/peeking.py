"""A log's header alone, for finding logs among many without reading them."""

import contextlib
import itertools
from pathlib import Path
from typing import Any

import msgspec

from runner.log.framing import MOST_RECORD_BYTES, frames

USUAL_HEADER_BYTES = 32_768


class Peek(msgspec.Struct, frozen=True):
    listener: str
    started: str
    battery: dict[str, Any] | None = None


def peek(data: bytes) -> Peek | None:
    """From a log's first bytes, unless both of its headers are damaged."""
    for frame in itertools.islice(frames(data), 2):
        with contextlib.suppress(ValueError, RecursionError, msgspec.DecodeError):
            return msgspec.msgpack.decode(frame.envelope().data, type=Peek)
    return None


def peek_file(path: Path) -> Peek | None:
    with path.open("rb") as file:
        start = file.read(USUAL_HEADER_BYTES)
        return peek(start) or peek(start + file.read(3 * MOST_RECORD_BYTES))
