"""The speech reception threshold (SRT) for digits in noise, in each condition."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from runner.estimators.absences import WatchedEstimator
from runner.inference.estimates import NEEDS_MASKING, UNRELIABLE, Estimate, Finding, Quantity
from runner.inference.fits.triplets import LAPSES
from runner.procedures.digits import expectation
from runner.procedures.digits.base import DigitsSettings, model_of, presentation_of
from runner.procedures.digits.standard import StandardDigits
from runner.simulation.digits_listener import DIGIT_SDS_DB, TRIPLET_SDS_DB, DigitsListener
from runner.study.design import Design
from runner.study.estimator import Fit, Sitting
from runner.trial import AnsweredTrial, Condition

SRT = "srt_db_snr"
OPEN_BEYOND_DB = 6  # an interval that reaches this far past the levels played is open
AUDIBILITY_DB = 2  # a larger part of the expected SRT that is due to the threshold in quiet is reported
SIMULATED_SD_DB = 2  # about what the audiogram predicts
SIMULATED_LOSS_DB = 8  # at most, where there is no audiogram


class DigitsEstimator(WatchedEstimator):
    procedure: DigitsSettings

    pools_trials: ClassVar[bool] = False  # the noise level may differ between runs

    @property
    def is_standard(self) -> bool:
        return isinstance(self.procedure, StandardDigits)

    def quantities(self) -> dict[str, Quantity]:
        return {SRT: Quantity("dB SNR")}

    def estimate(self, sittings: Sequence[Sitting]) -> Fit:
        (sitting,) = sittings
        study, estimates, findings = sitting.study, {}, []
        for condition in study.conditions:
            if not (track := triplets_in(condition, sitting.counted)):
                continue
            name, posterior = self.study.estimate_name(SRT, condition), self.posterior(track)
            srt = estimates[name] = self._srt(track, posterior, sitting.in_order)
            found = [*_about_answers(study, srt, posterior), *self._about_ears(study, condition, srt)]
            findings += [Finding(kind, text, (name,)) for kind, text in found]
        method = "The SNR at which half the triplets are wholly right, " + (
            "as the track's mean. An unfinished track is fitted."
            if self.is_standard
            else "fitted to the number of right digits in each."
        )
        return Fit(estimates, tuple(findings), method=method)

    def posterior(self, track: Sequence[AnsweredTrial]) -> NDArray:
        return model_of(self.study).posterior_of(track, by_digit=not self.is_standard)

    def _srt(self, track: Sequence[AnsweredTrial], posterior: NDArray, in_order: bool) -> Estimate:
        model, settings = model_of(self.study), self.procedure
        srt, played = model.srt(posterior), [item.trial.level for item in track]
        # Beyond the levels played, only the end of the grid would close the interval.
        if srt.value > max(played) + 1 or srt.high > max(played) + OPEN_BEYOND_DB:
            return Estimate(min(srt.value, max(played)), min(srt.low, max(played)), math.inf)
        if srt.value < min(played) - 1 or srt.low < min(played) - OPEN_BEYOND_DB:
            return Estimate(max(srt.value, min(played)), -math.inf, max(srt.high, min(played)))
        if isinstance(settings, StandardDigits) and in_order and len(track) == settings.triplets:
            mean = settings.mean_db(track)
            half = math.hypot((srt.high - srt.low) / 2, 1.96 * (mean - srt.value))
            return Estimate(mean, mean - half, mean + half)
        return srt

    def _about_ears(self, study: Design, condition: Condition, srt: Estimate) -> list[tuple[str, str]]:
        presentation, settings, found = presentation_of(study, condition), self.procedure, []
        srt_db_spl = settings.noise_db_spl(study, condition) + srt.value
        if expectation.may_cross(study.audiogram, presentation):
            text = f"The other ear is much better, and may have heard the digits for the {presentation} one."
            found.append((NEEDS_MASKING, text))
        elif expectation.may_cross_unknown(study.audiogram, presentation, srt_db_spl):
            text = (
                f"The digits for the {presentation} ear were loud enough for a normal other ear to hear. "
                "Measure an audiogram first, which can rule that out."
            )
            found.append((NEEDS_MASKING, text))
        in_loud_noise_db = expectation.in_loud_noise_db(study.audiogram, presentation, settings.normal_snr_db)
        if settings.expected_snr_db(study, condition) - in_loud_noise_db > AUDIBILITY_DB:
            text = (
                f"Noise of {settings.noise_db_spl(study, condition):g} dB SPL is faint for this audiogram, "
                "so the SRT partly measures the threshold in quiet."
            )
            found.append(("audibility", text))
        return found

    def simulated_listener(self, rng: np.random.RandomState) -> DigitsListener:
        study = self.study
        off_db = rng.normal(0, SIMULATED_SD_DB) if study.audiogram else rng.uniform(0, SIMULATED_LOSS_DB)
        srts = [self.procedure.expected_snr_db(study, item) + off_db for item in study.conditions]
        truth = {
            study.estimate_name(SRT, item): srt for item, srt in zip(study.conditions, srts, strict=True)
        }
        return DigitsListener(
            study, rng, srts, rng.uniform(*DIGIT_SDS_DB), rng.uniform(*TRIPLET_SDS_DB), truth
        )


def triplets_in(condition: Condition, trials: Sequence[AnsweredTrial]) -> list[AnsweredTrial]:
    """The procedure has added the noise level to their conditions."""
    return [item for item in trials if condition.items() <= item.trial.condition.items()]


def _about_answers(study: Design, srt: Estimate, posterior: NDArray) -> list[tuple[str, str]]:
    if posterior[model_of(study).lapses == LAPSES[-1][0]].sum() > 0.5:
        return [(UNRELIABLE, "Many easy triplets were wrong, so the answers did not follow the level.")]
    if math.isinf(srt.high):
        text = "The digits were not understood reliably at any level played, so the SRT is only a bound."
        return [("not reached", text)]
    return []
