"""Whether Kendall's tau of two series is 0."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tuplestat.ustat._data._series import paired_series
from tuplestat.ustat._estimators._estimator import Run, UStatistic
from tuplestat.ustat._hypothesis._options import ResamplingOptions
from tuplestat.ustat._hypothesis._projection import CLAIMS, projected_verdict
from tuplestat.ustat._hypothesis._resampler import Resampler
from tuplestat.ustat._hypothesis._result import HypothesisResult
from tuplestat.ustat._kernels._catalog import as_kernel


def kendall_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    alternative: str = "two-sided",
    blocks: object = "auto",
    weights: object = "signs",
    n_resamples: int = 1999,
    chains: ArrayLike | None = None,
    lag: int | None = None,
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
    blocks, weights, n_resamples, chains, assume_stationary, rng, workers
        As for `symmetry_test`.
    lag, missing, nan_policy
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
        x, y, chains, lag=lag, missing=missing, nan_policy=nan_policy, blocks=blocks
    )
    options = ResamplingOptions(
        blocks=blocks,
        weights=weights,
        n_resamples=n_resamples,
        assume_stationary=assume_stationary,
        rng=rng,
        workers=workers,
        alternative=alternative,
    )
    resampler = Resampler(series, options, paired=True)
    tau_a = as_kernel("kendall_a").bind(series, Run(workers=resampler.options.workers))
    assert isinstance(tau_a, UStatistic)
    verdict = projected_verdict(tau_a, 1, resampler)
    n = series.n
    tied = [int(np.sum(series.ranking(j).sizes ** 2)) for j in range(2)]
    to_tau_b = n * (n - 1) / math.sqrt((n**2 - tied[0]) * (n**2 - tied[1]))
    return resampler.result(
        "Kendall test",
        verdict.scaled(to_tau_b),
        null_hypothesis="tau of {} and {} {}".format(*series.names, CLAIMS[alternative]),
        statistic_name="Kendall's tau-b",
        statistic=min(1.0, max(-1.0, tau_a.value() * to_tau_b)),
        settings={"projection": 1},
    )
