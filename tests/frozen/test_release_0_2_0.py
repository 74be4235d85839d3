"""The formats that are new in 0.2.0 stay readable. Never edit the samples."""

import shutil
from pathlib import Path

import pytest

import hearsteer
from calibration import CalibrationError, Hardware, last_check, load_calibration
from calibration.checks import check_trigger_wiring
from hearsteer.booth.queue.changeover import OTHER_LISTENER_S, SAME_LISTENER_S, Changeover
from hearsteer.booth.queue.jobs import Job, Queue
from hearsteer.logs.booths import booths_using
from hearsteer.logs.data_folders import folders_of_same_booth, other_folders
from hearsteer.logs.finding import find_logs
from hearsteer.logs.history import History
from hearsteer.logs.links import Links
from hearsteer.logs.withdrawals import Withdrawals
from runner.log.records import Background
from runner.visit.first_use import hold_to_first_use
from tools.loopback import CALIBRATION


@pytest.fixture
def data(tmp_path):
    return shutil.copytree(Path(__file__).with_name("0.2.0"), tmp_path / "booth") / "data"


def test_annotations_withdrawals_links_and_the_booths_name(data):
    (log,) = find_logs(data).logs
    assert (log.summary.identity.listener, log.possible_ids, log.problem) == ("P09", ["P01"], "")
    withdrawals = Withdrawals.read(data)
    assert [withdrawals.has_person("p02", booth) for booth in ("aaaaaaaa", "bbbbbbbb")] == [True, False]
    assert Links.read(data).linked_with("P01", "aaaaaaaa") == {"aaaaaaaa", "bbbbbbbb"}
    assert booths_using(data) == {"aaaaaaaa"}


def test_caps_jobs_and_the_last_job(data):
    logged, given = (History.read(data, name, booth="aaaaaaaa").cap()[1] for name in ("P01", "P03"))
    assert (logged.db_spl, given.db_spl) == (70, 84)
    assert Queue(data).read(2).cap_number == given.number
    waits_s = [Changeover(Queue(data)).quiet_s(2, Job(listener=name, study="")) for name in ("P01", "P03")]
    assert waits_s == [SAME_LISTENER_S, OTHER_LISTENER_S]


def test_the_path_at_a_calibrations_first_use(data):
    now = Hardware(
        card="card", sample_format="s16le", rate_hz=48000, channels=2, mixer={"sink volume": "0.00 dB"}
    )
    with pytest.raises(CalibrationError, match=r"was -6\.00 dB"):
        hold_to_first_use(CALIBRATION, data.parent / "booth.toml", now, data)


def test_named_channels_and_a_log_with_a_background_and_relative_levels(data):
    folder = data.parent / "sound"
    calibration = load_calibration(folder / "booth.toml")
    assert (calibration.outputs, calibration.channel("bone").reference_db[0]) == (4, 67)
    check_trigger_wiring(last_check(folder / "booth.toml"), calibration)
    log = hearsteer.read_log(folder / "forward-masking.msgpack")
    assert log.studies[0].resolved[0] == {"probe_db_spl": 59.5, "background.background_db_spl": 49.5}
    assert [item.on for item in log.of_type(Background)] == [True, False]
    assert hearsteer.regenerate(log, 1).shape == (79_200, 3)


@pytest.mark.parametrize("name", ["masked", "bone"])
def test_a_masked_audiogram_replays_to_what_was_logged(name):
    path = Path(__file__).with_name("0.2.0") / "audiograms" / f"{name}.msgpack"
    log = hearsteer.read_log(path)
    assert log.fit(0).audiogram == log.results[0].audiogram
    assert len(log.fit(0).audiogram.measured) == 4
    assert any("masker_db_hl" in item.presented.trial.condition for item in log.outcomes)


def test_a_log_whose_noise_was_suited_to_an_audiogram(data):
    log = hearsteer.read_log(data.parent / "suited" / "binaural.msgpack")
    (study,) = log.studies
    assert study.follow_audiogram and study.stimulus.settings["noise_db_spl"] == 77
    assert (study.suited.usual_noise_db_spl, study.suited.quiet_db_spl) == (67, (31, 45))
    assert len(hearsteer.regenerate(log, 1))


def test_the_lists_of_data_folders_and_calibrations(data, monkeypatch):
    monkeypatch.setattr("os.access", lambda *_: True)
    monkeypatch.setattr(Path, "is_dir", lambda _: True)
    found = other_folders(data.with_name("booth.toml"), data)
    assert found == [Path("/var/lib/hearsteer/data"), Path("/home/pi/Hörtest 2/data")]
    assert folders_of_same_booth(data) == [Path("/var/lib/hearsteer/data")]
