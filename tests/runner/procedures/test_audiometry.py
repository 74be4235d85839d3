import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from runner.audiogram import Absence
from runner.errors import InputError
from runner.simulation.listeners import AudiogramListener
from runner.study.estimator import Sitting
from runner.study.files import load_study
from tests.runner.answering import replay, right_or_wrong

STEERED, CLINIC = map(load_study, ("audiogram", "audiogram-hughson-westlake"))
both = pytest.mark.parametrize("study", [STEERED, CLINIC], ids=["steered", "clinic"])


def run(study, hears):
    procedure, trials = study.start(), []
    while trial := procedure.next():
        trials.append(trial)
        procedure.record(hears(trial))
    return procedure, trials


def unmasked(study):
    return replace(study, procedure=replace(study.procedure, masking=False))


def sharp(threshold):
    return lambda trial: trial.level >= threshold(trial.condition["ear"], trial.condition["frequency_hz"])


def test_hughson_westlake_goes_down_10_and_up_5_to_two_ascending_responses():
    procedure, trials = run(unmasked(CLINIC), sharp(lambda ear, frequency_hz: 12 if ear == "right" else 83))
    assert [trial.level for trial in trials if trial.block == 1] == [30, 20, 10, 15, 5, 10, 15]
    assert [trial.level for trial in trials if trial.block == 10] == [30, 50, 70, 80, 90, 80, 85, 75, 80, 85]
    assert [point.level_db_hl for point in procedure.fit().audiogram.points] == [15] * 9 + [85] * 9


@both
def test_no_response_is_a_bound_and_the_top_is_played_only_twice(study):
    procedure, trials = run(study, sharp(lambda ear, frequency_hz: 200 if frequency_hz == 8000 else 20))
    point, estimate = procedure.fit().audiogram.point("left", 8000), procedure.estimates()["left_8000_hz"]
    assert (point.no_response, point.level_db_hl, estimate.low, estimate.high) == (True, 110, 110, math.inf)
    assert [trial.level for trial in trials].count(110) == 4
    assert sum(point.no_response for point in procedure.fit().audiogram.points) == 2


@both
@pytest.mark.parametrize(("block", "absent_tones"), [(1, 8), (3, 20), (9, 80), (10, 20), (18, 400)])
def test_a_listener_who_leaves_for_a_while_is_not_taken_for_deaf(study, block, absent_tones):
    away = []

    def hears(trial):
        if trial.block >= block and len(away) < absent_tones:
            away.append(trial.level)
            return False
        return trial.level >= 20

    procedure, trials = run(study, hears)
    assert [point.level_db_hl for point in procedure.fit().audiogram.points] == pytest.approx(
        [20] * 18, abs=4
    )
    assert [trial.level for trial in trials].count(110) == 1
    assert procedure.stop_reason == "all frequencies done"
    assert procedure.fit().audiogram.absences == (Absence(**study.conditions[block - 1]),)


@both
@pytest.mark.parametrize(("truth", "highest"), [(15, 85), (15, 110), (50, 85), (78, 85)])
def test_no_absence_makes_a_hearing_frequency_deaf_or_a_deaf_one_hearing(study, truth, highest):
    conditions = {"ear": ["right", "left"], "frequency_hz": [1000, 4000]}
    study = replace(study, condition_sets=(conditions,), levels=replace(study.levels, highest=highest))
    present = sharp(lambda ear, frequency_hz: 200 if (ear, frequency_hz) == ("left", 1000) else truth)
    rng = np.random.RandomState(truth)
    for start in range(1, len(run(study, present)[1]) + 1):
        for length in (*rng.choice(range(1, 13), 5, replace=False), rng.randint(13, 40), 150):
            away = range(start, start + length)
            procedure, _ = run(study, lambda trial, away=away: trial.number not in away and present(trial))
            audiogram = procedure.procedure.audiogram()
            points = audiogram.points
            if length > 12 and not audiogram.reliable:  # gone before any threshold
                continue
            assert len(points) == 4, away
            for point in points:
                assert point.no_response == ((point.ear, point.frequency_hz) == ("left", 1000)), away
                assert point.no_response or abs(point.level_db_hl - truth) < 15, away


@both
def test_a_listener_who_never_returns_keeps_what_was_measured_and_can_go_on(study):
    procedure = study.start()
    for _ in range(500):
        procedure.record(procedure.next().block <= 4 and procedure.next().level >= 20)
    assert [point.level_db_hl for point in procedure.fit().audiogram.points] == pytest.approx([20] * 4, abs=4)
    assert procedure.stop_reason is None and procedure.next().level < 45


