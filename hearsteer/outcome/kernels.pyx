"""The three inner loops of the model search, which validation repeats some ten thousand times."""
from libc.math cimport NAN, copysign, exp, fabs, sqrt

import numpy as np

cdef enum:
    MOST_TERMS = 4

# A term with less than this share of its variance left by the others adds nothing.
cdef double DEPENDENT = 1e-8


def fit_subsets(const double[:, ::1] gram, const double[::1] moments, const Py_ssize_t[:, ::1] subsets):
    """Least squares for each row of `subsets`, by Cholesky's method.

    gram: XᵀX of the centred terms; moments: Xᵀy
    Returns the coefficients, and the explained sum of squares, which is NaN for dependent terms.
    """
    cdef Py_ssize_t size = subsets.shape[1], model, i, j, k
    if size > MOST_TERMS:
        raise ValueError("too many terms")
    all_coefficients, all_explained = np.zeros((subsets.shape[0], size)), np.zeros(subsets.shape[0])
    cdef double[:, ::1] coefficients = all_coefficients
    cdef double[::1] explained = all_explained
    cdef double lower[MOST_TERMS][MOST_TERMS]  # with the diagonal inverted
    cdef double solved[MOST_TERMS]
    cdef double rest
    cdef const Py_ssize_t* terms
    for model in range(subsets.shape[0]):
        terms = &subsets[model, 0]
        for i in range(size):
            for j in range(i + 1):
                rest = gram[terms[i], terms[j]]
                for k in range(j):
                    rest -= lower[i][k] * lower[j][k]
                if j < i:
                    lower[i][j] = rest * lower[j][j]
                else:
                    lower[i][i] = 1 / sqrt(rest) if rest > DEPENDENT * gram[terms[i], terms[i]] else NAN
            rest = moments[terms[i]]
            for k in range(i):
                rest -= lower[i][k] * solved[k]
            solved[i] = rest * lower[i][i]
            explained[model] += solved[i] * solved[i]
        for i in reversed(range(size)):
            rest = solved[i]
            for k in range(i + 1, size):
                rest -= lower[k][i] * coefficients[model, k]
            coefficients[model, i] = rest * lower[i][i]
    return all_coefficients, all_explained


cdef double sigmoid_error(
    const double[::1] x, const double[::1] y, double centre, double offset, double slope, double[::1] fitted
) noexcept nogil:
    cdef double error = 0
    cdef Py_ssize_t i
    for i in range(x.shape[0]):
        fitted[i] = 100 / (1 + exp(-offset - slope * (x[i] - centre)))
        error += (y[i] - fitted[i]) ** 2
    return error


def fit_sigmoids(const double[:, ::1] linear, const double[::1] y, double first_slope, double first_midpoint):
    """Fit 100 / (1 + exp(−k (x − x₀))), k > 0, to y for each row x of `linear`, by Gauss and Newton.

    Returns k, x₀ and the fitted scores.
    """
    cdef Py_ssize_t models = linear.shape[0], count = linear.shape[1], model, i, _step, _halving
    results = np.empty(models), np.empty(models), np.empty((models, count))
    cdef double[::1] slopes = results[0], midpoints = results[1]
    cdef double[:, ::1] fitted = results[2]
    cdef double centre, offset, slope, error, tried, change, x, aa, ab, bb, ay, by, d_offset, d_slope
    cdef const double[::1] row
    cdef double[::1] scores
    for model in range(models):
        row, scores, centre = linear[model], fitted[model], 0
        for i in range(count):
            centre += row[i] / count
        slope, offset = first_slope, first_slope * (centre - first_midpoint)
        error = sigmoid_error(row, y, centre, offset, slope, scores)
        for _step in range(50):
            aa = bb = 1e-9  # keeps a constant x solvable
            ab = ay = by = 0
            for i in range(count):
                change, x = scores[i] * (1 - scores[i] / 100), row[i] - centre
                aa += change * change
                ab += change * change * x
                bb += change * change * x * x
                ay += change * (y[i] - scores[i])
                by += change * x * (y[i] - scores[i])
            d_offset = (bb * ay - ab * by) / (aa * bb - ab * ab)
            d_slope = (aa * by - ab * ay) / (aa * bb - ab * ab)
            if not d_offset * ay + d_slope * by > 1e-10 * error:
                break
            for _halving in range(30):
                tried = sigmoid_error(row, y, centre, offset + d_offset, slope + d_slope, scores)
                if tried < error and slope + d_slope > 0:
                    break
                d_offset, d_slope = d_offset / 2, d_slope / 2
            else:
                sigmoid_error(row, y, centre, offset, slope, scores)
                break
            offset, slope, error = offset + d_offset, slope + d_slope, tried
        slopes[model], midpoints[model] = slope, centre - offset / slope
    return results


cdef struct Moments:
    # Means and covariances of the terms, followed by the outcome.
    double mean[MOST_TERMS + 1]
    double cov[MOST_TERMS + 1][MOST_TERMS + 1]


