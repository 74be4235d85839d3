"""What the booth's process and the web server tell each other. Each message replaces the last of its kind."""

from typing import Literal

import msgspec

from runner.boxes.base import DONE

MOST_BYTES = 100_000
SILENT_SCREEN_S = 3.0  # after which a screen counts as lost
SCREEN_BEAT_S = 0.2  # how often a screen is asked for a sign of life
STALLED_S = 0.6  # without one, a touch might come too late for its tone

Order = Literal["start", "pause", "stop", "repeat"]  # a web server that has just started asks for a repeat


class Shown(msgspec.Struct, frozen=True, tag=True):
    """A cue. An answer names the cue's number, so that a late one is never taken for the next trial's."""

    number: int = 0
    phase: str = "wait"
    intervals: int = 0
    buttons: tuple[int, ...] = ()
    marked: int | None = None
    words: tuple[tuple[str, ...], ...] = ()
    editing: tuple[int, ...] = ()
    entry: str = ""  # it changes under one number, so that quick typing loses no key

    @property
    def takes_any_press(self) -> bool:
        return self.phase in ("ready", "rest", "lost")

    @property
    def is_scored_by_operator(self) -> bool:
        return DONE in self.buttons and not self.words


class Answer(msgspec.Struct, frozen=True):
    trial: int
    condition: str
    level: float | None
    answer: str
    correct: bool | None
    counted: bool
    void: str | None


class Health(msgspec.Struct, frozen=True):
    name: str
    verdict: Literal["good", "warning", "bad", "idle"]
    text: str


class Wording(msgspec.Struct, frozen=True):
    """What picks a study's texts and layout for the listener."""

    task: str = ""
    texts: dict = {}
    buttons_are_intervals: bool = False
    is_unannounced: bool = False  # whether the sounds come at random, and are heard or missed
    layout: str = "row"
    labels: tuple[str, ...] = ()  # the task's own, for buttons that no text names


class Part(msgspec.Struct, frozen=True):
    name: str
    unit: str
    wording: Wording
    folder: str | None  # where the lab's own code is
    planned: int | None
    answered: int
    finished: bool
    expected: tuple[int, int] | None = None  # its trials and blocks, if the procedure can tell


class Run(msgspec.Struct, frozen=True):
    """The visit that is going on, or was the last."""

    listener: str
    name: str
    log: str
    parts: list[Part]
    part: int
    outcomes: int  # and results; when it rises, the estimates are due
    answers: list[Answer]
    dose: float
    level_db_spl: float | None
    cap_db_spl: float
    sentence: list[tuple[int, str]]  # for the operator to score
    truth: dict[str, float]  # a simulated listener's
    ended: str | None

    @property
    def finished(self) -> bool:
        return all(part.finished for part in self.parts)


class Status(msgspec.Struct, frozen=True, tag=True):
    state: str = "idle"
    job: int | None = None
    detail: str = ""
    run: Run | None = None
    health: tuple[Health, ...] = ()

    @property
    def is_active(self) -> bool:
        return self.state in ("measuring", "paused")


class Touched(msgspec.Struct):
    """What a page sends for a press."""

    cue: int
    buttons: tuple[int, ...]


class Pressed(msgspec.Struct, frozen=True, tag=True):
    cue: int
    buttons: tuple[int, ...]
    screen: int | None = None  # None for the operator's scoring


class Ordered(msgspec.Struct, frozen=True, tag=True):
    order: Order


class Screens(msgspec.Struct, frozen=True, tag=True):
    """Sent at each change, and several times a second to show that the web server is alive."""

    connected: set[int]
    stalled: set[int] = set()


class Settings(msgspec.Struct, frozen=True):
    """Reaches the web server through a pipe, since any user can read a command line."""

    data: str
    calibration: str
    studies: str | None
    language: str
    simulated: bool
    tablet_address: str | None
    operator_token: str
    screen_token: str
    link: int  # this and the next two are file descriptors
    loopback: int
    network: int | None = None
    certificate: str | None = None
    key: str | None = None
