"""A simulated person who takes whole batteries, with the same ears in every part and visit."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from calibration import Gate
from hearsteer.booth.batteries.visits_left import what_is_left
from hearsteer.booth.measuring import SIMULATED, measure
from hearsteer.io.ids import id_key, same_listener
from runner.audio.silent import SilentOutput
from runner.audiogram import EARS, Audiogram, Point
from runner.errors import InputError
from runner.log.records import Presented
from runner.progress import progress
from runner.randomness import random_for
from runner.simulation.box import SimulatedBox
from runner.simulation.listeners import AUDIOGRAM_LAPSE, AudiogramListener
from runner.simulation.runs import buttons_of
from runner.study.battery import Battery
from runner.study.battery_files import is_audiogram
from runner.study.estimator import SimulatedListener
from runner.study.study import Study
from runner.visit.presenter import Presenter
from runner.visit.visit import Visit

GOOD_EARS_DB_HL = (3, 7)
# A moderate, sloping loss, in dB HL by frequency.
LOSS_DB_HL = {125: 25, 500: 30, 1000: 35, 2000: 45, 4000: 55, 8000: 62}


class SimulatedPerson:
    def __init__(self, seed: int, index: int = 0) -> None:
        self.seed, self.index = seed, index
        self._listeners: dict[tuple, SimulatedListener] = {}

    def taking(self, visit: Visit, part: int) -> SimulatedListener:
        """Under an inclusion rule they hear well, since most ears of the population would be sent home.

        Without one, they have a loss if other parts start from the audiogram, and it shows in all of them.
        """
        studies, is_screened = (
            [item.study for item in visit.parts],
            bool(visit.battery and visit.battery.inclusion),
        )
        has_loss = not is_screened and any(item.procedure.starts_from_audiogram for item in studies)
        study = _practised(studies[part], studies[part:]) if has_loss else studies[part]
        if (key := (study.name, visit.battery and visit.battery.name)) not in self._listeners:
            if has_loss and study.procedure.starts_from_audiogram:  # their own ears, not the measured ones
                study = msgspec.structs.replace(study, audiogram=self._audiogram())
            listener = study.simulated_listener(self.seed, self.index)
            # Like studies draw the same ears, but must not get the same luck.
            listener.rng = random_for(self.seed, f"answers in {study.name}", self.index)
            if is_screened and is_audiogram(study):
                thresholds = listener.rng.uniform(*GOOD_EARS_DB_HL, len(study.conditions))
                listener = AudiogramListener(study, AUDIOGRAM_LAPSE, listener.rng, thresholds)
            elif has_loss and study.in_db_hl and study.task.random_wait:
                places = ((str(item["ear"]), float(item["frequency_hz"])) for item in study.conditions)
                thresholds = np.array([self._threshold_db_hl(*place) for place in places])
                listener = AudiogramListener(study, AUDIOGRAM_LAPSE, listener.rng, thresholds)
            self._listeners[key] = listener
        return self._listeners[key]

    def _threshold_db_hl(self, ear: str, frequency_hz: float) -> float:
        if ear not in EARS:
            return min(self._threshold_db_hl(side, frequency_hz) for side in EARS)
        rng = random_for(self.seed, "ears", self.index)
        levels = np.array(list(LOSS_DB_HL.values())) * rng.uniform(0.7, 1.1)
        ears = levels + rng.normal(0, 3, (2, 1)) + rng.normal(0, 2, (2, len(levels)))
        return float(np.interp(np.log(frequency_hz), np.log(list(LOSS_DB_HL)), ears[EARS.index(ear)]))

    def _audiogram(self) -> Audiogram:
        points = (
            Point(ear=ear, frequency_hz=hz, level_db_hl=self._threshold_db_hl(ear, hz))
            for ear in EARS
            for hz in LOSS_DB_HL
        )
        return Audiogram(method="given", points=tuple(points))

    def buttons(self, visit: Visit, presented: Presented) -> list[int]:
        """What they press in that trial."""
        return buttons_of(self.taking(visit, presented.part), visit.parts[presented.part].study, presented)

    def truth(self, study: Study, battery: Battery) -> dict[str, float]:
        """Empty for a study that they have not begun."""
        listener = self._listeners.get((study.name, battery.name))
        return listener.truth if listener else {}


def _practised(study: Study, later: list[Study]) -> Study:
    """The test that a practice is for, if that has all its conditions, or else the study itself."""
    tests = (
        test
        for test in later
        if not test.practice
        and (test.task, test.stimulus) == (study.task, study.stimulus)
        and all(condition in test.conditions for condition in study.conditions)
    )
    return next(tests, study)


def simulate_visits(
    battery: Battery, person: SimulatedPerson, folder: Path, name: str | None = None
) -> Iterator[Path]:
    """The logs of a new listener's visits, up to the first that does not get them further."""
    taken = {id_key(item.listener) for item in what_is_left(folder, battery.name)}
    if name and id_key(name) in taken:
        raise InputError(f"{name} has taken '{battery.name}' in {folder} already. Give another name.")
    names = (f"demo-{number}" for number in range(1, len(taken) + 2))
    name = name or next(free for free in names if free not in taken)
    for number in range(1, sum(visit.repeats for visit in battery.settings.visits) + 1):
        yield _simulate_visit(battery, person, name, folder, number)
        (own,) = (item for item in what_is_left(folder, battery.name) if same_listener(item.listener, name))
        if number not in own.done:
            return


def _simulate_visit(battery: Battery, person: SimulatedPerson, name: str, folder: Path, number: int) -> Path:
    visits: list[Visit] = []

    def attach(visit: Visit, _presenter: Presenter, _gate: Gate) -> None:
        visits.append(visit)

    def choose_button(presented: Presented) -> list[int]:
        return person.buttons(visits[0], presented)

    output = SilentOutput()
    box = SimulatedBox(output, choose_button)
    seed = int(random_for(person.seed, "visit", number).randint(2**31))
    with progress(label=f"Visit {number}, trials", total=None) as bar:
        return measure(
            battery,
            name,
            SIMULATED,
            box,
            folder,
            seed=seed,
            kind="simulated",
            observers=[box.observe, lambda record: bar.update(isinstance(record, Presented))],
            attach=attach,
            output=output,
        )[0]
