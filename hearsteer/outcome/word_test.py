"""The uncertainty of a score in the Freiburg monosyllable test."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv, ndtri

from runner.errors import InputError, suggest

# A list has 20 words, and varies like 29 equally hard ones (Holube, Winkler and Nolte-Holube, 2020).
WORDS_PER_LIST = {"exact": 20, "wilson": 29}


def word_test_interval(score: ArrayLike, lists: int = 1, method: str = "exact") -> tuple[NDArray, NDArray]:
    """The 95 % interval of a score in percent: Clopper and Pearson's ("exact"), or Wilson's."""
    if method not in WORDS_PER_LIST:
        raise InputError(f"There is no interval '{method}'. {suggest(method, WORDS_PER_LIST)}")
    share, words = np.asarray(score, float) / 100, WORDS_PER_LIST[method] * lists
    if lists < 1 or np.any((share < 0) | (share > 1)):
        raise InputError("A score lies between 0 and 100 %, and comes from at least one list.")
    if method == "wilson":
        weight = ndtri(0.975) ** 2 / words
        half = np.sqrt(weight * share * (1 - share) + weight**2 / 4)
        low, high = ((share + weight / 2 + sign * half) / (1 + weight) for sign in (-1, 1))
    else:
        right = share * words
        low = np.where(share == 0, 0, betaincinv(right, words - right + 1, 0.025))
        high = np.where(share == 1, 1, betaincinv(right + 1, words - right, 0.975))
    return 100 * np.clip(low, 0, 1), 100 * np.clip(high, 0, 1)
