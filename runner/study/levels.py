"""The [levels] section of a study: what a procedure may vary."""

from collections.abc import Iterable
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from runner.errors import InputError
from runner.inference.estimates import Quantity
from runner.schema import Positive, Section

MOST_LEVELS = 1_000


class Levels(Section, frozen=True, kw_only=True):
    lowest: float = msgspec.field(name="from")
    highest: float = msgspec.field(name="to")
    step: Positive
    unit: str = "dB"
    scale: Literal["linear", "log"] = "linear"  # on a log scale, every step is a factor
    easier: Literal["higher", "lower"] = "higher"  # lower, if the level is a masker's
    relative_to: str | None = None  # a result of the listener's that the levels count from

    def __post_init__(self) -> None:
        if self.scale == "log" and not (self.lowest > 0 and self.highest > 0 and self.step > 1):
            raise ValueError("a log scale needs levels above zero, and a 'step' that is a factor above 1")
        if not 1 <= self._steps < MOST_LEVELS:
            raise ValueError(f"'from' must be below 'to', by 1 to {MOST_LEVELS - 1} steps")
        if self.scale == "linear" and abs(self._steps - round(self._steps)) > 1e-6:
            raise ValueError(f"steps of {self.step:g} from {self.lowest:g} do not end at {self.highest:g}")

    @property
    def _steps(self) -> float:
        low, high, step = self.to_axis([self.lowest, self.highest, self.step]).tolist()
        return (high - low) / step

    @property
    def sign(self) -> int:
        """1 if performance rises with the level, and -1 if it falls."""
        return 1 if self.easier == "higher" else -1

    @property
    def easiest(self) -> float:
        return self.highest if self.easier == "higher" else self.lowest

    @property
    def hardest(self) -> float:
        return self.lowest if self.easier == "higher" else self.highest

    def easier_of(self, first: float, second: float) -> float:
        return max(first, second) if self.easier == "higher" else min(first, second)

    def to_axis(self, level: ArrayLike) -> NDArray:
        """Where levels, and steps, are added and averaged."""
        return np.log(level) if self.scale == "log" else np.asarray(level, float)

    def from_axis(self, place: ArrayLike) -> NDArray:
        return np.exp(place) if self.scale == "log" else np.asarray(place, float)

    @property
    def quantity(self) -> Quantity:
        """That of a threshold among them."""
        return Quantity(self.unit, self.scale, self.step)

    def mean(self, levels: list[float]) -> float:
        """Geometric on a log scale."""
        return float(self.from_axis(self.to_axis(levels).mean()))

    def values(self) -> NDArray:
        spaced = np.geomspace if self.scale == "log" else np.linspace
        return spaced(self.lowest, self.highest, round(self._steps) + 1).round(10)

    def index(self, level: float) -> int:
        """Of the nearest of `values()`."""
        low, at, high = self.to_axis([self.lowest, self.clip(level), self.highest]).tolist()
        return round((at - low) / (high - low) * round(self._steps))

    def clip(self, level: float) -> float:
        return min(max(level, self.lowest), self.highest)

    def check_steps(self, key: str, steps: Iterable[float]) -> None:
        if self.scale == "log" and min(steps) <= 1:
            raise InputError(f"{key}: on the log scale of [levels], they are factors above 1.")

    def check_within(self, key: str, *levels: float) -> None:
        for level in levels:
            if self.clip(level) != level:
                raise InputError(
                    f"{key}: {level:g} lies outside [levels], from {self.lowest:g} to {self.highest:g}."
                )
