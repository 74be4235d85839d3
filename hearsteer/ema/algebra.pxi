# Products with small row-major matrices, too small for a BLAS call to pay.
from rtcore.simd cimport vectorised

cdef extern from *:
    # An array that no other argument overlaps. A loop over many arrays is vectorised only with that promise.
    ctypedef double* output "double* __restrict"


cdef vectorised multiply(
    const double* matrix, Py_ssize_t rows, Py_ssize_t columns, const double* vector, output out
) noexcept nogil:
    """out = matrix @ vector"""
    cdef Py_ssize_t row, column
    cdef double total
    for row in range(rows):
        total = 0
        for column in range(columns):
            total += matrix[row * columns + column] * vector[column]
        out[row] = total


cdef vectorised add_transposed(
    const double* matrix, Py_ssize_t rows, Py_ssize_t columns, const double* vector, output out
) noexcept nogil:
    """out += matrix.T @ vector"""
    cdef Py_ssize_t row, column
    cdef double factor
    for row in range(rows):
        factor = vector[row]
        for column in range(columns):
            out[column] += matrix[row * columns + column] * factor


cdef vectorised add_scaled(double factor, const double* vector, Py_ssize_t size, output out) noexcept nogil:
    """out += factor * vector"""
    cdef Py_ssize_t i
    for i in range(size):
        out[i] += factor * vector[i]


cdef inline void fill(output out, Py_ssize_t size, double value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        out[i] = value
