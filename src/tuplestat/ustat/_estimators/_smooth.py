"""Smooth functions of several statistics, linearised afresh in each replicate."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators._estimator import Estimator, Replicator
from tuplestat.ustat._estimators._ratio import combine

_RELATIVE_STEP = 6e-6  # the cube root of the machine epsilon suits central differences


class Smooth(Estimator):
    def __init__(self, function: Callable[..., Any], parts: Sequence[Estimator], name: str) -> None:
        self._function, self._parts, self._name = function, parts, name
        self.most_blocks = min(part.most_blocks for part in parts)

    def _apply(self, arguments: Floats) -> Floats:
        """The function on each column of ``arguments``."""
        try:
            with np.errstate(all="ignore"):
                values = np.asarray(self._function(*arguments), dtype=float)
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"{self._name!r} failed on {len(arguments)} array(s), one for each kernel "
                f"({error}). It must work elementwise: use NumPy's functions."
            ) from error
        if values.shape != arguments.shape[1:]:
            raise ValueError(
                f"{self._name!r} returned shape {values.shape} for arguments of shape "
                f"{arguments.shape[1:]}. It must work elementwise, and give one statistic."
            )
        return values

    def _with_gradient(self, point: Floats, scales: Floats) -> tuple[Floats, Floats]:
        k, width = point.shape
        steps = np.maximum(_RELATIVE_STEP * scales[:, None], 1e-9 * np.abs(point)) + 1e-300
        shifts = np.eye(k)[:, :, None] * steps[:, None]
        points = np.concatenate(
            [point[:, None], point[:, None] + shifts, point[:, None] - shifts], 1
        )
        values = self._apply(points.reshape(k, -1)).reshape(-1, width)
        with np.errstate(all="ignore"):
            slopes = (values[1 : k + 1] - values[k + 1 :]) / ((point + steps) - (point - steps))
        return values[0], slopes

    @cached_property
    def _point(self) -> Floats:
        return np.array([[part.value()] for part in self._parts])

    def _magnitudes(self) -> Floats:
        return np.array([part.magnitude() for part in self._parts])

    def _scales(self) -> Floats:
        """What steps are relative to. A tiny share must not be stepped across 0."""
        magnitudes = self._magnitudes()
        return np.clip(np.abs(self._point.ravel()), 1e-4 * magnitudes, magnitudes)

    def value(self) -> float:
        value = float(self._apply(self._point)[0])
        if not math.isfinite(value):
            raise ValueError(
                f"{self._name!r} is {value} on these data, where its arguments are "
                f"{self._point.ravel().tolist()}. Check for a constant column or a zero divisor."
            )
        return value

    def _gradient(self) -> Floats:
        self.value()
        gradient = self._with_gradient(self._point, self._scales())[1].ravel()
        if not np.isfinite(gradient).all():
            raise ValueError(
                f"{self._name!r} has no derivative at {self._point.ravel().tolist()}, "
                "so its sampling error cannot be estimated."
            )
        return gradient

    def magnitude(self) -> float:
        # Differencing leaves more noise in the gradient than rounding leaves in a sum.
        return 1e3 * float(np.abs(self._gradient()) @ self._magnitudes())

    def revisits_tuples(self, count: int) -> bool:
        return any(part.revisits_tuples(count) for part in self._parts)

    def influence(self) -> Floats:
        gradient = self._gradient()
        total = gradient[0] * self._parts[0].influence()
        for slope, part in zip(gradient[1:], self._parts[1:], strict=True):
            total += slope * part.influence()
        return total

    def over(self, labels: Indices, count: int) -> Replicator:
        replicators = [part.over(labels, count) for part in self._parts]
        scales = self._scales()

        def replicate(weights: Floats) -> tuple[Floats, Floats]:
            ratios, influences = zip(*(part(weights) for part in replicators), strict=True)
            values, slopes = self._with_gradient(np.array(ratios), scales)
            return values, combine(influences, slopes)

        return replicate
