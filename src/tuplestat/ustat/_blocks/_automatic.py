"""The one block rule: cycles or single rows, merged until little memory is left between them.

With blocks of b units the variance is too small by a share of about kappa / b, where kappa is the
memory. With L blocks, studentising costs a share of about 1 / L. The rule balances the two, so b
grows as sqrt(units * kappa), and the share that remains is added back.

A series that is few memories long understates its own error just when it is off centre. Intervals
and tests therefore also take a *widening*, which has the form of a Bartlett correction.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tuplestat.ustat._blocks import Blocks
from tuplestat.ustat._blocks._rules import FEWEST_BLOCKS, cycles, format_state
from tuplestat.ustat._data._memory import lagged_sums, memory, standardised
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats, Indices

MOST_AUTO_BLOCKS = 200
MOST_WIDENING = 2.0
_NEEDLESS_WIDENING = 0.05  # studentised intervals cover well without so little
_FEWEST_VISITS = 30
_MOST_LEFTOVER = 0.3  # beyond this, kappa / b is no guide to the bias


class Choice(NamedTuple):
    """One statistic's blocks. Those that the user chose have no memory and no widening."""

    blocks: Blocks
    memory: float | None = None  # of its influence values, in rows
    widening: float = 1.0


def widening(kappa: float, kurtosis: float, n: int, most: float = MOST_WIDENING) -> float:
    """W, the factor on an interval's margins, for a memory of ``kappa`` in ``n`` rows."""
    return min(most, 1 + 3 * kappa * (kurtosis + 3) / n)


def enough_blocks(n: int) -> int:
    """More would cost time, and shorten an interval by 2% at most."""
    return max(50, math.isqrt(n))


def block_count(units: int, kappa: float, n: int, most: int = MOST_AUTO_BLOCKS) -> int:
    """How many blocks to make of ``units`` pieces of ``n`` rows, for a memory in those pieces."""
    wanted = units / max(1.0, math.sqrt(units * kappa))
    return int(min(units, most, MOST_AUTO_BLOCKS, enough_blocks(n), max(FEWEST_BLOCKS, wanted)))


def merge_units(base: Indices, series: Series, count: int) -> Indices:
    """Merges the consecutive units that ``base`` labels into blocks, within each chain."""
    units = int(base[-1]) + 1
    if len(series.chain_starts) == 1:
        labels = base * count
        labels //= units
        return labels
    first = base[series.chain_starts]
    sizes = np.diff(first, append=units)
    # Each chain has one block, and a share of the others in proportion to its further units.
    spare = np.cumsum(sizes - 1) * max(count - len(sizes), 0) // max(units - len(sizes), 1)
    shares = 1 + np.diff(spare, prepend=0)
    age = np.arange(units) - np.repeat(first, sizes)
    merged = age * np.repeat(shares, sizes) // np.repeat(sizes, sizes)
    return (merged + np.repeat(np.cumsum(shares) - shares, sizes))[base]


def merged_blocks(
    base: Indices, what: str, kappa: float, series: Series, most: int = MOST_AUTO_BLOCKS
) -> Blocks:
    """The blocks for a memory of ``kappa`` units, which ``base`` labels and ``what`` names."""
    units = int(base[-1]) + 1
    labels = merge_units(base, series, block_count(units, kappa, series.n, most))
    cuts = int(labels[-1]) + 1 - len(series.chain_starts)
    leftover = min(kappa * cuts / units, _MOST_LEFTOVER)
    reason = f"{what}, merged for a memory of {kappa * (series.n / units):.3g} rows"
    return Blocks(labels, "auto", reason, leftover)


def frequent_cycles(series: Series) -> tuple[Indices, str] | None:
    """The cycles between visits to the most frequent row, if it has enough, and their name."""
    columns = range(len(series.names))
    if series.options["period"] is not None:  # no state is a fresh start in every season
        return None
    if any(series.ranking(j).n_groups > series.n - _FEWEST_VISITS + 1 for j in columns):
        return None
    ranking = series.ranking(0)
    for column in columns[1:]:
        ranking = ranking.refined_by(series.ranking(column))
    group = ranking.sizes.argmax()
    rows = ranking.order[ranking.starts[group] : ranking.starts[group + 1]]
    if len(rows) < _FEWEST_VISITS:
        return None
    visits = np.zeros(series.n, dtype=bool)
    visits[rows] = True
    state = format_state(series.columns[:, rows[0]])
    what = f"cycles between {len(rows):,} visits to the most frequent value, {state}"
    return cycles(visits, series), what


def auto_blocks(series: Series, influence: Floats, most: int = MOST_AUTO_BLOCKS) -> Choice:
    """The blocks and the widening of a statistic that reads every column of ``series``."""
    centred, series = standardised(influence), series.within_seasons()
    kappa = memory(lagged_sums(centred))
    blocks = merged_blocks(np.arange(series.n), "runs of rows", kappa, series, most)
    if (found := frequent_cycles(series)) is not None:
        between = memory(lagged_sums(np.bincount(found[0], centred).astype(float)))
        by_cycles = merged_blocks(*found, between, series, most)
        shares = by_cycles.lengths / series.n
        # A sampler that sticks once at one value gives many tiny cycles and a few huge ones.
        is_even = shares.max() <= 0.5 and 1 / (shares @ shares) >= blocks.count / 2
        if is_even and by_cycles.count >= FEWEST_BLOCKS:
            blocks = replace(by_cycles, marks_rows=True)
    squares = np.square(centred, out=centred)
    kurtosis = series.n * float(squares @ squares) / (float(squares.sum()) ** 2 or 1.0)
    # A sample that lacks its share of excursions looks calm, but its ranks still show the memory.
    of_ranks = max(series.ranking(j).memory for j in range(len(series.names)))
    factor = widening(max(kappa, of_ranks), kurtosis, series.n, math.inf) - _NEEDLESS_WIDENING
    return Choice(blocks, kappa, min(max(factor, 1.0), MOST_WIDENING))
