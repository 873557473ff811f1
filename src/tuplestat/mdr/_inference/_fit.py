"""The whole-sample rule of a batch of count tables, and what intervals need from it.

With class costs (c0, c1) the error of a rule is 2 (c0 FPR + c1 FNR). The costs are 1 by default,
and psi(y) P(Y = y) under a fixed penalty. With strata, FPR and FNR are weighted means of the
strata's rates, and the numbers of cases and controls in each stratum count as fixed by design.

Axes are always (set, cell, stratum, class), with controls before cases.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Penalty = tuple[float, float] | None

_TIE = 1e-14  # a relative difference this small is rounding


def ratio(top: Floats | float, bottom: Floats) -> Floats:
    """``top / bottom``, and 0 where ``bottom`` is 0."""
    return top / np.where(bottom == 0, np.inf, bottom)


@dataclass(frozen=True)
class Fit:
    """Tables of one shape. ``inflation`` is what related subjects multiply variances by."""

    counts: Floats
    penalty: Penalty
    inflation: Floats
    df: Floats  # of the variance estimates; infinite for unrelated subjects

    @classmethod
    def of(
        cls,
        counts: NDArray[np.integer],
        penalty: Penalty = None,
        inflation: Floats | None = None,
        df: Floats | None = None,
    ) -> Fit:
        """Fit integer counts, in which a stratum holds both classes or nobody."""
        return cls(
            counts.astype(np.float64),
            penalty,
            np.ones(len(counts)) if inflation is None else inflation,
            np.full(len(counts), np.inf) if df is None else df,
        )

    def subset(self, kept: Collection[int], shape: tuple[int, ...]) -> Fit:
        """The fit of some of the factors, on the same subjects."""
        n_sets, _, n_strata, _ = self.counts.shape
        dropped = tuple(1 + factor for factor in range(len(shape)) if factor not in kept)
        summed = self.counts.reshape(n_sets, *shape, n_strata, 2).sum(dropped)
        return Fit(summed.reshape(n_sets, -1, n_strata, 2), self.penalty, self.inflation, self.df)

    @cached_property
    def sizes(self) -> Floats:
        """Subjects by (set, stratum, class)."""
        return self.counts.sum(1)

    @cached_property
    def n(self) -> Floats:
        return self.sizes.sum((1, 2))

    @cached_property
    def stratum_weights(self) -> Floats:
        precision = ratio(self.sizes.prod(-1), self.sizes.sum(-1))
        return precision / precision.sum(-1, keepdims=True)

    @cached_property
    def units(self) -> Floats:
        """What one subject adds to its class's rate, by (set, stratum, class)."""
        return ratio(self.stratum_weights[..., None], self.sizes)

    @cached_property
    def effective_sizes(self) -> Floats:
        """The sizes of an unstratified study that is as precise, by (set, class)."""
        return 1 / (self.units**2 * self.sizes).sum(1)

    @cached_property
    def class_shares(self) -> Floats:
        return self.sizes.sum(1) / self.n[:, None]

    @cached_property
    def costs(self) -> Floats:
        if self.penalty is None:
            return np.ones((len(self.counts), 2))
        return self.class_shares * self.penalty

    @cached_property
    def cell_shares(self) -> Floats:
        """Each cell's share of the controls and of the cases, by (set, cell, class)."""
        return np.einsum("mcsy,msy->mcy", self.counts, self.units)

    @cached_property
    def evidence(self) -> Floats:
        """Half of what calling a cell high risk takes off the error."""
        return np.einsum("mcy,my->mc", self.cell_shares, self.costs * (-1, 1))

    @cached_property
    def high(self) -> Mask:
        return self.evidence > _TIE * self.cell_shares[..., 1] * self.costs[:, 1:]

    def rates_of(self, high: Mask | Floats) -> Floats:
        """(FPR, FNR) of a rule, by set."""
        wrong = np.stack([high, 1.0 - high], axis=-1)
        return np.minimum(np.einsum("mcy,mcy->my", self.cell_shares, wrong), 1)

    @cached_property
    def rates(self) -> Floats:
        return self.rates_of(self.high)

    @cached_property
    def error(self) -> Floats:
        """R, the error of the rule on the subjects it was fitted to."""
        return 2 * (self.costs * self.rates).sum(-1)

    @property
    def worst_error(self) -> float:
        """No population's best rule does worse."""
        return 2.0 if self.penalty is None else 2 * float(np.prod(self.penalty)) / sum(self.penalty)

    @cached_property
    def cell_variance(self) -> Floats:
        """The variance of a cell's evidence if it were tied, with one more subject in it."""
        in_cell = self.counts.sum(-1)
        if self.penalty is None:  # the classes' totals are given, so counts are hypergeometric
            total = self.sizes.sum(-1)[:, None]
            # N - 1 is exact, and matters in small strata. Without any, the extra subject counts.
            divisor = total + 1 if total.shape[-1] == 1 else total - 1
            in_cell = in_cell * (total - in_cell) / divisor
        step = (self.units * self.costs[:, None]).prod(-1)
        padded = in_cell + self.stratum_weights[:, None]
        return np.einsum("mcs,ms->mc", padded, step) * self.inflation[:, None]

    @cached_property
    def doubt(self) -> Floats:
        """1 for a cell that looks tied, falling to 0 as its side becomes plain."""
        closeness = np.exp(-(self.evidence**2) / (2 * self.cell_variance))
        return np.where(self.cell_shares.any(-1), closeness, 0.0)

    @cached_property
    def optimism(self) -> Floats:
        """B: unbiased for R's optimism at a tie, and too large elsewhere."""
        return 2 / np.sqrt(np.pi) * (np.sqrt(self.cell_variance) * self.doubt).sum(-1)

    @cached_property
    def tie_variance(self) -> Floats:
        """T: the variance of the most doubtful cell."""
        return (self.cell_variance * self.doubt).max(-1)

    def _deviations(self, high: Mask | Floats, n_groups: Floats | None = None) -> Floats:
        """What a subject adds to the deviation of FPR or FNR, by (set, cell, stratum, class)."""
        called = np.asarray(high, dtype=float)
        centre = ratio(np.einsum("mcsy,mc->msy", self.counts, called), self.sizes)
        scale = self.units * (1, -1)
        if self.counts.shape[2] > 1:
            # Small strata, matched pairs above all, would hide their variance in their own means.
            independent = self.sizes if n_groups is None else np.minimum(self.sizes, n_groups)
            alone = independent < 2
            overall = np.einsum("mcy,mc->my", self.cell_shares, called)
            centre = np.where(alone, overall[:, None], centre)
            scale = scale * np.sqrt(1 + ~alone / np.maximum(independent - 1, 1))
        return (called[:, :, None, None] - centre[:, None]) * scale[:, None]

    def influence(self, high: Mask | Floats, n_groups: Floats | None = None) -> Floats:
        """V / N of equation (23) for a rule, by (set, cell, stratum, class).

        Values that will be summed over groups need the number of those, by (stratum, class).
        """
        values = 2 * self.costs[:, None, None] * self._deviations(high, n_groups)
        if self.penalty is not None:
            loss = 2 * self.rates_of(high) * self.penalty
            centred = loss - (loss * self.class_shares).sum(-1, keepdims=True)
            compared = self.sizes > 0
            values += ((centred / self.n[:, None])[:, None] * compared)[:, None]
        return values

    def variance_of(self, influence: Floats) -> Floats:
        """The variance of a sum of influence values, were the subjects unrelated."""
        return (self.counts * influence**2).sum((1, 2, 3))

    def binomial_sizes(self, high: Mask) -> Floats:
        """Sizes of binomial samples whose rates vary as the rule's FPR and FNR do."""
        sizes = self.effective_sizes
        if self.counts.shape[2] > 1:
            rates = self.rates_of(high)
            actual = (self.counts * self._deviations(high) ** 2).sum((1, 2)) * sizes
            sizes = sizes * (rates * (1 - rates) + 2 / sizes) / (actual + 2 / sizes)
        return sizes / self.inflation[:, None]

    def class_share_variance(self, rates: Floats) -> Floats:
        """The variance that the share of cases gives an error with these rates, under a penalty."""
        if self.penalty is None:
            return np.zeros(len(rates))
        gap = 2 * (rates[:, 1] * self.penalty[1] - rates[:, 0] * self.penalty[0])
        return self.class_shares.prod(-1) * gap**2 / self.n * self.inflation

    @cached_property
    def variance_floor(self) -> Floats:
        """Two subjects' worth a class, for rules that differ on too few to estimate a variance."""
        steps = self.costs * self.inflation[:, None] / self.effective_sizes
        return 8 * (steps**2).sum(-1)
