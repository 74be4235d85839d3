"""No response at a known level means any threshold from there upwards, so a rule is tried at both ends."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms.collection import Audiograms, Ears
from hearsteer.profiles.assignment import UNIDENTIFIED_CODE, Assignment

UNDETERMINED = "undetermined (no response)"


class BothEnds:
    """One choice of ears. It is made at each end, since the better ear may change."""

    def __init__(self, audiograms: Audiograms, which: str) -> None:
        self.ears = audiograms.ears(which)
        self._at_bounds = None
        if audiograms.lowest_air is not None:
            bounded = np.asarray((audiograms.lowest_air < audiograms.levels["air"]).any((1, 2)))
            lowest = replace(audiograms, levels=audiograms.levels | {"air": audiograms.lowest_air})
            self._at_bounds = lowest.take(bounded).ears(which)
            self._places = np.flatnonzero(bounded[self.ears.rows])

    def assign(self, rule: Callable[[Ears], Assignment]) -> Assignment:
        """The rule's profile where both ends agree, and else a label that says what is known."""
        ceiling = rule(self.ears)
        if not self._at_bounds:
            return ceiling
        low, high = rule(self._at_bounds).codes, ceiling.codes[self._places]
        differ = low != high
        places = self._places[differ]
        pairs = list(zip(low[differ].tolist(), high[differ].tolist(), strict=True))
        labels = {pair: _label(ceiling, *pair) for pair in sorted(set(pairs))}
        unsettled = list(dict.fromkeys(labels.values()))
        codes = ceiling.codes.copy()
        codes[places] = [UNIDENTIFIED_CODE - 1 - unsettled.index(labels[pair]) for pair in pairs]
        extras = {name: values.copy() for name, values in ceiling.extras.items()}
        for values in extras.values():
            values[places] = "" if values.dtype == object else np.nan
        return replace(ceiling, codes=codes, extras=extras, unsettled=unsettled)


def taken_as_ceiling(assignment: Assignment, ears: Ears) -> NDArray:
    """The ears with a no-response for which only 120 dB HL was tried."""
    silent = ears.no_response_at(assignment.frequencies_hz)
    if assignment.unsettled is not None:
        silent &= ~ears.bounded_at(assignment.frequencies_hz)
    return np.asarray(silent.any(1))


def _label(assignment: Assignment, low: int, high: int) -> str:
    if not 0 <= low < high < assignment.grades:
        return UNDETERMINED
    end = "or worse" if high == assignment.grades - 1 else f"to {assignment.classes[high]}"
    return f"{assignment.classes[low]} {end} (no response)"
