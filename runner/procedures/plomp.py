"""Steers speech and noise level together, to estimate Plomp's attenuation A and distortion D directly.

Each sentence gets the two levels after which the variances of A and D are expected to have the smallest sum.
"""

import itertools
import math
from typing import Annotated, ClassVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from runner.errors import InputError
from runner.inference.fits.word_watch import WordWatch
from runner.inference.fits.words import LAPSE, right_at_most, word_probability, words_of
from runner.inference.observer import with_lapses
from runner.inference.plomp_curve import (
    LOWEST_POWER,
    NORMAL_QUIET_DB_SPL,
    NORMAL_SNRS_DB,
    plomp_db_spl,
    usual_power,
)
from runner.inference.steering.drawn_steering import DrawnSteering, OutcomeModel
from runner.procedures.sentences import WORD_CHOICES, SentenceProcedure, SentenceSettings, noise_db_spl
from runner.speech_material import QUIET, USUAL_WORDS
from runner.study.design import Design
from runner.study.procedure import Random
from runner.trial import AnsweredTrial, Condition, Response, Trial

# The curve's flat part in dB SPL, its rising part in dB SNR, the slope per dB, and the correlation between
# the words of a sentence, which tend to be heard or missed together.
RANGES = np.array([(0, 105), (-30, 25), (0.05, 0.22), (0.02, 0.4)])
WATCHED_DB_SPL, WATCHED_SNRS_DB = np.arange(0, 140, 4), np.arange(-30, 40, 2.5)  # those two parts
FIRST_DB_SPL, MOST_RISE_DB = 65, 10  # nothing comes much louder than what the ear has already heard


class SteeredPlomp(SentenceSettings, frozen=True, kw_only=True):
    """A and D count from normal hearing with the same material, so they are given only with its values."""

    kind: str = "plomp"
    normal_quiet_db_spl: float | None = None
    normal_snr_db: float | None = None
    power: Annotated[float, msgspec.Meta(ge=LOWEST_POWER, le=1)] | None = None

    estimator: ClassVar[str] = "plomp"

    def check(self, study: Design) -> None:
        super().check(study)
        by_ear = conditions_by_ear(study).values()
        if len(_noises(study)) != 1 or any(
            noise_db_spl(study, own[0]) == noise_db_spl(study, own[-1]) for own in by_ear
        ):
            raise InputError(
                "conditions: a Plomp curve needs one noise, at two levels or at one and in quiet."
            )
        for own in by_ear:
            for softer, louder in itertools.pairwise(noise_db_spl(study, item) for item in own):
                if louder > max(softer + MOST_RISE_DB, FIRST_DB_SPL):
                    raise InputError(
                        f"conditions: noise of {louder:g} dB SPL could stay unplayed, since levels "
                        f"rise by {MOST_RISE_DB} dB at most. Add the level {louder - MOST_RISE_DB:g}."
                    )

    def norms(self, study: Design) -> tuple[float | None, float | None]:
        """Normal hearing's flat and rising parts, as far as they are known."""
        (noise,) = _noises(study)
        # Logs of 0.1.0 name the German matrix test by its SRT in quiet alone.
        if self.normal_snr_db is None and self.normal_quiet_db_spl == NORMAL_QUIET_DB_SPL:
            return NORMAL_QUIET_DB_SPL, NORMAL_SNRS_DB.get(noise)
        return self.normal_quiet_db_spl, self.normal_snr_db

    def exponent(self, study: Design) -> float:
        (noise,) = _noises(study)
        return self.power or usual_power(noise)

    def watch(self, study: Design) -> WordWatch:
        """An ear's sentences are one track, whatever their noise."""
        power = self.exponent(study)

        def srts(condition: Condition) -> tuple[str, NDArray]:
            in_noise = noise_db_spl(study, condition) + WATCHED_SNRS_DB
            return ear_of(condition), plomp_db_spl(WATCHED_DB_SPL[:, None], in_noise, power).ravel()

        return WordWatch(srts, WORD_CHOICES)

    def start(self, study: Design, random: Random) -> "PlompProcedure":
        return PlompProcedure(study, self, random)


