# Unlike the C library's, these can be vectorised.
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy


cdef inline double quick_log(double x) noexcept nogil:
    """Good to 1e-12 for positive normal numbers."""
    cdef uint64_t bits, one = <uint64_t>1023 << 52, root_half = <uint64_t>0x3FE6A09E << 32
    cdef int32_t exponent
    cdef double mantissa, s, z
    memcpy(&bits, &x, 8)
    bits += one - root_half  # so that the mantissa lies between the roots of a half and of two
    exponent = <int32_t>(bits >> 52) - 1023
    bits = (bits << 12 >> 12) + root_half
    memcpy(&mantissa, &bits, 8)
    s = (mantissa - 1) / (mantissa + 1)
    z = s * s
    return 0.6931471805599453 * exponent + s * (
        2 + z * (2.0 / 3 + z * (2.0 / 5 + z * (2.0 / 7 + z * (2.0 / 9 + z * (2.0 / 11 + z * (2.0 / 13))))))
    )


cdef inline double quick_exp(double x) noexcept nogil:
    """Good to 1e-13 between -700 and 700."""
    cdef int32_t exponent = <int32_t>(1.4426950408889634 * x + 1023.5)
    cdef uint64_t bits = <uint64_t>exponent << 52
    cdef double power, r = x - 0.6931471805599453 * (exponent - 1023), s = r * r
    memcpy(&power, &bits, 8)
    return power * (
        (1 + r) + s * (
            (1.0 / 2 + r * (1.0 / 6)) + s * (
                (1.0 / 24 + r * (1.0 / 120)) + s * (
                    (1.0 / 720 + r * (1.0 / 5040)) + s * (
                        (1.0 / 40320 + r * (1.0 / 362880)) + s * (1.0 / 3628800 + r * (1.0 / 39916800))
                    )
                )
            )
        )
    )
