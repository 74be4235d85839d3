"""What both procedures for digits share: the noise level, the practice, and one block for each condition."""

import bisect
from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, ClassVar

import msgspec
from numpy.typing import NDArray

from runner.errors import InputError, suggest
from runner.inference.fits.triplets import TripletModel, triplet_model
from runner.inference.fits.word_watch import WordWatch, one_srt_each
from runner.procedures.base import STOPPED_FOR_A_WHILE, STOPPED_LISTENING, WatchedProcedure
from runner.procedures.digits import expectation
from runner.stimuli.digits_in_noise import PRESENTATIONS
from runner.study.design import Design
from runner.study.procedure import ProcedureSettings
from runner.tasks.digits import Digits
from runner.trial import AnsweredTrial, Condition, Response, Trial

NOISE, TOP = "noise_db_spl", "highest_snr_db"
EASY_DB = 8  # over the expected SRT
PRACTICE_STEP_DB = 3
MOST_MISSES_AT_TOP = 4
NOISE_SPREAD_DB = 1  # another stretch of noise may be that much louder than the one that was tried
ROOM_DB = 4  # a cap lowers the noise until the digits can be this far over the expected SRT
FAINTEST_NOISE_DB_SPL = 30

Level = Annotated[float, msgspec.Meta(ge=0, le=110)]


class DigitsSettings(ProcedureSettings, frozen=True, kw_only=True):
    practice_triplets: Annotated[int, msgspec.Meta(ge=0, le=100)] = 3
    follow_audiogram: bool = True  # otherwise the noise has the stimulus's level for every listener
    most_noise_db_spl: Level = 85.0
    most_speech_db_spl: Level = 90.0
    normal_snr_db: Annotated[float, msgspec.Meta(ge=-30, le=10)] = -10.0  # only places the first levels

    estimator: ClassVar[str] = "digits"
    uses_audiogram: ClassVar[bool] = True

    def check(self, study: Design) -> None:
        levels = study.levels
        if not isinstance(study.task, Digits) or study.model_settings:
            raise InputError("procedure: this one needs the task 'digits', and no [model].")
        if levels.scale != "linear" or levels.sign < 0 or levels.relative_to or levels.lowest >= 0:
            raise InputError("levels: they must be SNRs in dB, from below 0, where higher is easier.")
        if levels.highest - levels.lowest > 100:
            raise InputError("levels: SNRs can span at most 100 dB.")
        for condition in study.conditions:
            if not isinstance(study.values_in(condition).get(NOISE), int | float):
                raise InputError(f"stimulus.settings: digits need a number '{NOISE}'.")
            if (name := presentation_of(study, condition)) not in PRESENTATIONS:
                raise InputError(f"presentation: '{name}' is not known. {suggest(name, PRESENTATIONS)}")
            if self.noise_db_spl(study, condition) + levels.lowest >= self.most_speech_db_spl:
                raise InputError("procedure.most_speech_db_spl: no level lies under it.")

    def noise_db_spl(self, study: Design, condition: Condition) -> float:
        """The study's own level, or more for a listener with a loss."""
        level = float(study.values_in(condition)[NOISE])
        if study.resolved or not self._adapts(study):
            return level
        audible = expectation.audible_noise_db_spl(study.audiogram, presentation_of(study, condition))
        return max(level, min(audible or level, self.most_noise_db_spl))

    def highest_snr_db(self, study: Design, condition: Condition) -> float:
        resolved = study.resolved[study.condition_index(condition)] if study.resolved else {}
        top_db = self.most_speech_db_spl - self.noise_db_spl(study, condition)
        return min(study.levels.highest, top_db, resolved.get(TOP, top_db))

    def expected_snr_db(self, study: Design, condition: Condition) -> float:
        presentation, noise_db_spl = presentation_of(study, condition), self.noise_db_spl(study, condition)
        return expectation.expected_snr_db(study.audiogram, presentation, noise_db_spl, self.normal_snr_db)

    def resolve(self, study: Design, is_too_loud: Callable[[Design, Condition, float], bool]) -> Design:
        """Each condition's noise level and highest SNR, such that the gate admits every digit."""
        found = []
        for index, condition in enumerate(study.conditions):
            own = study.resolved[index] if study.resolved else {}
            noise_db_spl = self.noise_db_spl(study, condition)
            presentation = presentation_of(study, condition)
            wanted_db = expectation.in_loud_noise_db(study.audiogram, presentation, self.normal_snr_db)
            while True:
                top_db = _highest_admitted(study, condition, noise_db_spl, is_too_loud)
                has_room = top_db >= min(max(wanted_db + ROOM_DB, 0), study.levels.highest)
                if has_room or own or not self._adapts(study) or noise_db_spl <= FAINTEST_NOISE_DB_SPL:
                    break
                noise_db_spl -= 5
            found.append(own | {NOISE: noise_db_spl, TOP: top_db})
        return msgspec.structs.replace(study, resolved=tuple(found))

    def watch(self, study: Design) -> WordWatch:
        assert isinstance(study.task, Digits)
        # The same SRTs under any cap, as in `model_of`.
        srts = one_srt_each(study.levels.lowest, max(study.levels.highest, 30))
        return WordWatch(srts, len(study.task.drawn_from))

    def _adapts(self, study: Design) -> bool:
        return self.follow_audiogram and NOISE not in study.conditions[0] and not study.relative_to

    def _noise_methods(self, study: Design) -> str:
        if not self._adapts(study):
            return ""
        return (
            f" The noise had {study.stimulus.settings[NOISE]:g} dB SPL, or the better ear's mean threshold "
            f"from 0.5 to 2 kHz plus {expectation.NOISE_OVER_LOSS_DB} dB if that was more, up to "
            f"{self.most_noise_db_spl:g} dB SPL and as far as the cap allowed."
        )