@both
def test_silence_throughout_is_no_proof_of_deafness(study):
    procedure, trials = run(study, lambda _: False)
    audiogram = procedure.fit().audiogram
    assert [(point.level_db_hl, point.no_response) for point in audiogram.points] == [(110, True)] * 18
    assert (
        not audiogram.reliable and procedure.stop_reason == "unreliable, with no threshold at any frequency"
    )
    assert [trial.level for trial in trials].count(110) == 18


@both
def test_a_dead_first_ear_is_confirmed_once_the_other_has_answered(study):
    procedure, _ = run(study, sharp(lambda ear, frequency_hz: 200 if ear == "right" else 20))
    assert [point.no_response for point in procedure.fit().audiogram.points] == [True] * 9 + [False] * 9
    assert not procedure.fit().audiogram.absences


@both
def test_a_severe_loss_gets_check_tones_too(study):
    study = replace(study, levels=replace(study.levels, highest=85))
    procedure, trials = run(study, sharp(lambda ear, frequency_hz: 200 if frequency_hz == 4000 else 78))
    assert [trial.level for trial in trials if not trial.counted] == [85] * 4
    assert sum(point.no_response for point in procedure.fit().audiogram.points) == 2


@both
def test_one_missed_check_tone_does_not_repeat_the_loudest_tones(study):
    checks = []

    def hears(trial):
        checks.extend([trial] * (not trial.counted))
        return trial.block != 6 and trial.level >= 20 if trial.counted else len(checks) % 2 == 0

    procedure, trials = run(study, hears)
    assert (
        procedure.fit().audiogram.point("right", 8000).no_response and not procedure.fit().audiogram.absences
    )
    assert (len(checks), [trial.level for trial in trials].count(110)) == (4, 2)


@both
def test_hearing_at_the_lowest_level_is_a_bound(study):
    procedure, _ = run(study, lambda _: True)
    assert {(point.level_db_hl, point.at_floor) for point in procedure.fit().audiogram.points} == {
        (-10, True)
    }
    assert procedure.estimates()["right_500_hz"].low == -math.inf


@both
def test_only_an_ear_that_may_hear_across_needs_masking(study):
    left = {4000: 60, 6000: 200, 2000: 40}
    procedure, _ = run(
        unmasked(study), sharp(lambda ear, frequency_hz: left.get(frequency_hz, 10) if ear == "left" else 10)
    )
    marked = [
        (point.ear, point.frequency_hz) for point in procedure.fit().audiogram.points if point.needs_masking
    ]
    assert marked == [("left", 4000), ("left", 6000)]
    assert procedure.stop_reason == "done, but needs masking"


@both
@given(st.integers(0, 2**32 - 1), st.floats(0, 1))
def test_any_answers_end_it_and_the_level_never_leaps(study, seed, share):
    rng = np.random.RandomState(seed)
    procedure, trials, searches = study.start(), [], {}
    while trial := procedure.next():
        trials.append(trial)
        searches[trial.number] = procedure.procedure._search(procedure.procedure._due)
        procedure.record(rng.uniform() < share)
    for (_, counted), run_of in itertools.groupby(trials, lambda item: (searches[item.number], item.counted)):
        first, *_ = stretch = list(run_of)
        levels = np.array([trial.level for trial in stretch])
        if not counted:  # check tones, at a frequency that has been measured
            for check in stretch[:2]:
                own = (trial for trial in trials[: first.number] if trial.condition == check.condition)
                before = max(trial.level for trial in own if trial.counted)
                assert check.level <= min(before + (10 if before > 60 else 20), 110)
            assert set(levels) == set(levels[:2]) and levels.max() <= first.level + 20
            continue
        loudest = np.maximum.accumulate(levels)[:-1]
        if "masker_db_hl" in first.condition:  # it goes on from the unmasked search
            before = max(level for level, _ in searches[first.number].unmasked.answers)
            assert levels[0] <= before + (10 if before > 60 else 20) and len(levels) <= 60
            assert all(trial.condition["masker_db_hl"] <= 98 for trial in stretch)
        else:
            assert levels[0] <= 70 and len(levels) <= 30
        assert -10 <= levels.min() <= levels.max() <= 110
        assert np.all(levels[1:] <= loudest + np.where(loudest > 60, 10, 20))
    assert all(found.low <= found.value <= found.high for found in procedure.estimates().values())


