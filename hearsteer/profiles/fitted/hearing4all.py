"""The pipeline of Saak et al. (2022): impute, choose a Gaussian mixture, and learn its profiles."""

import functools
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from hearsteer.audiograms.collection import Ears
from hearsteer.parallel import parallel_map
from hearsteer.profiles.assignment import Assignment
from hearsteer.profiles.choices import Choices
from hearsteer.profiles.fitted import features, forests
from hearsteer.profiles.fitted.hearing4all_model import (
    CONFIDENT_ABOVE,
    Hearing4allModel,
    enough_features,
    load_model,
)
from hearsteer.profiles.fitted.mixtures import FORMS, Mixture, fit_mixtures, variance_floors
from hearsteer.profiles.fitted.unheard import with_likely_thresholds
from hearsteer.profiles.rule_based.bounds import PossibleEars
from runner.errors import InputError, require

MOST_PROFILES, PEOPLE_PER_PROFILE, FEWEST_PEOPLE = 30, 5, 30
SUBSAMPLE_SHARE, BEST_POOLED, TEST_SHARE = 0.9, 3, 0.25


@dataclass(frozen=True)
class Effort:
    subsamples: int
    imputations: int
    rounds: int  # of the chained equations
    trees: int
    tuned: bool
    most_people: int  # a larger cohort is sampled


EFFORTS = {"quick": Effort(10, 2, 2, 50, False, 1500), "paper": Effort(1000, 20, 20, 500, True, 10_000)}


def hearing4all(ends: PossibleEars, choices: Choices) -> Assignment:
    if model := choices.model:
        model = model if isinstance(model, Hearing4allModel) else load_model(model)
        model.check_features(ends.ears)
        return ends.assign(model.assign)
    assignment, model = fit_pipeline(ends.ears, choices, classifier=bool(choices.save))
    if choices.save:
        model.save(choices.save)
    if assignment.unheard is not None and assignment.unheard.any():  # these were fitted below the upper end
        codes = np.where(assignment.unheard, model.assign(ends.ears).codes, assignment.codes)
        assignment = replace(assignment, codes=codes)
    return ends.assign(model.assign, assignment)


