"""The result of a hypothesis test."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec

import numpy as np

from tuplestat._core._format import Fields, stored_as
from tuplestat._core._report import Report
from tuplestat._core._result import Result
from tuplestat.ustat._adjusted import holm_adjusted
from tuplestat.ustat._blocks import Blocks
from tuplestat.ustat._data._input import as_lags
from tuplestat.ustat._data._seasons import describe_seasons
from tuplestat.ustat._data._types import Floats

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

Options = ParamSpec("Options")


@stored_as("ustat.HypothesisResult")
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class HypothesisResult(Result):
    """A test on a stationary series.

    Attributes
    ----------
    statistic : float
        The ordinary statistic of the whole series, which ``statistic_name`` names.
    pvalue : float
        With ``method="bootstrap"``, the rank of ``regenerative`` in ``null_distribution``.
    regenerative : float
        The value that is tested: the mean, over tuples from distinct blocks, of the part of the
        kernel that matters under the null hypothesis. It has the units of ``statistic``.
    null_distribution : ndarray
        The replicates of ``regenerative`` under the null hypothesis, in rising order.
    blocks : Blocks
        The blocks, and why they were chosen.
    center : float or None
        For a symmetry test, the centre as given or as estimated.
    statistics, pvalues : ndarray or None
        For a list of lags, each one's statistic and family-wise p-value. The other attributes are
        those of the most significant lag.
    """

    test: str
    null_hypothesis: str
    columns: tuple[Hashable, ...]
    n_chains: int
    statistic_name: str
    statistic: float
    regenerative: float
    pvalue: float
    null_distribution: Floats
    blocks: Blocks
    center: float | None = None
    statistics: Floats | None = None
    pvalues: Floats | None = None

    def _stored_instead(self) -> Fields:
        return {"null_distribution": np.sort(self.null_distribution)}  # version 1 kept their order

    @property
    def n(self) -> int:
        """The number of rows."""
        return self.blocks.n_rows

    def _by_lag(self) -> dict[str, Any]:
        return {"lag": self.settings["lag"], "statistic": self.statistics, "pvalue": self.pvalues}

    def to_frame(self) -> pd.DataFrame:
        """One row: the statistic, the between-block value and the p-value. Or one for each lag."""
        import pandas as pd

        if self.pvalues is not None:
            return pd.DataFrame(self._by_lag())
        row = {name: getattr(self, name) for name in ("statistic", "regenerative", "pvalue")}
        return pd.DataFrame(row, index=pd.Index([self.statistic_name], name="name"))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the null distribution, with the between-block value."""
        from tuplestat.plot._null import plot_null

        return plot_null(
            self.null_distribution,
            self.regenerative,
            xlabel=f"{self.statistic_name}, between blocks",
            title=f"{self.test}: p = {self.pvalue:.3g}",
            ax=ax,
        )

    def _summary(self) -> dict[str, Any]:
        names = ("test", "null_hypothesis", "columns", "n", "n_chains", "statistic_name")
        numbers = ("statistic", "regenerative", "pvalue", "center")
        summary = {name: getattr(self, name) for name in (*names, *numbers)}
        summary |= {} if self.pvalues is None else {"by_lag": self._by_lag()}
        return {**summary, "blocks": self.blocks.summary()}

    def _report(self) -> Report:
        chains = f" in {self.n_chains:,} chains" if self.n_chains > 1 else ""
        columns = ", ".join(map(str, self.columns))
        if self.settings.get("transform"):
            columns += f", as {self.settings['transform']}"
        weights = self.settings["weights"]
        drawn = "random signs" if weights == "signs" else f"{weights} weights"
        facts = [
            ("Null hypothesis", self.null_hypothesis),
            ("Data", f"{self.n:,} rows{chains} of {columns}"),
            *describe_seasons(self.settings),
            ("Blocks", self.blocks.describe()),
            ("Resamples", f"{len(self.null_distribution):,}, with {drawn} on the blocks"),
        ]
        # Only results that were stored in version 1 have one.
        if (allowance := self.settings.get("skew_allowance", 0.0)) >= 0.05:
            facts.append(("Allowance for skew", f"{allowance:.1f} standard errors"))
        if self.pvalues is not None:
            lags = zip(*self._by_lag().values(), strict=True)
            rows = [[str(lag), f"{value:.5g}", f"{p:.3g}"] for lag, value, p in lags]
            facts.append(("p-value", f"{self.pvalue:.3g}, allowing for all {len(rows):,} lags"))
            return Report(self.test, facts, ["Lag", self.statistic_name, "family-wise p"], rows)
        row = [f"{self.statistic:.5g}", f"{self.regenerative:.5g}", f"{self.pvalue:.3g}"]
        header = ["Statistic", "Value", "Between blocks", "p-value"]
        return Report(self.test, facts, header, [[self.statistic_name, *row]], self._notes())

    def _notes(self) -> list[str]:
        """Says so when the p-value is as small as these blocks or resamples can make it."""
        if self.settings.get("method") == "calibrated":
            return []
        count, resamples = self.blocks.count, len(self.null_distribution)
        sides = 2 if self.settings["alternative"] == "two-sided" else 1
        # Flipping every block leaves a projection of even order unchanged.
        patterns = count if self.settings.get("projection", 2) % 2 else count - 1
        by_resamples = sides / (resamples + 1)
        by_blocks = sides * 0.5**patterns if self.settings["weights"] == "signs" else 0.0
        if by_blocks > by_resamples and self.pvalue < 2 * by_blocks:
            return [f"With {count} blocks, p cannot fall much below {by_blocks:.1g}."]
        if self.pvalue <= by_resamples:
            return [f"That is the smallest p-value that {resamples:,} resamples can give."]
        return []


def takes_several_lags(
    test: Callable[Options, HypothesisResult],
) -> Callable[Options, HypothesisResult]:
    """Runs a test at each lag of a list, and adjusts the p-values by Holm's method."""

    @wraps(test)
    def run(*data: Options.args, **options: Options.kwargs) -> HypothesisResult:
        if not np.iterable(options.get("lag")):
            return test(*data, **options)
        lags, statistics, own, best = as_lags(options["lag"]), [], [], None
        for options["lag"] in lags:
            result = test(*data, **options)
            statistics.append(result.statistic)
            own.append(result.pvalue)
            best = result if best is None or result.pvalue < best.pvalue else best
        assert best is not None
        pvalues = holm_adjusted(np.array(own))
        return replace(
            best,
            null_hypothesis=f"{best.null_hypothesis}, and likewise at each other lag",
            pvalue=float(pvalues.min()),
            statistics=np.array(statistics),
            pvalues=pvalues,
            settings={**best.settings, "lag": lags},
        )

    return run
