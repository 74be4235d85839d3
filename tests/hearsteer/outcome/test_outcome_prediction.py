import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from hearsteer import InputError, outcome

USUAL = {"age": 47, "bc_pta4": 28, "wrs_max": 88.5}
COMMAND = ("outcome", "predict", "--bc-pta4", 28, "--wrs-max", 88.5)
SAMPLE = Path(__file__).with_name("model-1.json")


def test_the_fixed_interface(cli):
    result = cli.json(*COMMAND, "--age", 47)
    assert [result[name] for name in ("wrs65", "low", "high")] == pytest.approx(
        [82.132, 67.14, 97.12], abs=0.005
    )
    assert not result["extrapolation"]
    assert "82 % (95 % prediction interval 67 to 97 %)" in cli(*COMMAND, "--age", 47).stdout


@given(st.floats(0, 110), st.floats(-10, 90), st.floats(5, 100))
def test_the_published_equations(age, bone, best):
    row = outcome.predict({"age": age, "bc_pta4": bone, "wrs_max": best}).iloc[0]
    x = 79.614 - 0.2809 * age - 0.0795 * bone + 0.1957 * best
    assert row.predicted == pytest.approx(100 / (1 + np.exp(-0.063 * (x - 57.2941))), abs=1e-4)
    assert 0 <= row.low < row.predicted < row.high <= 100
    assert row.extrapolation != (27 <= age <= 78 and 3.75 <= bone <= 50 and best >= 60)


def test_extrapolation_is_marked_everywhere(cli, tmp_path):
    result = cli(*COMMAND, "--age", 85, "--vib", 40, 40, 40, 40, "--report", tmp_path / "page.html")
    for text in (result.stdout, result.stderr, (tmp_path / "page.html").read_text()):
        assert "age 85 is outside 27 to 78" in text


def test_derived_measures(cli):
    curves = ("--bc", 20, 25, 30, 35, "--vib", 50, 40, 45, 50, "--ff", 40, 30, 30, 45)
    result = cli.json("outcome", "predict", "--age", 50, "--wrs-max", 90, *curves)
    expected = {"bc_pta4": 27.5, "bc_pta3": 30, "effective_gain_500": 20, "effective_gain_pta3": 5}
    expected |= {"coupling_efficiency_pta4": 18.75, "dynamic_range_2000": 60, "dynamic_range_pta4": 45.75}
    assert {name: result[name] for name in expected} == expected


@pytest.mark.parametrize(("right", "lists"), [(0, 1), (14, 1), (20, 1), (31, 2)])
def test_the_word_tests_interval(right, lists):
    expected = 100 * np.array(binomtest(right, 20 * lists).proportion_ci())
    assert outcome.word_test_interval(5 * right / lists, lists) == pytest.approx(expected)
    expected = 100 * np.array(binomtest(right, 29 * lists).proportion_ci(method="wilson"))
    assert outcome.word_test_interval(100 * right / 29 / lists, lists, "wilson") == pytest.approx(expected)


def test_a_clinics_table(cli, tmp_path):
    bone = ";".join(f"KL {ear} {hz}" for ear in ("re", "li") for hz in (500, 1000, 2000, 4000))
    (path := tmp_path / "clinic.csv").write_text(
        f"VSB\nPatient;Seite;Alter (Jahre);WRSmax [%];{bone}\n;;Jahre;%\n"
        "A;li;47;88,5 %;0;0;0;0;28;28;28;28\nB;re;60;80;35;35;35;NR;0;0;0;0\n"
        "Mittelwert;;53,5;84\nSD;;9;6\n;;53,5;84\n"
    )
    first, second = cli.json("outcome", "predict", path)["patients"]
    assert (first["patient"], first["predicted"]) == ("A", pytest.approx(82.132, abs=1e-3))
    assert (second["predicted"], second["note"]) == (
        None,
        "bc_pta4 is unknown, since a tone drew no response",
    )
    assert cli("outcome", "predict", path, "--format", "csv").stdout.startswith("patient,predicted,low,high,")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"wrs_max": 0.85}, "in percent"),
        ({"wrs_max": 105}, "outside 0 to 100"),
        ({"bc_pta4": 999}, "outside -30 to 120"),
        ({"age": "–5"}, "-5 lies outside"),
        ({"age": float("nan")}, "age is missing"),
        ({"Alter": 50}, "mean the same"),
        ({"BC_500": 5, "KL_500": 45}, "mean the same"),
        ({"BC_500": 20, "BC_1000": 25, "BC_2000": 30, "BC_4000": 99}, "99 looks like a code"),
    ],
)
def test_impossible_values(change, message):
    with pytest.raises(InputError, match=message):
        outcome.predict(pd.DataFrame([USUAL | change]))


