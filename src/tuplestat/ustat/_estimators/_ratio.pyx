"""The between-block ratio and its influence values, for many replicates at once.

Arrays have a row for each block and a column for each replicate, so inner loops vectorise.
"""

import numpy as np

from libc.math cimport NAN

cdef enum:
    STRIP = 128


def block_ratio(double[:, ::1] sums, const double[:, ::1] weights, const double[::1] lengths,
                int degree):
    """The ratio of each replicate. ``sums`` is overwritten with the influence values.

    The denominator is the block sum of the kernel 1. A replicate that weights fewer blocks than
    the degree has no tuple, and gives NaN.
    """
    cdef Py_ssize_t count = sums.shape[0], width = sums.shape[1], i, b
    cdef int k
    cdef double length, orderings = 1
    if (weights.shape[0], weights.shape[1], lengths.shape[0]) != (count, width, count):
        raise ValueError("The sums, weights and lengths do not match.")
    ratio_array = np.zeros(width)
    if degree == 2:
        _pair_ratio(sums, weights, lengths, ratio_array)
        return ratio_array
    cdef double[::1] ratio = ratio_array, scale = np.empty(width), others = np.empty(width)
    # The elementary symmetric polynomials of the weighted lengths.
    cdef double[:, ::1] symmetric = np.zeros((degree + 1, width))
    cdef double *row
    cdef const double *weight
    with nogil:
        symmetric[0, :] = 1
        for k in range(2, degree):
            orderings *= k
        for i in range(count):
            row, weight, length = &sums[i, 0], &weights[i, 0], lengths[i]
            for k in range(degree, 0, -1):
                for b in range(width):
                    symmetric[k, b] += weight[b] * length * symmetric[k - 1, b]
            for b in range(width):
                ratio[b] += weight[b] * row[b]
        for b in range(width):
            scale[b] = 1 / (orderings * symmetric[degree, b]) if symmetric[degree, b] > 0 else NAN
            ratio[b] = ratio[b] / (degree * orderings * symmetric[degree, b]) + 0 * scale[b]
        for i in range(count):
            row, weight, length = &sums[i, 0], &weights[i, 0], lengths[i]
            for b in range(width):
                others[b] = 1
            for k in range(1, degree):  # takes block i out of each polynomial in turn
                for b in range(width):
                    others[b] = symmetric[k, b] - weight[b] * length * others[b]
            for b in range(width):
                row[b] = scale[b] * (row[b] - ratio[b] * length * orderings * others[b])
    return ratio_array


cdef void _pair_ratio(double[:, ::1] sums, const double[:, ::1] weights,
                      const double[::1] lengths, double[::1] ratio) noexcept nogil:
    """The usual degree, in strips whose running sums stay in the nearest cache."""
    cdef double rows[STRIP]
    cdef double pairs[STRIP]
    cdef double total[STRIP]
    cdef Py_ssize_t first = 0, size, i, b
    cdef double length, weighted
    cdef double *row
    cdef const double *weight
    while first < sums.shape[1]:
        size = min(<Py_ssize_t>STRIP, sums.shape[1] - first)
        for b in range(size):
            rows[b] = pairs[b] = total[b] = 0
        for i in range(sums.shape[0]):
            row, weight, length = &sums[i, first], &weights[i, first], lengths[i]
            for b in range(size):
                weighted = weight[b] * length
                pairs[b] += weighted * rows[b]
                rows[b] += weighted
                total[b] += weight[b] * row[b]
        for b in range(size):
            pairs[b] = 1 / pairs[b] if pairs[b] > 0 else NAN
            total[b] *= pairs[b] / 2
            ratio[first + b] = total[b]
        for i in range(sums.shape[0]):
            row, weight, length = &sums[i, first], &weights[i, first], lengths[i]
            for b in range(size):
                row[b] = pairs[b] * (row[b] - total[b] * length * (rows[b] - weight[b] * length))
        first += size


def weighted_squares(const double[:, ::1] influence, const double[:, ::1] weights):
    """Each replicate's variance: the weighted sum of its squared influence values."""
    cdef Py_ssize_t width = weights.shape[1], i, b
    if (influence.shape[0], influence.shape[1]) != (weights.shape[0], width):
        raise ValueError("The influence values and weights do not match.")
    total_array = np.zeros(width)
    cdef double[::1] total = total_array
    with nogil:
        for i in range(weights.shape[0]):
            for b in range(width):
                total[b] += weights[i, b] * influence[i, b] * influence[i, b]
    return total_array


def add_low_rank(double[:, ::1] sums, const double[:, ::1] left, const double[:, ::1] totals,
                 const double[::1] own, const double[:, ::1] weights):
    """sums += left.T @ totals - own[:, None] * weights, in one pass."""
    cdef Py_ssize_t width = sums.shape[1], i, k, b
    cdef double factor
    with nogil:
        for i in range(sums.shape[0]):
            factor = own[i]
            for b in range(width):
                sums[i, b] -= factor * weights[i, b]
            for k in range(left.shape[0]):
                factor = left[k, i]
                for b in range(width):
                    sums[i, b] += factor * totals[k, b]


def combine(influences, const double[:, ::1] slopes):
    """The sum of influences[k] * slopes[k], written over the first of them."""
    cdef double[:, ::1] total = influences[0]
    cdef const double[:, ::1] part
    cdef Py_ssize_t width = total.shape[1], i, k, b
    with nogil:
        for i in range(total.shape[0]):
            for b in range(width):
                total[i, b] *= slopes[0, b]
    for k in range(1, slopes.shape[0]):
        part = influences[k]
        with nogil:
            for i in range(total.shape[0]):
                for b in range(width):
                    total[i, b] += slopes[k, b] * part[i, b]
    return influences[0]
