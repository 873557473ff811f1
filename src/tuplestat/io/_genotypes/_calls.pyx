"""Genotype calls as PLINK, VCF and htslib hold them."""

from libc.math cimport NAN
from libc.stdint cimport int8_t, int16_t, uint8_t, uint64_t
from libc.string cimport memchr, memcpy

import numpy as np

cdef enum:
    MAX_PLOIDY = 4  # alleles of 16 bits in a key; a longer call is an OverflowError
    COPY = 16384  # PLINK 2 rounds a dosage to a multiple of 1 / COPY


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


def genotype_keys(const int16_t[:, :] calls, uint8_t[::1] ploidies):
    """A key a subject, with one more than each allele's number in 16 bits; 0 if any is missing.

    The last column of `calls` is the phase. -1 is a missing allele, and -2 ends a shorter call.
    `ploidies` receives the length of each call.
    """
    cdef Py_ssize_t i, k
    cdef uint64_t key
    cdef bint missing
    if calls.shape[1] - 1 > MAX_PLOIDY:
        raise OverflowError
    if calls.shape[0] != ploidies.shape[0]:
        raise ValueError("its number of calls is not that of the samples")
    keys = np.empty(calls.shape[0], np.uint64)
    cdef uint64_t[::1] out = keys
    for i in range(calls.shape[0]):
        key, k, missing = 0, 0, False
        while k < calls.shape[1] - 1 and calls[i, k] != -2:
            missing |= calls[i, k] < 0
            key = key << 16 | <uint64_t>(calls[i, k] + 1)
            k += 1
        out[i], ploidies[i] = 0 if missing else key, k
    return keys


def text_genotype_keys(bytes calls, uint8_t[::1] ploidies):
    """`genotype_keys` for the sample columns of a VCF line whose first field is GT."""
    cdef const char *text = calls  # ends in a zero byte, which stops every scan below
    cdef const char *end = text + len(calls)
    cdef Py_ssize_t i, n_subjects = ploidies.shape[0]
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
        out[i], ploidies[i] = 0 if missing else key, ploidy
        text += 1
    if text <= end:
        raise ValueError(f"it has calls for more than its {n_subjects:,} samples")
    return keys


cdef extern from "Python.h":
    double PyOS_string_to_double(const char *text, char **end, void *overflow) except? -1


cdef inline const char *_read_number(const char *text, float *number) except NULL:
    """Plain decimals are read here, and the rest by Python. A lone dot is NaN."""
    cdef const char *start = text
    cdef char *end
    cdef uint64_t digits = 0, scale = 1
    while b"0" <= text[0] <= b"9":
        digits = 10 * digits + text[0] - 48
        text += 1
    if text[0] == b".":
        text += 1
        while b"0" <= text[0] <= b"9":
            digits, scale = 10 * digits + text[0] - 48, 10 * scale
            text += 1
    if text[0] > b":" or text[0] == b"-" or text - start > 15:
        number[0] = PyOS_string_to_double(start, &end, NULL)
        return end
    if text == start or (text == start + 1 and start[0] == b"."):
        number[0] = NAN
    else:
        number[0] = <double>digits / <double>scale
    return text


def text_numbers(bytes calls, Py_ssize_t n_subjects, int field, Py_ssize_t width):
    """The first `width` numbers of one field of each sample of a VCF line; NaN where it has none."""
    cdef const char *text = calls
    cdef const char *end = text + len(calls)
    cdef Py_ssize_t i, k
    cdef int passed
    cdef float number
    numbers = np.full((n_subjects, width), np.nan, np.float32)
    cdef float[:, ::1] out = numbers
    for i in range(n_subjects):
        if text > end:
            raise ValueError(f"it has calls for {i:,} of {n_subjects:,} samples")
        passed = k = 0
        while passed < field and text[0] > b"\t":
            passed += text[0] == b":"
            text += 1
        while passed == field:
            try:
                text = _read_number(text, &number)
            except ValueError:
                raise ValueError(f"the dosage of sample {i + 1:,} is not a number") from None
            if k < width:
                out[i, k] = number
            k += 1
            if text[0] == b":" or text[0] == b"\t" or text == end:
                break
            if text[0] != b",":
                raise ValueError(f"the dosage of sample {i + 1:,} is not a number")
            text += 1
        while text < end and text[0] != b"\t":
            text += 1
        text += 1
    if text <= end:
        raise ValueError(f"it has calls for more than its {n_subjects:,} samples")
    return numbers


cdef inline int _limit(double threshold) noexcept nogil:
    return <int>(threshold * COPY + 1e-6)


