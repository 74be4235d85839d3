# A function declared `cdef vectorised name(...)` returns nothing. On x86 it is compiled twice,
# and the loader picks the AVX2 copy where the processor has it. On arm64 NEON is always there.
cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12
    #define VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default")))
    #elif defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
    #define VECTORISED __attribute__((target_clones("avx2", "default")))
    #else
    #define VECTORISED
    #endif
    """
    ctypedef void vectorised "VECTORISED void"
