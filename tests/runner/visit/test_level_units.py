import pytest

import hearsteer
from calibration import Gate
from runner.errors import InputError
from runner.visit.preflight import check_fits, fit_to_booth
from tools.scripted import FLAT

TONE = {"function": "pure_tone", "settings": {"ear": "left", "frequency_hz": 125}}


@pytest.mark.parametrize(
    ("changes", "taken"),
    [
        ({"extends": "auditory-filter", "levels": {"unit": "dB HL"}}, "dB SPL"),
        ({"extends": "tone-in-noise", "levels": {"unit": "dB(SPL)"}}, "dB SNR"),
        ({"extends": "itd-discrimination", "levels": {"unit": "ms"}}, "µs"),
        ({"extends": "loudness-matching", "stimulus": TONE, "conditions": [{}]}, "dB HL"),  # inherits dB SPL
    ],
)
def test_a_unit_that_the_stimulus_would_not_play_is_refused(changes, taken):
    study = hearsteer.load_study(changes)  # it still opens, as a log that holds it must
    with pytest.raises(InputError, match=f"would play its levels as {taken}"):
        fit_to_booth(study, Gate(FLAT))
    with pytest.raises(InputError, match=f"would play its levels as {taken}"):
        check_fits(study, FLAT)


@pytest.mark.parametrize(
    ("name", "unit"), [("tone-in-noise", "dB"), ("tone-in-noise", "dB S/N"), ("itd-discrimination", "us")]
)
def test_other_words_for_the_same_unit_pass(name, unit):
    study = hearsteer.load_study({"extends": name, "levels": {"unit": unit}})
    assert fit_to_booth(study, Gate(FLAT)).levels == study.levels
