"""The error of a mean of staircase tracks, from how much all listeners' tracks scatter.

A staircase's own interval is on the safe side, and its width is mostly chance.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from runner.inference.direct.tracks import TrackResult
from runner.inference.estimates import Estimate, Quantity
from runner.trial import Condition

FEWEST_DEGREES_OF_FREEDOM = 4  # of repeated tracks, to tell their scatter


def tracks_behind(
    name: str, condition: Condition, estimate: Estimate, quantity: Quantity, tracks: Sequence[TrackResult]
) -> tuple[float, ...]:
    """The thresholds of which that estimate is the mean. There are none if it comes from a curve."""
    own = [
        track.threshold
        for track in tracks
        if track.threshold is not None and condition.items() <= track.condition.items()
    ]
    if name != "threshold" or not own or estimate.is_bound:
        return ()
    return tuple(own) if np.isclose(quantity.from_axis(quantity.to_axis(own).mean()), estimate.value) else ()


def scatter(repeats: Iterable[NDArray]) -> tuple[float, int]:
    """The variance of a track about its run's mean, and the degrees of freedom."""
    squares, df = 0.0, 0
    for own in repeats:
        squares, df = squares + own.var() * len(own), df + len(own) - 1
    return squares / max(df, 1), df
