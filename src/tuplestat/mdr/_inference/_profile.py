"""The few numbers a set from which its limits follow, at any level.

They are all that a result stores for inference. Tables by stratum would give the subjects away.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from tuplestat.mdr._inference._fit import Floats, Mask
from tuplestat.mdr._inference._listing import Rows

# Metadata of a field whose first axis is not the set.
SHARED = {"shared": True}


def critical_value(alpha: float | Floats, df: Floats) -> Floats:
    """The two-sided critical value of Student's t, which is the normal's at infinite ``df``."""
    if np.isinf(df).all():
        from statistics import NormalDist

        rates, places = np.unique(alpha, return_inverse=True)
        values = np.array([-NormalDist().inv_cdf(rate / 2) for rate in rates.tolist()])
        return values[places].reshape(np.shape(alpha)) + np.zeros(df.shape)
    from scipy.special import stdtrit

    return np.minimum(np.abs(stdtrit(df, alpha / 2)), 1e12)  # with two groups it would overflow


def far_critical_value(alpha: float, looks: float | Floats, df: Floats) -> Floats:
    """For the limit that a search flatters."""
    # The factor 4 is calibrated, not proved: R + B has a heavier far tail than the normal.
    return critical_value(alpha / (4 * looks - 3), df)


@dataclass(frozen=True, kw_only=True, eq=False)
class Profile(ABC):
    """What limits, comparisons and the report need of any kind of score, on the scale of error.

    A set was picked from ``looks`` sets, and its limits are to hold together with those of
    ``n_jointly`` - 1 others.
    """

    orders: Rows
    error: Floats  # R, on the whole sample
    optimism: Floats  # B
    tie_variance: Floats  # T
    variance: Floats  # V
    variance_floor: Floats  # the least variance of a difference from another set
    df: Floats  # of the variances; infinite for unrelated subjects

    # By (set, the factor that is dropped). Sets of a lower order repeat their last column.
    subset_error: Floats
    subset_optimism: Floats
    subset_spread: Floats  # the calibrated standard error of the difference from the set

    best_single: Rows  # the place in the set of the factor that does best alone
    single_error: Floats  # its error

    @property
    @abstractmethod
    def worst_error(self) -> float:
        """No population's best rule does worse."""

    @abstractmethod
    def error_interval(
        self, alpha: float, looks: float | Floats = 1, n_jointly: int = 1
    ) -> tuple[Floats, Floats]:
        """For the error of the set's best rule in the population."""

    @abstractmethod
    def beats_chance(self, alpha: float, looks: float | Floats) -> Mask:
        """Whether the rule is shown to do better than any that ignores the factors."""

    @abstractmethod
    def spread_of_lead(self) -> Floats:
        """A bound on the standard error of the difference between two sets' scores."""

    def accuracy_interval(
        self, alpha: float, looks: float | Floats = 1, n_jointly: int = 1
    ) -> tuple[Floats, Floats]:
        """For the balanced accuracy of the set's best rule."""
        low, high = self.error_interval(alpha, looks, n_jointly)
        return 1 - high / 4, 1 - low / 4

    def gain_interval(self, alpha: float, alpha_low: float | Floats) -> tuple[Floats, Floats]:
        """For the error of the best subset with one factor fewer, less that of the set.

        The gain is the least of one difference a subset. The least lower limit needs no allowance
        for the number of subsets; the least upper limit does. Only the lower limit is flattered by
        a search, and so it has a rate of its own.
        """
        gap, spread = self.subset_error.T - self.error, self.subset_spread.T
        low = gap - self.optimism - critical_value(alpha_low, self.df) * spread
        high = gap + self.subset_optimism.T + critical_value(alpha / self.orders, self.df) * spread
        return np.clip(low.min(0), 0, self.worst_error), np.minimum(high.min(0), self.worst_error)

    def take(self, rows: Rows) -> Self:
        """The profile of some of the sets."""
        names = [item.name for item in fields(self) if not item.metadata.get("shared")]
        return replace(self, **{name: getattr(self, name)[rows] for name in names})
