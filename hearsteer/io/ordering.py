"""The order of labels, where the labels themselves tell it. The order of the rows never does.

Labels come as keys: in lower case, and distinct. `codes` are the numbers that a file gives to some of them.
"""

import re
from collections import Counter

import numpy as np

from hearsteer.io.tables import parse_number

GRADE_PAIRS = (
    ("no", "yes"),
    ("nein", "ja"),
    ("non", "oui"),
    ("nee", "ja"),
    ("false", "true"),
    ("off", "on"),
    ("without", "with"),
)
SEQUENCES = (
    ("before", "pre", "during", "after", "post", "follow-up", "follow_up", "followup", "follow up"),
    ("vorher", "vor", "prä", "pre", "nachher", "nach", "post"),
    ("avant", "pendant", "après", "apres"),
    ("voor", "tijdens", "na"),
    ("first", "second", "third", "fourth"),
    ("unaided", "aided"),
    ("unversorgt", "versorgt"),
    ("ohne", "mit"),
    ("sans", "avec"),
    ("zonder", "met"),
    ("old", "new"),
    ("alt", "neu"),
    ("young", "old"),
    ("control", "placebo", "treatment", "intervention"),
    ("low", "medium", "high"),
    ("silence", "quiet", "noise", "noisy", "loud"),
    ("ruhe", "lärm"),
    ("aus", "an"),
    ("test", "retest"),
    ("start", "end"),
    ("early", "late"),
    ("i", "ii", "iii", "iv"),
    tuple("abcdef"),  # other letters are initials, such as U and A for unaided and aided
    ("cold", "warm", "hot"),
    *GRADE_PAIRS,
)
HIGHEST_CODE = 9  # for 'no answer' beside a short scale; `has_jump` finds those like 99
USUAL_TOP = 10  # of a scale, where the grade below may just have gone unused
REFERENCES = ("baseline", "pre", "before", "unaided", "control", "placebo")  # first, whatever the others are
_GERMAN_DATE = re.compile(r"(\d\d)\.(\d\d)\.(\d{4})")
_DATE = re.compile(r"\d{4}-\d\d-\d\d( 00:00:00)?")
_NO_ANSWER = re.compile(
    r"(don.?t|do not) know|(can.?t|cannot) say|not applicable|no answer|\bn/a\b|wei(ß|ss) (ich )?nicht|"
    r"keine (angabe|antwort)|prefer not|not answered|skipped|no conversation",
    re.IGNORECASE,
)
_CAPTION = re.compile(r" ?[-–=:.()]")
_NUMBERED = re.compile(r"([^\d+-]*(?:(?<=\w)-)?)([+-]?\d{1,15})(\D*)")
Places = dict[str, float]


def grade_places(keys: list[str], codes: Places) -> Places | None:
    pair = next((pair for pair in GRADE_PAIRS if set(pair) == set(keys)), None)
    return label_numbers(keys, codes) or (pair and {pair[0]: 0, pair[1]: 1}) or None


def category_places(keys: list[str], codes: Places) -> Places | None:
    """By number, by date, or by a word or letter in each, as in "pretest"."""
    if numbers := label_numbers(keys, codes):
        return numbers
    dates = {key: _GERMAN_DATE.sub(r"\3-\2-\1", key) for key in keys}
    if len(keys) == 1 or all(map(_DATE.fullmatch, dates.values())):
        return {key: place for place, key in enumerate(sorted(keys, key=dates.__getitem__))}
    for words in (words for words in SEQUENCES if len(words) >= len(keys)):
        word = "|".join(sorted(words, key=len, reverse=True))
        for pattern in (f"(?P<word>{word})(?P<rest>.*)", f"(?P<rest>.*?)(?P<word>{word})"):
            found = [match for key in keys if (match := re.fullmatch(pattern, key))]
            rests = {match["rest"].strip(" _-") for match in found}
            if len(words[0]) > 1:  # "pretest" beside "post", but not "baseline" beside "a"
                rests -= {""}
            if len({match["word"] for match in found}) == len(keys) and len(rests) <= 1:
                return {match[0]: words.index(match["word"]) for match in found}
    for first in (word for word in REFERENCES if word in keys):
        later = category_places([key for key in keys if key != first], codes)
        return later and later | {first: min(later.values()) - 1}
    return None


def says_no_answer(label: str) -> bool:
    return bool(_NO_ANSWER.search(label))


def has_jump(grades: list[float]) -> bool:
    """Whether the first or the last of these rising grades looks like a code for 'no answer'."""
    steps = np.diff(grades)
    if len(steps) < 2:
        return False
    far = steps.max() >= 10 * steps.min() if len(steps) == 2 else steps.max() >= 3 * np.median(steps)
    # -2 below 0 may belong to a scale around zero, but -9 does not.
    negative = grades[0] < 0 < grades[1] or (grades[0] <= -7 and grades[1] == 0)
    return bool(
        (far and 2 * steps.max() >= steps.sum())
        or (grades[0] < 0 <= grades[1] and grades[-1] >= -4 * grades[0])  # -1 beside 0 to 10
        or (len(steps) > 2 and negative and steps[0] > steps[1:].max())
        or (len(steps) > 2 and grades[-1] == 9 and steps[-2:].max() > steps[:-2].max() == 1)
    )


def stray_grades(uses: Counter[float]) -> list[float]:
    """A few fractions among whole grades, or up to two last ones that stand apart. `uses` counts each."""
    grades = sorted(uses)
    steps = np.diff(grades)
    fractions = [grade for grade in grades if grade % 1]
    if fractions and sum(map(uses.__getitem__, fractions)) < uses.total() / 5 and np.ptp(steps) > 1e-9:
        return fractions
    if 2 < len(steps) < 11 and steps[-1] > steps[:-1].max() == 1 and grades[-1] != USUAL_TOP:
        return grades[-1:]
    has_two_codes = len(steps) > 3 and steps[-2] > steps[:-2].max() == 1 and grades[-1] <= HIGHEST_CODE
    return grades[-2:] if has_two_codes else []


def label_numbers(keys: list[str], codes: Places) -> Places | None:
    """A distinct number for each label: its code, its value, or the number in it."""
    plain = [codes.get(key, parse_number(key)) for key in keys]
    if None in plain:
        found = [match for key in keys if (match := _NUMBERED.fullmatch(key))]
        before, after = ({match[part].removesuffix("s") for match in found} for part in (1, 3))
        # "g1", "g2" or "1 never", "2" or "1 = never", "2 = rarely", but not "2 days", "1 week".
        alike = len(before) == 1 and (len(after) == 1 or "" in after or all(map(_CAPTION.match, after)))
        plain = [float(match[2]) for match in found] if alike else []
    numbers = [number for number in plain if number is not None]
    return dict(zip(keys, numbers, strict=True)) if len(set(numbers)) == len(keys) else None
