"""What every framework returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

UNIDENTIFIED, INSUFFICIENT = "unidentified", "insufficient data"
UNIDENTIFIED_CODE, INSUFFICIENT_CODE = -2, -1


@dataclass(frozen=True)
class Assignment:
    """One framework's classes for some ears. `codes` index `classes`, or are one of the two special codes."""

    title: str
    status: str
    source: str
    classes: list[str]
    codes: NDArray
    frequencies_hz: Sequence[float]  # the air thresholds that the framework asks for
    extras: dict[str, NDArray] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    @property
    def profiles(self) -> NDArray:
        return np.array([*self.classes, UNIDENTIFIED, INSUFFICIENT], object)[self.codes]

    def counts(self) -> dict[str, int]:
        """Every class, and the special ones that occur."""
        counts = {name: int((self.codes == code).sum()) for code, name in enumerate(self.classes)}
        special = {
            UNIDENTIFIED: self.codes == UNIDENTIFIED_CODE,
            INSUFFICIENT: self.codes == INSUFFICIENT_CODE,
        }
        return counts | {name: int(ears.sum()) for name, ears in special.items() if ears.any()}
