"""Kernels on tiles of SNPs. csrc/relationship.h describes the layout."""

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint8_t

import numpy as np

from tuplestat._core._cpu import active_path

cdef extern from "relationship.h" nogil:
    enum: TS_TILE_SNPS, TS_BLOCK_WIDTH, TS_TABLE_ROWS
    ctypedef struct ts_relationship:
        void (*multiply)(
            const uint8_t *, ptrdiff_t, const double *, const double *, double *, double *
        ) noexcept nogil
        void (*add_terms)(
            const uint8_t *, ptrdiff_t, const double *, double *, double *
        ) noexcept nogil
    const ts_relationship *relationship_for(int path)

TILE_SNPS = TS_TILE_SNPS
BLOCK_WIDTH = TS_BLOCK_WIDTH


def zero_block(Py_ssize_t n_rows):
    """Each row is one cache line."""
    room = np.zeros((n_rows + 1) * TS_BLOCK_WIDTH)
    cdef double[::1] view = room
    cdef Py_ssize_t start = (64 - <size_t>&view[0] % 64) // 8
    return room[start:start + n_rows * TS_BLOCK_WIDTH].reshape(n_rows, TS_BLOCK_WIDTH)


def fill(
    const uint8_t[:, ::1] codes,  # a row a SNP
    const uint8_t[:, ::1] calls,  # for each SNP, the two bits of each stored code
    uint8_t[:, :, ::1] tiles,  # out; zero on entry
):
    cdef Py_ssize_t j, i, n_subjects = codes.shape[1]
    cdef const uint8_t *source
    cdef uint8_t *target
    cdef uint8_t[256] shifted
    with nogil:
        for j in range(codes.shape[0]):
            for i in range(calls.shape[1]):
                shifted[i] = calls[j, i] << 2 * (j % 4)
            source, target = &codes[j, 0], &tiles[j // TS_TILE_SNPS, 0, j % TS_TILE_SNPS // 4]
            for i in range(n_subjects):
                target[4 * i] |= shifted[source[i]]


def multiply(
    const uint8_t[:, :, ::1] tiles, const double[:, :, ::1] values, const double[:, ::1] block
):
    """Z Z' block, where values[tile, SNP, call] is the entry of Z."""
    cdef const ts_relationship *kernels = relationship_for(active_path())
    cdef Py_ssize_t t, n_subjects = tiles.shape[1]
    product = zero_block(n_subjects)
    cdef double[:, ::1] out = product, tables = zero_block(TS_TABLE_ROWS)
    with nogil:
        for t in range(tiles.shape[0]):
            kernels.multiply(&tiles[t, 0, 0], n_subjects, &values[t, 0, 0], &block[0, 0],
                             &out[0, 0], &tables[0, 0])
    return product


def add_terms(const uint8_t[:, :, ::1] tiles, const double[:, :, :, ::1] terms):
    """For each subject, the sum over SNPs of the row terms[tile, SNP, call]."""
    cdef const ts_relationship *kernels = relationship_for(active_path())
    cdef Py_ssize_t t, n_subjects = tiles.shape[1]
    totals = zero_block(n_subjects)
    cdef double[:, ::1] out = totals, tables = zero_block(TS_TABLE_ROWS)
    with nogil:
        for t in range(tiles.shape[0]):
            kernels.add_terms(&tiles[t, 0, 0], n_subjects, &terms[t, 0, 0, 0], &out[0, 0],
                              &tables[0, 0])
    return totals
