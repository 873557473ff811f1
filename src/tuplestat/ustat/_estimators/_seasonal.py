"""A statistic of a series with seasons, whose target is its value over whole cycles.

The seasons recur for certain, so they are no sampling error. Each season's mean is taken off the
influence values, and what is left is bootstrapped as a mean.
"""

from __future__ import annotations

import math

import numpy as np

from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators._estimator import Estimator, Replicator
from tuplestat.ustat._estimators._moments import Mean


class _Seasonal(Estimator):
    def __init__(self, inner: Estimator, seasons: Indices) -> None:
        self._inner, self._seasons, self._sizes = inner, seasons, np.bincount(seasons)
        influence = inner.influence()
        means = np.bincount(seasons, influence) / np.maximum(self._sizes, 1)
        self._anomalies = influence - means[seasons]
        # Seasons that occur unequally often move the statistic off its target by this much.
        self._tilt = float(means[self._sizes > 0].mean() - influence.mean())

    def value(self) -> float:
        return self._inner.value()

    def magnitude(self) -> float:
        return self._inner.magnitude()

    def influence(self) -> Floats:
        return self._anomalies

    def link(self, standard_error: float) -> Floats | None:
        return self._inner.link(standard_error)

    def over(self, labels: Indices, count: int) -> Replicator:
        n, width = len(labels), len(self._sizes)
        # Fitting the seasons' means takes some variance from blocks that are not whole cycles.
        cells, rows = np.unique(labels * width + self._seasons, return_counts=True)
        left = n - np.sum(rows**2 / self._sizes[cells % width])
        if left < n / 10:
            raise ValueError("The blocks are the seasons, so nothing varies between them.")
        restored = (n - np.sum(np.bincount(labels) ** 2) / n) / left
        sums = np.bincount(labels, self._anomalies) / n
        scale = math.sqrt(restored + self._tilt**2 / (sums @ sums or math.inf))
        return Mean(self.value() + scale * self._anomalies).over(labels, count)


def over_whole_cycles(estimator: Estimator, series: Series) -> Estimator:
    return estimator if series.seasons is None else _Seasonal(estimator, series.seasons)
