"""The comparison of Xu et al. (2026), with references and intervals that the paper lacks."""

import functools
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms.collection import Audiograms, Ears
from hearsteer.audiograms.visits import choose_visits
from hearsteer.io.wording import some_names
from hearsteer.profiles.assignment import INSUFFICIENT_CODE, Assignment
from hearsteer.profiles.choices import Choices
from hearsteer.profiles.comparison import experiments, statistics
from hearsteer.profiles.comparison.scores import MEASURES, Scorer
from hearsteer.profiles.comparison.statistics import Row, as_columns, summary
from hearsteer.profiles.fitted.features import feature_matrix, principal_axes, rest_on_no_response, z_scores
from hearsteer.profiles.fitted.unheard import LIKELY, with_likely_thresholds
from hearsteer.profiles.frameworks import Assigned, assign_all, cautions
from hearsteer.profiles.rule_based.bounds import with_no_response
from hearsteer.profiles.rule_based.standard import bisgaard
from runner.errors import InputError, require
from runner.progress import progress

logger = logging.getLogger("hearsteer")
FEWEST_PEOPLE, MOST_SCORED, MOST_MAPPED, MOST_DRAWS = 30, 20_000, 2000, 20_000
COMPONENTS = 5
PERPLEXITY = 30


@dataclass(frozen=True)
class Scores:
    """`tables` are named columns. `drawn` holds the bootstrap, shaped (sample, framework, measure)."""

    ears: Ears
    features: list[str]
    x: NDArray
    scaled: bool
    size: int
    seed: int
    assignments: list[Assignment]
    drawn: NDArray
    tables: dict[str, dict[str, Sequence]]
    left_out: Counter[str]
    cautions: list[str]  # about the profiles
    warnings: list[str]  # about the scores

    @functools.cached_property
    def mapped(self) -> NDArray:
        """The people on the maps."""
        return np.sort(np.random.default_rng(self.seed).permutation(len(self.x))[:MOST_MAPPED])

    @functools.cached_property
    def maps(self) -> dict[str, Sequence]:
        """Principal components and t-SNE, computed when first asked for."""
        z = z_scores(self.x)
        components = z[self.mapped] @ principal_axes(z)[0][:COMPONENTS].T
        places = tsne(self.x[self.mapped], self.seed)
        return {
            "listener": self.ears.take(self.mapped).listeners,
            **{f"pc{number}": column.tolist() for number, column in enumerate(components.T, 1)},
            **{f"tsne{number}": column.tolist() for number, column in enumerate(places.T, 1)},
            **{one.title: one.profiles[self.mapped].tolist() for one in self.assignments},
        }


def compare_frameworks(
    audiograms: Audiograms,
    frameworks: str | Sequence[str],
    choices: Choices,
    features: Sequence[str],
    scale: bool,
    samples: int,
    size: int,
) -> Scores:
    require("sklearn.mixture", "analysis")
    if not (10 <= samples <= MOST_DRAWS and FEWEST_PEOPLE <= size <= MOST_DRAWS):
        raise InputError(f"Draw 10 to {MOST_DRAWS:,} samples, of {FEWEST_PEOPLE} to {MOST_DRAWS:,} people.")
    if choices.ear == "both":
        raise InputError("A person's two ears are not independent. Compare on one ear each.")
    before = Counter(audiograms.left_out)
    if len(set(audiograms.listeners)) < len(audiograms):  # nor are a person's visits
        audiograms = choose_visits(audiograms, "last")
    # Scores need one number for each threshold, and one class for each person.
    audiograms = replace(with_likely_thresholds(audiograms), lowest_air=None, at_floor=None)
    ears, left_out = audiograms.ears(choices.ear or "better"), Counter(audiograms.left_out)
    names, x = feature_matrix(ears, [features] if isinstance(features, str) else features)
    complete = np.isfinite(x).all(1)
    _need_people(complete, "have all of the features")
    assigned = assign_all(audiograms, frameworks, choices)
    assignments, kept = _shared_people(
        [one for _, one in assigned.values()], complete, choices.seed, left_out
    )
    for reason, count in (left_out - before).items():
        logger.warning(f"Left out of the comparison: {count:,} × {reason}.")
    unheard, warnings = _doubts(ears, names, assigned, kept)
    for warning in warnings:
        logger.warning(warning)
    ears, x, seed = ears.take(kept), z_scores(x[kept]) if scale else x[kept], choices.seed
    if not np.ptp(x, 0).any():
        raise InputError("The features are the same for everybody.")

    # A small cohort's people stand in a sample many times, and their copies would make any class look tight.
    scorer = Scorer(x, np.array([one.codes for one in assignments]), without_copies=size > 2 * len(x))
    drawn = scorer.bootstrap(samples, size, seed)
    # Samples larger than the cohort would make the intervals too narrow.
    paired = drawn if size <= len(x) else scorer.bootstrap(samples, len(x), seed)
    counts = {len(np.unique(one.codes)) for one in assignments} - {1}
    null = experiments.structureless(x, sorted({*experiments.SWEEP, *counts}), size, seed)
    tables = {
        "scores": _scores(assignments, scorer.scores(), drawn, null),
        "counts": _counts(assignments),
        "anova": statistics.anova(drawn[:, 0]),
        "differences": statistics.differences([one.title for one in assignments], drawn[:, 0], paired[:, 0]),
        **_experiments(ears, x, null, samples, size, seed),
        "pca": _contributions(names, x),
        "agreement": statistics.agreement(assignments),
        "cross_table": statistics.cross_table(assignments),
    }
    columns = {name: as_columns(rows) for name, rows in tables.items()}
    columns["no_response"] = {"listener": unheard}
    said = audiograms.warnings() + cautions(assigned)
    return Scores(
        ears, names, x, scale, size, seed, assignments, drawn[:, 0], columns, left_out, said, warnings
    )


