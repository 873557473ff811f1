"""The results of the bootstrap and of its sup test."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tuplestat._core._checks import check_choice, check_fraction
from tuplestat._core._errors import InputError, Option, Remedy
from tuplestat._core._format import TRANSIENT, Fields, migrates, stored_as
from tuplestat._core._report import Report
from tuplestat._core._result import ConfidenceInterval, Result
from tuplestat.ustat import _families
from tuplestat.ustat._blocks import Blocks
from tuplestat.ustat._blocks._automatic import MOST_WIDENING, frequent_cycles, merge_units
from tuplestat.ustat._data._seasons import describe_seasons
from tuplestat.ustat._data._series import Series, finish_series, read_table
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._intervals import ALTERNATIVES, METHODS, Estimate

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MOST_PRINTED_ROWS = 40
_PLOTS = ("distribution", "band", "correlogram", "series")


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
        The largest studentised deviation of each replicate, in rising order.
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
        order = np.lexsort([-self.deviations, self.pvalues])[:MOST_PRINTED_ROWS]
        nulls = np.atleast_1d(self.settings["null"])
        return Report(
            f"Sup test of {len(self.names):,} statistic(s), {self.settings['alternative']}",
            [
                ("Null", ", ".join(f"{x:g}" for x in nulls[:12]) + ", ..." * (len(nulls) > 12)),
                ("Largest deviation", f"{self.statistic:.2f}"),
                ("p-value", f"{self.pvalue:.3g}"),
            ],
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
        Which blocks were used, how many, and why. Each kernel of a list has its own automatic
        blocks, and these are the fewest.
    columns : tuple
        The columns that the kernels read.
    """

    estimates: tuple[Estimate, ...]
    is_family: bool
    blocks: Blocks
    columns: tuple[Any, ...]
    series: Series | None = field(default=None, metadata=TRANSIENT)
    loadings: Floats | None = None  # stands for the estimates' influence values, once stored
    is_joint: bool = False  # whether the kernels' replicates are in the order of shared weights
    joint_method: str = "holm"

    def _stored_instead(self) -> Fields:
        return {"loadings": self._loadings, "is_joint": False}

    @cached_property
    def _loadings(self) -> Floats:
        return _families.loadings_of(self.estimates) if self.loadings is None else self.loadings

    def _joint(self, what: str) -> Floats:
        replicates = np.array([getattr(estimate, what) for estimate in self.estimates])
        return replicates if self.is_joint else _families.coupled(replicates, self._loadings)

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
    def effective_size(self) -> Any:
        """How many independent rows would give the same standard error.

        It is NaN for one chain on blocks that you chose, and after classical resampling.
        """
        return self._each([estimate.effective_size or math.nan for estimate in self.estimates])

    @property
    def _lags(self) -> tuple[int, ...]:
        lag = self.settings.get("lag")
        return () if lag is None else tuple(np.atleast_1d(lag).tolist())

    @property
    def _has_sizes(self) -> bool:
        return any(estimate.effective_size for estimate in self.estimates)

    @property
    def bootstrap_distribution(self) -> Floats:
        """The replicates along the last axis, with deviations divided by the weights' constant.

        Replicates on which a statistic is undefined are left out. Kernels with blocks of their own
        have their replicates paired by rank, according to `covariance`.
        """
        members = zip(self.estimates, self._joint("deviations"), strict=True)
        values = np.array([e.to_statistic(e.centre + deviations) for e, deviations in members])
        return self._each(values[:, ~np.isnan(values).any(axis=0)])

    def covariance(self) -> Floats:
        """The estimated covariance matrix of the statistics, in the order of `names`."""
        return self._loadings @ self._loadings.T

    @property
    def _is_classical(self) -> bool:
        return self.estimates[0].skew is None

    def confidence_interval(
        self,
        confidence_level: float = 0.95,
        *,
        method: str | None = None,
        alternative: str = "two-sided",
        simultaneous: bool | str = False,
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
        simultaneous : bool or "bootstrap"
            A band that covers all the statistics at once. "bootstrap" gives the paper's band, from
            the largest studentised deviation of each replicate.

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
        band = self._band(simultaneous, level, alternative) if simultaneous else None
        tail = _families.one_tail(level, alternative)
        low, high = _families.interval_ends(self.estimates, tail, method, alternative, band)
        return ConfidenceInterval(self._each(low.tolist()), self._each(high.tolist()))

    def _band(self, kind: bool | str, level: float, alternative: str) -> _families.Margins | None:
        if isinstance(kind, str):
            check_choice("simultaneous", kind, ("bootstrap",))
        if len(self.estimates) == 1:
            return None
        if "bootstrap" in (kind, self.joint_method):
            pivots = self._joint("pivots")
            return _families.largest_pivot_band(self.estimates, pivots, level, alternative)
        return _families.shared_tail_band(self.estimates, self._loadings, level, alternative)

    @property
    def _default_method(self) -> str:
        return "percentile" if self._is_classical else "studentized"

    def sup_test(
        self,
        null: ArrayLike | None = None,
        *,
        alternative: str = "two-sided",
        method: str | None = None,
    ) -> SupTest:
        """Test that every statistic equals ``null``, with a family-wise p-value for each.

        Parameters
        ----------
        null : number or array_like, optional
            One value for all the statistics, or one for each. The default is the kernel's own: 0
            for a centre or a correlation, and 0.5 for "wilcoxon". Other kernels need a value.
        alternative : {"two-sided", "less", "greater"}
            Where some statistic lies if the null is false.
        method : {"holm", "bootstrap"}, optional
            The default is Holm's adjustment of each statistic's own p-value. "bootstrap" ranks the
            largest studentised deviation among the replicates', as the paper does.

        Examples
        --------
        >>> from tuplestat import simulate, ustat
        >>> boot = ustat.bootstrap(simulate.ar1(1000), ["mean", "variance"])
        >>> boot.sup_test([0, 2]).pvalue < 0.05
        True
        """
        check_choice("alternative", alternative, ALTERNATIVES)
        method = check_choice("method", method or self.joint_method, _families.JOINT_METHODS)
        nulls = self._nulls(null)
        deviations = _families.sided(self._distances(nulls), alternative)
        pvalues = self._pvalues(nulls, alternative, method)
        largest = np.fmax.reduce(_families.sided(self._joint("pivots"), alternative))
        shown = nulls.tolist() if np.ndim(null) or np.ptp(nulls) else float(nulls[0])  # type: ignore[arg-type]
        return SupTest(
            statistic=float(deviations.max()),
            pvalue=float(pvalues.min()),
            names=self.names,
            deviations=deviations,
            pvalues=pvalues,
            null_distribution=np.sort(largest[~np.isnan(largest)]),
            settings={**self.settings, "null": shown, "alternative": alternative, "method": method},
        )

    def _nulls(self, null: ArrayLike | None) -> Floats:
        if null is None:
            if lacking := [e.name for e in self.estimates if e.null is None]:
                raise ValueError(
                    f"{lacking[0]!r} has no value that stands for no effect. "
                    "Say which to test, as in sup_test(null=0)."
                )
            return np.array([estimate.null for estimate in self.estimates])
        nulls, size = np.asarray(null, dtype=float), len(self.estimates)
        if nulls.shape not in ((), (size,)) or not np.isfinite(nulls).all():
            raise ValueError(f"null must be one finite number or {size:,} of them, not {null!r}.")
        return np.resize(nulls, size)

    def _distances(self, nulls: Floats) -> Floats:
        return np.array([*map(Estimate.distance_from, self.estimates, nulls)])

    def _pvalues(self, nulls: Floats, alternative: str, method: str) -> Floats:
        if method == "holm":
            return _families.holm(self.estimates, nulls, alternative)
        return _families.step_down(self._distances(nulls), self._joint("pivots"), alternative)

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
        (low, high), lags = self._shown_interval()[1], self._lags
        return {
            "kernel": self.names,
            **({"lag": np.repeat(lags, len(low) // len(lags))} if len(lags) > 1 else {}),
            "statistic": np.atleast_1d(self.statistic),
            "regenerative": np.atleast_1d(self.regenerative),
            "standard_error": np.atleast_1d(self.standard_error),
            **({"effective_size": np.atleast_1d(self.effective_size)} if self._has_sizes else {}),
            "low": low,
            "high": high,
        }

    def to_frame(self) -> pd.DataFrame:
        """One row a kernel, with its 95% interval."""
        import pandas as pd

        return pd.DataFrame(self._table())

    def _summary(self) -> dict[str, Any]:
        table = {key: row if self.is_family else row[0] for key, row in self._table().items()}
        data = {"n": self._n, "columns": self.columns}
        return {**table, **self._shown_interval()[0], **data, "blocks": self.blocks.summary()}

    @property
    def _n(self) -> int:
        """Where statistics rest on different rows, those of the input."""
        return self.settings.get("rows", self.blocks.n_rows)

    def _describe_blocks(self) -> str:
        most = max(estimate.count for estimate in self.estimates)
        if self._is_classical or most == self.blocks.count:
            return self.blocks.describe()
        return f"each statistic's own, from {most:,} down to {self.blocks.describe()}"

    def _notes(self) -> list[str]:
        names = [e.name for e in self.estimates if e.widening >= MOST_WIDENING]
        shown = ", ".join(names[:3]) + ", ..." * (len(names) > 3)
        note = f"The series is short for its memory, so the margins of {shown} were doubled."
        return [f"{note} A longer series is safer."] if names else []

    def _facts(self) -> list[tuple[str, str]]:
        chains, n_tuples = self.settings["chains"], self.settings["n_tuples"]
        columns = ", ".join(map(str, self.columns[:12])) + ", ..." * (len(self.columns) > 12)
        rows = f"{self._n:,} rows" + f" in {chains:,} chains" * (chains > 1)
        if self.settings.get("transform"):
            columns += f", as {self.settings['transform']}"
        return [
            ("Data", f"{rows}; {'column' if len(self.columns) == 1 else 'columns'} {columns}"),
            *describe_seasons(self.settings),
            ("Blocks", self._describe_blocks()),
            ("Replicates", f"{self.settings['n_resamples']:,}, {self.settings['weights']} weights"),
            *([("Tuples", f"at most {n_tuples:,}, drawn at random")] if n_tuples else []),
        ]

    def _report(self) -> Report:
        options, ends = self._shown_interval()
        kind = [f"{100 * options['confidence_level']:g}%", options["method"]]
        kind += ["one-sided"] * (options["alternative"] != "two-sided")
        kind += ["simultaneous"] * bool(options["simultaneous"])
        rows = [
            [e.name, *(format_to_error(v, e.standard_error) for v in (e.statistic, error, *pair))]
            for e, pair in zip(self.estimates[:MOST_PRINTED_ROWS], ends.T, strict=False)
            for error in [e.standard_error]
        ]
        header = ["kernel", "statistic", "standard error", "low", "high"]
        if self._has_sizes:
            header.insert(3, "effective size")
            for row, size in zip(rows, np.atleast_1d(self.effective_size), strict=False):
                row.insert(3, f"{size:,.0f}")
        return Report(
            "Bootstrap of a U-statistic" if len(rows) == 1 else "Bootstrap of a U-process",
            [*self._facts(), ("Interval", ", ".join(kind))],
            header,
            rows,
            [*self._notes(), *rows_left_out(len(self.estimates))],
        )

    def plot(
        self,
        kind: str | None = None,
        *,
        confidence_level: float = 0.95,
        data: Any = None,
        chains: Any = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the result.

        Parameters
        ----------
        kind : {"distribution", "band", "correlogram", "series"}, optional
            The replicates with their interval (the default for one kernel), the pointwise and
            simultaneous intervals (the default for several), the same against the lag (the default
            for several lags), or the series with its blocks.
        confidence_level : float
            Of the intervals drawn.
        data : array_like, optional
            The series, for a result that was pickled or saved and so no longer holds it.
            It is read with the options of the call.
        chains : array_like, optional
            The chains of ``data``, if the call was given one label a row.
        ax : matplotlib.axes.Axes, optional
            Where to draw. Unlike scales divide it into panels, and the first is returned.
        """
        from tuplestat.plot import _bootstrap as figures

        several = "correlogram" if len(self._lags) > 1 else "band"
        kind = kind or (several if len(self.estimates) > 1 else "distribution")
        if check_choice("kind", kind, _PLOTS) == "series":
            series = self._series_to_plot(data, chains)
            labels = None if "rows" in self.settings else self._labels_of(series)
            return figures.plot_series(series, labels, ax)
        ends = np.reshape(self.confidence_interval(confidence_level), (2, -1))
        statistics = np.atleast_1d(self.statistic)
        if kind != "distribution":
            band = np.reshape(
                self.confidence_interval(confidence_level, simultaneous=True), (2, -1)
            )
            numbers = np.vstack([statistics, ends, band])
            if kind == "band":
                return figures.plot_band(self.estimates, numbers, confidence_level, ax)
            if not self._lags:
                raise ValueError("kind='correlogram' needs a result with lags.")
            return figures.plot_correlogram(
                self.estimates, self._lags, numbers, confidence_level, ax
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

    def _series_to_plot(self, data: Any, chains: Any) -> Series:
        series = self.series if data is None else self._read_again(data, chains)
        if series is None:
            raise ValueError("A pickled or saved result does not hold its series. Pass data=.")
        if series.n != self._n:
            raise ValueError(
                f"data has {series.n:,} rows, and the result {self._n:,}. Pass the data of the "
                "call, with chains= if it had labels."
            )
        return series

    def _read_again(self, data: Any, chains: Any) -> Series:
        settings, is_paired = self.settings, bool(self._lags) and "rows" not in self.settings
        # The commands of version 1 recorded their lag, but `data` then held the pairs.
        lag = self._lags[0] if is_paired and "nan_policy" in settings else None

        def used(series: Series) -> list[int]:
            places = {f"{name}[t+{lag}]": j for j, name in enumerate(series.names)}
            places |= {name: j for j, name in enumerate(series.names)}  # type: ignore[misc]
            known = places.keys() >= set(self.columns)
            return [places[name] for name in self.columns] if known else series.measured()

        table = read_table(
            data,
            settings.get("chains_by") if chains is None else chains,
            missing=settings.get("missing"),
            nan_policy=settings.get("nan_policy", "raise"),
            period=settings.get("period"),
            blocks="iid" if settings["blocks"] in ("iid", "labels") and not self._lags else "auto",
            used=used,
        )
        whole = finish_series(replace(table, omits=False), None)
        if "rows" in settings:
            return whole.select(used(whole))
        return finish_series(table.select(used(whole)), lag)

    def _labels_of(self, series: Series) -> Indices | None:
        """Stored cycles have lost their labels. Automatic ones can be cut again from the data."""
        if self.blocks.tally is None:
            return series.align(self.blocks.labels)
        if self.blocks.method == "auto" and (cycles := frequent_cycles(series)):
            labels = merge_units(cycles[0], series, self.blocks.count)
            if np.array_equal(np.sort(np.bincount(labels)), self.blocks.lengths):
                return labels
        return None


@migrates("ustat.BootstrapResult", to=2)
def _keep_the_shared_weights(stored: Fields) -> Fields:
    return {**stored, "is_joint": True, "joint_method": "bootstrap"}
