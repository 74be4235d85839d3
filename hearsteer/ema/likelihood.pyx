"""What one person's reports say about that person's coefficients. Each chain needs its own instance."""

import numpy as np

from libc.math cimport M_PI, M_SQRT1_2, erfc, exp, expm1, log, sqrt

include "algebra.pxi"

cdef double FARTHEST_LOGIT = 100  # far beyond what any prior allows; keeps every product finite
cdef double FARTHEST_PROBIT = 30  # where erfc is about to underflow
cdef double SMALL = 1e-150
cdef double ROOT_2PI = sqrt(2 * M_PI)
cdef Py_ssize_t FEW = 8  # up to this count, multiplying is cheaper than a logarithm


cdef inline double bounded_exp(double x) noexcept nogil:
    return exp(min(max(x, -FARTHEST_LOGIT), FARTHEST_LOGIT))


cdef class Likelihood:
    cdef double person(self, Py_ssize_t n, const double* values, double* gradient) noexcept nogil:
        """Returns the log likelihood, and adds its derivatives to `gradient`."""
        return 0

    def __call__(self, const double[:, ::1] values):
        """The log likelihood of `values` (people, size), and its gradient."""
        result = np.zeros((values.shape[0], self.size))
        cdef double[:, ::1] gradient = result
        cdef double total = 0
        cdef Py_ssize_t n
        for n in range(values.shape[0]):
            total += self.person(n, &values[n, 0], &gradient[n, 0])
        return total, result


cdef class Situations(Likelihood):
    """Multinomial `counts` (people, phases, situations), with logits `design @ values` over the cells."""

    cdef const double[:, ::1] design
    cdef const double[:, :, ::1] counts
    cdef double[::1] work

    def __init__(self, design, counts):
        self.design, self.counts, self.size = design, counts, design.shape[1]
        self.work = np.empty(len(design))

    cdef double person(self, Py_ssize_t n, const double* values, double* gradient) noexcept nogil:
        cdef Py_ssize_t phase, k, situations = self.counts.shape[2]
        cdef double total = 0, top, mass, reports
        cdef double* row
        cdef const double* counts
        multiply(&self.design[0, 0], self.design.shape[0], self.size, values, &self.work[0])
        for phase in range(self.counts.shape[1]):
            row, counts = &self.work[phase * situations], &self.counts[n, phase, 0]
            top, mass, reports = row[0], 0, 0
            for k in range(situations):
                top = max(top, row[k])
            for k in range(situations):
                total += counts[k] * (row[k] - top)
                reports += counts[k]
                row[k] = exp(row[k] - top)
                mass += row[k]
            total -= reports * log(mass)
            for k in range(situations):
                row[k] = counts[k] - reports / mass * row[k]
        add_transposed(&self.design[0, 0], self.design.shape[0], self.size, &self.work[0], gradient)
        return total


