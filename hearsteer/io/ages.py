"""Which columns hold a listener's age at the measurement."""

import re

from hearsteer.io.tables import letters

_AGE = "age|âge|alter|leeftijd|edad|[aå]lder"
_WHOSE = "patient|patienten|pat|participant|subject|listener|current|test|lebens"
_WHEN = "(at|bei|beim)?(timeof)?(test(ing)?|visit|audiogram|exam(ination)?|assessment|messung|untersuchung)"
_YEARS = "(in|en)?(years?|yrs?|y|jahren?|j|ans|jaar|años|år)"
_PRESENT_AGE = re.compile(f"({_WHOSE})?({_AGE})({_WHEN})?({_YEARS})?|ridageyr")


def is_age(column: str) -> bool:
    """As 'Age at test (years)' is, and not an age at onset or one in months."""
    return bool(_PRESENT_AGE.fullmatch(letters(column)))


def mentions_age(column: str) -> bool:
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", column).casefold())
    return any(re.fullmatch(_AGE, word) for word in words)
