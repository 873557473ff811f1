"""The allowance for skew, which random signs cannot reproduce.

A series whose rare, long excursions all go one way usually lacks its share of them. Such a sample
is off centre and looks calm at once, so its standard error is too small just when that matters.
The excursions that it does hold give it away: they point back towards the null hypothesis.

If a mean has skewness g, its standard error grows by a share of about g / 2 for each standard error
that the truth lies towards the long tail. A discrepancy of t standard errors is then worth only
t / (1 + g t / 2) under the null. The test discounts the discrepancy by what that costs at a
critical value. As g falls with the root of the length of the series, the allowance vanishes.
"""

from __future__ import annotations

import math

import numpy as np

from tuplestat.ustat._data._ranking import Ranking
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._hypothesis._sums import main_effects, spread_over_tuples, tuple_counts

_CRITICAL = 2.576  # the two-sided 1% point, since a short series understates its own skew
_USUAL_CRITICAL = 1.96
_LARGEST_ALLOWANCE = 4.0  # in standard errors, so that a gross discrepancy is always found
_FEWEST_WINDOWS = 16


def skew_allowance(unit_sums: Floats, lengths: Indices, kappa: float) -> float:
    """How many standard errors of the discrepancy skew can explain, at a memory of ``kappa``."""
    count = len(lengths)
    shares = unit_sums.reshape(count, -1).sum(axis=1)
    towards_null = np.sign(shares.sum()) * (lengths * (shares.sum() / lengths.sum()) - shares)
    # Sums over one memory average away the noise that would hide a skewed level.
    window = max(1, min(round(1 + kappa), count // _FEWEST_WINDOWS))
    moving = np.convolve(
        np.append(towards_null, towards_null[: window - 1]), np.ones(window), "valid"
    )
    if not moving.any():
        return 0.0
    moving /= np.abs(moving).max()  # powers must not overflow or vanish
    stretches = count / (window + 2 * kappa)
    # Where memory is long, as on a queue, a sum is half as skewed again as independent stretches.
    persistence = (1 + 3 * kappa) / (1 + 2 * kappa)
    skewness = np.mean(moving**3) / np.mean(moving**2) ** 1.5 * persistence / math.sqrt(stretches)
    growth = max(0.0, float(skewness)) * _CRITICAL / 2
    if growth >= 1:
        return _LARGEST_ALLOWANCE
    return min(_LARGEST_ALLOWANCE, _CRITICAL * growth / (1 - growth))


def coincidence_allowance(first: Ranking, second: Ranking) -> float:
    """The same for two series of rare events, whose coincidences may be too few to show any skew.

    Coincidences carry nearly all the variance of a measure of dependence. Where there are fewer
    than independence expects, the standard error is raised to the one that it expects.
    """
    squares = []
    for ranking in (first, second):
        sizes = ranking.sizes
        if 2 * sizes.max() <= len(ranking.order):
            return 0.0
        events = ranking.by_row(1.0 * (sizes < sizes.max()))
        squares.append((events - events.mean()) ** 2)
    shortfall = squares[0].mean() * squares[1].mean() / np.mean(squares[0] * squares[1])
    return _USUAL_CRITICAL * max(0.0, math.sqrt(shortfall) - 1)


def discounted(sums: Floats, lengths: Floats, allowance: float) -> Floats:
    """The block sums, had the series lain ``allowance`` standard errors nearer to the null.

    At order r the kernel's mean is the r-th power of the discrepancy, and the effect of one block
    is proportional to the power before it.
    """
    if not allowance or not sums.sum():
        return sums
    order, count = sums.ndim, len(lengths)
    counts = tuple_counts(lengths, order)
    mean, effects = main_effects(sums, counts)
    error = math.hypot(*(effects * lengths)) * math.sqrt(count / (count - 1)) / lengths.sum()
    kept = max(0.0, 1 - allowance * error / abs(mean))
    additive = spread_over_tuples(effects, counts)
    return sums - (1 - kept**order) * mean * counts - (1 - kept ** (order - 1)) * additive