def _doubts(
    ears: Ears, features: list[str], assigned: Assigned, kept: NDArray
) -> tuple[list[str], list[str]]:
    """The people whose scores rest on no response, and what a reader of the scores must know."""
    unheard = [
        rest_on_no_response(ears, features),
        *(with_no_response(one, own) for own, one in assigned.values()),
    ]
    whose, warnings = ears.take(kept[np.any(unheard, 0)[kept]]).listeners, []
    if whose:
        warnings.append(
            f"For {len(whose):,} of {len(kept):,} people, the scores take no response as {LIKELY}: "
            f"{some_names(whose)}. The table no_response has all of them."
        )
    warnings += [
        f"{one.title} classes the worse ear and is scored on the better, which counts against it. "
        "--ear gives all frameworks the same one."
        for own, one in assigned.values()
        if (own.sides != ears.sides).any()
    ]
    return whose, warnings


def _need_people(kept: NDArray, who: str) -> None:
    if kept.sum() < FEWEST_PEOPLE:
        raise InputError(f"A comparison takes at least {FEWEST_PEOPLE} people, and only {kept.sum()} {who}.")


def _shared_people(
    assignments: list[Assignment], complete: NDArray, seed: int, left_out: Counter[str]
) -> tuple[list[Assignment], NDArray]:
    """Every framework is scored on the same people."""
    classed = complete & np.all([one.codes != INSUFFICIENT_CODE for one in assignments], 0)
    poorest = max(assignments, key=lambda one: (one.codes == INSUFFICIENT_CODE).sum())
    _need_people(classed, f"can be classed by every framework. Leave out {poorest.title}")
    kept = np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(classed))[:MOST_SCORED])
    left_out += {
        "a feature is missing": int((~complete).sum()),
        "a framework lacks the data to class them": int((complete & ~classed).sum()),
        f"beyond a random {MOST_SCORED:,}": int(classed.sum() - len(kept)),
    }
    return [replace(one, codes=one.codes[kept], extras={}) for one in assignments], kept


def _scores(
    assignments: list[Assignment], whole: NDArray, drawn: NDArray, null: dict[int, NDArray]
) -> Iterator[Row]:
    for index, one in enumerate(assignments):
        classes = len(np.unique(one.codes))
        for place, measure in enumerate(MEASURES):
            yield {
                "framework": one.title,
                "status": one.status,
                "classes": classes,
                "identified_percent": float(100 * (one.codes >= 0).mean()),
                "measure": measure,
                "all_people": float(whole[0, index, place]),
                **summary(drawn[:, 0, index, place]),
                "without_unidentified": summary(drawn[:, 1, index, place])["median"],
                "structureless": float(null[classes][place]) if classes in null else np.nan,
            }


def _counts(assignments: list[Assignment]) -> Iterator[Row]:
    for one in assignments:
        yield from (
            {"framework": one.title, "profile": name, "people": n} for name, n in one.counts().items()
        )


def _experiments(
    ears: Ears, x: NDArray, null: dict[int, NDArray], samples: int, size: int, seed: int
) -> dict[str, list[Row]]:
    codes = np.vstack([experiments.clusterings(x, seed), bisgaard(ears).codes])
    drawn = Scorer(x, codes, silhouette=False).bootstrap(samples, size, seed)[:, 0]
    mixture = drawn[:, experiments.SWEEP.index(experiments.COMPARED_AT), 0]
    quantised = {
        "vector quantisation (Bisgaard)": drawn[:, -1, 0],
        "vector quantisation (k-means)": drawn[:, -2, 0],
    }
    methods = [
        {"method": name, **summary(one), **statistics.t_test(one, mixture)} for name, one in quantised.items()
    ]
    methods.append({"method": "Gaussian mixture", **summary(mixture), "t": np.nan, "p": np.nan})
    sweep = [
        {
            "measure": MEASURES[place],
            "profiles": count,
            **summary(drawn[:, index, place]),
            "structureless": float(null[count][place]),
        }
        for place in (0, 3)
        for index, count in enumerate(experiments.SWEEP)
    ]
    return {"methods": methods, "sweep": sweep}


def _contributions(names: list[str], x: NDArray) -> Iterator[Row]:
    axes, shares = principal_axes(z_scores(x))
    for number, (axis, share) in enumerate(zip(axes[:COMPONENTS], shares.tolist(), strict=False), 1):
        for name, part in zip(names, (100 * axis**2).tolist(), strict=True):
            yield {
                "component": number,
                "variance_percent": 100 * share,
                "feature": name,
                "contribution_percent": part,
            }


def tsne(x: NDArray, seed: int) -> NDArray:
    """Places on a map, shaped (person, 2)."""
    manifold = require("sklearn.manifold", "analysis")
    # A random start also works for a single feature, which has no two principal components.
    mapping = manifold.TSNE(
        perplexity=min(PERPLEXITY, (len(x) - 1) / 3), init="random", random_state=seed % 2**32
    )
    with progress(label="t-SNE", total=1) as bar:
        places = mapping.fit_transform(x)
        bar.update()
    return places
