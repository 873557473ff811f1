"""Spearman's kernel of degree 3: 3 sign(x1 - x2) sign(y1 - y3), symmetrised.

Its sum over three distinct blocks needs no tensor. It is a product of two signed row sums, less
the part in which the second and third rows share a block j. For a first row in block i, that part
is C[i, j] = sum over s in i of A[s, j] B[s, j], where A and B are the signs summed over block j.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from tuplestat._core._errors import InputError
from tuplestat.ustat._blocks._rules import DEFAULT_BLOCKS
from tuplestat.ustat._data._ranking import Ranking
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators._estimator import BlockSums, UStatistic
from tuplestat.ustat._estimators._order_based import kendall_a
from tuplestat.ustat._estimators._sweeps import SignProducts, in_lanes

_MOST_MATRIX_BLOCKS = 2048
_MOST_CROSSED_ROWS = 5_000_000

# weights -> (C @ weights**2, C.T @ weights)
_SharedBlock = Callable[[Floats], tuple[Floats, Floats]]


def _signed_sums(ranking: Ranking, weights: Floats) -> Floats:
    """The sum over t of weights[t] sign(x_s - x_t)."""
    running = np.concatenate([[0.0], np.cumsum(weights[ranking.order])])[ranking.starts]
    return ranking.by_row(running[:-1] + running[1:] - running[-1])


def _own_signs(ranking: Ranking, labels: Indices, lengths: Indices) -> Floats:
    """The sum of sign(x_s - x_t) over the rows of the same block."""
    n = len(labels)
    ranks = Ranking.of(labels * (n + 1.0) + ranking.midranks()).midranks()
    return 2 * ranks - (2 * np.cumsum(lengths) - lengths + 1)[labels]


class Spearman(UStatistic):
    degree = 3

    def __init__(self, series: Series) -> None:
        self._series, self._n = series, series.n
        self._x, self._y = series.ranking(0), series.ranking(1)

    @cached_property
    def _signs(self) -> tuple[Floats, Floats, Floats]:
        """Each row's sums of the signs in x, of those in y, and of their products."""
        a, b = (2 * ranking.midranks() - (self._n + 1) for ranking in (self._x, self._y))
        return a, b, kendall_a(self._x, self._y).row_sums

    def value(self) -> float:
        a, b, same = self._signs
        return 3 * float((a * b - same).sum()) / (self._n * (self._n - 1) * (self._n - 2))

    def magnitude(self) -> float:
        return 1.0

    def influence(self) -> Floats:
        a, b, same = self._signs
        sums = a * b - _signed_sums(self._x, b) - _signed_sums(self._y, a) - 3 * same
        return 3 * sums / ((self._n - 1) * (self._n - 2))

    def block_sums(self, labels: Indices, count: int) -> BlockSums:
        lengths = np.bincount(labels, minlength=count)
        own = [_own_signs(ranking, labels, lengths) for ranking in (self._x, self._y)]
        signs = SignProducts([self._x, self._y], own, labels, lengths.astype(float))
        if count <= _MOST_MATRIX_BLOCKS:
            shared = _shared_by_matrix(signs, count)
        else:
            shared = self._shared_by_sweep(labels, lengths, own[0] * own[1])

        def block_sums(weights: Floats) -> Floats:
            sums = in_lanes(signs.gradient, weights)
            as_first, as_pair = shared(weights)
            sums -= as_first + 2 * weights * as_pair
            return sums

        return block_sums

    def _shared_by_sweep(self, labels: Indices, lengths: Indices, own: Floats) -> _SharedBlock:
        """C is Kendall's sum between the rows and the crossed points (x_t, y_u) of each block."""
        count, n_crossed = len(lengths), int(lengths @ lengths)
        if n_crossed > max(_MOST_CROSSED_ROWS, self._n):
            raise InputError(
                "Spearman's rho takes at most {most:,} blocks, unless their squared lengths sum to "
                "under {limit:,}; these {count:,} blocks give {crossed:,}. "
                "Use longer blocks, or {default}.",
                most=_MOST_MATRIX_BLOCKS,
                limit=_MOST_CROSSED_ROWS,
                count=count,
                crossed=n_crossed,
                default=DEFAULT_BLOCKS,
            )
        rows = np.argsort(labels, kind="stable")
        block = np.repeat(np.arange(count), lengths**2)
        place = np.arange(n_crossed) - (np.cumsum(lengths**2) - lengths**2)[block]
        members = np.divmod(place, lengths[block]) + (np.cumsum(lengths) - lengths)[block]
        x, y = (
            Ranking.of(np.concatenate([column, column[rows[member]]]))
            for column, member in zip(self._series.columns, members, strict=True)
        )
        kendall = kendall_a(x, y).block_sums(np.concatenate([labels, count + block]), 2 * count)
        diagonal = np.bincount(labels, own, count)[:, None]

        def shared(weights: Floats) -> tuple[Floats, Floats]:
            squares, zeros = weights**2, np.zeros_like(weights)
            as_first = kendall(np.vstack([zeros, squares]))[:count]
            as_pair = kendall(np.vstack([weights, zeros]))[count:]
            return as_first - diagonal * squares, as_pair - diagonal * weights

        return shared


def _shared_by_matrix(signs: SignProducts, count: int) -> _SharedBlock:
    # With all the weight on block j, the products are column j of C.
    matrix = in_lanes(signs.products, np.eye(count))
    return lambda weights: (matrix @ weights**2, matrix.T @ weights)
