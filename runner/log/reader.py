"""Reads a log, keeping every intact record and noting where there is none."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from runner.errors import InputError
from runner.log.framing import FORMAT_VERSION, frames
from runner.log.records import (
    INTERRUPTED,
    RECORD_TYPES,
    Header,
    Outcome,
    Prepared,
    Presented,
    Record,
    Result,
    Session,
)
from runner.study.study import Study, study_from_table

R = TypeVar("R", bound=Record)
MOST_LOG_BYTES = 200_000_000
STEERED_IN_0_1_0 = {"look_for_habits": False, "check_listening": False}
DECODERS = {name: msgspec.msgpack.Decoder(kind) for name, kind in RECORD_TYPES.items()}


def as_it_ran(table: dict[str, Any]) -> dict[str, Any]:
    """A log holds every setting. Those that 0.1.0 lacked were off, and stay so if its run is resumed."""
    procedure = table.get("procedure")
    if not isinstance(procedure, dict) or procedure.get("kind") != "steered":
        return table
    return table | {"procedure": STEERED_IN_0_1_0 | procedure}


@dataclass(frozen=True)
class Log:
    path: Path
    header: Header
    records: list[Record]
    next_seq: int
    damage: list[range]  # bytes between intact records; empty where whole records are missing
    tail: range  # bytes after the last intact record

    def of_type(self, kind: type[R]) -> list[R]:
        return [record for record in self.records if type(record) is kind]  # far quicker than isinstance

    @cached_property
    def studies(self) -> list[Study]:
        """As they ran."""
        prepared = {record.part: record.study for record in self.of_type(Prepared)}
        parts = enumerate(self.header.parts)
        return [
            study_from_table(as_it_ran(prepared.get(index, part)), None, self.path) for index, part in parts
        ]

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """One for each presentation. One whose outcome never reached the log is void."""
        found: list[Outcome] = []
        for record in self.records:
            if type(record) is Presented:
                found.append(Outcome(presented=record, void=INTERRUPTED))
            elif type(record) is Outcome:
                if found and found[-1].void == INTERRUPTED and found[-1].presented == record.presented:
                    found.pop()
                found.append(record)
        return found

    @cached_property
    def results(self) -> dict[int, Result]:
        """The latest of each part."""
        return {result.part: result for result in self.of_type(Result)}

    @property
    def finished(self) -> bool:
        return sum(result.finished for result in self.results.values()) == len(self.header.parts)

    @property
    def problems(self) -> list[str]:
        found = [
            f"bytes {span.start} to {span.stop} are damaged"
            if span
            else f"records are missing at byte {span.start}"
            for span in self.damage
        ]
        if self.tail:
            found.append(f"the last record, from byte {self.tail.start}, is cut off or damaged")
        return found

    @property
    def warnings(self) -> list[str]:
        return self.warnings_with()

    def warnings_with(self, *later: dict[str, Any]) -> list[str]:
        """Its warnings, if it goes on under those `later` calibrations."""
        found = [f"{self.path}: {text}. All other records were read." for text in self.problems]
        sessions = [session.calibration for session in self.of_type(Session) if session.output]
        tables = [item.get("thresholds") for item in (*sessions, *later)]
        names = [str(table.get("earphone")) for table in tables if isinstance(table, dict)]
        models = {"".join(filter(str.isalnum, name.casefold())): name for name in names}
        if len(models) > 1:
            found.append(
                f"{self.path}: the earphones change within this run, from {' to '.join(models.values())}. "
                "The same dB SPL on their couplers need not be the same at the ear."
            )
        return found


def read_log(path: str | Path) -> Log:
    path = Path(path)
    if path.stat().st_size > MOST_LOG_BYTES:
        raise InputError(f"{path} is too large for a log: the limit is {MOST_LOG_BYTES:,} bytes.")
    data = path.read_bytes()
    records: list[Record] = []
    damage: list[range] = []
    end, seq = 0, -1
    for frame in frames(data):
        if frame.version > FORMAT_VERSION:
            raise InputError(f"{path} has log format {frame.version}. Update hearsteer to read it.")
        try:
            envelope = frame.envelope()
            if envelope.seq <= seq:
                raise InputError(
                    f"{path}: the record at byte {frame.start} is out of order. Were two logs joined?"
                )
            skipped, seq = envelope.seq > seq + 1, envelope.seq
            # A later release may add types of record that an earlier one need not understand.
            if decoder := DECODERS.get(envelope.type):
                records.append(decoder.decode(envelope.data))
                check_record(records[-1], records[0])
        except (ValueError, TypeError, RecursionError, msgspec.DecodeError) as error:
            raise InputError(f"{path}: the record at byte {frame.start} is not valid: {error}") from None
        if frame.start > end or skipped:
            damage.append(range(end, frame.start))
        end = frame.end

    header = next((record for record in records if isinstance(record, Header)), None)
    if header is None:
        raise InputError(f"{path} is no hearsteer log, or it is cut off or damaged within its header.")
    return Log(path, header, records, seq + 1, damage, range(end, len(data)))


def check_record(record: Record, first: Record) -> None:
    """What the types cannot say, and readers rely on."""
    item = record.presented if type(record) is Outcome else record
    if type(item) is Presented and type(first) is Header and 0 <= item.part < len(first.parts):
        return  # nearly all records end here
    if isinstance(record, (Header, Session)) and datetime.fromisoformat(record.started).tzinfo is None:
        raise ValueError("its time lacks the offset from UTC")
    if isinstance(record, Header) and {type(part.get("name")) for part in record.parts} != {str}:
        raise ValueError("it needs parts, each with a name")
    parts = len(first.parts) if isinstance(first, Header) else None
    if isinstance(item, (Prepared, Presented, Result)) and parts and not 0 <= item.part < parts:
        raise ValueError(f"the header has no part {item.part + 1}")
