import math
import time

import numpy as np
import pytest
from msgspec.structs import replace

from hearsteer import InputError, load_study, read_log, regenerate
from hearsteer.booth.measuring import SIMULATED, measure, measure_simulated
from hearsteer.speech import read_ears, read_measurements, with_speech
from hearsteer.speech.booth import material_note
from runner.audiogram import Audiogram, Point
from runner.boxes.base import DONE
from runner.procedures.sentences import noise_db_spl
from runner.simulation.runs import take
from runner.simulation.sentence_listener import SentenceListener
from runner.study.battery_files import load_study_or_battery
from runner.tasks.base import Presentation
from runner.tasks.matrix import Matrix
from runner.trial import Press
from tools.scripted import FLAT, ScriptedBooth, passed_check

ONE_EAR = '[[conditions]]\near = "left"\nnoise = "stationary"\nnoise_db_spl = 65\n'


@pytest.fixture
def short(study_file, small_folder):
    """A matrix study on the two-word material."""

    def load(task="", more=ONE_EAR):
        text = f'[task]\nmaterial = "{small_folder}"\n{task}\n'
        text += "[procedure]\ntraining_sentences = 2\nsentences = 12\n"
        return load_study(study_file(text + more, "matrix"))

    return load


def hears_from(level_db_spl):
    return lambda presented: [*presented.word_buttons[: 2 * (presented.trial.level > level_db_spl)], DONE]


def run(study, listener):
    return take(study.start(), listener)


def test_the_last_press_in_each_slot_counts():
    grid = (("x", "a"), ("b", "y"), ("c",))
    sentence = Presentation(
        np.zeros((48000, 2)), DONE, words=("a", "b", "c"), word_buttons=(1002, 2001, 3001), grid=grid
    )
    presses = [Press(button, 2) for button in (1001, 1002, 2001, 2002, 7, DONE, 3001)]
    assert Matrix().score(sentence, presses[:-2]) is None
    answer, _ = Matrix().score(sentence, presses)
    assert (answer.words_correct, answer.correct) == (1, False)


def test_steps_follow_brand_and_kollmeier():
    study = load_study("matrix")
    procedure, levels = study.start(), []
    for right in (5, 4, 1, 2, 3, 3):
        levels.append(procedure.next().level)
        procedure.record_words(right)
    assert np.diff(levels) == pytest.approx([-5, -3, 3 / 1.41, 1 / 1.41, -1 / 1.41**2], abs=0.01)
    assert (levels[0], procedure.estimates()) == (65, {})  # training does not count


def test_the_srt_is_found_with_an_honest_interval():
    study, errors, covered = load_study("matrix"), [], []
    for index in range(25):
        listener = study.simulated_listener(2, index)
        for condition, srt in run(study, listener).fit().srts_db_spl:
            errors.append(srt.value - listener.srt_db_spl(condition))
            covered.append(srt.low <= listener.srt_db_spl(condition) <= srt.high)
    assert np.sqrt(np.mean(np.square(errors))) < 0.8
    assert np.mean(covered) >= 0.85


def test_a_listener_who_only_guesses_gets_a_bound():
    procedure = load_study("matrix").start()
    while trial := procedure.next():
        procedure.record_words(trial.number % 2)
    srt = procedure.estimates()["srt_db_spl (ear right)"]
    assert (srt.low, srt.high) == (80, math.inf)


@pytest.mark.parametrize(("quiet_db_spl", "snr_db"), [(20, -7), (52, -1)])
def test_steering_finds_a_and_d_without_sudden_loud_sounds(quiet_db_spl, snr_db):
    study = load_study(
        {"extends": "plomp", "procedure": {"normal_quiet_db_spl": 19.9, "normal_snr_db": -7.1}}
    )
    procedure = run(study, listener_with(study, quiet_db_spl, snr_db))
    estimates = procedure.estimates()
    assert estimates["distortion_db (ear left)"].value == pytest.approx(snr_db + 7.1, abs=2)
    assert estimates["attenuation_db (ear left)"].value == pytest.approx(quiet_db_spl - 27 - snr_db, abs=2.5)
    assert all(item.high - item.low < 8 for item in estimates.values())
    trials = [item.trial for item in procedure.trials if item.trial.block == 2]
    loudest = np.maximum.accumulate(
        [max(trial.level, noise_db_spl(study, trial.condition)) for trial in trials]
    )
    assert np.all(loudest <= np.maximum(np.r_[0, loudest[:-1]] + 10, 65))


def test_a_knee_above_the_noises_leaves_a_and_d_open():
    study = load_study({"extends": "plomp", "procedure": {"normal_quiet_db_spl": 19.9}})
    estimates = run(study, listener_with(study, 76, -7)).estimates()
    assert estimates["distortion_db (ear right)"].low == -math.inf
    assert estimates["attenuation_db (ear right)"].high == math.inf
    assert estimates["srt_in_quiet_db_spl (ear right)"].value == pytest.approx(76, abs=2)


