"""The result of a search, and the inference that can be drawn from it."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from tuplestat._core._checks import check_choice, check_flag, check_fraction, check_integer
from tuplestat._core._errors import InputWarning, Option
from tuplestat._core._format import TRANSIENT, Fields, migrates, stored_as
from tuplestat._core._report import Report
from tuplestat._core._result import ConfidenceInterval, Result
from tuplestat.mdr import _comparisons
from tuplestat.mdr._comparisons import Comparison, Differences, JointTest
from tuplestat.mdr._genetics._linkage import Linkage
from tuplestat.mdr._inference._count_profile import CountProfile
from tuplestat.mdr._inference._fit import Floats, Mask, Penalty
from tuplestat.mdr._inference._influence import Influence, InfluenceValues
from tuplestat.mdr._inference._limits import Limits
from tuplestat.mdr._inference._listing import Listing, Rows
from tuplestat.mdr._inference._missing_calls import count_subjects, uneven_losses
from tuplestat.mdr._inference._profile import Profile, critical_value
from tuplestat.mdr._inference._residual_fit import ResidualInfluence
from tuplestat.mdr._inference._residual_profile import ResidualProfile
from tuplestat.mdr._replication import Finding, Replicable
from tuplestat.mdr._rules import FactorSet, Rules, SetKey, is_sparse, storable_tables
from tuplestat.mdr._scoring._adjusted import Adjusted
from tuplestat.mdr._scoring._criteria import RANKINGS, Scoring
from tuplestat.mdr._scoring._design import Design, make_design
from tuplestat.mdr._scoring._tabulate import Scores, score_sets
from tuplestat.mdr._significance import TESTS, SetTests, holm, test_sets
from tuplestat.mdr._studied import (
    count_labels,
    describe_study,
    loci_of,
    mean_in_words,
    read_again,
    without_subjects,
)
from tuplestat.mdr._summary import Summary

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike, NDArray

Value = TypeVar("Value")

_METHODS = ("calibrated", "clt")
_SCALES = ("error", "accuracy")
_CANDIDATES = 16  # the sets of each lower order that are tried as the smallest sufficient one


class _Deferred(Generic[Value]):
    """A field that may be given a function, which runs when the field is first read or stored.

    So a search whose limits and tests are never wanted does not pay for them.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, result: Any, value: Value | Callable[[], Value]) -> None:
        vars(result)[self._name] = value

    def __get__(self, result: Any, owner: type) -> Value:
        if result is None:
            raise AttributeError(self._name)  # which tells dataclass that there is no default
        if callable(value := vars(result)[self._name]):
            value = vars(result)[self._name] = value()
        return value


