"""Kernels that users write or assemble."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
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