def test_d_counts_from_normal_hearing_in_the_study_s_own_noise(study_file):
    def study_in(noise, levels="[65, 75]", norms=""):
        conditions = f'[[conditions]]\near = "left"\nnoise = ["quiet", "{noise}"]\nnoise_db_spl = {levels}\n'
        return load_study(study_file(f"{conditions}[procedure]\n{norms}", "plomp"))

    study = study_in("fluctuating", norms="normal_quiet_db_spl = 19.9")
    normal = SentenceListener(study, np.random.RandomState(1), 19.9, -19.3, power=0.3)
    assert run(study, normal).estimates()["distortion_db"].value == pytest.approx(0, abs=1.5)
    for norms, first in (
        ("", "srt_in_loud_noise_db_snr"),
        ("normal_quiet_db_spl = 25", "srt_in_loud_noise_db_snr"),
        ("normal_snr_db = -5", "distortion_db"),
    ):
        assert list(study_in("stationary", norms=norms).estimator.quantities()) == [
            first,
            "srt_in_quiet_db_spl",
        ]
    with pytest.raises(InputError, match="Add the level 65"):
        study_in("stationary", 75)


def listener_with(study, quiet_db_spl, snr_db):
    listener = study.simulated_listener(4)
    listener.quiet_db_spl, listener.snr_db = quiet_db_spl, snr_db
    return listener


def test_speech_and_noise_have_their_levels_in_one_ear(short):
    def db_spl(sounds):
        return 10 * np.log10(np.mean(np.square(np.concatenate(sounds), dtype=float)) / 4e-10)

    study = with_speech(short())
    trials = [replace(study.example_trial(study.conditions[0], 60), number=number) for number in range(1, 10)]
    noisy = [study.present(trial, seed=1) for trial in trials]
    clean = [
        study.present(replace(trial, condition=trial.condition | {"noise": "quiet"}), 1) for trial in trials
    ]
    assert len({item.words for item in noisy}) == 9
    assert db_spl([item.sound_pa[24000:-24000, 0] for item in clean]) == pytest.approx(60, abs=0.05)
    noises = [(a.sound_pa - b.sound_pa)[2400:-2400, 0] for a, b in zip(noisy, clean, strict=True)]
    assert db_spl(noises) == pytest.approx(65, abs=0.3)
    assert not noisy[0].sound_pa[:, 1].any()
    assert study.present(trials[0], 1, attempt=1).words != noisy[0].words


@pytest.mark.parametrize("answered_by", ["listener", "operator"])
def test_a_run_resumes_and_its_log_gives_the_srt(short, small, tmp_path, answered_by):
    study = short(f'answered_by = "{answered_by}"')
    booth = ScriptedBooth(study, hears_from(58))
    whole = booth.run(tmp_path / "whole", seed=5)
    assert {cue.words for cue in booth.cues if cue.phase == "answer"} == {
        small.words if answered_by == "listener" else ()
    }
    ScriptedBooth(study, hears_from(58)).run(tmp_path, seed=5, trials=7)
    log = ScriptedBooth(study, hears_from(58)).run(tmp_path, resume=True)
    assert log.results[0].estimates == whole.results[0].estimates
    assert [item.words_correct for item in log.outcomes[:4]] == [2, 2, 2, 2]
    ((listener, ear, measured),) = read_measurements([log.path])
    assert (listener, ear, measured.noise, measured.noise_db_spl) == ("ann", "left", "stationary", 65)
    assert measured.srt_db_spl == log.results[0].estimates["srt_db_spl"].value == pytest.approx(58, abs=1)
    assert measured.material == small.id
    assert len(regenerate(log, 3)) == round(48000 * log.outcomes[3].presented.duration_s)


def test_an_excluded_run_gives_no_srt(cli, short, tmp_path):
    log = ScriptedBooth(short(), hears_from(58)).run(tmp_path)
    cli("annotate", log.path, "--exclude-run", "--reason", "headphones swapped")
    assert not list(read_measurements([log.path]))


