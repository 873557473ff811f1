"""The scores whose cumulative sum shows a change: ranks, or a kernel's influence values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tuplestat._core._errors import InputError, Option, Remedy
from tuplestat._core._series._dates import Times
from tuplestat.ustat._data._input import Names
from tuplestat.ustat._data._ranking import Ranking
from tuplestat.ustat._data._series import Series, finish_series
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators._estimator import Run
from tuplestat.ustat._kernels._kernel import Kernel
from tuplestat.ustat._shifts._record import FEWEST_ROWS, read_record, seasons_of


@dataclass(frozen=True)
class Path:
    series: Series
    columns: Names  # those that are read
    scores: Floats
    rows: Indices  # each score's place in the record, with its gaps
    times: Times | None  # of the record
    seasons: str | None
    season_of: Indices  # by score
    noise_left: float  # the share of the scores' variance that centring the seasons leaves

    @classmethod
    def of(
        cls,
        x: Any,
        kernel: Kernel | None,
        times: Any,
        period: float | None,
        lag: int | None,
        missing: Any,
        nan_policy: str,
        run: Run,
    ) -> Path:
        def used(names: Names) -> set[int]:
            assert kernel is not None
            blank = Series(np.empty((len(names), 0)), names, np.zeros(1, np.intp))
            return kernel.columns_used(blank)

        if lag is not None and kernel is None:
            raise InputError(
                "{lag:name} makes pairs of values, so it needs a kernel of two columns, such as "
                "{kernel}.",
                lag=Option("lag"),
                kernel=Option("kernel", "kendall"),
            )
        record = read_record(x, times, missing, nan_policy, None if lag or not kernel else used)
        (seasons, named), all_times = seasons_of(record, period), record.times
        series = finish_series(record, lag)
        rows = np.arange(series.n) if record.rows is None else record.rows
        read = series.select(sorted(kernel.columns_used(series))) if kernel else series
        _check(read, kernel, seasons[rows])
        scores = _scores(series, kernel, seasons[rows], run)
        sizes = np.bincount(seasons[rows])
        left = 1 - np.sum(sizes > 1) / sizes[sizes > 1].sum() if seasons.any() else 1.0
        return cls(
            series.bare(), read.names, scores, rows, all_times, named, seasons[rows], float(left)
        )

    def without_seasons(self) -> Floats:
        """The one column, with every season moved to the mean of all."""
        values, seasons = self.series.columns[0], self.season_of
        if not seasons.any():
            return np.asarray(values)
        means = np.bincount(seasons, values) / np.maximum(np.bincount(seasons), 1)
        return np.asarray(values - means[seasons] + values.mean())


def _check(series: Series, kernel: Kernel | None, seasons: Indices) -> None:
    if kernel is None and len(series.names) > 1:
        raise InputError(
            "A change in level is sought in one column, but the data have {count}: {names}. "
            "{select}, or pass a kernel of several, such as {kernel}.",
            count=len(series.names),
            names=list(series.names[:8]),
            select=Remedy("Select one", "Name one with --columns"),
            kernel=Option("kernel", "kendall"),
        )
    if series.n - np.count_nonzero(np.bincount(seasons)) < FEWEST_ROWS - 1:
        raise ValueError(
            f"The series has {series.n} rows, and a test for a change needs {FEWEST_ROWS}, "
            "and one more for each further season."
        )
    series.require_variation()


def _scores(series: Series, kernel: Kernel | None, seasons: Indices, run: Run) -> Floats:
    """Centred in each season. Their cumulative sum is Pettitt's, or n times a change's error."""
    if kernel is None:
        ranking = series.ranking(0)
        if seasons.any():
            ranking = Ranking.of(seasons.astype(float)).refined_by(ranking)
        scores, size = 2 * ranking.midranks(), 1.0
    else:
        estimator = kernel.bind(series, run)
        scores, size = estimator.influence(), estimator.magnitude()
    scores = scores - (np.bincount(seasons, scores) / np.maximum(np.bincount(seasons), 1))[seasons]
    if not np.abs(scores).max() > 1e-12 * size:
        what = "the level" if kernel is None else repr(kernel.name)
        raise ValueError(f"No row has any influence on {what}, so no change in it can be found.")
    return scores
