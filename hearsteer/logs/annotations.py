"""The file of annotations beside a log: one JSON object a line, and only ever appended to."""

import codecs
import contextlib
import getpass
import os
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from hearsteer.io.ids import id_key
from runner.errors import InputError
from runner.log.writer import open_to_extend

SUFFIX = ".annotations.jsonl"
MOST_BYTES = 10_000_000
MOST_BROKEN_LINES = 100

Natural = Annotated[int, msgspec.Meta(ge=1)]


class Annotation(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A note, a correction or an exclusion. Format 1 lacks `log` and `replaces`."""

    format: Literal[1, 2] = 1
    log: str | None = None  # the ID of its log
    id: str = msgspec.field(default_factory=lambda: secrets.token_hex(4))
    time: str = msgspec.field(default_factory=lambda: datetime.now().astimezone().isoformat("T", "seconds"))
    user: str = msgspec.field(default_factory=getpass.getuser)
    kind: Literal["note", "listener", "exclude", "undo"]
    text: Annotated[str, msgspec.Meta(min_length=1)]  # the note, or the reason
    listener: str | None = None
    part: Natural | None = None  # from 1; None is every part
    trials: tuple[tuple[Natural, Natural], ...] | None = None  # first and last; None is every trial
    undoes: str | None = None
    replaces: tuple[str, ...] = ()  # the corrections of the listener that its author had before them

    def excludes(self, part_index: int, trial: int | None = None) -> bool:
        """Without a trial: whether it excludes that part as a whole."""
        if self.kind != "exclude" or self.part not in (None, part_index + 1):
            return False
        return self.trials is None or any(first <= (trial or 0) <= last for first, last in self.trials)

    def describe(self) -> str:
        spans = ", ".join(str(a) if a == b else f"{a}-{b}" for a, b in self.trials or ())
        whole = f"part {self.part}" if self.part else "the run"
        excluded = f"trials {spans}" + (f" of {whole}" if self.part else "") if spans else whole
        what = {
            "note": "Note",
            "listener": f"The listener is {self.listener}",
            "exclude": f"Excluded {excluded}",
            "undo": f"Undid {self.undoes}",
        }
        return f"{what[self.kind]}: {self.text}"


@dataclass(frozen=True)
class BrokenLine:
    """A line that cannot be read, and what is left of it."""

    text: bytes
    problem: str

    @property
    def log(self) -> str | None:
        """The ID of its log."""
        return next(iter(self._values("log", '"')), None)

    @property
    def listener(self) -> str | None:
        """The ID that it may correct the listener to."""
        return next(iter(self._values("listener")), None)

    @property
    def may_matter(self) -> bool:
        """A note changes no result. Anything else may be an exclusion or a correction."""
        return self._values("kind") != ["note"]

    def _values(self, key: str, end: str = "") -> list[str]:
        return re.findall(rf'"{key}"\s*:\s*"([^"]+){end}', self.text.decode(errors="replace"))


@dataclass(frozen=True)
class Content:
    """What a file of annotations holds."""

    annotations: list[Annotation]
    broken: list[BrokenLine]


def beside(log: Path) -> Path:
    """Return the file that takes a log's new annotations."""
    return log.with_name(log.name.removesuffix(".msgpack") + SUFFIX)


def parse(data: bytes, source: object) -> Content:
    """Read every line that can be read. `source` names the file in messages."""
    found: dict[str, Annotation] = {}
    broken = []
    for number, line in enumerate(data.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        try:
            if line.strip():
                annotation = msgspec.json.decode(line, type=Annotation)
                if found.setdefault(annotation.id, annotation) != annotation:
                    raise ValueError(f"another line has the id '{annotation.id}'")
        except ValueError as error:
            problem = f"{source}, line {number}: {error}. Repair the line, or remove it and annotate again."
            broken.append(BrokenLine(line, problem))
            if len(broken) == MOST_BROKEN_LINES:
                return Content(list(found.values()), [*broken, BrokenLine(b"", problem)])
    # Sync may have copied a line while it was being written, and later the whole of it.
    whole = encode(found.values()) if broken else b""
    broken = [line for line in broken if not (b'"id"' in line.text and line.text in whole)]
    return Content(list(found.values()), broken)


def read_file(path: Path) -> Content:
    """Read a file of annotations. One that cannot be read at all counts as one broken line."""
    try:
        if path.stat().st_size <= MOST_BYTES:
            return parse(path.read_bytes(), path)
        problem = f"{path} is too large: the limit for annotations is {MOST_BYTES:,} bytes."
    except FileNotFoundError:
        return Content([], [])
    except OSError as error:
        problem = f"{path} cannot be read: {error.strerror}."
    return Content([], [BrokenLine(b"", problem)])


def read(log: Path) -> list[Annotation]:
    """Read the file beside a log, and refuse one with a broken line that may matter."""
    content = read_file(beside(log))
    for line in content.broken:
        if line.may_matter:
            raise InputError(line.problem)
    return content.annotations


def encode(annotations: Iterable[Annotation]) -> bytes:
    """Return their lines, each in its own format."""
    lines = []
    for annotation in annotations:
        fields = msgspec.structs.asdict(annotation)
        if annotation.format == 1 and not (annotation.log or annotation.replaces):
            del fields["log"], fields["replaces"]
        lines.append(msgspec.json.encode(fields) + b"\n")
    return b"".join(lines)


def append(log: Path, annotations: Iterable[Annotation], broken: Iterable[BrokenLine] = ()) -> None:
    """Add lines to the file beside a log."""
    lines = encode(annotations) + b"".join(line.text + b"\n" for line in broken)
    with open_to_extend(beside(log)) as file:
        file.seek(0)
        # An editor may have dropped the last line break.
        before = file.read()
        rest = lines if before[-1:] in (b"", b"\n") else b"\n" + lines
        try:
            while rest:  # past the buffer, which would try again on closing
                rest = rest[os.write(file.fileno(), rest) :]
        except OSError:
            os.ftruncate(file.fileno(), len(before))  # half a line would bar the log from every analysis
            raise
        os.fsync(file)
    with contextlib.suppress(OSError):
        os.utime(log.parent)  # the console looks again when the folder's time changes


def in_force(annotations: list[Annotation]) -> list[Annotation]:
    """Return those that have not been undone."""
    undone = {item.undoes for item in annotations}
    return [item for item in annotations if item.kind != "undo" and item.id not in undone]


def listeners_of(logged: str, annotations: list[Annotation]) -> list[str]:
    """Return a log's ID as corrected. There are several if corrections conflict.

    A correction replaces only those that its author knew of.
    """
    corrections = [item for item in in_force(annotations) if item.listener]
    replaced = {earlier for item in corrections for earlier in item.replaces}
    # Format 1 does not say what its author knew. One user's corrections in the order of time are a series.
    latest: dict[str, Annotation] = {}
    for item in (item for item in corrections if item.format == 1):
        if (earlier := latest.get(item.user)) and _is_in_order(earlier.time, item.time):
            replaced.add(earlier.id)
        latest[item.user] = item
    standing = [item for item in corrections if item.id not in replaced] or corrections
    spellings = sorted(item.listener for item in standing if item.listener)
    return list({id_key(name): name for name in spellings}.values()) or [logged]


def _is_in_order(first: str, second: str) -> bool:
    with contextlib.suppress(ValueError, TypeError):
        return datetime.fromisoformat(first) <= datetime.fromisoformat(second)
    return False
