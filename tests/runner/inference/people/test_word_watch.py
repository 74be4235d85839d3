import numpy as np
import pytest

import hearsteer
from tools.bench.absences import CASES, sit


@pytest.mark.parametrize("name", ["matrix", "digits", "digits-standard", "loudness"])
def test_an_absence_is_told_and_left_out(name):
    table, kind, first, length = CASES[name]
    study, away = hearsteer.load_study(table), range(first + 3, first + 3 + length)
    run, told = sit(study, listener := kind(study, np.random.default_rng(0)), 0, away)
    fit, ((key, truth),) = run.fit(), listener.truth.items()
    assert told in away and [item.kind for item in fit.findings].count("absence") == 1
    assert len(fit.dropped.intersection(away)) >= length - 2 and len(fit.dropped.difference(away)) <= 3
    assert fit.estimates[key].low < truth < fit.estimates[key].high
    if name.startswith("digits"):
        assert run.stop_reason == "stopped listening for a while"


def test_an_absence_that_lasts_into_the_next_track_is_no_deaf_ear():
    study, kind = hearsteer.load_study("matrix"), CASES["matrix"][1]
    run, _ = sit(study, kind(study, np.random.default_rng(0)), 0, range(32, 99))
    assert not any("left" in name for name in run.estimates())


@pytest.mark.parametrize("name", ["matrix", "digits"])
def test_one_who_never_understands_is_not_absent(name):
    study, kind = hearsteer.load_study(name), CASES[name][1]
    for seed in (0, 1):
        run, told = sit(study, kind(study, np.random.default_rng(0)), seed, range(999))
        assert told is None and not run.fit().dropped
