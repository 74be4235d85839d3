"""Leaves out the stretches in which a listener did not listen, for an estimator that has no model."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from runner.inference.estimates import Finding
from runner.inference.people.attention import absence_finding
from runner.inference.tally import times_of
from runner.study.estimator import Estimator, Fit, Sitting
from runner.study.procedure import ProcedureSettings
from runner.trial import AnsweredTrial


class WatchedEstimator(Estimator):
    def fit(self, sittings: Sequence[Sitting]) -> Fit:
        """Without the stretches in which the listener did not listen, as if those were excluded."""
        if len(sittings) > 1 and not self.pools_trials:  # each comes here by itself
            return super().fit(sittings)
        heeded, findings, dropped = _without_absences(sittings, self.procedure)
        found = super().fit(heeded)
        return replace(found, findings=(*findings, *found.findings), dropped=dropped)


def left_out(item: AnsweredTrial) -> AnsweredTrial:
    uncounted = msgspec.structs.replace(item.trial, counted=False)
    return msgspec.structs.replace(item, trial=uncounted, excluded=True)


def _without_absences(
    sittings: Sequence[Sitting], procedure: ProcedureSettings
) -> tuple[list[Sitting], list[Finding], frozenset[int]]:
    """With those trials excluded; what to say of that; and their numbers, which count on over sittings."""
    heeded, findings, dropped, before = [], [], set(), 0
    for run, sitting in enumerate(sittings, 1):
        trials = list(sitting.trials)
        numbers = [item.trial.number or at for at, item in enumerate(trials, 1)]
        for places in _stretches(sitting, procedure):
            findings.append(
                absence_finding(numbers[places[0]], numbers[places[-1]], run if sittings[1:] else None)
            )
            dropped |= {before + numbers[at] for at in places if trials[at].trial.counted}
            for at in places:
                trials[at] = left_out(trials[at])
        heeded.append(replace(sitting, trials=trials))
        before += max(numbers, default=0)
    return heeded, findings, frozenset(dropped)


def _stretches(sitting: Sitting, procedure: ProcedureSettings) -> list[range]:
    """Places among all of its trials, so a stretch holds its catch trials too."""
    scored = {at: item for at, item in enumerate(sitting.trials) if not (item.trial.catch or item.excluded)}
    if not np.isfinite(times_of(list(scored.values()), sitting.in_order)).any():
        return []
    watch, places = procedure.watch(sitting.study), list(scored)
    for item in scored.values():
        watch.add(item)
    return [range(places[item[0]], places[item[-1]] + 1) for item in watch.stretches]
