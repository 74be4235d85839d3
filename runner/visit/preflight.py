"""Before anyone listens: fit a study to a booth, or refuse it."""

import bisect
import contextlib
import functools
import logging
import math
import re
from collections.abc import Iterator
from typing import cast

import msgspec

from calibration import RATE_HZ, Calibration, CalibrationError, Gate, TooLoud
from calibration.channels import TRIGGER
from calibration.gate import quietest_tone_db_spl
from calibration.noise import hiss_floor_db_hl, room_floor_db_hl
from runner.audiogram import CLINICAL_STEP_DB
from runner.errors import InputError
from runner.plugins import is_built_in
from runner.stimuli import LEVEL_UNITS
from runner.study.audibility import suited
from runner.study.design import Design, HearingLevel
from runner.study.relative import FREQUENCY_SETTINGS
from runner.study.study import Study
from runner.tasks.base import Presentation
from runner.trial import Condition, describe
from runner.visit.background import Loop, admitted_loop

logger = logging.getLogger("hearsteer")


def fit_to_booth(study: Study, gate: Gate) -> Study:
    """The study as it will run, with what dB HL means here, and with no level over the listener's cap.

    Its procedure then meets the cap as it meets the top of its levels, and reports "not reached".
    """
    _check_unit(study)
    with _naming(study):
        _check_frequencies(study, gate.calibration)
        if study.relative_to and not study.resolved:
            return study  # its levels are known only as it begins, and it is fitted then
        study = suited(study, gate.calibration, lambda tried, level: _all_fit(tried, gate, level))
        resolved = study.procedure.resolve(study, lambda tried, *trial: is_too_loud(tried, gate, *trial))
        study = cast(Study, resolved)
        if study.in_db_hl:
            _check_lowest_hearing_level(study, gate.calibration)
            study = _with_hearing_levels(study, gate)
        else:
            study = _under_cap(study, gate)
        procedure = study.procedure.fit_to_booth(study, functools.partial(is_too_loud, study, gate))
        if procedure is not study.procedure:
            study = msgspec.structs.replace(study, procedure=procedure)
        for condition in study.conditions:
            for level in (study.highest_level(condition), study.levels.lowest):
                _check_playable(study, gate, condition, level)
            for level in study.procedure.fixed_levels:
                if level > study.highest_level(condition):  # in dB HL, each condition has its own top
                    _check_playable(study, gate, condition, level)
    return study


def check_fits(study: Study, calibration: Calibration, cap_db_spl: float | None = None) -> None:
    """Refuse, in a fraction of a second, a study that is too quiet for a booth or outside its frequencies.

    It makes at most one sound. `fit_to_booth` has the last word. `cap_db_spl` is the listener's own.

    Raises
    ------
    CalibrationError
        With the study's name, the cause and the remedy.
    InputError
        If its stimulus takes the levels in another unit than the study says.
    """
    _check_unit(study)
    with _naming(study):
        _check_frequencies(study, calibration)
        if study.in_db_hl:
            _check_lowest_hearing_level(study, calibration)
        elif not (study.task.speech_material or study.relative_to):  # sentences take long to prepare
            _check_playable(study, Gate(calibration, cap_db_spl), study.conditions[0], study.levels.lowest)


def last_playable(study: Study, gate: Gate, condition: Condition, direction: int = 1) -> float:
    """The highest level that passes the gate, or the lowest if `direction` is -1. Refuses if none does."""
    levels = study.levels.values().tolist()[::direction]

    def too_loud(level: float) -> bool:
        return is_too_loud(study, gate, condition, level)

    if not too_loud(levels[-1]):
        return levels[-1]
    _check_playable(study, gate, condition, levels[1])
    first_loud = bisect.bisect_left(levels, True, lo=2, key=too_loud)
    next_level = levels[min(first_loud + 1, len(levels) - 1)]
    if not is_built_in(study.stimulus.function) and not too_loud(next_level):
        # A lone loud level is a fault of the lab's stimulus, and must not pass for the top of its range.
        _check_playable(study, gate, condition, levels[first_loud])
    return levels[first_loud - 1]


