"""Incomplete U-statistics: the mean of a kernel over randomly drawn tuples."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from tuplestat._core._errors import InputError, Option
from tuplestat._core._progress import Progress
from tuplestat._core._threads import map_tasks
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators._all_tuples import MAX_EVALUATIONS
from tuplestat.ustat._estimators._estimator import Estimator, Replicator, Run
from tuplestat.ustat._estimators._moments import Mean
from tuplestat.ustat._estimators._tiles import Tiles, distinct_tuples

_TASK_SIZE, _SMALLEST_TASK = 2**18, 256


def sampled_values(tile: Tiles, run: Run) -> Iterator[tuple[Indices, Floats]]:
    """Batches of tuples, with the kernel's values on them."""
    assert run.n_tuples is not None
    total, orders = run.n_tuples, len(tile.orderings)
    if total * orders > MAX_EVALUATIONS:
        raise InputError(
            "{total:,} tuples in {orders:,} orders each are past the limit of {limit:,} "
            "evaluations. Pass {option}{most:_} or fewer.",
            total=total,
            orders=orders,
            limit=MAX_EVALUATIONS,
            option=Option("n_tuples"),
            most=MAX_EVALUATIONS // orders,
        )
    # A tuple costs more to draw at a high degree, and more to evaluate in many orders.
    step = max(_TASK_SIZE // (orders * max(tile.degree**2 // 16, 1)), _SMALLEST_TASK)

    def batch(first: int) -> tuple[Indices, Floats]:
        rng = np.random.default_rng([run.seed, first])
        tuples = distinct_tuples(rng, tile.series.n, min(step, total - first), tile.degree)
        parts = []
        for top in range(0, len(tuples), tile.size):
            part = tuples[top : top + tile.size]
            heads, last = np.ascontiguousarray(part[:, :-1]), part[:, -1:]
            parts.append(tile(heads, last))
            tile.require_finite(parts[-1], heads, last, True)
        return tuples, np.concatenate(parts).ravel()

    with Progress(total, "tuples", show=run.progress) as progress:
        for tuples, values in map_tasks(batch, range(0, total, step), run.workers):
            yield tuples, values
            progress.advance(len(values))


class SampledStatistic(Estimator):
    """Each tuple's deviation is credited to its m rows, and the credits are treated as a mean.

    That counts the variance from sampling tuples m times, so the excess is taken off again.
    """

    def __init__(self, tile: Tiles, run: Run) -> None:
        n, self._degree = tile.series.n, tile.degree
        credit, visits = np.zeros(n), np.zeros(n)
        size, total, squares, centre = 0, 0.0, 0.0, math.nan
        for tuples, values in sampled_values(tile, run):
            centre = centre if size else float(values.mean())
            values = values - centre
            np.add.at(credit, tuples.ravel(), np.repeat(values, self._degree))
            np.add.at(visits, tuples.ravel(), 1.0)
            size, total, squares = (
                size + len(values),
                total + values.sum(),
                squares + float(values @ values),
            )
        shift = total / size
        self._value = centre + shift
        self._variance = max(squares / size - shift**2, 0.0)
        self._noise = self._variance / size
        self._influence = (credit - shift * visits) * (n / size)

    def value(self) -> float:
        return self._value

    def magnitude(self) -> float:
        return abs(self._value) + math.sqrt(self._variance)

    def influence(self) -> Floats:
        return self._influence

    def over(self, labels: Indices, count: int) -> Replicator:
        sums = np.bincount(labels, self._influence, count) / len(labels)
        counted = float(sums @ sums)
        wanted = max(counted - (self._degree - 1) * self._noise, self._noise)
        factor = math.sqrt(wanted / counted) if counted > 0 else 0.0
        return Mean(self._value + factor * self._influence).over(labels, count)
