"""Genotype calls as PLINK, VCF and htslib hold them."""

from libc.stdint cimport int16_t, uint8_t, uint64_t
from libc.string cimport memchr, memcpy

import numpy as np

cdef enum:
    MAX_PLOIDY = 4  # alleles of 16 bits in a key; a longer call is an OverflowError


cdef inline uint64_t _even_bits(uint64_t x) noexcept nogil:
    x &= 0x5555555555555555ULL
    x = (x | x >> 1) & 0x3333333333333333ULL
    x = (x | x >> 2) & 0x0F0F0F0F0F0F0F0FULL
    x = (x | x >> 4) & 0x00FF00FF00FF00FFULL
    x = (x | x >> 8) & 0x0000FFFF0000FFFFULL
    return (x | x >> 16) & 0xFFFFFFFFULL


def planes_from_bed(const uint8_t[:, ::1] rows, Py_ssize_t n_subjects, uint64_t[:, ::1] planes):
    """Fills two planes a row: code 1 for two copies of allele 1, 2 for one copy and 3 for none.

    A .bed call is two bits: 00 for two copies, 10 for one, 11 for none and 01 for missing.
    """
    cdef Py_ssize_t j, w, n_words = (n_subjects + 63) // 64
    cdef uint64_t last = 0xFFFFFFFFFFFFFFFFULL >> (-n_subjects & 63)
    cdef uint64_t[::1] row = np.zeros(2 * n_words, np.uint64)
    cdef uint64_t *low
    cdef uint64_t *high
    if (
        rows.shape[1] != (n_subjects + 3) // 4
        or planes.shape[0] != 2 * rows.shape[0]
        or planes.shape[1] != n_words
    ):
        raise ValueError("The rows and the planes differ in size.")
    with nogil:
        for j in range(rows.shape[0]):
            memcpy(&row[0], &rows[j, 0], rows.shape[1])
            low, high = &planes[2 * j, 0], &planes[2 * j + 1, 0]
            for w in range(n_words):
                high[w] = _even_bits(row[2 * w] >> 1) | _even_bits(row[2 * w + 1] >> 1) << 32
                low[w] = ~high[w] ^ (_even_bits(row[2 * w]) | _even_bits(row[2 * w + 1]) << 32)
            low[n_words - 1] &= last
            high[n_words - 1] &= last


def genotype_keys(const int16_t[:, :] calls):
    """A key a subject, with one more than each allele's number in 16 bits; 0 if any is missing.

    The last column of `calls` is the phase. -1 is a missing allele, and -2 ends a shorter call.
    """
    cdef Py_ssize_t i, k
    cdef uint64_t key
    if calls.shape[1] - 1 > MAX_PLOIDY:
        raise OverflowError
    keys = np.empty(calls.shape[0], np.uint64)
    cdef uint64_t[::1] out = keys
    for i in range(calls.shape[0]):
        key = 0
        for k in range(calls.shape[1] - 1):
            if calls[i, k] < 0:
                key = key if calls[i, k] == -2 else 0
                break
            key = key << 16 | <uint64_t>(calls[i, k] + 1)
        out[i] = key
    return keys


def text_genotype_keys(bytes calls, Py_ssize_t n_subjects):
    """`genotype_keys` for the sample columns of a VCF line whose first field is GT."""
    cdef const char *text = calls  # ends in a zero byte, which stops every scan below
    cdef const char *end = text + len(calls)
    cdef Py_ssize_t i
    cdef uint64_t key, allele
    cdef int ploidy
    cdef bint missing
    keys = np.empty(n_subjects, np.uint64)
    cdef uint64_t[::1] out = keys
    for i in range(n_subjects):
        if text > end:
            raise ValueError(f"it has calls for {i:,} of {n_subjects:,} samples")
        key, ploidy, missing = 0, 0, False
        text += text[0] == b"/" or text[0] == b"|"  # VCF 4.4 can phase the first allele
        while True:
            allele = 0
            if text[0] == b".":
                missing = True
                text += 1
            elif not b"0" <= text[0] <= b"9":
                raise ValueError(f"the call of sample {i + 1:,} is not a genotype")
            else:
                while b"0" <= text[0] <= b"9":
                    allele = min(10 * allele + text[0] - 48, 0xFFFE)
                    text += 1
            key, ploidy = key << 16 | allele + 1, ploidy + 1
            if text[0] != b"/" and text[0] != b"|":
                break
            text += 1
        if ploidy > MAX_PLOIDY:
            raise OverflowError
        if text[0] == b":":
            text = <const char *>memchr(text, 9, end - text)
            text = end if text == NULL else text
        if text != end and text[0] != b"\t":
            raise ValueError(f"the call of sample {i + 1:,} is not a genotype")
        out[i] = 0 if missing else key
        text += 1
    if text <= end:
        raise ValueError(f"it has calls for more than its {n_subjects:,} samples")
    return keys