def test_one_share_among_percentages_is_refused():
    with pytest.raises(InputError, match=r"row 2.*looks like a share"):
        outcome.predict(pd.DataFrame([USUAL, USUAL | {"wrs_max": 0.85}]))


def test_only_a_known_unit_in_brackets_is_passed_over():
    assert outcome.predict({"Age [yrs]": 47, "BC (dB HL)": 28, "WRSmax (in %)": 88.5}).predicted[
        0
    ] == pytest.approx(82.132, abs=1e-3)
    with pytest.raises(InputError, match=r"no 'age'.*age \(months\)"):
        outcome.predict({"age (months)": 60, "bc_pta4": 28, "wrs_max": 88.5})


def test_the_other_ears_thresholds_never_stand_in():
    right = {f"BC_R_{hz}": 5 for hz in (500, 1000, 2000, 4000)} | {"age": 47, "wrs_max": 90}
    table = outcome.predict(pd.DataFrame([right | {"side": "right"}, right | {"side": "left"}]))
    assert table.note.tolist() == ["", "bc_pta4 is missing"]


@pytest.mark.parametrize("typed", ["88,5", "88,500", "88.5%"])
def test_options_take_numbers_as_people_type_them(cli, typed):
    result = cli.json("outcome", "predict", "--age", 47, "--wrs-max", typed, "--bc", "27,5", "28,5", 28, 28)
    assert result["wrs65"] == pytest.approx(82.132, abs=1e-3)


def test_a_missing_option_is_named(cli):
    assert "needs --age" in cli.refusal(*COMMAND)
    assert "'old' is not a number" in cli.refusal(*COMMAND, "--age", "old")


def test_a_model_of_version_1_still_predicts():
    assert outcome.predict(USUAL, SAMPLE).predicted[0] == pytest.approx(82.132, abs=1e-3)


def test_a_damaged_model_is_refused(tmp_path):
    model = json.loads(SAMPLE.read_text())
    model["predictors"].pop()
    (path := tmp_path / "model.json").write_text(json.dumps(model))
    with pytest.raises(InputError, match="is no model saved"):
        outcome.load_model(path)


@pytest.mark.parametrize("bone, is_named", [((10, 20, 30, 40), True), ((20, 25, 30, 35), False)])
def test_a_stated_mean_that_its_thresholds_contradict_is_named(cli, bone, is_named):
    result = cli(*COMMAND, "--age", 47, "--bc", *bone)
    assert ("28 is used, but the single thresholds give" in result.stderr) == is_named


def test_a_spreadsheet_s_percent_cells_and_a_frame_s_row(tmp_path):
    frame = pd.DataFrame([USUAL | {"wrs_max": 88.5}, USUAL | {"wrs_max": 100}])
    frame.assign(wrs_max=frame.wrs_max / 100).to_excel(tmp_path / "clinic.xlsx", index=False)
    expected = outcome.predict(frame).predicted.tolist()
    assert outcome.predict(tmp_path / "clinic.xlsx").predicted.tolist() == expected
    assert outcome.predict(frame.iloc[0]).predicted.tolist() == expected[:1]
