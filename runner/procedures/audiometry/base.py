"""What both audiogram procedures share: one search for each ear and frequency, and the result."""

import functools
import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, ClassVar, Literal, cast

import msgspec

from runner.audiogram import EARS, MASKER, Absence, Audiogram, other_ear
from runner.errors import InputError
from runner.procedures.audiometry import exported
from runner.procedures.audiometry.crossing import Crossing
from runner.procedures.audiometry.listening import Timing, Verdict, judge
from runner.procedures.audiometry.masking import Masking, Threshold, highest_maskers
from runner.procedures.audiometry.search import CLEARLY_DB, MaskedSearch, Search, most_rise_db
from runner.procedures.base import CountingProcedure
from runner.randomness import random_for
from runner.schema import Scalar
from runner.study.design import Design
from runner.study.procedure import ProcedureSettings
from runner.trial import AnsweredTrial, Condition, Response, Trial

HIGHEST_FIRST_DB_HL = 70  # whatever the study or the other frequencies suggest
ABSENT_AFTER_CHECKS = 2  # unheard in a row
MOST_SEARCHES = 4  # at one frequency, since each rises to the highest level


class AudiogramSettings(ProcedureSettings, frozen=True, kw_only=True):
    start_level: float = 30
    interaural_attenuation_db: Annotated[float, msgspec.Meta(ge=0, le=100)] = 40  # of the earphones
    masking: bool = True  # with the study's [background]
    conduction: Literal["air", "bone"] = "air"
    booth_maskers_db_hl: tuple[float, ...] = ()  # the highest, for each condition. The booth sets it

    estimator: ClassVar[str] = "audiogram"
    added_fields: ClassVar[tuple[str, ...]] = (MASKER,)
    run_columns: ClassVar[tuple[str, ...]] = exported.COLUMNS

    @property
    def uses_audiogram(self) -> bool:  # type: ignore[override]
        return self.conduction == "bone"

    def masks(self, study: Design) -> bool:
        return self.masking and study.background is not None

    def fit_to_booth(
        self, study: Design, is_too_loud: Callable[[Condition, float], bool]
    ) -> "AudiogramSettings":
        if not self.masks(study):
            return self
        maskers = highest_maskers(study, is_too_loud, by_bone=self.conduction == "bone")
        return msgspec.structs.replace(self, booth_maskers_db_hl=maskers)

    def run_cells(self, study: Design, condition: Condition) -> dict[str, Scalar]:
        cells = exported.air_cells(study.audiogram, condition) if study.audiogram else {}
        if self.booth_maskers_db_hl:
            index = study.conditions.index(without_masker(condition))
            cells[exported.HIGHEST_MASKER] = self.booth_maskers_db_hl[index]
        return cells

    def as_it_ran(self, study: Design, rows: Sequence[tuple[Condition, Mapping[str, object]]]) -> Design:
        maskers = [math.inf] * len(study.conditions)
        for condition, cells in rows:
            place, masker = without_masker(condition), exported.number_in(cells, exported.HIGHEST_MASKER)
            if masker is not None and place in study.conditions:
                maskers[study.conditions.index(place)] = masker
        settings = self
        if min(maskers) < math.inf:
            settings = msgspec.structs.replace(self, booth_maskers_db_hl=tuple(maskers))
        air = exported.air_of(rows) or study.audiogram
        return msgspec.structs.replace(study, procedure=settings, audiogram=air)

    def check(self, study: Design) -> None:
        if study.task.random_wait is None:
            raise InputError('an audiogram needs a task of the kind "detection".')
        if study.levels.scale != "linear" or study.levels.lowest < -20 or study.levels.highest > 130:
            raise InputError("levels: an audiogram needs a linear scale, within -20 to 130 dB HL.")
        if study.levels.sign < 0:
            raise InputError("levels.easier: in an audiogram, a higher level is the easier one.")
        if not study.in_db_hl or study.model_settings or study.practice:
            raise InputError("an audiogram needs a stimulus in dB HL, no [model], and cannot be practice.")
        if study.stimulus.function == {"air": "bone_tone", "bone": "pure_tone"}[self.conduction]:
            raise InputError(
                f"procedure.conduction: '{self.conduction}' does not go with '{study.stimulus.function}'."
            )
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

    def replay(self, study: Design, trials: Sequence[AnsweredTrial]) -> "AudiogramProcedure":
        """Its searches after those trials."""
        procedure = cast(AudiogramProcedure, self.start(study, functools.partial(random_for, 0)))
        for item in trials:
            is_known = without_masker(item.trial.condition) in study.conditions
            if not (is_known and 1 <= item.trial.block <= len(study.conditions) + 1):
                raise InputError(f"Trial {item.trial.number} does not fit the frequencies of '{study.name}'.")
            if not procedure.is_due(item.trial):
                raise InputError(
                    f"Trial {item.trial.number} is not the tone that '{study.name}' has due after those "
                    "before. The run had other settings, or a booth with a lower highest level. "
                    "Fit its log, or export that again."
                )
            procedure.record(item.trial, item.response)
        return procedure


