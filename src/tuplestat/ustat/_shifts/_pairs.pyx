"""Loops over pairs: all those of short seasons, and chosen inversions of a permutation.

Each row of ``values`` is a series, arranged by season. ``starts`` has the first place of each
season, and then the length.
"""

import numpy as np


def sign_sums(const double[:, ::1] values, const Py_ssize_t[::1] starts):
    """Each series' score, and each value's count of smaller less larger ones in its season."""
    cdef Py_ssize_t series, season, s, t
    cdef double value
    cdef const double *x
    cdef double *earlier
    cdef double *later
    shape = values.shape[0], values.shape[1]
    of_earlier_array, of_later_array = np.zeros(shape), np.zeros(shape)
    cdef double[:, ::1] of_earlier = of_earlier_array, of_later = of_later_array
    with nogil:
        for series in range(values.shape[0]):
            x, earlier, later = &values[series, 0], &of_earlier[series, 0], &of_later[series, 0]
            for season in range(starts.shape[0] - 1):
                # Sums go across the inner loops, which can then run in vector lanes.
                for s in range(starts[season], starts[season + 1]):
                    value = x[s]
                    for t in range(starts[season], s):
                        later[t] += (1.0 if x[t] > value else 0.0) - (1.0 if x[t] < value else 0.0)
                    for t in range(s + 1, starts[season + 1]):
                        earlier[t] += (1.0 if x[t] > value else 0.0) - (1.0 if x[t] < value else 0.0)
    return of_earlier_array.sum(axis=1), of_earlier_array + of_later_array


def all_slopes(const double[:, ::1] values, const double[:, ::1] times,
               const Py_ssize_t[::1] starts):
    """The slopes of each series' pairs within seasons. Their times must differ."""
    cdef Py_ssize_t series, season, s, t, count
    cdef const double *x
    cdef const double *time
    cdef double *out
    cdef double value, start
    sizes = np.diff(starts)
    slopes_array = np.empty((values.shape[0], sizes @ (sizes - 1) // 2))
    cdef double[:, ::1] slopes = slopes_array
    with nogil:
        for series in range(values.shape[0]):
            out = &slopes[series, 0]
            for season in range(starts.shape[0] - 1):
                for s in range(starts[season], starts[season + 1] - 1):
                    x, time = &values[series, s + 1], &times[series, s + 1]
                    value, start = values[series, s], times[series, s]
                    count = starts[season + 1] - s - 1
                    for t in range(count):
                        out[t] = (x[t] - value) / (time[t] - start)
                    out += count
    return slopes_array


def inverted_pairs(const Py_ssize_t[::1] rank, const Py_ssize_t[::1] picks):
    """The two ranks of some inversions of a permutation, given their rising numbers.

    Inversions are numbered by their later place, and then by the earlier one's rank. A binary tree
    counts the ranks seen so far, so each pick is one descent. Picks past the last are left out.
    """
    cdef Py_ssize_t n = rank.shape[0], size = 1 << int(n).bit_length()
    cdef Py_ssize_t s, node, side, below, wanted, passed = 0, done = 0
    pairs_array = np.empty((2, picks.shape[0]), np.intp)
    cdef Py_ssize_t[:, ::1] pairs = pairs_array
    cdef int[::1] on_left = np.zeros(size, np.intc)
    with nogil:
        for s in range(n):
            node, below = rank[s] + size, 0
            while node > 1:
                side, node = node & 1, node >> 1
                below += on_left[node] & -side
                on_left[node] += <int>(1 - side)
            while done < picks.shape[0] and picks[done] < passed + s - below:
                node, wanted = 1, below + 1 + picks[done] - passed
                while node < size:
                    side = wanted >= on_left[node]
                    wanted -= on_left[node] & -side
                    node = 2 * node + side
                pairs[0, done], pairs[1, done] = rank[s], node - size
                done += 1
            passed += s - below
    return pairs_array[:, :done]
