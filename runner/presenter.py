"""One presentation in time: play the sound, mark its intervals, and collect the answer."""

from collections import deque
from collections.abc import Callable

from calibration import SafeSound
from runner.audio import Output
from runner.boxes import Box, Cue
from runner.log.records import Outcome, Presented
from runner.tasks import Presentation
from runner.trial import Press, score

POLL_S = 0.05  # how soon a lost device or a request to stop is noticed
ONSET_POLL_S = 0.005
ON_TIME_S = 0.002
MOST_LOGGED_PRESSES = 32


class Stopped(Exception):
    """The operator asked to stop."""


class Presenter:
    """Its times are on the log's clock, which is the output's plus `offset_s`."""

    def __init__(self, output: Output, box: Box, start_s: float) -> None:
        self.output, self.box = output, box
        self.offset_s = start_s - output.now()
        self.stopping = False
        self.onset_s: float | None = None
        self._presses: deque[Press] = deque(maxlen=MOST_LOGGED_PRESSES)

    def now(self) -> float:
        return self.output.now() + self.offset_s

    def request_stop(self) -> None:
        """Safe to call from a signal handler or another thread."""
        self.stopping = True
        self.output.stop()

    def present(
        self, presented: Presented, presentation: Presentation, sound: SafeSound, feedback: bool
    ) -> Outcome:
        question = presentation.question

        def show(phase: str, marked: int | None = None) -> None:
            self.box.show(Cue(phase, len(presentation.intervals_s), question.buttons, marked))  # type: ignore[arg-type]

        onset_s = self._start(sound, presented.scheduled_s)
        for number, (start_s, end_s) in enumerate(presentation.intervals_s, 1):
            self._wait_until(onset_s + start_s)
            show("interval", number)
            self._wait_until(onset_s + end_s)
            show("gap")
        self._wait_until(onset_s + question.opens_s)
        # A press is stamped when it is read, so any that is waiting now may have come too early.
        while self._listen(self.now()):
            pass
        show("answer")
        answer = None
        while answer is None:
            answer = score(question, onset_s, self._listen(self.now() + POLL_S), self.now())

        intact = self.output.was_intact()
        show(("right" if answer.correct else "wrong") if feedback and intact else "wait")
        late_s = onset_s - presented.scheduled_s
        return Outcome(
            presented=presented,
            onset_s=onset_s,
            late_s=late_s if late_s > ON_TIME_S else 0.0,
            answer=answer.button,
            response_s=answer.time_s,
            correct=answer.correct if intact else None,
            void=None if intact else "dropout",
            presses=tuple(self._presses),
        )

    def rest(self, duration_s: float) -> None:
        """A press ends it early, but not one in its first second, which belongs to the last trial."""
        self.box.show(Cue("rest"))
        end_s = self.now() + duration_s
        self._wait_until(min(self.now() + 1, end_s))
        self._wait_until(end_s, or_until=bool)
        self.box.show(Cue("wait"))

    def _start(self, sound: SafeSound, scheduled_s: float) -> float:
        self.onset_s = None
        self._presses.clear()
        if self.stopping:
            raise Stopped
        self.output.play(sound, scheduled_s - self.offset_s)
        while (onset_s := self.output.poll()) is None:
            self._listen(self.now() + ONSET_POLL_S)
        self.onset_s = onset_s + self.offset_s
        return self.onset_s

    def _wait_until(self, time_s: float, or_until: Callable[[list[Press]], bool] = lambda _: False) -> None:
        while self.now() < time_s - 1e-9 and not or_until(self._listen(min(time_s, self.now() + POLL_S))):
            pass

    def _listen(self, until_s: float) -> list[Press]:
        presses = [
            Press(item.button, item.time_s + self.offset_s) for item in self.box.wait(until_s - self.offset_s)
        ]
        if self.stopping:
            raise Stopped
        self.output.poll()
        self._presses.extend(presses)
        return presses
