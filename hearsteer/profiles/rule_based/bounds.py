"""No response, or one at the lowest level, only bounds a threshold. A rule is tried all over its range."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms.collection import BEST_DB_HL, EARS, NO_RESPONSE_DB, Audiograms, Ears, at_frequencies
from hearsteer.profiles.assignment import UNIDENTIFIED_CODE, Assignment

NO_RESPONSE, AT_FLOOR = "no response", "lowest level heard"
REACHED_DB_HL = 70  # by any audiometer
FULL_RANGE_HZ = (500, 4000)  # where an audiometer reaches furthest
SPLITS_HZ = (750, 1500, 3000)


def lowest_thresholds(audiograms: Audiograms) -> NDArray:
    """Where no level is named, the listener's own answers show how far the audiometer reached at least.

    Other people's do not, since a file may come from several audiometers.
    """
    air, silent, hz = audiograms.levels["air"], audiograms.no_response["air"], audiograms.frequencies_hz
    reached = np.max(air, 1, where=np.isfinite(air) & ~silent, initial=REACHED_DB_HL, keepdims=True)
    in_full_range = (FULL_RANGE_HZ[0] <= hz) & (hz <= FULL_RANGE_HZ[1])
    reached = np.where(in_full_range, reached.max(2, keepdims=True, initial=REACHED_DB_HL), reached)
    lowest = np.where(silent & (audiograms.air_bounds == NO_RESPONSE_DB), reached, audiograms.air_bounds)
    return np.where(audiograms.floors, BEST_DB_HL, lowest)


def possible_audiograms(audiograms: Audiograms) -> Iterator[Audiograms]:
    """All bounded thresholds rise together, and then those of one ear or one end rise alone."""
    lowest, air = lowest_thresholds(audiograms), audiograms.levels["air"]
    high_tones = [audiograms.frequencies_hz > hz for hz in SPLITS_HZ]
    parts = [*high_tones, np.arange(air.shape[1])[:, None] == 0]
    for share in (0, 1 / 3, 2 / 3, *parts, *(~part for part in parts)):
        yield replace(audiograms, levels=audiograms.levels | {"air": lowest + share * (air - lowest)})


class PossibleEars:
    """One choice of ears. It is made for each possible audiogram, since the better ear may change."""

    def __init__(self, audiograms: Audiograms, which: str) -> None:
        self.ears = audiograms.ears(which)
        bounded = np.asarray((audiograms.no_response["air"] | audiograms.floors).any((1, 2)))
        others = possible_audiograms(audiograms.take(bounded)) if bounded.any() else ()
        self._others = [item.ears(which) for item in others]
        self._places = np.flatnonzero(bounded[self.ears.rows])

    def assign(self, rule: Callable[[Ears], Assignment], ceiling: Assignment | None = None) -> Assignment:
        """The rule's profile where all of them agree, and else a label that says what is known.

        `ceiling` is the rule's result at 120 dB HL, if that is at hand.
        """
        ceiling = ceiling or rule(self.ears)
        if not self._others:
            return ceiling
        tried = [ceiling.codes[self._places], *(rule(ears).codes for ears in self._others)]
        low, high = np.min(tried, 0), np.max(tried, 0)
        matters = ceiling.unheard is None or (ceiling.unheard | has_floors(self.ears))[self._places]
        differ = (low != high) & matters
        places = self._places[differ]
        causes = _causes(self.ears.take(places), ceiling.frequencies_hz)
        cases = list(zip(low[differ].tolist(), high[differ].tolist(), causes, strict=True))
        labels = {case: _label(ceiling, *case) for case in sorted(set(cases))}
        unsettled = list(dict.fromkeys(labels.values()))
        codes = ceiling.codes.copy()
        codes[places] = [UNIDENTIFIED_CODE - 1 - unsettled.index(labels[case]) for case in cases]
        extras = {name: values.copy() for name, values in ceiling.extras.items()}
        for values in extras.values():
            if values.dtype in (object, float):
                values[places] = "" if values.dtype == object else np.nan
        return replace(ceiling, codes=codes, extras=extras, unsettled=unsettled)


def has_floors(ears: Ears) -> NDArray:
    """The ears whose listener heard a tone at a raised lowest level."""
    return np.asarray(ears.audiograms.floors.any((1, 2)))[ears.rows]


def with_no_response(assignment: Assignment, ears: Ears) -> NDArray:
    """The ears for which the framework used a threshold that drew no response."""
    if assignment.unheard is not None:
        return assignment.unheard
    return np.asarray(ears.no_response_at(assignment.frequencies_hz).any(1))


def _causes(ears: Ears, frequencies_hz: Sequence[float]) -> list[str]:
    """The other ear's bounds count where it may be the better, or where this one has none."""
    audiograms = ears.audiograms
    is_own = np.asarray((ears.no_response_at(frequencies_hz) | ears.at_floor_at(frequencies_hz)).any(1))
    counted = (np.arange(len(EARS)) == ears.sides[:, None]) | ~is_own[:, None] | ears.by_hearing
    silent, floored = (
        (at_frequencies(marks[ears.rows], audiograms.frequencies_hz, frequencies_hz).any(2) & counted).any(1)
        for marks in (audiograms.no_response["air"], audiograms.floors)
    )
    return list(np.where(floored, np.where(silent, f"{NO_RESPONSE}, {AT_FLOOR}", AT_FLOOR), NO_RESPONSE))


def _label(assignment: Assignment, low: int, high: int, cause: str) -> str:
    if not 0 <= low < high < assignment.grades:
        return f"undetermined ({cause})"
    end = "or worse" if high == assignment.grades - 1 else f"to {assignment.classes[high]}"
    return f"{assignment.classes[low]} {end} ({cause})"
