"""Sums over all pairs of min(x_s, x_t) min(y_s, y_t), block by block, without n^2 work.

Visit the points by falling x. The current point then has the smaller x of every pair that it
makes with an earlier one, and what is left to know is how many earlier points of each block lie
above its y, and the sum of the y below it. A Fenwick tree would answer with log2(n) vector reads,
one lane a block. But an insertion touches a single lane, so a wide, shallow tree is cheaper: the
rank of y is read in digits of DIGIT_BITS, and a pair is counted at the first digit where its two
ranks differ. Each digit is one independent pass, over a table that stays in the cache.

Labels must lie in range(count), and ranks must be a permutation. Outputs hold each pair once.
"""

from libc.stdint cimport int64_t
from libc.string cimport memset

import numpy as np

cdef enum:
    BITS = 4
    RADIX = 16

DIGIT_BITS = BITS


cdef Py_ssize_t[::1] _grouped(const Py_ssize_t[::1] ranks, int shift):
    """The points in groups of equal ``rank >> shift``, each group in its old order."""
    cdef Py_ssize_t n = ranks.shape[0], s, group
    cdef Py_ssize_t[::1] order = np.empty(n, dtype=np.intp)
    cdef Py_ssize_t[::1] free = np.arange(0, n, <int64_t>1 << shift, dtype=np.intp)
    with nogil:
        for s in range(n):
            group = ranks[s] >> shift
            order[free[group]] = s
            free[group] += 1
    return order


cdef inline void _add_minima(
    double* row, const double* above, const double* below, double factor, double value,
    Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        row[j] += factor * (value * above[j] + below[j])


def digit_pairs(
    const double[::1] x, const double[::1] y, const Py_ssize_t[::1] ranks,
    const Py_ssize_t[::1] labels, Py_ssize_t count, int shift,
):
    """The pairs whose ranks first differ in the digit that starts at bit ``shift``."""
    result = np.zeros((count, count))
    cdef double[:, ::1] out = result
    cdef double[:, ::1] above = np.empty((RADIX, count)), below = np.empty((RADIX, count))
    cdef Py_ssize_t[::1] order = _grouped(ranks, shift + BITS)
    cdef int64_t within_group = (<int64_t>RADIX << shift) - 1
    cdef Py_ssize_t position, s, digit, other, label
    with nogil:
        for position in range(x.shape[0]):
            if position & within_group == 0:
                memset(&above[0, 0], 0, RADIX * count * sizeof(double))
                memset(&below[0, 0], 0, RADIX * count * sizeof(double))
            s = order[position]
            label = labels[s]
            digit = (ranks[s] >> shift) & (RADIX - 1)
            _add_minima(&out[label, 0], &above[digit, 0], &below[digit, 0], x[s], y[s], count)
            for other in range(digit):
                above[other, label] += 1
            for other in range(digit + 1, RADIX):
                below[other, label] += y[s]
    return result


def leaf_pairs(
    const double[::1] x, const double[::1] y, const Py_ssize_t[::1] ranks,
    const Py_ssize_t[::1] labels, Py_ssize_t count, int shift,
):
    """The pairs whose ranks differ only below bit ``shift``, one at a time."""
    result = np.zeros((count, count))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t[::1] order = _grouped(ranks, shift)
    cdef Py_ssize_t size = <Py_ssize_t>1 << shift, position, s, seen, t
    cdef double[::1] seen_y = np.empty(size)
    cdef Py_ssize_t[::1] seen_labels = np.empty(size, dtype=np.intp)
    cdef double x_s, y_s
    cdef double* row
    with nogil:
        for position in range(x.shape[0]):
            s = order[position]
            seen = position & (size - 1)
            x_s, y_s, row = x[s], y[s], &out[labels[s], 0]
            for t in range(seen):
                row[seen_labels[t]] += x_s * min(y_s, seen_y[t])
            seen_y[seen] = y_s
            seen_labels[seen] = labels[s]
    return result


def weighted_minima(
    const double[::1] x, const double[::1] weights, const Py_ssize_t[::1] labels, Py_ssize_t count
):
    """The sums of min(x_s, x_t) (w_s + w_t), for points in the order of falling x."""
    result = np.zeros((count, count))
    cdef double[:, ::1] out = result
    cdef double[::1] seen = np.zeros(count), seen_weight = np.zeros(count)
    cdef Py_ssize_t s
    with nogil:
        for s in range(x.shape[0]):
            _add_minima(&out[labels[s], 0], &seen[0], &seen_weight[0], x[s], weights[s], count)
            seen[labels[s]] += 1
            seen_weight[labels[s]] += weights[s]
    return result


def dominated_counts(const Py_ssize_t[::1] x_ranks, const Py_ssize_t[::1] y_ranks):
    """For each point, the points with neither rank higher. Ranks run from 1 to n; x's rise."""
    cdef Py_ssize_t n = x_ranks.shape[0], s, inserted = 0, node, total
    result = np.empty(n, dtype=np.int64)
    cdef int64_t[::1] counts = result
    cdef unsigned int[::1] tree = np.zeros(n + 1, dtype=np.uintc)
    with nogil:
        for s in range(n):
            while inserted < n and x_ranks[inserted] <= x_ranks[s]:
                node = y_ranks[inserted]
                while node <= n:
                    tree[node] += 1
                    node += node & -node
                inserted += 1
            node, total = y_ranks[s], 0
            while node:
                total += tree[node]
                node &= node - 1
            counts[s] = total
    return result
