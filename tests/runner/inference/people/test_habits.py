import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace

import hearsteer
from runner.estimators.model import habits_of
from runner.inference.model.listener_model import proportion_correct
from runner.inference.people.slope_scale import from_sensitivity, to_sensitivity
from runner.inference.sampler.posterior import Posterior
from runner.inference.sampler.proposals import effective
from runner.inference.tally import Tally
from runner.trial import AnsweredTrial, Response, Trial
from tools.bench.habits import take
from tools.imperfect import CONDITIONS, NAMES, Habit, Person, d_prime


@pytest.fixture(scope="module")
def default():
    return hearsteer.load_study("binaural")


def long_sitting(study, person, trials=3000):
    """Fixed levels around each threshold, with the conditions mixed."""
    answered, thresholds = [], {item: round(person.threshold(item)) for item in CONDITIONS}
    for number in range(1, trials + 1):
        rho, phase = CONDITIONS[number % 7]
        level = thresholds[rho, phase] + (-4, 0, 4, 8)[person.rng.integers(4)]
        trial = Trial(number=number, condition={"rho": rho, "tone_ipd_deg": phase}, level=level)
        target, answer = person.answer(trial)
        answered.append(AnsweredTrial(trial, Response(correct=answer == target), target))
    return hearsteer.Sitting(study, answered)


def holds(estimate, truth):
    return estimate.low < truth < estimate.high


def held(fit, person):
    return sum(holds(fit.estimates[name], value) for name, value in zip(NAMES, person.values, strict=True))


def test_the_scoring_listener_agrees_with_the_model_when_ideal(default):
    person = Person(Habit(), 1)
    for rho, phase in CONDITIONS:
        level = person.threshold((rho, phase))
        ours = default.model.probability(person.steps, {"rho": rho, "tone_ipd_deg": phase}, level)
        theirs = proportion_correct(np.array(d_prime(person.values, rho, phase, level)), 3)
        assert ours == pytest.approx(theirs, abs=1e-3)


@pytest.mark.parametrize("alternatives", [2, 3, 4])
def test_sensitivity_is_close_to_log_d_prime(alternatives):
    d_primes, guess = np.array([0.5, 1, 1.5, 2, 3]), 1 / alternatives
    share = (proportion_correct(d_primes, alternatives) - guess) / (1 - guess)
    assert to_sensitivity(share, alternatives) == pytest.approx(np.log(d_primes), abs=0.03)
    assert from_sensitivity(to_sensitivity(share, alternatives), alternatives) == pytest.approx(share)


def test_drift_slope_and_a_departure_are_estimated_together(default):
    person = Person(Habit(fatigue_db=0.4, steepness=0.7, misfit_db=5), 2)
    sitting = long_sitting(default, person)
    fit = default.estimator.fit([sitting])
    assert holds(fit.habits["drift"], 3) and fit.habits["drift"].low > 0
    assert holds(fit.habits["slope_factor"], 0.7) and fit.habits["slope_factor"].high < 1
    odd = fit.habits["departure (rho -1, tone_ipd_deg 180)"]
    assert holds(odd, 5) and odd.low > 2
    assert effective(fit.model_fit.posterior.draws.weights) > 100  # far from the ideal listener's fit
    assert default.estimator.quantity("drift").unit == "dB"
    counts_only = dataclasses.replace(sitting, in_order=False)
    assert "drift" not in default.estimator.fit([counts_only]).habits


def test_a_table_that_is_sorted_by_level_shows_no_drift(default):
    sitting = long_sitting(default, Person(Habit(), 3), 210)
    by_level = sorted(sitting.trials, key=lambda item: (str(item.trial.condition), item.trial.level))
    assert "drift" not in default.estimator.fit([hearsteer.Sitting(default, by_level)]).habits


