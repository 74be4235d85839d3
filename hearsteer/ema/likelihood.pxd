cdef class Likelihood:
    cdef readonly Py_ssize_t size, people

    cdef double evaluate(self, const double* values, double* gradient) noexcept nogil
