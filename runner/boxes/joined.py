"""Several boxes as one, such as buttons and a tablet."""

from collections.abc import Sequence

from runner.boxes.base import Box, Cue, monotonic_s
from runner.trial import Press

TURN_S = 0.005


class JoinedBoxes:
    """It waits on the first, and looks at the others every few milliseconds. Losing any one is a loss."""

    def __init__(self, boxes: Sequence[Box]) -> None:
        self.boxes = boxes
        self.description = " and ".join(box.description for box in boxes)

    def wait(self, until_s: float) -> list[Press]:
        first, *others = self.boxes
        while True:
            turn_s = min(until_s, monotonic_s() + TURN_S) if others else until_s
            presses = first.wait(turn_s) + [press for box in others for press in box.wait(0)]
            if presses or turn_s == until_s:
                return sorted(presses, key=lambda press: press.time_s)

    def show(self, cue: Cue) -> None:
        for box in self.boxes:
            box.show(cue)

    def close(self) -> None:
        for box in self.boxes:
            box.close()
