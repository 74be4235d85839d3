"""Loudness scaling: its safety through the real loop and gate, its sound, and its estimates."""

import numpy as np
import pytest
from scipy.signal import hilbert

import hearsteer
from calibration.levels import db_spl, short_term_db_spl
from hearsteer.booth.measuring import SIMULATED
from runner.boxes.base import CONFIRM
from runner.errors import InputError
from runner.inference.loudness.btux import fit_btux
from runner.inference.loudness.posterior import Posterior
from runner.inference.loudness.prior import prior_for
from runner.log.records import Presented
from runner.procedures.loudness.base import OVER_RMS_DB
from runner.stimuli.low_noise_noise import low_noise_noise
from runner.study.battery_files import load_study_or_battery
from tools.loudness_listeners import rating
from tools.scripted import ScriptedBooth

USUAL = np.array([10, 25, 40, 53, 65, 75, 83, 90, 96, 102.0])
BOTH = ["loudness", "loudness-iso"]


def small(name="loudness", ear="right", hz=(1000, 2000)):
    return hearsteer.load_study({"extends": name, "conditions": [{"ear": ear, "frequency_hz": list(hz)}]})


def take(study, answer, **options):
    run = study.start(seed=1, **options)
    for trial in run:
        run.record(answer=answer(trial))
    return run


def up_to(too_loud):
    return lambda trial: int(np.clip(np.ceil((trial.level - 10) / (too_loud - 10) * 9 + 1e-9), 0, 10))


@pytest.mark.parametrize("audiogram", [None, {"right": {500: 10, 1000: 10}, "left": {500: 10, 1000: 10}}])
def test_the_fixed_interface_recovers_a_listener(audiogram):
    rng = np.random.RandomState(0)
    run = take(
        hearsteer.load_study("loudness"), lambda t: rating(USUAL, t.level, rng, 0), audiogram=audiogram
    )
    found = [run.estimates()[f"left_1500_hz_{cu}_cu"].value for cu in (5, 15, 25, 35, 45)]
    assert run.answered == 60 and len(run.estimates()) == 50 and run.fit().is_reliable
    assert found == pytest.approx((USUAL[::2] + USUAL[1::2]) / 2, abs=7)


@pytest.mark.parametrize("name", BOTH)
def test_whatever_is_answered_levels_rise_in_small_steps_and_never_return(name):
    for seed in range(5):
        rng, highest, limit = np.random.RandomState(seed), {}, np.inf
        audiogram = {"right": {1000: rng.uniform(0, 120), 2000: rng.uniform(0, 120)}}
        run = small(name).start(seed, audiogram=audiogram)
        for trial in run:
            hz = trial.condition["frequency_hz"]
            assert 0 <= trial.level <= min(highest.get(hz, 60) + 10, limit, 105)
            highest[hz] = max(highest.get(hz, 0), trial.level)
            run.record(answer=(answer := rng.randint(11)))
            limit = trial.level - 5 if answer == 10 else limit


