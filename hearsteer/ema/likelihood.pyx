"""What people's reports say about their coefficients. Each chain needs its own instance.

People lie along the last axis of the arrays, so that the processor takes several at once.
"""

import numpy as np

from libc.math cimport M_PI, M_SQRT1_2, erfc, exp, log, sqrt

from rtcore.elementary cimport quick_exp, quick_log

include "algebra.pxi"

cdef enum:
    FARTHEST_LOGIT = 100  # far beyond what any prior allows; keeps every product finite
    FARTHEST_PROBIT = 30  # where erfc is about to underflow
cdef double ROOT_2PI = sqrt(2 * M_PI)


cdef class Likelihood:
    cdef double evaluate(self, const double* values, double* gradient) noexcept nogil:
        """Returns the log likelihood of `values` (size, people), and adds its derivatives to `gradient`."""
        return 0

    def __call__(self, values):
        """The log likelihood of `values` (people, size), and its gradient."""
        if values.shape != (self.people, self.size):
            raise ValueError(f"the values need the shape {(self.people, self.size)}")
        result = np.zeros((self.size, self.people))
        cdef const double[:, ::1] by_coefficient = np.ascontiguousarray(values.T)
        cdef double[:, ::1] gradient = result
        return self.evaluate(&by_coefficient[0, 0], &gradient[0, 0]), result.T


cdef class Situations(Likelihood):
    """Multinomial `counts` (people, phases, situations), with logits `design @ values` over the cells."""

    cdef const double[:, ::1] design, reports
    cdef const double[:, :, ::1] counts
    cdef double[:, ::1] work
    cdef double[::1] top, mass

    def __init__(self, design, counts):
        self.design, self.size, self.people = design, design.shape[1], len(counts)
        self.counts = np.ascontiguousarray(counts.transpose(1, 2, 0))
        self.reports = np.sum(self.counts, axis=1)
        self.work = np.empty((len(design), self.people))
        self.top, self.mass = np.empty((2, self.people))

    cdef double evaluate(self, const double* values, double* gradient) noexcept nogil:
        cdef Py_ssize_t phase, cell, j, people = self.people, situations = self.counts.shape[1]
        cdef double total = 0
        fill(&self.work[0, 0], self.design.shape[0] * people, 0)
        for cell in range(self.design.shape[0]):
            for j in range(self.size):
                if self.design[cell, j]:
                    add_scaled(self.design[cell, j], values + j * people, people, &self.work[cell, 0])
        for phase in range(self.counts.shape[0]):
            multinomial(
                &self.counts[phase, 0, 0], &self.reports[phase, 0], situations, people,
                &self.work[phase * situations, 0], &self.top[0], &self.mass[0], &total,
            )
        for cell in range(self.design.shape[0]):
            for j in range(self.size):
                if self.design[cell, j]:
                    add_scaled(self.design[cell, j], &self.work[cell, 0], people, gradient + j * people)
        return total


