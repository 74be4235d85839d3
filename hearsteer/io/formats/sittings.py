"""What a table of trials says beside levels and answers: on which day each was, and which had no signal."""

import re
import zlib

import numpy as np
from numpy.typing import NDArray

from hearsteer.io.dates import read_dates
from hearsteer.io.tables import MISSING, Table
from runner.errors import InputError
from runner.inference.estimates import proportion

DAY_COLUMNS = ("started", "date", "datum", "day")
SIGNAL_OR_NONE = (("1", "0"), ("1.0", "0.0"), ("yes", "no"), ("true", "false"), ("present", "absent"))
_DAY = re.compile(r"\d{1,4}([./-])\d\d?\1\d{2,4}")  # where day and month may be either way round


def days_of(table: Table) -> list[int]:
    """Each row's day as a number, which is 0 if nothing is said. An empty cell repeats the last."""
    names = [name for name in DAY_COLUMNS if name in table]
    days = _days_in(table, names[0]) if names else [0] * len(table.rows)
    # A table that joins two programs' trials has each one's dates in a column of its own.
    for name in (name for name in names[1:] if name != "day" and not all(days)):
        others = iter(_days_in(table.select([not day for day in days]), name))
        days = [day or next(others) for day in days]
    for row in range(1, len(days)):
        days[row] = days[row] or days[row - 1]
    return days


def _days_in(table: Table, name: str) -> list[int]:
    texts = table.texts(name)
    days = {text: moment.toordinal() for text, moment in read_dates(texts).items()}
    for text in dict.fromkeys(texts):
        if text not in days and text.casefold() not in MISSING:
            if not (match := _DAY.match(text)) and name != "day":
                problem = f"'{text[:40]}' is no date. Write it as 2024-03-14, or add --ignore {name}"
                raise table.error(texts.index(text), name, problem)
            # The number follows from the label alone, so that the days of several files stay apart.
            days[text] = 1 + zlib.crc32((match[0] if match else text.casefold()).encode()) % 2**30
    return [days.get(text, 0) for text in texts]


def marked(table: Table, name: str) -> NDArray:
    """A column of yes and no, in which an empty cell is a no."""
    found = np.array([bool(text) for text in table.texts(name)], bool)
    found[found.copy()] = (table if found.all() else table.select(found)).flags(name)
    return found


def catch_rows(table: Table, is_yes_no: bool) -> NDArray:
    """Those marked `catch`, or in a yes/no task those whose `target` says that there was none."""
    if "catch" in table:
        return marked(table, "catch")
    targets = [text.casefold() for text in table.texts("target")] if is_yes_no and "target" in table else []
    for words in SIGNAL_OR_NONE:
        if targets and set(targets) <= set(words):
            return np.array(targets) == words[1]
    return np.zeros(len(table.rows), bool)


def refuse_yes_as_correct(table: Table, is_catch: NDArray) -> None:
    """A column of "heard" serves as `correct` where there is a signal, but turns each catch trial round."""
    if "correct" not in table or "timed_out" in table or not is_catch.any():  # our own tables have the latter
        return
    if "answer" in table and table.texts("answer") != table.texts("correct"):
        return
    correct = table.select(is_catch).flags("correct")
    wrong, total = int((~correct).sum()), len(correct)
    if proportion(wrong, total).low > 0.5:
        raise InputError(
            f"{table.source}: by 'correct', {wrong} of {total} catch trials were false alarms, so it "
            "may mean 'heard'. A catch trial is correct if the answer was no. In place of 'correct', give "
            "'answer' (1 for yes, 0 for no) and 'target' (1 with a signal, 0 without)."
        )