def call_dosages(
    const float[:, ::1] dosages, const uint8_t[::1] ploidies, double threshold, uint64_t[::1] keys
):
    """Replaces the key of each subject who has dosages: a column for each allele but the first.

    As in PLINK 2, the call is the nearest genotype, or missing if half the sum of the alleles'
    distances to it exceeds `threshold`. A haploid call's distances count twice.
    """
    cdef Py_ssize_t i, k, n_others = dosages.shape[1]
    cdef int limit = _limit(threshold), ploidy, unit, rest, dosage, copies, distance, n_called
    cdef float value
    cdef uint64_t[6] diploid_keys = [0x10001, 0, 0x10002, 0, 0x20002, 0]
    cdef uint64_t key
    if not keys.shape[0] == ploidies.shape[0] == dosages.shape[0] or n_others == 0:
        raise ValueError("its number of dosages is not that of the samples")
    for i in range(keys.shape[0]):
        ploidy = ploidies[i]
        if dosages[i, 0] != dosages[i, 0] or ploidy == 0:
            continue
        if ploidy > MAX_PLOIDY:
            raise OverflowError
        if ploidy == 1 and keys[i] == 0 and dosages[i, 0] > 1.01:  # GT is a lone dot
            ploidy = 2
        if ploidy == 2 and n_others == 1 and 0 <= dosages[i, 0] <= 2:
            dosage = <int>(dosages[i, 0] * COPY + 0.5)
            copies = (dosage + COPY // 2) >> 14
            # A table, since branches on genotypes cannot be predicted.
            distance = dosage - copies * COPY + limit
            keys[i] = diploid_keys[2 * copies + (<unsigned>distance > <unsigned>(2 * limit))]
            continue
        unit = 2 * COPY if ploidy == 1 else COPY
        rest, key, distance, n_called = ploidy * unit, 0, 0, 0
        for k in range(n_others, -1, -1):
            if k:
                value = dosages[i, k - 1]
                if value < -0.01 or value > ploidy + 0.01:
                    raise ValueError(
                        f"sample {i + 1:,} has the dosage {value:g}, but {ploidy} of each chromosome"
                    )
                dosage = <int>(value * unit + 0.5) if value > 0 else 0
            else:
                dosage = max(rest, 0)
            rest -= dosage
            copies = (dosage + unit // 2 - (k == 0)) // unit
            distance += abs(dosage - copies * unit)
            n_called += copies
            for _ in range(copies):
                key = key << 16 | <uint64_t>(k + 1)
        keys[i] = key if n_called == ploidy and distance <= 2 * limit else 0


def round_dosages(const float[:, ::1] dosages, double threshold):
    """`call_dosages` for a row of diploid dosages a variant: counts of the allele, or -9."""
    cdef Py_ssize_t j, i
    cdef int limit = _limit(threshold), dosage, copies
    calls = np.empty((dosages.shape[0], dosages.shape[1]), np.int8)
    cdef int8_t[:, ::1] out = calls
    cdef const float *source
    cdef int8_t *target
    cdef Py_ssize_t n = dosages.shape[1]
    with nogil:
        for j in range(dosages.shape[0]):
            source, target = &dosages[j, 0], &out[j, 0]
            for i in range(n):
                dosage = <int>(source[i] * COPY)
                copies = (dosage + COPY // 2) >> 14
                dosage -= copies * COPY
                target[i] = copies if (-limit <= dosage) & (dosage <= limit) else -9
    return calls


def dosage_quality(const float[:, ::1] dosages, const uint8_t[::1] ploidies):
    """MaCH's r2: the dosages' variance, over that of known genotypes with the same frequencies.

    It is 1 if all dosages are whole numbers, or there are none. NaN and -9 are missing.
    """
    cdef Py_ssize_t i, k
    cdef double x, total, squares, products, copies = 0, copies_squared, share
    cdef double observed = 0, expected = 0
    cdef bint whole = True
    if dosages.shape[0] != ploidies.shape[0]:
        raise ValueError("its number of dosages is not that of the samples")
    for k in range(dosages.shape[1]):
        total = squares = products = copies = copies_squared = 0
        for i in range(dosages.shape[0]):
            x = dosages[i, k]
            if 0 <= x <= 255:
                whole &= x == <int>x
                total, squares, products = total + x, squares + x * x, products + x * ploidies[i]
                copies += ploidies[i]
                copies_squared += ploidies[i] * ploidies[i]
        if copies:
            share = total / copies
            observed += squares - 2 * share * products + share * share * copies_squared
            expected += copies * share * (1 - share)
    return 1.0 if whole or expected <= 0 else observed / expected
