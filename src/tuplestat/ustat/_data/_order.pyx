"""Sorting, and scans over sorted values."""

import numpy as np

from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef inline uint64_t ordered_bits(double value) noexcept nogil:
    """An integer that sorts as the value does."""
    cdef uint64_t bits
    value += 0.0  # -0.0 becomes 0.0
    memcpy(&bits, &value, 8)
    return bits ^ ((0 - (bits >> 63)) | (<uint64_t>1 << 63))


def stable_order(const double[::1] values):
    """The stable argsort of finite values, and the sorted values.

    NumPy sorts integers several times faster than it argsorts. So each value's leading bits are
    packed with its position and sorted, and an insertion pass repairs the few near-ties.
    """
    cdef Py_ssize_t n = values.shape[0], s, t, position, moves = 0
    cdef uint64_t low = <uint64_t>-1, high = 0
    cdef int index_bits = int(n).bit_length(), shift
    cdef double value
    packed = np.empty(n, np.uint64)
    cdef uint64_t[::1] keys = packed
    with nogil:
        for s in range(n):
            keys[s] = ordered_bits(values[s])
            low, high = min(low, keys[s]), max(high, keys[s])
    shift = max(0, int(high - low).bit_length() + index_bits - 64)
    with nogil:
        for s in range(n):
            keys[s] = (keys[s] - low) >> shift << index_bits | <uint64_t>s
    packed.sort()
    packed &= np.uint64((<uint64_t>1 << index_bits) - 1)
    order_array = packed.view(np.int64).astype(np.intp, copy=False)
    sorted_array = np.asarray(values).take(order_array)
    cdef Py_ssize_t[::1] order = order_array
    cdef double[::1] ascending = sorted_array
    with nogil:
        for s in range(1, n):
            if ascending[s] >= ascending[s - 1]:
                continue
            value, position, t = ascending[s], order[s], s
            while t > 0 and ascending[t - 1] > value:
                ascending[t], order[t] = ascending[t - 1], order[t - 1]
                t -= 1
            ascending[t], order[t] = value, position
            moves += s - t
            if moves > 16 * n:
                break
    if moves > 16 * n:  # tight clusters, far apart: insertion would be quadratic
        order_array = np.argsort(values, kind="stable")
        sorted_array = np.asarray(values).take(order_array)
    return order_array, sorted_array


cdef inline Py_ssize_t count_bits(uint64_t word) noexcept nogil:
    word -= (word >> 1) & 0x5555555555555555ULL
    word = (word & 0x3333333333333333ULL) + ((word >> 2) & 0x3333333333333333ULL)
    return (((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL) >> 56


def inversions(const Py_ssize_t[::1] rank):
    """For each place of a permutation, the number of inverted pairs that it belongs to.

    Ranks seen so far are bits, under a binary tree of counts that fits the cache. The tree is
    always climbed to its root, so no branch depends on the data.
    """
    cdef Py_ssize_t n = rank.shape[0], s, both, node, side
    cdef Py_ssize_t words = 1 << int(n >> 6).bit_length()
    cdef uint64_t bit
    counts_array = np.empty(n)
    cdef double[::1] counts = counts_array
    cdef uint64_t[::1] seen = np.zeros(words, np.uint64)
    cdef int[::1] on_left = np.zeros(words, np.intc)
    with nogil:
        for s in range(n):
            node, bit = rank[s] >> 6, <uint64_t>1 << (rank[s] & 63)
            both = count_bits(seen[node] & (bit - 1))
            seen[node] |= bit
            node += words
            while node > 1:
                side, node = node & 1, node >> 1
                both += on_left[node] & -side
                on_left[node] += <int>(1 - side)
            counts[s] = s + rank[s] - 2 * both
    return counts_array


def partners_up_to(const double[::1] ascending, double sign, double limit):
    """For each s, how many t have x[t] + sign * x[s] <= limit, as floating point computes it."""
    cdef Py_ssize_t n = ascending.shape[0], step, s, t = 0
    counts_array = np.empty(n, np.intp)
    cdef Py_ssize_t[::1] counts = counts_array
    with nogil:
        for step in range(n):
            s = step if sign < 0 else n - 1 - step
            while t < n and ascending[t] + sign * ascending[s] <= limit:
                t += 1
            counts[s] = t
    return counts_array
