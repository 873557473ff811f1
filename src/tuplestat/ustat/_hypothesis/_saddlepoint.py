"""The p-value of a degenerate kernel of degree 2, from its sums between blocks.

Multipliers that are uniform on a sphere take the place of random signs. The chance that they give
a larger total is that of a weighted sum of chi-squares, which a saddlepoint finds in any tail. So
neither few blocks nor few replicates put a floor under the p-value.
"""

from __future__ import annotations

import math

import numpy as np

from tuplestat.ustat._blocks._automatic import MOST_WIDENING, widening
from tuplestat.ustat._data._types import Floats
from tuplestat.ustat._intervals import SMALLEST_PVALUE

_KURTOSIS = 6.0  # of a product of two scores, as calibrated


def sphere_pvalue(omega: Floats) -> float:
    """P(e' omega e >= sum of omega) for e on the sphere through all ones. The diagonal is 0."""
    largest = np.abs(omega).max()
    if not largest:
        return 1.0
    omega = omega / largest
    c = np.linalg.eigvalsh(omega) - omega.sum() / len(omega)
    c /= np.abs(c).max()
    c[0], c[-1] = min(c[0], -1e-12), max(c[-1], 1e-12)
    low, high, point = 0.5 / c[0], 0.5 / c[-1], 0.0
    for _ in range(200):  # Newton's steps, kept between the poles by bisection
        tilted = c / (1 - 2 * point * c)
        slope, curvature = float(tilted.sum()), 2 * float(tilted @ tilted)
        if slope**2 < 1e-20 * curvature:
            break
        low, high = (low, point) if slope > 0 else (point, high)
        step = point - slope / curvature
        point = step if low < step < high else (low + high) / 2
    root = math.copysign(math.sqrt(max(np.log1p(-2 * point * c).sum(), 0.0)), point)
    if abs(root) > 1e-4:
        score = root + math.log(point * math.sqrt(curvature) / root) / root
    else:
        score = np.sum(c**3) / (c @ c) ** 1.5 * math.sqrt(2) / 3
    return max(math.erfc(score / math.sqrt(2)) / 2, SMALLEST_PVALUE)


def memory_divisor(kappa: float, n: int, leftover: float, skewness: float = 0.0) -> float:
    """By how much a memory of ``kappa`` in ``n`` rows may inflate a discrepancy.

    Skewed scores, such as a queue's, hide more of their memory, and may be divided by up to 3.
    """
    most = MOST_WIDENING + min(skewness**2, 1.0)
    return widening(kappa * (1 + 2 * skewness**2), _KURTOSIS, n, most) * math.sqrt(1 + leftover)


def deflated(pvalue: float, count: int, divisor: float) -> float:
    """The p-value as a two-sided t on ``count`` blocks, had that been ``divisor`` times smaller."""
    if divisor == 1 or pvalue >= 1:
        return pvalue
    # Newton's steps on logarithms, where the tail is concave, from a point that is too far out.
    degrees, target = count - 1, math.log(max(pvalue, 1e-100))
    point = math.sqrt(degrees * math.expm1(-2 * target / degrees))
    for _ in range(100):
        tail, fall = _student_tail(point, degrees)
        point *= math.exp((tail - target) / fall)
        if abs(tail - target) < 1e-8:
            break
    return math.exp(_student_tail(point / divisor, degrees)[0])


def _student_tail(point: float, degrees: int) -> tuple[float, float]:
    """The logarithm of the two-sided tail, and how fast it falls with that of ``point``.

    Importing SciPy for it would take a hundred times as long as a small test.
    """
    a, share = degrees / 2, point**2 / (degrees + point**2)
    front = math.lgamma(a + 0.5) - math.lgamma(a) + math.log(share / math.pi) / 2
    front -= a * math.log1p(point**2 / degrees)
    if point > 1.7:
        tail = front + math.log(_beta_fraction(a, 0.5, degrees / (degrees + point**2)) / a)
    else:
        tail = math.log1p(-2 * math.exp(front) * _beta_fraction(0.5, a, share))
    return tail, 2 * math.exp(front - tail)


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function, by Lentz's method."""
    upper = 1.0
    value = lower = 1 / (1 - (a + b) * x / (a + 1))
    for m in range(1, 500):
        k = a + 2 * m
        for term in (m * (b - m) / (k * (k - 1)), -(a + m) * (a + b + m) / (k * (k + 1))):
            upper, lower = 1 + term * x / upper, 1 / (1 + term * x * lower)
            value *= upper * lower
        if abs(upper * lower - 1) < 1e-13:
            break
    return value
