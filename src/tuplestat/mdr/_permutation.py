"""The result of a permutation test of a whole search."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._format import stored_as
from tuplestat._core._report import Report
from tuplestat._core._result import Result
from tuplestat.mdr._replication import Finding, Replicable
from tuplestat.mdr._result import SearchResult
from tuplestat.mdr._rules import FactorSet, label
from tuplestat.mdr._studied import accuracy_in_words

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_PRINTED_SETS = 10


@stored_as("mdr.PermutationResult")
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PermutationResult(Result, Replicable):
    """What `permutation_test` returns.

    Attributes
    ----------
    found : SearchResult
        The search of the data as they are.
    pvalue : ndarray
        For each of ``sets``, (1 + k) / (1 + B), where k of the B permutations gave some set a
        score at least as high as its ``statistic``.
    null_distribution : ndarray
        The best score of each permutation, on the scale of ``statistic``.
    discount : ndarray or None
        What each score is multiplied by, if calls are missing more often in one class.
    also_shuffled : bool
        A quantitative trait has sign flips for permutations. If its residuals are skewed it has B
        shuffles too, and ``null_distribution`` holds the higher of the two at each rank.
    """

    found: SearchResult
    pvalue: NDArray[np.float64]
    null_distribution: NDArray[np.float64]
    discount: NDArray[np.float64] | None = None
    also_shuffled: bool = False

    @property
    def sets(self) -> list[FactorSet]:
        """The listed sets, best first."""
        return list(self.found.sets)

    @property
    def statistic(self) -> NDArray[np.float64]:
        """The scores that the sets are ranked by, after any ``discount``; higher is better."""
        return self.found.score if self.discount is None else self.found.score * self.discount

    def to_frame(self) -> pd.DataFrame:
        """The search's table, with the family-wise p-values."""
        return self.found.to_frame().assign(pvalue=self.pvalue)

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw the permutations' best scores, and mark the observed best."""
        from tuplestat.plot._null import plot_null

        null, observed, xlabel = self.null_distribution, self.statistic.max(), "Best score"
        if self.settings["penalty"] is None:
            chance, xlabel = 0.5, f"{self.found._told.accuracy.capitalize()} of the best set"
            if self.found._by_gain:
                chance, xlabel = 0, f"Largest gain in {self.found._told.accuracy}"
            if (self.found.n_subjects < self.found.study["n_subjects"]).any():
                xlabel += ", shrunk for missing calls"
            null, observed = chance + null / 4, chance + observed / 4
        title = f"{len(null):,} {self._draws}: p = {self.pvalue.min():.3g}"
        return plot_null(null[np.isfinite(null)], observed, xlabel=xlabel, title=title, ax=ax)

    @property
    def _of_trait(self) -> bool:
        return "trait" in self.found.study

    @property
    def _draws(self) -> str:
        return "sign flips" if self._of_trait else "permutations"

    def _finding(self, data: Any = None) -> Finding:
        return self.found._finding(data)

    def _summary(self) -> dict[str, Any]:
        return {
            **self.found._summary(),
            "pvalue": self.pvalue,
            "null_distribution": self.null_distribution,
        }

    def _report(self) -> Report:
        found, told, n_permutations = self.found, self.found._told, len(self.null_distribution)
        rows, best = told.shown_rows(_PRINTED_SETS), int(self.statistic.argmax())
        table = told.table(rows)
        table["Family-wise p"] = [f"{value:.3g}" for value in self.pvalue[rows]]
        within = "" if found.study["n_strata"] is None else ", within strata"
        if self._of_trait:
            within = " of the residuals" + ("" if found.study["n_groups"] is None else ", by group")
            within += "; as many shuffles, since they are skewed" * self.also_shuffled
        facts = [*told.facts(), (self._draws.capitalize(), f"{n_permutations:,}{within}")]
        n_significant = int(np.count_nonzero(self.pvalue <= 0.05))
        if n_permutations < 19:
            verdict = f"With fewer than 19 {self._draws} no p-value can reach 0.05."
        elif n_significant:
            verdict = (
                f"{n_significant:,} of the listed sets beat chance at the 5% level, allowing for "
                "the whole search. That shows association, not interaction: one factor's own "
                "effect makes every set that holds it significant, so read its interaction p too."
            )
        else:
            verdict = (
                f"No set beats chance at the 5% level: a search of "
                f"{'flipped' if self._of_trait else 'shuffled'} data does as well as "
                f"{label(found.sets[best])} about {self.pvalue[best]:.0%} of the time."
            )
        notes = [verdict, *told.why_it_leads(), *told.haplotypes(rows), *told.uneven_calls()]
        if self.discount is not None:
            notes.append(
                f"The p-values of {np.count_nonzero(self.discount < 1):,} sets allow for calls "
                "that are missing more often in one class."
            )
        if self._of_trait:
            notes.append(accuracy_in_words(found.study))
        return Report.of_columns("Permutation test of an MDR search", facts, table, notes)
