import datetime
import errno
import os
import threading
from unittest import mock

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner

from calibration import (
    Calibration,
    CalibrationError,
    Gate,
    Hardware,
    Response,
    check_warning,
    last_check,
    save_calibration,
)
from calibration.checks import ESSENTIAL, Item, passed_today, save_check
from hearsteer.booth.calibrating.rig import MicrophoneClips
from hearsteer.booth.daily_check import acoustic as acoustic_checks
from hearsteer.booth.daily_check import board as board_checks
from hearsteer.booth.daily_check.acoustic import AcousticChecks
from hearsteer.cli.terminal_operator import TerminalOperator
from runner.boxes import open_box
from runner.log.records import Session
from tools.headphone import MICROPHONE_DB_SPL, Headphone
from tools.scripted import FLAT, ScriptedBooth, save_checked

FAULTS = [
    ([[1, 0], [0, 1]], set()),
    ([[-1, 0], [0, -1]], set()),
    ([[1, 0], [0, -1]], {"polarity"}),
    ([[1.6, 0], [0, 1.6]], {"level"}),
    ([[1, 0.1], [0, 1]], {"crosstalk"}),
    ([[0, 1], [1, 0]], {"ears", "level", "crosstalk"}),
]

RESPONSE = Response(frequencies_hz=(125, 8000), left_db_spl=(94, 94), right_db_spl=(94, 94))


class Wearer(Headphone):
    """Answers the questions of the check by ear, from what the earphones play."""

    def choose(self, question, choices):
        heard = self.wiring @ self._sounding.T
        loud = np.std(heard, axis=1) > 0.02 * np.std(self._sounding, axis=0).max()
        if "Where" in question:
            return (
                "both" if np.std(heard, axis=1).min() > 0.5 * heard.std() else choices[heard.std(1).argmax()]
            )
        if "hums" in question:
            return "first" if np.sum(heard[0] * heard[1]) > 0 else "second"
        return "yes" if loud[self.on_coupler] else "no"


@pytest.fixture(scope="module")
def gate():
    frequencies = (250, 400, 800, 1000, 4000)
    left, right = (
        100 + Headphone().errors_db(Calibration(device="", full_scale_sine_db_spl=100), frequencies)
    ).T
    response = Response(frequencies_hz=frequencies, left_db_spl=tuple(left), right_db_spl=tuple(right))
    return Gate(Calibration(device="", response=response))


def failed(items):
    return {item.name for item in items if item.verdict == "failed"}


def item(name, verdict):
    return Item(name=name, verdict=verdict, detail="so it was")


@pytest.mark.parametrize(("wiring", "faults"), FAULTS)
@pytest.mark.parametrize("by_ear", [False, True])
def test_each_fault_of_the_wiring_is_found(gate, wiring, faults, by_ear, monkeypatch):
    monkeypatch.setattr(acoustic_checks, "LISTEN_S", 1)
    headphone = Wearer()
    headphone.wiring = np.array(wiring)
    checks = AcousticChecks(headphone, headphone, gate)
    items = list(checks.by_ear(acoustic_checks.NAMES) if by_ear else checks.by_microphone(MICROPHONE_DB_SPL))
    assert len(items) == 4 and items[0].name == "level"
    if by_ear and "level" in faults:  # then nobody listens
        assert [found.verdict for found in items] == ["failed", "skipped", "skipped", "skipped"]
        return
    # With the wrong earphone on the coupler, the polarity that is found is chance.
    assert failed(items) - ({"polarity"} if "ears" in faults else set()) == faults


@pytest.mark.parametrize(
    ("typed", "level"),
    [("\n\nA\n61,5\n\n70,2\n70\n70\n\n71\n70\n69\n", "passed"), ("\n\n\nx\n2\n", "skipped")],
)
def test_enter_alone_does_not_skip_the_level(gate, typed, level, monkeypatch):
    monkeypatch.setattr(acoustic_checks, "LISTEN_S", 0.2)
    with CliRunner().isolation(typed):
        (found,) = AcousticChecks(Headphone(), TerminalOperator(), gate).by_ear(["level"])
    assert found.verdict == level


