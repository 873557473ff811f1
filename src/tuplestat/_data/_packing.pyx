"""Kernels that make, count and rearrange bit planes. `_factors` describes the layout."""

from cpython.ref cimport PyObject
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from tuplestat._core._cpu import active_path
from tuplestat._core._threads import map_tasks

cdef extern from "pack.h" nogil:
    enum: TS_PACK_TILE, TS_PACK_WORDS
    ctypedef void (*ts_pack_function)(
        int, const char *, ptrdiff_t, ptrdiff_t, ptrdiff_t, const void *, uint64_t *, uint8_t *,
        uint64_t *,
    ) noexcept nogil
    ctypedef struct ts_packer:
        ts_pack_function by_subject
        ts_pack_function by_factor
        void (*count)(
            const uint64_t *, int, int, const uint64_t *, ptrdiff_t, int32_t *
        ) noexcept nogil
    const ts_packer *packer_for(int path)

cdef extern from * nogil:
    """
    #ifdef _MSC_VER
    #include <intrin.h>
    static int ts_lowest_bit(uint64_t x) { unsigned long k; _BitScanForward64(&k, x); return k; }
    #else
    #define ts_lowest_bit __builtin_ctzll
    #endif
    """
    int ts_lowest_bit(uint64_t)

ctypedef fused key_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef enum:
    MAX_PLANES = 6
    MAX_DISTINCT = 255
    SLOTS = 1024
    TASK_BYTES = 1 << 22

# In the order of the enum in pack.h.
TYPES = ("i1", "i2", "i4", "i8", "f4", "f8")


