"""A patient who is in a table twice would be predicted from their own copy, which flatters validation."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable

from numpy.typing import NDArray

from hearsteer.outcome.patients import Patients
from runner.errors import InputError

TIMES_CHANCE = 20  # generous, since correlated columns agree more often than independent ones


def refuse_repeats(cohort: Patients, rows: NDArray) -> None:
    """By their IDs or, if there are none, by rows that agree in every cell more often than chance allows."""
    table = cohort.table
    if cohort.person is not None:
        for name, times in Counter(filter(None, (cohort.names[row] for row in rows))).most_common(1):
            if times > 1:
                raise InputError(
                    f"{table.source} has {times} rows for '{name}', which would flatter validation. Keep one."
                )
        return
    lines: dict[tuple[str, ...], list[int]] = {}
    for row in rows:
        lines.setdefault(tuple(table.rows[row]), []).append(table.lines[row])
    pairs = math.comb(len(rows), 2)
    columns = zip(*(table.rows[row] for row in rows), strict=True)
    by_chance = pairs * math.prod(_equal_pairs(column) / pairs for column in columns)
    if (repeats := len(rows) - len(lines)) > TIMES_CHANCE * by_chance:
        first, second, *_ = next(found for found in lines.values() if len(found) > 1)
        raise InputError(
            f"{table.source}: {table.place}s {first} and {second} agree in every cell (repeats in all: "
            f"{repeats}). A patient who is there twice would flatter validation. Delete the copies or, if "
            "they are different patients, add a column 'id'."
        )


def _equal_pairs(cells: Iterable[Hashable]) -> int:
    return sum(math.comb(times, 2) for times in Counter(cells).values())
