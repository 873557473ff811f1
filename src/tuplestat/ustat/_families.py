"""Several statistics at once: bands, family-wise p-values and joint replicates.

Each member of a family has its own automatic blocks, so that a companion with a long memory costs
it nothing. Holm's method then needs only the members' own p-values. The paper's band and p-values
need joint replicates, which members that share their blocks have. Other replicates are *coupled*:
put in the order of normal draws with the statistics' covariance.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tuplestat.ustat._adjusted import holm_adjusted
from tuplestat.ustat._data._types import Floats
from tuplestat.ustat._intervals import Estimate, far_margins, margins, pvalue, tail_points

JOINT_METHODS = ("holm", "bootstrap")
_CURVE_DRAWS = 4_000
Margins = list[tuple[float, float]]


def loadings_of(estimates: Sequence[Estimate]) -> Floats:
    """A triangular root of the covariance matrix, which keeps nothing else of the blocks."""
    influence = np.array([estimate.influence for estimate in estimates])
    root = np.asarray(np.linalg.qr(influence.T, mode="r")).T
    return np.ascontiguousarray(root * np.where(root.diagonal() < 0, -1, 1))


def coupled(replicates: Floats, loadings: Floats) -> Floats:
    normal = np.random.default_rng(0).standard_normal((loadings.shape[1], replicates.shape[1]))
    joint = np.empty_like(replicates)
    np.put_along_axis(joint, np.argsort(loadings @ normal), np.sort(replicates), axis=1)
    return joint


def sided(pivots: Floats, alternative: str) -> Floats:
    """Large where the alternative is supported."""
    return {"two-sided": np.abs, "greater": np.positive, "less": np.negative}[alternative](pivots)


def one_tail(level: float, alternative: str) -> float:
    return (1 - level) / (2 if alternative == "two-sided" else 1)


def interval_ends(
    estimates: Sequence[Estimate], tail: float, method: str, alternative: str, band: Margins | None
) -> Floats:
    """The low and the high ends, of shape (2, statistics). A band holds each one's own interval."""
    ends = []
    for k, estimate in enumerate(estimates):
        down, up = margins(estimate, method, tail)
        if band is not None:
            down, up = min(down, band[k][0]), max(up, band[k][1])
        low = -math.inf if alternative == "less" else estimate.centre + down
        high = math.inf if alternative == "greater" else estimate.centre + up
        ends.append(estimate.ends(low, high))
    return np.array(ends).T


def shared_tail_band(
    estimates: Sequence[Estimate], loadings: Floats, level: float, alternative: str
) -> Margins:
    """Bonferroni's band. The points of a curve move together, and so count as fewer."""
    tail = one_tail(level, alternative) / len(estimates)
    if all(estimate.place is not None for estimate in estimates):
        normal = np.random.default_rng(0).standard_normal((loadings.shape[1], _CURVE_DRAWS))
        largest = np.full(_CURVE_DRAWS, -np.inf)
        for row in loadings:
            np.maximum(largest, sided(row @ normal, alternative) / np.linalg.norm(row), out=largest)
        tail = max(tail, math.erfc(np.quantile(largest, level) / math.sqrt(2)) / 2)
    return [far_margins(estimate, tail) for estimate in estimates]


def largest_pivot_band(
    estimates: Sequence[Estimate], pivots: Floats, level: float, alternative: str
) -> Margins:
    reach = tail_points(np.fmax.reduce(sided(pivots, alternative)), 1 - level)[1]
    return [(-reach * e.standard_error, reach * e.standard_error) for e in estimates]


def holm(estimates: Sequence[Estimate], nulls: Floats, alternative: str) -> Floats:
    own = np.array([pvalue(e, null, alternative) for e, null in zip(estimates, nulls, strict=True)])
    return holm_adjusted(own)


def _equal_tailed_pvalue(pivots: Floats, distance: float) -> float:
    beyond = min(np.sum(pivots >= distance), np.sum(pivots <= distance))
    return min(1.0, float(2 * (1 + beyond) / (1 + np.sum(~np.isnan(pivots)))))


def step_down(distances: Floats, pivots: Floats, alternative: str) -> Floats:
    """Romano and Wolf's family-wise p-values, from joint pivots."""
    observed = sided(distances, alternative)
    order = np.argsort(observed)
    largest = np.fmax.accumulate(sided(pivots, alternative)[order], axis=0)
    exceeded = (largest >= observed[order, None]).sum(axis=1)
    raw = (1 + exceeded) / (1 + (~np.isnan(largest)).sum(axis=1))
    if alternative == "two-sided" and len(distances) > 1:
        # As the band does, respect each statistic's own equal-tailed interval.
        raw = np.maximum(raw, [_equal_tailed_pvalue(pivots[k], distances[k]) for k in order])
    pvalues = np.empty(len(distances))
    pvalues[order[::-1]] = np.maximum.accumulate(raw[::-1])
    return pvalues
