"""The whole-sample rule of a quantitative trait, and what intervals need from it.

With residuals r, their cell sums S and D = sum r+, a rule h scores J = sum h S / D, and its error
is 2 - 2 J. A subject's *lever* is -2 U(h - J 1{r > 0}) / D, where U is what the covariates and
strata leave, and its influence value is r times that. In variances, r is first given back what
its own leverage took from it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tuplestat.mdr._inference._fit import Floats, ratio
from tuplestat.mdr._inference._influence import blocks, degrees_of_freedom, probes
from tuplestat.mdr._inference._listing import Rows
from tuplestat.mdr._scoring._trait_cells import Trait, TraitCells

_VALUES_AT_ONCE = 1 << 22


class Margin(NamedTuple):
    """The fit of some of a set's factors, on the set's subjects. Each has a value by cell."""

    cells: Rows  # the margin's cell for each of the set's
    sums: Floats
    variances: Floats  # of the sums, were the subjects unrelated; 0 for an empty cell


@dataclass(frozen=True, eq=False)
class ResidualFit:
    table: TraitCells

    @cached_property
    def total(self) -> float:
        """D."""
        return float(np.abs(self.table.residuals).sum()) / 2

    @cached_property
    def _stratum_sizes(self) -> Floats:
        """By subject, how many of its stratum are compared; at least 1."""
        strata = self.table.trait.strata
        return np.maximum(np.bincount(strata, self.table.used), 1)[strata]

    @cached_property
    def restored(self) -> Floats:
        """Residuals of their full size. Those who are left out still move the covariates' fit."""
        table, trait = self.table, self.table.trait
        kept = np.maximum(1 - trait.leverage - 1 / self._stratum_sizes, 1e-6)
        return np.where(table.used > 0, table.residuals / np.sqrt(kept), trait.residuals)

    @cached_property
    def mean_square(self) -> float:
        return float(np.square(self.restored) @ self.table.used / self.table.used.sum())

    def score(self, sums: Floats) -> float:
        return min(float(np.maximum(sums, 0).sum()) / self.total, 1.0)

    def levers(self, rules: Floats) -> Floats:
        """By (rule, subject), for rules by (rule, cell)."""
        table = self.table
        scores = (rules @ table.sums / self.total)[:, None]
        contrasts = rules.take(table.cells, axis=1) - scores * (table.residuals > 0)
        return table.unexplained(contrasts) * (-2 / self.total)

    @cached_property
    def rule(self) -> Floats:
        return self.table.is_high(self.table.sums).astype(float)

    def by_unit(self, levers: Floats) -> Floats:
        """The influence values of the independent units, whose squares sum to a variance."""
        values, sample = levers * self.restored, self.table.trait.sample
        if sample.groups is None:
            return values
        order, starts = sample.by_group
        totals = np.add.reduceat(values.take(order, axis=1), starts, axis=1)
        return totals * math.sqrt(len(starts) / max(len(starts) - 1, 1))

    def cautious_variances(self, levers: Floats) -> Floats:
        """Were the subjects unrelated. A search favours sets whose own residuals look calm, so
        each is at least what equal variances would give."""
        squares = np.square(levers)
        return np.maximum(squares @ np.square(self.restored), squares.sum(1) * self.mean_square)

    @cached_property
    def inflation(self) -> float:
        """By related subjects, as in `InfluenceValues.group_effects`."""
        if self.table.trait.sample.groups is None:
            return 1.0
        levers = self.levers(np.array([self.rule, *probes(self.table.sizes)]))
        grouped = np.square(self.by_unit(levers)).sum(1)
        unrelated = np.square(levers * self.restored).sum(1)
        own = grouped[0] / (unrelated[0] + 1e-9 * unrelated.sum() + 1e-300)
        return float(max(own, ratio(grouped[1:].sum(), unrelated[1:].sum()), 1))

    @property
    def df(self) -> float:
        if (groups := self.table.trait.sample.groups) is None:
            return math.inf
        return float(degrees_of_freedom(np.bincount(groups), np.array([self.inflation]))[0])

    @cached_property
    def _covariate_terms(self) -> tuple[Floats, Floats]:
        """With B the covariates' basis and W the squared residuals: the centred cell indicators'
        products with B and with B W, by (term, cell); and B W B'."""
        table, basis = self.table, self.table.trait.basis
        weighted = basis * np.square(self.restored)
        rows = table.centred(np.vstack([basis, weighted]))
        return np.array([*map(table.totals, rows)]), weighted @ basis.T

    def margin(self, dropped: int | None = None) -> Margin:
        """Variances are sum r^2 U(cell)^2, expanded so that no matrix by subject and cell is
        needed, and with one more subject in each cell."""
        table, strata = self.table, self.table.trait.strata
        places = np.arange(len(table.sums)).reshape(table.shape)
        if dropped is not None:
            slim = tuple(1 if k == dropped else n for k, n in enumerate(table.shape))
            places = np.broadcast_to(np.arange(math.prod(slim)).reshape(slim), table.shape)
        merged = places.ravel()

        def totals(index: Rows, values: Floats) -> Floats:
            return np.asarray(np.bincount(index, values, merged[-1] + 1), float)

        cells, squares = merged[table.cells], np.square(self.restored) * table.used
        keys = cells * (strata[-1] + 1) + strata
        share = np.bincount(keys, table.used)[keys] / self._stratum_sizes
        typical = np.bincount(strata, squares)[strata] / self._stratum_sizes * table.used
        variances = totals(cells, squares * (1 - 2 * share) + share * typical)
        if len(table.trait.basis):
            terms, gram = self._covariate_terms
            plain, weighted = np.split(np.array([np.bincount(merged, x) for x in terms]), 2)
            variances = variances + (plain * (gram @ plain - 2 * weighted)).sum(0)
        sums, sizes = (totals(merged, x) for x in (table.sums, table.sizes))
        return Margin(merged, sums, (np.maximum(variances, 0) + self.mean_square) * (sizes > 0))

    def optimism_and_ties(self, margin: Margin) -> tuple[float, float]:
        """B and T, as in `Fit`."""
        variances = margin.variances * self.inflation
        doubt = np.exp(-ratio(np.square(margin.sums), 2 * variances))
        optimism = 2 / math.sqrt(math.pi) * np.sqrt(variances) @ doubt / self.total
        return float(optimism), float((variances * doubt).max()) / self.total**2


@dataclass(frozen=True)
class ResidualInfluence:
    """As `InfluenceValues`, for a quantitative trait."""

    trait: Trait
    positions: Sequence[Sequence[int]]

    def covariance(self, rows: Rows, columns: Rows) -> Floats:
        matrix = np.empty((len(rows), len(columns)))
        step = 1 + _VALUES_AT_ONCE // len(self.trait.values)
        for across in blocks(len(columns), step):
            right = self._values(columns[across])
            for down in blocks(len(rows), step):
                same = np.array_equal(rows[down], columns[across])
                matrix[down, across] = (right if same else self._values(rows[down])) @ right.T
        return matrix

    def _values(self, rows: Rows) -> Floats:
        fits = (ResidualFit(self.trait.in_cells(self.positions[row])) for row in rows)
        return np.vstack([fit.by_unit(fit.levers(fit.rule[None])) for fit in fits])
