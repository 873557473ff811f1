"""Cuts a series into blocks, and draws the weights that resample them.

A *block* is a set of rows, within one chain, that is treated as independent of the others. A *rule*
cuts a series into blocks. An *atom* is a state after which a chain forgets its past, and a *cycle*
runs from one visit to the next; *splitting* makes cycles for a chain that has no atom. *Memory* is
the span over which a series stays correlated, and automatic blocks are merged until they are long
beside it. A *replicate* is the statistic under one draw of *weights*, one a block.

`Blocks` is defined here, because users' pickles name this module.

_rules: atoms, fixed lengths and labels, and the reading of the ``blocks`` option.
_automatic: the one block rule, and the widening of intervals and tests.
_nummelin: cycles by splitting, from the chances of regeneration that _splitting finds.
_weights: the schemes of weights. _picks counts Efron's draws.
_classical: the circular and the stationary bootstrap, as weights on single rows.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tuplestat._core._format import Fields, migrates, stored_as
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Indices


@stored_as("ustat.Blocks")
@dataclass(frozen=True, eq=False, repr=False)
class Blocks:
    """The blocks that a result rests on.

    Attributes
    ----------
    labels : ndarray
        Each row's block, from 0. Rows that were dropped have -1. Cycles and clusters tell
        something of each row, so once pickled or saved they have None.
    method : str
        The rule that made them, such as "auto" or "atom".
    reason : str
        What the blocks are, and why they were chosen.
    leftover : float
        The variance that dependence between neighbouring blocks is estimated to add, as a share.
        Only automatic blocks estimate it. Standard errors and intervals include it.
    """

    labels: Indices
    method: str
    reason: str
    leftover: float = 0.0
    marks_rows: bool = False  # whether the labels depend on more than the rows' positions
    tally: Indices | None = None  # without labels: the rows dropped, then the sorted lengths

    def _stored_instead(self) -> Fields:
        if not self.marks_rows or self.tally is not None:
            return {}
        lengths = self.lengths
        return {"labels": None, "tally": np.append(self.n_rows - lengths.sum(), np.sort(lengths))}

    @property
    def n_rows(self) -> int:
        """The number of rows, with those that were dropped."""
        return len(self.labels) if self.tally is None else int(self.tally.sum())

    @property
    def count(self) -> int:
        """The number of blocks."""
        return int(self.labels.max()) + 1 if self.tally is None else len(self.tally) - 1

    @property
    def lengths(self) -> Indices:
        """The number of rows in each block."""
        return np.bincount(self.labels + 1)[1:] if self.tally is None else self.tally[1:]

    def __len__(self) -> int:
        return self.count

    def __repr__(self) -> str:
        return f"Blocks({self.describe()})"

    def describe(self) -> str:
        """One line for a report."""
        shortest, longest = self.lengths.min(), self.lengths.max()
        span = f"{shortest:,}" if shortest == longest else f"{shortest:,} to {longest:,}"
        return f"{self.count:,} of length {span}; {self.reason}"

    def summary(self) -> dict[str, Any]:
        """The description in plain types, without the labels."""
        lengths = self.lengths
        return {
            "method": self.method,
            "count": self.count,
            "shortest": int(lengths.min()),
            "longest": int(lengths.max()),
            "reason": self.reason,
        }

    def restrict(self, series: Series) -> tuple[Series, Indices]:
        """The series and the labels without the dropped rows."""
        kept = self.labels >= 0
        return (series, self.labels) if kept.all() else (series.keep(kept), self.labels[kept])

    def in_input_order(self, series: Series) -> Blocks:
        """The same blocks, for rows as they were before interleaved chains were gathered."""
        if series.source_rows is None:
            return self
        labels = np.empty_like(self.labels)
        labels[series.source_rows] = self.labels
        return replace(self, labels=labels)


@migrates("ustat.Blocks", to=2)
def _tell_which_mark_rows(stored: Fields) -> Fields:
    marks_rows = stored["method"] == "labels" or stored["reason"].startswith("cycles")
    return {**stored, "marks_rows": marks_rows}
