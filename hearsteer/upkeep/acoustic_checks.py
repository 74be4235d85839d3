"""The daily check of ears, polarity, level and crosstalk: by microphone, or by ear and meter."""

import random
from collections.abc import Callable, Collection, Iterator

import numpy as np
from numpy.typing import ArrayLike

from calibration import Gate, SafeSound
from calibration.checks import Item
from calibration.probes import POLARITY_HZ, dense_frequencies, lopsidedness, only, tone_levels_db, tones
from hearsteer.upkeep.rig import EARS, EDGE_S, Operator, Rig

NAMES = ("ears", "polarity", "level", "crosstalk")
LEVEL_DB_SPL = 70.0
TOLERANCE_DB = 3.0
LEAST_SEPARATION_DB = 40.0
LISTEN_S, RECORD_S = 15.0, 0.5 + 2 * EDGE_S


def verdict(name: str, passed: bool, detail: str) -> Item:
    return Item(name=name, verdict="passed" if passed else "failed", detail=detail)


class AcousticChecks:
    def __init__(self, rig: Rig, operator: Operator, gate: Gate) -> None:
        self.rig, self.operator, self.gate = rig, operator, gate
        self.level_db_spl = min(LEVEL_DB_SPL, gate.cap_db_spl - 6)
        response = gate.calibration.response
        low, *_, high = response.frequencies_hz if response else (0, np.inf)
        self.main_hz = float(np.clip(1000, low, high))
        # A flat calibration makes no claim about other frequencies than the one that it was taken at.
        others = [hz for hz in (250, 4000) if response and low <= hz <= high and hz != self.main_hz]
        self.frequencies_hz = [self.main_hz, *others]

    def by_microphone(self, microphone_db_spl: float) -> Iterator[Item]:
        """Each earphone goes on the coupler once, and all four items follow from that."""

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
        apart_db, same = min(separations), (shapes[0] * shapes[1].conjugate()).real > 0
        yield verdict(
            "ears", apart_db > 6, "each plays its own side" if apart_db > 6 else "swapped, mixed or dead"
        )
        yield verdict("polarity", same, "the same in both" if same else "one earphone is reversed or dead")
        yield self._level(errors)
        shown_db = min(apart_db, 120)
        yield verdict(
            "crosstalk", apart_db >= LEAST_SEPARATION_DB, f"the other side is {shown_db:.0f} dB down"
        )

    def by_ear(self, wanted: Collection[str]) -> Iterator[Item]:
        tests: dict[str, Callable[[], Item]] = {
            "ears": self._ears,
            "polarity": self._polarity,
            "crosstalk": self._crosstalk,
        }
        if tests.keys() & set(wanted):
            self.operator.prepare("Put the headphones on, the right way round.")
        yield from (test() for name, test in tests.items() if name in wanted)
        if "level" in wanted:
            yield self._meter()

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
        errors = {}
        for ear, name in enumerate(EARS):
            self.operator.prepare(f"Put the {name.upper()} earphone on the meter's coupler.")
            if (reading := self._read_meter(ear)) is None:
                break
            errors[f"{name} {self.main_hz:g} Hz"] = reading - self.level_db_spl
        if len(errors) == 2 or (errors and self._level(errors).verdict == "failed"):
            return self._level(errors)
        return Item(name="level", verdict="skipped", detail="no reading")

    def _read_meter(self, ear: int) -> float | None:
        """Skipping takes a word: the level is the one item that sees a turned knob."""
        while True:
            with self.rig.sounding(self._sound(self.main_hz, LISTEN_S, only(ear))):
                reading = self.operator.read_meter("dB SPL (Enter alone to repeat or skip)")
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
