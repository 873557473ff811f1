"""Whether a series rises or falls."""

from __future__ import annotations

from typing import Any

import numpy as np

from tuplestat._core._checks import check_choice
from tuplestat._core._errors import InputError, Option
from tuplestat._core._threads import map_tasks, resolve_workers
from tuplestat.ustat._data._input import recorded_options
from tuplestat.ustat._data._seasons import check_period
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._intervals import ALTERNATIVES
from tuplestat.ustat._shifts._mann_kendall import Batch, batches
from tuplestat.ustat._shifts._noise import MEMORIES
from tuplestat.ustat._shifts._record import (
    FEWEST_ROWS,
    elapsed,
    read_record,
    seasons_of,
    time_label,
)
from tuplestat.ustat._shifts._trend_result import TrendResult


def trend_test(
    x: Any,
    times: Any = None,
    period: float | None = None,
    *,
    alternative: str = "two-sided",
    memory: str = "slow",
    missing: Any = None,
    nan_policy: str = "raise",
    workers: int = -1,
) -> TrendResult:
    """Test for a monotone trend by Mann and Kendall's score, and estimate it by Sen's slope.

    The p-value and the slope's interval allow for memory, which passes for a trend otherwise.

    Parameters
    ----------
    x : array_like, or a pandas, polars or xarray object
        Shape (n,), or (n, d) to test each column. At least 10 rows.
    times : array_like or str, optional
        Each row's date or time, or the name of their column. They may be uneven. The default is
        the dates or years that ``x`` has, or else the row numbers. Dates give a slope per year.
    period : float, optional
        The steps in a cycle, such as 12 for months. Rows are then compared only within their
        season. Without times, the slope is per cycle.
    alternative : {"two-sided", "greater", "less"}
        "greater" is a rising trend.
    memory : {"slow", "short"}
        The default also allows for a slow wander that noise hides. "short" allows only for an
        autoregression. It has more power on under 200 rows, but takes such a wander for a trend.
    missing : number, str or list, optional
        Codes for a missing value, such as -9999. An empty list says that every number is real.
    nan_policy : {"raise", "omit"}
        "omit" leaves out each column's own missing values, and keeps the times of the others.
    workers : int
        Threads for many columns; -1 stands for all CPUs. The answer does not depend on it.

    Returns
    -------
    TrendResult

    Examples
    --------
    >>> import numpy as np
    >>> from tuplestat import simulate, ustat
    >>> trend = ustat.trend_test(simulate.ar1(300, 0.5) + 0.01 * np.arange(300))
    >>> low, high = trend.confidence_interval()
    >>> trend.pvalue < 0.01 and 0 < low < 0.01 < high
    True
    """
    check_choice("alternative", alternative, ALTERNATIVES)
    check_choice("memory", memory, MEMORIES)
    period, threads = check_period(period), resolve_workers(workers)
    record = read_record(x, times, missing, nan_policy)
    values, counts = record.values, np.count_nonzero(~np.isnan(record.values), axis=1)
    if counts.max() < FEWEST_ROWS:
        raise ValueError(
            f"The series has {counts.max()} values, and a test for a trend needs {FEWEST_ROWS}."
        )
    if len(values) == 1:
        Series(values[~np.isnan(values)][None], record.names, counts * 0).require_variation()
    (clock, unit), (seasons, named) = elapsed(record, period), seasons_of(record, period)

    def test(batch: Batch) -> tuple[Indices, Floats]:
        (scores, tails), slopes = batch.layout.test(batch.values), batch.slopes()
        intercepts = _medians(batch.values) - slopes * _medians(batch.times)
        taus = scores / batch.layout.n_pairs
        return batch.columns, np.array([scores, taus, tails, slopes, intercepts])

    table = np.full((5, len(values)), np.nan)
    for columns, found in map_tasks(test, batches(values, clock, seasons, memory), threads):
        table[:, columns] = found
    if np.isnan(table).all():
        raise InputError(
            "{period:name} is {length:g}, and {n:,} rows leave too few that share a season. "
            "Use a longer series, or a shorter period.",
            period=Option("period"),
            length=period,
            n=counts.max(),
        )
    scores, taus, tails, slopes, intercepts = table
    for name in record.ordinal:
        slopes[record.names.index(name)] = intercepts[record.names.index(name)] = np.nan
    return TrendResult(
        names=record.names,
        counts=counts,
        scores=scores,
        taus=taus,
        tails=tails,
        slopes=slopes,
        intercepts=intercepts,
        unit=unit,
        span=(time_label(record.times, 0), time_label(record.times, -1)),
        seasons=named,
        record=record,
        threads=threads,
        settings={
            "period": period,
            "alternative": alternative,
            "memory": memory,
            "missing": recorded_options(missing)["missing"],
        },
    )


def _medians(values: Floats) -> Floats:
    """Of each row. Sorting short rows is several times quicker than `numpy.median`."""
    n = values.shape[1]
    return np.sort(values)[:, [(n - 1) // 2, n // 2]].mean(axis=1)
