"""What every response box offers."""

import os
import select
import time
from dataclasses import dataclass
from typing import Literal, Protocol

from runner.errors import DeviceLost
from runner.trial import Press

READ_BYTES = 65_536  # more than the kernel keeps, so that one read leaves no older press behind
STOP = -1  # the button of a press that asks to stop


@dataclass(frozen=True)
class Cue:
    """What the listener should see now. It never gives the target away."""

    phase: Literal["interval", "gap", "answer", "right", "wrong", "wait", "rest", "paused", "ready"]
    intervals: int = 0
    buttons: tuple[int, ...] = ()
    marked: int | None = None  # the interval that is sounding
    task: str = "forced-choice"
    words: tuple[tuple[str, ...], ...] = ()  # a matrix test's grid, column by column


class Box(Protocol):
    description: str

    def wait(self, until_s: float) -> list[Press]:
        """Return the new presses as soon as there are any, or none at that time on the output's clock.

        Raises DeviceLost for as long as the box is away, and works again when it is back.
        """

    def show(self, cue: Cue) -> None:
        """Must not block."""

    def close(self) -> None: ...


def monotonic_s() -> float:
    return time.clock_gettime(time.CLOCK_MONOTONIC)


def read_until(descriptor: int, until_s: float, name: str) -> tuple[bytes, float]:
    """The bytes that arrive first, if any do in time, and the monotonic time of reading them."""
    timeout_s = max(until_s - monotonic_s(), 0)
    try:
        ready, _, _ = select.select([descriptor], [], [], timeout_s)
        data = os.read(descriptor, READ_BYTES) if ready else b""
    except OSError as error:
        raise DeviceLost(f"The response box ({name}) was disconnected: {error.strerror}.") from None
    if ready and not data:
        raise DeviceLost(f"The response box ({name}) was disconnected.")
    return data, monotonic_s()
