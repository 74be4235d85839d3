import base64
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import logit

from hearsteer import InputError, ema
from hearsteer.ema.report.export import FILES

QUICK = {"draws": 200, "attempts": 1}
SCALE = {"thresholds": [-2, -0.7, 0.7, 2]}


def by_term(effects, attribute):
    return {effect.term: effect for effect in effects if effect.attribute == attribute}


def assert_near(effect, truth, most_width):
    """Within about three posterior SDs, so that another machine's draws pass too."""
    assert abs(effect.median - truth) < 0.8 * (effect.high - effect.low) < 0.8 * most_width


@pytest.fixture(scope="module")
def study():
    attributes = [
        {
            "name": "Effort",
            "effect": -1.5,
            "effect_sd": 0.5,
            "by_situation": [0, 1, 2],
            "per_db": 0.06,
            "per_db_hl": 0.08,
        },
        {"name": "Joy", "rated_in": [2, 3], "effect": 0},
    ]
    made = ema.simulate(
        participants=16,
        reports=50,
        situations=[3, 2, 1],
        attributes=[item | SCALE for item in attributes],
        covariates=True,
        seed=2,
    )
    reports = made.reports
    reports["Site"] = np.where(reports.Participant.str[1:].astype(int) % 4 == 0, "<b>north", "=south")
    reports.loc[(reports.Phase == "After") & (reports.Situation == "S3"), "Joy"] = pd.NA
    return made


@pytest.fixture(scope="module")
def analysis(study):
    return ema.fit(study.reports, **study.settings, groups="Site", **QUICK)


def test_effects_recover_the_truth(analysis):
    effects = by_term(analysis.effects, "Effort")
    assert effects["Phase"].contrast == "After − Before"
    assert_near(effects["Phase"], -1.5, 1.5)
    assert_near(effects["Situation"], 2, 1.6)
    assert_near(effects["Level"], 0.06, 0.07)
    assert_near(effects["PTA"], 0.08, 0.16)
    assert_near(effects["Site"], 0, 3.5)
    assert_near(effects["Phase:PTA"], 0, 0.15)
    assert analysis.findings[0].startswith("Effort is lower for Phase 'After' than for 'Before'")
    assert re.match(r"Effort is higher for Situation 'S3'.*random individual", analysis.findings[2])


def test_scopes_differ_as_they_should(study, analysis):
    mean, individual = (np.diff(analysis.draws("Effort", "Phase", scope)) for scope in ("mean", "individual"))
    assert individual.std() > 1.5 * mean.std()
    assert individual.mean() == pytest.approx(mean.mean(), abs=0.15)
    for participant, truth in study.personal_effects["Effort"].items():
        own = np.diff(analysis.draws("Effort", "Phase", participant=participant))
        assert abs(own.mean() - truth) < 4 * own.std() < 3
    with pytest.raises(InputError, match="Did you mean 'Effort'"):
        analysis.draws("Efort", "Phase")


def test_situation_probabilities(study, analysis):
    assert np.median(analysis.draws(None, "Situation"), axis=0) == pytest.approx(
        [1 / 2, 1 / 3, 1 / 6], abs=0.1
    )
    for scope in ("mean", "individual"):
        assert analysis.draws(None, "Site:Phase:Situation", scope).sum(axis=-1) == pytest.approx(1)


def test_cells_that_nobody_rated_are_marked(analysis):
    table = analysis.tables["ratings"].query(
        "scope == 'mean' and attribute == 'Joy' and by == 'Situation:Phase'"
    )
    assert table.observed.tolist() == [False, False, True, True, True, False]
    assert table.p50.isna().tolist() == [True, True, False, False, False, False]
    joy = by_term(analysis.effects, "Joy")
    assert (joy["Situation"].contrast, joy["Situation"].rated, joy["Phase:Situation"].rated) == (
        "S3 − S2",
        True,
        False,
    )
    differences = analysis.tables["differences"].query("attribute == 'Joy' and by == 'Situation:Phase'")
    assert set(differences.within) == {"S2"}


