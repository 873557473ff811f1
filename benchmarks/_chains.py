"""Stationary series for the calibration benchmarks, with the true values of their statistics.

Statistics of two columns are taken on each value and the next: see `lagged`.
"""

import argparse
import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from tuplestat import simulate

_LONG_RUN = 4_000_000
_STICKY = 0.8 * np.eye(5) + 0.2 * np.array([0.3, 0.25, 0.2, 0.15, 0.1])


def lagged(x: np.ndarray) -> np.ndarray:
    return np.column_stack([x[:-1], x[1:]])


@dataclass(frozen=True, eq=False)
class Chain:
    draw: Callable[[int, np.random.Generator], np.ndarray]
    symmetric: bool  # whether its marginal law is symmetric about 0
    exact: dict[str, float] = field(default_factory=dict)

    def sample(self, n: int, rng: np.random.Generator, columns: int = 1) -> np.ndarray:
        return self.draw(n, rng) if columns == 1 else lagged(self.draw(n + 1, rng))

    def truth(self, kernel: object, columns: int = 1) -> float:
        """In closed form where there is one, and otherwise from one very long run."""
        if isinstance(kernel, str) and kernel in self.exact:
            return self.exact[kernel]
        from tuplestat import ustat

        x = long_run(self)
        return ustat.statistic(x if columns == 1 else lagged(x), kernel)


@cache
def long_run(chain: Chain) -> np.ndarray:
    return chain.draw(_LONG_RUN, np.random.default_rng(2024))


def _gaussian(rho: float) -> dict[str, float]:
    """For variance 1, and correlation rho at lag 1."""
    return {
        "mean": 0.0,
        "variance": 1.0,
        "gini_mean_difference": 2 / math.sqrt(math.pi),
        "kendall": 2 / math.pi * math.asin(rho),
        "pearson": rho,
        "spearman_u": 6 / math.pi * math.asin(rho / 2),
        "spearman": 6 / math.pi * math.asin(rho / 2),
        "hodges_lehmann": 0.0,
        "qn": 1.0,
    }


def _ar1(phi: float) -> Chain:
    return Chain(lambda n, rng: simulate.ar1(n, phi, rng=rng), True, _gaussian(phi))


def _queue(load: float) -> Chain:
    mean = load / (1 - load)
    exact = {"mean": mean, "gini_mean_difference": mean * (2 - load)}
    return Chain(lambda n, rng: simulate.queue(n, load, rng=rng), False, exact)


def _moving_average(n: int, rng: np.random.Generator) -> np.ndarray:
    return np.convolve(rng.standard_normal(n + 3), np.full(4, 0.5), mode="valid")


def _sticky(n: int, rng: np.random.Generator) -> np.ndarray:
    return simulate.markov_chain(n, _STICKY, rng=rng).astype(float)


def _hidden_markov(n: int, rng: np.random.Generator) -> np.ndarray:
    """Means of -1 and 1 that last 50 steps on average, under unit noise."""
    switches = np.cumsum(rng.random(n) < 0.02) + rng.integers(2)
    return 2.0 * (switches % 2) - 1 + rng.standard_normal(n)


def _garch(n: int, rng: np.random.Generator) -> np.ndarray:
    """GARCH(1, 1) with alpha 0.1, beta 0.85 and variance 1, after a warm-up."""
    values, variance = [], 1.0
    for shock in rng.standard_normal(n + 300).tolist():
        values.append(shock * math.sqrt(variance))
        variance = 0.05 + 0.1 * values[-1] ** 2 + 0.85 * variance
    return np.array(values[300:])


CHAINS = {
    "independent": _ar1(0.0),
    "AR(1), 0.5": _ar1(0.5),
    "AR(1), 0.9": _ar1(0.9),
    "AR(1), -0.5": _ar1(-0.5),
    "MA(3)": Chain(_moving_average, True, _gaussian(0.75)),
    "sticky finite chain": Chain(_sticky, False),
    "hidden Markov": Chain(_hidden_markov, True, {"mean": 0.0, "variance": 2.0}),
    "GARCH(0.1, 0.85)": Chain(_garch, True, {"mean": 0.0, "variance": 1.0}),
    "M/M/1, load 0.5": _queue(0.5),
    "M/M/1, load 0.8": _queue(0.8),
}


def _faint_chain(n: int, rng: np.random.Generator) -> np.ndarray:
    """Means of 0 and 1.5 that last 50 and 20 steps on average, under unit noise."""
    states = simulate.markov_chain(n, [[0.98, 0.02], [0.05, 0.95]], rng=rng)
    return 1.5 * states + rng.standard_normal(n)


def _behind_a_cycle(is_fixed: bool) -> Chain:
    """AR(1) at 0.99 under a cycle of 24 rows that has four and a half times its variance."""

    def draw(n: int, rng: np.random.Generator) -> np.ndarray:
        angles = np.arange(n) * np.pi / 12 + rng.uniform(0, 2 * np.pi)
        cycle = 3 * np.sin(angles)
        if not is_fixed:
            first, second = 2.1 * simulate.ar1(n, 0.97, columns=2, rng=rng).T
            cycle = first * np.sin(angles) + second * np.cos(angles)
        return simulate.ar1(n, 0.99, rng=rng) + cycle

    return Chain(draw, True, {"mean": 0.0})


def _fractional_noise(hurst: float) -> Chain:
    """By Davies and Harte's embedding in a circle."""

    def draw(n: int, rng: np.random.Generator) -> np.ndarray:
        gamma = np.diff(np.abs(np.arange(-1.0, n + 2)) ** (2 * hurst), 2) / 2
        spectrum = np.fft.rfft(np.append(gamma, gamma[-2:0:-1])).real
        return np.fft.irfft(np.sqrt(spectrum) * np.fft.rfft(rng.standard_normal(2 * n)))[:n]

    return Chain(draw, True, {"mean": 0.0})


HARDER = {
    "faint hidden Markov": Chain(_faint_chain, False),
    "M/M/1, load 0.9": _queue(0.9),
    "slow memory, fixed cycle": _behind_a_cycle(True),
    "slow memory, random cycle": _behind_a_cycle(False),
    "long memory, H = 0.7": _fractional_noise(0.7),
    "long memory, H = 0.8": _fractional_noise(0.8),
}


# Rows and period: 20 years of months, 5 years of them, and 4 years of days.
CALENDARS = ((240, 12), (60, 12), (1460, 365))


def seasonal(anomalies: np.ndarray, period: int) -> np.ndarray:
    """Under a season in the level, of three deviations, and one in the spread."""
    angles = 2 * np.pi * np.arange(len(anomalies)) / period
    return 3 * np.sin(angles) + (1 + 0.5 * np.cos(angles)) * anomalies


def print_line(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_line(*cells)
    print_line(*["---"] * len(cells))


def run_parts(*parts: Callable) -> None:
    """Each part gets a function that gives a cell's generators, one for each sample."""
    known = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(known), help=", ".join(known))
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()

    def samples(label: str, share: float = 1.0) -> Iterator[np.random.Generator]:
        key = [arguments.seed, zlib.crc32(label.encode())]
        return (np.random.default_rng([*key, k]) for k in range(round(share * arguments.samples)))

    for name in arguments.parts:
        known[name](samples)
