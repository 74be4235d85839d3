"""What the procedures share whose answer is a number of right words."""

from abc import abstractmethod
from typing import Annotated, ClassVar

import msgspec
import numpy as np

from runner.errors import InputError
from runner.inference.fits.word_watch import WordWatch, one_srt_each
from runner.inference.fits.words import words_of
from runner.procedures.base import WatchedProcedure
from runner.speech_material import QUIET
from runner.study.design import Design
from runner.study.procedure import ProcedureSettings
from runner.trial import AnsweredTrial, Condition, Response, Trial

FEWEST_SENTENCES = 10  # for an SRT that a prediction may rest on
ASSUMED_SLOPE_PER_DB = 0.15
WORD_CHOICES = 10  # in each place of a matrix sentence


class SentenceSettings(ProcedureSettings, frozen=True, kw_only=True):
    sentences: Annotated[int, msgspec.Meta(ge=FEWEST_SENTENCES, le=1000)] = 20
    # Listeners improve by 1 to 2 dB while they learn the words. These sentences come first, and do not count.
    training_sentences: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 20
    start_in_quiet_db_spl: float = 50.0

    uses_audiogram: ClassVar[bool] = True  # only to tell whether the other ear may answer

    @property
    def starts_from_audiogram(self) -> bool:
        return False

    def check(self, study: Design) -> None:
        if not study.task.speech_material or study.levels.scale != "linear":
            raise InputError("procedure: this one needs the task 'matrix', and levels on a linear scale.")
        for condition in study.conditions:
            known = study.stimulus.settings | condition
            if not (
                isinstance(known.get("noise"), str) and isinstance(known.get("noise_db_spl"), int | float)
            ):
                raise InputError("conditions: each needs a 'noise' by name, and a number 'noise_db_spl'.")

    def watch(self, study: Design) -> WordWatch:
        return WordWatch(one_srt_each(study.levels.lowest, study.levels.highest), WORD_CHOICES)


def noise_db_spl(study: Design, condition: Condition) -> float:
    """Minus infinity in quiet."""
    known = study.stimulus.settings | condition
    return -np.inf if known["noise"] == QUIET else float(known["noise_db_spl"])


def track_level(study: Design, track: list[AnsweredTrial], start_db_spl: float) -> float:
    """The rule of Brand and Kollmeier (2002) for half the words: steps shrink with every reversal."""
    if not track:
        return study.levels.clip(start_db_spl)
    right, words = words_of(track)
    misses = right / words - 0.5
    reversals = np.count_nonzero(np.diff(np.sign(misses[misses != 0])))
    step_db = -max(0.1, 1.5 * 1.41**-reversals) * misses[-1] / ASSUMED_SLOPE_PER_DB
    return study.levels.clip(round(track[-1].trial.level + float(step_db), 2))


class SentenceProcedure(WatchedProcedure):
    """A training track, and then one block of sentences for each of `blocks`."""

    def __init__(self, study: Design, settings: SentenceSettings, blocks: int) -> None:
        super().__init__(study, settings)
        self.counts = settings
        self.heard: list[AnsweredTrial] = []
        self._planned = settings.training_sentences + blocks * settings.sentences

    @property
    def planned_trials(self) -> int:
        return self._planned

    @property
    def stop_reason(self) -> str | None:
        return "all trials done" if self.answered >= self._planned else None

    def _apply(self, trial: Trial, response: Response) -> None:
        self.heard.append(AnsweredTrial(trial, response))

    def _choose(self) -> Trial:
        if self.answered < self.counts.training_sentences:
            return self._on_track(1, self._training_condition(), self.heard, counted=False)
        index, done = divmod(self.answered - self.counts.training_sentences, self.counts.sentences)
        block = index + 1 + bool(self.counts.training_sentences)
        return self._choose_counted(index, block, self.heard[len(self.heard) - done :])

    def _on_track(
        self, block: int, condition: Condition, track: list[AnsweredTrial], counted: bool = True
    ) -> Trial:
        """A track starts at 0 dB SNR, but no lower than one in quiet."""
        start_db_spl = max(noise_db_spl(self.study, condition), self.counts.start_in_quiet_db_spl)
        level = track_level(self.study, track, start_db_spl)
        return Trial(block=block, condition=condition, level=level, counted=counted)

    def _training_condition(self) -> Condition:
        return self.study.conditions[0]

    @abstractmethod
    def _choose_counted(self, index: int, block: int, so_far: list[AnsweredTrial]) -> Trial: ...
