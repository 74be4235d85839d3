"""A job says whom to measure and how. The queue is a folder with one numbered TOML file for each."""

import contextlib
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from calibration import CalibrationError, Gate, last_check, load_calibration
from calibration.toml_files import read_toml, save_toml
from calibration.whole_files import sync_folder
from hearsteer.booth.batteries.next_visit import check_request, plan_visit
from hearsteer.io.files import write_whole
from hearsteer.io.ids import same_listener
from hearsteer.logs.booths import booth_of, booths_using
from hearsteer.logs.data_folders import note_calibration
from hearsteer.logs.deletion import Deletion
from hearsteer.logs.finding import find_logs
from hearsteer.logs.history import History
from hearsteer.logs.identities import Identity
from runner.audiogram import Audiogram
from runner.boxes.base import Box
from runner.errors import InputError
from runner.locks import locked
from runner.log.records import Cap, Kind, Result
from runner.log.writer import FOLDER_MODE
from runner.schema import Count, Section, convert
from runner.study.battery import Battery
from runner.study.battery_files import is_audiogram, load_study_or_battery
from runner.study.study import Study
from runner.visit.preflight import check_fits, fit_to_booth, is_too_loud

MOST_WAITING = 1000
SHARED_WITH_GROUP = 0o770
CALIBRATION_NOTE = "calibration.txt"  # holds the path of the one that `serve` last used
USUAL_CALIBRATION = "booth.toml"  # beside the data folder, as on an appliance


class Job(Section, frozen=True, kw_only=True):
    """`run` measures one at once, and `serve` takes them from the queue."""

    format: Literal[1] = 1
    listener: str
    study: str  # a built-in name, or a path, which is absolute in the queue
    trials: Count | None = None
    seed: Annotated[int, msgspec.Meta(ge=0)] | None = None
    cap_db_spl: Annotated[float, msgspec.Meta(ge=0, le=120)] | None = None
    cap_number: int | None = None  # its place in the order of caps, once it has been given
    resume: bool = False  # go on with the listener's newest unfinished log
    visit: Count | None = None  # of a battery, to be measured afresh
    audiogram: Audiogram | None = None  # a clinic's; the service could not read the operator's file
    log: str | None = None  # its name in the data folder, once the job has begun
    log_id: str | None = None  # finds that log under any name. A job may have it before, to resume that log
    outcome: str | None = None  # why it ended

    def log_in(self, data: Path) -> Path | None:
        """Find the log of a job that has begun, even if it was renamed or moved."""
        if not self.log:
            return None
        path = data / Path(self.log).name
        if path.is_file() and self.log_id in (None, _id_of(path)):  # a job of 0.1.0 has only the name
            return path
        for log in find_logs(data).logs:
            if log.summary.id == self.log_id or (not self.log_id and log.summary.stem == path.stem):
                return log.path
        raise InputError(f"This job's log is no longer in {data}. Put it back, or remove the job.")

    def with_cap_given(self, history: History) -> "Job":
        """Make the job's cap hold from now on, whatever becomes of the job, unless it is a raise."""
        if self.cap_db_spl is None:
            return self
        return msgspec.structs.replace(self, cap_number=history.give_cap(self.cap_db_spl))

    def measure(
        self, calibration: Path, box: str | Box, data: Path, **options: Any
    ) -> tuple[Path, list[Result]]:
        """Once it has begun, its log holds the cap, visit and audiogram. `options` go to `booth.measure`."""
        from hearsteer.booth.measuring import measure

        cap_number = self.cap_number
        if self.cap_db_spl is not None and cap_number is None:
            # A job of 0.1.0 does not say when its cap was given, so it may only lower the listener's.
            own, _ = History.read(data, self.listener, booth=booth_of(data, calibration)).cap()
            cap_number = 0 if own and own.db_spl < self.cap_db_spl else None
        return measure(
            load_study_or_battery(self.study),
            self.listener,
            load_calibration(calibration),
            box,
            data,
            trials=self.trials,
            seed=self.seed,
            resume=self.log_id or self.log_in(data) or self.resume,
            check=last_check(calibration),
            cap_db_spl=None if self.log else self.cap_db_spl,  # a cap given since then holds
            cap_number=None if self.log else cap_number,
            visit_number=None if self.log else self.visit,
            audiogram=None if self.log else self.audiogram,
            booth=booth_of(data, calibration),
            calibration_file=calibration,
            **options,
        )


