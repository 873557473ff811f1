"""Hoeffding's D and the distance covariance, and the degenerate kernel that they share.

Double centring turns |x_s - x_t| into -2 min(x_s, x_t), so both rest on products of minima: of the
values for the distance covariance, and of the midranks for Hoeffding's D.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from operator import call

import numpy as np

from tuplestat._core._threads import map_tasks
from tuplestat.ustat._data._ranking import Ranking
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators import _dependence_sweeps as sweeps

_ROWS_FOR_THREADS = 10_000


def value_scores(column: Ranking) -> Floats:
    """The values less their median, so that an offset costs no accuracy."""
    scores = np.empty(len(column.order))
    scores[column.order] = column.ascending - column.ascending[len(scores) // 2]
    return scores


def _minimum_sums(column: Ranking, scores: Floats) -> Floats:
    """The sum over t of min(score_s, score_t), for scores that rise with the column."""
    rising = scores[column.order]
    sums = np.empty_like(rising)
    sums[column.order] = np.cumsum(rising) + rising * np.arange(len(rising) - 1, -1, -1)
    return sums


def _require_rows(name: str, n: int, degree: int) -> None:
    if n < degree:
        raise ValueError(f"{name} needs at least {degree} rows, but the series has {n}.")


def hoeffding(x: Ranking, y: Ranking) -> float:
    """The U-statistic of degree 5. Without ties it lies between -1/60 and 1/30."""
    n = len(x.order)
    _require_rows("Hoeffding's D", n, 5)
    x_ranks, y_ranks = (
        column.by_row(column.starts[1:].astype(float))[x.order].astype(np.intp) for column in (x, y)
    )
    # Each point cuts the others into quadrants, and the kernel counts pairs of opposite ones.
    both = sweeps.dominated_counts(x_ranks, y_ranks) - 1.0
    only_x, only_y = x_ranks - 1 - both, y_ranks - 1 - both
    neither = n - 1 - both - only_x - only_y
    concordant, discordant = both * neither, only_x * only_y
    overlapping = concordant * (both + neither - 1) + discordant * (only_x + only_y - 1)
    return float(np.sum((concordant - discordant) ** 2 - overlapping)) / math.perm(n, 5)


def distance_covariance(x: Ranking, y: Ranking) -> float:
    """The U-statistic of degree 4: the unbiased estimate of the squared distance covariance."""
    n = len(x.order)
    _require_rows("The distance covariance", n, 4)
    u, v = value_scores(x), value_scores(y)
    passes = _product_passes(x, y, u, v, np.zeros(n, dtype=np.intp), 1)
    products = 2 * sum(one_pass().item() for one_pass in passes)
    u_sums, v_sums = _minimum_sums(x, u) - u, _minimum_sums(y, v) - v
    rows = 2 * np.sum(u_sums * v_sums) / (n - 2)
    totals = u_sums.sum() * v_sums.sum() / ((n - 1) * (n - 2))
    return float(4 * (products - rows + totals) / (n * (n - 3)))


EXACT_STATISTICS = {"hoeffding": hoeffding, "distance_covariance": distance_covariance}


def _product_passes(
    x: Ranking, y: Ranking, u: Floats, v: Floats, labels: Indices, count: int
) -> list[Callable[[], Floats]]:
    """Independent passes that together sum min(u_s, u_t) min(v_s, v_t) over each pair once."""
    n = len(u)
    ranks = np.empty(n, dtype=np.intp)
    ranks[y.order] = np.arange(n)
    falling = x.order[::-1]
    points = (u[falling], v[falling], ranks[falling], labels[falling], count)
    leaf_bits = min(max(count.bit_length() - 1, 5), 8)  # a pass costs about as much as count pairs
    shifts = range(leaf_bits, (n - 1).bit_length(), sweeps.DIGIT_BITS)
    digits = (partial(sweeps.digit_pairs, *points, shift) for shift in shifts)
    return [partial(sweeps.leaf_pairs, *points, leaf_bits), *digits]


def centred_product_sums(
    x: Ranking, y: Ranking, u: Floats, v: Floats, labels: Indices, workers: int
) -> Floats:
    """Between-block sums of the product of two double-centred min kernels.

    The scores ``u`` and ``v`` rise with ``x`` and ``y``. The kernel is
    (min(u_s, u_t) - alpha_s - alpha_t) (min(v_s, v_t) - beta_s - beta_t).
    """
    count = int(labels.max()) + 1
    alpha, beta = _minimum_sums(x, u) / len(u), _minimum_sums(y, v) / len(v)
    alpha -= alpha.mean() / 2
    beta -= beta.mean() / 2

    def cross_terms(column: Ranking, scores: Floats, centring: Floats) -> Floats:
        falling = column.order[::-1]
        return -sweeps.weighted_minima(scores[falling], centring[falling], labels[falling], count)

    passes = _product_passes(x, y, u, v, labels, count)
    passes += [partial(cross_terms, x, u, beta), partial(cross_terms, y, v, alpha)]
    half = np.zeros((count, count))
    half += np.outer(np.bincount(labels, alpha * beta), np.bincount(labels))
    half += np.outer(np.bincount(labels, alpha), np.bincount(labels, beta))
    for part in map_tasks(call, passes, workers if len(labels) >= _ROWS_FOR_THREADS else 1):
        half += part
    sums = half + half.T
    np.fill_diagonal(sums, 0.0)
    return sums
