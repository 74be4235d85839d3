import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearsteer import InputError
from hearsteer.audiograms import Audiograms, read_audiograms
from hearsteer.audiograms.headers import Heading, frequency_in_cell, read_heading

AIR = [[20, 30], [25, 120]]  # right and left, at 500 and 1000 Hz; the last is no response


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (path := tmp_path / "clinic.csv").write_text(text.replace(" / ", "\n"))
        return read_audiograms(path, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "id,R500,R1k,L500,L1k / A,20,30,25,NR",
        "Export / Patient-Nr.;LL re 0,5 kHz;LL re 1 kHz;LL li 0,5 kHz;LL li 1 kHz / A;20,0;30;25;110↓",
        "id,ac_htl_left_500,ac_htl_left_1000,RE_0.5kHz,RE_1kHz / A,25,>120,20 dB,30",
        "id,BC_R_500,AC_R_500,AC_R_1000,AC_L_500,AC_L_1000,UCL_L_1000,aided_L_500 / A,5,20,30,25,NR,125,0",
        "id,R500,R1000,L500,L500 masked,L1000,reflex_R_500 / A,20,30,10,25,110NR,85",
        "id,ear,500 Hz,1.000 Hz / A,R,20,30 / A,links,25,nr",
        "id,laterality,0.5,1 / A,R,20,30 / A,L,25,nr",
        "id,ear,Messart,500,1000 / A,R,KL,0,0 / A,R,LL,20,30 / A,L,LL,25,NR / A,L,MCL,70,70",
        "id,ear,aided,500,1000 / A,R,no,20,30 / A,R,yes,0,0 / A,L,no,25,NR",
        "id,type,R500,R1000,L500,L1000 / A,sensorineural,20,30,25,NR / Mean,,20,30,25,",
        ",Right ear,,Left ear,,Bone right, / id,500,1000,500,1000,500,1000 / A,20,30,25,NR,0,0",
        "id,ear,500,1000 / A,R,20,30 / A,L,25,NR / Mean,,22,30 / SD,,3,0 / Max,,25,30",
        "id,patient_id,ear,500,1000 / 1,A,R,20,30 / 2,A,L,25,NR",
        "id,date,ear,500,1000 / A,2024-01-01 10:00,R,20,30 / A,2024-01-01 10:12,L,25,NR",
        "id,ear,500,1000 / A,rechts LL,20,30 / A,Right BC,0,0 / A,L,25,NR / Ø,R,20,30 / SD (n=1),R,0,0",
        "id,ear,Hörer,500,1000 / A,R,HDA 200,20,30 / A,R,Knochenhörer,0,0 / A,L,HDA 200,25,NR",
        ",Luftleitung,,,,Knochenleitung, / ,rechts,,links,,rechts, / id,500,1000,500,1000,500,1000"
        " / A,20,30,25,NR,0,0",
        "Air and bone conduction; speech at 65 dB SPL / id,R500,R1000,L500,L1000,BC_R_500 / A,20,30,25,NR,0",
        "id,ear,frequency,level,heard / A,R,500,20,yes / A,R,1000,30,yes / A,L,500,25,1 / A,L,1000,80,no",
        "id,frequency,right,left / A,500,20,25 / A,1k,30,NR",
        "SEQN,AUXU500R,AUXU1K1R,AUXU1K2R,AUXU500L,AUXU1K1L,AUXU2KL,AUXR5CR / A,20,30,35,25,666,888,0",
        "person,ear,conduction,frequency,level,masking,status / A,L,air,500,25,yes,Normal / A,L,air,500,5,no,"
        " / A,R,air,500,20,, / A,R,bone,500,0,, / A,R,air,1000,30,, / A,L,air,1000,95,,NoResponse",
        "id,ear,transducer,freq,dB HL / A,R,TDH39,500,20 / A,R,TDH39,1000,30 / A,R,B71,1000,0"
        " / A,L,insert,500,25 / A,L,insert,1000,NR / A,L,speaker,500,0",
    ],
)
def test_layouts_give_the_same_air_thresholds(read, text):
    audiograms = read(text)
    assert audiograms.listeners == ["A"]
    assert audiograms.at([500, 1000])[0, :2].tolist() == AIR
    assert np.isfinite(audiograms.levels["air"]).sum() == 4
    assert audiograms.ears("both").no_response_at([500, 1000]).tolist() == [[False, False], [False, True]]


