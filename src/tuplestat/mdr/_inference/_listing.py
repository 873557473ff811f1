"""The count tables of a list of sets, fitted in batches of one shape."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat.mdr._inference._fit import Fit, Floats, Penalty

Rows = NDArray[np.intp]
Shape = tuple[int, ...]

_BATCH_COUNTS = 1 << 16


@dataclass(frozen=True)
class Listing:
    """Set i owns the rows of ``counts`` from ``first_cell[i]``; ``shapes[i]`` counts its levels."""

    counts: NDArray[np.integer]
    first_cell: NDArray[np.integer]
    shapes: Sequence[Shape]
    penalty: Penalty
    inflation: Floats | None = None
    df: Floats | None = None

    def fit(self, rows: Rows) -> Fit:
        """The fit of some sets that have one shape."""
        cells = self.first_cell[rows, None] + np.arange(math.prod(self.shapes[rows[0]]))
        if self.inflation is None or self.df is None:
            return Fit.of(self.counts[cells], self.penalty)
        return Fit.of(self.counts[cells], self.penalty, self.inflation[rows], self.df[rows])

    def batches(self, rows: Rows) -> Iterator[tuple[Rows, Fit, Shape]]:
        """Places in ``rows``, with the fit and the shape of the sets there."""
        by_shape = defaultdict(list)
        for place, row in enumerate(rows.tolist()):
            by_shape[self.shapes[row]].append(place)
        for shape, places in by_shape.items():
            step = max(1, _BATCH_COUNTS // (math.prod(shape) * self.counts[0].size))
            for start in range(0, len(places), step):
                batch = np.array(places[start : start + step], dtype=np.intp)
                yield batch, self.fit(rows[batch]), shape

    def map(self, function: Callable[[Fit], Any]) -> Floats:
        """``function``'s array, or tuple of arrays, with one value a set on the last axis."""
        places, parts = [], []
        for batch, fit, _ in self.batches(np.arange(len(self.shapes))):
            places.append(batch)
            parts.append(np.asarray(function(fit), dtype=float))
        return np.concatenate(parts, axis=-1)[..., np.argsort(np.concatenate(places))]
