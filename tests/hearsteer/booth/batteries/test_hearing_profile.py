import dataclasses

import msgspec
import pytest

import hearsteer
from hearsteer.audiograms import read_audiograms
from hearsteer.booth.batteries.clinic_audiogram import read_clinical
from hearsteer.booth.batteries.next_visit import plan_visit
from hearsteer.booth.simulated_battery import SimulatedPerson, simulate_visits
from hearsteer.logs.annotated import read_log
from hearsteer.logs.history import History
from hearsteer.report.audiogram_text import audiogram_table, audiogram_warnings
from hearsteer.report.report import build_report
from runner.audiogram import EARS, Audiogram, Point
from runner.errors import InputError
from runner.study.battery_files import load_study_or_battery

PARTS = ("tone-practice", "audiogram", "loudness-practice", "loudness", "digits")


@pytest.fixture(scope="module")
def battery():
    return load_study_or_battery("hearing-profile")


@pytest.fixture(scope="module")
def log(battery, tmp_path_factory):
    (path,) = simulate_visits(battery, SimulatedPerson(2), tmp_path_factory.mktemp("profile"))
    return read_log(path)


def test_the_bone_part_needs_a_vibrator(battery):
    assert battery.with_channels(["trigger"]).schedule(0) == (PARTS,)
    assert battery.with_channels(["bone"]).schedule(0) == ((*PARTS, "audiogram-bone"),)


def test_a_clinics_audiogram_leaves_the_bone_part(battery, tmp_path):
    points = tuple(Point(ear=ear, frequency_hz=1000, level_db_hl=40) for ear in EARS)
    history = History.read(tmp_path, "P", "simulated")
    plan = plan_visit(battery, history, audiogram=Audiogram(method="imported", points=points))
    assert [study.name for study in plan.studies] == [PARTS[0], *PARTS[2:], "audiogram-bone"]


def test_an_optional_part_must_be_a_part(tmp_path):
    (path := tmp_path / "b.toml").write_text('if_equipped = ["bone"]\n[[visits]]\nparts = ["audiogram"]\n')
    with pytest.raises(InputError, match="no part of any visit"):
        load_study_or_battery(path)


@pytest.mark.parametrize("name", ["hearing-profile-de", "hearing-profile-validation"])
def test_the_other_batteries_measure_the_same(battery, name):
    other = load_study_or_battery(name)
    for part in PARTS[:4]:
        plain = msgspec.structs.replace(other.study(part), screen=battery.study(part).screen)
        assert plain.as_table() == battery.study(part).as_table()
    if name.endswith("-de"):
        assert {study.screen.language for study in other.studies.values()} == {"de"}


@pytest.mark.parametrize(("heard_hz", "ended"), [(2000, "passed"), (None, "not passed")])
def test_a_listener_who_hears_no_low_tone_practises_with_a_high_one(battery, heard_hz, ended):
    run = battery.study("tone-practice").start()
    for trial in run:
        run.record(correct=trial.condition["frequency_hz"] == heard_hz)
    high = [item.trial.level for item in run.trials if item.trial.condition["frequency_hz"] == 2000]
    assert (run.stop_reason, high[0]) == (ended, 40)


def test_the_tone_practice_rises_until_it_is_heard(battery):
    run = battery.study("tone-practice").start()
    for trial in run:
        run.record(correct=trial.level > 65)
    assert ([item.trial.level for item in run.trials], run.stop_reason) == ([40, 50, 60, 70, 70], "passed")


def test_the_demos_listener_has_one_loss_in_all_parts(log):
    air, loudness, bone = (log.results[part].estimates for part in (1, 3, 5))
    for name in ("right_500_hz", "left_4000_hz"):
        assert air[name].value > 15
        assert bone[name].value == pytest.approx(air[name].value, abs=10)
        assert 0 < loudness[f"{name}_15_cu"].value - air[name].value < 45
    assert all(study.audiogram == log.results[1].audiogram for study in log.studies[2:])


def test_a_gap_that_the_last_part_finds_raises_that_ears_extrapolated_loudness(log):
    replace, last = msgspec.structs.replace, log.logged_results[5]
    bone = tuple(
        Point(ear="left", frequency_hz=one.frequency_hz, level_db_hl=one.level_db_hl - 30)
        for one in last.audiogram.points
        if one.ear == "left"
    )
    last = replace(last, audiogram=replace(last.audiogram, bone=bone))
    records = [last if record is log.logged_results[5] else record for record in log.records]
    other = dataclasses.replace(log, records=records, logged_results=log.logged_results | {5: last})
    right, left = (
        other.results[3].estimates[name].value - log.results[3].estimates[name].value
        for name in ("right_2000_hz_45_cu", "left_2000_hz_45_cu")
    )
    assert left > abs(right) + 5  # under the gap, since this listener rated as one without any
    assert other.fit(3).estimates == other.results[3].estimates


def test_a_clinics_bone_conduction_is_kept(tmp_path):
    (path := tmp_path / "clinic.csv").write_text("id,L500,L1000,BC_L_500\nP,50,45,10\n")
    audiogram = read_clinical(path, "P")
    assert list(map(audiogram.gap_db, audiogram.bone)) == [40]


def test_the_log_feeds_the_tools(log):
    assert {"dtt_srt", "left_L15_1500"} <= set(read_audiograms(log.path).details.columns)
    measured = [row for row in hearsteer.speech.predict(log.path).rows() if row["measured_db_spl"]]
    assert [row["measured_material"] for row in measured] == ["digits-en"]


def test_the_page_sums_up_the_visit_before_the_details(log):
    page = build_report([log.path])
    assert list(page.figures)[:2] == ["figure-1-profile-audiogram", "figure-2-profile-loudness"]
    rows = {row[0]: row[1:] for block in page._blocks if block["kind"] == "table" for row in block["rows"]}
    levels = [log.results[1].audiogram.point("left", hz).level_db_hl for hz in (500, 1000, 2000, 4000)]
    assert rows["Pure-tone average, 0.5 to 4 kHz"][1] == f"{sum(levels) / 4:.0f} dB HL"
    (measured,), (predicted,) = (
        [name for name in rows if name.startswith(x)] for x in ("Measured:", "Predicted:")
    )
    assert measured.split("noise at")[1] == predicted.split("noise at")[1]
    assert rows[measured][0] == f"{log.results[4].estimates['srt_db_snr'].value:.1f} dB SNR".replace("-", "−")


@pytest.mark.parametrize(
    ("bone_db_hl", "changes", "marked_hz"),
    [(55, {}, []), (10, {}, [1000, 8000]), (30, {}, [8000]), (55, {"needs_masking": True}, [8000])],
)
def test_bone_conduction_settles_unchecked_points(bone_db_hl, changes, marked_hz):
    air = tuple(
        Point(ear=ear, frequency_hz=hz, level_db_hl=60, unchecked=ear == "right")
        for ear in EARS
        for hz in (1000, 8000)
    )
    bone = Point(ear="left", frequency_hz=1000, level_db_hl=bone_db_hl, **changes)
    audiogram = Audiogram(method="steered", points=air, bone=(bone,))
    assert [one.frequency_hz for one in audiogram.checked_by_bone().points if one.unchecked] == marked_hz
    assert audiogram_table(audiogram)[1][0].count("60 †") == len(marked_hz)
    assert any(text.startswith("†") for text in audiogram_warnings(audiogram)) == bool(marked_hz)
