"""The choice among a listener's repeat visits."""

import datetime
import itertools
import re
from dataclasses import replace

import numpy as np

from hearsteer.audiograms.collection import Audiograms
from hearsteer.io.ages import is_age
from hearsteer.io.dates import is_date, read_dates
from hearsteer.io.person import TRAITS
from hearsteer.io.tables import MISSING, Table, letters, parse_number
from runner.errors import InputError, suggest

VISITS = ("all", "first", "last")
MOST_WORDS = 20
_YEAR = re.compile(r"(?<![\d.,])(19|20)\d\d(?!\d)|\d\d?\.\d\d?\.\d\d")
_DAY_NUMBER = re.compile(r"[34]\d{4}([.,]\d+)?")  # a spreadsheet's date that has lost its format
_NUMBER_S_LABEL = re.compile(r"^(v|t|visit|session|besuch|termin)[ _]?(?=\d)", re.IGNORECASE)
_MONTH = re.compile(r"\d\d?\.(19|20)\d\d")
_TREATMENT = r"[ _-]?(?:op\w*|treatment|therapy|surgery|implant\w*)?"
_BEFORE_WORDS = re.compile(rf"pr[eäé]{_TREATMENT}|baseline|presentation|before|vorher|avant", re.IGNORECASE)
_AFTER_WORDS = re.compile(rf"post{_TREATMENT}|after|follow[ _-]?up|nachher|après", re.IGNORECASE)
_SINCE = re.compile(rf"^post{_TREATMENT} (?=.*\d)|(?<=\w) post{_TREATMENT}$", re.IGNORECASE)
_UNIT = "(days?|weeks?|months?|years?|tage?|wochen?|monate?|jahre?|wks?|mos?|yrs?|[dwmy])"
_SPAN = re.compile(rf"(\d{{1,3}})[ _-]?{_UNIT}|{_UNIT}[ _]?(\d{{1,3}})", re.IGNORECASE)
_ARM = re.compile(r"_arm_\d+$| \(Arm \d+:.*\)$")  # REDCap adds it to an event's name
_DAYS = {"d": 1, "t": 1, "w": 7, "m": 30.4, "y": 365, "j": 365}
_AFTER = 0.5  # days


def choose_visits(audiograms: Audiograms, visit: str) -> Audiograms:
    """By date, or else by the order of the file. A visit without air conduction counts only if all are so."""
    if visit not in VISITS:
        raise InputError(f"There is no visit '{visit}'. {suggest(visit, VISITS)}")
    if visit == "all":
        return audiograms
    has_air = np.isfinite(audiograms.levels["air"]).any((1, 2)).tolist()
    usable = ([row for row in rows if has_air[row]] or rows for rows in visits_in_order(audiograms))
    kept = [rows[0 if visit == "first" else -1] for rows in usable]
    passed_over = sorted(set(np.flatnonzero(has_air).tolist()) - set(kept))
    unchosen = [(audiograms.listeners[row], audiograms.dates[row]) for row in passed_over]
    chosen = replace(audiograms.take(np.array(kept, int)), unchosen=[*audiograms.unchosen, *unchosen])
    if others := len(audiograms) - len(chosen):
        chosen.left_out[f"an audiogram of another visit than the {visit}"] += others
    return chosen


def visits_in_order(audiograms: Audiograms) -> list[list[int]]:
    """Each listener's rows, from their first visit to their last."""
    rows_of: dict[str, list[int]] = {}
    for row, listener in enumerate(audiograms.listeners):
        rows_of.setdefault(listener, []).append(row)
    moments = read_dates(audiograms.dates)
    for listener, rows in rows_of.items():
        whose = f"{audiograms.details.source}: the visits of '{listener}'"
        if len(dates := {audiograms.dates[row] for row in rows}) > 1:
            # Visits are numbered or dated. A month such as 03.2024 only looks like a number.
            numbers = {date: parse_number(_NUMBER_S_LABEL.sub("", _ARM.sub("", date))) for date in dates}
            if None in numbers.values():
                numbers = days_by_name(dates)
            numbered = None not in numbers.values() and not any(map(_MONTH.fullmatch, dates))
            if not numbered:
                _refuse_unordered(moments, dates, whose)
            order = {date: numbers[date] or 0 if numbered else moments[date].timestamp() for date in dates}
            rows[:] = [row for _, row in sorted((order[audiograms.dates[row]], row) for row in rows)]
        elif len(rows) > 1:
            _refuse_unread_dates(audiograms.details, rows, whose)
    return list(rows_of.values())


