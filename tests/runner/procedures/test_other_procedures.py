"""Practice, constant stimuli, steering without a model, and catch trials."""

import math
from collections import Counter

import numpy as np
import pytest

from runner.errors import InputError
from runner.study.files import load_study
from tests.runner.answering import right_or_wrong

STEERED = '[procedure]\nkind = "steered-threshold"\nstart_level = 0\n'


def run(procedure, is_correct):
    trials = []
    while trial := procedure.next():
        assert procedure.next() == trial
        trials.append(trial)
        procedure.record(is_correct(trial))
    return trials


def test_practice_passes_each_condition_in_turn_and_counts_nothing():
    procedure = load_study("binaural-practice").start()
    trials = run(procedure, lambda trial: trial.number not in (2, 3))
    assert [trial.condition["tone_ipd_deg"] for trial in trials] == [0] * 12 + [180] * 9
    assert not any(trial.counted for trial in trials)
    assert (procedure.stop_reason, procedure.estimates()) == ("passed", {})
    with pytest.raises(InputError, match="has ended"):
        procedure.record(True)


def test_practice_gives_up():
    procedure = load_study("binaural-practice").start()
    assert len(run(procedure, lambda trial: trial.number % 2)) == 40
    assert procedure.stop_reason == "not passed"


@pytest.mark.parametrize(("interleaved", "blocks"), [("false", 2), ("true", 60)])
def test_constant_stimuli_are_balanced_shuffled_and_fitted(study_file, interleaved, blocks):
    levels = list(range(-36, -3, 4))
    text = f'[procedure]\nkind = "constant"\nlevels = {levels}\nrepeats = 60\ninterleaved = {interleaved}'
    study = load_study(study_file(text, "tone-in-noise"))
    listener, procedure = study.simulated_listener(2), study.start(1)
    trials = run(procedure, right_or_wrong(listener))
    counts = Counter((trial.condition["tone_ipd_deg"], trial.level) for trial in trials)
    assert counts == {(phase, level): 60 for phase in (0, 180) for level in levels}
    assert len({trial.block for trial in trials}) == blocks
    assert [trial.level for trial in trials[:9]] != [trial.level for trial in trials[18:27]]
    estimates = procedure.estimates()
    for name, truth in listener.truth.items():
        assert estimates[name].value == pytest.approx(truth, abs=1.2)
        width = estimates[name.replace("threshold", "width")]
        assert 0 < width.low < 9.75 < width.high < 25


def test_one_constant_level_gives_a_proportion_and_no_threshold(study_file):
    procedure = load_study(study_file("[procedure]\nlevels = [60]\nrepeats = 20", "sound-files")).start()
    run(procedure, lambda trial: trial.number > 5)
    ((name, found),) = procedure.estimates().items()
    assert name == "proportion_correct"
    assert (found.value, found.low, found.high) == pytest.approx((0.75, 0.5313, 0.8881), abs=1e-4)


def test_steering_gives_each_condition_its_own_threshold(study_file):
    study, errors, covered = load_study(study_file(STEERED, "tone-in-noise")), [], 0
    for index in range(15):
        listener, procedure = study.simulated_listener(1, index), study.start(index)
        trials = run(procedure, right_or_wrong(listener))
        assert [(trial.level, trial.counted) for trial in trials[50:52]] == [(0, False)] * 2
        for name, found in procedure.estimates().items():
            errors.append(found.value - listener.truth[name])
            covered += found.low <= listener.truth[name] <= found.high
    assert len(errors) == 30 and np.sqrt(np.mean(np.square(errors))) < 1.3 and covered >= 26


def test_steering_gives_a_bound_and_leaves_the_top_when_nothing_is_heard(study_file):
    procedure = load_study(study_file(STEERED, "tone-in-noise")).start()
    levels = [trial.level for trial in run(procedure, lambda _: False)]
    assert levels.count(15) == 10 and procedure.stop_reason == "not reached"
    assert all(found.high == math.inf and found.low > 0 for found in procedure.estimates().values())


@pytest.mark.parametrize("procedure", [STEERED, "[procedure]\ndown = 1\n"])
def test_catch_trials_count_false_alarms_and_move_no_level(study_file, procedure):
    def start(share):
        text = f'[task]\nkind = "yes-no"\ncatch_share = {share}\n{procedure}'
        return load_study(study_file(text, "tone-in-noise")).start(seed=1)

    def is_correct(trial):
        return trial.number % 4 > 0 if trial.catch else trial.level > -20

    mixed, plain = start(0.5), start(0)
    trials = run(mixed, is_correct)
    catches = [trial for trial in trials if trial.catch]
    assert [trial.number for trial in trials] == list(range(1, len(trials) + 1))
    assert 0.4 < len(catches) / len(trials) < 0.6 and not any(trial.counted for trial in catches)
    assert [trial.level for trial in trials if not trial.catch] == [
        trial.level for trial in run(plain, is_correct)
    ]
    estimates = mixed.estimates()
    rate = estimates.pop("false_alarm_rate")
    assert rate.low < rate.value == np.mean([trial.number % 4 == 0 for trial in catches]) < rate.high
    thresholds = [estimates[name].value for name in plain.estimates()]
    assert thresholds == pytest.approx([found.value for found in plain.estimates().values()], abs=0.2)
    assert thresholds == pytest.approx([-20, -20], abs=1.5)


def test_steered_trials_do_not_leave_room_for_a_flat_curve():
    settings = {"kind": "steered-threshold", "start_level": 0, "trials_per_condition": 40}
    study = load_study({"extends": "tone-in-noise", "procedure": settings})
    run, listener = study.start(), study.simulated_listener(1)
    while trial := run.next():
        run.record(listener.respond(trial).correct)
    for curve in run.fit().curves:
        widths = curve.posterior.model.parameters["width"].value(curve.posterior.draws.steps[1])
        assert widths.max() <= 2.001 * (study.levels.highest - study.levels.lowest)


def test_steered_intervals_are_as_wide_as_a_shallow_listener_needs():
    """Where d' is proportional to the level, 48 trials at its best point leave an SD of about 23 %."""
    settings = {"kind": "steered-threshold", "start_level": 400}
    study, rng = (
        load_study({"extends": "itd-discrimination", "procedure": settings}),
        np.random.default_rng(0),
    )

    def is_correct(trial):
        return bool(rng.normal() + 1.116 * trial.level / 40 > rng.normal(size=2).max())

    found = []
    for seed in range(60):
        run(procedure := study.start(seed), is_correct)
        found += procedure.estimates().values()
    # One that claims twice the precision that there is should be rare.
    assert np.mean([math.log(item.high / item.low) < 1.96 * 0.23 for item in found if item.low > 0]) < 0.05
