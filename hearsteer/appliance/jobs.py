"""The queue: a folder with one TOML file for each job, taken in the order of their numbers."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from calibration import CalibrationError
from calibration.settings import load_toml, save_toml, sync_folder
from hearsteer.studies.progress import what_is_left
from runner.battery import Battery
from runner.battery_files import load_study_or_battery
from runner.errors import InputError
from runner.log.writer import FOLDER_MODE
from runner.schema import Count, Section
from runner.visit import MOST_ID_CHARACTERS

MOST_WAITING = 1000
SHARED_WITH_GROUP = 0o770


class Job(Section, frozen=True, kw_only=True):
    format: Literal[1] = 1
    listener: str
    study: str  # a built-in name, or an absolute path
    trials: Count | None = None
    seed: Annotated[int, msgspec.Meta(ge=0)] | None = None
    cap_db_spl: Annotated[float, msgspec.Meta(ge=0, le=120)] | None = None
    resume: bool = False  # go on with the listener's newest unfinished log
    log: str | None = None  # its name in the data folder, once the job has begun
    outcome: str | None = None  # why it ended


class Queue:
    """Any number of processes may use one. Ended jobs move to done/."""

    def __init__(self, data: Path) -> None:
        self.data, self.folder = data, data / "queue"

    def add(self, job: Job) -> int:
        """Refuses now what would fail later, when nobody is there to read why."""
        listener = job.listener
        if not (listener.strip() and listener.isprintable() and len(listener) <= MOST_ID_CHARACTERS):
            raise InputError(f"A listener's ID needs 1 to {MOST_ID_CHARACTERS} printable characters.")
        if isinstance(battery := load_study_or_battery(job.study), Battery):
            self._refuse_if_over(battery, listener)
        if Path(job.study).is_file():  # the service has another working directory
            job = msgspec.structs.replace(job, study=str(Path(job.study).resolve()))
        with self._locked():
            if len(self.waiting()) >= MOST_WAITING:
                raise InputError(f"The queue is full: it takes {MOST_WAITING} jobs.")
            number = max(self.waiting() + self.done(), default=0) + 1
            self._save(number, job)
        return number

    def _refuse_if_over(self, battery: Battery, listener: str) -> None:
        for progress in what_is_left(self.folder.parent, battery.name):
            if (progress.listener, progress.kind) == (listener, "measured") and progress.state in (
                "finished",
                "excluded",
            ):
                raise InputError(
                    f"'{listener}' has no visit of '{battery.name}' left: {progress.note or progress.state}."
                )

    def waiting(self) -> list[int]:
        """The first is next, or running."""
        return _numbers(self.folder)

    def done(self) -> list[int]:
        return _numbers(self.folder / "done")

    def read(self, number: int) -> Job:
        for path in (self._path(number), self._path(number, "done")):
            try:
                return load_toml(path, Job, "job", f"Take it out with `hearsteer queue remove {number}`.")
            except FileNotFoundError:
                continue
            except CalibrationError as error:
                raise InputError(str(error)) from None
        raise InputError(f"{self.folder} has no job {number}. See `hearsteer queue list`.")

    def remove(self, number: int) -> None:
        """Any log stays, and a running job runs on. Its number is never given again."""
        if number not in self.waiting():
            raise InputError(f"No job {number} is waiting in {self.folder}. See `hearsteer queue list`.")
        self.end(number, "removed")

    def files_of(self, listener: str) -> list[Path]:
        """Their jobs, waiting or done."""
        found = []
        for place, numbers in (("", self.waiting()), ("done", self.done())):
            for number in numbers:
                with contextlib.suppress(InputError):
                    found += [self._path(number, place)] if self.read(number).listener == listener else []
        return found

    def begin(self, number: int, log: Path) -> None:
        """Once this is on the disk, the job survives a power cut."""
        with self._locked():
            if self._path(number).exists():
                self._save(number, msgspec.structs.replace(self.read(number), log=log.name))

    def end(self, number: int, outcome: str) -> None:
        with self._locked():
            if not self._path(number).exists():
                return
            with contextlib.suppress(InputError):  # an unreadable job leaves as it is
                self._save(number, msgspec.structs.replace(self.read(number), outcome=outcome))
            self._path(number).rename(self._path(number, "done"))
            sync_folder(self.folder)

    @contextlib.contextmanager
    def served(self) -> Iterator[None]:
        """Held by the one service that works through this queue."""
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(self._locked("done", fcntl.LOCK_NB))
            except BlockingIOError:
                raise InputError(f"Another `hearsteer serve` is working through {self.folder}.") from None
            yield

    def _path(self, number: int, place: str = "") -> Path:
        return self.folder / place / f"{number:06}.toml"

    def _save(self, number: int, job: Job) -> None:
        save_toml(job, self._path(number))

    @contextlib.contextmanager
    def _locked(self, place: str = "", flags: int = 0) -> Iterator[None]:
        self.data.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
        for folder in (self.folder, self.folder / "done"):
            folder.mkdir(SHARED_WITH_GROUP, exist_ok=True)
        descriptor = os.open(self.folder / place, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
            yield
        finally:
            os.close(descriptor)


def _numbers(folder: Path) -> list[int]:
    return sorted(int(path.stem) for path in folder.glob("[0-9]" * 6 + ".toml"))
