"""The inner loops of the cluster measures and of a saved forest."""
from libc.math cimport INFINITY, NAN, sqrt

from rtcore.simd cimport vectorised

import numpy as np


cdef vectorised distances_from(
    double* products, const double* norms, double norm, double weight, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double squared
    for i in range(count):
        squared = norm + norms[i] - 2 * products[i]
        products[i] = weight * sqrt(squared if squared > 0 else 0)


cdef vectorised add_to(double* total, const double* part, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        total[i] += part[i]


def add_distances(
    double[:, ::1] products,
    Py_ssize_t first,
    const double[::1] norms,
    const double[::1] weights,
    const Py_ssize_t[:, ::1] classes,
    double[:, ::1] sums,
):
    """Add a block of people's weighted distances to everybody into `sums`, shaped (class, person).

    products: (block, person) scalar products, for the people from `first` on; it is overwritten
    classes: (person, labelling), the rows of `sums` to which each person belongs
    """
    cdef Py_ssize_t count = norms.shape[0], rows = products.shape[0], row, person, labelling
    cdef bint same
    for row in range(rows):
        person = first + row
        distances_from(&products[row, 0], &norms[0], norms[person], weights[person], count)
        products[row, person] = 0
    # People come sorted by class, so a run that shares a class is summed before it is added.
    for row in range(rows):
        person, same = first + row, row + 1 < rows
        for labelling in range(classes.shape[1]):
            same = same and classes[person, labelling] == classes[person + 1, labelling]
        if same:
            add_to(&products[row + 1, 0], &products[row, 0], count)
        else:
            for labelling in range(classes.shape[1]):
                add_to(&sums[classes[person, labelling], 0], &products[row, 0], count)


cdef inline double squared_distance(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(size):
        total += (a[i] - b[i]) * (a[i] - b[i])
    return total


def measures(
    const double[:, ::1] x,
    const double[::1] weights,
    const Py_ssize_t[::1] labels,
    Py_ssize_t classes,
    const double[:, ::1] sums=None,
    bint without_copies=False,
):
    """Davies–Bouldin, Calinski–Harabasz, the silhouette and the number of classes present.

    A person counts `weights` times, and not at all with a label from `classes` up.
    sums: from `add_distances`, for this labelling. Without it there is no silhouette.
    without_copies: in the silhouette, a person's own copies are not among their neighbours.
    """
    cdef Py_ssize_t count = x.shape[0], size = x.shape[1], i, j, k, own, present = 0
    cdef double[:, ::1] centres = np.zeros((classes + 1, size))  # the last is everybody's
    cdef double[::1] members = np.zeros(classes), spreads = np.zeros(classes)
    cdef double people = 0, within = 0, between = 0, bouldin = 0, silhouette = 0, worst, apart, near, far
    cdef double neighbours
    for i in range(count):
        if labels[i] < classes:
            members[labels[i]] += weights[i]
            people += weights[i]
            for j in range(size):
                centres[labels[i], j] += weights[i] * x[i, j]
    for k in range(classes):
        if members[k]:
            present += 1
            for j in range(size):
                centres[classes, j] += centres[k, j] / people
                centres[k, j] /= members[k]
    if present < 2 or present >= people:
        return NAN, NAN, NAN, present

    for i in range(count):
        own = labels[i]
        if own >= classes:
            continue
        apart = squared_distance(&x[i, 0], &centres[own, 0], size)
        within += weights[i] * apart
        spreads[own] += weights[i] * sqrt(apart) / members[own]
        neighbours = members[own] - (weights[i] if without_copies else 1)
        if sums is not None and neighbours > 0:
            near, far = sums[own, i] / neighbours, INFINITY
            for k in range(classes):
                if members[k] and k != own:
                    far = min(far, sums[k, i] / members[k])
            if max(near, far) > 0:
                silhouette += weights[i] * (far - near) / max(near, far)
    for k in range(classes):
        if members[k]:
            between += members[k] * squared_distance(&centres[k, 0], &centres[classes, 0], size)
            worst = 0
            for j in range(classes):
                apart = sqrt(squared_distance(&centres[k, 0], &centres[j, 0], size))
                if members[j] and apart > 1e-9:
                    worst = max(worst, (spreads[k] + spreads[j]) / apart)
            bouldin += worst / present
    return (
        bouldin,
        between * (people - present) / (within * (present - 1)) if within > 1e-18 else 1.0,
        NAN if sums is None else silhouette / people,
        present,
    )


def forest_votes(
    const float[:, ::1] x,
    const Py_ssize_t[::1] roots,
    const Py_ssize_t[::1] feature,
    const Py_ssize_t[::1] right,
    const double[::1] value,
):
    """The trees' mean vote for each row of x. The caller has checked the indices.

    A node with feature −1 is a leaf and votes `value`. At any other, a row whose feature is at most
    `value` goes on to the next node, and the rest to `right`.
    """
    votes = np.zeros(x.shape[0])
    cdef double[::1] total = votes
    cdef Py_ssize_t row, tree, node
    for row in range(x.shape[0]):
        for tree in range(roots.shape[0]):
            node = roots[tree]
            while feature[node] >= 0:
                node = node + 1 if x[row, feature[node]] <= value[node] else right[node]
            total[row] += value[node]
    return votes / roots.shape[0]
