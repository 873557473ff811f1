"""Whether the mean of a user's degenerate kernel is zero."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from numpy.typing import ArrayLike

from tuplestat._core._checks import check_integer
from tuplestat._core._errors import InputError, Option
from tuplestat.ustat._data._series import as_series
from tuplestat.ustat._estimators._all_tuples import GeneralStatistic
from tuplestat.ustat._estimators._estimator import Run, UStatistic
from tuplestat.ustat._hypothesis._first_order import first_order_verdict
from tuplestat.ustat._hypothesis._options import ResamplingOptions
from tuplestat.ustat._hypothesis._projection import CLAIMS, projected_verdict
from tuplestat.ustat._hypothesis._resampler import MOST_UNITS, Resampler
from tuplestat.ustat._hypothesis._result import HypothesisResult, takes_several_lags
from tuplestat.ustat._kernels._catalog import as_kernel

_MAX_PROJECTION = 5
_MAX_ENTRIES = 1_000_000


@takes_several_lags
def degenerate_test(
    x: ArrayLike,
    kernel: object,
    *,
    projection: int = 2,
    alternative: str = "greater",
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
    progress: bool = True,
) -> HypothesisResult:
    """Test whether a kernel is degenerate with mean 0, as Stein and goodness-of-fit kernels are.

    Parameters
    ----------
    x : array_like
        Shape (n,) or (n, d), in time order.
    kernel : Kernel or callable
        From `ustat.kernel`, of any degree. A plain function has degree 2.
    projection : int
        The order of the kernel's first projection that does not vanish under the null hypothesis.
        2 means that its mean is 0 even with one argument held fixed. 1 tests the mean of a kernel
        that is not degenerate.
    alternative : {"greater", "less", "two-sided"}
        The sign of the kernel's mean when the null hypothesis fails.
    method, blocks, weights, n_resamples, chains, assume_stationary, rng, workers
        As for `symmetry_test`.
    lag : int or list of int, optional
        As for `bootstrap`. A list gives the most significant lag, with a family-wise p-value.
    period : number or str, optional
        As for `symmetry_test`.
    missing, nan_policy
        As for `bootstrap`.
    progress : bool
        Show a progress bar when the work looks long.

    Returns
    -------
    HypothesisResult

    Examples
    --------
    The kernel x1 x2 is degenerate exactly when the mean of the series is 0.

    >>> from tuplestat import simulate, ustat
    >>> ustat.degenerate_test(simulate.ar1(1000) + 0.5, lambda x1, x2: x1 * x2).pvalue < 0.01
    True
    """
    series, chosen = (
        as_series(
            x, chains, lag=lag, period=period, missing=missing, nan_policy=nan_policy, blocks=blocks
        ),
        as_kernel(kernel),
    )
    order = check_integer("projection", projection, 1, _MAX_PROJECTION)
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
    run = Run(workers=options.workers, progress=progress)
    estimator = chosen.bind(series, run)
    if not isinstance(estimator, GeneralStatistic if order > 1 else UStatistic):
        remedy = (
            "It is not degenerate: pass projection=1."
            if isinstance(estimator, UStatistic)
            else "Use independence_test for dependence, or bootstrap for an interval."
        )
        raise ValueError(f"degenerate_test cannot take {chosen.name!r}. {remedy}")
    if order > estimator.degree:
        raise InputError(
            "{option:name} is {order}, but the kernel has degree {degree}. "
            "Pass a projection of at most {degree}.",
            option=Option("projection"),
            order=order,
            degree=estimator.degree,
        )
    most_units = min(MOST_UNITS, int(_MAX_ENTRIES ** (1 / order) + 1e-9))
    resampler = Resampler(
        series,
        options,
        most_units=min(most_units, estimator.most_blocks) if estimator.degree > 2 else most_units,
    )
    count, degree = len(resampler.lengths), estimator.degree
    if order < degree and count < degree + order:
        raise ValueError(
            f"A projection of order {order} at degree {degree} needs {degree + order} blocks, "
            f"and there are {count}. Use shorter blocks or a longer series."
        )
    if order == 1:
        verdict = first_order_verdict(chosen, estimator, degree, resampler, run)
    else:
        verdict = projected_verdict(estimator, order, resampler)
    degenerate = f", and it is degenerate below order {order}" if order > 1 else ""
    claim = CLAIMS["two-sided" if order > 1 else alternative]
    return resampler.result(
        "Degenerate kernel test" if order > 1 else "Test of a kernel's mean",
        verdict,
        null_hypothesis=f"the mean of {chosen.name} {claim}{degenerate}",
        statistic_name=chosen.name,
        statistic=estimator.value(),
        settings={"kernel": chosen.name, "degree": estimator.degree, "projection": order},
    )
