"""Categories as people and apps write them."""

import re
from collections.abc import Collection

from hearsteer.io.stray_codes import LONG_CODES, SHORT_CODES, SURVEY_CODES
from hearsteer.io.tables import MISSING, NO, YES, letters, parse_number

NO_ENTRY = (MISSING - {"none"}) | {".", "-", "?"}  # "None" can be a group, as of hearing aids
MALE = {"m", "male", "man", "männlich"}
FEMALE = {"f", "w", "female", "woman", "weiblich"}
_NOMINAL = re.compile(
    "(study|test|testing|recruitment|assessment)?"
    "(site|centre|center|zentrum|standort|clinic|hospital|lab|booth|tester|examiner|audiologist|country"
    "|region|ethnicity|race|sex|gender|geschlecht|a?etiology|diagnosis|manufacturer)"
    "(id|code|no|nr|number)?"
)
_UNANSWERED = re.compile("skipped|missing|no(answer|response)|(not|un)answered|not(shown|displayed)")
HIGHEST_NUMBERED = 20  # categories are numbered from 0 or 1, and are few


def is_nominal(column: str) -> bool:
    """Sites 1, 2 and 3 are names, and lie on no line."""
    return bool(_NOMINAL.fullmatch(letters(column)))


def synonyms(words: set[str]) -> dict[str, str]:
    """One key for 'f' and 'female', or for 'y' and 'yes'. `words` are a column's, in lower case."""
    kinds = (MALE, FEMALE, YES, NO)
    # In a column without any such word in full, F and W may well be two groups.
    same = {word: min(kind) for kind in kinds if any(len(one) > 1 for one in words & kind) for word in kind}
    if len(words - NO_ENTRY - set().union(*kinds)) > len(words & same.keys()):
        return {}
    return same


def unanswered_categories(labels: Collection[str]) -> list[str]:
    """Those that look like an app's mark for a question that got no answer."""
    numbers = {label: number for label in labels if (number := parse_number(label)) is not None}
    codes = [label for label in numbers if numbers[label] in (*LONG_CODES, *SHORT_CODES, *SURVEY_CODES)]
    others = [number for label, number in numbers.items() if label not in codes]
    if not all(0 <= number <= HIGHEST_NUMBERED for number in others) or len(codes) == len(labels):
        codes = []
    elif others:  # -1, 0 and 1 may be categories, and so may the days -7, 0 and 7
        codes = [label for label in codes if abs(numbers[label]) >= 9]
    return codes + [label for label in labels if _UNANSWERED.fullmatch(letters(label))]
