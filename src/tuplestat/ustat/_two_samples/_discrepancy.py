"""Whether two series have the same distribution, by the energy distance or the MMD.

Both are sums of a kernel over pooled pairs, with a plus within a sample and a minus across. The
kernel is summed once over short units and centred. Those sums then merge into blocks, and get the
p-value of any degenerate kernel.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from tuplestat._core._checks import check_choice, check_number, out_of_range
from tuplestat.ustat._blocks import Blocks
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators._estimator import Run, UStatistic
from tuplestat.ustat._hypothesis._options import ResamplingOptions
from tuplestat.ustat._hypothesis._resampler import Resampler, Verdict
from tuplestat.ustat._hypothesis._result import HypothesisResult
from tuplestat.ustat._hypothesis._saddlepoint import deflated, memory_divisor, sphere_pvalue
from tuplestat.ustat._hypothesis._sums import (
    count_tuples,
    longest_memory_of,
    main_effects,
    merged,
    spread_over_tuples,
    tuple_counts,
)
from tuplestat.ustat._kernels._catalog import as_kernel
from tuplestat.ustat._kernels._catalog import kernel as make_kernel
from tuplestat.ustat._kernels._distribution import DISTANCE
from tuplestat.ustat._kernels._kernel import Kernel
from tuplestat.ustat._two_samples._samples import Samples, calm_factors, read_samples

DISCREPANCIES = ("energy", "gaussian")
_BANDWIDTH_ROWS = 500


def two_sample_test(
    x: Any,
    y: Any,
    kernel: Any = "energy",
    *,
    bandwidth: float | None = None,
    paired: bool = False,
    blocks: Any = "auto",
    chains: Any = None,
    missing: Any = None,
    nan_policy: str = "raise",
    n_resamples: int = 1999,
    assume_stationary: bool = False,
    rng: Any = 0,
    workers: int = -1,
    progress: bool = True,
) -> HypothesisResult:
    """Test whether two stationary series have the same marginal distribution.

    Parameters
    ----------
    x, y : array_like, or pandas or polars objects
        Shapes (n,) and (m,), or (n, d) and (m, d), in time order. Their memories may differ.
        Distances are Euclidean, so put the columns on comparable scales.
    kernel : {"energy", "gaussian"}, callable or Kernel
        The energy distance, or the squared maximum mean discrepancy (MMD) of a Gaussian kernel or
        of your own positive definite ``function(a, b)``. The energy distance of one column takes
        time n log n; the others visit every pair.
    bandwidth : float, optional
        The Gaussian kernel's standard deviation. The default is the median distance between rows.
    paired, blocks, chains
        As for `compare`.
    missing, nan_policy, assume_stationary, rng, workers, progress
        As for `bootstrap`.
    n_resamples : int
        The size of the null distribution that is plotted. The p-value does not depend on it.

    Returns
    -------
    HypothesisResult

    Examples
    --------
    >>> from tuplestat import simulate, ustat
    >>> x, y = simulate.ar1(500, 0.5, rng=1), 2 * simulate.ar1(800, 0.3, rng=2)
    >>> ustat.two_sample_test(x, y).pvalue < 0.01
    True
    """
    options = ResamplingOptions(
        blocks=blocks,
        weights="signs",
        n_resamples=n_resamples,
        assume_stationary=assume_stationary,
        rng=rng,
        workers=workers,
    )
    samples = read_samples(x, y, paired, blocks, chains, missing, nan_policy)
    resamplers = [Resampler(series, options) for series in samples.blocked]
    chosen, sign, bandwidth = _chosen(kernel, bandwidth, samples.pooled)
    run, first, last = Run(options.workers, bool(progress)), resamplers[0], resamplers[-1]
    estimator = chosen.bind(samples.pooled, run)
    if not isinstance(estimator, UStatistic) or estimator.degree != 2:
        raise ValueError(f"The MMD needs a kernel of two rows, which {chosen.name!r} is not.")
    split, lengths = len(first.lengths), np.append(first.lengths, last.lengths)
    sums = estimator.pair_sums(np.append(first.units, last.units + split), len(lengths))
    statistic = sign * _unbiased(estimator, chosen, samples, sums[:split, split:].sum(), run)
    if samples.joint is None:
        verdict = _independent(sign * sums, first, last)
    else:
        folded = (
            sums[:split, :split]
            + sums[split:, split:]
            - sums[:split, split:]
            - sums[split:, :split]
        )
        np.fill_diagonal(folded, 0.0)
        first.choose_blocks(longest_memory_of(folded, first.lengths))
        verdict = first.compare([sign * folded])
    result = first.result(
        "Two-sample test",
        verdict,
        null_hypothesis="{} and {} have the same distribution".format(*samples.names),
        statistic_name="Energy distance" if sign < 0 else f"Squared MMD ({chosen.name})",
        statistic=statistic,
        settings={
            "kernel": "energy" if sign < 0 else chosen.name,
            "bandwidth": bandwidth,
            "paired": bool(paired),
            "lengths": (samples.x.n, samples.y.n),
        },
    )
    if samples.joint is not None:
        return replace(result, columns=samples.names)
    return replace(result, columns=samples.names, blocks=_end_to_end(first, last))


def _chosen(
    kernel: Any, bandwidth: float | None, pooled: Series
) -> tuple[Kernel, int, float | None]:
    """The kernel, the sign that makes it positive definite, and its bandwidth."""
    name = check_choice("kernel", kernel, DISCREPANCIES) if isinstance(kernel, str) else None
    if bandwidth is not None and (name != "gaussian" or check_number("bandwidth", bandwidth) <= 0):
        raise out_of_range(
            "bandwidth", "be positive, and go with the Gaussian kernel", repr(bandwidth)
        )
    if name != "gaussian":
        return (DISTANCE, -1, None) if name else (as_kernel(kernel), 1, None)
    width = _median_distance(pooled) if bandwidth is None else float(bandwidth)
    is_vector = len(pooled.names) > 1

    def gaussian(a: Floats, b: Floats) -> Floats:
        squares = np.square((a - b) / width)
        return np.exp(-0.5 * (squares.sum(axis=-1) if is_vector else squares))

    return make_kernel(gaussian, symmetric=True), 1, width


def _median_distance(pooled: Series) -> float:
    """Between rows that differ, of some hundreds that are evenly spaced."""
    rows = pooled.columns[:, :: -(-pooled.n // _BANDWIDTH_ROWS)]
    squares = sum(np.square(column[:, None] - column) for column in rows)
    apart = np.extract(np.greater(squares, 0), squares)
    return (
        math.sqrt(np.median(apart)) if len(apart) else float(np.ptp(pooled.columns, axis=1).max())
    )


def _unbiased(
    pooled: UStatistic, kernel: Kernel, samples: Samples, across: float, run: Run
) -> float:
    """The means within the two samples, less twice the mean across them."""
    short, long = sorted((samples.x, samples.y), key=lambda series: series.n)
    within = kernel.bind(replace(short, names=samples.x.names).bare(), run).value()
    total = pooled.value() * math.comb(short.n + long.n, 2)
    other = (total - across - within * math.comb(short.n, 2)) / math.comb(long.n, 2)
    return float(within + other - 2 * across / (short.n * long.n))


def _independent(sums: Floats, first: Resampler, last: Resampler) -> Verdict:
    split, lengths = len(first.lengths), np.append(first.lengths, last.lengths)
    widenings = [
        _choose_blocks(first, sums[:split, :split]),
        _choose_blocks(last, sums[split:, split:]),
    ]
    counts = tuple_counts(lengths, 2)
    mean, effects = main_effects(sums, counts)
    sums = sums - mean * counts - spread_over_tuples(effects, counts)
    omega = merged(sums, _after(first.block_of, last.block_of))
    sizes = [each.block_totals(each.lengths) for each in (first, last)]
    own = slice(len(sizes[0])), slice(len(sizes[0]), None)
    terms = -omega / (sizes[0].sum() * sizes[1].sum())
    for part, size in zip(own, sizes, strict=True):
        terms[part, part] = omega[part, part] / count_tuples(size, 2)
    scale = np.abs(terms).max() or 1.0
    noise = np.array([np.linalg.norm(terms[part, part] / scale) for part in own]) + 1e-150
    spreads = [math.sqrt(each.series.columns.var(axis=1).sum()) for each in (first, last)]
    widened = noise * np.square(widenings * calm_factors(widenings, spreads))
    widened *= [1 + each.blocks.leftover for each in (first, last)]
    degrees = widened.sum() ** 2 / sum(
        w**2 / (len(size) - 1) for w, size in zip(widened, sizes, strict=True)
    )
    pvalue = deflated(
        sphere_pvalue(terms), 1 + round(degrees), math.sqrt(widened.sum() / noise.sum())
    )
    return first.ranked([terms])[0]._replace(pvalue=pvalue)


def _choose_blocks(resampler: Resampler, sums: Floats) -> float:
    """Merges one sample's units, and gives the widening for its memory."""
    if not resampler.chooses_blocks:
        return 1.0
    series, units = resampler.series, len(resampler.lengths)
    kappa = longest_memory_of(sums, resampler.lengths)
    resampler.choose_blocks(kappa)
    of_ranks = max(series.ranking(j).memory for j in range(len(series.names))) * units / series.n
    return memory_divisor(max(kappa, of_ranks), units, 0.0)


def _after(first: Indices, last: Indices) -> Indices:
    """Two sets of labels end to end, with the second's numbered on from the first's."""
    return np.append(first, np.where(last < 0, -1, last + first.max() + 1))


def _end_to_end(first: Resampler, last: Resampler) -> Blocks:
    x, y = (each.blocks.in_input_order(each.series) for each in (first, last))
    reason = f"in x, {x.count:,} {x.reason}; in y, {y.count:,} {y.reason}"
    return replace(
        x,
        labels=_after(x.labels, y.labels),
        reason=reason,
        leftover=max(x.leftover, y.leftover),
        marks_rows=x.marks_rows or y.marks_rows,
    )
