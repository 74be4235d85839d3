# The inner loops of steering.pyx, each over one tile of `n` instances. The compiler vectorises them.
from libc.stdint cimport int16_t

from rtcore.elementary cimport quick_log
from rtcore.simd cimport vectorised

cdef extern from *:
    """
    #if defined(__GNUC__)
    #define prefetch_line(address) __builtin_prefetch(address)
    #elif defined(_M_X64)
    #include <xmmintrin.h>
    #define prefetch_line(address) _mm_prefetch(address, _MM_HINT_T0)
    #else
    #define prefetch_line(address)
    #endif
    """
    void prefetch_line(const char* address) nogil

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
        prefetch_line(<const char*>start + 64 * line)


cdef vectorised reconstruct(
    const int16_t* factors, Py_ssize_t factor_stride, const float* loadings, Py_ssize_t rank, float constant,
    Py_ssize_t n, float* chance,
) noexcept nogil:
    cdef Py_ssize_t r, i
    cdef float loading, low = CLIP, high = 1 - CLIP
    cdef const int16_t* factor
    for i in range(n):
        chance[i] = 0
    for r in range(rank):
        loading = loadings[r]
        if loading == 0:
            continue
        factor = factors + r * factor_stride
        if factor_stride > CACHED_INSTANCES:
            prefetch(factor + (factor_stride if r + 1 < rank else n - r * factor_stride), 2 * n)
        for i in range(n):
            chance[i] += loading * factor[i]
    for i in range(n):
        chance[i] = min(max(constant + chance[i], low), high)


cdef vectorised reweight(
    double* weights, const float* chance, double offset, double slope, double attention,
    Py_ssize_t n, double* mass, double* attentive,
) noexcept nogil:
    """Multiply one lapse rate's weights by the likelihood, and add them to the sums over lapse rates."""
    cdef Py_ssize_t i
    cdef double weight, floor = WEIGHT_FLOOR
    for i in range(n):
        weight = max(weights[i] * (offset + slope * chance[i]), floor)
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


cdef vectorised add_dots(
    const int16_t* factors, Py_ssize_t factor_stride, Py_ssize_t count, const float* row, Py_ssize_t n,
    double* sums, Py_ssize_t sum_stride,
) noexcept nogil:
    """Add the dot products of `count` factors with one row. Four at once hide the additions' latency."""
    cdef Py_ssize_t four, r, i, last = count - 1
    cdef const int16_t* first
    cdef const int16_t* second
    cdef const int16_t* third
    cdef const int16_t* fourth
    cdef float a, b, c, d
    for four in range((count + 3) // 4):
        r = 4 * four
        first, second = factors + r * factor_stride, factors + min(r + 1, last) * factor_stride
        third, fourth = factors + min(r + 2, last) * factor_stride, factors + min(r + 3, last) * factor_stride
        a = b = c = d = 0
        for i in range(n):
            a += first[i] * row[i]
            b += second[i] * row[i]
            c += third[i] * row[i]
            d += fourth[i] * row[i]
        sums[r * sum_stride] += a
        if r + 1 < count:
            sums[(r + 1) * sum_stride] += b
        if r + 2 < count:
            sums[(r + 2) * sum_stride] += c
        if r + 3 < count:
            sums[(r + 3) * sum_stride] += d


cdef vectorised add_instance(const int16_t* factors, float weight, Py_ssize_t n, float* sums) noexcept nogil:
    """Add all factors of one instance to its group's sums."""
    cdef Py_ssize_t r
    for r in range(n):
        sums[r] += weight * factors[r]


cdef vectorised expand(
    const float* loadings, const double* sums, Py_ssize_t sum_stride, Py_ssize_t rank, Py_ssize_t columns,
    double* out,
) noexcept nogil:
    """Turn one sum per factor into one sum per column of the table, and add those to `out`."""
    cdef Py_ssize_t pair, r, column
    cdef double amount, other
    cdef const float* first
    cdef const float* second
    for pair in range((rank + 1) // 2):
        r = 2 * pair
        first, second = loadings + r * columns, loadings + min(r + 1, rank - 1) * columns
        amount, other = sums[r * sum_stride], sums[(r + 1) * sum_stride] if r + 1 < rank else 0
        for column in range(columns):
            out[column] += amount * first[column] + other * second[column]


cdef vectorised differences(
    const double* below, const double* above, double constant, double scale, Py_ssize_t n, double* chance
) noexcept nogil:
    """An outcome's probability at each level, from the cumulative sums on either side of it."""
    cdef Py_ssize_t i
    cdef double low = CLIP, high = 1 - CLIP
    for i in range(n):
        chance[i] = min(max(constant + scale * (above[i] - below[i]), low), high)


cdef vectorised add_squares(
    const double* below, const double* above, Py_ssize_t n, double* squares
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        squares[i] += (above[i] - below[i]) * (above[i] - below[i])


cdef vectorised add_ratios(
    const double* squares, const double* chance, double scale, Py_ssize_t n, double* gain
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        gain[i] += scale * squares[i] / chance[i]


cdef vectorised add_entropies(const double* chance, double weight, Py_ssize_t n, double* gain) noexcept nogil:
    """Add one outcome's term of the entropy, at each level."""
    cdef Py_ssize_t i
    for i in range(n):
        gain[i] -= weight * chance[i] * quick_log(chance[i])


cdef vectorised weigh_entropies(
    const double* weights, const float* chance, double offset, double slope, Py_ssize_t n,
    double* mean, double* entropy,
) noexcept nogil:
    """Add one outcome's probability and its term of the entropy, summed over weighted instances."""
    cdef Py_ssize_t i
    cdef double p, first = 0, second = 0
    for i in range(n):
        p = offset + slope * chance[i]
        first += weights[i] * p
        second += weights[i] * p * quick_log(p)
    mean[0] += first
    entropy[0] -= second
