"""From replicates to intervals, bands and p-values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from tuplestat._core._errors import InputError, Option
from tuplestat._core._format import stored_as
from tuplestat.ustat._data._types import Floats
from tuplestat.ustat._estimators._replicates import Replicates, errors_with_rows_mixed
from tuplestat.ustat._kernels._kernel import Kernel

METHODS = ("studentized", "percentile", "basic", "normal")
ALTERNATIVES = ("two-sided", "less", "greater")
_ROUNDING = 1e-12
_FARTHEST_SCALE = 1e140
_MOST_UNDEFINED = 0.1
# Chosen by simulation, to gain the most coverage for a tenth more width at worst.
_CLEAR_SKEW, _STRETCH_RATE, _FARTHEST_STRETCH = 0.25, 2.0, 2.2


@stored_as("ustat.Estimate")
@dataclass(frozen=True, eq=False)
class Estimate:
    """One statistic with its replicates. Those on which it is undefined are NaN."""

    name: str
    statistic: float
    centre: float
    standard_error: float
    deviations: Floats  # from the centre, divided by the scheme's constant
    pivots: Floats  # the same, over each replicate's own standard error where it has one
    influence: Floats | None  # of each block; the classical schemes have none
    bounds: tuple[float, float]
    place: float | None  # along a grid
    link: Floats | None  # knots from the replicates' scale to the statistic's

    def to_statistic(self, linear: Floats) -> Floats:
        return linear if self.link is None else np.interp(linear, *self.link)

    def ends(self, low: float, high: float) -> tuple[float, float]:
        """An interval on the replicates' scale, as one for the statistic."""
        if self.link is not None:
            linear, values = self.link
            low, high = np.interp([low, high], linear, values, -np.inf, np.inf)
            if low == high:  # both ends fell on one tied value, so reach to its neighbours
                below, above = values[values < low], values[values > high]
                low, high = below.max(initial=values[0]), above.min(initial=values[-1])
        least, most = self.bounds
        return float(min(max(low, least), most)), float(max(min(high, most), least))

    def distance_from(self, null: float) -> float:
        """In standard errors."""
        if self.link is not None:
            linear, values = self.link
            tied = linear[values == null]
            null = float(
                np.clip(self.centre, tied[0], tied[-1])
                if len(tied)
                else np.interp(null, values, linear)
            )
        return (self.centre - null) / self.standard_error


def _refuse_degenerate(name: str, evidence: str) -> NoReturn:
    raise ValueError(
        f"{name!r} is degenerate on these data: {evidence}. No interval can be given. That happens "
        "at the edge of a statistic's range (perfectly related columns, a grid point outside the "
        "data, the variance of a fair coin), on very few rows, and to kernels made for tests, for "
        "which there is ustat.degenerate_test."
    )


def _lacks_first_order(errors: Floats, error: float, c: float) -> bool:
    """Where that term vanishes, reweighting the blocks makes the standard error grow."""
    return len(errors) >= 30 and bool(np.median(errors) ** 2 > (1 + 1.5 * c**2) * error**2)


def summarise(
    kernel: Kernel,
    replicates: Replicates,
    *,
    c: float,
    leftover: float,
    unseen: float,
    studentise: bool,
) -> Estimate:
    """Checks that the replicates can support an interval, and keeps what intervals need."""
    estimator, errors = replicates.estimator, replicates.errors
    statistic, tiny = float(estimator.value()), _ROUNDING * estimator.magnitude()
    if tiny and not _ROUNDING / _FARTHEST_SCALE < tiny < _ROUNDING * _FARTHEST_SCALE:
        raise ValueError(
            f"{kernel.name!r} has values of about {tiny / _ROUNDING:.0e}, whose squares are out of "
            "the range of floating point. Rescale the data or the kernel."
        )
    error = float(np.linalg.norm(replicates.influence))
    defined = np.isfinite(replicates.values) & np.isfinite(errors)
    if defined.mean() < 1 - _MOST_UNDEFINED or not math.isfinite(replicates.centre + error):
        raise ValueError(
            f"{kernel.name!r} is undefined in {1 - defined.mean():.0%} of the replicates, because "
            "it rests on very few of the blocks. Use a longer series, or shorter blocks."
        )
    if error <= tiny:
        _refuse_degenerate(kernel.name, "no block has any influence on it")
    deviations = np.where(defined, replicates.values - replicates.centre, np.nan) / c
    if len(deviations) >= 30 and np.nanmax(deviations) - np.nanmin(deviations) <= tiny:
        _refuse_degenerate(kernel.name, "its replicates are all equal")
    influence = replicates.influence
    if not studentise:
        error = float(np.sqrt(np.nanmean((deviations - np.nanmean(deviations)) ** 2)))
        if error <= tiny:
            raise InputError(
                "A standard error needs more replicates. Raise {option:name}.",
                option=Option("n_resamples"),
            )
        pivots = deviations / error
    elif not _lacks_first_order(errors[defined], error, c):
        with np.errstate(divide="ignore", invalid="ignore"):
            pivots = deviations / np.where(errors > tiny, errors, 0.0)
        pivots[np.abs(deviations) <= tiny] = 0.0
    elif _lacks_first_order(*errors_with_rows_mixed(replicates), c=1.0):
        _refuse_degenerate(kernel.name, "its first-order term is lost in the higher ones")
    else:
        # The kernel is sound, but long regimes happen to balance. The error is then mostly of
        # second order, which influence values miss, and its sign is unknown.
        spread = max(float(np.sqrt(np.nanmean(deviations**2))), error)
        influence, error = influence * (spread / error), spread
        pivots = deviations / error
        pivots[::2] *= -1
    widening = max(math.sqrt(1 + leftover), unseen / error)
    return Estimate(
        kernel.name,
        statistic,
        replicates.centre,
        widening * error,
        widening * deviations,
        pivots,
        widening * influence if studentise else None,
        kernel.bounds,
        kernel.place,
        estimator.link(widening * error),
    )


