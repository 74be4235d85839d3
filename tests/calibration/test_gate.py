import numpy as np
import pytest

from calibration import (
    RATE_HZ,
    Calibration,
    CalibrationError,
    DoseReached,
    Gate,
    Hardware,
    Response,
    TooLoud,
    UnsafeSound,
    pascals,
)
from calibration.probes import tones

FLAT = Calibration(device="x", full_scale_sine_db_spl=100)
TILTED = Calibration(
    device="x",
    response=Response(
        frequencies_hz=(250, 1000, 8000), left_db_spl=(110, 100, 90), right_db_spl=(95, 104, 100)
    ),
)


def rms_db(samples):
    return 10 * np.log10(2 * np.mean(samples[10_000:-10_000].astype(float) ** 2, axis=0))


def test_a_sine_gets_its_level_and_cannot_be_changed():
    sound = Gate(FLAT).admit(tones(1000, 80, 1))
    assert rms_db(sound.samples) == pytest.approx([-20, -20], abs=0.01)
    assert (sound.short_term_db_spl, sound.peak_db_spl) == pytest.approx((80, 83), abs=0.05)
    assert sound.samples.dtype == np.float32 and not sound.samples.flags.writeable


@pytest.mark.parametrize("calibration", [FLAT, TILTED])
@pytest.mark.parametrize(
    ("value", "complaint"),
    [(np.nan, "not finite"), (-np.inf, "not finite"), (1e300, "over the booth's cap"), (2.83, "peaks at")],
)
def test_one_bad_sample_in_ten_seconds_of_silence(calibration, value, complaint):
    sound = np.zeros((10 * RATE_HZ, 2))
    sound[123_456, 1] = value
    with pytest.raises(UnsafeSound, match=complaint):
        Gate(calibration).admit(sound)


def test_a_short_loud_stretch_in_one_ear_is_not_averaged_away():
    with pytest.raises(TooLoud, match="over the booth's cap of 90"):
        Gate(FLAT).admit(np.concatenate([np.zeros((200_000, 2)), tones(1000, 90.2, 0.25, (0, 1))]))


def test_the_lowest_cap_holds_and_none_can_raise_it():
    Gate(FLAT, 80).admit(tones(1000, 79.9, 1), 85)
    for listener, study, level in [(80, 85, 80.1), (85, 80, 80.1), (110, 110, 90.1)]:
        with pytest.raises(TooLoud):
            Gate(FLAT, listener).admit(tones(1000, level, 1), study)


def test_clipping_is_judged_after_equalising():
    gate = Gate(Calibration(device="x", response=TILTED.response, cap_db_spl=110))
    gate.admit(tones(250, 92, 0.5))
    with pytest.raises(TooLoud, match="would clip"):
        gate.admit(tones(8000, 92, 0.5))


def test_beyond_the_calibration_the_loudest_response_is_assumed():
    gate = Gate(TILTED)
    with pytest.raises(TooLoud, match="over the booth's cap"):
        gate.admit(tones(12_000, 75, 0.5))
    with pytest.raises(CalibrationError, match="outside the calibration, which covers 250 to 8000 Hz"):
        gate.check_faithful(tones(12_000, 40, 0.5))


def test_the_equaliser_sets_each_ear_and_adds_no_interaural_phase():
    gate = Gate(TILTED)
    assert rms_db(gate.admit(tones(250, 70, 1)).samples) == pytest.approx([-40, -25], abs=0.2)
    click = np.zeros((101, 2))
    click[50] = 0.01
    sound = gate.admit(click)
    assert np.allclose(sound.samples, sound.samples[::-1], atol=1e-8)
    assert list(sound.samples.argmax(axis=0)) == [50 + round(sound.lead_s * RATE_HZ)] * 2


def test_the_dose_is_80_db_for_8_hours():
    gate, sound = Gate(FLAT, dose_pa2s=pascals(80) ** 2 * (8 * 3600 - 15)), tones(1000, 89.9, 1)
    gate.spend(gate.admit(sound))
    with pytest.raises(DoseReached):
        gate.admit(sound)


def test_minus_10_db_spl_needs_more_than_16_bits():
    def gate(sample_format):
        hardware = Hardware(card="c", sample_format=sample_format, rate_hz=RATE_HZ, channels=2, mixer={})
        return Gate(Calibration(device="x", full_scale_sine_db_spl=100, hardware=hardware))

    gate("S24_3LE").check_faithful(tones(1000, -10, 0.5))
    with pytest.raises(CalibrationError, match="too quiet for the device's resolution"):
        gate("S16_LE").check_faithful(tones(1000, -10, 0.5))
    # An RMS of ten steps of 16 bits lies 67.3 dB under a full-scale sine.
    gate("S16_LE").check_faithful(tones(1000, 32.8, 0.5))
    with pytest.raises(CalibrationError, match=r"0\.2 dB too quiet"):
        gate("S16_LE").check_faithful(tones(1000, 32.5, 0.5))
    assert gate("S16_LE").admit(tones(1000, 89.5, 0.5)).short_term_db_spl > 89
