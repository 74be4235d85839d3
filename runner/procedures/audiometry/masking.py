"""Which thresholds of a run get a masked search, and what each threshold comes to in the end."""

import bisect
import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from msgspec.structs import replace

from runner.audiogram import LOW_HZ, MASKER, Point, other_ear
from runner.inference.estimates import Estimate
from runner.procedures.audiometry.belief import CENTRAL_MASKING_DB
from runner.procedures.audiometry.crossing import (
    BEST_BONE_DB_HL,
    CLEAR_DIFFERENCE_DB,
    LEAST_GAP_DB,
    MARGIN_DB,
    SEVERE_DB_HL,
    UNEQUAL_DB,
    WIDEST_GAP_DB,
    Crossing,
    may_be_felt,
    may_cross_by_air,
)
from runner.procedures.audiometry.search import MaskedSearch, Search
from runner.study.design import Design
from runner.trial import Condition

NOISE_HEADROOM_DB = 12  # noise reaches a limit so much sooner than a tone of the same hearing level
HIGHEST_MASKER_DB_HL = 98
STEP_DB = 3
SPOT_CHECKS = 2  # in each ear, where the ears look alike


@dataclass(frozen=True)
class Threshold:
    """A point with its interval, and the trials that it rests on."""

    point: Point
    estimate: Estimate
    trial_numbers: Sequence[int]


def highest_maskers(
    study: Design, is_too_loud: Callable[[Condition, float], bool], by_bone: bool
) -> tuple[float, ...]:
    """For each condition, beside its highest tone. Noise is slow to check, so each starts from a guess."""

    def too_loud(condition: Condition, masker: int) -> bool:
        return is_too_loud(condition | {MASKER: float(masker)}, study.highest_level(condition))

    first_db_spl = math.inf
    if by_bone:  # the vibrator's limits say nothing of the earphone's
        maskers = range(HIGHEST_MASKER_DB_HL % STEP_DB, HIGHEST_MASKER_DB_HL + 1, STEP_DB)
        allowed = bisect.bisect(maskers, False, key=lambda masker: too_loud(study.conditions[0], masker))
        first_db_spl = maskers[max(allowed - 1, 0)] + study.hearing_levels[0].zero_db_spl
    found = []
    for condition, levels in zip(study.conditions, study.hearing_levels, strict=True):
        guess = first_db_spl - levels.zero_db_spl if by_bone else levels.highest - NOISE_HEADROOM_DB
        masker = math.floor(min(guess, HIGHEST_MASKER_DB_HL))
        while masker > 0 and too_loud(condition, masker):
            masker -= STEP_DB
        found.append(float(masker))
    return tuple(found)


