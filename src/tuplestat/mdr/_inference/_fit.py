"""The whole-sample rule of a batch of count tables, and what intervals need from it.

With class costs (c0, c1) the error of a rule is 2 (c0 FPR + c1 FNR). The costs are 1 by default,
and psi(y) P(Y = y) under a fixed penalty. With strata, FPR and FNR are weighted means of the
strata's rates, and the numbers of cases and controls in each stratum count as fixed by design.

Axes are always (set, cell, stratum, class), with controls before cases.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Penalty = tuple[float, float] | None

_TIE = 1e-14  # a relative difference this small is rounding
_OF_THE_SUBJECTS = ("sizes", "stratum_weights", "units", "costs")  # so a subset shares them


def ratio(top: Floats | float, bottom: Floats) -> Floats:
    """``top / bottom``, and 0 where ``bottom`` is 0."""
    return top / np.where(bottom == 0, np.inf, bottom)


def _both(by_class: Floats) -> Floats:
    """The sum over the classes. NumPy's own is slow on so short an axis."""
    return by_class[..., 0] + by_class[..., 1]


def class_costs(class_sizes: Floats, penalty: Penalty) -> Floats:
    """(c0, c1), by set."""
    if penalty is None:
        return np.ones(class_sizes.shape)
    return class_sizes / class_sizes.sum(-1, keepdims=True) * penalty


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

    def _with_cells(self, counts: Floats) -> Fit:
        fit = Fit(counts, self.penalty, self.inflation, self.df)
        vars(fit).update({name: getattr(self, name) for name in _OF_THE_SUBJECTS})
        return fit

    def occupied(self) -> tuple[Fit, NDArray[np.intp]]:
        """The fit without the cells that are empty in all its sets, and the numbers of the rest."""
        cells = np.flatnonzero(np.einsum("mcsy->c", self.counts))
        is_full = len(cells) == self.counts.shape[1]
        return self if is_full else self._with_cells(self.counts[:, cells]), cells

    def merged(self, labels: NDArray[np.intp]) -> tuple[Fit, NDArray[np.intp]]:
        """The fit in which cells with equal labels are one, and each cell's place in it."""
        _, places, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        in_turn = self.counts[:, np.argsort(places, kind="stable")]
        return self._with_cells(np.add.reduceat(in_turn, sizes.cumsum() - sizes, axis=1)), places

    @cached_property
    def sizes(self) -> Floats:
        """Subjects by (set, stratum, class)."""
        return np.einsum("mcsy->msy", self.counts)

    @cached_property
    def n(self) -> Floats:
        return self.sizes.sum((1, 2))

    @cached_property
    def stratum_weights(self) -> Floats:
        precision = ratio(self.sizes[..., 0] * self.sizes[..., 1], _both(self.sizes))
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
    def class_sizes(self) -> Floats:
        return np.einsum("msy->my", self.sizes)

    @cached_property
    def class_shares(self) -> Floats:
        return self.class_sizes / self.n[:, None]

    @cached_property
    def costs(self) -> Floats:
        return class_costs(self.class_sizes, self.penalty)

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

    @cached_property
    def cell_variance(self) -> Floats:
        """The variance of a cell's evidence if it were tied, with one more subject in it."""
        in_cell = _both(self.counts)
        if self.penalty is None:  # the classes' totals are given, so counts are hypergeometric
            total = _both(self.sizes)[:, None]
            # N - 1 is exact, and matters in small strata. Without any, the extra subject counts.
            divisor = total + 1 if total.shape[-1] == 1 else total - 1
            in_cell = in_cell * (total - in_cell) / divisor
        step = self.units[..., 0] * self.units[..., 1] * self.costs[:, :1] * self.costs[:, 1:]
        padded = in_cell + self.stratum_weights[:, None]
        return np.einsum("mcs,ms->mc", padded, step) * self.inflation[:, None]

    @cached_property
    def doubt(self) -> Floats:
        """1 for a cell that looks tied, falling to 0 as its side becomes plain."""
        closeness = np.exp(-(self.evidence**2) / (2 * self.cell_variance))
        return np.where(_both(self.cell_shares) > 0, closeness, 0.0)

    @cached_property
    def optimism(self) -> Floats:
        """B: unbiased for R's optimism at a tie, and too large elsewhere."""
        return 2 / np.sqrt(np.pi) * (np.sqrt(self.cell_variance) * self.doubt).sum(-1)

    @cached_property
    def tie_variance(self) -> Floats:
        """T: the variance of the most doubtful cell."""
        return (self.cell_variance * self.doubt).max(-1)

    def called(self, high: Mask | Floats) -> Floats:
        """The subjects that a rule calls high risk, by (set, stratum, class)."""
        return np.einsum("mcsy,mc->msy", self.counts, np.asarray(high, dtype=float))

    def rates_by_rule(self, called: Floats) -> Floats:
        """(FPR, FNR) by (set, rule), from whom each calls high risk."""
        wrong = np.abs(called - (self.sizes * (0, 1))[:, None])
        return np.minimum(np.einsum("mrsy,msy->mry", wrong, self.units), 1)

    def _centre_and_scale(
        self, called: Floats, n_groups: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """A subject adds (1 if called, less centre) x scale to the deviation of FPR or FNR.

        The axes are (set, rule, stratum, class).
        """
        sizes, units = self.sizes[:, None], self.units[:, None]
        centre, scale = ratio(called, sizes), units * (1, -1)
        if self.counts.shape[2] > 1:
            # Small strata, matched pairs above all, would hide their variance in their own means.
            independent = sizes if n_groups is None else np.minimum(sizes, n_groups)
            alone = independent < 2
            overall = np.einsum("mrsy,msy->mry", called, self.units)
            centre = np.where(alone, overall[:, :, None], centre)
            scale = scale * np.sqrt(1 + ~alone / np.maximum(independent - 1, 1))
        return centre, scale

    def influence(self, high: Mask | Floats, n_groups: Floats | None = None) -> Floats:
        """V / N of equation (23) for a rule, by (set, cell, stratum, class).

        Values that will be summed over groups need the number of those, by (stratum, class).
        """
        centre, scale = self._centre_and_scale(self.called(high)[:, None], n_groups)
        values = high[:, :, None, None] - centre
        values *= 2 * self.costs[:, None, None] * scale
        if self.penalty is not None:
            loss = 2 * self.rates_of(high) * self.penalty
            centred = loss - (loss * self.class_shares).sum(-1, keepdims=True)
            compared = self.sizes > 0
            values += ((centred / self.n[:, None])[:, None] * compared)[:, None]
        return values

    def variance_of(self, influence: Floats) -> Floats:
        """The variance of a sum of influence values, were the subjects unrelated."""
        return np.einsum("mcsy,mcsy->m", self.counts * influence, influence)

    def binomial_sizes(self, called: Floats) -> Floats:
        """Sizes of binomial samples whose rates vary as FPR and FNR do, by (set, rule, class)."""
        sizes = self.effective_sizes[:, None].repeat(called.shape[1], axis=1)
        if self.counts.shape[2] > 1:
            rates, (centre, scale) = self.rates_by_rule(called), self._centre_and_scale(called)
            squares = called * (1 - centre) ** 2 + (self.sizes[:, None] - called) * centre**2
            actual = np.einsum("mrsy->mry", squares * scale**2) * sizes
            sizes = sizes * (rates * (1 - rates) + 2 / sizes) / (actual + 2 / sizes)
        return sizes / self.inflation[:, None, None]

    @cached_property
    def variance_floor(self) -> Floats:
        """Two subjects' worth a class, for rules that differ on too few to estimate a variance."""
        steps = self.costs * self.inflation[:, None] / self.effective_sizes
        return 8 * (steps**2).sum(-1)