@pytest.mark.parametrize(
    "shape",
    [{4000: 45}, {1000: 45}, {2000: 55, 3000: 85, 4000: 95, 6000: 100, 8000: 100}, {125: 70, 250: 60}],
)
def test_steering_keeps_a_notch_and_a_steep_slope(shape):
    truth = np.array(
        [shape.get(item["frequency_hz"], 10) if item["ear"] == "left" else 10 for item in STEERED.conditions]
    )
    errors = []
    for seed in range(40):
        procedure, _ = run(
            STEERED, right_or_wrong(AudiogramListener(STEERED, 0.04, np.random.RandomState(seed), truth))
        )
        errors.append([point.level_db_hl for point in procedure.fit().audiogram.points] - truth)
    assert np.sqrt(np.mean(np.square(errors)[:, truth > 10])) < 4
    assert np.abs(np.mean(errors, axis=0)).max() < 2.5


def test_steering_needs_under_half_of_the_presentations():
    counts = [
        sum(len(run(study, right_or_wrong(study.simulated_listener(1, index)))[1]) for index in range(25))
        for study in (STEERED, CLINIC)
    ]
    assert counts[1] > 2 * counts[0]


@both
def test_replay_continues_with_the_same_trial(study):
    listener, live, replayed = study.simulated_listener(4), study.start(), study.start()
    for _ in range(40):
        trial = live.next()
        live.record(heard := listener.respond(trial).correct)
        replay(replayed, trial, heard)
    assert (replayed.next(), replayed.fit().audiogram) == (live.next(), live.fit().audiogram)


@both
def test_tones_under_another_highest_level_are_refused(study):
    limited = replace(study, levels=replace(study.levels, highest=85))
    procedure, _ = run(limited, sharp(lambda ear, frequency_hz: 200 if frequency_hz == 4000 else 20))
    assert procedure.fit().audiogram.point("right", 4000).no_response
    with pytest.raises(InputError, match="lower highest level"):
        study.estimator.fit([Sitting(study, procedure.trials)])


def test_frequencies_that_the_survey_lacks(study_file):
    text = '[[conditions]]\near = "left"\nfrequency_hz = [750, 1500, 1000, 12500, 16000]'
    procedure, _ = run(
        load_study(study_file(text, "audiogram")), sharp(lambda ear, frequency_hz: frequency_hz / 250)
    )
    assert [point.level_db_hl for point in procedure.fit().audiogram.points] == pytest.approx(
        [3, 6, 4, 50, 64], abs=4
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[task]\nkind = "yes-no"', "detection"),
        ('[[conditions]]\near = "both"\nfrequency_hz = 500', '"right" or "left"'),
        ("[task]\nwait_s = [1, 1]", "press in time without hearing"),
    ],
)
def test_unfit_audiograms_are_refused(study_file, text, message):
    with pytest.raises(InputError, match=message):
        load_study(study_file(text, "audiogram"))


@pytest.mark.parametrize("wait_s", [[0.2, 0.7], [0.9, 1.4]])
def test_waits_just_half_a_second_apart_are_accepted(study_file, wait_s):
    assert list(load_study(study_file(f"task.wait_s = {wait_s}", "audiogram")).task.wait_s) == wait_s


def test_tones_that_the_masker_drowns_are_no_absence():
    """With two conductive losses, the masker comes back about as loud as the tone."""
    rng, air = np.random.default_rng(0), dict.fromkeys((500, 1000, 2000, 4000), 40)

    def hears(trial):
        masker = trial.condition.get("masker_db_hl") or 0
        return trial.level + rng.normal(0, 3) > max(8, masker - 47)

    for seed in range(3):
        procedure = load_study("audiogram-bone").start(seed=seed, audiogram={"right": air, "left": air})
        for trial in procedure:
            procedure.record(bool(hears(trial)))
        assert procedure.fit().audiogram.absences == ()


def test_an_audiogram_that_has_only_begun_is_not_called_unreliable():
    procedure = load_study("audiogram").start(seed=1)
    for _, trial in zip(range(3), procedure, strict=False):
        procedure.record(correct=trial.level > 20)
    fit = procedure.fit()
    assert not fit.estimates
    assert [finding.kind for finding in fit.findings] == ["too few tones"]
    assert fit.audiogram.flaw == "too few tones"  # which `run` prints, and no inclusion rule takes
