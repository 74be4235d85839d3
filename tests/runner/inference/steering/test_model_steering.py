"""Grids and draws, joint priors and derived quantities, through a study's file."""

import gc
import math
import weakref

import numpy as np
import pytest

import hearsteer
from runner.errors import InputError
from runner.inference.sampler.sampling import sample_posterior
from runner.inference.steering.model_steering import RightOrWrong
from runner.inference.tally import Tally
from runner.simulation.runs import take
from tools.bench import yes_no

STUDY = """
task = { kind = "forced-choice", intervals = 3 }
levels = { from = -50, to = 15, step = 0.5, unit = "dB SNR" }
conditions = [{ centre_hz = CENTRES }]
procedure = { kind = "steered", block_trials = 20, blocks = 8, PROCEDURE }
stimulus = { function = "tone_in_noise", settings = { bandwidth_hz = 100, noise_db_spl = 65 } }
[model]
"""
THRESHOLD = "parameters.threshold = { from = -40, to = 0, points = 21 }\n"
LOGISTIC = f'function = "logistic"\n{THRESHOLD}parameters.width = {{ from = 2, to = 32, points = 16 }}\n'
TOP = 'derived.top = { function = "own.py:top", step = 1, unit = "dB", weight = 1 }\n'


@pytest.fixture
def load(tmp_path):
    def write(model, centres=500, procedure="familiarisation_trials = 0"):
        text = STUDY.replace("CENTRES", str(centres)).replace("PROCEDURE", procedure)
        (tmp_path / "own.toml").write_text(text + model)
        (tmp_path / "own.py").write_text("def top(threshold, width):\n    return threshold + width / 2\n")
        return hearsteer.load_study(tmp_path / "own.toml")

    return write


def with_key(model, points, key):
    return model.replace(f"points = {points} ", f"points = {points}, {key} ")


@pytest.mark.parametrize("points", [5, 21])
def test_a_grid_does_not_stick_and_a_resumed_run_goes_on_alike(load, points):
    study = load('function = "weibull"\n' + THRESHOLD.replace("21", str(points)))
    run, rng = study.start(3), np.random.default_rng(points)
    assert run.procedure.steering.points is None
    for trial in run:
        run.record(correct=rng.uniform() > 2 / 3 * math.exp(-(10 ** (3.5 * (trial.level + 20.2) / 20))))
    assert np.mean([abs(item.trial.level + 20.2) > 10 for item in run.trials[60:]]) < 0.1
    assert run.procedure.steering.points is not None
    resumed = study.start(3)
    for item in run.trials:
        if item.trial.number > 100:
            assert resumed.next() == item.trial
        resumed.add(item)


def test_a_runs_draws_are_freed_with_it(load):
    study = load(LOGISTIC + 'instances = "draws"')
    gc.disable()
    try:
        steering = weakref.ref(take(study.start(), study.simulated_listener(), 3).procedure.steering)
        assert steering() is None
    finally:
        gc.enable()


