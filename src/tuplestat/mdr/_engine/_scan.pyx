"""Enumerates the sets of one task, and keeps the best.

The screen gives each set an upper bound on its score. Only the sets whose bound reaches the
current cut-off go to the exact scorer, which gives up on a set once it has fallen short. So the
top list is the one that scoring every set would give. _plan.py tells how the sets are numbered.
"""

import numpy as np

from tuplestat._core._threads import poll
from tuplestat.mdr._scoring._criteria import KEY_UNIT

cimport cython
from libc.math cimport INFINITY, floor
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from tuplestat.mdr._engine._tiles cimport TS_LANES, Prefix, Screen
from tuplestat.mdr._scoring._cells cimport MAX_ORDER, Memory
from tuplestat.mdr._scoring._set_scorer cimport SetScorer

cdef double KEYS_A_UNIT = 1 / KEY_UNIT
cdef double MOST_LOSS = 4
cdef double CYCLES_BETWEEN_POLLS = 1e8


@cython.final
cdef class Scanner:
    """Working space for the tasks of one plan, to be used by one thread at a time."""

    cdef Screen screen
    cdef SetScorer scorer
    cdef Memory memory
    cdef const int32_t[::1] free
    cdef Py_ssize_t n_leading, n_trailing
    cdef const int64_t[:, ::1] binomials
    cdef int order, n_included, prefix_order, suffix_order, n_lists
    cdef bint screened, has_losses
    cdef double visit_cycles, exact_cycles, cycles_since_poll
    cdef object last_task

    cdef int32_t* prefixes
    cdef int64_t* n_suffixes
    cdef int64_t* n_reached  # the most suffixes of a prefix and of those that follow it in a chain
    cdef Prefix* chained
    cdef int32_t* suffixes

    # For each top list, a heap of rows (key, factors in ascending order) with the worst on top.
    cdef int64_t[:, :, ::1] heaps
    cdef int64_t[::1] heap_sizes, floors
    cdef float* cutoffs

    def __init__(self, plan, SetScorer scorer, Screen screen):
        """`screen` is None if every set is to be scored."""
        self.scorer, self.screen, self.screened = scorer, screen, screen is not None
        self.has_losses = plan.has_losses
        self.free, self.n_leading, self.n_trailing = plan.line
        self.binomials = plan.binomials
        self.order, self.suffix_order = plan.order, plan.suffix_order
        self.n_included, self.prefix_order = len(plan.included), plan.order - plan.suffix_order
        self.visit_cycles, self.exact_cycles = plan.visit_cycles, plan.exact_cycles

        self.n_lists = plan.n_lists
        self.heaps = np.empty((self.n_lists, plan.top, 1 + self.order), np.int64)
        self.heap_sizes = np.empty(self.n_lists, np.int64)
        self.memory = Memory()
        self.cutoffs = <float*>self.memory.take(self.n_lists * sizeof(float), False)
        self.suffixes = <int32_t*>self.memory.take(TS_LANES * self.suffix_order * 4, False)
        self.n_suffixes = <int64_t*>self.memory.take(plan.block_size * 8, False)
        self.n_reached = <int64_t*>self.memory.take(plan.block_size * 8, False)
        self.chained = <Prefix*>self.memory.take(plan.block_size * sizeof(Prefix), False)
        self.prefixes = <int32_t*>self.memory.take(plan.block_size * self.prefix_order * 4, False)
        cdef int slot, member
        for member in range(self.n_included):
            self.prefixes[member] = plan.included[member]
        for slot in range(1, plan.block_size):
            memcpy(self.prefixes + slot * self.prefix_order, self.prefixes, self.n_included * 4)

    def use(self, layout):
        """Goes on with a permutation of the same study."""
        self.scorer.use(layout)
        if self.screened:
            self.screen.use(layout)

    def scan(self, task, floors):
        """The number of sets in the task, and for each top list its best rows.

        No row has a key below that list's floor.
        """
        cdef int64_t first_prefix = task.first_prefix, stride = task.prefix_stride
        cdef int64_t first_tile = task.first_tile, stop_tile = task.stop_tile, n_sets = 0, tile
        cdef int64_t most_suffixes
        cdef int n_ranks = task.n_prefixes, n_prefixes = 0, turn, row
        self.floors = np.array(floors, np.int64).reshape(self.n_lists)
        if self.screened:
            self.screen.start_task(task == self.last_task)
        self.last_task = None
        with nogil:
            for row in range(self.n_lists):
                self.heap_sizes[row] = 0
                self._raise_floor(row, self.floors[row])
            for turn in range(n_ranks):
                n_prefixes += self._load_prefix(n_prefixes, first_prefix + turn * stride)
            most_suffixes = self.n_suffixes[0]
            memcpy(self.n_reached, self.n_suffixes, n_prefixes * 8)
            if self.screened and self.screen.chained_bounds != NULL:
                self._chain_prefixes(n_prefixes)
            if self.screened:
                self._list_prefixes(n_prefixes)
            for tile in range(first_tile, stop_tile if n_prefixes else 0):
                n_sets += self._scan_tile(tile * TS_LANES, most_suffixes, n_prefixes)
        self.last_task = task
        heaps = np.asarray(self.heaps)
        return n_sets, [heaps[row, : self.heap_sizes[row]].copy() for row in range(self.n_lists)]

    cdef bint _load_prefix(self, int slot, int64_t rank) noexcept nogil:
        """Returns whether it starts any set of the search."""
        cdef int32_t* members = self.prefixes + slot * self.prefix_order
        cdef int32_t* chosen = members + self.n_included
        cdef int n_chosen = self.prefix_order - self.n_included, member
        self._unrank(rank, n_chosen, chosen)
        cdef Py_ssize_t n_later = self.free.shape[0] - (chosen[n_chosen - 1] + 1 if n_chosen else 0)
        if n_chosen and chosen[0] >= self.n_leading:
            return False
        self.n_suffixes[slot] = self.binomials[self.suffix_order, min(n_later, self.n_trailing)]
        for member in range(n_chosen):
            chosen[member] = self.free[chosen[member]]
        return True

    cdef void _chain_prefixes(self, int n_prefixes) noexcept nogil:
        cdef Prefix* chained = self.chained
        cdef int slot
        for slot in range(n_prefixes):
            chained[slot].factor = self.prefixes[slot]
            chained[slot].n_suffixes = self.n_suffixes[slot]
        self.screen.find_chains(chained, n_prefixes)
        for slot in range(n_prefixes):
            self.prefixes[slot] = chained[slot].factor
            self.n_reached[slot] = self.n_suffixes[slot] = chained[slot].n_suffixes
        for slot in range(n_prefixes - 1, 0, -1):
            if self.screen.followed[slot] >= 0:
                self.n_reached[slot - 1] = max(self.n_reached[slot - 1], self.n_reached[slot])

    cdef void _list_prefixes(self, int n_prefixes) noexcept nogil:
        cdef int order = self.prefix_order, slot
        for slot in range(n_prefixes):
            if slot + 1 < n_prefixes:  # its first chosen member is the one that has changed
                self.screen.cells.prefetch(self.prefixes[(slot + 1) * order + self.n_included])
            self.screen.list_prefix(slot, self.prefixes + slot * order, order)

    cdef void _unrank(self, int64_t rank, int size, int32_t* places) noexcept nogil:
        """The subset of this size that has this rank in colexicographic order."""
        cdef Py_ssize_t low, high = self.free.shape[0], middle
        while size > 0:
            low = size - 1
            while high - low > 1:
                middle = (low + high) // 2
                if self.binomials[size, middle] <= rank:
                    low = middle
                else:
                    high = middle
            rank -= self.binomials[size, low]
            size -= 1
            places[size] = <int32_t>low
            high = low

    cdef int64_t _scan_tile(
        self, int64_t first_suffix, int64_t most_suffixes, int n_prefixes
    ) except -1 nogil:
        cdef int size = self.suffix_order, slot, lane, member
        cdef int n_lanes = <int>min(<int64_t>TS_LANES, most_suffixes - first_suffix)
        cdef int64_t n_sets = 0
        cdef int32_t* prefix
        for lane in range(n_lanes):
            self._unrank(first_suffix + lane, size, self.suffixes + lane * size)
        for member in range(n_lanes * size):
            self.suffixes[member] = self.free[self.free.shape[0] - 1 - self.suffixes[member]]
        if self.screened:
            self.screen.load_tile(self.suffixes, size, n_lanes)

        for slot in range(n_prefixes):
            if self.n_reached[slot] <= first_suffix:
                continue
            n_lanes = <int>min(<int64_t>TS_LANES, max(self.n_suffixes[slot] - first_suffix, 0))
            n_sets += n_lanes
            prefix = self.prefixes + slot * self.prefix_order
            if not self.screened:
                for lane in range(n_lanes):
                    self._score(prefix, lane, INFINITY, 0)
            elif self.screen.bound_sets(slot, prefix, self.prefix_order, n_lanes, self.cutoffs):
                self._score_survivors(prefix, n_lanes)
            self._spend(self.visit_cycles)
        return n_sets

    cdef int _score_survivors(self, const int32_t* prefix, int n_lanes) except -1 nogil:
        cdef int row, lane, n_used = 0
        cdef float* bounds
        if self.has_losses:
            n_used = self.screen.subtract_losses(
                prefix, self.prefix_order, n_lanes, self.cutoffs[0]
            )
            self._spend(n_used * self.visit_cycles)
        for row in range(self.n_lists):
            bounds = self.screen.bounds[row]
            for lane in range(n_lanes):
                if bounds[lane] >= self.cutoffs[row]:
                    self._score(prefix, lane, bounds[lane] - self.cutoffs[row], n_used)
                    self._strike(lane)
        return 0

    cdef inline void _strike(self, int lane) noexcept nogil:
        """One scoring serves every list."""
        cdef int row
        for row in range(self.n_lists):
            self.screen.bounds[row][lane] = -INFINITY

    cdef int _score(
        self, const int32_t* prefix, int lane, double allowance, int n_used
    ) except -1 nogil:
        """`allowance` is what the set may lose outside the first `n_used` prefix cells."""
        cdef int32_t members[MAX_ORDER]
        cdef int row
        cdef int64_t key
        memcpy(members, prefix, self.prefix_order * 4)
        memcpy(
            members + self.prefix_order,
            self.suffixes + lane * self.suffix_order,
            self.suffix_order * 4,
        )
        if self.has_losses and allowance < MOST_LOSS and self.scorer.loses_more(
            members, self.order, self.prefix_order, n_used, allowance
        ):
            return self._spend(self.exact_cycles)
        if self.scorer.score(members, self.order):
            for row in range(self.n_lists):
                key = <int64_t>floor(self.scorer.scores[row] * KEYS_A_UNIT + 0.5)
                if key >= self.floors[row]:
                    self._offer(row, key, members)
        return self._spend(self.exact_cycles)

    cdef int _spend(self, double cycles) except -1 nogil:
        self.cycles_since_poll += cycles
        if self.cycles_since_poll > CYCLES_BETWEEN_POLLS:
            self.cycles_since_poll = 0
            with gil:
                poll()
        return 0

    cdef void _raise_floor(self, int row, int64_t key) noexcept nogil:
        self.floors[row] = key
        # The margin is more than the rounding of a score to single precision.
        self.cutoffs[row] = <float>(key / KEYS_A_UNIT - 1e-6)
        if self.n_lists == 1:
            self.scorer.least = key / KEYS_A_UNIT - 1e-6

    cdef void _offer(self, int row, int64_t key, const int32_t* members) noexcept nogil:
        cdef int width = 1 + self.order, member
        cdef int64_t entry[1 + MAX_ORDER]
        cdef int64_t* heap = &self.heaps[row, 0, 0]
        cdef Py_ssize_t size = self.heap_sizes[row], top = self.heaps.shape[1], place, other
        entry[0] = key
        for member in range(self.order):
            place = member + 1
            while place > 1 and entry[place - 1] > members[member]:
                entry[place] = entry[place - 1]
                place -= 1
            entry[place] = members[member]

        if size < top:
            place = size
            self.heap_sizes[row] += 1
            while place > 0 and _worse(entry, heap + (place - 1) // 2 * width, width):
                memcpy(heap + place * width, heap + (place - 1) // 2 * width, width * 8)
                place = (place - 1) // 2
        elif _worse(heap, entry, width):
            place = 0
            while (other := 2 * place + 1) < size:
                if other + 1 < size:
                    other += _worse(heap + (other + 1) * width, heap + other * width, width)
                if not _worse(heap + other * width, entry, width):
                    break
                memcpy(heap + place * width, heap + other * width, width * 8)
                place = other
        else:
            return
        memcpy(heap + place * width, entry, width * 8)
        if self.heap_sizes[row] == top:
            self._raise_floor(row, heap[0])


cdef inline bint _worse(const int64_t* a, const int64_t* b, int width) noexcept nogil:
    """A lower score, or the same score with later columns."""
    cdef int i
    if a[0] != b[0]:
        return a[0] < b[0]
    for i in range(1, width):
        if a[i] != b[i]:
            return a[i] > b[i]
    return False