def test_count_check_and_raw_tables(study, analysis):
    counts = analysis.tables["counts"].query("attribute == 'Effort' and participant == '' and by == 'Phase'")
    assert (
        counts.observed.tolist()
        == pd.crosstab(study.reports.Phase, study.reports.Effort)[::-1].to_numpy().ravel().tolist()
    )
    assert (abs(counts.predicted - counts.observed) < counts.high - counts.low).all()
    assert (counts.high - counts.low).max() < 60
    own = study.reports.query("Participant == 'P01'").dropna(subset="Effort")
    before, after = (own.Effort[own.Phase == phase].to_numpy(float) for phase in ("Before", "After"))
    wanted = "participant == 'P01' and attribute == 'Effort' and by == 'Phase'"
    assert analysis.tables["nap"].query(wanted).nap.item() == pytest.approx(
        np.sign(after[:, None] - before).mean() / 2 + 0.5
    )
    assert analysis.tables["mean_grades"].query(wanted).mean_grade.tolist() == pytest.approx(
        [before.mean(), after.mean()]
    )


def test_plot_shows_the_medians_and_thresholds(analysis):
    axes = analysis.plot("Effort", "Phase", participant="P03").axes[0]
    *_, points, lines = axes.collections
    assert points.get_offsets()[:, 1].tolist() == pytest.approx(
        np.median(analysis.draws("Effort", "Phase", participant="P03"), axis=0)
    )
    thresholds = analysis.tables["thresholds"].query("participant == 'P03' and attribute == 'Effort'")
    assert [line[0, 1] for line in lines.get_segments()] == pytest.approx(thresholds.p50.tolist())
    assert thresholds.p50.iloc[1] == 0


def test_saved_results(analysis, tmp_path):
    page = analysis.save(tmp_path).read_text()
    drawn = [base64.b64decode(text) for text in re.findall('base64,(.*?)"', page)]
    assert drawn and all(b"</text>" in svg for svg in drawn)
    assert all((tmp_path / name).stat().st_size for name in FILES)
    assert (
        page.index("Effort is lower") < page.index("<img")
        and "<b>north" not in page
        and "&lt;b&gt;north" in page
    )
    assert ",=south" not in (tmp_path / "ratings.csv").read_text()
    assert pd.read_csv(tmp_path / "effects.csv")["median"][0] == pytest.approx(analysis.effects[0].median)
    with xr.open_datatree(tmp_path / "draws.nc", engine="h5netcdf") as tree:
        assert tree["sample_stats"].diverging.dtype == bool
        change = tree["posterior"]["effect"].sel(contrast="Effort: Phase: After − Before")
        assert (change.dims, change.shape) == (("chain", "draw"), (4, 200))
        assert float(change.median()) == pytest.approx(analysis.effects[0].median)
        assert tree["posterior"]["location_participant"].shape == (4, 200, 16, 2, 6)


def test_probit_and_the_zero_point_change_only_the_scale():
    study = ema.simulate(
        participants=8, reports=60, situations=[1], attributes=[SCALE | {"effect": 2, "level": 1}]
    )
    plain, centred, probit = (
        ema.fit(study.reports, **study.settings, **QUICK, **options)
        for options in ({}, {"zero": "mean"}, {"link": "probit"})
    )
    assert centred.effects[0].median == pytest.approx(plain.effects[0].median)
    assert centred.draws("Rating", "Phase", participant="P1").sum(axis=1) == pytest.approx(0)
    assert plain.effects[0].median / probit.effects[0].median == pytest.approx(1.72, abs=0.15)


def test_tied_and_shared_thresholds():
    study = ema.simulate(
        participants=5, reports=40, situations=[1], attributes=[SCALE | {"name": name} for name in "AB"]
    )

    def distinct(**options):
        table = ema.fit(study.reports, **study.settings, **QUICK, **options).tables["thresholds"]
        return table.query("scope == 'participant' and below == '4'").p50.nunique()

    assert (distinct(), distinct(tie=[["A", "B"]]), distinct(thresholds="shared")) == (10, 5, 2)


def test_groups_and_their_weights():
    rng = np.random.default_rng(0)
    person = np.repeat(range(20), 30)
    latent = 2.0 * (person >= 15) + rng.normal(0, 0.2, 20)[person] + rng.logistic(size=600)
    reports = pd.DataFrame(
        {"id": person, "aid": np.where(person >= 15, "yes", "no"), "y": np.digitize(latent, [-1, 1, 3])}
    )
    for weights, share in (({}, 0.25), ({"aid": {"no": 1, "yes": 3}}, 0.75)):
        analysis = ema.fit(
            reports, participant="id", attributes="y", groups="aid", group_weights=weights, **QUICK
        )
        assert_near(analysis.effects[0], 2, 1.6)
        assert analysis.draws("y") == pytest.approx(analysis.draws("y", "aid") @ [1 - share, share])
        assert np.mean(analysis.draws("y", scope="individual") > 0) == pytest.approx(share, abs=0.08)