def test_a_large_grid_gives_way_to_draws_unless_its_table_was_built(load, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("runner.inference.model.listener_model.MOST_GRID_INSTANCES", 100)
    assert not load(LOGISTIC).table_store.starts_on_grid
    assert load(LOGISTIC + 'instances = "grid"').table_store.starts_on_grid
    load(LOGISTIC).table_store.get(keep=True)
    assert load(LOGISTIC).table_store.starts_on_grid


def test_correlations_and_ties_shape_the_prior(load):
    def prior_draws(study):
        return RightOrWrong(study.table_store, False).draw_prior(2000, np.random.RandomState(0))

    model = with_key(LOGISTIC, 21, "prior = { mean = -20, sd_steps = 2 }")
    model = with_key(model, 16, "prior = { mean = 18, sd_steps = 1 }")
    study = load(model + 'correlations = [{ between = ["threshold", "width"], r = -0.8 }]')
    steps, final = prior_draws(study), sample_posterior(study.model, [])
    assert np.corrcoef(steps)[0, 1] == pytest.approx(-0.8, abs=0.05)
    assert steps.std(axis=1) == pytest.approx([2, 1], rel=0.15)
    assert np.cov(final.steps, aweights=final.weights)[0, 1] == pytest.approx(-1.6, rel=0.3)

    study = load(with_key(LOGISTIC, 21, 'each = "centre_hz", tie_steps = 1'), [1000, 250, 500])
    assert list(study.model.parameters)[:3] == [f"threshold (centre_hz {hz})" for hz in (250, 500, 1000)]
    assert np.diff(prior_draws(study)[:3], axis=0).std(axis=1) == pytest.approx([1, 1], rel=0.2)


@pytest.mark.parametrize(
    ("criterion", "instances"), [("variance", "auto"), ("entropy", "auto"), ("entropy", "draws")]
)
def test_steering_and_stopping_aim_at_a_derived_quantity(load, criterion, instances):
    model = with_key(with_key(LOGISTIC, 21, "nuisance = true"), 16, "nuisance = true")
    procedure = f'criterion = "{criterion}", stop_at_steps = 3'
    study = load(f'{model}{TOP}instances = "{instances}"\nlapses = [0.01]', procedure=procedure)
    listener = study.simulated_listener(1)
    listener.steps[:], listener.lapse = (9, 7), 0.01  # -22 dB, and 16 dB wide
    run = take(study.start(1), listener)
    top = run.estimates()["top"]
    assert run.stop_reason == "precision reached" and top.low < listener.truth["top"] == -14 < top.high
    assert np.median([item.trial.level for item in run.trials[10:]]) > -20
    assert study.estimator.quantity("top").unit == "dB"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LOGISTIC + 'correlations = [{ between = ["threshold", "width"], r = 0.5 }]', "with 'prior'"),
        (with_key(LOGISTIC, 21, 'each = "center_hz"'), "Did you mean 'centre_hz'"),
        (with_key(LOGISTIC, 21, "tie_steps = 1"), "needs 'each'"),
        (LOGISTIC + TOP.replace("step = 1", 'step = 2, scale = "log"'), "top must be above zero"),
        (LOGISTIC + TOP.replace("derived.top", "derived.width"), "both a parameter and derived"),
        (f'function = "weibull"\n{THRESHOLD}{TOP}', "needs 'width'"),
    ],
)
def test_a_mistake_is_named(load, model, message):
    with pytest.raises(InputError, match=message):
        load(model).start()


def test_moved_draws_agree_with_weighed_ones(load, monkeypatch):
    study = load(with_key(LOGISTIC, 21, "prior = { mean = -30, sd_steps = 0.5 }"))
    tally = Tally.of(take(study.start(1), study.simulated_listener(2), 80).trials)
    weighed = sample_posterior(study.model, tally)
    monkeypatch.setattr("runner.inference.sampler.sampling.MOST_WEIGHED_PARAMETERS", 1)
    moved = sample_posterior(study.model, tally)
    for name in ("weights", "open_weights"):
        # The answers contradict the prior, so a tenth of the posterior lies in a second peak.
        first, second = (
            np.histogram(item.steps[0], np.arange(-12, 33), weights=getattr(item, name))[0].cumsum()
            for item in (weighed, moved)
        )
        assert second == pytest.approx(first, abs=0.06)


def test_yes_no_steering_does_not_take_false_alarms_for_misses_too():
    parameters = {
        "threshold": {"from": -35, "to": -5, "points": 31},
        "width": {"from": 3, "to": 24, "points": 7, "scale": "log", "nuisance": True},
    }
    procedure = {"kind": "steered", "blocks": 4, "block_trials": 25}
    model = {"function": "logistic", "parameters": parameters}
    study = hearsteer.load_study(yes_no.BASE | {"procedure": procedure, "model": model})
    run = study.start(1)
    for number, trial in enumerate(run):
        says_yes = number % 4 == 0 or (not trial.catch and trial.level > -20)
        run.record(correct=says_yes != trial.catch)
    run.procedure.steering.choose()
    faintest, loudest = run.procedure.steering.predicted[0, [0, -1]]
    assert faintest > 4 * (1 - loudest) > 0