def days_by_name(labels: set[str]) -> dict[str, float | None]:
    """None where the names give no order: 'post' may lie before or after '3 months'."""
    names = {label: _ARM.sub("", label) for label in labels}
    days = {label: _days_after_treatment(_SINCE.sub("", name)) for label, name in names.items()}
    spans = [name for name in names.values() if _SPAN.fullmatch(_SINCE.sub("", name))]
    # 'Week 6' and '2 weeks post-op' may count from different days.
    origins = {letters("".join(_SINCE.findall(name))) for name in spans}
    is_vague = len(origins) + (_AFTER in days.values()) > 1
    return dict.fromkeys(labels) if is_vague or len(set(days.values())) < len(labels) else days


def plain_visit(label: str) -> str:
    """`Pre-op` is `preop`, but 1.11. is not 11.1., and `Day -1` is not `Day 1`."""
    signed = re.sub(r"(?<!\S)[-−](?=\d)", "minus", label.casefold())
    return re.sub(r"(?<!\d)[\W_]+|[\W_]+(?!\d)", "", signed)


def visit_named_in(name: str) -> str:
    """The words that name a visit in a file's or a column's name. Empty if none or several do."""
    words = re.findall(r"[^\W_]+", name)[:MOST_WORDS]
    runs = sorted(itertools.combinations(range(len(words) + 1), 2), key=lambda run: run[0] - run[1])
    named = [
        (start, end)
        for start, end in runs
        if _days_after_treatment(_SINCE.sub("", " ".join(words[start:end]))) is not None
    ]
    if not named or any(start < named[0][0] or end > named[0][1] for start, end in named):
        return ""
    return " ".join(words[slice(*named[0])]).casefold()


def _days_after_treatment(label: str) -> float | None:
    """Of a visit called 'pre-op', 'post', '3 months' or 'Week 12'."""
    if _BEFORE_WORDS.fullmatch(label):
        return -1
    if span := _SPAN.fullmatch(label):
        return int(span[1] or span[4]) * _DAYS[(span[2] or span[3])[0].casefold()]
    return _AFTER if _AFTER_WORDS.fullmatch(label) else None


def _refuse_unread_dates(details: Table, rows: list[int], whose: str) -> None:
    for name, *texts in zip(details.columns, *(details.rows[row] for row in rows), strict=True):
        given = [text for text in texts if text.casefold() not in MISSING]
        if len(set(given)) < 2 or letters(name) in TRAITS:
            continue
        if all(_YEAR.search(text) or _DAY_NUMBER.fullmatch(text) or is_date(text) for text in given):
            raise InputError(f"{whose} seem to be dated in the column '{name}'. Add --column 'date={name}'.")
        ages = [age for age in map(parse_number, given) if age is not None]
        if is_age(name) and ages != sorted(ages):
            raise InputError(f"{whose} have no dates, and '{name}' falls from row to row. Sort them by age.")


def _refuse_unordered(moments: dict[str, datetime.datetime], dates: set[str], whose: str) -> None:
    if undated := sorted(dates - moments.keys()):
        days = {one: days_by_name({one})[one] for one in undated}
        date = next((one for vague in (None, _AFTER) for one in undated if days[one] == vague), undated[-1])
        raise InputError(
            f"{whose} cannot be put in order, since the date '{date}' is unclear. "
            "Write dates like 2024-03-31 or 31.03.2024, or choose a visit by name, as in --where visit=pre. "
            "In files without dates, their names stand in, as in preop.csv or 3_months.csv."
        )
