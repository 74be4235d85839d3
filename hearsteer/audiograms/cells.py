"""What a cell in a column of levels says: a level, no response, or not tested."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hearsteer.io.tables import MISSING, Table, parse_number
from runner.errors import InputError, suggest

MEANINGS = ("no-response", "not-tested", "level")
LOWEST_DB, HIGHEST_DB, HIGHEST_DISCOMFORT_DB = -30, 120, 130
LOWEST_USUAL_DB = -10  # where most audiometers end
NHANES_CODES = {"666": "no-response", "888": "not-tested"}
USUAL_CODES = {99, 88, -1, -9}  # in range, but suspect among steps of 5 dB
_NOT_TESTED = MISSING | {"dnt", "cnt", "nt", "-", "--", "–", "—", ".", "not tested", "n.a.", "k.a.", "k. a."}
_NOT_TESTED |= {"nicht gemessen", "nicht getestet", "non testé", "non mesuré", "niet gemeten", "niet getest"}
_MARK = (
    r"(nr|n\.r\.?|n/r|no[ _-]?response|not heard|[↓↘↙⬇⇩]|nicht (gehört|hörbar)|keine (antwort|reaktion)|"
    r"non perçu|pas de réponse|niet gehoord|geen respons)"
)
_NO_RESPONSE = re.compile(
    rf"\d*\s*\(?{_MARK}\)?|{_MARK}\s*(@|at)?\s*\(?\d+\)?|(>=?|≥)\s*\d+([.,]\d+)?|\d+\s*\+"
)


class Codes:
    """Reads cells. No response is infinity, and not tested is NaN."""

    def __init__(self, declared: Mapping[str, str]) -> None:
        for code, meaning in declared.items():
            if meaning not in MEANINGS:
                raise InputError(f"The code {code} cannot mean '{meaning}'. {suggest(meaning, MEANINGS)}")
        self.declared = {self._key(str(code)): meaning for code, meaning in declared.items()}

    @staticmethod
    def _key(text: str) -> str | float:
        plain = re.sub(r"\s*db(\s*hl)?", "", text.casefold()).strip()
        # A star marks a masked level, and ≤ the audiometer's floor.
        if marked := re.fullmatch(r"(-?\d+)\s*\*|(?:≤|<=?)\s*([-−–]\s?\d+|0)", plain):
            plain = marked[1] or marked[2].replace(" ", "")
        return plain if (number := parse_number(plain)) is None else number

    def level(self, text: str, highest_db: float) -> float:
        """Raises ValueError for a cell whose meaning must be declared."""
        key = self._key(text)
        meaning = self.declared.get(key)
        if meaning == "no-response":
            return math.inf
        if meaning == "not-tested" or key in _NOT_TESTED:
            return math.nan
        if isinstance(key, str):
            if _NO_RESPONSE.fullmatch(key):
                return math.inf
            if re.fullmatch(r"(≤|<=?)\s*\d+", key):
                raise ValueError(f"'{text}' is a bound, as from a screening. Only thresholds can be read")
            raise ValueError(f"'{text}' is neither a level nor a known mark. {remedy(text)}")
        if meaning != "level" and not LOWEST_DB <= key <= highest_db:
            raise ValueError(f"{text} lies outside {LOWEST_DB} to {highest_db} dB HL. {remedy(text)}")
        return key

    def unheard_level(self, text: str) -> float:
        """The level that a cell of no response names, as in '>75', or else NaN. A code names none."""
        key = self._key(text)
        if isinstance(key, str):
            named = _NO_RESPONSE.fullmatch(key) and re.search(r"\d+([.,]\d+)?", key)
            return float(named[0].replace(",", ".")) if named else math.nan
        return math.nan if key in self.declared or key <= 0 else key  # a zero only fills the cell

    def suspect(self, levels: NDArray) -> float | None:
        """A usual code among levels that mostly go in steps of 5 dB."""
        levels = levels[np.isfinite(levels)]
        odd = levels[levels % 5 != 0]
        codes = USUAL_CODES.intersection(np.unique(odd).tolist()) - self.declared.keys()
        in_steps = len(levels) - len(odd)
        return (
            min(codes)
            if codes and in_steps >= 3 and in_steps >= 2 * np.isin(odd, list(codes), invert=True).sum()
            else None
        )


def says_no_response(remark: str) -> bool:
    """A remark that begins as 'NR' or 'no response at the limit' does."""
    return bool(re.match(rf"{_MARK}(?![^\W\d])", remark.casefold()))


def measured(table: Table, column: str) -> NDArray:
    """A column's numbers, with NaN for every mark of "not tested". A percent sign is passed over."""
    texts = [["" if text.casefold() in _NOT_TESTED else text.rstrip(" %")] for text in table.texts(column)]
    return replace(table, columns=[column], rows=texts).numbers(column, missing_ok=True)


def remedy(code: str) -> str:
    return f"Correct it, or say what it means with --code '{code}=no-response' or --code '{code}=not-tested'"
