"""Sen's slope: the median of the slopes between all pairs of rows of one season.

The pairs with slopes between a and b are those that x - a t and x - b t put in opposite orders.
They can be counted and sampled as inversions, so Floyd and Rivest's selection needs three rounds
of sorting, where the pairs number n^2.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tuplestat._core._threads import poll
from tuplestat.ustat._data._order import inversions, stable_order
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators._terms import invert
from tuplestat.ustat._shifts._pairs import all_slopes, inverted_pairs

_MOST_FORMED = 150_000  # pairs of one series
_PAIRS_AT_ONCE = 2**16


def sen_slopes(values: Floats, times: Floats, starts: Indices) -> Floats:
    """Of each series, in a row. It is arranged by season, and ``starts`` bounds the seasons."""
    sizes = np.diff(starts)
    count = int(sizes @ (sizes - 1)) // 2
    if count > _MOST_FORMED or not np.diff(times).all():
        seasons = np.repeat(np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))), sizes)
        return np.array(
            [_Slopes(x, t, seasons).median() for x, t in zip(values, times, strict=True)]
        )
    medians, step = [], max(1, _PAIRS_AT_ONCE // count)
    for at in range(0, len(values), step):
        slopes = all_slopes(values[at : at + step], times[at : at + step], starts)
        slopes.partition(count // 2, axis=1)
        upper = slopes[:, count // 2].copy()
        medians.append(upper if count % 2 else (slopes[:, : count // 2].max(axis=1) + upper) / 2)
    return np.concatenate(medians)


class _Cut(NamedTuple):
    order: Indices  # of x - slope t, within seasons
    below: int  # the pairs with a smaller slope


class _Slopes:
    def __init__(self, x: Floats, times: Floats, seasons: Indices) -> None:
        self._seasons = seasons if seasons[-1] else None
        falling = self._by_season(stable_order(-times)[0])
        if not np.diff(times).all():  # rows of one time have no slope, so they must never swap
            order = np.lexsort([x, times, seasons])
            x, times = x[order], times[order]
        self._x, self._times = x, times
        self._centred, self._offsets = x - np.median(x), times - times.mean()
        self._scale = float(np.median(np.abs(self._centred)) / np.ptp(times))
        self._ends = _Cut(np.arange(len(x)), 0), self._counted(falling)

    def _by_season(self, order: Indices) -> Indices:
        if self._seasons is None:
            return order
        return order[np.argsort(self._seasons[order], kind="stable")]

    @staticmethod
    def _counted(order: Indices) -> _Cut:
        return _Cut(order, int(inversions(order).astype(np.int64).sum()) // 2)

    def _cut(self, slope: float) -> _Cut:
        poll()
        return self._counted(
            self._by_season(stable_order(self._centred - slope * self._offsets)[0])
        )

    def _between(self, low: _Cut, high: _Cut, most: int) -> Floats:
        """The sorted slopes between two cuts, or a stratified sample of ``most``."""
        count = high.below - low.below
        picks = np.arange(min(count, most))
        if count > most:
            picks = ((picks + np.random.default_rng(0).random(most)) * (count / most)).astype(
                np.intp
            )
        s, t = low.order[inverted_pairs(invert(low.order)[high.order], picks)]
        spans = self._times[t] - self._times[s]
        return np.sort((self._x[t] - self._x[s])[spans != 0] / spans[spans != 0])

    def median(self) -> float:
        count = self._ends[1].below
        if not count:
            raise ValueError("No two rows of one season differ in time, so there is no slope.")
        lower, upper = self._select((count - 1) // 2)
        if count % 2:
            return lower
        return (lower + (self._select(count // 2)[0] if upper is None else upper)) / 2

    def _select(self, k: int) -> tuple[float, float | None]:
        """Order statistic k, and the next if it came to hand."""
        low, high = self._ends
        size = max(len(self._x) // 2, 2**11)
        # Cuts keep this clear of a pivot, whose ties rounding would put on either side.
        margin, clearance = math.isqrt(size) * 3 // 2, 2.0**-48
        while (count := high.below - low.below) > 16 * size:
            sample = self._between(low, high, size)
            guess = (k - low.below) * len(sample) // count
            pivots = sample.take([guess - margin, guess + margin], mode="clip").tolist()
            for pivot, side in zip(pivots, (1, -1), strict=True):
                gap = side * (clearance * (abs(pivot) + self._scale) + 1e-200)
                cut = self._cut(pivot + gap)
                if (cut.below <= k) != (side > 0):  # the rank is not on the inner side
                    inner, cut = cut, self._cut(pivot - gap)
                    if (cut.below <= k) == (side > 0):
                        return pivot, pivot if k + 1 < max(inner.below, cut.below) else None
                if low.below <= cut.below <= k:
                    low = cut
                elif k < cut.below <= high.below:
                    high = cut
            if high.below - low.below > count // 2:
                clearance *= 4
        slopes, place = self._between(low, high, 16 * size), k - low.below
        following = float(slopes[place + 1]) if place + 1 < len(slopes) else None
        return float(slopes[min(place, len(slopes) - 1)]), following
