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
