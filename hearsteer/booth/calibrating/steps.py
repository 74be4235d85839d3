"""Measures the headphones, with a sound level meter or a microphone.

The gate needs a calibration, and there is none yet. So a very loud device is assumed, which makes the
first sound quiet, and each reading corrects that assumption by a limited step.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibration import RATE_HZ, Calibration, CalibrationError, Gate, Response, SafeSound
from calibration.probes import dense_frequencies, only, strongest_tone, tone_levels_db, tones, total_db
from hearsteer.booth.calibrating import weighting
from hearsteer.booth.calibrating.rig import EARS, EDGE_S, MicrophoneClips, Operator, Rig

LEVEL_DB_SPL = 70.0
LOUDEST_DEVICE_DB_SPL, WEAKEST_DEVICE_DB_SPL = 130.0, 85.0  # the sound lies 60 to 15 dB under full scale
MOST_STEP_DB = 20.0
LEAST_STEP_DB = 7.0  # between two meter readings; it changes their digits, so a slip is unlikely to repeat
AGREEMENT_DB = 1.0
MOST_METER_READINGS = 12  # for one ear and frequency
MICROPHONE_SHORTFALL_DB = 2.0
LEAST_RISE_DB = 3.0
LEAST_OVER_NOISE_DB = 25.0
LEAST_CALIBRATOR_SHARE = 0.95
METER_TONE_S = 20.0
MOST_BEND_DB = 2.0  # the third difference of neighbouring readings
RECORDING_S = 2.0 + 2 * EDGE_S
# Thirds of an octave, moved onto the audiometric frequencies where those are near.
METER_FREQUENCIES_HZ = (
    *(125, 160, 200, 250, 315, 400, 500, 630, 750, 1000),
    *(1250, 1500, 2000, 2500, 3000, 4000, 5000, 6000, 8000),
)
MICROPHONE_RANGE_HZ = (100, 10_000)
NOT_FOLLOWED = (
    "The readings did not follow the sound's level. Is the earphone that was asked for on the coupler? Is it "
    "plugged in, its amplifier on, and the room quiet?"
)


class Reading(NamedTuple):
    assumed_db_spl: float  # the full-scale level for which the sound was made
    heard_db_spl: float

    @property
    def full_scale_db_spl(self) -> float:
        return self.assumed_db_spl + self.heard_db_spl - LEVEL_DB_SPL

    @property
    def rise_db(self) -> float:
        """By how much the next sound may be louder."""
        return min(
            LEVEL_DB_SPL - self.heard_db_spl, MOST_STEP_DB, self.assumed_db_spl - WEAKEST_DEVICE_DB_SPL
        )

    def follows(self, earlier: "Reading") -> bool:
        step_db = earlier.assumed_db_spl - self.assumed_db_spl
        change_db = (self.heard_db_spl - earlier.heard_db_spl) * np.sign(step_db)
        return change_db >= min(LEAST_RISE_DB, abs(step_db) / 2)


def with_meter(rig: Rig, operator: Operator, frequencies_hz: Sequence[float] = ()) -> Response:
    """Without `frequencies_hz`, thirds of an octave, and sixths where the response ripples."""
    operator.tell(
        "Each tone comes at two levels or more. Type each reading; Enter alone plays the tone again."
    )

    def read(ear: int, frequency_hz: float, place: str, assumed_db_spl: float) -> Reading:
        sound = _admit(tones(frequency_hz, LEVEL_DB_SPL, METER_TONE_S, only(ear)), assumed_db_spl)
        while True:
            with rig.sounding(sound):
                heard = operator.read_meter(
                    f"{EARS[ear].capitalize()}, {frequency_hz:g} Hz ({place}): dB SPL"
                )
            if heard is not None:
                return Reading(assumed_db_spl, heard)

    prove_weighting(
        functools.partial(read, 0),
        operator,
        frequencies_hz or METER_FREQUENCIES_HZ,
        "LEFT earphone",
        "Put the LEFT earphone on the coupler.",
    )
    ears: list[dict[float, float]] = [{}, {}]

    def measure_ear(ear: int, wanted_hz: Sequence[float]) -> None:
        operator.prepare(f"Put the {EARS[ear].upper()} earphone on the coupler.")
        for count, frequency_hz in enumerate(wanted_hz, 1):
            start = max(*ears[ear].values(), WEAKEST_DEVICE_DB_SPL) if ears[ear] else LOUDEST_DEVICE_DB_SPL
            read_here = functools.partial(read, ear, frequency_hz, f"{count} of {len(wanted_hz)}")
            ears[ear][frequency_hz] = agreed(read_here, start, operator)

    for ear in (0, 1):
        measure_ear(ear, frequencies_hz or METER_FREQUENCIES_HZ)
    if not frequencies_hz and (between_hz := _where_it_bends(ears)):
        operator.tell(f"The response ripples, so {len(between_hz)} more frequencies are needed for each ear.")
        for ear in (1, 0):
            measure_ear(ear, between_hz)
    return _response(sorted(ears[0]), [[ear[hz] for hz in sorted(ear)] for ear in ears])


def prove_weighting(
    read: Callable[[float, str, float], Reading],
    operator: Operator,
    frequencies_hz: Sequence[float],
    source: str,
    placing: str,
    low_hz: float = weighting.LOW_HZ,
) -> None:
    """Refuses a meter that ends up on A, or on C where that matters. Only a high tone tells C from Z."""
    tones_hz = [low_hz]
    flat_from_hz, flat_to_hz = weighting.C_IS_FLAT_HZ
    if min(frequencies_hz) < flat_from_hz or max(frequencies_hz) > flat_to_hz:
        tones_hz.append(weighting.HIGH_HZ)

    operator.prepare(f"{placing} {weighting.TO_A}")
    start_db_spl, on_a = LOUDEST_DEVICE_DB_SPL, {}
    for hz in tones_hz:
        on_a[hz] = agreed(functools.partial(read, hz, "on A"), start_db_spl, operator)
        unweighted_db_spl = on_a[low_hz] - weighting.a_weighting_db(low_hz)
        start_db_spl = max(unweighted_db_spl, WEAKEST_DEVICE_DB_SPL)

    operator.prepare(f"Leave the {source} as it is. {weighting.TO_Z}")
    for hz in tones_hz:
        on_z = agreed(functools.partial(read, hz, "on Z"), start_db_spl, operator)
        if fault := weighting.weighting_fault(hz, on_a[hz], on_z):
            raise CalibrationError(
                f"Tones would play too loud, since {fault}. Calibrate again, and switch it when asked. "
                f"With a meter that has only A and C, take C for Z, and give --frequencies from "
                f"{flat_from_hz} to {flat_to_hz}."
            )


def agreed(read: Callable[[float], Reading], assumed_db_spl: float, operator: Operator) -> float:
    """The full-scale level, once two readings in a row at different levels agree on it.

    A slip of the finger, the room's noise and a dead earphone all make them differ.
    """
    earlier = latest = read(assumed_db_spl)
    for _ in range(MOST_METER_READINGS - 1):
        if latest is earlier or latest.follows(earlier):
            may_rise = latest.rise_db > 0 and latest.assumed_db_spl - LEAST_STEP_DB >= WEAKEST_DEVICE_DB_SPL
            assumed_db_spl -= max(latest.rise_db, LEAST_STEP_DB) if may_rise else -LEAST_STEP_DB
        else:
            assumed_db_spl = earlier.assumed_db_spl
        earlier, latest = latest, read(assumed_db_spl)
        if abs(latest.full_scale_db_spl - earlier.full_scale_db_spl) <= AGREEMENT_DB:
            return min(earlier, latest).full_scale_db_spl  # the louder tone's, which has less noise
        operator.tell(
            f"The tone changed by {earlier.assumed_db_spl - assumed_db_spl:+.1f} dB, but the reading by "
            f"{latest.heard_db_spl - earlier.heard_db_spl:+.1f}. A slip, noise, or no sound? Once more."
        )
    raise CalibrationError(NOT_FOLLOWED)


def _where_it_bends(ears: list[dict[float, float]]) -> list[float]:
    """The middles of the gaps near a sharp bend in either ear's readings, where a curve cannot be trusted."""
    hz = np.array(list(ears[0]))
    bends_db = np.abs(np.diff([list(ear.values()) for ear in ears], 3)).max(axis=0)
    doubtful = np.convolve(bends_db > MOST_BEND_DB, np.ones(3)) > 0
    doubtful[[0, -1]] |= doubtful.any()  # a spline is least sure at its ends
    return np.sqrt(hz[:-1] * hz[1:])[doubtful].round().tolist()


