"""What takes the place of permutations, for a quantitative trait.

Under a sign flip each subject keeps the size of its residual, so unequal variances do no harm. But
flips lose the residuals' skew, which makes chance look smaller than it is. Shuffles keep the skew
and lose the variances. So skewed residuals get both, and a set must stand out from each.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat.mdr._scoring._adjusted import Adjusted, Floats
from tuplestat.mdr._scoring._trait_cells import standardised

_MATCHED_SET = 5
_LEAST_SKEW = 0.5


@dataclass(frozen=True, eq=False)
class SignFlips:
    """The draws are numbered: first ``n_flips`` flips, and then as many shuffles, if any."""

    adjusted: Adjusted
    subjects: NDArray[np.int64]  # by place in the layout
    n_flips: int

    @property
    def n_draws(self) -> int:
        skew = np.mean(standardised(self.adjusted.model.residuals) ** 3)
        return self.n_flips * (2 if abs(skew) > _LEAST_SKEW else 1)

    def choices(self, number: int, rng: np.random.Generator) -> NDArray[Any]:
        """By subject: a sign, or whose residual it gets."""
        if number < self.n_flips:
            return rng.choice([-1.0, 1.0], int(self._units.max()) + 1)[self._units]
        shuffled, strata = rng.permutation(len(self.subjects)), self.adjusted.study.strata
        if strata is not None:
            by_stratum = shuffled[np.argsort(strata[shuffled], kind="stable")]
            shuffled[np.argsort(strata, kind="stable")] = by_stratum
        return shuffled

    def __call__(self, number: int, rng: np.random.Generator) -> Floats:
        """New residuals, in the layout's order."""
        model, choices = self.adjusted.model, self.choices(number, rng)
        restored = model.residuals / np.sqrt(np.maximum(1 - model.leverage, 1e-12))
        drawn = restored * choices if number < self.n_flips else restored[choices]
        return standardised(model.unexplained(drawn))[self.subjects]

    @cached_property
    def _units(self) -> NDArray[np.integer]:
        """Who flips together. Relatives must stay alike, and matched subjects opposed."""
        study = self.adjusted.study
        if study.groups is not None:
            return study.groups
        units = np.arange(study.n_subjects)
        if study.strata is None:
            return units
        is_matched = np.bincount(study.strata)[study.strata] <= _MATCHED_SET
        return np.where(is_matched, len(units) + study.strata, units)
