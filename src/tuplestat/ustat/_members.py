"""Bootstraps each kernel of a call, on its own automatic blocks or on those that all share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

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
from tuplestat.ustat._estimators._seasonal import over_whole_cycles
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
    by_unit: Floats | None = None  # its influence values
    effective_size: float | None = None


class Family:
    """The estimates of one call, which come in part by part.

    Unless they share their blocks, their correlations come from *units*: the user's labels, or
    else short runs of the rows of ``whole``.
    """

    def __init__(self, whole: Series, compares: bool, labels: Indices | None) -> None:
        self.whole, self.units, self.are_runs = whole, labels, labels is None
        if compares and labels is None:
            self.units = merge_units(np.arange(whole.n), whole, min(whole.n, _UNITS))
        self.n_units = 0 if self.units is None else int(self.units.max()) + 1
        self.blocks: Blocks | None = None  # of the member that has the fewest
        self._estimates: list[Estimate] = []
        self._by_units: list[Floats | None] = []
        self._fewest, self._longest = math.inf, 0.0

    def units_of(self, series: Series) -> Indices | None:
        if self.units is None or series.kept_rows is self.whole.kept_rows:
            return self.units
        return series.align(Blocks(self.units, "", "").in_input_order(self.whole).labels)

    def add(self, estimate: Estimate, member: _Member, series: Series) -> None:
        choice = member.choice
        if estimate.count < self._fewest:
            self._fewest, self.blocks = estimate.count, choice.blocks.in_input_order(series)
        self._estimates.append(estimate)
        self._by_units.append(member.by_unit)
        given = series.n / estimate.count**2  # the memory for which the rule gives as many blocks
        self._longest = max(self._longest, given if choice.memory is None else choice.memory)

    def estimates(self) -> list[Estimate]:
        """Correlations are from blocks long enough for all. Each keeps its own standard error."""
        if self.units is None:
            return self._estimates
        sums, whole = np.array(self._by_units), self.whole
        if self.are_runs:
            count = min(self.n_units, block_count(whole.n, self._longest, whole.n))
            block_of = merge_units(self.units, whole, count)[np.cumsum(np.bincount(self.units)) - 1]
            sums = np.add.reduceat(sums, np.flatnonzero(np.diff(block_of, prepend=-1)), axis=1)
        sums[~sums.any(axis=1)] = 1.0  # a constant is orthogonal to the others, which are centred
        sums /= np.linalg.norm(sums, axis=1, keepdims=True)
        return [
            replace(estimate, influence=estimate.standard_error * row)
            for estimate, row in zip(self._estimates, sums, strict=True)
        ]


def _effective_size(centred: Floats, labels: Indices) -> float | None:
    """The rows over the factor by which their dependence raises the variance on these blocks."""
    sums = np.bincount(labels, centred)
    between = float(sums @ sums)
    return len(centred) * float(centred @ centred) / between if between else None


def estimate_part(
    kernels: Sequence[Kernel],
    series: Series,
    shared: Blocks | None,
    draws: Draws,
    run: Run,
    family: Family,
    progress: Progress,
) -> None:
    """Adds the estimates to ``family``."""
    kept, shared_labels = (series, None) if shared is None else shared.restrict(series)
    units = family.units_of(series)
    if units is not None and shared is not None and kept is not series:
        units = units[shared.labels >= 0]
    is_classical = isinstance(draws.scheme, MovingBlocks)
    has_sizes = shared is None or (len(series.chain_starts) > 1 and not is_classical)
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
        estimator = over_whole_cycles(kernel.bind(kept, run), kept)
        if shared is not None and units is None and not has_sizes:
            return _Member(estimator, Choice(shared))
        influence = estimator.influence()
        if shared is None:
            choice = kernel.choose_blocks(series, estimator, influence)
            estimator.expect(choice.blocks.labels)
        else:
            choice = Choice(shared)
        labels = choice.blocks.labels if shared_labels is None else shared_labels
        centred = standardised(influence)
        del influence
        by_unit: Any = None if units is None else np.bincount(units, centred, family.n_units)
        size = _effective_size(centred, labels) if has_sizes else None
        return _Member(estimator, choice, by_unit, size)

    # The points of a curve may share one pass over the tuples, which must know all their blocks.
    is_small = len(kernels) * series.n <= _MOST_KEPT_ROWS
    points = {id(k): bind(k) for k in kernels if k.place is not None and is_small}

    def bootstrap(kernel: Kernel) -> tuple[Estimate, _Member]:
        member = points.pop(id(kernel)) if id(kernel) in points else bind(kernel)
        estimator, choice = member.estimator, member.choice
        labels = choice.blocks.labels if shared_labels is None else shared_labels
        blocked = Blocked.of(estimator, labels)
        if side_by_side:
            replicates = replicate(blocked, draws, 1)
        else:
            replicates = replicate(blocked, draws, run.workers, progress.advance)
        c = draws.scheme.constant(len(blocked.influence))
        estimate = summarise(
            kernel,
            kept,
            blocked,
            replicates,
            choice,
            c=c,
            studentise=not is_classical,
            effective_size=member.effective_size,
        )
        if kept is not series:
            estimate = replace(estimate, statistic=float(kernel.bind(series, run).value()))
        return estimate, member

    workers = threads_for(run.workers, series.n, count, draws) if side_by_side else 1
    for estimate, member in map_tasks(bootstrap, kernels, workers):
        family.add(estimate, member, series)
        progress.advance(draws.total * side_by_side)
