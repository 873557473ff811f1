"""The profile of a quantitative trait's residual score, and its calibrated limits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuplestat._core._format import stored_as
from tuplestat.mdr._inference._fit import Floats, Mask
from tuplestat.mdr._inference._profile import Profile, critical_value, far_critical_value
from tuplestat.mdr._inference._residual_fit import ResidualFit
from tuplestat.mdr._scoring._trait_cells import Trait


@stored_as("mdr.ResidualProfile")
@dataclass(frozen=True, kw_only=True, eq=False)
class ResidualProfile(Profile):
    cautious_variance: Floats  # what the limits use; at least ``variance``
    greatest_variance: Floats  # that of a rule that calls a random half of the subjects high

    @classmethod
    def of(cls, trait: Trait, sets: Sequence[Sequence[int]]) -> ResidualProfile:
        width = max(map(len, sets))
        parts = [_reduce(ResidualFit(trait.in_cells(members)), width) for members in sets]
        return cls(**{name: np.array([part[name] for part in parts]) for name in parts[0]})

    @property
    def worst_error(self) -> float:
        return 2.0

    def error_interval(
        self, alpha: float, looks: float | Floats = 1, n_jointly: int = 1
    ) -> tuple[Floats, Floats]:
        z = critical_value(alpha / n_jointly, self.df)
        low = self.error - z * np.sqrt(self.cautious_variance + 2 * self.tie_variance)
        high = self._upper_limit(alpha, np.maximum(looks, n_jointly))
        return np.clip(low, 0, self.worst_error), np.minimum(high, self.worst_error)

    def beats_chance(self, alpha: float, looks: float | Floats) -> Mask:
        return self._upper_limit(alpha, looks) < self.worst_error

    def spread_of_lead(self) -> Floats:
        return np.sqrt(2 * self.greatest_variance)

    def _upper_limit(self, alpha: float, looks: float | Floats) -> Floats:
        far = far_critical_value(alpha, looks, self.df)
        return self.error + self.optimism + far * np.sqrt(self.cautious_variance)


def _reduce(fit: ResidualFit, width: int) -> dict[str, Any]:
    """One set's fields. Those by subset have ``width`` columns."""
    table, factors = fit.table, range(len(fit.table.shape))
    subsets = [fit.margin(factor) for factor in factors]
    levers = fit.levers(np.array([fit.rule, *(table.is_high(x.sums)[x.cells] for x in subsets)]))
    levers[1:] -= levers[0]
    actual = np.square(fit.by_unit(levers)).sum(1)
    cautious = np.maximum(actual, fit.cautious_variances(levers) * fit.inflation)
    one_subject = fit.mean_square / fit.total**2
    # Four subjects' worth, for rules that differ on too few to estimate a variance.
    floor = 16 * one_subject * fit.inflation**2
    optimism, ties = fit.optimism_and_ties(fit.margin())
    subset_optimism, subset_ties = np.transpose([*map(fit.optimism_and_ties, subsets)])
    padded = np.minimum(np.arange(width), factors[-1])
    by_factor = (np.moveaxis(table.sums.reshape(table.shape), k, 0) for k in factors)
    alone = [2 - 2 * fit.score(sums.reshape(len(sums), -1).sum(1)) for sums in by_factor]
    return {
        "orders": len(factors),
        "error": 2 - 2 * fit.score(table.sums),
        "optimism": optimism,
        "tie_variance": ties,
        "variance": actual[0],
        "variance_floor": floor + cautious[0] - actual[0],
        "df": fit.df,
        "subset_error": np.array([2 - 2 * fit.score(x.sums) for x in subsets])[padded],
        "subset_optimism": subset_optimism[padded],
        "subset_spread": np.sqrt(cautious[1:] + 2 * np.maximum(ties, subset_ties) + floor)[padded],
        "best_single": np.argmin(alone),
        "single_error": min(alone),
        "cautious_variance": max(cautious[0], floor),
        "greatest_variance": one_subject * table.used.sum() * fit.inflation,
    }