def test_a_spreadsheet_and_a_data_frame(tmp_path):
    rows = [["ID", "Ear", 500, 1000], [7, "right", 20, 30], [7, "left", 25, "NR"]]
    book = openpyxl.Workbook()
    for row in [["Audiograms"], [], *rows]:
        book.active.append(row)
    book.save(tmp_path / "clinic.xlsx")
    for source in (tmp_path / "clinic.xlsx", pd.DataFrame(rows[1:], columns=rows[0])):
        audiograms = read_audiograms(source)
        assert (audiograms.listeners, audiograms.at([500, 1000])[0, :2].tolist()) == (["7"], AIR)


@pytest.mark.parametrize(
    "name", ["L15", "L35_1500", "PTA4", "pta_right", "tymp_226", "oae_L_2000", "R2", "2024"]
)
def test_other_measures_are_no_thresholds(name):
    assert read_heading(name) is None


def test_glued_words_and_written_frequencies():
    assert read_heading("RightBC1k5") == Heading("right", "bone", 1500)
    assert read_heading("R.500") == read_heading("r_0_5k") == Heading("right", None, 500)
    assert {frequency_in_cell(text) for text in ("1,000.0", "1.000,0", "1 000", "1e3", "1", "1 kHz")} == {
        1000
    }
    assert frequency_in_cell("0.125") == 125


@pytest.mark.parametrize("code", ["999", "130", "-99", "666", "x"])
def test_a_code_needs_a_meaning(read, code):
    text = f"id,R500,R1000 / A,20,30 / B,20,{code}"
    with pytest.raises(InputError, match=f"line 3, column 'R1000'.*--code '{code}=no-response'"):
        read(text)
    assert read(text, codes={code: "no-response"}).no_response["air"][1, 0].tolist() == [False, True]
    assert np.isnan(read(text, codes={code: "not-tested"}).at([1000])[1, 0, 0])


def test_99_among_steps_of_five_is_queried(read):
    text = "id,R500,R1000 / " + " / ".join(f"P{level},{level},{level + 5}" for level in range(0, 60, 10))
    with pytest.raises(InputError, match="99 looks like a code"):
        read(text + " / Z,99,20")
    assert read(text + " / Z,99,20", codes={"99": "level"}).at([500])[-1, 0, 0] == 99


def test_every_row_left_out_is_counted(read, caplog):
    audiograms = read(
        "id,ear,frequency,level,unit,status / A,R,1000,20,dB HL, / A,R,1000,15,dB HL, / ,R,500,,,"
        " / A,both,500,20,, / A,R,wide,20,, / A,R,500,40,dB SPL, / A,R,2000,DNT,, / A,R,250,20,,Vibrotactile"
    )
    assert audiograms.at([1000])[0, 0, 0] == 15
    assert np.isfinite(audiograms.levels["air"]).sum() == 1
    assert list(audiograms.left_out.values()) == [1] * 7
    assert "7 left out" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,pre_500,pre_1000 / A,1,2", "no columns of thresholds"),
        ("id,500,1000,500,1000 / A,1,2,3,4", "mean the same"),
        ("id,R500,R1000", "There is no audiogram"),
        ("id,ear,500,1000 / A,R,70,70 / ,L,10,10", "line 3.*Name the listener in every row"),
        ("id,subject,ear,500,1000 / 1,A,R,70,70 / 2,A,L,10,10", "'id' differs in every row"),
        (",who,ear,500,1000 / 0,A,R,7,7 / 1,A,L,1,1 / 2,B,R,7,7", "--listener-column"),
        ("frequency,right,left,status / 500,10,10, / 4000,50,100,NR", "line 3.*which of this row's levels"),
        ("ear,500,1000 / R,1,2 / R,3,4", "--listener-column"),
        (
            "id,frequency,level / " + " / ".join(f"A,{hz},5" for hz in (500, 1000, 2000) * 2),
            "line 5.*come again",
        ),
    ],
)
def test_what_is_unclear_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_visits(read):
    text = "id,date,age,R500,R1000 / A,02.01.2024,61,20,20 / B,2020-01-01,9,0,0 / A,30.12.2023,60,10,10"
    assert read(text).listeners == ["A", "B", "A"]
    first = read(text, visit="first")
    assert (first.at([500])[0, 0, 0], first.details.texts("age"), first.left_out.total()) == (
        10,
        ["60", "9"],
        1,
    )
    assert read(text, visit="last").dates[0] == "02.01.2024"
    with pytest.raises(InputError, match="is unclear"):
        read(text.replace("02.01.2024", "02/01/2024"), visit="last")


