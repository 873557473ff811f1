"""The subjects that the tests read, sorted by stratum."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

# Strata are conditioned if they have at most this many subjects on average. Beyond it, intercepts
# inflate a statistic by about 3% or less, which its correction takes back.
SMALL_STRATUM = 30
_MAX_RECURSION = 2500  # subjects times cases, in a stratum that is conditioned
_COLLINEAR = 1e-9


def run_starts(codes: NDArray[Any]) -> Integers:
    """Where each run of equal codes starts, and the end."""
    return np.flatnonzero(np.concatenate([[True], codes[1:] != codes[:-1], [True]]))


def centred(values: Floats, starts: Integers, weights: Floats) -> Floats:
    """Less the weighted means of their strata, along the last axis."""
    totals = np.add.reduceat(weights, starts[:-1], axis=-1)
    means = np.add.reduceat(values * weights, starts[:-1], axis=-1) / np.maximum(totals, 1e-200)
    return values - (means if len(starts) == 2 else np.repeat(means, np.diff(starts), axis=-1))


def whitened(covariates: Floats, starts: Integers, weights: Floats, counted: Floats) -> Floats:
    """Rows that span the rows of ``covariates`` within strata, orthonormal under ``counted``."""
    if not len(covariates):
        return covariates
    rows = covariates - covariates[:, :1]  # a constant becomes exactly zero
    rows /= np.maximum(np.abs(rows).max(axis=1, keepdims=True), np.finfo(float).tiny)
    rows = centred(rows, starts, weights)
    _, sizes, directions = np.linalg.svd(
        np.linalg.qr((rows * np.sqrt(counted)).T, mode="r"), full_matrices=False
    )
    kept = sizes > _COLLINEAR * np.sqrt(counted.sum())
    return (directions[kept] / sizes[kept, None]) @ rows


@dataclass(frozen=True, eq=False)
class Sample:
    subjects: Integers  # their places in the study
    y: Floats  # 0 or 1; or a quantitative response's residuals, scaled
    covariates: Floats  # a row a subject; uncorrelated, with unit variances
    starts: Integers  # of the strata, and the end
    conditioned: NDArray[np.bool_]  # by stratum
    start: Floats  # the linear predictor from which logistic fits set out
    groups: Integers | None

    @classmethod
    def of(
        cls,
        subjects: Integers,
        y: NDArray[Any],
        covariates: Floats,
        strata: Integers,
        groups: Integers | None,
    ) -> "Sample":
        """``subjects`` are in the order of their strata, and the rest in the study's."""
        starts, ones = run_starts(strata[subjects]), np.ones(len(subjects))
        sizes, values = np.diff(starts), y[subjects].astype(float)
        basis = whitened(np.ascontiguousarray(covariates[subjects].T), starts, ones, ones)
        conditioned, start = np.zeros(len(sizes), bool), np.zeros(len(subjects))
        if y.dtype == bool:
            cases = np.add.reduceat(values, starts[:-1])
            start = np.repeat(np.log((cases + 1e-9) / (sizes - cases + 1e-9)), sizes)
            if len(sizes) > 1 and sizes.mean() <= SMALL_STRATUM:
                conditioned = sizes * cases <= _MAX_RECURSION
        return cls(
            subjects,
            values,
            np.ascontiguousarray(basis.T) * np.sqrt(len(subjects)),
            starts,
            conditioned,
            start,
            None if groups is None else np.unique(groups[subjects], return_inverse=True)[1],
        )

    @property
    def is_table(self) -> bool:
        """Whether sums by cell are all that a fit needs."""
        return len(self.conditioned) == 1 and not self.conditioned[0] and not self.covariates.size

    @cached_property
    def largest_recursion(self) -> int:
        sizes, cases = np.diff(self.starts), np.add.reduceat(self.y, self.starts[:-1])
        return int(((sizes + 2) * (cases + 1))[self.conditioned].max(initial=0))

    @cached_property
    def by_group(self) -> tuple[Integers, Integers]:
        """An order that brings each group together, and where the groups start in it."""
        assert self.groups is not None
        order = np.argsort(self.groups, kind="stable")
        return order, run_starts(self.groups[order])[:-1]

    @cached_property
    def companions(self) -> Integers:
        """For each subject, how many of its group are in its stratum, itself among them."""
        assert self.groups is not None
        strata = np.repeat(np.arange(len(self.conditioned)), np.diff(self.starts))
        both = strata * len(self.y) + self.groups
        _, index, counts = np.unique(both, return_inverse=True, return_counts=True)
        return counts[index]
