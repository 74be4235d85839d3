"""Caps and dose, and what is refused before the first trial."""

import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import event, given
from hypothesis import strategies as st

from calibration import RATE_HZ, Calibration, CalibrationError, Hardware, Response, TooLoud, pascals
from hearsteer.logs.history import History
from runner.audio.hardware import check_hardware
from runner.log import clock
from runner.log.reader import read_log
from runner.log.records import Presented, Session
from runner.study.files import load_study
from tools.scripted import FLAT, ScriptedBooth

replace = msgspec.structs.replace
CARD = Hardware(card="one", sample_format="S16_LE", rate_hz=RATE_HZ, channels=2, mixer={"PCM": "110,110"})
FREQUENCIES = (125, 500, 2000, 8000)
STAIRCASE = """
[task]
interval_s = 0.15
gap_s = 0.0
intervals = 3
[stimulus.settings]
noise_db_spl = {noise}
centre_hz = {centre}
[levels]
to = {top}
[procedure]
start_level = -5
steps = [9.0]
step_changes_at_reversal = []
"""


def wrong(presented):
    return 5 - presented.target


def at_the_ear_db_spl(samples, calibration):
    """The loudest 125 ms, worked out from the samples alone."""
    size = len(samples) + 8192
    hertz = np.fft.rfftfreq(size, 1 / RATE_HZ)
    full_scale = (
        calibration.response.at(hertz) if calibration.response else calibration.full_scale_sine_db_spl
    )
    heard = np.fft.irfft(np.fft.rfft(samples.T.astype(float), size) * 10 ** (full_scale / 20), size)
    energy = np.cumsum(2 * heard**2, axis=1)
    return 10 * np.log10((energy[:, 6000:] - energy[:, :-6000]).max() / 6000)


ears = st.tuples(*[st.floats(92, 112)] * len(FREQUENCIES))
calibrations = st.builds(
    Calibration,
    device=st.just("silent"),
    cap_db_spl=st.integers(80, 100),
    response=st.builds(Response, frequencies_hz=st.just(FREQUENCIES), left_db_spl=ears, right_db_spl=ears),
) | st.builds(
    Calibration,
    device=st.just("silent"),
    cap_db_spl=st.integers(80, 100),
    full_scale_sine_db_spl=st.floats(90, 130),
)
caps = st.none() | st.integers(70, 110)


@given(
    calibrations,
    caps,
    caps,
    st.fixed_dictionaries(
        {"noise": st.integers(55, 75), "centre": st.integers(200, 7000), "top": st.integers(0, 30)}
    ),
    st.lists(st.sampled_from([False, False, True]), min_size=8, max_size=8),
)
def test_no_buffer_over_the_cap_reaches_the_device(calibration, study_cap, listener_cap, settings, answers):
    def watch(sound):
        levels.append(at_the_ear_db_spl(sound.samples, calibration))
        assert levels[-1] <= cap + 0.001 and np.abs(sound.samples).max() < 1

    cap, levels = min(filter(None, (calibration.cap_db_spl, study_cap, listener_cap))), []
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "study.toml"
        head = 'extends = "binaural-staircase"\nconditions = [{rho = 0.5, tone_ipd_deg = 180}]\n'
        path.write_text(head + STAIRCASE.format(**settings))
        study = replace(load_study(path), cap_db_spl=study_cap)
        booth = ScriptedBooth(
            study, lambda item: item.target if answers[item.trial.number - 1] else wrong(item)
        )
        booth.output.on_play = watch
        try:
            booth.run(Path(name), calibration, trials=len(answers), cap_db_spl=listener_cap)
        except CalibrationError:
            assert not levels and not list(Path(name).glob("*.msgpack"))
    event("refused" if not levels else "within 3 dB of the cap" if max(levels) > cap - 3 else "well under")


def test_a_procedure_that_wants_more_than_the_listeners_cap_ends_as_not_reached(paper, tmp_path):
    log = ScriptedBooth(paper, wrong).run(tmp_path, cap_db_spl=70)
    levels = [item.short_term_db_spl for item in log.of_type(Presented)]
    assert 68 < max(levels) <= 70 and len(levels) < 60
    assert (log.results[0].stop_reason, log.finished) == ("not reached", True)


