"""Caps that have been given, and that no log holds as its own yet.

So a lower cap holds from the moment it is given, also if its run is refused or its job never starts.
The file has digests and no IDs.
"""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Literal

import msgspec

from calibration.whole_files import sync_folder
from hearsteer.io.files import whole_file
from hearsteer.io.ids import id_key, look_of
from hearsteer.logs.identities import digest
from runner.errors import InputError
from runner.locks import locked
from runner.log.records import Cap
from runner.log.writer import FOLDER_MODE, OWNER_AND_GROUP

FILE_NAME = "given-caps.json"


class GivenCap(msgspec.Struct, frozen=True):
    """One cap, and the digests of its listener's ID and of that ID's look."""

    listener: str
    cap: Cap
    look: str = ""

    @classmethod
    def of(cls, listener: str, cap: Cap) -> "GivenCap":
        """Make one for that ID."""
        return cls(_mark(listener), cap, digest("look", look_of(listener)))

    def is_of(self, listener: str) -> bool:
        """Tell whether it was given for that ID."""
        return self.listener == _mark(listener)

    def looks_like(self, listener: str) -> bool:
        """Tell whether it was given for that ID, or for one that is easily typed in its place."""
        return self.is_of(listener) or self.look == digest("look", look_of(listener))


class _Stored(msgspec.Struct):
    format: Literal[1]
    caps: list[GivenCap]


def read(path: Path) -> list[GivenCap]:
    """Read the file, which need not exist."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Stored).caps
    except FileNotFoundError:
        return []
    except ValueError as error:
        raise InputError(
            f"{path} cannot be read ({error}), so a listener's cap may be unknown. "
            "Restore it, or delete it and give again each cap that has had no run yet."
        ) from None


def add(folder: Path, listener: str, cap: Cap) -> None:
    """Put a cap on the disk."""
    folder.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
    _change(folder / FILE_NAME, lambda caps: [*caps, GivenCap.of(listener, cap)])


def hand_over(folder: Path, cap: Cap) -> None:
    """Drop a cap that a log now holds. From then on, it follows that log through any correction."""
    _change(folder / FILE_NAME, lambda caps: [item for item in caps if item.cap != cap])


def forget(path: Path, listener: str, other_booths: Collection[str]) -> None:
    """Drop a listener's caps, but not those of their namesakes in `other_booths`."""

    def stays(item: GivenCap) -> bool:
        return not item.is_of(listener) or item.cap.booth in other_booths

    _change(path, lambda caps: list(filter(stays, caps)))


def _mark(listener: str) -> str:
    return digest("cap", id_key(listener))


def _change(path: Path, change: Callable[[list[GivenCap]], list[GivenCap]]) -> None:
    with locked(path.parent, wait=True):
        if caps := change(read(path)):
            with whole_file(path) as partial, partial.open("wb") as file:
                partial.chmod(OWNER_AND_GROUP)
                file.write(msgspec.json.encode(_Stored(1, caps)) + b"\n")
                file.flush()
                os.fsync(file)
        else:
            path.unlink(missing_ok=True)
        sync_folder(path.parent)
