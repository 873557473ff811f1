"""Whether two series are related at equal times."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tuplestat._core._checks import check_choice
from tuplestat.ustat._data._ranking import rank_scores
from tuplestat.ustat._data._series import paired_series
from tuplestat.ustat._estimators import _dependence
from tuplestat.ustat._estimators._estimator import Run, UStatistic
from tuplestat.ustat._hypothesis._degenerate import CLAIMS, projected_outcome
from tuplestat.ustat._hypothesis._design import Design
from tuplestat.ustat._hypothesis._result import HypothesisResult
from tuplestat.ustat._hypothesis._sums import memory_of
from tuplestat.ustat._kernels._catalog import as_kernel

# The name printed, the exact statistic, the scores, and the units of their centred product.
MEASURES = {
    "hoeffding": ("Hoeffding's D", _dependence.hoeffding, rank_scores, 1.0),
    "distance_covariance": (
        "Squared distance covariance",
        _dependence.distance_covariance,
        _dependence.value_scores,
        4.0,
    ),
}


def independence_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    statistic: str = "hoeffding",
    blocks: object = "auto",
    weights: object = "signs",
    n_resamples: int = 1999,
    chains: ArrayLike | None = None,
    assume_stationary: bool = False,
    rng: Any = 0,
    workers: int = -1,
) -> HypothesisResult:
    """Test whether ``x[t]`` and ``y[t]`` are independent, against dependence of any shape.

    Either series may depend on its own past, and on the past of the other.

    Parameters
    ----------
    x, y : array_like
        One column each, in time order, paired by position. Ties are allowed.
    statistic : {"hoeffding", "distance_covariance"}
        Hoeffding's D uses only the ranks. The distance covariance uses the values.
    blocks, weights, n_resamples, chains, assume_stationary, rng, workers
        As for `symmetry_test`.

    Returns
    -------
    HypothesisResult

    Examples
    --------
    >>> from tuplestat import simulate, ustat
    >>> x, noise = simulate.ar1(2000, columns=2).T
    >>> ustat.independence_test(x, x**2 + noise).pvalue < 0.01
    True
    """
    name, exact, scores, scale = MEASURES[check_choice("statistic", statistic, MEASURES)]
    series = paired_series(x, y, chains)
    design = Design(
        series,
        blocks=blocks,
        weights=weights,
        n_resamples=n_resamples,
        assume_stationary=assume_stationary,
        rng=rng,
        workers=workers,
        paired=True,
    )
    first, second = series.ranking(0), series.ranking(1)
    sums = scale * _dependence.centred_product_sums(
        first, second, scores(first), scores(second), design.units, design.workers
    )
    design.choose_blocks(memory_of(sums, design.lengths))
    return design.result(
        "Independence test",
        design.compare([sums])[0],
        null_hypothesis="{} and {} are independent at equal times".format(*series.names),
        statistic_name=name,
        statistic=exact(first, second),
        settings={"statistic": statistic},
    )


def kendall_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    alternative: str = "two-sided",
    blocks: object = "auto",
    weights: object = "signs",
    n_resamples: int = 1999,
    chains: ArrayLike | None = None,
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
        One column each, in time order, paired by position. Ties are allowed.
    alternative : {"two-sided", "greater", "less"}
        The sign of tau when the null hypothesis fails.
    blocks, weights, n_resamples, chains, assume_stationary, rng, workers
        As for `symmetry_test`.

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
    series = paired_series(x, y, chains)
    design = Design(
        series,
        blocks=blocks,
        weights=weights,
        n_resamples=n_resamples,
        assume_stationary=assume_stationary,
        rng=rng,
        workers=workers,
        alternative=alternative,
        paired=True,
    )
    tau_a = as_kernel("kendall_a").bind(series, Run(workers=design.workers))
    assert isinstance(tau_a, UStatistic)
    outcome = projected_outcome(tau_a, 1, design)
    n = series.n
    tied = [int(np.sum(series.ranking(j).sizes ** 2)) for j in range(2)]
    to_tau_b = n * (n - 1) / math.sqrt((n**2 - tied[0]) * (n**2 - tied[1]))
    return design.result(
        "Kendall test",
        outcome.scaled(to_tau_b),
        null_hypothesis="tau of {} and {} {}".format(*series.names, CLAIMS[alternative]),
        statistic_name="Kendall's tau-b",
        statistic=min(1.0, max(-1.0, tau_a.value() * to_tau_b)),
        settings={"projection": 1},
    )