@pytest.mark.parametrize("name", BOTH)
def test_too_loud_limits_the_rest_of_the_visit_also_after_a_resume(tmp_path, name):
    """The later audiogram meets a poor left ear, so it wants loud tones and maskers."""
    one = f'extends = "{name}"\nconditions = [{{ ear = "right", frequency_hz = [1000, 250] }}]'
    two = 'extends = "audiogram"\nconditions = [{ ear = ["right", "left"], frequency_hz = [1000] }]'
    (tmp_path / "one.toml").write_text(one), (tmp_path / "two.toml").write_text(two)
    (tmp_path / "both.toml").write_text('[[visits]]\nparts = ["one.toml", "two.toml"]\n')

    def answer(shown):
        if shown.part == 0:
            return [10 if shown.trial.level >= 70 else min(int(shown.trial.level // 10), 5), CONFIRM]
        return 1 if shown.trial.level >= (10 if shown.trial.condition["ear"] == "right" else 60) else None

    for trials in (10, None):
        booth = ScriptedBooth(load_study_or_battery(tmp_path / "both.toml"), answer)
        log = booth.run(tmp_path / "data", SIMULATED, trials=trials)
    first = next(row for row, item in enumerate(log.outcomes) if item.answer == 10)
    refused, later = log.outcomes[first].presented, [item.presented for item in log.outcomes[first + 1 :]]
    assert first < 9 and refused.trial.level <= 75 and {item.part for item in later} == {0, 1}
    assert max(item.short_term_db_spl for item in later) < refused.short_term_db_spl - 3
    assert any("masker_db_hl" in item.trial.condition for item in later)
    assert not any(item.void for item in log.outcomes if item.presented.part == 0)


def test_too_loud_is_obeyed_in_a_void_trial_too(tmp_path):
    for trials in (1, 3):
        booth = ScriptedBooth(small(), lambda shown: 10 if shown.trial.level == 50 else 5)
        booth.output.dropouts = {1} if trials == 1 else set()
        log = booth.run(tmp_path, SIMULATED, trials=trials, resume=trials > 1)
    assert log.outcomes[0].void == "dropout"
    assert [item.trial.level for item in log.of_type(Presented)] == [50, 45, 45, 45]


@pytest.mark.parametrize(
    ("presses", "answer"),
    [
        ({2: 1, 30: 0}, 10),
        ({1.2: 1, 2.5: 0}, 10),  # the 1 while it still sounds
        ({1.0: 1, 1.3: 0}, 10),
        ({2: 1, 2.02: 1, 9: 0}, 10),  # a contact that bounces
        ({2: 1, 2.4: 1}, 1),
        ({2: 1, 9: 4}, 4),
        ({2: 0}, 0),
    ],
)
def test_a_slow_or_early_too_loud_on_the_plain_box(tmp_path, presses, answer):
    booth = ScriptedBooth(small(), lambda _: None)
    for time_s, button in presses.items():
        booth.press_at(time_s, button)
    (outcome,) = booth.run(tmp_path, SIMULATED, trials=1).outcomes
    assert outcome.answer == answer and outcome.onset_s == pytest.approx(0.75, abs=0.1)


@pytest.mark.parametrize("name", BOTH)
def test_odd_listeners_end_soon_and_are_not_taken_for_measured(name):
    deaf = take(small(name), lambda _: 0)
    assert deaf.answered <= 20 and deaf.estimates()["right_1000_hz_25_cu"].high == np.inf
    assert take(small(name), lambda _: 10).stop_reason == "too loud at the lowest levels"
    rng = np.random.RandomState(1)
    assert not take(small(name, ["right", "left"]), lambda _: rng.randint(10)).fit().is_reliable


def test_what_lies_over_the_cap_is_marked_and_wide(tmp_path):
    booth = ScriptedBooth(small(), lambda shown: [up_to(105)(shown.trial), CONFIRM])
    log = booth.run(tmp_path, SIMULATED, cap_db_spl=70)
    result, name = log.results[0], "right_1000_hz_45_cu"
    assert max(item.short_term_db_spl for item in log.of_type(Presented)) <= 70
    assert result.estimates[name].high - result.estimates[name].low > 25
    assert name in next(item for item in result.findings if item.kind == "extrapolated").estimates


def test_a_much_poorer_ear_is_flagged():
    run = take(small(), lambda t: max(int((t.level - 60) // 5), 0), audiogram={"left": {1000: 5, 2000: 50}})
    (finding,) = [item for item in run.findings() if item.kind == "needs masking"]
    assert "right_1000_hz_5_cu" in finding.estimates and "right_2000_hz_5_cu" not in finding.estimates


def test_the_standard_search_goes_up_and_down_in_turn():
    run = take(small("loudness-iso", hz=[1000]), lambda t: 0 if t.level < 28 else 10 if t.level > 97 else 4)
    assert [item.trial.level for item in run.trials[:7]] == [50, 55, 35, 65, 20, 75, 25]


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("too_loud", [48, 53, 61, 72])
@pytest.mark.parametrize("slips", [False, True])
def test_a_sensitive_listener_is_hardly_taken_past_too_loud(name, too_loud, slips):
    run = small(name, hz=[1000]).start(seed=1)
    for trial in run:
        run.record(answer=2 if slips and not run.answered else up_to(too_loud)(trial))
    assert max(item.trial.level for item in run.trials) <= too_loud + (7 if slips else 4)


def test_a_slip_on_too_loud_does_not_send_the_standard_fit_astray():
    run = take(small("loudness-iso"), lambda t: 10 if t.level == 20 else int(np.sum(t.level > USUAL)))
    assert max(item.trial.level for item in run.trials[6:]) == 15
    assert run.estimates()["right_2000_hz_25_cu"].value == pytest.approx(70, abs=20)


def test_btux_finds_two_lines():
    """From 2.5 CU at 20 dB with 0.5 CU/dB, and from 25 CU at 65 dB with 1 CU/dB."""
    levels = np.array([18, 22, 25, 35, 45, 75, 80, 85, 90, 105.0])
    found = fit_btux(levels, np.array([0, 1, 1, 2, 3, 7, 8, 9, 10, 10]), [5, 15, 25, 35, 45])
    assert found == pytest.approx([25, 45, 62.5, 75, 85], abs=1)


def test_factors_that_are_replaced_one_by_one_give_the_exact_mixture():
    places = [("right", 1000.0), ("left", 2000.0)]
    posterior, prior = Posterior(places, None, 256), prior_for(places, None)
    for place, level, answer in [(0, 50, 3), (1, 70, 9), (0, 90, 6), (1, 20, 0)]:
        posterior.add(place, level, answer), posterior.refine(place)
    precision, logs = np.zeros((12, 12)), []
    precision[:6, :6], precision[6:, 6:] = posterior._precisions
    for index, mean in enumerate(prior.means - posterior._origin):
        before = np.linalg.inv(prior.covariances[index])
        after, shift = np.linalg.inv(before + precision), before @ mean + posterior._shifts.ravel()
        assert posterior._means[index] == pytest.approx(after @ shift, abs=1e-6)
        logs.append(shift @ after @ shift - mean @ before @ mean + np.linalg.slogdet(after @ before)[1])
    assert posterior._logs == pytest.approx(np.log(prior.shares) + np.array(logs) / 2, abs=1e-6)


@pytest.mark.parametrize("hz", [125, 500, 1000, 4000, 16_000])
def test_the_noise_has_its_level_its_band_and_a_flat_envelope(hz):
    sound = low_noise_noise(
        frames=48_000, rate_hz=48_000, level=60, zero_hl_db_spl=7, frequency_hz=hz, ear="left"
    )
    steady, power = sound[2400:-2400, 0], np.abs(np.fft.rfft(sound[:, 0])) ** 2
    assert not sound[:, 1].any() and sound[0, 0] == sound[-1, 0] == 0
    assert db_spl(steady.std()) == pytest.approx(67, abs=0.1) and short_term_db_spl(sound) < 67 + OVER_RMS_DB
    low, high = np.searchsorted(power.cumsum() / power.sum(), [0.02, 0.98])
    assert 0.88 * hz < low < 0.95 * hz and 1.05 * hz < high < 1.135 * hz
    envelope = np.abs(hilbert(sound[:, 0]))[2400:-2400]
    assert envelope.std() / envelope.mean() < 0.25  # that of Gaussian noise is 0.52


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"conditions": [{"ear": "both", "frequency_hz": 1000}]}, "just 'ear'"),
        ({"task": {"first": 1}}, "its own scale"),
        ({"levels": {"from": 70}}, "'from' within"),
        ({"levels": {"step": 15}}, "at most 2 dB"),
    ],
)
def test_unsafe_settings_are_refused(change, reason):
    with pytest.raises(InputError, match=reason):
        hearsteer.load_study({"extends": "loudness", **change})


def test_without_bone_conduction_the_intervals_hold_a_conductive_loss():
    bounds = USUAL + 45
    study = hearsteer.load_study(
        {"extends": "loudness", "levels": {"to": 80}, "conditions": [{"ear": "left", "frequency_hz": 500}]}
    )
    run = take(study, lambda trial: int(np.searchsorted(bounds, trial.level)), audiogram={"left": {500: 55}})
    loud = run.estimates()["left_500_hz_45_cu"]
    assert loud.low < bounds[8:].mean() < loud.high
