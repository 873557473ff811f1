"""Score tests whose variances come from the reduced design's own residuals.

A *contrast* is a combination of the cells' indicators, less what the reduced design, the
covariates and the strata explain of it. A subject's *term* is its residual times its contrasts,
and a group's is the sum of its subjects'. With U the sum of the terms u, the statistic is
U' (sum u u')^-1 U. Arrays have the sets first and the subjects last.
"""

from dataclasses import dataclass

import numpy as np

from tuplestat.mdr._significance._designs import Batch, Design, Outcome, as_matrix
from tuplestat.mdr._significance._fits import orthonormalise
from tuplestat.mdr._significance._moments import sum_powers
from tuplestat.mdr._significance._sample import Floats, Integers, Sample, centred
from tuplestat.mdr._significance._tails import log_chi2_tail
from tuplestat.mdr._significance._variances import cell_variances, expected_variances

_DEPENDENT = 1e-9
_MAX_CORRELATION = 0.9  # within groups
_LARGE_GROUP = 0.01  # of the subjects


def _gram(rows: Floats, weights: Floats) -> Floats:
    return (rows * weights[:, None]) @ rows.mT


def _unexplained(sample: Sample, rows: Floats, weights: Floats) -> Floats:
    """What covariates and strata leave of each set's rows; zero for subjects without weight."""
    rows = centred(rows, sample.starts, weights[:, None])
    if sample.covariates.size:
        z = np.ascontiguousarray(sample.covariates.T)
        if (weights == 1).all():
            rows -= rows @ sample.covariates / len(sample.y) @ z
        else:
            z = centred(z, sample.starts, weights[:, None])
            weighted = z * weights[:, None]
            floors = _DEPENDENT * (weights @ np.square(sample.covariates)) + 1e-13
            units = orthonormalise(weighted @ z.mT, floors)
            rows -= rows @ weighted.mT @ units.mT @ units @ z
    if not weights.all():
        rows *= weights[:, None] > 0
    return rows


def _bases(gram: Floats, sizes: Floats, design: Design) -> tuple[Floats, Floats, Integers]:
    """As combinations of the cells: orthonormal bases of the design and of the contrasts, padded
    with zeros. Also the number of contrasts. ``sizes`` are the cells' weights."""
    matrix = as_matrix(design)
    width = matrix.shape[1]
    columns = np.hstack([matrix, np.eye(len(matrix))])
    floors = _DEPENDENT * (sizes @ columns) + 1e-13
    units = orthonormalise(columns.T @ gram @ columns, floors) @ columns.T
    is_contrast = units[:, width:].any(axis=2)
    df = is_contrast.sum(axis=1)
    first = np.argsort(~is_contrast, axis=1, kind="stable")[:, : df.max()]
    return units[:, :width], units[np.arange(len(units))[:, None], width + first], df


def _indicators(batch: Batch) -> Floats:
    return (batch.cells[:, None] == np.arange(batch.n_cells, dtype=np.int32)[:, None]).astype(float)


def _quadratic(score: Floats, variance: Floats) -> Floats:
    diagonal = np.diagonal(variance, axis1=1, axis2=2)
    floors = _DEPENDENT * diagonal + 1e-18 * diagonal.sum(axis=1, keepdims=True) + 1e-26
    return np.square(orthonormalise(variance, floors) @ score).sum(axis=(1, 2))


def _restoration(sample: Sample, present: Floats, companions: Integers | int) -> Floats:
    """What gives a squared term back the variance that fitting took: 1 / (1 - leverage).

    A group's sum loses nothing to a stratum that lies wholly within the group.
    """
    sizes = np.add.reduceat(present, sample.starts[:-1], axis=1)
    free = np.maximum(sizes - 1, 0).sum(axis=1, keepdims=True)
    left = np.maximum(free - sample.covariates.shape[1], 1e-9) / np.maximum(free, 1)
    if sizes.shape[1] > 1:
        sizes = np.repeat(sizes, np.diff(sample.starts), axis=1)
    leverage = np.maximum(sizes - companions, 0) / np.maximum(sizes * (sizes - 1), 1)
    return 1 / ((1 - leverage) * left)


def _group_sums(sample: Sample, values: Floats) -> Floats:
    order, starts = sample.by_group
    return np.add.reduceat(values.take(order, axis=-1), starts, axis=-1)


def _grouped_statistic(sample: Sample, terms: Floats, scale: Floats | None = None) -> Floats:
    sums = _group_sums(sample, terms if scale is None else terms * scale[:, None])
    return _quadratic(terms.sum(axis=2, keepdims=True), sums @ sums.mT)


def _sharpened(sample: Sample, contrasts: Floats, residuals: Floats, weights: Floats) -> Floats:
    """Other contrasts, which are as valid and have more power among groups.

    They lose part of their group's mean, as in generalised least squares, so that what relatives
    share is less of the noise. And large groups count for less, since the statistic cannot exceed
    the number of groups that matter.
    """
    assert sample.groups is not None
    present = (weights > 0).astype(float)
    residuals = residuals * present
    n, totals, sums, squares = (
        _group_sums(sample, x) for x in (present, weights, residuals, np.square(residuals))
    )
    n_subjects, n = n.sum(axis=1, keepdims=True), np.maximum(n, 1)
    shared = ((np.square(sums) - squares) / n).sum(axis=1, keepdims=True) * n_subjects
    most = (n - 1).sum(axis=1, keepdims=True) * squares.sum(axis=1, keepdims=True)
    correlation = np.clip(shared / np.maximum(most, 1e-200), 0, _MAX_CORRELATION)
    pull = n * correlation / (1 + (n - 1) * correlation) / np.maximum(totals, 1e-200)
    means = _group_sums(sample, contrasts * weights[:, None]) * pull[:, None]
    damping = np.sqrt(np.minimum(np.maximum(_LARGE_GROUP * n_subjects, 1) / n, 1))[:, None]
    return (contrasts - means.take(sample.groups, axis=2)) * damping.take(sample.groups, axis=2)


