from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t

from tuplestat.mdr._scoring._cells cimport Cells, Memory

cdef extern from "lists.h" nogil:
    enum:
        TS_LANES
        TS_MAX_LIST
        TS_UNLISTED
        TS_DIGIT
        TS_NEGATIVE
        TS_CHAINED

    ctypedef float ts_lanes[256]
    ctypedef uint16_t ts_counts[256]

# One of a single factor, while it is given its place in a chain.
cdef struct Prefix:
    int32_t factor
    int64_t n_suffixes
    uint64_t sample[8]  # which of the first subjects have its second commonest level


cdef class Screen:
    cdef Cells cells
    cdef Memory memory
    cdef uint64_t* tile
    cdef Py_ssize_t n_blocks, pair_words
    cdef bint keeps_shape
    cdef int n_cells, n_counted
    cdef int32_t suffix_shape[2]
    cdef uint32_t* everyone
    cdef uint32_t** prefixes
    cdef ts_lanes* bounds  # a row for each top list
    # Chains, which csrc/lists.h explains. Without them `chained_bounds` is NULL.
    cdef const int32_t* chained_bounds
    cdef int n_chained_segments
    cdef int32_t* followed  # by slot: the factor that its prefix follows, or -1
    cdef uint64_t* changes  # two masks
    cdef uint32_t* kept_sizes
    cdef ts_counts* kept
    cdef int kept_cells

    cdef int allow_chains(self, plan, const int32_t[::1] segment_bounds) except -1
    cdef void find_chains(self, Prefix* prefixes, int n_slots) noexcept nogil
    cdef int _distance(self, const uint64_t* a, const uint64_t* b) noexcept nogil
    cdef bint _is_near(self, int32_t factor, int32_t before) noexcept nogil
    cdef uint32_t* _list_changes(
        self, uint32_t* block, const uint64_t* mask, int32_t before, int rank
    ) noexcept nogil
    cdef void start_task(self, bint repeated) noexcept nogil
    cdef void list_prefix(self, int slot, const int32_t* members, int order) noexcept nogil
    cdef void load_tile(self, const int32_t* suffixes, int order, int n_lanes) noexcept nogil
    cdef bint bound_sets(
        self, int slot, const int32_t* members, int order, int n_lanes, const float* cutoffs
    ) noexcept nogil
    cdef int subtract_losses(
        self, const int32_t* members, int order, int n_lanes, float cutoff
    ) noexcept nogil

    cdef ts_lanes* rows(self, Py_ssize_t n_rows) except NULL
    cdef uint32_t* list_subjects(self, uint32_t* block, const uint64_t* mask) noexcept nogil
    cdef uint32_t* list_cell(self, uint32_t* block, const uint64_t* mask) noexcept nogil
    cdef uint32_t* list_segments(
        self, uint32_t* block, const uint64_t* mask, const int32_t* bounds, int n_segments
    ) noexcept nogil
    cdef uint32_t* list_range(
        self, uint32_t* list_, const uint64_t* mask, int label, int32_t start, int32_t stop
    ) noexcept nogil
