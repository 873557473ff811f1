"""Whether the mean of a user's degenerate kernel is zero."""

from __future__ import annotations

import math
from itertools import combinations, permutations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tuplestat._core._checks import check_integer
from tuplestat._core._threads import resolve_workers
from tuplestat.ustat._data._series import as_series
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators._all_tuples import GeneralStatistic
from tuplestat.ustat._estimators._estimator import Run, UStatistic
from tuplestat.ustat._hypothesis._design import MOST_BLOCKS, Design, Outcome
from tuplestat.ustat._hypothesis._result import HypothesisResult
from tuplestat.ustat._hypothesis._sums import (
    count_tuples,
    longest_memory_of,
    main_effects,
    spread_over_tuples,
    tuple_counts,
)
from tuplestat.ustat._kernels._catalog import as_kernel
from tuplestat.ustat.summation import _combinations

_MAX_PROJECTION = 5
_MAX_ENTRIES = 1_000_000
CLAIMS = {"two-sided": "is 0", "greater": "is at most 0", "less": "is at least 0"}


def degenerate_test(
    x: ArrayLike,
    kernel: object,
    *,
    projection: int = 2,
    alternative: str = "greater",
    blocks: object = "auto",
    weights: object = "signs",
    n_resamples: int = 1999,
    chains: ArrayLike | None = None,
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
    blocks, weights, n_resamples, chains, assume_stationary, rng, workers
        As for `symmetry_test`.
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
    series, chosen = as_series(x, chains), as_kernel(kernel)
    order = check_integer("projection", projection, 1, _MAX_PROJECTION)
    estimator = chosen.bind(series, Run(workers=resolve_workers(workers), progress=progress))
    if not isinstance(estimator, GeneralStatistic if order > 1 else UStatistic):
        remedy = (
            "It is not degenerate: pass projection=1."
            if isinstance(estimator, UStatistic)
            else "Use independence_test for dependence, or bootstrap for an interval."
        )
        raise ValueError(f"degenerate_test cannot take {chosen.name!r}. {remedy}")
    if order > estimator.degree:
        raise ValueError(
            f"projection is {order}, but the kernel has degree {estimator.degree}. "
            f"Pass a projection of at most {estimator.degree}."
        )
    most_units = min(MOST_BLOCKS, int(_MAX_ENTRIES ** (1 / order) + 1e-9))
    design = Design(
        series,
        blocks=blocks,
        weights=weights,
        n_resamples=n_resamples,
        assume_stationary=assume_stationary,
        rng=rng,
        workers=workers,
        alternative=alternative,
        most_units=min(most_units, estimator.most_blocks) if estimator.degree > 2 else most_units,
    )
    outcome = projected_outcome(estimator, order, design)
    degenerate = f", and it is degenerate below order {order}" if order > 1 else ""
    claim = CLAIMS["two-sided" if order > 1 else alternative]
    return design.result(
        "Degenerate kernel test" if order > 1 else "Test of a kernel's mean",
        outcome,
        null_hypothesis=f"the mean of {chosen.name} {claim}{degenerate}",
        statistic_name=chosen.name,
        statistic=estimator.value(),
        settings={"kernel": chosen.name, "degree": estimator.degree, "projection": order},
    )


def projected_outcome(estimator: UStatistic, order: int, design: Design) -> Outcome:
    """The test of a kernel's projection, with one multiplier for each of its ``order`` members."""
    count, degree = len(design.lengths), estimator.degree
    if order < degree and count < degree + order:
        raise ValueError(
            f"A projection of order {order} at degree {degree} needs {degree + order} blocks, "
            f"and there are {count}. Use shorter blocks or a longer series."
        )
    sums = _marginal_sums(estimator, order, design.units, count)
    if order < degree:
        sums = _as_lower_degree(sums, design.lengths, degree)
    design.choose_blocks(longest_memory_of(sums, design.lengths))
    return design.compare([sums])[0]


def _marginal_sums(estimator: UStatistic, order: int, units: Indices, count: int) -> Floats:
    """The sums over ordered tuples of distinct units, by the units of their first members."""
    if order == 1:
        return estimator.block_sums(units, count)(np.ones((count, 1)))[:, 0]
    if order == 2:
        return estimator.pair_sums(units, count)
    assert isinstance(estimator, GeneralStatistic)
    packed = estimator.tuple_sums(units, count)
    members = _combinations(0, len(packed), estimator.degree).T
    rising = np.zeros((count,) * order)
    for first in combinations(members, order):
        np.add.at(rising, first, packed)
    symmetric = np.zeros_like(rising)
    for axes in permutations(range(order)):
        symmetric += rising.transpose(axes)
    return symmetric * math.factorial(estimator.degree - order)


def _as_lower_degree(marginal: Floats, lengths: Indices, degree: int) -> Floats:
    """The sums of the kernel of lower degree that has the same U-statistic.

    Averaging over the other members keeps the mean, but shrinks the effects of single units and
    their interactions, each by a known factor. Undoing that is exact up to order 2. Above it, all
    interactions take the factor of the highest, which errs towards a wider null distribution.
    """
    order, count = marginal.ndim, len(lengths)

    def stretch(size: int) -> float:
        finite = math.perm(count - order, size) / math.perm(count - degree, size)
        return finite * math.comb(degree, size) / math.comb(order, size)

    counts, tuples = tuple_counts(lengths, order), count_tuples(lengths, degree)
    mean = marginal.sum() / tuples
    expected = mean * counts * _completions(lengths, order, degree)
    deviations = (marginal - expected) * (counts.sum() / tuples)
    additive = spread_over_tuples(main_effects(deviations, counts)[1], counts)
    return mean * counts + stretch(1) * additive + stretch(order) * (deviations - additive)


def _completions(lengths: Indices, order: int, degree: int) -> Floats:
    """For each ``order`` units, how many ways there are to draw the other members from the rest."""
    sizes = range(1, degree - order + 1)
    ways = [np.array(1.0), *(np.array(count_tuples(lengths, size)) for size in sizes)]
    for _ in range(order):
        ways = [each[..., None] for each in ways]
        for size in sizes:
            ways[size] = ways[size] - size * lengths * ways[size - 1]
    return ways[-1]
