"""Arithmetic on block sums: symmetric arrays with one axis for each member of a tuple.

An entry is the kernel summed over the rows of those blocks. It is 0 where a block is repeated.
"""

from __future__ import annotations

import math
from functools import reduce
from itertools import combinations

import numpy as np

from tuplestat.ustat._data._memory import autocovariances, memory, standardised
from tuplestat.ustat._data._types import Floats, Indices

_COMPONENTS = 4
_MOST_MULTIPLIED = 256  # blocks that a matrix product merges sooner than sums do
_LEAST_COMPONENT = 0.1  # relative to the largest


def without_repeats(sums: Floats) -> Floats:
    """Zeroes, in place, the entries that repeat a block."""
    if sums.ndim == 2:
        np.fill_diagonal(sums, 0.0)
        return sums
    diagonal = np.arange(len(sums))
    for axes in combinations(range(sums.ndim), 2):
        np.moveaxis(sums, axes, (0, 1))[diagonal, diagonal] = 0.0
    return sums


def tuple_counts(lengths: Floats | Indices, order: int) -> Floats:
    """The block sums of the kernel that is always 1."""
    return without_repeats(reduce(np.multiply.outer, [lengths.astype(float)] * order))


def count_tuples(lengths: Floats | Indices, order: int) -> float:
    """How many ordered tuples of rows lie in distinct blocks."""
    ending_at = lengths.astype(float)
    for _ in range(order - 1):
        ending_at = lengths * (np.cumsum(ending_at) - ending_at)
    return math.factorial(order) * float(ending_at.sum())


def main_effects(sums: Floats, counts: Floats) -> tuple[float, Floats]:
    """The mean of the kernel, and what a member from each block adds to it."""
    count, mean = len(sums), float(sums.sum() / counts.sum())
    by_block = sums.reshape(count, -1).sum(axis=1) / counts.reshape(count, -1).sum(axis=1)
    return mean, (by_block - mean) * (count - 1) / (count - sums.ndim)


def spread_over_tuples(effects: Floats, counts: Floats) -> Floats:
    """The block sums of the kernel that adds up the effects of its members."""
    return counts * reduce(np.add.outer, [effects] * counts.ndim)


def merged(sums: Floats, block_of: Indices) -> Floats:
    """The sums over larger blocks. ``block_of`` rises, apart from a -1 for each block left out."""
    if sums.ndim == 2 and len(sums) <= _MOST_MULTIPLIED:
        members = (block_of == np.arange(block_of.max() + 1)[:, None]).astype(float)
        return without_repeats(members @ sums @ members.T)
    kept = np.flatnonzero(block_of >= 0)
    starts = np.flatnonzero(np.diff(block_of[kept], prepend=-1))
    for _ in range(sums.ndim):
        sums = np.moveaxis(np.add.reduceat(sums[kept], starts), 0, -1)
    return without_repeats(np.ascontiguousarray(sums))


def _centred_columns(sums: Floats, lengths: Indices) -> Floats:
    columns = sums.reshape(len(sums), -1)
    counts = tuple_counts(lengths, sums.ndim).reshape(columns.shape)
    counts *= columns.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    centred = np.subtract(columns, counts, out=counts)
    centred *= 1 / (max(centred.max(), -centred.min()) or 1.0)  # powers must not overflow or vanish
    return centred


def memory_of(sums: Floats, lengths: Indices) -> float:
    """The memory of the kernel along its first member, in blocks.

    Each column is a series, and their autocovariances are pooled. Unlike the lag traces of the
    kernel itself, this needs no diagonal, and serves kernels that are not positive definite.
    """
    centred, count = _centred_columns(sums, lengths).astype(np.float32), len(sums)
    # Rows one entry longer shift each diagonal of the upper triangle into a column.
    padded = np.zeros(count * (2 * count + 1), np.float32)
    padded[: 2 * count**2].reshape(count, -1)[:, :count] = gram = centred @ centred.T
    dimension = float(np.trace(gram) ** 2 / (np.vdot(gram, gram) or 1.0))
    return memory(padded.reshape(count, -1)[:, :count].sum(axis=0).astype(float), dimension)


def longest_memory_of(sums: Floats, lengths: Indices) -> float:
    """The pooled memory, or that of a leading component of the kernel if it is longer.

    A component with no memory can hide a persistent one, as returns hide their volatility.
    """
    centred = _centred_columns(sums, lengths)
    # One round of subspace iteration finds the leading components well enough.
    start = np.random.default_rng(0).standard_normal((centred.shape[1], _COMPONENTS + 2))
    basis = np.linalg.qr(centred @ (centred.T @ (centred @ start))).Q
    rotation, sizes, _ = np.linalg.svd(basis.T @ centred, full_matrices=False)
    leading = (basis @ rotation).T[sizes > _LEAST_COMPONENT * sizes[0]][:_COMPONENTS]
    return max([memory_of(sums, lengths), *(memory(autocovariances(each)) for each in leading)])


def skewness_of(sums: Floats, lengths: Indices) -> float:
    """Of the units' shares of the kernel's total."""
    shares = sums.reshape(len(sums), -1).sum(axis=1)
    z = standardised(shares - lengths * (shares.sum() / lengths.sum()))
    return float(np.mean(z**3) / (np.mean(z**2) ** 1.5 or 1.0))


def multiplied(sums: Floats, multipliers: Floats) -> Floats:
    """For each row e of ``multipliers``, the total of e_i e_j ... sums[i, j, ...]."""
    size, count = multipliers.shape
    partial = multipliers @ sums.reshape(count, -1)
    if sums.ndim == 2:
        return np.einsum("bi,bi->b", multipliers, partial)
    for _ in range(sums.ndim - 1):
        partial = np.einsum("bi,bij->bj", multipliers, partial.reshape(size, count, -1))
    return partial[:, 0]
