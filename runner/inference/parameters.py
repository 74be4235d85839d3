"""The [model] section of a study. All inference works in steps: grid point k of a parameter is at k."""

import math
from typing import Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from runner.schema import Positive, Section

# The final estimate may lie this many steps outside the grid.
REACH_STEPS = 12
# Outside the grid the prior falls as (1 + distance / TAIL_STEPS)^−2.
TAIL_STEPS = 2.0

Steps = Annotated[int, msgspec.Meta(ge=0, le=REACH_STEPS)]


class Parameter(Section, frozen=True, kw_only=True):
    first: float = msgspec.field(name="from")
    last: float = msgspec.field(name="to")
    points: Annotated[int, msgspec.Meta(ge=2, le=10_000)]
    scale: Literal["linear", "log"] = "linear"
    limits: tuple[float, float] | None = None  # values beyond these are impossible
    steer_beyond: tuple[Steps, Steps] = (0, 0)  # further grid points, below and above
    weight: Annotated[float, msgspec.Meta(ge=0, le=1e6)] = 1.0
    nuisance: bool = False

    def __post_init__(self) -> None:
        if not -math.inf < self.first < self.last < math.inf:
            raise ValueError(f"'from' ({self.first:g}) must be finite and below 'to' ({self.last:g})")
        if self.scale == "log" and self.first <= 0:
            raise ValueError(f"a log scale needs 'from' above zero, not {self.first:g}")
        if self.limits and not (self.limits[0] <= self.first and self.last <= self.limits[1]):
            raise ValueError("'limits' must enclose the range from 'from' to 'to'")

    def value(self, steps: ArrayLike) -> NDArray:
        share = np.asarray(steps) / (self.points - 1)
        if self.scale == "log":
            return self.first * (self.last / self.first) ** share
        return self.first + (self.last - self.first) * share

    def steps(self, value: ArrayLike) -> NDArray:
        if self.scale == "log":
            with np.errstate(divide="ignore"):
                share = np.log(np.maximum(value, 0) / self.first) / math.log(self.last / self.first)
        else:
            share = (np.asarray(value) - self.first) / (self.last - self.first)
        return share * (self.points - 1)

    @property
    def possible_steps(self) -> tuple[float, float]:
        low, high = self.steps(self.limits).tolist() if self.limits else (-math.inf, math.inf)
        return low, high

    @property
    def reach(self) -> tuple[float, float]:
        """The steps between which the final estimate is sought."""
        low, high = self.possible_steps
        return max(low, -REACH_STEPS), min(high, self.points - 1 + REACH_STEPS)

    @property
    def grid(self) -> NDArray:
        """The steps at which the table is built."""
        low, high = self.possible_steps
        steps = np.arange(-self.steer_beyond[0], self.points + self.steer_beyond[1], dtype=float)
        return steps[(steps > low - 1e-9) & (steps < high + 1e-9)]

    def log_prior(self, steps: NDArray) -> NDArray:
        """Flat across the stated range, whose end points stand for half a step beyond it."""
        outside = np.maximum(np.abs(steps - (self.points - 1) / 2) - self.points / 2, 0)
        return -2 * np.log1p(outside / TAIL_STEPS)


class ModelSettings(Section, frozen=True, kw_only=True):
    function: str
    returns: Literal["probability", "d_prime"] = "probability"
    parameters: Annotated[dict[str, Parameter], msgspec.Meta(min_length=1, max_length=12)]
    lapses: Annotated[tuple[float, ...], msgspec.Meta(min_length=1, max_length=32)] = (0, 0.015, 0.04, 0.1)
    tolerance: Annotated[float, msgspec.Meta(ge=1e-6, le=0.02)] = 0.001
    memory_mb: Positive = 512

    def __post_init__(self) -> None:
        if list(self.lapses) != sorted(set(self.lapses)) or self.lapses[0] < 0 or self.lapses[-1] >= 1:
            raise ValueError("'lapses' must rise, from at least 0 to below 1")
        if not self.of_interest:
            raise ValueError("at least one parameter must have weight and be no nuisance")

    @property
    def of_interest(self) -> list[str]:
        return [name for name, item in self.parameters.items() if item.weight > 0 and not item.nuisance]
