"""The distribution of a kernel's values over all tuples: its indicators and order statistics."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tuplestat._core._errors import InputError, Remedy
from tuplestat.ustat._data._order import partners_up_to
from tuplestat.ustat._data._ranking import Ranking
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators._all_tuples import GeneralStatistic
from tuplestat.ustat._estimators._estimator import Estimator, Run
from tuplestat.ustat._estimators._moments import Mean
from tuplestat.ustat._estimators._order_based import averages_up_to, distances_up_to
from tuplestat.ustat._estimators._sampled import sampled_values
from tuplestat.ustat._estimators._tiles import Tiles
from tuplestat.ustat._kernels._user import estimator_of, samples_tuples

MAX_STORED_VALUES = 50_000_000
_PROFILE_SAMPLE = 2**16
_MOST_SHARED_SUMS = 2**24


class Values(ABC):
    """Order statistics are numbered from 0."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of tuples."""

    @abstractmethod
    def share_up_to(self, limit: float) -> Estimator:
        """The U-statistic of 1{kernel <= limit}."""

    @abstractmethod
    def select(self, k: int) -> float:
        """Order statistic k."""

    @abstractmethod
    def profile(self, ranks: Indices) -> Floats:
        """Many order statistics, in ascending order. They may be slightly approximate."""

    def expect(self, limits: Sequence[float]) -> None:  # noqa: B027
        """Announces the limits that will be asked for, so that they can share their work."""


class _Stored(Values):
    @property
    @abstractmethod
    def ascending(self) -> Floats: ...

    @property
    def size(self) -> int:
        return len(self.ascending)

    def select(self, k: int) -> float:
        return float(self.ascending[k])

    def profile(self, ranks: Indices) -> Floats:
        return self.ascending[ranks]


class Observations(_Stored):
    """The kernel x, of degree 1."""

    def __init__(self, series: Series) -> None:
        self._series = series

    @property
    def ascending(self) -> Floats:
        return self._series.ranking(0).ascending

    def share_up_to(self, limit: float) -> Estimator:
        return Mean((self._series.rows <= limit).astype(float))


