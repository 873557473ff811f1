"""The chance that a Markov chain regenerates at each step, by Nummelin's splitting.

On a small set S the transition density satisfies p(x, y) >= m(y), the least of p(., y) over S. So
a step from x in S to y forgets x with probability m(y) / p(x, y). A larger S is visited more often
but has a lower m; the set chosen is the one that expects the most regenerations.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tuplestat.ustat._data._ranking import rank_scores
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats, Indices

Density = Callable[[Floats, Floats], ArrayLike]

# The candidate sets hold these shares of the states, nearest the median first.
_SHARES = (0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.0)
_TRIAL_STEPS = 150  # the steps from which a candidate's yield is estimated
_MAX_ANCHORS = 1000  # the observed steps that make up an estimated density
_UNDERSMOOTHING = 0.7
_STEPS_AT_ONCE = 128


class Splitting(NamedTuple):
    chances: Floats  # of a regeneration just after each row
    share: float  # of the steps that start in the small set


def regeneration_chances(series: Series, density: Density | None) -> Splitting:
    steps = np.delete(np.arange(series.n), series.chain_starts + series.chain_lengths - 1)
    if not len(steps):
        raise ValueError("Splitting needs steps of a chain, but every chain has a single row.")
    ranks = np.column_stack([rank_scores(series.ranking(j)) for j in range(len(series.names))])
    model = _Estimated(ranks, steps) if density is None else _Supplied(series.rows, density)
    distances = np.abs(ranks[steps]).max(axis=1)
    probes = np.empty(0, dtype=np.intp)
    best_yield, best_members, best_probes = -1.0, steps, probes
    for radius in np.unique(np.quantile(distances, _SHARES)):
        members = steps[distances <= radius]
        probes = np.union1d(probes, members[_outermost(ranks[members])])
        trial = _spaced(members, _TRIAL_STEPS)
        expected = len(members) * float(_chances(model, probes, trial).mean())
        if expected > best_yield:
            best_yield, best_members, best_probes = expected, members, probes
        elif expected < best_yield / 2:
            break
    chances = np.zeros(series.n)
    for start in range(0, len(best_members), _STEPS_AT_ONCE):
        rows = best_members[start : start + _STEPS_AT_ONCE]
        chances[rows] = _chances(model, best_probes, rows)
    return Splitting(chances, len(best_members) / len(steps))


def _spaced(rows: Indices, most: int) -> Indices:
    return rows[:: -(-len(rows) // most)]


def _outermost(points: Floats) -> Indices:
    """The extremes along each axis and each diagonal of neighbouring axes.

    Gathered from all the nested sets, they stand for S in the minimum that defines m.
    """
    neighbours = np.roll(points, 1, axis=1)
    spans = np.hstack([points, points + neighbours, points - neighbours])
    return np.concatenate([spans.argmin(axis=0), spans.argmax(axis=0)])


def _chances(model: _Estimated | _Supplied, probes: Indices, rows: Indices) -> Floats:
    taken, from_probes = model.densities(probes, rows)
    least = np.minimum(from_probes.min(axis=0), taken)
    return np.divide(least, taken, out=np.zeros(len(rows)), where=taken > 0)


class _Supplied:
    def __init__(self, states: Floats, density: Density) -> None:
        self._states = states
        self._density = density

    def densities(self, probes: Indices, rows: Indices) -> tuple[Floats, Floats]:
        """The density of the state after each row: from that row, and from each probe."""
        arrivals = self._states[rows + 1]
        taken = self._evaluate(self._states[rows], arrivals, (len(rows),))
        shape = (len(probes), len(rows))
        return taken, self._evaluate(self._states[probes][:, None], arrivals[None], shape)

    def _evaluate(self, x: Floats, y: Floats, shape: tuple[int, ...]) -> Floats:
        values = np.asarray(self._density(x, y), dtype=float)
        if values.ndim != len(shape) or values.shape not in (shape, (1, shape[-1])):
            raise ValueError(
                f"density(x, y) must give one value for each pair of states, but arrays of shapes "
                f"{x.shape} and {y.shape} gave shape {values.shape}, not {shape}."
            )
        invalid = values[~(np.isfinite(values) & (values >= 0))]
        if invalid.size:
            raise ValueError(
                f"density(x, y) gave {invalid[0]}. It must be finite and not negative: "
                "give the density, not its logarithm."
            )
        return values


class _Estimated:
    """The Nadaraya-Watson estimate, on normal scores: the ratio m / p ignores the scale."""

    def __init__(self, ranks: Floats, steps: Indices) -> None:
        from scipy.special import ndtri

        anchors = _spaced(steps, _MAX_ANCHORS)
        scores = ndtri(ranks + 0.5)
        # Smoothing hides how much a step remembers, so this is narrower than Scott's rule, and
        # narrower still where the chain moves slowly.
        moves = np.sqrt(np.mean((scores[steps + 1] - scores[steps]) ** 2, axis=0))
        bandwidths = _UNDERSMOOTHING * np.clip(moves, 0.05, 1.0)
        bandwidths *= len(anchors) ** (-1 / (2 * ranks.shape[1] + 4))
        self._scores = scores / bandwidths
        self._origins, self._arrivals = self._scores[anchors], self._scores[anchors + 1]

    def densities(self, probes: Indices, rows: Indices) -> tuple[Floats, Floats]:
        arriving = self._closeness(rows + 1, self._arrivals)
        taken = np.einsum("ij,ij->i", self._closeness(rows, self._origins), arriving)
        return taken, self._closeness(probes, self._origins) @ arriving.T

    def _closeness(self, rows: Indices, anchors: Floats) -> Floats:
        """Gaussian weights that sum to 1. For arrivals that factor cancels in m / p."""
        weights = self._scores[rows] @ anchors.T
        weights -= np.sum(anchors**2, axis=1) / 2
        weights -= weights.max(axis=1, keepdims=True)
        np.exp(np.maximum(weights, -200, out=weights), out=weights)  # subnormals are slow
        weights /= weights.sum(axis=1, keepdims=True)
        return weights
