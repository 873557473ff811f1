"""The kernels that have names."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from tuplestat._core._errors import InputError, Remedy
from tuplestat.ustat._blocks._automatic import Choice, auto_blocks, enough_blocks
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators import _dependence, _order_based
from tuplestat.ustat._estimators._estimator import Estimator, Run, require_rows
from tuplestat.ustat._estimators._moments import Mean, covariance
from tuplestat.ustat._estimators._smooth import Smooth
from tuplestat.ustat._estimators._spearman import Spearman
from tuplestat.ustat._kernels._kendall_null import kendall_null_error
from tuplestat.ustat._kernels._kernel import UNBOUNDED, Kernel
from tuplestat.ustat._kernels._rare import coincidence_error

POSITIVE, SHARE, CORRELATION = (0.0, math.inf), (0.0, 1.0), (-1.0, 1.0)
_OF_RANKS = ("kendall", "kendall_a", "concordance", "spearman", "spearman_u", "hoeffding")
_KENDALLS = ("kendall", "kendall_a")
NULLS = {
    **dict.fromkeys(("mean", "walsh_average", "covariance", "pearson"), 0.0),
    **dict.fromkeys(("kendall", "kendall_a", "spearman", "spearman_u"), 0.0),
    **dict.fromkeys(("wilcoxon", "concordance"), 0.5),
}


class BuiltinKernel(Kernel):
    def __init__(
        self,
        name: str,
        degree: int,
        n_columns: int,
        bounds: tuple[float, float],
        make: Callable[[Series], Estimator],
    ) -> None:
        self.name, self.degree, self.n_columns, self.bounds = name, degree, n_columns, bounds
        self.kind, self.make = name, make  # a copy may be renamed, but keeps its kind
        self.is_self_contained = degree <= 2 and name != "spearman"
        self.needs_distances = name not in _OF_RANKS

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "make": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, make=BUILTIN[state["kind"]].make)

    def _bind(self, series: Series, run: Run) -> Estimator:
        require_rows(series, self.degree)
        return self.make(series)

    def unseen_error(self, series: Series) -> float:
        if self.n_columns != 2:
            return 0.0
        return coincidence_error(series, lambda data: self.make(data).value())

    def choose_blocks(self, series: Series, estimator: Estimator, influence: Floats) -> Choice:
        if self.kind not in _KENDALLS:
            return super().choose_blocks(series, estimator, influence)
        # Its p-value needs no blocks, so half as many serve, and a matrix takes half the time.
        return auto_blocks(series, influence, enough_blocks(series.n) // 2)

    def null(self, series: Series) -> float | None:
        if self.kind == "concordance" and any(series.ranking(j).has_ties for j in (0, 1)):
            return None  # tied pairs are not concordant, so it is below a half by an unknown share
        return NULLS.get(self.kind)

    def null_error(self, series: Series, estimator: Estimator) -> float | None:
        if self.kind not in _KENDALLS or series.seasons is not None:
            return None
        return math.sqrt(series.inflation) * kendall_null_error(
            series.ranking(0), series.ranking(1), estimator.influence(), self.kind == "kendall"
        )


def _of_rankings(make: Callable[..., Estimator]) -> Callable[[Series], Estimator]:
    return lambda series: make(*map(series.ranking, range(len(series.names))))


def _kendall_b(series: Series) -> Estimator:
    series.require_variation()
    rankings = series.ranking(0), series.ranking(1)
    tau_a = _order_based.kendall_a(*rankings)
    untied = [_order_based.untied(ranking) for ranking in rankings if ranking.has_ties]
    if not untied:
        return tau_a
    return Smooth(lambda tau, x, y=1.0: tau / np.sqrt(x * y), [tau_a, *untied], "kendall")


def _spearman(series: Series) -> Estimator:
    """The correlation of midranks. Their sums of products mix kernels of degrees 3 and 2."""
    series.require_variation()
    n, rankings = series.n, (series.ranking(0), series.ranking(1))
    parts: list[Estimator] = [_order_based.kendall_a(*rankings)]
    if n == 2:
        return parts[0]
    parts.append(Spearman(series))
    for j, ranking in enumerate(rankings):
        if ranking.has_ties:
            parts += [_order_based.untied(ranking), Spearman(series.select([j, j]))]

    def correlation(*means: Floats) -> Floats:
        pairs = zip(means[::2], means[1::2], strict=True)
        both, *own = ((3 * two + (n - 2) * three) / (n + 1) for two, three in pairs)
        return both / np.sqrt(math.prod(own))

    return Smooth(correlation, parts, "spearman")


def _pearson(series: Series) -> Estimator:
    series.require_variation()
    x, y = series.columns
    parts = [covariance(x, y), covariance(x, x), covariance(y, y)]
    return Smooth(lambda both, x, y: both / np.sqrt(x) / np.sqrt(y), parts, "pearson")


def _gini_coefficient(series: Series) -> Estimator:
    (x,) = series.columns
    if x.min() < 0:
        raise InputError(
            "The Gini coefficient needs values of at least 0, but column {name!r} has {least:g}. "
            "Use 'gini_mean_difference'{ratio}.",
            name=series.names[0],
            least=x.min(),
            ratio=Remedy(", or build a ratio with ustat.smooth", ""),
        )
    parts = [_order_based.gini_mean_difference(series.ranking(0)), Mean(x)]
    return Smooth(lambda spread, mean: spread / (2 * mean), parts, "gini_coefficient")


@dataclass
class _ValueOnly(Estimator):
    """A measure of dependence, which is degenerate just where it matters most."""

    name: str
    series: Series

    def value(self) -> float:
        return _dependence.EXACT_STATISTICS[self.name](*map(self.series.ranking, (0, 1)))

    def influence(self) -> Floats:
        self._refuse()

    def over(self, labels: Indices, count: int) -> NoReturn:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise ValueError(
            f"{self.name!r} is degenerate when the columns are independent, so it has no interval "
            "here. Use ustat.statistic for its value, and ustat.independence_test to test it."
        )


def _value_only(name: str, degree: int) -> BuiltinKernel:
    return BuiltinKernel(name, degree, 2, UNBOUNDED, lambda series: _ValueOnly(name, series))


VALUE_ONLY = {"hoeffding": 5, "distance_covariance": 4}
_GINI = _of_rankings(_order_based.gini_mean_difference)
BUILTIN = {
    kernel.name: kernel
    for kernel in (
        BuiltinKernel("mean", 1, 1, UNBOUNDED, lambda series: Mean(series.columns[0])),
        BuiltinKernel("variance", 2, 1, POSITIVE, lambda s: covariance(s.rows, s.rows)),
        BuiltinKernel("gini_mean_difference", 2, 1, POSITIVE, _GINI),
        BuiltinKernel("gini_coefficient", 2, 1, SHARE, _gini_coefficient),
        BuiltinKernel("wilcoxon", 2, 1, SHARE, _of_rankings(_order_based.wilcoxon)),
        BuiltinKernel("walsh_average", 2, 1, UNBOUNDED, lambda series: Mean(series.columns[0])),
        BuiltinKernel("covariance", 2, 2, UNBOUNDED, lambda series: covariance(*series.columns)),
        BuiltinKernel("pearson", 2, 2, CORRELATION, _pearson),
        BuiltinKernel("kendall", 2, 2, CORRELATION, _kendall_b),
        BuiltinKernel("kendall_a", 2, 2, CORRELATION, _of_rankings(_order_based.kendall_a)),
        BuiltinKernel("concordance", 2, 2, SHARE, _of_rankings(_order_based.concordance)),
        BuiltinKernel("spearman", 2, 2, CORRELATION, _spearman),
        BuiltinKernel("spearman_u", 3, 2, CORRELATION, Spearman),
        *(_value_only(name, degree) for name, degree in VALUE_ONLY.items()),
    )
}
