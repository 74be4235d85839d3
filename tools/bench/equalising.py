"""Level through simulated headphones with ±10 dB of ripple, after calibration."""

from collections.abc import Iterator

import numpy as np

from calibration import Calibration, Gate
from hearsteer.upkeep.calibrating import METER_FREQUENCIES_HZ
from runner.study_files import load_study
from tools.findings import Finding, median_s
from tools.headphone import Headphone

HEADPHONES = 4
ANYWHERE_HZ = np.geomspace(125, 8000, 53)  # on none of the grids that are measured


def measure() -> Iterator[Finding]:
    def worst(what: str, cycles: float, meter: bool, at_hz: object, target: bool = True) -> Finding:
        errors = []
        for seed in range(100, 100 + HEADPHONES):
            headphone = Headphone(seed, cycles_per_octave=cycles)
            calibration = headphone.calibrate(METER_FREQUENCIES_HZ if meter else None)
            errors.append(np.abs(headphone.errors_db(calibration, np.asarray(at_hz))).max())
        name, error = f"{what}, up to {cycles:g} ripples an octave", max(errors)
        return Finding(name, f"{error:.2f} dB", *(("0.5 dB", error <= 0.5) if target else ("", None)))

    yield worst("Microphone, any frequency", 1, False, ANYWHERE_HZ)
    yield worst("Microphone, any frequency", 2, False, ANYWHERE_HZ)
    yield worst("Meter, at its 19 frequencies", 1, True, METER_FREQUENCIES_HZ)
    yield worst("Meter, between them", 0.3, True, ANYWHERE_HZ, target=False)
    yield worst("Meter, between them", 1, True, ANYWHERE_HZ, target=False)

    study = load_study("binaural-paper")
    sound = study.present(study.example_trial(study.conditions[0], 0), seed=0).sound_pa
    flat, equalising = Gate(Calibration(device="", full_scale_sine_db_spl=105)), Gate(Headphone().calibrate())
    times_ms = [1000 * median_s(lambda gate=gate: gate.admit(sound), 21) for gate in (flat, equalising)]  # type: ignore[misc]
    yield Finding("The gate on a 3 s trial", f"{times_ms[0]:.1f} ms flat, {times_ms[1]:.1f} ms equalised")
