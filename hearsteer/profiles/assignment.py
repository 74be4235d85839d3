"""What every framework returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

UNIDENTIFIED, INSUFFICIENT = "unidentified", "insufficient data"
UNIDENTIFIED_CODE, INSUFFICIENT_CODE = -2, -1


@dataclass(frozen=True)
class Assignment:
    """One framework's classes for some ears. `codes` index `classes`, or are negative for no class."""

    title: str
    status: str
    source: str
    classes: list[str]
    codes: NDArray
    frequencies_hz: Sequence[float]  # the air thresholds that the framework asks for
    extras: dict[str, NDArray] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    grades: int = 0  # so many of the first classes are in order of severity
    # Labels of the codes from -3 downwards, which no response left open. None if no bounds were tried.
    unsettled: list[str] | None = None
    unheard: NDArray | None = None  # of a fitted framework: the ears whose features rest on no response

    @property
    def special(self) -> dict[int, str]:
        """The labels that are no class, by code, from -1 downwards."""
        labels = [INSUFFICIENT, UNIDENTIFIED, *(self.unsettled or [])]
        return {INSUFFICIENT_CODE - place: label for place, label in enumerate(labels)}

    @property
    def profiles(self) -> NDArray:
        return np.array([*self.classes, *reversed(self.special.values())], object)[self.codes]

    def counts(self) -> dict[str, int]:
        """Every class, and the special ones that occur."""
        counts = {name: int((self.codes == code).sum()) for code, name in enumerate(self.classes)}
        special = {name: self.codes == code for code, name in reversed(self.special.items())}
        return counts | {name: int(ears.sum()) for name, ears in special.items() if ears.any()}
