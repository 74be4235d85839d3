"""Calibration files, reference thresholds, and measuring a simulated headphone."""

import datetime
from pathlib import Path
from unittest import mock

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from calibration import (
    CalibrationError,
    Gate,
    Response,
    last_check,
    load_calibration,
    save_calibration,
    shipped_thresholds,
)
from calibration.plausibility import check_plausible
from calibration.spline import spline
from calibration.thresholds import SHIPPED
from hearsteer.booth.calibrating import steps as calibrating
from hearsteer.cli.terminal_operator import TerminalOperator
from tools.headphone import MICROPHONE_DB_SPL, Headphone

FROZEN = Path(__file__).parent / "frozen/format-1.toml"


def test_the_frozen_calibration_opens_whole(tmp_path):
    calibration = load_calibration(FROZEN)
    assert (calibration.date, calibration.cap_db_spl) == (datetime.date(2027, 1, 2), 95)
    assert calibration.full_scale_db_spl(1000, ear=1) == pytest.approx(104.5)
    assert calibration.hl_to_spl(20, 4000) == 29.5
    assert calibration.hardware.mixer == {"PCM Playback Volume": "110,110"}
    assert [item.verdict for item in last_check(FROZEN).items] == ["passed", "skipped"]
    save_calibration(calibration, tmp_path / "copy.toml")
    assert load_calibration(tmp_path / "copy.toml").sha256 == calibration.sha256


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("cap_db_spl = 95.0", "cap_db_spl = 130", "cap_db_spl"),
        ("cap_db_spl = 95.0", "cap_db_spl = nan", "cap_db_spl"),
        ("cap_db_spl", "cap_db", "unknown field"),
        ("format = 1", "format = 2", "format"),
        ("format = 1", "full_scale_sine_db_spl = 100", "either"),
        ("[250.0, 1000.0", "[2500.0, 1000.0", "must rise"),
        ("[101.0, ", "[", "one level for each"),
        ("[18, 9.5]", "[18, 19.5]", "19.5 dB SPL at 4000 Hz is far from the 9.5"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, old, new, complaint):
    (tmp_path / "c.toml").write_text(FROZEN.read_text().replace(old, new))
    with pytest.raises(CalibrationError, match=complaint):
        load_calibration(tmp_path / "c.toml")


def test_reference_thresholds_depend_on_the_coupler_and_are_never_extrapolated():
    assert shipped_thresholds("er3a", "ha2").at(8000) == 0
    assert shipped_thresholds("ER-3A", "occluded ear simulator").at(8000) == 15.5
    assert shipped_thresholds("TDH-49", "IEC 60318-3").at(250) == 26.5
    with pytest.raises(CalibrationError, match="no dB HL at 125 Hz"):
        shipped_thresholds("TDH-49", "IEC 60318-3").at(125)
    with pytest.raises(CalibrationError, match="TDH-39 on IEC 60318-3"):
        shipped_thresholds("TDH-39", "HA-2")


