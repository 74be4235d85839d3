import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit
from scipy.special import expit
from scipy.stats import rankdata, spearmanr
from sklearn.linear_model import ElasticNet, Ridge
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

from hearsteer import InputError, outcome
from hearsteer.outcome import kernels, plain_models, search, validation
from tools.bench._cohorts import implant_cohort


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    monkeypatch.setattr("hearsteer.parallel.cores", lambda: 1)


def arrays(seed, error_sd=5.0, patients=20):
    *predictors, y = implant_cohort(patients, seed, error_sd).values()
    return search.standardised(np.column_stack(predictors))[0], y


@pytest.mark.parametrize(("size", "models"), [(3, 364), (4, 1001)])
def test_the_search_against_a_loop(size, models):
    z, y = arrays(0)
    terms = search.Terms(z, (0, 1, 2, 3))
    signs = np.sign([spearmanr(column.round(9), y).statistic for column in terms.values.T])
    subsets, plausible = search.subsets_of(14, size), []
    for subset in subsets:
        coefficients, [error], *_ = np.linalg.lstsq(terms.values[:, subset], y - y.mean())
        if (np.sign(coefficients) == signs[subset]).all():
            plausible.append((error, subset.tolist(), coefficients))
    _, expected, coefficients = zip(*sorted(plausible)[:10], strict=True)
    found = terms.best_linear(y, search.unit_ranks(y), size)
    assert (len(subsets), found[0].tolist()) == (models, list(expected))
    np.testing.assert_allclose(found[1], coefficients)


def test_dependent_terms_are_rejected():
    x = np.random.default_rng(0).normal(size=(20, 2)) @ [[1, 0, 1], [0, 1, -1]]
    assert np.isnan(kernels.fit_subsets(x.T @ x, np.ones(3), search.subsets_of(3, 3))[1]).all()


@pytest.mark.parametrize("centre", [30, 80])
def test_the_sigmoid_against_scipy(centre):
    rng = np.random.default_rng(0)
    x = rng.normal(centre, 8, 20)
    y = x + rng.normal(0, 5, 20)
    expected = curve_fit(lambda x, k, x0: 100 * expit(k * (x - x0)), x, y, [0.063, 57])[0]
    assert np.ravel(kernels.fit_sigmoids(x[None], y, 0.063, 57)[:2]) == pytest.approx(expected, rel=1e-4)
    flat = kernels.fit_sigmoids(np.full((1, 20), y.mean()), y, 0.063, 57)[2]
    assert flat == pytest.approx(y.mean(), abs=1e-3)


@pytest.mark.parametrize(("mixing", "folds"), [(1.0, 20), (0.5, 5), (0.0, 5)])
def test_penalties_against_scikit_learn(mixing, folds):
    z, y = arrays(3, 9)
    y, penalties = (y - y.mean()) / y.std(), search.PENALTIES[1::2].copy()

    def fitted(penalty, rows):
        model = ElasticNet(penalty, l1_ratio=mixing, tol=1e-10) if mixing else Ridge(penalty * rows.sum())
        return model.fit(z[rows], y[rows])

    def error(penalty):
        tests = [np.arange(20) % folds == fold for fold in range(folds)]
        return sum(((fitted(penalty, ~test).predict(z[test]) - y[test]) ** 2).sum() for test in tests)

    [found] = kernels.fit_penalised(np.column_stack([z, y]), np.array([mixing]), penalties, folds)
    np.testing.assert_allclose(found, fitted(min(penalties, key=error), np.ones(20, bool)).coef_, atol=1e-6)


def test_ranks_share_ties():
    losses = np.random.default_rng(0).integers(4, size=(3, 8)).astype(float)
    np.testing.assert_allclose(kernels.mean_ranks(losses), rankdata(losses, axis=1).mean(0))


def test_the_formula_is_the_contests_winner():
    z, y = arrays(1)
    formula, contest = search.SevenSteps(z).run(y)
    assert (len(contest.ranks), contest.ranks[contest.winner]) == (24, contest.ranks.min())
    np.testing.assert_allclose(
        kernels.metrics(formula.scores(z)[None], y)[:, 0], contest.metrics[:, contest.winner]
    )


def test_the_logistic_recovers_its_coefficients():
    z = arrays(0)[0]
    formula = plain_models.binomial_logistic(z, 100 * expit(1.5 + z @ [0.5, 0, -0.3, 0]))
    assert [formula.intercept, *formula.coefficients] == pytest.approx([1.5, 0.5, 0, -0.3, 0], abs=1e-4)


@pytest.mark.parametrize("method", ["search", "fixed", "logistic", "mean"])
def test_no_step_sees_the_held_out_score(method):
    x = np.random.default_rng(0).normal(size=(20, 7))
    y = arrays(0)[1]
    before, after = validation.held_out_scores(method, x, np.array([y, [0, *y[1:]]]))
    assert before[0] == after[0]
    assert not np.allclose(before[1:], after[1:])


