import math

import numpy as np
import pytest

import hearsteer
from tools.bench import absences


def sit(study, seed, away=range(0), lapse=0.02):
    """A gap of 3 ms is found on about 70 % of trials."""
    run, rng = study.start(seed), np.random.default_rng(seed)
    for trial in run:
        hears = rng.normal(0, 0.35) < math.log(trial.level / 2.9) and rng.uniform() > lapse
        run.record(correct=bool((hears and trial.number not in away) or rng.uniform() < 1 / 3))
    return run


@pytest.mark.parametrize(
    "procedure",
    [
        'kind = "staircase"\nsets = 4',
        'kind = "constant"\nlevels = [2, 3, 5, 8, 12]\nrepeats = 32',
        'kind = "steered-threshold"\nstart_level = 20\ntrials_per_condition = 160',
    ],
)
def test_every_procedure_notices_an_absence_and_the_fit_leaves_it_out(study_file, procedure):
    study, away = (
        hearsteer.load_study(study_file(f"[procedure]\n{procedure}", "gap-detection")),
        range(70, 115),
    )
    run = sit(study, 1, away)
    (notice,), fit = run.procedure.notices, run.fit()
    assert "stopped listening" in notice and [item.kind for item in fit.findings] == ["absence"]
    assert len(fit.dropped.intersection(away)) >= 25 and len(fit.dropped.difference(away)) <= 12
    assert fit.trials == sum(item.trial.counted for item in run.trials) - len(fit.dropped)
    assert 2.2 < fit.estimates["threshold"].value < 4
    assert not fit.tracks or {item.threshold is None for item in fit.tracks} == {True, False}


def test_frequent_lapses_are_no_absence():
    study = hearsteer.load_study("gap-detection")
    assert not any(sit(study, seed, lapse=0.15).procedure.notices for seed in range(30))


def test_a_listener_who_stops_saying_yes_is_noticed():
    table, kind, *_ = absences.CASES["yes/no staircase"]
    study, away = hearsteer.load_study(table), range(60, 110)
    run, told = absences.sit(study, kind(study, np.random.default_rng(0)), 0, away)
    assert told in away and len(run.fit().dropped.intersection(away)) > 15
