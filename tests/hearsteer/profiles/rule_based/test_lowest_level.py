"""A threshold at a booth's raised lowest level may be better than that level."""

import pytest

from hearsteer import profiles, speech
from hearsteer.audiograms.collection import PTA4_HZ, Audiograms, joined
from runner.audiogram import Audiogram, Point


def screened(levels, floor_db_hl=20):
    right = dict(zip(PTA4_HZ, levels, strict=True))
    heard = [("right", hz) for hz, level in right.items() if level == floor_db_hl]
    return Audiograms.of_one({"right": right}, f"P{sum(levels)}").with_floors(heard)


def test_a_grade_is_a_range_only_where_the_lowest_level_leaves_it_open():
    cohort = joined([screened(levels) for levels in ([20] * 4, [20, 55, 55, 55], [25] * 4)])
    table = profiles.assign(cohort, "who")
    # The second one's mean lies between 38.75 and 46.25 dB.
    assert table.profile.tolist() == ["normal to mild (lowest level heard)", "moderate", "mild"]
    assert table.pta4.isna().tolist() == [True, True, False]


def test_the_usual_lowest_level_is_a_threshold():
    table = profiles.assign(screened([-10] * 4, -10), "who")
    assert (table.profile[0], table.pta4[0]) == ("normal", -10)


def test_the_interval_of_a_speech_prediction_reaches_normal_hearing():
    (row,) = speech.predict(screened([20] * 4), noises=["quiet"]).rows()
    assert row["low_db_spl"] < 19.9 < row["high_db_spl"]


def test_a_speech_prediction_is_a_bound_only_where_the_lowest_level_matters():
    cohort = joined([screened(levels) for levels in ([20] * 4, [25] * 4, [55, 55, 55, 20])])
    assert [row["at_most"] for row in speech.predict(cohort, noises=["quiet"]).rows()] == [True, False, False]


@pytest.mark.parametrize(("at_floor", "gap_db"), [(False, 20), (True, None)])
def test_the_lowest_level_makes_no_air_bone_gap(at_floor, gap_db):
    air = Point(ear="right", frequency_hz=500, level_db_hl=20, at_floor=at_floor)
    bone = Point(ear="right", frequency_hz=500, level_db_hl=0)
    assert Audiogram(method="steered", points=(air,), bone=(bone,)).gap_db(bone) == gap_db
