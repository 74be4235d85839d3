"""The preflight keeps its verdicts, and only for the same study in the same booth."""

import msgspec

from calibration import Calibration, Gate
from runner.study.files import load_study
from runner.visit.preflight import is_too_loud


def test_a_verdict_is_kept_for_one_study_calibration_and_cap(monkeypatch):
    study, booth = load_study("binaural-paper"), Calibration(device="x", full_scale_sine_db_spl=101.5)
    trial = study.conditions[0], study.levels.lowest
    assert not is_too_loud(study, Gate(booth), *trial)
    assert is_too_loud(study, Gate(booth, 40), *trial)
    assert is_too_loud(study, Gate(msgspec.structs.replace(booth, full_scale_sine_db_spl=60)), *trial)
    assert is_too_loud(msgspec.structs.replace(study, cap_db_spl=40), Gate(booth), *trial)
    assert is_too_loud(study, Gate(booth), study.conditions[0], 60)

    monkeypatch.setattr(Gate, "admit", None)
    assert not is_too_loud(load_study("binaural-paper"), Gate(booth), *trial)