@pytest.mark.parametrize(
    "dates", [("9", "10"), ("9.1.2024 09:00", "9.1.2024 14:00"), ("2023-12-31", "1.1.2024")]
)
def test_visits_are_put_in_order(read, dates):
    assert read("id,date,500,1000 / A,{1},70,70 / A,{0},10,10".format(*dates), visit="last").dates == [
        dates[1]
    ]


@pytest.mark.parametrize("dates", [("12.2023", "03.2024"), ("2019-01-01", "2024")])
def test_months_and_years_do_not_pass_for_numbers_of_visits(read, dates):
    with pytest.raises(InputError, match="is unclear"):
        read("id,date,500,1000 / A,{},10,10 / A,{},70,70".format(*dates), visit="last")


def test_the_limit_on_audiograms_times_frequencies(read, monkeypatch):
    monkeypatch.setattr("hearsteer.audiograms.tabular.MOST_LEVELS", 9)
    with pytest.raises(InputError, match="2 audiograms on 2 frequencies"):
        read("id,frequency,level / A,500,10 / B,1000,10")


def test_without_an_id(read):
    assert read(",frequency,right / 0,500,10 / 1,1000,20").listeners == ["clinic"]
    assert read("frequency,right / 500,10 / 1000,20").listeners == ["clinic"]
    assert read("date,500,1000 / 2024-01-01,10,10 / 2024-02-01,20,20").listeners == ["1", "2"]
    assert read("who,500,1000 / Ann,10,10", listener_column="Who").listeners == ["Ann"]


def test_several_sources_are_joined():
    one = pd.DataFrame({"id": ["A"], "age": [50], "R500": [10], "R1000": [20]})
    other = pd.DataFrame({"id": ["B"], "R1000": ["NR"], "BC_R_2000": [5]})
    both = read_audiograms([one, other])
    np.testing.assert_array_equal(both.levels["air"][:, 0], [[10, 20, np.nan], [np.nan, 120, np.nan]])
    assert (both.levels["bone"][1, 0, 2], both.no_response["air"].sum()) == (5, 1)
    assert both.details.texts("age") == ["50", ""]


@pytest.mark.parametrize(
    ("right", "left", "better", "worse"),
    [
        ({500: 30, 1000: 30}, {500: 20, 1000: 20}, "left", "right"),
        ({500: 20, 1000: 30}, {500: 30, 1000: 20}, "right", "right"),
        ({500: 10, 1000: 10, 4000: 90}, {500: 20, 1000: 20}, "right", "left"),
        ({}, {500: 90, 1000: 90}, "left", "left"),
        ({500: 0}, {500: 40, 1000: 40}, "left", "left"),
    ],
)
def test_the_choice_of_ear(right, left, better, worse):
    audiogram = Audiograms.of_one({"right": right, "left": left})
    assert audiogram.ears("better").names + audiogram.ears("worse").names == [better, worse]


