"""The subjects in each cell of a set, as masks over the sorted subjects."""

import numpy as np

from tuplestat._core._cpu import active_path

from libc.string cimport memcpy, memset

cdef extern from "masks.h" nogil:
    const ts_masks* masks_for(int path)
    const size_t TS_ALIGNMENT
    void TS_PREFETCH(const void* address)


cdef class Memory:
    """Working space that starts on cache lines, and lives as long as this object."""

    def __cinit__(self):
        self.arrays = []

    cdef void* take(self, Py_ssize_t n_bytes, bint zeroed) except NULL:
        cdef Py_ssize_t size = max(n_bytes, 1) + TS_ALIGNMENT - 1
        cdef uint8_t[::1] array = (np.zeros if zeroed else np.empty)(size, np.uint8)
        self.arrays.append(array.base)
        return &array[(TS_ALIGNMENT - <size_t>&array[0] % TS_ALIGNMENT) % TS_ALIGNMENT]


cdef class Cells:
    """Walks depth first over the cells that hold a subject, the commonest levels first."""

    def __init__(self, layout):
        self.masks = masks_for(active_path())
        self.planes = layout.planes
        self.first_plane = layout.first_plane
        self.n_levels = layout.n_levels
        self.n_seen = layout.n_seen
        self.n_uncommon = layout.n_uncommon
        self.seen_codes = layout.seen_codes
        self.has_missing = layout.has_missing.view(np.uint8)
        self.n_subjects = layout.n_subjects
        self.n_words = layout.n_words
        self.memory = Memory()
        self.path_masks = <uint64_t*>self.memory.take((MAX_ORDER + 1) * self.n_words * 8, True)
        self.running = <int32_t*>self.memory.take(self.n_words * 4, False)
        memset(self.path_masks, 255, self.n_subjects // 64 * 8)
        self.path_masks[self.n_subjects // 64] = (<uint64_t>1 << self.n_subjects % 64) - 1

    cdef void prefetch(self, int32_t factor) noexcept nogil:
        """Factors are visited out of order. The CPU follows long planes by itself."""
        cdef const uint64_t* words = &self.planes[self.first_plane[factor], 0]
        cdef Py_ssize_t n_planes = self.first_plane[factor + 1] - self.first_plane[factor], line
        for line in range(min(n_planes * self.planes.shape[1] // TS_LINE_WORDS + 1, 16)):
            TS_PREFETCH(words + line * TS_LINE_WORDS)

    cdef void start(self, const int32_t* members, int order) noexcept nogil:
        self.members, self.order = members, order
        self.depth = self.next_rank[0] = self.path_index[0] = 0

    cdef void skip(self, int prefix_order, int n_prefix_cells) noexcept nogil:
        """Passes over all that lies within the first cells of the leading factors."""
        cdef int order = self.order, _
        self.order = prefix_order
        for _ in range(n_prefix_cells):
            self.advance()
        self.order = order

    cdef const uint64_t* advance(self) noexcept nogil:
        """The next cell's mask, or NULL. `index` is then the cell's place in the set's table."""
        cdef int depth = self.depth, code
        cdef int32_t factor
        cdef uint64_t* mask
        while depth >= 0:
            factor = self.members[depth]
            if self.next_rank[depth] == self.n_seen[factor]:
                depth -= 1
                continue
            code = self.seen_codes[factor, self.next_rank[depth]]
            self.next_rank[depth] += 1
            mask = self.path_masks + (depth + 1) * self.n_words
            if not self._select(mask, mask - self.n_words, factor, code, self.n_words):
                continue
            self.index = self.path_index[depth] * self.n_levels[factor] + code - 1
            if depth + 1 == self.order:
                self.depth = depth
                return mask
            depth += 1
            self.path_index[depth], self.next_rank[depth] = self.index, 0
        return NULL

    cdef const uint64_t* everyone(self) noexcept nogil:
        return self.path_masks

    cdef const uint64_t* incomplete(self, const int32_t* members, int order) noexcept nogil:
        """The subjects with a missing call, or NULL if there are none. It ends any walk."""
        cdef uint64_t* union_ = self.path_masks + self.n_words
        cdef uint64_t* mask = union_ + self.n_words
        cdef Py_ssize_t word, n_words = self.n_words
        cdef bint found = False
        cdef int member
        for member in range(order):
            if not self.has_missing[members[member]]:
                continue
            self._select(mask if found else union_, self.path_masks, members[member], 0, n_words)
            if found:
                for word in range(n_words):
                    union_[word] |= mask[word]
            found = True
        return union_ if found else NULL

    cdef void count(
        self, const uint64_t* mask, const int32_t* bounds, int n_segments, int32_t* counts
    ) noexcept nogil:
        self.masks.count_ranges(mask, bounds, n_segments, self.running, counts)

    cdef void with_level(
        self, uint64_t* mask, int32_t factor, int rank, Py_ssize_t n_words
    ) noexcept nogil:
        """The first words of the mask of a level. The commonest has rank 0."""
        self._select(mask, self.path_masks, factor, self.seen_codes[factor, rank], n_words)

    cdef double sum_roughly(self, const uint64_t* mask, const float* weights) noexcept nogil:
        return self.masks.sum_roughly(mask, weights, self.n_words)

    cdef bint _select(
        self, uint64_t* mask, const uint64_t* parent, int32_t factor, int code, Py_ssize_t n_words
    ) noexcept nogil:
        cdef int64_t first = self.first_plane[factor]
        cdef int n_planes = <int>(self.first_plane[factor + 1] - first)
        return self.masks.select(
            mask, parent, &self.planes[first, 0], self.planes.shape[1], n_planes, code, n_words
        )


def reorder_subjects(
    const uint64_t[:, ::1] planes,
    const int64_t[::1] subjects,
    uint64_t[:, ::1] reordered,  # out
):
    """Sets bit i of each plane of ``reordered`` to bit ``subjects[i]`` of that of ``planes``.

    Transposed, each subject is one cache line, so 512 planes are moved at once.
    """
    cdef const ts_masks* masks = masks_for(active_path())
    cdef Py_ssize_t n = subjects.shape[0], n_blocks = (n + 63) // 64, chunk, word, subject
    cdef Memory memory = Memory()
    cdef uint64_t* source = <uint64_t*>memory.take(n_blocks * TS_BLOCK_WORDS * 8, True)
    cdef uint64_t* target = <uint64_t*>memory.take(n_blocks * TS_BLOCK_WORDS * 8, True)
    cdef uint64_t* column
    cdef int bit, n_bits
    with nogil:
        for chunk in range((planes.shape[0] + 511) // 512):
            n_bits = <int>min(512, planes.shape[0] - 512 * chunk)
            for bit in range(n_bits):
                column = word_before_transposing(source, bit)
                for word in range(n_blocks):
                    column[word * TS_BLOCK_WORDS] = planes[512 * chunk + bit, word]
            masks.transpose(source, n_blocks)
            for subject in range(n):
                memcpy(_line(target, subject), _line(source, subjects[subject]), 64)
            for subject in range(n, 64 * n_blocks):
                memset(_line(target, subject), 0, 64)
            masks.transpose(target, n_blocks)
            for bit in range(n_bits):
                column = word_before_transposing(target, bit)
                for word in range(n_blocks):
                    reordered[512 * chunk + bit, word] = column[word * TS_BLOCK_WORDS]


cdef inline uint64_t* _line(uint64_t* blocks, size_t subject) noexcept nogil:
    return blocks + (subject + subject // 64) * TS_LINE_WORDS
