"""Statistics of two samples. Their rows, labels and influence values are x's and then y's."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tuplestat._core._progress import Progress
from tuplestat._core._threads import map_tasks
from tuplestat.ustat._data._ranking import Ranking
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators._all_tuples import MAX_EVALUATIONS
from tuplestat.ustat._estimators._estimator import Estimator, Replicator, Run
from tuplestat.ustat._estimators._sweeps import in_lanes
from tuplestat.ustat._estimators._terms import Window, matrix_is_quicker
from tuplestat.ustat._estimators._tiles import Tiles
from tuplestat.ustat._kernels._values import SortedPairs
from tuplestat.ustat._two_samples._differences import differences_up_to
from tuplestat.ustat._two_samples._samples import Samples

_MOST_BLOCKS = 5000  # of a user's kernel, whose sums between them are stored


class Across(Estimator):
    """The mean of a kernel over all pairs of a row of x and a row of y."""

    n: int
    m: int

    @property
    @abstractmethod
    def row_sums(self) -> Floats:
        """Each row's sum over the other sample."""

    @abstractmethod
    def block_sums(self, labels: Indices, count: int) -> Any:
        """From weights to each block's weighted sum over the other sample's rows."""

    def value(self) -> float:
        return float(self.row_sums[: self.n].sum()) / (self.n * self.m)

    def magnitude(self) -> float:
        return float(np.abs(self.row_sums).mean()) / max(self.n, self.m)

    def influence(self) -> Floats:
        return self.row_sums / np.repeat([self.m, self.n], [self.n, self.m])

    def over(self, labels: Indices, count: int) -> Replicator:
        block_sums = self.block_sums(labels, count)
        lengths = np.array(
            [np.bincount(x, minlength=count) for x in np.split(labels, [self.n])], float
        )

        def replicate(weights: Floats) -> tuple[Floats, Floats]:
            sums, sizes = block_sums(weights), lengths @ weights
            with np.errstate(divide="ignore", invalid="ignore"):
                sums /= sizes[0] * sizes[1]
                values = np.einsum("bw,bw->w", sums, weights) / 2
                sums -= lengths.T @ (values / sizes)
            return values, sums

        return replicate


class Share(Across):
    """The share of pairs with y - x above a limit, or at most that. Ties may count for a half."""

    def __init__(self, x: Ranking, y: Ranking, limit: float, *, above: bool) -> None:
        self.n, self.m = len(x.order), len(y.order)
        limits = (limit, np.nextafter(limit, -np.inf)) if above else (limit,)
        cuts = [differences_up_to(x.ascending, y.ascending, each) for each in limits]
        cuts = cuts[:1] if np.array_equal(cuts[0], cuts[-1]) else cuts
        rows_x, rows_y, factor = x.order, self.n + y.order, 1 / len(cuts)
        self._windows = []
        for cut in cuts:
            passed = np.cumsum(np.bincount(cut, minlength=self.m + 1))[: self.m]  # x's below each y
            none_x, none_y = np.zeros_like(cut), np.zeros_like(passed)
            of_x = (cut, none_x + self.m) if above else (none_x, cut)
            of_y = (none_y, passed) if above else (passed, none_y + self.n)
            self._windows += [
                Window(rows_y, rows_x, *of_x, factor),
                Window(rows_x, rows_y, *of_y, factor),
            ]

    @cached_property
    def row_sums(self) -> Floats:
        sums = np.zeros(self.n + self.m)
        for window in self._windows:
            window.add_row_sums(sums)
        return sums

    def magnitude(self) -> float:
        return 1.0

    def block_sums(self, labels: Indices, count: int) -> Any:
        if matrix_is_quicker(self.n + self.m, count):
            omega = np.zeros((count, count))
            for window in self._windows[::2]:
                window.add_matrix(labels, omega)
            return (omega + omega.T).__matmul__
        sweeps = [window.sweeper(labels) for window in self._windows]

        def sweep_all(weights: Floats, out: Floats) -> None:
            for sweep in sweeps:
                sweep(weights, out)

        return lambda weights: in_lanes(sweep_all, weights)


