"""The binaural stimulus, measured from its samples."""

import numpy as np
import pytest

from calibration import RATE_HZ
from runner.stimuli.tone_in_noise import tone_in_noise

FRAMES, RAMP = 28_800, 960
STEADY = slice(2 * RAMP, -2 * RAMP)


def interval(seed=0, is_target=False, level=0.0, **changes):
    settings = {"centre_hz": 250, "bandwidth_hz": 100, "noise_db_spl": 67} | changes
    rng = np.random.RandomState(seed)
    sound = tone_in_noise(
        frames=FRAMES, rate_hz=RATE_HZ, is_target=is_target, level=level, rng=rng, **settings
    )
    return sound.astype(float)


def tone_alone(**changes):
    return interval(is_target=True, **changes) - interval(**changes)


def db_spl(sound):
    return 10 * np.log10(np.mean(sound**2, axis=0) / 20e-6**2)


def tokens(**changes):
    return np.concatenate([interval(seed, **changes)[STEADY] for seed in range(120)])


@pytest.mark.parametrize("rho", [-1, -0.75, 0, 0.5, 0.9, 1])
def test_noise_has_its_level_and_correlation_on_average(rho):
    noise = tokens(rho=rho)
    assert db_spl(noise) == pytest.approx([67, 67], abs=0.15)
    assert np.corrcoef(noise.T)[0, 1] == pytest.approx(rho, abs=0.025)


def test_tokens_are_fresh_and_vary_in_level_as_gaussian_noise_does():
    levels = [db_spl(interval(seed))[0] for seed in range(200)]
    assert np.std(levels) == pytest.approx(0.57, abs=0.1)


@pytest.mark.parametrize(("centre_hz", "bandwidth_hz"), [(250, 100), (500, 900), (4000, 400)])
def test_noise_is_flat_within_its_band_and_silent_outside(centre_hz, bandwidth_hz):
    spectra = [
        np.fft.rfft(interval(seed, centre_hz=centre_hz, bandwidth_hz=bandwidth_hz)[:, 0])
        for seed in range(80)
    ]
    power, hz = np.mean(np.abs(spectra) ** 2, axis=0), np.fft.rfftfreq(FRAMES, 1 / RATE_HZ)
    inside = np.abs(hz - centre_hz) < bandwidth_hz / 2 - 5
    assert power.sum() / power[inside].mean() * hz[1] == pytest.approx(bandwidth_hz, rel=0.02)
    assert hz @ power / power.sum() == pytest.approx(centre_hz, abs=bandwidth_hz / 50)
    assert [part.mean() for part in np.array_split(power[inside], 4)] == pytest.approx(
        [power[inside].mean()] * 4, rel=0.12
    )
    assert power[np.abs(hz - centre_hz) > bandwidth_hz / 2 + 200].max() < 1e-6 * power[inside].mean()


@pytest.mark.parametrize("phase_deg", [0, 45, 180])
@pytest.mark.parametrize(("centre_hz", "level"), [(250, -30), (250, 10), (4000, -5)])
def test_tone_has_its_level_frequency_and_interaural_phase(centre_hz, level, phase_deg):
    tone = tone_alone(centre_hz=centre_hz, level=level, tone_ipd_deg=phase_deg)[STEADY]
    assert db_spl(tone) == pytest.approx([67 + level] * 2, abs=0.01)
    left, right = np.exp(-2j * np.pi * centre_hz * np.arange(len(tone)) / RATE_HZ) @ tone / len(tone)
    assert 2 * abs(left) ** 2 == pytest.approx(np.mean(tone[:, 0] ** 2), rel=1e-3)
    assert left / right == pytest.approx(np.exp(1j * np.radians(phase_deg)), abs=1e-3)


def test_ramps_are_cosines_of_20_ms_and_the_tone_waits_for_the_noise():
    assert not interval(is_target=True)[[0, -1]].any()
    tone = tone_alone(tone_ipd_deg=90)
    assert not tone[: RAMP + 1].any() and not tone[-RAMP - 1 :].any()
    envelope = np.hypot(*tone.T) / np.hypot(*tone[FRAMES // 2])
    rise = (1 - np.cos(np.pi * np.arange(RAMP) / RAMP)) / 2
    assert envelope[RAMP : 2 * RAMP] == pytest.approx(rise, abs=1e-4)
    assert envelope[::-1][RAMP : 2 * RAMP] == pytest.approx(rise, abs=1e-4)
    noise = np.mean([interval(seed)[:, 0] ** 2 for seed in range(200)], axis=0)
    assert noise[:RAMP].mean() / noise[STEADY].mean() == pytest.approx(3 / 8, abs=0.05)


def test_the_tone_does_not_splatter():
    power = np.abs(np.fft.rfft(tone_alone()[:, 0], RATE_HZ)) ** 2
    assert power[500:].sum() < 1e-7 * power.sum()
