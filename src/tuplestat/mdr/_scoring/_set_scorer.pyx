"""What the exact scorers share. They are scalar code in double precision, so every CPU path gets
the same numbers."""

from libc.math cimport INFINITY


cdef class SetScorer:
    def __init__(self, layout, Py_ssize_t n_scores):
        self.cells, self.memory, self.least = Cells(layout), Memory(), -INFINITY
        self.scores = <double*>self.memory.take(n_scores * 8, False)

    def use(self, layout):
        """Goes on with a permutation of the same study."""
        self.cells.planes = layout.planes

    cdef bint score(self, const int32_t* members, int order) noexcept nogil:
        """Fills `scores`, with one value for each top list. Returns False if the set has no
        subjects to compare."""
        return False

    cdef bint loses_more(
        self, const int32_t* members, int order, int prefix_order, int n_skipped, double allowance
    ) noexcept nogil:
        """Whether the score is soon seen to be more than `allowance` below the screen's bound."""
        return False

    cdef double best_subset(
        self, const double* contrasts, const int32_t* members, int order, int n_cells
    ) noexcept nogil:
        """The largest sum of positive contrasts that is left when one factor is summed out."""
        cdef int inner = n_cells, member, n_levels, outer, cell, level
        cdef double best = 0, fitted, contrast
        for member in range(order):
            n_levels = self.cells.n_levels[members[member]]
            inner //= n_levels
            fitted = 0
            for outer in range(n_cells // (n_levels * inner)):
                for cell in range(inner):
                    contrast = 0
                    for level in range(n_levels):
                        contrast += contrasts[(outer * n_levels + level) * inner + cell]
                    fitted += max(contrast, 0.0)
            best = max(best, fitted)
        return best