def test_group_differences_are_adjusted_for_traits():
    rng = np.random.default_rng(0)
    person = np.repeat(range(20), 30)
    grades = np.digitize(0.4 * (person - 9.5) + rng.logistic(size=600), [-3, -1, 1, 3])
    reports = pd.DataFrame({"id": person, "old": person >= 10, "pta": 5 * person, "y": grades})
    analysis = ema.fit(reports, participant="id", attributes="y", groups="old", covariates="pta", **QUICK)
    effects = by_term(analysis.effects, "y")
    assert_near(effects["old"], 0, 3)  # unadjusted, it would be 4
    assert_near(effects["pta"], 0.08, 0.06)


def test_a_mixture_finds_responders_and_non_responders():
    rng = np.random.default_rng(0)
    person, phase = np.repeat(range(24), 60), np.tile([0, 1], 720)
    latent = 4.0 * (person % 2) * (phase - 0.5) + rng.logistic(size=1440)
    reports = pd.DataFrame({"id": person, "t": phase, "y": np.digitize(latent, [-2, 0, 2])})
    in_between = []
    for components in (1, 2):
        analysis = ema.fit(
            reports, participant="id", attributes="y", phase="t", components=components, **QUICK
        )
        assert_near(analysis.effects[0], 2, 2.5)
        in_between.append(np.mean(abs(np.diff(analysis.draws("y", "t", "individual")) - 2) < 0.7))
    assert in_between[1] < 0.5 * in_between[0]


def test_situations_alone_in_two_dimensions(tmp_path):
    rng = np.random.default_rng(0)
    out = rng.random(600) < 0.5
    noisy = rng.random(600) < np.where(out, 0.8, 0.2)
    reports = pd.DataFrame({"id": np.arange(600) % 10, "out": out, "noisy": noisy})
    analysis = ema.fit(reports, participant="id", situations=["out", "noisy"], **QUICK)
    assert np.median(analysis.draws(None, "out:noisy")[:, :, 1], axis=0) == pytest.approx(
        [0.2, 0.8], abs=0.08
    )
    assert "most common" in analysis.save(tmp_path).read_text()


def test_an_empty_phase_has_no_weight_and_a_tie_has_no_clear_winner():
    reports = pd.DataFrame({"id": list("abc") * 8, "phase": "pre", "place": ["home", "shop"] * 12})
    analysis = ema.fit(
        reports,
        participant="id",
        phase="phase",
        situations="place",
        order={"phase": ["pre", "post"]},
        draws=50,
        attempts=1,
    )
    np.testing.assert_allclose(analysis.draws(None, "place"), analysis.draws(None, "phase:place")[:, 0], 1e-5)
    assert "not clearly ahead" in analysis.findings[-1]


def test_the_widest_of_many_gaps_is_not_called_clear_by_chance():
    """Twelve places whose ratings differ by about what chance would make of equal ones."""
    rng = np.random.default_rng(0)
    person, place, step = np.indices((8, 12, 20)).reshape(3, -1)
    latent = logit((step + rng.random(len(step))) / 20) + np.linspace(-1, 1, 12)[place] * 0.25
    reports = pd.DataFrame({"id": person, "place": place, "y": np.digitize(latent, [-1, 0, 1])})
    analysis = ema.fit(
        reports, participant="id", attributes="y", situations="place", personal="intercept", **QUICK
    )
    assert re.search(r"interval 0\.\d+ to .*no clear difference", analysis.findings[0])


def test_two_like_places_are_not_said_to_mean_that_the_place_does_not_matter():
    person, place, step = np.indices((8, 3, 20)).reshape(3, -1)
    latent = logit((step + 0.5) / 20) + 2.0 * (place == 2)
    places = np.array(["car", "home", "shop"])[place]
    reports = pd.DataFrame({"id": person, "place": places, "y": np.digitize(latent, [-1, 0, 1])})
    analysis = ema.fit(
        reports, participant="id", attributes="y", situations="place", personal="intercept", **QUICK
    )
    assert "no clear difference between place 'home' and 'car'" in analysis.findings[0]
    assert "higher for place 'shop'" in analysis.findings[1]
