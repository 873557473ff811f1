"""The mean, variance and covariance. Columns are centred first, so an offset costs no accuracy."""

from __future__ import annotations

import numpy as np

from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators._estimator import Estimator, Replicator
from tuplestat.ustat._estimators._ratio import block_ratio
from tuplestat.ustat._estimators._terms import PairStatistic, Product


class Mean(Estimator):
    def __init__(self, values: Floats) -> None:
        self._centre = float(values.mean())
        self._centred = values - self._centre

    def value(self) -> float:
        return self._centre + float(self._centred.mean())

    def magnitude(self) -> float:
        return float(np.abs(self._centred).mean())

    def influence(self) -> Floats:
        return self._centred

    def over(self, labels: Indices, count: int) -> Replicator:
        totals = np.bincount(labels, self._centred, count).astype(float)[:, None]
        lengths = np.bincount(labels, minlength=count).astype(float)

        def replicate(weights: Floats) -> tuple[Floats, Floats]:
            sums = np.repeat(totals, weights.shape[1], axis=1)
            return self._centre + block_ratio(sums, weights, lengths, 1), sums

        return replicate


def covariance(x: Floats, y: Floats) -> PairStatistic:
    """The kernel (x_s - x_t) (y_s - y_t) / 2."""
    x, y = x - x.mean(), y - y.mean()
    half = x * y / 2
    products = [Product(half), Product(1.0, half), Product(x / -2, y), Product(y / -2, x)]
    return PairStatistic(len(x), products, scale=float(np.abs(half).mean()))