def _grouped_log_pvalue(
    sample: Sample,
    contrasts: Floats,
    basis: Floats,
    residuals: Floats,
    weights: Floats,
    df: Integers,
) -> Floats:
    """``contrasts`` and the design's ``basis`` are by subject."""
    contrasts = _unexplained(sample, _sharpened(sample, contrasts, residuals, weights), weights)
    contrasts -= contrasts * weights[:, None] @ basis.mT @ basis
    scale = np.sqrt(_restoration(sample, (weights > 0).astype(float), sample.companions))
    return log_chi2_tail(_grouped_statistic(sample, contrasts * residuals[:, None], scale), df)


def grouped_log_pvalue(
    sample: Sample, batch: Batch, design: Design, residuals: Floats, weights: Floats
) -> Floats:
    """For a logistic fit of ``design``, with these residuals and weights."""
    members = _indicators(batch)
    sizes = (members @ weights[:, :, None])[:, :, 0]
    members = _unexplained(sample, members, weights)
    basis, contrasts, df = _bases(_gram(members, weights), sizes, design)
    return _grouped_log_pvalue(sample, contrasts @ members, basis @ members, residuals, weights, df)


@dataclass(frozen=True)
class _Rows:
    """A row is a subject or, where there is nothing to adjust for, all the subjects of a cell."""

    indicators: Floats  # by cell
    members: Floats  # what the null model leaves of the indicators
    counts: Floats
    y: Floats  # the mean of the null model's residuals
    within: Floats | float  # their squares about that mean
    cubes: Floats  # their sum of cubes, by set
    restoration: Floats

    @classmethod
    def of_subjects(cls, sample: Sample, batch: Batch) -> "_Rows":
        present, indicators = (batch.cells >= 0).astype(float), _indicators(batch)
        y = np.broadcast_to(sample.y, present.shape)[:, None]
        left = _unexplained(sample, np.concatenate([indicators, y], axis=1), present)
        y, restoration = left[:, -1], _restoration(sample, present, 1)
        cubes = (y * y * y).sum(axis=1, keepdims=True)
        return cls(indicators, left[:, :-1], present, y, 0, cubes, restoration)

    @classmethod
    def of_cells(cls, sample: Sample, batch: Batch) -> "_Rows":
        powers = sum_powers(batch.cells, sample.y, batch.n_cells)
        counts, sums, squares, _ = powers
        n, first, second, third = powers.sum(axis=2, keepdims=True)
        n = np.maximum(n, 1)
        mean, means = first / n, sums / np.maximum(counts, 1)
        indicators = np.eye(batch.n_cells)[None]
        return cls(
            indicators,
            indicators - (counts / n)[:, :, None],
            counts,
            means - mean,
            np.maximum(squares - sums * means, 0),
            third - 3 * mean * second + 2 * n * mean**3,
            n / np.maximum(n - 1, 1),
        )

    def by_cell(self, *values: Floats) -> Floats:
        return np.moveaxis(np.stack(values, axis=1) @ self.indicators.mT, 1, 0)

    def by_row(self, *values: Floats) -> Floats:
        return np.moveaxis(np.stack(values, axis=1) @ self.indicators, 1, 0)


def sandwich_tests(sample: Sample, batch: Batch, reduced: list[Design]) -> list[Outcome]:
    """Of a quantitative response: the full design against each of ``reduced``.

    The statistic is the plain sandwich. For the p-value, each cell's squared residuals are scaled
    to the variance that `cell_variances` gives it.
    """
    is_table = sample.is_table and sample.groups is None
    rows = (_Rows.of_cells if is_table else _Rows.of_subjects)(sample, batch)
    members, counts = rows.members, rows.counts
    gram, sums = _gram(members, counts), (counts * rows.y)[:, None] @ members.mT
    n = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    total = (counts * np.square(rows.y) + rows.within).sum(axis=1, keepdims=True) / n + 1e-24
    skewness, (sizes,) = rows.cubes / n / total**1.5, rows.by_cell(counts)
    n_subjects, restored = np.maximum(sizes, 1), counts * np.sqrt(rows.restoration)
    outcomes = []
    for design in reduced:
        basis, contrasts, df = _bases(gram, sizes, design)
        residuals = rows.y - (sums @ basis.mT @ basis @ members)[:, 0]
        score, contrasts = contrasts @ sums.mT, contrasts @ members
        squares = counts * np.square(residuals) + rows.within
        means, mean_squares = (
            rows.by_cell(restored * residuals, rows.restoration * squares) / n_subjects
        )
        within = n_subjects * np.maximum(mean_squares - np.square(means), 0)
        expected = expected_variances(sizes, within, batch.levels, total)
        variances = cell_variances(sizes, means, within, expected, skewness)
        # Within a cell, variances keep the pattern of the squares, as a covariate may make them.
        base = expected / n_subjects
        scale = variances / (mean_squares + base)
        scale, base = rows.by_row(scale, scale * base)
        variance = _gram(contrasts, scale * rows.restoration * squares + base * counts)
        log_pvalue = log_chi2_tail(_quadratic(score, variance), df)
        if sample.groups is None:
            statistic = _quadratic(score, _gram(contrasts, squares))
        else:
            statistic = _grouped_statistic(sample, contrasts * residuals[:, None])
            grouped = _grouped_log_pvalue(sample, contrasts, basis @ members, residuals, counts, df)
            log_pvalue = np.maximum(log_pvalue, grouped)
        outcomes.append(Outcome(statistic, df, log_pvalue))
    return outcomes
