"""The statistic of a series, and its bootstrap."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from tuplestat._core._checks import as_generator, check_choice, check_integer
from tuplestat._core._errors import InputError, Option, Remedy
from tuplestat._core._progress import Progress
from tuplestat._core._threads import resolve_workers
from tuplestat.ustat._blocks import Blocks
from tuplestat.ustat._blocks._classical import LENGTH_FACTORS, MovingBlocks, auto_length
from tuplestat.ustat._blocks._rules import (
    DEFAULT_BLOCKS,
    FEWEST_BLOCKS,
    Fixed,
    is_automatic,
    require_length,
    resolve_blocks,
)
from tuplestat.ustat._blocks._weights import Weights, as_weights
from tuplestat.ustat._data._columns import number_labels
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats
from tuplestat.ustat._estimators._all_tuples import MAX_EVALUATIONS
from tuplestat.ustat._estimators._estimator import Run
from tuplestat.ustat._estimators._replicates import Draws
from tuplestat.ustat._estimators._seasonal import over_whole_cycles
from tuplestat.ustat._members import Family, estimate_part
from tuplestat.ustat._parts import make_plan
from tuplestat.ustat._result import BootstrapResult

RESAMPLINGS = ("blocks", *LENGTH_FACTORS)
_MAX_STORED = 50_000_000  # kernels x replicates, and kernels x blocks


def _make_run(n_tuples: object, rng: np.random.Generator, workers: object, progress: bool) -> Run:
    size = None if n_tuples is None else check_integer("n_tuples", n_tuples, 100, MAX_EVALUATIONS)
    return Run(resolve_workers(workers), bool(progress), size, int(rng.integers(2**63)))


def statistic(
    x: Any,
    kernel: Any,
    *,
    lag: int | Iterable[int] | None = None,
    chains: Any = None,
    missing: Any = None,
    nan_policy: str = "raise",
    n_tuples: int | None = None,
    rng: Any = 0,
    workers: int = -1,
    progress: bool = True,
) -> Any:
    """The ordinary U-statistic: the mean of a kernel over all tuples of distinct rows.

    Parameters
    ----------
    x : array_like, or a pandas or polars object
        Shape (n,) or (n, d).
    kernel : str, callable, Kernel or list
        A name such as "kendall", or what `kernel`, `smooth`, `cdf` or `quantile` returns.
    lag, chains, missing, nan_policy, n_tuples, rng, workers, progress
        As for `bootstrap`.

    Returns
    -------
    float, or an array for several kernels, columns or lags

    Examples
    --------
    >>> from tuplestat import ustat
    >>> ustat.statistic([1, 2, 4], "gini_mean_difference")
    2.0
    """
    plan = make_plan(
        x, kernel, chains=chains, lag=lag, missing=missing, nan_policy=nan_policy, blocks="iid"
    )
    run = _make_run(n_tuples, as_generator(rng), workers, progress)
    values = [float(k.bind(series, run).value()) for kernels, series in plan.parts for k in kernels]
    return np.array(values) if plan.is_family else values[0]


def bootstrap(
    x: Any,
    kernel: Any,
    *,
    blocks: Any = "auto",
    chains: Any = None,
    lag: int | Iterable[int] | None = None,
    period: float | str | None = None,
    missing: Any = None,
    nan_policy: str = "raise",
    weights: str | Weights = "efron",
    resampling: str = "blocks",
    n_resamples: int = 1999,
    n_tuples: int | None = None,
    assume_stationary: bool = False,
    rng: Any = 0,
    workers: int = -1,
    progress: bool = True,
) -> BootstrapResult:
    """Bootstrap a U-statistic of a stationary series, by random weights on its blocks.

    Parameters
    ----------
    x : array_like, or a pandas, polars or xarray object
        Shape (n,), (n, d) or (chain, draw, variable). Dates, in the index or a column, set the
        order of the rows, which are otherwise in time order.
    kernel : str, callable, Kernel or list
        A name such as "kendall", or what `kernel`, `smooth`, `cdf` or `quantile` returns. For a
        list, the result's numbers are arrays, and each is what that kernel would get alone.
        A kernel of one column is mapped over several.
    blocks : "auto", "iid", a rule from `ustat.blocks`, or one label a row
        The pieces that are treated as independent. Labels also serve clustered data.
    chains : array_like or str, optional
        Independent runs of the same process: one label a row, the name of a column, or "rows" or
        "columns" for an array with a chain in each. No block spans two.
    lag : int or list of int, optional
        Pair the first column with the second, or with itself, this many steps later. The result
        runs through the kernels at each lag of a list.
    period : number or str, optional
        The length of a seasonal cycle: in rows or, with dates, "year", "quarter", "month", "week",
        "day", "hour" or "minute". The interval is then for the statistic over whole cycles.
    missing : number, str or list, optional
        Codes for a missing value, such as -9999. An empty list says that every number is real.
    nan_policy : {"raise", "omit"}
        "omit" forms the pairs, and then drops the rows that lack a value that the kernel reads.
    weights : str or Weights
        "efron", "bayesian", "jackknife", "hypergeometric", or a scheme from `ustat.weights`.
    resampling : {"blocks", "circular", "stationary"}
        The last two are the classical schemes, which weight rows and are not studentised. Their
        (mean) run length is automatic, or that of ``blocks=ustat.blocks.fixed(length)``.
    n_resamples : int
        The number of replicates.
    n_tuples : int, optional
        Evaluate your own kernels on this many random tuples only. The interval counts the extra
        noise. Kernels with a fast path stay exact.
    assume_stationary : bool
        Skip the check for drift that comes with automatic blocks.
    rng : optional
        Whatever `numpy.random.default_rng` takes.
    workers : int
        Threads; -1 stands for all CPUs. The answer does not depend on it.
    progress : bool
        Show a progress bar when the work looks long.

    Returns
    -------
    BootstrapResult

    Raises
    ------
    ValueError
        If the series has missing values, is constant, drifts or gives fewer than 10 blocks, or
        if the kernel is degenerate on it.

    Examples
    --------
    >>> from tuplestat import simulate, ustat
    >>> x = simulate.ar1(1000, 0.5, columns=2, correlation=0.5)
    >>> low, high = ustat.bootstrap(x, "kendall").confidence_interval(0.95)
    >>> low < 1 / 3 < high
    True
    """
    scheme = as_weights(weights)
    plan = make_plan(
        x,
        kernel,
        chains=chains,
        lag=lag,
        period=period,
        missing=missing,
        nan_policy=nan_policy,
        blocks=blocks,
    )
    check_choice("resampling", resampling, RESAMPLINGS)
    n_resamples = check_integer("n_resamples", n_resamples, 1, _MAX_STORED // plan.size)
    generator = as_generator(rng)
    run = _make_run(n_tuples, generator, workers, progress)
    used, is_one_part = plan.used, plan.table is None
    for kernels, series in plan.parts if is_one_part else ():
        for member in kernels:
            member.check_width(series)
    plan.check(drift=is_automatic(blocks) and not assume_stationary)
    is_joint = is_one_part and not (is_automatic(blocks) and resampling == "blocks")
    labels = None
    if not is_one_part and np.ndim(blocks):
        labels = number_labels(used.align(blocks, "blocks"), used.n, "blocks")
    family, draws = Family(used, plan.size > 1 and not is_joint, labels), None
    with Progress(plan.size * n_resamples, "replicates", show=run.progress) as bar:
        for kernels, series in plan.parts:
            require_length(series)
            shared, own = None, scheme
            if resampling != "blocks":
                bound = (over_whole_cycles(member.bind(series, run), series) for member in kernels)
                influences = (estimator.influence() for estimator in bound)
                own, shared = _classical(resampling, blocks, scheme, series, influences)
            elif not is_automatic(blocks):
                shared = resolve_blocks(blocks, series, rng=generator)
            _check_size(plan.size, len(series.chain_starts) if shared is None else shared.count)
            if draws is None or own is not scheme:
                seed = int(generator.integers(2**63)) if draws is None else draws.seed
                draws = Draws(own, n_resamples, seed, keep=plan.size > 1)
            estimate_part(kernels, series, shared, draws, run, family, bar)
    assert family.blocks is not None
    return BootstrapResult(
        estimates=tuple(family.estimates()),
        is_family=plan.is_family,
        blocks=family.blocks,
        columns=used.names,
        series=used.bare(),
        is_joint=is_joint,
        settings={
            "blocks": family.blocks.method,
            "chains": len(used.chain_starts),
            "chains_by": chains if isinstance(chains, str) else None,
            **used.options,
            **({"rows": used.n} if not is_one_part else {}),
            "weights": own.name,
            "resampling": resampling,
            "n_resamples": n_resamples,
            "n_tuples": run.n_tuples,
            "assume_stationary": bool(assume_stationary),
            "rng": int(rng) if isinstance(rng, int | np.integer) else None,
        },
    )


def _check_size(kernels: int, blocks: int) -> None:
    if kernels * blocks > _MAX_STORED:
        raise ValueError(
            f"{kernels:,} kernels on {blocks:,} blocks are past the limit of "
            f"{_MAX_STORED:,} influence values. Use longer blocks, or fewer kernels."
        )


def _classical(
    resampling: str, blocks: object, scheme: Weights, series: Series, influences: Iterable[Floats]
) -> tuple[Weights, Blocks]:
    if scheme.name != "efron":
        raise InputError(
            "{option} makes its own weights. Leave {weights:name} out.",
            option=Option("resampling", resampling),
            weights=Option("weights"),
        )
    if isinstance(blocks, Fixed):
        length = blocks.length
    elif is_automatic(blocks):
        length = auto_length(resampling, influences, series.n)
    else:
        raise InputError(
            "{option} takes {default} or {fixed} only.",
            option=Option("resampling", resampling),
            default=DEFAULT_BLOCKS,
            fixed=Remedy("ustat.blocks.fixed(length)", "--block-length"),
        )
    if series.n < FEWEST_BLOCKS * length:
        raise ValueError(
            f"Too few blocks: {series.n:,} rows hold fewer than {FEWEST_BLOCKS} runs of {length:,}."
            " Use shorter runs, or a longer series."
        )
    if series.chain_lengths.min() < 2 * length and len(series.chain_starts) > 1:
        raise InputError(
            "A chain of {rows:,} rows is too short to be rebuilt from runs of {length:,}. "
            "Use {option}.",
            rows=series.chain_lengths.min(),
            length=length,
            option=Option("resampling", "blocks"),
        )
    runs = "length" if resampling == "circular" else "mean length"
    reason = f"rows, redrawn by the {resampling} bootstrap in runs of {runs} {length:,}"
    rows = Blocks(np.arange(series.n), resampling, reason)
    return MovingBlocks(resampling, length, series.chain_lengths), rows