@pytest.mark.parametrize(("typed", "detail"), [("12", "1, 2 work"), ("13", "button 2 gave 3")])
def test_buttons(typed, detail):
    finger, port = os.openpty()
    box, operator, digits = open_box(f"serial:{os.ttyname(port)}"), Headphone(), iter(typed)
    operator.tell = lambda _: threading.Timer(0.01, os.write, (finger, next(digits).encode())).start()
    assert board_checks.check_buttons(box, operator, (1, 2)).detail == detail
    box.close()


def test_a_failed_check_blocks_runs_until_that_item_passes(cli, study_file, tmp_path):
    path, data = tmp_path / "booth.toml", tmp_path / "data"
    save_checked(FLAT, path)
    check = ("check", "--calibration", path, "--data", data, "--only")
    short = "[task]\ninterval_s = 0.1\npause_s = "
    cli(*check, "pace", "--study", study_file(short + "0.01"), status=1)
    cli(*check, "buttons", status=1)
    refusal = cli.refusal("run", "binaural-paper", "--listener", "a", "--calibration", path, "--data", data)
    assert "failed (pace: " in refusal and not list(data.iterdir())
    assert cli.json(*check, "pace", "--study", study_file(short + "30"))["passed"]
    assert check_warning(last_check(path), FLAT) is None


def test_a_booth_that_cannot_play_the_study_of_the_pace_still_gets_its_check(cli, tmp_path):
    path = tmp_path / "booth.toml"
    save_calibration(msgspec.structs.replace(FLAT, cap_db_spl=60), path)
    check = ("check", "--calibration", path, "--data", tmp_path / "data")
    assert "no-such-study" in cli.refusal(*check, "--study", "no-such-study")
    assert cli.json(*check, "--only", "pace")["passed"]
    (pace,) = (item for item in last_check(path).items if item.name == "pace")
    assert pace.verdict == "skipped" and "--study" in pace.detail and "binaural-paper" in pace.detail


def test_a_check_that_is_due_warns_and_a_run_cites_it(paper, tmp_path):
    check = save_check(tmp_path / "booth.toml", FLAT, [item(name, "passed") for name in ESSENTIAL])
    assert check_warning(check, FLAT) is None
    assert "has changed" in check_warning(check, msgspec.structs.replace(FLAT, cap_db_spl=80))
    for hours in (-25, 25):
        moved = msgspec.structs.replace(check, time=check.time + datetime.timedelta(hours=hours))
        assert "overdue" in check_warning(moved, FLAT)
    (session,) = ScriptedBooth(paper).run(tmp_path, trials=1, check=check).of_type(Session)
    assert datetime.datetime.fromisoformat(session.check["time"]) == check.time
    with pytest.raises(CalibrationError, match="level: so it was"):
        check_warning(save_check(tmp_path / "booth.toml", FLAT, [item("level", "failed")]), FLAT)


def test_90_typed_for_120_is_found_before_anyone_listens(monkeypatch):
    monkeypatch.setattr(acoustic_checks, "LISTEN_S", 0.8)
    headphone, told = Wearer(full_scale_db_spl=120), []
    prepare = headphone.prepare
    headphone.prepare = lambda instruction: told.append(instruction) or prepare(instruction)
    checks = AcousticChecks(headphone, headphone, Gate(Calibration(device="", full_scale_sine_db_spl=90)))
    for wanted, proven in [(acoustic_checks.NAMES, True), (["ears"], False)]:
        level, *others = checks.by_ear(wanted, proven)
        assert level.verdict == "failed" and {found.verdict for found in others} == {"skipped"}
    assert all("LEFT" in instruction for instruction in told) and len(headphone.played_db_spl) == 4


