"""The latest value of each part of a page, for any number of browsers."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

import msgspec

HEARTBEAT_S = 1.0


class Board:
    """Nothing queues up: a slow reader misses values in between, and holds up nobody else."""

    def __init__(self, heartbeat_s: float = HEARTBEAT_S) -> None:
        self._heartbeat_s = heartbeat_s
        self._encoded: dict[str, bytes] = {}
        self._readers: set[asyncio.Event] = set()

    @property
    def readers(self) -> int:
        return len(self._readers)

    def post(self, name: str, value: Any) -> None:
        encoded = msgspec.json.encode(value)
        if self._encoded.get(name) != encoded:
            self._encoded[name] = encoded
            for changed in self._readers:
                changed.set()

    def snapshot(self) -> bytes:
        return _join(self._encoded)

    async def changes(self) -> AsyncGenerator[str, None]:
        """JSON objects: first everything, then what has changed, and an empty one after a silence."""
        changed = asyncio.Event()
        sent: dict[str, bytes] = {}
        self._readers.add(changed)
        try:
            while True:
                changed.clear()
                news = {name: value for name, value in self._encoded.items() if sent.get(name) is not value}
                sent |= news
                yield _join(news).decode()
                timer = asyncio.get_running_loop().call_later(self._heartbeat_s, changed.set)
                await changed.wait()
                timer.cancel()
        finally:
            self._readers.discard(changed)


def _join(sections: dict[str, bytes]) -> bytes:
    return msgspec.json.encode({name: msgspec.Raw(value) for name, value in sections.items()})
