"""What a table of thresholds needs beyond one of trials: its scale, its marks, and codes like numbers."""

import re
from collections import Counter
from collections.abc import Mapping

from hearsteer.io.file_map import matches
from hearsteer.io.formats.imported import GEOMETRIC, values
from hearsteer.io.formats.sittings import marked
from hearsteer.io.tables import Table, parse_number
from runner.errors import InputError

LOG_SCALES = ("log", "logarithmic", "geometric")
_CODE = re.compile(r"-?(99+|888+|777+|666+)")


def are_geometric(table: Table, name: str = "threshold") -> list[bool]:
    """For each row, whether its steps were factors: by the program's `method`, or by `scale`."""
    if "scale" not in table and "method" not in table:
        return [False] * len(table.rows)
    said = [str(scale).casefold() in LOG_SCALES for scale in values(table, "scale")]
    for row, number in enumerate(table.numbers(name, missing_ok=True).tolist() if any(said) else ()):
        if said[row] and number <= 0:
            raise table.error(row, name, f"{number:g} cannot lie on a log scale")
    methods = values(table, "method")
    return [is_log or str(method).endswith(GEOMETRIC) for is_log, method in zip(said, methods, strict=True)]


def without_dismissed(table: Table, left_out: Counter[str]) -> Table:
    """A row that is void or not counted is left out, and an aborted track has no threshold."""
    for name, reason in (("void", "void"), ("counted", "not counted")):
        if name in table:
            # Only the void rows may be marked, but an empty `counted` could mean either.
            keep = (~marked(table, name) if name == "void" else table.flags(name)).tolist()
            if not all(keep):
                line = table.lines[keep.index(False)]
                left_out[f"a threshold that is {reason}, as in line {line}"] = keep.count(False)
            table = table.select(keep)
    if "aborted" not in table:
        return table
    cells = zip(table.texts("threshold"), marked(table, "aborted"), strict=True)
    return table.with_column("threshold", ["" if is_aborted else cell for cell, is_aborted in cells])


def without_codes(table: Table, codes: Mapping[str, str], left_out: Counter[str]) -> Table:
    """A 999 far from all other thresholds is asked about, since it would wreck every mean."""
    cells = table.texts("threshold")
    meant = {cell: meaning for cell in set(cells) for code, meaning in codes.items() if matches(cell, code)}
    for cell in (cell for cell, meaning in meant.items() if meaning not in ("not-tested", "level")):
        raise InputError(
            f"{table.source}: the threshold '{cell}' can be read as not-tested or as level, and not as "
            f"{meant[cell]}. A table of thresholds has no bounds."
        )
    numbers = {cell: number for cell in set(cells) - set(meant) if (number := parse_number(cell)) is not None}
    suspects = {cell for cell, number in numbers.items() if _CODE.fullmatch(f"{number:.15g}")}
    if suspects and (others := [numbers[cell] for cell in numbers.keys() - suspects]):
        low, high = min(others), max(others)
        reach = max(high - low, 20)  # two or three thresholds may lie close together by chance
        for row, cell in enumerate(cells):
            if cell in suspects and not low - reach <= numbers[cell] <= high + reach:
                problem = (
                    f"{cell} looks like a code, since the others lie from {low:g} to {high:g}. Add "
                    f"--code={cell}=not-tested to leave such rows out, "
                    f"or --code={cell}=level if it was measured"
                )
                raise table.error(row, "threshold", problem)
    keep = [meant.get(cell) != "not-tested" for cell in cells]
    if not all(keep):
        left_out[f"a threshold coded as not tested, as in line {table.lines[keep.index(False)]}"] = (
            keep.count(False)
        )
    return table.select(keep)