@pytest.mark.parametrize(("proven", "ears"), [(False, "skipped"), (True, "passed")])
def test_without_a_reading_only_levels_that_have_passed_before_are_played(gate, monkeypatch, proven, ears):
    monkeypatch.setattr(acoustic_checks, "LISTEN_S", 0.8)
    checks = AcousticChecks(headphone := Wearer(), headphone, gate)
    checks._read_meter = lambda ear, frequency_hz: None
    assert [found.verdict for found in checks.by_ear(["level", "ears"], proven)] == ["skipped", ears]


@pytest.mark.parametrize("ear", ["left", "right"])
@pytest.mark.parametrize("frequency_hz", [250, 1000, 4000])
def test_the_meter_finds_a_wrong_level_in_each_ear_and_range(gate, monkeypatch, ear, frequency_hz):
    monkeypatch.setattr(acoustic_checks, "LISTEN_S", 0.8)
    response = gate.calibration.response
    levels = np.array(getattr(response, f"{ear}_db_spl")) - 6 * np.equal(
        response.frequencies_hz, frequency_hz
    )
    wrong = Calibration(
        device="", response=msgspec.structs.replace(response, **{f"{ear}_db_spl": tuple(levels)})
    )
    (level,) = AcousticChecks(headphone := Headphone(), headphone, Gate(wrong)).by_ear(["level"])
    assert level.verdict == "failed" and level.detail.endswith(f"{ear} {frequency_hz} Hz")


def test_a_meter_on_a_does_not_confirm_a_calibration_made_on_a(gate, monkeypatch):
    monkeypatch.setattr(acoustic_checks, "LISTEN_S", 0.8)
    headphone = Headphone()
    headphone.switches_to, headphone.wiring = {"A": "A", "Z": "A"}, np.eye(2) * 10 ** (8.6 / 20)
    (level,) = AcousticChecks(headphone, headphone, gate).by_ear(["level"])
    assert level.verdict == "failed" and "not on Z" in level.detail


def test_a_level_that_clips_the_microphone_fails(gate):
    headphone = Headphone()
    headphone.hear = mock.Mock(side_effect=MicrophoneClips)
    assert failed(AcousticChecks(headphone, headphone, gate).by_microphone(MICROPHONE_DB_SPL)) == {"level"}


def test_levels_that_have_changed_since_they_passed_block_runs(tmp_path):
    path, edited = tmp_path / "booth.toml", msgspec.structs.replace(FLAT, full_scale_sine_db_spl=92)
    passed = save_check(path, FLAT, [item("level", "passed")])
    of_first_release = msgspec.structs.replace(passed, levels_sha256=None)
    assert of_first_release.proves_level(FLAT) and "left out" in check_warning(of_first_release, FLAT)
    for check in (passed, of_first_release, save_check(path, edited, [item("level", "skipped")])):
        with pytest.raises(CalibrationError, match="changed since a daily check last measured"):
            check_warning(check, edited)
    assert "left out" in check_warning(save_check(path, edited, [item("level", "passed")]), edited)


