"""Kernels of degree 2 as sums of three kinds of term, none of which costs n^2.

A term is a function g(s, t) of two rows, not necessarily symmetric, and defined for s = t too.
With few blocks, the terms fill the matrix omega once, and replicates are one BLAS product. With
many, each term sweeps the data with replicates in the vector lanes, and omega is never formed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from tuplestat.ustat._data._order import inversions, stable_order
from tuplestat.ustat._data._ranking import Ranking
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators._estimator import BlockSums, UStatistic
from tuplestat.ustat._estimators._ratio import add_low_rank
from tuplestat.ustat._estimators._sweeps import (
    BlockedWindow,
    in_lanes,
    inversion_matrix,
    inversion_sweep,
)

Sweep = Callable[[Floats, Floats], None]  # (weights, out), each with a row of lanes a block


def matrix_is_quicker(n: int, count: int) -> bool:
    """A replicate costs count^2 by the matrix, and some dozens of times n by a sweep."""
    return count <= 256 or (count <= 2048 and count**2 <= 32 * n)


class Term(Protocol):
    def add_row_sums(self, out: Floats) -> None:
        """Adds the sum of g(s, t) over all t to out[s]."""

    def own_block_sums(self, labels: Indices, count: int) -> Floats:
        """The sum of g over the pairs within each block."""

    def add_matrix(self, labels: Indices, out: Floats) -> None:
        """Adds the sum of g over block i x block j to out[i, j]."""

    def sweeper(self, labels: Indices) -> Sweep:
        """Adds that matrix times the weights to out."""


@dataclass(frozen=True)
class Product:
    """g(s, t) = left[s] right[t]. Its block sums have rank one, so it needs no sweep."""

    left: Floats | float
    right: Floats | float = 1.0


@dataclass(frozen=True)
class Window:
    """g(queries[q], sources[t]) = factor[q] value[t] for low[q] <= t < high[q], and otherwise 0."""

    sources: Indices
    queries: Indices
    low: Indices
    high: Indices
    factor: Floats | float = 1.0
    value: Floats | float = 1.0

    def _blocked(self, labels: Indices) -> BlockedWindow:
        blocks = labels[self.sources]
        query_blocks = blocks if self.queries is self.sources else labels[self.queries]
        return BlockedWindow(blocks, query_blocks, self.low, self.high, self.value, self.factor)

    def add_row_sums(self, out: Floats) -> None:
        if isinstance(self.value, np.ndarray):
            running = np.concatenate([[0.0], np.cumsum(self.value)])
            sums = running[self.high] - running[self.low]
        else:
            sums = (self.high - self.low) * self.value
        out[self.queries] += self.factor * sums

    def own_block_sums(self, labels: Indices, count: int) -> Floats:
        return _by_block(self._blocked(labels).own_block_sums(count), labels[self.queries], count)

    def add_matrix(self, labels: Indices, out: Floats) -> None:
        self._blocked(labels).add_matrix(out)

    def sweeper(self, labels: Indices) -> Sweep:
        return self._blocked(labels).sweep


@dataclass(frozen=True)
class Ties:
    """g(s, t) = factor for equal values. A row that is tied with no other is left out."""

    ranking: Ranking
    factor: float

    def _window(self) -> Window:
        """Made at need, since it is three times the size of a column."""
        sizes = self.ranking.sizes
        rows = self.ranking.order[np.repeat(sizes > 1, sizes)]
        sizes = sizes[sizes > 1]
        ends = np.cumsum(sizes)
        low, high = np.repeat(ends - sizes, sizes), np.repeat(ends, sizes)
        return Window(rows, rows, low, high, self.factor)

    def add_row_sums(self, out: Floats) -> None:
        sizes = self.ranking.sizes
        out += self.ranking.by_row(self.factor * np.where(sizes > 1, sizes, 0.0))

    def own_block_sums(self, labels: Indices, count: int) -> Floats:
        return self._window().own_block_sums(labels, count)

    def add_matrix(self, labels: Indices, out: Floats) -> None:
        self._window().add_matrix(labels, out)

    def sweeper(self, labels: Indices) -> Sweep:
        return self._window().sweeper(labels)


def ties(ranking: Ranking, factor: float) -> tuple[list[Product], list[Ties]]:
    if not ranking.has_ties:
        return [], []
    if (is_tied := ranking.sizes > 1).sum() == 1:  # as at the atom of a continuous chain
        members = ranking.by_row(is_tied.astype(float))
        return [Product(factor * members, members)], []
    return [], [Ties(ranking, factor)]


@dataclass(frozen=True)
class Inversions:
    """g(rows[s], rows[t]) = factor where s and t are an inverted pair of the permutation `rank`."""

    rows: Indices
    rank: Indices
    factor: float

    def add_row_sums(self, out: Floats) -> None:
        counts = inversions(self.rank)
        counts *= self.factor
        np.add.at(out, self.rows, counts)

    def own_block_sums(self, labels: Indices, count: int) -> Floats:
        # Sorting both orders by block first leaves no inversion between two blocks.
        blocks = labels[self.rows]
        by_block = stable_order(blocks.astype(float))[0]
        keys = blocks[by_block] * float(len(labels)) + self.rank[by_block]
        counts = inversions(invert(stable_order(keys)[0]))
        return self.factor * _by_block(counts, blocks[by_block], count)

    def add_matrix(self, labels: Indices, out: Floats) -> None:
        out += self.factor * inversion_matrix(self.rank, labels[self.rows], len(out))

    def sweeper(self, labels: Indices) -> Sweep:
        # Rows in no inversion add nothing. They are many where both columns often take their least.
        is_inverted = inversions(self.rank) > 0
        if not is_inverted.any():
            return lambda weights, out: None
        rank = (np.cumsum(is_inverted[invert(self.rank)]) - 1)[self.rank[is_inverted]]
        blocks = labels[self.rows[is_inverted]]
        return partial(inversion_sweep, rank, blocks, blocks[invert(rank)], self.factor)


def invert(permutation: Indices) -> Indices:
    inverse = np.empty_like(permutation)
    inverse[permutation] = np.arange(len(permutation))
    return inverse


def _by_block(values: Floats | float, labels: Indices, count: int) -> Floats:
    if isinstance(values, np.ndarray):
        return np.bincount(labels, values, count).astype(float, copy=False)
    return values * np.bincount(labels, minlength=count).astype(float)


@dataclass(frozen=True, eq=False)
class PairStatistic(UStatistic):
    """A symmetric kernel of degree 2 that is the sum of its products and its terms."""

    n: int
    products: Sequence[Product]
    terms: Sequence[Term] = ()
    diagonal: Floats | float = 0.0  # what they add up to at s = t
    scale: float = 1.0
    degree = 2

    @cached_property
    def row_sums(self) -> Floats:
        """Each row's sum over the other rows."""
        sums = np.zeros(self.n)
        for product in self.products:
            right = product.right
            sums += product.left * (
                right.sum() if isinstance(right, np.ndarray) else right * self.n
            )
        for term in self.terms:
            term.add_row_sums(sums)
        sums -= self.diagonal
        return sums

    def value(self) -> float:
        return float(self.row_sums.sum()) / (self.n * (self.n - 1))

    def magnitude(self) -> float:
        return self.scale

    def influence(self) -> Floats:
        return self.row_sums * (2 / (self.n - 1))

    def _factors(self, labels: Indices, count: int) -> tuple[Floats, Floats]:
        """The products' block sums are left.T @ right."""
        left = [_by_block(product.left, labels, count) for product in self.products]
        right = [_by_block(product.right, labels, count) for product in self.products]
        return np.reshape(left, (-1, count)), np.reshape(right, (-1, count))

    def pair_sums(self, labels: Indices, count: int) -> Floats:
        left, right = self._factors(labels, count)
        omega = np.ascontiguousarray(left.T @ right)
        for term in self.terms:
            term.add_matrix(labels, omega)
        np.fill_diagonal(omega, 0.0)
        return omega

    def block_sums(self, labels: Indices, count: int) -> BlockSums:
        if self.terms and matrix_is_quicker(self.n, count):
            return self.pair_sums(labels, count).__matmul__
        left, right = self._factors(labels, count)
        own = (left * right).sum(axis=0)
        own += sum(term.own_block_sums(labels, count) for term in self.terms)
        sweeps = [term.sweeper(labels) for term in self.terms]

        def sweep_all(weights: Floats, out: Floats) -> None:
            for sweep in sweeps:
                sweep(weights, out)

        def block_sums(weights: Floats) -> Floats:
            sums = in_lanes(sweep_all, weights) if sweeps else np.zeros(weights.shape)
            add_low_rank(sums, left, right @ weights, own, weights)
            return sums

        return block_sums
