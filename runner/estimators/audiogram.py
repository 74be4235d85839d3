"""Pure-tone thresholds, each from the last search at its ear and frequency."""

from collections.abc import Sequence
from typing import ClassVar, cast

import numpy as np

from runner.audiogram import CHANCE, EARLY, FALSE_ALARMS, SILENCE, Audiogram, Point, threshold_name
from runner.errors import InputError
from runner.inference.estimates import NEEDS_MASKING, UNRELIABLE, Finding, Quantity
from runner.procedures.audiometry.base import AudiogramSettings
from runner.simulation.listeners import AudiogramListener
from runner.study.estimator import Estimator, Fit, Sitting

MAYBE_FELT, NOT_CHECKED = "maybe felt", "not checked"
UNMASKED = (
    "Needs masking: the other ear may have answered, so the true threshold may be higher. "
    "These thresholds were measured without masking."
)
UNMASKED_BONE = f"{UNMASKED} Bone conduction can be masked only after both ears' air-conduction audiogram."
UNRESOLVED = (
    "No masker can work here: one that keeps the other ear out may reach the test ear too, or is louder than "
    "the booth allows. The true threshold may be higher. Insert earphones leave more room."
)
UNCHECKED = (
    "Not checked with a masker, which would be louder than the booth allows. These thresholds are the ear's "
    "own unless the other ear has a conductive loss, which bone conduction would show."
)
TOO_FEW = "No thresholds yet: there have been too few tones."
FELT = "May have been felt and not heard, so the true threshold may be higher."


class AudiogramEstimator(Estimator):
    pools_trials: ClassVar[bool] = False
    gives_audiogram: ClassVar[bool] = True
    drops_trials: ClassVar[bool] = True

    @property
    def meaning(self) -> tuple[object, ...]:
        return (self.procedure.kind,)

    def quantities(self) -> dict[str, Quantity]:
        return {
            threshold_name(str(item["ear"]), float(item["frequency_hz"])): self.study.levels.quantity
            for item in self.study.conditions
        }

    def has_something_to_fit(self, sitting: Sitting) -> bool:
        """An export marks the tones of an unreliable audiogram as not counted."""
        return any(not item.excluded for item in sitting.trials)

    def estimate(self, sittings: Sequence[Sitting]) -> Fit:
        (sitting,) = sittings
        if [item.trial.number for item in sitting.trials] != list(range(1, len(sitting.trials) + 1)):
            raise InputError(
                f"'{self.study.name}' needs every tone of a run, in order and with its `trial` and `block`, "
                "since each depends on those before. To leave some out, use `hearsteer annotate`."
            )
        # A log's own settings say where each search ended.
        settings = getattr(sitting.study, "procedure", self.procedure)
        if settings.kind != self.procedure.kind:
            settings = self.procedure
        searches = cast(AudiogramSettings, settings).replay(sitting.study, sitting.trials)
        counted = {item.trial.number for item in sitting.counted}
        # A point falls as a whole if one of its tones does not count.
        thresholds = searches.thresholds()
        kept = [item for item in thresholds if counted.issuperset(item.trial_numbers)]
        audiogram = searches.audiogram(kept)
        if searches.audiogram(thresholds).reliable and thresholds and not kept:
            return Fit(dropped=frozenset(counted))
        return Fit(
            {_name(item.point): item.estimate for item in kept},
            findings_of(audiogram),
            dropped=frozenset(counted.difference(*(item.trial_numbers for item in kept))),
            audiogram=audiogram,
        )

    def simulated_listener(self, rng: np.random.RandomState) -> AudiogramListener:
        return AudiogramListener.draw(self.study, rng)


def _name(point: Point) -> str:
    return threshold_name(point.ear, point.frequency_hz)


def findings_of(audiogram: Audiogram) -> tuple[Finding, ...]:
    found = []
    if audiogram.flaw == EARLY:
        found.append(Finding(EARLY, TOO_FEW))
    elif audiogram.flaw:
        found.append(Finding(UNRELIABLE, _why_unreliable(audiogram)))
    found += [Finding("absence", str(absence)) for absence in audiogram.absences]
    points = audiogram.measured
    unmasked = [point for point in points if point.needs_masking and not point.unresolved]
    for kind, text, marked in (
        (NEEDS_MASKING, UNMASKED_BONE if audiogram.bone else UNMASKED, unmasked),
        (NEEDS_MASKING, UNRESOLVED, [point for point in points if point.unresolved]),
        (NOT_CHECKED, UNCHECKED, [point for point in points if point.unchecked]),
        (MAYBE_FELT, FELT, [point for point in points if point.maybe_felt]),
    ):
        if marked:
            found.append(Finding(kind, text, tuple(map(_name, marked))))
    return tuple(found)


def _why_unreliable(audiogram: Audiogram) -> str:
    return {
        FALSE_ALARMS: (
            f"Unreliable: the listener pressed {audiogram.false_alarms} times while no tone played, against "
            f"{audiogram.presentations} tones. Instruct them again, and repeat the audiogram."
        ),
        CHANCE: (
            "Unreliable: the presses did not follow the tones clearly more often than by chance, so no "
            "thresholds are given. Check the button, instruct the listener again, and repeat the audiogram."
        ),
        SILENCE: (
            "Unreliable: no threshold was found. Without one, a listener who hears none of the tones "
            "cannot be told from one who is away, or whose button is dead."
        ),
    }[str(audiogram.flaw)]
