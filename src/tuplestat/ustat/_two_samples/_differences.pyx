"""A scan over two sorted samples."""

import numpy as np


def differences_up_to(const double[::1] x, const double[::1] y, double limit):
    """For each s, how many t have y[t] - x[s] <= limit, as floating point computes it."""
    cdef Py_ssize_t s, t = 0
    counts_array = np.empty(x.shape[0], np.intp)
    cdef Py_ssize_t[::1] counts = counts_array
    with nogil:
        for s in range(x.shape[0]):
            while t < y.shape[0] and y[t] - x[s] <= limit:
                t += 1
            counts[s] = t
    return counts_array