def presentation_of(study: Design, condition: Condition) -> str:
    return str((study.stimulus.settings | condition).get("presentation", PRESENTATIONS[0]))


def model_of(study: Design) -> TripletModel:
    task = study.task
    assert isinstance(task, Digits)
    # The same SRTs under any cap, so that a log and its table give the same fit.
    return triplet_model(
        study.levels.lowest, max(study.levels.highest, 30), task.length, len(task.drawn_from)
    )


def _highest_admitted(
    study: Design,
    condition: Condition,
    noise_db_spl: float,
    is_too_loud: Callable[[Design, Condition, float], bool],
) -> float:
    """The digits differ in level, so each of them is tried."""
    task, levels = study.task, study.levels.values().tolist()
    assert isinstance(task, Digits)
    louder = ({NOISE: noise_db_spl + NOISE_SPREAD_DB},) * len(study.conditions)
    tried, end = msgspec.structs.replace(study, resolved=louder), len(levels)
    for start in range(0, len(task.drawn_from), task.length):
        fixed = condition | {"digits": (2 * task.drawn_from)[start : start + task.length]}

        def is_refused(level: float, fixed: Condition = fixed) -> bool:
            return is_too_loud(tried, fixed, level)

        if end and is_refused(levels[end - 1]):
            end = bisect.bisect_left(levels, True, hi=end - 1, key=is_refused)
    return levels[max(end - 1, 0)]


class DigitsProcedure(WatchedProcedure):
    """The practice comes once, in the first condition. The conditions follow in the study's order."""

    def __init__(self, study: Design, settings: DigitsSettings, most_triplets: int) -> None:
        super().__init__(study, settings)
        self.common, self.most_triplets = settings, most_triplets
        self.finished = self.not_reached = 0
        self._begin_condition()

    @abstractmethod
    def _level(self) -> float:
        """That of the next counted triplet."""

    def _is_precise(self) -> bool:
        return False

    def _begin_condition(self) -> None:
        study, settings = self.study, self.common
        self.condition = study.conditions[self.finished]
        self.practice: list[AnsweredTrial] = []
        self.track: list[AnsweredTrial] = []
        levels = study.levels.values()
        self.levels: NDArray = levels[
            levels <= max(settings.highest_snr_db(study, self.condition), levels[0])
        ]
        self.expected_db = settings.expected_snr_db(study, self.condition)

    def _nearest(self, level: float) -> float:
        return float(self.levels[abs(self.levels - level).argmin()])

    @property
    def planned_trials(self) -> int:
        return self.common.practice_triplets + len(self.study.conditions) * self.most_triplets

    @property
    def stop_reason(self) -> str | None:
        if self.finished < len(self.study.conditions):
            return None
        if stretches := self.watch.stretches:
            return STOPPED_LISTENING if stretches[-1].stop == self.answered else STOPPED_FOR_A_WHILE
        return "not reached" if self.not_reached == self.finished else "all conditions done"

    def _choose(self) -> Trial:
        counted = self.answered >= self.common.practice_triplets
        if counted:
            level = self._level()
        elif self.practice:
            last = self.practice[-1]
            level = last.trial.level + (-PRACTICE_STEP_DB if last.response.correct else PRACTICE_STEP_DB)
        else:
            level = self.expected_db + EASY_DB
        noise = {NOISE: self.common.noise_db_spl(self.study, self.condition)}
        return Trial(
            block=self.finished + 1,
            condition=self.condition | noise,
            level=self._nearest(level),
            counted=counted,
        )

    def _apply(self, trial: Trial, response: Response) -> None:
        if self.answered < self.common.practice_triplets:
            self.practice.append(AnsweredTrial(trial, response))
            return
        self.track.append(AnsweredTrial(trial, response))
        at_top = [bool(item.response.correct) for item in self.track if item.trial.level >= self.levels[-1]]
        gives_up = at_top.count(False) - at_top.count(True) >= MOST_MISSES_AT_TOP
        if gives_up or len(self.track) >= self.most_triplets or self._is_precise():
            self.finished += 1
            self.not_reached += gives_up
            if self.finished < len(self.study.conditions):
                self._begin_condition()
