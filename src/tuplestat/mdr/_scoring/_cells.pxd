cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

cdef extern from "masks.h" nogil:
    enum:
        TS_LINE_WORDS
        TS_SPARE_LINE
        TS_BLOCK_WORDS

    int lowest_bit "ts_lowest_bit"(uint64_t word)

    ctypedef struct ts_masks:
        void (*transpose)(uint64_t*, size_t) noexcept nogil
        int (*select)(
            uint64_t*, const uint64_t*, const uint64_t*, size_t, int, int, size_t
        ) noexcept nogil
        void (*count_ranges)(
            const uint64_t*, const int32_t*, int, int32_t*, int32_t*
        ) noexcept nogil
        int (*list_lines)(
            const uint64_t*, int32_t, int32_t, const uint32_t*, uint32_t*
        ) noexcept nogil
        double (*sum_roughly)(const uint64_t*, const float*, size_t) noexcept nogil

cdef enum:
    MAX_ORDER = 16
    MOST_ROUGH_CELLS = 48  # with more, summing each in vectors is no faster than subject by subject


@cython.final
cdef class Memory:
    cdef list arrays
    cdef void* take(self, Py_ssize_t n_bytes, bint zeroed) except NULL


@cython.final
cdef class Cells:
    cdef const ts_masks* masks
    cdef const uint64_t[:, ::1] planes
    cdef const int64_t[::1] first_plane
    cdef const int32_t[::1] n_levels, n_seen, n_uncommon
    cdef const uint8_t[:, ::1] seen_codes
    cdef const uint8_t[::1] has_missing
    cdef Memory memory
    cdef int32_t n_subjects
    cdef Py_ssize_t n_words
    cdef uint64_t* path_masks
    cdef int32_t* running
    cdef const int32_t* members
    cdef int order, depth
    cdef int next_rank[MAX_ORDER]
    cdef int32_t path_index[MAX_ORDER + 1]
    cdef int32_t index

    cdef void prefetch(self, int32_t factor) noexcept nogil
    cdef void start(self, const int32_t* members, int order) noexcept nogil
    cdef void skip(self, int prefix_order, int n_prefix_cells) noexcept nogil
    cdef const uint64_t* advance(self) noexcept nogil
    cdef const uint64_t* everyone(self) noexcept nogil
    cdef const uint64_t* incomplete(self, const int32_t* members, int order) noexcept nogil
    cdef void count(
        self, const uint64_t* mask, const int32_t* bounds, int n_segments, int32_t* counts
    ) noexcept nogil
    cdef void with_level(
        self, uint64_t* mask, int32_t factor, int rank, Py_ssize_t n_words
    ) noexcept nogil
    cdef double sum_roughly(self, const uint64_t* mask, const float* weights) noexcept nogil
    cdef bint _select(
        self, uint64_t* mask, const uint64_t* parent, int32_t factor, int code, Py_ssize_t n_words
    ) noexcept nogil


cdef inline uint64_t* word_before_transposing(uint64_t* blocks, int bit) noexcept nogil:
    """Where the first word of the mask goes that is to become this bit of every line."""
    return blocks + bit % 64 * TS_LINE_WORDS + bit // 64
