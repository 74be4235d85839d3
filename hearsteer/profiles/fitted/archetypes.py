"""BEAR's data-driven profiles, as recalled from Sanchez-Lopez et al. (2020)."""

import functools
import itertools
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment, nnls

from hearsteer.audiograms.collection import Audiograms, Ears
from hearsteer.parallel import parallel_map
from hearsteer.profiles.assignment import INSUFFICIENT_CODE, UNIDENTIFIED_CODE, Assignment
from hearsteer.profiles.choices import Choices
from hearsteer.profiles.fitted import features
from hearsteer.profiles.fitted.unheard import LIKELY
from hearsteer.profiles.rule_based.bounds import AT_FLOOR, NO_RESPONSE, has_floors, possible_audiograms
from hearsteer.profiles.rule_based.rules import our_rules
from runner.errors import InputError, require

CORNERS = {"A": (-1, -1), "B": (-1, 1), "C": (1, 1), "D": (1, -1)}  # low- and high-frequency loss
RUNS = {"quick": 100, "paper": 1000}
RUNS_PER_TASK, SUBSAMPLE_SHARE, FEATURES_PER_AXIS = 10, 5 / 6, 3
FEWEST_PEOPLE, MOST_PEOPLE, FEWEST_FEATURES = 30, 1000, 4


