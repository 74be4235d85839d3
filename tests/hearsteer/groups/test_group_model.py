import math

import numpy as np
import pytest
from scipy import optimize, stats

from hearsteer.groups.model import Measured, fit_difference, fit_one
from hearsteer.groups.sample_size import listeners_needed


def measured(values, error=1e-4, limit=math.inf):
    values, above = np.array(values, float), np.array(values) > limit
    low, high = np.where(above, limit, values - 1.96 * error), np.where(above, np.inf, values + 1.96 * error)
    return Measured.from_intervals(values, low, high)


def alone(count):
    return np.zeros(count, int), np.empty((count, 0))


@pytest.mark.parametrize("seed", range(5))
def test_without_errors_it_is_welch_s_test_and_the_paired_one(seed):
    rng = np.random.default_rng(seed)
    group = np.repeat([0, 1], rng.integers(3, 12, 2))
    first, second = rng.normal(group, 1 + 2 * group, (2, len(group)))
    between = fit_one(measured(first), group, alone(len(group))[1]).effect(np.array([-1, 1]))
    within = fit_difference(measured(first), measured(second), *alone(len(group))).effect(np.ones(1))
    welch = stats.ttest_ind(first[group == 1], first[group == 0], equal_var=False)
    for ours, theirs in ((between, welch), (within, stats.ttest_rel(second, first))):
        assert (ours.low, ours.high, ours.p) == pytest.approx((*theirs.confidence_interval(), theirs.pvalue))


def test_an_uncertain_listener_counts_for_little():
    data = measured([1, 2, 3, 2, 40], np.array([1, 1, 1, 1, 40]))
    assert fit_one(data, *alone(5)).effect(np.ones(1)).value == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("sign", [1, -1])
def test_bounds_are_placed_as_a_censored_likelihood_places_them(sign):
    values = np.random.default_rng(0).normal(50, 10, 600)

    def cost(guess):
        normal = stats.norm(guess[0], abs(guess[1]))
        return -normal.logpdf(values[values <= 53]).sum() - (values > 53).sum() * normal.logsf(53)

    best, data = optimize.minimize(cost, [45, 5], method="Nelder-Mead").x[0], measured(values, limit=53)
    found = fit_one(Measured(sign * data.value, data.variance, sign * data.side), *alone(600))
    assert sign * found.effect(np.ones(1)).value == pytest.approx(best, abs=0.1)
    assert best - data.value.mean() > 2


@pytest.mark.parametrize("order", [1, -1])
def test_a_change_is_found_though_a_ceiling_hides_much_of_it(order):
    rng = np.random.default_rng(1)
    before = rng.normal(50, 10, 800)
    pair = [measured(values, limit=60) for values in (before, before + rng.normal(8, 4, 800))][::order]
    assert fit_difference(*pair, *alone(800)).effect(np.ones(1)).value == pytest.approx(8 * order, abs=0.4)
    assert abs(np.mean(pair[1].value - pair[0].value)) < 6


def test_a_group_of_bounds_has_a_bound_for_a_mean():
    group = np.repeat([0, 1], 4)
    model = fit_one(measured([10, 14, 12, 9, 99, 99, 99, 99], 1, limit=60), group, alone(8)[1])
    normal, deaf, apart = (model.effect(np.array(weights)) for weights in ([1, 0], [0, 1], [-1, 1]))
    assert math.isfinite(normal.high - normal.low) and deaf.high == apart.high == math.inf
    assert 55 < deaf.low < 60 and 40 < apart.low < 49 and apart.p < 0.001


def test_one_listener_gives_no_interval():
    found = fit_one(measured([3], 1), *alone(1)).effect(np.ones(1))
    assert (found.value, found.low, found.high) == (pytest.approx(3), -math.inf, math.inf)


def test_sample_sizes_are_cohen_s():
    assert [listeners_needed(0.5, 1, within, 0.8) for within in (False, True)] == [128, 34]


@pytest.mark.parametrize("sizes", [(5, 5), (4, 4, 4)])
def test_a_covariate_without_effect_gives_no_more_false_findings_than_stated(sizes):
    rng, group = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    unit, found = np.eye(len(sizes) + 1), []
    for _ in range(600):
        age = rng.normal(30 * group, 4)
        model = fit_one(measured(rng.normal(0, 2, len(group)), 0.3), group, (age - age.mean())[:, None])
        found.append([model.effect(contrast).p < 0.05 for contrast in (unit[1] - unit[0], unit[-1])])
    assert np.mean(found, axis=0) == pytest.approx(0.05, abs=0.027)  # three standard errors


def test_with_equal_errors_the_coefficients_are_those_of_least_squares():
    rng, group = np.random.default_rng(0), np.repeat([0, 1], 5)
    age, values = rng.normal(30 * group, 4), rng.normal(0, 1 + 3 * group)
    model = fit_one(measured(values, 0.3), group, age[:, None])
    assert model.coefficients == pytest.approx(np.linalg.lstsq(np.c_[1 - group, group, age], values)[0])
