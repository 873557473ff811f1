"""How a series depends on its own past."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from tuplestat._core._checks import check_integer
from tuplestat.ustat._api import bootstrap
from tuplestat.ustat._blocks._weights import Weights
from tuplestat.ustat._kernels._catalog import MAX_KERNELS, NAMED
from tuplestat.ustat._kernels._user import KendallPairs
from tuplestat.ustat._result import BootstrapResult


def autocorrelation(
    x: Any,
    lags: int | Iterable[int] = 20,
    *,
    blocks: Any = "auto",
    chains: Any = None,
    period: float | str | None = None,
    missing: Any = None,
    nan_policy: str = "raise",
    weights: str | Weights = "efron",
    n_resamples: int = 1999,
    assume_stationary: bool = False,
    rng: Any = 0,
    workers: int = -1,
    progress: bool = True,
) -> BootstrapResult:
    """Kendall's tau-b between a series and itself some steps later.

    Each lag has the interval that it would get alone. ``sup_test()`` gives family-wise p-values,
    and ``plot()`` draws the correlogram.

    Parameters
    ----------
    x : array_like, or a pandas, polars or xarray object
        As for `bootstrap`. With several columns, the result runs through them at each lag.
    lags : int or list of int
        The longest lag, or the lags themselves.
    period : number or str, optional
        As for `bootstrap`, but values are ranked within their seasons first.
    blocks, chains, missing, nan_policy
        As for `bootstrap`.
    weights, n_resamples, assume_stationary, rng, workers, progress
        As for `bootstrap`.

    Returns
    -------
    BootstrapResult

    Examples
    --------
    >>> from tuplestat import simulate, ustat
    >>> found = ustat.autocorrelation(simulate.ar1(1000, 0.5), lags=5)
    >>> bool(found.sup_test().pvalues[0] < 0.01)
    True
    """
    if not np.iterable(lags):
        lags = range(1, check_integer("lags", lags, 1, MAX_KERNELS) + 1)
    return bootstrap(
        x,
        KendallPairs(NAMED["kendall"], crossed=False),
        blocks=blocks,
        chains=chains,
        lag=lags,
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
