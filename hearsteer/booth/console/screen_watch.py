"""Which of the open screens is the listener's, and whether it has been lost."""

from hearsteer.booth.console.messages import SILENT_SCREEN_S, STALLED_S
from runner.boxes.base import monotonic_s

NO_SCREEN = "The listener's screen is not connected."
STALLED_SCREEN = "The listener's screen is slow to respond. The test goes on when it does."
LOST_SCREEN = "The listener's screen was lost. The test goes on when they touch it again, or press a button."


class ScreenWatch:
    """Keeps an answer that is lost with the screen from counting as a tone that was not heard.

    A screen is known by the number of its connection, so one that was reloaded is another.
    """

    def __init__(self, has_buttons: bool) -> None:
        self.is_on = True  # a simulated listener needs no screen
        self.is_testing = self.is_lost = False
        self.silence_answers = False  # as in an audiogram, where even a short stall could hide a touch
        self._has_buttons, self._uses_buttons = has_buttons, False
        self._connected: set[int] = set()
        self._answered: set[int] = set()
        self._stalled: set[int] = set()
        self._heard_s = monotonic_s()

    def follow(self, state: str) -> None:
        """Take note of the booth's state. Each test starts without knowing which screen is the listener's."""
        self.is_testing = state in ("preparing", "measuring", "paused")
        self._heard_s = monotonic_s()
        if state not in ("measuring", "paused"):
            self.is_lost, self._uses_buttons, self._answered = False, False, set()
            self.silence_answers = False

    def note_connected(self, screens: set[int], stalled: set[int]) -> None:
        """Take the web server's list of screens. Until one has answered, any may be the listener's."""
        in_use = self._answered or self._connected
        if self.is_on and self.is_testing and not self._uses_buttons and in_use - screens:
            self.is_lost = True
        self._connected, self._stalled, self._heard_s = screens, stalled, monotonic_s()

    def note_answer(self, screen: int) -> None:
        """Rely on that screen from now on."""
        self._answered.add(screen)
        self._uses_buttons = False

    def note_go_on(self) -> None:
        """End the pause. The next answer shows which screen the listener has now."""
        self.is_lost, self._answered = False, set()

    def note_button(self) -> None:
        """Do without screens, since the listener has pressed a real button."""
        self.note_go_on()
        self._uses_buttons = True

    def trouble(self) -> str | None:
        """Return the reason why no test can run now, if there is one."""
        if self.is_testing and monotonic_s() - self._heard_s > SILENT_SCREEN_S:
            self.note_connected(set(), set())  # a web server that hangs passes on no answers
        if self.is_on and not self._has_buttons and not self._connected:
            return NO_SCREEN
        if self.is_lost:
            return LOST_SCREEN
        in_use = self._answered or self._connected
        if self.is_on and self.silence_answers and in_use and not self._uses_buttons:
            is_stalled = in_use & self._stalled or monotonic_s() - self._heard_s > STALLED_S
            return STALLED_SCREEN if is_stalled else None
        return None
