cimport cython
from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t

from tuplestat.mdr._scoring._cells cimport Cells, Memory

cdef extern from "screen.h" nogil:
    enum:
        TS_LANES
        TS_MAX_LIST
        TS_UNLISTED

    ctypedef float ts_lanes[256]
    ctypedef uint16_t ts_counts[256]

    ctypedef enum ts_bound:
        TS_BOUND_FIT
        TS_BOUND_GAIN
        TS_BOUND_TRAINING
        TS_BOUND_UNPOOLED

    ctypedef struct ts_screen_state:
        ts_bound bound
        int n_classes, n_folds, penalized, n_cells, n_counted
        float case_penalty, control_penalty, epsilon, n_subjects, rounding
        const uint64_t* tile
        size_t pair_words
        uint16_t* memo
        ts_lanes* totals
        ts_lanes* complete
        ts_lanes* sizes
        ts_lanes* test_weights
        ts_lanes* rule_weights
        ts_lanes* class_sizes
        ts_lanes* class_counts
        ts_lanes* forms
        ts_lanes* whole_forms
        ts_lanes* remaining_forms
        ts_lanes* scales
        ts_lanes* offsets
        ts_lanes* tolerances
        ts_lanes* contrasts
        ts_counts* fold_counts
        float* fold_forms
        float* form_totals
        ts_lanes* bounds

    ctypedef struct ts_screen:
        void (*count_tile)(ts_screen_state*, const uint32_t*) noexcept nogil
        int (*bound_sets)(
            ts_screen_state*, const uint32_t*, const int32_t*, int, const float*
        ) noexcept nogil
        void (*subtract_losses)(ts_screen_state*, const uint32_t*, int, int) noexcept nogil


@cython.final
cdef class Screen:
    cdef const ts_screen* screen
    cdef ts_screen_state state
    cdef Cells cells
    cdef Memory memory
    cdef const int32_t[::1] bounds, fold_bounds
    cdef int n_folds
    cdef bint recalls
    cdef uint16_t* memo
    cdef int32_t* class_sizes
    cdef Py_ssize_t n_blocks
    cdef uint64_t* tile
    cdef uint32_t* everyone
    cdef uint32_t* by_fold
    cdef uint32_t** prefixes

    cdef ts_lanes* _rows(self, Py_ssize_t n_rows) except NULL
    cdef void start_task(self, bint repeated) noexcept nogil
    cdef void list_prefix(self, int slot, const int32_t* members, int order) noexcept nogil
    cdef uint32_t* _list_block(
        self, uint32_t* block, const uint64_t* mask, const int32_t* bounds, int n_segments
    ) noexcept nogil
    cdef uint32_t* _list_pairs(self, uint32_t* block, const uint64_t* mask) noexcept nogil
    cdef uint32_t* _list(
        self, uint32_t* list_, const uint64_t* mask, int segment, int32_t start, int32_t stop
    ) noexcept nogil
    cdef void load_tile(self, const int32_t* suffixes, int order, int n_lanes) noexcept nogil
    cdef bint bound_sets(
        self, int slot, const int32_t* members, int order, const float* cutoffs
    ) noexcept nogil
    cdef int subtract_losses(
        self, const int32_t* members, int order, int n_lanes, float cutoff
    ) noexcept nogil