def _tail_points(values: Floats, tail: float) -> tuple[float, float]:
    """The order statistics that leave at most ``tail`` below and above."""
    values = np.sort(values[~np.isnan(values)])
    rank = int((len(values) + 1) * tail + 1e-9)
    if rank < 1:
        raise InputError(
            "{count:,} replicates are too few for this level. Pass {option} or more.",
            count=len(values),
            option=Option("n_resamples", math.ceil(10 / tail) - 1),
        )
    rank = min(rank, len(values))
    return float(values[rank - 1]), float(values[-rank])


def _normal_point(tail: float) -> float:
    from statistics import NormalDist

    return -NormalDist().inv_cdf(tail)


def _stretched(reach: float, skew: float, tail: float) -> float:
    """Lengthens the side of a studentised interval that a clear skew points to.

    With heavy-tailed block sums, the samples that miss are those that lack their share of large
    blocks, and they understate the skew too. Samples that already reach far are left alone.
    """
    stretch = 1 + _STRETCH_RATE * max(skew - _CLEAR_SKEW, 0.0)
    return max(reach, min(stretch * reach, _FARTHEST_STRETCH * _normal_point(tail)))


def _margins(estimate: Estimate, method: str, tail: float) -> tuple[float, float]:
    """What is added to the centre for the low and the high end."""
    if method == "normal":
        margin = _normal_point(tail) * estimate.standard_error
        return -margin, margin
    if method == "studentized":
        assert estimate.influence is not None
        low, high = _tail_points(estimate.pivots, tail)
        skew = float(np.sum((estimate.influence / estimate.standard_error) ** 3))
        down, up = _stretched(high, -skew, tail), _stretched(-low, skew, tail)
        return -down * estimate.standard_error, up * estimate.standard_error
    low, high = _tail_points(estimate.deviations, tail)
    return (low, high) if method == "percentile" else (-high, -low)


def _sided(pivots: Floats, alternative: str) -> Floats:
    """Large where the alternative is supported."""
    return {"two-sided": np.abs, "greater": np.positive, "less": np.negative}[alternative](pivots)


def _joint_pivots(estimates: Sequence[Estimate], alternative: str) -> Floats:
    pivots = np.array([estimate.pivots for estimate in estimates])
    return _sided(pivots, alternative)


def intervals(
    estimates: Sequence[Estimate], level: float, method: str, alternative: str, simultaneous: bool
) -> Floats:
    """The low and the high ends, of shape (2, statistics)."""
    tail = (1 - level) / (2 if alternative == "two-sided" else 1)
    margins = [_margins(estimate, method, tail) for estimate in estimates]
    if simultaneous and len(estimates) > 1:
        largest = np.fmax.reduce(_joint_pivots(estimates, alternative), axis=0)
        reach = _tail_points(largest, 1 - level)[1]
        # A skewed statistic's own interval can pass the symmetric band on one side.
        margins = [
            (min(down, -reach * e.standard_error), max(up, reach * e.standard_error))
            for e, (down, up) in zip(estimates, margins, strict=True)
        ]
    ends = []
    for estimate, (down, up) in zip(estimates, margins, strict=True):
        low = -math.inf if alternative == "less" else estimate.centre + down
        high = math.inf if alternative == "greater" else estimate.centre + up
        ends.append(estimate.ends(low, high))
    return np.array(ends).T


def _equal_tailed_pvalue(pivots: Floats, distance: float) -> float:
    beyond = min(np.sum(pivots >= distance), np.sum(pivots <= distance))
    return min(1.0, float(2 * (1 + beyond) / (1 + np.sum(~np.isnan(pivots)))))


def step_down(
    estimates: Sequence[Estimate], nulls: Floats, alternative: str
) -> tuple[Floats, Floats, Floats]:
    """Romano and Wolf's family-wise p-values, after the distances and the largest pivots."""
    distances = np.array([e.distance_from(null) for e, null in zip(estimates, nulls, strict=True)])
    observed = _sided(distances, alternative)
    order = np.argsort(observed)
    largest = np.fmax.accumulate(_joint_pivots(estimates, alternative)[order], axis=0)
    exceeded = (largest >= observed[order, None]).sum(axis=1)
    raw = (1 + exceeded) / (1 + (~np.isnan(largest)).sum(axis=1))
    if alternative == "two-sided" and len(estimates) > 1:
        # As the band does, respect each statistic's own equal-tailed interval.
        own = [_equal_tailed_pvalue(estimates[k].pivots, distances[k]) for k in order]
        raw = np.maximum(raw, own)
    pvalues = np.empty(len(estimates))
    pvalues[order[::-1]] = np.maximum.accumulate(raw[::-1])
    return observed, largest[-1][~np.isnan(largest[-1])], pvalues
