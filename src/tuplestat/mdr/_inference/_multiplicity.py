"""The error rate that each listed set's limits may spend, given that a search picked the set.

The best of many sets looks better than it is. There are two ways to allow for that.

- Bonferroni's: divide the error rate by the number of looks. It holds for every set, but is far too
  strict for one that stands well clear of the rest, and would have been listed whatever its luck.
- By the lead. The *leaders* are the ten best sets of an order, and a leader's *lead* is how many
  standard errors it lies above the eleventh. Given that it is a leader, its estimate is z standard
  errors too good with probability Q(z) / Q(z - lead), where Q is the normal tail.

Each way gets half of the error rate, and a leader's limit takes whichever is closer.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from tuplestat.mdr._inference._fit import Floats
from tuplestat.mdr._inference._listing import Rows
from tuplestat.mdr._inference._profile import Profile, critical_value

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

    looks: Floats  # Bonferroni's divisor
    halved: Floats  # 1 if half of the error rate of the set's order goes to its leaders, else 0
    leaders: Rows
    leads: Floats  # of the leaders, in standard errors

    @classmethod
    def none(cls, looks: Floats) -> Multiplicity:
        return cls(looks, np.zeros(len(looks)), np.zeros(0, np.intp), np.zeros(0))

    @classmethod
    def by_search(
        cls, profile: Profile, score: Floats, n_by_order: dict[int, int], by_gain: bool
    ) -> Multiplicity:
        looks, halved = np.ones(len(score)), np.zeros(len(score))
        ahead = np.full(len(score), np.nan)
        for order, divisor in share_looks(n_by_order).items():
            rows = np.flatnonzero(profile.orders == order)
            looks[rows] = divisor
            if len(rows) > 1 and n_by_order[order] >= _FEWEST_SETS:
                first = rows[: _LEADERS + 1]
                halved[rows] = 1
                ahead[first[:-1]] = score[first[:-1]] - score[first[-1]]
        leaders = np.flatnonzero(~np.isnan(ahead))
        if len(leaders) == 0:
            return cls.none(looks)
        # A gain is itself a difference of two errors.
        spread = _spread_of_lead(profile.take(leaders)) * (math.sqrt(2) if by_gain else 1)
        return cls(looks, halved, leaders, ahead[leaders] / spread)

    def alphas(self, alpha: float, n_statements: int = 1) -> Floats:
        """Each set's two-sided error rate. A leader shares its rate among ``n_statements``."""
        rates = alpha / self.looks / (1 + self.halved)
        if len(self.leaders):
            given_listed = alpha / (2 * len(self.leaders) * n_statements)
            own, normal = rates[self.leaders], np.full(len(self.leaders), np.inf)
            # The rate and its z depend on each other. Each round raises the rate, never too far.
            for _ in range(_REFINEMENTS):
                cuts = (critical_value(own, normal) - self.leads) / math.sqrt(2)
                own = np.maximum(own, given_listed / 2 * np.array([*map(math.erfc, cuts)]))
            rates[self.leaders] = own
        return rates


def _spread_of_lead(profile: Profile) -> Floats:
    """Widened for few degrees of freedom, since leads are read on the normal scale."""
    normal = np.full(len(profile.df), np.inf)
    widening = critical_value(_TYPICAL_ALPHA, profile.df) / critical_value(_TYPICAL_ALPHA, normal)
    return profile.spread_of_lead() * widening