class Queue:
    """Any number of processes may use one. Ended jobs move to done/."""

    def __init__(self, data: Path) -> None:
        self.data, self.folder = data, data / "queue"

    @property
    def calibration(self) -> Path:
        """The one that `serve` last used, or else the one that an appliance would have."""
        with contextlib.suppress(OSError):
            return Path(os.fsdecode((self.folder / CALIBRATION_NOTE).read_bytes()))
        return self.data.absolute().parent / USUAL_CALIBRATION

    @property
    def has_been_served(self) -> bool:
        """If not, a job may have gone into the wrong folder."""
        return (self.folder / CALIBRATION_NOTE).exists()

    @property
    def booth(self) -> str:
        """The name of the booth that works through this queue."""
        return booth_of(self.data, self.calibration)

    def add(self, job: Job, kind: Kind = "measured") -> int:
        """Refuses now what would fail later, when nobody is there to read why."""
        history = History.for_new_run(self.data, job.listener, kind, self.booth, self.calibration)
        job = job.with_cap_given(history)
        study = load_study_or_battery(job.study)
        if Path(job.study).is_file():  # the service has another working directory
            job = msgspec.structs.replace(job, study=str(Path(job.study).resolve()))
        check_request(study, job.listener, job.visit, job.audiogram)
        if job.resume and (job.visit or job.audiogram):
            raise InputError("--visit and --audiogram start afresh, so neither goes with --resume.")
        if job.visit == 1 or job.log_id or not self._depends_on_waiting(job):
            parts = self._check_against_logs(job, study, history)
        elif isinstance(study, Battery):  # a waiting job may bring a clinic's audiogram
            parts = [part for part in study.studies.values() if not is_audiogram(part)]
        else:
            parts = [study]
        if isinstance(study, Battery):  # the booth decides on these as the visit begins
            optional = {study.studies[name].name for name in study.settings.if_equipped}
            parts = [part for part in parts if part.name not in optional]
        self._check_against_calibration(parts, history.cap(job.cap_number)[1])
        with self._locked():
            if len(self.waiting()) >= MOST_WAITING:
                raise InputError(f"The queue is full: it takes {MOST_WAITING} jobs.")
            number = max(self.waiting() + self.done(), default=0) + 1
            save_toml(job, self._path(number))
        note_calibration(self.calibration, self.data)
        return number

    def waiting(self) -> list[int]:
        """The first is next, or running. A job that has ended stays so, even if a backup puts it back."""
        return [number for number in _numbers(self.folder) if not self._path(number, "done").exists()]

    def done(self) -> list[int]:
        return _numbers(self.folder / "done")

    def read(self, number: int) -> Job:
        ended = self._path(number, "done")
        for path in (ended, self._path(number), ended):  # it may end between the first two
            try:
                return convert(read_toml(path, "job", InputError), Job, path)
            except FileNotFoundError:
                continue
            except InputError as error:
                raise InputError(f"{error} Take it out with `hearsteer queue remove {number}`.") from None
        raise InputError(f"{self.folder} has no job {number}. See `hearsteer queue list`.")

    def remove(self, number: int) -> bool:
        """Return whether it had begun. Any log stays, a running job runs on, and no job gets its number."""
        if number not in self.waiting():
            raise InputError(f"No job {number} is waiting in {self.folder}. See `hearsteer queue list`.")
        self.end(number, "removed")
        return any(job.log for _, job in self._readable([number]))

    def files_of(self, listener: str, logs: Collection[str] = ()) -> list[Path]:
        """Their jobs, waiting or done, with those that began one of these logs under a mistyped ID.

        A log is given by its ID, and for a job of 0.1.0 by its name.
        """
        return [
            self._path(number, place)
            for place, numbers in (("", _numbers(self.folder)), ("done", self.done()))
            for number, job in self._readable(numbers)
            if same_listener(job.listener, listener) or (job.log_id or job.log) in logs
        ]

    def begin(self, number: int, log: Path) -> None:
        """Once this is on the disk, the job survives a power cut."""
        with self._locked():
            if self._path(number).exists():
                self._update(number, log=log.name, log_id=_id_of(log))

    def end(self, number: int, outcome: str) -> None:
        with self._locked():
            if not self._path(number).exists():
                return
            with contextlib.suppress(InputError):  # an unreadable job leaves as it is
                self._update(number, outcome=outcome)
            self._path(number).rename(self._path(number, "done"))
            sync_folder(self.folder)

    @contextlib.contextmanager
    def served(self, calibration: Path | None = None) -> Iterator[None]:
        """Held by the one service that works through this queue. Later jobs must suit its `calibration`."""
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(self._locked("done", wait=False))
            except BlockingIOError:
                raise InputError(f"Another `hearsteer serve` is working through {self.folder}.") from None
            if calibration:
                with contextlib.suppress(OSError):  # on a full disk, the service must still start
                    write_whole(self.folder / CALIBRATION_NOTE, os.fsencode(calibration.absolute()))
            yield

    def _depends_on_waiting(self, job: Job) -> bool:
        """As visit 2 does on visit 1, or a resumed run on the one that is going on."""
        waiting = (item for _, item in self._readable(self.waiting()))
        before = (
            item for item in waiting if item.study == job.study and same_listener(item.listener, job.listener)
        )
        return any(job.resume or job.visit or item.visit or item.audiogram for item in before)

    def _check_against_logs(self, job: Job, study: Study | Battery, history: History) -> list[Study]:
        """Return the studies that the job would run."""
        unfinished = None
        if job.log_id:
            unfinished = history.resumable(history.log_with_id(job.log_id))
            if not unfinished.summary.parts_left or unfinished.summary.name != study.name:
                raise InputError(f"{unfinished.path} is no unfinished log of '{study.name}'.")
        elif job.resume:
            unfinished = history.to_resume(study.name)
        return plan_visit(study, history, job.seed, unfinished, job.visit, job.audiogram).studies

    def _check_against_calibration(self, parts: list[Study], cap: Cap | None) -> None:
        """Without a valid calibration there is nothing to check, and `serve` says what is wrong."""
        try:
            calibration = load_calibration(path := self.calibration)
        except (CalibrationError, OSError):
            return
        cap_db_spl = cap.db_spl if cap else None
        try:
            gate = Gate(calibration, cap_db_spl)
            for part in parts:
                check_fits(part, calibration, cap_db_spl)
                if not part.task.speech_material and _may_meet_cap(part, gate):
                    fit_to_booth(part, gate)
        except CalibrationError as error:
            raise InputError(f"{error} This queue's calibration is {path}.") from None

    def _readable(self, numbers: list[int]) -> Iterator[tuple[int, Job]]:
        for number in numbers:
            with contextlib.suppress(InputError):
                yield number, self.read(number)

    def _path(self, number: int, place: str = "") -> Path:
        return self.folder / place / f"{number:06}.toml"

    def _update(self, number: int, **fields: str | None) -> None:
        save_toml(msgspec.structs.replace(self.read(number), **fields), self._path(number))

    @contextlib.contextmanager
    def _locked(self, place: str = "", wait: bool = True) -> Iterator[None]:
        self.data.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
        for folder in (self.folder, self.folder / "done"):
            folder.mkdir(SHARED_WITH_GROUP, exist_ok=True)
        with locked(self.folder / place, wait=wait):
            yield


def jobs_to_delete(deletion: Deletion) -> list[Path]:
    """List that person's jobs in all queues in and below the folder, but for those of other booths."""
    folders = [queue.parent for queue in deletion.folder.rglob("queue")]
    own = [data for data in folders if booths_using(data).isdisjoint(deletion.other_booths)]
    logs = {path.name for path in deletion.logs} | {log.id for log in deletion.logs.values() if log}
    return [path for data in own for path in Queue(data).files_of(deletion.listener, logs)]


def _may_meet_cap(study: Study, gate: Gate) -> bool:
    """Fitting a study to the booth takes seconds, so one sound decides whether it is worth that."""
    if gate.cap_db_spl < gate.calibration.cap_db_spl:
        return True
    if study.in_db_hl or study.relative_to:  # their levels end at the booth's cap
        return False
    return is_too_loud(study, gate, study.conditions[0], study.highest_level(study.conditions[0]))


def _id_of(log: Path) -> str | None:
    identity = Identity.of_file(log) if log.is_file() else None
    return identity.id if identity else None


def _numbers(folder: Path) -> list[int]:
    return sorted(int(path.stem) for path in folder.glob("[0-9]" * 6 + ".toml"))
