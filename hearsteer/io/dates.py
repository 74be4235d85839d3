"""Dates as people write them. A column is read as a whole, since one cell may settle day and month."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

_MONTHS = "jan|jän feb mar|mär|mrz apr may|mai jun jul aug sep oct|okt nov dec|dez"
_EARLIEST_TODAY = 2027  # a Raspberry Pi may start in 1970
_DATE = re.compile(
    r"(\d{1,4}|[^\W\d_]+)(\. ?|[/_ -])(\d\d?|[^\W\d_]+)[.,]?[./_ -] ?(\d{4}|\d\d?)"
    r"(?:[ t_,]+(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(am|pm)?)?"
)
_PSYCHOPY_TIME = re.compile(r"(?<=\d)_(\d\d)h?(\d\d)(?:\.(\d\d)\.\d+)?$")  # _1012, or _10h12.33.123


def read_dates(texts: Iterable[str]) -> dict[str, datetime]:
    """Those that can be read in only one way. A time without a zone counts as UTC."""
    readings = {text: (_date(text, True), _date(text, False)) for text in set(texts)}
    dated = [pair for pair in readings.values() if any(pair)]
    orders = [order for order in (0, 1) if all(pair[order] for pair in dated)]
    found = {}
    for text, pair in readings.items():
        possible = {pair[order] for order in orders or (0, 1)}
        if len(possible) == 1 and (moment := possible.pop()):
            found[text] = moment.replace(tzinfo=moment.tzinfo or UTC)
    return found


def is_date(text: str) -> bool:
    """Even if its parts could be read in several orders."""
    return bool(_date(text, True) or _date(text, False) or _DATE.fullmatch(text.casefold()))


def same_date(first: str, second: str) -> bool:
    """Whether two spellings agree, if both have the day first or both the month."""
    return any((one := _date(first, order)) and one == _date(second, order) for order in (True, False))


def day_of(text: str) -> str:
    """A date as it is written, without its time of day."""
    return re.sub(r"[ T]\d\d?:\d\d.*", "", text)


def has_time(moment: datetime) -> bool:
    """A date without a time of day is read as midnight."""
    return bool(moment.hour or moment.minute)


def _date(text: str, day_first: bool) -> datetime | None:
    if text[:4].isdecimal() and (clock := _PSYCHOPY_TIME.search(text)):
        text = f"{text[: clock.start()]} {':'.join(clock.groups('00'))}"
    try:
        if not (match := _DATE.fullmatch(text.casefold())):
            return datetime.fromisoformat(text)
        first, mark, second, year, hour, minute, seconds, half = match.groups()
        if len(first) == 4 and first.isdecimal():
            year, month, day = first, second, year
        elif len(year) < 4 and (mark[0] != "." and first.isdecimal() and second.isdecimal()) and mark != "/":
            return None  # 14-03-24 may begin with the year
        elif first.isalpha() or (not day_first and mark[0] != "." and second.isdecimal()):
            month, day = first, second
        else:
            day, month = first, second
        hours = int(hour or 0) % 12 + 12 * (half == "pm") if half else int(hour or 0)
        number = int(year) if len(year) == 4 else _past_year(int(year))
        return datetime(number, _month(month), int(day), hours, int(minute or 0), int(seconds or 0))
    except ValueError:
        return None


def _past_year(digits: int) -> int:
    """No birth or measurement lies in the future. A year is spared for a slow clock."""
    latest = max(datetime.now(UTC).year, _EARLIEST_TODAY) + 1
    return latest - (latest - digits) % 100


def _month(text: str) -> int:
    named = (number for number, start in enumerate(_MONTHS.split(), 1) if re.match(start, text))
    return next(named, None) or int(text)