class PlompWords(OutcomeModel):
    """The words right in one ear's sentences. The rows of the points are those of RANGES."""

    lapses = ((0.005, 0.9), (0.1, 0.1))  # of whole sentences

    def __init__(self, study: Design, conditions: list[Condition], power: float) -> None:
        self._noises_db_spl = [noise_db_spl(study, item) for item in conditions]
        self._levels, self._power = study.levels.values(), power
        self.conditions, self.levels = len(conditions), len(self._levels)
        self.words = min(study.words_per_sentence, USUAL_WORDS)
        self.in_lapse = [1 / (self.words + 1)] * (self.words + 1)

    def draw_prior(self, count: int, rng: np.random.RandomState) -> NDArray:
        return rng.uniform(RANGES[:, :1], RANGES[:, 1:], (len(RANGES), count))

    def log_prior(self, points: NDArray) -> NDArray:
        return np.where(((RANGES[:, :1] <= points) & (points <= RANGES[:, 1:])).all(axis=0), 0, -np.inf)

    def at_most(self, points: NDArray, condition: int, levels: NDArray) -> NDArray:
        quiet_db_spl, snr_db, slope_per_db, correlation = points
        srts = plomp_db_spl(quiet_db_spl, self._noises_db_spl[condition] + snr_db, self._power)
        above_db = np.subtract(self._levels[levels, None], srts, dtype=np.float32)
        each_word = with_lapses(word_probability(above_db, slope_per_db.astype(np.float32)), LAPSE, 1)
        return right_at_most(each_word, self.words, correlation)

    def aims(self, points: NDArray) -> NDArray:
        """A and D, but for the normal values."""
        return np.array([points[0] - points[1], points[1]])


class PlompProcedure(SentenceProcedure):
    """One block, and one curve, for each ear."""

    def __init__(self, study: Design, settings: SteeredPlomp, random: Random) -> None:
        self.settings, self.ears = settings, conditions_by_ear(study)
        super().__init__(study, settings, len(self.ears))
        self._random = random
        self._steering = {ear: self._start_steering(ear) for ear in self.ears}
        self._told: dict[str, list[int]] = {ear: [] for ear in self.ears}  # the places of those sentences

    def _start_steering(self, ear: str) -> DrawnSteering:
        power = self.settings.exponent(self.study)
        return DrawnSteering(PlompWords(self.study, self.ears[ear], power), self._random)

    def _apply(self, trial: Trial, response: Response) -> None:
        """Steering starts again if it was told of answers that turn out to be guesses."""
        super()._apply(trial, response)
        if not trial.counted:
            return
        ear, guessed = ear_of(trial.condition), self.guessed
        due = [self.answered]
        if guessed.intersection(self._told[ear]):
            due = self._told[ear] + due
            self._steering[ear], self._told[ear] = self._start_steering(ear), []
        for place in (place for place in due if place not in guessed):
            self._told[ear].append(place)
            self._tell(ear, self.heard[place])

    def _tell(self, ear: str, item: AnsweredTrial) -> None:
        steering, ((right,), (words,)) = self._steering[ear], words_of([item])
        outcome = round(right / words * (len(steering.model.in_lapse) - 1))
        condition = self.ears[ear].index(item.trial.condition)
        steering.update(condition, self.study.levels.index(item.trial.level), outcome)

    def _training_condition(self) -> Condition:
        own = next(iter(self.ears.values()))
        return min(own, key=lambda condition: abs(noise_db_spl(self.study, condition) - FIRST_DB_SPL))

    def _choose_counted(self, index: int, block: int, so_far: list[AnsweredTrial]) -> Trial:
        ear = list(self.ears)[index]
        heard = (max(item.trial.level, noise_db_spl(self.study, item.trial.condition)) for item in so_far)
        limit = max(max(heard, default=-math.inf) + MOST_RISE_DB, FIRST_DB_SPL, self.study.levels.lowest)
        conditions, levels = self.ears[ear], self.study.levels.values()
        allowed = max(sum(noise_db_spl(self.study, item) <= limit for item in conditions), 1)
        self._steering[ear].choose()
        gains = self._steering[ear].gains[:allowed, levels <= limit]
        condition, level = np.unravel_index(gains.argmax(), gains.shape)
        return Trial(block=block, condition=conditions[condition], level=levels[level])


def _noises(study: Design) -> set[str]:
    return {str((study.stimulus.settings | item)["noise"]).casefold() for item in study.conditions} - {QUIET}


def ear_of(condition: Condition) -> str:
    return str(condition.get("ear", ""))


def conditions_by_ear(study: Design) -> dict[str, list[Condition]]:
    """Each ear's conditions, by rising noise level."""
    return {
        ear: sorted(
            (item for item in study.conditions if ear_of(item) == ear),
            key=lambda item: noise_db_spl(study, item),
        )
        for ear in dict.fromkeys(map(ear_of, study.conditions))
    }
