"""Trials from a lab's earlier scripts, analysed with today's study."""

import numpy as np
import pandas as pd
import pytest

import hearsteer

STUDY = {"extends": "modulation-detection", "conditions": [{"modulation_hz": 8}]}


@pytest.fixture
def file(tmp_path):
    def write(frame, name="t.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write


def staircases(threshold, **procedure):
    run = hearsteer.load_study(STUDY | {"procedure": procedure}).start(seed=1)
    for trial in run:
        run.record(correct=trial.level > threshold)
    return run.to_frame()


def fixed_levels(threshold, alternatives=3, trials=400, **columns):
    """From a listener whose d' is 1.265 at the threshold, which gives 70.7 % among three alternatives."""
    rng = np.random.default_rng(1)
    levels = threshold + rng.choice([-6, -3, 0, 3, 6], trials)
    targets, impressions = rng.integers(alternatives, size=trials), rng.normal(size=(trials, alternatives))
    impressions[np.arange(trials), targets] += 1.265 * 10 ** ((levels - threshold) / 10)
    answers = impressions.argmax(axis=1)
    scored = {"level": levels, "target": targets + 1, "answer": answers + 1, "correct": answers == targets}
    return pd.DataFrame(scored | {"modulation_hz": 8} | columns)


@pytest.mark.parametrize("has_tracks", [False, True])
def test_older_trials_count_beside_the_studys_own_tracks(file, has_tracks):
    older = fixed_levels(-16, trials=1000)
    if has_tracks:
        older = staircases(-16, sets=20, steps=[3, 1.5, 0.7])
    newer = staircases(-19.5, sets=1)
    plain = pd.concat([newer, older])[["modulation_hz", "level", "correct"]]
    together, of_plain = (
        hearsteer.fit(files, STUDY).estimates["threshold"].value
        for files in ([file(newer, "new.csv"), file(older, "old.csv")], file(plain))
    )
    assert together == pytest.approx(of_plain, abs=0.3)
    assert abs(together + 16) < abs(together + 19.5)  # most trials are the older ones


@pytest.mark.parametrize("dropped", ["target", "answer", "correct"])
@pytest.mark.parametrize("alternatives", [2, 4])
def test_another_number_of_alternatives_is_refused(file, alternatives, dropped):
    table = file(fixed_levels(-20, alternatives).drop(columns=dropped))
    with pytest.raises(hearsteer.InputError, match=f"had {alternatives} alternatives .* has 3"):
        hearsteer.fit(table, STUDY)


def test_an_interval_may_be_unused_by_chance(file):
    trials = fixed_levels(-20)
    assert hearsteer.fit(file(trials[trials.target < 3][:15]), STUDY).trials == 15


def test_a_table_without_scores_is_told_how_to_name_them(file):
    table = file(fixed_levels(-20).drop(columns="correct").rename(columns={"answer": "response"}))
    with pytest.raises(hearsteer.InputError, match="--column answer=NAME"):
        hearsteer.fit(table, STUDY)


@pytest.mark.parametrize(("field", "own", "other"), [("modulation_hz", 8, 12.5), ("level_db_spl", 65, 40)])
def test_a_value_that_the_study_lacks_is_a_condition_like_any_other(file, field, own, other):
    runs = [
        fixed_levels(threshold + shift, listener=name, **{field: value})
        for name, shift in (("a", 0), ("b", 2))
        for value, threshold in ((own, -20), (other, -14))
    ]
    study = STUDY | {"stimulus": {"settings": {"level_db_spl": 65}}}
    cohort = hearsteer.read_cohort(file(pd.concat(runs)), study=study)
    assert [row[field] for row in cohort.tidy] == [own, other] * 2
    (contrast,) = cohort.contrasts
    assert abs(contrast["value"]) == pytest.approx(6, abs=0.3)


def test_the_dictionary_types_a_column_that_happens_to_be_empty(file):
    cohort = hearsteer.read_cohort(file(fixed_levels(-20, listener="a")), study=STUDY)
    types = {row["name"]: row["type"] for row in cohort.dictionary}
    assert {types[name] for name in ("started", "bound", "category", "status", "notes")} == {"text"}
    assert {types[name] for name in ("value", "low", "high", "usable", "trials")} == {"number"}


def test_exported_participants_do_not_come_back_as_conditions(file, cli, tmp_path):
    people = file(pd.DataFrame({"listener": ["a", "b"], "group": "old", "age": [61, 70]}), "people.csv")
    for seed, name in enumerate("ab"):
        cli("demo", "--study", "gap-detection", "--listener", name, "--seed", seed, "--data", tmp_path / "d")
    cli("export", tmp_path / "d", "--tracks", "--participants", people, "--out", tmp_path / "tracks.csv")
    (mean,), (of_logs,) = (hearsteer.read_cohort(tmp_path / name).means for name in ("tracks.csv", "d"))
    assert (mean["listeners"], mean["plain_mean"]) == (2, pytest.approx(of_logs["plain_mean"]))
