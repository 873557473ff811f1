"""The profile of tables of cases and controls, and its calibrated limits.

The target is the error of the best rule on the set. The whole-sample error R lies below it by the
optimism of fitting, which is large where cells are nearly tied, so upper limits start from R + B.
A search flatters its winners, so upper limits also allow for the looks.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tuplestat._core._format import stored_as
from tuplestat.mdr._inference._fit import Fit, Floats, Mask, Penalty, class_costs, ratio
from tuplestat.mdr._inference._listing import Listing, Rows, Shape
from tuplestat.mdr._inference._profile import SHARED, Profile, critical_value, far_critical_value


@stored_as("mdr.CountProfile")
@dataclass(frozen=True, kw_only=True, eq=False)
class CountProfile(Profile):
    """`Fit` defines the fields."""

    penalty: Penalty = field(metadata=SHARED)
    inflation: Floats

    # By (set, class).
    class_sizes: Floats
    rates: Floats
    effective_sizes: Floats
    binomial_sizes: Floats

    # Only under a penalty: the rows of `_rivals` end to end, and each (set, side)'s share of them.
    rivals: Floats = field(metadata=SHARED)
    first_rival: Rows
    n_rivals: Rows

    @classmethod
    def of(cls, listing: Listing, variance: Floats | None = None) -> CountProfile:
        """Related subjects need their ``variance``, which tables do not give."""
        width = max(map(len, listing.shapes))
        places, parts, rivals, n_before = [], [], [], 0
        for batch, fit, shape in listing.batches(np.arange(len(listing.shapes))):
            own, n_rivals = _rivals(fit)
            first = n_before + n_rivals.cumsum().reshape(-1, 2) - n_rivals
            parts.append(_reduce(fit, shape, width) | {"first_rival": first, "n_rivals": n_rivals})
            places.append(batch)
            rivals.append(own)
            n_before += len(own)
        order = np.argsort(np.concatenate(places))
        by_set: dict[str, Any] = {
            name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]
        }
        if variance is not None:
            by_set["variance"] = variance
        return cls(penalty=listing.penalty, rivals=np.concatenate(rivals), **by_set)

    @property
    def worst_error(self) -> float:
        return 2.0 if self.penalty is None else 2 * float(np.prod(self.penalty)) / sum(self.penalty)

    def error_interval(
        self, alpha: float, looks: float | Floats = 1, n_jointly: int = 1
    ) -> tuple[Floats, Floats]:
        z = critical_value(alpha / n_jointly, self.df)
        # The true rule may differ in a doubtful cell and have more variance; none exceeds the cap.
        cap = self._greatest_variance + np.maximum(*map(self._class_share_variance, np.eye(2)))
        below = np.minimum(self._margin(-z) ** 2 + 2 * z * z * self.tie_variance, z * z * cap)
        far = far_critical_value(alpha, np.maximum(looks, n_jointly), self.df)
        low, high = self.error - np.sqrt(below), self.error + self.optimism + self._margin(far)
        return np.clip(low, 0, self.worst_error), np.minimum(high, self.worst_error)

    def beats_chance(self, alpha: float, looks: float | Floats) -> Mask:
        far = far_critical_value(alpha, looks, self.df)
        honest, costs = self.error + self.optimism, self._costs
        all_cases = honest + self._margin(far, (1, 0)) < 2 * costs[:, 0]
        all_controls = honest + self._margin(far, (0, 1)) < 2 * costs[:, 1]
        return all_cases & all_controls

    def spread_of_lead(self) -> Floats:
        return np.sqrt(2 * (self._greatest_variance + self._class_share_variance(np.r_[-1.0, 1.0])))

    def accuracy_interval(
        self, alpha: float, looks: float | Floats = 1, n_jointly: int = 1
    ) -> tuple[Floats, Floats]:
        if self.penalty is None:
            return super().accuracy_interval(alpha, looks, n_jointly)

        def limit(z: Floats, side: int) -> Floats:
            rival = self._last_rival_within(np.abs(z), side)
            rates, sizes = rival[:, 1:3], rival[:, 3:]
            margin = np.hypot(*wilson_gaps(rates, sizes, z).T)
            return np.clip(1 - (rates.sum(-1) + np.sign(z) * margin) / 2, 0, 1)

        far = far_critical_value(alpha, np.maximum(looks, n_jointly), self.df)
        return limit(far, 0), limit(-critical_value(alpha / n_jointly, self.df), 1)

    def _last_rival_within(self, distance: Floats, side: int) -> Floats:
        low = self.first_rival[:, side]
        high = low + self.n_rivals[:, side]
        while (high - low > 1).any():
            middle = (low + high) // 2
            within = self.rivals[middle, 0] < distance
            low, high = np.where(within, middle, low), np.where(within, high, middle)
        return self.rivals[low]

    @property
    def _costs(self) -> Floats:
        return class_costs(self.class_sizes, self.penalty)

    @property
    def _greatest_variance(self) -> Floats:
        """That of the error of a rule that misjudges half of each class, given their sizes."""
        return (self._costs**2 / self.effective_sizes).sum(-1) * self.inflation

    def _class_share_variance(self, rates: Floats) -> Floats:
        """The variance that the share of cases gives an error with these rates, under a penalty."""
        if self.penalty is None:
            return np.zeros(len(self.df))
        gap = 2 * (rates[..., 1] * self.penalty[1] - rates[..., 0] * self.penalty[0])
        return self.class_sizes.prod(-1) * gap**2 / self.class_sizes.sum(-1) ** 3 * self.inflation

    def _margin(self, z: Floats, baseline: tuple[int, int] = (0, 0)) -> Floats:
        """Sampling margin of R, less the error of the constant rule with the rates ``baseline``."""
        gaps = 2 * self._costs * wilson_gaps(self.rates, self.binomial_sizes, z)
        return np.sqrt(
            (gaps**2).sum(-1) + z * z * self._class_share_variance(self.rates - baseline)
        )


def wilson_gaps(rates: Floats, sizes: Floats, z: Floats) -> Floats:
    """Distances from rates to their upper (z > 0) or lower (z < 0) Wilson limits."""
    z = z[:, None]
    spread = np.sqrt(rates * (1 - rates) / sizes + (z / (2 * sizes)) ** 2)
    return np.abs((rates + z * z / (2 * sizes) + z * spread) / (1 + z * z / sizes) - rates)


def _reduce(fit: Fit, shape: Shape, width: int) -> dict[str, Any]:
    """The fields by set. Those by subset have ``width`` columns."""
    fit, cells = fit.occupied()
    own, factors = fit.influence(fit.high), range(len(shape))
    levels, by_subset, singles = np.unravel_index(cells, shape), [], {}
    for factor in factors:
        kept = [other for other in factors if other != factor]
        subset, places = fit.merged(cells - levels[factor] * math.prod(shape[factor + 1 :]))
        rule = subset.high[:, places]
        paired = fit.variance_of(fit.influence(rule) - own) * fit.inflation
        ties = 2 * np.maximum(fit.tie_variance, subset.tie_variance)
        spread = np.sqrt(paired + ties + fit.variance_floor)
        by_subset.append((subset.error, subset.optimism, spread))
        singles[tuple(kept)] = subset.error
    error, optimism, spread = np.stack(by_subset + by_subset[-1:] * (width - len(shape)), axis=-1)
    alone = np.array(
        [singles[k,] if (k,) in singles else fit.merged(levels[k])[0].error for k in factors]
    )
    return {
        "orders": np.full(len(own), len(shape)),
        "error": fit.error,
        "optimism": fit.optimism,
        "tie_variance": fit.tie_variance,
        "variance": fit.variance_of(own),
        "variance_floor": fit.variance_floor,
        "df": fit.df,
        "subset_error": error,
        "subset_optimism": optimism,
        "subset_spread": spread,
        "best_single": alone.argmin(0),
        "single_error": alone.min(0),
        "inflation": fit.inflation,
        "class_sizes": fit.class_sizes,
        "rates": fit.rates,
        "effective_sizes": fit.effective_sizes,
        "binomial_sizes": fit.binomial_sizes(fit.called(fit.high)[:, None])[:, 0],
    }


def _rivals(fit: Fit) -> tuple[Floats, Rows]:
    """The rules that doubtful cells leave open, and their number by (set, side).

    A penalty's best rule does not maximise balanced accuracy, which therefore jumps when a tied
    cell changes side. So its limits span all such rules. From the fitted rule, cells change side
    one by one, the most doubtful first: on side 0 those that lower the accuracy, and on side 1
    those that raise it. A row has the last cell's distance from a tie in standard errors, then the
    rule's two rates and two binomial sizes.
    """
    n_sets = len(fit.counts)
    if fit.penalty is None:
        return np.zeros((0, 5)), np.zeros((n_sets, 2), np.intp)
    distance = ratio(np.abs(fit.evidence), np.sqrt(fit.cell_variance))
    in_turn = np.arange(n_sets)[:, None], np.argsort(distance, axis=1, kind="stable")
    helps = fit.cell_shares[..., 1] > fit.cell_shares[..., 0]
    distance = np.insert(distance[in_turn], 0, -1, axis=1)
    counts, start, rows, kept = fit.counts[in_turn], fit.called(fit.high)[:, None], [], []
    for target in (~helps, helps):
        change = ((target * 1.0 - fit.high) * fit.cell_shares.any(-1))[in_turn]
        called = np.concatenate([start, counts * change[..., None, None]], axis=1).cumsum(1)
        rows.append(np.dstack([distance, fit.rates_by_rule(called), fit.binomial_sizes(called)]))
        kept.append(np.insert(change != 0, 0, True, axis=1))
    chosen = np.stack(kept, axis=1)
    return np.stack(rows, axis=1)[chosen], chosen.sum(-1)
