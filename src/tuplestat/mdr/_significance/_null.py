"""The null model: the response, explained by the covariates and strata alone."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tuplestat._core._errors import InputError, Option
from tuplestat.mdr._significance._fits import fit_logistic
from tuplestat.mdr._significance._sample import (
    Floats,
    Integers,
    Sample,
    centred,
    run_starts,
    whitened,
)

_CERTAIN = 1e-8  # a risk this near to the outcome is taken to be on its way there
_LEAST_WEIGHT = 1e-30  # so that a stratum of one class still has a mean


@dataclass(frozen=True, eq=False, repr=False)
class NullModel:
    """The arrays are by subject.

    Subjects whose class is certain, as in a stratum or a batch without cases, have a risk of 0 or
    1, and take no part in the tests. In conditioned strata, risks are given the number of cases.
    """

    is_binary: bool
    fitted: Floats
    residuals: Floats
    weights: Floats  # risk (1 - risk), or 1
    leverage: Floats
    n_parameters: int  # the strata, and the covariates that are not collinear
    sample: Sample | None  # None if no subject carries information
    _order: Integers = field(repr=False)
    _starts: Integers = field(repr=False)
    _basis: Floats = field(repr=False)

    @classmethod
    def fit(
        cls,
        y: ArrayLike,
        covariates: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "NullModel":
        """A boolean ``y`` is binary. ``covariates`` have no intercept, and the rest are codes."""
        y = np.asarray(y)
        is_binary, n = y.dtype == bool, len(y)
        y = y if is_binary else y.astype(float)
        z = np.empty((n, 0)) if covariates is None else np.asarray(covariates, float)
        layers = np.zeros(n, np.int64) if strata is None else np.asarray(strata, np.int64)
        families = None if groups is None else np.asarray(groups, np.int64)
        _check(y, z, layers, families)
        order = np.argsort(layers, kind="stable")
        starts = run_starts(layers[order])
        if is_binary:
            fitted, sample = _fit_risks(y, z, layers, families, order, starts)
        weights = fitted * (1 - fitted) if is_binary else np.ones(n)
        floored = np.maximum(weights[order], _LEAST_WEIGHT)
        basis = whitened(np.ascontiguousarray(z[order].T), starts, floored, weights[order])
        leverage = np.empty(n)
        totals = np.repeat(np.add.reduceat(floored, starts[:-1]), np.diff(starts))
        leverage[order] = floored * (1 / totals + np.square(basis).sum(axis=0))
        if is_binary:
            residuals = y - fitted
        else:
            residuals = _unexplained(y - y[0], weights, order, starts, basis)
            fitted = y - residuals
            scaled = residuals / _largest_residual(y, residuals)
            sample = Sample.of(order, scaled, z, layers, families)
        size = len(starts) - 1 + len(basis)
        return cls(
            is_binary, fitted, residuals, weights, leverage, size, sample, order, starts, basis
        )

    def unexplained(self, columns: ArrayLike) -> Floats:
        """What weighted regression on the covariates and strata leaves of each column."""
        values = np.asarray(columns, float)
        return _unexplained(values, self.weights, self._order, self._starts, self._basis)


def _unexplained(
    columns: Floats, weights: Floats, order: Integers, starts: Integers, basis: Floats
) -> Floats:
    rows = centred(columns[order].T, starts, np.maximum(weights[order], _LEAST_WEIGHT))
    left = np.empty(columns.shape)
    left[order] = (rows - (rows * weights[order]) @ basis.T @ basis).T
    return left


def _check(y: NDArray[Any], z: Floats, strata: Integers, groups: Integers | None) -> None:
    shapes = {y.shape, z.shape[:-1], strata.shape, (y if groups is None else groups).shape}
    if y.ndim != 1 or len(shapes) > 1 or not len(y):
        raise ValueError("The response, covariates, strata and groups need one row a subject.")
    if not np.isfinite(y).all():
        raise InputError("The response has a missing or infinite value.")
    if not np.isfinite(z).all():
        raise InputError("A covariate has a missing or infinite value.")


def _largest_residual(y: Floats, residuals: Floats) -> float:
    largest = float(np.abs(residuals).max())
    if largest <= 1e-10 * np.ptp(y):
        raise InputError(
            "The response is constant, or the covariates and strata explain all of it, so nothing "
            "is left to test. Is the response among {covariates:name}?",
            covariates=Option("covariates"),
        )
    return largest


def _fit_risks(
    y: NDArray[np.bool_],
    z: Floats,
    strata: Integers,
    groups: Integers | None,
    order: Integers,
    starts: Integers,
) -> tuple[Floats, Sample | None]:
    sizes, cases = np.diff(starts), np.add.reduceat(y[order].astype(np.int64), starts[:-1])
    subjects = order[np.repeat((cases > 0) & (cases < sizes), sizes)]
    risks = y.astype(float)
    if not len(subjects):
        return risks, None
    sample = Sample.of(subjects, y, z, strata, groups)
    one_cell = np.zeros((1, len(subjects)), np.int32)
    deviance, *_, fits = fit_logistic(sample, one_cell, [np.zeros((1, 1), np.int32)], True)
    fitted, _, eta = fits[:, 0, 0]
    is_open = np.abs(sample.y - fitted) > _CERTAIN
    if np.isnan(deviance).any() or min(is_open[sample.y == c].mean() for c in (0, 1)) < 0.5:
        raise InputError(
            "The covariates separate the cases from the controls: they leave no doubt about most "
            "subjects of a class. Remove from {covariates:name} whatever follows from the "
            "response, or use fewer.",
            covariates=Option("covariates"),
        )
    risks[subjects[is_open]] = fitted[is_open]
    if not is_open.all():
        left = Sample.of(subjects[is_open], y, z, strata, groups)
        kept = np.add.reduceat(is_open.astype(np.int64), sample.starts[:-1]) > 0
        sample = replace(left, conditioned=sample.conditioned[kept])
    return risks, replace(sample, start=eta[is_open])
