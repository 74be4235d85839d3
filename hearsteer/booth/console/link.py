"""The booth's end of the socket to the web server: a response box, in the trial loop's own thread.

Nothing here waits for the other side. A message that does not fit into the socket is replaced by the next.
"""

import contextlib
import select
import socket
from collections.abc import Callable

import msgspec

from hearsteer.booth.console.messages import MOST_BYTES, Order, Ordered, Pressed, Screens, Shown, Status
from hearsteer.booth.console.screen_watch import ScreenWatch
from runner.boxes.base import STOP, Box, Cue, monotonic_s
from runner.errors import DeviceLost
from runner.trial import Press

# How often the socket is looked at while waiting on real buttons: in a test, and between tests.
TURN_S, IDLE_TURN_S = 0.005, 0.1
MOST_AT_ONCE = 8


class Link:
    """`buttons` is the booth's own box, if it has one beside the listener's screen."""

    def __init__(self, channel: socket.socket, buttons: Box | None) -> None:
        self.buttons = buttons
        self.description = f"{buttons.description} and screen" if buttons else "screen"
        self.fault: str | None = None  # of the buttons
        self.screens = ScreenWatch(has_buttons=buttons is not None)
        self.on_order: Callable[[Order], None] = lambda _: None
        self.on_fault: Callable[[], None] = lambda: None
        self._channel = channel
        self._channel.setblocking(False)
        self._decoder = msgspec.json.Decoder(Pressed | Ordered | Screens)
        self._cue, self._shown = Cue("wait"), Shown()
        self._latest: dict[type, Shown | Status] = {}
        self._unsent: dict[type, Shown | Status] = {}

    def wait(self, until_s: float) -> list[Press]:
        while True:
            self._flush()
            presses = self._receive()
            if self.buttons and not presses:
                turn_s = TURN_S if self.screens.is_testing else IDLE_TURN_S
                presses = self._wait_on(self.buttons, min(until_s, monotonic_s() + turn_s))
                if presses:
                    self.screens.note_button()
                presses = presses + self._receive()
            trouble = self.screens.trouble()
            self._show_on_screens()
            if trouble and all(press.button != STOP for press in presses):
                raise DeviceLost(trouble)
            if presses or monotonic_s() >= until_s:
                return presses
            if not self.buttons:
                select.select([self._channel], [], [], max(until_s - monotonic_s(), 0))

    def show(self, cue: Cue) -> None:
        if self.buttons:
            self.buttons.show(cue)
        self._cue = cue
        if cue.phase == "answer":
            self.screens.silence_answers = cue.task == "detection"
        self._show_on_screens()

    def send(self, message: Shown | Status) -> None:
        self._latest[type(message)] = self._unsent[type(message)] = message
        self._flush()

    def close(self) -> None:
        """The socket and the buttons are their owners' to close."""

    def _show_on_screens(self) -> None:
        cue, number = self._cue, self._shown.number
        phase = "lost" if cue.phase == "paused" and self.screens.is_lost else cue.phase
        shown = Shown(
            number, phase, cue.intervals, cue.buttons, cue.marked, cue.words, cue.editing, cue.entry
        )
        if shown != self._shown:
            is_new = msgspec.structs.replace(shown, entry=self._shown.entry) != self._shown
            self._shown = msgspec.structs.replace(shown, number=number + is_new)
            self.send(self._shown)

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
                presses += [Press(button, monotonic_s()) for button in self._buttons_of(message)]
            elif isinstance(message, Screens):
                self.screens.note_connected(message.connected, message.stalled)
            elif message.order == "repeat":
                self._unsent = dict(self._latest)
            else:
                self.on_order(message.order)
        return presses

    def _buttons_of(self, pressed: Pressed) -> tuple[int, ...]:
        if STOP in pressed.buttons:  # it is never too late to stop
            return (STOP,)
        if pressed.cue != self._shown.number:
            return ()
        if self._shown.phase == "lost":
            self.screens.note_go_on()
            return ()
        if self._shown.phase == "answer" and pressed.screen is not None:
            self.screens.note_answer(pressed.screen)
        return pressed.buttons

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
