"""Masked and bone-conduction audiograms, of heads that share nothing with the product's model."""

import math
import random

import numpy as np
import pytest

from calibration.levels import db_spl
from runner.errors import InputError
from runner.stimuli.masking_noise import masking_noise
from runner.study.files import load_study
from tools.heads import Head

FREQUENCIES = (1000, 4000, 500)
CONDITIONS = [{"ear": ["right", "left"], "frequency_hz": FREQUENCIES}]
both = pytest.mark.parametrize("kind", ["steered-audiogram", "hughson-westlake"])


def head(right, left, **traits):
    """Each ear is its thresholds by air and by bone."""
    air, bone = (
        {(ear, hz): levels[way] for ear, levels in (("right", right), ("left", left)) for hz in FREQUENCIES}
        for way in (0, 1)
    )
    return Head(random.Random(1), air, bone, **{"sd_db": 1, "slips": 0, "attenuation": 0} | traits)


def by_air(person, kind="steered-audiogram", **settings):
    procedure = {"kind": kind, **settings}
    run = load_study({"extends": "audiogram", "conditions": CONDITIONS, "procedure": procedure}).start()
    for trial in run:
        run.record(person.hears(trial))
    return run


def by_bone(person, kind="steered-audiogram", knows_air=True):
    procedure = {"kind": kind, "conduction": "bone"}
    study = load_study({"extends": "audiogram-bone", "conditions": CONDITIONS, "procedure": procedure})
    air = {ear: {hz: person.air[ear, hz] for hz in FREQUENCIES} for ear in ("right", "left")}
    run = study.start(audiogram=air) if knows_air else study.start()
    for trial in run:
        run.record(person.hears(trial, by_bone=True))
    return run


def in_ear(run, ear):
    points = [point for point in run.fit().audiogram.measured if point.ear == ear]
    assert len(points) == len(FREQUENCIES)
    return points


def masked(run):
    return [item.trial for item in run.trials if "masker_db_hl" in item.trial.condition]


def tolerance(kind):
    """The plateau method's result includes central masking, and lies on the next step of 5 dB."""
    return 5 if kind == "steered-audiogram" else 12


@both
@pytest.mark.parametrize("attenuation", [0, 0.5, 1])
@pytest.mark.parametrize("worse", ["right", "left"])
def test_an_ear_that_is_75_db_worse_gets_its_own_thresholds(kind, attenuation, worse):
    ears = {"right": (10, 10), "left": (10, 10), worse: (85, 85)}
    run = by_air(head(**ears, attenuation=attenuation), kind)
    points = in_ear(run, worse)
    assert [point.level_db_hl for point in points] == pytest.approx([85] * 3, abs=tolerance(kind))
    assert all(point.masker_db_hl and not point.needs_masking for point in points)
    assert {trial.condition["ear"] for trial in masked(run)} == {worse}
    assert run.stop_reason == "all frequencies done" and all(
        item.kind == "maybe felt" for item in run.findings()
    )


@pytest.mark.parametrize("attenuation", [0, 0.5])
def test_the_steered_masker_follows_what_the_head_needs(attenuation):
    """Its margin is 15 dB, give or take the errors of two thresholds."""
    person = head((10, 10), (85, 85), attenuation=attenuation)
    for trial in masked(by_air(person)):
        shadow = person.shadow_db_hl("left", trial.condition["frequency_hz"])
        assert 5 <= trial.condition["masker_db_hl"] - (10 + trial.level - shadow) <= 25


@both
def test_a_dead_ear_gives_no_response_and_not_its_shadow(kind):
    run = by_air(head((200, 200), (10, 10)), kind)
    assert {(point.no_response, point.level_db_hl) for point in in_ear(run, "right")} == {(True, 110)}


@both
def test_a_conductive_ear_that_answers_for_a_poorer_one_is_found_out(kind):
    """Unmasked, the ears look nearly alike."""
    run = by_air(head((40, 0), (65, 65)), kind)
    levels = [point.level_db_hl for point in in_ear(run, "left") if not point.unresolved]
    assert levels == pytest.approx([65] * len(levels), abs=tolerance(kind))
    assert len(levels) >= (3 if kind == "steered-audiogram" else 1)  # the plateau can lie beyond the masker


@both
def test_it_says_where_no_masker_can_work(kind):
    run = by_air(head((55, 0), (55, 0)), kind)
    assert all(point.unresolved for point in run.fit().audiogram.points)
    assert all(found.low < 55 and found.high == math.inf for found in run.estimates().values())
    assert [finding.text[:18] for finding in run.findings()] == ["No masker can work"]


@both
def test_good_ears_get_no_masker_and_like_losses_two_checks_each(kind):
    assert not masked(by_air(head((10, 10), (20, 20)), kind))
    checks = masked(by_air(head((50, 50), (50, 50)), kind))
    assert len({trial.block for trial in checks}) == 4


def test_a_shadow_at_a_low_tone_is_found_though_the_ears_differ_more_at_high_ones():
    frequencies = (1000, 2000, 4000, 500)
    right = {("right", hz): level for hz, level in zip(frequencies, (80, 62, 62, 80), strict=True)}
    air, bone = (right | {("left", hz): level for hz in frequencies} for level in (50, 10))
    bone |= {("left", 2000): 40, ("left", 4000): 40}
    person = Head(random.Random(1), air, bone, sd_db=1, slips=0, attenuation=0)
    conditions = [{"ear": ["right", "left"], "frequency_hz": frequencies}]
    run = load_study({"extends": "audiogram", "conditions": conditions}).start()
    for trial in run:
        run.record(person.hears(trial))
    assert all(run.estimates()[f"right_{hz}_hz"].high >= 80 for hz in (500, 1000))


