"""Before anyone listens: fit a study to a booth, or refuse it."""

import bisect
import logging

import msgspec

from calibration import RATE_HZ, CalibrationError, Gate, TooLoud
from runner.errors import InputError
from runner.study import HearingLevel, Study
from runner.trial import Condition, describe

logger = logging.getLogger("hearsteer")

# Settings that say where in the spectrum a stimulus lies. A weak tone hardly shows in its energy.
FREQUENCY_SETTINGS = ("frequency_hz", "centre_hz", "carrier_hz", "tone_hz")


def fit_to_booth(study: Study, gate: Gate) -> Study:
    """The study as it will run, with what dB HL means here, and with no level over the listener's cap.

    Its procedure then meets the cap as it meets the top of its levels, and reports "not reached".
    """
    try:
        for condition in study.conditions:
            for name, value in (study.stimulus.settings | condition).items():
                if name in FREQUENCY_SETTINGS and isinstance(value, int | float):
                    gate.calibration.check_frequency(value)
        study = _with_hearing_levels(study, gate) if study.in_db_hl else _under_cap(study, gate)
        for condition in study.conditions:
            for level in (study.highest_level(condition), study.levels.lowest):
                _check_playable(study, gate, condition, level)
    except CalibrationError as error:
        raise type(error)(f"'{study.name}' cannot be played in this booth. {error}") from None
    return study


def highest_playable(study: Study, gate: Gate, condition: Condition) -> float:
    """The highest of the study's levels that passes the gate. Refuses a study that has none."""
    levels = study.levels.values().tolist()

    def too_loud(level: float) -> bool:
        try:
            gate.admit(study.present(study.example_trial(condition, level), 0).sound_pa, study.cap_db_spl)
        except TooLoud:
            return True
        return False

    if not too_loud(levels[-1]):
        return levels[-1]
    _check_playable(study, gate, condition, levels[1])
    return levels[bisect.bisect_left(levels, True, lo=2, key=too_loud) - 1]


def _with_hearing_levels(study: Study, gate: Gate) -> Study:
    zeros = [
        gate.calibration.hl_to_spl(0, float((study.stimulus.settings | condition)["frequency_hz"]))
        for condition in study.conditions
    ]

    def reaching(highest: list[float]) -> Study:
        levels = (HearingLevel(zero_db_spl=a, highest=b) for a, b in zip(zeros, highest, strict=True))
        return msgspec.structs.replace(study, hearing_levels=tuple(levels))

    unlimited = reaching([study.levels.highest] * len(zeros))
    return reaching([highest_playable(unlimited, gate, condition) for condition in study.conditions])


def _under_cap(study: Study, gate: Gate) -> Study:
    cap_db_spl = gate.cap_for(study.cap_db_spl)
    if cap_db_spl == gate.calibration.cap_db_spl:
        return study  # a study that does not fit the booth itself is refused, not changed
    highest = min(highest_playable(study, gate, condition) for condition in study.conditions)
    if highest == study.levels.highest:
        return study
    limit = f"Under the cap of {cap_db_spl:g} dB SPL, levels end at {highest:g} {study.levels.unit}"
    study = msgspec.structs.replace(study, levels=msgspec.structs.replace(study.levels, highest=highest))
    try:
        study.procedure.check(study)
    except InputError as error:
        raise TooLoud(f"{limit}, and so {error}") from None
    logger.warning(f"{limit} in '{study.name}'.")
    return study


def _check_playable(study: Study, gate: Gate, condition: Condition, level: float) -> None:
    presentation = study.present(study.example_trial(condition, level), seed=0)
    sound = presentation.sound_pa
    intervals = [sound[round(a * RATE_HZ) : round(b * RATE_HZ)] for a, b in presentation.intervals_s]
    try:
        gate.admit(sound, study.cap_db_spl)
        for interval in intervals or [sound]:
            gate.check_faithful(interval)
    except CalibrationError as error:
        raise type(error)(f"At {level:g} {study.levels.unit} ({describe(condition)}): {error}") from None
