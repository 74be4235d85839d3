"""The long table that the readers of JSON, XML and logs fill."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from hearsteer.tables import Table, gc_paused


class Point(NamedTuple):
    listener: str
    date: str
    ear: str
    conduction: str
    frequency: object
    level: object
    status: str = ""
    masked: bool = False
    unit: str = ""
    age: object = None


@gc_paused()
def points_table(path: Path, points: Iterable[Point]) -> Table:
    rows = [["" if value is None else str(value).strip() for value in point] for point in points]
    columns = list(Point._fields)
    if not any(row[-1] for row in rows):
        columns, rows = columns[:-1], [row[:-1] for row in rows]
    return Table(str(path), columns, rows, list(range(1, len(rows) + 1)), place="point")
