"""Plomp's attenuation A and distortion D of each ear, from sentences at several noise levels."""

import functools
import math
from collections.abc import Sequence
from typing import ClassVar, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from runner.estimators.absences import WatchedEstimator
from runner.estimators.crossed_speech import crossed_ears, side_of
from runner.inference.estimates import NEEDS_MASKING, Estimate, Finding, Quantity
from runner.inference.fits.words import fit_words, word_probability
from runner.inference.model.parameters import Parameter
from runner.inference.plomp_curve import plomp_db_spl
from runner.inference.sampler.posterior import Posterior
from runner.procedures.plomp import SteeredPlomp, conditions_by_ear, ear_of
from runner.procedures.sentences import FEWEST_SENTENCES, noise_db_spl
from runner.simulation.sentence_listener import NORMAL_DB, SentenceListener
from runner.study.estimator import Fit, Sitting
from runner.trial import AnsweredTrial, Condition

Level = TypeVar("Level", float, NDArray)

# The curve's flat part, its rising part, and the slope of the words' psychometric function.
QUIET_DB_SPL = Parameter(first=15, last=70, points=23)
SNR_DB = Parameter(first=-20, last=12, points=33)
SLOPE_PER_DB = Parameter(first=0.05, last=0.23, points=5, scale="log", limits=(0.05, 0.23), nuisance=True)
PARAMETERS = {"quiet_db_spl": QUIET_DB_SPL, "snr_db": SNR_DB, "slope_per_db": SLOPE_PER_DB}
DRAWS = 2000
IN_QUIET = "srt_in_quiet_db_spl"
UNITS = {
    "attenuation_db": "dB",
    "distortion_db": "dB",
    "srt_in_loud_noise_db_snr": "dB SNR",
    IN_QUIET: "dB SPL",
}


