"""The choice of the stimulus whose answer will narrow the posterior most."""
from libc.math cimport INFINITY, log
from libc.string cimport memset

import numpy as np

include "kernels.pxi"
include "posterior.pxi"

# Tiles and groups with less than this share of the posterior are left out of decisions, but still updated.
cdef double DORMANT = 1e-9
# Easy levels tell of the lapse rate, the easier the better, by amounts that the table cannot resolve.
# So among gains this close, in nats, the highest level wins, as it does in exact arithmetic.
cdef double ENTROPY_TIE = 1e-7
# Tabled entropies are rounded, so stimuli this close to the best are scored again, exactly.
cdef double NEAR_TIE = 2e-4
# That may cost as much as this many logarithms. One costs about as much as twelve factors.
cdef Py_ssize_t RESCORED_VALUES = 200_000, FACTORS_PER_LOG = 12


cdef class Steering(Posterior):
    """Owns all of its memory from the start, and computes without the GIL. Use it from one thread.

    table: a ModelTable or a PlainTable
    coordinates: (parameters, instances), in the units whose summed variance is to be lowered
    prior: (instances,), or (lapse rates, instances) to be multiplied by the rates' own weights; in any scale
    lapses: (rate, prior weight) pairs
    in_lapse: each outcome's probability in a lapse; or one number, that of a right answer
    by_entropy: lower the posterior's entropy, and not the variance
    entropies: what `entropy_table` makes of the table, with which that is many times faster
    groups: (instances,) whole numbers; only the entropy over these groups is lowered (psi-marginal)
    """

    cdef const long long[::1] entropy_starts, members, group_starts
    cdef const float[:, ::1] entropy_loadings
    cdef const int16_t[:, ::1] entropy_factors, by_instance
    cdef const double[::1] in_lapse_at_most
    cdef double[:, ::1] sums, dots, gain
    cdef double[:, :, ::1] chance
    cdef const unsigned char[:, ::1] varies
    cdef unsigned char[::1] exact
    cdef Py_ssize_t[::1] source
    cdef double[::1] scale, entropy_sums, by_outcome, cumulative, row_totals
    cdef float[::1] group_sums
    cdef float[:, ::1] rows
    cdef bint by_entropy, has_entropies, has_groups

    def __init__(
        self, table, coordinates, prior, lapses, in_lapse, bint by_entropy=False, entropies=None, groups=None
    ):
        super().__init__(table, coordinates, prior, lapses, in_lapse)
        self.in_lapse_at_most = np.cumsum(self.in_lapse)
        padded_rows = (self.parameters + GROUP) // GROUP * GROUP
        self.gain = np.zeros((self.conditions, self.levels))
        self.chance = np.zeros((self.conditions, self.outcomes, self.levels))
        self.by_outcome = np.zeros(self.outcomes * self.levels)
        self.cumulative = np.zeros((self.outcomes + 1) * self.levels)  # its first and last row stay zero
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

        self.by_entropy, self.has_groups, self.has_entropies = by_entropy, False, False
        self.exact = np.zeros(self.conditions * self.levels, np.uint8)
        if by_entropy and groups is not None:
            self._take_groups(np.asarray(groups))
        elif by_entropy and entropies is not None:
            self._take_entropies(entropies)

    def _take_groups(self, groups):
        if groups.shape != (self.instances,):
            raise ValueError("the shapes of the groups and the table do not agree")
        members = np.argsort(groups, kind="stable")
        self.members = members.astype(np.longlong)
        firsts = np.unique(groups[members], return_index=True)[1]
        self.group_starts = np.append(firsts, self.instances).astype(np.longlong)
        self.by_instance = np.ascontiguousarray(np.asarray(self.factors).T[members])
        self.group_sums = np.zeros(self.factors.shape[0], np.float32)
        self.has_groups = True

    def _take_entropies(self, entropies):
        shape = len(entropies.starts) - 1, entropies.loadings.shape[1], entropies.factors.shape[1]
        wanted = self.lapses.shape[0] * self.conditions, self.levels, self.instances
        if shape != wanted or not _is_whole(entropies):
            raise ValueError("the shapes of the entropies and the table do not agree")
        self.entropy_starts = np.ascontiguousarray(entropies.starts, np.longlong)
        self.entropy_loadings, self.entropy_factors = entropies.loadings, entropies.factors
        self.entropy_sums = np.zeros(len(entropies.factors))
        self.has_entropies = True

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
        """(conditions, levels): the probability of a correct answer, or the last outcome, to those."""
        return np.asarray(self.chance[:, self.outcomes - 1])

    @property
    def chances(self):
        """(conditions, outcomes, levels): the probability of each outcome."""
        return np.asarray(self.chance)

    cdef Py_ssize_t _choose(self, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
        cdef Py_ssize_t condition
        memset(&self.gain[begin, 0], 0, (end - begin) * self.levels * sizeof(double))
        if self.by_entropy:
            self._sum_attentive(self.starts[begin], self.starts[end])
        else:
            self._sum_factors(self.starts[begin], self.starts[end])
        for condition in range(begin, end):
            self._predict(condition, self.total, &self.chance[condition, 0, 0])
            if self.by_entropy:
                self._add_entropy(condition, &self.chance[condition, 0, 0], 1)
            else:
                self._variance_reduction(condition)
        if self.has_groups:
            self._subtract_groups(begin, end)
        elif self.by_entropy:
            return self._most_informative(begin, end)
        return self._largest_gain(begin, end)

    cdef Py_ssize_t _largest_gain(self, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
        cdef Py_ssize_t index, best = begin * self.levels
        cdef const double* gain = &self.gain[0, 0]
        for index in range(best, end * self.levels):
            if gain[index] > gain[best]:
                best = index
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
        """cumulative = Σ row·(Q − g) over the outcomes up to each, for the row behind this column of sums."""
        cdef Py_ssize_t k, i, row = self.starts[condition]
        cdef double* out = &self.cumulative[self.levels]
        cdef double constant
        for k in range(self.outcomes - 1):
            constant = -self.in_lapse_at_most[k] * self.row_totals[column]
            for i in range(k * self.levels, (k + 1) * self.levels):
                out[i] = constant
        if self.plain_unit:
            for i in range(self.columns):
                out[i] += self.plain_unit * self.sums[row + i, column]
        else:
            expand(
                &self.loadings[row, 0], &self.sums[row, column], self.sums.shape[1],
                self.starts[condition + 1] - row, self.columns, out,
            )

    cdef void _predict(self, Py_ssize_t condition, double mass, double* chance) noexcept nogil:
        """Each outcome's probability at each level, among the instances behind the sums."""
        cdef Py_ssize_t k, levels = self.levels
        cdef const double* below = &self.cumulative[0]
        self._expect(condition, 0)
        for k in range(self.outcomes):
            differences(
                below + k * levels, below + (k + 1) * levels, self.in_lapse[k], 1 / mass, levels,
                chance + k * levels,
            )

    cdef void _variance_reduction(self, Py_ssize_t condition) noexcept nogil:
        """On average an answer lowers the summed variance by Σ cov(coordinate, P)² / p̄, over outcomes."""
        cdef Py_ssize_t j, k, size = self.outcomes * self.levels
        cdef double* squares = &self.by_outcome[0]
        memset(squares, 0, size * sizeof(double))
        for j in range(self.parameters):
            self._expect(condition, 1 + j)
            add_squares(&self.cumulative[0], &self.cumulative[self.levels], size, squares)
        for k in range(self.outcomes):
            add_ratios(
                squares + k * self.levels, &self.chance[condition, k, 0], 1 / (self.total * self.total),
                self.levels, &self.gain[condition, 0],
            )

    # An answer lowers the posterior's entropy on average by H(p̄) − Σ w·H(P).

    cdef void _sum_attentive(self, Py_ssize_t first_row, Py_ssize_t end_row) noexcept nogil:
        """Only the first column of what `_sum_factors` gives."""
        cdef Py_ssize_t tile, begin, n, r
        cdef double total
        for r in range(first_row, end_row):
            self.sums[r, 0] = 0
        self.row_totals[0] = 0
        for tile in range(self.tile_mass.shape[0]):
            if self.tile_mass[tile] >= DORMANT * self.total:
                begin = tile * TILE
                n = min(<Py_ssize_t>TILE, self.instances - begin)
                copy_row(&self.attentive[begin], n, &self.rows[0, 0], &total)
                self.row_totals[0] += total
                add_dots(
                    &self.factors[first_row, begin], self.instances, end_row - first_row, &self.rows[0, 0], n,
                    &self.sums[first_row, 0], self.sums.shape[1],
                )

    cdef void _add_entropy(self, Py_ssize_t condition, const double* chance, double weight) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.outcomes):
            add_entropies(chance + k * self.levels, weight, self.levels, &self.gain[condition, 0])

    cdef void _subtract_groups(self, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
        """Here each group counts as one instance, whose P is the mean of its members'."""
        cdef Py_ssize_t group, place, i, k, r, condition, row = self.starts[begin]
        cdef Py_ssize_t count = self.starts[end] - row
        cdef double mass
        cdef float* sums = &self.group_sums[0]
        for group in range(self.group_starts.shape[0] - 1):
            mass = 0
            for place in range(self.group_starts[group], self.group_starts[group + 1]):
                for k in range(self.lapses.shape[0]):
                    mass += self.weights[k, self.members[place]]
            if mass < DORMANT * self.total:
                continue
            memset(sums, 0, count * sizeof(float))
            self.row_totals[0] = 0
            for place in range(self.group_starts[group], self.group_starts[group + 1]):
                i = self.members[place]
                self.row_totals[0] += self.attentive[i]
                add_instance(&self.by_instance[place, row], self.attentive[i], count, sums)
            for r in range(count):
                self.sums[row + r, 0] = sums[r]
            for condition in range(begin, end):
                self._predict(condition, mass, &self.by_outcome[0])
                self._add_entropy(condition, &self.by_outcome[0], -mass / self.total)

    cdef void _subtract_tabled(self, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
        """Σ w·H(P) is linear in the table of entropies, so it too takes one sum per factor."""
        cdef Py_ssize_t k, tile, n, r, condition, row, count
        cdef const long long* starts
        cdef double mass
        cdef double* sums = &self.entropy_sums[0]
        for k in range(self.lapses.shape[0]):
            starts = &self.entropy_starts[k * self.conditions]
            row, count = starts[begin], starts[end] - starts[begin]
            memset(sums + row, 0, count * sizeof(double))
            for tile in range(self.tile_mass.shape[0]):
                n = min(<Py_ssize_t>TILE, self.instances - tile * TILE)
                narrow(&self.weights[k, tile * TILE], n, &self.rows[0, 0], &mass)
                if mass >= DORMANT * self.total:
                    add_dots(
                        &self.entropy_factors[row, tile * TILE], self.instances, count, &self.rows[0, 0], n,
                        sums + row, 1,
                    )
            for r in range(row, row + count):
                sums[r] /= -self.total
            for condition in range(begin, end):
                row = starts[condition]
                expand(
                    &self.entropy_loadings[row, 0], sums + row, 1, starts[condition + 1] - row, self.levels,
                    &self.gain[condition, 0],
                )

    cdef Py_ssize_t _most_informative(self, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
        cdef Py_ssize_t index, candidate, _, first = begin * self.levels, last = end * self.levels
        cdef Py_ssize_t best = first, rank = self.factors.shape[0] // self.conditions
        cdef Py_ssize_t logs = self.lapses.shape[0] + rank // FACTORS_PER_LOG
        cdef Py_ssize_t each = self.instances * self.outcomes * logs
        cdef double* gain = &self.gain[0, 0]
        cdef double highest = -INFINITY, rounded
        memset(&self.exact[first], 0, last - first)
        if self.has_entropies:
            self._subtract_tabled(begin, end)
            if 2 * each > RESCORED_VALUES:
                return self._largest_gain(begin, end)
            for _ in range(RESCORED_VALUES // each):
                candidate, rounded = -1, highest - NEAR_TIE
                for index in range(first, last):
                    if gain[index] > rounded and not self.exact[index]:
                        candidate, rounded = index, gain[index]
                if candidate < 0:
                    break
                if self._exact_gain(candidate) > highest:
                    best, highest = candidate, gain[candidate]
        else:
            for index in range(first, last):
                if self._exact_gain(index) > highest:
                    best, highest = index, gain[index]
        while (best + 1) % self.levels and self._exact_gain(best + 1) > highest - ENTROPY_TIE:
            best += 1
            highest = max(highest, gain[best])
        return best

    cdef double _exact_gain(self, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t outcome, tile, n, k, condition = index // self.levels, level = index % self.levels
        cdef double mean, noise = 0, entropy = 0
        if self.exact[index]:
            return self.gain[condition, level]
        for outcome in range(self.outcomes):
            mean = 0
            for tile in range(self.tile_mass.shape[0]):
                if self.tile_mass[tile] < DORMANT * self.total:
                    continue
                n = min(<Py_ssize_t>TILE, self.instances - tile * TILE)
                self._reconstruct(condition, level, outcome, tile * TILE, n)
                for k in range(self.lapses.shape[0]):
                    weigh_entropies(
                        &self.weights[k, tile * TILE], &self.likelihood[0],
                        self.lapses[k] * self.in_lapse[outcome], 1 - self.lapses[k], n, &mean, &noise,
                    )
            entropy -= mean * log(mean / self.total)
        self.exact[index], self.gain[condition, level] = True, (entropy - noise) / self.total
        return self.gain[condition, level]