def is_too_loud(study: Design, gate: Gate, condition: Condition, level: float) -> bool:
    """Whether the gate refuses one fixed draw of that level's sound.

    A booth asks the same for each listener, so the answer is kept unless a lab's code or files could have
    changed meanwhile. It only shapes the study: what is played still passes the gate.
    """
    sources = [study.task.kind, *(plugin.reference for plugin in study.plugins)]
    verdicts: dict[tuple, bool] = {}
    trial = *condition.items(), level
    if all(map(is_built_in, sources)) and not (study.sounds or study.speech):
        booth = gate.calibration, gate.cap_db_spl, gate.dose_pa2s, gate.may_trigger
        verdicts = _verdicts(repr((study, booth)))
    if trial not in verdicts:
        try:
            _admit_example(study, gate, condition, level)
            verdicts[trial] = False
        except TooLoud:
            verdicts[trial] = True
    return verdicts[trial]


@functools.lru_cache(maxsize=64)
def _verdicts(study_in_booth: str) -> dict[tuple, bool]:
    return {}


def _all_fit(study: Study, gate: Gate, level: float) -> bool:
    return not any(is_too_loud(study, gate, condition, level) for condition in study.conditions)


def has_trigger(study: Study, calibration: Calibration) -> bool:
    """Whether it would send pulses in that booth: by its [trigger], or from its stimulus."""
    if TRIGGER not in (calibration.channels or {}):
        return False
    trials = (study.example_trial(condition, study.levels.highest) for condition in study.conditions)
    return any(TRIGGER in study.present(trial, seed=0).channels for trial in trials)


def describe_level(study: Study, condition: Condition, level: float) -> str:
    """As in "60 dB SPL (ear left)"."""
    return f"{level:g} {study.levels.unit} ({describe(condition)})"


@contextlib.contextmanager
def _naming(study: Study) -> Iterator[None]:
    try:
        yield
    except CalibrationError as error:
        raise type(error)(f"'{study.name}' cannot be played in this booth. {error}") from None


def _check_unit(study: Study) -> None:
    """A unit converts nothing, so a wrong one would play other levels than the results then name."""

    def plain(unit: str) -> str:
        return re.sub(r"[\s_()-]", "", unit.casefold()).replace("μ", "u")

    name, given = study.stimulus.function, study.levels.unit
    taken = next((unit for unit, names in LEVEL_UNITS.items() if name in names), None)
    # A plain "dB" and a lab's own words contradict nothing. Relative levels are converted.
    is_usual = plain(given) in map(plain, [*LEVEL_UNITS, "dB SL", "s", "Hz"])
    if taken and is_usual and plain(given) != plain(taken) and not study.levels.relative_to:
        raise InputError(
            f"'{study.name}' has levels.unit = \"{given}\", but '{name}' would play its levels as {taken}. "
            f"Give the levels in {taken}, with that unit, or use another stimulus."
        )


def _check_frequencies(study: Study, calibration: Calibration) -> None:
    for condition in study.conditions:
        for name, value in (study.stimulus.settings | condition).items():
            if name in FREQUENCY_SETTINGS and isinstance(value, int | float):
                calibration.check_frequency(value)


def _frequencies_hz(study: Study) -> list[float]:
    return [float((study.stimulus.settings | condition)["frequency_hz"]) for condition in study.conditions]


