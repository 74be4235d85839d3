"""The search for the threshold of one ear at one frequency."""

from abc import ABC, abstractmethod

from runner.audiogram import Ear
from runner.procedures.audiometry.belief import Belief
from runner.trial import Condition

MOST_PRESENTATIONS = 30  # answers that have not settled by then give no threshold
LOUD_DB_HL = 80


class Search(ABC):
    """For one threshold. It has `ended` with a threshold, at a limit, or with inconsistent answers."""

    def __init__(self, condition: Condition, lowest: float, highest: float, belief: Belief) -> None:
        self.condition = condition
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
