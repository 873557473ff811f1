"""Runs the replicates of several statistics under one set of weights."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from tuplestat._core._progress import Progress
from tuplestat._core._threads import map_tasks, poll
from tuplestat.ustat._blocks._automatic import MOST_AUTO_BLOCKS
from tuplestat.ustat._blocks._weights import Weights, efron
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators._estimator import Estimator, Replicator, Run
from tuplestat.ustat._estimators._ratio import weighted_squares
from tuplestat.ustat._estimators._sweeps import LANES

_MOST_KEPT_WEIGHTS = 2**24
_MOST_JOINED_WEIGHTS = 2**22
_MOST_QUICK_REPLICATES = 20_000
_WORKING_BYTES = 2**29
_LARGEST_REUSED_BYTES = 31 * 2**20
_SECONDS_FOR_THREADS = 0.0015  # threads with quicker batches mostly wait for the GIL


@dataclass(frozen=True)
class Replicates:
    """One statistic on the data, and under each set of weights."""

    estimator: Estimator
    labels: Indices
    centre: float
    influence: Floats  # of each block
    values: Floats
    errors: Floats  # each replicate's own standard error


class _Draws:
    """Weights in batches. Each has its own seed, so threads and kernels cannot change them."""

    def __init__(self, scheme: Weights, count: int, total: int, seed: int, keep: bool) -> None:
        self._scheme, self._count, self._total, self._seed = scheme, count, total, seed
        self.width = 8 * LANES if count <= 512 else 4 * LANES if count <= 2048 else LANES
        self.firsts = range(0, total, self.width)
        self._kept: dict[int, Floats] | None = {} if keep else None

    def batch(self, first: int) -> Floats:
        if self._kept is not None and first in self._kept:
            return self._kept[first]
        rng = np.random.default_rng([self._seed, first])
        weights = self._scheme.draw_columns(rng, self._count, min(self.width, self._total - first))
        if self._kept is not None:
            self._kept[first] = weights
        return weights


def replicate_all(
    estimators: Iterable[Estimator],
    n_estimators: int,
    labels: Indices,
    scheme: Weights,
    n_resamples: int,
    seed: int,
    run: Run,
    side_by_side: bool,
) -> Iterator[Replicates]:
    count = int(labels.max()) + 1
    keep = n_estimators > 1 and count * n_resamples <= _MOST_KEPT_WEIGHTS
    draws = _Draws(scheme, count, n_resamples, seed, keep)
    # A sweep holds some rows of lanes for each observation and block.
    batch_bytes = 8 * (LANES * len(labels) + 5 * draws.width * count)
    workers = min(run.workers, max(2, _WORKING_BYTES // batch_bytes))
    # glibc keeps free memory up to twice the largest array freed so far. Without this one, which
    # is never touched, each batch would give its pages back and fault them in again.
    np.empty(min(batch_bytes, _LARGEST_REUSED_BYTES), np.uint8)

    def replicate(estimator: Estimator, workers: int, advance: Callable[[int], None]) -> Replicates:
        replicator = estimator.over(labels, count)
        centre, influence = replicator(np.ones((count, 1)))
        batches = []
        for batch in (
            _run_joined_batches(replicator, draws, count)
            if estimator.revisits_tuples(count)
            else _run_batches(replicator, draws, workers)
        ):
            batches.append(batch)
            advance(batch.shape[1])
        values, errors = np.hstack(batches)
        return Replicates(estimator, labels, float(centre[0]), influence.ravel(), values, errors)

    with Progress(n_estimators * n_resamples, "replicates", show=run.progress) as progress:
        if side_by_side and count <= MOST_AUTO_BLOCKS and n_resamples <= _MOST_QUICK_REPLICATES:
            # Forming omega is then most of the work, so each thread takes a whole statistic.
            alone = partial(replicate, workers=1, advance=lambda amount: None)
            for replicates in map_tasks(alone, estimators, workers):
                progress.advance(n_resamples)
                yield replicates
        else:
            yield from (replicate(estimator, workers, progress.advance) for estimator in estimators)


def errors_with_rows_mixed(replicates: Replicates) -> tuple[Floats, float]:
    """Some Efron replicates' standard errors, and the data's, with rows dealt to random blocks."""
    rng, count = np.random.default_rng(0), len(replicates.influence)
    # Preparing replicates may tune an estimator to its blocks, as it does a quantile's slope.
    replicator = copy.copy(replicates.estimator).over(rng.permutation(replicates.labels), count)
    batches = (efron().draw_columns(rng, count, LANES) for _ in range(8))
    errors = np.concatenate([_replicate(replicator, weights)[1] for weights in batches])
    return errors[np.isfinite(errors)], float(_replicate(replicator, np.ones((count, 1)))[1, 0])


def _replicate(replicator: Replicator, weights: Floats) -> Floats:
    """A batch's replicates, above their standard errors."""
    poll()
    values, influence = replicator(weights)
    return np.array([values, np.sqrt(weighted_squares(influence, weights))])


def _run_batches(replicator: Replicator, draws: _Draws, workers: int) -> Iterator[Floats]:
    def work(first: int) -> Floats:
        return _replicate(replicator, draws.batch(first))

    start = time.perf_counter()
    opening = work(0)
    is_slow = time.perf_counter() - start >= _SECONDS_FOR_THREADS
    yield opening
    yield from map_tasks(work, draws.firsts[1:], workers if is_slow else 1)


def _run_joined_batches(replicator: Replicator, draws: _Draws, count: int) -> Iterator[Floats]:
    """The same weights in a few wide batches. The threads are then the kernel's own."""
    step = max(1, _MOST_JOINED_WEIGHTS // (count * draws.width))
    for at in range(0, len(draws.firsts), step):
        yield _replicate(replicator, np.hstack([*map(draws.batch, draws.firsts[at : at + step])]))