def test_a_lab_supplies_its_own_thresholds(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("hearsteer.cli.commands.calibrate._identify", lambda device: {"device": device})
    (tmp_path / "own.csv").write_text("Frequency_Hz;dB SPL\n2000;4,5\n500;11\n")
    flat = ("calibrate", "--full-scale-sine-db", "100,5", "--out", tmp_path / "c.toml")
    assert "Name both" in cli.refusal(*flat, "--thresholds", tmp_path / "own.csv")
    cli(*flat, "--thresholds", tmp_path / "own.csv", "--earphone", "Mine", "--coupler", "Ours")
    calibration = load_calibration(tmp_path / "c.toml")
    assert calibration.hl_to_spl(0, 2000) == 4.5 and "own.csv" in calibration.thresholds.source
    with pytest.raises(CalibrationError, match="no row between 500 and 2000 Hz"):
        calibration.hl_to_spl(0, 1000)
    with pytest.raises(CalibrationError, match="--earphone"):
        msgspec.structs.replace(calibration, thresholds=None).hl_to_spl(0, 1000)


@pytest.mark.parametrize(
    ("earphone", "rows", "complaint"),
    [
        ("hda200", "1000,55 4000,9.5", "55.0 dB SPL at 1000 Hz is far from the 5.5"),
        ("hda200", "1000,-5.5 4000,9.5", "far from the 5.5"),
        ("Mine", "8000,17.5 10000,72", "at 10000 Hz lies outside"),
        ("Mine", "1000,55", "outside the -10 to 18"),
        ("Mine", "125,4.5 250,25", "at 125 Hz lies outside"),
        ("Mine", "2000,3 3000,20 4000,5", "over its neighbours"),
    ],
)
def test_a_slip_in_own_thresholds_is_refused(cli, tmp_path, earphone, rows, complaint):
    (table := tmp_path / "own.csv").write_text("\n".join(["frequency_hz,db_spl", *rows.split()]))
    (path := tmp_path / "c.toml").write_text(FROZEN.read_text())
    own = ("--earphone", earphone, "--coupler", "IEC 60318-1", "--thresholds", table)
    assert complaint in cli.refusal("calibrate", "--keep-levels", "--out", path, *own)
    assert path.read_text() == FROZEN.read_text()


@pytest.mark.parametrize("table", SHIPPED)
def test_real_thresholds_pass_under_any_name_and_ten_times_a_value_does_not(table):
    check_plausible(unknown := msgspec.structs.replace(table, earphone="Mine"), "table")
    for place in np.flatnonzero(np.array(table.db_spl) >= 3):
        slipped = tuple(level * (10 if at == place else 1) for at, level in enumerate(table.db_spl))
        with pytest.raises(CalibrationError):
            check_plausible(msgspec.structs.replace(unknown, db_spl=slipped), "table")


def test_calibrating_again_loses_nothing_and_ignores_no_option(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("hearsteer.cli.commands.calibrate._identify", lambda device: {"device": device})
    (path := tmp_path / "c.toml").write_text(FROZEN.read_text())
    assert "no --device" in cli.refusal("calibrate", "--out", path, "--keep-levels", "--device", "other")
    assert "go with --microphone" in cli.refusal("calibrate", "--out", path, "--keep-levels", "--channel", 2)
    assert "HDA 200 are kept" in cli("calibrate", "--out", path, "--full-scale-sine-db", 101).stderr
    old, new = load_calibration(FROZEN), load_calibration(path)
    assert (new.device, new.thresholds, new.equipment) == (old.device, old.thresholds, old.equipment)


def test_calibrating_again_keeps_a_lowered_cap(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("hearsteer.cli.commands.calibrate._identify", lambda device: {"device": device})
    flat = ("calibrate", "--full-scale-sine-db", 100, "--out", tmp_path / "c.toml")
    for option, cap in [(["--cap-db-spl", 80], 80), ([], 80), (["--cap-db-spl", 100], 100), ([], 90)]:
        assert cli.json(*flat, *option)["calibration"]["cap_db_spl"] == cap
    assert "not a number" in cli.refusal(*flat, "--cap-db-spl", "nan")


def test_thresholds_are_changed_without_measuring_again(cli, tmp_path):
    command = (
        "calibrate",
        "--keep-levels",
        "--earphone",
        "ER-3A",
        "--coupler",
        "HA-2",
        "--out",
        tmp_path / "c.toml",
    )
    assert "needs an earlier" in cli.refusal(*command)
    (tmp_path / "c.toml").write_text(FROZEN.read_text())
    cli(*command)
    expected = msgspec.structs.replace(
        load_calibration(FROZEN), thresholds=shipped_thresholds("ER-3A", "HA-2")
    )
    assert load_calibration(tmp_path / "c.toml") == expected


def test_a_file_that_cannot_be_read_is_not_calibrated_over(cli, tmp_path):
    (path := tmp_path / "c.toml").write_text(text := 'device = "x"\ncap_db_spl = 70,5\n')
    assert "decimal point" in cli.refusal("calibrate", "--full-scale-sine-db", 100, "--out", path)
    assert path.read_text() == text


def test_a_jump_from_the_earlier_calibration_is_pointed_out(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("hearsteer.cli.commands.calibrate._identify", lambda device: {"device": device})
    flat = ("calibrate", "--out", tmp_path / "c.toml", "--full-scale-sine-db")
    told = ["output changes by +10 dB" in cli(*flat, level).stderr for level in (100, 101, 91)]
    assert told == [False, False, True]


def typed_at_the_meter(text):
    with CliRunner().isolation(text):
        return TerminalOperator().read_meter("dB SPL")


@pytest.mark.parametrize("text", ["70.5", " 70,5 ", "70,5dB", "70.5 dB SPL", "70.5 dB(Z)", "+070.50 DBZ"])
def test_a_reading_is_taken_as_meters_show_it(text):
    assert typed_at_the_meter(text + "\n") == 70.5


@pytest.mark.parametrize(
    "text", ["70.5 dBA", "70,5 dB (C)", "705", "7.05", "70 5", "7O.5", "70..5", "nan", "dB"]
)
def test_a_doubtful_reading_is_asked_for_again(text):
    assert typed_at_the_meter(text + "\n66\n") == 66


def test_the_spline_agrees_with_scipy_and_stays_near_wild_points():
    x, at = np.log([125, 160, 200, 250, 315, 400, 500, 630, 750, 1000]), np.log(np.linspace(125, 1000, 200))
    assert spline(at, x, np.sin(2 * x)) == pytest.approx(CubicSpline(x, np.sin(2 * x))(at), abs=0.01)
    wild = spline(at, np.log([125, 500, 501, 1000]), np.array([0.0, 0, 2, 2]))
    assert wild.min() > -1 and wild.max() < 3


def test_the_microphone_equalises_ripple_and_starts_quietly():
    headphone = Headphone(seed=1, full_scale_db_spl=115)
    calibration = headphone.calibrate()
    assert headphone.played_db_spl[0] < 62 and max(headphone.played_db_spl) < 72
    assert np.abs(headphone.errors_db(calibration, np.geomspace(125, 8000, 11))).max() < 0.5
    assert Gate(calibration).admit(np.zeros((1, 2))).lead_s < 0.1


def test_the_meter_equalises_at_its_frequencies(monkeypatch):
    monkeypatch.setattr(calibrating, "METER_TONE_S", 0.8)
    headphone, frequencies = Headphone(seed=2), [125, 160, 500, 2000, 8000]
    assert np.abs(headphone.errors_db(headphone.calibrate(frequencies), frequencies)).max() < 0.5
    assert headphone.played_db_spl[0] < 56


@given(st.floats(80, 135), st.integers(0, 5), st.sampled_from([-40, -10, -9, -2, 2, 10, 27]))
def test_no_slip_in_one_reading_reaches_the_calibration(full_scale_db_spl, slipping, slip_db):
    def read(assumed_db_spl):
        heard.append(70 + full_scale_db_spl - assumed_db_spl)
        return calibrating.Reading(assumed_db_spl, heard[-1] + slip_db * (len(heard) - 1 == slipping))

    heard = []
    found = calibrating.agreed(read, 130, mock.Mock())
    assert found == pytest.approx(full_scale_db_spl) and max(heard) <= 95


def test_the_calibrators_level_is_never_guessed(cli, tmp_path, monkeypatch):
    headphone = Headphone()
    card = mock.Mock(hardware=None)
    card.name = "simulated"
    for name, stand_in in [
        ("runner.audio.sound_card.SoundCard", card),
        ("runner.audio.sound_card.hw_device_behind", None),
        ("runner.audio.recorder.Recorder", card),
        ("hearsteer.booth.calibrating.rig.CardRig", headphone),
        ("hearsteer.cli.terminal_operator.TerminalOperator", headphone),
    ]:
        monkeypatch.setattr(name, mock.Mock(return_value=stand_in))
    command = ("calibrate", "--microphone", "m", "--frequencies", "900,1000", "--out", tmp_path / "c.toml")
    cli(*command, input="\n", status=1)
    for levels, typed in [
        ([114, 94], "94 114"),
        ([114, 94], "94 94"),
        ([104, 114], "94 114"),
        ([114], "94 114"),
    ]:
        headphone.calibrator_db_spl = levels
        cli(*command, input=typed.replace(" ", "\n") + "\n", status=2)
        assert not (tmp_path / "c.toml").exists() and not headphone.played_db_spl
    headphone.calibrator_db_spl = [94, 114]
    cli(*command, input="94,0 dB\n114\n")
    found = load_calibration(tmp_path / "c.toml").microphone.full_scale_sine_db_spl
    assert found == pytest.approx(MICROPHONE_DB_SPL, abs=0.05)
    assert load_calibration(tmp_path / "c.toml").noise

    # It has been left on 114. The file notices that, and needs no proof of the right number.
    before = (tmp_path / "c.toml").read_bytes()
    cli(*command, "--calibrator-db", 94, input="", status=1)
    assert (tmp_path / "c.toml").read_bytes() == before
    headphone.calibrator_db_spl = [114]
    cli(*command, input="114\n")
    found = load_calibration(tmp_path / "c.toml").microphone.full_scale_sine_db_spl
    assert found == pytest.approx(MICROPHONE_DB_SPL, abs=0.05)


def test_a_calibrator_that_clips_the_input_at_its_other_level_was_on_the_lower():
    rig = mock.Mock(**{"hear.side_effect": calibrating.MicrophoneClips})
    calibrating.prove_calibrator(rig, Headphone(), 94, 105, lambda _: 114)
    with pytest.raises(CalibrationError, match="grew louder"):
        calibrating.prove_calibrator(rig, Headphone(), 114, 125, lambda _: 94)


@pytest.mark.parametrize("noise_db_spl", [30, 65])
def test_the_level_does_not_climb_while_nothing_is_heard(monkeypatch, noise_db_spl):
    monkeypatch.setattr(calibrating, "METER_TONE_S", 0.8)
    headphone, peaks = Headphone(noise_db_spl=noise_db_spl), []
    headphone.wiring = np.zeros((2, 2))
    sounding = headphone.sounding
    headphone.sounding = lambda sound: peaks.append(sound.samples.max()) or sounding(sound)
    with pytest.raises(CalibrationError, match="did not follow"):
        headphone.calibrate([500, 1000])
    assert max(peaks) < 0.101


def test_a_noisy_room_and_a_missing_calibrator_are_refused():
    noisy = Headphone(noise_db_spl=65)
    with pytest.raises(CalibrationError, match=r"over the noise|did not follow"):
        calibrating.with_microphone(noisy, noisy, MICROPHONE_DB_SPL, 500, 4000)
    noisy.prepare = lambda instruction: None
    with pytest.raises(CalibrationError, match="no steady tone"):
        calibrating.refer_to_calibrator(noisy, noisy, 94)


def test_the_meter_asks_for_more_readings_only_where_the_response_ripples(monkeypatch):
    monkeypatch.setattr(calibrating, "METER_TONE_S", 0.8)
    assert len(Headphone(seed=3, cycles_per_octave=0.1).calibrate(()).response.frequencies_hz) == 19
    rippled = Headphone(seed=3, cycles_per_octave=1)
    assert np.abs(rippled.errors_db(rippled.calibrate(()), np.geomspace(130, 7700, 12))).max() < 0.5


@pytest.mark.parametrize(
    ("switches_to", "frequencies", "complaint"),
    [
        ({"A": "A", "Z": "A"}, [250, 1000], r"125 Hz must change by \+16\.2 dB, and it changed by .0\.\d"),
        ({"A": "C", "Z": "C"}, [250, 1000], "not on Z"),
        (
            {"A": "A", "Z": "C"},
            [1000, 8000],
            r"8000 Hz must change by \+1\.1 dB, and it changed by -(1\.[89]|2)",
        ),
    ],
)
def test_a_meter_that_is_left_on_a_or_c_is_found(monkeypatch, switches_to, frequencies, complaint):
    monkeypatch.setattr(calibrating, "METER_TONE_S", 0.8)
    headphone = Headphone()
    headphone.switches_to = switches_to
    with pytest.raises(CalibrationError, match=complaint):
        headphone.calibrate(frequencies)


def test_a_meter_on_c_will_do_where_c_is_flat(monkeypatch):
    monkeypatch.setattr(calibrating, "METER_TONE_S", 0.8)
    headphone = Headphone(seed=4)
    headphone.switches_to = {"A": "A", "Z": "C"}
    assert np.abs(headphone.errors_db(headphone.calibrate([125, 4000]), [125, 4000])).max() < 1.2


@pytest.mark.parametrize(("bass_db", "treble_db"), [(-16.1, -1.1), (10, -35)])
def test_no_headphone_is_taken_for_a_weighted_meter(bass_db, treble_db):
    operator = mock.Mock()

    def read(frequency_hz, place, assumed_db_spl):
        full_scale_db_spl = 110 + (bass_db if frequency_hz == 125 else treble_db)
        weighting_db = {125: -16.1, 8000: -1.1}[frequency_hz] if place == "on A" else 0
        heard.append(70 + full_scale_db_spl - assumed_db_spl)
        return calibrating.Reading(assumed_db_spl, heard[-1] + weighting_db)

    heard = []
    calibrating.prove_weighting(read, operator, [125, 8000], "earphone", "Put it on the coupler.")
    assert "to Z" in operator.prepare.call_args.args[0] and max(heard) < 95


@pytest.mark.parametrize(
    ("options", "device"),
    [
        ((), "USB (hw:1,0)"),
        (("--device", "default"), "USB (hw:1,0)"),
        (("--device", "pulse"), "pulse"),
        (("--device", "default", "--full-scale-sine-db", 100), "default"),
    ],
)
def test_the_cards_own_device_is_measured_in_place_of_the_default(
    cli, tmp_path, monkeypatch, options, device
):
    command = "hearsteer.cli.commands.calibrate"
    monkeypatch.setattr("runner.audio.sound_card.hw_device_behind", lambda name: "USB (hw:1,0)")
    monkeypatch.setattr(f"{command}._identify", lambda name: {"device": name})
    monkeypatch.setattr(
        f"{command}._measure", lambda name, *_: {"device": name, "full_scale_sine_db_spl": 99}
    )
    assert cli.json("calibrate", *options, "--out", tmp_path / "c.toml")["calibration"]["device"] == device


@pytest.mark.parametrize(("levels", "is_kept"), [((110, 111, 109), True), ((100, 104, 92), False)])
def test_thresholds_outlast_a_turned_knob_but_not_another_earphone(
    cli, tmp_path, monkeypatch, levels, is_kept
):
    path, name = tmp_path / "booth.toml", "hearsteer.cli.commands.calibrate._measure"
    for db_spl, more in [((100, 100, 100), ["--earphone", "DD45", "--coupler", "NBS 9A"]), (levels, [])]:
        response = Response(frequencies_hz=(250, 1000, 4000), left_db_spl=db_spl, right_db_spl=db_spl)
        monkeypatch.setattr(name, lambda *_, response=response: {"device": "USB", "response": response})
        cli("calibrate", "--device", "USB", "--out", path, *more)
    assert (load_calibration(path).thresholds is not None) == is_kept
