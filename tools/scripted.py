"""A booth without devices, for tests and benchmarks: the real `measure`, on a silent clock."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from calibration import Calibration, Check, Gate, SafeSound, save_calibration
from calibration.checks import CHANNELS, ESSENTIAL, new_check, save_check, verdict
from hearsteer.booth.measuring import measure
from runner.audio.silent import SilentOutput
from runner.boxes import Cue
from runner.errors import DeviceLost
from runner.log.reader import Log, read_log
from runner.log.records import Presented
from runner.randomness import random_for
from runner.simulation.box import SimulatedBox
from runner.study.study import Study
from runner.trial import Press
from runner.visit.presenter import Presenter
from runner.visit.visit import Visit

FLAT = Calibration(device="silent", full_scale_sine_db_spl=110)
PASSED = [verdict(name, True, "nobody listens") for name in (*ESSENTIAL, CHANNELS)]


def passed_check(calibration: Calibration) -> Check:
    """A typed level plays only after a daily check, and a simulated booth has nothing to measure."""
    return new_check(None, calibration, PASSED)


def save_checked(calibration: Calibration, path: Path) -> None:
    """Write the calibration with such a check beside it."""
    save_calibration(calibration, path)
    save_check(path, calibration, PASSED)


class WatchedOutput(SilentOutput):
    """Remembers what reached it, and can be given dropouts."""

    def __init__(self) -> None:
        super().__init__()
        self.on_play: Callable[[SafeSound], object] = lambda _: None
        self.played = self.stops = 0
        self.dropouts: set[int] = set()  # which sounds, counted from 1

    def play(self, sound: SafeSound, not_before_s: float) -> None:
        self.played += 1
        self.on_play(sound)
        super().play(sound, not_before_s)

    def was_intact(self) -> bool:
        return self.played not in self.dropouts

    def stop(self) -> None:
        self.stops += 1
        super().stop()


class ScriptedBooth(SimulatedBox):
    """The box, and what befalls it. By default the listener's answer depends on the trial alone."""

    def __init__(self, study: Study, answer: Callable[[Presented], int | None] | None = None) -> None:
        self.study, self.output = study, WatchedOutput()
        super().__init__(self.output, answer or self.hears_down_to(-12))
        self.cues: list[Cue] = []
        self.away_until_s = 0.0
        self.presenter: Presenter
        self._events: list[tuple[float, Callable[[], Press | None]]] = []

    def hears_down_to(self, threshold: float) -> Callable[[Presented], int]:
        def answer(presented: Presented) -> int:
            buttons, trial = self.study.task.buttons, presented.trial
            guess = buttons[random_for(0, "guess", trial.number).randint(len(buttons))]
            return int(presented.target or guess) if trial.level >= threshold else guess

        return answer

    def at(self, time_s: float, event: Callable[[], Press | None]) -> None:
        """Let something happen at that time on the output's clock. It may return a press."""
        self._events = sorted([*self._events, (time_s, event)], key=lambda item: item[0])

    def press_at(self, time_s: float, button: int) -> None:
        self.at(time_s, lambda: Press(button, time_s))

    def wait(self, until_s: float) -> list[Press]:
        if self._events and self._events[0][0] <= until_s:
            time_s, event = self._events.pop(0)
            self.output.time_s = max(self.output.time_s, time_s)
            return [press] if (press := event()) else []
        if self.output.time_s < self.away_until_s:
            self.output.time_s = min(self.output.time_s + 300, self.away_until_s)
            raise DeviceLost("The response box was disconnected.")
        return super().wait(until_s)

    def show(self, cue: Cue) -> None:
        self.cues.append(cue)
        super().show(cue)

    def run(
        self, folder: Path, calibration: Calibration = FLAT, listener: str = "ann", **options: Any
    ) -> Log:
        def attach(_visit: Visit, presenter: Presenter, _gate: Gate) -> None:
            self.presenter = presenter

        options.update(output=self.output, attach=attach)
        options.setdefault("seed", 1)
        options.setdefault("check", passed_check(calibration))
        options["observers"] = [self.observe, *options.get("observers", ())]
        return read_log(measure(self.study, listener, calibration, self, folder, **options)[0])
