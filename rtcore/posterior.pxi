# The weights of the model's instances and lapse rates, and how an answer changes them.
# steering.pyx includes this, so that both call the same kernels.
from libc.string cimport memset

import numpy as np

from rtcore.table import FULL_SCALE, PlainTable


cdef class Posterior:
    """The arguments are those of `Steering`.

    An answer is one of several ordered outcomes; wrong and right are 0 and 1. With lapse rate λ, an outcome
    that has probability g in a lapse and Q in the table has probability g + (1 − λ)(Q − g). That is linear in
    Q, so a posterior expectation needs only `attentive`, the weights times (1 − λ) summed over lapse rates,
    and one sum per factor.
    """

    cdef const long long[::1] starts
    cdef const float[:, ::1] loadings, coordinates
    cdef const int16_t[:, ::1] factors
    cdef const double[::1] lapses, in_lapse
    cdef double[:, ::1] weights
    cdef double[::1] mean, variance, first, tile_mass, wide_mass, wide_attentive
    cdef float[::1] attentive, likelihood, mass, mixed
    cdef double total, plain_unit
    cdef Py_ssize_t conditions, levels, outcomes, columns, instances, parameters

    def __init__(self, table, coordinates, prior, lapses, in_lapse):
        self.starts = np.ascontiguousarray(table.starts, np.longlong)
        self.factors = table.factors
        if isinstance(table, PlainTable):
            self.plain_unit, self.columns = 1.0 / FULL_SCALE, table.values.shape[1]
        else:
            self.plain_unit, self.loadings, self.columns = 0, table.loadings, table.loadings.shape[1]
        self.coordinates = np.ascontiguousarray(coordinates, np.float32)
        self.lapses, lapse_prior = np.array(np.transpose(lapses), np.float64, order="C")
        in_lapse = np.array(in_lapse if np.ndim(in_lapse) else (1 - in_lapse, in_lapse), np.float64)
        self.in_lapse = in_lapse
        self.conditions, self.outcomes = len(table.starts) - 1, len(in_lapse)
        self.levels = self.columns // max(self.outcomes - 1, 1)
        self.parameters, self.instances = self.coordinates.shape[0], self.factors.shape[1]
        self._check(table, np.asarray(prior), lapse_prior)

        weights = lapse_prior[:, None] * np.asarray(prior, np.float64)
        weights /= weights.sum()
        self.weights = np.ascontiguousarray(weights)
        self.attentive = np.zeros(self.instances, np.float32)
        self.tile_mass = np.zeros((self.instances + TILE - 1) // TILE)
        self.mean, self.variance, self.first = np.zeros((3, self.parameters))
        self.wide_mass, self.wide_attentive = np.zeros((2, TILE))
        self.likelihood, self.mass = np.zeros((2, TILE), np.float32)
        self.mixed = np.zeros(np.diff(table.starts).max(), np.float32)

        self.total = 1
        for _ in range(2):  # the second pass takes the variance about the first pass's mean
            self._update(0, 0, -1)

    def _check(self, table, prior, lapse_prior):
        if not (
            self.conditions > 0 and self.levels > 0 and self.instances > 0 and _is_whole(table)
            and self.levels * (self.outcomes - 1) == self.columns
            and prior.shape in ((self.instances,), (len(lapse_prior), self.instances))
            and self.coordinates.shape[1] == self.instances
        ):
            raise ValueError("the shapes of the table, the outcomes, coordinates and prior do not agree")
        for weights in (prior, lapse_prior):
            if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.sum() > 0):
                raise ValueError("the prior must be finite, not negative, and not all zero")
        if not 0 <= np.min(self.lapses) <= np.max(self.lapses) < 1:
            raise ValueError("lapse rates must be at least 0 and below 1")
        if not (np.min(self.in_lapse) >= 0 and abs(np.sum(self.in_lapse) - 1) < 1e-6):
            raise ValueError("the outcomes' probabilities in a lapse must sum to 1")

    def update(self, Py_ssize_t condition, Py_ssize_t level, outcome):
        """Take in one answer to the stimulus with these indices."""
        cdef Py_ssize_t answer = int(outcome)
        if not (0 <= condition < self.conditions and 0 <= level < self.levels):
            raise IndexError(f"the table has no condition {condition} at level {level}")
        if not 0 <= answer < self.outcomes:
            raise IndexError(f"the table has no outcome {answer}")
        with nogil:
            self._update(condition, level, answer)

    @property
    def variances(self):
        """(parameters,): the posterior variance of each coordinate."""
        return np.asarray(self.variance)

    def posterior(self):
        """A new array over the instances, whatever the lapse rate, that sums to one."""
        return np.sum(self.weights, axis=0) / self.total

    cdef void _update(self, Py_ssize_t condition, Py_ssize_t level, Py_ssize_t outcome) noexcept nogil:
        """An outcome of −1 only refreshes the sums."""
        cdef Py_ssize_t tile, begin, n, k, j
        cdef double lapse, offset = 1, slope = 0, scale = 1 / self.total, total = 0, unused
        self.first[:] = 0
        self.variance[:] = 0
        for tile in range(self.tile_mass.shape[0]):
            begin = tile * TILE
            n = min(<Py_ssize_t>TILE, self.instances - begin)
            self._reconstruct(condition, level, max(outcome, 0), begin, n)
            memset(&self.wide_mass[0], 0, n * sizeof(double))
            memset(&self.wide_attentive[0], 0, n * sizeof(double))
            for k in range(self.lapses.shape[0]):
                lapse = self.lapses[k]
                if outcome >= 0:
                    offset, slope = lapse * self.in_lapse[outcome], 1 - lapse
                reweight(
                    &self.weights[k, begin], &self.likelihood[0], offset * scale, slope * scale,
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
        self, Py_ssize_t condition, Py_ssize_t level, Py_ssize_t outcome, Py_ssize_t begin, Py_ssize_t n
    ) noexcept nogil:
        """likelihood = the outcome's probability without lapses: a difference of two cumulative columns."""
        cdef Py_ssize_t r, row = self.starts[condition], rank = self.starts[condition + 1] - row
        cdef Py_ssize_t above = outcome * self.levels + level, below = above - self.levels
        cdef Py_ssize_t stride = self.instances
        cdef bint is_last = outcome == self.outcomes - 1
        if self.plain_unit:
            row, stride, rank = row + (below if outcome else above), stride * self.levels, 0
            if outcome:
                self.mixed[0], rank = -self.plain_unit, 1
            if not is_last:
                self.mixed[rank] = self.plain_unit
                rank += 1
        else:
            for r in range(rank):
                self.mixed[r] = 0 if is_last else self.loadings[row + r, above]
                if outcome:
                    self.mixed[r] -= self.loadings[row + r, below]
        reconstruct(&self.factors[row, begin], stride, &self.mixed[0], rank, is_last, n, &self.likelihood[0])


def _is_whole(table):
    ranks = np.diff(table.starts)
    rows = len(table.factors if isinstance(table, PlainTable) else table.loadings)
    return table.starts[0] == 0 and ranks.min() > 0 and ranks.sum() == len(table.factors) == rows
