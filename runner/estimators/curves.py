"""A threshold for each condition, from a psychometric function of its own and from any staircases."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from runner.errors import InputError
from runner.estimators.absences import WatchedEstimator
from runner.inference.direct.tracks import EXCLUDED, TrackResult
from runner.inference.estimates import Estimate, Finding, Quantity, proportion
from runner.inference.fits.curve_shape import shape_of
from runner.inference.fits.curves import Curve, fit_curve, logistic_through
from runner.inference.people.false_alarms import FALSE_ALARM_RATE
from runner.inference.sampler.habit_estimates import joint_day_evidence
from runner.inference.tally import ConditionCounts, Tally
from runner.simulation.listeners import ThresholdListener
from runner.study.estimator import Fit, Sitting
from runner.trial import describe

SHARE = Quantity(step=0.01)


class CurveEstimator(WatchedEstimator):
    fits_days: ClassVar[bool] = True

    @property
    def meaning(self) -> tuple[object, ...]:
        return (self._proportion,)

    @property
    def _proportion(self) -> float:
        return self.procedure.proportion_at_threshold(self.study)

    def quantities(self) -> dict[str, Quantity]:
        level = self.study.levels.quantity
        width = Quantity("factor" if level.scale == "log" else level.unit, level.scale, level.step)
        return {
            "threshold": level,
            "width": width,
            "proportion_correct": SHARE,
            FALSE_ALARM_RATE: SHARE,
        } | self.detection_quantities()

    def estimate(self, sittings: Sequence[Sitting]) -> Fit:
        """Only fixed levels spread far enough to tell the width, and a single level tells no curve."""
        counted = [item for sitting in sittings for item in sitting.counted]
        if any(item.response.correct is None for item in counted):
            raise InputError(
                f"The answers in '{self.study.name}' are neither right nor wrong, so they have no threshold. "
                'Give the study an estimator of its own, as estimator = "file.py:Class".'
            )
        name, fixed_levels = self.study.estimate_name, set(self.procedure.fixed_levels)
        of_runs = [self.procedure.tracks(run.study, run.trials) for run in sittings]
        tracks = [track for own in of_runs for track in own]
        untracked = set().union(*map(_untracked_conditions, sittings, of_runs))
        habits: dict[str, Estimate] = {}
        estimates, curves, findings, tally = {}, [], [], Tally()
        are_fitted = set()  # for each threshold, whether it is the curve's
        for sitting in sittings:
            tally.add_each_condition(sitting.counted, sitting.in_order, sitting.day)
        for counts in sorted(tally, key=self._place):
            condition = counts.condition
            if len(fixed_levels) == len(counts.levels) == 1:
                right, wrong = int(counts.correct[0]), int(counts.wrong[0])
                estimates[name("proportion_correct", condition)] = proportion(right, right + wrong)
                continue
            own = [item for item in tracks if item.condition == condition]
            sign, finding = self._direction(counts, has_tracks=bool(own))
            findings += [finding] if finding else []
            if sign is None:
                continue
            curves.append(curve := self._curve(counts, sittings, sign))
            is_tracked = frozenset(condition.items()) not in untracked
            found = {"threshold": self._threshold(curve, own) if is_tracked else curve.threshold}
            found |= ({"width": curve.width} if fixed_levels else {}) | curve.signal_detection
            are_fitted.add(found["threshold"].value == curve.threshold.value)
            estimates |= {name(key, condition): value for key, value in found.items()}
            habits |= {name(key, condition): value for key, value in curve.habits.items()}
        return Fit(
            estimates,
            tuple(findings),
            method=self._method(are_fitted) if curves else "",
            habits=habits,
            day_evidence=joint_day_evidence(item.posterior.draws for item in curves),
            curves=tuple(curves),
        )

    def simulated_listener(self, rng: np.random.RandomState) -> ThresholdListener:
        return ThresholdListener.draw(self.study, rng, self._proportion, set(self.procedure.fixed_levels))

    def _place(self, counts: ConditionCounts) -> int:
        conditions = self.study.conditions
        return conditions.index(counts.condition) if counts.condition in conditions else len(conditions)

    def _direction(self, counts: ConditionCounts, has_tracks: bool) -> tuple[int | None, Finding | None]:
        """None if no curve describes the answers. A staircase keeps to few levels, and to its direction."""
        levels, where = self.study.levels, describe(counts.condition)
        shape = shape_of(counts.along(levels.to_axis), self.study.task.alternatives, levels.sign)
        if shape.misfits or (shape.is_flat and not has_tracks):
            return None, Finding("misfit", f"No curve is fitted at {where}: {shape.why_no_curve}.")
        if has_tracks or shape.sign == levels.sign:
            return levels.sign, None
        way = "falls" if shape.sign < 0 else "rises"
        text = f"At {where}, performance {way} with the level, against the study's levels.easier."
        return shape.sign, Finding("falling" if shape.sign < 0 else "rising", text)

    def _curve(self, counts: ConditionCounts, sittings: Sequence[Sitting], sign: int) -> Curve:
        study, alternatives = self.study, self.study.task.alternatives
        lowest = min(sitting.study.levels.lowest for sitting in sittings)
        highest = max(sitting.study.highest_level(counts.condition) for sitting in sittings)
        function = logistic_through(self._proportion, alternatives, sign)
        days, catches = sittings[0].other_days, self.catches(sittings, counts.condition)
        if len({sitting.day for sitting in sittings}) > 1:  # even if this condition had only one of them
            days = replace(days, long_term=True)
        span, scale = (lowest, highest), study.levels.quantity
        return fit_curve(
            counts,
            alternatives,
            span,
            function,
            scale,
            sign=sign,
            days=days,
            catches=catches,
            shows_width=self.procedure.shows_width,
        )

    def _threshold(self, curve: Curve, tracks: list[TrackResult]) -> Estimate:
        """The mean of the tracks' thresholds. Reversals are not independent, so the curve gives the interval.

        That interval spans the curve's own, and the same about this mean. A logistic puts the threshold a
        little low if the true curve has a long foot, as when d' grows with the level; reversals lie high.

        It is the curve's, which may be a bound, if a track ended without a threshold: the others would be
        the lucky ones. So it is without any ended track, and after false alarms, which pull reversals down.
        """
        ended = [track for track in tracks if track.stop_reason not in (None, EXCLUDED)]
        found, fitted = [track.threshold for track in ended if track.threshold is not None], curve.threshold
        if not found or len(found) < len(ended):
            return fitted
        if (catches := curve.posterior.draws.catches) and catches.alarms:
            return fitted
        value = self.study.levels.mean(found)
        if fitted.is_bound:  # its value is no middle to measure from
            return Estimate(value, min(fitted.low, value), max(fitted.high, value))
        scale = self.study.levels.quantity
        mean, middle, *ends = scale.to_axis([value, fitted.value, fitted.low, fitted.high])
        low, high = scale.from_axis(np.add(ends, mean - middle)).tolist()
        return Estimate(value, min(fitted.low, low), max(fitted.high, high))

    def _method(self, are_fitted: set[bool]) -> str:
        levels = self.study.levels
        source = "from a fitted logistic"
        if False in are_fitted:
            mean = "geometric mean" if levels.scale == "log" else "mean"
            source = (
                f"the {mean} of the measured reversals. Intervals come from a logistic fitted to all trials"
            )
            if True in are_fitted:
                source += ", as does a threshold that the tracks could not give"
        elif self.procedure.fixed_levels:
            source += ". A width spans 5 % to 95 % of its rise"
        answer = "correct" if self.study.task.alternatives > 1 or self.study.speech else "heard"
        answer += " beyond the false alarms" if self.study.task.catch_probability else ""
        return f"Thresholds are in {levels.unit}, for {100 * self._proportion:.1f} % {answer}: {source}."


def _untracked_conditions(run: Sitting, tracks: Sequence[TrackResult]) -> set[frozenset]:
    """Those with trials of no track, or of another staircase's. A mean of reversals would leave them out."""
    known = {track.track for track in tracks if track.stop_reason != EXCLUDED}
    known |= {
        item.trial.track
        for item in run.trials
        if item.trial.track and not item.trial.counted and not item.trial.catch  # it was given up on purpose
    }
    return {frozenset(item.trial.condition.items()) for item in run.counted if item.trial.track not in known}
