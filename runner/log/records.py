"""What a log's records hold. Times in seconds are on the log's one monotonic clock."""

from typing import Any, Literal

import msgspec

from runner.audiogram import Audiogram
from runner.inference.direct.tracks import TrackResult
from runner.inference.estimates import Estimate, Finding, Quantity
from runner.schema import Scalar
from runner.study.battery import BatteryVisit
from runner.study.versions import Digest, Fingerprint
from runner.trial import Answer, Press, Trial

Kind = Literal["measured", "simulated", "uncalibrated"]

# Two reasons for a void trial that are no fault of the trial.
INTERRUPTED = "interrupted"  # by a crash or a power cut
FAMILIARISATION = "familiarisation"  # an easy trial after a long break, which no procedure sees

SKIPPED = "skipped"  # begins the stop reason of a battery's part that was not run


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
    serial: int = 0  # rises with each log in the folder, whatever the clock says
    booth: str | None = None
    battery: BatteryVisit | None = None
    fingerprints: tuple[Fingerprint, ...] = ()  # of each part

    @property
    def name(self) -> str:
        return self.battery.name if self.battery else self.parts[0]["name"]


class Cap(msgspec.Struct, frozen=True, kw_only=True):
    """A listener's own cap, and its place in the order of all caps."""

    db_spl: float
    booth: str  # where it was given
    number: int  # rises with each cap given there
    after: dict[str, int] = {}  # by booth, the highest number that was known when it was given


class Session(msgspec.Struct, frozen=True, kw_only=True):
    """A start or a resumption."""

    started: str
    time_s: float
    clock_offset_s: float  # the log's clock less the system's monotonic clock
    calibration: dict[str, Any]
    versions: dict[str, str]
    output: str
    box: str
    boot_id: str | None = None  # with `uptime_s`, it dates the session on a board that knows no date
    uptime_s: float | None = None
    listener_cap_db_spl: float | None = None  # the one that binds
    cap: Cap | None = None
    cap_is_new: bool = False  # given for this session, and not kept from an earlier one
    dose: float = 0.0  # the share of the day's dose that was used up before
    check: dict[str, Any] | None = None  # the last daily check
    date_checked: bool | None = None  # whether a time server or a hardware clock vouched for `started`


# The records of trials hold no cycles. Were the collector to walk them, a long log would read half as fast.
class Presented(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """Written before a sound plays."""

    part: int
    trial: Trial
    attempt: int  # how often this trial has been void
    target: Answer | None
    scheduled_s: float
    duration_s: float
    short_term_db_spl: float
    peak_db_spl: float
    exposure_pa2s: float = 0.0
    words: tuple[str, ...] = ()  # a matrix task's sentence
    word_buttons: tuple[int, ...] = ()
    sound_digest: Digest = ()
    background_digest: Digest = ()  # of its loop
    values: dict[str, Scalar] = {}  # the stimulus's own


class Outcome(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """Repeats its presentation, so that damage to that record costs no answer."""

    presented: Presented
    onset_s: float | None = None
    late_s: float | None = None
    answer: Answer | None = None
    response_s: float | None = None
    correct: bool | None = None
    void: str | None = None  # the reason
    presses: tuple[Press, ...] = ()
    false_alarms: int = 0  # presses while waiting for a detection's sound
    words_correct: int | None = None  # of a sentence
    background_frame: int | None = None  # of the loop, at the onset


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """Written when a part ends or is interrupted."""

    part: int
    finished: bool
    stop_reason: str
    estimates: dict[str, Estimate]
    tracks: tuple[TrackResult, ...] = ()
    audiogram: Audiogram | None = None
    findings: tuple[Finding, ...] | None = None  # None in a log of 0.1.0, which lacks the rest too
    quantities: dict[str, Quantity] = {}
    method: str = ""
    dropped: tuple[int, ...] = ()  # the numbers of counted trials on which no estimate rests
    habits: dict[str, Estimate] = {}


CHANGEOVER = "changeover"  # the reason of a pause in which the vibrator or an earphone is moved


class Paused(msgspec.Struct, frozen=True, kw_only=True):
    """Nothing plays until `Continued`. Another follows if the reason changes."""

    time_s: float
    reason: str  # "operator", "no answer" or "device lost"
    detail: str = ""


class Continued(msgspec.Struct, frozen=True, kw_only=True):
    time_s: float


class Background(msgspec.Struct, frozen=True, kw_only=True):
    """Written before a background starts, and after it has ended."""

    part: int
    time_s: float
    on: bool
    exposure_pa2s: float = 0.0  # what no presentation has accounted for


class Prepared(msgspec.Struct, frozen=True, kw_only=True):
    """Written twice as a part begins, if earlier results or a lowered cap have shaped its study."""

    part: int
    study: dict[str, Any]  # in place of the header's
    sources: dict[str, str] = {}  # by what it took, where that came from


class Limited(msgspec.Struct, frozen=True, kw_only=True):
    """The answer to that trial, such as "too loud", has lowered the cap."""

    part: int
    trial: int
    time_s: float
    cap_db_spl: float


Record = (
    Header | Session | Prepared | Background | Presented | Outcome | Limited | Result | Paused | Continued
)
RECORD_TYPES: dict[str, type[Record]] = {kind.__name__.lower(): kind for kind in Record.__args__}
