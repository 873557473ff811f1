"""The standard error of Kendall's tau between two unrelated series that have memory.

The classical variance, with ties, is multiplied by two factors. One is for spreads that move
together. The other is Bartlett's sum over the products of the two autocorrelations, which is 1 if
either series has no memory. Both are far less noisy than a variance between blocks, so independent
rows keep nearly all the power of the classical test.

Neither sees a correlation that slowly changes sign. That shows as long stretches of the influence
values that vary more than the formula allows, and the error then rises steeply past theirs.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from tuplestat.ustat._data._ranking import Ranking
from tuplestat.ustat._data._types import Floats, Indices

_CLEAR = 2.5  # standard errors of an autocorrelation
_STRETCHES, _USUAL_EXCESS = (6, 10, 16, 25), 1.4


def kendall_null_error(x: Ranking, y: Ranking, influence: Floats, is_tau_b: bool) -> float:
    n = len(x.order)
    (a, cubes_x), (b, cubes_y) = _untied(x), _untied(y)
    variance = 4 * (cubes_x / 3 - a) * (cubes_y / 3 - b) / max(n - 2, 1) + 2 * a * b
    classical = variance / (n * (n - 1)) / (a * b if is_tau_b else (n * (n - 1)) ** 2)
    products = x.scores * y.scores
    shared_spread = float(products @ products) / n - (float(products.sum()) / n) ** 2
    del products
    variance = classical * max(1.0, shared_spread) * max(1.0, _shared_memory(x, y))
    excess = _slow_variance(influence) / variance
    return math.sqrt(variance * max(1.0, min((excess / _USUAL_EXCESS) ** 8, 2 * excess)))


@lru_cache(maxsize=8)
def _stretches(n: int) -> tuple[Indices, Indices, Floats]:
    """Where those of every count start and stop, and the weights of their squared sums."""
    counts = [min(count, n) for count in _STRETCHES]
    edges = [np.arange(count + 1) * n // count for count in counts]
    starts, stops = np.concatenate([e[:-1] for e in edges]), np.concatenate([e[1:] for e in edges])
    return (
        starts,
        stops,
        1 / (len(counts) * n * (stops - starts) * np.repeat(np.subtract(counts, 1), counts)),
    )


def _slow_variance(influence: Floats) -> float:
    """Of the mean, from the spread between stretches, averaged over several counts of them."""
    starts, stops, weights = _stretches(len(influence))
    running = np.zeros(len(influence) + 1)
    np.cumsum(influence, out=running[1:])
    sums = running[stops] - running[starts] - (stops - starts) * (running[-1] / len(influence))
    return float(weights @ sums**2)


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
