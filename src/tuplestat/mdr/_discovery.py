"""The result of a discovery."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tuplestat._core._checks import check_choice, check_integer
from tuplestat._core._format import stored_as
from tuplestat._core._report import Report
from tuplestat._core._result import ConfidenceInterval, Result
from tuplestat.mdr._findings import discovery_report
from tuplestat.mdr._inference._fit import Floats
from tuplestat.mdr._replication import Finding, Replicable, strong_factors
from tuplestat.mdr._result import SearchResult
from tuplestat.mdr._rules import FactorSet, SetKey, label
from tuplestat.mdr._significance import TESTS

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

PLOT_KINDS = ("map", "qq", "sets", "rule")


@stored_as("mdr.DiscoveryResult")
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class DiscoveryResult(Result, Replicable):
    """What `discover` returns.

    Arrays hold one value for each of ``sets``. Methods take a set as its place in ``sets`` or as
    a tuple of names; `rule` and `members` also take a nearby set.

    Attributes
    ----------
    sets : list of tuple
        The leader of each signal, best first.
    score : ndarray
        What the sets were ranked by, in units of -log p. Quote `pvalue`, not this.
    balanced_accuracy : ndarray
        Of each set's MDR rule, cross-validated.
    n_subjects : ndarray
        Subjects with no missing call in the set.
    singles, nearby : DataFrame
        The leading main effects; and the leading sets with two factors within ``window``.
    inflation : float
        The genomic inflation factor of the single factors, after all adjustment.
    n_searched : int

    Examples
    --------
    >>> import numpy as np
    >>> from tuplestat import mdr
    >>> X = np.random.default_rng(0).integers(0, 3, (400, 30))
    >>> found = mdr.discover(X, X[:, 3] == X[:, 17])
    >>> found.sets[0], bool(found.pvalue("interaction")[0] < 1e-50)
    ((3, 17), True)
    """

    # The leaders of the signals, and then the nearby sets. So are the next three.
    described: SearchResult
    scores: Floats
    proxies: list[list[FactorSet]]
    effects: dict[str, NDArray[Any]]  # further columns of the table
    n_signals: int
    reach: int | None  # the most bases between two factors of a nearby set
    is_cut_short: bool  # proxies and nearby sets filled the longest list before `top` signals

    frequencies: Floats  # of the minor allele, for each of described.factor_names
    main_effects: dict[str, list[Any]]
    inflation: float
    quantiles: Floats  # some of the single factors' -log10 p, below what chance would give
    chromosomes: dict[str, tuple[int, int]]  # the first and last position on each

    @property
    def sets(self) -> list[FactorSet]:
        return self.described.sets[self._signals]

    @property
    def score(self) -> Floats:
        return self.scores[self._signals]

    @property
    def balanced_accuracy(self) -> Floats:
        return self.described.balanced_accuracy[self._signals]

    @property
    def n_subjects(self) -> NDArray[np.integer]:
        return self.described.n_subjects[self._signals]

    @property
    def n_searched(self) -> int:
        return self.described.n_searched

    @property
    def singles(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.main_effects)

    @property
    def nearby(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self._columns(self._nearby))

    def pvalue(self, test: str = "interaction", *, adjusted: bool = True) -> Floats:
        """Each set's p-value.

        Parameters
        ----------
        test : {"interaction", "conditional", "joint"}
            Against the sum of all lower-order effects; against the best subset; or against no
            effect at all. Only the first shows epistasis.
        adjusted : bool
            Family-wise over all the sets searched, by Holm's method. Otherwise nominal.
        """
        return self.described.pvalue(test, adjusted=adjusted)[self._signals]

    def confidence_interval(
        self, level: float = 0.95, *, scale: str = "error", simultaneous: bool = False
    ) -> ConfidenceInterval:
        """As `SearchResult.confidence_interval`. They allow for all the sets searched."""
        low, high = self.described.confidence_interval(
            level, scale=scale, simultaneous=simultaneous
        )
        return ConfidenceInterval(low[self._signals], high[self._signals])

    def members(self, set: SetKey = 0) -> list[FactorSet]:
        """A leader's proxies: the sets behind it whose factors are linked to its own."""
        return list(self.proxies[self._row(set)])

    def rule(self, set: SetKey = 0, *, data: Any = None) -> pd.DataFrame:
        """As `SearchResult.rule`."""
        return self.described.rule(self._row(set), data=data)

    def to_frame(self) -> pd.DataFrame:
        """One row a signal, with its tests, its rule's effect and counts, and its factors."""
        import pandas as pd

        return pd.DataFrame(self._columns(self._signals))

    def plot(
        self,
        kind: str | None = None,
        *,
        set: SetKey | None = None,
        top: int = 15,
        data: Any = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the signals, the single factors, or one set's rule.

        Parameters
        ----------
        kind : {"map", "qq", "sets", "rule"}, optional
            ``"map"`` places the signals on the genome, and is the default if there are positions.
            ``"qq"`` sets the single factors' p-values against chance. ``"sets"`` has the leading
            signals' three p-values. ``"rule"`` is the grid of a set's cells.
        set : int or tuple, optional
            The set whose rule to draw.
        top : int
            How many signals ``"sets"`` draws.
        data : Study or (X, y), optional
            As in ``rule``.
        ax : matplotlib.axes.Axes, optional
        """
        from tuplestat.plot import _discovery

        if kind is None:
            kind = "rule" if set is not None else "map" if self.chromosomes else "sets"
        if check_choice("kind", kind, PLOT_KINDS) == "rule":
            row = 0 if set is None else self._row(set)
            return self.described.plot("rule", set=row, data=data, ax=ax)
        if kind == "qq":
            return _discovery.plot_quantiles(
                self.quantiles[0], self.quantiles[1], self.inflation, ax=ax
            )
        tests, threshold = self.described.tests, np.log10(self.n_searched / 0.05)
        assert tests is not None
        heights = {test: tests.log_pvalue[test] / -np.log(10) for test in TESTS}
        labels = [label(members) for members in self.described.sets]
        if kind == "sets":
            shown = slice(min(check_integer("top", top, high=200), self.n_signals or top))
            chosen = {test: values[shown] for test, values in heights.items()}
            return _discovery.plot_tests(labels[shown], chosen, threshold, ax=ax)
        return _discovery.plot_map(
            labels,
            self._places(),
            heights["interaction"],
            threshold,
            np.arange(len(labels)) >= self.n_signals,
            self.chromosomes,
            ax=ax,
        )

    @property
    def _signals(self) -> slice:
        return slice(self.n_signals)

    @property
    def _nearby(self) -> slice:
        return slice(self.n_signals, None)

    def _finding(self, data: Any = None) -> Finding:
        is_nearby = np.arange(len(self.scores)) >= self.n_signals
        finding, tests = self.described._finding(data), self.described.tests
        if tests is not None and "main effect" in tests.method:
            finding = replace(finding, main_effects=strong_factors(self.main_effects))
        return replace(finding, n_listed=self.n_signals, is_nearby=is_nearby)

    def _row(self, key: SetKey) -> int:
        if isinstance(key, int | np.integer) and not isinstance(key, bool):
            if not -self.n_signals <= key < self.n_signals:
                raise ValueError(f"There is no set {key}: {self.n_signals:,} are listed.")
            key = int(key) % self.n_signals
        return self.described._rules.row(key)

    def _places(self) -> list[list[tuple[str, int]]]:
        """By set, the chromosome and position of those factors that have them."""
        if not self.chromosomes:
            raise ValueError("A map needs positions, and these factors have none.")
        loci, index = self.described.loci or {}, self.described._rules.factor_index
        places = list(zip(loci["chromosome"], loci["position"], strict=True))
        by_set = ([places[index[name]] for name in members] for members in self.described.sets)
        return [[x for x in own if x[0] in self.chromosomes and x[1] > 0] for own in by_set]

    def _columns(self, rows: slice) -> dict[str, Any]:
        return {name: values[rows] for name, values in self._table.items()}

    @cached_property
    def _table(self) -> dict[str, Any]:
        described = self.described
        low, high = described.confidence_interval(scale="accuracy")
        table = {"set": described.sets, "order": described._limits.orders, "score": self.scores}
        for test in TESTS:
            assert described.tests is not None
            table |= {
                f"{test}_statistic": described.tests.statistic[test],
                f"{test}_df": described.tests.df[test],
                **described._pvalue_columns(test),
            }
        table |= {
            "balanced_accuracy": described.balanced_accuracy,
            "balanced_accuracy_low": low,
            "balanced_accuracy_high": high,
            **self.effects,
            "n_subjects": described.n_subjects,
            "n_proxies": [*map(len, self.proxies)],
            **described._rules.factor_columns(maf=self.frequencies.tolist()),
        }
        return table

    def _summary(self) -> dict[str, Any]:
        table = self._columns(self._signals)
        return {
            "sets": table.pop("set"),
            **table,
            "proxies": self.proxies[self._signals],
            "nearby": self._columns(self._nearby),
            "singles": self.main_effects,
            "rule": self.described._rule_in_plain_types(0),
            "inflation": self.inflation,
            "n_searched": self.n_searched,
            "study": self.described._study_in_plain_types(),
        }

    def _report(self) -> Report:
        assert self.described.tests is not None
        return discovery_report(
            signals=self._columns(self._signals),
            nearby=self._columns(self._nearby),
            singles=self.main_effects,
            inflation=self.inflation,
            method=self.described.tests.method,
            is_cut_short=self.is_cut_short,
            reach=self.reach,
            n_by_order=self.described._limits.n_by_order,
            study=self.described.study,
            settings=self.settings,
        )
