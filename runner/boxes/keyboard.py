"""The terminal as a response box: digit keys, with interval marks and feedback on one line."""

import contextlib
import re
import sys
import termios
import tty

from runner.boxes.base import Cue, read_until
from runner.errors import InputError
from runner.trial import Press

# Keys such as Delete and Page Up send digits inside an escape sequence.
ESCAPE_SEQUENCE = re.compile(rb"\x1b\[[0-9;]*.?")
REPEAT_S = 0.09  # a held key repeats faster than this, and a finger does not
MESSAGES = {
    "right": "\x1b[1;32mRight",
    "wrong": "\x1b[1;31mWrong",
    "rest": "Rest. Press a number to go on sooner.",
}


class Keyboard:
    description = "keyboard"

    def __init__(self) -> None:
        if not sys.stdin.isatty():
            raise InputError("The keyboard needs a terminal. Run this in one, or use --box serial:PORT.")
        self._input = sys.stdin.fileno()
        self._saved_mode = termios.tcgetattr(self._input)
        tty.setcbreak(self._input)
        self._last = Press(-1, 0)

    def wait(self, until_s: float) -> list[Press]:
        data, time_s = read_until(self._input, until_s, self.description)
        presses = []
        for digit in re.findall(rb"\d", ESCAPE_SEQUENCE.sub(b"", data)):
            last, self._last = self._last, Press(int(digit), time_s)
            if last.button != self._last.button or time_s - last.time_s > REPEAT_S:
                presses.append(self._last)
        return presses

    def show(self, cue: Cue) -> None:
        marks = (
            ("\x1b[7m" if number == cue.marked else "")
            + f"[  {number if number in cue.buttons else ' '}  ]\x1b[0m"
            for number in range(1, cue.intervals + 1)
        )
        question = f"Which was different? Press {' or '.join(map(str, cue.buttons))}."
        message = question if cue.phase == "answer" else MESSAGES.get(cue.phase, "")
        print(f"\r\x1b[K  {' '.join(marks)}   {message}\x1b[0m", end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        with contextlib.suppress(termios.error, OSError):  # the terminal may be gone
            termios.tcsetattr(self._input, termios.TCSAFLUSH, self._saved_mode)
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
