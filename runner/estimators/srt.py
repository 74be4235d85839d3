"""The speech reception threshold (SRT) of each condition: the level at which half the words are right."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from runner.estimators.absences import WatchedEstimator
from runner.estimators.crossed_speech import crossed_ears, side_of
from runner.inference.estimates import NEEDS_MASKING, Estimate, Finding, Quantity
from runner.inference.fits.words import fit_words, word_probability
from runner.inference.model.parameters import Parameter
from runner.procedures.sentences import FEWEST_SENTENCES, noise_db_spl
from runner.simulation.sentence_listener import SentenceListener
from runner.study.estimator import Fit, Sitting
from runner.trial import AnsweredTrial

# An adaptive track says little of the slope, so its prior sets the interval's width. It is log-logistic:
# nine in ten listeners lie between 0.05 and 0.25 per dB.
USUAL_SLOPE_PER_DB, SLOPE_SPREAD = 0.11, 0.28
SLOPE_RANK = Parameter(first=0.01, last=0.98, points=25, limits=(0.01, 0.98), nuisance=True)
SRT_POINTS = 61


class SrtEstimator(WatchedEstimator):
    pools_trials: ClassVar[bool] = False

    @property
    def meaning(self) -> tuple[object, ...]:
        return (self.procedure.kind,)

    def quantities(self) -> dict[str, Quantity]:
        step = self.study.levels.step
        return {"srt_db_spl": Quantity("dB SPL", step=step), "srt_db_snr": Quantity("dB SNR", step=step)}

    def estimate(self, sittings: Sequence[Sitting]) -> Fit:
        (sitting,) = sittings
        study, estimates, srts = self.study, {}, []
        for condition in study.conditions:
            if not (track := [item for item in sitting.counted if item.trial.condition == condition]):
                continue
            srt = estimates[study.estimate_name("srt_db_spl", condition)] = _srt_within_track(track, sitting)
            if math.isfinite(noise := noise_db_spl(study, condition)):
                snr = Estimate(srt.value - noise, srt.low - noise, srt.high - noise)
                estimates[study.estimate_name("srt_db_snr", condition)] = snr
            if len(track) >= FEWEST_SENTENCES:
                srts.append((condition, srt))
        crossed, findings = crossed_ears(sitting.study, srts), []
        for ear, text in crossed.items():
            own = [item for item in study.conditions if side_of(study, item) == ear]
            names = [study.estimate_name(name, item) for item in own for name in self.quantities()]
            if names := [name for name in names if name in estimates]:
                findings.append(Finding(NEEDS_MASKING, text, tuple(names)))
        usable = tuple(srt for srt in srts if side_of(study, srt[0]) not in crossed)
        return Fit(estimates, tuple(findings), srts_db_spl=usable)

    def simulated_listener(self, rng: np.random.RandomState) -> SentenceListener:
        listener = SentenceListener.draw(self.study, rng)
        for condition in self.study.conditions:
            srt = listener.srt_db_spl(condition)
            listener.truth[self.study.estimate_name("srt_db_spl", condition)] = srt
            if math.isfinite(noise := noise_db_spl(self.study, condition)):
                listener.truth[self.study.estimate_name("srt_db_snr", condition)] = srt - noise
        return listener


def _words(*, level: NDArray, srt: NDArray, slope_rank: NDArray) -> NDArray:
    return word_probability(level - srt, USUAL_SLOPE_PER_DB * (slope_rank / (1 - slope_rank)) ** SLOPE_SPREAD)


def fit_srt(track: Sequence[AnsweredTrial], lowest: float, highest: float) -> Estimate:
    """Sought between those levels, and somewhat beyond."""
    srt = Parameter(first=lowest, last=highest, points=SRT_POINTS)
    return fit_words(track, _words, {"srt": srt, "slope_rank": SLOPE_RANK}, lambda _: {}).estimates["srt"]


def _srt_within_track(track: Sequence[AnsweredTrial], sitting: Sitting) -> Estimate:
    fit = fit_srt(track, sitting.study.levels.lowest, sitting.study.levels.highest)
    # Beyond the levels played, only the slope's limits would close the interval: a guesser would get an SRT.
    played = [item.trial.level for item in track]
    if fit.value > (highest := max(played)):
        return Estimate(highest, min(fit.low, highest), math.inf)
    if fit.value < (lowest := min(played)):
        return Estimate(lowest, -math.inf, max(fit.high, lowest))
    return fit
