"""The screen of the errors. csrc/screen.h explains it."""

import numpy as np

from tuplestat._core._cpu import active_path

cimport cython
from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from tuplestat.mdr._engine._tiles cimport TS_MAX_LIST, TS_UNLISTED, Screen, ts_counts, ts_lanes
from tuplestat.mdr._scoring._cells cimport MAX_ORDER

cdef extern from "screen.h" nogil:
    enum:
        TS_SPLIT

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
        ts_counts* kept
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
        ts_lanes* parent_forms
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
        void (*subtract_losses)(ts_screen_state*, const uint32_t*, int, int, float) noexcept nogil

    const ts_screen* screen_for(int path)

# With more survivors in a tile, its lanes find losses faster than the exact scorer does.
cdef int FEW_SURVIVORS = 16


@cython.final
cdef class ErrorScreen(Screen):
    cdef const ts_screen* screen
    cdef ts_screen_state state
    cdef const int32_t[::1] segment_bounds, fold_bounds
    cdef int n_folds
    cdef bint recalls
    cdef uint16_t* memo
    cdef int32_t* class_sizes
    cdef uint32_t* by_fold
    cdef int varied  # the member in which the prefixes of a run differ, or -1 if none is split
    cdef int32_t parent[MAX_ORDER]

    def __init__(self, layout, scoring, plan):
        cdef ts_screen_state* s = &self.state
        self.screen = screen_for(active_path())
        if scoring.criterion.by_training_part:
            s.bound = TS_BOUND_TRAINING
        elif scoring.by_fold:
            s.bound = TS_BOUND_UNPOOLED
        else:
            s.bound = TS_BOUND_GAIN if scoring.criterion.over_subsets else TS_BOUND_FIT
        s.n_classes, s.n_folds = 2 * layout.n_strata, layout.n_folds if scoring.by_fold else 1
        self.segment_bounds = np.ascontiguousarray(layout.bounds[:: layout.n_folds // s.n_folds])
        self.fold_bounds, self.n_folds = layout.bounds, layout.n_folds
        s.penalized = scoring.penalty is not None
        s.control_penalty, s.case_penalty = scoring.relative_penalty
        s.epsilon, s.n_subjects = scoring.epsilon, layout.n_subjects

        cdef Py_ssize_t n = layout.n_subjects, n_segments = s.n_classes * s.n_folds
        cdef Py_ssize_t n_cells = plan.suffix_cells, prefix_cells = plan.prefix_cells
        cdef Py_ssize_t n_fold_segments = s.n_classes * self.n_folds
        cdef bint splits = s.bound == TS_BOUND_FIT and plan.n_chosen > 1 and not plan.memo_bytes
        self.varied = len(plan.included) if splits else -1
        # The start of a run lists its parent too.
        Screen.__init__(self, layout, plan, (1 + splits) * n, (1 + splits) * n_segments)
        # Eight times the rounding of the longest chain of additions, weights included.
        s.rounding = 2.0**-21 * (prefix_cells * n_cells + n_fold_segments + n // TS_MAX_LIST + 32)
        s.totals, s.complete = self.rows(n_segments * n_cells), self.rows(n_segments * n_cells)
        s.sizes, s.class_sizes = self.rows(n_segments), self.rows(s.n_classes)
        s.test_weights, s.rule_weights = self.rows(n_segments), self.rows(n_segments)
        s.class_counts = self.rows(s.n_classes * n_cells)
        s.forms = self.rows(2 * s.n_folds * n_cells)
        s.whole_forms = self.rows(2 * s.n_folds * n_cells)
        s.remaining_forms = self.rows(2 * s.n_folds * n_cells)
        s.scales, s.offsets = self.rows(s.n_folds), self.rows(s.n_folds)
        s.tolerances = self.rows(s.n_folds)
        s.parent_forms = self.rows(prefix_cells * n_cells if splits else 0)
        s.contrasts = self.rows(prefix_cells * n_cells if s.bound == TS_BOUND_GAIN else 0)
        s.form_totals = <float*>self.memory.take(2 * s.n_folds * sizeof(float), True)

        s.tile, s.pair_words, s.bounds = self.tile, self.pair_words, self.bounds
        if np.diff(layout.bounds).max() <= TS_MAX_LIST:
            self.by_fold = <uint32_t*>self.memory.take((n + 9 * n_fold_segments + 32) * 4, False)
            s.fold_counts = <ts_counts*>self.rows(n_fold_segments)
            s.fold_forms = <float*>self.memory.take(2 * self.n_folds * 64, False)
        if plan.memo_bytes:
            self.memo = <uint16_t*>self.memory.take(plan.memo_bytes, False)
            self.class_sizes = <int32_t*>self.memory.take(s.n_classes * 4, False)
        else:
            self.allow_chains(plan, self.segment_bounds)
        s.kept = self.kept
        self.use(layout)

    cdef void start_task(self, bint repeated) noexcept nogil:
        self.state.memo, self.recalls = self.memo, repeated

    cdef void list_prefix(self, int slot, const int32_t* members, int order) noexcept nogil:
        cdef int member
        cdef bint splits = self.varied >= 0
        if slot == 0:
            self.parent[0] = -1
        for member in range(order):
            splits &= not self.cells.has_missing[members[member]]
        if splits:
            self.prefixes[slot + 1] = self._list_split(self.prefixes[slot], members, order)
        else:
            Screen.list_prefix(self, slot, members, order)

    cdef uint32_t* _list_split(
        self, uint32_t* prefix, const int32_t* members, int order
    ) noexcept nogil:
        cdef int32_t parent_first[MAX_ORDER]
        cdef int32_t n_levels = self.cells.n_levels[members[self.varied]], parent_cell = -1
        cdef int member
        cdef const uint64_t* mask
        cdef uint32_t* end = prefix + 4
        cdef uint32_t* n_listed = NULL
        for member in range(order - 1):
            parent_first[member] = members[member + (member >= self.varied)]
        parent_first[order - 1] = members[self.varied]
        prefix[0], prefix[3] = TS_SPLIT, 0
        prefix[1] = memcmp(self.parent, parent_first, (order - 1) * 4) != 0
        if prefix[1]:
            memcpy(self.parent, parent_first, (order - 1) * 4)
            self.cells.start(parent_first, order - 1)
            self.cells.advance()
            while (mask := self.cells.advance()) != NULL:
                end = self.list_subjects(end, mask)
        self.cells.start(parent_first, order)
        while (mask := self.cells.advance()) != NULL:
            if self.cells.index // n_levels == parent_cell:
                n_listed[0] += 1
                end = self.list_subjects(end, mask)
            else:
                parent_cell, n_listed = self.cells.index // n_levels, end
                n_listed[0] = 0
                prefix[0] += 1
                end += 1
        return end

    cdef uint32_t* list_subjects(self, uint32_t* block, const uint64_t* mask) noexcept nogil:
        cdef int n_segments = <int>self.segment_bounds.shape[0] - 1
        return self.list_segments(block, mask, &self.segment_bounds[0], n_segments)

    cdef uint32_t* list_cell(self, uint32_t* block, const uint64_t* mask) noexcept nogil:
        """The memo needs both classes of each stratum that has a subject here."""
        if self.memo == NULL:
            return self.list_subjects(block, mask)
        cdef uint32_t* end = block + 2
        cdef const int32_t* bounds = &self.segment_bounds[0]
        cdef int32_t* sizes = self.class_sizes
        cdef int c, larger
        block[1] = 0
        self.cells.count(mask, bounds, self.state.n_classes, sizes)
        for c in range(self.state.n_classes):
            if sizes[c] + sizes[c ^ 1] == 0:
                continue
            block[1] += 1
            larger = c | 1 if sizes[c | 1] > sizes[c & ~1] else c & ~1
            if self.recalls and c == larger:
                end[0], end[1] = c | TS_UNLISTED, sizes[c]
                end += 2
            else:
                end = self.list_range(end, mask, c, bounds[c], bounds[c + 1])
        return end

    cdef void load_tile(self, const int32_t* suffixes, int order, int n_lanes) noexcept nogil:
        Screen.load_tile(self, suffixes, order, n_lanes)
        self.state.n_cells, self.state.n_counted = self.n_cells, self.n_counted
        self.screen.count_tile(&self.state, self.everyone)

    cdef bint bound_sets(
        self, int slot, const int32_t* members, int order, int n_lanes, const float* cutoffs
    ) noexcept nogil:
        cdef int32_t n_levels[MAX_ORDER]
        cdef int member
        for member in range(order):
            n_levels[member] = self.cells.n_levels[members[member]]
        return self.screen.bound_sets(&self.state, self.prefixes[slot], n_levels, order, cutoffs)

    cdef int subtract_losses(
        self, const int32_t* members, int order, int n_lanes, float cutoff
    ) noexcept nogil:
        """Lowers the bounds on pooled cross-validated scores, one prefix cell at a time, while
        many reach the cut-off. Returns the number of cells that it used, in whole or part."""
        cdef int n_segments = self.state.n_classes * self.n_folds, n_used = 0, n_survivors, lane
        cdef int cell = self.state.n_counted
        cdef const float* bounds = self.state.bounds[0]
        cdef const uint64_t* mask
        self.cells.start(members, order)
        while self.by_fold != NULL:
            n_survivors = 0
            for lane in range(n_lanes):
                n_survivors += bounds[lane] >= cutoff
            if n_survivors <= FEW_SURVIVORS:
                break
            if cell >= self.state.n_counted:
                if (mask := self.cells.advance()) == NULL:
                    break
                self.list_segments(self.by_fold, mask, &self.fold_bounds[0], n_segments)
                cell, n_used = 0, n_used + 1
            self.screen.subtract_losses(&self.state, self.by_fold, self.n_folds, cell, cutoff)
            cell += 2
        return n_used
