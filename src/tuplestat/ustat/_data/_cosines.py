"""The null model of a trend or a change: a stationary series, as its slow cosines describe it.

The alternative, a line or a step, is fitted first, so that it does not pass for memory. The
remaining cosine coefficients are then taken to be those of an autoregression of order 1, alone or
under white noise. No model is chosen: each has a weight, by its restricted likelihood, and p-values
are averaged over them. That is what keeps their size on short series.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tuplestat.ustat._data._memory import autocovariances
from tuplestat.ustat._data._types import Floats, Indices

_GRID = 24
_MOST_BY_MATRIX = 400  # rows; more are transformed by FFT
_FADED = 40.0  # a power below exp(-40) adds nothing


class Slow(NamedTuple):
    """A slow autoregression under white noise."""

    spans: float  # how many of its time constants the series lasts
    white: float  # the variance of the noise, in innovations
    odds: float  # beforehand, against all the plain autoregressions together


class Noise:
    """The models for series of ``n`` rows."""

    def __init__(self, n: int, slow: Sequence[Slow] = (), degrees: int | None = None) -> None:
        # From -0.5 to nearly a random walk, evenly on Fisher's scale.
        first, last = np.arctanh([-0.5, 1 - 2 / n])
        grid = np.tanh(first + (last - first) * (np.arange(_GRID) + 0.5) / _GRID)
        spans, white, odds = np.reshape(slow, (-1, 3)).T
        self.n, self.degrees = n, min(degrees or cosine_count(n), n - 2)
        self.coefficients = np.append(grid, np.exp(-spans / n))
        self.white = np.append(np.zeros(_GRID), white)
        self._angles = np.pi * np.arange(1, self.degrees + 2) / n  # one is spent on the alternative
        rho = self.coefficients[:, None]
        self._whitening = 1 / (
            1 / (1 + rho**2 - 2 * rho * np.cos(self._angles)) + self.white[:, None]
        )
        priors = np.append(np.full(_GRID, 1 / _GRID), odds)
        self._scores = np.log(priors) + np.log(self._whitening).sum(axis=1) / 2

    @cached_property
    def _basis(self) -> Floats:
        return np.cos(np.outer(np.arange(self.n) + 0.5, self._angles)) * math.sqrt(2 / self.n)

    def cosines(self, values: Floats) -> Floats:
        """The slowest coefficients of the orthonormal DCT-II, along the last axis."""
        if self.n <= _MOST_BY_MATRIX:
            return values @ self._basis
        spectrum = np.fft.rfft(values, 2 * self.n)[..., 1 : self.degrees + 2]
        return (spectrum * np.exp(-0.5j * self._angles)).real * math.sqrt(2 / self.n)

    def fit(self, values: Floats, alternative: Floats | None = None) -> Fit:
        """``alternative`` has the cosines of the line or the step; by default it is the first."""
        shape = np.eye(1, self.degrees + 1)[0] if alternative is None else alternative
        rest = self.cosines(values)
        rest -= np.multiply.outer(rest @ shape / (shape @ shape), shape)
        sizes = self._whitening @ shape**2
        squares = rest**2 @ self._whitening.T - (rest @ (self._whitening * shape).T) ** 2 / sizes
        variances = np.maximum(squares / self.degrees, 1e-200)
        scores = self._scores - (np.log(sizes) + self.degrees * np.log(variances)) / 2
        weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return Fit(self, weights / weights.sum(axis=-1, keepdims=True), variances)

    def variances_of(self, contrast: Floats) -> Floats:
        """Of ``contrast @ series`` under each model, with unit innovations."""
        lagged, rho = autocovariances(contrast).astype(float), self.coefficients
        sums = np.empty(len(rho))
        for model, coefficient in enumerate(rho.tolist()):
            reach = min(self.n, 2 + int(-_FADED / math.log(abs(coefficient) or 1e-9)))
            sums[model] = np.cumprod(np.full(reach - 1, coefficient)) @ lagged[1:reach]
        return (lagged[0] + 2 * sums) / (1 - rho**2) + self.white * lagged[0]

    def excursions(self, models: Indices, rng: np.random.Generator) -> Floats:
        """One excursion of each of these models, with unit innovations."""
        rho, white = self.coefficients[models], self.white[models]
        state = rng.standard_normal(len(models)) / np.sqrt(1 - rho**2)
        paths = rng.standard_normal((self.n, len(models)))
        for row in paths:
            row += rho * state
            state = row
        noisy = np.flatnonzero(white)
        paths[:, noisy] += np.sqrt(white[noisy]) * rng.standard_normal((self.n, len(noisy)))
        paths -= paths.mean(axis=0)
        return np.abs(np.cumsum(paths, axis=0, out=paths), out=paths).max(axis=0)


@dataclass(frozen=True)
class Fit:
    """The models that could have given some series. They lie along the last axis."""

    noise: Noise
    weights: Floats  # they sum to 1
    variances: Floats  # of the innovations

    def _tails(self, variances: Floats, observed: Floats | float) -> Floats:
        from scipy.special import stdtr

        distances = np.abs(observed)[..., None] / np.sqrt(self.variances * variances)
        return self.weights * stdtr(self.noise.degrees, -distances)

    def contrast_tail(self, variances: Floats, observed: Floats | float) -> Floats:
        """The chance that a contrast with these `variances_of` is as far out, on that side."""
        return self._tails(variances, observed).sum(axis=-1)

    def _halfway_tails(self, observed: float) -> Floats:
        n = self.noise.n
        halves = step(n, n // 2)
        return 2 * self._tails(self.noise.variances_of(halves), observed)

    def least_excursion_pvalue(self, observed: float) -> float:
        """The chance that the cumulative sum is so far out at its middle."""
        return float(self._halfway_tails(observed).sum())

    def excursion_pvalue(self, observed: float, size: int, rng: np.random.Generator) -> float:
        """The chance of so large an excursion, from ``size`` draws.

        Models are drawn by their part in that chance as well as by their weight, and the error of
        the variances is integrated exactly. So the number of draws sets no floor.
        """
        from scipy.special import chdtr

        least, degrees = self._halfway_tails(observed), self.noise.degrees
        shares = self.weights + 3 * least / (least.sum() or 1.0)
        shares /= shares.sum()
        models = np.searchsorted(np.cumsum(shares)[:-1], (np.arange(size) + rng.random()) / size)
        most = max(1, 2**19 // self.noise.n)
        drawn = [self.noise.excursions(models[at : at + most], rng) for at in range(0, size, most)]
        limits = degrees * self.variances[models] * (np.concatenate(drawn) / observed) ** 2
        chance = np.mean(chdtr(degrees, limits) * self.weights[models] / shares[models])
        return float(min(1.0, max(chance, least.sum())))


def step(n: int, before: int) -> Floats:
    """The contrast that gives the cumulative sum of so many centred rows."""
    return np.where(np.arange(n) < before, 1 - before / n, -before / n)


def cosine_count(n: int) -> int:
    return int(6 * n ** (1 / 3))


def excursion(centred: Floats) -> tuple[int, float]:
    """After how many rows the cumulative sum is farthest from 0, and how far."""
    path = np.abs(np.cumsum(centred[:-1]))
    return int(path.argmax()) + 1, float(path.max())


def without_step(values: Floats, before: int) -> Floats:
    return np.concatenate([part - part.mean() for part in (values[:before], values[before:])])
