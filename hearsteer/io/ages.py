"""A listener's age at the measurement, and which columns hold it."""

import bisect
import logging
import re
from collections.abc import Iterable

from hearsteer.io.dates import read_dates
from hearsteer.io.tables import MISSING, letters, parse_number

logger = logging.getLogger("hearsteer")
OLDEST_YEARS = 120  # a greater number is a code
_AGE = "age|âge|alter|leeftijd|edad|[aå]lder"
_WHOSE = "patient|patienten|pat|participant|subject|listener|current|test|lebens"
_WHEN = "(at|bei|beim)?(timeof)?(test(ing)?|visit|audiogram|exam(ination)?|assessment|messung|untersuchung)"
_YEARS = "(in|en)?(years?|yrs?|y|jahren?|j|ans|jaar|años|år)"
_PRESENT_AGE = re.compile(f"({_WHOSE})?({_AGE})({_WHEN})?({_YEARS})?|ridageyr")
_OLDEST_BAND = re.compile(r"(?:>=?|≥) *([89]\d)|([89]\d) *\+")


def is_age(column: str) -> bool:
    """As 'Age at test (years)' is, and not an age at onset or one in months."""
    return bool(_PRESENT_AGE.fullmatch(letters(column)))


def mentions_age(column: str) -> bool:
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", column).casefold())
    return any(re.fullmatch(_AGE, word) for word in words)


def read_ages(cells: Iterable[str]) -> dict[str, float]:
    """The years of each cell that states some. For anonymity, the oldest are often written as '90+'."""
    ages, odd = {}, []
    for text in dict.fromkeys(cells):
        band = _OLDEST_BAND.fullmatch(text)
        years = float(band[1] or band[2]) if band else parse_number(text)
        if years is not None and 0 <= years <= OLDEST_YEARS:
            ages[text] = years
        elif text.casefold() not in MISSING:
            odd.append(text)
    if odd:
        logger.warning(f"Ages that are no number of years, such as '{odd[0]}', count as unknown.")
    return ages


def carried_ages(listeners: list[str], dates: list[str], ages: list[str]) -> list[str]:
    """A trial notes the age once. Other rows get it too, plus the time between if both are dated."""
    empty = [row for row, age in enumerate(ages) if age.casefold() in MISSING]
    wanting, stated = {listeners[row] for row in empty} - {""}, dict[str, list[tuple[int, float]]]()
    for row, listener in enumerate(listeners):
        if listener in wanting and (years := parse_number(ages[row])) is not None:
            stated.setdefault(listener, []).append((row, years))
    moments, filled = read_dates(dates if stated else []), list(ages)
    for row in (row for row in empty if listeners[row] in stated):
        own = stated[listeners[row]]
        source, years = own[max(0, bisect.bisect(own, (row,)) - 1)]
        if dates[row] in moments and dates[source] in moments and 0 <= years <= OLDEST_YEARS:
            years = max(0, years + (moments[dates[row]] - moments[dates[source]]).days / 365.25)
        filled[row] = f"{round(years, 1):g}"
    return filled
