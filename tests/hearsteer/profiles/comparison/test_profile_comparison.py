from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.manifold import trustworthiness

from hearsteer import InputError, profiles
from hearsteer.profiles.assignment import UNIDENTIFIED_CODE
from hearsteer.profiles.comparison import experiments
from hearsteer.profiles.comparison.scores import Scorer, draw
from hearsteer.profiles.comparison.scoring import tsne
from tools.bench._cohorts import audiogram_columns

PEER = (metrics.davies_bouldin_score, metrics.calinski_harabasz_score, metrics.silhouette_score)


@pytest.fixture(autouse=True)
def little_effort(monkeypatch):
    monkeypatch.setattr("hearsteer.parallel.cores", lambda: 1)
    monkeypatch.setattr(experiments, "NULL_DRAWS", 2)


def peer_scores(x, labels):
    if not 1 < (classes := len(set(labels))) < len(x):
        return [np.nan] * 6
    x = x - x.mean(0)  # far from the origin, scikit-learn loses digits where two centroids nearly meet
    scores = np.array([score(x, labels) for score in PEER])
    return [*scores, *(scores * np.log2(classes) ** np.array([-1, 1, 1]))]


@given(st.integers(0, 1000), st.integers(12, 400), st.integers(1, 6))
def test_a_bootstrap_sample_scores_as_in_scikit_learn(seed, people, features):
    rng = np.random.default_rng(seed)
    x, codes = rng.normal(50, 20, (people, features)), rng.integers(-1, [[1], [6]], (2, people))
    codes[codes < 0] = UNIDENTIFIED_CODE
    rows = draw(people, 2 * people, seed, 0)
    [[everybody, identified]] = Scorer(x, codes).bootstrap(1, len(rows), seed)
    for index, labels in enumerate(codes):
        named = rows[labels[rows] >= 0]
        np.testing.assert_allclose(everybody[index], peer_scores(x[rows], labels[rows]), 1e-6, 1e-6)
        np.testing.assert_allclose(identified[index], peer_scores(x[named], labels[named]), 1e-6, 1e-6)


def test_copies_do_not_raise_a_small_cohorts_silhouette():
    x = np.random.default_rng(0).normal(size=(30, 4))
    codes = np.argsort(np.argsort(x[:, 0]))[None] // 4
    copied = Scorer(x, codes, without_copies=True).scores(np.full(30, 33))
    assert copied[0, 0, 2] == pytest.approx(metrics.silhouette_score(x, codes[0]), abs=1e-6)


def test_singletons_and_twins():
    x, labels = np.array([[0.0, 0], [0, 0], [5, 0], [0, 0], [9, 5]]), np.array([0, 0, 1, 1, 3])
    np.testing.assert_allclose(Scorer(x, labels[None]).scores()[0, 0], peer_scores(x, labels), atol=1e-6)


def test_tsne_keeps_neighbours():
    x = np.random.default_rng(0).normal(8 * (np.arange(150) % 3)[:, None], 1, (150, 4))
    assert trustworthiness(x, tsne(x, seed=0)) > 0.95


@pytest.fixture(scope="module")
def cohort():
    return pd.DataFrame(audiogram_columns(90, seed=1))


def test_the_command(cli, cohort, tmp_path):
    cohort = cohort.astype(object)
    cohort.loc[5, ["AC_R_8000", "AC_L_8000"]] = "NR"
    pd.concat([cohort, cohort[:2]]).to_csv(tmp_path / "cohort.csv", index=False)
    result = cli.json(
        *("profiles", "compare", tmp_path / "cohort.csv", "--samples", 20, "--size", 100),
        *("--framework", "who", "--framework", "bisgaard", "--framework", "general"),
        *("--tables", tmp_path / "tables"),
    )
    assert (result["people"], sum(result["left_out"].values()), len(result["scores"])) == (90, 2, 18)
    for row in result["scores"]:
        assert row["q1"] <= row["median"] <= row["q3"]
        assert (row["median"] == row["without_unidentified"]) == (row["identified_percent"] == 100)
    assert sum(row["people"] for row in result["cross_table"]) == 3 * 90
    assert sum(row["contribution_percent"] for row in result["pca"]) == pytest.approx(500)
    assert {row["profiles"] for row in result["sweep"]} == set(range(2, 16))
    assert result["no_response"] == [{"listener": "6"}]
    assert pd.read_csv(tmp_path / "tables/maps.csv").shape == (90, 11)


def test_equal_frameworks_do_not_differ_and_other_features_can_be_scored(cohort, tmp_path):
    (path := tmp_path / "lab.toml").write_text(
        '[twin]\ntitle = "Twin"\nmeasures.m = {of = "mean", hz = [500, 1000, 2000, 4000]}\n'
        'classes.a = ["m <= 20"]\nclasses.b = []'
    )
    cohort = cohort.assign(age=cohort.age.where(cohort.index > 0))
    result = profiles.compare(
        cohort, ["baseline", "twin"], cutoffs=path, features=["age"], samples=20, size=60
    )
    differences = result.frame("differences")
    assert not differences.clear.any()
    np.testing.assert_allclose(differences[["low", "high"]], 0, atol=1e-9)
    assert result.frame("agreement").adjusted_rand_index.tolist() == [1]
    assert (result.features, result.left_out) == (["age"], {"a feature is missing": 1})


def test_a_framework_of_the_other_ear_is_named(cohort):
    model = Path(__file__).parent.with_name("hearing4all-1.json")
    result = profiles.compare(cohort, ["who", "hearing4all"], model=model, samples=10, size=30)
    assert [warning.partition(" and ")[0] for warning in result.warnings] == [
        "Hearing4all-style classes the worse ear"
    ]


@pytest.mark.parametrize(
    ("people", "settings", "message"),
    [
        (20, {}, "at least 30"),
        (90, {"features": ["agee"]}, "'age'"),
        (90, {"ear": "both"}, "not independent"),
    ],
)
def test_refusals(cohort, people, settings, message):
    with pytest.raises(InputError, match=message):
        profiles.compare(cohort[:people], "rules", **settings)


def test_classes_of_one_person_get_no_score_from_their_copies():
    x = np.random.default_rng(0).normal(size=(12, 3))
    codes = np.array([[0, 1, *[UNIDENTIFIED_CODE] * 10]])
    of_all, of_identified = Scorer(x, codes).scores(np.full(12, 5))
    assert np.isfinite(of_all).all() and np.isnan(of_identified).all()