cdef void moments_without(
    const double[:, ::1] data, const Moments* whole, Py_ssize_t fold, Py_ssize_t folds, Moments* out
) noexcept nogil:
    """`whole` holds plain sums. Row i belongs to fold i mod `folds`."""
    cdef Py_ssize_t width = data.shape[1], row = fold, i, j
    cdef double count = data.shape[0]
    out[0] = whole[0]
    while row < data.shape[0]:
        for i in range(width):
            out.mean[i] -= data[row, i]
            for j in range(width):
                out.cov[i][j] -= data[row, i] * data[row, j]
        row, count = row + folds, count - 1
    for i in range(width):
        out.mean[i] /= count
    for i in range(width):
        for j in range(width):
            out.cov[i][j] = out.cov[i][j] / count - out.mean[i] * out.mean[j]


cdef void jump(
    const Moments* moments, Py_ssize_t size, double absolute, double squared, double* b
) noexcept nogil:
    """Go straight to the optimum for b's zeros and signs, since descent crawls on correlated terms."""
    cdef double system[MOST_TERMS][MOST_TERMS + 1]
    cdef double factor
    cdef Py_ssize_t i, j, k
    for i in range(size):
        for j in range(size):
            system[i][j] = moments.cov[i][j] if b[i] else 0
        system[i][i] += squared if b[i] else 1
        system[i][size] = moments.cov[i][size] - copysign(absolute, b[i]) if b[i] else 0
    for i in range(size):
        if system[i][i] < DEPENDENT:
            return
        factor = 1 / system[i][i]
        for k in range(i + 1, size + 1):
            system[i][k] *= factor
        for j in range(size):
            if j != i:
                for k in range(i + 1, size + 1):
                    system[j][k] -= system[j][i] * system[i][k]
    # Stop at the first change of sign, up to which the loss falls.
    factor, k = 1, -1
    for i in range(size):
        if absolute and system[i][size] * b[i] < 0 and b[i] / (b[i] - system[i][size]) < factor:
            factor, k = b[i] / (b[i] - system[i][size]), i
    for i in range(size):
        b[i] = 0 if i == k else b[i] + factor * (system[i][size] - b[i])


cdef void descend(
    const Moments* moments, Py_ssize_t size, double absolute, double squared, double* b
) noexcept nogil:
    """Coordinate descent on half the mean squared error + absolute ‖b‖₁ + squared ‖b‖² / 2, from b."""
    cdef Py_ssize_t _sweep, i, j
    cdef double pull, moved
    cdef double inverse[MOST_TERMS]
    for i in range(size):
        inverse[i] = 1 / (moments.cov[i][i] + squared + 1e-12)
    for _sweep in range(1000):
        jump(moments, size, absolute, squared, b)
        moved = 0
        for i in range(size):
            pull = moments.cov[i][size] + moments.cov[i][i] * b[i]
            for j in range(size):
                pull -= moments.cov[i][j] * b[j]
            pull = (pull - min(max(pull, -absolute), absolute)) * inverse[i]
            moved, b[i] = max(moved, fabs(pull - b[i])), pull
        if moved < 1e-8:
            return


def fit_penalised(
    const double[:, ::1] data, const double[::1] mixings, const double[::1] penalties, Py_ssize_t folds
):
    """The elastic net for each mixing (1 is the lasso, 0 ridge), at its best cross-validated penalty.

    data: standardised terms, with the outcome as the last column
    Returns coefficients shaped (mixing, term).
    """
    cdef Py_ssize_t count = data.shape[0], size = data.shape[1] - 1, fold, mixing, penalty, row, i, j
    if size > MOST_TERMS or folds < 2:
        raise ValueError("too many terms, or too few folds")
    cdef double[:, :, ::1] path = np.zeros((mixings.shape[0], penalties.shape[0], size))
    cdef double[:, ::1] errors = np.zeros((mixings.shape[0], penalties.shape[0]))
    best = np.empty((mixings.shape[0], size))
    cdef double[:, ::1] chosen = best
    cdef Moments whole, rest
    cdef double residual, absolute
    cdef double* b
    for i in range(size + 1):
        whole.mean[i] = 0
        for j in range(size + 1):
            whole.cov[i][j] = 0
            for row in range(count):
                whole.cov[i][j] += data[row, i] * data[row, j]
        for row in range(count):
            whole.mean[i] += data[row, i]

    for fold in range(folds):
        moments_without(data, &whole, fold, folds, &rest)
        for mixing in range(mixings.shape[0]):
            for penalty in range(penalties.shape[0]):
                b, absolute = &path[mixing, penalty, 0], mixings[mixing] * penalties[penalty]
                descend(&rest, size, absolute, penalties[penalty] - absolute, b)
                row = fold
                while row < count:
                    residual = data[row, size] - rest.mean[size]
                    for i in range(size):
                        residual -= b[i] * (data[row, i] - rest.mean[i])
                    errors[mixing, penalty] += residual * residual
                    row += folds

    moments_without(data, &whole, count, folds, &rest)
    for mixing in range(mixings.shape[0]):
        penalty = 0
        for i in range(penalties.shape[0]):
            if errors[mixing, i] < errors[mixing, penalty]:
                penalty = i
        b, absolute = &path[mixing, penalty, 0], mixings[mixing] * penalties[penalty]
        descend(&rest, size, absolute, penalties[penalty] - absolute, b)
        for i in range(size):
            chosen[mixing, i] = b[i]
    return best
