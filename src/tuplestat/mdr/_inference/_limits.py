"""The calibrated limits of all listed sets, which allow for how the sets were picked."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tuplestat.mdr._inference import _intervals
from tuplestat.mdr._inference._fit import Fit, Floats, Mask
from tuplestat.mdr._inference._listing import Listing, Rows, Shape
from tuplestat.mdr._inference._multiplicity import Multiplicity, share_looks


@dataclass(frozen=True)
class Limits:
    listing: Listing
    n_by_order: dict[int, int]  # the sets that were scored
    picked_by: Floats | None  # each set's score; None if the sets were named in advance
    by_gain: bool

    @property
    def searched(self) -> bool:
        return self.picked_by is not None

    @cached_property
    def orders(self) -> Rows:
        return np.fromiter(map(len, self.listing.shapes), np.intp)

    @cached_property
    def multiplicity(self) -> Multiplicity:
        if self.picked_by is None:
            return Multiplicity.none(np.ones(len(self.orders)))
        return Multiplicity.by_search(
            self.listing, self.picked_by, self.orders, self.n_by_order, self.by_gain
        )

    def interval(self, alpha: float, scale: str, rows: Rows, simultaneous: bool = False) -> Floats:
        formula = _intervals.error_interval if scale == "error" else _intervals.accuracy_interval
        n_jointly = len(rows) if simultaneous else 1
        return self.listing.map(
            lambda fit, shape: formula(fit, alpha, self._looks(len(shape)), n_jointly), rows
        )

    def gain_interval(self, alpha: float, rows: Rows) -> Floats:
        in_error = self.listing.map(
            lambda fit, shape, own: _intervals.gain_interval(fit, shape, alpha, own),
            rows,
            self.multiplicity.alphas(alpha),
        )
        return in_error / 4

    def beats_chance(self, alpha: float, rows: Rows) -> Mask:
        def shown(fit: Fit, shape: Shape) -> Mask:
            looks = self._looks(len(shape)) if self.searched else sum(self.n_by_order.values())
            return _intervals.beats_chance(fit, alpha, looks)

        return self.listing.map(shown, rows).astype(bool)

    def _looks(self, order: int) -> float:
        return share_looks(self.n_by_order)[order] if self.searched else 1
