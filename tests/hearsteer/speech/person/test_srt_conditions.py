"""An SRT corrects a prediction only if it was measured as the prediction assumes."""

import pytest

from hearsteer import InputError, Reading, speech

EARS = "R500,R1000,R2000,R4000,L500,L1000,L2000,L4000"
LEVELS = "35,40,50,65,35,40,50,65"


def write(folder, name, text):
    (path := folder / name).write_text(text.replace(" / ", "\n"), encoding="utf-8")
    return path


def measured(predictions):
    return [row["measured_db_spl"] for row in predictions.rows() if row.get("measured_db_spl") is not None]


@pytest.mark.parametrize(
    ("column", "plain", "other"),
    [
        ("aided", "no", "yes"),
        ("condition", "unaided", "aided"),
        ("Bedingung", "ohne HG", "mit HG"),
        ("setup", "S0N0", "S0N90"),
        ("noise_azimuth", "0", "-90"),
    ],
)
def test_aided_and_separated_srts_are_left_out(tmp_path, caplog, column, plain, other):
    rows = f"a,stationary,65,1,{plain} / a,stationary,65,-6,{other}"
    path = write(tmp_path, "srts.csv", f"id,noise,noise_db_spl,srt_db_snr,{column} / {rows}")
    assert [item.srt_db_spl for _, _, item in speech.read_measurements(path)] == [66]
    assert f"--ignore {column}" in caplog.text
    assert len(speech.read_measurements(path, reading=Reading(meanings={column: "ignored"}))) == 2


def test_the_aided_row_of_a_sheet_of_audiograms_gives_no_srt(tmp_path):
    rows = f"a,no,{LEVELS},1 / a,yes,{LEVELS},-6"
    assert measured(speech.predict(write(tmp_path, "all.csv", f"id,aided,{EARS},srt_db_snr / {rows}"))) == [
        66
    ]


def test_a_column_called_test_names_the_material(tmp_path):
    sheet = write(tmp_path, "all.csv", f"id,{EARS},srt_db_snr,Test / a,{LEVELS},1,GÖSA")
    assert {row["material"] for row in speech.predict(sheet).rows()} == {"goettingen"}
    path = write(tmp_path, "srts.csv", "noise,noise_db_spl,srt_db_snr,Sprachtest / stationary,65,1,GÖSA")
    assert speech.read_measurements(path)[0][2].material == "GÖSA"


def test_an_srt_finds_its_visit_however_the_date_is_spelt(tmp_path):
    visits = write(tmp_path, "visits.csv", f"id,date,{EARS} / a,14.03.2023,{LEVELS} / a,14.03.2024,{LEVELS}")
    rows = "a,2023-03-14,both,stationary,65,-2 / a,2024-03-14,both,stationary,65,1"
    srts = write(tmp_path, "srts.csv", f"id,date,ear,noise,noise_db_spl,srt_db_snr / {rows}")
    assert measured(speech.predict(visits, srts=srts)) == [63, 66]
    ears = speech.read_ears(visits, srts, visit="last")
    assert [item.srt_db_spl for ear in ears for item in ear.measurements] == [66]


@pytest.mark.parametrize(
    ("column", "cell", "ours", "expected"),
    [
        ("Masker", "fluctuating", "noise", ("both", "fluctuating", 63)),
        ("Speech ear", "L", "ear", ("left", "stationary", 63)),
        ("Noise level (dB SPL)", "80", "noise_db_spl", ("both", "stationary", 78)),
    ],
)
def test_nothing_is_assumed_that_another_column_seems_to_state(tmp_path, column, cell, ours, expected):
    sheet = write(tmp_path, "all.csv", f"id,{column},{EARS},SRT (dB SNR) / a,{cell},{LEVELS},-2")
    with pytest.raises(InputError, match=f"--column '?{ours}="):
        speech.predict(sheet)
    rows = speech.predict(sheet, reading=Reading(columns={ours: column})).rows()
    found = [(row["ear"], row["noise"], row["measured_db_spl"]) for row in rows if row["measured_db_spl"]]
    assert found == [expected]
    assert measured(speech.predict(sheet, reading=Reading(meanings={column: "ignored"}))) == [63]


def test_a_listeners_traits_raise_no_question(tmp_path):
    columns = f"id,Sex,Handedness,Noise exposure,{EARS},srt_db_snr"
    assert measured(speech.predict(write(tmp_path, "all.csv", f"{columns} / a,F,R,none,{LEVELS},-2"))) == [63]


@pytest.mark.parametrize(
    ("column", "is_used"),
    [("Age at test", True), ("PatientAge", True), ("Alter (J.)", True), ("AgeAtOnset", False)],
)
def test_an_age_is_used_or_named(tmp_path, caplog, column, is_used):
    plain = write(tmp_path, "plain.csv", f"id,{EARS} / a,{LEVELS}")
    expected = speech.predict(plain, age=80 if is_used else None).rows()
    assert (
        speech.predict(write(tmp_path, "all.csv", f"id,{column},{EARS} / a,80,{LEVELS}")).rows() == expected
    )
    assert (f"--column age={column}" in caplog.text) != is_used


