"""The models that the search has to beat. Each takes standardised predictors and scores."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from hearsteer.outcome.kernels import fit_sigmoids
from hearsteer.outcome.model import Formula
from hearsteer.outcome.search import FIRST_MIDPOINT, FIRST_SLOPE, constant


def mean_only(z: NDArray, y: NDArray) -> Formula:
    return constant(float(y.mean()))


def linear_then_sigmoid(z: NDArray, y: NDArray) -> Formula:
    """The form of the published model."""
    coefficients = np.linalg.lstsq(z, y - y.mean())[0]
    slopes, midpoints, _ = fit_sigmoids((y.mean() + z @ coefficients)[None], y, FIRST_SLOPE, FIRST_MIDPOINT)
    terms = [(one,) for one in range(z.shape[1])]
    return Formula(float(y.mean()), [*terms], coefficients.tolist(), float(slopes[0]), float(midpoints[0]))


def binomial_logistic(z: NDArray, y: NDArray) -> Formula:
    """By Newton's method. A trace of ridge keeps scores of 0 and 100 % from driving it to infinity."""
    design = np.column_stack([np.ones(len(z)), z])
    weights, ridge = np.zeros(design.shape[1]), 1e-6
    for _ in range(50):
        share = expit(design @ weights)
        curvature = design.T * (share * (1 - share)) @ design + ridge * np.eye(len(weights))
        step = np.linalg.solve(curvature, design.T @ (y / 100 - share) - ridge * weights)
        weights += step
        if np.abs(step).max() < 1e-9:
            break
    return Formula(float(weights[0]), [(one,) for one in range(z.shape[1])], weights[1:].tolist(), 1.0, 0.0)
