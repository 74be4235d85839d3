cdef class Likelihood:
    cdef readonly Py_ssize_t size

    cdef double person(self, Py_ssize_t n, const double* values, double* gradient) noexcept nogil
