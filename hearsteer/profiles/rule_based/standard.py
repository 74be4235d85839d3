"""The verified frameworks that need more than a table of cut-offs. They need NumPy alone."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from hearsteer.audiograms.collection import PTA4_HZ, Audiograms, Ears, pta4
from hearsteer.audiograms.standard import BISGAARD, BISGAARD_HZ
from hearsteer.profiles.assignment import INSUFFICIENT_CODE, Assignment
from hearsteer.profiles.rule_based.bounds import PossibleEars
from hearsteer.profiles.rule_based.rules import FEWEST_THRESHOLDS, our_rules

MATCHED_HZ = [hz for hz in BISGAARD_HZ if hz != 375]
COMPLETE_FROM_DB, UNILATERAL_BELOW_DB, UNILATERAL_FROM_DB = 95, 20, 35


def bisgaard(ears: Ears) -> Assignment:
    """The nearest standard audiogram over the tested frequencies. The first wins a tie."""
    levels, names = ears.at(MATCHED_HZ), list(BISGAARD)
    standards = np.array(list(BISGAARD.values()))[:, np.isin(BISGAARD_HZ, MATCHED_HZ)]
    squares = np.column_stack([np.nansum((levels - standard) ** 2, 1) for standard in standards]).round(6)
    nearest, second = np.argsort(squares, 1, kind="stable")[:, :2].T
    tested = np.isfinite(levels).sum(1)
    enough = tested >= FEWEST_THRESHOLDS
    extras = {
        "distance_db": np.where(enough, np.sqrt(squares.min(1) / np.maximum(tested, 1)).round(2), np.nan),
        "runner_up": np.where(enough, np.array(names, object)[second], ""),
    }
    codes = np.where(enough, nearest, INSUFFICIENT_CODE)
    return Assignment("Bisgaard", "verified", "Bisgaard et al. (2010)", names, codes, MATCHED_HZ, extras)


def extend_who(grades: Assignment, ears: Ears, complete: bool, unilateral: bool) -> Assignment:
    """Marks the classes as grades, and adds the two further ones of WHO (2021)."""
    classes, codes, remarks = list(grades.classes), grades.codes.copy(), []
    if complete:
        codes[(pta4(ears.at(PTA4_HZ)) >= COMPLETE_FROM_DB) & (codes >= 0)] = len(classes)
        classes.append("complete")
    ordered = len(classes)
    if unilateral:
        both = pta4(ears.audiograms.at(PTA4_HZ)[ears.rows, :2])
        codes[(both.min(1) < UNILATERAL_BELOW_DB) & (both.max(1) >= UNILATERAL_FROM_DB)] = len(classes)
        classes.append("unilateral")
        remarks.append("The limit of 35 dB HL for 'unilateral' is recalled, and not verified.")
    return replace(grades, classes=classes, codes=codes, remarks=remarks, grades=ordered)


def verified_profiles(
    thresholds: Mapping[str, Mapping[float, float]],
    unheard: Collection[tuple[str, float]] = (),
    at_floor: Collection[tuple[str, float]] = (),
) -> list[tuple[str, str]]:
    """Rows of (framework, profile) for one listener's report.

    `thresholds` is like {"right": {500: 20, ...}, "left": {...}}, in dB HL, with infinity for no response.
    `unheard` lists the (ear, frequency) whose level drew no response, and so is a lower bound.
    `at_floor` lists those that were heard at the lowest level, which is an upper bound.
    """
    audiogram = Audiograms.of_one(thresholds, unheard=unheard).with_floors(at_floor)
    if not audiogram.frequencies_hz.size:
        return []
    better, both = PossibleEars(audiogram, "better"), PossibleEars(audiogram, "both")
    whose = "better" if len(both.ears) > 1 else better.ears.names[0]
    grade = better.assign(lambda ears: extend_who(our_rules()["who"].assign(ears), ears, False, False))
    rows = [(f"WHO grade, {whose} ear", grade.profiles[0])]
    shapes = zip(both.ears.names, both.assign(bisgaard).profiles, strict=True)
    return rows + [(f"Bisgaard standard audiogram, {ear} ear", shape) for ear, shape in shapes]
