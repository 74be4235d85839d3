"""The daily check of level, ears, polarity and crosstalk: by microphone, or by ear and meter."""

import random
from collections.abc import Callable, Collection, Iterator

import numpy as np
from numpy.typing import ArrayLike

from calibration import Gate, SafeSound
from calibration.checks import Item, verdict
from calibration.probes import POLARITY_HZ, dense_frequencies, lopsidedness, only, tone_levels_db, tones
from hearsteer.booth.calibrating import weighting
from hearsteer.booth.calibrating.rig import EARS, EDGE_S, MicrophoneClips, Operator, Rig

NAMES = ("level", "ears", "polarity", "crosstalk")
LEVEL_FREQUENCIES_HZ = (250, 1000, 4000)  # beyond these, the fit on the coupler alone can cost 3 dB
OFF_THE_HEAD = "Nobody may wear the headphones until their level has passed."
LEVEL_DB_SPL = 70.0
TOLERANCE_DB = 3.0
SILENT_UNDER_DB = 20.0  # a meter that reads so little shows the room's noise, and not its weighting
LEAST_SEPARATION_DB = 40.0
LISTEN_S, RECORD_S = 15.0, 0.5 + 2 * EDGE_S


class AcousticChecks:
    def __init__(self, rig: Rig, operator: Operator, gate: Gate) -> None:
        self.rig, self.operator, self.gate = rig, operator, gate
        self.level_db_spl = min(LEVEL_DB_SPL, gate.cap_db_spl - 6)
        response = gate.calibration.response
        low, *_, high = response.frequencies_hz if response else (0, np.inf)
        self.main_hz = float(np.clip(1000, low, high))
        self.frequencies_hz = np.unique(np.clip(LEVEL_FREQUENCIES_HZ, low, high)).tolist()

    def by_microphone(self, microphone_db_spl: float) -> Iterator[Item]:
        """Each earphone goes on the coupler once, and all four items follow from that."""
        self.operator.tell(OFF_THE_HEAD)
        try:
            yield from self._on_the_coupler(microphone_db_spl)
        except MicrophoneClips:
            yield verdict("level", False, "so loud that the microphone's input clips")

    def _on_the_coupler(self, microphone_db_spl: float) -> Iterator[Item]:
        def heard_db_spl(frequency_hz: float, ear: int) -> float:
            recording = self.rig.hear(self._sound(frequency_hz, RECORD_S, only(ear)))
            return microphone_db_spl + float(tone_levels_db(recording, frequency_hz)[0])

        errors: dict[str, float] = {}
        separations, shapes = [], []
        for ear, name in enumerate(EARS):
            self.operator.prepare(
                f"Put the {name.upper()} earphone on the coupler, and the other far from it."
            )
            levels = {hz: heard_db_spl(hz, ear) for hz in self.frequencies_hz}
            errors |= {f"{name} {hz:g} Hz": level - self.level_db_spl for hz, level in levels.items()}
            separations.append(levels[self.main_hz] - heard_db_spl(self.main_hz, 1 - ear))
            pair = self._sound([POLARITY_HZ, 2 * POLARITY_HZ], RECORD_S, only(ear))
            shapes.append(lopsidedness(self.rig.hear(pair)))
        yield self._level(errors)
        apart_db, same = min(separations), (shapes[0] * shapes[1].conjugate()).real > 0
        yield verdict(
            "ears", apart_db > 6, "each plays its own side" if apart_db > 6 else "swapped, mixed or dead"
        )
        yield verdict("polarity", same, "the same in both" if same else "one earphone is reversed or dead")
        other = f"the other side is {min(abs(apart_db), 120):.0f} dB {'down' if apart_db >= 0 else 'louder'}"
        yield verdict("crosstalk", apart_db >= LEAST_SEPARATION_DB, other)

    def by_ear(self, wanted: Collection[str], level_is_proven: bool = False) -> Iterator[Item]:
        """The level comes first, by meter. Nothing is played to a person unless it has passed.

        `level_is_proven` says that it has passed in an earlier check of this calibration's levels.
        """
        if "level" in wanted or not level_is_proven:
            level = self._meter()
            yield level
            if level.verdict != "skipped":
                level_is_proven = level.verdict == "passed"
        tests: dict[str, Callable[[], Item]] = {
            "ears": self._ears,
            "polarity": self._polarity,
            "crosstalk": self._crosstalk,
        }
        names = [name for name in tests if name in wanted]
        if names and level_is_proven:
            self.operator.prepare("Put the headphones on, the right way round.")
        for name in names:
            if level_is_proven:
                yield tests[name]()
            else:
                yield Item(name=name, verdict="skipped", detail="not played, since the level has not passed")

    def _ears(self) -> Item:
        """In random order, since one hears what one expects."""
        faults = []
        for ear in random.sample(range(2), 2):
            with self.rig.sounding(self._sound(self.main_hz, LISTEN_S, only(ear), quieter_db=15)):
                heard = self.operator.choose("Where is the tone?", [*EARS, "both", "nowhere"])
            faults += [f"{EARS[ear]} was heard as {heard}"] if heard != EARS[ear] else []
        return verdict("ears", not faults, "; ".join(faults) or "by ear: each plays its own side")

    def _polarity(self) -> Item:
        signs = random.sample((1, -1), 2)
        hums = [tones(dense_frequencies(250, 700), self.level_db_spl - 10, 1.5, (1, sign)) for sign in signs]
        pair = self.gate.admit(np.concatenate([hums[0], np.zeros_like(hums[0][::3]), hums[1]]))
        answer = "again"
        while answer == "again":
            with self.rig.sounding(pair):
                question = "Two hums. Which sits compactly in the middle of your head?"
                answer = self.operator.choose(question, ["first", "second", "again"])
        right = signs[answer == "second"] == 1
        return verdict("polarity", right, "by ear: the same in both" if right else "one earphone is reversed")

    def _crosstalk(self) -> Item:
        """The tone is quiet enough not to be heard through the air from the other earphone."""
        leaks = []
        for ear, name in enumerate(EARS):
            self.operator.prepare(f"Hold only the {name.upper()} earphone to your ear, and cover the other.")
            with self.rig.sounding(self._sound(self.main_hz, LISTEN_S, only(1 - ear), quieter_db=15)):
                if self.operator.choose("Does this earphone play a tone?", ["yes", "no"]) == "yes":
                    leaks.append(f"the {name} earphone plays the other's tone")
        return verdict("crosstalk", not leaks, "; ".join(leaks) or "by ear: none")

    def _meter(self) -> Item:
        """It ends at the first tone that is off, so that a wrong level plays only once."""
        skipped = Item(name="level", verdict="skipped", detail="no reading")
        lowest_hz = self.frequencies_hz[0]
        self.operator.tell(OFF_THE_HEAD)
        # On A, the meter would confirm a calibration that was also made on A.
        self.operator.prepare(f"Put the LEFT earphone on the meter's coupler. {weighting.TO_A}")
        on_a_db = self._read_meter(0, lowest_hz)
        if on_a_db is None:
            return skipped
        errors: dict[str, float] = {}
        for ear, name in enumerate(EARS):
            if ear == 0:
                self.operator.prepare(f"Leave the LEFT earphone as it is. {weighting.TO_Z}")
            else:
                self.operator.prepare("Put the RIGHT earphone on the meter's coupler.")
            for hz in self.frequencies_hz:
                reading = self._read_meter(ear, hz)
                if reading is None:
                    return skipped
                if not errors and reading > self.level_db_spl - SILENT_UNDER_DB:
                    fault = weighting.weighting_fault(hz, on_a_db, reading)
                    if fault:
                        return verdict("level", False, fault)
                errors[f"{name} {hz:g} Hz"] = reading - self.level_db_spl
                if self._level(errors).verdict == "failed":
                    return self._level(errors)
        return self._level(errors)

    def _read_meter(self, ear: int, frequency_hz: float) -> float | None:
        """Skipping takes a word: the level is the one item that sees a turned knob."""
        question = f"{EARS[ear].capitalize()}, {frequency_hz:g} Hz: dB SPL (Enter alone to repeat or skip)"
        while True:
            with self.rig.sounding(self._sound(frequency_hz, LISTEN_S, only(ear))):
                reading = self.operator.read_meter(question)
            if reading is not None or self.operator.choose("No reading.", ["again", "skip"]) == "skip":
                return reading

    def _level(self, errors_db: dict[str, float]) -> Item:
        place = max(errors_db, key=lambda name: abs(errors_db[name]))
        error_db = max(errors_db[place], -99)
        return verdict("level", abs(error_db) <= TOLERANCE_DB, f"{error_db:+.1f} dB at worst, {place}")

    def _sound(
        self, frequencies_hz: ArrayLike, duration_s: float, ears: ArrayLike, quieter_db: float = 0
    ) -> SafeSound:
        return self.gate.admit(tones(frequencies_hz, self.level_db_spl - quieter_db, duration_s, ears))
