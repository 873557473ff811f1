"""A `Kernel` describes one statistic and holds no data. Bound to a series it is an `Estimator`."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod

from tuplestat._core._errors import InputError, Remedy
from tuplestat.ustat._blocks._automatic import Choice, auto_blocks
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats
from tuplestat.ustat._estimators._estimator import Estimator, Run

UNBOUNDED = (-math.inf, math.inf)


class Kernel(ABC):
    """A statistic that `statistic` and `bootstrap` can compute."""

    name: str
    n_columns: int | None = None  # None stands for any number
    bounds: tuple[float, float] = UNBOUNDED  # intervals are clipped to these
    place: float | None = None  # where it stands on a grid, for plots
    is_self_contained = False  # its estimator is quick, and shares nothing that changes
    needs_distances = True  # else the order of the values is enough, or its parts decide

    @abstractmethod
    def _bind(self, series: Series, run: Run) -> Estimator:
        """The estimator for a series with the right number of columns."""

    def bind(self, series: Series, run: Run) -> Estimator:
        self.check_width(series)
        if self.needs_distances:
            series.require_distances(repr(self.name))
        return self._bind(series, run)

    def check_width(self, series: Series) -> None:
        width = len(series.names)
        if self.n_columns not in (None, width):
            remedy = (
                Remedy(
                    "Select them, or name them with ustat.kernel(name, columns=...)",
                    "Name them with --columns",
                )
                if width > 1
                else Remedy(
                    "To pair a series with its own past, pass lag=1",
                    "To pair a series with its own past, pass --lag 1",
                )
            )
            raise InputError(
                "{name!r} takes {wanted} column(s), but the data have {width}: {names}. {remedy}.",
                name=self.name,
                wanted=self.n_columns,
                width=width,
                names=list(series.names[:8]),
                remedy=remedy,
            )

    def unseen_error(self, series: Series) -> float:
        """A floor under the standard error, for events that no reweighting can supply."""
        return 0.0

    def choose_blocks(self, series: Series, estimator: Estimator, influence: Floats) -> Choice:
        """The automatic blocks, which depend on no column that it does not read."""
        read = series.select(sorted(self.columns_used(series)))
        return auto_blocks(read, influence, estimator.most_blocks)

    def null(self, series: Series) -> float | None:
        """The statistic's value when there is no effect, if it has one."""
        return None

    def null_error(self, series: Series, estimator: Estimator) -> float | None:
        """Its standard error there, if a formula gives that more exactly than blocks can."""
        return None

    def columns_used(self, series: Series) -> set[int]:
        return set(range(len(series.names)))

    def __repr__(self) -> str:
        return f"<kernel {self.name}>"
