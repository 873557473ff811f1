"""Kendall's tau between every two columns, with family-wise p-values."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import TYPE_CHECKING, Any

import numpy as np

from tuplestat._core._checks import check_fraction
from tuplestat._core._format import stored_as
from tuplestat._core._report import Report
from tuplestat._core._result import ConfidenceInterval, Result
from tuplestat.ustat._api import bootstrap
from tuplestat.ustat._blocks import Blocks
from tuplestat.ustat._blocks._weights import Weights
from tuplestat.ustat._data._types import Floats
from tuplestat.ustat._kernels._catalog import NAMED
from tuplestat.ustat._kernels._user import KendallPairs
from tuplestat.ustat._result import MOST_PRINTED_ROWS, BootstrapResult, SupTest, rows_left_out

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@stored_as("ustat.KendallMatrix")
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class KendallMatrix(Result):
    """What `kendall_matrix` returns. Matrices are pandas frames, labelled by column.

    Attributes
    ----------
    pairs : BootstrapResult
        The entries above the diagonal, row by row, as one family. With lags, all the entries.
    lags : tuple
        Each entry is then between its row's column and its own column, that many steps later.
        Several lags stack their matrices, under an index of two levels.
    """

    pairs: BootstrapResult
    lags: tuple[int, ...] = ()

    @property
    def names(self) -> tuple[Any, ...]:
        """The columns."""
        if self.lags:  # a single column is held with its future
            return self.pairs.columns[: math.isqrt(len(self.pairs.estimates) // len(self.lags))]
        return self.pairs.columns

    @property
    def blocks(self) -> Blocks:
        """The blocks of the pair that has the fewest."""
        return self.pairs.blocks

    def _square(self, upper: Floats, diagonal: float) -> Floats:
        if self.lags:
            return np.array(upper).reshape(-1, len(self.names))
        matrix = np.full((len(self.names),) * 2, diagonal)
        rows, columns = np.triu_indices(len(self.names), 1)
        matrix[rows, columns] = matrix[columns, rows] = upper
        return matrix

    def _labelled(self, upper: Floats, diagonal: float) -> pd.DataFrame:
        import pandas as pd

        rows: Any = list(self.names)
        if len(self.lags) > 1:
            rows = pd.MultiIndex.from_product([self.lags, rows], names=["lag", None])
        return pd.DataFrame(self._square(upper, diagonal), rows, list(self.names))

    @property
    def statistic(self) -> pd.DataFrame:
        """Tau-b."""
        return self._labelled(self.pairs.statistic, 1.0)

    @property
    def standard_error(self) -> pd.DataFrame:
        """Of each entry."""
        return self._labelled(self.pairs.standard_error, 0.0)

    @property
    def pvalue(self) -> pd.DataFrame:
        """Family-wise p-values for tau = 0. Without a lag, the diagonal is NaN."""
        return self._labelled(self._pvalues, np.nan)

    @cached_property
    def _pvalues(self) -> Floats:
        nulls = np.zeros(len(self.pairs.estimates))
        return self.pairs._pvalues(nulls, "two-sided", self.pairs.joint_method)

    def sup_test(self, *, method: str | None = None) -> SupTest:
        """Test that every entry off the diagonal is 0. ``method`` is as for a bootstrap's."""
        return self.pairs.sup_test(0.0, method=method)

    def confidence_interval(
        self, confidence_level: float = 0.95, *, simultaneous: bool | str = False
    ) -> ConfidenceInterval:
        """Matrices of the low and the high ends, for each entry alone or for all at once."""
        ends = self.pairs.confidence_interval(confidence_level, simultaneous=simultaneous)
        return ConfidenceInterval(*(self._labelled(end, 1.0) for end in ends))

    def _table(self) -> dict[str, Any]:
        names, keys = self.names, ["lag"] * bool(self.lags) + ["first", "second"]
        entries = product(self.lags, names, names) if self.lags else combinations(names, 2)
        low, high = self.pairs._shown_interval()[1]
        return {
            **dict(zip(keys, zip(*entries, strict=True), strict=True)),
            "statistic": self.pairs.statistic,
            "standard_error": self.pairs.standard_error,
            "low": low,
            "high": high,
            "pvalue": self._pvalues.copy(),
        }

    def to_frame(self) -> pd.DataFrame:
        """One row a pair, with its own 95% interval and its family-wise p-value."""
        import pandas as pd

        return pd.DataFrame(self._table())

    def _summary(self) -> dict[str, Any]:
        table = self._table()
        return {
            "columns": self.names,
            "statistic": self._square(table["statistic"], 1.0),
            "pvalue": self._square(table["pvalue"], np.nan),
            "pairs": [
                dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)
            ],
            "n": self.pairs._n,
            "blocks": self.blocks.summary(),
        }

    def _report(self) -> Report:
        table = self._table()
        order = np.lexsort([-np.abs(table["statistic"]), table["pvalue"]])
        keys = ["first", "second"] + ["lag"] * bool(self.lags)
        rows = [
            [
                *(str(table[key][k]) for key in keys),
                *(f"{table[key][k]:z.4f}" for key in ("statistic", "low", "high")),
                f"{table['pvalue'][k]:.3g}",
            ]
            for k in order[:MOST_PRINTED_ROWS]
        ]
        note = "Each 95% interval is for its pair alone. The p-values allow for all the pairs."
        note += " The second column is taken later." * bool(self.lags)
        return Report(
            f"Kendall's tau-b between {len(self.names)} columns"
            + ", within seasons" * bool(self.settings.get("period")),
            self.pairs._facts(),
            [*keys, "tau", "low", "high", "family-wise p"],
            rows,
            [note, *rows_left_out(len(order))],
            text_columns=2,
        )

    def plot(self, *, alpha: float = 0.05, ax: Axes | None = None) -> Axes:
        """Draw the matrix, and mark the entries whose family-wise p-value is at most ``alpha``."""
        from tuplestat.plot._bootstrap import plot_matrix

        marked = self._square(self._pvalues, 1.0) <= check_fraction("alpha", alpha)
        names = [str(name) for name in self.names]
        values = self._square(self.pairs.statistic, np.nan)
        return plot_matrix(names, self.lags, values, marked, alpha, ax)


