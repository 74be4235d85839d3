import contextlib
import math
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearsteer import InputError, load_study
from hearsteer.speech import Predictor, build_database, fit_plomp, load_database
from hearsteer.speech.fade import batch
from hearsteer.speech.measured.cohort import Ear
from hearsteer.speech.plomp.curve import PlompCurve
from hearsteer.speech.plomp.database import SHIPPED

LEVELS = list(range(-20, 111, 10))
FEW_LEVELS = [0, 40, 80, 100]


@given(st.floats(5, 70), st.floats(-18, 15), st.floats(0.2, 1))
def test_a_curve_is_recovered(quiet, snr, power):
    fit = fit_plomp(LEVELS, PlompCurve(quiet, snr, power).srt_db_spl(LEVELS))
    assert (fit.quiet_db_spl, fit.snr_db, fit.power) == pytest.approx((quiet, snr, power), abs=0.02)


def test_the_curve_is_plomp_s_sum_of_powers():
    assert PlompCurve(50, -10).srt_db_spl(60) == pytest.approx(50 + 10 * math.log10(2))
    assert PlompCurve(50, -10, 0.3).srt_db_spl(None) == pytest.approx(50)
    assert PlompCurve(50, -2).losses_db(PlompCurve(20, -7)) == (25, 5)


def test_two_levels_need_a_fixed_exponent():
    assert fit_plomp([None, 80, 90], [30, 75, math.inf], power=1).snr_db == pytest.approx(-5, abs=0.01)
    with pytest.raises(InputError, match="three noise levels"):
        fit_plomp([None, 80], [30, 75])


def test_measured_srts_give_a_and_d(cli, write, tmp_path):
    table = write(
        "srts.csv",
        "Patient ID;Noise;Noise dB SPL;SRT dB SPL;SRT dB SNR\nP1;Quiet;;44,9;\nP1;stationary;85;;-2,1\n"
        "P2;quiet;;70;\nP2;stationary;65;70,5;\n",
    )
    plomp = ("speech", "plomp", "--test", "matrix-de")
    first, second = cli.json(*plomp, table, "--out", tmp_path / "report.html")["fits"]
    assert (first["attenuation_db"], first["distortion_db"]) == pytest.approx((20, 5), abs=0.01)
    assert (first["caution"], first["power_fitted"]) == ("", False)
    assert (second["attenuation_db"], second["distortion_db"]) == (None, None)
    assert "Add a louder one" in second["caution"]
    loud = write("loud.csv", "noise,noise_db_spl,srt_db_snr\nstationary,65,-4.1\nstationary,80,-4.1\n")
    (fit,) = cli.json(*plomp, loud)["fits"]
    assert (fit["attenuation_db"], fit["distortion_db"]) == (None, pytest.approx(3, abs=0.1))


def test_simulated_srts_give_a_and_d(cli, small_folder, brief, write):
    flat = write("flat.csv", "id,500,1000,4000\nA,40,40,40\n")
    (fit,) = cli.json("speech", "plomp", "--audiogram", flat, "--material", small_folder)["fits"]
    assert (fit["attenuation_db"], fit["distortion_db"]) == pytest.approx((40, 0), abs=2.5)


