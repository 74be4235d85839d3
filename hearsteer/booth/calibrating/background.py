"""Measures the room's noise and the device's hiss with the microphone."""

import numpy as np
from numpy.typing import NDArray

from calibration import Calibration
from calibration.checks import Item, verdict
from calibration.noise import BANDS_HZ, QUIETEST_DB_SPL, Noise, band_levels_db, room_excess_db
from hearsteer.booth.calibrating.rig import EARS, Operator, Rig
from hearsteer.booth.calibrating.steps import silence

RECORDINGS = 3  # their median leaves out one cough or door
LEAST_HISS_RISE_DB = 3.0  # less is within what two recordings of the same noise differ by
MOST_ROOM_RISE_DB = 3.0
LOWEST_TONE_HZ = 125


def measure_noise(rig: Rig, operator: Operator, microphone_db_spl: float) -> Noise:
    """The hiss is what goes away when the headphones are unplugged. The rest is the microphone's own."""
    plugged = []
    for ear in reversed(EARS):
        operator.prepare(f"Now the hiss. Put the {ear.upper()} earphone on the coupler, and keep quiet.")
        plugged.append(_bands_db_spl(rig, microphone_db_spl))
    operator.prepare("Unplug the headphones, and leave the LEFT earphone on the coupler.")
    unplugged = _bands_db_spl(rig, microphone_db_spl)
    operator.prepare("Plug the headphones in again.")

    louder = np.max(plugged, axis=0)
    heard = louder > unplugged + LEAST_HISS_RISE_DB
    hiss = np.full(len(BANDS_HZ), QUIETEST_DB_SPL)
    hiss[heard] = 10 * np.log10(10 ** (louder[heard] / 10) - 10 ** (unplugged[heard] / 10))
    room = _room_db_spl(rig, operator, microphone_db_spl)
    return Noise(room_db_spl=_stored(room), hiss_db_spl=_stored(hiss))


def check_noise(rig: Rig, operator: Operator, calibration: Calibration) -> Item:
    """Fails if the room masks thresholds that the calibration lets an audiogram report."""
    assert calibration.microphone and calibration.thresholds
    earphone = calibration.thresholds.earphone
    room = _room_db_spl(rig, operator, calibration.microphone.full_scale_sine_db_spl)
    excess_db = room_excess_db(room, earphone, LOWEST_TONE_HZ)
    # Noise that was there at the calibration already bars the studies that it would mask.
    allowed_db = np.zeros(len(excess_db))
    if calibration.noise:
        known_db = room_excess_db(calibration.noise.room_db_spl, earphone, LOWEST_TONE_HZ)
        allowed_db = np.maximum(known_db + MOST_ROOM_RISE_DB, 0)
    worst = int((excess_db - allowed_db).argmax())
    passed = excess_db[worst] <= allowed_db[worst]
    side = "over" if excess_db[worst] > 0 else "under"
    detail = f"the room is {abs(excess_db[worst]):.0f} dB {side} its limit near {BANDS_HZ[worst]:.0f} Hz"
    if not passed:
        detail += "; make it quieter, or calibrate again to record it"
    return verdict("noise", passed, detail)


def _room_db_spl(rig: Rig, operator: Operator, microphone_db_spl: float) -> NDArray:
    operator.prepare(
        "Put the bare microphone where the listener's head will be. Close the booth, and leave the "
        "ventilation as in a test."
    )
    return _bands_db_spl(rig, microphone_db_spl)


def _bands_db_spl(rig: Rig, microphone_db_spl: float) -> NDArray:
    levels_db = [band_levels_db(rig.hear(silence())) for _ in range(RECORDINGS)]
    return microphone_db_spl + np.median(levels_db, axis=0)


def _stored(levels_db_spl: NDArray) -> tuple[float, ...]:
    return tuple(np.maximum(levels_db_spl, QUIETEST_DB_SPL).round(1).tolist())
