"""Digits in noise: the procedures, the estimate, the sound and a lab's recordings."""

import math
import shutil

import msgspec
import numpy as np
import pytest
import soundfile

import hearsteer
from calibration import Gate
from hearsteer.booth.measuring import SIMULATED
from runner.errors import InputError
from runner.study.sound_files import EXAMPLES
from runner.visit.preflight import fit_to_booth, is_too_loud
from tools.digits_person import Kind, Person


def flat(right, left):
    return {ear: dict.fromkeys((500, 1000, 2000, 4000), hl) for ear, hl in (("right", right), ("left", left))}


def digits(**changes):
    return hearsteer.load_study({"extends": "digits", **changes})


def level_db(sound_pa):
    return 10 * np.log10(np.mean(np.square(sound_pa, dtype=float)) / 20e-6**2)


@pytest.fixture(scope="module")
def study():
    return hearsteer.load_study("digits")


@pytest.mark.parametrize("kind", [Kind(1.5, 0), Kind(2.1, 0.8), Kind(3, 0.3, 0.02, 0.04)])
def test_it_finds_people_whose_slope_and_correlation_are_not_the_models(study, kind):
    rng = np.random.default_rng(1)
    people = [Person(kind, rng.uniform(-16, 4), rng) for _ in range(25)]
    found = [(person.srt_db, person.take(study.start()).estimates()["srt_db_snr"]) for person in people]
    assert np.sqrt(np.mean([(srt.value - true) ** 2 for true, srt in found])) < 1.2
    assert sum(srt.low <= true <= srt.high for true, srt in found) >= 21


@pytest.mark.parametrize("kind", [Kind(2.1, 0.3, gives_up=True), Kind(2.1, 0.99)])
def test_all_digits_or_none_is_not_taken_for_lapsing(study, kind):
    rng = np.random.default_rng(2)
    people = [Person(kind, rng.uniform(-12, -4), rng) for _ in range(15)]
    found = [(person.srt_db, person.take(study.start()).estimates()["srt_db_snr"]) for person in people]
    assert sum(-math.inf < srt.low <= true <= srt.high < math.inf for true, srt in found) >= 13


def test_the_standard_track_averages_presentations_5_to_25():
    run = hearsteer.load_study("digits-standard").start()
    for trial in run:
        run.record(correct=trial.level > -8)
    counted = [item for item in run.trials if item.trial.counted]
    levels = [item.trial.level for item in counted]
    assert (run.answered, len(levels), set(np.abs(np.diff(levels)))) == (27, 24, {2})
    following = levels[-1] + (-2 if counted[-1].response.correct else 2)
    assert run.estimates()["srt_db_snr"].value == pytest.approx(np.mean([*levels[4:], following]))


def test_a_script_may_score_whole_triplets(study):
    run = study.start()
    for trial in run:
        run.record(correct=trial.level > -6.5)
    assert run.estimates()["srt_db_snr"].value == pytest.approx(-6.5, abs=0.6)


@pytest.mark.parametrize("name", ["digits", "digits-standard"])
@pytest.mark.parametrize("seed", range(4))
def test_a_guesser_gets_a_bound_and_no_sudden_rise(name, seed):
    run, rng = hearsteer.load_study(name).start(audiogram=flat(50, 50)), np.random.default_rng(seed)
    for _ in run:
        run.record_words(rng.binomial(3, 0.1), 3)
    levels = np.array([item.trial.level + item.trial.condition["noise_db_spl"] for item in run.trials])
    assert (run.stop_reason, run.estimates()["srt_db_snr"].high) == ("not reached", math.inf)
    assert levels.max() <= 90 and np.diff(np.maximum.accumulate(levels)).max() <= 6


@pytest.mark.parametrize(
    ("audiogram", "presentation", "noise_db_spl"),
    [
        (None, "diotic", 65),
        (flat(45, 45), "diotic", 80),
        (flat(80, 80), "diotic", 85),
        (flat(80, 5), "diotic", 65),
        (flat(45, 5), "right", 80),
        ({"right": flat(60, 60)["right"]}, "diotic", 65),  # the other ear may be normal
    ],
)
def test_the_noise_follows_the_better_ear(audiogram, presentation, noise_db_spl):
    run = digits(conditions=[{"presentation": presentation}]).start(audiogram=audiogram)
    assert run.next().condition["noise_db_spl"] == noise_db_spl
    assert level_db(run.presentation().sound_pa[2400:24_000, 1]) == pytest.approx(noise_db_spl, abs=0.7)