def pack_three(calls, known, workers=1):
    """Two planes a column of `calls`, and a flag for each column with a value not in `known`.

    `calls` is aligned, in native byte order, and contiguous along one of its two axes.
    """
    cdef const ts_packer *packer = packer_for(active_path())
    cdef int kind = TYPES.index(calls.dtype.str[1:].replace("u", "i"))
    cdef ptrdiff_t n = calls.shape[0], p = calls.shape[1]
    cdef bint by_factor = calls.strides[0] == calls.itemsize or n == 1
    cdef ptrdiff_t stride = calls.strides[1 if by_factor else 0]
    cdef ts_pack_function pack = packer.by_factor if by_factor else packer.by_subject
    cdef size_t address = calls.__array_interface__["data"][0]
    cdef const uint8_t[::1] values = np.asarray(known, calls.dtype).view(np.uint8)
    planes = np.empty((2 * p, (n + 63) // 64), np.uint64)
    other = np.empty(p, np.uint8)
    cdef uint64_t[:, ::1] words = planes
    cdef uint8_t[::1] flags = other
    cdef ptrdiff_t column_stride = calls.strides[1]
    cdef ptrdiff_t step = TS_PACK_TILE * max(1, TASK_BYTES // (TS_PACK_TILE * n * calls.itemsize))

    def pack_from(ptrdiff_t first):
        cdef uint64_t[::1] scratch = np.empty(2 * TS_PACK_WORDS * TS_PACK_TILE, np.uint64)
        with nogil:
            pack(kind, <const char *>address + first * column_stride, stride, n,
                 min(step, p - first), &values[0], &words[2 * first, 0], &flags[first], &scratch[0])

    list(map_tasks(pack_from, range(0, p, step), workers))
    return planes, other.view(bool)


def pack_codes(const uint8_t[::1] codes, const uint8_t[::1] table, int n_planes):
    """The planes of one factor, whose stored codes are table[codes]."""
    cdef Py_ssize_t n = codes.shape[0], n_words = (n + 63) // 64, group, i
    cdef uint64_t eight
    cdef int bit
    planes = np.zeros((n_planes, 8 * n_words), np.uint8)
    cdef uint8_t[:, ::1] out = planes
    with nogil:
        for group in range((n + 7) // 8):
            eight = 0
            for i in range(min(8, n - 8 * group)):
                eight |= <uint64_t>table[codes[8 * group + i]] << 8 * i
            for bit in range(n_planes):
                out[bit, group] = (
                    (eight >> bit & 0x0101010101010101ULL) * 0x0102040810204080ULL >> 56
                )
    return planes.view(np.uint64)


cdef object _distinct(const key_t *keys, Py_ssize_t size, Py_ssize_t stride):
    cdef Py_ssize_t i, slot
    cdef int count = 0
    cdef key_t key
    cdef key_t[SLOTS] held
    cdef uint8_t[SLOTS] numbers  # one more than the code, or 0 for a free slot
    cdef Py_ssize_t[MAX_DISTINCT] first
    codes = np.empty(size, np.uint8)
    cdef uint8_t[::1] out = codes
    memset(numbers, 0, SLOTS)
    for i in range(size):
        key = (<const key_t *>(<const char *>keys + i * stride))[0]
        slot = key if key_t is uint8_t else <uint64_t>key * 0x9E3779B97F4A7C15ULL >> 54
        while numbers[slot] and held[slot] != key:
            slot = (slot + 1) & (SLOTS - 1)
        if not numbers[slot]:
            if count == MAX_DISTINCT:
                return None
            held[slot], first[count] = key, i
            count += 1
            numbers[slot] = count
        out[i] = numbers[slot] - 1
    return codes, [first[i] for i in range(count)]


def distinct_keys(keys):
    """Numbers items by their bytes, as they first appear: (codes, first rows), or None past 255.

    `keys` is an aligned vector whose items have 1, 2, 4 or 8 bytes.
    """
    cdef size_t address = keys.__array_interface__["data"][0]
    cdef Py_ssize_t size = len(keys), stride = keys.strides[0], width = keys.itemsize
    if width == 1:
        return _distinct(<const uint8_t *>address, size, stride)
    if width == 2:
        return _distinct(<const uint16_t *>address, size, stride)
    if width == 4:
        return _distinct(<const uint32_t *>address, size, stride)
    if width == 8:
        return _distinct(<const uint64_t *>address, size, stride)
    raise TypeError(f"Items of {width} bytes cannot be keys.")


def short_texts(
    const int64_t[::1] offsets, const uint8_t[::1] data, uint64_t[::1] keys  # out
):
    """Copies each of Arrow's strings into a key, as NumPy's S8. False if one is too long."""
    cdef Py_ssize_t i, size
    cdef uint64_t key
    for i in range(keys.shape[0]):
        size = offsets[i + 1] - offsets[i]
        if size >= 8:
            return False
        key = 0
        if offsets[i] + 8 <= data.shape[0]:
            memcpy(&key, &data[offsets[i]], 8)
        elif size:
            memcpy(&key, &data[offsets[i]], size)
        keys[i] = key & (((<uint64_t>1) << 8 * size) - 1)
    return True


def distinct_objects(list objects):
    """Numbers equal objects alike, as they first appear: (codes, values). NaN counts as None."""
    cdef Py_ssize_t i, slot
    cdef dict numbers = {}
    # A column mostly repeats a few objects, whose addresses spare us the dictionary.
    cdef PyObject *held[64]
    cdef int32_t[64] held_codes
    codes = np.empty(len(objects), np.int32)
    cdef int32_t[::1] out = codes
    memset(held, 0, sizeof(held))
    for i in range(len(objects)):
        item = objects[i]
        slot = <uint64_t><size_t><PyObject *>item * 0x9E3779B97F4A7C15ULL >> 58
        if held[slot] != <PyObject *>item:
            held[slot] = <PyObject *>item
            if isinstance(item, float) and item != item:
                item = None
            number = numbers.get(item)
            if number is None:
                number = numbers[item] = len(numbers)
            held_codes[slot] = number
        out[i] = held_codes[slot]
    return codes, list(numbers)


def count_levels(
    const uint64_t[:, ::1] planes,
    const int64_t[::1] first_plane,
    const int32_t[::1] n_levels,
    const uint64_t[::1] mask,
    int32_t n_subjects,
    int32_t[:, ::1] counts,  # out; zero on entry
):
    cdef const ts_packer *packer = packer_for(active_path())
    cdef Py_ssize_t j, code
    with nogil:
        for j in range(n_levels.shape[0]):
            packer.count(&planes[first_plane[j], 0], first_plane[j + 1] - first_plane[j],
                         n_levels[j], &mask[0], mask.shape[0], &counts[j, 0])
            counts[j, 0] = n_subjects
            for code in range(1, n_levels[j] + 1):
                counts[j, 0] -= counts[j, code]


def unpack(
    const uint64_t[:, ::1] planes,
    const int64_t[::1] first_plane,
    const int64_t[::1] columns,
    Py_ssize_t n_subjects,
):
    """The stored codes of `columns`, a row each."""
    cdef Py_ssize_t k, plane, group, n_groups = (n_subjects + 7) // 8
    cdef uint64_t eight
    codes = np.zeros((columns.shape[0], n_groups), np.uint64)
    cdef uint64_t[:, ::1] out = codes
    with nogil:
        for k in range(columns.shape[0]):
            for plane in range(first_plane[columns[k]], first_plane[columns[k] + 1]):
                for group in range(n_groups):
                    # Copy the byte eight times, keep bit i of copy i, and carry it to the top.
                    eight = (<const uint8_t *>&planes[plane, 0])[group] * 0x0101010101010101ULL
                    eight = (eight & 0x8040201008040201ULL) + 0x7F7F7F7F7F7F7F7FULL
                    out[k, group] |= (
                        (eight >> 7 & 0x0101010101010101ULL) << (plane - first_plane[columns[k]])
                    )
    return np.ascontiguousarray(codes.view(np.uint8)[:, :n_subjects])


cdef struct Run:  # subjects that are neighbours within one word, both before and after
    uint64_t mask
    int32_t source
    int32_t target


cdef Py_ssize_t _find_runs(const int64_t[::1] subjects, Run *runs) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    for i in range(subjects.shape[0]):
        if i % 64 and subjects[i] % 64 and subjects[i] == subjects[i - 1] + 1:
            runs[count - 1].mask = runs[count - 1].mask << 1 | 1
        else:
            runs[count].mask, runs[count].source, runs[count].target = 1, subjects[i], i
            count += 1
    return count


cdef void _gather(
    const uint64_t *source, const Run *runs, Py_ssize_t n_runs, uint64_t *target
) noexcept nogil:
    cdef Py_ssize_t r
    cdef uint64_t word = 0
    for r in range(n_runs):
        word = word if runs[r].target & 63 else 0
        word |= (
            (source[runs[r].source >> 6] >> (runs[r].source & 63) & runs[r].mask)
            << (runs[r].target & 63)
        )
        target[runs[r].target >> 6] = word


cdef void _recode(
    const uint64_t *source, int n_source, const uint8_t *table, int n_codes, Py_ssize_t n_words,
    uint64_t *members, uint64_t *target, int n_target,
) noexcept nogil:
    cdef Py_ssize_t w
    cdef int code, bit
    cdef uint64_t flip
    memset(target, 0, 8 * n_target * n_words)
    for code in range(1, min(n_codes, 1 << n_source)):
        if table[code] == 0:
            continue
        memset(members, 255, 8 * n_words)
        for bit in range(n_source):
            flip = <uint64_t>(code >> bit & 1) - 1
            for w in range(n_words):
                members[w] &= source[bit * n_words + w] ^ flip
        for bit in range(n_target):
            if table[code] >> bit & 1:
                for w in range(n_words):
                    target[bit * n_words + w] |= members[w]


def rearrange(
    const uint64_t[:, ::1] planes,
    const int64_t[::1] first_plane,
    const int64_t[::1] columns,
    const int64_t[::1] subjects,  # or None, for all
    const uint8_t[:, ::1] tables,  # old code to new code
    const int32_t[::1] table_of,  # for each of `columns`; -1 leaves its codes alone
    const int64_t[::1] new_first_plane,
    uint64_t[:, ::1] out,  # may overlay `planes`, if no factor moves towards the end
):
    cdef Py_ssize_t k, plane, first, n_runs = 0, n_words = out.shape[1]
    cdef int depth
    cdef bint in_place, all_subjects = subjects is None
    cdef uint64_t[:, ::1] held = np.empty((MAX_PLANES + 1, n_words), np.uint64)
    cdef uint64_t[::1] room = np.empty(1 if all_subjects else 2 * subjects.shape[0], np.uint64)
    cdef Run *runs = <Run *>&room[0]
    with nogil:
        if not all_subjects:
            n_runs = _find_runs(subjects, runs)
        for k in range(columns.shape[0]):
            first = first_plane[columns[k]]
            depth = first_plane[columns[k] + 1] - first
            in_place = &planes[first, 0] == &out[new_first_plane[k], 0]
            if in_place and all_subjects and table_of[k] < 0:
                continue
            for plane in range(depth):
                if all_subjects:
                    memcpy(&held[plane, 0], &planes[first + plane, 0], 8 * n_words)
                else:
                    _gather(&planes[first + plane, 0], runs, n_runs, &held[plane, 0])
            if table_of[k] < 0:
                memcpy(&out[new_first_plane[k], 0], &held[0, 0], 8 * depth * n_words)
            else:
                _recode(&held[0, 0], depth, &tables[table_of[k], 0], tables.shape[1], n_words,
                        &held[MAX_PLANES, 0], &out[new_first_plane[k], 0],
                        new_first_plane[k + 1] - new_first_plane[k])


def missing_among_cases(
    const uint64_t[:, ::1] planes,
    const int64_t[::1] first_plane,
    const int32_t[::1] strata,
    const uint8_t[::1] is_case,
):
    """For each factor, its missing calls in cases less those expected, and the variance of that.

    Both are under shuffles of the classes within strata. The time goes with the missing calls.
    """
    cdef Py_ssize_t n = strata.shape[0], p = first_plane.shape[0] - 1, n_words = planes.shape[1]
    cdef Py_ssize_t j, word, plane, i, k, n_touched
    cdef uint64_t gaps, last = ~<uint64_t>0 >> (-n & 63)
    cdef int32_t stratum
    cdef double excess, variance
    if is_case.shape[0] != n or n_words != (n + 63) // 64 or np.min(strata) < 0:
        raise ValueError("The strata and classes do not fit the planes.")
    sizes = np.bincount(strata).astype(np.float64)
    shares = np.bincount(strata, is_case) / np.maximum(sizes, 1)
    cdef const double[::1] size = sizes, spread = shares * (1 - shares) / np.maximum(sizes - 1, 1)
    cdef const double[::1] centred = np.asarray(is_case) - shares[strata]
    cdef int32_t[::1] count = np.zeros(len(sizes), np.int32)
    cdef int32_t[::1] touched = np.zeros(len(sizes) + 1, np.int32)
    moments = np.empty((2, p))
    cdef double[:, ::1] out = moments
    with nogil:
        for j in range(p):
            excess, variance, n_touched = 0, 0, 0
            for word in range(n_words):
                gaps = last if word == n_words - 1 else ~<uint64_t>0
                for plane in range(first_plane[j], first_plane[j + 1]):
                    gaps &= ~planes[plane, word]
                while gaps:
                    i = 64 * word + ts_lowest_bit(gaps)
                    gaps &= gaps - 1
                    stratum = touched[n_touched] = strata[i]
                    n_touched += count[stratum] == 0
                    count[stratum] += 1
                    excess += centred[i]
            for k in range(n_touched):
                stratum = touched[k]
                variance += count[stratum] * (size[stratum] - count[stratum]) * spread[stratum]
                count[stratum] = 0
            out[0, j], out[1, j] = excess, variance
    return moments


def count_missing(
    const uint64_t[:, ::1] planes, const int64_t[::1] first_plane, int64_t[::1] counts
):
    """Adds each subject's missing calls to `counts`."""
    cdef Py_ssize_t j, word, plane, n_words = planes.shape[1]
    cdef uint64_t gaps, last = ~<uint64_t>0 >> (-counts.shape[0] & 63)
    if n_words != (counts.shape[0] + 63) // 64:
        raise ValueError("The counts do not fit the planes.")
    with nogil:
        for j in range(first_plane.shape[0] - 1):
            for word in range(n_words):
                gaps = last if word == n_words - 1 else ~<uint64_t>0
                for plane in range(first_plane[j], first_plane[j + 1]):
                    gaps &= ~planes[plane, word]
                while gaps:
                    counts[64 * word + ts_lowest_bit(gaps)] += 1
                    gaps &= gaps - 1
