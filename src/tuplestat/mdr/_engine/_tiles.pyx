"""What every screen needs: tiles of suffixes and lists of subjects. csrc/lists.h explains them."""

from libc.stdlib cimport qsort
from libc.string cimport memset

from tuplestat.mdr._scoring._cells cimport (
    TS_BLOCK_WORDS,
    TS_LINE_WORDS,
    TS_SPARE_LINE,
    word_before_transposing,
)

cdef extern from "lists.h" nogil:
    int ts_bit_of_lane(int lane)

cdef uint32_t BYTE_LINES[256 * 8]
cdef int LINES_A_CHAINED_LIST = 32  # what one costs more than a plain list
cdef int N_CANDIDATES = 12  # for the next place in a chain


cdef void _fill_byte_lines() noexcept:
    cdef int byte, bit, n_set
    for byte in range(256):
        n_set = 0
        for bit in range(8):
            if byte >> bit & 1:
                BYTE_LINES[8 * byte + n_set] = bit * TS_LINE_WORDS
                n_set += 1


_fill_byte_lines()


cdef int _by_factor(const void* a, const void* b) noexcept nogil:
    return (<const Prefix*>a).factor - (<const Prefix*>b).factor


cdef class Screen:
    """A subclass says how to list a mask's subjects, and bounds the scores."""

    def __init__(self, layout, plan, Py_ssize_t n_lines, Py_ssize_t lists_a_block):
        """A prefix has at most `n_lines` lines in all."""
        self.cells, self.memory = Cells(layout), Memory()
        self.n_blocks = (layout.n_subjects + 63) // 64
        self.pair_words = self.n_blocks * TS_BLOCK_WORDS
        cdef Py_ssize_t n_pairs = (plan.suffix_cells + 1) // 2, n_slots = plan.block_size
        self.tile = <uint64_t*>self.memory.take(n_pairs * self.pair_words * 8, False)
        # A list has a head of 2 words and at most 7 of padding, and may come with an empty one.
        cdef Py_ssize_t n_lists = min(n_lines, (plan.prefix_cells + 1) * lists_a_block)
        cdef Py_ssize_t n_words = n_lines + 13 * (n_lists + n_lines // TS_MAX_LIST) + 32
        n_words += 2 * min(plan.prefix_cells, layout.n_subjects)
        self.everyone = <uint32_t*>self.memory.take((n_slots + 1) * n_words * 4, False)
        self.prefixes = <uint32_t**>self.memory.take((n_slots + 1) * sizeof(uint32_t*), False)
        self.bounds = self.rows(max(plan.n_lists, layout.n_folds))
        self.followed = <int32_t*>self.memory.take((n_slots + 1) * 4, False)
        memset(self.followed, 255, (n_slots + 1) * 4)
        self.kept_cells = 2 * n_pairs
        self.kept = <ts_counts*>self.rows(n_pairs)

    cdef int allow_chains(self, plan, const int32_t[::1] segment_bounds) except -1:
        """For a subclass that lists each cell by these segments alone, and keeps them alive."""
        cdef Py_ssize_t n = self.cells.n_subjects, n_segments = segment_bounds.shape[0] - 1
        cdef Py_ssize_t n_lists = plan.prefix_cells * (n_segments + n // TS_MAX_LIST)
        if plan.order - plan.suffix_order == 1:
            self.chained_bounds, self.n_chained_segments = &segment_bounds[0], <int>n_segments
            self.changes = <uint64_t*>self.memory.take(2 * self.cells.n_words * 8, False)
            n_lists = min(n_lists, n // LINES_A_CHAINED_LIST + 1)
            self.kept = <ts_counts*>self.rows(n_lists * self.kept_cells // 2)
            self.kept_sizes = <uint32_t*>self.memory.take(n_lists * 4, False)
        return 0

    cdef void find_chains(self, Prefix* prefixes, int n_slots) noexcept nogil:
        """Puts linked prefixes in a row. It looks for them close by in the study's order."""
        cdef int slot, rank, other, nearest, distance, least
        cdef int32_t factor, before
        cdef uint64_t[8] no_one
        memset(no_one, 0, sizeof(no_one))
        qsort(prefixes, n_slots, sizeof(Prefix), _by_factor)
        for slot in range(n_slots):
            self.cells.prefetch(prefixes[min(slot + 2, n_slots - 1)].factor)
            factor = prefixes[slot].factor
            rank = self.cells.n_seen[factor] > 1
            self.cells.with_level(prefixes[slot].sample, factor, rank, TS_LINE_WORDS)
        self.followed[n_slots] = -1
        for slot in range(1, n_slots):
            nearest, least = -1, self._distance(prefixes[slot - 1].sample, no_one) * 3 // 4
            for other in range(slot, min(slot + N_CANDIDATES, n_slots)):
                distance = self._distance(prefixes[slot - 1].sample, prefixes[other].sample)
                if distance < least:
                    nearest, least = other, distance
            self.followed[slot], before = -1, prefixes[slot - 1].factor
            if nearest >= 0 and self._is_near(prefixes[nearest].factor, before):
                prefixes[slot], prefixes[nearest] = prefixes[nearest], prefixes[slot]
                self.followed[slot] = before

    cdef int _distance(self, const uint64_t* a, const uint64_t* b) noexcept nogil:
        cdef int32_t[2] sampled = [0, 64 * TS_LINE_WORDS - 1]
        cdef int32_t distance
        cdef int word
        for word in range(TS_LINE_WORDS):
            self.changes[word] = a[word] ^ b[word]
        self.cells.count(self.changes, sampled, 1, &distance)
        return distance

    cdef bint _is_near(self, int32_t factor, int32_t before) noexcept nogil:
        """Whether its changes are less work than its subjects."""
        cdef Py_ssize_t n_words = self.cells.n_words, word
        cdef int n_seen = self.cells.n_seen[factor], rank
        cdef uint64_t* own = self.changes
        cdef uint64_t* other = own + n_words
        cdef int32_t[2] everyone = [0, self.cells.n_subjects]
        cdef int32_t n_changed
        cdef Py_ssize_t n_lists = self.n_chained_segments + everyone[1] // TS_MAX_LIST
        cdef Py_ssize_t saved = self.cells.n_uncommon[factor] // 8 * 7
        saved -= (n_seen - 1) * n_lists * LINES_A_CHAINED_LIST
        if n_seen != self.cells.n_seen[before]:
            return False
        for rank in range(1, n_seen):
            if saved <= 0:
                break
            self.cells.with_level(own, factor, rank, n_words)
            self.cells.with_level(other, before, rank, n_words)
            for word in range(n_words):
                own[word] ^= other[word]
            self.cells.count(own, everyone, 1, &n_changed)
            saved -= n_changed
        return saved > 0

    def use(self, layout):
        """Goes on with a permutation of the same study."""
        self.cells.planes = layout.planes
        self.prefixes[0] = self.list_subjects(self.everyone, self.cells.everyone())

    cdef void start_task(self, bint repeated) noexcept nogil:
        """A repeated task is the last one again, under another permutation."""

    cdef void list_prefix(self, int slot, const int32_t* members, int order) noexcept nogil:
        """Lists a prefix's subjects by cell. Slots are filled in turn, from 0."""
        cdef const uint64_t* mask = self.cells.incomplete(members, order)
        cdef uint32_t* prefix = self.prefixes[slot]
        cdef uint32_t* end = prefix + 4
        prefix[0] = prefix[1] = prefix[3] = 0
        if mask != NULL:
            end = self.list_subjects(prefix + 2, mask)
        self.cells.start(members, order)
        if self.cells.advance() != NULL:
            prefix[1] = self.cells.index
            while (mask := self.cells.advance()) != NULL:
                prefix[0] += 1
                end[0] = self.cells.index
                if self.followed[slot] >= 0 or self.followed[slot + 1] >= 0:
                    end = self._list_changes(end, mask, self.followed[slot], prefix[0])
                else:
                    end = self.list_cell(end, mask)
        self.prefixes[slot + 1] = end

    cdef uint32_t* _list_changes(
        self, uint32_t* block, const uint64_t* mask, int32_t before, int rank
    ) noexcept nogil:
        """The block of chained lists, from the level of this rank in `before`, or from no one."""
        cdef Py_ssize_t n_words = self.cells.n_words, word
        cdef uint64_t* entering = self.changes
        cdef uint64_t* leaving = entering + n_words
        cdef const int32_t* bounds = self.chained_bounds
        cdef uint32_t* end = block + 2
        cdef uint32_t* head
        cdef uint32_t* left
        cdef int32_t start, stop, place
        cdef int segment, n_lists = self.n_chained_segments + self.cells.n_subjects // TS_MAX_LIST
        memset(leaving, 0, n_words * 8)
        if before >= 0:
            self.cells.with_level(leaving, before, rank, n_words)
        for word in range(n_words):
            entering[word] = mask[word] & ~leaving[word]
            leaving[word] &= ~mask[word]
        block[1] = 0
        for segment in range(self.n_chained_segments):
            start = bounds[segment]
            while start < bounds[segment + 1]:
                head, stop = end, min(start + TS_MAX_LIST, bounds[segment + 1])
                place = (rank - 1) * n_lists + block[1]
                end = self.list_range(head + 3, entering, before < 0, start, stop)
                self.kept_sizes[place] = head[4] + (self.kept_sizes[place] if before >= 0 else 0)
                left = end + 1
                end = self.list_range(end, leaving, 0, start, stop)
                self.kept_sizes[place] -= left[0]
                head[0], head[1] = segment | TS_CHAINED, self.kept_sizes[place]
                head[2] = place * self.kept_cells
                start = stop
                block[1] += 1
        return end

    cdef void load_tile(self, const int32_t* suffixes, int order, int n_lanes) noexcept nogil:
        """A lane's cells stand in reverse, so that its commonest is last, and may be derived."""
        cdef int lane, member, n_seen, n_cells, cell, n_passed
        cdef bint has_missing = False
        cdef Py_ssize_t word, n_blocks = self.n_blocks, n_pairs
        cdef const uint64_t* mask
        cdef uint64_t* column
        cdef int32_t* shape = self.suffix_shape
        self.n_cells = shape[0] = shape[1] = 1
        for lane in range(n_lanes):
            n_cells = 1
            for member in range(order):
                n_seen = self.cells.n_seen[suffixes[lane * order + member]]
                n_cells *= n_seen
                shape[member] = max(shape[member], n_seen)
                has_missing |= self.cells.has_missing[suffixes[lane * order + member]]
            self.n_cells = shape[0] * shape[1] if self.keeps_shape else max(self.n_cells, n_cells)
        self.n_counted = self.n_cells if has_missing else self.n_cells - 1
        n_pairs = (self.n_counted + 1) // 2

        memset(self.tile, 0, n_pairs * self.pair_words * 8)
        for lane in range(n_lanes):
            self.cells.prefetch(suffixes[min(lane + 2, n_lanes - 1) * order])
            n_passed = 0
            self.cells.start(suffixes + lane * order, order)
            while (mask := self.cells.advance()) != NULL:
                if self.keeps_shape and order == 2:
                    n_passed = (self.cells.next_rank[0] - 1) * shape[1]
                    n_passed += self.cells.next_rank[1] - 1
                n_passed += 1
                cell = self.n_cells - n_passed
                if cell < self.n_counted:
                    column = word_before_transposing(
                        self.tile + cell // 2 * self.pair_words,
                        cell % 2 * TS_LANES + ts_bit_of_lane(lane),
                    )
                    for word in range(n_blocks):
                        column[word * TS_BLOCK_WORDS] = mask[word]
        self.cells.masks.transpose(self.tile, n_pairs * n_blocks)

    cdef bint bound_sets(
        self, int slot, const int32_t* members, int order, int n_lanes, const float* cutoffs
    ) noexcept nogil:
        """Fills `bounds` for the prefix in this slot with each suffix of the tile, if any of them
        reaches its row's cut-off. Returns whether one does."""
        return False

    cdef int subtract_losses(
        self, const int32_t* members, int order, int n_lanes, float cutoff
    ) noexcept nogil:
        """Lowers the bounds further. Returns the number of prefix cells that it looked at."""
        return 0

    cdef ts_lanes* rows(self, Py_ssize_t n_rows) except NULL:
        return <ts_lanes*>self.memory.take(n_rows * sizeof(ts_lanes), False)

    cdef uint32_t* list_subjects(self, uint32_t* block, const uint64_t* mask) noexcept nogil:
        """Writes the block of everyone, or of those with a missing call. Returns its end."""
        return NULL

    cdef uint32_t* list_cell(self, uint32_t* block, const uint64_t* mask) noexcept nogil:
        return self.list_subjects(block, mask)

    cdef uint32_t* list_segments(
        self, uint32_t* block, const uint64_t* mask, const int32_t* bounds, int n_segments
    ) noexcept nogil:
        cdef uint32_t* end = block + 2
        cdef uint32_t* after
        cdef int32_t start
        cdef int segment
        block[1] = 0
        for segment in range(n_segments):
            start = bounds[segment]
            while start < bounds[segment + 1]:
                after = self.list_range(
                    end, mask, segment, start, min(start + TS_MAX_LIST, bounds[segment + 1])
                )
                start += TS_MAX_LIST
                if end[1] > 0:
                    end = after
                    block[1] += 1
        return end

    cdef uint32_t* list_range(
        self, uint32_t* list_, const uint64_t* mask, int label, int32_t start, int32_t stop
    ) noexcept nogil:
        cdef int n_lines = self.cells.masks.list_lines(mask, start, stop, BYTE_LINES, list_ + 2), i
        list_[0], list_[1] = label, n_lines
        for i in range(8):
            list_[2 + n_lines + i] = TS_SPARE_LINE
        return list_ + 2 + (n_lines + 7) // 8 * 8
