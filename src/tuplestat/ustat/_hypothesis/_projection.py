"""Tests that a degenerate kernel's mean is 0, by the first of its projections that remains."""

from __future__ import annotations

import math
from itertools import combinations, permutations

import numpy as np

from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators._all_tuples import GeneralStatistic
from tuplestat.ustat._estimators._estimator import UStatistic
from tuplestat.ustat._hypothesis._resampler import Resampler, Verdict
from tuplestat.ustat._hypothesis._sums import (
    count_tuples,
    longest_memory_of,
    main_effects,
    skewness_of,
    spread_over_tuples,
    tuple_counts,
)
from tuplestat.ustat.summation import _combinations

CLAIMS = {"two-sided": "is 0", "greater": "is at most 0", "less": "is at least 0"}


def projected_verdict(estimator: UStatistic, order: int, resampler: Resampler) -> Verdict:
    """The test of a kernel's projection, with one multiplier for each of its ``order`` members."""
    count, degree = len(resampler.lengths), estimator.degree
    sums = _marginal_sums(estimator, order, resampler.units, count)
    if order < degree:
        sums = _as_lower_degree(sums, resampler.lengths, degree)
    resampler.choose_blocks(
        longest_memory_of(sums, resampler.lengths), skewness_of(sums, resampler.lengths)
    )
    return resampler.compare([sums])


def _marginal_sums(estimator: UStatistic, order: int, units: Indices, count: int) -> Floats:
    """The sums over ordered tuples of distinct units, by the units of their first members."""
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