def trial(folder, column, *rows):
    """An audiogram, and its SRTs in dB SNR with their labels in `column`."""
    lines = " / ".join(f"a,both,stationary,65,{snr},{label}" for snr, label in rows)
    srts = write(folder, "srts.csv", f"id,ear,noise,noise_db_spl,srt_db_snr,{column} / {lines}")
    return write(folder, "audiograms.csv", f"id,{EARS} / a,{LEVELS}"), srts


@pytest.mark.parametrize(
    ("column", "plain", "other"),
    [
        ("Condition", "Unaided", "Device B"),
        ("Hearing aid", "none", "Brand X"),
        ("Device", "0", "1"),
        ("List", "Test", "Training"),
        ("Valid", "yes", "no"),
        ("Target", "50%", "80%"),
        ("Loudspeakers", "Co-located", "Separated"),
    ],
)
def test_srts_that_a_column_tells_apart_are_not_averaged(tmp_path, column, plain, other):
    audiograms, srts = trial(tmp_path, column, (1, plain), (-5, other))
    with pytest.raises(InputError, match=f"--where '?{column}={plain}"):
        speech.predict(audiograms, srts=srts)
    assert measured(speech.predict(audiograms, srts=srts, reading=Reading(where={column: plain}))) == [66]
    ignored = Reading(meanings={column: "ignored"})
    assert measured(speech.predict(audiograms, srts=srts, reading=ignored)) == [63]


@pytest.mark.parametrize(
    ("column", "first", "second"),
    [("List", "3", "7"), ("Run", "test", "retest"), ("Slope", "0.14", "0.2"), ("Start", "10:02", "10:09")],
)
def test_repeats_are_averaged_without_a_question(tmp_path, column, first, second):
    audiograms, srts = trial(tmp_path, column, (1, first), (-5, second))
    assert measured(speech.predict(audiograms, srts=srts)) == [63]


def test_a_device_is_asked_about_though_its_visit_has_no_unaided_srt(tmp_path):
    rows = "a,1,stationary,65,1,Unaided / a,2,stationary,65,-5,Device A"
    with pytest.raises(InputError, match="--where Condition=Unaided"):
        speech.read_measurements(
            write(tmp_path, "srts.csv", f"id,visit,noise,noise_db_spl,srt_db_snr,Condition / {rows}")
        )


def test_a_column_that_no_table_has_cannot_choose_rows(tmp_path):
    audiograms, srts = trial(tmp_path, "Condition", (1, "Unaided"))
    with pytest.raises(InputError, match="no column 'Conditon'"):
        speech.predict(audiograms, srts=srts, reading=Reading(where={"Conditon": "Unaided"}))


def test_a_column_that_both_tables_have_chooses_in_both(tmp_path):
    _, srts = trial(tmp_path, "Room", (1, "north"))
    audiograms = write(tmp_path, "rooms.csv", f"id,Room,{EARS} / a,north,{LEVELS} / b,south,{LEVELS}")
    rows = speech.predict(audiograms, srts=srts, reading=Reading(where={"Room": "north"})).rows()
    assert {row["listener"] for row in rows} == {"a"}


def test_an_unknown_test_is_not_taken_for_the_german_matrix(tmp_path):
    audiograms, srts = trial(tmp_path, "Test", (-9, "DIN"))
    with pytest.raises(InputError, match="--column material=Test"):
        speech.predict(audiograms, srts=srts)
    rows = speech.predict(audiograms, srts=srts, reading=Reading(columns={"material": "Test"})).rows()
    assert [row["srt_db_spl"] for row in rows] == [
        row["srt_db_spl"] for row in speech.predict(audiograms).rows()
    ]


def test_an_ear_that_is_set_renames_no_audiogram(tmp_path):
    ears = write(tmp_path, "ears.csv", "id,ear,500,1000,2000,4000 / a,R,20,20,20,20 / a,L,50,50,50,50")
    srts = write(tmp_path, "srts.csv", "id,noise,noise_db_spl,srt_db_snr / a,stationary,65,-2")
    with pytest.raises(InputError, match="--set ear=both"):
        speech.predict(ears, srts=srts)
    rows = speech.predict(ears, srts=srts, reading=Reading(constants={"ear": "both"})).rows()
    assert [(row["ear"], row["measured_db_spl"]) for row in rows if row["measured_db_spl"]] == [("both", 63)]
    with pytest.raises(InputError, match="would rename one"):
        speech.predict(ears, srts=srts, reading=Reading(constants={"ear": "left"}))


def test_srts_that_are_all_with_a_trial_device_are_not_taken_as_unaided(tmp_path):
    audiograms, srts = trial(tmp_path, "Condition", (-5, "Device B"))
    with pytest.raises(InputError, match="names devices"):
        speech.predict(audiograms, srts=srts)
