"""Counts of uniform picks, for Efron's weights."""

import numpy as np

from tuplestat._core._threads import poll

from libc.stdint cimport uint32_t, uint64_t

cdef Py_ssize_t PICKS_BETWEEN_POLLS = 1 << 18


def count_picks(const uint32_t[::1] bits, Py_ssize_t count, Py_ssize_t size):
    """(count, size) tallies, where each column makes ``count`` picks among the rows.

    Scaling 32 random bits gives each row its chance to within 2^-32.
    """
    cdef Py_ssize_t first, pick, column, row
    if bits.shape[0] < count * size:
        raise ValueError("There are too few random bits.")
    tallies_array = np.zeros((count, size))
    cdef double[:, ::1] tallies = tallies_array
    for first in range(0, count, PICKS_BETWEEN_POLLS):
        poll()
        with nogil:
            for pick in range(first, min(first + PICKS_BETWEEN_POLLS, count)):
                for column in range(size):
                    row = (<uint64_t>bits[pick * size + column] * <uint64_t>count) >> 32
                    tallies[row, column] += 1
    return tallies_array
