"""What both procedures share: the answers at each ear and frequency, and the limits that they set."""

import math
from abc import abstractmethod
from typing import ClassVar

import numpy as np

from runner.audiogram import EARS
from runner.errors import InputError
from runner.inference.loudness.function import LOUD, MEDIUM, NOT_HEARD, TOO_LOUD
from runner.inference.loudness.posterior import Draws, Posterior
from runner.inference.loudness.prior import place_of, threshold_near
from runner.inference.loudness.watch import RatingWatch
from runner.procedures.base import WatchedProcedure
from runner.study.design import Design
from runner.study.procedure import ProcedureSettings
from runner.tasks.loudness import Loudness
from runner.trial import Answer, Response, Trial

MOST_PLACES = 24
UNDER_TOO_LOUD_DB = 5.0  # where later levels end
OVER_RMS_DB = 1.5  # room for the noise's loudest 125 ms, which the gate goes by
RECENT_DB = 10.0  # answers this close under the highest level decide the next step
DRAWS = 512
# A condition's first level is the lowest of these, unless the audiogram or other frequencies allow more.
FIRST_DB_HL, FIRST_AFTER_OTHERS_DB_HL, FIRST_WITH_LOSS_DB_HL = 50.0, 65.0, 70.0
MARGIN_DB = 5.0
RISE_DB = (10, 10, 10, 10, 10, 8, 6, 5, 4, 2, 0)  # over the highest level so far, by the answer there
LEAST_RISE_DB = 2.0
FIRST_RISE_DB = 5  # the very first answer may be a slip, and no other can show that
# An ear with recruitment may go from threshold to "too loud" within this range, so it gets smaller steps.
NARROW_RANGE_DB, NARROW_RISE_DB = 20.0, 7
# A rise is cut short where the level may lie this far into "too loud", with that chance.
OVERSHOOT_DB, OVERSHOOT_CHANCE = 5.0, 0.005


class LoudnessSettings(ProcedureSettings, frozen=True, kw_only=True):
    def check(self, study: Design) -> None:
        levels = study.levels
        if not isinstance(study.task, Loudness):
            raise InputError('loudness scaling needs a task of the kind "loudness".')
        if not study.in_db_hl or study.model_settings or study.background:
            raise InputError("loudness scaling needs a stimulus in dB HL, no [model] and no [background].")
        if levels.scale != "linear" or levels.sign < 0 or levels.relative_to or levels.step > 2:
            raise InputError("levels: loudness scaling needs plain dB HL, in steps of at most 2 dB.")
        if not -20 <= levels.lowest <= 40 or levels.highest > 120:
            raise InputError("levels: loudness scaling needs 'from' within -20 to 40, and 'to' up to 120.")
        if len(study.conditions) > MOST_PLACES:
            raise InputError(f"conditions: loudness scaling takes at most {MOST_PLACES} of them.")
        for condition in study.conditions:
            hz = condition.get("frequency_hz")
            if len(condition) != 2 or condition.get("ear") not in EARS or not isinstance(hz, int | float):
                raise InputError(
                    "conditions: loudness needs just 'ear' (\"right\" or \"left\") and 'frequency_hz'."
                )
            if not 125 <= hz <= 16_000:
                raise InputError(f"conditions: {hz:g} Hz lies outside 125 to 16000 Hz.")

    estimator: ClassVar[str] = "loudness"
    uses_audiogram: ClassVar[bool] = True

    def watch(self, study: Design) -> RatingWatch:
        return RatingWatch([place_of(item) for item in study.conditions], study.audiogram)


