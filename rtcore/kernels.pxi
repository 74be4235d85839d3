# The inner loops of steering.pyx, each over one tile of `n` instances. The compiler vectorises them.
from libc.stdint cimport int16_t

from rtcore.simd cimport vectorised

cdef extern from *:
    void __builtin_prefetch(const void* address) nogil

cdef enum:
    TILE = 1024  # a tile's working rows stay in the first-level cache
    CACHED_INSTANCES = 100_000
    GROUP = 5  # rows multiplied at once: with two factors, ten sums fill the registers

# A weight never reaches zero, so later answers can revive it, and never turns subnormal, which is slow.
cdef double WEIGHT_FLOOR = 1e-280
cdef double NEGLIGIBLE = 1e-20
cdef float CLIP = 1e-6


cdef inline void prefetch(const void* start, Py_ssize_t size) noexcept nogil:
    """A large table has more rows than the processor follows by itself, so the next piece is asked for."""
    cdef Py_ssize_t line
    for line in range(size // 64):
        __builtin_prefetch(<const char*>start + 64 * line)


cdef vectorised reconstruct(
    const int16_t* factors, Py_ssize_t factor_stride, const float* loadings, Py_ssize_t loading_stride,
    Py_ssize_t rank, Py_ssize_t n, float* missed,
) noexcept nogil:
    cdef Py_ssize_t r, i
    cdef float loading, low = CLIP, high = 1 - CLIP
    cdef const int16_t* factor
    for i in range(n):
        missed[i] = 0
    for r in range(rank):
        loading = loadings[r * loading_stride]
        factor = factors + r * factor_stride
        if factor_stride > CACHED_INSTANCES:
            prefetch(factor + (factor_stride if r + 1 < rank else n - r * factor_stride), 2 * n)
        for i in range(n):
            missed[i] += loading * factor[i]
    for i in range(n):
        missed[i] = min(max(missed[i], low), high)


cdef vectorised reweight(
    double* weights, const float* missed, double offset, double slope, double attention,
    Py_ssize_t n, double* mass, double* attentive,
) noexcept nogil:
    """Multiply one lapse rate's weights by the likelihood, and add them to the sums over lapse rates."""
    cdef Py_ssize_t i
    cdef double weight, floor = WEIGHT_FLOOR
    for i in range(n):
        weight = max(weights[i] * (offset + slope * missed[i]), floor)
        weights[i] = weight
        mass[i] += weight
        attentive[i] += attention * weight


cdef vectorised narrow(const double* wide, Py_ssize_t n, float* out, double* total) noexcept nogil:
    cdef Py_ssize_t i
    cdef double running = 0, negligible = NEGLIGIBLE
    for i in range(n):
        running += wide[i]
        out[i] = <float>max(wide[i], negligible)
    total[0] = running


cdef vectorised add_moments(
    const float* mass, const float* coordinate, float centre, Py_ssize_t n, double* first, double* second
) noexcept nogil:
    cdef Py_ssize_t i
    cdef float distance, linear = 0, square = 0
    for i in range(n):
        distance = coordinate[i] - centre
        linear += mass[i] * distance
        square += mass[i] * distance * distance
    first[0] += linear
    second[0] += square


cdef vectorised copy_row(const float* mass, Py_ssize_t n, float* row, double* total) noexcept nogil:
    cdef Py_ssize_t i
    cdef float running = 0
    for i in range(n):
        row[i] = mass[i]
        running += mass[i]
    total[0] = running


cdef vectorised weighted_row(
    const float* mass, const float* coordinate, float centre, Py_ssize_t n, float* row, double* total
) noexcept nogil:
    cdef Py_ssize_t i
    cdef float running = 0
    for i in range(n):
        row[i] = mass[i] * (coordinate[i] - centre)
        running += row[i]
    total[0] += running


cdef vectorised project(
    const int16_t* first, const int16_t* second, const float* rows, Py_ssize_t n,
    double* first_sums, double* second_sums,
) noexcept nogil:
    """The dot products of two factors with GROUP rows."""
    cdef Py_ssize_t i
    cdef float a, b
    cdef float a0 = 0, a1 = 0, a2 = 0, a3 = 0, a4 = 0, b0 = 0, b1 = 0, b2 = 0, b3 = 0, b4 = 0
    for i in range(n):
        a = first[i]
        b = second[i]
        a0 += a * rows[i]
        b0 += b * rows[i]
        a1 += a * rows[TILE + i]
        b1 += b * rows[TILE + i]
        a2 += a * rows[2 * TILE + i]
        b2 += b * rows[2 * TILE + i]
        a3 += a * rows[3 * TILE + i]
        b3 += b * rows[3 * TILE + i]
        a4 += a * rows[4 * TILE + i]
        b4 += b * rows[4 * TILE + i]
    first_sums[0] = a0
    first_sums[1] = a1
    first_sums[2] = a2
    first_sums[3] = a3
    first_sums[4] = a4
    second_sums[0] = b0
    second_sums[1] = b1
    second_sums[2] = b2
    second_sums[3] = b3
    second_sums[4] = b4


cdef vectorised expand(
    const float* loadings, const double* sums, Py_ssize_t sum_stride, Py_ssize_t rank, Py_ssize_t levels,
    double constant, double* out,
) noexcept nogil:
    """Turn one sum per factor into one sum per level."""
    cdef Py_ssize_t r, level
    cdef double amount
    for level in range(levels):
        out[level] = constant
    for r in range(rank):
        amount = sums[r * sum_stride]
        for level in range(levels):
            out[level] += amount * loadings[r * levels + level]