def test_one_visit_gives_audiogram_srt_and_prediction(cli, short, tmp_path):
    short()
    (tmp_path / "visit.toml").write_text('[[visits]]\nparts = ["audiogram", "mine.toml"]\n' * 2)
    battery = load_study_or_battery(tmp_path / "visit.toml")

    def visit(srt_db_spl):
        words = hears_from(srt_db_spl)

        def answer(presented):
            return words(presented) if presented.words else 1 if presented.trial.level >= 25 else None

        return ScriptedBooth(battery, answer).run(tmp_path / "data", SIMULATED)

    log, ended = visit(62), time.monotonic()
    (row,) = [row for row in cli.json("speech", "predict", log.path)["predictions"] if row["measured_db_spl"]]
    assert (row["ear"], row["measured_material"], row["corrected_from"]) == ("left", "small", "stationary")
    assert abs(row["srt_db_spl"] - 62) < abs(row["from_audiogram_db_spl"] - 62)
    by_fade = ("speech", "predict", log.path, "--correction", "individual")
    assert "measured with 'small'" in cli.refusal(*by_fade)
    result = cli.json(*by_fade, "--other-material", "--noise", "fluctuating")
    by_ear = {item["ear"]: item for item in result["predictions"]}
    assert (by_ear["left"]["corrected_from"], by_ear["right"]["corrected_from"]) == ("stationary", None)
    assert by_ear["left"]["uncertainty_db"] == pytest.approx(10, abs=3)
    cli("report", log.path, "--out", tmp_path / "report.html")
    assert "Material: small." in (tmp_path / "report.html").read_text()

    time.sleep(max(ended + 1 - time.monotonic(), 0))  # visits are told apart by their second
    visit(70)
    for choice, expected in (("all", [62, 70]), ("last", [70])):
        ears = [ear for ear in read_ears([tmp_path / "data"], visit=choice) if ear.side == "left"]
        assert [[round(item.srt_db_spl / 2) * 2 for item in ear.measurements] for ear in ears] == [
            [srt] for srt in expected
        ]


def test_a_plomp_log_feeds_the_fit(cli, study_file, espeak, tmp_path):
    study = load_study(
        study_file(
            '[task]\nmaterial = "espeak-en"\n[procedure]\nsentences = 12\ntraining_sentences = 0', "plomp"
        )
    )
    path, (result,) = measure_simulated(study, tmp_path, seed=1)
    fit = cli.json("speech", "plomp", path, "--ear", "left", "--normal-snr", -7.1)["fits"][0]
    assert (fit["material"], fit["attenuation_db"]) == ("espeak-en", None)
    assert read_log(path).header.truth == pytest.approx(
        {name: item.value for name, item in result.estimates.items()}, abs=6
    )
    assert "espeak-en. Synthetic speech has no clinical norms" in material_note(read_log(path).studies[0])
    snr_db = result.estimates["srt_in_loud_noise_db_snr (ear left)"].value
    assert fit["distortion_db"] == pytest.approx(snr_db + 7.1, abs=0.2)


def test_what_cannot_work_is_refused_beforehand(short, study_file, tmp_path):
    with pytest.raises(InputError, match="listener's screen"):
        measure(short(), "ann", FLAT, "keyboard", tmp_path, check=passed_check(FLAT))
    with pytest.raises(InputError, match="Did you mean 'stationary'"):
        with_speech(short(more=ONE_EAR.replace("stationary", "stationery")))
    with pytest.raises(InputError, match="two levels"):
        load_study(study_file(ONE_EAR, "plomp"))
    with pytest.raises(InputError, match="needs the task 'matrix'"):
        load_study(study_file('[procedure]\nkind = "brand-kollmeier"', "tone-in-noise"))


class OneDeafEar:
    """What is played to the left ear reaches the normal right one, 40 dB weaker."""

    def __init__(self, study):
        self.ears = {
            ear: SentenceListener(study, np.random.RandomState(1), quiet_db_spl, -7)
            for ear, quiet_db_spl in (("right", 20), ("left", 60))
        }

    def respond(self, trial):
        return self.ears[trial.condition["ear"]].respond(trial)


@pytest.mark.parametrize("name", ["matrix", "plomp"])
def test_a_deaf_ear_does_not_get_the_other_ears_srt(name):
    study = load_study({"extends": name, "procedure": {"sentences": 20, "training_sentences": 0}})
    fit = run(study, OneDeafEar(study)).fit()
    (finding,) = fit.findings
    assert finding.kind == "needs masking"
    assert set(finding.estimates) == {name for name in fit.estimates if "left" in name}
    assert {condition["ear"] for condition, _ in fit.srts_db_spl} == {"right"}


@pytest.mark.parametrize(("left_db_hl", "usable"), [(20, {"left", "right"}), (70, {"right"})])
def test_an_audiogram_tells_whether_the_other_ear_may_have_heard(left_db_hl, usable):
    points = [
        Point(ear=ear, frequency_hz=1000, level_db_hl=level)
        for ear, level in (("right", 10), ("left", left_db_hl))
    ]
    study = replace(load_study("matrix"), audiogram=Audiogram(method="", points=tuple(points)))
    assert study.procedure.uses_audiogram
    assert {condition["ear"] for condition, _ in run(study, OneDeafEar(study)).fit().srts_db_spl} == usable
