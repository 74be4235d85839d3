import numpy as np
import pytest
from scipy.special import ndtr

from hearsteer.groups.participants import Participants
from hearsteer.groups.statistics import Cell, Measure
from runner.inference.estimates import Quantity, proportion
from runner.inference.people.false_alarms import Catches
from runner.study.labels import Label, Labels


def measure(name, *conditions):
    cells = [
        Cell({"number": number}, {f"S{index}": item for index, item in enumerate(estimates)})
        for number, estimates in enumerate(conditions)
    ]
    return Measure("", "", name, Quantity(), Label(), Labels(), Participants(), cells)


@pytest.mark.parametrize("name", ["proportion_correct", "false_alarm_rate"])
def test_extreme_scores_count_no_more_than_others_and_intervals_stay_possible(name):
    counts = np.array([[20, 20, 20, 20, 19, 15], [0, 0, 0, 1, 0, 8]])
    found = measure(name, *([proportion(count, 20) for count in row] for row in counts))
    high, low = found.means
    assert [high["value"], low["value"]] == pytest.approx([0.95, 0.075])
    assert high["low"] < 0.9 and high["high"] == 1
    assert low["low"] == 0 and low["high"] > 0.15
    assert found.contrasts[0]["value"] == pytest.approx(-0.875)


def test_a_mean_criterion_is_not_pulled_to_the_listeners_with_many_false_alarms():
    criteria = [Catches(alarms, 20).criterion for alarms in (1, 1, 2, 3, 6, 8)]
    (mean,) = measure("criterion", criteria).means
    assert mean["value"] == pytest.approx(np.mean([item.value for item in criteria]))


def test_listeners_without_a_false_alarm_do_not_lower_the_mean_criterion():
    rng = np.random.default_rng(0)
    alarms = rng.binomial(20, ndtr(-rng.normal(1.6, 0.3, 400)))
    (mean,) = measure("criterion", [Catches(int(count), 20).criterion for count in alarms]).means
    assert mean["bounds"] > 100 and mean["value"] == pytest.approx(1.6, abs=0.1)


def test_a_group_without_any_false_alarm_keeps_its_limit():
    each = Catches(0, 20).criterion
    (mean,) = measure("criterion", [each] * 3).means
    assert (mean["value"], mean["high"]) == pytest.approx((each.low, np.inf))
