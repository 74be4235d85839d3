"""What is estimated, and the values that come out."""

import math
from collections.abc import Mapping
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray


class Estimate(msgspec.Struct, frozen=True):
    """A value with its 95 % interval, in the unit of its quantity.

    Attributes
    ----------
    value, low, high : float
        A side that the data leave open is infinite. Then only the other side comes from the data.

    Examples
    --------
    >>> hearsteer.Estimate(4.0, 3.1, 5.2).high
    5.2
    """

    value: float
    low: float
    high: float

    @property
    def is_bound(self) -> bool:
        """Whether a side is open."""
        return not math.isfinite(self.high - self.low)


class Quantity(msgspec.Struct, frozen=True, repr_omit_defaults=True):
    """Something that a study estimates.

    Attributes
    ----------
    unit : str or None
    scale : {"linear", "log"}
        On a log scale, means are geometric and differences are factors.
    step : float
        A difference that matters, or on a log scale such a factor. Simulations give errors in steps.
    nuisance : bool
        Whether it is left out of a simulation's overall error.
    label, meaning, normal : str
        For reports: its name in the field's words and without the unit, a line that says what it means,
        and the published value for normal hearing with its source.

    Examples
    --------
    >>> hearsteer.load_study("gap-detection").estimator.quantity("threshold")
    Quantity(unit='ms', scale='log', step=1.05)
    """

    unit: str | None = None
    scale: Literal["linear", "log"] = "linear"
    step: float = 1.0
    nuisance: bool = False
    label: str = ""
    meaning: str = ""
    normal: str = ""

    def to_axis(self, value: ArrayLike) -> NDArray:
        """Where values are added and averaged. An open side stays open."""
        if self.scale == "linear":
            return np.asarray(value, float)
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(value, 0))

    def from_axis(self, place: ArrayLike) -> NDArray:
        """The reverse of `to_axis`."""
        if self.scale == "linear":
            return np.asarray(place, float)
        return np.where(np.equal(place, -np.inf), -np.inf, np.exp(place))


class Finding(msgspec.Struct, frozen=True):
    """Something about the listener that bears on the estimates.

    Attributes
    ----------
    kind : str
        Such as "guessing", "misfit", "absence" or "needs masking". After "unreliable", the run
        enters no mean.
    text : str
        In plain sentences.
    estimates : tuple of str
        The names of the estimates that it concerns, if not all.

    Examples
    --------
    >>> hearsteer.Finding("guessing", "The listener seems to guess.").kind
    'guessing'
    """

    kind: str
    text: str
    estimates: tuple[str, ...] = ()


UNRELIABLE, NEEDS_MASKING = "unreliable", "needs masking"


def interval(values: NDArray, weights: NDArray, share: float = 0.95) -> Estimate:
    """The weighted mean, and that central share."""
    mean, tail = float(values @ weights), round((1 - share) / 2, 9)
    low, high = np.quantile(values, [tail, 1 - tail], weights=weights, method="inverted_cdf").tolist()
    return Estimate(mean, min(low, mean), max(high, mean))


def proportion(count: int, total: int) -> Estimate:
    """With Wilson's interval."""
    z, share = 1.96, count / total
    middle = (count + z**2 / 2) / (total + z**2)
    half = z * math.sqrt(total * share * (1 - share) + z**2 / 4) / (total + z**2)
    return Estimate(share, max(min(middle - half, share), 0), min(max(middle + half, share), 1))


def mean_estimate(estimates: list[Estimate], quantity: Quantity) -> Estimate:
    """Of independent runs, on the quantity's scale. A side that is open in one of them stays open."""
    value, low, high = quantity.to_axis([(item.value, item.low, item.high) for item in estimates]).T
    mean, count = value.mean(), len(estimates)
    below, above = math.hypot(*(value - low)) / count, math.hypot(*(high - value)) / count
    return Estimate(*quantity.from_axis([mean, mean - below, mean + above]).tolist())


def quantity_named(name: str, quantities: Mapping[str, Quantity]) -> Quantity:
    """An estimate's name is its quantity's, with the condition in brackets if there are several."""
    return quantities.get(name) or quantities.get(name.partition(" (")[0]) or Quantity()
