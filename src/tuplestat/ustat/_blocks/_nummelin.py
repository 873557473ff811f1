"""Regeneration cycles for a chain that has no atom."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tuplestat.ustat._blocks import Blocks
from tuplestat.ustat._blocks._automatic import block_count, merge_units
from tuplestat.ustat._blocks._rules import BlockRule, cycles
from tuplestat.ustat._blocks._splitting import Density, regeneration_chances
from tuplestat.ustat._data._memory import memory_of
from tuplestat.ustat._data._ranking import rank_scores
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Indices


@dataclass(frozen=True, eq=False)
class _Nummelin(BlockRule):
    density: Density | None
    merge: bool

    def split(self, series: Series, rng: np.random.Generator) -> Blocks:
        chances, share = regeneration_chances(series, self.density)
        regenerates = rng.random(series.n) < chances
        labels = cycles(regenerates, series)
        reason = (
            f"cycles between {regenerates.sum():,} regenerations from the central {share:.0%} of "
            f"the states, under the {'estimated' if self.density is None else 'given'} density"
        )
        if self.merge:
            kappa = _memory_left(series, labels)
            labels = merge_units(labels, series, block_count(int(labels[-1]) + 1, kappa, series.n))
            reason += f", merged for a memory of {kappa:.2g}"
        return Blocks(labels, "nummelin", reason, marks_rows=True)


def _memory_left(series: Series, labels: Indices) -> float:
    """The longest memory between cycles, in the level or the spread of any column."""
    levels = (rank_scores(series.ranking(column)) for column in range(len(series.names)))
    return max(
        memory_of(np.bincount(labels, feature - feature.mean()).astype(float))
        for level in levels
        for feature in (level, np.abs(level))
    )


def nummelin(density: Density | None = None, *, merge: bool = True) -> BlockRule:
    """Approximate regeneration cycles of a Markov chain with no atom, by Nummelin's splitting.

    The small set is the box about the median that gives the most regenerations. They are drawn at
    random, from the ``rng`` of the call that uses the rule.

    Parameters
    ----------
    density : callable, optional
        ``density(x, y)`` is the transition density from ``x`` to ``y``, up to a factor that may
        depend on ``y`` but not on ``x``. It works on arrays that broadcast, with the columns of a
        state along the last axis. By default it is estimated by kernel smoothing.
    merge : bool
        Merge neighbouring cycles according to the memory left between them. That repairs a
        density that is wrong, or a series that is not a Markov chain of order 1.

    Examples
    --------
    >>> import numpy as np
    >>> from tuplestat import ustat
    >>> estimated = ustat.blocks.nummelin()
    >>> known = ustat.blocks.nummelin(lambda x, y: np.exp(-((y - 0.5 * x) ** 2) / 1.5))
    """
    if density is not None and not callable(density):
        raise TypeError(f"density must be callable as density(x, y), or None, not {density!r}.")
    return _Nummelin(density, bool(merge))
