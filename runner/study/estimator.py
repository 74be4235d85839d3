"""The protocol of an estimator, which says what a study's answers mean."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Protocol

import numpy as np

from runner.audiogram import Audiogram
from runner.errors import InputError
from runner.inference.direct.confusions import Confusions
from runner.inference.direct.tracks import TrackResult
from runner.inference.estimates import (
    UNRELIABLE,
    Estimate,
    Finding,
    Quantity,
    mean_estimate,
    quantity_named,
)
from runner.inference.fits.curves import Curve
from runner.inference.fits.model_fit import ModelFit
from runner.inference.people.days import BETWEEN_DAYS, USUAL_DAYS, Days, change_between, usual_spread
from runner.inference.people.false_alarms import FALSE_ALARM_RATE, Catches, detection_quantities
from runner.inference.sampler.habit_estimates import habit_quantities
from runner.plugins import explaining_errors
from runner.study.design import Design
from runner.study.procedure import ProcedureSettings
from runner.trial import AnsweredTrial, Condition, Response, Trial


@dataclass(frozen=True)
class Sitting:
    """One listener's answers in one run.

    Attributes
    ----------
    study : Study
        As it ran, with its levels cut to any cap.
    trials : list of AnsweredTrial
        All that were not void, counted or not.
    in_order : bool
        False if a table gave only counts, which say nothing of the course of a run.
    day : int
        The same for sittings of one day, and 0 if it is not known.

    Examples
    --------
    >>> study = hearsteer.load_study("gap-detection")
    >>> study.estimator.fit([hearsteer.Sitting(study, [])]).estimates
    {}
    """

    study: Design
    trials: Sequence[AnsweredTrial]
    in_order: bool = True
    day: int = 0
    other_days: Days = USUAL_DAYS  # what is expected of them

    @property
    def counted(self) -> list[AnsweredTrial]:
        """The trials that enter the estimates."""
        return [item for item in self.trials if item.trial.counted]


@dataclass(frozen=True)
class Fit:
    """What an estimator makes of the answers. A report draws whichever of the details it finds.

    Attributes
    ----------
    estimates : dict of str to Estimate
    findings : tuple of Finding
    trials : int
        How many counted.
    method : str
        A sentence that says what the estimates are.
    habits : dict of str to Estimate
        Such as the listener's drift, slope and departures from the model, which the estimates allow for.

    Examples
    --------
    >>> hearsteer.Fit({"mean": hearsteer.Estimate(3.0, 2.5, 3.5)}).is_reliable
    True
    """

    estimates: dict[str, Estimate] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    trials: int = 0
    method: str = ""
    lapse: Estimate | None = None  # where there is one lapse rate
    habits: dict[str, Estimate] = field(default_factory=dict)
    dropped: frozenset[int] = frozenset()  # the numbers of counted trials on which no estimate rests
    averaged: dict[str, list[int]] = field(default_factory=dict)  # the runs in each mean, if it is one
    day_evidence: tuple[float, ...] = ()  # the log likelihood of each size of change between days
    tracks: tuple[TrackResult, ...] = ()
    audiogram: Audiogram | None = None
    curves: tuple[Curve, ...] = ()
    model_fit: ModelFit | None = None
    confusions: tuple[Confusions, ...] = ()
    srts_db_spl: tuple[tuple[Condition, Estimate], ...] = ()  # that a speech prediction may rest on

    @property
    def is_reliable(self) -> bool:
        """An unreliable run is listed, and enters no mean."""
        return all(finding.kind != UNRELIABLE for finding in self.findings)


class SimulatedListener(Protocol):
    """Takes a study in `demo` and `simulate`.

    Examples
    --------
    >>> listener = hearsteer.load_study("gap-detection").simulated_listener(seed=1)
    >>> list(listener.truth)
    ['threshold']
    """

    rng: np.random.RandomState

    @property
    def truth(self) -> dict[str, float]:
        """The values that the estimates should find, by their names."""

    def respond(self, trial: Trial) -> Response:
        """Answer a trial. All chance comes from `rng`."""


class Estimator(ABC):
    """Says what a study's answers mean. The booth, the console and every analysis ask it.

    A lab's own is a subclass with `quantities` and `estimate`, named in the study as
    ``estimator = "file.py:Class"``.

    Attributes
    ----------
    study : Study
    pools_trials : bool
        Whether `estimate` takes several runs at once. Otherwise the runs' estimates are averaged.

    Examples
    --------
    >>> class MeanAnswer(hearsteer.Estimator):
    ...     def quantities(self):
    ...         return {"mean": hearsteer.Quantity("categories")}
    ...
    ...     def estimate(self, sittings):
    ...         answers = [item.response.answer for run in sittings for item in run.counted]
    ...         mean = sum(answers) / len(answers)
    ...         return hearsteer.Fit({"mean": hearsteer.Estimate(mean, min(answers), max(answers))})
    """

    pools_trials: ClassVar[bool] = True
    fits_model: ClassVar[bool] = False  # whether a fit has a `model_fit`
    gives_audiogram: ClassVar[bool] = False
    uses_bone_conduction: ClassVar[bool] = False  # then an air-bone gap that a later part finds counts too
    drops_trials: ClassVar[bool] = False  # whether a fit can have `dropped` ones
    fits_days: ClassVar[bool] = False  # whether `estimate` itself allows for change between days

    def __init__(self, study: Design, procedure: ProcedureSettings) -> None:
        self.study, self.procedure = study, procedure

    @abstractmethod
    def quantities(self) -> dict[str, Quantity]:
        """What it estimates, by name."""

    @abstractmethod
    def estimate(self, sittings: Sequence[Sitting]) -> Fit:
        """The estimates and findings. There is at least one counted trial."""

    def simulated_listener(self, rng: np.random.RandomState) -> SimulatedListener:
        """One who is drawn at random."""
        raise InputError(
            f"'{self.study.name}' cannot be simulated, since its estimator has no `simulated_listener`."
        )

    @property
    def can_fit(self) -> bool:
        """False if that takes a lab's own code, and the study came out of a log."""
        return True

    @property
    def meaning(self) -> tuple[object, ...]:
        """What two studies must share, beside their task and stimulus, for their estimates to compare."""
        return ()

    def quantity(self, name: str) -> Quantity:
        """That of the estimate with this name."""
        levels = self.study.levels.quantity
        if name.startswith("threshold_at_"):
            return levels
        if name.startswith(f"{BETWEEN_DAYS} of "):
            return habit_quantities(self.quantity(name.partition(" of ")[2]))[BETWEEN_DAYS]
        return quantity_named(name, habit_quantities(levels) | self.quantities())

    def detection_quantities(self) -> dict[str, Quantity]:
        """Those that catch trials add."""
        return detection_quantities(self.study.levels.quantity) if self.study.task.catch_probability else {}

    def catches(self, sittings: Sequence[Sitting], condition: Condition | None = None) -> Catches | None:
        """In one condition or in all. None if the answers are no yes or no."""
        if self.study.task.alternatives > 1 or self.study.speech:
            return None
        trials = (item for sitting in sittings for item in sitting.trials)
        return Catches.among(item for item in trials if condition in (None, item.trial.condition))

    def has_something_to_fit(self, sitting: Sitting) -> bool:
        """Whether `estimate` is worth calling."""
        return any(item.trial.counted for item in sitting.trials)

    def fit(self, sittings: Sequence[Sitting]) -> Fit:
        """Fit one listener's trials, of one run or of several."""
        if len(sittings) > 1 and not self.pools_trials:
            fits = [self.fit([replace(sitting, other_days=USUAL_DAYS)]) for sitting in sittings]
            return self.mean(fits, self.quantities(), sittings)
        counted = sum(len(sitting.counted) for sitting in sittings)
        with explaining_errors(self.study.own_estimator or ""):
            found = self.estimate(sittings) if any(map(self.has_something_to_fit, sittings)) else Fit()
        if len(sittings) == 1:
            found = replace(found, tracks=self.procedure.tracks(sittings[0].study, sittings[0].trials))
        # A lab's own estimator may give NumPy's numbers, which could not be logged.
        estimates = {
            name: Estimate(float(item.value), float(item.low), float(item.high))
            for name, item in found.estimates.items()
        }
        catches = Catches.among(item for sitting in sittings for item in sitting.trials)
        estimates |= {FALSE_ALARM_RATE: catches.rate} if counted and catches.trials else {}
        found = replace(found, estimates=estimates, trials=counted - len(found.dropped))
        if self.fits_days or not sittings:
            return found
        each = [(sittings[0].day, found.estimates)]
        if len({sitting.day for sitting in sittings}) > 1:
            each = [(run.day, self.fit([replace(run, other_days=USUAL_DAYS)]).estimates) for run in sittings]
        return self._across_days(found, each, self.quantities(), sittings[0].other_days)

    def mean(
        self, fits: Sequence[Fit], quantities: Mapping[str, Quantity], sittings: Sequence[Sitting] = ()
    ) -> Fit:
        """The mean of those sittings' estimates. Unreliable ones are left out, unless all are."""
        used = [index for index, fit in enumerate(fits) if fit.is_reliable] or list(range(len(fits)))
        averaged: dict[str, list[int]] = {}
        for index in used:
            for name in fits[index].estimates:
                averaged.setdefault(name, []).append(index)
        estimates = {
            name: mean_estimate(
                [fits[index].estimates[name] for index in runs], quantity_named(name, quantities)
            )
            for name, runs in averaged.items()
        }
        findings = dict.fromkeys(finding for index in used for finding in fits[index].findings)
        found = Fit(estimates, tuple(findings), sum(fits[index].trials for index in used), averaged=averaged)
        if not sittings:
            return found
        each = [(sittings[index].day, fits[index].estimates) for index in used]
        return self._across_days(found, each, quantities, sittings[0].other_days)

    def _across_days(
        self,
        fit: Fit,
        each: Sequence[tuple[int, dict[str, Estimate]]],
        known: Mapping[str, Quantity],
        days: Days,
    ) -> Fit:
        """Widen the intervals by the change that the single sittings show. Each comes with its day."""
        runs = {name: [(day, own[name]) for day, own in each if name in own] for name in fit.estimates}
        runs = {name: found for name, found in runs.items() if found and name != FALSE_ALARM_RATE}
        if len({day for day, _ in each}) < 2 and not days.long_term:
            return fit
        quantities = {name: quantity_named(name, known) for name in runs}
        change, estimates, habits = (
            change_between(runs, quantities, days),
            dict(fit.estimates),
            dict(fit.habits),
        )
        usual = self.quantity(BETWEEN_DAYS).unit, usual_spread(self.study.levels.quantity)
        for name, quantity in quantities.items():
            spread, per_day = usual_spread(quantity), Counter(day for day, _ in runs[name]).values()
            estimates[name] = change.widened(
                estimates[name], spread * math.hypot(*per_day) / sum(per_day), quantity
            )
            is_level = (habit_quantities(quantity)[BETWEEN_DAYS].unit, spread) == usual
            habits[BETWEEN_DAYS if is_level else f"{BETWEEN_DAYS} of {name}"] = change.sd(spread, quantity)
        return replace(fit, estimates=estimates, habits=habits, day_evidence=change.evidence)

    def estimates_so_far(self, sitting: Sitting) -> dict[str, Estimate]:
        """For the console, which asks after each trial. An estimator may take a short cut here."""
        return self.fit([sitting]).estimates
