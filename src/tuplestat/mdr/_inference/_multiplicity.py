"""How far a search has flattered a listed set, as the error rate that a limit for it may spend.

Bonferroni's share holds for every set, but is far too small for one that stands well clear of the
rest and would have been listed whatever its luck. Given that a set is among the first few of its
order, an estimate that is z standard errors too good has the tail Q(z) / Q(z - lead), where Q is
the normal tail and the lead is over the first set outside those few. Each argument gets half of the
error rate, and a limit takes whichever is closer.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuplestat.mdr._inference._fit import Fit, Floats
from tuplestat.mdr._inference._intervals import critical_value, greatest_variance
from tuplestat.mdr._inference._listing import Listing, Rows

_LEADERS = 10
_FEWEST_SETS = 100  # in a smaller search Bonferroni's share is as good
_REFINEMENTS = 12
_TYPICAL_ALPHA = 1e-3


def share_looks(n_by_order: dict[int, int]) -> dict[int, float]:
    """Bonferroni's divisor for a set of each order.

    Half of the error rate is shared evenly among the sets and half among the orders, so that a
    hundred single factors do not pay for a million triples.
    """
    total, n_orders = sum(n_by_order.values()), len(n_by_order)
    return {order: 2 / (1 / total + 1 / (n_orders * n)) for order, n in n_by_order.items()}


@dataclass(frozen=True)
class Multiplicity:
    """One value a listed set."""

    looks: Floats
    halved: Floats  # 1 where the order's leaders get half of its error rate, else 0
    leaders: Rows
    leads: Floats  # of the leaders, in standard errors

    @classmethod
    def none(cls, looks: Floats) -> Multiplicity:
        return cls(looks, np.zeros(len(looks)), np.zeros(0, np.intp), np.zeros(0))

    @classmethod
    def by_search(
        cls,
        listing: Listing,
        score: Floats,
        orders: Rows,
        n_by_order: dict[int, int],
        by_gain: bool,
    ) -> Multiplicity:
        looks, halved = np.ones(len(score)), np.zeros(len(score))
        ahead = np.full(len(score), np.nan)
        for order, divisor in share_looks(n_by_order).items():
            rows = np.flatnonzero(orders == order)
            looks[rows] = divisor
            if len(rows) > 1 and n_by_order[order] >= _FEWEST_SETS:
                first = rows[: _LEADERS + 1]
                halved[rows] = 1
                ahead[first[:-1]] = score[first[:-1]] - score[first[-1]]
        leaders = np.flatnonzero(~np.isnan(ahead))
        if len(leaders) == 0:
            return cls.none(looks)
        # A gain is itself a difference of two errors.
        spread = listing.map(_spread_of_lead, leaders) * (math.sqrt(2) if by_gain else 1)
        return cls(looks, halved, leaders, ahead[leaders] / spread)

    def alphas(self, alpha: float, n_statements: int = 1) -> Floats:
        """Two-sided rates. With ``n_statements``, a leader's limit is one of so many about it."""
        rates = alpha / self.looks / (1 + self.halved)
        if len(self.leaders):
            given_listed = alpha / (2 * len(self.leaders) * n_statements)
            own, normal = rates[self.leaders], np.full(len(self.leaders), np.inf)
            # Each step is conservative, and nearer to the root than the last.
            for _ in range(_REFINEMENTS):
                cuts = (critical_value(own, normal) - self.leads) / math.sqrt(2)
                own = np.maximum(own, given_listed / 2 * np.array([*map(math.erfc, cuts)]))
            rates[self.leaders] = own
        return rates


def _spread_of_lead(fit: Fit, _: Any) -> Floats:
    """A bound on the standard error of the difference between two scores."""
    normal = np.full(len(fit.df), np.inf)
    widening = critical_value(_TYPICAL_ALPHA, fit.df) / critical_value(_TYPICAL_ALPHA, normal)
    shares = fit.class_share_variance(np.tile((-1.0, 1.0), (len(fit.df), 1)))
    return np.sqrt(2 * (greatest_variance(fit) + shares)) * widening