@given(st.lists(st.sampled_from([-10, 0, 42.5, 120, "NR", None]), min_size=4, max_size=4))
def test_wide_and_long_agree(cells):
    names = ["id", "R250", "R500", "L500", "BC_L_500", "UCL_R_250"]
    wide = read_audiograms(pd.DataFrame([["A", 5, *cells]], columns=names))
    long = read_audiograms(wide.to_frame())
    for kind in ("air", "bone", "discomfort"):
        np.testing.assert_array_equal(wide.at([250, 500], kind), long.at([250, 500], kind))
    assert sum(marks.sum() for marks in long.no_response.values()) == cells.count("NR")


@pytest.mark.parametrize(
    "header",
    [
        "500;1.000;2.000",
        "500;1,000;2,000",
        "R 500;R 1.000;R 2.000",
        "500;1'000;2'000",
        "500;1;2",
        "0.500;1.000;2.000",
    ],
)
def test_frequencies_as_locales_write_them(read, header):
    ears = read(f"id;{header} / A;10;40;60").ears("both")
    assert ears.at([500, 1000, 2000]).tolist() == [[10, 40, 60]]


def test_two_people_with_one_surname_stay_two(read):
    audiograms = read("Name;Vorname;Ohr;500;1000 / Meier;Anna;R;10;10 / Meier;Bernd;L;60;60", visit="last")
    assert audiograms.listeners == ["Meier, Anna", "Meier, Bernd"]


@pytest.mark.parametrize("column", ["site", "Geburtsdatum", "Sex"])
def test_one_id_for_two_people_is_refused(read, column):
    with pytest.raises(InputError, match=f"line 3, column '{column}': '2' has both 'x' and 'y'"):
        read(f"id,ear,{column},500,1000 / 2,R,x,40,40 / 2,L,y,70,70")
    assert len(read(f"id,ear,{column},500,1000 / 2,R,x,40,40 / 2,L,,70,70")) == 1


@pytest.mark.parametrize(
    ("column", "first", "second", "dates"),
    [("phase", "pre", "post", ["pre", "post"]), ("time", 1, 2, ["1", "2"]), ("time", "10:00", "10:12", [""])],
)
def test_ears_of_two_occasions_are_not_one_audiogram(read, column, first, second, dates):
    assert read(f"id,ear,{column},500,1000 / 2,R,{first},40,40 / 2,L,{second},70,70").dates == dates


def test_what_is_no_table_is_refused():
    with pytest.raises(InputError, match="not a dict"):
        read_audiograms({500: 10, 1000: 20})


def test_a_title_or_a_sheet_s_name_holds_for_the_levels(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Knochenleitung"
    for row in [["Linkes Ohr"], ["id", 500, 1000], ["A", 20, 30]]:
        book.active.append(row)
    book.save(tmp_path / "bone.xlsx")
    titled = read("Bone conduction, 2024 / Left ear / id;500;1000 / A;20;30")
    for audiograms in (read_audiograms(tmp_path / "bone.xlsx"), titled):
        assert audiograms.at([500, 1000], "bone")[0, 1].tolist() == [20, 30]
        assert np.isnan(audiograms.levels["air"]).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Right ear / id,500,1000 / A,20,30 / Left ear / id,500,1000 / A,60,70", "line 4.*another block"),
        ("Thresholds in dB SPL / id,500,1000 / A,20,30", "must be in dB HL"),
        ("id,500,1000 / ,dB SPL,dB SPL / A,20,30", "must be in dB HL"),
        ("id,500,1000,2000,4000 / A,20,25,30,99", "99 looks like a code"),
        ("id,Jahr,500,1000 / A,2024,60,70 / A,2020,20,30", "dated in the column 'Jahr'"),
        ("id,vom,500,1000 / A,01.01.2024,60,70 / A,01.01.2020,20,30", "dated in the column 'vom'"),
    ],
)
def test_what_would_be_misread_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, visit="last")


@pytest.mark.parametrize(("earlier", "later"), [("V2", "V10"), ("14.03.99", "01.02.24")])
def test_short_dates_and_labelled_numbers_are_put_in_order(read, earlier, later):
    assert read(f"id,date,500,1000 / A,{later},60,70 / A,{earlier},20,30", visit="last").dates == [later]
