"""The PST Serial Response Box, which streams the state of its five buttons."""

from collections.abc import Sequence

from runner.boxes.base import Cue
from runner.boxes.keys import Driver, Edges, KeyPress
from runner.boxes.serial_port import SerialDriver

BAUD = 19_200
STATES_PER_S = 800
STEADY_STATES = 8  # neither bounce nor noise repeats one byte for 10 ms
STREAM, STREAM_WITH_LAMPS, LAMPS_OFF, END_STREAM = 0xA0, 0xE0, 0x60, 0x20
KEYS = "12345"
PATTERNS = {"right": "12345", "wrong": "15", "ready": "3", "rest": "3"}


class SrBox(SerialDriver, Driver):
    silent_s = 1.0

    def __init__(self, port: str) -> None:
        super().__init__(port, BAUD)
        self._edges = Edges()
        self._steady: int | None = None  # the first steady state holds no press: those keys were down before
        self._last, self._repeats, self._since_s = 0, 0, 0.0
        self._send(bytes([STREAM]))

    def decode(self, data: bytes, time_s: float) -> list[KeyPress]:
        presses = []
        for place, state in enumerate(data, 1):
            if state != self._last:
                self._last, self._repeats = state, 0
                self._since_s = time_s - (len(data) - place) / STATES_PER_S
            self._repeats += 1
            if self._repeats == STEADY_STATES:
                changed = 0 if self._steady is None else state ^ self._steady
                self._steady = state
                for bit, key in enumerate(KEYS):
                    if changed >> bit & 1:
                        presses += self._edges.move(key, bool(state >> bit & 1), self._since_s)
        return presses

    def show(self, cue: Cue, marked_keys: Sequence[str]) -> None:
        lit = PATTERNS.get(cue.phase, marked_keys)
        self._send(bytes([STREAM_WITH_LAMPS | sum(1 << bit for bit, key in enumerate(KEYS) if key in lit)]))

    def close(self) -> None:
        self._send(bytes([LAMPS_OFF, END_STREAM]))
        super().close()