class Shifts(SortedPairs):
    """The differences y - x. Among the pooled rows, only x's have partners, and those are y's."""

    def __init__(self, x: Ranking, y: Ranking) -> None:
        self._rankings, self._n, self._m = (x, y), len(x.order), len(y.order)
        self._x, self._sign, self._factor = np.append(x.ascending, y.ascending), -1.0, 1.0
        self._first = np.repeat([self._n, self._n + self._m], [self._n, self._m])

    @property
    def size(self) -> int:
        return self._n * self._m

    def share_up_to(self, limit: float) -> Estimator:
        return Share(*self._rankings, limit, above=False)

    def _cuts(self, limit: float) -> tuple[Indices, int]:
        counts, cuts = (
            differences_up_to(self._x[: self._n], self._x[self._n :], limit),
            self._first.copy(),
        )
        cuts[: self._n] += counts
        return cuts, int(counts.sum())


class FunctionAcross(Across):
    """A user's kernel. Every pair is visited twice: to choose the blocks, and to sum over them."""

    def __init__(self, function: Any, samples: Samples, run: Run) -> None:
        self.n, self.m, self._run = samples.x.n, samples.y.n, run
        if self.n * self.m > MAX_EVALUATIONS:
            raise ValueError(
                f"The samples have {self.n * self.m:,} pairs, and the limit for your own kernel is "
                f"{MAX_EVALUATIONS:,}. Thin them."
            )
        self._tile = Tiles(function, 2, True, samples.pooled)  # as it is, with x's row first

    def _strips(self, reduce: Any, last: Indices) -> Iterator[tuple[Indices, Any]]:
        """Some rows of x at a time, with ``reduce`` of their values against all of y."""
        step = max(1, self._tile.size // self.m)

        def work(first: int) -> tuple[Indices, Any]:
            heads = np.arange(first, min(first + step, self.n))[:, None]
            values = self._tile(heads, last[None])
            if not np.isfinite(values.sum()):
                self._tile.require_finite(values, heads, last[None], True)
            return heads[:, 0], reduce(values)

        with Progress(self.n * self.m, "pairs", show=self._run.progress) as progress:
            for rows, reduced in map_tasks(work, range(0, self.n, step), self._run.workers):
                yield rows, reduced
                progress.advance(len(rows) * self.m)

    @cached_property
    def row_sums(self) -> Floats:
        sums, last = np.zeros(self.n + self.m), self.n + np.arange(self.m)
        for rows, (own, others) in self._strips(lambda x: (x.sum(axis=1), x.sum(axis=0)), last):
            sums[rows] = own
            sums[self.n :] += others
        return sums

    def block_sums(self, labels: Indices, count: int) -> Any:
        if count > _MOST_BLOCKS:
            raise ValueError(
                f"There are {count:,} blocks, and the limit for your own kernel is "
                f"{_MOST_BLOCKS:,}. Use longer blocks, or the automatic ones."
            )
        omega, last = np.zeros((count, count)), self.n + np.argsort(labels[self.n :], kind="stable")
        blocks, starts = np.unique(labels[last], return_index=True)
        for rows, sums in self._strips(lambda x: np.add.reduceat(x, starts, axis=1), last):
            np.add.at(omega, (labels[rows, None], blocks), sums)
        return (omega + omega.T).__matmul__


@dataclass
class Difference(Estimator):
    """y's statistic less x's."""

    x: Estimator
    y: Estimator
    n: int

    def __post_init__(self) -> None:
        self.most_blocks = min(self.x.most_blocks, self.y.most_blocks)

    def value(self) -> float:
        return self.y.value() - self.x.value()

    def magnitude(self) -> float:
        return max(self.x.magnitude(), self.y.magnitude())

    def influence(self) -> Floats:
        return np.append(-self.x.influence(), self.y.influence())

    def revisits_tuples(self, count: int) -> bool:
        return self.x.revisits_tuples(count) or self.y.revisits_tuples(count)

    def over(self, labels: Indices, count: int) -> Replicator:
        parts = []
        for sign, estimator, own in ((-1, self.x, labels[: self.n]), (1, self.y, labels[self.n :])):
            is_used = np.bincount(own, minlength=count) > 0
            replicator = estimator.over((np.cumsum(is_used) - 1)[own], int(is_used.sum()))
            parts.append((sign, is_used, replicator))

        def replicate(weights: Floats) -> tuple[Floats, Floats]:
            values, influence = np.zeros(weights.shape[1]), np.zeros(weights.shape)
            for sign, is_used, replicator in parts:
                own_values, own_influence = replicator(weights[is_used])
                values += sign * own_values
                influence[is_used] += sign * own_influence
            return values, influence

        return replicate
