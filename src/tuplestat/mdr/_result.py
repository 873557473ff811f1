"""The result of a search, and the inference that can be drawn from it."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tuplestat._core._checks import check_choice, check_fraction, check_integer
from tuplestat._core._format import stored_as
from tuplestat._core._report import Report
from tuplestat._core._result import ConfidenceInterval
from tuplestat.mdr import _comparisons, _summary
from tuplestat.mdr._comparisons import Comparison, Differences, FactorSet, JointTest
from tuplestat.mdr._inference import _intervals
from tuplestat.mdr._inference._fit import Floats, Mask
from tuplestat.mdr._inference._listing import Rows
from tuplestat.mdr._scored import ScoredSets, SetKey, scored_fields

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike, NDArray

    from tuplestat.mdr._scoring._design import Design
    from tuplestat.mdr._scoring._tabulate import Scores

_METHODS = ("calibrated", "clt")
_SCALES = ("error", "accuracy")
_CANDIDATES = 16  # the sets of each lower order that are tried as the smallest sufficient one


@stored_as("mdr.SearchResult")
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SearchResult(ScoredSets):
    """Scored sets of factors, as ``search`` and ``evaluate`` return them.

    Arrays hold one value a set. Methods take a set as its place in ``sets`` or as a tuple of
    names. A pickled or saved result holds no subjects, so the methods that need them then take
    ``data``: the ``Study``, ``(X, y)``, or a dict of ``X``, ``y``, ``strata`` and ``groups``.

    Attributes
    ----------
    sets : list of tuple
        Column names, or positions for an array. Best first; ``evaluate`` keeps the given order.
    error, balanced_accuracy : ndarray
        Cross-validated. By default the error is 2 (FNR + FPR).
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

    sufficient: int = 0  # the row of smallest_sufficient(), kept for printing without subjects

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
            return ConfidenceInterval(*self._interval(alpha, scale, self._all_rows, simultaneous))
        df = self._listing.map(lambda fit, _: fit.df)
        if simultaneous:
            z = _comparisons.joint_critical_value(self.covariance(data=data), alpha, df)
        else:
            z = _intervals.critical_value(alpha, df)
        margin = z * self.standard_error
        low, high = np.maximum(self.error - margin, 0), self.error + margin
        if scale == "accuracy":
            low, high = np.maximum(1 - high / 4, 0), 1 - low / 4
        return ConfidenceInterval(low, high)

    def gain_interval(self, level: float = 0.95) -> ConfidenceInterval:
        """Calibrated intervals for ``gain``, which allow for the size of the search.

        A lower limit above 0 shows that every factor of the set is needed for its accuracy.
        """
        alpha = 1 - check_fraction("level", level)
        return ConfidenceInterval(*self._gain_interval(alpha, self._all_rows))

    def beats_chance(self, level: float = 0.95) -> Mask:
        """Which sets are shown to predict better than chance, allowing for all that were scored."""
        return self._beats_chance(1 - check_fraction("level", level), self._all_rows)

    @property
    def standard_error(self) -> Floats:
        """Theorem 2's standard error of ``error``. Near ties the true spread is larger."""
        return np.sqrt(self._variance)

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

        rows = self._all_rows if sets is None else self._rows(sets)
        _comparisons.check_matrix_size(len(rows))
        errors = self.chance[rows] if null is None else _check_null(null, len(rows))

        def rejects(alpha: float) -> bool:
            if null is None:
                return bool(self._beats_chance(alpha, rows).any())
            low, high = self._interval(alpha, "error", rows, simultaneous=True)
            return bool(((errors < low) | (errors > high)).any())

        covariance = self._influence(data).covariance(rows, rows)
        standardized, rank = _comparisons.self_normalize(self.error[rows] - errors, covariance)
        statistic = float(standardized @ standardized)
        low, high = self._interval(0.05, "error", rows, simultaneous=True)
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
        i, j = self._rows([first, second])
        pair = Differences.between(self._influence(data), self._variance, *np.array([[i], [j]]))
        difference = float(self.error[i] - self.error[j])

        def interval(alpha: float) -> list[float]:
            if method == "calibrated":
                # Either set may have been picked from the list for how it compares.
                rates = self._multiplicity.alphas(alpha, len(self.sets))
                if self.searched:
                    rates[[i, j]] = np.minimum(rates[[i, j]], alpha / len(self.sets))
                return [pair.low(rates[j]).item(), pair.high(rates[i]).item()]
            z = _intervals.critical_value(alpha, pair.df)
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
            listed = kept[self._order_of_sets == order]
            # Standard errors differ, so one beaten set at the end does not close the list.
            open_ended = listed[3 * len(listed) // 4 :].any() or self._rank_by == "gain"
            if len(listed) < n_scored and open_ended:
                warnings.warn(
                    f"The confidence set may reach past the {len(listed):,} listed sets of order "
                    f"{order}, of {n_scored:,} searched. Search with a larger top= to see its end.",
                    stacklevel=2,
                )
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

        return pd.DataFrame(_summary.columns(self))

    def plot(
        self,
        kind: str = "sets",
        *,
        set: SetKey | None = None,
        top: int = 15,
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
        ax : matplotlib.axes.Axes, optional
        """
        if check_choice("kind", kind, ("sets", "rule")) == "rule" or set is not None:
            return _summary.draw_rule(self, self._leading if set is None else self._row(set), ax)
        return _summary.draw_sets(self, check_integer("top", top, high=200), ax)

    def _report(self) -> Report:
        return _summary.report(self)

    def _summary(self) -> dict[str, Any]:
        return _summary.plain(self)

    @property
    def _leading(self) -> int:
        """The row to print first."""
        return int(self.score.argmax()) if self._rank_by == "gain" else self.sufficient

    def _check_method_and_scale(self, method: str, scale: str, *, has_accuracy: bool) -> None:
        check_choice("method", method, _METHODS)
        check_choice("scale", scale, _SCALES)
        if scale == "accuracy" and self.penalty is not None and not has_accuracy:
            raise ValueError(
                "Under a fixed penalty the error does not determine balanced accuracy, and only "
                "the calibrated confidence_interval has that scale. Pass scale='error'."
            )

    def _unbeaten(self, alpha: float, rows: Rows, data: Any) -> Mask:
        each = self._multiplicity.alphas(
            alpha if self.searched else alpha / max(len(self.sets) - 1, 1)
        )
        return _comparisons.unbeaten(self._influence(data), self._variance, rows, each)

    def _find_sufficient(self, alpha: float, data: Any) -> int:
        merit = self.score
        if self._rank_by == "gain":
            merit = (self.chance - self.error) * np.sqrt(self.n_subjects)
        ranked = np.argsort(-merit, kind="stable")
        best, orders = ranked[:1], self._order_of_sets[ranked]
        smaller = [ranked[orders == k][:_CANDIDATES] for k in sorted(self.orders) if k < orders[0]]
        if smaller:
            rows = np.concatenate(smaller)
            good = self._unbeaten(alpha, rows, data) & ~self._padded(alpha, rows, best[0])
            shown = self._beats_chance(alpha, np.concatenate([rows, best]))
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
        doubtful = (self.gain[rows] < lift / 2) & (self._gain_interval(alpha, rows)[0] <= 0)
        return strays & doubtful & (self._order_of_sets[rows] > min(self.orders))


def _check_null(null: ArrayLike, n_sets: int) -> Floats:
    errors = np.asarray(null, dtype=float)
    if errors.shape not in ((), (n_sets,)) or not np.isfinite(errors).all():
        raise ValueError(f"null must be one finite error, or one for each of the {n_sets:,} sets.")
    return np.full(n_sets, errors)


def build_result(
    design: Design,
    scores: Scores,
    *,
    n_searched: dict[int, int],
    searched: bool,
    consistency: NDArray[np.integer] | None = None,
) -> SearchResult:
    """The result for ``scores``, which are in their final order.

    ``n_searched`` counts the sets scored, by order. ``searched`` is false for sets named in
    advance. What printing needs from the subjects is computed now, since pickles drop them.
    """
    result = SearchResult(
        **scored_fields(design, scores),
        orders=tuple(n_searched),
        n_searched_by_order=tuple(n_searched.values()),
        searched=searched,
        consistency=consistency,
    )
    if design.study.groups is not None:
        result = replace(result, group_effects=np.array(result._influence(None).group_effects()))
    return replace(result, sufficient=result._find_sufficient(0.05, None))