class AudiogramProcedure(CountingProcedure):
    """A listener who has left looks deaf. So "no response" takes two searches, and heard tones after each.

    One who presses without listening looks keen. So there are no thresholds until the presses have shown
    that they follow the tones, and check tones are added at the end while that is open.
    """

    method: str

    def __init__(self, study: Design, settings: AudiogramSettings) -> None:
        super().__init__(study)
        assert study.task.random_wait
        self.random_wait = study.task.random_wait
        self.false_alarms = 0
        self.timings: list[Timing] = []
        self._verdict: Verdict | None = None
        self.count, self.by_bone = len(study.conditions), settings.conduction == "bone"
        self.absences: list[Absence] = []
        # All by the key of a search: the index of its condition, plus `count` if it is masked.
        self.finished: dict[int, Search] = {}
        self._open: dict[int, Search] = {}
        self._put_off: dict[int, Search] = {}  # silent, before there was a threshold to check with
        self._dropped = [0] * 2 * self.count  # searches that ended in silence, or showed an absence
        self._silent = [0] * 2 * self.count  # the former alone
        self._unheard_checks = 0
        self._missed_closing_checks = 0
        self.masking = Masking(
            study,
            self.finished,
            masks=settings.masks(study),
            conduction=settings.conduction,
            attenuation_db=settings.interaural_attenuation_db,
            booth_maskers_db_hl=settings.booth_maskers_db_hl,
        )
        # By air, masking waits for the other ear's thresholds. By bone, it is done before the vibrator moves.
        keys = range(2 * self.count)
        self._order = sorted(keys, key=lambda key: key % self.count) if self.by_bone else list(keys)
        self._due = self._first_due()

    @abstractmethod
    def _begin(self, index: int, lowest: float, highest: float) -> Search: ...

    @abstractmethod
    def _begin_masked(self, index: int, crossing: Crossing) -> MaskedSearch: ...

    def _search(self, key: int) -> Search:
        if key not in self._open:
            index = key % self.count
            if key == index:
                highest = self.study.highest_level(self.study.conditions[index])
                self._open[key] = self._begin(index, self.study.levels.lowest, highest)
            else:
                self._open[key] = self._begin_masked(index, cast(Crossing, self.masking.crossing(index)))
        return self._open[key]

    def was_silent(self, key: int) -> bool:
        """Whether an earlier search there missed the highest level."""
        return self._silent[key] > 0

    def _first_due(self) -> int | None:
        """A silent frequency waits until there is a threshold to check with."""
        for key in self._order:
            if key in self.finished:
                continue
            if key in self._open:
                return key
            dropped = self._dropped[key]
            if key >= self.count and not self.masking.is_wanted(key - self.count):
                continue
            if not dropped or (dropped < MOST_SEARCHES and self._found()):
                return key
        return None

    def is_due(self, trial: Trial) -> bool:
        """Whether the trial has the block, and is the kind of tone, that would be chosen now."""
        if self._due is None:
            return is_closing_check(self.study, trial)
        if trial.block != self._due % self.count + 1:
            return False
        return self._key_of(trial) == (None if self._search(self._due).threshold == math.inf else self._due)

    def _key_of(self, trial: Trial) -> int | None:
        """Of its search, or None for a check tone. `counted` cannot tell, since an exclusion clears that."""
        index = trial.block - 1
        if MASKER in trial.condition:
            return self.count + index
        return (
            index if trial.condition == self.study.conditions[index] and index not in self.finished else None
        )

    @property
    def changeover(self) -> str | None:
        """The vibrator lies behind the test ear, which stays open. Check tones need no change."""
        if not self.by_bone:
            return None
        ear = str(self.study.conditions[-1 if self._due is None else self._due % self.count]["ear"])
        return (
            f"Put the vibrator behind the {ear} ear and leave that ear open. "
            f"Put the earphone on the {other_ear(ear)} ear."
        )

    def _note_timing(self, trial: Trial, response: Response) -> None:
        """A script's responses have no timing, and are taken on trust."""
        self.false_alarms += response.false_alarms
        if response.wait_s is not None:
            ear, closing = str(trial.condition["ear"]), is_closing_check(self.study, trial)
            self.timings.append(
                Timing(ear, response.wait_s, response.first_press_s, response.false_alarms, closing)
            )
            self._verdict = None

    @property
    def notices(self) -> list[str]:
        return list(map(str, self.absences))

    @property
    def verdict(self) -> Verdict:
        """Whether someone listened, as far as the presses show."""
        if self._verdict is None:
            self._verdict = judge(self.timings, self.random_wait, searches_done=self._due is None)
        return self._verdict

    def _goes_on(self) -> bool:
        if self.verdict is Verdict.REJECTED:
            return False
        return self._due is not None or (self.verdict is Verdict.OPEN and bool(self._check_tones("")))

    @property
    def stop_reason(self) -> str | None:
        """It carries the doubts, so that they show wherever the estimates are listed."""
        if self._goes_on():
            return None
        audiogram = self.audiogram()
        if audiogram.flaw:
            return f"unreliable, with {audiogram.flaw}"
        masking = any(point.needs_masking for point in audiogram.measured)
        return "done, but needs masking" if masking else "all frequencies done"

    def _choose(self) -> Trial:
        """False alarms may have set a threshold too low, so a missed check tone gives way to another."""
        if self._due is None:
            tones = self._check_tones(str(self.study.conditions[-1]["ear"]))
            condition, level = tones[self._missed_closing_checks % len(tones)]
            return Trial(
                block=len(self.study.conditions) + 1, condition=condition, level=level, counted=False
            )
        search, block = self._search(self._due), self._due % self.count + 1
        if search.threshold == math.inf:
            first, *others = self._check_tones(search.ear)
            tones = [first, *(tone for tone in others[:1] if tone[1] <= first[1] + most_rise_db(first[1]))]
            condition, level = tones[self._unheard_checks % len(tones)]
            return Trial(block=block, condition=condition, level=level, counted=False)
        level = search.clip(search.wanted_level())
        return Trial(block=block, condition=search.wanted_condition(level), level=level)

    def _check_tones(self, ear: str) -> list[tuple[Condition, float]]:
        """Best first: as clearly over a threshold as can be, then in that ear, and then soft."""
        tones = []
        for known in map(self.finished.__getitem__, self._found()):
            if (at := cast(float, known.threshold)) < math.inf:
                loudest = max(known.answers)[0]
                start = min(known.clip(at), loudest)
                level = known.clip(
                    min(math.floor(start) + most_rise_db(start), loudest + most_rise_db(loudest))
                )
                margin_db = min(level - math.floor(known.clip(at)), CLEARLY_DB)
                tones.append(((-margin_db, known.ear != ear, at), (known.condition, level)))
        return [tone for _, tone in sorted(tones, key=lambda item: item[0])]

    def _apply(self, trial: Trial, response: Response) -> None:
        self._note_timing(trial, response)
        correct = bool(response.correct)
        if is_closing_check(self.study, trial):
            self._missed_closing_checks += not correct
            return
        key = self._key_of(trial)
        if key is not None:
            self._apply_tone(key, trial, correct)
        else:
            index = trial.block - 1
            key = self.count + index if index in self.finished else index
            self._apply_check(key, correct)
        if key not in self._open or key != self._due:
            self._due = self._first_due()

    def _apply_tone(self, key: int, trial: Trial, correct: bool) -> None:
        search = self._search(key)
        search.record(trial, correct)
        if search.threshold == math.inf:
            self._dropped[key] += 1
            self._silent[key] += 1
            if not self._found():
                self._put_off[key] = self._open.pop(key)
        elif search.ended and search.shows_absence:
            if not search.may_drown_tones:
                self._note_absence(search)
            self._dropped[key] += 1
            del self._open[key]
            if self._dropped[key] < MOST_SEARCHES:
                self._search(key)
        elif search.ended:
            self.finished[key] = self._open.pop(key)
            is_clear = search.threshold is not None and search.threshold <= search.highest - CLEARLY_DB
            if self._silent[key] and is_clear and not search.may_drown_tones:
                self._note_absence(search)

    def _apply_check(self, key: int, heard: bool) -> None:
        search = self._search(key)
        if not heard:
            self._unheard_checks += 1
            if self._unheard_checks == ABSENT_AFTER_CHECKS:
                self._note_absence(search)
            return
        if self._silent[key] > 1 and self._unheard_checks < ABSENT_AFTER_CHECKS:
            self.finished[key] = search
        del self._open[key]
        self._unheard_checks = 0

    def _note_absence(self, search: Search) -> None:
        if (absence := Absence(search.ear, search.frequency_hz)) not in self.absences:
            self.absences.append(absence)

    def _found(self) -> list[int]:
        """The unmasked searches that have a result."""
        done = (index for index in range(self.count) if index in self.finished)
        return [index for index in done if self.finished[index].threshold is not None]

    def thresholds(self) -> list[Threshold]:
        """If it ends without any threshold, the silent searches stand unconfirmed."""
        if self.verdict is not Verdict.BELIEVED:
            return []
        searches = {index: self.finished[index] for index in self._found()}
        if not searches and self._due is None:
            searches = self._put_off
        return [self.masking.threshold(index, search) for index, search in searches.items()]

    def audiogram(self, thresholds: Sequence[Threshold] | None = None) -> Audiogram:
        """Of those thresholds, or of all."""
        points = tuple(item.point for item in (self.thresholds() if thresholds is None else thresholds))
        believed, air = self.verdict is Verdict.BELIEVED, self.study.audiogram
        return Audiogram(
            method=self.method,
            points=(air.points if air and points else ()) if self.by_bone else points,
            bone=points if self.by_bone else (),
            presentations=self.answered,
            false_alarms=self.false_alarms,
            absences=tuple(self.absences) if believed else (),
            by_chance=not believed,
            too_early=bool(self.answered) and not points and self._goes_on(),
        )


def without_masker(condition: Condition) -> Condition:
    return {name: value for name, value in condition.items() if name != MASKER}


def is_closing_check(study: Design, trial: Trial) -> bool:
    """A check tone in a block of its own, after the last frequency's."""
    return trial.block > len(study.conditions)
