"""Numbers such as 999 that stand for "not measured" among a column's true values."""

import numpy as np
from numpy.typing import NDArray

from hearsteer.io.tables import Table

LONG_CODES = (-9999, -999, -888, -99, 888, 998, 999, 9999)
SHORT_CODES = (-9, -1, 99)  # these are often true values too
SURVEY_CODES = (-88, -77, -8, -7, -3, 77, 88, 97, 98, 777, 997)  # "refused", "does not know" and the like
DIGIT_CODES = (7, 8, 9)  # the same, beside a yes or no
FEWEST_OTHERS = 8
FINEST_STEP = 1.25  # of a mean of four values that go in steps of 5


def stray_code(values: NDArray) -> float | None:
    """A usual code that is unlike the column's other values."""
    values = values[np.isfinite(values)]
    others = values[~np.isin(values, LONG_CODES + SHORT_CODES)]
    for code in np.setdiff1d(values, others).tolist() if others.size else ():
        beyond, spread = max(others.min() - code, code - others.max()), np.ptp(others)
        if code in LONG_CODES:
            if beyond > spread:
                return code
        elif len(others) >= FEWEST_OTHERS and (code > 0 or others.min() >= 0):
            is_heap = np.count_nonzero(values == code) > 1 and beyond > spread / 5
            is_off_step = len(np.unique(others)) > 3 and not (others % FINEST_STEP).any()
            if is_off_step or (abs(code) > 1 and (beyond > spread or is_heap)):
                return code
    return _survey_code(others)


def _survey_code(values: NDArray) -> float | None:
    """Most are ordinary ages or scores, so only a wide gap marks one."""
    is_yes_or_no = set(values.tolist()) - {*DIGIT_CODES} in ({0, 1}, {1, 2})
    is_code = np.isin(values, DIGIT_CODES if is_yes_or_no else SURVEY_CODES)
    others = values[~is_code]
    if len(others) >= FEWEST_OTHERS and others.min() >= 0:
        for code in np.unique(values[is_code]).tolist():
            if max(others.min() - code, code - others.max()) > np.ptp(others) > 0:
                return code
    return None


def refuse_stray_code(table: Table, column: str, values: NDArray) -> None:
    """`values` are that column's, row by row."""
    if (code := stray_code(values)) is not None:
        problem = (
            f"{code:g} is unlike the other values, as a code for 'not measured' would be. Leave such cells "
            f"empty. If it is a true value, write it as {code:g}.01"
        )
        raise table.error(int(np.argmax(values == code)), column, problem)