class Masking:
    """It reads the procedure's `finished` searches.

    Their keys are the indices of the conditions, and for masked searches the next as many numbers.
    """

    def __init__(
        self,
        study: Design,
        finished: Mapping[int, Search],
        *,
        masks: bool,
        conduction: str,
        attenuation_db: float,
        booth_maskers_db_hl: Sequence[float],
    ) -> None:
        self.study, self.finished = study, finished
        self.masks, self.conduction, self.attenuation_db = masks, conduction, attenuation_db
        self.booth_maskers_db_hl = booth_maskers_db_hl
        self.count = len(study.conditions)
        self._places = [(str(item["ear"]), float(item["frequency_hz"])) for item in study.conditions]
        indices = {place: index for index, place in enumerate(self._places)}
        self._opposite = [indices.get((other_ear(ear), hz)) for ear, hz in self._places]
        self._crossings: dict[int, Crossing | None] = {}

    def air_before(self, index: int) -> tuple[float, float] | None:
        """For bone conduction: the air thresholds of the test ear and the other, if both are known."""
        points = self._air_points(index)
        return (points[0].level_db_hl, points[1].level_db_hl) if points else None

    def _air_points(self, index: int) -> tuple[Point, Point] | None:
        (ear, hz), air = self._places[index], self.study.audiogram
        if self.conduction != "bone" or air is None:
            return None
        own, other = air.point(ear, hz), air.point(other_ear(ear), hz)
        return (own, other) if own and other else None

    def _unmasked(self, index: int | None) -> float | None:
        search = None if index is None else self.finished.get(index)
        return None if search is None or search.threshold is None else search.clip(search.threshold)

    def _was_heard(self, index: int | None) -> bool:
        search = None if index is None else self.finished.get(index)
        return search is not None and search.threshold not in (None, math.inf)

    def crossing(self, index: int) -> Crossing | None:
        """None if the other ear cannot have answered, or while its threshold is not known."""
        if index in self._crossings:
            return self._crossings[index]
        opposite = self._opposite[index]
        if not self._was_heard(index) or (self.conduction == "air" and not self._was_heard(opposite)):
            return None
        found = (
            self._by_bone(index) if self.conduction == "bone" else self._by_air(index, cast(int, opposite))
        )
        self._crossings[index] = found
        return found

    def _by_air(self, index: int, opposite: int) -> Crossing | None:
        level, other = cast(float, self._unmasked(index)), cast(float, self._unmasked(opposite))
        if self.finished[index].threshold == -math.inf:
            return None
        if not may_cross_by_air(level, other, self.attenuation_db):
            return None
        loudest = self.study.highest_level(self.study.conditions[opposite]) - NOISE_HEADROOM_DB
        return self._new_crossing(index, other, loudest, self.attenuation_db - WIDEST_GAP_DB)

    def _by_bone(self, index: int) -> Crossing | None:
        if (points := self._air_points(index)) is None:
            return None
        (own, other), level = points, cast(float, self._unmasked(index))
        has_no_gap = own.level_db_hl - level < LEAST_GAP_DB and not (own.no_response or own.needs_masking)
        if has_no_gap or level < other.level_db_hl - WIDEST_GAP_DB - MARGIN_DB:
            return None
        # An ear whose threshold is only a bound may not hear any masker.
        loudest = other.level_db_hl if other.no_response or other.needs_masking else math.inf
        return self._new_crossing(index, other.level_db_hl, loudest, self.attenuation_db)

    def _new_crossing(self, index: int, other: float, loudest: float, return_db: float) -> Crossing:
        search = self.finished[index]
        loudest = min(loudest, HIGHEST_MASKER_DB_HL, *self.booth_maskers_db_hl[index : index + 1])
        level = cast(float, self._unmasked(index))
        return Crossing(search.condition, level, other, search.highest, loudest, return_db)

    def is_suspect(self, index: int) -> bool:
        """Whether the threshold stands only if a masker confirms it.

        Ears that look alike do so too if one has a wide air-bone gap and answers for the other. So once a
        check has failed in an ear, or that ear is far worse anywhere, all that may have crossed is in doubt.
        """
        if (crossing := self.crossing(index)) is None:
            return False
        return (
            self.conduction == "bone"
            or (crossing.difference_db >= CLEAR_DIFFERENCE_DB and self._fits_a_gap(index))
            or self.ear_has_shadow(index)
            or any(self._difference_db(other) >= UNEQUAL_DB for other in self._same_ear(index))
        )

    def _fits_a_gap(self, index: int) -> bool:
        """Whether the other ear's low tones allow for the air-bone gap that a shadow would take."""
        opposite = cast(int, self._opposite[index])
        low = [
            cast(float, self._unmasked(other))
            for other in self._same_ear(opposite)
            if self._places[other][1] <= LOW_HZ < self._places[index][1] and self._was_heard(other)
        ]
        widest_db = max(statistics.fmean(low) - BEST_BONE_DB_HL, 0) if low else WIDEST_GAP_DB
        return self._difference_db(index) + widest_db >= self.attenuation_db

    def _same_ear(self, index: int) -> list[int]:
        return [other for other, (ear, _) in enumerate(self._places) if ear == self._places[index][0]]

    def _difference_db(self, index: int) -> float:
        """By how much the ear is worse than the other, unmasked. Zero if that is not known."""
        if self._unmasked(index) is None or not self._was_heard(self._opposite[index]):
            return 0
        return cast(float, self._unmasked(index)) - cast(float, self._unmasked(self._opposite[index]))

    def ear_has_shadow(self, index: int) -> bool:
        return any(
            isinstance(search, MaskedSearch) and search.ear == self._places[index][0] and search.shows_shadow
            for search in self.finished.values()
        )

    def is_wanted(self, index: int) -> bool:
        """Every suspect threshold is checked, and in each ear those that are likeliest to be shadows."""
        crossing = self.crossing(index)
        if not self.masks or crossing is None or not crossing.has_room:
            return False
        if self.is_suspect(index):
            return True
        rivals = [
            other
            for other in self._same_ear(index)
            if (item := self.crossing(other)) and item.has_room and item.unmasked >= self.attenuation_db
            if self._fits_a_gap(other)
        ]
        likeliest = sorted(rivals, key=self._difference_db, reverse=True)
        # Air-bone gaps are widest for low tones, so one check goes there.
        low = [other for other in likeliest if self._places[other][1] <= LOW_HZ][:1]
        return index in list(dict.fromkeys(low + likeliest))[:SPOT_CHECKS]

    def threshold(self, index: int, search: Search) -> Threshold:
        """What an unmasked search with a result comes to."""
        found = self._of(search)
        masked = cast(MaskedSearch | None, self.finished.get(self.count + index))
        crossing = self.crossing(index)
        if masked and masked.threshold is not None and not masked.may_be_overmasked:
            own = self._of(masked)
            point = replace(
                own.point,
                masker_db_hl=masked.masker_near(own.point.level_db_hl),
                presentations=own.point.presentations + found.point.presentations,
            )
            low = found.estimate.low if self._rose_in_both_ears(index) else own.estimate.low
            # The search allows for some central masking, and a listener may have none.
            estimate = Estimate(own.estimate.value, low, own.estimate.high + min(CENTRAL_MASKING_DB))
            return Threshold(point, estimate, [*search.trial_numbers, *masked.trial_numbers])
        if masked is None and not self._is_in_doubt(index, found.point):
            if not (self.masks and self._cannot_be_checked(index)):
                return found
            is_bound = self.is_suspect(index) or found.point.level_db_hl >= SEVERE_DB_HL
            estimate = _open_above(found.estimate) if is_bound else found.estimate
            return Threshold(replace(found.point, unchecked=True), estimate, found.trial_numbers)
        tried = masked is not None or (crossing is not None and not crossing.has_room)
        point = replace(found.point, needs_masking=True, unresolved=self.masks and tried)
        numbers = [*search.trial_numbers, *(masked.trial_numbers if masked else ())]
        return Threshold(point, _open_above(found.estimate) if self.masks else found.estimate, numbers)

    def _rose_in_both_ears(self, index: int) -> bool:
        """A masker is set from the other ear's threshold, and is too soft if that was a shadow too."""
        opposite = self._opposite[index]
        if self.conduction == "bone" or opposite is None:
            return False
        both = (self.finished.get(self.count + one) for one in (index, opposite))
        return all(isinstance(search, MaskedSearch) and search.shows_shadow for search in both)

    def _cannot_be_checked(self, index: int) -> bool:
        """An ear that hears no tone by air hears no masker either, but may still hear by bone."""
        if crossing := self.crossing(index):
            return not crossing.has_room
        level, other = self._unmasked(index), self._unmasked(self._opposite[index])
        if self.conduction == "bone" or level is None or other is None:
            return False
        is_finite = math.isfinite(cast(float, self.finished[index].threshold))
        return is_finite and may_cross_by_air(level, other, self.attenuation_db)

    def _is_in_doubt(self, index: int, point: Point) -> bool:
        """Of a threshold that was not masked."""
        opposite = self._opposite[index]
        if self.conduction == "bone":
            unknown = self._air_points(index) is None and not point.no_response
            return unknown or self.crossing(index) is not None
        if self._was_heard(opposite):
            differs = self._difference_db(index) >= self.attenuation_db
            if not self.masks:
                return differs
            if (crossing := self.crossing(index)) is None:
                return False
            # Where nothing can be checked, the clinic's rule decides.
            return self.is_suspect(index) if crossing.has_room else differs or self.ear_has_shadow(index)
        is_unknown = self._unmasked(opposite) is None and not (point.no_response or point.at_floor)
        return self.masks and is_unknown and point.level_db_hl >= self.attenuation_db

    def _of(self, search: Search) -> Threshold:
        """No response at the highest level, or one at the lowest, is a bound."""
        at = cast(float, search.threshold)
        level = search.clip(at)
        felt = at < math.inf and may_be_felt(self.conduction, search.frequency_hz, level)
        point = Point(
            ear=search.ear,
            frequency_hz=search.frequency_hz,
            level_db_hl=level,
            no_response=at == math.inf,
            at_floor=at == -math.inf,
            maybe_felt=felt,
            presentations=len(search.answers),
        )
        if at == math.inf and isinstance(search, MaskedSearch):
            return Threshold(
                point, Estimate(level, level - max(CENTRAL_MASKING_DB), at), search.trial_numbers
            )
        if math.isinf(at):
            return Threshold(point, Estimate(level, min(level, at), max(level, at)), search.trial_numbers)
        estimate = search.belief.estimate(level)
        return Threshold(point, _open_above(estimate) if felt else estimate, search.trial_numbers)


def _open_above(estimate: Estimate) -> Estimate:
    return Estimate(estimate.value, estimate.low, math.inf)