@stored_as("mdr.SearchResult")
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SearchResult(Result, Replicable):
    """Scored sets of factors, as ``search`` and ``evaluate`` return them.

    Arrays hold one value a set. Methods take a set as its place in ``sets`` or as a tuple of
    names. A pickled or saved result holds no subjects, so the methods that need them then take
    ``data``: the ``Study``, ``(X, y)``, or a dict of ``X``, ``y``, ``strata``, ``groups`` and
    ``covariates``.

    Attributes
    ----------
    sets : list of tuple
        Column names, or positions for an array. Best first; ``evaluate`` keeps the given order.
    error, balanced_accuracy : ndarray
        Cross-validated. By default the error is 2 (FNR + FPR). For a quantitative trait, those
        above its mean stand for the cases, and each subject weighs its distance from the mean.
    chance : ndarray
        The error of the best rule that ignores the factors: 2 by default.
    fit_error : ndarray
        The error of the rule fitted and scored on the whole sample.
    gain : ndarray
        A quarter of the fall in ``fit_error`` from the set's best subset, or from chance for a
        single factor. Without a penalty, that is the rise in balanced accuracy.
    n_subjects : ndarray
        Subjects with no missing call in the set.
    consistency : ndarray or None
        Folds in whose training part the set was best, if asked for.
    n_searched : int
        Sets scored, of all orders.

    Examples
    --------
    >>> import numpy as np
    >>> from tuplestat import mdr
    >>> X = np.random.default_rng(0).integers(0, 3, (400, 6))
    >>> found = mdr.search(X, (X[:, 1] + X[:, 4]) % 2, order=[1, 2, 3])
    >>> found.smallest_sufficient()
    (1, 4)
    >>> found.rule((1, 4))["risk"].tolist()[:3]
    ['low', 'high', 'low']
    >>> bool(found.confidence_interval().high[0] < 2)
    True
    >>> found.compare((1, 4), (1,)).pvalue < 0.001
    True
    """

    sets: list[FactorSet]
    error: Floats
    balanced_accuracy: Floats
    fit_error: Floats
    chance: Floats
    gain: Floats
    n_subjects: NDArray[np.integer]
    score: Floats
    consistency: NDArray[np.integer] | None

    searched: bool
    orders: tuple[int, ...]
    n_searched_by_order: tuple[int, ...]
    penalty: Penalty
    study: dict[str, Any]  # what was studied, in counts and words

    # The factors that occur in the sets: their names, their levels and their loci.
    factor_names: tuple[Any, ...]
    factor_levels: tuple[tuple[Any, ...], ...]
    loci: dict[str, list[Any]] | None

    counts: NDArray[np.integer]  # by (cell, class), summed over strata; 0 in sparse tables
    first_cell: NDArray[np.integer]
    high_risk: Mask
    # Of a quantitative trait, whose subjects count as controls: by cell, a mean and its error.
    cell_means: Floats | None = None
    # What printing needs from the subjects, which are not stored.
    profile: _Deferred[Profile] = _Deferred()
    tests: _Deferred[SetTests | None] = _Deferred()  # version 1 of the format had none
    # If the factors have positions: which sets are nearby, and within how many bases.
    nearby: _Deferred[tuple[Mask, int] | None] = _Deferred()
    sufficient: int = 0  # the row of smallest_sufficient()
    uneven_losses: tuple[float, float] | None = None  # of the leading set
    bin_edges: dict[Any, tuple[float, ...]] = field(default_factory=dict)  # by binned factor

    design: Design | None = field(metadata=TRANSIENT)
    listing: Listing | None = field(default=None, metadata=TRANSIENT)  # the tables by stratum
    # The notes of an old file, which may name subjects. They are printed, but not saved again.
    old_notes: list[str] | None = field(default=None, metadata=TRANSIENT)

    @property
    def n_searched(self) -> int:
        return sum(self.n_searched_by_order)

    @property
    def leading(self) -> FactorSet:
        """The set that the report puts first: the smallest sufficient one, or the best by gain."""
        return self.sets[self._leading_row]

    def rule(self, set: SetKey = 0, *, data: Any = None) -> pd.DataFrame:
        """A set's whole-sample rule: ``cases``, ``controls`` and ``risk``, indexed by cell.

        A cell is high risk when it holds a larger share of the cases than of the controls, after
        weighting for strata and a penalty. Empty and tied cells are low risk.

        For a quantitative trait the columns are ``subjects``, ``mean``, ``standard_error`` and
        ``level``, which is high above the mean of all. Without ``data``, a saved result has rounded
        means, and none for cells of one or two subjects.

        A saved result needs ``data`` for a table of over 100 cells with under 5 subjects a cell.
        """
        row = self._rules.row(set)
        return self._rules_with(row, data).frame(row)

    def confidence_interval(
        self,
        level: float = 0.95,
        *,
        method: str = "calibrated",
        scale: str = "error",
        simultaneous: bool = False,
        data: Any = None,
    ) -> ConfidenceInterval:
        """Intervals for the true error of each set's best rule.

        Parameters
        ----------
        level : float
        method : {"calibrated", "clt"}
            The default holds near ties, and allows for the size of the search. It is not centred
            on the cross-validated estimate, which can lie outside it. ``"clt"`` is Theorem 2,
            which holds only for sets named in advance whose cells are well separated.
        scale : {"error", "accuracy"}
        simultaneous : bool
            Cover all listed sets at once. With ``"clt"``, this is Theorem 3 and needs subjects.
        data : Study or (X, y), optional

        Returns
        -------
        ConfidenceInterval
            ``low`` and ``high``, with one value a set.
        """
        alpha = 1 - check_fraction("level", level)
        self._check_method_and_scale(method, scale, has_accuracy=method == "calibrated")
        if method == "calibrated":
            return ConfidenceInterval(
                *self._limits.interval(alpha, scale, self._all_rows, simultaneous)
            )
        df = self.profile.df
        if simultaneous:
            z = _comparisons.joint_critical_value(self.covariance(data=data), alpha, df)
        else:
            z = critical_value(alpha, df)
        margin = z * self.standard_error
        low, high = np.maximum(self.error - margin, 0), self.error + margin
        if scale == "accuracy":
            low, high = np.maximum(1 - high / 4, 0), 1 - low / 4
        return ConfidenceInterval(low, high)

    def gain_interval(self, level: float = 0.95) -> ConfidenceInterval:
        """Calibrated intervals for ``gain``, which allow for the size of the search.

        A lower limit above 0 shows that every factor of the set is needed for its accuracy. Two
        main effects do that too: `pvalue` tests for interaction.
        """
        alpha = 1 - check_fraction("level", level)
        return ConfidenceInterval(*self._limits.gain_interval(alpha, self._all_rows))

    def pvalue(
        self, test: str = "interaction", *, adjusted: bool = True, data: Any = None
    ) -> Floats:
        """Each set's p-value in a regression on its cells. A single factor has no interaction.

        Parameters
        ----------
        test : {"interaction", "conditional", "joint"}
            Against the sum of all lower-order effects; against the best subset; or against no
            effect at all. Only the first shows epistasis.
        adjusted : bool
            Family-wise over all the sets scored, by Holm's method. Otherwise nominal.
        data : Study or (X, y), optional
            For a result that was saved without its tests, in version 1 of the format.
        """
        check_choice("test", test, TESTS)
        tests = self.tests
        if tests is None:
            design = self._subjects(data)[0]
            tests = _tests_of(design, design.study.locate(self.sets), 1)
        logs = tests.log_pvalue[test]
        if test == "interaction":
            logs = np.where(self._limits.orders > 1, logs, np.nan)
        return holm(logs, self.n_searched) if check_flag("adjusted", adjusted) else np.exp(logs)

    def beats_chance(self, level: float = 0.95) -> Mask:
        """Which sets are shown to predict better than chance, allowing for all that were scored."""
        return self._limits.beats_chance(1 - check_fraction("level", level), self._all_rows)

    @property
    def standard_error(self) -> Floats:
        """Theorem 2's standard error of ``error``. Near ties the true spread is larger."""
        return np.sqrt(self.profile.variance)

    def covariance(self, sets: Sequence[SetKey] | None = None, *, data: Any = None) -> Floats:
        """Theorem 3's covariance matrix of the estimated errors: its C over N.

        Parameters
        ----------
        sets : sequence, optional
            The listed sets by default. Sets of the study's factors that are not listed will do,
            and so will a mask over ``sets``.
        data : Study or (X, y), optional
        """
        influence = self._influence(data) if sets is None else self._influence_of(sets, data)
        rows = np.arange(len(influence.positions))
        _comparisons.check_matrix_size(len(rows))
        return influence.covariance(rows, rows)

    def joint_test(
        self,
        null: ArrayLike | None = None,
        *,
        sets: Sequence[SetKey] | None = None,
        data: Any = None,
    ) -> JointTest:
        """Test that the sets' true errors all have stated values.

        Parameters
        ----------
        null : float or array_like, optional
            The errors under the hypothesis. By default, no set does better than chance.
        sets : sequence, optional
            Some of the listed sets, or a mask over them; all by default.
        data : Study or (X, y), optional
        """
        from scipy.special import chdtrc

        rows = self._all_rows if sets is None else self._rules.rows(sets)
        _comparisons.check_matrix_size(len(rows))
        errors = self.chance[rows] if null is None else _check_null(null, len(rows))

        def rejects(alpha: float) -> bool:
            if null is None:
                return bool(self._limits.beats_chance(alpha, rows).any())
            low, high = self._limits.interval(alpha, "error", rows, simultaneous=True)
            return bool(((errors < low) | (errors > high)).any())

        covariance = self._influence(data).covariance(rows, rows)
        standardized, rank = _comparisons.self_normalize(self.error[rows] - errors, covariance)
        statistic = float(standardized @ standardized)
        low, high = self._limits.interval(0.05, "error", rows, simultaneous=True)
        hypothesis = "no set beats chance" if null is None else "the errors are as stated"
        return JointTest(
            sets=[self.sets[row] for row in rows],
            error=self.error[rows],
            null=errors,
            standardized=standardized,
            statistic=statistic,
            df=rank,
            pvalue=_comparisons.invert(rejects),
            clt_pvalue=float(chdtrc(rank, statistic)) if rank else 1.0,
            low=low,
            high=high,
            settings={**self.settings, "hypothesis": hypothesis},
        )

    def compare(
        self,
        first: SetKey,
        second: SetKey,
        level: float = 0.95,
        *,
        method: str = "calibrated",
        scale: str = "error",
        data: Any = None,
    ) -> Comparison:
        """The difference between two listed sets, paired over the subjects.

        The options are those of ``confidence_interval``; after a search, the calibrated interval
        and p-value allow for its size.
        """
        alpha = 1 - check_fraction("level", level)
        self._check_method_and_scale(method, scale, has_accuracy=False)
        i, j = self._rules.rows([first, second])
        pair = Differences.between(self._influence(data), self.profile, *np.array([[i], [j]]))
        difference = float(self.error[i] - self.error[j])

        def interval(alpha: float) -> list[float]:
            if method == "calibrated":
                # Either set may have been picked from the list for how it compares.
                rates = self._limits.multiplicity.alphas(alpha, len(self.sets))
                if self.searched:
                    rates[[i, j]] = np.minimum(rates[[i, j]], alpha / len(self.sets))
                return [pair.low(rates[j]).item(), pair.high(rates[i]).item()]
            z = critical_value(alpha, pair.df)
            margin = (z * np.sqrt(pair.paired_variance)).item()
            return [difference - margin, difference + margin]

        factor = 1 if scale == "error" else -0.25
        low, high = sorted(factor * end for end in interval(alpha))
        return Comparison(
            first=self.sets[i],
            second=self.sets[j],
            difference=factor * difference,
            low=low,
            high=high,
            pvalue=_comparisons.invert(lambda alpha: bool(np.prod(interval(alpha)) > 0)),
            settings={**self.settings, "level": level, "method": method, "scale": scale},
        )

    def confidence_set(self, level: float = 0.95, *, data: Any = None) -> Mask:
        """A mask over ``sets`` of those that cannot be told from the best.

        A truly best set is kept with probability ``level`` or more, if it is listed.

        Warns
        -----
        UserWarning
            If sets that are not listed may belong too. Search again with a larger ``top``.
        """
        alpha = 1 - check_fraction("level", level)
        kept = self._unbeaten(alpha, self._all_rows, data)
        for order, n_scored in zip(self.orders, self.n_searched_by_order, strict=True):
            listed = kept[self._limits.orders == order]
            # Standard errors differ, so one beaten set at the end does not close the list.
            open_ended = listed[3 * len(listed) // 4 :].any() or self._by_gain
            if len(listed) < n_scored and open_ended:
                warning = InputWarning(
                    "The confidence set may reach past the {n_listed:,} listed sets of order "
                    "{order}, of {n_scored:,} searched. Search with a larger {top} to see its end.",
                    n_listed=len(listed),
                    order=order,
                    n_scored=n_scored,
                    top=Option("top"),
                )
                warnings.warn(warning, stacklevel=2)
        return kept

    def smallest_sufficient(self, level: float = 0.95, *, data: Any = None) -> FactorSet:
        """The listed set with the fewest factors that cannot be told from the best.

        Among sets of that size, it is the best. If the best set or a smaller one is shown to beat
        chance, this one must be too. Sets that only pad a smaller one with a factor from outside
        the best set are passed over.
        """
        if check_fraction("level", level) == 0.95:
            return self.sets[self.sufficient]
        return self.sets[self._find_sufficient(1 - level, data)]

    def to_frame(self) -> pd.DataFrame:
        """One row a set, with calibrated 95% intervals, and loci where the study has them."""
        import pandas as pd

        return pd.DataFrame(self._columns())

    def plot(
        self,
        kind: str = "sets",
        *,
        set: SetKey | None = None,
        top: int = 15,
        data: Any = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the leading sets with their 95% intervals, or one set's rule.

        Parameters
        ----------
        kind : {"sets", "rule"}
            ``"rule"`` is the classic grid of case and control bars, for orders 1 to 4.
        set : int or tuple, optional
            The set whose rule to draw; by default the one that is printed first.
        top : int
            How many sets to draw.
        data : Study or (X, y), optional
            As in ``rule``.
        ax : matplotlib.axes.Axes, optional
        """
        if check_choice("kind", kind, ("sets", "rule")) == "rule" or set is not None:
            row = self._leading_row if set is None else self._rules.row(set)
            return self._rules_with(row, data).plot(row, mean_in_words(self.study), ax)
        return self._told.plot(check_integer("top", top, high=200), ax)

    def _report(self) -> Report:
        return self._told.report()

    def _summary(self) -> dict[str, Any]:
        table = self._columns()
        return {
            "sets": table.pop("set"),
            **table,
            "n_searched": self.n_searched,
            "smallest_sufficient": self.smallest_sufficient(),
            "rule": self._rule_in_plain_types(self._leading_row),
            "study": self._study_in_plain_types(),
        }

    def _rule_in_plain_types(self, row: int) -> dict[str, Any] | None:
        return None if self._is_sparse(row) else self._rules.plain(row)

    def _study_in_plain_types(self) -> dict[str, Any]:
        return {**self.study, "left_out": dict(self.study["left_out"])}

    def _pvalue_columns(self, test: str) -> dict[str, Floats]:
        return {
            f"{test}_pvalue": self.pvalue(test, adjusted=False),
            f"{test}_pvalue_adjusted": self.pvalue(test),
        }

    def _columns(self) -> dict[str, Any]:
        table: dict[str, Any] = {"set": self.sets, "order": self._limits.orders}
        for name, (low, high) in {
            "balanced_accuracy": self.confidence_interval(scale="accuracy"),
            "error": self.confidence_interval(),
            "gain": self.gain_interval(),
        }.items():
            table |= {name: getattr(self, name), f"{name}_low": low, f"{name}_high": high}
        table |= {
            "fit_error": self.fit_error,
            "beats_chance": self.beats_chance(),
            "n_subjects": self.n_subjects,
        }
        if self.consistency is not None:
            table["consistency"] = self.consistency
        if self.tests is not None:
            table |= self._pvalue_columns("interaction")
        if self.nearby is not None:
            table["nearby"] = self.nearby[0]
        return table | self._rules.factor_columns()

    @cached_property
    def _rules(self) -> Rules:
        return Rules(**{item.name: getattr(self, item.name) for item in fields(Rules)})

    def _is_sparse(self, row: int) -> bool:
        n_cells = self.first_cell[row + 1] - self.first_cell[row]
        return bool(is_sparse(n_cells, self.n_subjects[row]))

    def _rules_with(self, row: int, data: Any) -> Rules:
        """Rules that hold this set's table, even if it is not stored."""
        has_subjects = data is not None or self.design is not None
        if not (self._is_sparse(row) or (self.cell_means is not None and has_subjects)):
            return self._rules
        cells = slice(*self.first_cell[row : row + 2])
        counts, high_risk = self.counts.copy(), self.high_risk.copy()
        if self.cell_means is None:
            listing = self._subjects(data)[1] if self.listing is None else self.listing
            assert listing is not None
            fit = listing.fit(np.array([row]))
            counts[cells], high_risk[cells] = fit.counts[0].sum(1), fit.high[0]
            return replace(self._rules, counts=counts, high_risk=high_risk)
        design, means = self._subjects(data)[0], self.cell_means.copy()
        own = score_sets(design, design.study.locate([self.sets[row]]))
        counts[cells], high_risk[cells], means[cells] = own.counts[:, 0], own.high, own.means
        return replace(self._rules, counts=counts, high_risk=high_risk, cell_means=means)

    def _finding(self, data: Any = None) -> Finding:
        design, listing = (self.design, self.listing) if data is None else self._subjects(data)
        whole = self if data is None else replace(self, design=design, listing=listing)

        def rules_with(row: int) -> Rules | None:
            if not self._is_sparse(row):
                return self._rules
            return None if design is None and listing is None else whole._rules_with(row, None)

        known = self.bin_edges, self.study, self.settings
        is_nearby = None if self.nearby is None else self.nearby[0]
        return Finding(self._rules, len(self.sets), rules_with, *known, is_nearby)

    @cached_property
    def _limits(self) -> Limits:
        return Limits(
            self.profile,
            dict(zip(self.orders, self.n_searched_by_order, strict=True)),
            self.score if self.searched else None,
            self._by_gain,
        )

    @property
    def _told(self) -> Summary:
        return Summary(
            sets=self.sets,
            limits=self._limits,
            error=self.error,
            balanced_accuracy=self.balanced_accuracy,
            chance=self.chance,
            gain=self.gain,
            n_subjects=self.n_subjects,
            consistency=self.consistency,
            best=int(self.score.argmax()),
            leading=self._leading_row,
            study=self.study | {"notes": self.old_notes or self.study["notes"]},
            settings=self.settings,
            penalty=self.penalty,
            uneven_losses=self.uneven_losses,
            interaction=lambda: None if self.tests is None else self.pvalue(),
            nearby=self.nearby,
        )

    @property
    def _all_rows(self) -> Rows:
        return np.arange(len(self.sets))

    @property
    def _by_gain(self) -> bool:
        return RANKINGS[self.settings["rank_by"]].over_subsets

    @property
    def _leading_row(self) -> int:
        return int(self.score.argmax()) if self._by_gain else self.sufficient

    def _influence(self, data: Any) -> Influence:
        design, listing = self._subjects(data)
        return _influence_in(design, design.study.locate(self.sets), listing)

    def _influence_of(self, keys: Sequence[SetKey], data: Any) -> Influence:
        """For any sets of the study's factors, listed or not."""
        named = self._rules.named(keys)
        names = [*itertools.chain(*named)]
        if data is None and not self.searched and not set(names) <= set(self.factor_names):
            raise ValueError("evaluate keeps only its sets' factors. For others, pass data=.")
        design = self._subjects(data, also=names)[0]
        sets = design.study.locate(named)
        return _influence_in(design, sets, _listing_of(design, score_sets(design, sets)))

    def _subjects(self, data: Any, also: Sequence[Any] = ()) -> tuple[Design, Listing | None]:
        """The design and tables that made this result, or the same from ``data``."""
        if data is None:
            if self.design is None:
                raise ValueError(
                    "This needs the subjects, which a pickled or saved result does not hold. "
                    "Pass data=study, or data=(X, y)."
                )
            return self.design, self.listing
        adjusted = read_again(data, [*self.factor_names, *also], self.study, self.settings)
        study = adjusted.study
        # Count tables do not depend on the folds or the criterion.
        scoring = Scoring(RANKINGS["fit"], 0.0, True, self.penalty)
        design = make_design(adjusted, scoring, 2, "stratified", 0)
        scores = score_sets(design, study.locate(self.sets))
        labels = count_labels(study.strata) or 1, count_labels(study.groups)
        same_labels = labels == (self.study["n_strata"] or 1, self.study["n_groups"])
        if not (same_labels and np.array_equal(_tables_of(scores)["counts"], self.counts)):
            raise ValueError(
                "data does not give this result's count tables. Pass the same subjects; if the "
                "search had covariates, strata or groups, pass them too: "
                "data=dict(X=X, y=y, strata=..., groups=..., covariates=...)."
            )
        listing = _listing_of(design, scores)
        again = _profile_of(design, scores, listing)
        for name in ("error", "optimism", "variance"):
            own = getattr(self.profile, name)
            if not np.allclose(getattr(again, name), own, atol=1e-12 * own.max()):
                raise ValueError(
                    "data has this result's subjects, but groups them differently, or gives them "
                    "another trait. Pass the response, covariates, strata and groups that the "
                    "search had."
                )
        return design, listing

    def _check_method_and_scale(self, method: str, scale: str, *, has_accuracy: bool) -> None:
        check_choice("method", method, _METHODS)
        check_choice("scale", scale, _SCALES)
        if scale == "accuracy" and self.penalty is not None and not has_accuracy:
            raise ValueError(
                "Under a fixed penalty the error does not determine balanced accuracy, and only "
                "the calibrated confidence_interval has that scale. Pass scale='error'."
            )

    def _unbeaten(self, alpha: float, rows: Rows, data: Any) -> Mask:
        each = self._limits.multiplicity.alphas(
            alpha if self.searched else alpha / max(len(self.sets) - 1, 1)
        )
        return _comparisons.unbeaten(self._influence(data), self.profile, rows, each)

    def _find_sufficient(self, alpha: float, data: Any) -> int:
        merit = self.score
        if self._by_gain:
            merit = (self.chance - self.error) * np.sqrt(self.n_subjects)
        ranked = np.argsort(-merit, kind="stable")
        best, orders = ranked[:1], np.fromiter(map(len, self.sets), np.intp)[ranked]
        smaller = [ranked[orders == k][:_CANDIDATES] for k in sorted(self.orders) if k < orders[0]]
        if smaller:
            rows = np.concatenate(smaller)
            good = self._unbeaten(alpha, rows, data) & ~self._padded(alpha, rows, best[0])
            shown = self._limits.beats_chance(alpha, np.concatenate([rows, best]))
            if shown.any():
                # Against a weak best set even noise is unbeaten, so ask for a signal of its own.
                good &= shown[:-1]
            best = np.concatenate([rows[good], best])
        return int(best[0])

    def _padded(self, alpha: float, rows: Rows, best: int) -> Mask:
        """Sets that owe most of their accuracy to a subset, and may owe the rest to luck.

        Among the many partners of a main effect, one always looks good by chance.
        """
        strays = np.array([not {*self.sets[row]} <= {*self.sets[best]} for row in rows])
        lift = (self.chance[rows] - self.fit_error[rows]) / 4
        doubtful = (self.gain[rows] < lift / 2) & (self._limits.gain_interval(alpha, rows)[0] <= 0)
        return strays & doubtful & (self._limits.orders[rows] > min(self.orders))


def _check_null(null: ArrayLike, n_sets: int) -> Floats:
    errors = np.asarray(null, dtype=float)
    if errors.shape not in ((), (n_sets,)) or not np.isfinite(errors).all():
        raise ValueError(f"null must be one finite error, or one for each of the {n_sets:,} sets.")
    return np.full(n_sets, errors)


def _tables_of(scores: Scores) -> dict[str, Any]:
    return storable_tables(
        scores.counts, scores.high, scores.first_cell, scores.n_subjects, scores.means
    )


def _listing_of(design: Design, scores: Scores) -> Listing | None:
    """None for a quantitative trait, whose inference needs more than tables."""
    if design.trait:
        return None
    used = [*{*itertools.chain(*scores.sets)}]
    n_levels = dict(zip(used, design.study.factors.n_levels[used].tolist(), strict=True))
    shapes = [tuple(map(n_levels.__getitem__, members)) for members in scores.sets]
    return Listing(scores.counts, scores.first_cell, shapes, design.scoring.penalty)


def _influence_in(
    design: Design, sets: Sequence[tuple[int, ...]], listing: Listing | None
) -> Influence:
    if design.trait:
        return ResidualInfluence(design.trait, sets)
    assert listing is not None
    return InfluenceValues(design.study, sets, listing)


def _profile_of(design: Design, scores: Scores, listing: Listing | None) -> Profile:
    if design.trait:
        return ResidualProfile.of(design.trait, scores.sets)
    assert listing is not None
    if design.study.groups is None:
        return CountProfile.of(listing)
    variance, inflation, df = InfluenceValues(design.study, scores.sets, listing).group_effects()
    return CountProfile.of(replace(listing, inflation=inflation, df=df), variance)


def _nearby_of(adjusted: Adjusted, sets: Sequence[tuple[int, ...]]) -> tuple[Mask, int] | None:
    if adjusted.study.variants is None:
        return None
    linkage = Linkage(adjusted.study, "auto", adjusted.whole)
    near = linkage.nearby_of_any_orders(sets)
    return None if near is None else (near, linkage.reach or 0)


def _tests_of(design: Design, sets: Sequence[tuple[int, ...]], workers: int) -> SetTests:
    return test_sets(design.adjusted.model, design.study.factors, sets, workers=workers)


@migrates("mdr.SearchResult", to=2)
def _reduce_tables_by_stratum(stored: Fields) -> Fields:
    """Version 1 stored the tables by stratum, and drew its limits from them."""
    stored, study = dict(stored), stored["study"]
    effects = stored.pop("group_effects", None)
    variance, inflation, df = (None, None, None) if effects is None else effects
    n_levels = dict(zip(stored["factor_names"], map(len, stored["factor_levels"]), strict=True))
    shapes = [tuple(n_levels[name] for name in members) for members in stored["sets"]]
    listing = Listing(
        stored["counts"], stored["first_cell"], shapes, stored["penalty"], inflation, df
    )
    if study["n_strata"] is None:  # with strata, tables also lack those with no one to compare
        by_gain = RANKINGS[stored["settings"]["rank_by"]].over_subsets
        leading = stored["score"].argmax() if by_gain else stored.get("sufficient", 0)
        sizes = np.array([[study["n_controls"], study["n_cases"]]], float)
        stored["uneven_losses"] = uneven_losses(listing.fit(np.array([leading])).sizes[0], sizes)
    stored["old_notes"] = study["notes"]
    stored["study"] = study | {"notes": [*map(without_subjects, study["notes"])]}
    tables = (stored[name] for name in ("counts", "high_risk", "first_cell", "n_subjects"))
    # The listing keeps the old file whole until it is saved again.
    profile = CountProfile.of(listing, variance)
    return {
        **stored,
        **storable_tables(*tables),
        "profile": profile,
        "listing": listing,
        "tests": None,
        "nearby": None,
    }


def build_result(
    design: Design,
    settings: Mapping[str, Any],
    scores: Scores,
    *,
    n_searched: dict[int, int],
    searched: bool,
    workers: int,
    consistency: NDArray[np.integer] | None = None,
) -> SearchResult:
    """The result for ``scores``, which are in their final order.

    ``n_searched`` counts the sets scored, by order. ``searched`` is false for sets named in
    advance.
    """
    study = design.study
    used = sorted({*itertools.chain(*scores.sets)})
    listing = _listing_of(design, scores)
    result = SearchResult(
        sets=[tuple(map(study.names.__getitem__, members)) for members in scores.sets],
        error=scores.error,
        balanced_accuracy=scores.balanced_accuracy,
        fit_error=scores.fit_error,
        chance=scores.chance,
        gain=scores.gain / 4,
        n_subjects=scores.n_subjects,
        score=scores.score,
        penalty=design.scoring.penalty,
        study={**describe_study(design.adjusted), "n_folds": design.n_folds},
        factor_names=tuple(study.names[position] for position in used),
        factor_levels=tuple(study.factors.levels(position) for position in used),
        loci=loci_of(study, used),
        bin_edges={x: study.bin_edges[x] for j in used if (x := study.names[j]) in study.bin_edges},
        **_tables_of(scores),
        first_cell=scores.first_cell,
        profile=partial(_profile_of, design, scores, listing),
        tests=partial(_tests_of, design, scores.sets, workers),
        nearby=partial(_nearby_of, design.adjusted, scores.sets),
        design=design,
        listing=listing,
        settings=settings,
        orders=tuple(n_searched),
        n_searched_by_order=tuple(n_searched.values()),
        searched=searched,
        consistency=consistency,
    )
    # These two need the result itself, and `replace` would read its profile.
    object.__setattr__(result, "sufficient", result._find_sufficient(0.05, None))
    leading = result._leading_row
    if study.trait is None and scores.n_subjects[leading] < study.n_subjects:
        kept = count_subjects(study, study.factors.codes(scores.sets[leading]).min(0) > 0)
        object.__setattr__(result, "uneven_losses", uneven_losses(kept, count_subjects(study)))
    return result
