"""Curves that fall, start from false alarms or describe nothing, and a model that is fitted to thresholds."""

import json
import math
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest

import hearsteer
from runner.models.binaural import binaural

NORMAL = NormalDist()
YES_NO = {"extends": "tone-in-noise", "task": {"kind": "yes-no"}, "conditions": [{"tone_ipd_deg": [0, 180]}]}
LEVELS = list(range(-32, -7, 4))
CONSTANT = {"procedure": {"kind": "constant", "levels": LEVELS, "repeats": 60}}


def counts(tmp_path, levels, rights, trials, alternatives):
    path = tmp_path / "counts.csv"
    columns = {"level": levels, "n_correct": rights, "n_trials": trials, "alternatives": alternatives}
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def holds(estimate, truth, within):
    return estimate.low < truth < estimate.high and abs(estimate.value - truth) < within


def test_false_alarms_leave_threshold_and_width(tmp_path):
    found = hearsteer.fit(counts(tmp_path, range(0, 45, 5), [3, 3, 3, 3, 5, 26, 48, 50, 50], 50, 1)).estimates
    assert holds(found["threshold"], 25, 0.4)
    assert holds(found["width"], 10, 1.5)
    assert holds(found["false_alarm_rate"], 0.06, 0.01)


def test_a_falling_curve_is_found_and_has_a_threshold_at_any_percentage(tmp_path):
    path = counts(tmp_path, range(40, 85, 5), [40, 40, 40, 40, 39, 32, 23, 20, 20], 40, 2)
    result = hearsteer.fit(path, percent=[75, 97.5])
    found = result.estimates
    assert holds(found["threshold"], 66, 0.6)
    assert holds(found["width"], 12, 2)
    assert found["threshold_at_75_percent"].value == pytest.approx(found["threshold"].value, abs=0.3)
    assert holds(found["threshold_at_97.5_percent"], 60, 1.5)
    assert [finding.kind for finding in result.findings] == ["falling"]
    with pytest.raises(hearsteer.InputError, match="between 50 and 100"):
        hearsteer.fit(path, percent=45)


@pytest.mark.parametrize(
    ("rights", "why"),
    [
        ([40, 39, 30, 21, 20, 22, 31, 39, 40], "neither rise nor fall"),
        ([20, 21, 30, 39, 40, 38, 31, 22, 20], "neither rise nor fall"),
        ([20, 19, 15, 10, 5, 2, 1, 0, 0], "neither rise nor fall"),  # right and wrong were swapped
        ([30, 28, 31, 29, 30, 27, 31, 30, 29], "do not change"),
    ],
)
def test_answers_that_no_curve_describes_get_no_number(tmp_path, rights, why):
    path = counts(tmp_path, range(-40, 5, 5), rights, 40, 2)
    study = YES_NO | CONSTANT | {"task": {"kind": "forced-choice", "intervals": 2}}
    for named, fixed in ((None, {}), (study, {"tone_ipd_deg": "0"})):
        with pytest.raises(hearsteer.InputError, match=why):
            hearsteer.fit(path, named, reading=hearsteer.Reading(constants=fixed))


def test_a_listener_who_only_guesses_gets_a_bound(tmp_path):
    found = hearsteer.fit(counts(tmp_path, range(5), [21, 19, 20, 22, 18], 40, 2)).estimates["threshold"]
    assert found.high == math.inf


def yes_no_table(tmp_path):
    """The same curve, half heard at −20 dB, above 20 % false alarms in one condition and 2 % in the other."""
    rows = []
    for phase, rate in ((0, 0.2), (180, 0.02)):
        heard = [rate + (1 - rate) / (1 + 19 ** (-(level + 20) / 5)) for level in LEVELS]
        rows += [(phase, level, 1, round(100 * p), 100) for level, p in zip(LEVELS, heard, strict=True)]
        rows.append((phase, None, 0, round(500 * (1 - rate)), 500))
    table = pd.DataFrame(rows, columns=["tone_ipd_deg", "level", "target", "n_correct", "n_trials"])
    table.to_csv(tmp_path / "yes_no.csv", index=False)
    return tmp_path / "yes_no.csv"


