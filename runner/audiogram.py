"""An audiogram as a log stores it."""

import math
from typing import Literal

import msgspec

Ear = Literal["right", "left"]
MASKER = "masker_db_hl"  # in a masked trial's condition: the effective masking level in the other ear
EARS: tuple[Ear, Ear] = ("right", "left")
MOST_FALSE_ALARM_SHARE = 0.2
LEAST_ATTENUATION_DB = 40  # across the head, by air
CLINICAL_STEP_DB = 5
CLEAR_GAP_DB = 15
LOW_HZ = 1000  # a conductive loss shows up to here, if anywhere
FALSE_ALARMS, SILENCE = "too many false alarms", "no threshold at any frequency"
CHANCE, EARLY = "presses that did not follow the tones", "too few tones"


class Point(msgspec.Struct, frozen=True, kw_only=True):
    ear: Ear
    frequency_hz: float
    level_db_hl: float  # after no response, the highest level played, which is only a lower bound
    no_response: bool = False
    at_floor: bool = False  # heard at the lowest level, which is then only an upper bound
    needs_masking: bool = False  # the other ear may have answered
    presentations: int = 0
    masker_db_hl: float | None = None  # if masking showed that the threshold is this ear's own
    unresolved: bool = False  # it needs masking, and no masker could settle it
    unchecked: bool = False  # a wide air-bone gap would let the other ear answer, and no masker could check
    maybe_felt: bool = False  # so high that the tone may have been felt and not heard


class Absence(msgspec.Struct, frozen=True):
    """The frequency at which the listener fell silent for tones that they can hear."""

    ear: Ear
    frequency_hz: float

    def __str__(self) -> str:
        return (
            f"The listener stopped answering at {self.frequency_hz:g} Hz in the {self.ear} ear, "
            "and those tones do not count."
        )


class Audiogram(msgspec.Struct, frozen=True, kw_only=True):
    method: str
    points: tuple[Point, ...]  # by air conduction. Beside bone conduction, those that were measured before
    presentations: int = 0
    false_alarms: int = 0  # presses that answered no tone
    absences: tuple[Absence, ...] = ()
    by_chance: bool = False  # the presses do not show that anyone listened, so there are no points
    bone: tuple[Point, ...] = ()
    too_early: bool = False  # it has no points yet, and more tones would follow

    @property
    def flaw(self) -> str | None:
        """Why it cannot be relied on. Silence throughout is also what a dead button gives."""
        if self.false_alarms > MOST_FALSE_ALARM_SHARE * self.presentations:
            return FALSE_ALARMS
        if self.too_early:
            return EARLY
        if self.by_chance:
            return CHANCE
        return SILENCE if self.presentations and all(point.no_response for point in self.measured) else None

    @property
    def measured(self) -> tuple[Point, ...]:
        """The points that this run's own tones gave."""
        return self.bone or self.points

    @property
    def reliable(self) -> bool:
        return self.flaw is None

    def point(self, ear: str, frequency_hz: float) -> Point | None:
        return next(
            (item for item in self.points if (item.ear, item.frequency_hz) == (ear, frequency_hz)), None
        )

    def gap_db(self, bone: Point) -> float | None:
        """The air-bone gap, if both thresholds are surely that ear's own, and were heard."""
        air = self.point(bone.ear, bone.frequency_hz)
        if air is None or any(one.no_response or one.needs_masking or one.maybe_felt for one in (air, bone)):
            return None
        gap_db = air.level_db_hl - bone.level_db_hl
        return None if air.at_floor and gap_db >= CLEAR_GAP_DB else gap_db  # the air threshold may be better

    def checked_by_bone(self) -> "Audiogram":
        """Without `unchecked` where the other ear's bone conduction is too poor for it to have answered.

        That holds for an unmasked or unheard bone threshold too, since the true one can only be higher.
        At other frequencies, an ear that showed no clear gap is taken to have none.
        """
        bone = {(one.ear, one.frequency_hz): one for one in self.bone if not one.at_floor}

        def checked(air: Point) -> Point:
            other, best_db_hl = other_ear(air.ear), -math.inf
            if by_bone := bone.get((other, air.frequency_hz)):
                best_db_hl = by_bone.level_db_hl
            elif (by_air := self.point(other, air.frequency_hz)) and self._has_no_gap(other):
                best_db_hl = by_air.level_db_hl - CLEAR_GAP_DB
            is_own = air.level_db_hl - LEAST_ATTENUATION_DB < best_db_hl
            return msgspec.structs.replace(air, unchecked=False) if is_own else air

        return (
            msgspec.structs.replace(self, points=tuple(map(checked, self.points))) if self.reliable else self
        )

    def _has_no_gap(self, ear: str) -> bool:
        if any(one.ear == ear and one.at_floor for one in self.bone):  # its gap is only a lower bound
            return False
        gaps = {one.frequency_hz: self.gap_db(one) for one in self.bone if one.ear == ear}
        known = {hz: gap_db for hz, gap_db in gaps.items() if gap_db is not None}
        return any(hz <= LOW_HZ for hz in known) and max(known.values()) < CLEAR_GAP_DB


def other_ear(ear: str) -> Ear:
    return "left" if ear == "right" else "right"


def threshold_name(ear: str, frequency_hz: float) -> str:
    return f"{ear}_{frequency_hz:g}_hz"
