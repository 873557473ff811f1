"""The circular and the stationary bootstrap, as weights on single rows."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tuplestat.ustat._blocks._rules import FEWEST_BLOCKS
from tuplestat.ustat._blocks._weights import Weights
from tuplestat.ustat._data._memory import memory_of
from tuplestat.ustat._data._types import Floats, Indices

# Politis and White's optimal length is (factor kappa^2 n)^(1/3).
LENGTH_FACTORS = {"circular": 1.5, "stationary": 1.0}


def auto_length(scheme: str, influences: Iterable[Floats], n: int) -> int:
    kappa = max(map(memory_of, influences))
    wanted = math.ceil((LENGTH_FACTORS[scheme] * kappa**2 * n) ** (1 / 3))
    return max(1, min(wanted, n // FEWEST_BLOCKS))


@dataclass(frozen=True, eq=False)
class MovingBlocks(Weights):
    """How often each row is drawn, when each chain is rebuilt from runs that wrap around."""

    scheme: str
    length: int
    chain_lengths: Indices
    c = 1.0

    @property
    def name(self) -> str:
        return self.scheme

    def draw(self, rng: np.random.Generator, size: int, count: int) -> Floats:
        return np.ascontiguousarray(self.draw_columns(rng, count, size).T)

    def draw_columns(self, rng: np.random.Generator, count: int, size: int) -> Floats:
        chains = [self._draw_chain(rng, size, int(n)) for n in self.chain_lengths]
        return np.concatenate(chains, dtype=float)

    def draw_totals(self, rng: np.random.Generator, running: Floats, size: int) -> Floats:
        """``values @ draw_columns(...)``, from the values' running sums, which start at 0."""
        totals, first = np.zeros(size), 0
        for n in self.chain_lengths.tolist():
            starts, wraps, stops = self._draw_runs(rng, size, n)
            own = running[first : first + n + 1]
            totals += (own.take(stops) - own.take(starts)).sum(axis=1)
            totals += wraps * (own[-1] - own[0])
            first += n
        return totals

    def _draw_runs(self, rng: np.random.Generator, size: int, n: int) -> tuple[Indices, ...]:
        """Where each run starts, how often each replicate wraps around, and where each stops."""
        runs = math.ceil(n / self.length)
        if self.scheme == "circular" or self.length == 1:
            lengths = np.full((size, runs), self.length)
        else:  # geometric, and several times quicker than rng.geometric
            waits = rng.standard_exponential((size, runs + 8 * math.isqrt(runs) + 16))
            waits /= -math.log1p(-1 / self.length)
            lengths = waits.astype(np.intp) + 1
        lengths[:, -1] = n  # the last run fills whatever is left
        ends = np.minimum(np.cumsum(lengths, axis=1, out=lengths), n, out=lengths)
        starts = rng.integers(n, size=ends.shape)
        stops = starts + ends
        stops[:, 1:] -= ends[:, :-1]
        wrapped = stops >= n
        np.subtract(stops, n, out=stops, where=wrapped)
        return starts, np.count_nonzero(wrapped, axis=1), stops

    def _draw_chain(self, rng: np.random.Generator, size: int, n: int) -> NDArray[np.int32]:
        starts, wraps, stops = self._draw_runs(rng, size, n)
        columns = np.arange(size)[:, None]
        steps = np.zeros((n, size), np.int32)
        np.add.at(steps.ravel(), (starts * size + columns).ravel(), np.int32(1))
        np.add.at(steps.ravel(), (stops * size + columns).ravel(), np.int32(-1))
        steps[0] += wraps.astype(np.int32)
        return np.cumsum(steps, axis=0, out=steps)