def fit_pipeline(ears: Ears, choices: Choices, classifier: bool) -> tuple[Assignment, Hearing4allModel]:
    require("sklearn.ensemble", "analysis")
    likely = replace(ears, audiograms=with_likely_thresholds(ears.audiograms))
    effort, rng = EFFORTS[choices.effort], np.random.default_rng(choices.seed)
    usual = [*features.DERIVED, "age", *features.suprathreshold_columns(ears)]
    names, raw = features.feature_matrix(
        likely, choices.fit_features or features.available(likely, usual) or ["air_pta4"]
    )
    rows = np.flatnonzero(enough_features(raw))
    if len(rows) < (needed := max(FEWEST_PEOPLE, PEOPLE_PER_PROFILE * (choices.profiles or 0))):
        raise InputError(
            f"Fitting Hearing4all profiles takes at least {needed} people, and there are {len(rows)}. "
            "Apply a saved model with --model, or choose --framework rules."
        )
    if choices.profiles is not None and not 2 <= choices.profiles <= MOST_PROFILES:
        raise InputError(f"The number of profiles must be from 2 to {MOST_PROFILES}.")
    rows = np.sort(rng.permutation(rows)[: effort.most_people])
    lowest, spans = np.nanmin(raw, 0), np.nanmax(raw, 0) - np.nanmin(raw, 0)
    if not spans.all():
        raise InputError(f"The feature '{names[spans.argmin()]}' is the same for everybody.")
    scaled = (raw - lowest) / spans
    x = scaled[rows]
    floors = variance_floors(x)

    most = min(MOST_PROFILES, len(x) // PEOPLE_PER_PROFILE)
    counts = [choices.profiles] if choices.profiles else range(2, most + 1)
    task = functools.partial(_best_of_subsample, x, counts, floors, effort)
    winners = list(
        parallel_map(task, rng.spawn(effort.subsamples), label="Subsamples", scheduler=choices.scheduler)
    )
    form = Counter(form for _, form in winners).most_common(1)[0][0]
    count, votes = _mode(Counter(count for count, _ in winners))
    filled, mixture = _agreed_fit(x, count, form, floors, effort, rng)

    order = np.argsort(mixture.means[:, 0], kind="stable")
    posterior = mixture.posterior(filled)[order]
    chosen = "as asked" if choices.profiles else f"in {votes} of {effort.subsamples} subsamples"
    remarks = [
        f"{len(order)} profiles ({chosen}; form {form}, effort '{choices.effort}'), "
        f"fitted to {len(x):,} ears and numbered by {names[0]}. Features: {', '.join(names)}."
    ]
    model = Hearing4allModel(
        format="hearsteer hearing4all model",
        version=1,
        features=names,
        lowest=lowest.tolist(),
        spans=spans.tolist(),
        weights=mixture.weights[order].tolist(),
        means=mixture.means[order].tolist(),
        variances=mixture.variances[order].tolist(),
        remarks=remarks,
    )
    codes, probability = model.classify(scaled)
    codes[rows], probability[rows] = posterior.argmax(0), posterior.max(0)
    if classifier:
        sure = posterior.max(0) > CONFIDENT_ABOVE
        model = _with_classifier(model, filled[sure], codes[rows][sure], effort, rng, choices.scheduler)
    return model.assignment(ears, scaled, codes, probability), model


def _mode(votes: Counter) -> tuple:
    """The larger wins a tie."""
    return max(votes.items(), key=lambda item: item[::-1])


def imputations(x: NDArray, effort: Effort, rng: np.random.Generator) -> list[NDArray]:
    """Chained equations with random forests. Complete data are returned once."""
    if np.isfinite(x).all():
        return [x]
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    filled = []
    for seed in rng.integers(2**31, size=effort.imputations).tolist():
        forest = RandomForestRegressor(10, min_samples_leaf=5, random_state=seed)
        imputer = IterativeImputer(
            forest, max_iter=effort.rounds, skip_complete=True, keep_empty_features=True, random_state=seed
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the rounds are fixed
            filled.append(imputer.fit_transform(x))
    return filled


def _best_of_subsample(
    x: NDArray, counts: Sequence[int], floors: NDArray, effort: Effort, rng: np.random.Generator
) -> tuple[int, str]:
    pooled = Counter[tuple[int, str]]()
    for filled in imputations(rng.permutation(x)[: round(SUBSAMPLE_SHARE * len(x))], effort, rng):
        fits = sorted(fit_mixtures(filled, counts, FORMS, floors), key=lambda fit: -fit[2])
        pooled.update((len(mixture.weights), form) for form, mixture, _ in fits[:BEST_POOLED])
    return max(pooled, key=lambda model: (pooled[model], model[0]))  # then the better BIC, which came first


def _agreed_fit(
    x: NDArray, count: int, form: str, floors: NDArray, effort: Effort, rng: np.random.Generator
) -> tuple[NDArray, Mixture]:
    """The imputation whose profiles agree best with those of the others, and its mixture."""
    from sklearn.metrics import adjusted_rand_score

    fits = [(one, next(fit_mixtures(one, [count], [form], floors))[1]) for one in imputations(x, effort, rng)]
    groups = [mixture.posterior(filled).argmax(0) for filled, mixture in fits]
    return fits[int(np.argmax([sum(adjusted_rand_score(one, other) for other in groups) for one in groups]))]


def _with_classifier(
    model: Hearing4allModel,
    x: NDArray,
    labels: NDArray,
    effort: Effort,
    rng: np.random.Generator,
    scheduler: str | None,
) -> Hearing4allModel:
    from sklearn.metrics import cohen_kappa_score, precision_recall_fscore_support

    test = np.zeros(len(x), bool)
    for profile in np.unique(labels):
        members = rng.permutation(np.flatnonzero(labels == profile))
        test[members[: round(TEST_SHARE * len(members))]] = True
    if len(np.unique(labels[test])) < 2:
        raise InputError(
            "Too few people belong clearly to a profile for new ones to be classed. Fit fewer profiles."
        )
    settings = forests.Settings(effort.trees, seed=int(rng.integers(2**31)))
    if effort.tuned:
        tuned = forests.tuned_features(x[~test], labels[~test], settings, scheduler)
        settings = replace(settings, features_per_split=tuned)
    predicted = forests.held_out_profiles(x, labels, settings, test)
    precision, sensitivity, *_ = precision_recall_fscore_support(
        labels[test], predicted, average="macro", zero_division=0
    )
    remark = (
        f"The classifier for new people, on {test.sum()} held-out ears: precision {precision:.2f}, "
        f"sensitivity {sensitivity:.2f}, kappa {cohen_kappa_score(labels[test], predicted):.2f}."
    )
    classifier = forests.train(x, labels, settings, scheduler)
    return msgspec.structs.replace(model, classifier=classifier, remarks=[*model.remarks, remark])
