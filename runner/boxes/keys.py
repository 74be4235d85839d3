"""From a box's own keys to the study's buttons."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from runner.boxes.base import CONFIRM, DOWN, ERASE, STOP, TYPED, UP, Cue
from runner.errors import InputError
from runner.trial import Press

STOP_KEY = "stop"
BACKSPACE = "key14"  # on a keypad; it stops a test in which nothing is typed
EDITING = {"ok": CONFIRM, "erase": ERASE, "down": DOWN, "up": UP}
PAIR = re.compile(rf"(\d|key\d{{1,3}})=([12]?\d|30|stop|{'|'.join(EDITING)})", re.ASCII)
# By kind of box. A keypad has two Enter keys, and Delete erases too.
OWN_EDITING = {
    "keyboard": {"enter": CONFIRM, "erase": ERASE},
    "evdev": {"key28": CONFIRM, "key96": CONFIRM, BACKSPACE: ERASE, "key83": ERASE, "key111": ERASE},
}
BOUNCE_S = 0.03
FLAT_HAND = 3  # this many keys down at once ask to stop


@dataclass(frozen=True)
class KeyPress:
    key: str  # "1" to "9" and "0", STOP_KEY, or a name such as "key30"
    time_s: float


class Driver(Protocol):
    """One opening of a box, and its protocol. Its constructor raises OSError if the box is not there."""

    silent_s: float = math.inf  # how long it may send nothing

    def fileno(self) -> int: ...

    def decode(self, data: bytes, time_s: float) -> list[KeyPress]:
        """Takes any bytes, cut anywhere, with the time when they were read."""

    def show(self, cue: Cue, marked_keys: Sequence[str]) -> None:
        """Must not block. Without lamps it does nothing."""

    def close(self) -> None: ...


class Edges:
    """Turns keys going down and up into presses, one for each time that a finger comes down."""

    def __init__(self) -> None:
        self.held: set[str] = set()
        self._moved_s: dict[str, float] = {}

    def move(self, key: str, down: bool, time_s: float) -> list[KeyPress]:
        bounced = time_s - self._moved_s.get(key, -math.inf) < BOUNCE_S
        self._moved_s[key] = time_s
        if not down:
            self.held.discard(key)
            return []
        self.held.add(key)
        if len(self.held) >= FLAT_HAND:
            return [KeyPress(STOP_KEY, time_s)]
        return [] if bounced else [KeyPress(key, time_s)]


class ButtonMap:
    """Digit keys are their own number, unless a pair gives some key a number: then only pairs count.

    Keys that erase, confirm and step do so only in a task that takes them. `own_editing` names the box's own.
    """

    def __init__(self, pairs: Sequence[str] = (), own_editing: Mapping[str, int] | None = None) -> None:
        named: dict[str, int] = {}
        self._named_editing: dict[str, int] = {}
        for pair in pairs:
            match = PAIR.fullmatch(pair.replace(" ", "").lower())
            if not match or match[1] in named | self._named_editing:
                raise InputError(
                    f"'{pair}' maps no button. Name each key once, as in 1=2, 5=stop, 3=ok or, for evdev, "
                    "key30=1."
                )
            if match[2] in EDITING:
                self._named_editing[match[1]] = EDITING[match[2]]
            else:
                named[match[1]] = STOP if match[2] == STOP_KEY else int(match[2])
        if self._named_editing and CONFIRM not in self._named_editing.values():
            raise InputError("Keys for down, up or erase need one that confirms, as in 1=down,2=up,3=ok.")
        only_pairs = set(named.values()) - {STOP}
        self.mapped = tuple(sorted(only_pairs))  # empty if each digit key is its own number
        digits = {} if only_pairs else {str(digit): digit for digit in range(10)}
        self._own_editing = {
            key: button for key, button in (own_editing or {}).items() if not only_pairs and key not in named
        }
        self._buttons = self._usual = digits | {STOP_KEY: STOP, BACKSPACE: STOP} | named

    def follow(self, cue: Cue) -> None:
        """A task's keys hold between its trials too, or a late Backspace would stop the test."""
        if not cue.buttons:
            return
        editing = self._own_editing if ERASE in cue.editing else {}
        if set(self._named_editing.values()) - {ERASE} <= set(cue.editing):
            editing = editing | self._named_editing
        self._buttons = dict(self._usual)
        if CONFIRM in editing.values() and ERASE in cue.editing:
            self._buttons |= {key: TYPED[digit] for key, digit in self._usual.items() if 0 <= digit <= 9}
        self._buttons |= editing

    def presses(self, keys: Sequence[KeyPress]) -> list[Press]:
        return [Press(self._buttons[item.key], item.time_s) for item in keys if item.key in self._buttons]

    def keys_of(self, button: int | None) -> list[str]:
        return [key for key, mapped in self._buttons.items() if mapped == button]
