"""From one statistic's replicates to its intervals and its p-value."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NoReturn

import numpy as np

from tuplestat._core._errors import InputError, Option
from tuplestat._core._format import TRANSIENT, Fields, migrates, stored_as
from tuplestat.ustat._blocks._automatic import Choice
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats
from tuplestat.ustat._estimators._replicates import Blocked, errors_with_rows_mixed
from tuplestat.ustat._kernels._kernel import Kernel

METHODS = ("studentized", "percentile", "basic", "normal")
ALTERNATIVES = ("two-sided", "less", "greater")
_ROUNDING = 1e-12
_FARTHEST_SCALE = 1e140
_MOST_UNDEFINED = 0.1
# Chosen by simulation, to gain the most coverage for a tenth more width at worst.
_CLEAR_SKEW, _STRETCH_RATE, _FARTHEST_STRETCH = 0.25, 2.0, 2.2
_USUAL_TAIL, _FEWEST_DEGREES = 0.025, 2
SMALLEST_PVALUE = 1e-300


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
    influence: Floats = field(metadata=TRANSIENT)  # dot products with others' are covariances
    bounds: tuple[float, float]
    place: float | None  # along a grid
    link: Floats | None  # knots from the replicates' scale to the statistic's
    skew: float | None  # of the blocks' influence values; the classical schemes have none
    count: int  # of blocks
    widening: float = 1.0
    null: float | None = None  # the kernel's own
    null_error: float | None = None  # the standard error there, where a formula gives it
    effective_size: float | None = None  # of independent rows that would give this standard error

    def _stored_instead(self) -> Fields:
        # In the order drawn, the seed's weights would make them equations for the blocks' sums.
        return {"deviations": np.sort(self.deviations), "pivots": np.sort(self.pivots)}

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


@migrates("ustat.Estimate", to=2)
def _measure_the_influence(stored: Fields) -> Fields:
    influence, skew = stored["influence"], None
    if influence is None:
        influence = _as_influence(stored["deviations"])
    else:
        skew = float(np.sum((influence / stored["standard_error"]) ** 3))
    null = {"wilcoxon": 0.5, "concordance": None}.get(stored["name"].split("(")[0], 0.0)
    return {**stored, "influence": influence, "skew": skew, "count": len(influence), "null": null}


def _as_influence(deviations: Floats) -> Floats:
    return np.nan_to_num(deviations - np.nanmean(deviations)) / np.isfinite(deviations).sum() ** 0.5


class DegenerateError(ValueError):
    """The statistic has no first-order error on these data."""


def _refuse_degenerate(name: str, evidence: str) -> NoReturn:
    raise DegenerateError(
        f"{name!r} is degenerate on these data: {evidence}. No interval can be given. That happens "
        "at the edge of a statistic's range (perfectly related columns, a grid point outside the "
        "data, the variance of a fair coin), on very few rows, and to kernels made for tests, for "
        "which there is ustat.degenerate_test."
    )


def _lacks_first_order(errors: Floats, error: float, c: float) -> bool:
    """Where that term vanishes, reweighting the blocks makes the standard error grow."""
    grown = np.count_nonzero(errors > math.sqrt(1 + 1.5 * c**2) * error)
    return len(errors) >= 30 and 2 * int(grown) > len(errors)


def summarise(
    kernel: Kernel,
    series: Series,
    blocked: Blocked,
    replicates: Floats,
    choice: Choice,
    *,
    c: float,
    studentise: bool = True,
    effective_size: float | None = None,
) -> Estimate:
    """Checks that the replicates can support an interval, and keeps what intervals need."""
    estimator, influence, (values, errors) = blocked.estimator, blocked.influence, replicates
    statistic, tiny = float(estimator.value()), _ROUNDING * estimator.magnitude()
    if tiny and not _ROUNDING / _FARTHEST_SCALE < tiny < _ROUNDING * _FARTHEST_SCALE:
        raise ValueError(
            f"{kernel.name!r} has values of about {tiny / _ROUNDING:.0e}, whose squares are out of "
            "the range of floating point. Rescale the data or the kernel."
        )
    error = math.sqrt(influence @ influence)
    defined = np.isfinite(values + errors)
    if (
        undefined := 1 - np.count_nonzero(defined) / len(defined)
    ) > _MOST_UNDEFINED or not math.isfinite(blocked.centre + error):
        raise ValueError(
            f"{kernel.name!r} is undefined in {undefined:.0%} of the replicates, because "
            "it rests on very few of the blocks. Use a longer series, or shorter blocks."
        )
    if error <= tiny:
        _refuse_degenerate(kernel.name, "no block has any influence on it")
    deviations = np.where(defined, values - blocked.centre, np.nan) / c
    if len(deviations) >= 30 and np.fmax.reduce(deviations) - np.fmin.reduce(deviations) <= tiny:
        _refuse_degenerate(kernel.name, "its replicates are all equal")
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
    elif _lacks_first_order(*errors_with_rows_mixed(blocked), c=1.0):
        _refuse_degenerate(kernel.name, "its first-order term is lost in the higher ones")
    else:
        # The kernel is sound, but long regimes happen to balance. The error is then mostly of
        # second order, which influence values miss, and its sign is unknown.
        spread = max(float(np.sqrt(np.nanmean(deviations**2))), error)
        influence, error = influence * (spread / error), spread
        pivots = deviations / error
        pivots[::2] *= -1
    factor = max(math.sqrt(1 + choice.blocks.leftover), kernel.unseen_error(series) / error)
    # Ranks among the m rows of a season shrink a correlation by up to about 1 / (2 m) of itself.
    shrinkage = statistic * series.n_ranked / (2 * series.n)
    factor = math.hypot(factor * math.sqrt(series.inflation), shrinkage / error)
    null_error = None if choice.memory is None else kernel.null_error(series, estimator)
    shares = influence / error
    return Estimate(
        name=kernel.name,
        statistic=statistic,
        centre=blocked.centre,
        standard_error=factor * error,
        deviations=factor * deviations,
        pivots=pivots,
        influence=factor * (influence if studentise else _as_influence(deviations)),
        bounds=kernel.bounds,
        place=kernel.place,
        link=estimator.link(choice.widening * factor * error),
        skew=float(shares**2 @ shares) if studentise else None,
        count=len(influence),
        widening=choice.widening,
        null=kernel.null(series),
        null_error=null_error,
        effective_size=effective_size and effective_size / factor**2,
    )


def tail_points(values: Floats, tail: float) -> tuple[float, float]:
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


def margins(estimate: Estimate, method: str, tail: float) -> tuple[float, float]:
    """What is added to the centre for the low and the high end."""
    if method == "normal":
        margin = _normal_point(tail) * estimate.standard_error
        return -margin, margin
    if method == "studentized":
        assert estimate.skew is not None
        low, high = tail_points(estimate.pivots, tail)
        skew, unit = estimate.skew, estimate.widening * estimate.standard_error
        down, up = _stretched(high, -skew, tail), _stretched(-low, skew, tail)
        return -down * unit, up * unit
    low, high = tail_points(estimate.deviations, tail)
    return (low, high) if method == "percentile" else (-high, -low)


def _sides(estimate: Estimate) -> list[tuple[float, float]]:
    """Below and above the centre: the default 95% margin, and the degrees of its Student's tail.

    A series that needs widening is unsure of its own error, and more so on the side of its skew.
    """
    from scipy.special import stdtrit

    try:
        down, up = margins(
            estimate, "basic" if estimate.skew is None else "studentized", _USUAL_TAIL
        )
        reaches = [abs(margin) or estimate.standard_error for margin in (down, up)]
    except InputError:  # too few replicates
        point = -stdtrit(estimate.count - 1, _USUAL_TAIL)
        reaches = [point * estimate.widening * estimate.standard_error] * 2
    degrees = (estimate.count - 1) / estimate.widening**2
    leans = [min(reaches) / reach if reach < math.inf else 0.0 for reach in reaches]
    return [
        (reach, max(_FEWEST_DEGREES, degrees * lean**4))
        for reach, lean in zip(reaches, leans, strict=True)
    ]


def far_margins(estimate: Estimate, tail: float) -> tuple[float, float]:
    """For a tail too small for the replicates to show. `pvalue` inverts them."""
    from scipy.special import stdtrit

    down, up = (
        float(reach * stdtrit(degrees, tail) / stdtrit(degrees, _USUAL_TAIL))
        for reach, degrees in _sides(estimate)
    )
    return -down, up


def _one_sided(tail: float, distance: float, alternative: str) -> float:
    """From the chance of a distance at least this long, on its own side."""
    if alternative == "two-sided":
        return max(2 * tail, SMALLEST_PVALUE)
    return max(tail, SMALLEST_PVALUE) if (distance > 0) == (alternative == "greater") else 1 - tail


def normal_pvalue(distance: float, alternative: str) -> float:
    return _one_sided(math.erfc(abs(distance) / math.sqrt(2)) / 2, distance, alternative)


def pvalue(estimate: Estimate, null: float, alternative: str) -> float:
    """From the 95% interval's margin on the null's side, unless the kernel has a formula."""
    if estimate.null_error is not None and null == estimate.null:
        return normal_pvalue((estimate.statistic - null) / estimate.null_error, alternative)
    from scipy.special import stdtr, stdtrit

    distance = estimate.distance_from(null) * estimate.standard_error
    reach, degrees = _sides(estimate)[0 if distance > 0 else 1]
    tail = stdtr(degrees, stdtrit(degrees, _USUAL_TAIL) * abs(distance) / reach)
    return _one_sided(float(tail), distance, alternative)