cdef class Ratings(Likelihood):
    """Ordinal ratings of attributes that share thresholds.

    A person's values are each attribute's coefficients, then the log gaps between thresholds, then one
    number that is added to all log gaps. Threshold `pinned` is zero.

    `design` has one row per distinct person, attribute and predictors; person n's attribute a has rows
    `first_row[n * attributes + a]` onwards. Row r was given `grade[e]` `count[e]` times, for e from
    `first_entry[r]` onwards.
    """

    cdef const double[:, ::1] design
    cdef const Py_ssize_t[::1] first_row, first_entry, grade, count
    cdef Py_ssize_t attributes, grades, pinned
    cdef bint probit
    # Grade g lies between edges g and g + 1. The outermost two are infinite, and never read.
    cdef double[::1] gap, edge, edge_odds, edge_slope, given, work

    def __init__(self, design, first_row, first_entry, grade, count, attributes, grades, pinned, probit):
        self.design, self.first_row, self.first_entry = design, first_row, first_entry
        self.grade, self.count = grade, count
        self.attributes, self.grades, self.pinned, self.probit = attributes, grades, pinned, probit
        self.size = attributes * design.shape[1] + grades - 1
        self.gap, self.edge, self.edge_odds, self.edge_slope, self.given = np.zeros((5, grades + 1))
        self.work = np.empty(np.diff(first_row).max())

    cdef double person(self, Py_ssize_t n, const double* values, double* gradient) noexcept nogil:
        cdef Py_ssize_t a, first, rows, width = self.design.shape[1], gaps = self.attributes * width
        cdef double total = 0
        self.place_edges(values + gaps)
        for a in range(self.attributes):
            first = self.first_row[n * self.attributes + a]
            rows = self.first_row[n * self.attributes + a + 1] - first
            if rows:
                multiply(&self.design[first, 0], rows, width, values + a * width, &self.work[0])
                total += self.probit_rows(first, rows) if self.probit else self.logit_rows(first, rows)
                add_transposed(&self.design[first, 0], rows, width, &self.work[0], gradient + a * width)
        return total + self.finish_gaps(gradient + gaps)

    cdef void place_edges(self, const double* log_gaps) noexcept nogil:
        cdef Py_ssize_t g
        for g in range(1, self.grades - 1):
            self.gap[g] = bounded_exp(log_gaps[g - 1] + log_gaps[self.grades - 2])
        self.edge[self.pinned + 1] = 0
        for g in range(self.pinned + 1, self.grades - 1):
            self.edge[g + 1] = self.edge[g] + self.gap[g]
        for g in range(self.pinned, 0, -1):
            self.edge[g] = self.edge[g + 1] - self.gap[g]
        for g in range(1, self.grades):
            self.edge_odds[g] = bounded_exp(-self.edge[g])
            self.edge_slope[g] = self.given[g] = 0

    cdef double logit_rows(self, Py_ssize_t first, Py_ssize_t rows) noexcept nogil:
        """Turns each location in `work` into its derivative.

        F(b) - F(a) = F(b) F(-a) (1 - exp(a - b)). The last factor is left to `finish_gaps`.
        """
        cdef Py_ssize_t row, entry, g, count, _
        cdef double total = 0, product = 1, odds, slope, below, above, chance
        for row in range(rows):
            self.work[row] = bounded_exp(self.work[row])
        for row in range(rows):
            odds, slope = self.work[row], 0
            for entry in range(self.first_entry[first + row], self.first_entry[first + row + 1]):
                g, count = self.grade[entry], self.count[entry]
                below = 1 / (1 + odds * self.edge_odds[g + 1])  # the top edge's odds stay zero
                above = odds * self.edge_odds[g]
                above = above / (1 + above) if g else 1
                self.edge_slope[g + 1] += count * (1 - below)
                self.edge_slope[g] -= count * (1 - above)
                self.given[g] += count
                slope += count * (below - above)
                chance = below * above
                if count > FEW or chance < 1e-15:
                    total += count * log(chance)
                    continue
                for _ in range(count):
                    product *= chance
                if product < SMALL:
                    total, product = total + log(product), 1
            self.work[row] = slope
        return total + log(product)

    cdef double probit_rows(self, Py_ssize_t first, Py_ssize_t rows) noexcept nogil:
        cdef Py_ssize_t row, entry, g
        cdef double total = 0, location, slope, low, high, side, chance, at_low, at_high
        for row in range(rows):
            location, slope = self.work[row], 0
            for entry in range(self.first_entry[first + row], self.first_entry[first + row + 1]):
                g = self.grade[entry]
                low = self.edge[g] - location if g else -1e100
                high = self.edge[g + 1] - location if g < self.grades - 1 else 1e100
                side = 1 if low + high > 0 else -1  # take the difference in the tail where it is exact
                if low > FARTHEST_PROBIT or high < -FARTHEST_PROBIT:
                    chance = low if side > 0 else high
                    total -= self.count[entry] * (chance * chance / 2 + log(side * chance * ROOT_2PI))
                    at_low, at_high = max(chance + 1 / chance, 0), max(-chance - 1 / chance, 0)
                else:
                    chance = side * (erfc(side * low * M_SQRT1_2) - erfc(side * high * M_SQRT1_2)) / 2
                    chance = max(chance, 1e-300)
                    total += self.count[entry] * log(chance)
                    at_low = exp(-low * low / 2) / (ROOT_2PI * chance) if g else 0
                    at_high = exp(-high * high / 2) / (ROOT_2PI * chance) if g < self.grades - 1 else 0
                self.edge_slope[g + 1] += self.count[entry] * at_high
                self.edge_slope[g] -= self.count[entry] * at_low
                slope += self.count[entry] * (at_low - at_high)
            self.work[row] = slope
        return total

    cdef double finish_gaps(self, double* gradient) noexcept nogil:
        """A gap moves every edge on its far side from the pinned one."""
        cdef Py_ssize_t g
        cdef double total = 0, slope = 0, share
        for g in range(self.grades - 2, self.pinned, -1):
            slope += self.edge_slope[g + 1]
            gradient[g - 1] += slope * self.gap[g]
        slope = 0
        for g in range(1, self.pinned + 1):
            slope -= self.edge_slope[g]
            gradient[g - 1] += slope * self.gap[g]
        for g in range(1, self.grades - 1):
            if self.given[g]:
                share = -expm1(-self.gap[g])
                total += self.given[g] * log(share)
                gradient[g - 1] += self.given[g] * self.gap[g] * (1 - share) / share
            gradient[self.grades - 2] += gradient[g - 1]
        return total
