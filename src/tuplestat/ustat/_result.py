"""The results of the bootstrap and of its sup test."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tuplestat._core._checks import check_choice, check_fraction
from tuplestat._core._errors import InputError, Option, Remedy
from tuplestat._core._format import TRANSIENT, stored_as
from tuplestat._core._report import Report
from tuplestat._core._result import ConfidenceInterval, Result
from tuplestat.ustat._blocks import Blocks
from tuplestat.ustat._data._series import Series, as_series
from tuplestat.ustat._data._types import Floats
from tuplestat.ustat._intervals import ALTERNATIVES, METHODS, Estimate, intervals, step_down

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MOST_PRINTED_ROWS = 40


def format_to_error(value: float, error: float) -> str:
    """With three significant digits of the standard error."""
    decimals = 2 - math.floor(math.log10(error))
    if -3 <= decimals <= 8 or not math.isfinite(value):
        return f"{value:.{max(decimals, 0)}f}"
    return f"{value:.{min(16, 2 + max(0, int(math.log10(abs(value) / error + 1))))}e}"


def rows_left_out(count: int) -> list[str]:
    extra = count - MOST_PRINTED_ROWS
    return [f"{extra:,} more rows are in to_frame(), and in the JSON."] if extra > 0 else []


@stored_as("ustat.SupTest")
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SupTest(Result):
    """A test that every statistic of a family has its null value.

    Attributes
    ----------
    statistic : float
        The largest studentised deviation.
    pvalue : float
        For the whole family.
    pvalues : ndarray
        One for each statistic. Rejecting those below a level keeps the family-wise error there.
    null_distribution : ndarray
        The largest studentised deviation of each replicate.
    """

    statistic: float
    pvalue: float
    names: tuple[str, ...]
    deviations: Floats
    pvalues: Floats
    null_distribution: Floats

    def _table(self) -> dict[str, Any]:
        return {"name": self.names, "deviation": self.deviations, "pvalue": self.pvalues}

    def _summary(self) -> dict[str, Any]:
        return {"statistic": self.statistic, "pvalue": self.pvalue, "members": self._table()}

    def _report(self) -> Report:
        order = np.argsort(-self.deviations)[:MOST_PRINTED_ROWS]
        return Report(
            f"Sup test of {len(self.names):,} statistic(s), {self.settings['alternative']}",
            [("Largest deviation", f"{self.statistic:.2f}"), ("p-value", f"{self.pvalue:.3g}")],
            ["", "deviation", "family-wise p"],
            [[self.names[k], f"{self.deviations[k]:.2f}", f"{self.pvalues[k]:.3g}"] for k in order],
            rows_left_out(len(self.names)),
        )

    def to_frame(self) -> pd.DataFrame:
        """Each statistic's studentised deviation and family-wise p-value."""
        import pandas as pd

        return pd.DataFrame(self._table())

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw the null distribution, with the observed value."""
        from tuplestat.plot._null import plot_null

        return plot_null(
            self.null_distribution,
            self.statistic,
            xlabel="Largest studentised deviation",
            title=f"Sup test: p = {self.pvalue:.3g}",
            ax=ax,
        )


@stored_as("ustat.BootstrapResult")
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BootstrapResult(Result):
    """What `bootstrap` returns. For a list of kernels, each number is an array.

    Attributes
    ----------
    blocks : Blocks
        Which blocks were used, how many, and why.
    columns : tuple
        The columns that the kernels read.
    """

    estimates: tuple[Estimate, ...]
    is_family: bool
    blocks: Blocks
    columns: tuple[Any, ...]
    series: Series | None = field(default=None, metadata=TRANSIENT)

    def _each(self, values: Any) -> Any:
        return np.array(values) if self.is_family else values[0]

    @property
    def names(self) -> tuple[str, ...]:
        """The kernels' names."""
        return tuple(estimate.name for estimate in self.estimates)

    @property
    def statistic(self) -> Any:
        """The ordinary U-statistic."""
        return self._each([estimate.statistic for estimate in self.estimates])

    @property
    def regenerative(self) -> Any:
        """The statistic over tuples of rows in distinct blocks, on which intervals rest."""
        return self._each([float(e.to_statistic(np.array(e.centre))) for e in self.estimates])

    @property
    def standard_error(self) -> Any:
        """From the blocks' influence values, or a classical scheme's replicates."""
        return self._each([estimate.standard_error for estimate in self.estimates])

    @property
    def bootstrap_distribution(self) -> Floats:
        """The replicates along the last axis, with deviations divided by the weights' constant.

        Replicates on which a statistic is undefined are left out.
        """
        values = np.array([e.to_statistic(e.centre + e.deviations) for e in self.estimates])
        return self._each(values[:, ~np.isnan(values).any(axis=0)])

    def covariance(self) -> Floats:
        """The estimated covariance matrix of the statistics, in the order of `names`."""
        if self._is_classical:
            deviations = np.array([estimate.deviations for estimate in self.estimates])
            return np.atleast_2d(np.cov(deviations[:, ~np.isnan(deviations).any(axis=0)], ddof=0))
        influence = np.array([estimate.influence for estimate in self.estimates])
        return influence @ influence.T

    @property
    def _is_classical(self) -> bool:
        return self.estimates[0].influence is None

    def confidence_interval(
        self,
        confidence_level: float = 0.95,
        *,
        method: str | None = None,
        alternative: str = "two-sided",
        simultaneous: bool = False,
    ) -> ConfidenceInterval:
        """An interval for the statistic's value under the stationary law.

        Parameters
        ----------
        confidence_level : float
            Between 0 and 1.
        method : {"studentized", "percentile", "basic", "normal"}, optional
            The default is "studentized", or "percentile" after circular or stationary resampling.
            The last three cover less often on short or skewed series.
        alternative : {"two-sided", "less", "greater"}
            As in scipy: "less" gives an upper bound, and "greater" a lower one.
        simultaneous : bool
            A band that covers all the statistics at once, from the largest studentised deviation.

        Examples
        --------
        >>> from tuplestat import simulate, ustat
        >>> boot = ustat.bootstrap(simulate.ar1(1000), ["mean", "variance"])
        >>> boot.confidence_interval(0.95, simultaneous=True).low.shape
        (2,)
        """
        level = check_fraction("confidence_level", confidence_level)
        check_choice("alternative", alternative, ALTERNATIVES)
        if method is not None:
            check_choice("method", method, METHODS)
            if method == "studentized" and self._is_classical:
                raise InputError(
                    "The {scheme} bootstrap is not studentised. Use {methods}, or {option}.",
                    scheme=self.settings["resampling"],
                    methods=Remedy(
                        "method='percentile', 'basic' or 'normal'",
                        "--method percentile, basic or normal",
                    ),
                    option=Option("resampling", "blocks"),
                )
            if simultaneous and method != "studentized":
                raise InputError(
                    "A simultaneous band has no {option:name} {method!r}. Leave it out.",
                    option=Option("method"),
                    method=method,
                )
        method = method or self._default_method
        low, high = intervals(self.estimates, level, method, alternative, simultaneous)
        return ConfidenceInterval(self._each(low.tolist()), self._each(high.tolist()))

    @property
    def _default_method(self) -> str:
        return "percentile" if self._is_classical else "studentized"

    def sup_test(self, null: ArrayLike = 0.0, *, alternative: str = "two-sided") -> SupTest:
        """Test that every statistic equals ``null``, by the largest studentised deviation.

        Parameters
        ----------
        null : number or array_like
            One value for all the statistics, or one for each.
        alternative : {"two-sided", "less", "greater"}
            Where some statistic lies if the null is false.

        Examples
        --------
        >>> from tuplestat import simulate, ustat
        >>> boot = ustat.bootstrap(simulate.ar1(1000), ["mean", "variance"])
        >>> boot.sup_test([0, 2]).pvalue < 0.05
        True
        """
        check_choice("alternative", alternative, ALTERNATIVES)
        nulls, size = np.asarray(null, dtype=float), len(self.estimates)
        if nulls.shape not in ((), (size,)) or not np.isfinite(nulls).all():
            raise ValueError(f"null must be one finite number or {size:,} of them, not {null!r}.")
        observed, largest, pvalues = step_down(self.estimates, np.resize(nulls, size), alternative)
        return SupTest(
            statistic=float(observed.max()),
            pvalue=float(pvalues.min()),
            names=self.names,
            deviations=observed,
            pvalues=pvalues,
            null_distribution=largest,
            settings={**self.settings, "null": nulls.tolist(), "alternative": alternative},
        )

    def _shown_interval(self) -> tuple[dict[str, Any], Floats]:
        """The options and the ends of the interval that tables show."""
        options = {
            "confidence_level": 0.95,
            "method": None,
            "alternative": "two-sided",
            "simultaneous": False,
            **self.settings.get("interval", {}),
        }
        if "interval" not in self.settings and self.settings["n_resamples"] < 45:
            options["method"] = "normal"  # too few replicates for a quantile
        ends = np.reshape(self.confidence_interval(**options), (2, -1))
        return {**options, "method": options["method"] or self._default_method}, ends

    def _table(self) -> dict[str, Any]:
        low, high = self._shown_interval()[1]
        return {
            "kernel": self.names,
            "statistic": np.atleast_1d(self.statistic),
            "regenerative": np.atleast_1d(self.regenerative),
            "standard_error": np.atleast_1d(self.standard_error),
            "low": low,
            "high": high,
        }

    def to_frame(self) -> pd.DataFrame:
        """One row a kernel, with its 95% interval."""
        import pandas as pd

        return pd.DataFrame(self._table())

    def _summary(self) -> dict[str, Any]:
        table = {key: row if self.is_family else row[0] for key, row in self._table().items()}
        data = {"n": len(self.blocks.labels), "columns": self.columns}
        return {**table, **self._shown_interval()[0], **data, "blocks": self.blocks.summary()}

    def _facts(self) -> list[tuple[str, str]]:
        chains, n_tuples = self.settings["chains"], self.settings["n_tuples"]
        columns = ", ".join(map(str, self.columns[:12])) + ", ..." * (len(self.columns) > 12)
        rows = f"{len(self.blocks.labels):,} rows" + f" in {chains:,} chains" * (chains > 1)
        if self.settings.get("transform"):
            columns += f", as {self.settings['transform']}"
        return [
            ("Data", f"{rows}; {'column' if len(self.columns) == 1 else 'columns'} {columns}"),
            ("Blocks", self.blocks.describe()),
            ("Replicates", f"{self.settings['n_resamples']:,}, {self.settings['weights']} weights"),
            *([("Tuples", f"at most {n_tuples:,}, drawn at random")] if n_tuples else []),
        ]

    def _report(self) -> Report:
        options, ends = self._shown_interval()
        kind = [f"{100 * options['confidence_level']:g}%", options["method"]]
        kind += ["one-sided"] * (options["alternative"] != "two-sided")
        kind += ["simultaneous"] * options["simultaneous"]
        rows = [
            [e.name, *(format_to_error(v, e.standard_error) for v in (e.statistic, error, *pair))]
            for e, pair in zip(self.estimates[:MOST_PRINTED_ROWS], ends.T, strict=False)
            for error in [e.standard_error]
        ]
        return Report(
            "Bootstrap of a U-statistic" if len(rows) == 1 else "Bootstrap of a U-process",
            [*self._facts(), ("Interval", ", ".join(kind))],
            ["kernel", "statistic", "standard error", "low", "high"],
            rows,
            rows_left_out(len(self.estimates)),
        )

    def plot(
        self,
        kind: str | None = None,
        *,
        confidence_level: float = 0.95,
        data: Any = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the result.

        Parameters
        ----------
        kind : {"distribution", "band", "series"}, optional
            The replicates with their interval (the default for one kernel), the pointwise and
            simultaneous intervals (the default for several), or the series with its blocks.
        confidence_level : float
            Of the intervals drawn.
        data : array_like, optional
            The series, for a result that was pickled or saved and so no longer holds it.
        ax : matplotlib.axes.Axes, optional
            Where to draw.
        """
        from tuplestat.plot import _bootstrap as figures

        kind = kind or ("band" if len(self.estimates) > 1 else "distribution")
        if check_choice("kind", kind, ("distribution", "band", "series")) == "series":
            return figures.plot_blocks(*self._rows_to_plot(data), ax=ax)
        ends = np.reshape(self.confidence_interval(confidence_level), (2, -1))
        statistics = np.atleast_1d(self.statistic)
        if kind == "band":
            band = self.confidence_interval(confidence_level, simultaneous=True)
            places = [estimate.place for estimate in self.estimates]
            grid = None if None in places or len(set(places)) < len(places) else np.array(places)
            return figures.plot_band(
                self.names, grid, statistics, ends, np.reshape(band, (2, -1)), confidence_level, ax
            )
        if len(self.estimates) > 1:
            raise ValueError("kind='distribution' needs one kernel. For several, use kind='band'.")
        return figures.plot_distribution(
            self.names[0],
            self.bootstrap_distribution.ravel(),
            statistics[0],
            ends.ravel(),
            confidence_level,
            ax,
        )

    def _rows_to_plot(self, data: Any) -> tuple[Floats, list[str], Any]:
        series = self.series if data is None else as_series(data)
        if series is None:
            raise ValueError("A pickled or saved result does not hold its series. Pass data=.")
        labels = series.align(self.blocks.labels, "The result's blocks")
        return series.columns, [str(name) for name in series.names], labels
