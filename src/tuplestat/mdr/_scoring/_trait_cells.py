"""A quantitative trait in the cells of one set: its residuals, their sums, and its means."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tuplestat._data._study import Study
from tuplestat.mdr._scoring._adjusted import Adjusted
from tuplestat.mdr._significance import NullModel
from tuplestat.mdr._significance._sample import Floats, Integers, Sample, centred

_TIE = 1e-12  # of a typical residual, as in _residual_score.pyx


def standardised(residuals: Floats, df: int | None = None) -> Floats:
    scaled = residuals / (np.abs(residuals).max() or 1)  # whose squares cannot overflow
    return scaled / (math.sqrt(np.square(scaled).sum() / max(df or len(scaled), 1)) or 1)


@dataclass(frozen=True, eq=False)
class Trait:
    """What all sets share. Here and in `TraitCells`, subjects are in the order of their strata."""

    study: Study
    model: NullModel
    sample: Sample
    values: Floats
    residuals: Floats
    strata: Integers
    tie: float

    @classmethod
    def of(cls, adjusted: Adjusted) -> Trait:
        study, model = adjusted.study, adjusted.model
        sample = model.sample
        assert study.trait is not None
        assert sample is not None
        sizes, residuals = np.diff(sample.starts), model.residuals[sample.subjects]
        strata = np.repeat(np.arange(len(sizes)), sizes)
        tie = _TIE * float(np.abs(residuals).mean())
        return cls(study, model, sample, study.trait[sample.subjects], residuals, strata, tie)

    @cached_property
    def basis(self) -> Floats:
        """Orthonormal rows that span the covariates within strata."""
        return np.ascontiguousarray(self.sample.covariates.T) / math.sqrt(len(self.values))

    @cached_property
    def leverage(self) -> Floats:
        """That of the covariates, without the strata's."""
        return np.square(self.basis).sum(0)

    def in_cells(self, members: Sequence[int]) -> TraitCells:
        factors, starts = self.study.factors, self.sample.starts
        shape = tuple(factors.n_levels[list(members)].tolist())
        codes = factors.codes(members)
        if len(starts) > 2:
            codes = codes.take(self.sample.subjects, axis=1)
        cells = np.zeros(codes.shape[1], np.int64)
        for n_levels, own in zip(shape, np.maximum(codes, 1) - 1, strict=True):
            cells = cells * n_levels + own
        used = codes.all(0).astype(float)
        residuals = centred(self.residuals, starts, used) * used
        if len(starts) > 2:  # a stratum in which nothing varies has no one to compare
            varies = np.add.reduceat(np.abs(residuals), starts[:-1]) > self.tie * np.diff(starts)
            used *= varies[self.strata]
        return TraitCells(self, shape, cells, used, residuals * used)


@dataclass(frozen=True, eq=False)
class TraitCells:
    trait: Trait
    shape: tuple[int, ...]
    cells: Integers  # each subject's
    used: Floats  # 1 for a subject who is compared, and else 0
    residuals: Floats  # centred in each stratum on those subjects

    def totals(self, values: Floats) -> Floats:
        """By cell."""
        return np.bincount(self.cells, values, math.prod(self.shape)).astype(float, copy=False)

    @cached_property
    def sizes(self) -> Floats:
        return self.totals(self.used)

    @cached_property
    def sums(self) -> Floats:
        return self.totals(self.residuals)

    def is_high(self, sums: Floats) -> NDArray[np.bool_]:
        return sums > 1000 * self.trait.tie

    def centred(self, rows: Floats) -> Floats:
        """As the residuals are."""
        return centred(rows, self.trait.sample.starts, self.used) * self.used

    def unexplained(self, rows: Floats) -> Floats:
        """How far each subject's trait moves the sum of the residuals, weighted by each row."""
        rows, basis = self.centred(rows), self.trait.basis
        return rows - rows @ basis.T @ basis if len(basis) else rows

    def means(self) -> Floats:
        """By cell, the mean and its standard error, or NaN where subjects are too few.

        The mean is that of all the set's subjects, plus the cell's mean residual.
        """
        sizes, groups = np.where(self.sizes > 0, self.sizes, np.nan), self.trait.sample.groups
        above = self.sums / sizes
        left = (self.residuals - np.nan_to_num(above)[self.cells]) * self.used
        if groups is None:
            squares, n_units = self.totals(left**2), sizes
        else:
            kept = self.used > 0
            keys, unit = np.unique((self.cells * len(left) + groups)[kept], return_inverse=True)
            terms = np.bincount(unit, left[kept]) ** 2, np.ones(len(keys))
            squares, n_units = np.array(
                [np.bincount(keys // len(left), x, len(sizes)) for x in terms]
            )
        errors = np.sqrt(squares * n_units / np.where(n_units > 1, n_units - 1, np.nan)) / sizes
        return np.column_stack([self.trait.values @ self.used / self.used.sum() + above, errors])

    def difference(self) -> float:
        """High less low cells: the rule's coefficient in a regression with the covariates."""
        high = self.is_high(self.sums)
        left = np.square(self.unexplained(high[self.cells].astype(float))).sum()
        return float(self.sums[high].sum() / left) if left > 1e-9 else math.nan
