"""The order of one column, with its ties."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tuplestat.ustat._data._memory import LONGEST_WHOLE, lagged_sums, memory, periodogram
from tuplestat.ustat._data._order import stable_order
from tuplestat.ustat._data._types import Floats, Indices


@dataclass(frozen=True)
class Ranking:
    order: Indices  # rows, from the least value up; tied rows stay in time order
    values: Floats  # by row
    tie_starts: Indices | None  # `starts`, if there are ties

    @classmethod
    def of(cls, values: Floats) -> Ranking:
        values = np.ascontiguousarray(values, dtype=float)
        order, ascending = stable_order(values)
        is_start = np.ones(len(order) + 1, dtype=bool)
        np.not_equal(ascending[1:], ascending[:-1], out=is_start[1:-1])
        ranking = cls(order, values, None if is_start.all() else np.flatnonzero(is_start))
        if len(order) <= LONGEST_WHOLE:  # a longer series holds it only if it is asked for
            vars(ranking)["ascending"] = ascending
        return ranking

    @cached_property
    def ascending(self) -> Floats:
        return self.values[self.order]

    @property
    def starts(self) -> Indices:
        """Where each group of equal values starts in `order`, and then n."""
        return np.arange(len(self.order) + 1) if self.tie_starts is None else self.tie_starts

    @property
    def n_groups(self) -> int:
        return len(self.order) if self.tie_starts is None else len(self.tie_starts) - 1

    @property
    def has_ties(self) -> bool:
        return self.tie_starts is not None

    @property
    def sizes(self) -> Indices:
        return np.diff(self.starts)

    def by_row(self, by_group: Floats) -> Floats:
        """Gives each row the value of its group."""
        values = np.empty(len(self.order))
        values[self.order] = np.repeat(by_group, self.sizes) if self.has_ties else by_group
        return values

    def midranks(self) -> Floats:
        """Each row's rank from 1, with ties averaged."""
        if (starts := self.tie_starts) is None:
            return self.by_row(np.arange(1.0, len(self.order) + 1))
        return self.by_row((starts[:-1] + starts[1:] + 1) / 2)

    @cached_property
    def scores(self) -> Floats:
        """Midranks with mean 0 and variance 1, by row."""
        scores = self.midranks()
        scores -= (len(scores) + 1) / 2
        scores /= np.sqrt(scores @ scores / len(scores)) or 1.0
        return scores

    @cached_property
    def periodogram(self) -> Floats:
        return periodogram(self.scores)

    @cached_property
    def autocorrelations(self) -> Floats:
        n = len(self.order)
        return (
            np.fft.irfft(self.periodogram)[:n] if n <= LONGEST_WHOLE else lagged_sums(self.scores)
        ) / n

    @cached_property
    def memory(self) -> float:
        return memory(self.autocorrelations)

    def refined_by(self, other: Ranking) -> Ranking:
        """The lexicographic order: this column first, and ``other`` within its ties."""
        if not self.has_ties:
            return self
        keys = self.by_row(np.arange(self.n_groups, dtype=float) * other.n_groups)
        keys += other.by_row(np.arange(other.n_groups, dtype=float))  # exact, since n^2 < 2^53
        return Ranking.of(keys)


def rank_scores(column: Ranking) -> Floats:
    """Midranks over n, centred on 0."""
    n = len(column.order)
    return (column.midranks() - (n + 1) / 2) / n
