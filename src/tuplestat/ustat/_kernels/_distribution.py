"""Kernels for the distribution function and the quantiles of another kernel."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tuplestat._core._errors import InputError, Remedy
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators._estimator import Estimator, Replicator, Run, require_rows
from tuplestat.ustat._kernels._builtin import BUILTIN, POSITIVE, SHARE, BuiltinKernel
from tuplestat.ustat._kernels._kernel import Kernel
from tuplestat.ustat._kernels._user import FunctionKernel
from tuplestat.ustat._kernels._values import Evaluated, Observations, SortedPairs, Values

_QN_FACTOR = 2.219144465985076  # 1 / (sqrt(2) times the normal quantile at 5/8)
_REACH, _KNOTS = 12, 769  # the link spans this many standard errors each way
_ROWS_POOLED = 5  # in each knot of the link, which is saved with a result


def _euclidean(a: Floats, b: Floats) -> Floats:
    return np.sqrt(((a - b) ** 2).sum(axis=-1))


class Distance(FunctionKernel):
    """The Euclidean distance between rows. On one column it has Gini's fast paths."""

    def __init__(self) -> None:
        super().__init__(_euclidean, 2, True, "distance", POSITIVE)

    def _bind(self, series: Series, run: Run) -> Estimator:
        if len(series.names) == 1:
            return BUILTIN["gini_mean_difference"].bind(series, run)
        return super()._bind(series, run)


DISTANCE = Distance()
_SORTABLE = ("mean", "walsh_average", "gini_mean_difference")


def require_values(kernel: Kernel) -> None:
    sortable = isinstance(kernel, BuiltinKernel) and kernel.kind in _SORTABLE
    if not (sortable or isinstance(kernel, FunctionKernel)):
        raise InputError(
            "cdf and quantile take {names}{others}, not {name!r}.",
            names=", ".join(map(repr, _SORTABLE)),
            others=Remedy(", 'distance' or a function from ustat.kernel", " or 'distance'"),
            name=kernel.name,
        )


def _values_of(kernel: Kernel, series: Series, run: Run) -> Values:
    is_gini = isinstance(kernel, Distance) and len(series.names) == 1
    if isinstance(kernel, FunctionKernel) and not is_gini:
        tile = kernel.tiles(series)
        return series.remember((kernel, run), lambda: Evaluated(tile, run))
    kernel.check_width(series)
    kind = kernel.kind if isinstance(kernel, BuiltinKernel) else None
    if kind == "mean":
        return Observations(series)
    require_rows(series, 2)
    return SortedPairs(series.ranking(0), averages=kind == "walsh_average")


@dataclass(repr=False, eq=False)
class ShareKernel(Kernel):
    """One point of a distribution function."""

    inner: Kernel
    limit: float
    grid: tuple[float, ...]
    name: str
    bounds = SHARE

    def __post_init__(self) -> None:
        self.place, self.n_columns = self.limit, self.inner.n_columns

    def _bind(self, series: Series, run: Run) -> Estimator:
        values = _values_of(self.inner, series, run)
        values.expect(self.grid)
        return values.share_up_to(self.limit)


