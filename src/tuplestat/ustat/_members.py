"""Bootstraps each kernel of a call, on its own automatic blocks or on those that all share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tuplestat._core._progress import Progress
from tuplestat._core._threads import map_tasks
from tuplestat.ustat._blocks import Blocks
from tuplestat.ustat._blocks._automatic import (
    MOST_AUTO_BLOCKS,
    Choice,
    block_count,
    merge_units,
)
from tuplestat.ustat._blocks._classical import MovingBlocks
from tuplestat.ustat._data._memory import standardised
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators._estimator import Estimator, Run
from tuplestat.ustat._estimators._replicates import Blocked, Draws, replicate, threads_for
from tuplestat.ustat._intervals import Estimate, summarise
from tuplestat.ustat._kernels._kernel import Kernel

# With fewer rows, threads wait for the GIL. With more, those queued hold too much memory.
_ROWS_SIDE_BY_SIDE = range(5_000, 1_000_001)
_MOST_QUICK_REPLICATES = 20_000
_MOST_KEPT_ROWS = 10_000_000
_UNITS = 400  # on which kernels with different blocks are compared


class _Member(NamedTuple):
    estimator: Estimator
    choice: Choice
    by_unit: Floats | None  # its influence values


def estimate_all(
    kernels: Sequence[Kernel], series: Series, shared: Blocks | None, draws: Draws, run: Run
) -> tuple[list[Estimate], Blocks]:
    """The estimates, and the blocks of the one that has the fewest."""
    kept, shared_labels = (series, None) if shared is None else shared.restrict(series)
    compares = shared is None and len(kernels) > 1
    units = merge_units(np.arange(series.n), series, min(series.n, _UNITS)) if compares else None
    unit_starts = None if units is None else np.flatnonzero(np.diff(units, prepend=-1))
    count = MOST_AUTO_BLOCKS if shared is None else shared.count
    # Forming omega is then most of the work, so each thread takes a whole statistic.
    side_by_side = (
        len(kernels) > 1
        and series.n in _ROWS_SIDE_BY_SIDE
        and count <= MOST_AUTO_BLOCKS
        and draws.total <= _MOST_QUICK_REPLICATES
        and all(kernel.is_self_contained for kernel in kernels)
    )

    def bind(kernel: Kernel) -> _Member:
        estimator = kernel.bind(kept, run)
        if shared is not None:
            return _Member(estimator, Choice(shared), None)
        influence = estimator.influence()
        choice = kernel.choose_blocks(series, estimator, influence)
        estimator.expect(choice.blocks.labels)
        by_unit = (
            None if unit_starts is None else np.add.reduceat(standardised(influence), unit_starts)
        )
        return _Member(estimator, choice, by_unit)

    # The points of a curve may share one pass over the tuples, which must know all their blocks.
    is_small = len(kernels) * series.n <= _MOST_KEPT_ROWS
    points = {id(k): bind(k) for k in kernels if k.place is not None and is_small}

    def bootstrap(kernel: Kernel) -> tuple[Estimate, Choice, Floats | None]:
        estimator, choice, by_unit = (
            points.pop(id(kernel)) if id(kernel) in points else bind(kernel)
        )
        labels = choice.blocks.labels if shared_labels is None else shared_labels
        blocked = Blocked.of(estimator, labels)
        if side_by_side:
            replicates = replicate(blocked, draws, 1)
        else:
            replicates = replicate(blocked, draws, run.workers, progress.advance)
        c = draws.scheme.constant(len(blocked.influence))
        studentise = not isinstance(draws.scheme, MovingBlocks)
        estimate = summarise(kernel, kept, blocked, replicates, choice, c=c, studentise=studentise)
        if kept is not series:
            estimate = replace(estimate, statistic=float(kernel.bind(series, run).value()))
        return estimate, choice, by_unit

    workers = threads_for(run.workers, series.n, count, draws) if side_by_side else 1
    estimates: list[Estimate] = []
    by_units, longest, fewest = [], 0.0, series.n + 1
    with Progress(len(kernels) * draws.total, "replicates", show=run.progress) as progress:
        for estimate, choice, by_unit in map_tasks(bootstrap, kernels, workers):
            if estimate.count < fewest:
                fewest, blocks = estimate.count, choice.blocks
            estimates.append(estimate)
            by_units.append(by_unit)
            longest = max(longest, choice.memory or 0.0)
            progress.advance(draws.total * side_by_side)
    if units is not None:
        estimates = _on_common_blocks(estimates, np.array(by_units), units, longest, series)
    return estimates, blocks


def _on_common_blocks(
    estimates: list[Estimate], by_units: Floats, units: Indices, kappa: float, series: Series
) -> list[Estimate]:
    """Takes correlations from blocks long enough for all. Each keeps its own standard error."""
    count = min(by_units.shape[1], block_count(series.n, kappa, series.n))
    block_of = merge_units(units, series, count)[np.cumsum(np.bincount(units)) - 1]
    sums = np.add.reduceat(by_units, np.flatnonzero(np.diff(block_of, prepend=-1)), axis=1)
    sums[~sums.any(axis=1)] = 1.0  # a constant is orthogonal to the others, which are centred
    sums /= np.linalg.norm(sums, axis=1, keepdims=True)
    return [
        replace(estimate, influence=estimate.standard_error * row)
        for estimate, row in zip(estimates, sums, strict=True)
    ]
