"""Group contrasts in simulated studies, beside t-tests on the same estimates.

The listeners owe nothing to the model: their spread is skewed and differs between groups and conditions. Each
answers 20 to 200 trials a condition, and a maximum-likelihood fit written here gives the estimate. A booth's
ceiling turns some into bounds, which the t-tests take at their limit. A second set
has normal errors and a hard limit. The ceiling is either the same whatever the effect, or always above the
highest mean, where it cuts off only a tail. Half the studies have no effect at all.
"""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from hearsteer.groups.participants import Participants
from hearsteer.groups.statistics import BETWEEN, INTERACTION, WITHIN, Cell, Measure
from runner.inference.estimates import Estimate, Quantity
from runner.study.labels import Label, Labels
from tools.findings import Finding

STUDIES = 2000
GRID_DB = np.arange(-40, 60, 0.2)


def measured(rng: np.random.Generator, truth: float, ceiling: float) -> Estimate:
    """Two alternatives, at levels near the threshold as a staircase would play them."""
    levels = np.minimum(truth + rng.normal(0, 2) + np.linspace(-6, 8, 5), ceiling)
    each = int(np.exp(rng.uniform(np.log(4), np.log(40))))
    right = rng.binomial(each, 0.5 + 0.49 / (1 + np.exp((truth - levels) / 2)))
    chance = 0.5 + 0.49 / (1 + np.exp((GRID_DB[:, None] - levels) / 2))
    fit = np.log(chance) @ right + np.log1p(-chance) @ (each - right)
    inside, value = GRID_DB[fit > fit.max() - 1.92], GRID_DB[fit.argmax()]
    low, high = (
        (inside[0] if inside[0] > GRID_DB[0] else -np.inf),
        (inside[-1] if inside[-1] < GRID_DB[-1] else np.inf),
    )
    if np.isinf(high):
        value = min(value, levels.max()) if np.isinf(low) else max(low, min(value, levels.max()))
    return Estimate(float(max(value, levels.min()) if np.isinf(low) else value), float(low), float(high))


def cut_off(rng: np.random.Generator, truth: float, ceiling: float) -> Estimate:
    """As in an audiogram: a normal error, and no response above the ceiling."""
    error = 12 / np.sqrt(np.exp(rng.uniform(np.log(20), np.log(200))))
    value = rng.normal(truth, error)
    if value > ceiling - 2:
        return Estimate(ceiling - 2, ceiling - 2, np.inf)
    return Estimate(value, value - 1.96 * error, value + 1.96 * error)


def one_study(
    rng: np.random.Generator, has_effects: bool, measure: Callable, fixed_ceiling: bool
) -> list[tuple]:
    count = int(rng.integers(6, 25))
    group = np.arange(count) % 2 if rng.random() < 0.5 else (np.arange(count) >= max(count // 3, 3)) * 1
    between, within, interaction = rng.uniform(0, 6, 3) * [1, 1, 0.5] * has_effects
    sd = rng.uniform(1, 5) * np.array([1, rng.uniform(1, 1.8)])[group]
    own = sd * (rng.gamma(16, size=count) - 16) / 4
    truth = np.array([own + between * group + rng.normal(0, rng.uniform(0.5, 2), count) for _ in range(2)])
    truth[1] += within + interaction * group
    ceiling = between + within + rng.uniform(0.5, 3) * sd.max() + 2
    if fixed_ceiling:
        ceiling = rng.uniform(8, 14)
    cells = [
        Cell(
            {"condition": number},
            {
                f"p{index}": item
                for index, value in enumerate(row)
                if np.isfinite([(item := measure(rng, value, ceiling)).low, item.high]).any()
            },
        )
        for number, row in enumerate(truth)
    ]
    rows = {f"p{index}": {"group": "ab"[own]} for index, own in enumerate(group)}
    people = Participants("simulated", ["group"], rows, "group")
    found = Measure("", "", "threshold", Quantity(), Label(), Labels(), people, cells).contrasts
    values = np.array(
        [
            [cell.estimates[name].value if name in cell.estimates else np.nan for name in rows]
            for cell in cells
        ]
    )
    change, bounds = (
        values[1] - values[0],
        np.mean([item.is_bound for cell in cells for item in cell.estimates.values()]),
    )
    wanted = [
        (BETWEEN, between + interaction, values[1], True),
        (WITHIN, within + interaction, change, False),
        (INTERACTION, interaction, change, True),
    ]
    results = []
    for kind, effect, plain, of_two in wanted:
        row = [row for row in found if row["type"] == kind][-1]
        a, b = (plain[(group == index) & np.isfinite(plain)] for index in (0, 1))
        test = stats.ttest_ind(b, a, equal_var=False) if of_two else stats.ttest_1samp(b, 0)
        theirs = (b.mean() - a.mean() * of_two, *test.confidence_interval())
        results.append((effect, row["value"], row["low"], row["high"], *theirs, bounds))
    return results


def scores(truth: NDArray, value: NDArray, low: NDArray, high: NDArray) -> tuple[float, float, float]:
    """Coverage, false findings, and the RMS error in dB."""
    held = (low <= truth) & (truth <= high)
    return held.mean(), 1 - held[truth == 0].mean(), np.sqrt(np.mean((value - truth) ** 2))


def measure() -> Iterator[Finding]:
    rng = np.random.default_rng(0)
    for method, fixed in itertools.product((measured, cut_off), (True, False)):
        results = np.array([one_study(rng, index % 2 == 1, method, fixed) for index in range(STUDIES)], float)
        ceiling = "fixed" if fixed else "above the highest mean"
        yield Finding(f"{method.__name__}, ceiling {ceiling}", f"{results[:, 0, -1].mean():.0%} bounds")
        for kind, table in zip((BETWEEN, WITHIN, INTERACTION), results.transpose(1, 2, 0), strict=True):
            has_value = np.isfinite(table[1])  # bounds may leave a contrast open, and then neither is scored
            table = table[:, has_value]
            ours, theirs = scores(*table[:4]), scores(table[0], *table[4:7])
            yield Finding(
                f"  {kind}: coverage, false findings, error",
                "{:.1%}, {:.1%}, {:.2f} dB; t-test {:.1%}, {:.1%}, {:.2f} dB".format(*ours, *theirs)
                + f"; {(~has_value).sum()} not determined",
                "92 to 98 %, 6 %, the t-test's",
                bool(0.92 <= ours[0] <= 0.98 and ours[1] <= 0.06 and ours[2] <= theirs[2]),
            )
