"""Statements about several sets at once: differences, the confidence set and the joint test."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tuplestat._core._errors import InputError, Remedy
from tuplestat._core._format import stored_as
from tuplestat._core._report import Report
from tuplestat._core._result import Result
from tuplestat.mdr._inference._fit import Floats, Mask, ratio
from tuplestat.mdr._inference._influence import Influence
from tuplestat.mdr._inference._listing import Rows
from tuplestat.mdr._inference._profile import Profile, critical_value
from tuplestat.mdr._rules import FactorSet, label

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_RIVALS = 32
_SMALLEST_PVALUE = 1e-200
_NORMAL_DRAWS = 20_000
_LARGEST_MATRIX = 5000


def check_matrix_size(n_sets: int) -> None:
    if n_sets > _LARGEST_MATRIX:
        raise InputError(
            "A covariance matrix takes at most {most:,} sets, not {count:,}. {remedy}.",
            most=_LARGEST_MATRIX,
            count=n_sets,
            remedy=Remedy(
                "Choose some with sets=, or search with a smaller top=",
                "Search with a smaller --top",
            ),
        )


@dataclass(frozen=True)
class Differences:
    """What comparing each of some sets with each of some others needs, by (set, other)."""

    gap: Floats  # between the whole-sample errors
    own_optimism: Floats
    other_optimism: Floats
    paired_variance: Floats  # Theorem 3's
    spread: Floats  # the calibrated standard error
    df: Floats

    @classmethod
    def between(
        cls, influence: Influence, profile: Profile, rows: Rows, others: Rows
    ) -> Differences:
        def parts(chosen: Rows) -> Floats:
            own = profile.take(chosen)
            return np.array([own.error, own.optimism, own.tie_variance, own.variance_floor, own.df])

        error, optimism, ties, floor, df = parts(rows)[..., None]
        other_error, other_optimism, other_ties, other_floor, other_df = parts(others)
        variance = profile.variance
        paired = variance[rows, None] + variance[others] - 2 * influence.covariance(rows, others)
        paired = np.maximum(paired, 0)
        return cls(
            gap=error - other_error,
            own_optimism=optimism,
            other_optimism=other_optimism[None],
            paired_variance=paired,
            spread=np.sqrt(
                paired + 2 * np.maximum(ties, other_ties) + np.maximum(floor, other_floor)
            ),
            df=np.minimum(df, other_df),
        )

    def low(self, alpha: float | Floats) -> Floats:
        """``alpha`` must allow for how the other set was picked."""
        return self.gap - self.other_optimism - critical_value(alpha, self.df) * self.spread

    def high(self, alpha: float | Floats) -> Floats:
        return self.gap + self.own_optimism + critical_value(alpha, self.df) * self.spread


def unbeaten(influence: Influence, profile: Profile, rows: Rows, alphas: Floats) -> Mask:
    """Which of ``rows`` no listed set is shown to beat, at that set's rate in ``alphas``.

    Only the strongest rivals are tried, which keeps the work linear and can only keep more sets.
    """
    rivals = np.argsort(profile.error + profile.optimism, kind="stable")[:_RIVALS]
    low = Differences.between(influence, profile, rows, rivals).low(alphas[rivals])
    return low.max(1) <= 0


def invert(rejects: Callable[[float], bool]) -> float:
    """The p-value of a family of intervals: the smallest alpha at which it rejects."""
    low, high = np.log(_SMALLEST_PVALUE), -1e-9
    if not rejects(float(np.exp(high))):
        return 1.0
    for _ in range(32):
        middle = (low + high) / 2
        low, high = (low, middle) if rejects(float(np.exp(middle))) else (middle, high)
    return float(np.exp(high))


def _principal_axes(covariance: Floats) -> tuple[Floats, Floats]:
    """The directions in which the errors vary, and their standard deviations along each."""
    values, vectors = np.linalg.eigh(covariance)
    kept = values > 1e-10 * values.max(initial=0)
    return vectors[:, kept], np.sqrt(values[kept])


def self_normalize(deviations: Floats, covariance: Floats) -> tuple[Floats, int]:
    """C^(-1/2) Z by the pseudo-inverse, and the rank of C."""
    axes, spreads = _principal_axes(covariance)
    return axes @ (deviations @ axes / spreads), len(spreads)


def joint_critical_value(covariance: Floats, alpha: float, df: Floats) -> Floats:
    """The 1 - alpha quantile of the largest absolute standardised error, by seeded simulation."""
    single, bonferroni = critical_value(alpha, df), critical_value(alpha / len(df), df)
    scale = ratio(1.0, np.sqrt(covariance.diagonal()))
    axes, spreads = _principal_axes(covariance * scale * scale[:, None])
    if len(spreads) <= 1:
        return single
    if alpha * _NORMAL_DRAWS < 50:  # too far out for the draws
        return bonferroni
    rng = np.random.default_rng(0)
    root = (axes * spreads) @ axes.T
    largest = [
        np.abs(rng.standard_normal((1000, len(root))) @ root).max(1)
        for _ in range(_NORMAL_DRAWS // 1000)
    ]
    widening = single / critical_value(alpha, np.full(1, np.inf))
    return np.clip(np.quantile(largest, 1 - alpha) * widening, single, bonferroni)


@stored_as("mdr.Comparison")
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Comparison(Result):
    """The difference between two sets, as ``SearchResult.compare`` returns it.

    Attributes
    ----------
    first, second : tuple
        The sets.
    difference : float
        The first's cross-validated error less the second's, so negative where the first is
        better. With ``scale="accuracy"``, the difference of their balanced accuracies.
    low, high : float
        The interval for the true difference.
    pvalue : float
        Two-sided, for equal errors. It is below ``1 - level`` when the interval excludes 0.
    """

    first: FactorSet
    second: FactorSet
    difference: float
    low: float
    high: float
    pvalue: float

    def _summary(self) -> dict[str, Any]:
        names = ("first", "second", "difference", "low", "high", "pvalue")
        return {name: getattr(self, name) for name in names}

    def to_frame(self) -> pd.DataFrame:
        """One row, with the attributes as columns."""
        import pandas as pd

        return pd.DataFrame([self._summary()])

    @property
    def _quantity(self) -> str:
        return "error" if self.settings["scale"] == "error" else "balanced accuracy"

    def _report(self) -> Report:
        if self.low <= 0 <= self.high:
            verdict = "The data do not tell the two sets apart."
        else:
            first_wins = (self.high < 0) == (self.settings["scale"] == "error")
            verdict = f"{label(self.first if first_wins else self.second)} predicts better."
        interval = f"{self.low:.4f} to {self.high:.4f} ({self.settings['method']})"
        return Report(
            title=f"{label(self.first)} against {label(self.second)}",
            facts=[
                (f"Difference in {self._quantity}", f"{self.difference:.4f}"),
                (f"{100 * self.settings['level']:g}% interval", interval),
                ("p-value", f"{self.pvalue:.3g}"),
            ],
            notes=[verdict],
        )

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw the difference and its interval beside 0."""
        from tuplestat.plot._mdr import plot_intervals

        return plot_intervals(
            [f"{label(self.first)}\nless {label(self.second)}"],
            [self.difference],
            [self.low],
            [self.high],
            reference=[0.0],
            reference_label="no difference",
            xlabel=f"Difference in {self._quantity}",
            level=self.settings["level"],
            ax=ax,
        )


