"""The [model] section of a study. All inference works in steps: grid point k of a parameter is at k."""

import math
from typing import Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from runner.schema import Positive, Section

# The final estimate may lie this many steps outside the range, or half the range if that is more.
REACH_STEPS = 12
# Intervals treat a listener up to this far outside the range as no less likely than one inside.
OPEN_STEPS = 3
# Just outside the range the prior drops to this share. Further out it falls as the inverse square.
OUTSIDE_PRIOR = 0.1
TAIL_STEPS = 2.0
USUAL_LAPSES = (0, 0.01, 0.025, 0.06)
HIGHEST_LAPSE = 0.5
MOST_PARAMETERS = 32

Steps = Annotated[int, msgspec.Meta(ge=0, le=REACH_STEPS)]


class Prior(Section, frozen=True, kw_only=True):
    """What a lab expects from its earlier listeners. Its tails are heavy, so data can overrule it."""

    mean: float
    sd_steps: Annotated[float, msgspec.Meta(ge=0.2, le=1e6)]


class Parameter(Section, frozen=True, kw_only=True):
    first: float = msgspec.field(name="from")
    last: float = msgspec.field(name="to")
    points: Annotated[int, msgspec.Meta(ge=2, le=10_000)]
    scale: Literal["linear", "log"] = "linear"
    unit: str | None = None
    limits: tuple[float, float] | None = None  # values beyond these are impossible
    steer_beyond: tuple[Steps, Steps] = (0, 0)  # further grid points, below and above
    weight: Annotated[float, msgspec.Meta(ge=0, le=1e6)] = 1.0
    nuisance: bool = False
    prior: Prior | None = None
    each: str | None = None  # a field of the conditions, each of whose values has this parameter of its own
    tie_steps: Annotated[float, msgspec.Meta(ge=0.1, le=1e6)] | None = None  # the SD between neighbours

    def __post_init__(self) -> None:
        if not -math.inf < self.first < self.last < math.inf:
            raise ValueError(f"'from' ({self.first:g}) must be finite and below 'to' ({self.last:g})")
        if self.scale == "log" and self.first <= 0:
            raise ValueError(f"a log scale needs 'from' above zero, not {self.first:g}")
        if self.limits and not (self.limits[0] <= self.first and self.last <= self.limits[1]):
            raise ValueError("'limits' must enclose the range from 'from' to 'to'")
        if self.tie_steps and not self.each:
            raise ValueError("'tie_steps' needs 'each', the field along which the values are tied")
        if self.prior and not self.reach[0] <= self.steps(self.prior.mean) <= self.reach[1]:
            raise ValueError(f"the prior's mean, {self.prior.mean:g}, lies far outside the range")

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
    def step(self) -> float:
        """From one grid point to the next: a factor on a log scale, and otherwise a difference."""
        first, second = self.value([0, 1]).tolist()
        return second / first if self.scale == "log" else second - first

    @property
    def possible_steps(self) -> tuple[float, float]:
        low, high = self.steps(self.limits).tolist() if self.limits else (-math.inf, math.inf)
        return low, high

    @property
    def reach(self) -> tuple[float, float]:
        """The steps between which the final estimate is sought."""
        low, high = self.possible_steps
        beyond = max(REACH_STEPS, self.points // 2)
        return max(low, -beyond), min(high, self.points - 1 + beyond)

    @property
    def grid(self) -> NDArray:
        """The steps at which the table is built."""
        low, high = self.possible_steps
        steps = np.arange(-self.steer_beyond[0], self.points + self.steer_beyond[1], dtype=float)
        return steps[(steps > low - 1e-9) & (steps < high + 1e-9)]

    def log_prior(self, steps: NDArray) -> NDArray:
        """For steering and the estimate's value: flat across the range and lower outside, or the lab's."""
        if self.prior:
            # Student's t with five degrees of freedom
            return -3 * np.log1p(self.score(steps) ** 2 / 3)
        outside = self._outside(steps)
        return np.where(outside > 0, math.log(OUTSIDE_PRIOR), 0) - 2 * np.log1p(outside / TAIL_STEPS)

    def score(self, steps: NDArray) -> NDArray:
        """The distance from the prior's mean, in its SDs."""
        assert self.prior
        return (steps - self.steps(self.prior.mean)) / self.prior.sd_steps

    def log_open_prior(self, steps: NDArray) -> NDArray:
        """For intervals, which must also hold for a listener whom nobody expected."""
        return -2 * np.log1p(np.maximum(self._outside(steps) - OPEN_STEPS, 0) / TAIL_STEPS)

    def _outside(self, steps: NDArray) -> NDArray:
        """Each end point stands for half a step beyond it."""
        return np.maximum(np.abs(steps - (self.points - 1) / 2) - self.points / 2, 0)


class Derived(Section, frozen=True, kw_only=True):
    """A function of the parameters."""

    function: str
    step: Positive  # a difference that matters, or on a log scale such a factor
    scale: Literal["linear", "log"] = "linear"
    unit: str | None = None
    weight: Annotated[float, msgspec.Meta(ge=0, le=1e6)] = 0.0  # above 0, steering and stopping aim at it

    def __post_init__(self) -> None:
        if self.scale == "log" and self.step <= 1:
            raise ValueError("on a log scale, 'step' is a factor above 1")

    def steps(self, value: NDArray) -> NDArray:
        if self.scale == "linear":
            return value / self.step
        with np.errstate(all="ignore"):
            return np.log(value) / math.log(self.step)

    def value(self, steps: ArrayLike) -> NDArray:
        return np.multiply(steps, self.step) if self.scale == "linear" else np.power(self.step, steps)


class Correlation(Section, frozen=True, kw_only=True):
    between: tuple[str, str]
    r: Annotated[float, msgspec.Meta(gt=-1, lt=1)]


class ModelSettings(Section, frozen=True, kw_only=True):
    function: str
    axes: tuple[str, ...] = ()  # of an array in a NumPy or MATLAB file, in order
    returns: Literal["probability", "d_prime"] = "probability"
    parameters: Annotated[dict[str, Parameter], msgspec.Meta(min_length=1, max_length=MOST_PARAMETERS)]
    derived: Annotated[dict[str, Derived], msgspec.Meta(max_length=MOST_PARAMETERS)] = msgspec.field(
        default_factory=dict
    )
    correlations: tuple[Correlation, ...] = ()
    instances: Literal["auto", "grid", "draws"] = "auto"
    lapses: Annotated[tuple[float, ...], msgspec.Meta(min_length=1, max_length=32)] = USUAL_LAPSES
    frequent_lapses: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.02  # the prior's share above those
    tolerance: Annotated[float, msgspec.Meta(ge=1e-6, le=0.02)] | None = None  # the tightest that fits
    memory_mb: Positive = 512

    def __post_init__(self) -> None:
        if list(self.lapses) != sorted(set(self.lapses)) or self.lapses[0] < 0 or self.lapses[-1] >= 1:
            raise ValueError("'lapses' must rise, from at least 0 to below 1")
        if not (self.of_interest or any(item.weight for item in self.derived.values())):
            raise ValueError("at least one parameter must have weight and be no nuisance")
        if twice := self.derived.keys() & self.parameters.keys():
            raise ValueError(f"'{min(twice)}' is both a parameter and derived")
        pairs = {frozenset(item.between) for item in self.correlations}
        if len(pairs) < len(self.correlations) or any(len(pair) < 2 for pair in pairs):
            raise ValueError("'correlations' must name two different parameters each, and no pair twice")
        names, matrix = self.correlated
        for name in names:
            if name not in self.parameters or not self.parameters[name].prior or self.parameters[name].each:
                raise ValueError(f"to be correlated, '{name}' must be a parameter with 'prior' and no 'each'")
        if names and np.linalg.eigvalsh(matrix)[0] < 1e-6:
            raise ValueError("these 'correlations' cannot all hold at once; pairs that are left out have 0")

    @property
    def correlated(self) -> tuple[list[str], NDArray]:
        """The parameters that `correlations` names, and their matrix."""
        names = list(dict.fromkeys(name for item in self.correlations for name in item.between))
        matrix = np.eye(len(names))
        for item in self.correlations:
            first, second = map(names.index, item.between)
            matrix[first, second] = matrix[second, first] = item.r
        return names, matrix

    @property
    def functions(self) -> list[str]:
        """The model's, and those of its derived quantities."""
        return [self.function, *(item.function for item in self.derived.values())]

    @property
    def of_interest(self) -> list[str]:
        return [name for name, item in self.parameters.items() if item.weight > 0 and not item.nuisance]

    @property
    def lapse_axis(self) -> list[tuple[float, float]]:
        """(rate, prior weight) pairs. One high rate makes steering test whether misses are mere lapses."""
        axis = [(rate, (1 - self._frequent_share) / len(self.lapses)) for rate in self.lapses]
        frequent = (self.lapses[-1] + HIGHEST_LAPSE) / 2, self._frequent_share
        return [*axis, frequent] if self._frequent_share else axis

    def lapse_quantile(self, share: NDArray) -> NDArray:
        """Of the continuous prior, in which each gap between the listed rates is equally likely."""
        return np.interp(share, *self.lapse_knots)

    @property
    def lapse_knots(self) -> tuple[NDArray, NDArray]:
        """Shares of the prior, and the rates that they lie under."""
        shares = np.append(np.linspace(0, 1 - self._frequent_share, len(self.lapses)), 1)
        return shares, np.append(self.lapses, HIGHEST_LAPSE if self._frequent_share else self.lapses[-1])

    @property
    def _frequent_share(self) -> float:
        return self.frequent_lapses if len(self.lapses) > 1 and self.lapses[-1] < HIGHEST_LAPSE else 0.0
