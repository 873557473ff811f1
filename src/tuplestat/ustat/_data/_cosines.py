"""The null model of a trend or a change: a stationary series, as its slow cosines describe it.

The alternative, a line or a step, is fitted first, so that it does not pass for memory. The
residuals' slowest cosine coefficients are then taken to be those of an autoregression of order 1.
Its coefficient is not estimated: each value on a grid has a weight, by its likelihood, and p-values
are averaged over them. That is what keeps their size on short series.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tuplestat.ustat._data._memory import autocovariances
from tuplestat.ustat._data._types import Floats

_GRID = 24


def coefficient_grid(n: int) -> Floats:
    """From -0.5 to nearly a random walk, evenly on Fisher's scale."""
    first, last = np.arctanh([-0.5, 1 - 2 / n])
    return np.tanh(first + (last - first) * (np.arange(_GRID) + 0.5) / _GRID)


@dataclass(frozen=True)
class SlowNoise:
    """Autoregressions that could have given some residuals."""

    coefficients: Floats
    weights: Floats  # of each coefficient; they sum to 1
    variances: Floats  # of the innovations, at each coefficient
    degrees: int  # of freedom of those variances: the number of cosines

    @classmethod
    def fit(cls, residuals: Floats) -> SlowNoise:
        n = len(residuals)
        degrees = min(int(6 * n ** (1 / 3)), n - 2)
        orders = np.arange(2, degrees + 2)  # the first cosine is spent on the line or the step
        angles = np.pi * orders / n
        cosines = (np.fft.rfft(residuals, 2 * n)[orders] * np.exp(-0.5j * angles)).real
        rho = coefficient_grid(n)
        whitening = 1 + rho[:, None] ** 2 - 2 * rho[:, None] * np.cos(angles)
        variances = whitening @ cosines**2 * (2 / n / degrees) + 1e-200
        scores = (np.log(whitening).sum(axis=1) - degrees * np.log(variances)) / 2
        weights = np.exp(scores - scores.max())
        return cls(rho, weights / weights.sum(), variances, degrees)

    def contrast_pvalue(self, contrast: Floats, observed: float) -> float:
        """The chance that ``contrast @ series`` is as far from 0 as ``observed``."""
        from scipy.special import stdtr

        lagged, rho = autocovariances(contrast), self.coefficients
        lags = np.arange(len(contrast))
        sums = np.array([2 * coefficient**lags @ lagged - lagged[0] for coefficient in rho])
        errors = np.sqrt(self.variances * sums / (1 - rho**2))
        return float(2 * self.weights @ stdtr(self.degrees, -abs(observed) / errors))

    def excursion_pvalue(self, observed: float, excursions: Floats) -> float:
        """The chance of so large an excursion, given what `null_excursions` drew.

        The error of the variances is integrated exactly, so the number of draws sets no floor.
        """
        from scipy.special import chdtr

        limits = self.degrees * self.variances[:, None] * (excursions / observed) ** 2
        return float(self.weights @ chdtr(self.degrees, limits).mean(axis=1))


def excursion(centred: Floats) -> tuple[int, float]:
    """After how many rows the cumulative sum is farthest from 0, and how far."""
    path = np.abs(np.cumsum(centred[:-1]))
    return int(path.argmax()) + 1, float(path.max())


def without_step(values: Floats, before: int) -> Floats:
    return np.concatenate([part - part.mean() for part in (values[:before], values[before:])])


def null_excursions(n: int, size: int, rng: np.random.Generator) -> Floats:
    """``size`` excursions of n rows with unit innovations, for each coefficient of the grid."""
    rho, paths = coefficient_grid(n)[:, None], np.empty((n, _GRID, size))
    state = rng.standard_normal(size) / np.sqrt(1 - rho**2)
    paths[0] = state
    for row in range(1, n):
        state = rho * state + rng.standard_normal(size)
        np.add(paths[row - 1], state, out=paths[row])
    largest = np.zeros((_GRID, size))
    for row in range(n - 1):
        np.maximum(largest, np.abs(paths[row] - paths[-1] * ((row + 1) / n)), out=largest)
    return largest
