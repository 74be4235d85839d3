"""Plays each triplet at the SNR that says most about the SRT, and stops once that is known well enough."""

from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from runner.procedures.digits.base import DigitsProcedure, DigitsSettings, model_of
from runner.study.design import Design
from runner.study.procedure import Random
from runner.trial import Response, Trial

EXPECTATION_SD_DB, SURPRISE_SD_DB, SURPRISE_SHARE = 3, 10, 0.15
PRACTICE_WEIGHT = 0.7  # for placing levels, since the keys are still new. In the estimate it has none
MOST_RISE_DB = 6  # over the highest level so far
TRIED_DB = 8  # to either side of the SRT
FEWEST_TRIPLETS = 8
USUAL_TRIPLETS = 17


class SteeredDigits(DigitsSettings, frozen=True, kw_only=True):
    kind: str = "steered-digits"
    target_sd_db: Annotated[float, msgspec.Meta(ge=0, le=10)] = 0.8  # a quarter of the 95 % interval
    most_triplets: Annotated[int, msgspec.Meta(ge=FEWEST_TRIPLETS, le=1000)] = 24

    def start(self, study: Design, random: Random) -> "SteeredDigitsProcedure":
        return SteeredDigitsProcedure(study, self)

    def methods(self, study: Design) -> str:
        return (
            f"After {self.practice_triplets} practice triplets, each SNR was chosen to minimise the expected "
            f"posterior variance of the SRT, until its SD was {self.target_sd_db:g} dB or "
            f"{self.most_triplets} triplets were answered." + self._noise_methods(study)
        )


class SteeredDigitsProcedure(DigitsProcedure):
    def __init__(self, study: Design, settings: SteeredDigits) -> None:
        self.settings, self.model = settings, model_of(study)
        super().__init__(study, settings, settings.most_triplets)

    @property
    def expected_length(self) -> tuple[int, int]:
        conditions = len(self.study.conditions)
        usual = self.settings.practice_triplets + conditions * min(USUAL_TRIPLETS, self.most_triplets)
        return max(usual, self.answered + (self.stop_reason is None)), conditions

    def _begin_condition(self) -> None:
        super()._begin_condition()
        off_db = self.model.srts_db - min(self.expected_db, self.levels[-1])
        # Log densities: of what only places the levels, and of what the estimate rests on.
        self._hints = np.log(
            (1 - SURPRISE_SHARE) * np.exp(-((off_db / EXPECTATION_SD_DB) ** 2) / 2) / EXPECTATION_SD_DB
            + SURPRISE_SHARE * np.exp(-((off_db / SURPRISE_SD_DB) ** 2) / 2) / SURPRISE_SD_DB
        )
        self._evidence = np.zeros_like(off_db)
        self._each: list[NDArray] = []  # each counted triplet's part of it

    def _apply(self, trial: Trial, response: Response) -> None:
        found = self.model.log_likelihood(trial.level, response)
        if self.answered < self.settings.practice_triplets:
            self._hints = self._hints + PRACTICE_WEIGHT * found
        else:
            self._each.append(found)
            self._evidence = sum(self._heeded(), np.zeros(len(self.model.srts_db)))
        super()._apply(trial, response)

    def _heeded(self) -> list[NDArray]:
        """Without any stretch of guessing. The latest triplet is not yet among those `answered`."""
        guessed, first = self.guessed, self.answered + 1 - len(self._each)
        return [found for place, found in enumerate(self._each, first) if place not in guessed]

    def _level(self) -> float:
        model = self.model
        posterior = model.posterior(self._hints + self._evidence)
        played = [item.trial.level for item in (*self.practice, *self.track)]
        limit = self._nearest(max(played, default=self.expected_db) + MOST_RISE_DB)
        levels = self.levels[self.levels <= limit]
        centre = self._nearest(min(model.srt(posterior).value, limit))
        if self.watch.is_in_doubt:  # an easy triplet settles it
            return min(centre + TRIED_DB, limit)
        by_digit = all(item.response.words for item in self.track or self.practice)  # a script may not count
        return model.most_telling(posterior, levels[abs(levels - centre) <= TRIED_DB], by_digit)

    def _is_precise(self) -> bool:
        if len(self._heeded()) < FEWEST_TRIPLETS or self.watch.is_in_doubt:
            return False
        srt = self.model.srt(self.model.posterior(self._evidence))
        return (srt.high - srt.low) / (2 * 1.96) <= self.settings.target_sd_db
