"""Tasks: how a trial's sounds are laid out in time, and what the listener is asked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from calibration import RATE_HZ
from runner.schema import Seconds, Section
from runner.trial import Question

ANSWER_S = 0.75  # what a listener is taken to need, when booth time is planned or simulated

# Makes one interval in pascals, given its frame count and whether it is the target.
MakeInterval = Callable[[int, bool], NDArray]


@dataclass(frozen=True)
class Presentation:
    sound_pa: NDArray[np.float32]  # (frames, 2)
    intervals_s: tuple[tuple[float, float], ...]  # each one's start and end, from the onset
    question: Question


class ForcedChoice(Section, frozen=True, kw_only=True, tag="forced-choice", tag_field="kind"):
    intervals: Annotated[int, msgspec.Meta(ge=2, le=9)]
    targets: tuple[int, ...] = ()  # the intervals that can hold the target; all, if none is named
    interval_s: Annotated[float, msgspec.Meta(ge=0.001, le=10)] = 0.6
    gap_s: Seconds = 0.2
    pause_s: Seconds = 0.25
    feedback: bool = True
    timeout_s: Annotated[float, msgspec.Meta(gt=0, le=600)] | None = None

    def __post_init__(self) -> None:
        possible = set(self.buttons) & set(range(1, self.intervals + 1))
        if len(possible) != len(self.buttons) or len(possible) < 2:
            raise ValueError(
                f"'targets' must name two or more different intervals from 1 to {self.intervals}"
            )

    @property
    def buttons(self) -> tuple[int, ...]:
        return self.targets or tuple(range(1, self.intervals + 1))

    @property
    def alternatives(self) -> int:
        return len(self.buttons)

    @property
    def trial_s(self) -> float:
        """Booth time: the sound, a typical answer and the pause."""
        return self.intervals * (self.interval_s + self.gap_s) - self.gap_s + ANSWER_S + self.pause_s

    def present(self, make_interval: MakeInterval, rng: np.random.RandomState) -> Presentation:
        target = self.buttons[rng.randint(self.alternatives)]
        frames = round(self.interval_s * RATE_HZ)
        starts = [index * (frames + round(self.gap_s * RATE_HZ)) for index in range(self.intervals)]
        sound = np.zeros((starts[-1] + frames, 2), np.float32)
        for number, start in enumerate(starts, 1):
            sound[start : start + frames] = make_interval(frames, number == target)
        end_s = len(sound) / RATE_HZ
        deadline_s = None if self.timeout_s is None else end_s + self.timeout_s
        return Presentation(
            sound,
            tuple((start / RATE_HZ, (start + frames) / RATE_HZ) for start in starts),
            Question(self.buttons, target, end_s, deadline_s),
        )


Task = ForcedChoice
