"""Older thresholds and trials, analysed together with those of today's study."""

import numpy as np
import pandas as pd
import pytest

import hearsteer

STUDY = {"extends": "frequency-discrimination", "conditions": [{"frequency_hz": [1000, 4000]}]}


@pytest.fixture
def file(tmp_path):
    def write(frame, name):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write


def new_run(listener="new"):
    run = hearsteer.load_study(STUDY).start(seed=1)
    for trial in run:
        run.record(correct=trial.level > trial.condition["frequency_hz"] / 1000)
    return run.to_frame().assign(listener=listener), run.estimates()


def thresholds(**columns):
    """Their geometric means are 2 at 1 kHz, and 6 at 4 kHz."""
    cells = {"frequency_hz": [1000, 1000, 4000, 4000], "threshold": [1, 4, 4, 9]}
    return pd.DataFrame(cells | {"listener": "old"} | columns)


def plain_trials(**columns):
    rng = np.random.default_rng(1)
    levels, impressions = rng.choice([0.5, 1, 2, 4], 400), rng.normal(size=(400, 3))
    impressions[:, 0] += levels
    cells = {"frequency_hz": 1000, "level": levels, "correct": (impressions.argmax(axis=1) == 0).astype(int)}
    return pd.DataFrame(cells | {"listener": "old"} | columns)


def test_stored_thresholds_share_a_mean_with_the_studys_own(file):
    trials, own = new_run()
    files = [file(trials, "new.csv"), file(thresholds(percent=70.7), "old.csv")]
    means = hearsteer.read_cohort(files, study=STUDY).means
    assert [row["listeners"] for row in means] == [2, 2]
    expected = [np.sqrt(new.value * old) for new, old in zip(own.values(), (2, 6), strict=True)]
    assert [row["plain_mean"] for row in means] == pytest.approx(expected)


def test_stored_thresholds_are_compared_by_visit(file):
    runs = [
        thresholds(percent=71, session=session, listener=name).assign(
            threshold=lambda t, by=by: t.threshold * by
        )
        for name, factor in (("a", 1), ("b", 2))
        for session, by in (("pre", factor), ("post", factor / 2))
    ]
    means = hearsteer.read_cohort(file(pd.concat(runs), "old.csv"), study=STUDY, by_visit=True).means
    assert [row["plain_mean"] for row in means] == pytest.approx(np.sqrt(2) * np.array([2, 1, 6, 3]))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({}, "which percentage"),
        ({"percent": 79.4}, "79.4 % correct"),
        ({"percent": 71, "unit": "Hz"}, "in Hz"),
    ],
)
def test_thresholds_that_may_mean_something_else_are_refused(file, columns, cause):
    with pytest.raises(hearsteer.InputError, match=cause):
        hearsteer.read_cohort(file(thresholds(**columns), "old.csv"), study=STUDY)


def test_aborted_tracks_are_mentioned(file):
    cohort = hearsteer.read_cohort(file(thresholds(percent=71, aborted=[0, 0, 0, 1]), "old.csv"), study=STUDY)
    assert [row["value"] for row in cohort.tidy] == pytest.approx([2, 4])
    assert "lack 1 track" in cohort.warnings[0]


def test_exported_tracks_of_simulated_listeners_stay_apart(file, cli, tmp_path):
    cli("demo", "--study", "frequency-discrimination", "--data", tmp_path / "d")
    cli("export", tmp_path / "d", "--tracks", "--out", tmp_path / "tracks.csv")
    files = [file(pd.read_csv(tmp_path / "tracks.csv").assign(percent=71), "tracks.csv")]
    cohort = hearsteer.read_cohort([*files, file(thresholds(percent=71), "old.csv")], study=STUDY)
    assert sorted(row["kind"] for row in cohort.tidy) == ["measured", "measured", "simulated"]


@pytest.mark.parametrize(
    ("column", "first", "second"), [("session", "pre", "Post"), ("date", "2024-03-14", "2024-03-21 10:00")]
)
def test_trials_of_another_visit_are_not_dropped(file, column, first, second):
    reading = hearsteer.Reading(columns={"frequency_hz": "frequency_hz"})
    stored = file(thresholds(**{column: first}), "tracks.csv")
    both = file(plain_trials(**{column: [first] * 200 + [second] * 200}), "trials.csv")
    with pytest.raises(hearsteer.InputError, match="from a visit that their stored thresholds lack"):
        hearsteer.read_cohort([stored, both], reading=reading)
    cohort = hearsteer.read_cohort(
        [stored, file(plain_trials(**{column: first}), "same.csv")], reading=reading
    )
    assert [row["value"] for row in cohort.tidy] == pytest.approx([2.5, 6.5])
    assert "these trials are not used" in cohort.warnings[0]


