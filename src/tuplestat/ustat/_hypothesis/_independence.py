"""Whether two series are independent at equal times."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from numpy.typing import ArrayLike

from tuplestat._core._checks import check_choice
from tuplestat.ustat._data._ranking import rank_scores
from tuplestat.ustat._data._series import paired_series
from tuplestat.ustat._estimators import _dependence
from tuplestat.ustat._hypothesis._options import ResamplingOptions
from tuplestat.ustat._hypothesis._resampler import Resampler
from tuplestat.ustat._hypothesis._result import HypothesisResult, takes_several_lags
from tuplestat.ustat._hypothesis._sums import memory_of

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


@takes_several_lags
def independence_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    statistic: str = "hoeffding",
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
    """Test whether ``x[t]`` and ``y[t]`` are independent, against dependence of any shape.

    Either series may depend on its own past, and on the past of the other.

    Parameters
    ----------
    x, y : array_like
        One column each, in time order, paired by index or else by position. Ties are allowed.
    statistic : {"hoeffding", "distance_covariance"}
        Hoeffding's D uses only the ranks. The distance covariance uses the values.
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
    >>> x, noise = simulate.ar1(2000, columns=2).T
    >>> ustat.independence_test(x, x**2 + noise).pvalue < 0.01
    True
    """
    name, exact, scores, scale = MEASURES[check_choice("statistic", statistic, MEASURES)]
    series = paired_series(
        x, y, chains, lag=lag, period=period, missing=missing, nan_policy=nan_policy, blocks=blocks
    )
    if statistic != "hoeffding":
        series.require_distances(repr(statistic))
    options = ResamplingOptions(
        method=method,
        blocks=blocks,
        weights=weights,
        n_resamples=n_resamples,
        assume_stationary=assume_stationary,
        rng=rng,
        workers=workers,
    )
    resampler = Resampler(series, options)
    first, second = series.ranking(0), series.ranking(1)
    sums = scale * _dependence.centred_product_sums(
        first, second, scores(first), scores(second), resampler.units, resampler.options.workers
    )
    # Noise can hide the memory of the product, but not that of both factors.
    of_ranks = min(first.memory, second.memory) / 3 / resampler.lengths.mean()
    resampler.choose_blocks(max(memory_of(sums, resampler.lengths), of_ranks))
    # Rare events that never coincide have a product that varies less than independence expects.
    products = first.scores * second.scores
    shortfall = series.n / max(float(products @ products), 1.0)
    return resampler.result(
        "Independence test",
        resampler.compare([sums], series.inflation * math.sqrt(max(1.0, shortfall))),
        null_hypothesis="{} and {} are independent at equal times".format(*series.names),
        statistic_name=name + " within seasons" * (period is not None),
        statistic=exact(first, second),
        settings={"statistic": statistic},
    )