def bear_archetypes(ears: Ears, as_read: Audiograms, choices: Choices) -> Assignment:
    """`ears` have a likely threshold for each no-response of `as_read`."""
    trees = require("sklearn.tree", "analysis")
    usual = features.available(
        ears, [*features.expand(ears, ["air"]), *features.suprathreshold_columns(ears)]
    )
    names, x = features.feature_matrix(ears, choices.fit_features or usual)
    rule = our_rules()["bear"]
    bands = np.column_stack([rule.measures[band].values(ears) for band in ("low", "high")])
    usable = np.isfinite(bands).all(1) & (2 * np.isfinite(x).sum(1) >= len(names))
    if usable.sum() < FEWEST_PEOPLE or len(names) < FEWEST_FEATURES:
        raise InputError(
            f"BEAR's archetypes take at least {FEWEST_PEOPLE} people and {FEWEST_FEATURES} features. "
            f"There are {usable.sum()} and {len(names)}. The framework 'bear' needs only one audiogram."
        )
    x, runs = x[usable], RUNS[choices.effort]
    unheard = features.rest_on_no_response(ears, names)
    doubted = (unheard | has_floors(ears)) & usable
    # Their other possible audiograms are voted on too, but shape no archetype.
    others = [
        features.feature_matrix(replace(ears, audiograms=item), names)[1][doubted]
        for item in ([as_read, *possible_audiograms(as_read)] if doubted.any() else ())
    ]
    z = (np.vstack([x, *others]) - np.nanmean(x, 0)) / np.where(np.nanstd(x, 0) > 0, np.nanstd(x, 0), 1)
    task = functools.partial(_votes, np.nan_to_num(z), features.z_scores(bands[usable]))
    streams = np.random.default_rng(choices.seed).spawn(runs // RUNS_PER_TASK)
    shares = (
        np.sum(list(parallel_map(task, streams, label="Archetypes", scheduler=choices.scheduler)), 0) / runs
    )

    codes, probability = np.full(len(ears), INSUFFICIENT_CODE), np.full(len(ears), np.nan)
    voted = np.where(shares.max(1) > 0.5, shares.argmax(1), UNIDENTIFIED_CODE)
    codes[usable], probability[usable] = voted[: len(x)], shares.max(1)[: len(x)]
    differs = (voted[len(x) :].reshape(len(others), doubted.sum()) != codes[doubted]).any(0)
    undetermined = np.flatnonzero(doubted)[differs]
    codes[undetermined] = UNIDENTIFIED_CODE - np.where(unheard[undetermined], 1, 2)
    probability[undetermined] = np.nan
    remarks = [f"Fitted to {runs} subsamples. Features: {', '.join(names)}."]
    if all(name.startswith("air_") for name in names):
        remarks.append("The original needs tests of speech and loudness; these data have thresholds only.")
    named = codes[usable] >= 0
    if not named.any():
        raise InputError("The archetypes change from subsample to subsample. Try other features.")
    tree = trees.DecisionTreeClassifier(max_depth=2, random_state=0).fit(x[named], codes[usable][named])
    agreement = tree.score(x[named], codes[usable][named])
    remarks.append(f"A tree reproduces {100 * agreement:.0f} % of them: {'; '.join(_branches(tree, names))}.")
    source = "the method recalled from Sanchez-Lopez et al. (2020); the details are ours"
    frequencies = [hz for measure in rule.measures.values() for hz in measure.hz]
    extras = {"probability": probability}
    if unheard.any():
        remarks.append(f"For {unheard.sum():,} of the ears, no response was fitted as {LIKELY}.")
    return Assignment(
        "BEAR-style archetypes",
        "reconstructed",
        source,
        list(CORNERS),
        codes,
        frequencies,
        extras,
        remarks,
        unsettled=[f"undetermined ({cause})" for cause in (NO_RESPONSE, AT_FLOOR)],
        unheard=unheard,
    )


def _branches(fitted: Any, names: list[str], node: int = 0, path: tuple[str, ...] = ()) -> list[str]:
    tree = fitted.tree_
    if tree.children_left[node] < 0:
        return [f"{list(CORNERS)[fitted.classes_[tree.value[node].argmax()]]} if {' and '.join(path)}"]
    name, limit = names[tree.feature[node]], tree.threshold[node]
    below = _branches(fitted, names, tree.children_left[node], (*path, f"{name} ≤ {limit:g}"))
    return below + _branches(fitted, names, tree.children_right[node], (*path, f"{name} > {limit:g}"))


def _votes(z: NDArray, bands: NDArray, rng: np.random.Generator) -> NDArray:
    """How often each person's largest weight is on each archetype, over subsamples of people and tests."""
    votes = np.zeros((len(z), len(CORNERS)))
    for _ in range(RUNS_PER_TASK):
        people = rng.permutation(len(bands))[: min(round(SUBSAMPLE_SHARE * len(bands)), MOST_PEOPLE)]
        tests = rng.permutation(z.shape[1])[: round(SUBSAMPLE_SHARE * z.shape[1])]
        axes = features.principal_axes(z[people][:, tests])[0][:2]
        kept = z[:, np.unique(tests[np.argsort(-np.abs(axes), 1)[:, :FEATURES_PER_AXIS]])]
        blends = fit_archetypes(kept[people], len(CORNERS), rng)
        likeness = np.array(list(CORNERS.values())) @ (blends @ bands[people]).T
        blends = blends[linear_sum_assignment(likeness, maximize=True)[1]]
        votes[np.arange(len(z)), convex_weights(kept, blends @ kept[people]).argmax(1)] += 1
    return votes


def convex_weights(x: NDArray, corners: NDArray) -> NDArray:
    """For each row, the nearest blend of a few corners: the best of its projections onto their faces."""
    best, errors = np.zeros((len(x), len(corners))), np.full(len(x), np.inf)
    for size in range(1, len(corners) + 1):
        for first, *others in itertools.combinations(range(len(corners)), size):
            edges, offsets = corners[others] - corners[first], x - corners[first]
            along = offsets @ np.linalg.solve(edges @ edges.T + 1e-10 * np.eye(size - 1), edges).T
            weights = np.zeros_like(best)
            weights[:, others], weights[:, first] = along, 1 - along.sum(1)
            misses = offsets - along @ edges
            error = np.einsum("ij,ij->i", misses, misses)
            better = (error < errors) & (weights >= 0).all(1)
            best[better], errors[better] = weights[better], error[better]
    return best


def fit_archetypes(x: NDArray, count: int, rng: np.random.Generator) -> NDArray:
    """The B that lowers ‖X − ABX‖², by exact steps in A and in each row of B. It starts far apart."""
    chosen = [int(rng.integers(len(x)))]
    for _ in range(count):
        chosen.append(int(np.linalg.norm(x[:, None] - x[chosen[1:] or chosen], axis=2).min(1).argmax()))
    blends = (np.array(chosen[1:])[:, None] == np.arange(len(x))).astype(float)
    heavy = 200.0  # the weight of the row that makes a blend sum to one
    hull, before = np.vstack([x.T, np.full(len(x), heavy)]), np.inf
    for _ in range(100):
        weights = convex_weights(x, blends @ x)
        for index, column in enumerate(weights.T):
            if column.any():
                wanted = blends[index] @ x + column @ (x - weights @ (blends @ x)) / (column @ column)
                blends[index] = nnls(hull, np.append(wanted, heavy))[0]
        error = ((x - weights @ (blends @ x)) ** 2).sum()
        if before - error <= 1e-3 * error:
            break
        before = error
    return blends
