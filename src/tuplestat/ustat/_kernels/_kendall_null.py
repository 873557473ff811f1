"""The standard error of Kendall's tau between two unrelated series that have memory.

The classical variance, with ties, is multiplied by two factors. One is for spreads that move
together. The other is Bartlett's sum over the products of the two autocorrelations, which is 1 if
either series has no memory. Both are far less noisy than a variance between blocks, so independent
rows keep nearly all the power of the classical test.
"""

from __future__ import annotations

import math

import numpy as np

from tuplestat.ustat._data._ranking import Ranking

_CLEAR = 2.5  # standard errors of an autocorrelation


def kendall_null_error(x: Ranking, y: Ranking, is_tau_b: bool) -> float:
    n = len(x.order)
    (a, cubes_x), (b, cubes_y) = _untied(x), _untied(y)
    variance = 4 * (cubes_x / 3 - a) * (cubes_y / 3 - b) / max(n - 2, 1) + 2 * a * b
    classical = variance / (n * (n - 1)) / (a * b if is_tau_b else (n * (n - 1)) ** 2)
    products = x.scores * y.scores
    shared_spread = float(products @ products) / n - (float(products.sum()) / n) ** 2
    return math.sqrt(classical * max(1.0, shared_spread) * max(1.0, _shared_memory(x, y)))


def _untied(column: Ranking) -> tuple[float, float]:
    """n^2 and n^3, each less the same power of every group of ties."""
    n = float(len(column.order))
    if not column.has_ties:
        return n**2 - n, n**3 - n
    sizes = column.sizes.astype(float)
    return n**2 - float(sizes @ sizes), n**3 - float(sizes**2 @ sizes)


def _shared_memory(x: Ranking, y: Ranking) -> float:
    """Over the near lags, and over far ones at which both series are clearly correlated."""
    n = len(x.order)
    r, s = x.autocorrelations[: n // 5 + 1], y.autocorrelations[: n // 5 + 1]
    kept = np.minimum(np.abs(r), np.abs(s)) > _CLEAR / math.sqrt(n)
    kept[: 3 + int(4 * max(x.memory, y.memory))] = True
    return 2 * float(r[kept] @ s[kept]) - 1