def _check_lowest_hearing_level(study: Study, calibration: Calibration) -> None:
    """Refuse a study whose quietest tones the device cannot resolve, or the noise would mask."""
    lowest = study.levels.lowest + min(map(study.level_zero, study.conditions))
    # The standard's limits for noise, like clinical practice, protect thresholds down to 0 dB HL.
    lowest_unmasked = max(lowest, 0)
    obstacles = []
    for hz in sorted(set(_frequencies_hz(study))):
        zero_db_spl = calibration.hl_to_spl(0, hz)
        floor = quietest_tone_db_spl(calibration, hz) - zero_db_spl
        if floor > lowest:
            cause = "are too quiet for the device's resolution"
            remedy = "Use a 24-bit device, or turn the amplifier down"
            obstacles.append((floor, hz, cause, remedy))
        if calibration.noise and calibration.thresholds:
            floor = room_floor_db_hl(calibration.noise, calibration.thresholds.earphone, hz)
            if floor > lowest_unmasked:
                obstacles.append((floor, hz, "are masked by the room's noise", "Make the room quieter"))
            floor = hiss_floor_db_hl(calibration.noise, zero_db_spl, hz)
            if floor > lowest_unmasked:
                obstacles.append((floor, hz, "are masked by the device's hiss", "Turn the amplifier down"))
    if obstacles:
        floor, hz, cause, remedy = max(obstacles, key=lambda obstacle: obstacle[0])
        usable = CLINICAL_STEP_DB * math.ceil(floor / CLINICAL_STEP_DB)
        raise CalibrationError(
            f"At {hz:g} Hz, tones under {floor:.0f} dB HL {cause}. {remedy}, and calibrate again. Or give "
            f"the study `levels.from = {usable}`: a lower threshold is then reported as at most that."
        )


def _with_hearing_levels(study: Study, gate: Gate) -> Study:
    zeros = [gate.calibration.hl_to_spl(0, hz) for hz in _frequencies_hz(study)]

    def reaching(highest: list[float]) -> Study:
        levels = (HearingLevel(zero_db_spl=a, highest=b) for a, b in zip(zeros, highest, strict=True))
        return msgspec.structs.replace(study, hearing_levels=tuple(levels))

    unlimited = reaching([study.levels.highest] * len(zeros))
    return reaching([last_playable(unlimited, gate, condition) for condition in study.conditions])


def _under_cap(study: Study, gate: Gate) -> Study:
    cap_db_spl = gate.cap_for(study.cap_db_spl)
    if cap_db_spl == gate.calibration.cap_db_spl and not (study.resolved or study.suited):
        return study  # a study that does not fit the booth itself is refused, not changed
    levels = study.levels
    # The lowest level is the loud one if it is an attenuation.
    if any(is_too_loud(study, gate, condition, levels.lowest) for condition in study.conditions):
        end = max(last_playable(study, gate, condition, -1) for condition in study.conditions)
        levels = msgspec.structs.replace(levels, lowest=end)
    else:
        end = min(last_playable(study, gate, condition) for condition in study.conditions)
        levels = msgspec.structs.replace(levels, highest=end)
    if levels == study.levels:
        return study
    limit = f"Under the cap of {cap_db_spl:g} dB SPL, levels end at {end:g} {levels.unit}"
    study = msgspec.structs.replace(study, levels=levels)
    study = msgspec.structs.replace(study, procedure=study.procedure.starting_within(study))
    try:
        study.procedure.check(study)
    except InputError as error:
        raise TooLoud(f"{limit}, and so {error}") from None
    logger.warning(f"{limit} in '{study.name}'.")
    return study


def _admit_example(
    study: Design, gate: Gate, condition: Condition, level: float
) -> tuple[Presentation, Loop | None]:
    trial = study.example_trial(condition, level)
    presentation, loop = study.present(trial, seed=0), admitted_loop(study, gate, trial)
    gate.admit(presentation.sound_pa, study.cap_db_spl, presentation.channels, loop.sound if loop else None)
    return presentation, loop


def _check_playable(study: Study, gate: Gate, condition: Condition, level: float) -> None:
    try:
        presentation, loop = _admit_example(study, gate, condition, level)
        spans = [slice(round(a * RATE_HZ), round(b * RATE_HZ)) for a, b in presentation.intervals_s]
        for span in spans or [slice(None)]:
            gate.check_faithful(presentation.sound_pa[span])
            for name, samples in presentation.channels.items():
                gate.check_faithful(samples[span], name)
        if loop:
            gate.check_faithful(loop.start_pa)
    except CalibrationError as error:
        raise type(error)(f"At {describe_level(study, condition, level)}: {error}") from None
