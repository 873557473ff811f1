"""Whether a series' level, or any statistic of it, changed at some row."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tuplestat._core._checks import as_generator, check_choice, check_integer
from tuplestat._core._threads import resolve_workers
from tuplestat.ustat._data._cosines import Noise, cosine_count, excursion, step
from tuplestat.ustat._data._input import recorded_options
from tuplestat.ustat._data._seasons import check_period
from tuplestat.ustat._estimators._estimator import Run
from tuplestat.ustat._hypothesis._options import MAX_RESAMPLES
from tuplestat.ustat._intervals import SMALLEST_PVALUE
from tuplestat.ustat._kernels._catalog import as_kernel
from tuplestat.ustat._kernels._kernel import Kernel
from tuplestat.ustat._shifts._change_result import ChangeResult
from tuplestat.ustat._shifts._noise import MEMORIES, slow_models
from tuplestat.ustat._shifts._path import Path
from tuplestat.ustat._shifts._record import time_label

# Higher than for a trend, since a step is put just where a wander turns. Influence values are
# skewed too, and follow volatility, which wanders more often than a level does.
_LEVEL_ODDS, _KERNEL_ODDS = (1.1, 0.6), (3.0, 3.0)
_STRETCHES = 250  # a longer series is tested through so many sums, at a cost that does not grow


def change_test(
    x: Any,
    kernel: Any = None,
    *,
    times: Any = None,
    period: float | None = None,
    lag: int | None = None,
    memory: str = "slow",
    missing: Any = None,
    nan_policy: str = "raise",
    n_resamples: int = 1999,
    rng: Any = 0,
    workers: int = -1,
    progress: bool = True,
) -> ChangeResult:
    """Test for one change, at an unknown place, in a series' level or in any statistic of it.

    For the level, the statistic and the place are Pettitt's. The p-value allows for memory.

    Parameters
    ----------
    x : array_like, or a pandas, polars or xarray object
        One column, or those that the kernel reads. At least 10 rows.
    kernel : str, callable or Kernel, optional
        What may have changed, such as "gini_mean_difference" or "kendall". By default the level.
    times, memory, missing
        As for `trend_test`.
    period : float, optional
        The steps in a cycle, such as 12 for months. Each season's own level is then taken out.
    lag, nan_policy, rng, workers, progress
        As for `bootstrap`.
    n_resamples : int
        The number of simulated series. It sets the p-value's precision, but no floor under it.

    Returns
    -------
    ChangeResult

    Examples
    --------
    >>> from tuplestat import simulate, ustat
    >>> x = simulate.ar1(300, 0.3)
    >>> x[120:] += 2
    >>> change = ustat.change_test(x)
    >>> change.pvalue < 0.01 and abs(change.location - 120) < 5
    True
    """
    check_choice("memory", memory, MEMORIES)
    n_resamples = check_integer("n_resamples", n_resamples, 19, MAX_RESAMPLES)
    chosen, period = None if kernel is None else as_kernel(kernel), check_period(period)
    generator, run = as_generator(rng), Run(resolve_workers(workers), bool(progress))

    path = Path.of(x, chosen, times, period, lag, missing, nan_policy, run)
    series, rows, scores = path.series, path.rows, path.scores
    before, farthest = excursion(scores)
    estimates = [_estimate(path, chosen, (rows < rows[before]) == k, run) for k in (True, False)]
    return ChangeResult(
        name="level" if chosen is None else chosen.name,
        columns=path.columns,
        n=series.n,
        statistic=farthest,
        pvalue=_pvalue(
            path, memory, _KERNEL_ODDS if chosen else _LEVEL_ODDS, n_resamples, generator
        ),
        location=int(rows[before - 1]) + 1,
        time=time_label(path.times, rows[before - 1]),
        next_time=time_label(path.times, rows[before]),
        before=estimates[0],
        after=estimates[1],
        seasons=path.seasons,
        path=path,
        settings={
            "kernel": None if chosen is None else chosen.name,
            "period": period,
            "lag": lag,
            "memory": memory,
            "missing": recorded_options(missing)["missing"],
            "nan_policy": nan_policy,
            "n_resamples": n_resamples,
            "rng": int(rng) if isinstance(rng, int | np.integer) else None,
        },
    )


def _estimate(path: Path, kernel: Kernel | None, kept: Any, run: Run) -> float:
    series = path.series
    if kernel is None:
        return math.nan if series.ordinal else float(np.median(path.without_seasons()[kept]))
    try:
        return float(kernel.bind(series.keep(kept), run).value())
    except ValueError:  # a part with too few rows, or a constant column
        return math.nan


def _pvalue(
    path: Path, memory: str, odds: tuple[float, float], size: int, rng: np.random.Generator
) -> float:
    scores, n = path.scores, len(path.scores)
    count = n // -(-n // _STRETCHES)
    sums = np.bincount(np.arange(n) * count // n, scores / np.abs(scores).max()).astype(float)
    before, farthest = excursion(sums)
    if farthest < 1e-12:
        return 1.0
    degrees = min(cosine_count(n), _STRETCHES // 2)
    room = min(max(n / 100, 0.6), 1.5)  # a longer series has room for more kinds of wander
    noise = Noise(count, slow_models(count, memory, (room * odds[0], room * odds[1])), degrees)
    fit = noise.fit(sums, noise.cosines(step(count, before)))
    # Even independent rows fall into two clean parts this often.
    least = max(SMALLEST_PVALUE, 2 / math.comb(count, before))
    # Centring the seasons calms the noise that is fitted, but not the sum over whole cycles.
    return max(least, fit.excursion_pvalue(farthest * math.sqrt(path.noise_left), size, rng))
