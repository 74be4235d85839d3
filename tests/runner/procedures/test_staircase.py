import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calibration import RATE_HZ
from runner.errors import InputError
from runner.procedures.staircase import Staircase
from runner.study.files import load_study
from tests.runner.answering import replay
from tools.bench.studies import RULES, settles_at_percent

STUDY = """
task = { kind = "forced-choice", intervals = 3, interval_s = 0.2 }
stimulus = { function = "intensity_difference", settings = { level_db_spl = 50 } }
levels = { from = -40, to = 20, step = 1 }
conditions = [{ centre_hz = 1000 }]
[procedure]
kind = "staircase"
start_level = 0
"""


@pytest.fixture
def staircase(study_file):
    def start(procedure, **replaced):
        text = STUDY
        for old, new in replaced.values():
            text = text.replace(old, new)
        return load_study(study_file(text + procedure, None)).start(seed=1)

    return start


def answer(procedure, script):
    """+ is a correct answer. Returns the trials."""
    trials = []
    for mark in script:
        if (trial := procedure.next()) is None:
            break
        trials.append(trial)
        procedure.record(mark == "+")
    return trials


def levels(procedure, script):
    return [trial.level for trial in answer(procedure, script)]


def test_the_move_out_of_a_reversal_has_the_new_step(staircase):
    procedure = staircase("steps = [6, 3, 1.5]\nstep_changes_at_reversal = [2, 4]\nmeasured_reversals = 2")
    assert levels(procedure, "++++++" "-" "+++" "-" "+++" "+-" "+++" "+") == [
        *(0, 0, 0, -6, -6, -6),
        -12,  # reversal 1
        *(-6, -6, -6),  # reversal 2, left by 3 dB
        -9,
        *(-6, -6, -6),  # reversal 4, left by 1.5 dB
        *(-7.5, -7.5),
        *(-6, -6, -6),
    ]  # fmt: skip
    (track,) = procedure.fit().tracks
    assert (track.reversals, track.stop_reason) == ((-12, -6, -9, -6, -7.5, -6), "reversals")
    assert track.threshold == procedure.estimates()["threshold"].value == -6.75


def test_geometric_steps_and_their_mean(staircase):
    log = ("from = -40, to = 20, step = 1", 'from = 0.1, to = 20, step = 1.1, scale = "log"')
    procedure = staircase(
        "down = 1\nsteps = [2]\nmeasured_reversals = 2", a=log, b=("level = 0", "level = 8")
    )
    assert levels(procedure, "++--++") == [8, 4, 2, 4, 8]
    assert procedure.estimates()["threshold"].value == pytest.approx(4)


def test_weighted_steps_and_runs_of_wrong_answers(staircase):
    procedure = staircase("down = 1\nup = 2\nsteps = [1]\nup_step_ratio = 3")
    assert levels(procedure, "+-+--+") == [0, -1, -1, -2, -2, 1]


@pytest.mark.parametrize(
    ("limits", "trials", "reason", "has_threshold"),
    [
        ("measured_reversals = 4\nmost_trials_per_track = 50", 5, "reversals", True),
        ("measured_reversals = 40\nmost_trials_per_track = 20", 20, "trial limit", False),
        ("measured_reversals = 300", 301, "reversals", True),
        ("most_trials_per_track = 30", 30, "trial limit", True),
        ("", 9, "reversals", True),
    ],
)
def test_both_limits_one_and_neither(staircase, limits, trials, reason, has_threshold):
    procedure = staircase(f"down = 1\nsteps = [2]\n{limits}")
    assert len(answer(procedure, itertools.cycle("+-"))) == trials
    (track,) = procedure.fit().tracks
    assert (track.stop_reason, track.threshold) == (reason, -1 if has_threshold else None)


@pytest.mark.parametrize(("mark", "limit"), [("-", 20), ("+", -40)])
def test_a_listener_who_is_always_wrong_or_always_right_has_a_bound(staircase, mark, limit):
    procedure = staircase("down = 1\nsteps = [6]")
    assert levels(procedure, itertools.repeat(mark)).count(limit) == 3
    found = procedure.estimates()["threshold"]
    assert procedure.stop_reason == "not reached" and found.low < limit < found.high
    assert math.isinf(found.high if mark == "-" else found.low)


def test_a_lucky_track_does_not_stand_for_one_that_was_not_reached(staircase):
    procedure = staircase("down = 2\nsteps = [4]\nmeasured_reversals = 2\nsets = 2")
    answer(procedure, itertools.chain("++-++", itertools.repeat("-")))
    assert [track.threshold for track in procedure.fit().tracks] == [-2, None]
    assert procedure.estimates()["threshold"].value > 15