@pytest.mark.parametrize("listener", ["old", "new"])
def test_an_export_of_old_and_new_tables_gives_their_results(file, cli, tmp_path, listener):
    files = [file(new_run(listener)[0], "new.csv"), file(plain_trials(trial=range(1, 401)), "old.csv")]
    cli("export", *files, "--out", tmp_path / "all.csv")
    apart, joined = (hearsteer.read_cohort(own, study=STUDY).tidy for own in (files, tmp_path / "all.csv"))
    assert [row["trials"] for row in joined] == [row["trials"] for row in apart]
    assert [row["value"] for row in joined] == pytest.approx([row["value"] for row in apart])


def test_a_column_that_only_some_files_have_points_to_the_map(file):
    with pytest.raises(hearsteer.InputError, match=r"no column 'freq'.*--map"):
        hearsteer.fit(file(plain_trials(), "t.csv"), reading=hearsteer.Reading(columns={"hz": "freq"}))


def test_a_signal_of_one_or_zero_may_be_answered_in_words(file):
    rng = np.random.default_rng(1)
    levels, signal = rng.choice([0, 1, 2, 3, 4], 300), rng.integers(2, size=300)
    heard = rng.normal(size=300) + levels * signal > 1
    table = pd.DataFrame({"level": levels, "target": signal, "alternatives": 1})
    in_words, in_numbers = (
        hearsteer.fit(file(table.assign(answer=answers), "t.csv")).estimates
        for answers in (np.where(heard, "Yes", "No"), heard.astype(int))
    )
    assert in_words == in_numbers
    assert in_words["false_alarm_rate"].value == pytest.approx(heard[signal == 0].mean(), abs=0.01)


@pytest.mark.parametrize("options", [(), ("--tracks",)])
def test_a_log_and_its_export_do_not_count_twice(cli, tmp_path, options):
    cli("demo", "--study", "frequency-discrimination", "--data", tmp_path / "d")
    cli("export", tmp_path / "d", *options, "--out", tmp_path / "t.csv")
    with pytest.raises(hearsteer.InputError, match="same trials"):
        hearsteer.read_cohort([tmp_path / "d", tmp_path / "t.csv"], study="frequency-discrimination")


def test_a_copy_of_the_thresholds_is_refused(file):
    with pytest.raises(hearsteer.InputError, match="same trials"):
        hearsteer.read_cohort(
            [file(thresholds(percent=71), name) for name in ("a.csv", "b.csv")], study=STUDY
        )


def test_a_report_takes_several_listeners_thresholds_beside_logs(file, cli, tmp_path):
    cli("demo", "--study", "frequency-discrimination", "--data", tmp_path / "d")
    old = pd.concat(
        [thresholds(percent=71), thresholds(percent=71, listener="older", threshold=[2, 3, 5, 6])]
    )
    study = {"extends": "frequency-discrimination", "name": "frequency-discrimination"}
    hearsteer.make_report([tmp_path / "d", file(old, "old.csv")], study).save(tmp_path / "report.html")
    assert "older" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_exported_tracks_give_one_studys_means_without_the_excluded(file, cli, tmp_path):
    cli("demo", "--study", "frequency-discrimination", "--data", tmp_path / "d")
    (log,) = (tmp_path / "d").glob("*.msgpack")
    cli("annotate", log, "--exclude-trials", "3", "--reason", "door open")
    cli("demo", "--study", "gap-detection", "--data", tmp_path / "d")
    cli("export", tmp_path / "d", "--tracks", "--out", tmp_path / "tracks.csv")
    tracks = pd.read_csv(tmp_path / "tracks.csv")
    assert tracks.query("counted == 0")[["track", "excluded_reason"]].values.tolist() == [[1, "door open"]]
    cohort = hearsteer.read_cohort(file(tracks.assign(percent=71), "t.csv"), study="frequency-discrimination")
    expected = np.exp(np.log(tracks["threshold"]).groupby(tracks["frequency_hz"]).mean())
    assert [row["plain_mean"] for row in cohort.means] == pytest.approx(expected.tolist())
    assert not cohort.warnings
