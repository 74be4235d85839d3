"""A cohort's means and contrasts as rows, for the terminal and the report alike."""

import math
from collections.abc import Sequence

from hearsteer.groups.statistics import WITHIN
from hearsteer.io.formats.imported import Row
from hearsteer.io.page.numbers import cell, span

Shown = tuple[list[str], list[list[object]]]


def mean_table(means: Sequence[Row]) -> Shown:
    return _filled(
        [
            {
                "Quantity": _with_unit(row["label"], row["unit"]),
                "Group": row["group"],
                "Listeners": _count(row),
            }
            | {"Mean": _limit(row, row["value"]), "95 % interval": span(row["low"], row["high"])}
            | {"SD": _marked(row, row["between_sd"]), "Plain mean": row["plain_mean"]}
            for row in means
        ]
    )


def contrast_table(contrasts: Sequence[Row]) -> Shown:
    return _filled(
        [
            {"Quantity": _with_unit(row["label"], None if row["scale"] == "log" else row["unit"])}
            | {"Contrast": row["contrast"], "Group": row["group"] if row["type"] == WITHIN else None}
            | {"Listeners": _count(row), "Estimate": _limit(row, _marked(row, row["value"]))}
            | {
                "95 % interval": span(row["low"], row["high"]),
                "p": _p(row["p"]),
                "p (Holm)": _p(row["p_holm"]),
            }
            for row in contrasts
        ]
    )


def _filled(rows: list[Row]) -> Shown:
    """Without empty columns."""
    columns = [name for name in (rows[0] if rows else ()) if any(row[name] is not None for row in rows)]
    return columns, [[row[name] for name in columns] for row in rows]


def _with_unit(text: str, unit: str | None) -> str:
    return f"{text} ({unit})" if unit else text


def _count(row: Row) -> str:
    return f"{row['listeners']} ({row['bounds']} bound)" if row["bounds"] else str(row["listeners"])


def _marked(row: Row, value: float | None) -> str | None:
    return None if value is None else f"× {cell(value)}" if row["scale"] == "log" else cell(value)


def _limit(row: Row, shown: object) -> object:
    """What rests on the limits of bounds is itself only a limit."""
    if shown is None or math.isinf(row["low"]) == math.isinf(row["high"]):
        return shown
    return f"{'at least' if math.isinf(row['high']) else 'at most'} {cell(shown)}"


def _p(p: float | None) -> str | None:
    return None if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"
