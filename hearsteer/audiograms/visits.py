"""The choice among a listener's repeat visits."""

import datetime
import re

import numpy as np

from hearsteer.audiograms.collection import Audiograms
from hearsteer.tables import parse_number
from runner.errors import InputError, suggest

VISITS = ("all", "first", "last")
_MONTH = re.compile(r"\d\d?\.(19|20)\d\d")


def choose_visits(audiograms: Audiograms, visit: str) -> Audiograms:
    """By date. Without dates, the order of the file decides."""
    if visit not in VISITS:
        raise InputError(f"There is no visit '{visit}'. {suggest(visit, VISITS)}")
    if visit == "all":
        return audiograms
    rows_of: dict[str, list[int]] = {}
    for row, listener in enumerate(audiograms.listeners):
        rows_of.setdefault(listener, []).append(row)
    for listener, rows in rows_of.items():
        if len(dates := {audiograms.dates[row] for row in rows}) > 1:
            whose = f"{audiograms.details.source}: the visits of '{listener}'"
            # Visits are numbered or dated. A month such as 03.2024 only looks like a number.
            numbered = all(parse_number(date) is not None and not _MONTH.fullmatch(date) for date in dates)
            order = {date: parse_number(date) or 0 if numbered else _moment(date, whose) for date in dates}
            rows[:] = [row for _, row in sorted((order[audiograms.dates[row]], row) for row in rows)]
    chosen = audiograms.take(
        np.array([rows[0 if visit == "first" else -1] for rows in rows_of.values()], int)
    )
    if others := len(audiograms) - len(chosen):
        chosen.left_out[f"an audiogram of another visit than the {visit}"] += others
    return chosen


def _moment(date: str, whose: str) -> float:
    iso = date.replace("/", "-")
    if german := re.fullmatch(r"(\d\d?)\.(\d\d?)\.(\d{4})( .*)?", date):
        iso = f"{german[3]}-{german[2]:0>2}-{german[1]:0>2}{german[4] or ''}"
    try:
        moment = datetime.datetime.fromisoformat(iso)
    except ValueError:
        raise InputError(
            f"{whose} cannot be put in order, since the date '{date}' is unclear. "
            "Write dates like 2024-03-31 or 31.03.2024."
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