cdef class Ratings(Likelihood):
    """Ordinal ratings of attributes that share thresholds.

    A person's values are each attribute's coefficients, then the log gaps between thresholds, then one
    number that is added to all log gaps. Threshold `pinned` is zero.

    `design` has one row per distinct person, attribute and predictors; person n's attribute a has rows
    `first_row[n * attributes + a]` onwards. In entry e, row `row[e]` was given `grade[e]` `count[e]` times.
    """

    cdef const double[:, ::1] design, given
    cdef const Py_ssize_t[::1] first_row, row, lower
    cdef const double[::1] count
    cdef Py_ssize_t attributes, grades, pinned
    cdef bint probit
    # Grade g lies between edges g and g + 1. The outermost two are infinite.
    cdef double[:, ::1] gap, edge, edge_odds, edge_slope
    cdef double[::1] own, location, location_slope, low, high

    def __init__(self, design, first_row, row, grade, count, attributes, grades, pinned, probit):
        self.design, self.first_row = design, first_row
        self.attributes, self.grades, self.pinned, self.probit = attributes, grades, pinned, probit
        self.size, self.people = attributes * design.shape[1] + grades - 1, (len(first_row) - 1) // attributes
        person = (np.searchsorted(first_row, row, "right") - 1) // attributes
        # People take turns, so that no entry waits for the sums of the one before.
        order = np.argsort(np.arange(len(row)) - np.searchsorted(person, person), kind="stable")
        self.row, self.count = row[order], count[order].astype(float)
        self.lower = (grade * self.people + person)[order]  # the entry's lower edge, in the flat arrays
        given = np.bincount(self.lower, self.count, grades * self.people)
        self.given = given.reshape(grades, self.people)

        self.gap, self.edge, self.edge_odds, self.edge_slope = np.zeros((4, grades + 1, self.people))
        self.edge[0, :], self.edge[self.grades, :] = -1e100, 1e100
        self.edge_odds[0, :] = exp(2 * FARTHEST_LOGIT)
        self.own = np.empty(design.shape[1])
        self.location, self.location_slope = np.empty((2, len(design)))
        self.low, self.high = np.empty((2, len(row)))

    cdef double evaluate(self, const double* values, double* gradient) noexcept nogil:
        cdef Py_ssize_t e, gaps = self.attributes * self.design.shape[1] * self.people
        cdef double* edge_slope = &self.edge_slope[0, 0]
        self.place_edges(values + gaps)
        self.locate(values)
        cdef double total = self.probit_entries() if self.probit else self.logit_entries()
        fill(edge_slope, (self.grades + 1) * self.people, 0)
        fill(&self.location_slope[0], self.design.shape[0], 0)
        for e in range(self.row.shape[0]):
            edge_slope[self.lower[e]] += self.low[e]
            edge_slope[self.lower[e] + self.people] += self.high[e]
            self.location_slope[self.row[e]] -= self.low[e] + self.high[e]
        self.finish_locations(gradient)
        return total + self.finish_gaps(gradient + gaps)

    cdef void place_edges(self, const double* log_gaps) noexcept nogil:
        cdef Py_ssize_t g, n, people = self.people
        for g in range(1, self.grades - 1):
            for n in range(people):
                self.gap[g, n] = log_gaps[(g - 1) * people + n] + log_gaps[(self.grades - 2) * people + n]
        exponentials(1, &self.gap[1, 0], (self.grades - 2) * people, &self.gap[1, 0])
        for g in range(self.pinned + 1, self.grades - 1):
            for n in range(people):
                self.edge[g + 1, n] = self.edge[g, n] + self.gap[g, n]
        for g in range(self.pinned, 0, -1):
            for n in range(people):
                self.edge[g, n] = self.edge[g + 1, n] - self.gap[g, n]

    cdef void locate(self, const double* values) noexcept nogil:
        cdef Py_ssize_t n, a, j, first, rows, width = self.design.shape[1]
        for n in range(self.people):
            for a in range(self.attributes):
                first = self.first_row[n * self.attributes + a]
                rows = self.first_row[n * self.attributes + a + 1] - first
                for j in range(width):
                    self.own[j] = values[(a * width + j) * self.people + n]
                multiply(&self.design[first, 0], rows, width, &self.own[0], &self.location[first])

    cdef void finish_locations(self, double* gradient) noexcept nogil:
        cdef Py_ssize_t n, a, j, first, rows, width = self.design.shape[1]
        for n in range(self.people):
            for a in range(self.attributes):
                first = self.first_row[n * self.attributes + a]
                rows = self.first_row[n * self.attributes + a + 1] - first
                fill(&self.own[0], width, 0)
                add_transposed(&self.design[first, 0], rows, width, &self.location_slope[first], &self.own[0])
                for j in range(width):
                    gradient[(a * width + j) * self.people + n] += self.own[j]

    cdef double logit_entries(self) noexcept nogil:
        """Leaves the derivatives by each entry's two edges in `low` and `high`.

        F(b) - F(a) = F(b) F(-a) (1 - exp(a - b)). The last factor is left to `finish_gaps`.
        """
        cdef Py_ssize_t e
        cdef double total = 0
        cdef double* odds = &self.location[0]
        cdef double* edge_odds = &self.edge_odds[0, 0]
        exponentials(1, odds, self.design.shape[0], odds)
        exponentials(-1, &self.edge[1, 0], (self.grades - 1) * self.people, &self.edge_odds[1, 0])
        for e in range(self.row.shape[0]):
            self.low[e] = odds[self.row[e]] * edge_odds[self.lower[e]]
            self.high[e] = odds[self.row[e]] * edge_odds[self.lower[e] + self.people]
        between_edges(&self.count[0], self.row.shape[0], &self.low[0], &self.high[0], &total)
        return total

    cdef double probit_entries(self) noexcept nogil:
        cdef Py_ssize_t e
        cdef double total = 0, low, high, side, chance, at_low, at_high
        cdef const double* edge = &self.edge[0, 0]
        for e in range(self.row.shape[0]):
            low = edge[self.lower[e]] - self.location[self.row[e]]
            high = edge[self.lower[e] + self.people] - self.location[self.row[e]]
            side = 1 if low + high > 0 else -1  # take the difference in the tail where it is exact
            if low > FARTHEST_PROBIT or high < -FARTHEST_PROBIT:
                chance = low if side > 0 else high
                total -= self.count[e] * (chance * chance / 2 + log(side * chance * ROOT_2PI))
                at_low, at_high = max(chance + 1 / chance, 0), max(-chance - 1 / chance, 0)
            else:
                chance = side * (erfc(side * low * M_SQRT1_2) - erfc(side * high * M_SQRT1_2)) / 2
                chance = max(chance, 1e-300)
                total += self.count[e] * log(chance)
                at_low = exp(-low * low / 2) / (ROOT_2PI * chance) if low > -1e99 else 0
                at_high = exp(-high * high / 2) / (ROOT_2PI * chance) if high < 1e99 else 0
            self.low[e], self.high[e] = -self.count[e] * at_low, self.count[e] * at_high
        return total

    cdef double finish_gaps(self, double* gradient) noexcept nogil:
        """A gap moves every edge on its far side from the pinned one."""
        cdef Py_ssize_t g, n, people = self.people
        cdef double total = 0
        cdef double* slope
        for g in range(self.grades - 2, self.pinned + 1, -1):
            add_scaled(1, &self.edge_slope[g + 1, 0], people, &self.edge_slope[g, 0])
        for g in range(1, self.pinned):
            add_scaled(1, &self.edge_slope[g, 0], people, &self.edge_slope[g + 1, 0])
        for g in range(1, self.grades - 1):
            slope = &self.edge_slope[g + 1 if g > self.pinned else g, 0]
            for n in range(people):
                slope[n] *= self.gap[g, n] if g > self.pinned else -self.gap[g, n]
            if not self.probit:
                within_gaps(&self.given[g, 0], &self.gap[g, 0], people, slope, &total)
            add_scaled(1, slope, people, gradient + (g - 1) * people)
            add_scaled(1, slope, people, gradient + (self.grades - 2) * people)
        return total


