"""Someone must be listening: timers, held buttons and random presses give no audiogram."""

import csv
import io
import itertools
import random

import numpy as np
import pytest

from hearsteer.booth.measuring import measure
from runner.audio.silent import SilentOutput
from runner.log.reader import read_log
from runner.procedures.audiometry.listening import Timing, Verdict, judge, log_odds_gained
from runner.study.files import load_study
from runner.study.inclusion import Inclusion
from runner.tasks.detection import Detection
from runner.visit.barriers import judge as judge_inclusion
from runner.visit.replay import answered_trial
from tests.hearsteer.booth.batteries.pilot import BOOTH, ears
from tools.bench import listening as bench
from tools.pressers import Button, at_random, timer
from tools.scripted import ScriptedBooth, passed_check

TASK = Detection().random_wait
WHOLE, TWO_EARS, ONE_EAR = bench.SIZES
SHORT = 'conditions = [{ ear = "right", frequency_hz = 1000 }]'


def run_machine(study, gaps, folder):
    output = SilentOutput()
    button = Button(output, machine=gaps)
    options = {"output": output, "observers": [button.observe], "check": passed_check(BOOTH)}
    path, _ = measure(study, "ann", BOOTH, button, folder, seed=1, **options)
    return read_log(path)


@pytest.mark.parametrize("since_wait_began_s", [0.7, 1.5, 2.4, 2.9, 3.6, 4.4])
@pytest.mark.parametrize("earlier", [[], [Timing("right", 1.0, 0.4)] * 5])
def test_a_press_that_ignores_the_wait_gains_nothing_on_average(since_wait_began_s, earlier):
    factors = []
    for wait_s in np.arange(0.5025, 2.5, 0.005):
        tone = Timing("right", wait_s, since_wait_began_s - wait_s)
        too_late = tone.press_s >= TASK.deadline_s
        factors.append(1 if too_late else np.exp(log_odds_gained([*earlier, tone], TASK)[-1]))
    assert np.mean(factors) == pytest.approx(1, abs=0.005)


def test_the_verdict_needs_enough_presses_and_a_rejection_stands():
    heard, early = Timing("right", 1.5, 0.45), Timing("right", 1.5, -0.2, false_alarms=1)
    assert judge([heard] * 2, TASK) is Verdict.OPEN
    assert judge([heard] * 6, TASK) is Verdict.BELIEVED
    assert judge([heard] * 30 + [Timing("left", 1.5, 0.45)], TASK) is Verdict.OPEN
    assert judge([heard] * 30 + [early] * 11 + [heard] * 100, TASK) is Verdict.REJECTED
    assert judge([heard] * 2 + [Timing("right", 1.5, None, closing=True)] * 30, TASK) is Verdict.REJECTED


@pytest.mark.parametrize("period_s", [0.002, 1 / 30, 1, 2, 3.3, 3.5, 5, 8])
def test_no_rhythm_gives_an_audiogram(period_s):
    runs = bench.runs(WHOLE, lambda output, rng: Button(output, machine=timer(rng, period_s)), 2, 0)
    assert all(run.unreliable and not run.has_values for run in runs)
    assert all(run.ended_early for run in runs)
    assert period_s > 3.5 or max(run.tones for run in runs) < 60  # slow timers give less to judge by


@pytest.mark.parametrize(("size", "presser"), [(ONE_EAR, bench.nobody), (TWO_EARS, bench.away(4))])
def test_short_audiograms_need_a_listener_to_the_end(size, presser):
    assert all(run.unreliable and not run.has_values for run in bench.runs(size, presser, 10, 0))


def test_people_are_believed():
    runs = bench.runs(TWO_EARS, bench.honest, 16, 100)
    assert all(run.has_values and not run.unreliable for run in runs)


def test_the_tones_come_at_the_same_times_whatever_is_pressed(tmp_path):
    study, rng = load_study("audiogram"), random.Random(1)
    logs = [run_machine(study, gaps, tmp_path) for gaps in (timer(rng, 3.3), at_random(rng, 2))]
    first, second = ([item.onset_s for item in log.outcomes[:8]] for log in logs)
    assert len(first) == 8 and first == pytest.approx(second)
    for last, now in itertools.pairwise(logs[0].outcomes):
        response = answered_trial(now, study, seed=1).response
        assert response.wait_s == pytest.approx(now.onset_s - last.onset_s - 1.75)


def test_a_timers_thresholds_are_offered_nowhere(cli, tmp_path):
    log = run_machine(load_study("audiogram"), timer(random.Random(1), 3.5), tmp_path / "data")
    result = log.results[0]
    assert result.finished and not result.estimates and not result.audiogram.points
    barrier = judge_inclusion(Inclusion(frequencies_hz=(1000,), highest_db_hl=120), result.audiogram)
    assert "cannot decide" in barrier.reason and not barrier.excludes

    (row,) = csv.DictReader(io.StringIO(cli("results", tmp_path / "data", "--format", "csv").stdout))
    assert row["status"].startswith("unreliable") and not row["value"]
    cli("report", log.path, "--out", page := tmp_path / "report.html")
    assert "Unreliable" in page.read_text() and "1000 Hz" not in page.read_text()
    assert result.audiogram.flaw in cli.refusal("profiles", "assign", log.path, "--framework", "who")


def test_a_run_resumed_in_its_closing_checks_ends_as_an_unbroken_one(study_file, tmp_path):
    study = load_study(study_file(SHORT + "\ntask.wait_s = [1, 1.5]", "audiogram"))
    whole = ScriptedBooth(study, ears()).run(tmp_path / "whole", BOOTH)
    checks = [item.presented.trial for item in whole.outcomes if item.presented.trial.block == 2]
    assert len(checks) > 1 and not any(trial.counted for trial in checks)
    script = study.start()  # it gives no presses, and needs no checks
    while trial := script.next():
        script.record(correct=trial.level >= 10)
    assert script.answered == checks[0].number - 1 and script.estimates() == whole.results[0].estimates

    broken = ScriptedBooth(study, ears()).run(tmp_path / "broken", BOOTH, trials=checks[0].number)
    assert not broken.finished and not broken.results[0].estimates
    assert ScriptedBooth(study, ears()).run(tmp_path / "broken", BOOTH, resume=True).results == whole.results