def kendall_matrix(
    frame: Any,
    *,
    blocks: Any = "auto",
    chains: Any = None,
    lag: int | Iterable[int] | None = None,
    period: float | str | None = None,
    missing: Any = None,
    nan_policy: str = "raise",
    weights: str | Weights = "efron",
    n_resamples: int = 1999,
    assume_stationary: bool = False,
    rng: Any = 0,
    workers: int = -1,
    progress: bool = True,
) -> KendallMatrix:
    """Kendall's tau-b between every two columns of a series, with family-wise p-values.

    Parameters
    ----------
    frame : array_like, or a pandas or polars frame
        From 2 to 200 columns, with rows in time order.
    lag : int or list of int, optional
        Pair each column with every column, itself included, this many steps later.
    period : number or str, optional
        As for `bootstrap`, but values are ranked within their seasons first.
    blocks, chains, missing, nan_policy
        As for `bootstrap`. Each pair keeps all the rows that have both its values.
    weights, n_resamples, assume_stationary, rng, workers, progress
        As for `bootstrap`.

    Returns
    -------
    KendallMatrix

    Examples
    --------
    >>> from tuplestat import simulate, ustat
    >>> found = ustat.kendall_matrix(simulate.ar1(1000, columns=4, correlation=0.4))
    >>> bool(found.pvalue.loc[0, 1] < 0.05)
    True
    """
    pairs = bootstrap(
        frame,
        KendallPairs(NAMED["kendall"], crossed=True),
        blocks=blocks,
        chains=chains,
        lag=lag,
        period=period,
        missing=missing,
        nan_policy=nan_policy,
        weights=weights,
        n_resamples=n_resamples,
        assume_stationary=assume_stationary,
        rng=rng,
        workers=workers,
        progress=progress,
    )
    return KendallMatrix(pairs=pairs, lags=pairs._lags, settings=pairs.settings)
