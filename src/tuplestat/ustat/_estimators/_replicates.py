"""Runs a statistic's replicates. Statistics with as many blocks get the same weights."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from tuplestat._core._threads import map_tasks, poll
from tuplestat.ustat._blocks._classical import MovingBlocks
from tuplestat.ustat._blocks._weights import Weights, efron
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators._estimator import Estimator, Replicator
from tuplestat.ustat._estimators._ratio import weighted_squares
from tuplestat.ustat._estimators._sweeps import LANES

_MOST_KEPT_WEIGHTS = 2**24
_MOST_JOINED_WEIGHTS = 2**22
_WORKING_BYTES = 2**29
_LARGEST_REUSED_BYTES = 31 * 2**20
_SECONDS_FOR_THREADS = 0.0015  # threads with quicker batches mostly wait for the GIL
_FEWEST_LINEAR_ROWS, _MOST_CURVATURE = 10_000, 0.05


@dataclass(frozen=True)
class Blocked:
    """One statistic on its blocks, ready for weights."""

    estimator: Estimator
    labels: Indices
    replicator: Replicator
    centre: float
    influence: Floats  # of each block

    @classmethod
    def of(cls, estimator: Estimator, labels: Indices) -> Blocked:
        count = int(labels.max()) + 1
        replicator = estimator.over(labels, count)
        centre, influence = replicator(np.ones((count, 1)))
        return cls(estimator, labels, replicator, float(centre[0]), influence.ravel())


class Draws:
    """Weights in batches. Each has its own seed, so threads and kernels cannot change them."""

    def __init__(self, scheme: Weights, total: int, seed: int, keep: bool = False) -> None:
        self.scheme, self.total, self.seed = scheme, total, seed
        self._kept: dict[tuple[int, int], Floats] = {}
        self._room = _MOST_KEPT_WEIGHTS if keep else 0

    def firsts(self, count: int) -> range:
        groups = 32 if count <= 64 else 8 if count <= 512 else 4 if count <= 2048 else 1
        return range(0, self.total, groups * LANES)

    def source(self, count: int, first: int) -> tuple[np.random.Generator, int]:
        """A batch's generator and its size."""
        size = min(self.firsts(count).step, self.total - first)
        return np.random.default_rng([self.seed, first]), size

    def batch(self, count: int, first: int) -> Floats:
        if (weights := self._kept.get((count, first))) is None:
            rng, size = self.source(count, first)
            weights = self.scheme.draw_columns(rng, count, size)
            if weights.size <= self._room:
                self._kept[count, first] = weights
                self._room -= weights.size
        return weights


def keep_pages(size: int) -> None:
    """Spares work in arrays of about ``size`` bytes from faulting their pages in again and again.

    glibc keeps free memory up to twice the largest array freed so far. This one is never touched.
    """
    np.empty(min(size, _LARGEST_REUSED_BYTES), np.uint8)


def threads_for(workers: int, rows: int, count: int, draws: Draws) -> int:
    """As many as memory allows. A sweep holds some rows of lanes for each observation and block."""
    batch_bytes = 8 * (LANES * rows + 5 * draws.firsts(count).step * count)
    keep_pages(batch_bytes)
    return min(workers, max(2, _WORKING_BYTES // batch_bytes))


def replicate(
    blocked: Blocked, draws: Draws, workers: int, advance: Callable[[int], None] | None = None
) -> Floats:
    """The statistic under each set of weights, above each replicate's own standard error."""
    count, batches = len(blocked.influence), []
    workers = threads_for(workers, len(blocked.labels), count, draws)
    if blocked.estimator.revisits_tuples(count):
        work = _run_joined_batches(blocked.replicator, draws, count)
    else:
        work = _run_batches(blocked, draws, count, workers)
    for batch in work:
        batches.append(batch)
        if advance is not None:
            advance(batch.shape[1])
    return np.concatenate(batches, axis=1)


def errors_with_rows_mixed(blocked: Blocked) -> tuple[Floats, float]:
    """Some Efron replicates' standard errors, and the data's, with rows dealt to random blocks."""
    rng, count = np.random.default_rng(0), len(blocked.influence)
    # Preparing replicates may tune an estimator to its blocks, as it does a quantile's slope.
    replicator = copy.copy(blocked.estimator).over(rng.permutation(blocked.labels), count)
    batches = (efron().draw_columns(rng, count, LANES) for _ in range(8))
    errors = np.concatenate([_replicate(replicator, weights)[1] for weights in batches])
    return errors[np.isfinite(errors)], float(_replicate(replicator, np.ones((count, 1)))[1, 0])


def _replicate(replicator: Replicator, weights: Floats) -> Floats:
    """A batch's replicates, above their standard errors."""
    poll()
    values, influence = replicator(weights)
    return np.array([values, np.sqrt(weighted_squares(influence, weights))])


def _run_batches(blocked: Blocked, draws: Draws, count: int, workers: int) -> Iterator[Floats]:
    def work(first: int) -> Floats:
        return _replicate(blocked.replicator, draws.batch(count, first))

    start = time.perf_counter()
    opening = work(0)
    is_slow = time.perf_counter() - start >= _SECONDS_FOR_THREADS
    yield opening
    rest = _linear_work(blocked, draws, opening[0]) or work
    yield from map_tasks(rest, draws.firsts(count)[1:], workers if is_slow else 1)


def _linear_work(blocked: Blocked, draws: Draws, opening: Floats) -> Callable[[int], Floats] | None:
    """Classical replicates by their linear part, if that matches the exact first batch.

    One then costs a step for each run, and not a sweep over the rows.
    """
    scheme, count = draws.scheme, len(blocked.influence)
    if not isinstance(scheme, MovingBlocks) or count < _FEWEST_LINEAR_ROWS:
        return None
    running = np.append(0.0, np.cumsum(blocked.influence))

    def work(first: int) -> Floats:
        rng, size = draws.source(count, first)
        values = blocked.centre + (scheme.draw_totals(rng, running, size) - running[-1])
        return np.array([values, np.zeros(size)])  # these schemes need no standard errors

    misfit = np.linalg.norm(work(0)[0] - opening)
    return work if misfit < _MOST_CURVATURE * np.linalg.norm(opening - blocked.centre) else None


def _run_joined_batches(replicator: Replicator, draws: Draws, count: int) -> Iterator[Floats]:
    """The same weights in a few wide batches. The threads are then the kernel's own."""
    firsts = draws.firsts(count)
    step = max(1, _MOST_JOINED_WEIGHTS // (count * firsts.step))
    for at in range(0, len(firsts), step):
        joined = [draws.batch(count, first) for first in firsts[at : at + step]]
        yield _replicate(replicator, np.hstack(joined))
