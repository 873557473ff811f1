"""Whether Kendall's tau of two series is 0."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from numpy.typing import ArrayLike

from tuplestat.ustat._data._series import paired_series
from tuplestat.ustat._estimators._estimator import Run
from tuplestat.ustat._hypothesis._first_order import first_order_verdict
from tuplestat.ustat._hypothesis._options import ResamplingOptions
from tuplestat.ustat._hypothesis._projection import CLAIMS
from tuplestat.ustat._hypothesis._resampler import Resampler
from tuplestat.ustat._hypothesis._result import HypothesisResult, takes_several_lags
from tuplestat.ustat._kernels._catalog import as_kernel


@takes_several_lags
def kendall_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    alternative: str = "two-sided",
    method: str = "calibrated",
    blocks: object = "auto",
    weights: object = "signs",
    n_resamples: int = 1999,
    chains: ArrayLike | None = None,
    lag: int | Iterable[int] | None = None,
    period: float | str | None = None,
    missing: Any = None,
    nan_policy: str = "raise",
    assume_stationary: bool = False,
    rng: Any = 0,
    workers: int = -1,
) -> HypothesisResult:
    """Test whether Kendall's tau of two stationary series is 0.

    The statistic is tau-b, as `scipy.stats.kendalltau` gives it. The p-value allows for the
    memory of the series, and does not assume that a tau of 0 means independence.

    Parameters
    ----------
    x, y : array_like
        One column each, in time order, paired by index or else by position. Ties are allowed.
    alternative : {"two-sided", "greater", "less"}
        The sign of tau when the null hypothesis fails.
    method, blocks, weights, n_resamples, chains, assume_stationary, rng, workers
        As for `symmetry_test`.
    lag : int or list of int, optional
        As for `bootstrap`. A list gives the most significant lag, with a family-wise p-value.
    period : number or str, optional
        As for `bootstrap`, but values are ranked within their seasons first.
    missing, nan_policy
        As for `bootstrap`.

    Returns
    -------
    HypothesisResult

    Examples
    --------
    >>> from tuplestat import simulate, ustat
    >>> x, y = simulate.ar1(1000, columns=2, correlation=0.4).T
    >>> ustat.kendall_test(x, y, alternative="greater").pvalue < 0.01
    True
    """
    series = paired_series(
        x, y, chains, lag=lag, period=period, missing=missing, nan_policy=nan_policy, blocks=blocks
    )
    options = ResamplingOptions(
        method=method,
        blocks=blocks,
        weights=weights,
        n_resamples=n_resamples,
        assume_stationary=assume_stationary,
        rng=rng,
        workers=workers,
        alternative=alternative,
    )
    resampler, run = Resampler(series, options), Run(workers=options.workers)
    kernel = as_kernel("kendall")
    tau = kernel.bind(series, run)
    return resampler.result(
        "Kendall test",
        first_order_verdict(kernel, tau, 2, resampler, run),
        null_hypothesis="tau of {} and {} {}".format(*series.names, CLAIMS[alternative]),
        statistic_name="Kendall's tau-b" + " within seasons" * (period is not None),
        statistic=min(1.0, max(-1.0, tau.value())),
        settings={"projection": 1},
    )
