"""The joint log density of a population and its people, in coordinates that are easy to sample.

A person's coefficient is `mean + spread * z`. Sampling z suits people with few reports, and sampling
the coefficient suits those with many. We sample x, which lies between the two as the data demand:

    z = spread * r * (evidence - coupling @ [values, spreads]) + sqrt(r) * x
    r = 1 / (1 + spread^2 * information)

A person's values start as the means, and get their z one by one, so each z knows of those before it.
Were the likelihood normal, x would be nearly standard normal whatever the population. The Jacobian is
included, so a poor guess costs time and leaves the posterior as it is.
"""

import numpy as np

from libc.math cimport exp, log, log1p, sqrt

from hearsteer.ema.likelihood cimport Likelihood
from rtcore.elementary cimport quick_log

include "algebra.pxi"

# A spread is a softplus, which bends at this share of its prior scale. An exponential would put a
# steep wall above the spread, where trajectories diverge.
cdef double BEND = 0.25


cdef class Density:
    """A point holds the whitened fixed effects, the spreads, the mixture, and x (coefficients, people).

    `hierarchy.py` and `coordinates.py` describe the arrays. Each chain needs its own instance.
    """

    cdef Likelihood likelihood
    cdef const double[:, ::1] between, whitening, information, evidence
    cdef const float[:, :, ::1] coupling
    cdef const double[::1] prior_mean, prior_sd, centre, spread_prior
    cdef const Py_ssize_t[::1] fixed_column, fixed_target, random_target, random_spread, mixed, order
    cdef Py_ssize_t people, fixeds, spreads, randoms, components, mixture_at, people_at
    cdef double offset_sd
    cdef double[::1] fixed, fixed_slope, spread, spread_slope, weight, log_weight, share, gradient
    cdef double[:, ::1] offset, offset_slope
    cdef double[:, ::1] values, slope  # a row for each coefficient, and then for each spread
    cdef double[:, ::1] pull, root, z, z_slope  # a row for each random coefficient
    cdef object gradient_array
    cdef readonly Py_ssize_t size

    def __init__(self, hierarchy, coordinates):
        self.likelihood, self.between = hierarchy.likelihood(), np.ascontiguousarray(hierarchy.between.T)
        self.fixed_column, self.fixed_target = hierarchy.fixed_column, hierarchy.fixed_target
        self.random_target, self.random_spread = hierarchy.random_target, hierarchy.random_spread
        self.prior_mean, self.prior_sd = hierarchy.prior_mean, hierarchy.prior_sd
        self.spread_prior, self.mixed = hierarchy.spread_prior, hierarchy.mixed
        self.components, self.offset_sd = hierarchy.components, hierarchy.offset_sd
        self.centre, self.whitening, self.information, self.evidence, self.coupling, self.order = coordinates

        self.people, self.fixeds = len(hierarchy.between), len(self.prior_sd)
        self.spreads, self.randoms = len(self.spread_prior), len(self.random_target)
        self.mixture_at = self.people_at = self.fixeds + self.spreads
        if self.components > 1:
            self.people_at += self.components * (1 + len(self.mixed))
        self.size = self.people_at + self.people * self.randoms

        self.gradient = self.gradient_array = np.zeros(self.size)
        self.fixed, self.fixed_slope = np.zeros((2, self.fixeds))
        self.spread, self.spread_slope = np.zeros((2, self.spreads))
        self.weight, self.log_weight, self.share = np.ones((3, self.components))
        self.offset, self.offset_slope = np.zeros((2, self.components, len(self.mixed)))
        self.values, self.slope = np.zeros((2, self.likelihood.size + self.spreads, self.people))
        self.pull, self.root, self.z, self.z_slope = np.zeros((4, self.randoms, self.people))

    def __call__(self, const double[::1] point):
        """The log density and its gradient, which the next call overwrites."""
        cdef double total
        if point.shape[0] != self.size:
            raise ValueError(f"a point has {self.size} coordinates")
        with nogil:
            total = self.evaluate(&point[0], &self.gradient[0])
        return total, self.gradient_array

    def parameters(self):
        """Views of what the last point stood for: fixed effects, spreads, weights, offsets and values.

        The values are shaped (people, coefficients).
        """
        values = np.asarray(self.values[: self.likelihood.size]).T
        return *map(np.asarray, (self.fixed, self.spread, self.weight, self.offset)), values

    def point_for(self, spreads):
        """The point with those spreads, and zeros elsewhere."""
        point, bent = np.zeros(self.size), spreads / (BEND * np.asarray(self.spread_prior))
        point[self.fixeds : self.mixture_at] = bent + np.log(-np.expm1(-bent))
        return point

    cdef double evaluate(self, const double* point, double* gradient) noexcept nogil:
        cdef Py_ssize_t i, n
        cdef double total = 0, standard, u
        multiply(&self.whitening[0, 0], self.fixeds, self.fixeds, point, &self.fixed[0])
        for i in range(self.fixeds):
            self.fixed[i] += self.centre[i]
            standard = (self.fixed[i] - self.prior_mean[i]) / self.prior_sd[i]
            total -= standard * standard / 2
            self.fixed_slope[i], gradient[i] = -standard / self.prior_sd[i], 0
        for i in range(self.spreads):
            u = point[self.fixeds + i]
            standard = BEND * softplus(u)
            total -= standard * standard / 2 + softplus(-u)
            self.spread[i] = standard * self.spread_prior[i]
            self.spread_slope[i] = -standard / self.spread_prior[i]
        if self.components > 1:
            total += self.start_mixture(point + self.mixture_at, gradient + self.mixture_at)

        total += self.start_people(point + self.people_at)
        total += self.likelihood.evaluate(&self.values[0, 0], &self.slope[0, 0])
        if self.components > 1:
            for n in range(self.people):
                total += self.mix(n, gradient + self.mixture_at)
        self.finish_people(point + self.people_at, gradient + self.people_at)

        add_transposed(&self.whitening[0, 0], self.fixeds, self.fixeds, &self.fixed_slope[0], gradient)
        for i in range(self.spreads):
            u = 1 / (1 + exp(-point[self.fixeds + i]))
            gradient[self.fixeds + i] = self.spread_slope[i] * BEND * self.spread_prior[i] * u + 1 - u
        if self.components > 1:
            self.finish_mixture(gradient + self.mixture_at)
        return total

    cdef double start_people(self, const double* x) noexcept nogil:
        """Sets the values. Returns the log density of z, with the Jacobian."""
        cdef Py_ssize_t i, k, people = self.people, size = self.likelihood.size
        cdef double total = 0
        cdef double* values = &self.values[0, 0]
        fill(values, size * people, 0)
        fill(&self.slope[0, 0], (size + self.spreads) * people, 0)
        for i in range(self.fixeds):
            add_scaled(
                self.fixed[i], &self.between[self.fixed_column[i], 0], people,
                &self.values[self.fixed_target[i], 0],
            )
        for i in range(self.spreads):
            fill(&self.values[size + i, 0], people, self.spread[i])
        for i in range(self.randoms):
            k = self.order[i]
            couple(&self.coupling[k, 0, 0], values, size + self.spreads, people, &self.pull[k, 0])
            deviate(
                self.spread[self.random_spread[k]], &self.information[k, 0], &self.evidence[k, 0],
                x + k * people, people, &self.pull[k, 0], &self.root[k, 0], &self.z[k, 0],
                &self.z_slope[k, 0], &self.values[self.random_target[k], 0], &total,
            )
        return total

    cdef void finish_people(self, const double* x, double* x_slope) noexcept nogil:
        """Takes the derivatives by the values and by z back to x, the spreads and the fixed effects."""
        cdef Py_ssize_t i, k, n, people = self.people, size = self.likelihood.size
        cdef double* slope = &self.slope[0, 0]
        cdef double summed
        for i in reversed(range(self.randoms)):
            k = self.order[i]
            deviate_back(
                self.spread[self.random_spread[k]], &self.information[k, 0], x + k * people, &self.root[k, 0],
                &self.z[k, 0], &self.z_slope[k, 0], &self.slope[self.random_target[k], 0], people,
                &self.pull[k, 0], x_slope + k * people, &self.spread_slope[self.random_spread[k]],
            )
            couple_back(&self.coupling[k, 0, 0], &self.pull[k, 0], size + self.spreads, people, slope)
        for i in range(self.spreads):
            for n in range(people):
                self.spread_slope[i] += self.slope[size + i, n]
        for i in range(self.fixeds):
            k = self.fixed_target[i]
            multiply(&self.between[self.fixed_column[i], 0], 1, people, slope + k * people, &summed)
            self.fixed_slope[i] += summed

    cdef double start_mixture(self, const double* point, double* gradient) noexcept nogil:
        """Weights from logits, then offsets of z, centred so that `mean` stays the population's mean."""
        cdef Py_ssize_t m, j, width = self.mixed.shape[0]
        cdef const double* raw = point + self.components
        cdef double total = 0, mass = 0, average
        for m in range(self.components * (1 + width)):
            total -= point[m] * point[m] / 2
            gradient[m] = -point[m]
        for m in range(self.components):
            mass += exp(point[m])
        for m in range(self.components):
            self.log_weight[m] = point[m] - log(mass)
            self.weight[m] = exp(self.log_weight[m])
        for j in range(width):
            average = 0
            for m in range(self.components):
                average += self.weight[m] * raw[m * width + j]
            for m in range(self.components):
                self.offset[m, j] = self.offset_sd * (raw[m * width + j] - average)
                self.offset_slope[m, j] = 0
        return total

    cdef double mix(self, Py_ssize_t n, double* logit_slope) noexcept nogil:
        """For person n, the log ratio of the mixture's density to the standard normal's."""
        cdef Py_ssize_t m, j
        cdef double top = -1e300, mass = 0, share
        for m in range(self.components):
            self.share[m] = self.log_weight[m]
            for j in range(self.mixed.shape[0]):
                self.share[m] += self.offset[m, j] * (self.z[self.mixed[j], n] - self.offset[m, j] / 2)
            top = max(top, self.share[m])
        for m in range(self.components):
            self.share[m] = exp(self.share[m] - top)
            mass += self.share[m]
        for m in range(self.components):
            share = self.share[m] / mass
            logit_slope[m] += share - self.weight[m]
            for j in range(self.mixed.shape[0]):
                self.z_slope[self.mixed[j], n] += share * self.offset[m, j]
                self.offset_slope[m, j] += share * (self.z[self.mixed[j], n] - self.offset[m, j])
        return top + log(mass)

    cdef void finish_mixture(self, double* gradient) noexcept nogil:
        cdef Py_ssize_t m, j, width = self.mixed.shape[0]
        cdef double summed
        for j in range(width):
            summed = 0
            for m in range(self.components):
                summed += self.offset_slope[m, j]
            for m in range(self.components):
                gradient[m] -= summed * self.weight[m] * self.offset[m, j]
                gradient[self.components + m * width + j] += self.offset_sd * (
                    self.offset_slope[m, j] - summed * self.weight[m]
                )


