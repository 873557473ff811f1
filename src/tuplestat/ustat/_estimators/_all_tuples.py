"""U-statistics of kernels about which nothing is known: every tuple is visited once."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NoReturn, TypeVar

import numpy as np

from tuplestat._core._errors import InputError, Remedy
from tuplestat._core._progress import Progress
from tuplestat._core._threads import map_tasks
from tuplestat.ustat._blocks._automatic import MOST_AUTO_BLOCKS
from tuplestat.ustat._blocks._rules import DEFAULT_BLOCKS
from tuplestat.ustat._data._types import Floats, Indices, Mask
from tuplestat.ustat._estimators._estimator import BlockSums, Run, UStatistic
from tuplestat.ustat._estimators._sweeps import in_lanes, tuple_sweep
from tuplestat.ustat._estimators._tiles import Tiles
from tuplestat.ustat.summation import _combinations, _reduce_tile, _scatter

MAX_EVALUATIONS = 2 * 10**10
MAX_BLOCK_TUPLES = 12_500_000  # stored; at degree 2, more blocks than 5,000 are streamed
_MOST_STREAMED_BLOCKS = 30_000
_AUTO_BLOCK_TUPLES = 2_000_000
_TASK_SIZE = 2**20
_TILE_WIDTH = 4000

Returned = TypeVar("Returned")


def _refuse_blocks(reason: str) -> NoReturn:
    raise InputError(
        "{reason}. Use longer blocks or {default}{sample}.",
        reason=reason,
        default=DEFAULT_BLOCKS,
        sample=Remedy(", or pass n_tuples= to sample", ""),
    )


def _increasing(heads: Indices, last: Indices) -> Mask:
    return last > heads.max(axis=1, initial=-1, keepdims=True)


class GeneralStatistic(UStatistic):
    def __init__(self, tile: Tiles, run: Run) -> None:
        self.tile, self.degree, self._run, self._n = tile, tile.degree, run, tile.series.n
        self._n_tuples = math.comb(self._n, self.degree)
        self._total: float | None = None
        self._magnitude = 0.0
        if self._n_tuples > MAX_EVALUATIONS or self._evaluations() > MAX_EVALUATIONS:
            raise InputError(
                "A kernel of degree {degree} on {n:,} rows has {tuples:,} tuples, and the limit is "
                "{limit:,} evaluations (one for each order of the arguments, unless it is "
                "symmetric). {remedy}.",
                degree=self.degree,
                n=self._n,
                tuples=self._n_tuples,
                limit=MAX_EVALUATIONS,
                remedy=Remedy(
                    "Pass n_tuples=10_000_000, say, to sample a statistic or its interval; "
                    "for a test, thin the series",
                    "Thin the series",
                ),
            )
        self.most_blocks = MOST_AUTO_BLOCKS
        while math.comb(self.most_blocks, self.degree) > _AUTO_BLOCK_TUPLES:
            self.most_blocks -= 1

    def _evaluations(self) -> int:
        return self._n_tuples * len(self.tile.orderings)

    def value(self) -> float:
        if self._total is None:
            self.tuple_sums(np.zeros(self._n, dtype=np.intp), 1)
        assert self._total is not None
        return self._total / self._n_tuples

    def magnitude(self) -> float:
        return max(abs(self.value()), self._magnitude)

    def influence(self) -> Floats:
        """Estimated against a panel of partners, which is all that choosing blocks needs."""
        means = []
        for heads, last, proper in self.tile.probes():
            values = np.where(proper, self.tile(heads, last), 0.0)
            self.tile.require_finite(values, heads, last, proper)
            means.append(values.sum(axis=0) / np.maximum(proper.sum(axis=0), 1))
        return self.degree * np.concatenate(means)

    def map_heads(self, task: Callable[[Indices], Returned]) -> Iterator[tuple[Indices, Returned]]:
        """Runs ``task`` on threads over batches of heads, which together start every tuple."""
        size = self.degree - 1
        n_heads = math.comb(self._n - 1, size)
        step = max(1, _TASK_SIZE // (self._n * len(self.tile.orderings)))

        def run(first: int) -> tuple[Indices, Returned]:
            heads = _combinations(first, min(step, n_heads - first), size)
            return heads, task(heads)

        with Progress(self._n_tuples, "tuples", show=self._run.progress) as progress:
            for heads, outcome in map_tasks(run, range(0, n_heads, step), self._run.workers):
                yield heads, outcome
                progress.advance(int((self._n - 1 - heads[:, -1]).sum()) if size else self._n)

    def tiles_of(self, heads: Indices) -> Iterator[tuple[slice, Indices]]:
        """Slices of ``heads``, each with a run of last members, that cover their tuples."""
        top = 0
        while top < len(heads):
            first = int(heads[top, -1]) + 1 if self.degree > 1 else 0
            width = math.ceil((self._n - first) / math.ceil((self._n - first) / _TILE_WIDTH))
            rows = slice(top, top + max(self.tile.size // width, 1))
            for left in range(first, self._n, width):
                yield rows, np.arange(left, min(left + width, self._n))[None]
            top = rows.stop

    def scan(self, heads: Indices) -> Iterator[tuple[Floats, Mask, Indices, Indices]]:
        """Each tile's values, which are on increasing tuples, its heads and last members."""
        for rows, last in self.tiles_of(heads):
            values, proper = self.tile(heads[rows], last), _increasing(heads[rows], last)
            self.tile.require_finite(values, heads[rows], last, proper)
            yield values, proper, heads[rows], last

    def _reduced(self, labels: Indices, count: int) -> Iterator[tuple[Indices, Floats]]:
        """Batches of heads, with their sums over the later rows of each block.

        Rows are numbered here in the order of their labels, which makes each block a run.
        """
        order = np.argsort(labels, kind="stable")
        labels = labels[order]
        starts = np.searchsorted(labels, np.arange(count + 1))

        def reduce(heads: Indices) -> Floats:
            reduced = np.zeros((len(heads), count))
            for rows, last in self.tiles_of(heads):
                members = order[heads[rows]], order[last]
                values = self.tile(*members)
                _reduce_tile(values, heads[rows], last[0, 0], labels, starts, reduced[rows])
                if not np.isfinite(reduced[rows]).all():
                    self.tile.require_finite(values, *members, _increasing(heads[rows], last))
                    raise ValueError("The sum of the kernel overflows. Rescale the kernel.")
            return reduced

        totals, size = [], 0.0
        for heads, reduced in self.map_heads(reduce):
            totals.append(reduced.sum())
            size += np.abs(reduced).sum()
            yield heads, reduced
        self._total, self._magnitude = math.fsum(totals), size / self._n_tuples

    def tuple_sums(self, labels: Indices, count: int) -> Floats:
        """The kernel summed over each increasing tuple of blocks, in colexicographic order."""
        if math.comb(count, self.degree) > MAX_BLOCK_TUPLES:
            _refuse_blocks(
                f"{count:,} blocks make {math.comb(count, self.degree):,} tuples at degree "
                f"{self.degree}, and the limit for this kernel is {MAX_BLOCK_TUPLES:,}"
            )
        sums, ascending = np.zeros(math.comb(count, self.degree)), np.sort(labels)
        offsets = np.array([math.comb(i, self.degree) for i in range(count)], dtype=np.intp)
        for heads, reduced in self._reduced(labels, count):
            _scatter(reduced, heads, ascending, offsets, sums)
        return sums

    def revisits_tuples(self, count: int) -> bool:
        return self.degree == 2 and math.comb(count, 2) > MAX_BLOCK_TUPLES

    def _streamed_sums(self, labels: Indices, weights: Floats) -> Floats:
        """omega @ weights, a strip of omega's upper triangle at a time."""
        sums, ascending = np.zeros(weights.shape), np.sort(labels)
        for heads, reduced in self._reduced(labels, len(weights)):
            blocks, firsts = np.unique(ascending[heads[:, 0]], return_index=True)
            strip, later = np.add.reduceat(reduced, firsts), slice(blocks[0], None)
            strip[np.arange(len(blocks)), blocks] = 0.0
            sums[blocks] += strip[:, later] @ weights[later]
            sums[later] += strip[:, later].T @ weights[blocks]
        return sums

    def pair_sums(self, labels: Indices, count: int) -> Floats:
        """Above degree 2, the other members run over all the other blocks, in every order."""
        if self.degree == 1:
            return super().pair_sums(labels, count)
        sums = self.tuple_sums(labels, count)
        lower = np.zeros((count, count))
        if self.degree == 2:
            lower[np.tri(count, k=-1, dtype=bool)] = sums
            return lower + lower.T
        for first in range(0, len(sums), _TASK_SIZE):
            part = sums[first : first + _TASK_SIZE]
            blocks = _combinations(first, len(part), self.degree)
            for j, k in _combinations(0, math.comb(self.degree, 2), 2):
                np.add.at(lower, (blocks[:, k], blocks[:, j]), part)
        return (lower + lower.T) * math.factorial(self.degree - 2)

    def block_sums(self, labels: Indices, count: int) -> BlockSums:
        if self.revisits_tuples(count):
            if count > _MOST_STREAMED_BLOCKS:
                _refuse_blocks(
                    f"There are {count:,} blocks, and the limit for this kernel is "
                    f"{_MOST_STREAMED_BLOCKS:,}"
                )
            return partial(self._streamed_sums, labels)
        if self.degree == 2:
            return self.pair_sums(labels, count).__matmul__
        packed = self.tuple_sums(labels, count) * math.factorial(self.degree - 1)
        if count < self.degree:
            raise ValueError(
                f"Too few blocks: there are {count}, and the kernel's degree is {self.degree}."
            )
        return partial(in_lanes, partial(tuple_sweep, packed, self.degree))
