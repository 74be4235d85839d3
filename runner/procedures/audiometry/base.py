"""What both audiogram procedures share: one search for each ear and frequency, and the result."""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from runner.audiogram import EARS, Audiogram, Ear, Point, other_ear
from runner.errors import InputError
from runner.inference.estimates import Estimate
from runner.procedures.audiometry.belief import Belief
from runner.procedures.base import BaseProcedure
from runner.schema import Section
from runner.tasks import Detection
from runner.trial import Condition, Trial

if TYPE_CHECKING:
    from runner.study import Study

MOST_PRESENTATIONS = 30  # at one frequency; answers that have not settled by then give no threshold
LOUD_DB_HL = 80
HIGHEST_FIRST_DB_HL = 70  # whatever the study or the other frequencies suggest


class AudiogramSettings(Section, frozen=True, kw_only=True):
    start_level: float = 30
    interaural_attenuation_db: Annotated[float, msgspec.Meta(ge=0, le=100)] = 40

    def check(self, study: "Study") -> None:
        if not isinstance(study.task, Detection):
            raise InputError('an audiogram needs a task of the kind "detection".')
        if study.levels.scale != "linear" or study.levels.lowest < -20 or study.levels.highest > 130:
            raise InputError("levels: an audiogram needs a linear scale, within -20 to 130 dB HL.")
        if not study.in_db_hl or study.model_settings or study.practice:
            raise InputError("an audiogram needs a stimulus in dB HL, no [model], and cannot be practice.")
        for condition in study.conditions:
            frequency_hz = condition.get("frequency_hz")
            if (
                len(condition) != 2
                or condition.get("ear") not in EARS
                or not isinstance(frequency_hz, int | float)
            ):
                raise InputError(
                    "conditions: an audiogram needs just 'ear' (\"right\" or \"left\") and 'frequency_hz'."
                )
            if not 20 <= frequency_hz <= 20_000:
                raise InputError(f"conditions: {frequency_hz:g} Hz lies outside 20 to 20000 Hz.")
        study.levels.check_within("procedure.start_level", self.start_level)
        if self.start_level > HIGHEST_FIRST_DB_HL:
            raise InputError(
                f"procedure.start_level: at most {HIGHEST_FIRST_DB_HL} dB HL, since the ear may hear well."
            )


class Search(ABC):
    """For one threshold. It has `ended` with a threshold, at a limit, or with inconsistent answers."""

    def __init__(self, condition: Condition, lowest: float, highest: float, belief: Belief) -> None:
        self.ear: Ear = "left" if condition["ear"] == "left" else "right"
        self.frequency_hz = float(condition["frequency_hz"])
        self.lowest, self.highest, self.belief = lowest, highest, belief
        self.answers: list[tuple[float, bool]] = []

    @abstractmethod
    def wanted_level(self) -> float: ...

    @property
    @abstractmethod
    def threshold(self) -> float | None:
        """Infinite past a limit, and None while it is not known."""

    @property
    def ended(self) -> bool:
        return self.threshold is not None or len(self.answers) >= MOST_PRESENTATIONS

    def record(self, level: float, heard: bool) -> None:
        self.answers.append((level, heard))
        self.belief.update(level, heard)

    def twice(self, level: float, heard: bool) -> bool:
        """That answer came at least twice at the level, and more often than the other."""
        return self.answers.count((level, heard)) >= max(2, self.answers.count((level, not heard)) + 1)

    def clip(self, level: float) -> float:
        return min(max(level, self.lowest), self.highest)


def most_rise_db(level_db_hl: float) -> float:
    """A damaged ear can go from silence to discomfort in a few steps."""
    return 20 if level_db_hl + 20 <= LOUD_DB_HL else 10


class AudiogramProcedure(BaseProcedure):
    method: str

    def __init__(self, study: "Study", settings: AudiogramSettings) -> None:
        super().__init__(study)
        self.attenuation_db = settings.interaural_attenuation_db
        self.searches: list[Search] = []
        self._finished = 0

    @abstractmethod
    def _begin(self, condition: Condition, lowest: float, highest: float) -> Search: ...

    def _search(self, index: int) -> Search:
        while len(self.searches) <= index:
            condition = self.study.conditions[len(self.searches)]
            self.searches.append(
                self._begin(condition, self.study.levels.lowest, self.study.highest_level(condition))
            )
        return self.searches[index]

    @property
    def stop_reason(self) -> str | None:
        """It carries the doubts, so that they show wherever the estimates are listed."""
        if self._finished < len(self.study.conditions):
            return None
        audiogram = self.audiogram()
        if not audiogram.reliable:
            return "unreliable, with too many false alarms"
        masking = any(point.needs_masking for point in audiogram.points)
        return "done, but needs masking" if masking else "all frequencies done"

    def _choose(self) -> Trial:
        search = self._search(self._finished)
        return self._trial(
            self._finished + 1, self.study.conditions[self._finished], search.clip(search.wanted_level())
        )

    def _apply(self, trial: Trial, correct: bool) -> None:
        search = self._search(trial.block - 1)
        search.record(trial.level, correct)
        self._finished = trial.block - 1 + search.ended

    def _found(self) -> list[tuple[Search, float]]:
        thresholds = ((search, search.threshold) for search in self.searches[: self._finished])
        return [(search, threshold) for search, threshold in thresholds if threshold is not None]

    def audiogram(self) -> Audiogram:
        found = self._found()
        heard = {(search.ear, search.frequency_hz): search.clip(at) for search, at in found if at < math.inf}
        points = tuple(
            Point(
                ear=search.ear,
                frequency_hz=search.frequency_hz,
                level_db_hl=search.clip(at),
                no_response=at == math.inf,
                at_floor=at == -math.inf,
                needs_masking=search.clip(at)
                - heard.get((other_ear(search.ear), search.frequency_hz), math.inf)
                >= self.attenuation_db,
                presentations=len(search.answers),
            )
            for search, at in found
        )
        return Audiogram(
            method=self.method, points=points, presentations=self.answered, false_alarms=self.false_alarms
        )

    def _thresholds(self) -> dict[str, Estimate]:
        estimates = {}
        for search, at in self._found():
            level = search.clip(at)
            estimates[threshold_name(search.ear, search.frequency_hz)] = (
                Estimate(level, min(level, at), max(level, at))
                if math.isinf(at)
                else search.belief.estimate(level)
            )
        return estimates

    def details(self) -> dict[str, Any]:
        return {"audiogram": self.audiogram()}


def threshold_name(ear: str, frequency_hz: float) -> str:
    return f"{ear}_{frequency_hz:g}_hz"
