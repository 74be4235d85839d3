"""Backgrounds, named channels and relative levels, through the real loop on a silent output."""

import math
import tempfile
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

import hearsteer
from calibration import RATE_HZ, CalibrationError, Gate, Response, TooLoud, pascals
from calibration.channels import REFERENCE_FORCE_DB, Channel
from calibration.checks import new_check, verdict
from hearsteer.booth.measuring import SIMULATED
from hearsteer.logs.history import History
from runner.audiogram import Audiogram, Point
from runner.errors import InputError
from runner.log.records import Background, Paused, Presented
from runner.study.files import load_study
from runner.tasks.adjustment import MORE_BUTTON
from tools.scripted import ScriptedBooth

replace = msgspec.structs.replace
WIRED = new_check(None, SIMULATED, [verdict("trigger", True, "")])
ADJUSTMENT = {
    "task": {"kind": "adjustment", "interval_s": 0.2, "gap_s": 0.05},
    "procedure": {"kind": "adjustment", "start_level": [18, 22], "steps": [16]},
}
OWN = """
import numpy as np

def tone(frames, rate_hz, is_target, level, frequency_hz, ear, bone_db=-99.0):
    wave = np.hanning(frames) ** 0.2 * np.sin(2 * np.pi * frequency_hz * np.arange(frames) / rate_hz)
    wave *= 2**0.5 * 20e-6 * is_target
    return {ear: wave * 10 ** (level / 20)} | ({"bone": wave * 10 ** (bone_db / 20)} if bone_db > 0 else {})

def hum(frames, rate_hz, frequency_hz, hum_db_spl):
    wave = np.sin(2 * np.pi * frequency_hz * np.arange(frames) / rate_hz)
    return {"right": 2**0.5 * 20e-6 * 10 ** (hum_db_spl / 20) * wave}
"""


def study_in(folder, stimulus=(), **changes):
    (folder / "own.py").write_text(OWN)
    table = {
        "task": {"kind": "forced-choice", "intervals": 2, "interval_s": 0.2, "gap_s": 0.05},
        "stimulus": {
            "function": f"{folder}/own.py:tone",
            "settings": {"frequency_hz": 1000, "ear": "right"} | dict(stimulus),
        },
        "background": {"settings": {"background_db_spl": 60}},
        "levels": {"from": 10, "to": 70, "step": 2},
        "procedure": {"kind": "staircase", "start_level": 20, "steps": [16]},
    }
    return load_study(table | changes)


def right(presented):
    return presented.target


def wrong(presented):
    return 3 - presented.target


def flat_audiogram(level_db_hl):
    points = tuple(Point(ear="right", frequency_hz=hz, level_db_hl=level_db_hl) for hz in (1000, 4000))
    return Audiogram(method="imported", points=points)


def test_one_background_runs_through_all_trials_and_the_log_gives_the_sum(tmp_path):
    study = study_in(tmp_path)
    log = ScriptedBooth(study, right).run(tmp_path / "data", trials=3)
    start, end = log.of_type(Background)
    assert (start.on, end.on) == (True, False) and log.outcomes[0].onset_s - start.time_s >= 0.5
    loop = study.background_loop(log.outcomes[0].presented.trial)
    for row, outcome in enumerate(log.outcomes):
        first = round((outcome.onset_s - start.time_s) * RATE_HZ)
        alone = study.present(outcome.presented.trial, log.header.seed).sound_pa
        assert np.array_equal(hearsteer.regenerate(log, row, study), alone + loop[first : first + len(alone)])
    heard_pa2s = pascals(60) ** 2 * (end.time_s - start.time_s)
    assert History.read(tmp_path / "data", "ann").dose_pa2s == pytest.approx(heard_pa2s, rel=0.03)


@pytest.mark.parametrize("frequency_hz", [1000, 1000.05, 333.333, None])
def test_a_loop_has_no_seam(tmp_path, frequency_hz):
    hum = {"function": f"{tmp_path}/own.py:hum", "settings": {"hum_db_spl": 60, "frequency_hz": frequency_hz}}
    noise = {"settings": {"background_db_spl": 60, "low_hz": 500, "high_hz": 2000}}
    study = study_in(tmp_path, background=hum if frequency_hz else noise)
    loop = study.background_loop(study.example_trial({}, 20))[:, 1]
    around = np.roll(loop, 24_000)[:48_000]
    power = np.abs(np.fft.rfft(around * np.blackman(len(around)))) ** 2
    assert power[3000:].sum() < 1e-9 * power.sum()  # a click would spread there
    if frequency_hz in (1000, None):
        assert 20 * np.log10(loop[:20_000].std() / pascals(60)) == pytest.approx(0, abs=0.4)


