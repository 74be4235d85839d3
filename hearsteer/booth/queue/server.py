"""Works through the queue: waits for a press, measures, and goes on after any fault."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from calibration import CalibrationError, Gate, check_warning, last_check, load_calibration
from hearsteer.booth.queue.changeover import Changeover
from hearsteer.booth.queue.jobs import Job, Queue
from runner.audio import DriverStuck
from runner.boxes.base import STOP, Box, Cue, monotonic_s
from runner.errors import DeviceLost, InputError
from runner.log.reader import read_log
from runner.log.records import Continued, Paused, Record
from runner.trial import Press
from runner.visit.loop import Observer
from runner.visit.presenter import Presenter
from runner.visit.visit import Visit

logger = logging.getLogger("hearsteer")

LOOK_S = 0.2  # how often the queue is looked at
LOOKS_PER_CHECK = 10  # the calibration takes longer to judge, and each job judges it again anyway
REST_EVERY_S = 15 * 60
# The watchdog's patience. Before the first trial, a large model's table may have to be built.
PATIENCE_S, PREPARING_PATIENCE_S = 120.0, 1800.0
KEPT_AFTER = ("disk full", "stopped by the listener")

State = Literal["idle", "changeover", "ready", "blocked", "preparing", "measuring", "paused"]


@dataclass(frozen=True)
class Status:
    state: State = "idle"
    job: int | None = None
    detail: str = ""  # why it waits, or a warning


class Server:
    """`run` takes one thread. The other methods and the attributes are for any thread.

    `options` go to `booth.measure`, such as `output` and `kind` for a booth that is simulated.
    """

    def __init__(
        self,
        queue: Queue,
        calibration_path: Path,
        box: Box,
        observers: Sequence[Observer] = (),
        on_status: Callable[[Status], None] = lambda _: None,
        **options: Any,
    ) -> None:
        self.queue, self.calibration_path = queue, calibration_path
        self.status = Status()
        self.log: Path | None = None  # of the running job
        self.job: Job | None = None
        self.visit: Visit | None = None
        self.gate: Gate | None = None  # of the running job: its `dose` and `cap_db_spl`
        self._box = _WatchedBox(box)
        self._observers, self._watchers, self._options = list(observers), [on_status], options
        self._presenter: Presenter | None = None
        self._starting = self._pausing = self._stopping = self._closing = False
        self._changeover = Changeover(queue)
        self._failure: tuple[int, str] | None = None
        self._warning, self._warning_due_s = "", 0.0

    def watch(self, on_status: Callable[[Status], None], observer: Observer) -> None:
        """Before `run`. Both are called in its thread, and must not block."""
        self._watchers.append(on_status)
        self._observers.append(observer)

    def start(self) -> None:
        """Like the listener's press. It also cuts a changeover short, and ends the operator's pause."""
        self._starting, self._pausing = self.status.state in ("changeover", "ready", "blocked"), False
        if presenter := self._presenter:
            presenter.request_continue()

    def pause(self) -> None:
        self._starting, self._pausing = False, True
        if presenter := self._presenter:
            presenter.request_pause()

    def stop(self) -> None:
        """Ends the running job. Queueing it again with `resume` goes on with its log."""
        self._starting, self._stopping = False, True
        if presenter := self._presenter:
            presenter.request_stop()

    def close(self) -> None:
        """Makes `run` return. A running job stays first in the queue."""
        self._closing = True
        self.stop()

    def is_alive(self) -> bool:
        patience_s = PREPARING_PATIENCE_S if self.status.state == "preparing" else PATIENCE_S
        return monotonic_s() - self._box.asked_s < patience_s

    def run(self) -> None:
        with self.queue.served(self.calibration_path):
            while not self._closing:
                if started := self._wait_for_start():
                    self._work_on(*started)

    def _wait_for_start(self) -> tuple[int, Job] | None:
        number = next(iter(self.queue.waiting()), None)
        job, status = self._look_at(number)
        changeover_s = self._changeover.quiet_s(number, job) if number and job else math.inf
        armed = monotonic_s() - self._box.pressed_s >= changeover_s
        if status.state == "ready" and not armed:
            status = Status("changeover", number, f"The buttons must be left alone for {changeover_s:g} s.")
        self._box.show_once(Cue("ready" if armed else "wait"))
        try:
            presses = self._box.wait(monotonic_s() + LOOK_S)
        except DeviceLost as error:
            self._starting = False
            self._set(Status("blocked", number, str(error)))
            time.sleep(LOOK_S)
            return None
        self._set(status)
        starting, self._starting = self._starting, False
        pressed = armed and bool(presses) and all(press.button != STOP for press in presses)
        return (number, job) if number is not None and job and (starting or pressed) else None

    def _look_at(self, number: int | None) -> tuple[Job | None, Status]:
        """The job, unless it cannot start."""
        try:
            if self._options.get("kind") != "simulated" and monotonic_s() >= self._warning_due_s:
                calibration = load_calibration(self.calibration_path)
                self._warning = check_warning(last_check(self.calibration_path), calibration) or ""
                self._warning_due_s = monotonic_s() + LOOKS_PER_CHECK * LOOK_S
            job = None if number is None else self.queue.read(number)
        except (InputError, CalibrationError, OSError) as error:
            return None, Status("blocked", number, str(error))
        if self._failure and self._failure[0] == number:
            return job, Status("blocked", number, self._failure[1])  # a press tries again
        return job, Status("ready" if job else "idle", number, self._warning)

    def _work_on(self, number: int, job: Job) -> None:
        """A job that fails stays first, since the next one may be another listener's."""
        self._failure, self._pausing, self._stopping = None, False, self._closing
        self.job = job
        self._set(Status("preparing", number))
        self._box.show(Cue("wait"))
        self._changeover.begin(number, job)
        try:
            reason = self._measure(number, job)
            if reason == "disk full":
                self._failure = number, "The disk is full. Make room, and press to go on."
            if reason not in KEPT_AFTER and not self._closing:
                self.queue.end(number, reason)
                logger.info("Job %d has ended: %s.", number, reason)
        except DriverStuck:
            raise  # the supervisor starts a new process
        except (InputError, CalibrationError, DeviceLost, OSError) as error:
            self._failure = number, str(error)
        finally:
            self._presenter = self.log = self.gate = self.job = self.visit = None
            self._box.pressed_s = monotonic_s()

    def _measure(self, number: int, job: Job) -> str:
        def attach(visit: Visit, presenter: Presenter, gate: Gate) -> None:
            self.queue.begin(number, visit.writer.path)
            self.log, self.gate, self._presenter = visit.writer.path, gate, presenter
            self.visit = visit
            self._set(Status("measuring", number))
            if self._stopping:
                presenter.request_stop()
            elif self._pausing:
                presenter.request_pause()

        def follow(record: Record) -> None:
            if isinstance(record, Paused):
                self._set(Status("paused", number, record.detail or record.reason))
            elif isinstance(record, Continued):
                self._set(Status("measuring", number))

        if (log := job.log_in(self.queue.data)) and read_log(log).finished:
            return "finished"  # the power failed at the very end
        _, results = job.measure(
            self.calibration_path,
            self._box,
            self.queue.data,
            observers=[follow, *self._observers],
            attach=attach,
            rest_every_s=REST_EVERY_S,
            **self._options,
        )
        return results[-1].stop_reason

    def _set(self, status: Status) -> None:
        if status != self.status:
            self.status = status
            for watcher in self._watchers:
                watcher(status)


class _WatchedBox:
    """Whatever the booth waits for, it asks the box many times a second. That is its heartbeat."""

    def __init__(self, box: Box) -> None:
        self._box, self.description = box, box.description
        self._cue: Cue | None = None
        self.asked_s = self.pressed_s = monotonic_s()

    def wait(self, until_s: float) -> list[Press]:
        self.asked_s = monotonic_s()
        if presses := self._box.wait(until_s):
            self.pressed_s = monotonic_s()
        return presses

    def show(self, cue: Cue) -> None:
        self._cue = cue
        self._box.show(cue)

    def show_once(self, cue: Cue) -> None:
        if cue != self._cue:
            self.show(cue)

    def close(self) -> None:
        """The box is its owner's to close."""
