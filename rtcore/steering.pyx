"""The posterior over model instances and lapse rates, and the choice of the next stimulus.

With lapse rate λ, guess rate g and tabled probability Q, an answer is wrong with probability
(1 − g) + (1 − λ)(Q − (1 − g)). That is linear in Q, so every posterior expectation needs only
`attentive`, the weights times (1 − λ) summed over lapse rates, and one sum per factor.
"""
from libc.math cimport log
from libc.string cimport memset

import numpy as np

include "kernels.pxi"

# Tiles with less than this share of the posterior are left out of decisions, but still updated.
cdef double DORMANT = 1e-9
# Easy levels tell of the lapse rate, the easier the better, by amounts that the table cannot resolve.
# So among gains this close, in nats, the highest level wins, as it does in exact arithmetic.
cdef double ENTROPY_TIE = 1e-7


cdef inline double entropy(double p) noexcept nogil:
    return -p * log(p) - (1 - p) * log(1 - p)


cdef class Steering:
    """Owns all of its memory from the start, and computes without the GIL. Use it from one thread.

    table: a ModelTable
    coordinates: (parameters, instances), in the units whose summed variance is to be lowered
    prior: (instances,), in any scale
    lapses: (rate, prior weight) pairs
    """

    cdef const long long[::1] starts
    cdef const float[:, ::1] loadings, coordinates
    cdef const int16_t[:, ::1] factors
    cdef const double[::1] lapses
    cdef double[:, ::1] weights, sums, dots, gain, correct
    cdef const unsigned char[:, ::1] varies
    cdef Py_ssize_t[::1] source
    cdef double[::1] scale
    cdef double[::1] mean, variance, first, tile_mass, row_totals, by_level, wide_mass, wide_attentive
    cdef float[::1] attentive, missed, mass
    cdef float[:, ::1] rows
    cdef double total, guess_rate
    cdef Py_ssize_t conditions, levels, instances, parameters
    cdef bint by_entropy

    def __init__(self, table, coordinates, prior, lapses, double guess_rate, bint by_entropy=False):
        self.starts = np.ascontiguousarray(table.starts, np.longlong)
        self.loadings, self.factors = table.loadings, table.factors
        self.coordinates = np.ascontiguousarray(coordinates, np.float32)
        self.lapses, lapse_prior = np.array(np.transpose(lapses), np.float64, order="C")
        self.guess_rate, self.by_entropy = guess_rate, by_entropy
        self.conditions, self.levels = len(table.starts) - 1, self.loadings.shape[1]
        self.parameters, self.instances = self.coordinates.shape[0], self.factors.shape[1]
        self._check(table, np.asarray(prior), lapse_prior)

        padded_rows = (self.parameters + GROUP) // GROUP * GROUP
        self.weights = np.outer(lapse_prior / lapse_prior.sum(), np.divide(prior, np.sum(prior)))
        self.attentive = np.zeros(self.instances, np.float32)
        self.tile_mass = np.zeros((self.instances + TILE - 1) // TILE)
        self.mean, self.variance, self.first = np.zeros((3, self.parameters))
        self.gain, self.correct = np.zeros((2, self.conditions, self.levels))
        self.by_level = np.zeros(self.levels)
        self.wide_mass, self.wide_attentive = np.zeros((2, TILE))
        self.missed, self.mass = np.zeros((2, TILE), np.float32)
        self.row_totals, self.scale = np.ones((2, 1 + self.parameters))
        self.source = np.zeros(1 + self.parameters, np.intp)
        self.sums = np.zeros((self.factors.shape[0], 1 + self.parameters))
        self.dots = np.zeros((2, padded_rows))
        tiles = np.arange(0, self.instances, TILE)
        highest = np.maximum.reduceat(self.coordinates, tiles, axis=1)
        lowest = np.minimum.reduceat(self.coordinates, tiles, axis=1)
        self.varies = np.ascontiguousarray(highest > lowest, np.uint8)
        # Loads that straddle cache lines take twice as long.
        spare = np.zeros(padded_rows * TILE + 16, np.float32)
        self.rows = spare[-spare.ctypes.data % 64 // 4:][:padded_rows * TILE].reshape(padded_rows, TILE)

        self.total = 1
        for _ in range(2):  # the second pass takes the variance about the first pass's mean
            self._update(0, 0, 0, 0)

    def _check(self, table, prior, lapse_prior):
        ranks = np.diff(table.starts)
        if not (
            self.conditions > 0 and self.levels > 0 and table.starts[0] == 0 and ranks.min() > 0
            and ranks.sum() == self.factors.shape[0] == self.loadings.shape[0]
            and prior.shape == (self.instances,) and self.coordinates.shape[1] == self.instances
        ):
            raise ValueError("the shapes of the table, the coordinates and the prior do not agree")
        for weights in (prior, lapse_prior):
            if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.sum() > 0):
                raise ValueError("the prior must be finite, not negative, and not all zero")
        if not (0 <= np.min(self.lapses) <= np.max(self.lapses) < 1 and 0 <= self.guess_rate < 1):
            raise ValueError("lapse and guess rates must be at least 0 and below 1")

    def update(self, Py_ssize_t condition, Py_ssize_t level, bint correct):
        """Take in one answer to the stimulus with these indices."""
        if not (0 <= condition < self.conditions and 0 <= level < self.levels):
            raise IndexError(f"the table has no condition {condition} at level {level}")
        with nogil:
            self._update(condition, level, correct, -1 if correct else 1)

    def choose(self, condition=None):
        """The (condition, level) indices that gain most, within one condition if it is given."""
        cdef Py_ssize_t begin = 0, end = self.conditions, best
        if condition is not None:
            if not 0 <= condition < self.conditions:
                raise IndexError(f"the table has no condition {condition}")
            begin, end = condition, condition + 1
        with nogil:
            best = self._choose(begin, end)
        return best // self.levels, best % self.levels

    @property
    def gains(self):
        """(conditions, levels): the expected gain of the stimuli that `choose` last weighed."""
        return np.asarray(self.gain)

    @property
    def predicted(self):
        """(conditions, levels): the probability of a correct answer to those stimuli."""
        return np.asarray(self.correct)

    @property
    def variances(self):
        """(parameters,): the posterior variance of each coordinate."""
        return np.asarray(self.variance)

    def posterior(self):
        """A new array over the instances, whatever the lapse rate, that sums to one."""
        return np.sum(self.weights, axis=0) / self.total

    cdef void _update(self, Py_ssize_t condition, Py_ssize_t level, bint correct, double sign) noexcept nogil:
        """The likelihood is correct + sign × P(wrong). A sign of 0 only refreshes the sums."""
        cdef Py_ssize_t tile, begin, n, k, j
        cdef double lapse, offset, scale = 1 / self.total, total = 0, unused
        self.first[:] = 0
        self.variance[:] = 0
        for tile in range(self.tile_mass.shape[0]):
            begin = tile * TILE
            n = min(<Py_ssize_t>TILE, self.instances - begin)
            self._reconstruct(condition, level, begin, n)
            memset(&self.wide_mass[0], 0, n * sizeof(double))
            memset(&self.wide_attentive[0], 0, n * sizeof(double))
            for k in range(self.lapses.shape[0]):
                lapse = self.lapses[k]
                offset = correct + sign * lapse * (1 - self.guess_rate) if sign else 1
                reweight(
                    &self.weights[k, begin], &self.missed[0], offset * scale, sign * (1 - lapse) * scale,
                    1 - lapse, n, &self.wide_mass[0], &self.wide_attentive[0],
                )
            narrow(&self.wide_mass[0], n, &self.mass[0], &self.tile_mass[tile])
            total += self.tile_mass[tile]
            narrow(&self.wide_attentive[0], n, &self.attentive[begin], &unused)
            if self.tile_mass[tile] > NEGLIGIBLE:
                for j in range(self.parameters):
                    add_moments(
                        &self.mass[0], &self.coordinates[j, begin], self.mean[j], n,
                        &self.first[j], &self.variance[j],
                    )
        self.total = total
        for j in range(self.parameters):
            self.first[j] /= total
            self.mean[j] = <float>self.mean[j] + self.first[j]
            self.variance[j] = max(self.variance[j] / total - self.first[j] * self.first[j], 0)

    cdef void _reconstruct(
        self, Py_ssize_t condition, Py_ssize_t level, Py_ssize_t begin, Py_ssize_t n
    ) noexcept nogil:
        cdef Py_ssize_t row = self.starts[condition]
        reconstruct(
            &self.factors[row, begin], self.instances, &self.loadings[row, level], self.levels,
            self.starts[condition + 1] - row, n, &self.missed[0],
        )

    cdef Py_ssize_t _choose(self, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
        cdef Py_ssize_t condition, index, best = begin * self.levels
        cdef double* gain = &self.gain[0, 0]
        cdef double least
        self._sum_factors(self.starts[begin], self.starts[end])
        for condition in range(begin, end):
            self._predict(condition)
            if self.by_entropy:
                self._information(condition)
            else:
                self._variance_reduction(condition)
        for index in range(best, end * self.levels):
            if gain[index] > gain[best]:
                best = index
        if self.by_entropy:
            least = gain[best] - ENTROPY_TIE
            while (best + 1) % self.levels and gain[best + 1] > least:
                best += 1
        return best

    cdef void _sum_factors(self, Py_ssize_t first_row, Py_ssize_t end_row) noexcept nogil:
        """sums[r, 0] = Σ attentive·factor r, and sums[r, 1 + j] also has centred coordinate j."""
        cdef Py_ssize_t tile, begin, n, column, pair, r, k, group, used, count, columns = 1 + self.parameters
        memset(&self.sums[first_row, 0], 0, (end_row - first_row) * columns * sizeof(double))
        self.row_totals[:] = 0
        for tile in range(self.tile_mass.shape[0]):
            if self.tile_mass[tile] < DORMANT * self.total:
                continue
            begin = tile * TILE
            n = min(<Py_ssize_t>TILE, self.instances - begin)
            used = self._fill_rows(tile, n)
            for pair in range((end_row - first_row + 1) // 2):
                r = first_row + 2 * pair
                count = min(end_row - r, 2)
                if self.instances > CACHED_INSTANCES:
                    for k in range(r + 2, min(r + 4, end_row)):
                        prefetch(&self.factors[k, begin], 2 * n)
                for group in range((used + GROUP - 1) // GROUP):
                    project(
                        &self.factors[r, begin], &self.factors[r + count - 1, begin],
                        &self.rows[group * GROUP, 0], n,
                        &self.dots[0, group * GROUP], &self.dots[1, group * GROUP],
                    )
                for k in range(count):
                    for column in range(columns):
                        self.sums[r + k, column] += self.scale[column] * self.dots[k, self.source[column]]

    cdef Py_ssize_t _fill_rows(self, Py_ssize_t tile, Py_ssize_t n) noexcept nogil:
        """Each column of the sums becomes `scale` times the row `source`. Returns the number of rows.

        A coordinate that is constant across the tile, as a grid's outer ones are, needs no row of its own.
        """
        cdef Py_ssize_t j, used = 1, begin = tile * TILE
        cdef double total
        copy_row(&self.attentive[begin], n, &self.rows[0, 0], &total)
        self.row_totals[0] += total
        for j in range(self.parameters):
            if self.varies[j, tile]:
                weighted_row(
                    &self.attentive[begin], &self.coordinates[j, begin], self.mean[j], n,
                    &self.rows[used, 0], &self.row_totals[1 + j],
                )
                self.source[1 + j], self.scale[1 + j] = used, 1
                used += 1
            else:
                self.source[1 + j], self.scale[1 + j] = 0, self.coordinates[j, begin] - <float>self.mean[j]
                self.row_totals[1 + j] += self.scale[1 + j] * total
        return used

    cdef void _expect(self, Py_ssize_t condition, Py_ssize_t column) noexcept nogil:
        """by_level = Σ row·(Q − (1 − g)), for the row behind this column of the sums."""
        cdef Py_ssize_t row = self.starts[condition]
        expand(
            &self.loadings[row, 0], &self.sums[row, column], self.sums.shape[1],
            self.starts[condition + 1] - row, self.levels,
            -(1 - self.guess_rate) * self.row_totals[column], &self.by_level[0],
        )

    cdef void _predict(self, Py_ssize_t condition) noexcept nogil:
        cdef Py_ssize_t level
        cdef double scale = 1 / self.total
        self._expect(condition, 0)
        for level in range(self.levels):
            self.correct[condition, level] = min(
                max(self.guess_rate - self.by_level[level] * scale, CLIP), 1 - CLIP
            )

    cdef void _variance_reduction(self, Py_ssize_t condition) noexcept nogil:
        """On average an answer lowers the summed variance by Σ cov(coordinate, P)² / (p̄(1 − p̄))."""
        cdef Py_ssize_t j, level
        cdef double* gain = &self.gain[condition, 0]
        cdef const double* covariance = &self.by_level[0]
        cdef const double* correct = &self.correct[condition, 0]
        cdef double square = self.total * self.total
        memset(gain, 0, self.levels * sizeof(double))
        for j in range(self.parameters):
            self._expect(condition, 1 + j)
            for level in range(self.levels):
                gain[level] += covariance[level] * covariance[level]
        for level in range(self.levels):
            gain[level] /= square * correct[level] * (1 - correct[level])

    cdef void _information(self, Py_ssize_t condition) noexcept nogil:
        """The expected drop in entropy, H(p̄) − Σ w·H(P). Not linear in the table, so far slower."""
        cdef Py_ssize_t tile, begin, n, level, k, i
        cdef double lapse, weight, wrong, noise, mean_wrong, mass
        cdef double least = DORMANT * self.total / self.instances
        for level in range(self.levels):
            noise = mean_wrong = mass = 0
            for tile in range(self.tile_mass.shape[0]):
                begin = tile * TILE
                n = min(<Py_ssize_t>TILE, self.instances - begin)
                self._reconstruct(condition, level, begin, n)
                for k in range(self.lapses.shape[0]):
                    lapse = self.lapses[k]
                    for i in range(n):
                        weight = self.weights[k, begin + i]
                        if weight > least:
                            wrong = lapse * (1 - self.guess_rate) + (1 - lapse) * self.missed[i]
                            noise += weight * entropy(wrong)
                            mean_wrong += weight * wrong
                            mass += weight
            self.gain[condition, level] = entropy(mean_wrong / mass) - noise / mass
