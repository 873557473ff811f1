from libc.stdint cimport int32_t

from tuplestat.mdr._scoring._cells cimport Cells, Memory


cdef class SetScorer:
    cdef Cells cells
    cdef Memory memory
    cdef double* scores
    cdef double least  # a score below this need not be exact

    cdef bint score(self, const int32_t* members, int order) noexcept nogil
    cdef bint loses_more(
        self, const int32_t* members, int order, int prefix_order, int n_skipped, double allowance
    ) noexcept nogil
    cdef double best_subset(
        self, const double* contrasts, const int32_t* members, int order, int n_cells
    ) noexcept nogil
