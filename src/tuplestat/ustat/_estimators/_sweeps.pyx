"""Block sums of kernels that depend on order. csrc/sweeps.h describes the sweeps."""

import numpy as np

from libc.stddef cimport ptrdiff_t

from tuplestat._core._cpu import active_path
from tuplestat._core._threads import poll

cdef extern from "sweeps.h" nogil:
    enum:
        TS_SWEEP_LANES
        TS_SWEEP_AHEAD
        TS_ALIGNMENT

    ctypedef struct ts_window:
        ptrdiff_t n_queries
        const ptrdiff_t *source_block
        const ptrdiff_t *query_block
        const ptrdiff_t *low
        const ptrdiff_t *high
        const double *value
        const double *factor

    ctypedef struct ts_ranked:
        ptrdiff_t n_groups
        const ptrdiff_t *starts
        const ptrdiff_t *slot
        const ptrdiff_t *block
        const double *own

    ctypedef struct ts_sweeps:
        void (*window_sweep)(const ts_window *, const double *, double *) noexcept nogil
        void (*window_matrix)(const ts_window *, ptrdiff_t, double *, double *) noexcept nogil
        void (*inversion_sweep)(ptrdiff_t, ptrdiff_t, ptrdiff_t, const ptrdiff_t *,
                                const ptrdiff_t *, const ptrdiff_t *, double, const double *,
                                double *, double *) noexcept nogil
        void (*inversion_matrix)(ptrdiff_t, int, int, int *, int *, ptrdiff_t, double *,
                                 double *) noexcept nogil
        void (*sign_products)(const ts_ranked *, const ts_ranked *, ptrdiff_t, const double *,
                              const double *, double *, double *) noexcept nogil
        void (*sign_product_gradient)(const ts_ranked *, const ts_ranked *, const double *,
                                      ptrdiff_t, const double *, const double *, double *,
                                      double *) noexcept nogil
        void (*tuple_sweep)(const double *, int, ptrdiff_t, const double *, double *) noexcept nogil

    const ts_sweeps *sweeps_for(int path)

LANES = TS_SWEEP_LANES
cdef Py_ssize_t ROWS_BETWEEN_POLLS = 1 << 17


cdef const ptrdiff_t *indices(list kept, array) except? NULL:
    """The address of a contiguous copy or view, which ``kept`` keeps alive."""
    kept.append(np.ascontiguousarray(array, dtype=np.intp))
    cdef const Py_ssize_t[::1] view = kept[len(kept) - 1]
    return <const ptrdiff_t *>&view[0]


cdef const double *floats(list kept, array) except? NULL:
    kept.append(np.ascontiguousarray(array, dtype=float))
    cdef const double[::1] view = kept[len(kept) - 1]
    return &view[0]


cdef class BlockedWindow:
    """A sliding window whose sources and queries have been given their blocks."""

    cdef ts_window window
    cdef const ts_sweeps *code
    cdef list kept

    def __init__(self, source_block, query_block, low, high, value, factor):
        self.code, self.kept = sweeps_for(active_path()), []
        self.window.n_queries = len(query_block)
        self.window.source_block = indices(self.kept, source_block)
        self.window.query_block = indices(self.kept, query_block)
        self.window.low = indices(self.kept, low)
        self.window.high = indices(self.kept, high)
        self.window.value = floats(self.kept, np.broadcast_to(value, len(source_block)))
        self.window.factor = floats(self.kept, np.broadcast_to(factor, len(query_block)))

    def sweep(self, const double[:, ::1] weights, double[:, ::1] out):
        poll()
        with nogil:
            self.code.window_sweep(&self.window, &weights[0, 0], &out[0, 0])

    def add_matrix(self, double[:, ::1] out):
        cdef double[::1] running = np.zeros(out.shape[0])
        with nogil:
            self.code.window_matrix(&self.window, out.shape[0], &running[0], &out[0, 0])

    def own_block_sums(self, Py_ssize_t count):
        """Each query's sum over the sources in its own block."""
        cdef ts_window w = self.window
        cdef Py_ssize_t q, low = 0, high = 0
        sums_array = np.empty(w.n_queries)
        cdef double[::1] running = np.zeros(count), sums = sums_array
        with nogil:
            for q in range(w.n_queries):
                while high < w.high[q]:
                    running[w.source_block[high]] += w.value[high]
                    high += 1
                while low < w.low[q]:
                    running[w.source_block[low]] -= w.value[low]
                    low += 1
                sums[q] = w.factor[q] * running[w.query_block[q]]
        return sums_array


def inversion_sweep(const Py_ssize_t[::1] rank, const Py_ssize_t[::1] block,
                    const Py_ssize_t[::1] block_by_rank, double factor,
                    const double[:, ::1] weights, double[:, ::1] out):
    cdef const ts_sweeps *code = sweeps_for(active_path())
    cdef Py_ssize_t n = rank.shape[0], first
    cdef double[:, ::1] tree = lanes_of_zeros(n + 2)
    for first in range(0, n, ROWS_BETWEEN_POLLS):
        poll()
        with nogil:
            code.inversion_sweep(n, first, min(first + ROWS_BETWEEN_POLLS, n),
                                 <const ptrdiff_t *>&rank[0], <const ptrdiff_t *>&block[0],
                                 <const ptrdiff_t *>&block_by_rank[0], factor, &weights[0, 0],
                                 &tree[0, 0], &out[0, 0])