def test_a_draw_of_noise_over_the_cap_is_not_played_and_is_drawn_again(paper, tmp_path):
    booth = ScriptedBooth(paper)
    log = booth.run(tmp_path, trials=40, cap_db_spl=69.5)
    refused = sum(item.void == "too loud" for item in log.outcomes)
    assert refused and booth.output.played == len(log.outcomes) - refused


def test_the_listeners_cap_holds_in_later_runs(paper, tmp_path):
    ScriptedBooth(paper).run(tmp_path, trials=1, cap_db_spl=88)
    for listener, given_cap, cap in [
        ("ANN", None, 88),
        ("bob", None, None),
        ("ann", 95, 95),
        ("ann", None, 95),
    ]:
        log = ScriptedBooth(paper).run(tmp_path, listener=listener, trials=1, cap_db_spl=given_cap)
        assert log.of_type(Session)[0].listener_cap_db_spl == cap


def test_the_dose_adds_up_over_the_days_logs(paper, tmp_path, monkeypatch):
    strict = replace(FLAT, daily_dose_db_spl=40)
    quiet = replace(paper, levels=replace(paper.levels, highest=0.0))
    first = ScriptedBooth(quiet).run(tmp_path, strict, trials=10)
    second = ScriptedBooth(quiet).run(tmp_path, strict)
    assert (second.results[0].stop_reason, second.finished) == ("daily dose reached", False)
    exposures = [item.exposure_pa2s for log in (first, second) for item in log.of_type(Presented)]
    assert exposures[0] == pytest.approx(2.4 * pascals(67) ** 2, rel=0.3)
    assert 0.93 < sum(exposures) / (pascals(40) ** 2 * 8 * 3600) <= 1
    assert History.read(tmp_path, "ann").dose_pa2s == pytest.approx(sum(exposures))
    assert History.read(tmp_path, "an").dose_pa2s == 0
    boot, uptime_s = clock.system_time()
    monkeypatch.setattr(clock, "system_time", lambda: (boot, uptime_s + 25 * 3600))
    assert History.read(tmp_path, "ann").dose_pa2s == 0


def test_a_date_that_is_corrected_after_a_restart_drops_no_sound(paper, tmp_path, monkeypatch):
    def move_on(days, boot):
        class Later(datetime):
            @classmethod
            def now(cls):
                return datetime.now() + timedelta(days=days)

        monkeypatch.setattr(clock, "datetime", Later)
        monkeypatch.setattr(clock, "system_time", lambda: (boot, 600.0))
        return History.read(tmp_path, "ann").dose_pa2s

    monkeypatch.setattr(clock, "TIME_SERVER_HEARD", tmp_path / "heard")
    monkeypatch.setattr(clock, "HARDWARE_CLOCK", tmp_path / "none")
    monkeypatch.setattr(clock, "_is_kernel_synchronised", lambda: False)
    ScriptedBooth(paper).run(tmp_path, trials=2)
    dose = History.read(tmp_path, "ann").dose_pa2s
    assert move_on(3, "a booth whose date is set by hand") == dose
    (tmp_path / "heard").touch()
    assert move_on(3, "second boot") == dose > 0
    ScriptedBooth(paper).run(tmp_path, trials=1)
    assert move_on(0.5, "third boot") > dose
    assert move_on(1.1, "third boot") == 0


@pytest.mark.parametrize(("behind_s", "is_believed"), [(0, True), (-7200, True), (1e9, False)])
def test_a_hardware_clock_vouches_only_for_a_date_that_it_shares(
    tmp_path, monkeypatch, behind_s, is_believed
):
    monkeypatch.setattr(clock, "TIME_SERVER_HEARD", tmp_path / "heard")
    monkeypatch.setattr(clock, "_is_kernel_synchronised", lambda: False)
    monkeypatch.setattr(clock, "HARDWARE_CLOCK", tmp_path / "rtc")
    clock.HARDWARE_CLOCK.write_text(f"{datetime.now().timestamp() - behind_s:.0f}\n")
    assert clock.is_date_checked() == is_believed


