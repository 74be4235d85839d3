"""The parameters of a study's [model]."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from runner.inference.estimates import Estimate, Quantity
from runner.inference.fits.crossings import shares_at_d_prime_one
from runner.inference.fits.diagnostics import diagnose
from runner.inference.fits.model_fit import ModelFit
from runner.inference.fits.sittings_fit import Answers, SittingsFit
from runner.inference.model.parameters import ModelSettings
from runner.inference.people.false_alarms import AT_D_PRIME_ONE, CRITERION
from runner.inference.people.habits import Habits
from runner.inference.sampler.draws import Draws
from runner.inference.sampler.habit_estimates import day_change
from runner.inference.sampler.posterior import Posterior
from runner.inference.sampler.sampling import model_log_likelihood
from runner.inference.tally import Tally
from runner.plugins import is_built_in
from runner.simulation.listeners import ModelListener
from runner.study.design import Design
from runner.study.estimator import Estimator, Fit, Sitting

REDRAW_AT_GROWTH = 1.25  # of the trials; whether a side is open is judged only on drawing
LEAST_EFFECTIVE_DRAWS = 200


def habits_of(study: Design, sittings: Sequence[Sitting] = ()) -> Habits:
    """The highest level is left out: a cap changes it, and an export of the same trials does not know."""
    levels = study.levels
    floors = [
        end - float(item.study.stimulus.settings["noise_db_spl"])
        for item in sittings
        for end in (item.study.suited.quiet_db_spl if item.study.suited else ())
    ]
    return Habits(
        (levels.lowest, float(levels.values()[1])),
        levels.quantity,
        levels.sign,
        floor=(min(floors), max(floors)) if floors else None,
    )


def answers_of(sitting: Sitting) -> Answers:
    trials = [item for item in sitting.trials if not (item.trial.catch or item.excluded)]
    return Answers(trials, sitting.in_order, sitting.day)


class ModelEstimator(Estimator):
    fits_model: ClassVar[bool] = True
    fits_days: ClassVar[bool] = True

    _latest: tuple[Draws, Sitting, int] | None = None  # with the trials in them, and those when drawn

    @property
    def can_fit(self) -> bool:
        return self.study.folder is not None or all(map(is_built_in, self._settings.functions))

    @property
    def meaning(self) -> tuple[object, ...]:
        """A lab's own model is known by its predictions, whatever its file is called."""
        return (self._function if is_built_in(self._function) else "own model",)

    @property
    def _settings(self) -> ModelSettings:
        assert self.study.model_settings
        return self.study.model_settings

    @property
    def _function(self) -> str:
        return self._settings.function

    def quantities(self) -> dict[str, Quantity]:
        settings = self._settings
        return (
            {
                name: Quantity(item.unit, item.scale, item.step, nuisance=name not in settings.of_interest)
                for name, item in settings.parameters.items()
            }
            | {
                name: Quantity(item.unit, item.scale, item.step, nuisance=not item.weight)
                for name, item in settings.derived.items()
            }
            | self.detection_quantities()
        )

    def estimate(self, sittings: Sequence[Sitting]) -> Fit:
        study = self.study
        levels, highest = study.levels.values(), max(sitting.study.levels.highest for sitting in sittings)
        fitted = ModelFit(
            study.model,
            study.conditions,
            study.stimulus.settings,
            levels[: max(np.count_nonzero(levels <= highest + 1e-9), 2)],
            study.levels.unit,
            [answers_of(sitting) for sitting in sittings],
            self._habits(sittings),
        )
        change = day_change(fitted.posterior.draws)
        over = "these and other days" if change or sittings[0].other_days.long_term else "the sitting"
        return Fit(
            fitted.estimates | self._signal_detection(fitted, sittings),
            tuple(diagnose(fitted)),
            method=f"Posterior means, which describe the listener's mean over {over}.",
            day_evidence=change.evidence if change else (),
            lapse=fitted.posterior.lapse,
            habits=fitted.posterior.habits,
            dropped=fitted.dropped,
            model_fit=fitted,
        )

    def _habits(self, sittings: Sequence[Sitting]) -> Habits:
        return dataclasses.replace(
            habits_of(self.study, sittings), days=sittings[0].other_days, catches=self.catches(sittings)
        )

    def _signal_detection(self, fitted: ModelFit, sittings: Sequence[Sitting]) -> dict[str, Estimate]:
        found, name = {}, self.study.estimate_name
        for condition in (counts.condition for counts in fitted.tally):
            if (catches := self.catches(sittings, condition)) and catches.trials:
                shares = shares_at_d_prime_one(fitted.posterior, catches)
                found[name(CRITERION, condition)] = catches.criterion
                found[name(AT_D_PRIME_ONE, condition)] = fitted.level_at(condition, shares)
        return found

    def simulated_listener(self, rng: np.random.RandomState) -> ModelListener:
        return ModelListener.draw(self.study, rng)

    def estimates_so_far(self, sitting: Sitting) -> dict[str, Estimate]:
        """New answers reweigh the same draws. Fresh ones would shake a limit by a tenth of the interval."""
        counted = sitting.counted
        draws, drawn_at = self._reweighed(sitting), self._latest[2] if self._latest else 0
        if draws is None:
            fit = SittingsFit(self.study.model, [answers_of(sitting)], self._habits([sitting]))
            draws, drawn_at = fit.posterior.draws, len(counted)
        self._latest = draws, Sitting(sitting.study, counted), drawn_at
        return Posterior(self.study.model, draws).estimates

    def _reweighed(self, sitting: Sitting) -> Draws | None:
        """None if the last draws no longer stand for the posterior."""
        if self._latest is None:
            return None
        (draws, before, drawn_at), counted = self._latest, sitting.counted
        if len(counted) > REDRAW_AT_GROWTH * drawn_at or counted[: len(before.trials)] != before.trials:
            return None
        new = Tally()
        for item in counted[len(before.trials) :]:
            new.add(item.trial.condition, item.trial.level, bool(item.response.correct), time=1)
        if draws.observer:
            fit = draws.observer.log_likelihood(draws.people, list(new))
        else:
            fit = model_log_likelihood(self.study.model, new, draws.steps, draws.lapse, draws.people.yes_bias)
        weights = np.array([draws.weights, draws.open_weights]) * np.exp(fit - fit.max())
        weights /= weights.sum(axis=1, keepdims=True)
        if not np.square(weights).sum(axis=1).max() <= 1 / LEAST_EFFECTIVE_DRAWS:
            return None
        return dataclasses.replace(draws, weights=weights[0], open_weights=weights[1])