def test_a_database_resumes_on_a_cluster(cli, small, brief, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    path, simulate, done = tmp_path / "small.json", batch.srt_db_spl, []

    def interrupted(case, *arguments, **options):
        if len(done) == 118:
            raise KeyboardInterrupt
        done.append(simulate(case, *arguments, **options))
        return done[-1]

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(batch, "srt_db_spl", interrupted)
        build_database(path, small, noise_levels_db_spl=FEW_LEVELS)
    assert "unfinished" in cli.refusal("speech", "predict", "N3", "--database", path)
    assert "other material, levels or seed" in cli.refusal(
        "speech", "database", path, "--material", small.folder
    )

    levels = [word for level in FEW_LEVELS for word in ("--noise-level", level)]
    options = ["--material", small.folder, *levels, "--out", tmp_path / "report.html"]
    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        cli("speech", "database", path, *options, "--scheduler", cluster.scheduler_address)
        assert cluster.workers[0].state.executed_count == 128 - 118
    database = load_database(path)
    srts = [srt for entry in database.entries for srt in entry.srts_db_spl]
    assert srts[:118] == [round(srt, 2) if srt < math.inf else None for srt in done]
    assert srts[124] == round(simulate(batch.Case("N0", "fluctuating", 0, 50), small, 0, 1), 2)

    moved = shutil.copytree(small.folder, tmp_path / "moved")
    result = cli.json("speech", "predict", "N4", "--database", path, "--material", moved, "--noise", "quiet")
    assert result["predictions"][0]["srt_db_spl"] == pytest.approx(
        database.curve("N4", "stationary").quiet_db_spl
    )


def test_the_shipped_database_is_whole_and_ordered():
    database = load_database()
    assert (database.material.name, len(database.entries), database.noise_levels_db_spl) == (
        "piper-en",
        32,
        LEVELS,
    )
    for noise in ("stationary", "fluctuating"):
        flat = [database.curve(f"N{index}", noise).quiet_db_spl for index in range(8)]
        rising = [database.curve("N0", noise, value).snr_db for value in range(0, 51, 10)]
        assert (flat, rising) == (sorted(flat), sorted(rising))


def test_format_1_still_opens_and_other_files_are_refused(write):
    database = load_database(Path(__file__).parent.with_name("database-format-1.json"))
    assert database.curve("N0", "stationary").snr_db == -10.7
    with pytest.raises(InputError, match="no speech database"):
        load_database(write("other.json", '{"format": 2}'))


@given(st.integers(0, 999), st.sampled_from(["0", "-1e300", "null", '""', "[]", "1,1"]))
def test_a_changed_database_predicts_or_is_refused(tmp_path_factory, place, value):
    path, text = tmp_path_factory.getbasetemp() / "fuzzed.json", SHIPPED.read_text()
    spans = [found.span() for found in re.finditer(r"-?\d+\.?\d*", text[:900])]
    start, end = spans[place % len(spans)]
    path.write_text(text[:start] + value + text[end:])
    with contextlib.suppress(InputError):
        (found,) = Predictor(path).predict([(Ear.standard("N0"), "stationary", 65)])
        assert not math.isnan(found.srt_db_spl)


TWO_NOISES = (
    "listener,noise,noise_db_spl,srt_db_spl\nP1,quiet,,40\np1,stationary,85,80\nP1,fluctuating,85,72\n"
)


def test_a_normal_snr_holds_for_the_one_noise_that_is_chosen(cli, write):
    command = ["speech", "plomp", write("srts.csv", TWO_NOISES), "--normal-snr", -9]
    assert "with --noise" in cli.refusal(*command)
    (fit,) = cli.json(*command, "--noise", "Stationary", "--listener", "p1")["fits"]
    assert (fit["noise"], fit["distortion_db"]) == ("stationary", pytest.approx(4, abs=0.01))


def test_incomplete_ears_are_named_and_the_others_fitted(cli, write):
    result = cli("speech", "plomp", write("srts.csv", TWO_NOISES + "P2,stationary,65,60\nP3,quiet,,30\n"))
    assert "only one level: 2, the first of 'P2'" in result.stderr
    assert result.stdout.count("(fixed)") == 2
    alone = write("alone.csv", "noise,noise_db_spl,srt_db_spl\nstationary,65,60\n")
    assert "only one level" in cli.refusal("speech", "plomp", alone)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("plomp FILE --uncertainty 10", "--uncertainty is for a simulated"),
        ("plomp FILE --normal-quiet nan", "must be numbers"),
        ("plomp FILE --listener P9", "no SRT for this --listener"),
        ("plomp --audiogram N3 --normal-snr -9", "for measured"),
        ("predict N3 --calibration-noise stationary", "for --correction typical"),
        ("sii FILE --noise-level 80", "does not apply"),
        ("sii FILE --version B", "--version does not apply"),
    ],
)
def test_no_option_is_silently_ignored(cli, write, words, message):
    path = write("srts.csv", TWO_NOISES)
    assert message in cli.refusal("speech", *(path if word == "FILE" else word for word in words.split()))


def test_a_listener_who_guesses_gets_only_bounds():
    study = load_study({"extends": "plomp", "procedure": {"sentences": 12, "training_sentences": 0}})
    run, rng = study.start(1), np.random.default_rng(1)
    for _ in run:
        run.record_words(int(rng.binomial(5, 0.1)))
    assert all(item.is_bound for item in run.estimates().values())
    assert run.estimates()["srt_in_quiet_db_spl (ear left)"].low >= 75
    assert [srt.high for _, srt in run.fit().srts_db_spl] == [np.inf] * 4


def test_each_test_counts_from_its_own_norms(cli, write, tmp_path):
    rows = "".join(
        f"{name},quiet,,44.9\n{name},stationary,85,82.9\n" for name in ("OLSA", "matrix-fi", "ours", "")
    )
    table = write("srts.csv", "material,noise,noise_db_spl,srt_db_spl\n" + rows)
    fits = cli.json("speech", "plomp", table, "--test", "matrix-tr", "--out", tmp_path / "a.html")["fits"]
    assert [fit["distortion_db"] for fit in fits] == pytest.approx([5, 7.6, None, 5.1], abs=0.01)
    assert [fit["attenuation_db"] for fit in fits] == pytest.approx([20, None, None, 19.5], abs=0.01)
    assert "Give --normal-quiet and --normal-snr" in fits[2]["caution"]
    assert cli("speech", "plomp", table).stdout.count("-2.1") == 4
    unnamed = cli.json("speech", "plomp", table)["fits"][3]
    assert (unnamed["attenuation_db"], unnamed["distortion_db"]) == (None, None)
    assert "--test matrix-de" in unnamed["caution"]
    assert "matrix-fi" in cli.refusal("speech", "plomp", table, "--test", "matrix-fii")
