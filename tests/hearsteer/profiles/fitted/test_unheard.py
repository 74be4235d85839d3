from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hearsteer import profiles
from hearsteer.audiograms import read_audiograms
from hearsteer.profiles.fitted.unheard import with_likely_thresholds

HZ = (500, 1000, 2000, 4000)


def cohort(mark):
    """True thresholds, and what an audiometer that ends at 80 dB HL records of them."""
    rng = np.random.default_rng(0)
    true = (rng.normal([[30], [60]] * 60, 8) + rng.normal([0, 5, 10, 20], 5, (120, 4))).round()
    cells = np.where(true > 80, mark, true.astype(int).astype(str))
    return true, pd.DataFrame(cells, columns=[f"R{hz}" for hz in HZ]).assign(id=range(len(true)))


@pytest.mark.parametrize("mark", [">80", "NR"])
def test_likely_thresholds_lie_above_the_bound_and_near_the_truth(mark):
    true, frame = cohort(mark)
    likely, unheard = with_likely_thresholds(read_audiograms(frame)).at(HZ)[:, 0], true > 80
    assert np.array_equal(likely[~unheard], true[~unheard])
    assert unheard.sum() > 20 and likely[unheard].min() > 78
    assert abs(np.mean(likely[unheard] - true[unheard])) < 3


def test_fits_and_scores_are_not_drawn_to_120_db():
    true, frame = cohort("NR")
    model = profiles.fit_hearing4all(frame, profiles=2, fit_features=["air_1000", "air_4000"])
    assert model.to_frame()["air_4000"].tolist() == pytest.approx(
        [true[::2, 3].mean(), true[1::2, 3].mean()], abs=3
    )
    compared = profiles.compare(frame, ["who"], samples=10, size=100)
    assert compared.x.max() < 105
    assert len(compared.tables["no_response"]["listener"]) == (true > 80).any(1).sum()
    assert "120" not in " ".join(compared.cautions)


def test_an_archetype_is_withheld_if_it_depends_on_an_unheard_threshold():
    pytest.importorskip("sklearn")
    rng = np.random.RandomState(0)
    low, high = rng.uniform(20, 115, (2, 30, 1))
    levels = np.hstack([low, low, low, high, high, high]) // 5 * 5
    cells = pd.DataFrame(levels, columns=[250, 500, 1000, 2000, 4000, 8000]).astype(object)
    cells.iloc[0] = [30, 30, 30, ">30", ">30", ">30"]
    cells.iloc[1] = [115, 115, 115, 115, 115, ">115"]
    found = profiles.assign(cells, "bear-archetypes").profile
    assert found[:2].tolist() == ["undetermined (no response)", "C"]


@pytest.mark.parametrize("framework", ["bear-archetypes", "hearing4all"])
def test_a_profile_is_withheld_if_it_depends_on_a_raised_lowest_level(framework):
    low, high = np.random.default_rng(1).choice([5, 70], (2, 60, 1)) + np.arange(60)[:, None] % 3 * 5
    levels = np.hstack([low, low, low, high, high, high])
    levels[0], levels[1] = 70, [70, 70, 70, 5, 5, 5]
    ears = read_audiograms(pd.DataFrame(levels, columns=[250, 500, 1000, 2000, 4000, 8000]))
    floors = np.zeros_like(ears.floors)
    floors[0], floors[1] = ears.levels["air"][0] == 70, ears.levels["air"][1] == 5
    options = {"profiles": 4, "fit_features": ["air_500", "air_4000"]} if framework == "hearing4all" else {}
    plain = profiles.assign(ears, framework, **options).profile
    found = profiles.assign(replace(ears, at_floor=floors), framework, **options).profile
    assert found.tolist() == ["undetermined (lowest level heard)", *plain[1:]]