class Quantile(Estimator):
    """Woodruff's method: an interval for the share below the estimate, mapped back to values.

    Replicates are on a scale that is linear in that share, with the quantile function's slope.
    So no density is estimated, and `link` gives the way back.
    """

    def __init__(self, values: Values, share: float, rows: int, factor: float = 1.0) -> None:
        self._values, self._share, self._rows, self._factor = values, share, rows, factor
        self._slope = 1.0

    def _rank(self, share: float) -> int:
        return min(max(math.ceil(share * self._values.size) - 1, 0), self._values.size - 1)

    @cached_property
    def _estimate(self) -> float:
        """The mean of two order statistics where the share falls just between them."""
        size = self._values.size
        place = self._share * size
        if 0 < round(place) < size and math.isclose(place, round(place), rel_tol=1e-15):
            return (self._values.select(round(place) - 1) + self._values.select(round(place))) / 2
        return self._values.select(self._rank(self._share))

    @cached_property
    def _below(self) -> Estimator:
        return self._values.share_up_to(self._estimate)

    def value(self) -> float:
        return self._factor * self._estimate

    def magnitude(self) -> float:
        return self._slope or 1.0

    def _leave_ties(self, step: float) -> tuple[float, float]:
        """The share ``step`` away and its quantile, or further if that is still the estimate."""
        while True:
            share = min(max(self._share + step, 0.0), 1.0)
            value = self._values.select(self._rank(share))
            if value != self._estimate or share in (0.0, 1.0) or step == 0:
                return share, value
            step = math.copysign(max(2 * abs(step), 1 / self._values.size), step)

    def _set_slope(self, error: float) -> None:
        (low, least), (high, most) = self._leave_ties(-2 * error), self._leave_ties(2 * error)
        self._slope = self._factor * (most - least) / (high - low) if high > low else 0.0

    def influence(self) -> Floats:
        influence = self._below.influence()
        self._set_slope(float(influence.std()) / math.sqrt(len(influence)))
        return -self._slope * influence

    def over(self, labels: Indices, count: int) -> Replicator:
        replicate_share = self._below.over(labels, count)
        self._set_slope(float(np.linalg.norm(replicate_share(np.ones((count, 1)))[1])))
        slope, observed, estimate = self._slope, self._below.value(), self.value()

        def replicate(weights: Floats) -> tuple[Floats, Floats]:
            shares, influence = replicate_share(weights)
            # On the data, the error is taken where the share is `observed`. A replicate's is taken
            # at its own share, and would shrink towards 0 and 1 unless it were moved back.
            spread = shares * (1 - shares)
            moved = observed * (1 - observed) / np.where(spread > 1e-15, spread, np.inf)
            influence *= -slope * np.sqrt(moved)
            return estimate - slope * (shares - observed), influence

        return replicate

    def revisits_tuples(self, count: int) -> bool:
        return self._below.revisits_tuples(count)

    @property
    def most_blocks(self) -> int:  # type: ignore[override]
        return self._below.most_blocks

    def link(self, standard_error: float) -> Floats:
        reach = _REACH * standard_error / self._slope
        shares = np.linspace(self._leave_ties(-reach)[0], self._leave_ties(reach)[0], _KNOTS)
        size = self._values.size
        values = self._values.profile(
            (np.ceil(shares * size) - 1).clip(0, size - 1).astype(np.int64)
        )
        knots = [self.value() + self._slope * (shares - self._share), self._factor * values]
        rows_a_knot = self._rows * (shares[1] - shares[0])
        return _pooled(np.array(knots), math.ceil(_ROWS_POOLED / rows_a_knot))


def _pooled(knots: Floats, size: int) -> Floats:
    """Means of ``size`` knots or more, so that none is a row's value. Common ties stay exact."""
    size = min(max(size, _ROWS_POOLED), _KNOTS // 2)
    runs = np.flatnonzero(np.diff(knots[1], prepend=np.nan, append=np.nan))
    is_tie = np.diff(runs) >= size
    pieces, done = [], 0
    for start, stop in (*zip(runs[:-1][is_tie], runs[1:][is_tie], strict=True), (_KNOTS, _KNOTS)):
        if groups := (start - done) // size:
            edges = np.arange(groups + 1) * (start - done) // groups
            pieces.append(np.add.reduceat(knots[:, done:start], edges[:-1], 1) / np.diff(edges))
        if stop > start:
            pieces.append(knots[:, [start, stop - 1]])
        done = stop
    linear, values = np.hstack(pieces)
    # The outer knots reach as far as they did, along the slopes next to them.
    reach = knots[0, [0, -1]] - linear[[0, -1]]
    slopes = (values[[1, -1]] - values[[0, -2]]) / (linear[[1, -1]] - linear[[0, -2]])
    rise, room = slopes * reach, np.abs(knots[1, [0, -1]] - values[[0, -1]])
    while (over := np.abs(rise) > room).any():  # stay within the values, but tell no row's
        rise[over] *= 0.5 * (room[over] > 0)
    first, last = np.array([knots[0, [0, -1]], values[[0, -1]] + rise]).T
    return np.column_stack([first, np.array([linear, values]), last])


@dataclass(repr=False, eq=False)
class QuantileKernel(Kernel):
    inner: Kernel
    share: float | Callable[[int], float]  # or a function of the number of rows
    name: str
    factor: float = 1.0

    def __post_init__(self) -> None:
        self.bounds = self.inner.bounds
        self.n_columns = self.inner.n_columns
        self.place = None if callable(self.share) else self.share

    def _bind(self, series: Series, run: Run) -> Estimator:
        values = _values_of(self.inner, series, run)
        share = self.share(series.n) if callable(self.share) else self.share
        return Quantile(values, share, series.n, self.factor)

    def null(self, series: Series) -> float | None:
        return self.inner.null(series) if self.share == 0.5 else None


def _qn_share(n: int) -> float:
    """Rousseeuw and Croux's order statistic, about the lower quartile."""
    return (math.comb(n // 2 + 1, 2) - 0.5) / math.comb(n, 2)


NAMED_QUANTILES = (
    QuantileKernel(BUILTIN["mean"], 0.5, "median"),
    QuantileKernel(BUILTIN["walsh_average"], 0.5, "hodges_lehmann"),
    QuantileKernel(BUILTIN["gini_mean_difference"], _qn_share, "qn", _QN_FACTOR),
)
