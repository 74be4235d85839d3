"""Writing results: whole or not at all, and never over a log."""

import contextlib
import csv
import itertools
import math
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace

from calibration.whole_files import replacing
from runner.errors import InputError

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextlib.contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Write to what this yields. A file that is replaced keeps its permissions, and a link stays a link."""
    target = path.resolve()
    if target.suffix.lower() == ".msgpack":
        raise InputError(f"{path} is named like a log, and no log is ever overwritten. Choose another name.")
    if path.exists() and not path.is_file():  # such as a pipe
        yield path
        return
    with replacing(target) as partial:
        yield partial
        if target.exists():
            shutil.copymode(target, partial)


def write_whole(path: Path, content: bytes) -> None:
    with whole_file(path) as partial:
        partial.write_bytes(content)


def unprotected(cell: str) -> str:
    """Without the mark that `csv_text` puts before what a spreadsheet would take for a formula."""
    return cell.removeprefix("'") if _is_like_formula(cell) else cell


def _is_like_formula(text: str) -> bool:
    """Also behind marks of its own, so that `unprotected` gives every text back."""
    return text.lstrip("'").startswith(FORMULA_STARTS)


class _Fields(dict):
    """Each value as a field. Most columns repeat a few values, so each is formatted once."""

    def __init__(self, separator: str, decimal_mark: str, missing: str) -> None:
        super().__init__({None: missing, "": missing})
        self.decimal_mark = decimal_mark
        self.line = csv.writer(SimpleNamespace(write=str), delimiter=separator).writerow

    def __missing__(self, value: object) -> str:
        if type(value) is int or (type(value) is float and value.is_integer() and 0 < value < 1e12):
            return self.setdefault(value, str(int(value)))  # as trials' numbers are
        if type(value) is not float and hasattr(value, "item"):
            value = value.item()  # NumPy's True equals 1, so both must give the same field
        if isinstance(value, float) and math.isnan(value):
            return self[None]
        if isinstance(value, (float, bool)):
            field = f"{value + 0:.12g}".replace(".", self.decimal_mark)  # adding 0 makes −0 into 0
        else:
            is_formula = isinstance(value, str) and _is_like_formula(value)
            field = self.line([f"'{value}" if is_formula else value]).removesuffix("\r\n")
        self[value] = field
        return field


def csv_of_columns(columns: Mapping[str, Sequence], german: bool = False, header: bool = True) -> str:
    """As `csv_text`. Of an array of floats, only the distinct values are looked at, which is faster."""
    import numpy as np

    separator = ";" if german else ","
    field, fields = _Fields(separator, "," if german else ".", "").__getitem__, []
    for values in columns.values():
        if isinstance(values, np.ndarray) and values.dtype == float:
            distinct, places = np.unique(values, return_inverse=True)
            fields.append(np.array(list(map(field, distinct.tolist())), object)[places].tolist())
        elif (
            isinstance(values, list)
            and values
            and values[0] is values[-1]
            and values.count(values[0]) == len(values)
        ):
            fields.append([field(values[0])] * len(values))
        else:
            fields.append(list(map(field, values.tolist() if isinstance(values, np.ndarray) else values)))
    lines = map(separator.join, zip(*fields, strict=True))
    heading = [separator.join(map(field, columns))] if header else []
    return "\n".join([*heading, *lines, ""])


def csv_text(
    columns: Sequence[str],
    rows: Iterable[Iterable[object]],
    german: bool = False,
    *,
    separator: str = ",",
    missing: str = "",
) -> str:
    """Text is never a formula. German Excel wants `;` and a decimal comma."""
    separator = ";" if german else separator
    field = _Fields(separator, "," if german else ".", missing).__getitem__
    lines = [separator.join(map(field, row)) for row in itertools.chain([columns], rows)]
    return "\n".join([*lines, ""])
