"""The result of a comparison of two series."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from tuplestat._core._checks import check_choice, check_fraction
from tuplestat._core._format import TRANSIENT, stored_as
from tuplestat._core._report import Report
from tuplestat._core._result import ConfidenceInterval, Result
from tuplestat.ustat._blocks import Blocks
from tuplestat.ustat._blocks._automatic import MOST_WIDENING
from tuplestat.ustat._data._series import as_series
from tuplestat.ustat._data._types import Floats
from tuplestat.ustat._families import interval_ends, one_tail
from tuplestat.ustat._intervals import ALTERNATIVES, Estimate, pvalue
from tuplestat.ustat._result import format_to_error

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_MEANINGS = {"auc": "P(x < y) + P(x = y) / 2", "shift": "the median of y - x over all pairs"}


@stored_as("ustat.CompareResult")
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CompareResult(Result):
    """What `compare` returns.

    Attributes
    ----------
    lengths : (int, int)
        The rows of x and of y.
    own : (float, float) or None
        For the difference of a kernel, x's statistic and y's.
    blocks : tuple of Blocks
        x's and y's, or the one set that paired samples share.
    """

    estimate: Estimate
    names: tuple[str, str]
    lengths: tuple[int, int]
    own: tuple[float, float] | None
    blocks: tuple[Blocks, ...]
    samples: tuple[Floats, Floats] | None = field(default=None, metadata=TRANSIENT)

    @property
    def statistic(self) -> float:
        """The ordinary statistic of the two samples."""
        return self.estimate.statistic

    @property
    def standard_error(self) -> float:
        """From the blocks' influence values."""
        return self.estimate.standard_error

    @property
    def pvalue(self) -> float:
        """It is below 0.05 just when the 95% interval leaves out the null value."""
        return pvalue(self.estimate, self.estimate.null or 0.0, self.settings["alternative"])

    def confidence_interval(
        self, confidence_level: float = 0.95, *, alternative: str = "two-sided"
    ) -> ConfidenceInterval:
        """A studentised interval for the statistic's value under the two stationary laws.

        Parameters
        ----------
        confidence_level : float
            Between 0 and 1.
        alternative : {"two-sided", "less", "greater"}
            As in scipy: "less" gives an upper bound, and "greater" a lower one.
        """
        check_choice("alternative", alternative, ALTERNATIVES)
        tail = one_tail(check_fraction("confidence_level", confidence_level), alternative)
        ends = interval_ends([self.estimate], tail, "studentized", alternative, None)
        return ConfidenceInterval(*ends.ravel().tolist())

    @property
    def _level(self) -> float:
        return self.settings.get("confidence_level", 0.95)

    def _row(self) -> dict[str, Any]:
        numbers = {name: getattr(self, name) for name in ("statistic", "standard_error")}
        ends = self.confidence_interval(self._level)._asdict()
        test = {"null": self.estimate.null, "pvalue": self.pvalue}
        return {"name": self.estimate.name, **numbers, **ends, **test}

    def to_frame(self) -> pd.DataFrame:
        """One row: the statistic, its 95% interval and the p-value."""
        import pandas as pd

        return pd.DataFrame([self._row()])

    def _summary(self) -> dict[str, Any]:
        data = {name: getattr(self, name) for name in ("names", "lengths", "own")}
        blocks = [each.summary() for each in self.blocks]
        return {**self._row(), "confidence_level": self._level, **data, "blocks": blocks}

    def _report(self) -> Report:
        row, paired = self._row(), self.settings["paired"]
        changed = f", as {self.settings['transform']}" if self.settings.get("transform") else ""
        facts = [
            (side, f"{rows:,} rows" + f" of {name}" * (name != side) + changed)
            for side, name, rows in zip("xy", self.names, self.lengths, strict=True)
        ]
        labels = ["Blocks"] if paired else ["Blocks of x", "Blocks of y"]
        facts += [(label, each.describe()) for label, each in zip(labels, self.blocks, strict=True)]
        if self.own is not None:
            facts.append(("Statistic", f"y's {self.own[1]:.5g} less x's {self.own[0]:.5g}"))
        else:
            facts.append(("Statistic", _MEANINGS.get(row["name"], "the mean over all pairs")))
        facts.append(("Interval", f"{100 * self._level:g}%, studentized"))
        facts.append(("Null", f"{row['null']:g}, {self.settings['alternative']}"))
        shown = ("statistic", "standard_error", "low", "high")
        cells = [format_to_error(row[name], self.standard_error) for name in shown]
        note = "A series is short for its memory, so the margins are wide. A longer one is safer."
        return Report(
            f"Comparison of two {'paired' if paired else 'independent'} series",
            facts,
            ["", "statistic", "standard error", "low", "high", "p-value"],
            [[row["name"], *cells, f"{row['pvalue']:.3g}"]],
            [note] * (self.estimate.widening >= 0.95 * MOST_WIDENING),
        )

    def plot(self, kind: str = "distribution", *, data: Any = None, ax: Axes | None = None) -> Axes:
        """Draw the result.

        Parameters
        ----------
        kind : {"distribution", "samples"}
            The replicates with the interval, or the distribution functions of the two samples'
            first columns.
        data : (x, y), optional
            The samples, for a result that was pickled or saved and so no longer holds them.
        ax : matplotlib.axes.Axes, optional
            Where to draw.
        """
        from tuplestat.plot._bootstrap import plot_distribution
        from tuplestat.plot._trend import plot_samples

        estimate, label = (
            self.estimate,
            f"{self.estimate.name}: {self.statistic:.3g}, p = {self.pvalue:.2g}",
        )
        if check_choice("kind", kind, ("distribution", "samples")) == "distribution":
            values = estimate.to_statistic(estimate.centre + estimate.deviations)
            values = values[~np.isnan(values)].clip(*estimate.bounds)
            ends = np.array(self.confidence_interval(self._level))
            return plot_distribution(label, values, self.statistic, ends, self._level, ax)
        if data is None and self.samples is None:
            raise ValueError(
                "A pickled or saved result does not hold its samples. Pass data=(x, y)."
            )
        if data is None:
            return plot_samples(self.samples or (), self.names, label, ax)
        if not isinstance(data, tuple | list) or len(data) != 2:
            raise ValueError("data must be the two samples, as in data=(x, y).")
        samples = [as_series(x, nan_policy="omit", blocks="iid").columns[0] for x in data]
        return plot_samples(samples, self.names, label, ax)