class LoudnessProcedure(WatchedProcedure):
    """One "too loud" lowers the ceiling for every ear and frequency, in dB HL and in dB SPL alike.

    It is obeyed even where it looks like a slip of the finger, since nothing here can know that.
    """

    def __init__(self, study: Design, settings: LoudnessSettings) -> None:
        super().__init__(study, settings)
        self.rated: list[list[tuple[float, int]]] = [[] for _ in study.conditions]  # levels and answers
        self._zeros_db_spl = [item.zero_db_spl for item in study.hearing_levels] or [0.0] * len(self.rated)
        self._limit_db_hl = self._limit_db_spl = math.inf
        self._places = [place_of(condition) for condition in study.conditions]
        self._ears: dict[str, list[int]] = {}
        for index, (ear, _) in enumerate(self._places):
            self._ears.setdefault(ear, []).append(index)
        self._posterior = Posterior(self._places, study.audiogram, DRAWS)

    @abstractmethod
    def _due(self) -> list[int]:
        """The conditions that may come next, by their index."""

    @property
    def stop_reason(self) -> str | None:
        if self._due():
            return None
        is_shut = all(self.ceiling(index) < self.study.levels.lowest for index in range(len(self.rated)))
        return "too loud at the lowest levels" if is_shut else "all frequencies done"

    @property
    def cap_db_spl(self) -> float | None:
        return self._limit_db_spl + OVER_RMS_DB if self._limit_db_spl < math.inf else None

    def ceiling(self, index: int) -> float:
        """The highest level that may ever be played again in that condition."""
        booth = self.study.highest_level(self.study.conditions[index])
        return min(booth, self._limit_db_hl, self._limit_db_spl - self._zeros_db_spl[index])

    def top(self, index: int) -> tuple[float, int]:
        """The highest level so far, and the loudest answer near it, which one careless press cannot lower."""
        highest = max(self.rated[index])[0]
        return highest, max(answer for level, answer in self.rated[index] if level >= highest - RECENT_DB)

    def _first_level(self, index: int) -> float:
        ear, hz = self._places[index]
        rated = [item for other in self._ears[ear] for item in self.rated[other]]
        loud = min((level for level, answer in rated if answer >= LOUD), default=np.inf)
        easy = max((level for level, answer in rated if NOT_HEARD < answer <= MEDIUM), default=-np.inf)
        after_others = min(max(FIRST_DB_HL, easy - MARGIN_DB), FIRST_AFTER_OTHERS_DB_HL, loud - MARGIN_DB)
        threshold = threshold_near(self.study.audiogram, (ear, hz)) or 0.0  # unknown hearing may be normal
        return max(after_others, min(threshold + MARGIN_DB, FIRST_WITH_LOSS_DB_HL))

    def _reach(self, index: int, draws: Draws) -> float:
        """The highest level that is safe now."""
        highest, answer = self.top(index)
        too_loud = np.quantile(
            draws.boundaries[-1], OVERSHOOT_CHANCE, weights=draws.weights, method="inverted_cdf"
        )
        rise_db = RISE_DB[answer]
        if answer > NOT_HEARD and highest < draws.boundaries[0] @ draws.weights + NARROW_RANGE_DB:
            rise_db = min(rise_db, NARROW_RISE_DB)
        if answer > NOT_HEARD and sum(map(len, self.rated)) == 1:
            rise_db = min(rise_db, FIRST_RISE_DB)
        return min(highest + rise_db, max(float(too_loud) + OVERSHOOT_DB, highest + LEAST_RISE_DB))

    def playable(self, index: int, level: float) -> float:
        """The nearest of the study's levels that is no higher, and under the ceiling."""
        levels = self.study.levels
        steps = math.floor((min(level, self.ceiling(index)) - levels.lowest) / levels.step + 1e-9)
        return levels.lowest + max(steps, 0) * levels.step

    def heed(self, trial: Trial, answer: Answer | None) -> None:
        if answer != TOO_LOUD:
            return
        limit = trial.level - UNDER_TOO_LOUD_DB
        zero_db_spl = self._zeros_db_spl[self.study.condition_index(trial.condition)]
        self._limit_db_hl = min(self._limit_db_hl, limit)
        self._limit_db_spl = min(self._limit_db_spl, limit + zero_db_spl)
        ear, hz = place_of(trial.condition)
        self._notices.append(
            f"{trial.level:g} dB HL at {hz:g} Hz in the {ear} ear was too loud. "
            f"No later sound of this visit, or of the next 24 hours, exceeds {self.cap_db_spl:.0f} dB SPL."
        )

    def _apply(self, trial: Trial, response: Response) -> None:
        self.heed(trial, response.answer)
        index, answer = self.study.condition_index(trial.condition), int(response.answer or 0)
        self.rated[index].append((trial.level, answer))
        self._posterior.add(index, trial.level, answer)
        self._posterior.refine(index)
