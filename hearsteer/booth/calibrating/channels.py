"""Adds a named channel to a calibration: a trigger, a bone vibrator, or another source of sound."""

import contextlib
import functools
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from calibration import Calibration, CalibrationError, Gate, SafeSound
from calibration.channels import BONE, DEFAULT_CHANNEL_CAP_DB_SPL, REFERENCE_FORCE_DB, TRIGGER, Channel
from calibration.probes import tones
from hearsteer.booth.calibrating.rig import Operator, Rig
from hearsteer.booth.calibrating.steps import (
    LEVEL_DB_SPL,
    LOUDEST_DEVICE_DB_SPL,
    METER_FREQUENCIES_HZ,
    METER_TONE_S,
    Reading,
    agreed,
    prove_weighting,
)
from hearsteer.booth.calibrating.weighting import LOW_HZ

BONE_LEVEL_DB_HL = 35.0  # where a vibrator is measured; it distorts soon above that at 250 Hz
UNCHANGED_DB = 2.0


def with_channel(calibration: Calibration, name: str, channel: Channel) -> Calibration:
    """A channel of that name is replaced."""
    try:
        return replace(calibration, channels=(calibration.channels or {}) | {name: channel})
    except ValueError as error:
        raise CalibrationError(f"That channel cannot be added: {error}.") from None


def with_kept_channels(new: Calibration, earlier: Calibration) -> Calibration:
    """Those that still hold once the earphones have been calibrated again.

    A channel's levels hold only while the mixer is the same, and the earphones show that no knob has moved.
    """
    is_same_path = False
    with contextlib.suppress(CalibrationError):  # one of them may not cover 1 kHz
        is_same_path = new.hardware == earlier.hardware and all(
            abs(new.full_scale_db_spl(1000, ear) - earlier.full_scale_db_spl(1000, ear)) <= UNCHANGED_DB
            for ear in (0, 1)
        )
    channels = (earlier.channels or {}) if new.device == earlier.device else {}
    kept = {name: channel for name, channel in channels.items() if is_same_path or name == TRIGGER}
    return replace(new, channels=kept or None)


def unmeasured_channel(
    calibration: Calibration,
    name: str,
    output: int,
    frequencies_hz: Sequence[float],
    cap_db_spl: float | None,
) -> Channel:
    """All but its levels. Calibrating it again never raises its cap by itself."""
    hz = tuple(map(float, frequencies_hz or (REFERENCE_FORCE_DB if name == BONE else METER_FREQUENCIES_HZ)))
    if name == BONE and not set(hz) <= REFERENCE_FORCE_DB.keys():
        known = ", ".join(map(str, REFERENCE_FORCE_DB))
        raise CalibrationError(
            f"A vibrator has reference force levels only at {known} Hz. Choose among those."
        )
    if name == BONE:
        calibration.hl_to_spl(0, 1000)  # refuses one without the earphone's thresholds, which it needs
    if cap_db_spl is None:
        earlier = (calibration.channels or {}).get(name)
        caps = (DEFAULT_CHANNEL_CAP_DB_SPL, earlier.cap_db_spl if earlier else None)
        cap_db_spl = min(cap for cap in caps if cap is not None)
    return Channel(
        output=output,
        frequencies_hz=hz,
        full_scale_db=(LOUDEST_DEVICE_DB_SPL,) * len(hz),
        reference_db=tuple(REFERENCE_FORCE_DB[int(item)] for item in hz) if name == BONE else (),
        cap_db_spl=cap_db_spl,
    )


def prepare_meter(operator: Operator, channel: Channel) -> str:
    """Returns the unit of the readings."""
    operator.prepare(f"{_placing(channel)} Set the meter to Z (flat) weighting.")
    return _explain_unit(operator, channel)


def measure_channel(rig: Rig, operator: Operator, channel: Channel) -> Channel:
    """With a meter whose weighting is proved, from far under full scale upwards, as for an earphone."""
    operator.tell("Nobody may wear the headphones. Each tone comes at two levels or more.")
    unit = _explain_unit(operator, channel)

    def offset_db(frequency_hz: float) -> float:
        if not channel.reference_db:
            return 0.0
        return REFERENCE_FORCE_DB[int(frequency_hz)] + BONE_LEVEL_DB_HL - LEVEL_DB_SPL

    def read(frequency_hz: float, place: str, assumed_db_spl: float) -> Reading:
        sound = _tone(channel.output, frequency_hz, assumed_db_spl)
        while True:
            with rig.sounding(sound):
                heard = operator.read_meter(f"Output {channel.output}, {frequency_hz:g} Hz ({place}): {unit}")
            if heard is not None:
                return Reading(assumed_db_spl, heard - offset_db(frequency_hz))

    source, low_hz = ("vibrator", min(REFERENCE_FORCE_DB)) if channel.reference_db else ("source", LOW_HZ)
    prove_weighting(read, operator, channel.frequencies_hz, source, _placing(channel), low_hz)
    levels = []
    for count, hz in enumerate(channel.frequencies_hz, 1):
        read_here = functools.partial(read, hz, f"{count} of {len(channel.frequencies_hz)}")
        levels.append(round(offset_db(hz) + agreed(read_here, LOUDEST_DEVICE_DB_SPL, operator), 2))
    return replace(channel, full_scale_db=tuple(levels))


def _placing(channel: Channel) -> str:
    if channel.reference_db:
        return "Put the vibrator on the artificial mastoid."
    return "Put the meter where the listener's ear will be."


def _explain_unit(operator: Operator, channel: Channel) -> str:
    if not channel.reference_db:
        return "dB SPL"
    operator.tell("Type force levels: the meter's reading plus the mastoid's correction from its data sheet.")
    return "dB re 1 µN"


def _tone(output: int, frequency_hz: float, assumed_db_spl: float) -> SafeSound:
    flat = Channel(
        output=output,
        frequencies_hz=(20, 20_000),
        full_scale_db=(assumed_db_spl,) * 2,
        cap_db_spl=LEVEL_DB_SPL + 1,
    )
    gate = Gate(Calibration(device="assumed", full_scale_sine_db_spl=assumed_db_spl, channels={"new": flat}))
    tone = tones(frequency_hz, LEVEL_DB_SPL, METER_TONE_S)
    return gate.admit(np.zeros_like(tone), channels={"new": tone[:, 0]})