cdef inline double bounded_exp(double x) noexcept nogil:
    return quick_exp(min(max(x, -<double>FARTHEST_LOGIT), <double>FARTHEST_LOGIT))


cdef vectorised exponentials(double sign, const double* x, Py_ssize_t size, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        out[i] = bounded_exp(sign * x[i])


cdef vectorised multinomial(
    const double* counts, const double* reports, Py_ssize_t situations, Py_ssize_t people,
    output logits, output top, output mass, double* total,
) noexcept nogil:
    """Adds the log likelihood to `total`, and turns each logit into its derivative."""
    cdef Py_ssize_t k, n
    cdef double summed = 0
    for n in range(people):
        top[n], mass[n] = logits[n], 0
    for k in range(situations):
        for n in range(people):
            top[n] = max(top[n], logits[k * people + n])
    for k in range(situations):
        for n in range(people):
            summed += counts[k * people + n] * (logits[k * people + n] - top[n])
            logits[k * people + n] = bounded_exp(logits[k * people + n] - top[n])
            mass[n] += logits[k * people + n]
    for n in range(people):
        summed -= reports[n] * quick_log(mass[n])
        mass[n] = reports[n] / mass[n]
    for k in range(situations):
        for n in range(people):
            logits[k * people + n] = counts[k * people + n] - mass[n] * logits[k * people + n]
    total[0] += summed


cdef vectorised between_edges(
    const double* count, Py_ssize_t size, output low, output high, double* total
) noexcept nogil:
    """Turns the odds of lying above each of the two edges into the derivatives by those edges."""
    cdef Py_ssize_t e
    cdef double summed = 0, inverse, over_low, over_high
    for e in range(size):
        over_low, over_high = low[e], high[e]
        inverse = 1 / ((1 + over_low) * (1 + over_high))
        summed += count[e] * quick_log(over_low * inverse)
        low[e] = -count[e] * inverse * (1 + over_high)
        high[e] = count[e] * inverse * (1 + over_low) * over_high
    total[0] += summed


cdef vectorised within_gaps(
    const double* given, const double* gap, Py_ssize_t size, output slope, double* total
) noexcept nogil:
    """Adds the factor 1 - exp(-gap) for each rating, and its derivative by the log gap."""
    cdef Py_ssize_t n
    cdef double summed = 0, share
    for n in range(size):
        share = 1 - bounded_exp(-gap[n])
        if gap[n] < 1e-4:  # where the difference has lost its digits
            share = gap[n] * (1 - gap[n] / 2 * (1 - gap[n] / 3))
        summed += given[n] * quick_log(share)
        slope[n] += given[n] * gap[n] * (1 - share) / share
    total[0] += summed