@pytest.mark.parametrize(
    ("text", "calibration", "complaint"),
    [
        ("[stimulus.settings]\nnoise_db_spl = 80", FLAT, "over the booth's cap of 90"),
        ("cap_db_spl = 120\n[stimulus.settings]\nnoise_db_spl = 80", FLAT, "over the booth's cap of 90"),
        ("cap_db_spl = 60", FLAT, "over the study or listener's cap of 60"),
        ("[levels]\nto = 22", replace(FLAT, full_scale_sine_db_spl=90), "would clip"),
        ("[stimulus.settings]\nnoise_db_spl = -10", replace(FLAT, hardware=CARD), "too quiet"),
        (
            "[stimulus.settings]\ncentre_hz = 12000",
            Calibration(
                device="",
                response=Response(frequencies_hz=(125, 8000), left_db_spl=(99, 99), right_db_spl=(99, 99)),
            ),
            "12000 Hz lies outside the calibration",
        ),
    ],
)
def test_refusals_come_before_any_sound_or_log(study_file, tmp_path, text, calibration, complaint):
    booth = ScriptedBooth(load_study(study_file(text)))
    with pytest.raises(CalibrationError, match=complaint):
        booth.run(tmp_path / "data", calibration)
    assert not booth.output.played and not (tmp_path / "data").exists()


def test_nothing_plays_without_a_calibration(cli, tmp_path):
    arguments = ("run", "binaural-paper", "--listener", "a", "--calibration", tmp_path / "none.toml")
    assert "no such calibration" in cli.refusal(*arguments)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"card": "two"}, "is for one, but the sound would go to two"),
        ({"mixer": {"PCM": "120,110"}}, "'PCM' was 110,110 and is 120,110"),
        ({"sample_format": "S32_LE"}, "was S16_LE and is S32_LE"),
        ({"rate_hz": 44_100}, "resampled"),
        ({"channels": 1}, "mixed into one"),
    ],
)
def test_other_hardware_is_refused(change, complaint):
    check_hardware(CARD, CARD)
    with pytest.raises(CalibrationError, match=complaint):
        check_hardware(replace(CARD, **change), CARD)


LOUD_AT_ONE_LEVEL = """
import numpy as np

def hum(frames, rate_hz, is_target, level):
    peak_pa = np.sqrt(2) * 20e-6 * 10 ** ((level + 50 * (level == 50)) / 20)
    return np.outer(is_target * peak_pa * np.sin(2 * np.pi * 500 * np.arange(frames) / rate_hz), [1, 1])
"""


@pytest.mark.parametrize(("highest", "cap_db_spl"), [(70, None), (70, 80), (80, 75)])
def test_a_stimulus_that_is_too_loud_at_one_middle_level_is_an_error(tmp_path, highest, cap_db_spl):
    (tmp_path / "own.py").write_text(LOUD_AT_ONE_LEVEL)
    (path := tmp_path / "own.toml").write_text(
        'task = { kind = "forced-choice", intervals = 2, interval_s = 0.15 }\n'
        f'levels = {{ from = 10, to = {highest}, step = 10, unit = "dB SPL" }}\n'
        'stimulus = { function = "own.py:hum" }\n'
        'procedure = { kind = "constant", levels = [40, 50], repeats = 3 }\n'
    )
    with pytest.raises(TooLoud, match=r"t 50 dB SPL.*reaches 100\.0 dB SPL"):
        ScriptedBooth(load_study(path)).run(tmp_path / "data", cap_db_spl=cap_db_spl)
    assert not any(read_log(log).finished for log in tmp_path.glob("data/*.msgpack"))


@given(calibrations, caps, st.integers(70, 92), st.lists(st.sampled_from([2, 2, 2, 2, 1, 3, 4]), min_size=8))
def test_no_adjustment_takes_the_sound_over_the_cap(calibration, cap_db_spl, top, presses):
    def watch(sound):
        levels.append(at_the_ear_db_spl(sound.samples, calibration))
        assert levels[-1] <= cap + 0.001 and np.abs(sound.samples).max() < 1

    cap, levels = min(filter(None, (calibration.cap_db_spl, cap_db_spl))), []
    study = {
        "extends": "loudness-matching",
        "task": {"kind": "adjustment", "interval_s": 0.2, "standard": False},
        "levels": {"to": top},
        "conditions": [{"centre_hz": 2000}],
        "procedure": {"kind": "adjustment", "start_level": [55, 65], "steps": [12, 5]},
    }
    booth = ScriptedBooth(load_study(study), lambda item: presses[item.trial.number - 1])
    booth.output.on_play = watch
    with tempfile.TemporaryDirectory() as name:
        try:
            booth.run(Path(name), calibration, trials=8, cap_db_spl=cap_db_spl)
        except CalibrationError:
            assert not levels
    event("refused" if not levels else "within 3 dB of the cap" if max(levels) > cap - 3 else "well under")
