"""What a log's records hold. Times in seconds are on the log's one monotonic clock."""

from typing import Any, Literal

import msgspec

from runner.inference.estimates import Estimate
from runner.trial import Press, Trial

Kind = Literal["measured", "simulated", "uncalibrated"]


class Header(msgspec.Struct, frozen=True, kw_only=True):
    listener: str
    kind: Kind
    started: str  # ISO 8601, with the offset from UTC
    seed: int
    parts: list[dict[str, Any]]  # the studies, with defaults resolved
    code_sha256: dict[str, str]
    calibration: dict[str, Any]
    versions: dict[str, str]
    truth: dict[str, float] | None = None  # a simulated listener's parameters


class Session(msgspec.Struct, frozen=True, kw_only=True):
    """A start or a resumption."""

    started: str
    time_s: float
    clock_offset_s: float  # the log's clock less the system's monotonic clock
    calibration: dict[str, Any]
    versions: dict[str, str]
    output: str
    box: str


class Presented(msgspec.Struct, frozen=True, kw_only=True):
    """Written before a sound plays."""

    part: int
    trial: Trial
    attempt: int  # how often this trial has been void
    target: int
    scheduled_s: float
    duration_s: float
    short_term_db_spl: float
    peak_db_spl: float


class Outcome(msgspec.Struct, frozen=True, kw_only=True):
    """Repeats its presentation, so that damage to that record costs no answer."""

    presented: Presented
    onset_s: float | None = None
    late_s: float | None = None
    answer: int | None = None
    response_s: float | None = None
    correct: bool | None = None
    void: str | None = None  # the reason
    presses: tuple[Press, ...] = ()


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """Written when a part ends or is interrupted."""

    part: int
    finished: bool
    stop_reason: str
    estimates: dict[str, Estimate]


Record = Header | Session | Presented | Outcome | Result
RECORD_TYPES: dict[str, type[Record]] = {kind.__name__.lower(): kind for kind in Record.__args__}
