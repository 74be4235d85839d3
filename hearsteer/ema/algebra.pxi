# Products with a small row-major matrix, too small for a BLAS call to pay.
from rtcore.simd cimport vectorised


cdef vectorised multiply(
    const double* matrix, Py_ssize_t rows, Py_ssize_t columns, const double* vector, double* out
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
    const double* matrix, Py_ssize_t rows, Py_ssize_t columns, const double* vector, double* out
) noexcept nogil:
    """out += matrix.T @ vector"""
    cdef Py_ssize_t row, column
    cdef double factor
    for row in range(rows):
        factor = vector[row]
        for column in range(columns):
            out[column] += matrix[row * columns + column] * factor
