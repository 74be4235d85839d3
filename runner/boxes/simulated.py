"""A simulated listener's finger. It learns each trial from the log's records, and moves the silent clock."""

from collections.abc import Callable

from runner.audio.silent import SilentOutput
from runner.boxes.base import Cue
from runner.log.records import Presented, Record
from runner.tasks import ANSWER_S
from runner.trial import Press


class SimulatedBox:
    description = "simulated"

    def __init__(self, output: SilentOutput, choose_button: Callable[[Presented], int | None]) -> None:
        self._output = output
        self._choose_button = choose_button
        self._button: int | None = None
        self._asked_s: float | None = None
        self._pending: Press | None = None

    def observe(self, record: Record) -> None:
        if isinstance(record, Presented):
            self._button = self._choose_button(record)

    def wait(self, until_s: float) -> list[Press]:
        if self._asked_s is not None and self._button is not None:
            # A detection's cue comes before its sound, and every other after it.
            self._pending = Press(self._button, max(self._asked_s, self._output.poll() or 0) + ANSWER_S)
            self._asked_s = None
        press = self._pending
        if press is None or press.time_s > until_s:
            self._output.time_s = max(self._output.time_s, until_s)
            return []
        self._output.time_s, self._pending = press.time_s, None
        return [press]

    def show(self, cue: Cue) -> None:
        if cue.phase == "answer" and self._button is not None:
            self._asked_s = self._output.time_s

    def close(self) -> None:
        pass
