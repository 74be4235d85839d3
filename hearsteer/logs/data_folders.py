"""The data folders that a booth has measured into, listed beside its calibration.

The default folder depends on where a command is given, and a listener's cap and dose must not.
"""

import contextlib
import logging
import os
from pathlib import Path

from hearsteer.io.files import whole_file
from runner.locks import locked

logger = logging.getLogger("hearsteer")
HEADING = b"# hearsteer data folders, format 1. Listeners' caps and doses are taken from all of them."
USUAL_FOLDER = "data"  # beside the calibration; 0.1.0 kept no list
MOST_FOLDERS = 100


def other_folders(calibration: Path, folder: Path) -> list[Path]:
    """List those that can be read now, without any in or around `folder`."""
    own = folder.resolve()
    known = dict.fromkeys([(calibration.resolve().parent / USUAL_FOLDER).resolve(), *_listed(calibration)])
    apart = (path for path in known if not (path.is_relative_to(own) or own.is_relative_to(path)))
    return [path for path in apart if os.access(path, os.R_OK | os.X_OK) and path.is_dir()]


def note_folder(calibration: Path, folder: Path) -> None:
    """Add a folder to the list. A full or read-only disk does not keep anyone from being measured."""
    if (own := folder.resolve()) in _listed(calibration) or not calibration.is_file():
        return
    if not folder.exists() and (others := other_folders(calibration, folder)):
        logger.warning(f"{own} is a new data folder. This booth has also measured into {others[-1]}.")
    path = _list_file(calibration)
    with contextlib.suppress(OSError), locked(path.parent, wait=True):
        folders = [*_listed(calibration), own][-MOST_FOLDERS:]
        with whole_file(path) as partial:
            partial.write_bytes(b"\n".join([HEADING, *map(os.fsencode, folders), b""]))
            partial.chmod(0o644)  # the operator and the service both read it


def _listed(calibration: Path) -> list[Path]:
    try:
        lines = _list_file(calibration).read_bytes().splitlines()
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [path for line in lines if (path := Path(os.fsdecode(line))).is_absolute()]


def _list_file(calibration: Path) -> Path:
    return calibration.resolve().with_suffix(".data-folders.txt")
