"""How a simulated trait varies about its cell's mean."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_NORMAL = NormalDist()
_LOG_MEAN, _LOG_SD = math.sqrt(math.e), math.sqrt(math.e * (math.e - 1))


class Noise(NamedTuple):
    draw: Callable[[np.random.Generator, Floats, Floats], Floats]  # from means and deviations
    excess: Callable[[float, float, float], float]  # E (y - level)+, from a mean, sd and level


def _shifted(
    draw: Callable[[np.random.Generator, int], Floats], excess: Callable[[float], float]
) -> Noise:
    """From a law with mean 0 and variance 1."""
    return Noise(
        lambda rng, means, sds: means + sds * draw(rng, len(means)),
        lambda mean, sd, level: sd * excess((level - mean) / sd),
    )


def _lognormal_excess(z: float) -> float:
    if (level := _LOG_MEAN + _LOG_SD * z) <= 0:
        return -z
    log = math.log(level)
    return (_LOG_MEAN * _NORMAL.cdf(1 - log) - level * _NORMAL.cdf(-log)) / _LOG_SD


def _poisson_excess(mean: float, _: float, level: float) -> float:
    from scipy.special import pdtrc

    floor = math.floor(level)
    return float(mean * (pdtrc(floor - 1, mean) if floor else 1) - level * pdtrc(floor, mean))


NOISES = {
    "normal": _shifted(
        lambda rng, n: rng.standard_normal(n), lambda z: _NORMAL.pdf(z) - z * _NORMAL.cdf(-z)
    ),
    "lognormal": _shifted(
        lambda rng, n: (rng.lognormal(size=n) - _LOG_MEAN) / _LOG_SD, _lognormal_excess
    ),
    "t3": _shifted(
        lambda rng, n: rng.standard_t(3, n) / math.sqrt(3),
        lambda z: (1 + z * math.atan(z)) / math.pi - z / 2,
    ),
    "poisson": Noise(lambda rng, means, _: rng.poisson(means).astype(float), _poisson_excess),
}