@stored_as("mdr.JointTest")
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class JointTest(Result):
    """A test that several errors have stated values, as ``SearchResult.joint_test`` returns it.

    Attributes
    ----------
    sets : list of tuple
    error, null : ndarray
        The cross-validated errors, and their values under the hypothesis.
    standardized : ndarray
        Theorem 3's self-normalised vector, by the pseudo-inverse of the covariance.
    statistic : float
        Its squared length.
    df : int
        The rank of the covariance.
    pvalue : float
        The smallest alpha at which a calibrated simultaneous interval excludes its null value.
        It holds near ties, and after a search.
    clt_pvalue : float
        The statistic's chi-squared tail. It holds only for sets named in advance whose cells are
        well separated, and so never for the hypothesis of chance.
    low, high : ndarray
        The calibrated simultaneous 95% intervals.
    """

    sets: list[FactorSet]
    error: Floats
    null: Floats
    standardized: Floats
    statistic: float
    df: int
    pvalue: float
    clt_pvalue: float
    low: Floats
    high: Floats

    def _columns(self) -> dict[str, Any]:
        names = ("error", "null", "standardized", "low", "high")
        return {"set": self.sets, **{name: getattr(self, name) for name in names}}

    def _summary(self) -> dict[str, Any]:
        names = ("statistic", "df", "pvalue", "clt_pvalue")
        return {**{name: getattr(self, name) for name in names}, **self._columns()}

    def to_frame(self) -> pd.DataFrame:
        """One row a set."""
        import pandas as pd

        return pd.DataFrame(self._columns())

    def _report(self) -> Report:
        return Report(
            title=f"Joint test of the errors of {len(self.sets):,} sets",
            facts=[
                ("Hypothesis", self.settings["hypothesis"]),
                ("p-value", f"{self.pvalue:.3g} (calibrated)"),
                ("Theorem 3", f"statistic {self.statistic:.4g} on {self.df} degrees of freedom"),
            ],
            notes=[
                "Read the p-value. The statistic is chi-squared only for sets named in advance "
                "whose cells are well separated, and so never under the hypothesis of chance."
            ],
        )

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw the simultaneous intervals beside the hypothesis."""
        from tuplestat.plot._mdr import plot_intervals

        return plot_intervals(
            [label(members) for members in self.sets],
            self.error,
            self.low,
            self.high,
            reference=self.null,
            reference_label="hypothesis",
            xlabel="Prediction error",
            level=0.95,
            ax=ax,
        )