def test_the_audiogram_moves_the_start_and_not_the_estimate(study):
    normal, impaired = study.start(), study.start(audiogram=flat(30, 30))
    assert impaired.next().level > normal.next().level
    for item in Person(Kind(2.1, 0.3), -7, np.random.default_rng(0)).take(normal).trials:
        impaired.trials.append(item)
    assert impaired.estimates() == normal.estimates()


@pytest.mark.parametrize(
    ("audiogram", "presentation", "kind"),
    [
        (flat(75, 75), "diotic", "audibility"),
        (flat(50, 0), "right", "needs masking"),
        (None, "left", "needs masking"),
    ],
)
def test_it_says_what_else_may_have_been_measured(audiogram, presentation, kind):
    run = digits(conditions=[{"presentation": presentation}]).start(audiogram=audiogram)
    Person(Kind(2.1, 0.3), -2, np.random.default_rng(0)).take(run)
    assert [finding.kind for finding in run.findings()] == [kind]


@pytest.mark.parametrize("cap_db_spl", [90, 62])
def test_every_triplet_passes_the_cap_at_the_highest_level(study, cap_db_spl):
    gate = Gate(SIMULATED, cap_db_spl)
    run = fit_to_booth(study.start(audiogram=flat(55, 55)).study, gate).start()
    for _ in run:
        run.record(correct=False)
    top = max((item.trial for item in run.trials), key=lambda trial: trial.level)
    assert top.level >= 0 and top.condition["noise_db_spl"] >= cap_db_spl - 17
    for number in range(20):
        gate.admit(run.study.present(msgspec.structs.replace(top, number=number), seed=3).sound_pa)
    assert is_too_loud(run.study, gate, top.condition, top.level + 8)


def test_antiphasic_digits_have_the_stated_snr_in_the_same_noise():
    study = digits(conditions=[{"presentation": "antiphasic"}], task={"length": 10, "interval_s": 9})
    left, right = study.present(study.example_trial(study.conditions[0], -5), seed=1).sound_pa.T
    speech, noise = (left - right) / 2, (left + right) / 2
    spoken = sum(len(study.sounds[f"en/{digit}"].samples) for digit in range(10))
    assert level_db(speech) + 10 * np.log10(len(speech) / spoken) == pytest.approx(60, abs=0.05)
    assert level_db(noise) == pytest.approx(65, abs=0.2)


@pytest.fixture
def lab(tmp_path):
    """Tones for digits: 3 is 6 dB up, and 4 has silence around it."""
    (tmp_path / "mine").mkdir()
    for digit, name in enumerate(["0.wav", "Digit_01.WAV", "zwei.flac", "3.wav", "4.wav"]):
        sound = 0.1 * (1 + (digit == 3)) * np.sin(np.arange(17_640) * (0.1 + digit / 20))
        soundfile.write(tmp_path / "mine" / name, np.pad(sound, 20_000 * (digit == 4)), 44_100)
    text = 'extends = "digits"\ntask.drawn_from = "01234"\nstimulus.settings.digits_from = "mine"\n'
    (tmp_path / "lab.toml").write_text(text)
    return tmp_path / "lab.toml"


def test_a_labs_digits_keep_their_levels_and_get_a_noise_with_their_spectrum(lab):
    sounds = {name: item.samples[:, 0] for name, item in hearsteer.load_study(lab).sounds.items()}
    above_db = [level_db(sounds[f"mine/{digit}"]) - level_db(sounds["mine/0"]) for digit in range(5)]
    assert above_db == pytest.approx([0, 0, 0, 6, 0], abs=0.25)
    power = np.abs(np.fft.rfft(sounds["mine/noise"])) ** 2
    near = np.abs(np.fft.rfftfreq(len(sounds["mine/noise"]), 1 / 48_000) - 0.25 * 44_100 / 2 / np.pi) < 150
    assert power[near].sum() / power.sum() == pytest.approx(4 / 8, abs=0.02)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("3.wav", "5.wav", "no file for the digit 3"), ("3.wav", "four.wav", "both for '4'"),
     ("3.wav", "352.wav", "does not name one digit")],
)  # fmt: skip
def test_a_folder_that_is_unclear_is_refused(lab, old, new, message):
    (lab.parent / "mine" / old).rename(lab.parent / "mine" / new)
    with pytest.raises(InputError, match=message):
        hearsteer.load_study(lab)


def test_a_changed_recording_changes_the_studys_hashes(lab):
    before = hearsteer.load_study(lab).code_sha256
    shutil.copy(EXAMPLES / "digits-en" / "2.flac", lab.parent / "mine" / "zwei.flac")
    assert hearsteer.load_study(lab).code_sha256 != before
