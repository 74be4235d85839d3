import pytest

from hearsteer import InputError
from hearsteer.io.categories import unanswered_categories
from tests.hearsteer.ema.small_study import CLEAN, ORDERED, assert_clean, read, write


@pytest.mark.parametrize("mark", ["-999", "99", "-1", "SKIPPED", "NO_ANSWER"])
def test_a_mark_for_no_answer_is_no_situation(tmp_path, mark):
    path = write(tmp_path, CLEAN + f"c,after,{mark},,50\n")
    with pytest.raises(InputError, match=f"--missing 'place={mark}'"):
        read(path, **ORDERED)
    data = read(path, missing=[f"place={mark}"], **ORDERED)
    assert data.left_out == {"rows without place": 1}
    assert data.report_counts.sum() == 5


@pytest.mark.parametrize("labels", ["-1 0 1", "-7 0 7", "55 66 77 88", "1 2 9", "97 98 99", "home other"])
def test_ordinary_categories_are_no_marks(labels):
    assert unanswered_categories(labels.split()) == []


def test_a_code_among_numbered_categories_is_a_mark():
    assert unanswered_categories(["1", "2", "99"]) == ["99"]


def test_no_conversation_is_not_the_greatest_effort(tmp_path):
    text = CLEAN.replace("none", "1 = none").replace("some", "2 = some")
    with pytest.raises(InputError, match="is no grade"):
        read(write(tmp_path, text.replace("much", "3 = no conversation")))


def test_f_and_female_are_one_group(tmp_path):
    people = write(tmp_path, "id,sex\na,F\nb,Male\nc,female\n", "people.csv")
    data = read(write(tmp_path, CLEAN), people, groups="sex", **ORDERED)
    assert (data.groupings[0].levels, data.group.tolist()) == (("F", "Male"), [0, 1, 0])


def test_numbered_sites_have_no_slope(tmp_path):
    people = write(tmp_path, "id,site\na,1\nb,2\nc,3\n", "people.csv")
    with pytest.raises(InputError, match="--group"):
        read(write(tmp_path, CLEAN), people, covariates="site", **ORDERED)


def test_reports_and_people_must_agree(tmp_path):
    header, *rows = CLEAN.splitlines()
    rows = [f"{row},{'new' if row[0] == 'a' else 'old'}" for row in rows]
    reports = write(tmp_path, "\n".join([f"{header},user", *rows]))
    agreeing = write(tmp_path, "id,user\na,New\nb,\nc,old\n", "people.csv")
    assert_clean(read(reports, agreeing, groups="user", **ORDERED))
    corrected = write(tmp_path, "id,user\na,new\nb,new\nc,old\n", "people.csv")
    with pytest.raises(InputError, match="'user' of 'b' is 'old' in the reports, but 'new'"):
        read(reports, corrected, groups="user", **ORDERED)