def inversion_matrix(rank, block, Py_ssize_t count):
    """The number of inverted pairs between each two blocks."""
    cdef const ts_sweeps *code = sweeps_for(active_path())
    items_array, later = np.empty((len(rank), 2), np.intc), np.zeros((count, count))
    items_array[:, 0], items_array[:, 1] = rank, block
    cdef int[:, ::1] items = items_array, spare = np.empty((len(rank) + 1, 2), np.intc)
    cdef Py_ssize_t first, n
    cdef double[::1] running = np.empty(count)
    cdef double[:, ::1] out = later
    pending = [(0, len(rank))]
    while pending:
        poll()
        first, n = pending.pop()
        with nogil:
            code.inversion_matrix(n, <int>first, n <= ROWS_BETWEEN_POLLS, &items[first, 0],
                                  &spare[0, 0], count, &running[0], &out[0, 0])
        if n > ROWS_BETWEEN_POLLS:
            pending += [(first + n // 2, n - n // 2), (first, n // 2)]
    return later + later.T


cdef class SignProducts:
    """The sweep of two ranked columns that Spearman's kernel needs."""

    cdef ts_ranked columns[2]
    cdef const ts_sweeps *code
    cdef const double *lengths
    cdef const double *own_x
    cdef Py_ssize_t n
    cdef list kept

    def __init__(self, rankings, own_signs, labels, lengths):
        cdef int j
        self.code, self.kept, self.n = sweeps_for(active_path()), [], len(labels)
        self.lengths = floats(self.kept, lengths)
        self.own_x = floats(self.kept, own_signs[0][rankings[1].order])
        place = np.empty(self.n, np.intp)
        place[rankings[1].order] = np.arange(self.n)
        for j in range(2):
            order = rankings[j].order
            self.columns[j].n_groups = rankings[j].n_groups
            self.columns[j].starts = indices(self.kept, rankings[j].starts)
            self.columns[j].slot = indices(self.kept, np.pad(place[order], (0, TS_SWEEP_AHEAD)))
            self.columns[j].block = indices(self.kept, labels[order])
            self.columns[j].own = floats(self.kept, own_signs[j][order])

    def products(self, const double[:, ::1] weights, double[:, ::1] out):
        cdef double[:, ::1] slots = aligned(np.empty((2 * self.n + 1) * TS_SWEEP_LANES))
        with nogil:
            self.code.sign_products(&self.columns[0], &self.columns[1], weights.shape[0],
                                    self.lengths, &weights[0, 0], &slots[0, 0], &out[0, 0])

    def gradient(self, const double[:, ::1] weights, double[:, ::1] out):
        cdef double[:, ::1] slots = aligned(np.empty((self.n + 1) * TS_SWEEP_LANES))
        with nogil:
            self.code.sign_product_gradient(&self.columns[0], &self.columns[1], self.own_x,
                                            weights.shape[0], self.lengths, &weights[0, 0],
                                            &slots[0, 0], &out[0, 0])


def tuple_sweep(const double[::1] packed, int degree, const double[:, ::1] weights,
                double[:, ::1] out):
    cdef const ts_sweeps *code = sweeps_for(active_path())
    with nogil:
        code.tuple_sweep(&packed[0], degree, weights.shape[0], &weights[0, 0], &out[0, 0])


cdef aligned(flat):
    """All but one row of lanes, placed so that no vector straddles two cache lines."""
    cdef double[::1] view = flat
    cdef Py_ssize_t skip = TS_SWEEP_LANES - <size_t>&view[0] % <size_t>TS_ALIGNMENT // 8
    return flat[skip : skip + len(flat) - TS_SWEEP_LANES].reshape(-1, TS_SWEEP_LANES)


cdef lanes_of_zeros(Py_ssize_t rows):
    return aligned(np.zeros((rows + 1) * TS_SWEEP_LANES))


def in_lanes(sweep, weights):
    """Runs ``sweep(weights, out)`` over any number of replicates, a full set of lanes at a time."""
    parts = []
    for first in range(0, weights.shape[1], TS_SWEEP_LANES):
        poll()
        lanes = weights[:, first : first + TS_SWEEP_LANES]
        width = lanes.shape[1]
        if weights.shape[1] != TS_SWEEP_LANES:
            padded = lanes_of_zeros(len(weights))
            padded[:, :width] = lanes
            lanes = padded
        out = lanes_of_zeros(len(weights))
        sweep(lanes, out)
        parts.append(out[:, :width])
    return np.ascontiguousarray(parts[0]) if len(parts) == 1 else np.concatenate(parts, axis=1)
