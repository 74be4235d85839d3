"""A script's runs, joined in one table."""

import pandas as pd
import pytest

import hearsteer

STUDY = {"extends": "modulation-detection", "conditions": [{"modulation_hz": 8}]}


def run(threshold, **columns):
    procedure = hearsteer.load_study(STUDY).start(seed=1)
    for trial in procedure:
        procedure.record(correct=trial.level > threshold)
    return procedure.to_frame().assign(**columns)


@pytest.fixture
def joined(tmp_path):
    def write(*frames):
        pd.concat(frames).to_csv(tmp_path / "t.csv", index=False)
        return tmp_path / "t.csv"

    return write


@pytest.mark.parametrize(
    ("first", "second"),
    [({}, {}), ({"session": 1}, {"session": 2}), ({"date": "2026-03-02"}, {"date": "2026-03-09"})],
)
def test_each_run_keeps_its_tracks_and_its_day(joined, first, second):
    fit = hearsteer.fit(joined(run(-20.5, **first), run(-19.5, **second)), STUDY)
    assert fit.estimates["threshold"].value == pytest.approx(-20)
    assert ("between_days_sd" in fit.habits) == ("date" in first)


@pytest.mark.parametrize("column", ["drug", "condition"])
def test_an_added_column_is_not_pooled_unasked(joined, column):
    table = joined(run(-20.5, **{column: "placebo"}), run(-14.5, **{column: "active"}))
    with pytest.raises(hearsteer.InputError, match=f"'{column}'"):
        hearsteer.fit(table, STUDY)


def test_a_listener_who_cannot_do_the_task_stays_in_the_mean(joined):
    runs = [run(level, listener=name) for name, level in zip("abcd", (-12.5, -8.5, -4.5, 5), strict=True)]
    (mean,) = hearsteer.read_cohort(joined(*runs), study=STUDY).means
    assert (mean["listeners"], mean["bounds"]) == (4, 1) and mean["value"] > -7.5


def test_inspect_counts_the_sessions(joined, cli):
    table = joined(*(run(-20.5, listener="ann", session=session) for session in (1, 2, 3)))
    lines = cli("inspect", table).stdout.splitlines()
    assert next(line for line in lines if line.startswith("ann")).split()[2] == "3"