class SortedPairs(Values):
    """Distances or averages of pairs. They rise along each row s of x[t] + sign x[s], for t > s."""

    def __init__(self, ranking: Ranking, *, averages: bool) -> None:
        self._ranking, self._x, self._averages = ranking, ranking.ascending, averages
        self._sign, self._factor = (1.0, 0.5) if averages else (-1.0, 1.0)
        self._first = np.arange(1, len(self._x) + 1)

    @property
    def size(self) -> int:
        return math.comb(len(self._x), 2)

    def share_up_to(self, limit: float) -> Estimator:
        return (averages_up_to if self._averages else distances_up_to)(self._ranking, limit)

    def _cuts(self, limit: float) -> tuple[Indices, int]:
        """Where each row passes the limit, and how many pairs come before."""
        cuts = np.maximum(partners_up_to(self._x, self._sign, limit), self._first)
        return cuts, int((cuts - self._first).sum())

    def _between(self, low: Indices, high: Indices, most: int) -> Floats:
        """The sorted values between two sets of cuts, or a stratified sample of ``most``."""
        ends = np.cumsum(high - low)
        picks = np.arange(min(most, ends[-1]))
        if ends[-1] > most:
            spots = (picks + np.random.default_rng(0).random(most)) * (ends[-1] / most)
            picks = np.minimum(spots.astype(np.intp), ends[-1] - 1)
        rows = np.searchsorted(ends, picks, side="right")
        return np.sort(self._x[high[rows] - (ends[rows] - picks)] + self._sign * self._x[rows])

    def select(self, k: int) -> float:
        """Floyd and Rivest's selection: two pivots from a sample close in on the rank."""
        low, high = self._first, np.full(len(self._x), len(self._x))
        below, through = 0, self.size
        size = min(max(len(self._x) // 2, 2**10), 2**16)
        margin = math.isqrt(size)  # two standard errors of a sample's rank
        while through - below > size:
            sample = self._between(low, high, size)
            guess = (k - below) * size // (through - below)
            for pivot in sample.take([guess - margin, guess + margin], mode="clip"):
                cuts, count = self._cuts(pivot)
                if count <= k:
                    low, below = cuts, count
                    continue
                high, through = self._cuts(np.nextafter(pivot, -np.inf))
                if through <= k:
                    return float(self._factor * pivot)
                break
        return float(self._factor * self._between(low, high, size)[k - below])

    def profile(self, ranks: Indices) -> Floats:
        least, most = (self.select(int(k)) / self._factor for k in ranks[[0, -1]])
        values = np.full(len(ranks), least)
        if most > least:
            (low, below), (high, through) = (
                self._cuts(least),
                self._cuts(np.nextafter(most, -np.inf)),
            )
            values[ranks >= through] = most
            inside = (ranks >= below) & (ranks < through)
            if inside.any():
                sample = self._between(low, high, _PROFILE_SAMPLE)
                places = (ranks[inside] - below + 0.5) * (len(sample) / (through - below))
                values[inside] = sample[places.astype(np.intp)]
        return self._factor * values


class Evaluated(_Stored):
    """A general kernel."""

    def __init__(self, tile: Tiles, run: Run) -> None:
        self._tile, self._run = tile, run
        self._limits = np.empty(0)
        self._shared: tuple[Indices, Floats] | None = None
        self.cuts = np.zeros(tile.series.n, dtype=bool)  # rows that start a block at some point

    @cached_property
    def ascending(self) -> Floats:
        tile, run = self._tile, self._run
        size = min(math.comb(tile.series.n, tile.degree), run.n_tuples or math.inf)
        if size > MAX_STORED_VALUES:
            raise InputError(
                "A quantile of this kernel sorts {size:,} values, and the limit is {limit:,}. "
                "{remedy}.",
                size=size,
                limit=MAX_STORED_VALUES,
                remedy=Remedy("Pass n_tuples=10_000_000, say, to sample", "Thin the series"),
            )
        if samples_tuples(tile, run):
            batches = sampled_values(tile, run)
        else:
            whole = GeneralStatistic(tile, run)
            batches = whole.map_heads(
                lambda heads: np.concatenate([v[proper] for v, proper, _, _ in whole.scan(heads)])
            )
        ascending, filled = np.empty(int(size)), 0
        for _, values in batches:
            ascending[filled : filled + len(values)] = values
            filled += len(values)
        ascending.sort()
        return ascending

    def expect(self, limits: Sequence[float]) -> None:
        if not np.array_equal(self._limits, limits):
            self._limits, self._shared = np.array(limits), None

    def share_up_to(self, limit: float) -> Estimator:
        # Adding 0 * values keeps a NaN in sight.
        tile = self._tile.then(lambda values: (values <= limit) + 0 * values)
        if tile.degree != 2 or samples_tuples(tile, self._run) or limit not in self._limits:
            return estimator_of(tile, self._run)
        return _GridShare(tile, self._run, self, limit)

    def pair_counts(self, limit: float, labels: Indices, count: int) -> Floats | None:
        """Pairs up to the limit by their blocks, from one pass that serves the whole grid."""
        limits = np.unique(self._limits)
        # Points with blocks of their own are counted on the pieces that all their cuts leave.
        pieces, starts = np.cumsum(self.cuts), None
        if self.cuts.any() and (len(limits) + 1) * (pieces[-1] + 1) ** 2 <= _MOST_SHARED_SUMS:
            firsts = np.flatnonzero(np.diff(labels, prepend=-1))
            if (np.diff(labels) >= 0).all() and self.cuts[firsts[1:]].all():
                labels, count, starts = pieces, int(pieces[-1]) + 1, pieces[firsts]
        shape = (len(limits) + 1, count, count)
        if math.prod(shape) > _MOST_SHARED_SUMS:
            return None
        if self._shared is None or not np.array_equal(self._shared[0], labels):
            whole = GeneralStatistic(self._tile, self._run)

            def cells(heads: Indices) -> Indices:
                found = []
                for values, proper, part, last in whole.scan(heads):
                    bins = np.searchsorted(limits, values)
                    found.append(((bins * count + labels[part]) * count + labels[last])[proper])
                return np.concatenate(found)

            counts = np.zeros(math.prod(shape))
            for _, found in whole.map_heads(cells):
                np.add.at(counts, found, 1.0)
            self._shared = labels, counts.reshape(shape).cumsum(axis=0)
        pairs: Floats = self._shared[1][np.searchsorted(limits, limit)]
        if starts is None:
            return pairs
        return np.add.reduceat(np.add.reduceat(pairs, starts), starts, axis=1)


class _GridShare(GeneralStatistic):
    def __init__(self, tile: Tiles, run: Run, values: Evaluated, limit: float) -> None:
        super().__init__(tile, run)
        self._values, self._limit = values, limit

    def expect(self, labels: Indices) -> None:
        self._values.cuts[1:] |= np.diff(labels) > 0

    def tuple_sums(self, labels: Indices, count: int) -> Floats:
        counts = self._values.pair_counts(self._limit, labels, count)
        if counts is None:
            return super().tuple_sums(labels, count)
        self._total = float(counts.sum())
        return (counts + counts.T)[np.tri(count, k=-1, dtype=bool)]
