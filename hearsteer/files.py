"""Writing results: whole or not at all, and never over a log."""

import csv
import io
import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from runner.errors import InputError

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def with_logs_of_folders(paths: Iterable[str | Path]) -> list[Path]:
    """Each folder is replaced by the logs in and below it."""
    found = []
    for path in map(Path, paths):
        if not (files := sorted(path.rglob("*.msgpack")) if path.is_dir() else [path]):
            raise InputError(f"There are no logs (*.msgpack) in {path}.")
        found += files
    return found


def write_whole(path: Path, content: bytes) -> None:
    if path.suffix == ".msgpack":
        raise InputError(f"{path} is named like a log, and no log is ever overwritten. Choose another name.")
    if path.exists() and not path.is_file():  # such as /dev/stdout
        path.write_bytes(content)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def csv_text(columns: Sequence[str], rows: Iterable[Sequence[object]], german: bool = False) -> str:
    """Missing values are empty, and text is never a formula. German Excel wants `;` and a decimal comma."""

    def field(value: object) -> object:
        if isinstance(value, str):
            return f"'{value}" if value.startswith(FORMULA_STARTS) else value
        if isinstance(value, float):
            return "" if math.isnan(value) else f"{value:.12g}".replace(".", "," if german else ".")
        return int(value) if isinstance(value, bool) else value

    text = io.StringIO()
    writer = csv.writer(text, delimiter=";" if german else ",", lineterminator="\n")
    writer.writerow(map(field, columns))
    writer.writerows(map(field, row) for row in rows)
    return text.getvalue()
