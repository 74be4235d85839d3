import itertools
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from hearsteer import InputError, ema
from hearsteer.ema.model.convergence import diagnose, judge
from hearsteer.ema.model.design import contrasts
from hearsteer.ema.model.sampling import load_nutpie
from hearsteer.ema.results.differences import credible_differences
from hearsteer.ema.results.findings import clearness
from hearsteer.ema.results.profiles import percentiles_of

COUNTS = st.lists(st.integers(0, 6), min_size=4, max_size=4).filter(any)


def test_nap_check_values():
    assert ema.nap([2, 4, 3, 1, 0], [0, 1, 3, 4, 2]) == pytest.approx((0.845, 0.5908, 0.9490), abs=5e-5)
    assert ema.nap([5, 0], [0, 5]) == pytest.approx((1, 0.6427, 1), abs=5e-5)
    assert ema.nap([0, 5], [5, 0]) == pytest.approx((0, 0, 1 - 0.6427), abs=5e-5)
    assert np.isnan(ema.nap([0, 0], [1, 2])).all()
    with pytest.raises(InputError, match="one count for every grade"):
        ema.nap([1, 2, 3], [1, 2])


@given(COUNTS, COUNTS)
def test_nap_counts_all_pairs(first, second):
    x, y = np.repeat(range(4), first), np.repeat(range(4), second)
    estimate, low, high = ema.nap(first, second)
    assert estimate == pytest.approx(np.mean(np.sign(y[:, None] - x)) / 2 + 0.5)
    assert 0 <= low <= estimate <= high <= 1 and high - low > 0.05


@given(st.integers(0, 1000), st.integers(30, 200))
def test_joint_probabilities_cover_all_earlier_rows(seed, count):
    rng = np.random.default_rng(seed)
    draws = rng.normal(size=(count, 2, 4)) + rng.normal(0, 2, (2, 4))
    usable = rng.random((2, 4)) < 0.8
    pairs = itertools.product(range(2), itertools.permutations(range(4), 2))
    left = {
        (c, a, b): draws[:, c, a] > draws[:, c, b] for c, (a, b) in pairs if usable[c, a] and usable[c, b]
    }
    alive = np.ones(count, bool)
    for *pair, probability in credible_differences(draws, usable, 0.7):
        best = max((alive & holds).sum() for holds in left.values())
        alive &= left.pop(tuple(pair))
        assert alive.sum() == best > 0.7 * count
        assert probability == (best + 0.5) / (count + 1)
    assert all((alive & holds).sum() <= 0.7 * count for holds in left.values())


@pytest.mark.filterwarnings("ignore::FutureWarning")  # ArviZ announces its plans
def test_diagnostics_agree_with_arviz():
    load_nutpie()
    import arviz

    assert sys.modules["nutpie.sample"].arviz.InferenceData is arviz.InferenceData  # for a user's own models

    rng = np.random.default_rng(0)
    chains = [
        signal.lfilter([1], [1, -memory], rng.standard_t(5, (4, 1000))) for memory in (-0.3, 0, 0.5, 0.9)
    ]
    chains += [chains[1] + [[0], [0], [0], [0.5]], chains[1] * [[1], [1], [1], [2]]]
    r_hat, bulk, tail = diagnose(np.stack(chains, axis=2))
    assert r_hat == pytest.approx([float(arviz.rhat(one)) for one in chains], abs=2e-4)
    assert bulk == pytest.approx([float(arviz.ess(one, method="bulk")) for one in chains], rel=0.05)
    tails = [min(float(arviz.ess(one, method="quantile", prob=p)) for p in (0.05, 0.95)) for one in chains]
    assert tail == pytest.approx(tails, rel=0.05)


def test_each_kind_of_failure_is_not_converged():
    good = np.random.default_rng(0).normal(size=(4, 1000, 2))
    stuck = good.copy()
    stuck[0, :, 1] = 0
    assert judge("", [good], 4, 4000).converged
    assert not judge("", [good], 5, 4000).converged
    assert not judge("", [good, stuck], 0, 4000).converged
    assert not judge("", [good[:, :50]], 0, 200).converged
    assert not judge("", [np.zeros_like(good)], 0, 4000).converged


@given(st.integers(2, 12))
def test_contrasts_treat_all_levels_alike(levels):
    columns = contrasts(levels)
    assert columns.sum(axis=0) == pytest.approx(0)
    assert np.linalg.norm(columns[:, None] - columns, axis=2) == pytest.approx(1 - np.eye(levels))


def test_percentiles_are_numpys():
    draws = np.random.default_rng(0).normal(size=(101, 2, 3))
    wanted = (0.1, 2.5, 50, 99.9)
    np.testing.assert_allclose(percentiles_of(draws, wanted), np.percentile(draws, wanted, axis=0))


def test_clearness_is_tukeys_test():
    """For seven equal SDs, the widest gap is clear from the studentised range's 4.17 SDs onwards."""
    noise = np.random.default_rng(0).normal(size=(20_000, 7))
    first, second = np.triu_indices(7, 1)
    draws = noise + 4.17 * np.eye(7)[0]
    assert clearness(draws[:, first] - draws[:, second]).max() == pytest.approx(1, abs=0.02)