cdef inline double softplus(double u) noexcept nogil:
    return max(u, 0) + log1p(exp(-abs(u)))


cdef vectorised couple(
    const float* coupling, const double* values, Py_ssize_t rows, Py_ssize_t people, output out
) noexcept nogil:
    """out = (coupling * values).sum(axis=0), four rows at a time to spare loads and stores."""
    cdef Py_ssize_t row, n, at
    fill(out, people, 0)
    for row in range(0, rows - 3, 4):
        for n in range(people):
            at = row * people + n
            out[n] += (
                coupling[at] * values[at]
                + coupling[at + people] * values[at + people]
                + coupling[at + 2 * people] * values[at + 2 * people]
                + coupling[at + 3 * people] * values[at + 3 * people]
            )
    for row in range(rows - rows % 4, rows):
        for n in range(people):
            out[n] += coupling[row * people + n] * values[row * people + n]


cdef vectorised couple_back(
    const float* coupling, const double* pull_slope, Py_ssize_t rows, Py_ssize_t people, output slope
) noexcept nogil:
    """slope -= coupling * pull_slope"""
    cdef Py_ssize_t row, n
    for row in range(rows):
        for n in range(people):
            slope[row * people + n] -= coupling[row * people + n] * pull_slope[n]


cdef vectorised deviate(
    double spread, const double* information, const double* evidence, const double* x, Py_ssize_t people,
    output pull, output root, output z, output z_slope, output values, double* total,
) noexcept nogil:
    """The formula at the top, for one coefficient. `pull` comes as the coupling's product."""
    cdef Py_ssize_t n
    cdef double summed = 0, r
    for n in range(people):
        r = 1 / (1 + spread * spread * information[n])
        root[n], pull[n] = sqrt(r), evidence[n] - pull[n]
        z[n] = spread * r * pull[n] + root[n] * x[n]
        values[n] += spread * z[n]
        z_slope[n] = -z[n]
        summed += quick_log(r) - z[n] * z[n]
    total[0] += summed / 2


cdef vectorised deviate_back(
    double spread, const double* information, const double* x, const double* root, const double* z,
    const double* z_slope, const double* slope, Py_ssize_t people, output pull, output x_slope,
    double* spread_slope,
) noexcept nogil:
    """The derivatives by x and by the spread. `pull` is turned into the derivative by it."""
    cdef Py_ssize_t n
    cdef double summed = 0, r, through_z
    for n in range(people):
        r, through_z = root[n] * root[n], z_slope[n] + spread * slope[n]
        summed += (
            slope[n] * z[n]
            + through_z * pull[n] * r * (2 * r - 1)
            - (through_z * root[n] * x[n] + 1) * spread * r * information[n]
        )
        pull[n], x_slope[n] = through_z * spread * r, through_z * root[n]
    spread_slope[0] += summed
