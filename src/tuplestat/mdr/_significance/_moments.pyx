"""Sums of powers, by cell."""

from libc.stdint cimport int32_t

import numpy as np


def sum_powers(const int32_t[:, ::1] cells, const double[::1] y, Py_ssize_t n_cells):
    """By power from 0 to 3, set and cell. A missing call's cell is -1."""
    sums = np.zeros((cells.shape[0], n_cells + 1, 4))
    cdef double[:, :, ::1] out = sums
    cdef Py_ssize_t b, i
    cdef double value
    cdef double *to
    with nogil:
        for b in range(cells.shape[0]):
            for i in range(cells.shape[1]):
                value, to = y[i], &out[b, cells[b, i] + 1, 0]
                to[0] += 1
                to[1] += value
                to[2] += value * value
                to[3] += value * value * value
    return np.moveaxis(sums[:, 1:], 2, 0)
