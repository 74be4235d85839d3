"""A cohort that comes as a file for each visit, ear or conduction."""

import pandas as pd
import pytest

from hearsteer import InputError
from hearsteer.audiograms import read_audiograms


@pytest.fixture
def files(tmp_path):
    def files(**tables):
        for name, text in tables.items():
            (tmp_path / f"{name}.csv").write_text(text.replace(" / ", "\n"), encoding="utf-8")
        return [tmp_path / f"{name}.csv" for name in tables]

    return files


def level(db, ear="R"):
    return f"id,{ear}500,{ear}1000 / a,{db},{db}"


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    "names",
    [
        ("preop", "postop"),
        ("Audio_Pre-op", "Audio_Post-op"),
        ("stapes_6_weeks", "stapes_3_months"),
        ("visit2", "visit10"),
        ("2023-12-01", "2024-03-01"),
    ],
)
def test_names_order_the_visits_however_the_files_are_given(files, names, step):
    paths = files(**{names[0]: level(60), names[1]: level(20)})[::step]
    found = [read_audiograms(paths, visit=visit).at([500])[0, 0, 0] for visit in ("first", "last")]
    assert found == [60, 20]


def test_names_without_an_order_tell_visits_apart_but_choose_none(files):
    paths = files(ward=level(60), clinic=level(20))
    assert read_audiograms(paths).dates == ["ward", "clinic"]
    with pytest.raises(InputError, match=r"cannot be put in order.*preop\.csv"):
        read_audiograms(paths, visit="last")


def test_files_of_different_people_get_no_dates(files):
    paths = files(M1=level(60), M2=level(20).replace("a,", "b,"))
    assert read_audiograms(paths).dates == ["", ""]


@pytest.mark.parametrize("date", ["", "2024-03-01"])
def test_a_file_for_each_ear_gives_the_better_ear(files, date):
    paths = files(right=f"id,date,R500,R1000 / a,{date},20,25", left=f"id,date,L500,L1000 / A,{date},70,95NR")
    found = read_audiograms(paths, visit="last")
    assert (found.ears("better").at([500, 1000]).tolist(), found.left_out) == ([[20, 25]], {})
    assert found.ears("worse").no_response_at([500, 1000]).tolist() == [[False, True]]
    assert found.air_bounds[0, :2].tolist() == [[20, 25], [70, 95]]


def test_air_and_bone_of_each_visit_are_joined(files):
    bone = "id,age,BC_R_500,BC_R_1000 / a,{},{},15"
    paths = files(
        post_air=level(25), post_bone=bone.format(41, 10), pre_air=level(60), pre_bone=bone.format(40, 20)
    )
    found = read_audiograms(paths)
    assert (found.dates, found.details.texts("age"), found.warnings()) == (["post", "pre"], ["41", "40"], [])
    assert (found.at([500]) - found.at([500], "bone"))[:, 0, 0].tolist() == [15, 40]


@pytest.mark.parametrize("dates", [("", ""), ("2024-01-01", "2024-03-01")])
def test_ears_of_different_visits_stay_apart(files, dates):
    paths = files(pre=f"id,date,R500,R1k / a,{dates[0]},5,5", post=f"id,date,L500,L1k / a,{dates[1]},5,5")
    assert len(read_audiograms(paths)) == 2


def test_a_list_of_frames_keeps_its_order():
    frames = [pd.DataFrame({"id": ["a"], "R500": [db], "R1000": [db]}) for db in (60, 20)]
    assert read_audiograms(frames, visit="last").at([500])[0, 0, 0] == 20


def test_an_id_that_lost_its_zeros_is_not_another_person(files):
    header = "id,visit,R500,R1000"
    pre, post, both = files(
        pre=f"{header} / 007,pre,60,60", post=f"{header} / 7,post,5,5", both=f"{header} / 007,1,5,5 / 7,2,5,5"
    )
    for source in ([pre, post], both):
        with pytest.raises(InputError, match="'007' and '7' differ only in leading zeros"):
            read_audiograms(source)


@pytest.mark.parametrize(
    "header",
    [
        "id,pre_AC_500,pre_AC_1000,post_AC_500,post_AC_1000",
        ",Pre-op,,Post-op, / id,500,1000,500,1000",
        ",Pre-op,,1 year, / ,AC,,AC, / id,500,1000,500,1000",
    ],
)
def test_visits_side_by_side_are_named_as_the_cause(files, header):
    with pytest.raises(InputError, match=r"several visits \(pre"):
        read_audiograms(files(stapes=f"{header} / a,60,60,20,20 / b,50,50,10,10"))


def test_the_visit_that_has_no_place_is_named(files):
    paths = files(stapes="id,visit,R500,R1000 / a,Pre-op,5,5 / a,Post-op,5,5 / a,Revision,5,5")
    with pytest.raises(InputError, match="'Revision' is unclear"):
        read_audiograms(paths, visit="last")


def gaps(found):
    return (found.at([500]) - found.at([500], "bone"))[:, 0, 0].tolist()


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("air", "bone"),
    [
        (("2025-01-15", "2025-03-02"), ("15/01/2025", "02/03/2025")),
        (("01/15/2025", "03/02/2025"), ("15/01/2025", "02/03/2025")),
        (("2025-01-15 10:15", "2025-03-02 09:00"), ("15.01.2025", "2.3.2025")),
        (("2025-01-15 10:15", "2025-03-02 09:00"), ("2025-01-15 10:25", "2025-03-02 09:10")),
        (("2025-01-15 10:15", "2025-01-15 16:00"), ("2025-01-15 10:25", "2025-01-15 15:50")),
        (("01/02/2025 10:15", "03/04/2025 09:00"), ("01/02/2025", "03/04/2025")),
        (("Pre-op", "6 months"), ("preop", "6 Months")),
    ],
)
def test_air_and_bone_are_joined_however_their_visit_is_written(files, air, bone, step):
    paths = files(
        air=f"id,date,R500,R1000 / a,{air[0]},60,60 / a,{air[1]},30,30",
        bone=f"id,date,BC_R_500,BC_R_1000 / a,{bone[1]},20,20 / a,{bone[0]},10,10",
    )
    found = read_audiograms(paths[::step])
    assert (found.dates, gaps(found), found.warnings()) == (list(air), [50, 10], [])


def test_air_and_bone_with_their_own_times_in_one_table(files):
    rows = "a,2025-01-15 10:15,AC,60,60,5,5 / a,2025-01-15 10:25,BC,10,10,5,5"
    assert gaps(read_audiograms(files(both=f"id,date,conduction,R500,R1000,L500,L1000 / {rows}"))) == [50]


@pytest.mark.parametrize("date", ["2025-01-15", "2025-01-16", ""])
def test_bone_that_fits_no_one_audiogram_stays_apart_and_says_why(files, date):
    paths = files(
        air="id,date,R500,R1000 / a,2025-01-15 10:15,60,60 / a,2025-01-15 16:00,30,30",
        bone=f"id,date,BC_R_500,BC_R_1000 / a,{date},10,10",
    )
    found = read_audiograms(paths)
    assert len(found) == 3
    assert "no one air audiogram has their date" in found.warnings()[0]


def test_the_day_before_is_not_the_day_after(files):
    paths = files(air="id,visit,R500,R1k / a,Day -1,60,60", bone="id,visit,BC_R_500,BC_R_1k / a,Day 1,5,5")
    assert len(read_audiograms(paths)) == 2
