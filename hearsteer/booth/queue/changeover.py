"""How long the buttons must be left alone before a job, so that a last press cannot start it."""

import contextlib
import os

from hearsteer.booth.queue.jobs import Job, Queue
from hearsteer.io.ids import same_listener
from runner.errors import InputError

SAME_LISTENER_S, OTHER_LISTENER_S = 3.0, 30.0
# Holds a job's number. An ID must not outlast its withdrawal, and a board's date cannot be trusted.
LAST_JOB = "last-job.txt"
HEADING = "# hearsteer last job, format 1"


class Changeover:
    """Remembers who was in the booth last, also across a restart. Whoever is unknown is someone else."""

    def __init__(self, queue: Queue) -> None:
        self._path = queue.folder / LAST_JOB
        self._listener: str | None = None
        self._interrupted: int | None = None
        self._booth_is_unused = not self._path.exists() and not queue.done()
        with contextlib.suppress(OSError, ValueError, InputError):
            number = int(self._path.read_text("ascii").removeprefix(HEADING))
            job = queue.read(number)
            if job.log:
                self._listener, self._interrupted = job.listener, number

    def begin(self, number: int, job: Job) -> None:
        """Note that this job's listener is in the booth."""
        self._listener, self._interrupted, self._booth_is_unused = job.listener, None, False
        # A full disk or a power cut leaves the note empty, which stands for someone unknown.
        with contextlib.suppress(OSError):
            self._path.unlink(missing_ok=True)  # it may be another user's
            with self._path.open("w", encoding="ascii") as note:
                print(HEADING, number, sep="\n", file=note, flush=True)
                os.fsync(note)

    def quiet_s(self, number: int, job: Job) -> float:
        """Return the seconds without a press that must pass before a press starts this job."""
        if self._booth_is_unused or number == self._interrupted:
            return 0.0
        if self._listener is not None and same_listener(job.listener, self._listener):
            return SAME_LISTENER_S
        return OTHER_LISTENER_S
