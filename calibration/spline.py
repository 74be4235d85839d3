"""A cubic spline. SciPy has one, but importing it would take half of the booth's memory."""

import numpy as np
from numpy.typing import NDArray

LEVELS_OFF_WITHIN = 0.05


def spline(at: NDArray, x: NDArray, y: NDArray) -> NDArray:
    """Beyond the ends it levels off. It has no kink anywhere, which a filter could not follow."""
    widths, rises = np.diff(x), np.diff(y)
    slopes = _slopes(widths, rises)
    inside = np.clip(at, x[0], x[-1])
    piece = np.clip(np.searchsorted(x, inside) - 1, 0, len(x) - 2)
    t = (inside - x[piece]) / widths[piece]
    bend = widths[piece] * t * (1 - t) * ((1 - t) * slopes[piece] - t * slopes[piece + 1])
    beyond = LEVELS_OFF_WITHIN * np.tanh((at - inside) / LEVELS_OFF_WITHIN)
    return (
        y[piece] + rises[piece] * t * t * (3 - 2 * t) + bend + beyond * np.where(at < x[0], *slopes[[0, -1]])
    )


def _slopes(widths: NDArray, rises: NDArray) -> NDArray:
    """The curvature is continuous, and constant in the two outer pieces."""
    if len(widths) == 1:
        return np.repeat(rises / widths, 2)
    own, pull = 2 / widths, 3 * rises / widths**2
    system = np.diag(np.pad(own, (0, 1)) + np.pad(own, (1, 0)))
    system += np.diag(1 / widths, 1) + np.diag(1 / widths, -1)
    wanted = np.pad(pull, (0, 1)) + np.pad(pull, (1, 0))
    system[[0, -1], [0, -1]] /= 2
    wanted[[0, -1]] *= 2 / 3
    # Two close points that disagree must not fling the curve far out beside them.
    steepest = 2 * _larger_neighbour(np.abs(rises)) / _larger_neighbour(widths)
    return np.clip(np.linalg.solve(system, wanted), -steepest, steepest)


def _larger_neighbour(of_pieces: NDArray) -> NDArray:
    return np.maximum(np.pad(of_pieces, (0, 1)), np.pad(of_pieces, (1, 0)))
