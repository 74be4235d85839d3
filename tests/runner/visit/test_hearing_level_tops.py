"""In dB HL each condition has its own highest level, and every procedure keeps to it."""

import pytest

import hearsteer
from calibration import Calibration, CalibrationError, Gate, shipped_thresholds
from runner.visit.preflight import fit_to_booth

BOOTH = Calibration(
    device="test", full_scale_sine_db_spl=110, thresholds=shipped_thresholds("TDH-39", "IEC 60318-3")
)
CAP_DB_SPL = 75.5
TOPS_DB_HL = {125: 30, 1000: 68}  # 0 dB HL is 45 and 7 dB SPL
STAIRCASE = {"kind": "staircase", "start_level": 50, "down": 2, "steps": [4], "measured_reversals": 4}
STEERED_THRESHOLD = {"kind": "steered-threshold", "start_level": 50, "trials_per_condition": 25}
MODEL = {
    "function": "logistic",
    "parameters": {
        "threshold": {"from": 0, "to": 90, "points": 19},
        "width": {"from": 5, "to": 20, "points": 3},
    },
}


def tones(procedure, **sections):
    return hearsteer.load_study(
        {
            "task": {"kind": "forced-choice", "intervals": 3, "interval_s": 0.2},
            "levels": {"from": 0, "to": 100, "step": 1, "unit": "dB HL"},
            "stimulus": {"function": "pure_tone", "settings": {"ear": "left"}},
            "conditions": [{"frequency_hz": list(TOPS_DB_HL)}],
            "procedure": procedure,
            **sections,
        }
    )


def measured(study, threshold_db_hl):
    """The run, and its highest level at each frequency."""
    run, highest = fit_to_booth(study, Gate(BOOTH, CAP_DB_SPL)).start(seed=1), {}
    for trial in run:
        hz = trial.condition["frequency_hz"]
        highest[hz] = max(highest.get(hz, 0), trial.level)
        run.record(correct=bool(trial.level > threshold_db_hl))
    return run, highest


@pytest.mark.parametrize("procedure", [STAIRCASE, STEERED_THRESHOLD])
def test_a_listener_who_hears_nothing_is_taken_to_each_top_and_no_further(procedure):
    run, highest = measured(tones(procedure), 200)
    assert highest == TOPS_DB_HL and run.stop_reason == "not reached"


def test_a_model_steers_no_further_either():
    run, highest = measured(tones({"kind": "steered", "blocks": 4, "block_trials": 10}, model=MODEL), 200)
    assert highest.items() <= TOPS_DB_HL.items() and run.stop_reason == "not reached"


def test_one_conditions_top_does_not_cost_another_its_threshold_also_in_an_export(tmp_path):
    run, _ = measured(tones(STAIRCASE), 55)
    low, high = (run.estimates()[f"threshold (frequency_hz {hz})"] for hz in TOPS_DB_HL)
    assert low.high == float("inf") and high.value == 56
    run, _ = measured(tones(STAIRCASE), 20)
    run.to_frame().to_csv(tmp_path / "trials.csv", index=False)
    fitted = hearsteer.fit(tmp_path / "trials.csv", tones(STAIRCASE)).estimates
    assert [fitted[f"threshold (frequency_hz {hz})"].value for hz in TOPS_DB_HL] == [20, 20]


def test_a_listed_level_over_a_top_is_refused_before_the_first_trial():
    with pytest.raises(CalibrationError, match=r"40 dB HL \(frequency_hz 125\)"):
        measured(tones({"kind": "constant", "levels": [20, 40]}), 0)
