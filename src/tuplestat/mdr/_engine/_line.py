"""The order in which a search's factors stand, and which of their sets it takes."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[np.int32]


class Line(NamedTuple):
    """A set's first factor is one of the leading ones, and its last one of the trailing ones."""

    factors: Positions
    n_leading: int
    n_trailing: int

    @classmethod
    def of(
        cls,
        n_factors: int,
        included: tuple[int, ...],
        between: tuple[Positions, Positions] | None = None,
    ) -> Line:
        """With ``between``, a set has a factor from one side, and another from the other."""
        if between is None:
            factors = np.delete(np.arange(n_factors, dtype=np.int32), included)
            return cls(factors, len(factors), len(factors))
        # The longer side goes into the lanes.
        first, last = sorted((np.setdiff1d(side, included) for side in between), key=len)
        parts = np.setdiff1d(first, last), np.intersect1d(first, last), np.setdiff1d(last, first)
        return cls(np.concatenate(parts).astype(np.int32), len(first), len(last))

    @property
    def is_open(self) -> bool:
        """Whether any of its factors make a set."""
        return self.n_leading == self.n_trailing == len(self.factors)

    def n_sets(self, size: int) -> int:
        n = len(self.factors)
        if self.is_open:
            return math.comb(n, size)
        return sum(
            sign * math.comb(count, size)
            for sign, count in ((1, n), (-1, n - self.n_leading), (-1, n - self.n_trailing))
        )

    def n_prefixes(self, size: int, suffix_order: int) -> int:
        """The ranks of the prefixes of this size that may start a set are below this."""
        n = len(self.factors) - suffix_order
        return min(n, self.n_leading) if size == 1 else math.comb(n, size)

    def sorted_by(self, *keys: NDArray[np.integer]) -> Line:
        """As `numpy.lexsort` sorts, with each factor staying on its side."""
        places = np.arange(len(self.factors), dtype=np.int32)
        part = (places >= len(places) - self.n_trailing).astype(np.int8) + (
            places >= self.n_leading
        )
        ranking = np.lexsort((*(key[self.factors] for key in keys), part))
        return self._replace(factors=self.factors[ranking])