def test_it_changes_with_the_condition_well_before_the_trial(tmp_path):
    study = study_in(
        tmp_path,
        background={"settings": {"background_ear": "other"}},
        conditions=[{"background_db_spl": [40, 70]}],
        procedure={"kind": "constant", "levels": [20], "repeats": 2},
    )
    log = ScriptedBooth(study, right).run(tmp_path / "data")
    starts = [item for item in log.of_type(Background) if item.on]
    assert len(starts) == 2 and log.outcomes[2].onset_s - starts[1].time_s >= 0.75
    for row in (1, 2):
        level_db = 20 * np.log10(hearsteer.regenerate(log, row, study)[:, 0].std() / pascals(0))
        assert level_db == pytest.approx(
            log.outcomes[row].presented.trial.condition["background_db_spl"], abs=0.3
        )


def test_a_pause_ends_it_and_it_comes_back_before_the_next_trial(tmp_path):
    booth = ScriptedBooth(study_in(tmp_path), right)
    booth.at(3, lambda: booth.presenter.request_pause())
    booth.at(500, lambda: booth.presenter.request_continue())
    log = booth.run(tmp_path / "data", trials=4)
    _, off, on, _ = log.of_type(Background)
    assert off.time_s <= log.of_type(Paused)[0].time_s < 3.1 and on.time_s >= 500
    assert all(item.background_frame is not None for item in log.outcomes if not item.void)


def test_a_trial_whose_background_failed_is_void(tmp_path):
    booth = ScriptedBooth(study_in(tmp_path), right)
    booth.output.on_play = lambda _: booth.output.played == 2 and booth.output.stop()
    log = booth.run(tmp_path / "data", trials=3)
    assert [item.void for item in log.outcomes] == [None, "dropout", None, None]


def test_it_stops_short_of_the_days_dose(tmp_path):
    strict = replace(SIMULATED, daily_dose_db_spl=40)
    task = {"kind": "forced-choice", "intervals": 2, "interval_s": 0.1, "gap_s": 0, "pause_s": 20}
    study = study_in(tmp_path, task=task, procedure={"kind": "constant", "levels": [10], "repeats": 999})
    log = ScriptedBooth(study, right).run(tmp_path / "data", strict)
    assert log.results[0].stop_reason == "daily dose reached"
    assert 150 < log.of_type(Background)[-1].time_s < 8 * 3600 / 100


def test_the_sum_is_refused_where_each_alone_would_pass():
    gate, tone = Gate(SIMULATED), np.sin(np.arange(48_000) * np.pi / 24) * 2**0.5 * pascals(86)
    in_left, in_right = np.outer(tone, [1, 0]), np.outer(tone, [0, 1])
    loop = gate.admit_loop(in_left)
    assert gate.admit(in_right, background=loop).short_term_db_spl == pytest.approx(86)
    with pytest.raises(TooLoud, match=r"reaches 92\.0"):
        gate.admit(in_left, background=loop)
    with pytest.raises(TooLoud, match="'bone' channel's cap"):
        gate.admit(0 * in_left, channels={"bone": tone * np.hanning(48_000)})


