"""A trial's database, exported with its tick boxes, its events and the age in one row."""

import pytest

from hearsteer import InputError
from hearsteer.audiograms import read_audiograms


@pytest.fixture
def read(tmp_path):
    def read(*lines, **options):
        (tmp_path / "trial.csv").write_text("\n".join(lines), encoding="utf-8")
        return read_audiograms(tmp_path / "trial.csv", **options)

    return read


@pytest.mark.parametrize("ticks", ["1,0", "0,0", "1,2", "Yes,No", "Checked,Unchecked", "1.0,"])
@pytest.mark.parametrize("names", ["r_500_masked,r_1000_masked", "ac_r_masked___500,ac_r_masked___1000"])
def test_a_tick_for_masking_is_no_threshold(read, names, ticks):
    found = read(f"id,ac_r_500,ac_r_1000,{names}", f"A,70,80,{ticks}")
    assert found.ears("right").at([500, 1000]).tolist() == [[70, 80]]


def test_masked_thresholds_still_replace_unmasked_ones(read):
    found = read("id,r_500,r_1000,r_500_masked,r_1000_masked", "A,5,50,0,75", "B,40,50,NR,")
    assert found.ears("right").at([500, 1000]).tolist() == [[0, 75], [120, 50]]


def test_masked_zeros_with_nothing_to_mark_are_thresholds(read):
    found = read("id,r_500,r_1000,bc_r_500_masked,bc_r_1000_masked", "A,45,50,0,0")
    assert found.ears("right").at([500, 1000], "bone").tolist() == [[0, 0]]


def test_a_zero_for_not_masked_is_refused(read):
    with pytest.raises(InputError, match="0 cannot be the masked threshold"):
        read("id,r_500,r_1000,r_500_masked,r_1000_masked", "A,45,50,0,75")


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("Checked", "Unchecked"), ("x", "")])
@pytest.mark.parametrize(
    "name",
    ["ac_r_1000_nr", "nr_r_1000", "ac_r_nr___1000", "r_1k_nr___1", "Right no response (choice=1000 Hz)"],
)
def test_a_tick_for_no_response_makes_the_level_a_bound(read, name, yes, no):
    found = read(f"id,ac_r_500,ac_r_1000,{name}", f"A,70,75,{yes}", f"B,70,75,{no}", f"C,70,,{yes}")
    assert found.ears("right").no_response_at([500, 1000]).tolist() == [[0, 1], [0, 0], [0, 1]]
    assert found.air_bounds[:, 0].tolist() == [[70, 75], [70, 75], [70, 120]]


@pytest.mark.parametrize(("name", "cell"), [("r_500_nr", "2"), ("nr_500", "1"), ("r_500_heard", "0")])
def test_an_unclear_mark_of_no_response_is_asked_about(read, name, cell):
    with pytest.raises(InputError, match=f"--ignore {name}"):
        read(f"id,r_500,l_500,r_1000,l_1000,{name}", f"A,70,70,75,75,{cell}")


@pytest.mark.parametrize(
    "events",
    [
        ("baseline_arm_1", "12_months_arm_1", "3_months_arm_1"),
        ("visit_1_arm_2", "visit_10_arm_2", "visit_2_arm_2"),
        ("Baseline (Arm 1: Aid)", "Month 12 (Arm 1: Aid)", "Week 6 (Arm 1: Aid)"),
    ],
)
def test_events_are_visits_and_the_age_holds_for_all(read, events):
    rows = map("A,{},{}".format, events, ["80,2,30,30", ",,50,50", ",,40,40"])
    found = read("record_id,redcap_event_name,age,consent_complete,r_500,r_1000", *rows, visit="last")
    assert found.ears("right").at([500]).tolist() == [[50]]
    assert found.details.texts("age") == ["80"]


def test_the_age_moves_on_with_the_dates(read):
    found = read("id,date,age,r_500,r_1000", "A,2020-01-01,70,30,30", "A,2024-07-01,,40,40", "B,,,40,40")
    assert found.details.texts("age") == ["70", "74.5", ""]


def test_the_age_may_come_from_a_row_without_levels(read):
    found = read("record_id,redcap_repeat_instrument,age,r_500,r_1000", "A,,70,,", "A,audiogram,,40,40")
    assert found.details.texts("age") == ["70"]
