import numpy as np
import pytest

from hearsteer import InputError
from hearsteer.ema.reading.reader import read_data
from hearsteer.ema.settings import load_settings
from tests.hearsteer.ema.small_study import CLEAN, COLUMNS, GRADES, ORDERED, assert_clean, graded, read, write


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "My study\n\n" + CLEAN.replace(",", ";").replace(".", ",").replace("id;", "ID;") + ";;;;\n",
        CLEAN.replace("home", '"""home"""').replace("much", '"""much"""'),  # as m-Path writes labels
        CLEAN.replace("c,after,home,much", "c,After, HOME. ,Much"),
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    data = read(write(tmp_path, text), covariates="level", **ORDERED)
    assert_clean(data)
    assert data.covariates["level"].tolist() == [55.5, 70, 48, 66, 51]


def test_a_table_of_people_may_have_lost_its_leading_zeros(tmp_path, caplog):
    reports = write(tmp_path, CLEAN.replace("\na,", "\n01,").replace("\nb,", "\n02,"))

    def ages(rows):
        people = write(tmp_path, f"id,age\nc,60\n{rows}", "people.csv")
        return read(reports, people, covariates="age", **ORDERED).traits["age"].tolist()

    assert ages("2,70\n1,50\n") == [50, 70, 60]
    assert "its '2' is taken for '02'" in caplog.text
    assert ages("2,70\n1,50\n01,30\n") == [30, 70, 60]


def test_rows_left_out_are_counted(tmp_path):
    text = (
        CLEAN
        + "Mean,,,1.2,58\n,after,home,some,50\nc,after,.,some,50\nc,after,home,NA,50\nc,after,home,some,\n"
    )
    data = read(write(tmp_path, text), covariates="level", **ORDERED)
    assert data.left_out == {
        "summary rows, or rows without id": 2,
        "rows without place": 1,
        "missing ratings of effort": 1,
        "rows without level, not used for ratings": 1,
    }
    assert (data.report_counts.sum(), data.grade_counts["effort"].sum()) == (7, 5)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN.replace("much,51", "mcuh,51"), {}, "line 6, column 'effort': 'mcuh' is not among"),
        (CLEAN, {"attributes": "efort"}, "Did you mean 'effort'"),
        (CLEAN, {"order": {"efort": GRADES}}, "Did you mean 'effort'"),
        (CLEAN, {"order": {"effort": ["none", "None"]}}, "each label once"),
        (CLEAN, {"groups": "level"}, "line 3.*'a' has another value"),
        (CLEAN, {"covariates": "place"}, "named twice"),
        (CLEAN, {"effects": "phase:plaec"}, "Did you mean 'place'"),
        (CLEAN, {"participant": ""}, "--participant"),
        (CLEAN, {"linck": "probit"}, "Did you mean 'link'"),
        (CLEAN.replace("70", "loud"), {"covariates": "level"}, "line 3.*'loud' is not a number"),
        (CLEAN.replace("much", "some").replace("none", "some"), {}, "fewer than two different grades"),
        (CLEAN + "".join(f"a,after,p{n},some,1\n" for n in range(50)), {}, "--covariate"),
        (CLEAN.splitlines()[0], {}, "0 participants"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path, text), **ORDERED | options)


def test_settings_file_renames_recodes_and_yields_to_options(tmp_path):
    text = """
        participant = "id"
        attributes = "effort"
        situations = ["place"]
        link = "probit"
        rename = {Q1 = "effort"}
        recode.place = {market = "shop"}
        order.effort = ["none", "some", "much"]
    """
    settings = load_settings(write(tmp_path, text, "a.toml"), {"phase": "phase", "link": "logit"})
    assert settings.link == "logit"
    assert_clean(
        read_data(write(tmp_path, CLEAN.replace("effort", "q1").replace("shop", "market", 1)), settings)
    )


def test_a_misspelt_column_under_missing_is_refused(frame):
    with pytest.raises(InputError, match="Did you mean 'level'"):
        read(frame, covariates="level", missing="levl=70", **ORDERED)
    assert graded(["1", "2", "x = skip"], missing=["x = skip", "9 = unsure"]).grades["effort"][-1] == -1


def test_covariates_are_recoded(frame):
    data = read(frame, covariates="level", recode={"level": {"70": 71.5, "48": ""}}, **ORDERED)
    np.testing.assert_array_equal(data.covariates["level"], [55.5, 71.5, np.nan, 66, 51])


def test_an_option_overrides_the_file_in_any_letter_case(tmp_path, frame):
    path = write(tmp_path, 'order.Effort = ["much", "some", "none"]', "a.toml")
    assert_clean(read_data(frame, load_settings(path, COLUMNS | ORDERED)))


def test_ids_survive_a_spreadsheet(frame):
    data = read(frame.assign(id=["1", "1.01", "1.1", "1.10", "1.0"]), **ORDERED)
    assert (data.participants, data.person.tolist()) == (("1", "1.01", "1.1", "1.10"), [0, 1, 2, 3, 0])
    for twins in (["01", "1"], ["P1", "p001"]):
        with pytest.raises(InputError, match="differ only in leading zeros"):
            read(frame.assign(id=[*twins, "2", "3", "4"]), **ORDERED)


def test_a_row_of_sds_is_no_participant(tmp_path):
    text = CLEAN.replace("\na,", "\nMax,").replace("\nb,", "\nMW,") + "M,,,1.2,58\nSD,,,0.8,9\n"
    data = read(write(tmp_path, text), **ORDERED)
    assert (data.participants, data.left_out) == (("Max", "MW", "c"), {"summary rows, or rows without id": 2})


@pytest.mark.parametrize("code", [-999, -99, 999])
def test_a_missing_code_never_becomes_a_level(frame, code):
    frame.loc[1, "level"] = code
    with pytest.raises(InputError, match=f"--missing 'level={code}'"):
        read(frame, covariates="level", **ORDERED)
    assert np.isnan(read(frame, covariates="level", missing=code, **ORDERED).covariates["level"][1])
