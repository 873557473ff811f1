"""Exchangeable bootstrap weights: non-negative, and summing to their number."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tuplestat._core._checks import check_choice, check_fraction, check_integer, check_number
from tuplestat.ustat._blocks._picks import count_picks


class Weights(ABC):
    """A resampling scheme. Deviations of replicates are divided by its constant."""

    @property
    @abstractmethod
    def name(self) -> str:
        """How results refer to the scheme."""

    @property
    @abstractmethod
    def c(self) -> float:
        """The limit of the root mean square of (weight - 1)."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, size: int, count: int) -> NDArray[np.float64]:
        """``size`` rows of ``count`` weights."""

    def draw_columns(self, rng: np.random.Generator, count: int, size: int) -> NDArray[np.float64]:
        """``size`` columns of ``count`` weights, as sweeps want them."""
        return np.ascontiguousarray(self.draw(rng, size, count).T)

    def constant(self, count: int) -> float:
        """The spread of ``count`` weights relative to Efron's. It tends to ``c``."""
        return self.c


@dataclass(frozen=True)
class _Efron(Weights):
    name = "efron"
    c = 1.0

    def draw(self, rng: np.random.Generator, size: int, count: int) -> NDArray[np.float64]:
        return np.ascontiguousarray(self.draw_columns(rng, count, size).T)

    def draw_columns(self, rng: np.random.Generator, count: int, size: int) -> NDArray[np.float64]:
        # Counting uniform picks is many times quicker than rng.multinomial.
        words = rng.integers(2**64, size=(count * size + 1) // 2, dtype=np.uint64)
        return count_picks(words.view(np.uint32), count, size)


@dataclass(frozen=True)
class _Bayesian(Weights):
    shape: float

    @property
    def name(self) -> str:
        return f"bayesian(shape={self.shape:g})"

    @property
    def c(self) -> float:
        return self.shape**-0.5

    def constant(self, count: int) -> float:
        return math.sqrt(count / (count * self.shape + 1))

    def draw(self, rng: np.random.Generator, size: int, count: int) -> NDArray[np.float64]:
        draws = rng.standard_gamma(self.shape, (size, count))
        return draws / draws.mean(axis=1, keepdims=True)


@dataclass(frozen=True)
class _Jackknife(Weights):
    fraction: float

    @property
    def name(self) -> str:
        return f"jackknife(fraction={self.fraction:g})"

    @property
    def c(self) -> float:
        return math.sqrt(self.fraction / (1 - self.fraction))

    def _kept(self, count: int) -> int:
        return count - min(max(round(self.fraction * count), 1), count - 1)

    def constant(self, count: int) -> float:
        return math.sqrt((count / self._kept(count) - 1) * count / (count - 1))

    def draw(self, rng: np.random.Generator, size: int, count: int) -> NDArray[np.float64]:
        kept = self._kept(count)
        weights = np.zeros((size, count))
        weights[:, :kept] = count / kept
        return rng.permuted(weights, axis=1, out=weights)


@dataclass(frozen=True)
class _Hypergeometric(Weights):
    copies: int

    @property
    def name(self) -> str:
        return f"hypergeometric(copies={self.copies})"

    @property
    def c(self) -> float:
        return math.sqrt(1 - 1 / self.copies)

    def constant(self, count: int) -> float:
        return math.sqrt(count * (self.copies - 1) / (count * self.copies - 1))

    def draw(self, rng: np.random.Generator, size: int, count: int) -> NDArray[np.float64]:
        urn = np.full(count, self.copies)
        return rng.multivariate_hypergeometric(urn, count, size, method="count").astype(float)


@dataclass(frozen=True)
class _Custom(Weights):
    function: Callable[[np.random.Generator, int], ArrayLike]
    spread: float
    name = "custom"

    @property
    def c(self) -> float:
        return self.spread

    def draw(self, rng: np.random.Generator, size: int, count: int) -> NDArray[np.float64]:
        weights = np.empty((size, count))
        for row in weights:
            drawn = np.asarray(self.function(rng, count), dtype=float)
            if drawn.shape != (count,):
                raise ValueError(
                    f"The weight function must return {count} weights, one a block, "
                    f"not an array of shape {drawn.shape}."
                )
            if not (np.isfinite(drawn).all() and drawn.min() >= 0 and drawn.max() > 0):
                raise ValueError("Weights must be finite, non-negative and not all zero.")
            row[:] = drawn / drawn.mean()
        return weights


def efron() -> Weights:
    """Multinomial weights: blocks drawn with replacement. c = 1.

    Examples
    --------
    >>> from tuplestat import ustat
    >>> ustat.weights.efron().c
    1.0
    """
    return _Efron()


def bayesian(shape: float = 1.0) -> Weights:
    """Gamma draws divided by their mean. c = 1 / sqrt(shape).

    Parameters
    ----------
    shape : float
        At least 0.1. The default gives exponential draws, which is Rubin's Bayesian bootstrap.

    Examples
    --------
    >>> from tuplestat import ustat
    >>> ustat.weights.bayesian(shape=4).c
    0.5
    """
    if check_number("shape", shape) < 0.1:
        raise ValueError(f"shape must be at least 0.1, not {shape!r}.")
    return _Bayesian(float(shape))


def jackknife(fraction: float = 0.5) -> Weights:
    """The delete-h jackknife. c = sqrt(fraction / (1 - fraction)).

    Parameters
    ----------
    fraction : float
        The share of the blocks that each replicate deletes.

    Examples
    --------
    >>> from tuplestat import ustat
    >>> ustat.weights.jackknife(fraction=0.2).c
    0.5
    """
    return _Jackknife(check_fraction("fraction", fraction))


def hypergeometric(copies: int = 2) -> Weights:
    """Blocks drawn without replacement from several copies of each. c = sqrt(1 - 1 / copies).

    Parameters
    ----------
    copies : int
        From 2 to 100.

    Examples
    --------
    >>> from tuplestat import ustat
    >>> round(ustat.weights.hypergeometric(copies=4).c, 3)
    0.866
    """
    return _Hypergeometric(check_integer("copies", copies, 2, 100))


def custom(function: Callable[[np.random.Generator, int], ArrayLike], c: float) -> Weights:
    """Your own exchangeable scheme.

    Parameters
    ----------
    function : callable
        ``function(rng, count)`` returns ``count`` non-negative weights, drawn from ``rng``.
        They are divided by their mean.
    c : float
        Their standard deviation over their mean.

    Examples
    --------
    >>> from tuplestat import ustat
    >>> uniform = ustat.weights.custom(lambda rng, count: rng.random(count), c=3**-0.5)
    """
    if not callable(function):
        raise TypeError(f"function must be callable as function(rng, count), not {function!r}.")
    if check_number("c", c) <= 0:
        raise ValueError(f"c must be positive, not {c!r}.")
    return _Custom(function, float(c))


_NAMED: dict[str, Callable[[], Weights]] = {
    "efron": efron,
    "bayesian": bayesian,
    "jackknife": jackknife,
    "hypergeometric": hypergeometric,
}
WEIGHT_NAMES = tuple(_NAMED)


def as_weights(weights: object) -> Weights:
    if isinstance(weights, Weights):
        return weights
    if not isinstance(weights, str):
        raise TypeError(
            "weights must be a scheme's name or come from ustat.weights, "
            f"not a {type(weights).__name__}. ustat.weights.custom wraps your own scheme."
        )
    return _NAMED[check_choice("weights", weights, _NAMED)]()