def test_a_check_that_fails_on_a_full_disk_is_shown_and_blocks_runs(cli, study_file, tmp_path, monkeypatch):
    path, data = tmp_path / "booth.toml", tmp_path / "data"
    save_calibration(FLAT, path)
    check = ("check", "--calibration", path, "--data", data, "--only", "pace")
    monkeypatch.setattr(board_checks, "check_pace", lambda *_: item("pace", "failed"))
    with monkeypatch.context() as full:
        full.setattr("os.mkdir", mock.Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
        done = cli(*check, status=2)
    assert "so it was" in done.stdout and "No space left on device. It failed, and no run" in done.stderr
    run = ("run", "binaural-paper", "--listener", "a", "--calibration", path, "--data", data)
    assert "failed (pace: " in cli.refusal(*run)
    monkeypatch.setattr(board_checks, "check_pace", lambda *_: item("pace", "passed"))
    cli(*check)
    assert not last_check(path).failures


def test_a_data_disk_that_takes_no_log_fails_the_pace(paper, tmp_path, monkeypatch):
    monkeypatch.setattr("os.mkdir", mock.Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
    pace = board_checks.check_pace(paper, Gate(FLAT), tmp_path / "data")
    assert pace.verdict == "failed" and "No space left" in pace.detail


def test_a_failure_of_noise_ends_with_the_microphone(tmp_path):
    save_check(tmp_path / "booth.toml", FLAT, [item("noise", "failed"), item("ears", "failed")])
    assert failed(save_check(tmp_path / "booth.toml", FLAT, [item("noise", "skipped")]).items) == {"ears"}


def test_a_failure_holds_for_a_copy_of_the_calibration(tmp_path):
    calibration = Calibration(device="card", full_scale_sine_db_spl=100)
    save_calibration(calibration, path := tmp_path / "booth.toml")
    failed = save_check(path, calibration, [Item(name="level", verdict="failed", detail="+10 dB")])
    save_calibration(
        Calibration(device="card", full_scale_sine_db_spl=100, cap_db_spl=85), tmp_path / "a.toml"
    )
    save_calibration(Calibration(device="card", full_scale_sine_db_spl=110), tmp_path / "other.toml")
    assert (last_check(tmp_path / "a.toml"), last_check(tmp_path / "other.toml")) == (failed, None)
    path = path.rename(tmp_path / "renamed.toml")
    assert last_check(path) == failed
    assert save_check(path, calibration, []).failures
    save_check(path, calibration, [Item(name="level", verdict="passed", detail="")])
    assert not last_check(path).failures


@pytest.mark.parametrize(
    "typed",
    [
        Calibration(device="silent", full_scale_sine_db_spl=70),
        Calibration(device="silent", full_scale_sine_db_spl=94),
        Calibration(device="silent", response=RESPONSE),
    ],
)
def test_a_typed_level_plays_only_once_it_has_been_measured(typed, paper, tmp_path):
    path, booth = tmp_path / "booth.toml", ScriptedBooth(paper)
    for check in (None, save_check(path, typed, [item("level", "skipped"), item("pace", "passed")])):
        with pytest.raises(CalibrationError, match=r"No measurement has confirmed .* --only level"):
            booth.run(tmp_path / "data", typed, check=check)
    assert booth.output.played == 0
    assert "left out" in check_warning(save_check(path, typed, [item("level", "passed")]), typed)


def test_a_measured_calibration_without_a_check_only_warns():
    card = Hardware(card="USB", sample_format="S32_LE", rate_hz=48_000, channels=2, mixer={})
    measured = Calibration(device="hw:1,0", response=RESPONSE, hardware=card)
    assert "no daily check" in check_warning(None, measured)


def test_a_typed_level_does_not_overrule_a_higher_measured_one(cli, tmp_path):
    path = tmp_path / "booth.toml"
    text = 'device = "none"\n[response]\nfrequencies_hz = [125, 8000]\n'
    path.write_text(text := text + "left_db_spl = [112, 112]\nright_db_spl = [112, 112]\n")
    assert "12 dB louder" in cli.refusal("calibrate", "--full-scale-sine-db", 100, "--out", path)
    assert path.read_text() == text
    cli("calibrate", "--full-scale-sine-db", 111, "--out", path)


def test_a_mapped_box_is_checked_by_its_map_and_what_passed_today_stands(cli, tmp_path, monkeypatch):
    save_calibration(FLAT, path := tmp_path / "booth.toml")
    earlier = save_check(path, FLAT, [item(name, "passed") for name in ESSENTIAL])
    (finger, port), keys = os.openpty(), iter([b"1", b"7"])
    monkeypatch.setattr(TerminalOperator, "tell", lambda *_: os.write(finger, next(keys)))
    cli(
        "check",
        "--calibration",
        path,
        "--only",
        "buttons",
        "--box",
        f"serial:{os.ttyname(port)},1=2,7=3,4=stop",
    )
    assert "2, 3 work" in [found.detail for found in last_check(path).items]
    assert check_warning(last_check(path), FLAT) is None
    yesterday = msgspec.structs.replace(earlier, time=earlier.time - datetime.timedelta(days=1))
    assert not passed_today(yesterday, FLAT)
    assert not passed_today(earlier, msgspec.structs.replace(FLAT, full_scale_sine_db_spl=92))
