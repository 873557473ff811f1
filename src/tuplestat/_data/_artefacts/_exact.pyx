"""The exact test of Hardy-Weinberg equilibrium (Wigginton, Cutler and Abecasis 2005)."""

from libc.stdint cimport int64_t

import numpy as np


cdef double _pvalue(double mixed, double first, double second) noexcept nogil:
    """The chance of a table no likelier than this one, given the counts of the alleles."""
    cdef double tail = 1, centre = 0, chance, h, a, b
    cdef int upwards
    for upwards in range(2):
        chance, h, a, b = 1, mixed, first, second
        # Chances are relative to this table's. They rise at most once, and then fall to 0.
        while chance > 1e-18:
            if upwards:
                chance *= 4 * a * b / ((h + 1) * (h + 2))
                h, a, b = h + 2, a - 1, b - 1
            else:
                chance *= h * (h - 1) / (4 * (a + 1) * (b + 1))
                h, a, b = h - 2, a + 1, b + 1
            if chance > 1e290:
                return 0
            if chance > 1 + 1e-10:
                centre += chance
            else:
                tail += chance
    return tail / (tail + centre)


def equilibrium_pvalues(const int64_t[:, :] counts):
    """For each row: the subjects with no copy of an allele, with one, and with two."""
    cdef Py_ssize_t j
    if counts.shape[1] != 3:
        raise ValueError("A row has three counts.")
    pvalues = np.empty(counts.shape[0])
    cdef double[::1] out = pvalues
    with nogil:
        for j in range(counts.shape[0]):
            out[j] = _pvalue(counts[j, 1], counts[j, 0], counts[j, 2])
    return pvalues
