import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearsteer import InputError
from tests.hearsteer.ema.small_study import CLEAN, GRADES, ORDERED, assert_clean, graded, read, write


def test_ordered_categories_of_a_frame_need_no_declaration(frame):
    assert_clean(read(frame.assign(effort=pd.Categorical(frame.effort, GRADES, ordered=True))))


@pytest.mark.parametrize(
    "order",
    [
        ["-1", "0", "1"],
        ["0.5", "1", "1.5"],
        ["g2", "g9", "g10"],
        ["Q-1", "Q-2", "Q-3"],
        ["1 never", "2", "3 often"],
        ["-1 = worse", "0 = same", "+1 = better"],
        ["no", "yes"],
    ],
)
def test_orders_that_can_be_known(order):
    assert graded(order[::-1]).attributes["effort"].levels == tuple(order)


@pytest.mark.parametrize(
    "labels",
    [
        ["low", "mid", "high"],
        ["1", "2", "don't know"],
        ["a1", "b2"],
        ["old", "new"],
        ["2 days", "1 week", "3 months"],
    ],
)
def test_orders_that_cannot_be_known_list_the_labels(labels):
    with pytest.raises(InputError, match="cannot be known") as error:
        graded(labels)
    assert all(label in str(error.value) for label in labels)


@pytest.mark.parametrize("code", [99, -9, 9])
def test_a_missing_code_never_becomes_a_grade(code):
    with pytest.raises(InputError, match="jump"):
        graded([1, 2, 3, 4, 5, code])
    assert graded([1, 2, 3, 4, 5, code], missing=code).grades["effort"].tolist() == [0, 1, 2, 3, 4, -1]


@given(st.lists(st.integers(1, 4), min_size=2).filter(lambda grades: len(set(grades)) > 1))
def test_numeric_grades_keep_their_values(grades):
    data = graded(grades)
    assert [int(data.attributes["effort"].levels[code]) for code in data.grades["effort"]] == grades


def phases(labels):
    table = pd.DataFrame({"id": "a", "phase": labels, "effort": range(len(labels))})
    return read(table, situations=[]).dimensions[0].levels


@pytest.mark.parametrize(
    "order",
    [
        ("Before fitting", "After fitting", "Follow-up"),
        ("Pretest", "Posttest"),
        ("visit_pre", "visit_post"),
        ("without aid", "with aid"),
        ("unversorgt", "versorgt"),
        ("Baseline", "Week 4", "Week 12"),
        ("Baseline", "Aided"),
        ("A", "B"),
        ("Baseline", "A", "B"),
        ("Aid A", "Aid B"),
        ("Phase I", "Phase II", "Phase III"),
        ("test", "retest"),
        ("placebo", "active"),
        ("unaided", "hearing aid"),
        ("pre", "1 month", "6 months"),
        ("Baseline", "control", "experimental"),
        ("15.02.2024", "01.03.2024"),
        ("2024-01-31", "2024-05-01"),
    ],
)
def test_the_order_of_rows_does_not_turn_a_phase_effect_round(order):
    assert phases(order) == phases(order[::-1]) == order


@pytest.mark.parametrize(
    "labels",
    [
        [1, 2, 99],
        [-99, 0, 1],
        [-1, 1, 2, 3, 4, 5],
        [1, 2, 3, 4, 5, 6, 7, 9],
        [1, 2, 3, 4, 5, 8, 9],
        [-1, 0, 25, 50, 75, 100],
        [-1, *range(11)],
        [-9, *range(0, 101, 2)],
    ],
)
def test_missing_codes_on_short_scales_and_just_below(labels):
    with pytest.raises(InputError, match="jump"):
        graded(labels)


@pytest.mark.parametrize("labels", [[1, 2, 3, 5], [1, 2, 3, 4, 5, 7], [1, 2, 3, 4, 5, 7, 8]])
def test_grades_beyond_a_gap_may_be_codes(labels):
    with pytest.raises(InputError, match="irregular"):
        graded(labels)


@pytest.mark.parametrize(
    "labels", [[-2, -1, 0, 1, 2], [1, 2, 4, 5], [0, *range(2, 9), 10], [1, 2, 3, 5, 6, 7]]
)
def test_a_grade_that_nobody_used_is_no_doubt(labels, caplog):
    graded(labels)
    assert not caplog.text


def test_a_missing_code_may_hold_for_one_column(tmp_path):
    path = write(tmp_path, CLEAN.replace("none", "70"))
    data = read(path, covariates="level", missing="Effort=70", **ORDERED)
    assert data.left_out == {"missing ratings of effort": 1}


def test_accents_match_however_they_are_encoded():
    spellings = ["Caf\u00e9", "Cafe\u0301"]
    data = read(pd.DataFrame({"id": spellings, "place": spellings, "effort": [1, 2]}), phase=None)
    assert (len(data.participants), data.shape) == (1, (1,))


def test_phases_of_unknown_order_are_refused():
    with pytest.raises(InputError, match=r"'omni', 'beam'.*--order 'phase=A,B'"):
        phases(["omni", "beam"])
    with pytest.raises(InputError, match="cannot be known"):
        phases(["U", "A"])


@given(st.permutations(["shop", "Home", "car", "shop"]))
def test_situations_and_groups_do_not_follow_the_order_of_rows(labels):
    data = read(
        pd.DataFrame({"id": range(4), "place": labels, "site": labels, "effort": range(4)}),
        phase=None,
        groups="site",
    )
    assert data.dimensions[0].levels == data.groupings[0].levels == ("car", "Home", "shop")


@pytest.mark.parametrize("label", ["4 = weiß nicht", "0 = Don't know"])
def test_a_numbered_dont_know_is_no_grade(label):
    labels = ["1 = never", "2 = at times", "3 = always", label]
    with pytest.raises(InputError, match="is no grade"):
        graded(labels)
    assert graded(labels, missing=label).grades["effort"].tolist() == [0, 1, 2, -1]


@pytest.mark.parametrize(
    "order",
    [
        ("Pre-op", "6 weeks post-op", "12 months post-op"),
        ("Baseline", "6 weeks", "3 months"),
        ("Day 10", "Week 6", "Month 3"),
    ],
)
def test_phases_go_by_the_time_since_a_treatment(order):
    assert phases(list(order[::-1])) == order
