"""Mann and Kendall's score, its p-value under memory, and the slopes that it does not reject.

With u a season's centred ranks over their number, and c its centred places doubled, the score is
close to 2 c'u. That is a contrast of the series u, whose variance each model of noise gives.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tuplestat._core._threads import poll
from tuplestat.ustat._data._cosines import Noise
from tuplestat.ustat._data._order import inversions
from tuplestat.ustat._data._ranking import Ranking
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._intervals import SMALLEST_PVALUE
from tuplestat.ustat._shifts._noise import slow_models
from tuplestat.ustat._shifts._pairs import sign_sums
from tuplestat.ustat._shifts._record import FEWEST_ROWS
from tuplestat.ustat._shifts._sen import sen_slopes

_SLOW_ODDS = 0.3, 0.02
_MOST_COMPARED = 250  # rows of a season; more are sorted
_VALUES_AT_ONCE = 2**15
_CLOSE_ENOUGH, _MOST_STEPS = 0.003, 80


class Layout:
    """What all columns with the same run of seasons share. Its arrays are arranged by season."""

    def __init__(self, seasons: Indices, memory: str) -> None:
        n = len(seasons)
        self.order = np.argsort(seasons, kind="stable")
        self.starts = np.flatnonzero(np.diff(seasons[self.order], prepend=-1, append=-1))
        sizes = np.diff(self.starts)
        self.n_pairs = int(sizes @ (sizes - 1)) // 2
        self._sizes = np.repeat(sizes, sizes).astype(float)
        self._back: Indices | slice = slice(None)
        if len(sizes) > 1:  # a row alone in its season scores 0, which would pass for calm noise
            back = np.argsort(self.order)
            self._back = back[self._sizes[back] > 1]
        self._is_short = sizes.max() <= _MOST_COMPARED
        places = 2 * (np.arange(n) - np.repeat(self.starts[:-1], sizes)) + 1 - self._sizes
        self._scales = 1 / self._sizes
        if len(sizes) > 1:  # in a short season, the score varies more than the contrast does
            m = np.maximum(self._sizes, 2)
            self._scales *= m / (m + 1) * np.sqrt((m + 2.5) / (m - 1))
        line = places[self._back]
        self._noise = Noise(len(line), slow_models(len(line), memory, _SLOW_ODDS))
        self._line, self._variances = self._noise.cosines(line), self._noise.variances_of(line)
        # Even independent rows fall into perfect order this often.
        self._least = max(SMALLEST_PVALUE, math.exp(-sum(map(math.lgamma, sizes + 1.0))))

    def _sign_sums(self, values: Floats) -> tuple[Floats, Floats]:
        if self._is_short:
            return sign_sums(values, self.starts)
        scores, signs = np.full(len(values), float(self.n_pairs)), np.empty(values.shape)
        for j, column in enumerate(values):
            for season in map(slice, self.starts[:-1], self.starts[1:]):
                poll()
                ranking = Ranking.of(column[season])
                tied = ranking.sizes @ (ranking.sizes - 1) / 2 if ranking.has_ties else 0
                scores[j] -= tied + inversions(ranking.order).sum()
                signs[j, season] = 2 * ranking.midranks() - (len(ranking.order) + 1)
        return scores, signs

    def test(self, values: Floats) -> tuple[Floats, Floats]:
        """Each series' score, and the chance of one as far from 0 on its side."""
        scores, signs = self._sign_sums(values)
        fit = self._noise.fit((signs * self._scales)[:, self._back], self._line)
        return scores, np.clip(fit.contrast_tail(self._variances, scores), self._least, 0.5)


class Batch(NamedTuple):
    """Some columns without their gaps, one a row, arranged by season."""

    columns: Indices
    layout: Layout
    values: Floats
    times: Floats

    def slopes(self) -> Floats:
        return sen_slopes(self.values, self.times, self.layout.starts)

    def end(self, slopes: Floats, tails: Floats, side: int, tail: float) -> Floats:
        """The farthest slopes on one side for which x - slope t is not rejected.

        ``tails`` are those of the data. They bracket the end at a slope of 0, so that the interval
        agrees with the test. The search then interpolates on the normal scale.
        """
        from scipy.special import ndtri

        offsets = self.times - self.times.mean(axis=1, keepdims=True)
        residuals = self.values - slopes[:, None] * offsets
        residuals -= np.median(residuals, axis=1, keepdims=True)
        typical = np.median(np.abs(residuals), axis=1)
        typical = np.where(typical > 0, typical, np.abs(residuals).mean(axis=1))
        unit, goal = typical / np.linalg.norm(offsets, axis=1), -float(ndtri(tail))
        # By row: the reach from the slope, and the normal score there.
        inner, outer = np.zeros((2, len(slopes))), np.full((2, len(slopes)), np.inf)

        def note(rows: Indices, reach: Floats, scores: Floats) -> None:
            is_kept = scores <= goal
            inner[:, rows[is_kept]] = reach[is_kept], scores[is_kept]
            outer[:, rows[~is_kept]] = reach[~is_kept], scores[~is_kept]

        facing = np.flatnonzero(side * slopes < 0)
        note(facing, np.abs(slopes[facing]), -ndtri(tails[facing]))
        rows = np.flatnonzero(unit > 0)
        for step in range(_MOST_STEPS):
            (near, low), (far, high) = inner[:, rows], outer[:, rows]
            is_open = (far - near > _CLOSE_ENOUGH * (near + unit[rows] / 10)) & (
                goal - low > _CLOSE_ENOUGH
            )
            if not (rows := rows[is_open]).size:
                break
            near, low, far, high = near[is_open], low[is_open], far[is_open], high[is_open]
            grown = near * np.clip(goal / np.maximum(low, 0.1), 1 + 0.02 * step, 4)
            edge = min(0.5, 0.02 + 0.04 * step)  # jumps, as ties make, are left to bisection
            share = np.clip((goal - _CLOSE_ENOUGH / 2 - low) / (high - low), edge, 1 - edge)
            reach = np.where(np.isinf(far), grown, near + share * (far - near))
            if step == 0:
                first = 2 * goal * unit[rows]
                reach = np.where((near < first) & (first < far), first, reach)
            tried = residuals[rows] - side * reach[:, None] * offsets[rows]
            scores, found = self.layout.test(tried)
            note(rows, reach, side * np.sign(scores) * ndtri(found))
        else:
            inner[0, rows[np.isinf(outer[0, rows])]] = np.inf
        return slopes + side * inner[0]


def batches(values: Floats, times: Floats, seasons: Indices, memory: str) -> Iterator[Batch]:
    """The columns that have enough rows, in batches that share a layout."""
    present = ~np.isnan(values)
    groups: dict[bytes | int, list[int]] = {}
    is_seasonal = seasons.any() and not present.all()
    for j, count in enumerate(present.sum(axis=1).tolist()):
        if count >= FEWEST_ROWS:
            groups.setdefault(seasons[present[j]].tobytes() if is_seasonal else count, []).append(j)
    for group in groups.values():
        own = seasons[present[group[0]]]
        if len(own) - np.count_nonzero(np.bincount(own)) < FEWEST_ROWS - 1:
            continue
        layout, step = Layout(own, memory), max(1, _VALUES_AT_ONCE // len(own))
        for at in range(0, len(group), step):
            columns = np.array(group[at : at + step])
            rows = np.nonzero(present[columns])[1].reshape(len(columns), -1).take(layout.order, 1)
            yield Batch(columns, layout, values[columns[:, None], rows], times[rows])
