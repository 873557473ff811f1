"""Kernels that users write or assemble."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

from tuplestat.ustat._blocks._automatic import Choice
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats
from tuplestat.ustat._estimators._all_tuples import GeneralStatistic
from tuplestat.ustat._estimators._estimator import Estimator, Run, require_rows
from tuplestat.ustat._estimators._sampled import SampledStatistic
from tuplestat.ustat._estimators._smooth import Smooth
from tuplestat.ustat._estimators._tiles import Tiles
from tuplestat.ustat._kernels._kernel import UNBOUNDED, Kernel

MAX_MATRIX_COLUMNS = 200


def samples_tuples(tile: Tiles, run: Run) -> bool:
    """Asking for as many tuples as there are gives the complete statistic."""
    return run.n_tuples is not None and run.n_tuples < math.comb(tile.series.n, tile.degree)


def estimator_of(tile: Tiles, run: Run) -> Estimator:
    return (SampledStatistic if samples_tuples(tile, run) else GeneralStatistic)(tile, run)


@dataclass(repr=False, eq=False)
class FunctionKernel(Kernel):
    function: Any
    degree: int
    symmetric: bool | None
    name: str
    bounds: tuple[float, float] = UNBOUNDED

    def tiles(self, series: Series) -> Tiles:
        require_rows(series, self.degree)
        return series.remember(
            self, lambda: Tiles(self.function, self.degree, self.symmetric, series)
        )

    def _bind(self, series: Series, run: Run) -> Estimator:
        return estimator_of(self.tiles(series), run)


@dataclass(repr=False, eq=False)
class SmoothKernel(Kernel):
    function: Callable[..., Any]
    parts: Sequence[Kernel]
    name: str
    bounds: tuple[float, float] = UNBOUNDED
    needs_distances = False

    def _bind(self, series: Series, run: Run) -> Estimator:
        return Smooth(self.function, [part.bind(series, run) for part in self.parts], self.name)

    def columns_used(self, series: Series) -> set[int]:
        return set().union(*(part.columns_used(series) for part in self.parts))


@dataclass(repr=False, eq=False)
class OnColumns(Kernel):
    """A kernel that reads only some of the columns."""

    inner: Kernel
    columns: tuple[Hashable, ...]
    name: str
    needs_distances = False

    def __post_init__(self) -> None:
        self.bounds, self.place = self.inner.bounds, self.inner.place
        self.is_self_contained = self.inner.is_self_contained

    def _select(self, series: Series) -> Series:
        """A kernel is asked several things in a row, so the latest selection is kept."""
        latest: list[Any] = series.remember(OnColumns, lambda: [(None, None)])
        owner, selected = latest[0]
        if owner is not self:
            selected = series.select([*map(series.position, self.columns)])
            if selected is not series:  # which would then hold itself, and outlive the call
                latest[0] = self, selected
        return selected

    def _bind(self, series: Series, run: Run) -> Estimator:
        return self.inner.bind(self._select(series), run)

    def unseen_error(self, series: Series) -> float:
        return self.inner.unseen_error(self._select(series))

    def choose_blocks(self, series: Series, estimator: Estimator, influence: Floats) -> Choice:
        return self.inner.choose_blocks(self._select(series), estimator, influence)

    def null(self, series: Series) -> float | None:
        return self.inner.null(self._select(series))

    def null_error(self, series: Series, estimator: Estimator) -> float | None:
        return self.inner.null_error(self._select(series), estimator)

    def columns_used(self, series: Series) -> set[int]:
        return {series.position(column) for column in self.columns}


def on_columns(inner: Kernel, columns: tuple[Hashable, ...]) -> Kernel:
    return OnColumns(inner, columns, f"{inner.name}({', '.join(map(str, columns))})")


@dataclass(repr=False, eq=False)
class KendallPairs(Kernel):
    """Stands for tau between every two columns, or between each and its own future."""

    tau: Kernel
    crossed: bool
    name = "kendall"

    def _bind(self, series: Series, run: Run) -> Estimator:
        return self.tau.bind(series, run)

    def members(self, series: Series, lagged: bool) -> list[Kernel]:
        names, fewest = [series.names[j] for j in series.measured()], 1 if lagged else 2
        if not self.crossed:
            return [on_columns(self.tau, (x,)) for x in names] if len(names) > 1 else [self.tau]
        names = names if len(names) >= fewest else list(series.names)
        if not fewest <= len(names) <= MAX_MATRIX_COLUMNS:
            raise ValueError(
                f"The matrix needs from 2 to {MAX_MATRIX_COLUMNS} columns, not {len(names):,}."
            )
        pairs = product(names, names) if lagged else combinations(names, 2)
        return [on_columns(self.tau, pair) for pair in pairs]


def members_of(kernel: Kernel, series: Series, lagged: bool) -> list[Kernel]:
    """A kernel of one column is mapped over several. Columns that tell the time are passed over."""
    if isinstance(kernel, KendallPairs):
        return kernel.members(series, lagged)
    inner, names = kernel, tuple(series.names[j] for j in series.measured())
    if isinstance(kernel, OnColumns):
        inner, names = kernel.inner, kernel.columns
    if lagged or inner.n_columns in (None, len(series.names if inner is kernel else names)):
        return [kernel]
    if inner.n_columns == 1:
        return [on_columns(inner, (name,)) for name in names]
    return [on_columns(inner, names) if inner.n_columns == len(names) else kernel]