class PlompEstimator(WatchedEstimator):
    pools_trials: ClassVar[bool] = False

    @property
    def _settings(self) -> SteeredPlomp:
        return cast(SteeredPlomp, self.procedure)

    @property
    def meaning(self) -> tuple[object, ...]:
        return self.procedure.kind, self._settings.norms(self.study), self._settings.exponent(self.study)

    def quantities(self) -> dict[str, Quantity]:
        return {name: Quantity(UNITS[name], step=self.study.levels.step) for name in self._losses(0.0, 0.0)}

    def estimate(self, sittings: Sequence[Sitting]) -> Fit:
        (sitting,) = sittings
        estimates: dict[str, Estimate] = {}
        srts: list[tuple[Condition, Estimate]] = []
        for ear, conditions in conditions_by_ear(self.study).items():
            if not (sentences := [item for item in sitting.counted if ear_of(item.trial.condition) == ear]):
                continue
            posterior = self._fit(sentences)
            losses = [
                posterior.derived(functools.partial(self._reported, name), DRAWS)
                for name in self.quantities()
            ]
            ends = [self._srt(posterior, item) for item in (conditions[0], conditions[-1])]
            if self._never_reached(posterior, sentences):
                losses, ends = self._bounds(losses, ends, sentences, conditions)
            estimates |= dict(zip(self._names(ear), losses, strict=True))
            if len(sentences) >= FEWEST_SENTENCES:
                srts += zip((conditions[0], conditions[-1]), ends, strict=True)
        crossed = crossed_ears(sitting.study, srts)
        findings = tuple(
            Finding(NEEDS_MASKING, text, tuple(self._names(ear)))
            for ear, conditions in conditions_by_ear(self.study).items()
            if (text := crossed.get(side_of(self.study, conditions[0]))) and self._names(ear)[0] in estimates
        )
        usable = tuple(srt for srt in srts if side_of(self.study, srt[0]) not in crossed)
        return Fit(estimates, findings, srts_db_spl=usable)

    def _never_reached(self, posterior: Posterior, sentences: Sequence[AnsweredTrial]) -> bool:
        """Whether each sentence lay below its SRT. Then the few right words may be guesses."""
        steps, power = posterior.mean_steps, self._settings.exponent(self.study)
        noises = np.array([noise_db_spl(self.study, item.trial.condition) for item in sentences])
        srts = plomp_db_spl(QUIET_DB_SPL.value(steps[0]), noises + SNR_DB.value(steps[1]), power)
        return bool((srts > [item.trial.level for item in sentences]).all())

    def _bounds(
        self,
        losses: list[Estimate],
        ends: list[Estimate],
        sentences: Sequence[AnsweredTrial],
        conditions: list[Condition],
    ) -> tuple[list[Estimate], list[Estimate]]:
        """An SRT lies above what was played in that noise or a softer one. A and D cannot be told apart."""

        def above(found: Estimate, noise: float) -> Estimate:
            played = (item.trial for item in sentences)
            levels = [item.level for item in played if noise_db_spl(self.study, item.condition) <= noise]
            if not levels:
                return Estimate(found.value, -math.inf, math.inf)
            return Estimate(max(levels), min(found.low, max(levels)), math.inf)

        noises = noise_db_spl(self.study, conditions[0]), noise_db_spl(self.study, conditions[-1])
        unknown = [Estimate(item.value, -math.inf, math.inf) for item in losses[:-1]]
        return [*unknown, above(losses[-1], -math.inf)], list(map(above, ends, noises))

    def simulated_listener(self, rng: np.random.RandomState) -> SentenceListener:
        quiet_db_spl, snr_db = self._settings.norms(self.study)
        normal = quiet_db_spl or NORMAL_DB[0], NORMAL_DB[1] if snr_db is None else snr_db
        listener = SentenceListener.draw(self.study, rng, normal, self._settings.exponent(self.study))
        for ear in conditions_by_ear(self.study):
            losses = self._losses(listener.quiet_db_spl, listener.snr_db)
            listener.truth.update(zip(self._names(ear), losses.values(), strict=True))
        return listener

    def _names(self, ear: str) -> list[str]:
        whose = f" (ear {ear})" if len(conditions_by_ear(self.study)) > 1 else ""
        return [name + whose for name in self.quantities()]

    def _losses(self, quiet_db_spl: Level, snr_db: Level) -> dict[str, Level]:
        """What the norms allow to be said. The SRT in quiet comes last."""
        normal_quiet_db_spl, normal_snr_db = self._settings.norms(self.study)
        if normal_snr_db is None:
            return {"srt_in_loud_noise_db_snr": snr_db, IN_QUIET: quiet_db_spl}
        distortion_db = snr_db - normal_snr_db
        found = {"distortion_db": distortion_db, IN_QUIET: quiet_db_spl}
        if normal_quiet_db_spl is None:
            return found
        return {"attenuation_db": quiet_db_spl - normal_quiet_db_spl - distortion_db} | found

    def _reported(self, name: str, steps: NDArray) -> NDArray:
        return self._losses(QUIET_DB_SPL.value(steps[0]), SNR_DB.value(steps[1]))[name]

    def _srt(self, posterior: Posterior, condition: Condition) -> Estimate:
        noise, power = noise_db_spl(self.study, condition), self._settings.exponent(self.study)
        return posterior.derived(
            lambda steps: plomp_db_spl(QUIET_DB_SPL.value(steps[0]), noise + SNR_DB.value(steps[1]), power),
            DRAWS,
        )

    def _fit(self, sentences: Sequence[AnsweredTrial]) -> Posterior:
        power = self._settings.exponent(self.study)

        def words(
            *, level: NDArray, noise: float, quiet_db_spl: NDArray, snr_db: NDArray, slope_per_db: NDArray
        ) -> NDArray:
            return word_probability(level - plomp_db_spl(quiet_db_spl, noise + snr_db, power), slope_per_db)

        return fit_words(sentences, words, PARAMETERS, lambda item: {"noise": noise_db_spl(self.study, item)})
