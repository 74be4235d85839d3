"""From the short-time spectra of a sentence and a noise to the features of their mixture.

Spectra are (2, bins, frames): real and imaginary parts, with time last so that it vectorises.
"""
from libc.math cimport sqrtf
from libc.string cimport memcpy, memset

import numpy as np

include "blas.pxi"

cdef enum:
    BANDS = 31
    CEPSTRA = 18
    FEATURES = 3 * CEPSTRA
    EDGE = 4  # frames repeated at each end, for two differences of two frames


def log_mel(
    const float[:, :, ::1] speech, float speech_gain, const float[:, :, ::1] noise, Py_ssize_t offset,
    float noise_gain, const int32_t[::1] points, const float[::1] threshold_db,
):
    """Band levels above the threshold, as (31, frames). `points` holds the 33 Mel points' bins."""
    cdef Py_ssize_t frames = speech.shape[2], band, position
    if not (
        speech.shape[0] == noise.shape[0] == 2 and 0 <= offset <= noise.shape[2] - frames and frames > 0
        and points.shape[0] == BANDS + 2 and threshold_db.shape[0] == BANDS
        and points[BANDS + 1] <= min(speech.shape[1], noise.shape[1])
    ):
        raise ValueError("the spectra, the offset and the bands do not fit together")
    # The first and the last row take the halves of triangles that belong to no band.
    result = np.zeros((BANDS + 2, frames), np.float32)
    cdef float[:, ::1] sums = result
    with nogil:
        for band in range(BANDS + 1):
            for position in range(points[band], points[band + 1]):
                add_bin(
                    &speech[0, position, 0], &speech[1, position, 0], speech_gain,
                    &noise[0, position, offset], &noise[1, position, offset], noise_gain,
                    <float>(position - points[band]) / (points[band + 1] - points[band]),
                    frames, &sums[band, 0], &sums[band + 1, 0],
                )
        for band in range(BANDS):
            level_above(&sums[band + 1, 0], frames, threshold_db[band])
    return result[1:BANDS + 1]


def cepstral_features(
    const float[:, ::1] levels, const float[:, ::1] cosines, const float[:, ::1] blur, float[:, ::1] out
):
    """Fill `out` (frames, 54) with normalised cepstra and their two differences.

    `blur` (frames, 18), unless None, is added to the cepstra. `cosines` is the (31, 18) transform.
    """
    cdef int frames = levels.shape[1]
    if not (
        levels.shape[0] == cosines.shape[0] == BANDS and cosines.shape[1] == CEPSTRA
        and out.shape[0] == frames > 0 and out.shape[1] == FEATURES
        and (blur is None or (blur.shape[0] == frames and blur.shape[1] == CEPSTRA))
    ):
        raise ValueError("the arrays do not fit together")
    cdef float[:, :, ::1] work = np.empty((3, frames + 2 * EDGE, CEPSTRA), np.float32)
    cdef bint blurred = blur is not None
    cdef Py_ssize_t t, order, row = CEPSTRA * sizeof(float)
    with nogil:
        if blurred:
            memcpy(&work[0, EDGE, 0], &blur[0, 0], frames * row)
        multiply(
            True, frames, BANDS, CEPSTRA, &levels[0, 0], frames, &cosines[0, 0], CEPSTRA,
            blurred, &work[0, EDGE, 0], CEPSTRA,
        )
        for t in range(EDGE):
            memcpy(&work[0, t, 0], &work[0, EDGE, 0], row)
            memcpy(&work[0, EDGE + frames + t, 0], &work[0, EDGE + frames - 1, 0], row)
        difference(&work[0, 0, 0], (frames + EDGE) * CEPSTRA, &work[1, 2, 0])
        difference(&work[1, 2, 0], frames * CEPSTRA, &work[2, EDGE, 0])
        for t in range(frames):
            for order in range(3):
                memcpy(&out[t, order * CEPSTRA], &work[order, EDGE + t, 0], row)
        normalise(&out[0, 0], frames)


cdef vectorised add_bin(
    const float* speech_real, const float* speech_imaginary, float speech_gain,
    const float* noise_real, const float* noise_imaginary, float noise_gain,
    float weight, Py_ssize_t frames, unshared falling, unshared rising,
) noexcept nogil:
    cdef Py_ssize_t t
    cdef float real, imaginary, magnitude, rest = 1 - weight
    for t in range(frames):
        real = speech_gain * speech_real[t] + noise_gain * noise_real[t]
        imaginary = speech_gain * speech_imaginary[t] + noise_gain * noise_imaginary[t]
        magnitude = sqrtf(real * real + imaginary * imaginary)
        falling[t] += rest * magnitude
        rising[t] += weight * magnitude


cdef vectorised level_above(unshared sums, Py_ssize_t frames, float threshold_db) noexcept nogil:
    """Magnitudes become dB above the threshold. What is inaudible becomes exactly zero."""
    cdef Py_ssize_t t
    cdef Bits bits
    cdef int32_t exponent
    cdef float z, square, level_db, zero = 0, one = 1, lowest = -20, highest = 130
    for t in range(frames):
        # x = m 2^e with m near 1, and ln m = 2 artanh((m - 1)/(m + 1)). libm's log does not vectorise.
        bits.value = sums[t]
        exponent = (bits.pattern - 0x3F3504F3) >> 23
        bits.pattern -= exponent * 0x800000
        z = (bits.value - one) / (bits.value + one)
        square = z * z
        z *= one + square * (<float>(1.0 / 3) + square * <float>0.2)
        level_db = <float>17.371779 * z + <float>6.0206 * exponent + highest
        sums[t] = max(min(max(level_db, lowest), highest) - threshold_db, zero)


cdef vectorised difference(const float* rows, Py_ssize_t count, unshared out) noexcept nogil:
    cdef Py_ssize_t i
    cdef float half = 0.5
    for i in range(count):
        out[i] = (rows[i] - rows[i + 4 * CEPSTRA]) + half * (rows[i + CEPSTRA] - rows[i + 3 * CEPSTRA])


cdef vectorised normalise(unshared features, Py_ssize_t frames) noexcept nogil:
    cdef float mean[FEATURES]
    cdef float scale[FEATURES]
    cdef float least = 1e-3  # a constant feature stays zero, and its rounding errors stay small
    cdef Py_ssize_t t, i
    memset(mean, 0, sizeof(mean))
    memset(scale, 0, sizeof(scale))
    for t in range(frames):
        for i in range(FEATURES):
            mean[i] += features[t * FEATURES + i]
    for i in range(FEATURES):
        mean[i] /= frames
    for t in range(frames):
        for i in range(FEATURES):
            features[t * FEATURES + i] -= mean[i]
            scale[i] += features[t * FEATURES + i] * features[t * FEATURES + i]
    for i in range(FEATURES):
        scale[i] = 1 / max(sqrtf(scale[i] / frames), least)
    for t in range(frames):
        for i in range(FEATURES):
            features[t * FEATURES + i] *= scale[i]