def test_reversals_at_a_limit_give_no_threshold(staircase):
    procedure = staircase("down = 1\nsteps = [25]\nmeasured_reversals = 4")
    answer(procedure, itertools.cycle("-+"))
    (track,) = procedure.fit().tracks
    assert (track.stop_reason, track.threshold) == ("reversals", None)


@pytest.mark.parametrize(("down", "up", "ratio", "percent"), RULES)
def test_each_rule_settles_at_its_theoretical_percentage(down, up, ratio, percent):
    rule = Staircase(start_level=0, steps=(1,), down=down, up=up, up_step_ratio=ratio)
    assert 100 * rule.proportion_correct == pytest.approx(percent, abs=0.06)
    assert settles_at_percent(down, up, ratio, "linear", 12_000) == pytest.approx(percent, abs=2)


def test_interleaved_tracks_keep_their_own_levels_and_play_them(staircase):
    procedure = staircase("down = 1\nsteps = [2]\ninterleaved = true", a=("level = 0", "level = [15, -15]"))
    trials = answer(procedure, "+" * 14)
    assert {trial.block for trial in trials} == {1}
    assert sum(a.track != b.track for a, b in itertools.pairwise(trials)) > 2
    courses = [[trial.level for trial in trials if trial.track == track] for track in (1, 2)]
    assert sorted(course[0] for course in courses) == [-15, 15]
    assert all(set(np.diff(course)) == {-2} for course in courses)
    for trial in trials:
        shown = procedure.study.present(trial, seed=1)
        energy = [
            np.sum(shown.sound_pa[round(a * RATE_HZ) : round(b * RATE_HZ)] ** 2) for a, b in shown.intervals_s
        ]
        assert 10 * math.log10(energy.pop(shown.target - 1) / energy[0]) == pytest.approx(
            trial.level, abs=1e-3
        )


def test_the_papers_sets_hold_each_condition_once_in_a_new_order():
    study = load_study("binaural-staircase")
    procedure = study.start(seed=2)
    answer(procedure, itertools.cycle("+++-"))
    order = [study.conditions.index(track.condition) for track in procedure.fit().tracks]
    sets = [tuple(order[start : start + 14]) for start in range(0, len(order), 14)]
    assert len(set(sets)) == 5 and all(sorted(item) == list(range(14)) for item in sets)


@given(st.text("+-", max_size=150))
def test_levels_stay_within_their_range_and_replay_needs_no_choice(script):
    study = load_study("modulation-detection")
    live, replayed = study.start(seed=3), study.start(seed=3)
    for trial, mark in zip(answer(live, script), script, strict=False):
        assert study.levels.lowest <= trial.level <= study.levels.highest
        replay(replayed, trial, mark == "+")
    assert (replayed.next(), replayed.fit().tracks) == (live.next(), live.fit().tracks)


def test_thresholds_recover_the_listener_with_honest_intervals():
    study, errors, covered = load_study("gap-detection"), [], 0
    for index in range(20):
        listener, procedure = study.simulated_listener(1, index), study.start(index)
        while trial := procedure.next():
            procedure.record(listener.respond(trial).correct)
        found, truth = procedure.estimates()["threshold"], listener.truth["threshold"]
        errors.append(math.log(found.value / truth))
        covered += found.low <= truth <= found.high
    assert np.sqrt(np.mean(np.square(errors))) < 0.15 and covered >= 17


def test_an_interval_reaches_as_far_from_the_tracks_mean_as_from_the_curves_threshold():
    """With d' in proportion to the level, the logistic lies low, and its interval alone fell short above."""
    rule = {"down": 3, "sets": 2}
    study = load_study({"extends": "itd-discrimination", "task": {"intervals": 2}, "procedure": rule})
    rng, shifts = np.random.default_rng(1), []
    for seed in range(6):
        procedure = study.start(seed)
        for trial in procedure:
            procedure.record(correct=bool(rng.normal() < 0.82 * trial.level / 30))
        fit = procedure.fit()
        found, curve = fit.estimates["threshold"], fit.curves[0].threshold
        shifts.append(shift := found.value / curve.value)
        assert (found.low, found.high) == pytest.approx(
            (curve.low * min(shift, 1), curve.high * max(shift, 1))
        )
    assert max(shifts) > 1.05


@pytest.mark.parametrize(
    ("procedure", "message"),
    [
        ("down = 1\nup = 2\nsteps = [2]", "aims at 29% correct, which guessing reaches"),
        ("steps = [4, 2]", "one entry fewer"),
        ("steps = [2]\nmeasured_reversals = 0", "most_trials_per_track"),
    ],
)
def test_rules_that_cannot_work_are_refused(staircase, procedure, message):
    with pytest.raises(InputError, match=message):
        staircase(procedure)
