"""Cuts a log at every byte and changes every byte, and holds what is read against the whole log."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from runner.errors import InputError
from runner.log.framing import frames
from runner.log.reader import read_log


def misread(whole: Path, scratch: Path, changes: Callable[[int], Iterable[int]]) -> tuple[int, list[str]]:
    """How many versions were tried, and which were read wrongly. `changes` gives the masks for a byte."""
    data = whole.read_bytes()
    records = list(zip(frames(data), read_log(whole).records, strict=True))

    def versions() -> Iterator[tuple[str, bytes, list, bool]]:
        for place in range(len(data)):
            kept = [record for frame, record in records if frame.end <= place]
            yield f"cut at {place}", data[:place], kept, all(frame.end != place for frame, _ in records)
            kept = [record for frame, record in records if not frame.start <= place < frame.end]
            for mask in changes(place):
                changed = data[:place] + bytes([data[place] ^ mask]) + data[place + 1 :]
                yield f"byte {place} ^ {mask}", changed, kept, True

    tried, wrong = 0, []
    for name, content, kept, must_warn in versions():
        scratch.write_bytes(content)
        tried += 1
        try:
            log = read_log(scratch)
            right = log.records == kept and bool(log.warnings) == must_warn
        except InputError:
            right = not kept
        wrong += [] if right else [name]
    return tried, wrong
