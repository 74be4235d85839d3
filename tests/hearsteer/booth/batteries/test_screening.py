"""The audiogram in a battery, the booth's or a clinic's, and the inclusion rule."""

import itertools

import numpy as np
import pytest

from hearsteer.booth.batteries.clinic_audiogram import read_clinical
from runner.errors import InputError
from runner.log.records import Presented
from runner.study.battery_files import load_study_or_battery
from runner.study.files import load_study
from tests.hearsteer.booth.batteries.pilot import BOOTH, PARTS, VISITS, ears, standing
from tools.scripted import ScriptedBooth, save_checked


def test_a_detection_shows_no_cue_and_plays_its_db_hl_after_an_irregular_wait(battery, tmp_path):
    booth, levels = ScriptedBooth(battery.study("ears"), ears()), []
    booth.output.on_play = lambda sound: levels.append(110 + 20 * np.log10(np.abs(sound.samples).max()))
    log = booth.run(tmp_path, BOOTH)
    trials = [item.presented.trial for item in log.outcomes]
    zero = {500: 11.5, 1000: 7}
    assert levels == pytest.approx(
        [item.level + zero[item.condition["frequency_hz"]] for item in trials], abs=0.01
    )
    assert len(set(booth.cues[1:])) == 1
    waits = [now.onset_s - last.onset_s - 0.95 for last, now in itertools.pairwise(log.outcomes)]
    assert 0.5 <= min(waits) < 0.9 and 2.1 < max(waits) <= 2.5
    assert [point.level_db_hl for point in log.results[0].audiogram.points] == [10] * 4


def test_no_response_is_bounded_by_what_the_booth_may_play(study_file, tmp_path):
    study = load_study(study_file('[[conditions]]\near = "left"\nfrequency_hz = [1000, 125]', "audiogram"))
    log = ScriptedBooth(study, ears(left=60)).run(tmp_path, BOOTH)
    heard, unheard = log.results[0].audiogram.points
    assert not heard.no_response and heard.level_db_hl == pytest.approx(60, abs=3)
    assert unheard.no_response and 44 <= unheard.level_db_hl <= 45  # 0 dB HL is 45 dB SPL, and the cap 90
    assert not any(item.void for item in log.outcomes)


def test_false_alarms_are_counted_across_a_resume_and_never_include_anyone(battery, tmp_path):
    def run(**options):
        booth = ScriptedBooth(battery, ears())

        def press_early(record):
            if isinstance(record, Presented) and record.trial.number % 2:
                booth.press_at(record.scheduled_s - booth.presenter.offset_s - 0.2, 3)

        return booth.run(tmp_path / "data", BOOTH, observers=[press_early], **options)

    run(trials=9)
    log = run(resume=True)
    audiogram = log.results[0].audiogram
    assert audiogram.false_alarms == (audiogram.presentations + 1) // 2 and not audiogram.reliable
    assert all("too many false alarms" in result.stop_reason for result in log.results.values())
    assert standing(tmp_path)[0][1] == "ready" and 1 in standing(tmp_path)[0][2]


@pytest.mark.parametrize(
    ("right", "left", "reason"),
    [
        (20, 10, None),
        (25, 20, "25 dB HL in the right ear"),
        (0, 15, "15 dB between the ears"),
        (0, 200, "no response"),
    ],
)
def test_the_inclusion_rule(visit, tmp_path, right, left, reason):
    log = visit(answer=ears(right, left))
    assert log.finished and {item.presented.part for item in log.outcomes} == (
        {0} if reason else {0, 1, 2, 3}
    )
    if reason:
        assert reason in log.results[3].stop_reason and standing(tmp_path) == [("ann", "excluded", {})]
        for number in (None, 2):
            with pytest.raises(InputError, match=reason):
                visit(visit_number=number)
        visit(visit_number=1)
    assert standing(tmp_path)[0][1] == "ready"


def test_a_clinics_audiogram_stands_in_for_the_booths(visit, tmp_path):
    path = tmp_path / "clinic.csv"
    path.write_text(
        "id;ear;500;1000\nann;R;10;20\nann;L;5;10\nbob;R;10;25\nbob;L;10;20\ncy;R;10;\ncy;L;10;NR\ndee;R;5;5"
    )
    log = visit(audiogram=read_clinical(path, "ann"))
    assert (
        log.studies[0].name == "practice" and log.header.battery.audiogram.point("left", 500).level_db_hl == 5
    )
    assert visit().header.battery.visit == 2
    for name, reason in {
        "bob": "25 dB HL",
        "cy": "no response",
        "dee": "no threshold for the left",
        "eve": "none is",
    }.items():
        with pytest.raises(InputError, match=reason):
            visit(name, audiogram=read_clinical(path, name))
    assert len(list((tmp_path / "data").glob("*.msgpack"))) == 2


def test_a_screening_visit_falls_away_with_a_clinics_audiogram(visit, study_file, tmp_path):
    text = (
        PARTS
        + '[[visits]]\nparts = ["ears"]\n[[visits]]\nparts = ["practice", "a"]\n[[visits]]\nparts = ["b"]'
    )
    battery = load_study_or_battery(study_file(text, None))
    (tmp_path / "one.csv").write_text("ear,500,1000\nright,0,0\nleft,0,0")
    assert visit(of=battery, audiogram=read_clinical(tmp_path / "one.csv", "ann")).header.battery.visit == 2
    assert visit(of=battery).header.battery.visit == 3 and standing(tmp_path) == [("ann", "finished", {})]


def test_run_reads_a_clinics_file_with_the_usual_options(cli, study_file, tmp_path):
    save_checked(BOOTH, calibration := tmp_path / "booth.toml")
    (clinic := tmp_path / "clinic.csv").write_text(
        "Akte,ear,500,1000\nK7,R,10,999\nK7,L,5,10\nK8,R,0,0\nK8,L,0,0"
    )
    run = ("run", study_file(PARTS + VISITS, None), "--listener", "ann", "--calibration", calibration)
    run += ("--data", tmp_path / "data", "--listener-column", "Akte", "--code", "999=no-response")
    assert "go with --audiogram" in cli.refusal(*run)
    assert "--audiogram-listener" in cli.refusal(*run, "--audiogram", clinic)
    refusal = cli.refusal(*run, "--audiogram", clinic, "--audiogram-listener", "K7")
    assert "no response in the right ear at 1000 Hz" in refusal
