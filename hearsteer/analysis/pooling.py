"""One listener's logged runs of a study, taken together."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from hearsteer.analysis.gathered import LoggedRun, in_terms_of
from runner.inference.estimates import Quantity
from runner.inference.people.days import USUAL_DAYS, Days
from runner.log.versions import Version
from runner.study.estimator import Fit
from runner.study.study import Study

MOST_RETESTS = 20  # more would hardly move the prior, and each takes a fit
LEAST_REFINEMENT = 0.1  # of the prior's probabilities, to be worth another fit

DayEvidence = tuple[float, ...]  # as in a Fit, and empty for a listener with one day


def refined_days(others: Iterable[DayEvidence]) -> Days:
    """From the other listeners, in the order of their names."""
    evidence = list(itertools.islice(filter(None, others), MOST_RETESTS))
    days = USUAL_DAYS.refined(evidence) if evidence else USUAL_DAYS
    return days if math.dist(days.probabilities, USUAL_DAYS.probabilities) > LEAST_REFINEMENT else USUAL_DAYS


def pooled_fit(runs: Sequence[LoggedRun], own: Study | None = None, days: Days = USUAL_DAYS) -> Fit:
    """One fit to all their trials where the estimator can make it, and otherwise the mean of their own.

    `own` is the study with a lab's own code.
    """
    log, part = runs[0]
    study = own or log.studies[part]
    sittings = [replace(log.sitting(part), other_days=days) for log, part in runs]
    if study.estimator.can_fit and study.estimator.pools_trials:
        return study.estimator.fit([in_terms_of(study, sitting) for sitting in sittings])
    return study.estimator.mean(
        [log.fit(part, own) for log, part in runs], quantities_of(runs, own), sittings
    )


def quantities_of(runs: Sequence[LoggedRun], own: Study | None = None) -> dict[str, Quantity]:
    """The estimator's, and those in the logs, which hold a lab's own without its code."""
    found: dict[str, Quantity] = {}
    for log, part in runs:
        found |= log.logged_results[part].quantities if part in log.logged_results else {}
        found |= (own or log.studies[part]).estimator.quantities()
    return found


def doubts_about_edits(runs: Iterable[LoggedRun]) -> list[str]:
    """A warning for each of a lab's own files that does not make the same sound in all runs of a study."""
    seen: defaultdict[str, list[Version]] = defaultdict(list)
    edited = set()
    for log, part in runs:
        version, known = Version.in_log(log, part), seen[log.studies[part].stimulus.function]
        edits = [version.edited_since(other) for other in known]
        edited |= {name for edit in edits for subject, name in edit.items() if subject != "model"}
        if not any(version.matches(other) for other in known):
            known.append(version)
    return [
        f"'{name}' was edited between these runs. Pool them only if that cannot matter."
        for name in sorted(edited)
    ]
