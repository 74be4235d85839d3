"""What both audiogram procedures share: one search for each ear and frequency, and the result."""

import math
from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from runner.audiogram import EARS, Audiogram, Point, other_ear
from runner.errors import InputError
from runner.inference.estimates import Estimate
from runner.procedures.audiometry.search import Search, most_rise_db
from runner.procedures.base import BaseProcedure
from runner.schema import Section
from runner.tasks import Detection
from runner.trial import Condition, Trial

if TYPE_CHECKING:
    from runner.study import Study

HIGHEST_FIRST_DB_HL = 70  # whatever the study or the other frequencies suggest
CHECK_MARGIN_DB = 10  # the least by which a check tone exceeds its threshold
ABSENT_AFTER_CHECKS = 2  # unheard in a row
MOST_UNHEARD_CHECKS = 100  # more than fit into the silence after which the run pauses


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


class AudiogramProcedure(BaseProcedure):
    """A listener who has left looks deaf. So "no response" stands only once a check tone is heard."""

    method: str

    def __init__(self, study: "Study", settings: AudiogramSettings) -> None:
        super().__init__(study)
        self.attenuation_db = settings.interaural_attenuation_db
        self.searches: list[Search] = []
        self._finished = self._unheard_checks = self._unheard_in_a_row = 0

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
        if self._unheard_checks >= MOST_UNHEARD_CHECKS:
            return "cut short, since the listener stopped answering"
        if self._finished < len(self.study.conditions):
            return None
        audiogram = self.audiogram()
        if not audiogram.reliable:
            return "unreliable, with too many false alarms"
        masking = any(point.needs_masking for point in audiogram.points)
        return "done, but needs masking" if masking else "all frequencies done"

    def _choose(self) -> Trial:
        block, search = self._finished + 1, self._search(self._finished)
        if check := self._check_tone(search):
            return self._trial(block, *check, counted=False)
        return self._trial(block, search.condition, search.clip(search.wanted_level()))

    def _check_tone(self, search: Search) -> tuple[Condition, float] | None:
        """After no response: clearly over the best threshold so far, in the same ear if there is one."""
        if search.threshold != math.inf:
            return None
        for known, at in sorted(self._found(), key=lambda found: (found[0].ear != search.ear, found[1])):
            start = min(known.clip(at), max(known.answers)[0])
            level = known.clip(math.floor(start) + most_rise_db(start))
            if level >= math.floor(known.clip(at)) + CHECK_MARGIN_DB:
                return known.condition, level
        return None

    def _apply(self, trial: Trial, correct: bool) -> None:
        self._finished = trial.block - 1
        search = self._search(self._finished)
        if trial.counted:
            search.record(trial.level, correct)
            self._unheard_in_a_row = 0
            self._finished += search.ended and not self._check_tone(search)
        elif not correct:
            self._unheard_checks += 1
            self._unheard_in_a_row += 1
        elif self._unheard_in_a_row < ABSENT_AFTER_CHECKS:
            self._finished += 1
        else:  # the listener is back, and the frequency begins again
            del self.searches[self._finished :]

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
