"""Score tests whose variances come from the reduced design's own residuals.

A *contrast* is a combination of the cells' indicators, less what the reduced design, the
covariates and the strata explain of it. A subject's *term* is its residual times its contrasts,
and a group's is the sum of its subjects'. With U the sum of the terms u, the statistic is
U' (sum u u')^-1 U. Arrays have the sets first and the subjects last.
"""

import numpy as np

from tuplestat.mdr._significance._designs import Batch, Design, Outcome, as_matrix
from tuplestat.mdr._significance._fits import orthonormalise
from tuplestat.mdr._significance._sample import Floats, Integers, Sample, centred
from tuplestat.mdr._significance._tails import log_chi2_tail

_DEPENDENT = 1e-9


def _gram(rows: Floats, weights: Floats | None = None) -> Floats:
    return (rows if weights is None else rows * weights[:, None]) @ rows.mT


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


def _variance(sample: Sample, terms: Floats) -> Floats:
    if sample.groups is not None and terms.size:
        order, starts = sample.by_group
        terms = np.add.reduceat(terms.take(order, axis=2), starts, axis=2)
    return _gram(terms)


def _quadratic(score: Floats, variance: Floats) -> Floats:
    diagonal = np.diagonal(variance, axis1=1, axis2=2)
    floors = _DEPENDENT * diagonal + 1e-18 * diagonal.sum(axis=1, keepdims=True) + 1e-26
    return np.square(orthonormalise(variance, floors) @ score[:, :, None]).sum(axis=(1, 2))


def _restoration(sample: Sample, present: Floats) -> Floats:
    """What gives a term back the variance that fitting took from it: 1 / sqrt(1 - leverage).

    A group's sum loses nothing to a stratum that lies wholly within the group.
    """
    sizes = np.add.reduceat(present, sample.starts[:-1], axis=1)
    free = np.maximum(sizes - 1, 0).sum(axis=1, keepdims=True)
    left = np.maximum(free - sample.covariates.shape[1], 1e-9) / np.maximum(free, 1)
    sizes = np.repeat(sizes, np.diff(sample.starts), axis=1)
    leverage = np.maximum(sizes - sample.companions, 0) / np.maximum(sizes * (sizes - 1), 1)
    return 1 / np.sqrt((1 - leverage) * left)


def grouped_log_pvalue(
    sample: Sample, batch: Batch, design: Design, residuals: Floats, weights: Floats
) -> Floats:
    """For a logistic fit of ``design``, with these residuals and weights."""
    members = _indicators(batch)
    sizes = (members @ weights[:, :, None])[:, :, 0]
    members = _unexplained(sample, members, weights)
    _, contrasts, df = _bases(_gram(members, weights), sizes, design)
    terms = contrasts @ members * residuals[:, None]
    score = terms.sum(axis=2)
    terms *= _restoration(sample, (weights > 0).astype(float))[:, None]
    return log_chi2_tail(_quadratic(score, _variance(sample, terms)), df)


def sandwich_tests(sample: Sample, batch: Batch, reduced: list[Design]) -> list[Outcome]:
    """Of a quantitative response: the full design against each of ``reduced``."""
    present, members = (batch.cells >= 0).astype(float), _indicators(batch)
    sizes = members.sum(axis=2)
    y = np.broadcast_to(sample.y, present.shape)[:, None]
    rows = _unexplained(sample, np.concatenate([members, y], axis=1), present)
    members, y = rows[:, :-1], rows[:, -1:]
    products, restoration = _gram(rows), _restoration(sample, present)[:, None]
    outcomes = []
    for design in reduced:
        basis, contrasts, df = _bases(products[:, :-1, :-1], sizes, design)
        residuals = y - products[:, -1:, :-1] @ basis.mT @ basis @ members
        terms = contrasts @ members * residuals
        score = terms.sum(axis=2)
        statistic = _quadratic(score, _variance(sample, terms))
        corrected = _quadratic(score, _variance(sample, terms * restoration))
        outcomes.append(Outcome(statistic, df, log_chi2_tail(corrected, df)))
    return outcomes