@pytest.mark.parametrize("frequency_hz", [250, 1000, 4000])
def test_a_vibrator_gives_the_force_of_the_hearing_level(frequency_hz):
    level_db_spl = SIMULATED.hl_to_spl(40, frequency_hz)
    tone = np.sin(2 * np.pi * frequency_hz * np.arange(24_000) / RATE_HZ) * 2**0.5 * pascals(level_db_spl)
    samples = Gate(SIMULATED).admit(np.zeros((24_000, 2)), channels={"bone": tone}).samples
    middle = samples[len(samples) // 2 - 4800 :][:9600]
    full_scale_db = SIMULATED.channel("bone").full_scale_db[list(REFERENCE_FORCE_DB).index(frequency_hz)]
    force_db = full_scale_db + 20 * math.log10(middle[:, 2].std() * 2**0.5)
    assert force_db == pytest.approx(REFERENCE_FORCE_DB[frequency_hz] + 40, abs=0.2)
    assert not samples[:, [0, 1, 3]].any()


@pytest.mark.parametrize(("at", "pulses"), [("onset", 1), ("intervals", 2), ("target", 1)])
def test_triggers_keep_their_place_through_the_equaliser(tmp_path, at, pulses):
    ripple = Response(frequencies_hz=(125, 1000, 8000), left_db_spl=(99, 105, 99), right_db_spl=(99, 105, 95))
    calibration = replace(SIMULATED, full_scale_sine_db_spl=None, response=ripple)
    booth, sounds = ScriptedBooth(study_in(tmp_path, trigger={"at": at}, background=None), right), []
    booth.output.on_play = sounds.append
    with pytest.raises(CalibrationError, match="reaches no ear"):
        booth.run(tmp_path / "data", calibration)
    log = booth.run(
        tmp_path / "data",
        calibration,
        trials=4,
        check=replace(WIRED, levels_sha256=calibration.levels_sha256),
    )
    for sound, presented in zip(sounds, log.of_type(Presented), strict=True):
        edges = np.flatnonzero(np.diff(sound.samples[:, 3], prepend=0) > 0) - round(sound.lead_s * RATE_HZ)
        starts = [12_000 * (presented.target - 1)] if at == "target" else [0, 12_000][:pulses]
        assert edges.tolist() == starts and not sound.samples[:, [0, 2]].any()


@pytest.mark.parametrize(
    "channels",
    [
        {"trigger": Channel(output=2, pulse=0.5)},
        {"trigger": Channel(output=3, pulse=0.5), "bone": SIMULATED.channel("bone")},
        {"bone": replace(SIMULATED.channel("bone"), pulse=0.5)},
        {"left": Channel(output=3, pulse=0.5)},
    ],
)
def test_a_trigger_cannot_be_routed_to_anything_that_is_heard(channels):
    with pytest.raises(ValueError, match=r"output of its own|is heard|cannot be the name"):
        replace(SIMULATED, channels=channels)


@settings(max_examples=10)
@given(
    booth_cap=st.integers(75, 95),
    listener_cap=st.none() | st.integers(65, 90),
    bone_cap=st.integers(55, 85),
    hum=st.integers(0, 50),
    bone=st.just(-99) | st.integers(0, 50),
    loss=st.integers(0, 35),
    is_equalised=st.booleans(),
    is_adjusted=st.booleans(),
)
def test_nothing_over_a_cap_reaches_the_device(
    booth_cap, listener_cap, bone_cap, hum, bone, loss, is_equalised, is_adjusted
):
    """The worst case: tone, hum and vibrator share one frequency, and are tried in every phase."""
    vibrator = replace(SIMULATED.channel("bone"), cap_db_spl=bone_cap)
    calibration = replace(SIMULATED, cap_db_spl=booth_cap, channels={"bone": vibrator})
    if is_equalised:
        response = Response(
            frequencies_hz=(125, 1000, 8000), left_db_spl=(99,) * 3, right_db_spl=(99, 110, 103)
        )
        calibration = replace(calibration, full_scale_sine_db_spl=None, response=response)
    bone_full_scale_db_spl = 80 + calibration.hl_to_spl(0, 1000)
    cap, loops, levels = min(booth_cap, listener_cap or 120), [], []

    def level_db(samples):
        energy = np.cumsum(np.square(samples, dtype=float))
        return 10 * np.log10(2 * (energy[6000:] - energy[:-6000]).max() / 6000 + 1e-30)

    def watch(sound):
        ear, length = sound.samples[:, 1], len(sound.samples)
        by_bone = sound.samples[:, 2] if sound.samples.shape[1] > 2 else np.zeros(length)
        assert level_db(by_bone) + bone_full_scale_db_spl <= bone_cap + 0.01
        by_bone = by_bone * 10 ** ((bone_full_scale_db_spl - 110) / 20)
        for shift in range(0, 48, 6):
            total = ear + loops[-1][shift : shift + length, 1]
            levels.append(110 + level_db(total + by_bone))
            assert levels[-1] <= cap + 0.01 and np.abs(total).max() < 1

    with tempfile.TemporaryDirectory() as name:
        study = study_in(
            Path(name),
            {"bone_db": f"{bone} dB SL"},
            background={"function": f"{name}/own.py:hum", "settings": {"hum_db_spl": f"{hum} dB SL"}},
            levels={"from": 10, "to": 90, "step": 2, "relative_to": "audiogram"},
            **ADJUSTMENT if is_adjusted else {},
        )
        booth = ScriptedBooth(study, (lambda _: MORE_BUTTON) if is_adjusted else wrong)
        start = booth.output.play_background
        booth.output.play_background = lambda loop, for_s: (loops.append(loop.samples), start(loop, for_s))
        booth.output.on_play = watch
        try:
            booth.run(
                Path(name), calibration, trials=6, cap_db_spl=listener_cap, audiogram=flat_audiogram(loss)
            )
        except (CalibrationError, InputError):
            assert not levels and not list(Path(name).glob("*.msgpack"))
    event("refused" if not levels else "within 3 dB of the cap" if max(levels) > cap - 3 else "well under")
