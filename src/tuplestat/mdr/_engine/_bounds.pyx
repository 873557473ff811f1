"""Lists of subjects and tiles of suffixes, for the vector screen. csrc/screen.h explains it."""

import numpy as np

from tuplestat._core._cpu import active_path

from libc.string cimport memset

from tuplestat.mdr._scoring._cells cimport (
    MAX_ORDER,
    TS_BLOCK_WORDS,
    TS_LINE_WORDS,
    TS_SPARE_LINE,
    word_before_transposing,
)

cdef extern from "screen.h" nogil:
    const ts_screen* screen_for(int path)
    int ts_bit_of_lane(int lane)

# With more survivors in a tile, its lanes find losses faster than the exact scorer does.
cdef int FEW_SURVIVORS = 16
cdef uint32_t BYTE_LINES[256 * 8]


cdef void _fill_byte_lines() noexcept:
    cdef int byte, bit, n_set
    for byte in range(256):
        n_set = 0
        for bit in range(8):
            if byte >> bit & 1:
                BYTE_LINES[8 * byte + n_set] = bit * TS_LINE_WORDS
                n_set += 1


_fill_byte_lines()


cdef class Screen:
    def __init__(self, layout, scoring, plan):
        cdef ts_screen_state* s = &self.state
        self.screen = screen_for(active_path())
        self.cells = Cells(layout)
        self.memory = Memory()
        if scoring.criterion.by_training_part:
            s.bound = TS_BOUND_TRAINING
        elif scoring.by_fold:
            s.bound = TS_BOUND_UNPOOLED
        else:
            s.bound = TS_BOUND_GAIN if scoring.criterion.over_subsets else TS_BOUND_FIT
        s.n_classes, s.n_folds = 2 * layout.n_strata, layout.n_folds if scoring.by_fold else 1
        self.bounds = np.ascontiguousarray(layout.bounds[:: layout.n_folds // s.n_folds])
        self.fold_bounds, self.n_folds = layout.bounds, layout.n_folds
        s.penalized = scoring.penalty is not None
        s.control_penalty, s.case_penalty = scoring.relative_penalty
        s.epsilon, s.n_subjects = scoring.epsilon, layout.n_subjects

        cdef Py_ssize_t n = layout.n_subjects, n_segments = s.n_classes * s.n_folds
        cdef Py_ssize_t n_cells = plan.suffix_cells, prefix_cells = plan.prefix_cells
        cdef Py_ssize_t n_fold_segments = s.n_classes * self.n_folds
        # Eight times the rounding of the longest chain of additions, weights included.
        s.rounding = 2.0**-21 * (prefix_cells * n_cells + n_fold_segments + n // TS_MAX_LIST + 32)
        s.totals, s.complete = self._rows(n_segments * n_cells), self._rows(n_segments * n_cells)
        s.sizes, s.class_sizes = self._rows(n_segments), self._rows(s.n_classes)
        s.test_weights, s.rule_weights = self._rows(n_segments), self._rows(n_segments)
        s.class_counts = self._rows(s.n_classes * n_cells)
        s.forms = self._rows(2 * s.n_folds * n_cells)
        s.whole_forms = self._rows(2 * s.n_folds * n_cells)
        s.remaining_forms = self._rows(2 * s.n_folds * n_cells)
        s.scales, s.offsets = self._rows(s.n_folds), self._rows(s.n_folds)
        s.tolerances, s.bounds = self._rows(s.n_folds), self._rows(s.n_folds)
        s.contrasts = self._rows(prefix_cells * n_cells if s.bound == TS_BOUND_GAIN else 0)
        s.form_totals = <float*>self.memory.take(2 * s.n_folds * sizeof(float), True)

        self.n_blocks = (n + 63) // 64
        s.pair_words = self.n_blocks * TS_BLOCK_WORDS
        s.tile = self.tile = <uint64_t*>self.memory.take(
            (n_cells + 1) // 2 * s.pair_words * 8, False
        )
        # A list has a head of 2 words and at most 7 of padding, and may come with an empty one.
        cdef Py_ssize_t n_lists = min(n, (prefix_cells + 1) * n_segments) + n // TS_MAX_LIST
        cdef Py_ssize_t words_a_prefix = n + 13 * n_lists + 32, n_slots = plan.block_size
        self.everyone = <uint32_t*>self.memory.take((n_slots + 1) * words_a_prefix * 4, False)
        self.prefixes = <uint32_t**>self.memory.take((n_slots + 1) * sizeof(uint32_t*), False)
        self.prefixes[0] = self._list_block(
            self.everyone, self.cells.everyone(), &self.bounds[0], n_segments
        )
        if np.diff(layout.bounds).max() <= TS_MAX_LIST:
            self.by_fold = <uint32_t*>self.memory.take((n + 9 * n_fold_segments + 32) * 4, False)
            s.fold_counts = <ts_counts*>self._rows(n_fold_segments)
            s.fold_forms = <float*>self.memory.take(2 * self.n_folds * 64, False)
        if plan.memo_bytes:
            self.memo = <uint16_t*>self.memory.take(plan.memo_bytes, False)
            self.class_sizes = <int32_t*>self.memory.take(s.n_classes * 4, False)

    cdef ts_lanes* _rows(self, Py_ssize_t n_rows) except NULL:
        return <ts_lanes*>self.memory.take(n_rows * sizeof(ts_lanes), False)

    cdef void start_task(self, bint repeated) noexcept nogil:
        """A repeated task is the last one again, under another permutation."""
        self.state.memo, self.recalls = self.memo, repeated

    cdef void list_prefix(self, int slot, const int32_t* members, int order) noexcept nogil:
        """Lists a prefix's subjects by cell and segment. Slots are filled in turn, from 0."""
        cdef int n_segments = <int>self.bounds.shape[0] - 1
        cdef const uint64_t* mask = self.cells.incomplete(members, order)
        cdef uint32_t* prefix = self.prefixes[slot]
        cdef uint32_t* end = self._list_block(prefix + 2, mask, &self.bounds[0], n_segments)
        prefix[0] = prefix[1] = 0
        self.cells.start(members, order)
        if self.cells.advance() != NULL:
            prefix[1] = self.cells.index
            while (mask := self.cells.advance()) != NULL:
                prefix[0] += 1
                end[0] = self.cells.index
                if self.memo == NULL:
                    end = self._list_block(end, mask, &self.bounds[0], n_segments)
                else:
                    end = self._list_pairs(end, mask)
        self.prefixes[slot + 1] = end

    cdef uint32_t* _list_block(
        self, uint32_t* block, const uint64_t* mask, const int32_t* bounds, int n_segments
    ) noexcept nogil:
        cdef uint32_t* end = block + 2
        cdef uint32_t* after
        cdef int32_t start
        cdef int segment
        block[1] = 0
        for segment in range(n_segments if mask != NULL else 0):
            start = bounds[segment]
            while start < bounds[segment + 1]:
                after = self._list(
                    end, mask, segment, start, min(start + TS_MAX_LIST, bounds[segment + 1])
                )
                start += TS_MAX_LIST
                if end[1] > 0:
                    end = after
                    block[1] += 1
        return end

    cdef uint32_t* _list_pairs(self, uint32_t* block, const uint64_t* mask) noexcept nogil:
        """Both classes of each stratum that has a subject here, as the memo needs them."""
        cdef uint32_t* end = block + 2
        cdef const int32_t* bounds = &self.bounds[0]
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
                end = self._list(end, mask, c, bounds[c], bounds[c + 1])
        return end

    cdef uint32_t* _list(
        self, uint32_t* list_, const uint64_t* mask, int segment, int32_t start, int32_t stop
    ) noexcept nogil:
        cdef int n_lines = self.cells.masks.list_lines(mask, start, stop, BYTE_LINES, list_ + 2), i
        list_[0], list_[1] = segment, n_lines
        for i in range(8):
            list_[2 + n_lines + i] = TS_SPARE_LINE
        return list_ + 2 + (n_lines + 7) // 8 * 8

    cdef void load_tile(self, const int32_t* suffixes, int order, int n_lanes) noexcept nogil:
        cdef ts_screen_state* s = &self.state
        cdef int lane, member, n_cells, cell
        cdef bint has_missing = False
        cdef Py_ssize_t word, n_blocks = self.n_blocks, n_pairs
        cdef const uint64_t* mask
        cdef uint64_t* column
        s.n_cells = 1
        for lane in range(n_lanes):
            n_cells = 1
            for member in range(lane * order, (lane + 1) * order):
                n_cells *= self.cells.n_seen[suffixes[member]]
                has_missing |= self.cells.has_missing[suffixes[member]]
            s.n_cells = max(s.n_cells, n_cells)
        s.n_counted = s.n_cells if has_missing else s.n_cells - 1
        n_pairs = (s.n_counted + 1) // 2

        memset(self.tile, 0, n_pairs * s.pair_words * 8)
        for lane in range(n_lanes):
            self.cells.prefetch(suffixes[min(lane + 2, n_lanes - 1) * order])
            # A lane's cells may stand in any order. Its first goes last, where it may be derived.
            cell = s.n_cells - 1
            self.cells.start(suffixes + lane * order, order)
            while (mask := self.cells.advance()) != NULL:
                if cell < s.n_counted:
                    column = word_before_transposing(
                        self.tile + cell // 2 * s.pair_words,
                        cell % 2 * TS_LANES + ts_bit_of_lane(lane),
                    )
                    for word in range(n_blocks):
                        column[word * TS_BLOCK_WORDS] = mask[word]
                cell = (cell + 1) % s.n_cells
        self.cells.masks.transpose(self.tile, n_pairs * n_blocks)
        self.screen.count_tile(s, self.everyone)

    cdef bint bound_sets(
        self, int slot, const int32_t* members, int order, const float* cutoffs
    ) noexcept nogil:
        """Fills `state.bounds` for the prefix in this slot, with each suffix of the tile."""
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
                self._list_block(self.by_fold, mask, &self.fold_bounds[0], n_segments)
                cell, n_used = 0, n_used + 1
            self.screen.subtract_losses(&self.state, self.by_fold, self.n_folds, cell)
            cell += 2
        return n_used