@pytest.mark.parametrize("way", ["study", "no study", "model"])
def test_catch_trials_give_each_condition_its_criterion_and_level_for_d_prime_one(tmp_path, way):
    study, reading, rates = YES_NO | CONSTANT, hearsteer.Reading(), {0: 0.2, 180: 0.02}
    if way == "no study":
        study, reading = (
            None,
            hearsteer.Reading({"tone_ipd_deg": "tone_ipd_deg"}, constants={"alternatives": "1"}),
        )
    if way == "model":
        parameters = {
            "threshold": {"from": -40, "to": 0, "points": 41},
            "width": {"from": 2, "to": 20, "points": 19},
        }
        study |= {"model": {"function": "logistic", "parameters": parameters}}
    found = hearsteer.fit(yes_no_table(tmp_path), study, reading=reading).estimates
    for phase, rate in rates.items():
        where = f" (tone_ipd_deg {phase})"
        share = (NORMAL.cdf(NORMAL.inv_cdf(rate) + 1) - rate) / (1 - rate)
        assert holds(found["threshold" + where * (way != "model")], -20, 0.4)
        assert holds(found["criterion" + where], -NORMAL.inv_cdf(rate), 0.05)
        assert holds(found["level_at_d_prime_1" + where], -20 + 5 * math.log(share / (1 - share), 19), 0.6)


@pytest.mark.parametrize("has_study", [False, True])
def test_a_column_of_heard_is_not_taken_for_correct_in_catch_trials(tmp_path, has_study):
    heard = {-32: 4, -26: 5, -20: 12, -14: 19, -8: 20}
    rows = [f"{level},0,1,{int(n < count)}" for level, count in heard.items() for n in range(20)]
    rows += [f",1,0,{int(n < 8)}" for n in range(40)]
    study = YES_NO | CONSTANT | {"conditions": [{"tone_ipd_deg": 0}]} if has_study else None

    def fit(header, columns):
        (path := tmp_path / "heard.csv").write_text("\n".join([header, *rows]))
        reading = hearsteer.Reading(columns, constants={"tone_ipd_deg": "0", "alternatives": "1"})
        return hearsteer.fit(path, study, reading=reading).estimates

    for name in ("heard", "answer"):
        with pytest.raises(hearsteer.InputError, match="32 of 40 catch trials were false alarms"):
            fit(f"level,catch,target,{name}", {"correct": name})
    assert fit("level,catch,target,heard", {"answer": "heard"})["false_alarm_rate"].value == 0.2


def test_a_model_in_db_is_refused_for_levels_in_percent():
    study = {
        "task": {"kind": "forced-choice", "intervals": 3},
        "levels": {"from": 0.02, "to": 20, "step": 1.1, "scale": "log", "unit": "%"},
        "conditions": [{"frequency_hz": 1000}],
        "procedure": {"kind": "steered", "block_trials": 50, "blocks": 3},
        "stimulus": {"function": "frequency_difference", "settings": {"level_db_spl": 60}},
        "model": {"function": "weibull", "parameters": {"threshold": {"from": 0.05, "to": 10, "points": 30}}},
    }
    with pytest.raises(hearsteer.InputError, match=r"takes levels in dB, and .* is '%'"):
        hearsteer.load_study(study)


def test_a_model_is_fitted_to_thresholds_and_heeds_their_errors(tmp_path, cli):
    truth = {"sigma_mon": 0.4, "sigma_bin": 0.3, "l_max": -6.0, "delta_l_max": 2.5}
    levels, rows = np.linspace(-45, 20, 2000), []
    for rho, phase in [
        (1, 0),
        (1, 180),
        (-1, 0),
        (-1, 180),
        (0.8, 180),
        (0.9, 180),
        (0.95, 180),
        (0, 180),
    ] * 2:
        d_prime = binaural(
            level=levels, rho=rho, tone_ipd_deg=phase, centre_hz=250, bandwidth_hz=100, **truth
        )
        rows.append((rho, phase, np.interp(1.265, d_prime, levels), 0.3))  # 70.7 % among three
    rows.append((1, 0, rows[0][2] + 12, 30))
    path = tmp_path / "paper.csv"
    pd.DataFrame(rows, columns=["rho", "tone_ipd_deg", "threshold", "se"]).to_csv(path, index=False)
    found = json.loads(cli("fit", path, "--study", "binaural", "--percent", "70.7", "--json").stdout)
    for name, value in truth.items():
        assert holds(hearsteer.Estimate(**found["estimates"][name]), value, 0.05 * abs(value))
    assert found["habits"]["residual_sd"]["high"] < 1
    with pytest.raises(hearsteer.InputError, match="which percentage"):
        hearsteer.fit(path, "binaural")


def test_answers_at_chance_say_nothing_of_the_width(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "alternatives,level,n_correct,n_trials\n2,1,20,40\n2,2,19,40\n2,3,22,40\n2,4,20,40\n"
    )
    found = hearsteer.fit(path).estimates
    assert found["threshold"].high == found["width"].high == -found["width"].low == float("inf")
