"""An SRT corrects only the audiogram of its own visit."""

import pytest

from hearsteer import InputError, speech
from hearsteer.io.file_map import IGNORED, Reading

LEVELS = "R500,R1000,R2000,R4000"
BEFORE, AFTER = "50,50,50,50", "20,20,20,20"


@pytest.fixture(params=["predict", "read_ears"])
def used(request, tmp_path):
    """The mean SRT in dB SPL that each audiogram was given, through both ways of reading."""

    def used(audiograms, column, srts, listener="007", **options):
        (tmp_path / "ears.csv").write_text(audiograms)
        rows = "".join(f"{listener},{visit},R,stationary,65,{srt},OLSA\n" for visit, srt in srts)
        (tmp_path / "srts.csv").write_text(f"id,{column},ear,noise,noise_db_spl,srt_db_spl,material\n{rows}")
        if request.param == "predict":
            found = speech.predict(
                tmp_path / "ears.csv", srts=tmp_path / "srts.csv", noises=["stationary"], **options
            )
            return [row["measured_db_spl"] for row in found.rows()]
        ears = speech.read_ears(tmp_path / "ears.csv", tmp_path / "srts.csv", **options)
        levels = [[item.srt_db_spl for item in ear.measurements] for ear in ears]
        return [sum(own) / len(own) if own else None for own in levels]

    return used


@pytest.mark.parametrize("column", ["Timepoint", "Phase"])
def test_several_visits_are_not_averaged_for_an_undated_audiogram(used, column):
    with pytest.raises(InputError, match=r"several visits .*Pre-op.*1 year"):
        used(f"id,{LEVELS}\n007,{BEFORE}\n", column, [("Pre-op", 70), ("1 year", 62)])


def test_the_ways_out_that_the_refusal_names_work(used):
    files = f"id,{LEVELS}\n007,{BEFORE}\n", "Timepoint", [("Pre-op", 70), ("1 year", 62)]
    assert used(*files, reading=Reading(constants={"visit": "preop"})) == [70]
    assert used(*files, reading=Reading(meanings={"Timepoint": IGNORED})) == [66]


@pytest.mark.parametrize(("visit", "expected"), [("all", [70, 62]), ("first", [70]), ("last", [62])])
def test_a_visit_is_found_by_its_name_beside_a_date(used, visit, expected):
    ears = f"id,Timepoint,date,{LEVELS}\n007,Pre-op,2024-03-24,{BEFORE}\n007,1 year,2025-04-28,{AFTER}\n"
    assert used(ears, "Timepoint", [("1 year", 62), ("preop", 70)], visit=visit) == expected


def test_a_visit_that_has_no_audiogram_is_left_out(used, caplog):
    assert used(f"id,visit,{LEVELS}\n007,Pre-op,{BEFORE}\n", "visit", [("1 year", 62)]) == [None]
    assert "of another visit: 1" in caplog.text


@pytest.mark.parametrize(
    ("srts", "expected"),
    [
        ([("2024-09-01", 68)], 68),  # a clinic's audiogram, and the study's sitting some months later
        ([("2024-09-01", 68), ("2024-09-08", 70)], 69),
        ([("2024-03-24", 70), ("2024-03-31", 68), ("2025-04-28", 60)], 69),
    ],
)
def test_sittings_within_a_month_are_one_visit(used, srts, expected):
    assert used(f"id,date,{LEVELS}\n007,24.03.2024,{BEFORE}\n", "date", srts) == [expected]


def test_ids_that_lost_their_zeros_are_named(used):
    with pytest.raises(InputError, match="'7' and the audiograms' '007' differ only in leading zeros"):
        used(f"id,{LEVELS}\n007,{BEFORE}\n", "visit", [("1", 70)], listener="7")


@pytest.mark.parametrize(("visit", "expected"), [("all", [60, 70]), ("first", [70]), ("last", [60])])
def test_srts_beside_thresholds_follow_their_files_visit(tmp_path, visit, expected):
    for name, row in (("postop", f"{AFTER},-5"), ("preop", f"{BEFORE},5")):
        (tmp_path / f"{name}.csv").write_text(f"id,{LEVELS},srt_right_stationary_db_snr\na,{row}\n")
    found = speech.predict(sorted(tmp_path.glob("*.csv")), noises=["stationary"], visit=visit)
    assert [row["measured_db_spl"] for row in found.rows()] == expected


