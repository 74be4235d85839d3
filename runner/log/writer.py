"""Appends records to a log. Each is on the disk before `append` returns."""

import contextlib
import fcntl
import itertools
import os
import re
import shutil
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

import msgspec

from calibration.toml_files import sync_folder
from runner.errors import DeviceLost, InputError
from runner.log.framing import pack
from runner.log.reader import Log, read_log
from runner.log.records import Header, Record

OWNER_AND_GROUP = 0o640
FOLDER_MODE = 0o750
RESERVE_BYTES = 1_000_000  # a run stops here, while its last records still fit


class LogFailed(DeviceLost):
    """The disk took no more. The log ends with its last whole record."""


class LogWriter:
    def __init__(self, path: Path, flags: int = 0) -> None:
        self.path = path
        self.seq = 0
        self._file = _open_to_append(path, flags)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise InputError(f"{path} is being written by another run. Stop that one first.") from None

    @classmethod
    def create(cls, folder: Path, header: Header) -> "LogWriter":
        """A new file, whatever the folder holds already."""
        folder.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
        if not has_room(folder):
            raise InputError(f"{folder}: the disk is full. Make room, or choose another --data folder.")
        started = datetime.fromisoformat(header.started)
        stem = f"{file_stem(header.listener, header.name)}_{started:%Y%m%d-%H%M%S}"
        for number in itertools.count(1):
            try:
                name = f"{stem}.msgpack" if number == 1 else f"{stem}_{number}.msgpack"
                writer = cls(folder / name, os.O_CREAT | os.O_EXCL)
                break
            except FileExistsError:
                continue
        with writer._closing_on_error():
            writer.append(header)
            writer.append(header)  # nothing can be analysed without it, so there is a spare
        sync_folder(folder)
        return writer

    @classmethod
    def reopen(cls, path: Path) -> tuple["LogWriter", Log]:
        """Continue a log. A torn tail would swallow the next record, so it moves to a file of its own."""
        writer = cls(path)
        with writer._closing_on_error():
            log = read_log(path)
            if log.tail:
                with _open_to_append(path.with_suffix(f".torn-{log.tail.start}"), os.O_CREAT) as aside:
                    _write_through(aside, path.read_bytes()[log.tail.start :])
                sync_folder(path.parent)
                writer._file.truncate(log.tail.start)
        writer.seq = log.next_seq
        return writer, log

    def append(self, record: Record) -> None:
        data = pack(self.seq, type(record).__name__.lower(), msgspec.to_builtins(record, str_keys=True))
        size = os.fstat(self._file.fileno()).st_size
        try:
            _write_through(self._file, data)
        except OSError as error:
            with contextlib.suppress(OSError):  # or else the next resume cuts it off
                self._file.truncate(size)
            raise LogFailed(f"{self.path} could not be written: {error.strerror}.") from None
        self.seq += 1

    def close(self) -> None:
        self._file.close()

    @contextlib.contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise


def has_room(place: Path) -> bool:
    return shutil.disk_usage(place).free >= RESERVE_BYTES


def file_stem(listener: str, study: str) -> str:
    """Only a hint for people: the header holds the listener's ID as it was given."""
    return re.sub(r"[^A-Za-z0-9-]+", "_", listener).strip("_-")[:40] + "_" + study


def _open_to_append(path: Path, flags: int) -> BinaryIO:
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | flags, OWNER_AND_GROUP)
    return os.fdopen(descriptor, "ab", buffering=0)


def _write_through(file: BinaryIO, data: bytes) -> None:
    while data:
        data = data[file.write(data) :]
    os.fsync(file)
