"""The inner loops of the model search, which validation repeats some ten thousand times."""
from libc.math cimport NAN, copysign, exp, fabs, sqrt
from libc.string cimport memset

from rtcore.simd cimport vectorised

import numpy as np

cdef enum:
    MOST_TERMS = 4
    LANES = 32  # penalties that are tried side by side

# A term with less than this share of its variance left by the others adds nothing.
cdef double DEPENDENT = 1e-8
cdef double TIED = 5e-7


def fit_subsets(
    const double[:, ::1] gram,
    const double[::1] moments,
    const Py_ssize_t[:, ::1] subsets,
    const double[::1] signs=None,
):
    """Least squares for each row of `subsets`, by Cholesky's method.

    gram: XᵀX of the centred terms; moments: Xᵀy
    Returns the coefficients, and the explained sum of squares, which is NaN for dependent terms, and
    where a coefficient lacks the sign that `signs` has for its term.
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
        if signs is not None:
            rest = 1
            for i in range(size):
                rest = min(rest, coefficients[model, i] * signs[terms[i]])
            explained[model] = explained[model] if rest > 0 else NAN
    return all_coefficients, all_explained


def metrics(const double[:, :] fitted, const double[:] y):
    """R², r, RMSE and MAE, shaped (metric, model), for rows of fitted scores."""
    cdef Py_ssize_t count = y.shape[0], model, i
    if fitted.shape[1] != count:
        raise ValueError("the scores differ in number")
    found = np.empty((4, fitted.shape[0]))
    cdef double[:, ::1] out = found
    cdef double mean = 0, total = 0, centre, squares, absolutes, spread, product
    for i in range(count):
        mean += y[i] / count
    for i in range(count):
        total += (y[i] - mean) ** 2
    for model in range(fitted.shape[0]):
        centre = squares = absolutes = spread = product = 0
        for i in range(count):
            centre += fitted[model, i] / count
        for i in range(count):
            squares += (fitted[model, i] - y[i]) ** 2
            absolutes += fabs(fitted[model, i] - y[i])
            spread += (fitted[model, i] - centre) ** 2
            product += (fitted[model, i] - centre) * (y[i] - mean)
        out[0, model], out[1, model] = 1 - squares / max(total, 1e-12), product / sqrt(spread * total + 1e-12)
        out[2, model], out[3, model] = sqrt(squares / count), absolutes / count
    return found


def mean_ranks(const double[:, ::1] losses):
    """Each column's rank within each row, from 1 and shared in a tie, averaged over the rows."""
    cdef Py_ssize_t rows = losses.shape[0], columns = losses.shape[1], row, column, other
    ranks = np.empty(columns)
    cdef double[::1] out = ranks
    cdef double worse_by, balance
    for column in range(columns):
        balance = 0
        for row in range(rows):
            for other in range(columns):
                worse_by = losses[row, column] - losses[row, other]
                balance += copysign(1, worse_by) if fabs(worse_by) > TIED else 0
        out[column] = (balance / rows + columns + 1) / 2
    return ranks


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


cdef struct Nets:
    # Each lane lowers half the mean squared error + absolute ‖b‖₁ + squared ‖b‖² / 2.
    double absolute[LANES]
    double squared[LANES]
    double b[MOST_TERMS][LANES]


cdef void moments_without(
    const double[:, ::1] data, const Moments* whole, Py_ssize_t fold, Py_ssize_t folds, Moments* out
) noexcept nogil:
    """`whole` holds plain sums. Row i belongs to fold i mod `folds`."""
    cdef Py_ssize_t row = fold, i, j
    cdef double count = data.shape[0]
    out[0] = whole[0]
    while row < data.shape[0]:
        for i in range(MOST_TERMS + 1):
            out.mean[i] -= data[row, i]
            for j in range(MOST_TERMS + 1):
                out.cov[i][j] -= data[row, i] * data[row, j]
        row, count = row + folds, count - 1
    for i in range(MOST_TERMS + 1):
        out.mean[i] /= count
    for i in range(MOST_TERMS + 1):
        for j in range(MOST_TERMS + 1):
            out.cov[i][j] = out.cov[i][j] / count - out.mean[i] * out.mean[j]