DATED = f"id,date,{LEVELS}\n007,2025-01-15,{BEFORE}\n007,2025-01-24,{AFTER}\n"
NAMED = f"id,visit,{LEVELS}\n007,Baseline,{BEFORE}\n007,Day 10,{AFTER}\n"
BOTH = f"id,visit,date,{LEVELS}\n007,Baseline,2025-01-15,{BEFORE}\n007,Day 10,2025-01-24,{AFTER}\n"
CHOICES = pytest.mark.parametrize(("visit", "expected"), [("all", [70, 62]), ("first", [70]), ("last", [62])])


@CHOICES
@pytest.mark.parametrize("ears", [NAMED, BOTH])
def test_a_name_decides_where_no_date_agrees(used, ears, visit, expected):
    srts = [("Baseline,2025-01-20", 70), ("Day 10,2025-01-29", 62)]
    assert used(ears, "visit,date", srts, visit=visit) == expected


@CHOICES
def test_a_speech_test_that_was_put_off_by_days(used, visit, expected):
    assert used(DATED, "date", [("2025-01-17", 70), ("2025-01-25", 62)], visit=visit) == expected


def test_an_srt_between_two_audiograms_is_not_guessed(used):
    with pytest.raises(InputError, match="fits 2 audiograms"):
        used(DATED, "date", [("2025-01-18", 70)])


def test_named_visits_within_a_month_are_not_averaged(used):
    ears = f"id,visit,date,{LEVELS}\n007,Baseline,2025-01-15,{BEFORE}\n"
    assert used(ears, "visit,date", [("Baseline,2025-01-15", 70), ("Day 10,2025-01-25", 62)]) == [70]


def test_a_name_that_comes_again_a_year_later(used):
    ears = f"id,visit,date,{LEVELS}\n007,Follow-up,2025-01-15,{BEFORE}\n"
    assert used(ears, "visit,date", [("Follow-up,2025-01-22", 70), ("Follow-up,2026-01-22", 62)]) == [70]


@pytest.fixture
def by_files(tmp_path):
    def by_files(audiograms, names=("srt_Baseline", "srt_day_10"), **options):
        (tmp_path / "ears.csv").write_text(audiograms)
        paths = [tmp_path / f"{name}.csv" for name in names]
        for path, srt in zip(paths, (70, 62), strict=False):
            path.write_text(f"id,ear,noise,noise_db_spl,srt_db_spl\n007,R,stationary,65,{srt}\n")
        found = speech.predict(tmp_path / "ears.csv", srts=paths, noises=["stationary"], **options)
        return [row["measured_db_spl"] for row in found.rows()]

    return by_files


@CHOICES
def test_a_files_name_says_the_visit(by_files, visit, expected):
    assert by_files(NAMED, visit=visit) == expected


def test_the_first_visits_file_does_not_correct_the_last_audiogram(by_files):
    assert by_files(NAMED, ["srt_Baseline"], visit="last") == [None]
    with pytest.raises(InputError, match="'baseline', but the audiograms have only dates"):
        by_files(DATED, ["srt_Baseline"], visit="last")


@pytest.mark.parametrize("names", [("srt_Baseline", "srt_day_10"), ("srt_visit1", "srt_visit2")])
def test_files_of_several_visits_are_not_averaged(by_files, names):
    ears = f"id,{LEVELS}\n007,{BEFORE}\n"
    with pytest.raises(InputError, match="several visits"):
        by_files(ears, names)
    assert by_files(ears, names, reading=Reading(constants={"visit": names[0][4:]})) == [70]


def test_a_plomp_curve_is_of_one_visit(tmp_path):
    rows = (
        "a,Baseline,quiet,,70\na,Baseline,stationary,95,96\na,6 months,quiet,,30\na,6 months,stationary,95,89"
    )
    (path := tmp_path / "srts.csv").write_text(f"id,visit,noise,Noise level (dB SPL),srt_db_spl\n{rows}")
    with pytest.raises(InputError, match=r"several visits \(Baseline, 6 months\)"):
        speech.measured_losses(speech.read_measurements(path), test="OLSA")
    last = speech.read_measurements(path, reading=Reading(where={"visit": "6 months"}))
    assert speech.measured_losses(last, test="OLSA")[0].distortion_db == pytest.approx(
        89 - 95 + 7.1, abs=0.05
    )


def test_a_missing_column_of_noise_levels_is_named(tmp_path):
    (path := tmp_path / "srts.csv").write_text("id,noise,srt_db_snr\na,stationary,-4")
    with pytest.raises(InputError, match=r"has no column 'noise_db_spl'.*--set noise_db_spl=65"):
        speech.read_measurements(path)
    given = speech.read_measurements(path, reading=Reading(constants={"noise_db_spl": "65"}))
    assert given[0][2].srt_db_spl == 61