def test_a_small_difference_is_checked_only_if_the_other_ears_low_tones_allow_for_a_gap():
    for low_db_hl, wanted in ((0, False), (40, True)):
        person = head((low_db_hl, low_db_hl), (low_db_hl, low_db_hl))
        for levels in (person.air, person.bone):
            levels |= {("right", 4000): 50, ("left", 4000): 62}
        places = {
            (trial.condition["ear"], trial.condition["frequency_hz"]) for trial in masked(by_air(person))
        }
        assert (("left", 4000) in places) == wanted


@pytest.mark.parametrize("gap_db", range(30, 62, 2))
def test_a_masker_that_crosses_back_fakes_no_threshold(gap_db):
    person = head((20, 20), (50, 50 - gap_db), sd_db=2)
    for point in in_ear(by_air(person), "left"):
        assert point.unresolved or point.level_db_hl == pytest.approx(50, abs=10)


def test_a_severe_loss_that_cannot_be_checked_is_a_lower_bound():
    run = by_air(head((200, 55), (200, 200), attenuation=0.1))
    assert all(point.unchecked for point in in_ear(run, "left"))
    assert all(found.high == math.inf for found in run.estimates().values())


def test_a_threshold_from_false_alarms_is_not_the_only_check_tone():
    person = head((45, 45), (200, 200), attenuation=1)
    person.air["right", 1000] = person.bone["right", 1000] = 70
    run = load_study({"extends": "audiogram", "conditions": CONDITIONS}).start()
    for trial in run:
        is_pressed = trial.block == 1 and trial.level >= 30 and trial.counted
        run.record(is_pressed or person.hears(trial))
        assert run.answered < 200


def test_a_masker_stays_under_the_booths_limit():
    run = by_air(head((30, 30), (200, 200), attenuation=0.5), booth_maskers_db_hl=[40] * 6)
    assert not masked(run) and all(point.unresolved for point in in_ear(run, "left"))


def test_an_interrupted_run_gives_a_shadow_only_as_a_bound():
    person, run = (
        head((85, 85), (10, 10)),
        load_study({"extends": "audiogram", "conditions": CONDITIONS}).start(),
    )
    while (trial := run.next()).block < 5:
        run.record(person.hears(trial))
    assert all(point.needs_masking for point in in_ear(run, "right"))
    assert run.estimates()["right_500_hz"].high == math.inf


@both
def test_a_listener_who_leaves_during_masking_is_not_taken_for_deaf(kind):
    person, away = head((10, 10), (70, 70)), []
    run = load_study({"extends": "audiogram", "conditions": CONDITIONS, "procedure": {"kind": kind}}).start()
    for trial in run:
        if (away or "masker_db_hl" in trial.condition) and len(away) < 30:
            away.append(trial)
        run.record(trial not in away and person.hears(trial))
    assert [point.level_db_hl for point in in_ear(run, "left")] == pytest.approx(
        [70] * 3, abs=tolerance(kind)
    )
    assert run.fit().audiogram.absences


@both
def test_bone_conduction_shows_the_gap_of_one_ear_and_none_in_the_other(kind):
    """The occlusion effect and the better cochlea would each fake a gap in the left ear."""
    run = by_bone(head((35, 10), (30, 30), attenuation=0.6), kind)
    audiogram = run.fit().audiogram
    resolved = [point for point in audiogram.bone if not point.unresolved]
    assert len(resolved) >= (6 if kind == "steered-audiogram" else 5)  # a plateau can be too narrow
    gaps = [25 if point.ear == "right" else 0 for point in resolved]
    assert list(map(audiogram.gap_db, resolved)) == pytest.approx(gaps, abs=tolerance(kind))
    ears = [item.trial.condition["ear"] for item in run.trials if item.trial.counted]
    assert ears == sorted(ears, reverse=True)  # the vibrator moves once


def test_bone_conduction_without_an_audiogram_is_unmasked_and_says_so():
    run = by_bone(head((45, 20), (40, 40)), knows_air=False)
    assert not masked(run) and all(point.needs_masking for point in run.fit().audiogram.bone)
    assert "only after" in run.findings()[0].text


def test_a_tone_that_may_have_been_felt_is_a_bound():
    run = by_bone(head((110, 110), (10, 10), attenuation=0.5, felt_db_hl={500: 58}))
    point = run.fit().audiogram.bone[2]
    assert point.maybe_felt and run.estimates()["right_500_hz"].high == math.inf
    assert run.fit().audiogram.gap_db(point) is None


def test_the_noise_is_a_third_of_an_octave_in_the_other_ear():
    given = {"frames": 48_000, "rate_hz": 48_000, "zero_hl_db_spl": 7, "frequency_hz": 1000, "ear": "right"}
    assert masking_noise(**given, rng=None) is None
    left, right = masking_noise(**given, rng=np.random.RandomState(0), masker_db_hl=50).T
    assert db_spl(left.std()) == pytest.approx(50 + 7 + 6, abs=0.01) and not right.any()
    power = np.abs(np.fft.rfft(left)) ** 2
    assert power[890:1124].sum() > 0.999 * power.sum()


def test_a_bone_tone_is_not_taken_for_air_conduction():
    with pytest.raises(InputError, match="conduction"):
        load_study({"extends": "audiogram-bone", "procedure": {"kind": "hughson-westlake"}})
