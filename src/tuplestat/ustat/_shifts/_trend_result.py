"""The result of a test for a trend."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from tuplestat._core._checks import check_choice, check_fraction
from tuplestat._core._format import TRANSIENT, Fields, stored_as
from tuplestat._core._report import Report
from tuplestat._core._result import ConfidenceInterval, Result
from tuplestat._core._threads import map_tasks
from tuplestat.ustat._adjusted import false_discovery_adjusted, holm_adjusted
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._intervals import ALTERNATIVES
from tuplestat.ustat._result import MOST_PRINTED_ROWS, rows_left_out
from tuplestat.ustat._shifts._mann_kendall import Batch, batches
from tuplestat.ustat._shifts._noise import ALLOWANCES, power_notes
from tuplestat.ustat._shifts._record import Record, elapsed, read_record, seasons_of

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_STORED_TAILS = (0.05, 0.025, 0.005)


@stored_as("ustat.TrendResult")
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TrendResult(Result):
    """What `trend_test` returns. For several columns, each number is an array.

    A column with too few values has NaN, and does not count in the adjusted p-values.

    Attributes
    ----------
    names : tuple
        The columns.
    unit : str
        Of time, which the slope is per.
    """

    names: tuple[Hashable, ...]
    counts: Indices
    scores: Floats
    taus: Floats
    tails: Floats  # the chance of a score as far from 0, on its side
    slopes: Floats
    intercepts: Floats
    unit: str
    span: tuple[Any, Any]
    seasons: str | None
    ends: dict[float, Floats] = field(default_factory=dict)  # by tail, as they are asked for
    record: Record | None = field(default=None, metadata=TRANSIENT)
    threads: int | None = field(default=None, metadata=TRANSIENT)

    def _stored_instead(self) -> Fields:
        tails = (*_STORED_TAILS, _tail(self._level, "two-sided"), *self.ends)
        return {"ends": {tail: self._ends(tail) for tail in tails}}

    def _each(self, values: Any) -> Any:
        return values.copy() if len(self.names) > 1 else values[0].item()

    @property
    def n(self) -> Any:
        """The number of values."""
        return self._each(self.counts)

    @property
    def score(self) -> Any:
        """Mann and Kendall's S: the rising pairs less the falling ones."""
        return self._each(self.scores)

    @property
    def statistic(self) -> Any:
        """Kendall's tau-a between the values and time: S over the number of pairs."""
        return self._each(self.taus)

    @property
    def slope(self) -> Any:
        """Sen's slope: the median of all pairs' slopes. Ordered categories have NaN."""
        return self._each(self.slopes)

    @property
    def intercept(self) -> Any:
        """At the first row, of the line through the median time and the median value."""
        return self._each(self.intercepts)

    @property
    def _pvalues(self) -> Floats:
        if (alternative := self.settings["alternative"]) == "two-sided":
            return 2 * self.tails
        return np.where((self.scores > 0) == (alternative == "greater"), self.tails, 1 - self.tails)

    def _adjusted(self, adjust: Any) -> Floats:
        pvalues = self._pvalues
        pvalues[~np.isnan(pvalues)] = adjust(pvalues[~np.isnan(pvalues)])
        return pvalues

    @property
    def pvalue(self) -> Any:
        """Each column's own p-value."""
        return self._each(self._pvalues)

    @property
    def familywise_pvalue(self) -> Any:
        """By Holm's method, which holds however the columns are related."""
        return self._each(self._adjusted(holm_adjusted))

    @property
    def false_discovery_pvalue(self) -> Any:
        """By Benjamini and Hochberg's method, for independent or positively related columns."""
        return self._each(self._adjusted(false_discovery_adjusted))

    def _ends(self, tail: float, wanted: Indices | None = None) -> Floats:
        """Low and high. They cost more than the tests, so they wait until asked for."""
        if tail in self.ends:
            return self.ends[tail] if wanted is None else self.ends[tail][:, wanted]
        if self.record is None:
            levels = ", ".join(f"{1 - 2 * each:g}" for each in sorted(self.ends, reverse=True))
            raise ValueError(
                f"A pickled or saved result has two-sided intervals at {levels} only. "
                "For another level, run trend_test again."
            )
        period, whole = self.settings["period"], wanted is None or len(self.names) == 1
        chosen = slice(None) if whole else wanted
        slopes, tails = self.slopes[chosen], self.tails[chosen]

        def search(batch: Batch) -> tuple[Indices, Any]:
            own = slopes[batch.columns], tails[batch.columns]
            return batch.columns, [batch.end(*own, side, tail) for side in (-1, 1)]

        clock, seasons = elapsed(self.record, period)[0], seasons_of(self.record, period)[0]
        tasks = batches(self.record.values[chosen], clock, seasons, self.settings["memory"])
        ends = np.full((2, len(slopes)), np.nan)
        for columns, found in map_tasks(search, tasks, self.threads or 1):
            ends[:, columns] = found
        if whole:
            self.ends[tail] = ends
        return ends

    def confidence_interval(
        self, confidence_level: float = 0.95, *, alternative: str = "two-sided"
    ) -> ConfidenceInterval:
        """The slopes for which the test finds no trend in x - slope * time.

        Parameters
        ----------
        confidence_level : float
            Between 0 and 1. A saved result has 0.9, 0.95, 0.99 and those asked for before.
        alternative : {"two-sided", "less", "greater"}
            As in scipy: "less" gives an upper bound, and "greater" a lower one.
        """
        check_choice("alternative", alternative, ALTERNATIVES)
        low, high = self._ends(_tail(confidence_level, alternative))
        return ConfidenceInterval(
            self._each(low - (np.inf if alternative == "less" else 0)),
            self._each(high + (np.inf if alternative == "greater" else 0)),
        )

    @property
    def _level(self) -> float:
        return self.settings.get("confidence_level", 0.95)

    def _table(self) -> dict[str, Any]:
        low, high = self._ends(_tail(self._level, "two-sided"))
        return {
            "column": self.names,
            "n": self.counts,
            "score": self.scores,
            "statistic": self.taus,
            "slope": self.slopes,
            "low": low,
            "high": high,
            "intercept": self.intercepts,
            "pvalue": self._pvalues,
            "familywise_pvalue": self._adjusted(holm_adjusted),
            "false_discovery_pvalue": self._adjusted(false_discovery_adjusted),
        }

    def to_frame(self) -> pd.DataFrame:
        """One row a column, with the slope's 95% interval and the adjusted p-values."""
        import pandas as pd

        return pd.DataFrame(self._table())

    def _summary(self) -> dict[str, Any]:
        table = {key: row if len(self.names) > 1 else row[0] for key, row in self._table().items()}
        return {**table, "confidence_level": self._level, "unit": self.unit, "span": self.span}

    def _leading(self) -> Indices:
        return np.argsort(self._pvalues, kind="stable")[:MOST_PRINTED_ROWS]

    def _report(self) -> Report:
        shown, many = self._leading(), len(self.names) > 1
        low, high = self._ends(_tail(self._level, "two-sided"), shown)
        columns = {
            "column": [str(self.names[j]) for j in shown],
            "n": [f"{count:,}" for count in self.counts[shown]],
            "tau": [f"{tau:.3f}" for tau in self.taus[shown]],
            **{
                label: [f"{value:.4g}" for value in values]
                for label, values in (("slope", self.slopes[shown]), ("low", low), ("high", high))
            },
            "p-value": [f"{p:.3g}" for p in self._pvalues[shown]],
        }
        span = "" if self.span[0] is None else f", from {self.span[0]} to {self.span[1]}"
        sides = {"two-sided": "a rise or a fall", "greater": "a rise", "less": "a fall"}
        facts = [
            ("Data", f"{len(self.names):,} column{'s' * many}{span}"),
            *([("Seasons", self.seasons)] if self.seasons else []),
            ("Tests for", sides[self.settings["alternative"]]),
            ("Allows for", ALLOWANCES[self.settings["memory"]]),
            ("Slope", f"Sen's, per {self.unit}, with its {100 * self._level:g}% interval"),
        ]
        if many:
            holm, rate = self._adjusted(holm_adjusted), self._adjusted(false_discovery_adjusted)
            columns["family-wise"] = [f"{p:.3g}" for p in holm[shown]]
            columns["false discovery"] = [f"{p:.3g}" for p in rate[shown]]
            counts = f"{np.sum(holm <= 0.05):,} family-wise, {np.sum(rate <= 0.05):,}"
            facts.append(("Trends at 5%", f"{counts} by false discovery rate"))
        least = float(self._pvalues[shown[0]])
        notes = power_notes(self.settings["memory"], int(self.counts.max()), least)
        notes += rows_left_out(len(self.names))
        if untested := np.isnan(self.tails).sum():
            notes.append(f"{untested:,} column(s) have too few values for a test.")
        if ((low == 0) & (high == 0) & (self.taus[shown] != 0)).any():
            notes.append("Where most pairs are tied, the median slope is 0. Go by tau there.")
        title = f"{'Seasonal ' if self.seasons else ''}Mann-Kendall test for a trend"
        return Report.of_columns(title, facts, columns, notes)

    def plot(
        self,
        column: Hashable = None,
        *,
        data: Any = None,
        times: Any = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw a series with its slope, and the band of the slopes in its interval.

        Parameters
        ----------
        column : name, optional
            Which one. By default, several columns give the slopes of the 40 clearest trends.
        data, times : optional
            The series and its times, for a result that was pickled or saved. Without them, it
            draws only the slope and its interval.
        ax : matplotlib.axes.Axes, optional
            Where to draw.
        """
        from tuplestat.plot._trend import plot_slopes, plot_trend

        tail = _tail(self._level, "two-sided")
        if column is not None and column not in self.names:
            raise ValueError(f"There is no column {column!r}. The columns are {self.names[:20]}.")
        j = 0 if column is None else self.names.index(column)
        record = (
            self.record
            if data is None
            else read_record(data, times, self.settings["missing"], "omit")
        )
        if record is None or (column is None and len(self.names) > 1):
            shown = self._leading() if column is None else np.array([j])
            names, ends = [str(self.names[j]) for j in shown], self._ends(tail, shown)
            marked = self._adjusted(false_discovery_adjusted)[shown] <= 0.05
            return plot_slopes(names, self.slopes[shown], ends, marked, self.unit, self._level, ax)
        values = record.values[
            record.names.index(name) if (name := self.names[j]) in record.names else 0
        ]
        clock, unit = elapsed(record, self.settings["period"])
        if (
            np.count_nonzero(~np.isnan(values)) != self.counts[j]
            or unit != self.unit
            or (name not in record.names and len(record.names) > 1)
        ):
            raise ValueError(
                f"data must be as tested: {self.counts[j]:,} values of {name!r}, with their times."
            )
        middle = np.median(clock[~np.isnan(values)])
        slopes = np.append(self.slopes[j], self._ends(tail, np.array([j])))
        lines = self.intercepts[j] + slopes[0] * middle + np.outer(slopes, clock - middle)
        label = f"{slopes[0]:.3g} per {self.unit}, p = {self._pvalues[j]:.2g}"
        return plot_trend(record.times, values, lines, str(name), label, self._level, ax)


def _tail(level: object, alternative: str) -> float:
    tail = (1 - check_fraction("confidence_level", level)) / (1 + (alternative == "two-sided"))
    if tail >= 0.5:
        raise ValueError("A one-sided bound needs a confidence level above 0.5.")
    return float(f"{tail:.10g}")
