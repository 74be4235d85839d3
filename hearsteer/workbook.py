"""A spreadsheet's cells, read in a child process under a cap on memory and time.

A file of a few bytes can stand for billions of cells, and the library then ends its whole process.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

MOST_CELLS = 20_000_000
MOST_UNPACKED_BYTES = 500_000_000
MOST_MEMORY_BYTES = 2_000_000_000
LEAST_CPU_S, MOST_CPU_S, BYTES_PER_CPU_S = 10, 120, 100_000
TOO_LARGE = (
    f"it is damaged, or unpacks to more than the limit of {MOST_CELLS:,} cells or "
    f"{MOST_MEMORY_BYTES:,} bytes of memory. Is there a stray cell far from the table?"
)

Sheets = dict[str, list[list[object]]]


def read_sheets(path: Path, only: str | None = None) -> Sheets:
    """With `only`, the other sheets are left empty. Raises ValueError with the reason."""
    child = subprocess.run(
        [sys.executable, "-P", __file__, path, only or ""],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=os.environ | {"RUST_BACKTRACE": "0"},  # a backtrace needs memory, just when there is none
    )
    found = TOO_LARGE if child.returncode else pickle.loads(child.stdout)
    if isinstance(found, str):
        raise ValueError(found)
    return found


def _sheets_or_problem(path: str, only: str) -> Sheets | str:
    try:
        from python_calamine import CalamineWorkbook, MergedCellsNotSupported

        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(item.file_size for item in archive.infolist()) > MOST_UNPACKED_BYTES:
                    return f"it unpacks to more than the limit of {MOST_UNPACKED_BYTES:,} bytes."
        book = CalamineWorkbook.from_path(path)
        sheets: Sheets = {name: [] for name in book.sheet_names}
        for name in (name for name in sheets if only in ("", name)):
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            last_row, last_column = sheet.end or (0, 0)
            if (last_row + 1) * (last_column + 1) > MOST_CELLS:
                return TOO_LARGE
            sheets[name] = list(map(list, sheet.to_python(skip_empty_area=False))) if sheet.end else []
            with contextlib.suppress(MergedCellsNotSupported):  # in .ods
                _fill_merged(sheets[name], sheet.merged_cell_ranges)
    except MemoryError:
        return TOO_LARGE
    except Exception as error:  # the libraries' own kinds are many, and each means the same here
        return f"{error}."
    return sheets or "it has no sheet."


def _fill_merged(rows: list[list[object]], ranges: list[tuple[tuple[int, int], tuple[int, int]]]) -> None:
    """A cell merged downwards, such as an ID beside two ears, holds for each of its rows."""
    for (top, left), (bottom, right) in ranges:
        if left == right:  # a wider one is a title
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]


def _cap_this_process(file_bytes: int) -> None:
    cpu_s = min(LEAST_CPU_S + file_bytes // BYTES_PER_CPU_S, MOST_CPU_S)
    with contextlib.suppress(ImportError):  # Windows has no such limits
        import resource

        caps = {resource.RLIMIT_AS: MOST_MEMORY_BYTES, resource.RLIMIT_CPU: cpu_s}
        for kind, cap in (caps | {resource.RLIMIT_CORE: 0}).items():
            with contextlib.suppress(ValueError):  # a lower one is in force
                resource.setrlimit(kind, (cap, cap))


if __name__ == "__main__":
    _cap_this_process(Path(sys.argv[1]).stat().st_size)
    pickle.dump(_sheets_or_problem(*sys.argv[1:]), sys.stdout.buffer)
