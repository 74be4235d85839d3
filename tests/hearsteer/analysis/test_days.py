"""Whatever pools several days allows for change between them, and says how large it is."""

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

import hearsteer
from tools.quick_logs import records_of, write_log

LEVELS = [-28, -24, -20, -16, -12]
STUDY = {
    "extends": "tone-in-noise",
    "task": {"kind": "forced-choice", "intervals": 2},
    "conditions": [{"tone_ipd_deg": 0}],
    "procedure": {"kind": "constant", "levels": LEVELS, "repeats": 4},
}


def length(estimate):
    return estimate.high - estimate.low


@pytest.mark.parametrize("study", [None, STUDY])
def test_a_table_tells_days_apart(tmp_path, study):
    def fit(shifts, dates, **options):
        rows = [
            (
                f"2026-03-{date:02}T10:00:00",
                0,
                2,
                level,
                round(200 + 200 / (1 + 19 ** ((shift - 20 - level) / 5))),
                400,
            )
            for shift, date in zip(shifts, dates, strict=True)
            for level in LEVELS
        ]
        columns = ["started", "tone_ipd_deg", "alternatives", "level", "n_correct", "n_trials"]
        pd.DataFrame(rows, columns=columns).to_csv(tmp_path / "t.csv", index=False)
        return hearsteer.fit(tmp_path / "t.csv", study, **options)

    shifts = [-3, 3, -1, 1]
    one_day, changing, steady = (
        fit(shifts, [1] * 4),
        fit(shifts, [1, 8, 15, 22]),
        fit([0] * 4, [1, 8, 15, 22]),
    )
    assert "between_days_sd" not in one_day.habits
    change = changing.habits["between_days_sd"]
    assert change.low < np.std(shifts, ddof=1) < change.high
    assert steady.habits["between_days_sd"].value < change.low
    assert length(changing.estimates["threshold"]) > 3 * length(one_day.estimates["threshold"])
    long_term = fit(shifts, [1] * 4, long_term=True)
    assert length(long_term.estimates["threshold"]) > 3 * length(one_day.estimates["threshold"])


def test_audiograms_of_different_days_get_a_wider_mean():
    study = hearsteer.load_study("audiogram")
    fits = [hearsteer.Fit({"right_1000_hz": hearsteer.Estimate(at, at - 2, at + 2)}) for at in (10, 20, 15)]
    same, apart = (
        study.estimator.mean(
            fits, study.estimator.quantities(), [hearsteer.Sitting(study, [], day=day) for day in days]
        )
        for days in ((1, 1, 1), (1, 2, 3))
    )
    assert length(same.estimates["right_1000_hz"]) == pytest.approx(4 / 3**0.5)
    assert apart.estimates["right_1000_hz"].value == 15
    assert 7 < length(apart.estimates["right_1000_hz"]) < 25  # Student's interval would be 25 dB
    assert apart.habits["between_days_sd"].low < 5 < apart.habits["between_days_sd"].high


def test_other_listeners_retests_refine_the_prior(tmp_path):
    """Without the lab's model, the logged estimates are pooled."""
    (tmp_path / "ear.py").write_text("def d_prime(level, at):\n    return 10 ** ((level - at) / 10)\n")
    (tmp_path / "own.toml").write_text(
        'extends = "tone-in-noise"\nprocedure = { kind = "constant", levels = [-20, -10], repeats = 2 }\n'
        '[model]\nfunction = "ear.py:d_prime"\nreturns = "d_prime"\n'
        'parameters.at = { from = -30, to = 0, points = 7, unit = "dB" }\n'
    )
    *records, result = records_of(hearsteer.load_study(tmp_path / "own.toml").simulated_listener(1))

    def pooled(change):
        for name, difference in zip("ABCDEF", [2, change, -change, change, -change, change], strict=True):
            for visit, at in enumerate((-15, difference - 15), 1):
                logged = replace(result, estimates={"at": hearsteer.Estimate(at, at - 0.5, at + 0.5)})
                write_log(tmp_path / str(change), [*records, logged], name, visit)
        found = hearsteer.read_results(tmp_path / str(change))
        return next(row for row in found.results if row["visit"] == "pooled"), found.agreement[0]

    (steady, _), (changing, retests) = pooled(0.5), pooled(6)
    assert changing["high"] - changing["low"] > 2 * (steady["high"] - steady["low"])
    assert "SD between days" in changing["notes"]
    assert retests["between_days_sd"] == pytest.approx(3.9, abs=0.05)


def test_fit_pools_a_listeners_days_as_results_does(tmp_path):
    study = hearsteer.load_study(STUDY | {"procedure": STUDY["procedure"] | {"repeats": 30}})
    for name, change in zip("ABC", [0.5, 5, -5], strict=True):
        for visit, at in enumerate((-20 - change, -20 + change), 1):
            listener = study.simulated_listener(visit)
            listener.middles[:], listener.width = at, 6
            write_log(tmp_path, records_of(listener, visit), name, visit)
    row = next(row for row in hearsteer.read_results(tmp_path).results if row["visit"] == "pooled")
    among_others = hearsteer.fit(tmp_path, listener="A").estimates["threshold"]
    alone = hearsteer.fit(sorted(tmp_path.glob("A*.msgpack"))).estimates["threshold"]
    assert (among_others.low, among_others.high) == (row["low"], row["high"])
    assert length(among_others) > 1.2 * length(alone)


@pytest.mark.parametrize("study", [None, STUDY])
def test_a_tables_other_listeners_refine_the_prior(tmp_path, study):
    rows = [
        (name, f"2026-03-0{day}", 0, 2, level, round(100 + 100 / (1 + 19 ** ((at - level) / 5))), 200)
        for name, change in zip("ABC", [0.5, 4, -4], strict=True)
        for day, at in ((1, -20 - change), (8, -20 + change))
        for level in LEVELS
    ]
    columns = ["listener", "started", "tone_ipd_deg", "alternatives", "level", "n_correct", "n_trials"]
    pd.DataFrame(rows, columns=columns).to_csv(tmp_path / "all.csv", index=False)
    pd.DataFrame(rows[:10], columns=columns).to_csv(tmp_path / "one.csv", index=False)
    picked = hearsteer.fit(tmp_path / "all.csv", study, listener="A")
    assert picked == hearsteer.fit(tmp_path / "all.csv", study).listeners["A"]
    alone = hearsteer.fit(tmp_path / "one.csv", study)
    assert picked.habits["between_days_sd"].value > 1.2 * alone.habits["between_days_sd"].value


@pytest.mark.parametrize("sets", [1, 3])
def test_a_staircases_own_error_is_the_scatter_of_its_tracks(tmp_path, sets):
    study = hearsteer.load_study(
        {
            "extends": "tone-in-noise",
            "conditions": [{"centre_hz": 500, "tone_ipd_deg": 0}],
            "procedure": {"sets": sets},
        }
    )
    tracks = np.empty((3, 2, sets))
    for person, day in np.ndindex(3, 2):
        records = records_of(study.simulated_listener(2 * person + day), seed=2 * person + day)
        write_log(tmp_path, records, f"P{person}", day + 1)
        tracks[person, day] = [track.threshold for track in records[-1].tracks]
    (found,) = hearsteer.read_results(tmp_path).agreement
    if sets == 1:
        assert found["between_days_sd"] is None
    else:
        change, own = np.mean(np.diff(tracks.mean(2)) ** 2) / 2, tracks.var(2, ddof=1).mean() / sets
        assert found["between_days_sd"] == pytest.approx(np.sqrt(change - own))
