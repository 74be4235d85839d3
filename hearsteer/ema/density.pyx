"""The joint log density of a population and its people, in coordinates that are easy to sample.

A person's coefficient is `mean + spread * z`. Sampling z suits people with few reports, and sampling
the coefficient suits those with many. We sample x, which lies between the two as the data demand:

    z = spread * r * (evidence - coupling @ mean) + sqrt(r) * x,    r = 1 / (1 + spread^2 * information)

Were the likelihood normal, with that information and evidence, x would be standard normal whatever the
population. The Jacobian is included, so a poor guess costs time and leaves the posterior as it is.
"""

import numpy as np

from libc.math cimport exp, log, log1p, sqrt

from hearsteer.ema.likelihood cimport Likelihood

include "algebra.pxi"

# A spread is a softplus, which bends at this share of its prior scale. An exponential would put a
# steep wall above the spread, where trajectories diverge.
cdef double BEND = 0.25


cdef class Density:
    """A point holds the whitened fixed effects, the spreads, the mixture, and each person's x.

    `hierarchy.py` describes the arrays. Each chain needs its own instance.
    """

    cdef Likelihood likelihood
    cdef const double[:, ::1] between, whitening, information, evidence
    cdef const double[:, :, ::1] coupling
    cdef const double[::1] prior_mean, prior_sd, centre, spread_prior
    cdef const Py_ssize_t[::1] fixed_column, fixed_target, random_target, random_spread, mixed
    cdef Py_ssize_t people, fixeds, spreads, randoms, components, mixture_at, people_at
    cdef double offset_sd
    cdef double[::1] fixed, fixed_slope, spread, spread_slope, weight, log_weight, share, gradient
    cdef double[::1] slope, pull, ratio, root, z, z_slope
    cdef double[:, ::1] values, offset, offset_slope
    cdef object gradient_array
    cdef readonly Py_ssize_t size

    def __init__(self, hierarchy, coordinates):
        self.likelihood, self.between = hierarchy.likelihood(), hierarchy.between
        self.fixed_column, self.fixed_target = hierarchy.fixed_column, hierarchy.fixed_target
        self.random_target, self.random_spread = hierarchy.random_target, hierarchy.random_spread
        self.prior_mean, self.prior_sd = hierarchy.prior_mean, hierarchy.prior_sd
        self.spread_prior, self.mixed = hierarchy.spread_prior, hierarchy.mixed
        self.components, self.offset_sd = hierarchy.components, hierarchy.offset_sd
        self.centre, self.whitening, self.information, self.evidence, self.coupling = coordinates

        self.people, self.fixeds = len(self.between), len(self.prior_sd)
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
        self.slope = np.zeros(self.likelihood.size)
        self.pull, self.ratio, self.root, self.z, self.z_slope = np.zeros((5, self.randoms))
        self.values = np.zeros((self.people, self.likelihood.size))

    def __call__(self, const double[::1] point):
        """The log density and its gradient, which the next call overwrites."""
        cdef double total
        if point.shape[0] != self.size:
            raise ValueError(f"a point has {self.size} coordinates")
        with nogil:
            total = self.evaluate(&point[0], &self.gradient[0])
        return total, self.gradient_array

    def parameters(self):
        """Views of what the last point stood for: fixed effects, spreads, weights, offsets and values."""
        return tuple(map(np.asarray, (self.fixed, self.spread, self.weight, self.offset, self.values)))

    cdef double evaluate(self, const double* point, double* gradient) noexcept nogil:
        cdef Py_ssize_t i, n, at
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

        for n in range(self.people):
            at = self.people_at + n * self.randoms
            total += self.person(n, point + at, gradient + at, gradient + self.mixture_at)

        add_transposed(&self.whitening[0, 0], self.fixeds, self.fixeds, &self.fixed_slope[0], gradient)
        for i in range(self.spreads):
            u = 1 / (1 + exp(-point[self.fixeds + i]))
            gradient[self.fixeds + i] = self.spread_slope[i] * BEND * self.spread_prior[i] * u + 1 - u
        if self.components > 1:
            self.finish_mixture(gradient + self.mixture_at)
        return total

    cdef double person(
        self, Py_ssize_t n, const double* x, double* x_slope, double* logit_slope
    ) noexcept nogil:
        cdef Py_ssize_t i, k, size = self.likelihood.size
        cdef double total = 0, jacobian = 1, s, r, own, through_z
        cdef double* values = &self.values[n, 0]
        cdef double* z = &self.z[0]
        for i in range(size):
            values[i] = self.slope[i] = 0
        for i in range(self.fixeds):
            values[self.fixed_target[i]] += self.between[n, self.fixed_column[i]] * self.fixed[i]
        multiply(&self.coupling[n, 0, 0], self.randoms, size, values, &self.pull[0])
        for k in range(self.randoms):
            s = self.spread[self.random_spread[k]]
            self.ratio[k] = r = 1 / (1 + s * s * self.information[n, k])
            self.root[k] = sqrt(r)
            self.pull[k] = self.evidence[n, k] - self.pull[k]
            z[k] = s * r * self.pull[k] + self.root[k] * x[k]
            values[self.random_target[k]] += s * z[k]
            total -= z[k] * z[k] / 2
            self.z_slope[k] = -z[k]
            jacobian *= r
            if jacobian < 1e-150:
                total, jacobian = total + log(jacobian) / 2, 1
        total += log(jacobian) / 2 + self.likelihood.person(n, values, &self.slope[0])
        if self.components > 1:
            total += self.mix(z, logit_slope)

        for k in range(self.randoms):
            s, r = self.spread[self.random_spread[k]], self.ratio[k]
            own = self.slope[self.random_target[k]]
            through_z = self.z_slope[k] + s * own
            x_slope[k] = through_z * self.root[k]
            self.spread_slope[self.random_spread[k]] += (
                own * z[k]
                + through_z * self.pull[k] * r * (2 * r - 1)
                - (x_slope[k] * x[k] + 1) * s * r * self.information[n, k]
            )
            self.pull[k] = -through_z * s * r
        add_transposed(&self.coupling[n, 0, 0], self.randoms, size, &self.pull[0], &self.slope[0])
        for i in range(self.fixeds):
            self.fixed_slope[i] += self.between[n, self.fixed_column[i]] * self.slope[self.fixed_target[i]]
        return total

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

    cdef double mix(self, const double* z, double* logit_slope) noexcept nogil:
        """The log ratio of the mixture's density to the standard normal's."""
        cdef Py_ssize_t m, j
        cdef double top = -1e300, mass = 0, share
        for m in range(self.components):
            self.share[m] = self.log_weight[m]
            for j in range(self.mixed.shape[0]):
                self.share[m] += self.offset[m, j] * (z[self.mixed[j]] - self.offset[m, j] / 2)
            top = max(top, self.share[m])
        for m in range(self.components):
            self.share[m] = exp(self.share[m] - top)
            mass += self.share[m]
        for m in range(self.components):
            share = self.share[m] / mass
            logit_slope[m] += share - self.weight[m]
            for j in range(self.mixed.shape[0]):
                self.z_slope[self.mixed[j]] += share * self.offset[m, j]
                self.offset_slope[m, j] += share * (z[self.mixed[j]] - self.offset[m, j])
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
