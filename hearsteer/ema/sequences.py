"""Words whose order nobody doubts, so that the sign of an effect does not hang on the order of the rows."""

import re

GRADE_PAIRS = (("no", "yes"), ("nein", "ja"), ("false", "true"), ("off", "on"), ("without", "with"))
SEQUENCES = (
    ("before", "pre", "during", "after", "post", "follow-up", "follow_up", "followup", "follow up"),
    ("vorher", "vor", "prä", "pre", "nachher", "nach", "post"),
    ("first", "second", "third", "fourth"),
    ("unaided", "aided"),
    ("unversorgt", "versorgt"),
    ("ohne", "mit"),
    ("old", "new"),
    ("alt", "neu"),
    ("control", "placebo", "treatment", "intervention"),
    ("low", "medium", "high"),
    *GRADE_PAIRS,
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d( 00:00:00)?")


def category_places(keys: list[str]) -> list[float] | None:
    """Each lower-case label's place, by date, by single letter, or by a word in it, as in "pretest"."""
    if all(map(_DATE.fullmatch, keys)) or all(re.fullmatch("[a-z]", key) for key in keys):
        return [sorted(keys).index(key) for key in keys]
    for words in SEQUENCES:
        word = "|".join(sorted(words, key=len, reverse=True))
        for pattern in (f"(?P<word>{word})(?P<rest>.*)", f"(?P<rest>.*?)(?P<word>{word})"):
            found = [match for key in keys if (match := re.fullmatch(pattern, key))]
            rests = {match["rest"].strip(" _-") for match in found} - {""}
            if len({match["word"] for match in found}) == len(keys) and len(rests) <= 1:
                return [words.index(match["word"]) for match in found]
    return None
