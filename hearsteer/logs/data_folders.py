"""The data folders that a booth has measured into, listed beside its calibration.

The default folder depends on where a command is given, and a listener's cap and dose must not.
Each folder in turn lists its calibrations, so that a withdrawal finds the others.
"""

import contextlib
import logging
import os
from pathlib import Path

from hearsteer.io.files import whole_file
from runner.locks import locked

logger = logging.getLogger("hearsteer")
HEADING = b"# hearsteer data folders, format 1. Listeners' caps and doses are taken from all of them."
CALIBRATIONS = ".calibrations.txt"
CALIBRATIONS_HEADING = b"# hearsteer calibrations, format 1. They have been used with this data folder."
USUAL_FOLDER = "data"  # beside the calibration; 0.1.0 kept no list
MOST_LISTED = 100


def other_folders(calibration: Path, folder: Path) -> list[Path]:
    """List those that can be read now, without any in or around `folder`."""
    own, usual = folder.resolve(), (calibration.resolve().parent / USUAL_FOLDER).resolve()
    known = dict.fromkeys([usual, *_listed(_list_file(calibration))])
    apart = (path for path in known if not (path.is_relative_to(own) or own.is_relative_to(path)))
    return [path for path in apart if os.access(path, os.R_OK | os.X_OK) and path.is_dir()]


def folders_of_same_booth(folder: Path) -> list[Path]:
    """List the folders outside this one that share a calibration with it, or with a folder in it."""
    own, found = folder.resolve(), []
    for calibration in {path for file in folder.rglob(CALIBRATIONS) for path in _listed(file)}:
        found += other_folders(calibration, folder)
        found += [path for path in _listed(_list_file(calibration)) if path in own.parents]
    return sorted(set(found))


def note_folder(calibration: Path, folder: Path) -> None:
    """Add a folder to the calibration's list."""
    if (own := folder.resolve()) in _listed(_list_file(calibration)) or not calibration.is_file():
        return
    if not folder.exists() and (others := other_folders(calibration, folder)):
        logger.warning(f"{own} is a new data folder. This booth has also measured into {others[-1]}.")
    _add(_list_file(calibration), HEADING, own)


def note_calibration(calibration: Path, folder: Path) -> None:
    """Add a calibration to the list of a folder that exists."""
    if calibration.is_file() and calibration.resolve() not in _listed(folder / CALIBRATIONS):
        _add(folder / CALIBRATIONS, CALIBRATIONS_HEADING, calibration.resolve())


def _add(file: Path, heading: bytes, path: Path) -> None:
    """A full or read-only disk does not keep anyone from being measured."""
    with contextlib.suppress(OSError), locked(file.parent, wait=True):
        paths = _listed(file)
        if len(paths) >= MOST_LISTED:  # those that have gone make room first
            paths = sorted(paths, key=os.path.exists)[1 - MOST_LISTED :]
        with whole_file(file) as partial:
            partial.write_bytes(b"\n".join([heading, *map(os.fsencode, [*paths, path]), b""]))
            partial.chmod(0o644)  # the operator and the service both read it


def _listed(file: Path) -> list[Path]:
    try:
        lines = file.read_bytes().splitlines()
    except (FileNotFoundError, NotADirectoryError):
        return []
    except PermissionError:
        logger.warning(f"{file} cannot be read, so the booth's other data folders are unknown.")
        return []
    return [path for line in lines if (path := Path(os.fsdecode(line))).is_absolute()]


def _list_file(calibration: Path) -> Path:
    return calibration.resolve().with_suffix(".data-folders.txt")