cdef vectorised jump(Moments moments, Nets* nets) noexcept nogil:
    """Go straight to the optimum for b's zeros and signs, since descent crawls on correlated terms."""
    cdef double system[MOST_TERMS][MOST_TERMS + 1][LANES]
    cdef double share[LANES]
    cdef double factor, b, pull
    cdef Py_ssize_t i, j, k, lane
    for lane in range(LANES):
        share[lane] = 1
    for i in range(MOST_TERMS):
        for j in range(MOST_TERMS):
            for lane in range(LANES):
                system[i][j][lane] = moments.cov[i][j] if nets.b[i][lane] else 0
        for lane in range(LANES):
            b, factor = nets.b[i][lane], nets.squared[lane]
            pull = moments.cov[i][MOST_TERMS] - copysign(nets.absolute[lane], b)
            system[i][i][lane] += factor if b else 1
            system[i][MOST_TERMS][lane] = pull if b else 0
    for i in range(MOST_TERMS):
        for lane in range(LANES):
            factor = system[i][i][lane]
            share[lane] *= 0.0 if factor < DEPENDENT else 1.0
            system[i][i][lane] = 1 / (DEPENDENT if factor < DEPENDENT else factor)
        for k in range(i + 1, MOST_TERMS + 1):
            for lane in range(LANES):
                system[i][k][lane] *= system[i][i][lane]
            for j in range(MOST_TERMS):
                if j != i:
                    for lane in range(LANES):
                        system[j][k][lane] -= system[j][i][lane] * system[i][k][lane]
    # Stop at the first change of sign, up to which the loss falls. The diagonal now holds where each is.
    for i in range(MOST_TERMS):
        for lane in range(LANES):
            b, pull = nets.b[i][lane], system[i][MOST_TERMS][lane]
            factor = b / (b - pull)
            system[i][i][lane] = factor if nets.absolute[lane] * pull * b < 0 else 2
            share[lane] = min(share[lane], system[i][i][lane])
    for i in range(MOST_TERMS):
        for lane in range(LANES):
            b = nets.b[i][lane] + share[lane] * (system[i][MOST_TERMS][lane] - nets.b[i][lane])
            nets.b[i][lane] = 0 if system[i][i][lane] == share[lane] else b


cdef vectorised sweep(Moments moments, Nets* nets, double* moved) noexcept nogil:
    """One round of coordinate descent."""
    cdef Py_ssize_t i, j, lane
    cdef double pull, total = 0
    for i in range(MOST_TERMS):
        for lane in range(LANES):
            pull = moments.cov[i][MOST_TERMS] + moments.cov[i][i] * nets.b[i][lane]
            for j in range(MOST_TERMS):
                pull -= moments.cov[i][j] * nets.b[j][lane]
            pull -= min(max(pull, -nets.absolute[lane]), nets.absolute[lane])
            pull /= moments.cov[i][i] + nets.squared[lane] + 1e-12
            total += fabs(pull - nets.b[i][lane])
            nets.b[i][lane] = pull
    moved[0] = total


cdef void descend(Moments moments, Nets* nets) noexcept nogil:
    cdef Py_ssize_t _round
    cdef double moved
    for _round in range(1000):
        jump(moments, nets)
        sweep(moments, nets, &moved)
        if moved < 1e-7:
            return


def fit_penalised(
    const double[:, ::1] data, const double[::1] mixings, const double[::1] penalties, Py_ssize_t folds
):
    """The elastic net for each mixing (1 is the lasso, 0 ridge), at its best cross-validated penalty.

    data: four standardised terms, of which some may be all zero, and then the outcome
    Returns coefficients shaped (mixing, term).
    """
    cdef Py_ssize_t count = data.shape[0], steps = penalties.shape[0], fold, mixing, lane, best, row, i, j
    if data.shape[1] != MOST_TERMS + 1 or not 0 < mixings.shape[0] * steps <= LANES or folds < 2:
        raise ValueError("wrong number of terms, penalties or folds")
    coefficients = np.empty((mixings.shape[0], MOST_TERMS))
    cdef double[:, ::1] chosen = coefficients
    cdef double errors[LANES]
    cdef double residual
    cdef Moments whole, rest
    cdef Nets nets
    memset(&whole, 0, sizeof(whole))
    memset(&nets, 0, sizeof(nets))
    for lane in range(LANES):  # spare lanes repeat the first ones
        nets.absolute[lane] = mixings[lane // steps % mixings.shape[0]] * penalties[lane % steps]
        nets.squared[lane], errors[lane] = penalties[lane % steps] - nets.absolute[lane], 0
    for row in range(count):
        for i in range(MOST_TERMS + 1):
            whole.mean[i] += data[row, i]
            for j in range(MOST_TERMS + 1):
                whole.cov[i][j] += data[row, i] * data[row, j]

    for fold in range(folds):
        moments_without(data, &whole, fold, folds, &rest)
        descend(rest, &nets)
        row = fold
        while row < count:
            for lane in range(LANES):
                residual = data[row, MOST_TERMS] - rest.mean[MOST_TERMS]
                for i in range(MOST_TERMS):
                    residual -= nets.b[i][lane] * (data[row, i] - rest.mean[i])
                errors[lane] += residual * residual
            row += folds

    moments_without(data, &whole, count, folds, &rest)
    descend(rest, &nets)
    for mixing in range(mixings.shape[0]):
        best = mixing * steps
        for lane in range(best, best + steps):
            if errors[lane] < errors[best]:
                best = lane
        for i in range(MOST_TERMS):
            chosen[mixing, i] = nets.b[i][best]
    return coefficients