def test_p_values_on_noise_are_uniform():
    def p(seed):
        z, y = arrays(seed, None, patients=10)
        rmse = np.sqrt(np.mean((validation.held_out_scores("fixed", z[:, :1], y[None]) - y) ** 2))
        return validation.permutation_test("fixed", z[:, :1], y, rmse, 19, seed)[0]

    values = np.array([p(seed) for seed in range(80)])
    assert np.mean(values <= 0.05) <= 0.1
    assert 0.35 < np.mean(values <= 0.5) < 0.65


def test_a_real_effect_is_found_saved_and_used(cli, tmp_path):
    cohort = pd.DataFrame(implant_cohort(20, 1, error_sd=2))
    cohort.to_csv(path := tmp_path / "cohort.csv", index=False)
    files = ("--save", tmp_path / "model.json", "--out", tmp_path / "rows.csv")
    result = cli.json("outcome", "fit", path, "--permutations", 19, *files)
    assert (result["real"], result["p"]) == (True, 0.05)
    assert result["training_r2"] > result["r2"] == result["models"][0]["r2"] > 0.5
    assert result["models"][1]["r2"] == pytest.approx(1 - (20 / 19) ** 2)
    assert result["models"][2]["model"] == "fixed three predictors"
    predicted = cli.json("outcome", "predict", path, "--model", tmp_path / "model.json")["patients"]
    assert [row["predicted"] for row in predicted] == pytest.approx(
        pd.read_csv(tmp_path / "rows.csv").fitted, abs=1e-3
    )


def test_noise_is_not_claimed_whatever_the_order_of_rows(caplog):
    cohort = pd.DataFrame(implant_cohort(40, 1))
    cohort.loc[3, "age"] = np.nan
    result, reversed_result = (outcome.fit(rows, permutations=19) for rows in (cohort, cohort[::-1]))
    assert (result.real, result.left_out) == (False, {"age is missing": 1})
    assert (result.r2, result.p) == (reversed_result.r2, reversed_result.p)
    outcome.predict(cohort, result.model)
    assert "no better than chance" in caplog.text


def test_a_seldom_filled_column_costs_no_patients(caplog):
    cohort = pd.DataFrame(implant_cohort(40, 1))
    result = outcome.fit(cohort.assign(vib_pta4=cohort.vib_pta4[:12]), permutations=19)
    assert result.model.patients == 40 and "only 12 of 40 patients have vib_pta4" in caplog.text


def test_the_metrics_against_scikit_learn():
    fitted, y = np.random.default_rng(0).normal(70, 10, (2, 15))
    expected = [
        r2_score(y, fitted),
        np.corrcoef(y, fitted)[0, 1],
        root_mean_squared_error(y, fitted),
        mean_absolute_error(y, fitted),
    ]
    np.testing.assert_allclose(kernels.metrics(fitted[None], y)[:, 0], expected)


def test_screening_keeps_four_and_an_outlier_is_marked():
    rng = np.random.default_rng(0)
    cohort = pd.DataFrame(rng.normal(size=(40, 6)), columns=list("abcdef"))
    cohort["score"] = 60 + 8 * cohort.f + rng.normal(0, 1, 40) - 15 * (cohort.index == 7)
    result = outcome.fit(cohort, list("abcdef"), "score", permutations=19)
    kept = result.frame("screening").query("kept").predictor.tolist()
    assert len(kept) == 4
    assert "f" in kept
    assert result.frame().outlier[7]


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda rows: rows[:9], {}, "9 complete patients"),
        (lambda rows: rows.assign(wrs65=80), {}, "same for every patient"),
        (lambda rows: rows.assign(id=np.arange(20) // 2), {}, "2 rows for"),
        (lambda rows: rows.iloc[[*range(20), *range(20)]], {}, "agree in every cell .repeats in all: 20"),
        (lambda rows: rows.iloc[[*range(20), 4]], {}, "agree in every cell .repeats in all: 1"),
        (lambda rows: rows[["age", "wrs65"]], {}, "at least two predictors"),
        (lambda rows: rows, {"predictors": ["age", "WRS65dB"]}, "is the outcome"),
        (lambda rows: rows, {"permutations": 5}, "Use 19 to"),
    ],
)
def test_refusals(change, settings, message):
    with pytest.raises(InputError, match=message):
        outcome.fit(change(pd.DataFrame(implant_cohort(20, 0))), **settings)


@pytest.mark.parametrize("count", [300, 3000])
def test_patients_who_agree_by_chance_are_no_copies(count):
    rng = np.random.default_rng(count)
    ability = rng.normal(size=count)
    scores = {
        name: 5 * np.clip(np.round(16 + 2 * ability + rng.normal(size=count)), 0, 20)
        for name in ("wrs_max", "wrs65")
    }
    rows = pd.DataFrame(
        {"age": 10 * rng.integers(3, 8, count), "bc_pta4": 5 * rng.integers(2, 9, count), **scores}
    )
    assert rows.duplicated().sum() > 10
    assert len(outcome.fit(rows, method="fixed", permutations=19).frame()) == count