def refer_to_calibrator(rig: Rig, operator: Operator, calibrator_db_spl: float) -> float:
    """The dB SPL that gives a full-scale sine at the microphone's input."""
    operator.prepare(f"Put the calibrator on the microphone, and switch it on, at {calibrator_db_spl:g} dB.")
    return round(calibrator_db_spl - _calibrator_db(rig), 2)


def prove_calibrator(
    rig: Rig,
    operator: Operator,
    calibrator_db_spl: float,
    microphone_db_spl: float,
    ask: Callable[[str], float],
) -> None:
    """Refuses a calibrator that was not on the level typed. Its other level shows which it was on."""
    if operator.choose("Can the calibrator be switched to another level?", ["yes", "no"]) == "no":
        printed_db_spl = ask("How many dB SPL are printed on it?")
        if abs(printed_db_spl - calibrator_db_spl) > AGREEMENT_DB:
            raise CalibrationError(
                f"The calibrator gives {printed_db_spl:g} dB, and not {calibrator_db_spl:g}. Calibrate again."
            )
        return
    operator.prepare("Leave the calibrator on the microphone, and switch it to another level.")
    typed_step_db = ask("To how many dB SPL is it switched now?") - calibrator_db_spl
    try:
        step_db = microphone_db_spl + _calibrator_db(rig) - calibrator_db_spl
        agrees, change = abs(step_db - typed_step_db) <= AGREEMENT_DB, f"changed by {step_db:+.0f} dB"
    except MicrophoneClips:  # the input's gain may suit the lower level only
        agrees, change = typed_step_db > 0, "grew louder"
    if not agrees or abs(typed_step_db) < LEAST_RISE_DB:
        raise CalibrationError(
            f"The calibrator's tone {change}, and the levels that you typed by {typed_step_db:+.0f} dB. "
            f"So it may not have been on {calibrator_db_spl:g} dB at first, and sounds could play too loud. "
            "Look at its switch, and calibrate again."
        )