def test_a_model_with_its_own_slope_and_one_condition_gets_neither_term(study_file):
    model = '[model]\nfunction = "weibull"\nparameters.threshold = { from = -30, to = -10, points = 11 }\n'
    tally, names = Tally(), []
    for level, right in ((-26, 52), (-22, 66), (-18, 90), (-14, 99)):
        tally.add({}, level, True, right)
        tally.add({}, level, False, 100 - right)
    for slope in ("", "parameters.slope = { from = 1, to = 6, points = 6 }"):
        study = hearsteer.load_study(study_file(model + slope))
        names.append(list(Posterior.of(study.model, tally, habits_of(study)).habits))
    assert names == [["slope_factor", "slope_width"], []]


def test_a_curve_gives_the_mean_threshold_and_its_drift_as_a_factor():
    study, rng, trials = hearsteer.load_study("gap-detection"), np.random.default_rng(1), []
    guess = 1 / study.task.alternatives
    for middle_ms in np.geomspace(4 / 1.5**0.5, 4 * 1.5**0.5, 1500):
        level = rng.choice([2, 3, 4, 5.5, 8])
        right = rng.uniform() < guess + (1 - guess) / (1 + (middle_ms / level) ** 5)
        trials.append(
            AnsweredTrial(Trial(condition=study.conditions[0], level=level), Response(correct=right))
        )
    drift = study.estimator.fit([hearsteer.Sitting(study, trials)]).habits["drift"]
    assert holds(drift, 1.5) and drift.low > 1.1


def test_an_inaudible_tone_is_not_taken_for_masking():
    person = Person(Habit(quiet_threshold_db_snr=-12), 4)
    fit = take(person).fit()
    assert fit.habits["threshold_in_quiet"].value == pytest.approx(-12.25, abs=0.75)
    assert held(fit, person) == 4 and "audibility" in [item.kind for item in fit.findings]


@pytest.mark.parametrize(
    ("away", "reason"),
    [(range(200, 999), "stopped listening"), (range(130, 175), "stopped listening for a while")],
)
def test_one_who_stops_listening_is_noticed_and_the_stretch_left_out(default, away, reason):
    person = Person(Habit(away=away, lapse=0.01), 5)
    run = take(person)
    assert run.stop_reason in (reason, "time limit") and len(run.procedure.notices) == 1
    assert run.answered < 290 or len(away) < 100
    fit, counted = run.fit(), {item.trial.number for item in run.trials if item.trial.counted}
    assert len(fit.dropped ^ counted.intersection(away)) <= 10 and held(fit, person) >= 3
    assert [item.kind for item in fit.findings] == ["absence"] and "unreliable" in fit.findings[0].text

    resumed = default.start(seed=1)
    for item in run.trials[:-1]:
        resumed.add(item)
    assert resumed.next() == run.trials[-1].trial and resumed.procedure.notices == run.procedure.notices
    # A plain table has neither numbers nor easy trials.
    table = [replace(item, trial=replace(item.trial, number=0)) for item in run.trials if item.trial.counted]
    assert abs(default.estimator.fit([hearsteer.Sitting(default, table)]).trials - fit.trials) <= 5


def test_lucky_presses_of_one_button_reach_no_precision():
    """At the end of the next block, this listener's score alone raises no doubt."""
    run = take(Person(Habit(away=range(200, 999)), 70_104, 12, 436))
    assert run.stop_reason == "stopped listening"


def test_steering_plays_harder_trials_and_returns_to_conditions():
    person = Person(Habit(), 6)
    trials = [item.trial for item in take(person).trials]
    late = np.array([d_prime(person.values, *item.condition.values(), item.level) for item in trials[150:]])
    assert np.median(late[5::6]) < 1.2 < np.median(late[4::6]) < 1.8 < np.median(late[1::30])
    assert len({str(item.condition) for item in trials[150:]}) >= 4


def test_habits_reach_the_log_and_the_results(cli, simulated_log):
    (result,) = hearsteer.read_log(simulated_log).results.values()
    rows = {row["parameter"]: row for row in cli.json("results", simulated_log.parent, "--habits")["habits"]}
    assert {"drift", "slope_factor"} <= rows.keys() == result.habits.keys()
    assert (rows["drift"]["value"], rows["drift"]["unit"]) == (result.habits["drift"].value, "dB")
    assert "slope_factor" in cli("results", simulated_log.parent, "--habits").stdout
