"""The calibrated limits of all listed sets, which allow for how the sets were picked."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tuplestat.mdr._inference._fit import Floats, Mask
from tuplestat.mdr._inference._listing import Rows
from tuplestat.mdr._inference._multiplicity import Multiplicity, share_looks
from tuplestat.mdr._inference._profile import Profile


@dataclass(frozen=True)
class Limits:
    profile: Profile
    n_by_order: dict[int, int]  # the sets that were scored
    picked_by: Floats | None  # each set's score; None if the sets were named in advance
    by_gain: bool

    @property
    def searched(self) -> bool:
        return self.picked_by is not None

    @property
    def orders(self) -> Rows:
        return self.profile.orders

    @cached_property
    def multiplicity(self) -> Multiplicity:
        if self.picked_by is None:
            return Multiplicity.none(np.ones(len(self.orders)))
        return Multiplicity.by_search(self.profile, self.picked_by, self.n_by_order, self.by_gain)

    def interval(self, alpha: float, scale: str, rows: Rows, simultaneous: bool = False) -> Floats:
        chosen = self.profile.take(rows)
        formula = chosen.error_interval if scale == "error" else chosen.accuracy_interval
        return np.array(formula(alpha, self._looks(rows), len(rows) if simultaneous else 1))

    def gain_interval(self, alpha: float, rows: Rows) -> Floats:
        own = self.multiplicity.alphas(alpha)[rows]
        return np.array(self.profile.take(rows).gain_interval(alpha, own)) / 4

    def beats_chance(self, alpha: float, rows: Rows) -> Mask:
        looks = self._looks(rows) if self.searched else sum(self.n_by_order.values())
        return self.profile.take(rows).beats_chance(alpha, looks)

    def _looks(self, rows: Rows) -> float | Floats:
        if not self.searched:
            return 1
        by_order = share_looks(self.n_by_order)
        return np.array([by_order.get(k, 0) for k in range(max(by_order) + 1)])[self.orders[rows]]