def _calibrator_db(rig: Rig) -> float:
    level_db, share = strongest_tone(rig.hear(silence()))
    if share < LEAST_CALIBRATOR_SHARE:
        raise CalibrationError(
            "The microphone hears no steady tone. Is the calibrator on, and are input and channel right?"
        )
    return level_db


def with_microphone(
    rig: Rig, operator: Operator, microphone_db_spl: float, low_hz: float, high_hz: float
) -> Response:
    """All frequencies sound at once, 24 to the octave."""
    frequencies_hz = dense_frequencies(low_hz, high_hz)
    share_db = 10 * np.log10(len(frequencies_hz))

    def measure_ear(ear: int) -> NDArray:
        sound_pa = tones(frequencies_hz, LEVEL_DB_SPL, RECORDING_S, only(ear))
        noise = levels = microphone_db_spl + tone_levels_db(rig.hear(silence()), frequencies_hz)

        def read(assumed_db_spl: float) -> Reading:
            nonlocal levels
            recording = rig.hear(_admit(sound_pa, assumed_db_spl))
            levels = microphone_db_spl + tone_levels_db(recording, frequencies_hz)
            operator.tell(f"The {EARS[ear]} earphone plays {max(total_db(levels), 0):.0f} dB SPL.")
            return Reading(assumed_db_spl, total_db(levels))

        assumed = _approach(read).assumed_db_spl
        if (over := levels - noise).min() < LEAST_OVER_NOISE_DB:
            raise CalibrationError(
                f"At {frequencies_hz[over.argmin()]:.0f} Hz the {EARS[ear]} earphone is only "
                f"{over.min():.0f} dB over the noise. Close the booth, or narrow --frequencies."
            )
        return assumed + levels + share_db - LEVEL_DB_SPL

    ears = []
    for ear in range(2):
        operator.prepare(f"Put the microphone in the coupler, and the {EARS[ear].upper()} earphone on it.")
        ears.append(measure_ear(ear).tolist())
    return _response(frequencies_hz.tolist(), ears)


def silence() -> SafeSound:
    return _admit(np.zeros((round(RECORDING_S * RATE_HZ), 2)), LOUDEST_DEVICE_DB_SPL)


def _approach(read: Callable[[float], Reading]) -> Reading:
    """Raises the sound until it is loud enough."""
    latest = read(LOUDEST_DEVICE_DB_SPL)
    while latest.rise_db > MICROPHONE_SHORTFALL_DB:
        earlier, latest = latest, read(latest.assumed_db_spl - latest.rise_db)
        if not latest.follows(earlier):
            raise CalibrationError(NOT_FOLLOWED)
    return latest


def _admit(sound_pa: NDArray, assumed_db_spl: float) -> SafeSound:
    return Gate(Calibration(device="assumed", full_scale_sine_db_spl=assumed_db_spl)).admit(sound_pa)


def _response(frequencies_hz: Sequence[float], ears: Sequence[Sequence[float]]) -> Response:
    left, right = (tuple(round(level, 2) for level in ear) for ear in ears)
    try:
        return Response(
            frequencies_hz=tuple(map(float, frequencies_hz)), left_db_spl=left, right_db_spl=right
        )
    except ValueError as error:
        raise CalibrationError(f"These readings cannot be right: {error}. Calibrate again.") from None
