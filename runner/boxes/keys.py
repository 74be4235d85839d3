"""From a box's own keys to the study's buttons."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from runner.boxes.base import STOP, Cue
from runner.errors import InputError
from runner.trial import Press

STOP_KEY = "stop"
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
    """Digit keys are their own number, unless a pair gives some key a number: then only pairs count."""

    def __init__(self, pairs: Sequence[str] = ()) -> None:
        named: dict[str, int] = {}
        for pair in pairs:
            match = re.fullmatch(r"(\d|key\d{1,3})=(\d|stop)", pair.replace(" ", "").lower(), re.ASCII)
            if not match or match[1] in named:
                raise InputError(
                    f"'{pair}' maps no button. Name each key once, as in 1=2, 5=stop or, for evdev, key30=1."
                )
            named[match[1]] = STOP if match[2] == STOP_KEY else int(match[2])
        digits = {} if set(named.values()) - {STOP} else {str(digit): digit for digit in range(10)}
        self._buttons = digits | {STOP_KEY: STOP} | named

    def presses(self, keys: Sequence[KeyPress]) -> list[Press]:
        return [Press(self._buttons[item.key], item.time_s) for item in keys if item.key in self._buttons]

    def keys_of(self, button: int | None) -> list[str]:
        return [key for key, mapped in self._buttons.items() if mapped == button]
