"""Baum-Welch statistics and Viterbi decoding for left-to-right models with one Gaussian per state.

A frame x becomes the terms [x, x², 1, padding]. A state's log-likelihood is then a dot product with its
weights, and its statistics are a sum of terms, so both are matrix products. Utterances lie end to end in
`features`: number i takes the rows starts[i] to starts[i + 1].
"""
from libc.math cimport fabsf
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

import numpy as np

include "blas.pxi"

cdef enum:
    FEATURES = 54
    USED_TERMS = 2 * FEATURES + 1
    TERMS = 112
    TILE = 48  # frames that share one window of states
    LANES = 8

TERM_COUNT, TILE_FRAMES = TERMS, TILE
cdef float IMPOSSIBLE = -1e30


def accumulate(
    const float[:, ::1] features, const int64_t[::1] starts, const int32_t[:, ::1] chains,
    const float[:, ::1] weights, const float[::1] log_stay, const float[::1] log_advance,
    int32_t[:, :, ::1] windows, float negligible, int margin,
):
    """The terms summed with each state's posterior as their weight, as (states, 112).

    `chains` (utterances, links) lists the states that each utterance passes. `windows` (utterances, tiles, 2)
    holds the first link and the end of those that are evaluated in each tile. It is updated for the next
    iteration to the links whose posterior reaches `negligible`, and `margin` more on each side.
    """
    cdef int links = chains.shape[1], width = (links + LANES - 1) // LANES * LANES
    cdef int longest = longest_utterance(features, starts, links)
    if not (
        chains.shape[0] == windows.shape[0] == starts.shape[0] - 1 and windows.shape[1] * TILE >= longest
        and weights.shape[0] == log_stay.shape[0] == log_advance.shape[0] > np.max(chains)
        and weights.shape[1] == TERMS
    ):
        raise ValueError("the arrays do not fit together")
    result = np.zeros((weights.shape[0], TERMS), np.float32)
    cdef float[:, ::1] statistics = result
    cdef float[:, ::1] terms = np.zeros((longest, TERMS), np.float32)
    cdef float[:, ::1] chain_weights = np.zeros((TERMS, width), np.float32)
    cdef float[:, ::1] chain_statistics = np.empty((TERMS, width), np.float32)
    cdef float[:, ::1] tile = np.empty((TILE, width), np.float32)
    cdef float[:, ::1] advanced = np.empty((longest, width), np.float32)
    cdef float[::1] stay = np.zeros(width, np.float32), enter = np.zeros(width, np.float32)
    cdef float[:, ::1] rows = np.empty((2, width + 2), np.float32)  # a spare place before and after
    cdef float* path = &rows[0, 1]
    cdef float* spare = &rows[1, 1]
    cdef int used = USED_TERMS if np.any(weights) else 1  # a flat start's likelihoods are all zero
    cdef int utterance, frames, link, i, index, first, count, low, high, end
    with nogil:
        for utterance in range(chains.shape[0]):
            frames = starts[utterance + 1] - starts[utterance]
            for link in range(links):
                stay[link] = log_stay[chains[utterance, link]]
                enter[link] = log_advance[chains[utterance, link - 1]] if link else 0
                for i in range(TERMS):
                    chain_weights[i, link] = weights[chains[utterance, link], i]

            fill(path - 1, width + 2, IMPOSSIBLE)
            (path - 1)[0] = 0  # the first frame enters the first link from here
            for index in range((frames + TILE - 1) // TILE):
                first, count = index * TILE, min(<int>TILE, frames - index * TILE)
                low, high = whole_lanes(&windows[utterance, index, 0], width)
                expand(&features[starts[utterance] + first, 0], count, &terms[first, 0])
                multiply(
                    False, count, used, high - low, &terms[first, 0], TERMS, &chain_weights[0, low], width,
                    0, &tile[0, low], width,
                )
                for i in range(count):
                    forward(
                        path + low, path + low - 1, spare + low, &stay[low], &enter[low], &tile[i, low],
                        high - low, &advanced[first + i, low],
                    )
                    path, spare = spare, path
                    if i == 0:  # nothing survives outside the window, in either row
                        fill(spare - 1, low + 1, IMPOSSIBLE)
                        fill(spare + high, width - high, IMPOSSIBLE)
                        fill(path - 1, low + 1, IMPOSSIBLE)
                        fill(path + high, width - high, IMPOSSIBLE)

            memset(&chain_statistics[0, 0], 0, width * TERMS * sizeof(float))
            fill(path - 1, width + 2, 0)
            path[links - 1] = 1
            for index in range((frames - 1) // TILE, -1, -1):
                first, count = index * TILE, min(<int>TILE, frames - index * TILE)
                low, high = whole_lanes(&windows[utterance, index, 0], width)
                smooth(path, &advanced[first, 0], count, low, high, width, &tile[0, 0], spare)
                end = high
                while spare[low] < negligible and low < high - 1:
                    low += 1
                while spare[high - 1] < negligible and low < high - 1:
                    high -= 1
                windows[utterance, index, 0] = max(low - margin, 0)
                windows[utterance, index, 1] = min(high + margin, links)
                high = min(low + (high - low + LANES - 1) // LANES * LANES, end)
                low = high - (high - low + LANES - 1) // LANES * LANES
                multiply(
                    True, TERMS, count, high - low, &terms[first, 0], TERMS, &tile[0, low], width,
                    1, &chain_statistics[0, low], width,
                )
            for link in range(links):
                for i in range(TERMS):
                    statistics[chains[utterance, link], i] += chain_statistics[i, link]
    return result


def count_correct(
    const float[:, ::1] features, const int64_t[::1] starts, const int32_t[:, ::1] spoken,
    const float[:, ::1] weights, const float[::1] log_stay, const float[::1] log_advance,
    const int32_t[::1] model_starts, const int32_t[::1] slot_starts,
):
    """How many words of each utterance the best path through START PRE* words POST* STOP gets right.

    Model m has the states model_starts[m] to model_starts[m + 1], and the models come in that order.
    Slot s has the models slot_starts[s] to slot_starts[s + 1]. `spoken` (utterances, slots) names the
    right models, and `weights` is (112, states). Each path carries its count, so nothing is traced back.
    """
    cdef int states = weights.shape[1], slots = spoken.shape[1], models = model_starts.shape[0] - 1
    cdef int longest = longest_utterance(features, starts, 1)
    if not (
        spoken.shape[0] == starts.shape[0] - 1 and slot_starts.shape[0] == slots + 1
        and weights.shape[0] == TERMS and slot_starts[slots] == models - 2
        and states == log_stay.shape[0] == log_advance.shape[0] == model_starts[models]
    ):
        raise ValueError("the arrays do not fit together")
    result = np.empty(spoken.shape[0], np.int32)
    cdef int32_t[::1] correct = result
    cdef float[:, ::1] terms = np.zeros((longest, TERMS), np.float32)
    cdef float[:, ::1] likelihood = np.empty((longest, states), np.float32)
    cdef float[::1] best = np.empty(states, np.float32), arriving = np.empty(states + 1, np.float32)
    cdef int32_t[::1] hits = np.zeros(states, np.int32), arriving_hits = np.zeros(states + 1, np.int32)
    cdef int utterance, frames, t, slot, model, state, winner
    cdef int pre = model_starts[1], post = model_starts[models - 2], stop = model_starts[models - 1]
    cdef float carried, leaving
    cdef int32_t carried_hits, leaving_hits
    with nogil:
        for utterance in range(spoken.shape[0]):
            frames = starts[utterance + 1] - starts[utterance]
            fill(&best[0], states, IMPOSSIBLE)
            fill(&arriving[0], states + 1, IMPOSSIBLE)
            arriving[0] = 0
            expand(&features[starts[utterance], 0], frames, &terms[0, 0])
            multiply(
                False, frames, TERMS, states, &terms[0, 0], TERMS, &weights[0, 0], states,
                0, &likelihood[0, 0], states,
            )
            for t in range(frames):
                # What leaves a model lies at the next one's first state. Route it by the grammar.
                carried, carried_hits = max(arriving[pre], arriving[model_starts[2]]), 0
                arriving[pre] = carried
                for slot in range(slots):
                    winner = model_starts[slot_starts[slot] + 1]
                    for model in range(slot_starts[slot] + 1, slot_starts[slot + 1]):
                        state = model_starts[model + 1]
                        winner = state if arriving[state] > arriving[winner] else winner
                    leaving, leaving_hits = arriving[winner], arriving_hits[winner]
                    for model in range(slot_starts[slot], slot_starts[slot + 1]):
                        arriving[model_starts[model]] = carried
                        arriving_hits[model_starts[model]] = carried_hits + (model == spoken[utterance, slot])
                    carried, carried_hits = leaving, leaving_hits
                if arriving[stop] > carried:
                    carried, carried_hits = arriving[stop], arriving_hits[stop]
                arriving[post] = arriving[stop] = carried
                arriving_hits[post] = arriving_hits[stop] = carried_hits
                viterbi_step(
                    &best[0], &hits[0], &arriving[0], &arriving_hits[0], &log_stay[0], &log_advance[0],
                    &likelihood[t, 0], states,
                )
                arriving[0] = IMPOSSIBLE
            correct[utterance] = hits[states - 1]
    return result


cdef int longest_utterance(const float[:, ::1] features, const int64_t[::1] starts, int shortest) except -1:
    lengths = np.diff(starts)
    if features.shape[1] != FEATURES or starts[0] < 0 or starts[starts.shape[0] - 1] > features.shape[0]:
        raise ValueError("the features and their starts do not fit together")
    if lengths.min() < shortest:
        raise ValueError("an utterance has fewer frames than states to pass")
    return lengths.max()


cdef inline (int, int) whole_lanes(const int32_t* window, int width) noexcept nogil:
    """The window, widened so that no loop over it has a scalar remainder."""
    cdef int size = (window[1] - window[0] + LANES - 1) // LANES * LANES
    cdef int low = min(window[0], width - size)
    return low, low + size


cdef inline void fill(float* row, int count, float value) noexcept nogil:
    cdef int i
    for i in range(count):
        row[i] = value


cdef vectorised expand(const float* features, int frames, unshared terms) noexcept nogil:
    cdef Py_ssize_t t, i
    for t in range(frames):
        memcpy(terms + t * TERMS, features + t * FEATURES, FEATURES * sizeof(float))
        for i in range(FEATURES):
            terms[t * TERMS + FEATURES + i] = features[t * FEATURES + i] * features[t * FEATURES + i]
        terms[t * TERMS + 2 * FEATURES] = 1


cdef vectorised forward(
    const float* before, const float* before_left, unshared after, const float* stay, const float* enter,
    const float* likelihood, Py_ssize_t links, unshared advanced,
) noexcept nogil:
    """One frame of the forward pass, in logarithms, where nothing underflows.

    `advanced` gets the share of each link's probability that came from the link before.
    """
    cdef Py_ssize_t i
    cdef Bits bits, most
    cdef int32_t whole
    cdef float stayed, entered, halvings, f, ratio, z, square, share, one = 1, two = 2
    most.value = 50
    for i in range(links):
        stayed, entered = before[i] + stay[i], before_left[i] + enter[i]
        # The smaller over the larger is 2^-(whole + f). libm's exp and log do not vectorise.
        bits.value = fabsf(stayed - entered) * <float>1.442695
        bits.pattern = min(bits.pattern, most.pattern)  # compared as integers, which needs no branch
        halvings = bits.value
        whole = <int32_t>halvings
        f = halvings - whole
        square = f * f
        bits.value = (one - <float>0.69304875 * f) + square * (
            (<float>0.23938302 - <float>0.05310821 * f) + square * <float>0.00677394
        )
        bits.pattern -= whole * 0x800000
        ratio = bits.value
        # ln(1 + r) = 2 artanh(r / (2 + r))
        z = ratio / (two + ratio)
        square = z * z
        z *= two + square * (<float>0.66487408 + square * <float>0.44882733)
        after[i] = max(stayed, entered) + likelihood[i] + z
        share = ratio / (one + ratio)
        advanced[i] = one - share if entered > stayed else share


cdef vectorised smooth(
    unshared posterior, const float* advanced, Py_ssize_t frames, Py_ssize_t low, Py_ssize_t high,
    Py_ssize_t width, unshared posteriors, unshared highest,
) noexcept nogil:
    """Carry the posterior back through one tile, and note each link's highest.

    Given the link at one frame, the link at the frame before does not depend on later frames. So the
    posterior flows back by the forward pass's shares, and no backward probabilities are needed.
    """
    cdef Py_ssize_t t, i
    cdef float zero = 0, tiny = 1e-12  # subnormal numbers are slow
    cdef float* row
    cdef const float* share
    memset(highest + low, 0, (high - low) * sizeof(float))
    for t in range(frames - 1, -1, -1):
        row, share = posteriors + t * width, advanced + t * width
        for i in range(low, high):
            row[i] = posterior[i] if posterior[i] > tiny else zero
            highest[i] = max(highest[i], row[i])
        posterior[low - 1] = row[low] * share[low]
        for i in range(low, high - 1):
            posterior[i] = row[i] - row[i] * share[i] + row[i + 1] * share[i + 1]
        posterior[high - 1] = row[high - 1] - row[high - 1] * share[high - 1]


cdef vectorised viterbi_step(
    unshared best, unshared_counts hits, unshared arriving, unshared_counts arriving_hits,
    const float* log_stay, const float* log_advance, const float* likelihood, Py_ssize_t states,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef float stayed
    cdef int32_t own, other
    for i in range(states):
        stayed, own, other = best[i] + log_stay[i], hits[i], arriving_hits[i]
        hits[i] = other if arriving[i] > stayed else own
        best[i] = max(stayed, arriving[i]) + likelihood[i]
    for i in range(states):
        arriving[i + 1] = best[i] + log_advance[i]
        arriving_hits[i + 1] = hits[i]
