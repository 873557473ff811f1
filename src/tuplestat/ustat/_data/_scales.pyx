"""The loop over time scales of `memory`, which _memory.py explains."""

import numpy as np

from libc.math cimport sqrt

cdef double _CLEAR = 2.5  # standard errors of an autocorrelation


cdef double _mean_lag(const double *gamma, Py_ssize_t size) noexcept nogil:
    """sum |k| rho_k / sum rho_k, cut at the first pair of lags whose sum is not positive."""
    cdef double total = gamma[1], moment = gamma[1]
    cdef Py_ssize_t lag = 2
    while lag < 2 * (size // 4) and gamma[lag] + gamma[lag + 1] > 0:
        total += gamma[lag] + gamma[lag + 1]
        moment += lag * gamma[lag] + (lag + 1) * gamma[lag + 1]
        lag += 2
    return max(0.0, 2 * moment / max(gamma[0] + 2 * total, 0.01 * gamma[0]))


def longest_mean_lag(autocovariances, double dimension):
    cdef double[::1] gamma = np.append(np.asarray(autocovariances, dtype=float), 0.0)
    cdef Py_ssize_t n = gamma.shape[0] - 1, size = n, j
    cdef double scale = 1, evidence = 0, longest = 0, first, by_rows, z
    if n < 2 or not gamma[0] > 0:
        return 0.0
    with nogil:
        first, by_rows = gamma[0], _mean_lag(&gamma[0], n)
        while (scale == 1 or n >= 16 * scale) and gamma[0] > 1e-12 * first:
            z = gamma[1] / gamma[0] + scale / n
            z *= sqrt(3 * scale * n * dimension / (2 * scale * scale + 1))
            evidence = max(evidence, z)
            if z > _CLEAR:
                longest = max(longest, scale * _mean_lag(&gamma[0], size))
            gamma[0] = 2 * (gamma[0] + gamma[1])
            size = (size + 1) // 2
            for j in range(1, size):
                gamma[j] = gamma[2 * j - 1] + 2 * gamma[2 * j] + gamma[2 * j + 1]
            gamma[size] = 0
            scale *= 2
    return max(longest, by_rows * min(1.0, max(0.0, (evidence - 1) / (_CLEAR - 1))))
