"""The booth's end of the socket to the web server: a response box, in the trial loop's own thread.

Nothing here waits for the other side. A message that does not fit into the socket is replaced by the next.
"""

import contextlib
import select
import socket
from collections.abc import Callable

import msgspec

from hearsteer.console.messages import MOST_BYTES, Order, Ordered, Pressed, Screens, Shown, Status
from runner.boxes.base import Box, Cue, monotonic_s
from runner.errors import DeviceLost
from runner.trial import Press

TURN_S = 0.005  # how often the socket is looked at while waiting on real buttons
MOST_AT_ONCE = 8
NO_SCREEN = "The listener's screen is not connected."


class Link:
    """`buttons` is the booth's own box, if it has one beside the listener's screen."""

    def __init__(self, channel: socket.socket, buttons: Box | None) -> None:
        self.buttons = buttons
        self.description = f"{buttons.description} and screen" if buttons else "screen"
        self.fault: str | None = None  # of the buttons
        self.screens = 0
        # An answer that is lost with the screen must not count as a tone that was not heard.
        self.needs_screen = buttons is None
        self.on_order: Callable[[Order], None] = lambda _: None
        self.on_fault: Callable[[], None] = lambda: None
        self._channel = channel
        self._channel.setblocking(False)
        self._decoder = msgspec.json.Decoder(Pressed | Ordered | Screens)
        self._cue, self._number = Cue("wait"), 0
        self._latest: dict[type, Shown | Status] = {}
        self._unsent: dict[type, Shown | Status] = {}

    def wait(self, until_s: float) -> list[Press]:
        while True:
            self._flush()
            if presses := self._receive():
                return presses
            if self.buttons:
                presses = self._wait_on(self.buttons, min(until_s, monotonic_s() + TURN_S))
                self.needs_screen &= not presses
            if self.needs_screen and not self.screens:
                raise DeviceLost(NO_SCREEN)
            if not self.buttons:
                select.select([self._channel], [], [], max(until_s - monotonic_s(), 0))
            if presses or monotonic_s() >= until_s:
                return presses + self._receive()

    def show(self, cue: Cue) -> None:
        if self.buttons:
            self.buttons.show(cue)
        self.needs_screen &= not self.buttons or cue.phase != "ready"
        if cue != self._cue:
            self._cue, self._number = cue, self._number + 1
            self.send(
                Shown(self._number, cue.phase, cue.intervals, cue.buttons, cue.marked, cue.task, cue.words)
            )

    def send(self, message: Shown | Status) -> None:
        self._latest[type(message)] = self._unsent[type(message)] = message
        self._flush()

    def close(self) -> None:
        """The socket and the buttons are their owners' to close."""

    def _flush(self) -> None:
        for kind, message in list(self._unsent.items()):
            with contextlib.suppress(OSError):
                self._channel.send(msgspec.json.encode(message))
                del self._unsent[kind]

    def _receive(self) -> list[Press]:
        presses = []
        for _ in range(MOST_AT_ONCE):
            try:
                message = self._decoder.decode(self._channel.recv(MOST_BYTES))
            except BlockingIOError:
                break
            if isinstance(message, Pressed):
                presses += [
                    Press(button, monotonic_s()) for button in message.buttons if message.cue == self._number
                ]
                self.needs_screen |= (
                    bool(self.buttons and presses) and self._cue.phase == "answer" and message.by_listener
                )
            elif isinstance(message, Screens):
                self.screens = message.connected
            elif message.order == "repeat":
                self._unsent = dict(self._latest)
            else:
                self.on_order(message.order)
        return presses

    def _wait_on(self, buttons: Box, until_s: float) -> list[Press]:
        before = self.fault
        try:
            presses, self.fault = buttons.wait(until_s), None
            return presses
        except DeviceLost as error:
            self.fault = str(error)
            raise
        finally:
            if self.fault != before:
                self.on_fault()
