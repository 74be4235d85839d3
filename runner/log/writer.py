"""Appends records to a log. Each is on the disk before `append` returns."""

import fcntl
import itertools
import os
import re
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

import msgspec

from runner.errors import InputError
from runner.log.framing import pack
from runner.log.reader import Log, read_log
from runner.log.records import Header, Record

OWNER_AND_GROUP = 0o640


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
        folder.mkdir(parents=True, exist_ok=True)
        started = datetime.fromisoformat(header.started)
        stem = f"{file_stem(header.listener, header.parts[0]['name'])}_{started:%Y%m%d-%H%M%S}"
        for number in itertools.count(1):
            try:
                name = f"{stem}.msgpack" if number == 1 else f"{stem}_{number}.msgpack"
                writer = cls(folder / name, os.O_CREAT | os.O_EXCL)
                break
            except FileExistsError:
                continue
        writer.append(header)
        writer.append(header)  # nothing can be analysed without it, so there is a spare
        _sync_folder(folder)
        return writer

    @classmethod
    def reopen(cls, path: Path) -> tuple["LogWriter", Log]:
        """Continue a log. A torn tail would swallow the next record, so it moves to a file of its own."""
        writer = cls(path)
        log = read_log(path)
        if log.tail:
            aside = path.with_suffix(f".torn-{log.tail.start}")
            with _open_to_append(aside, os.O_CREAT) as file:
                file.write(path.read_bytes()[log.tail.start :])
                file.flush()
                os.fsync(file)
            _sync_folder(path.parent)
            writer._file.truncate(log.tail.start)
        writer.seq = log.next_seq
        return writer, log

    def append(self, record: Record) -> None:
        data = msgspec.to_builtins(record, str_keys=True)
        self._file.write(pack(self.seq, type(record).__name__.lower(), data))
        self._file.flush()
        os.fsync(self._file)
        self.seq += 1

    def close(self) -> None:
        self._file.close()


def file_stem(listener: str, study: str) -> str:
    """Only a hint for people: the header holds the listener's ID as it was given."""
    return re.sub(r"[^A-Za-z0-9-]+", "_", listener).strip("_-")[:40] + "_" + study


def _open_to_append(path: Path, flags: int) -> BinaryIO:
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND | flags, OWNER_AND_GROUP), "ab")


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
