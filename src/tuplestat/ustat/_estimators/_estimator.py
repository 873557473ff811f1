"""A statistic that is bound to a series.

An `Estimator` knows the statistic's value, each row's influence, and how to recompute both under
weights on blocks. Weights always come as a matrix with a row for each block and a column for each
replicate.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tuplestat.ustat._blocks._automatic import MOST_AUTO_BLOCKS
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators._ratio import block_ratio

# Weights (blocks, replicates) -> the statistic (replicates,) and its influence values, which are
# its derivatives by the weights (blocks, replicates). The caller may overwrite both.
Replicator = Callable[[Floats], tuple[Floats, Floats]]
# Weights -> a new array with, for each block, the kernel's weighted sum over the ordered tuples
# that start in it and go on through distinct other blocks. At degree 2 that is omega @ weights.
BlockSums = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Run:
    """How one call does its work."""

    workers: int = 1
    progress: bool = False
    n_tuples: int | None = None
    seed: int = 0  # of the sampled tuples


class Estimator(ABC):
    """One statistic of one series."""

    most_blocks = MOST_AUTO_BLOCKS  # that the automatic rule may choose

    @abstractmethod
    def value(self) -> float:
        """The ordinary statistic."""

    @abstractmethod
    def influence(self) -> Floats:
        """Each row's influence value, up to a constant: to first order, their mean is the error."""

    @abstractmethod
    def over(self, labels: Indices, count: int) -> Replicator:
        """Prepares the replicates for the ``count`` blocks that ``labels`` numbers from 0."""

    def expect(self, labels: Indices) -> None:  # noqa: B027
        """Learns its rising block labels early, in case it shares a pass with other estimators."""

    def revisits_tuples(self, count: int) -> bool:
        """Whether each batch of weights costs a pass over all tuples, so that few are best."""
        return False

    def magnitude(self) -> float:
        """The size of the numbers summed, against which rounding error is judged."""
        return abs(self.value())

    def link(self, standard_error: float) -> Floats | None:
        """Knots (2, k) that map the replicates' scale to the statistic's, if the two differ."""
        return None


class UStatistic(Estimator):
    """The mean of a symmetric kernel over tuples. Its replicates are ratios of block sums."""

    degree: int

    @abstractmethod
    def block_sums(self, labels: Indices, count: int) -> BlockSums:
        """Prepares the kernel's sums over tuples of distinct blocks."""

    def pair_sums(self, labels: Indices, count: int) -> Floats:
        """omega: the kernel summed over each pair of blocks, with a zero diagonal."""
        if self.degree != 2:
            raise ValueError(f"This needs a kernel of degree 2, not {self.degree}.")
        return self.block_sums(labels, count)(np.eye(count))

    def over(self, labels: Indices, count: int) -> Replicator:
        block_sums = self.block_sums(labels, count)
        lengths = np.bincount(labels, minlength=count).astype(float)

        def replicate(weights: Floats) -> tuple[Floats, Floats]:
            sums = block_sums(weights)
            return block_ratio(sums, weights, lengths, self.degree), sums

        return replicate


def require_rows(series: Series, degree: int) -> None:
    if series.n < degree:
        raise ValueError(
            f"A kernel of degree {degree} needs at least {degree} rows, and there are {series.n}."
        )
