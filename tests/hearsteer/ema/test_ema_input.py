import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearsteer import InputError
from hearsteer.ema.data import read_data
from hearsteer.ema.settings import load_settings

GRADES = ["none", "some", "much"]
CLEAN = """id,phase,place,effort,level
a,after,home,some,55.5
a,before,shop,much,70
b,before,home,none,48
b,after,shop,some,66
c,after,home,much,51
"""
COLUMNS = {"participant": "id", "phase": "phase", "situations": "place", "attributes": "effort"}
ORDERED = {"order": {"effort": GRADES}}


def read(source, people=None, **options):
    return read_data(source, load_settings(None, COLUMNS | options), people)


def write(folder, text, name="study.csv"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(text)
    return folder / name


def assert_clean(data):
    assert data.participants == ("a", "b", "c")
    assert [factor.levels for factor in data.dimensions] == [("before", "after"), ("home", "shop")]
    assert data.attributes["effort"].levels == tuple(GRADES)
    assert (data.cell.tolist(), data.grades["effort"].tolist()) == ([2, 1, 0, 3, 2], [1, 2, 0, 1, 2])


@pytest.fixture
def frame(tmp_path):
    return pd.read_csv(write(tmp_path, CLEAN), keep_default_na=False)


def graded(labels, **options):
    table = pd.DataFrame({"id": range(len(labels)), "effort": labels})
    return read(table, phase=None, situations=[], **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "My study\n\n" + CLEAN.replace(",", ";").replace(".", ",").replace("id;", "ID;") + ";;;;\n",
        CLEAN.replace("c,after,home,much", "c,After, HOME ,Much"),
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    data = read(write(tmp_path, text), covariates="level", **ORDERED)
    assert_clean(data)
    assert data.covariates["level"].tolist() == [55.5, 70, 48, 66, 51]


def test_ordered_categories_of_a_frame_need_no_declaration(frame):
    assert_clean(read(frame.assign(effort=pd.Categorical(frame.effort, GRADES, ordered=True))))


@pytest.mark.parametrize(
    ("suffix", "writer"), [(".sav", pyreadstat.write_sav), (".DTA", pyreadstat.write_dta)]
)
def test_value_labels_give_the_order(tmp_path, frame, suffix, writer):
    path = tmp_path / f"labelled{suffix}"
    writer(
        frame.assign(effort=frame.effort.map(GRADES.index)),
        path,
        variable_value_labels={"effort": dict(enumerate(GRADES))},
    )
    assert_clean(read(path))
    with pytest.raises(InputError, match="SPSS or Stata"):
        read(write(tmp_path, "no such format" * 50, f"bad{suffix}"))


def test_spss_missing_codes_are_missing(tmp_path, frame):
    labels = {"effort": {**dict(enumerate(GRADES)), 9: "no answer"}}
    coded = frame.assign(effort=[1, 2, 0, 9, 2])
    pyreadstat.write_sav(
        coded, tmp_path / "a.sav", variable_value_labels=labels, missing_ranges={"effort": [9]}
    )
    data = read(tmp_path / "a.sav")
    assert data.attributes["effort"].levels == tuple(GRADES)
    assert data.left_out == {"missing ratings of effort": 1}


def test_workbook_with_a_sheet_for_each_participant(tmp_path, frame, caplog, monkeypatch):
    monkeypatch.delattr("python_calamine.CalamineWorkbook")  # only the capped child may open it
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for name, part in frame.groupby("id"):
            part.drop(columns="id").to_excel(book, sheet_name=name, index=False)
        book.book.create_sheet("empty")
    assert_clean(read(tmp_path / "book.xlsx", participant="@sheet", **ORDERED))
    read(tmp_path / "book.xlsx", participant="@file", **ORDERED)
    assert "only the sheet 'a'" in caplog.text


def test_folder_with_a_file_for_each_participant(tmp_path, frame):
    root = tmp_path / "reports"
    root.mkdir()
    for name, part in frame.groupby("id"):
        write(
            root, part.drop(columns="id").to_csv(index=False), f"Site_{10 if name == 'c' else 1}/{name}.csv"
        )
    write(root, "lock", "~$open.xlsx")
    people = write(root, "name,pta\nC,60\nA,20\nB,35\n", "people.csv")
    data = read(root, people, participant="@file", groups="@folder", covariates="pta", **ORDERED)
    assert_clean(data)
    assert (data.groupings[0].levels, data.group.tolist()) == (("Site_1", "Site_10"), [0, 0, 1])
    assert data.traits["pta"].tolist() == [20, 35, 60]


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


def test_a_missing_code_may_hold_for_one_column(tmp_path):
    path = write(tmp_path, CLEAN.replace("none", "70"))
    data = read(path, covariates="level", missing="Effort=70", **ORDERED)
    assert data.left_out == {"missing ratings of effort": 1}


def test_accents_match_however_they_are_encoded():
    spellings = ["Caf\u00e9", "Cafe\u0301"]
    data = read(pd.DataFrame({"id": spellings, "place": spellings, "effort": [1, 2]}), phase=None)
    assert (len(data.participants), data.shape) == (1, (1,))


def test_a_copy_in_the_folder_is_refused(tmp_path, frame):
    longer = pd.concat([frame, frame])
    longer.to_csv(tmp_path / "study.csv", index=False)
    longer.to_excel(tmp_path / "backup.xlsx", index=False)
    with pytest.raises(InputError, match="the same reports"):
        read(tmp_path, **ORDERED)


def test_rows_left_out_are_counted(tmp_path):
    text = (
        CLEAN
        + "Mean,,,1.2,58\n,after,home,some,50\nc,after,,some,50\nc,after,home,NA,50\nc,after,home,some,\n"
    )
    data = read(write(tmp_path, text), covariates="level", **ORDERED)
    assert data.left_out == {
        "rows without id": 2,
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


QUESTIONNAIRE = """<?xml version="1.0" encoding="utf-8"?>
<mobiquest>
  /* <question id="101" type="radio"><option id="101_01"><text>old</text></option></question> */
  <question id="101" type="radio"><label><text>Effort?</text></label>
    <option id="101_01"><text>much</text></option>
    <option id="101_02"><text>some</text></option>
    <option id="101_03"><text>none</text></option>
  </question>
  <question id="102" type="checkbox"><label><text>Who talks?</text></label>
    <option id="102_01"><text>I</text></option><option id="102_02"><text>others</text></option>
  </question>
  <question id="103" type="text"><label><text>Remarks</text></label></question>
</survey></mobiquest>"""


def test_olmega(tmp_path):
    answers = [("d1", "10101", "10202;10201"), ("d1", "", "10201"), ("d2", "10103", "10201;10202")]
    for index, (device, effort, who) in enumerate(answers):
        record = f"""<mobiquest><record uri="x"><value device_id="{device}"/>
            <value start_date_UTC="2024-05-01T10:00:0{index}"/>
            <value question_id="101" {f'option_ids="{effort}"' * bool(effort)}/>
            <value question_id="102" option_ids="{who}"/>
            <value question_id="103" option_ids="TV & radio < 5 min"/></record></mobiquest>"""
        last = write(tmp_path, record, f"{device}_20240501_10000{index}000.xml")
    options = {"participant": "device_id", "phase": None, "situations": "102", "rename": {"101": "effort"}}
    with pytest.raises(InputError, match="--questionnaire"):
        read(tmp_path, **options, **ORDERED)
    write(tmp_path, QUESTIONNAIRE, "questions.xml")
    data = read(tmp_path, **options, **ORDERED)
    assert (data.participants, data.dimensions[0].levels) == (("d1", "d2"), ("I; others", "I"))
    np.testing.assert_array_equal(data.grades["effort"], [2, -1, 0])
    last.write_text(record.replace("10103", "10109"))
    with pytest.raises(InputError, match="unknown option 10109"):
        read(tmp_path, **options, **ORDERED)
    last.write_text(record[:150])
    with pytest.raises(InputError, match="cut short"):
        read(tmp_path, **options, **ORDERED)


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
        ("2024-01-31", "2024-05-01"),
    ],
)
def test_the_order_of_rows_does_not_turn_a_phase_effect_round(order, caplog):
    assert phases(order) == phases(order[::-1]) == order
    assert "first appear" not in caplog.text


def test_phases_of_unknown_order_get_a_warning(caplog):
    assert phases(["omni", "beam"]) == ("omni", "beam")
    assert "first appear: 'omni', 'beam'" in caplog.text


@pytest.mark.parametrize("labels", [[1, 2, 99], [-99, 0, 1], [-1, 1, 2, 3, 4, 5]])
def test_missing_codes_on_short_scales_and_just_below(labels):
    with pytest.raises(InputError, match="jump"):
        graded(labels)


def test_a_skipped_grade_gets_a_warning(caplog):
    graded([-2, -1, 0, 1, 2])
    assert not caplog.text
    graded([1, 2, 3, 4, 5, 6, 7, 9])
    assert "skip a number" in caplog.text


def test_a_labelled_value_may_be_called_missing_by_its_code(tmp_path, frame):
    labels = {"effort": dict(enumerate([*GRADES, "cannot say"]))}
    pyreadstat.write_sav(
        frame.assign(effort=[1, 2, 0, 3, 2]), tmp_path / "a.sav", variable_value_labels=labels
    )
    assert read(tmp_path / "a.sav", missing="effort=3").grades["effort"].tolist() == [1, 2, 0, -1, 2]
    assert_clean(read(frame.assign(effort=pd.Categorical(frame.effort, GRADES, ordered=True)), missing=0))


def test_a_misspelt_column_under_missing_is_refused(frame):
    with pytest.raises(InputError, match="Did you mean 'level'"):
        read(frame, covariates="level", missing="levl=70", **ORDERED)
    assert graded(["1", "2", "x = skip"], missing=["x = skip", "9 = unsure"]).grades["effort"][-1] == -1


def test_covariates_are_recoded(frame):
    data = read(frame, covariates="level", recode={"level": {"70": 71.5, "48": ""}}, **ORDERED)
    np.testing.assert_array_equal(data.covariates["level"], [55.5, 71.5, np.nan, 66, 51])


def test_files_of_one_name_in_two_folders(tmp_path, monkeypatch, caplog):
    for site in ("north", "south"):
        write(tmp_path, CLEAN, f"{site}/01.csv")
    read(tmp_path, participant="@file", **ORDERED)
    assert "'01' in 'north' and in 'south' are taken to be one" in caplog.text
    (tmp_path / "north/work").mkdir()
    monkeypatch.chdir(tmp_path / "north/work")
    assert read("..", groups="@folder", **ORDERED).groupings[0].levels == ("north",)


def test_python_callers_get_input_errors(tmp_path, frame):
    for wrong in ([frame, frame], frame.effort.index, frame.to_dict(), None, tmp_path / "absent.csv"):
        with pytest.raises(InputError, match=r"one data frame|does not exist"):
            read(wrong)
    with pytest.raises(InputError, match="no settings file"):
        load_settings(tmp_path / "absent.toml", {})
