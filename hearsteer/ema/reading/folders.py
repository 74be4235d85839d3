"""Finds the files of reports among the paths that a user gives."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from hearsteer.ema.reading.labelled import READERS
from hearsteer.io.tables import SPREADSHEETS
from runner.errors import InputError

SUFFIXES = {".csv", ".tsv", ".txt", ".xml", *SPREADSHEETS, *READERS}
MOST_FILES = 200_000
RESULTS_LIST = ".hearsteer-ema"  # names the results in its folder, which are no input and may be replaced
_HIDDEN = (".", "~$", "__MACOSX")
_NOTES = re.compile(r"[\W_\d]*(read.?me|lies.?mich|notes|notizen|code.?book|licen[cs]e|changelog)", re.I)


def is_notes(name: str) -> bool:
    """Whether a file or a sheet is called README or the like."""
    return bool(_NOTES.fullmatch(name))


def earlier_results(folder: Path) -> set[str]:
    mark = folder / RESULTS_LIST
    return set(mark.read_text("utf-8").split()) if mark.is_file() else set()


def find_files(given: Any, skip: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The files to read, and the notes that lie beside them. `skip` holds only for what is in folders."""
    files: dict[Path, Path] = {}
    skipped, notes = {path.resolve() for path in skip}, []
    for path in _paths(given):
        if not path.is_dir():
            files[path.resolve()] = path
            continue
        found = sorted(_walk(path), key=lambda item: item.parts)  # Windows would ignore letter case
        notes += [file for file in found if is_notes(file.stem)]
        inside = {
            real: file
            for file in found
            if not is_notes(file.stem) and (real := file.resolve()) not in skipped
        }
        if not inside:
            raise InputError(f"{path} holds no table. These are read: {', '.join(sorted(SUFFIXES))}.")
        files |= inside
    if not 0 < len(files) <= MOST_FILES:
        raise InputError(f"Give 1 to {MOST_FILES:,} files, not {len(files):,}.")
    return list(files.values()), [file for file in notes if file not in files.values()]


def _paths(given: Any) -> list[Path]:
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str | dict) else [given]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise InputError(
            "Give one data frame, a path or a list of paths. pandas.concat joins several frames."
        )
    paths = list(map(Path, items))
    if absent := [path for path in paths if not path.exists()]:
        raise InputError(f"{absent[0]} does not exist.")
    return paths


def _walk(top: Path) -> Iterator[Path]:
    """Unlike `rglob`, this passes over neither a linked folder nor one that it may not read."""
    waiting, visited = [top], set()
    while waiting:
        folder = waiting.pop()
        if (real := folder.resolve()) in visited:
            continue
        visited.add(real)
        results = earlier_results(folder)
        for path in sorted(folder.iterdir(), key=str):
            if path.name.startswith(_HIDDEN) or path.name in results:
                continue
            if path.is_dir():
                waiting.append(path)
            elif path.suffix.lower() in SUFFIXES and path.is_file():
                yield path
