"""The result of a test for a change."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from tuplestat._core._checks import check_choice
from tuplestat._core._format import TRANSIENT, stored_as
from tuplestat._core._report import Report
from tuplestat._core._result import Result
from tuplestat.ustat._data._cosines import excursion
from tuplestat.ustat._estimators._estimator import Run
from tuplestat.ustat._kernels._catalog import NAMED, as_kernel
from tuplestat.ustat._shifts._noise import ALLOWANCES, power_notes
from tuplestat.ustat._shifts._path import Path

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_TABLE = ("name", "n", "statistic", "pvalue", "location", "time", "next_time", "before", "after")


@stored_as("ustat.ChangeResult")
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ChangeResult(Result):
    """What `change_test` returns.

    Attributes
    ----------
    statistic : float
        The farthest that the cumulative sum strays from 0. For the level it is Pettitt's K.
    pvalue : float
        It allows for the search over places.
    location : int
        The number of rows before the likeliest change, in time order and counting those omitted.
    time, next_time : number, str or None
        Of the last row before the change and the first after it. Dates are in ISO form, and
        yearly ones are years.
    before, after : float
        The median or the kernel's statistic on each side; NaN where it is undefined. The place is
        chosen to set them apart, so a change that is barely significant looks larger than it is.
    """

    name: str
    columns: tuple[Hashable, ...]
    n: int
    statistic: float
    pvalue: float
    location: int
    time: Any
    next_time: Any
    before: float
    after: float
    seasons: str | None
    path: Path | None = field(default=None, metadata=TRANSIENT)

    def to_frame(self) -> pd.DataFrame:
        """One row: the test, the place, and the estimates on each side."""
        import pandas as pd

        return pd.DataFrame([{name: getattr(self, name) for name in _TABLE}])

    def _summary(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*_TABLE, "columns")}

    @property
    def _place(self) -> str:
        return f"after row {self.location:,}" if self.time is None else f"after {self.time}"

    def _report(self) -> Report:
        columns = ", ".join(map(str, self.columns))
        if self.settings.get("transform"):
            columns += f", as {self.settings['transform']}"
        rows = "" if self.time is None else f" (row {self.location:,})"
        facts = [
            ("Data", f"{self.n:,} rows of {columns}"),
            *([("Seasons", self.seasons)] if self.seasons else []),
            ("Allows for", ALLOWANCES[self.settings["memory"]]),
            ("Likeliest place", self._place + rows),
        ]
        name = self.settings["kernel"] or "median"
        row = [name, f"{self.before:.5g}", f"{self.after:.5g}", f"{self.pvalue:.3g}"]
        note = "Every series has a likeliest place. This one is no evidence of a change."
        return Report(
            f"Test for a change in {self.name}",
            facts,
            ["statistic", "before", "after", "p-value"],
            [row],
            [note] * (self.pvalue > 0.1)
            + power_notes(self.settings["memory"], self.n, self.pvalue),
        )

    def plot(
        self,
        kind: str = "sum",
        *,
        data: Any = None,
        times: Any = None,
        kernel: Any = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the cumulative sum or the series, with the change.

        Parameters
        ----------
        kind : {"sum", "series"}
            The series comes with its medians before and after, in a test of the level.
        data, times : optional
            The series and its times, for a result that was pickled or saved. Without them, it
            draws only the estimates before and after.
        kernel : optional
            With ``data``, the kernel again, unless it was given by name.
        ax : matplotlib.axes.Axes, optional
            Where to draw.
        """
        from tuplestat.plot._trend import plot_change, plot_sides

        check_choice("kind", kind, ("sum", "series"))
        path = self.path if data is None else self._path_of(data, times, kernel)
        label = f"Change {self._place}, p = {self.pvalue:.2g}"
        if path is None:
            name = self.settings["kernel"] or "median"
            return plot_sides((self.before, self.after), name, label, ax)
        places = path.rows + 1 if path.times is None else path.times[path.rows]
        before, levels = int(np.searchsorted(path.rows, self.location)), None
        if kind == "sum":
            values = np.cumsum(path.scores)
            name = (
                f"Cumulative influence on {self.name}"
                if self.settings["kernel"]
                else "Cumulative rank score"
            )
        else:
            values, name = (
                path.series.columns[path.series.position(path.columns[0])],
                str(self.columns[0]),
            )
            levels = None if self.settings["kernel"] else (self.before, self.after)
        return plot_change(places, values, before, levels, name, label, path.times is not None, ax)

    def _path_of(self, data: Any, times: Any, kernel: Any) -> Path:
        kernel = self.settings["kernel"] if kernel is None else kernel
        if isinstance(kernel, str) and kernel not in NAMED:
            raise ValueError(f"A result does not hold its kernel, {kernel!r}. Pass kernel=.")
        period, lag, missing, policy = (
            self.settings[k] for k in ("period", "lag", "missing", "nan_policy")
        )
        chosen = None if kernel is None else as_kernel(kernel)
        path = Path.of(data, chosen, times, period, lag, missing, policy, Run())
        if not math.isclose(excursion(path.scores)[1], self.statistic, rel_tol=1e-6):
            raise ValueError("data is not the series that was tested: its statistic differs.")
        return path
