"""The automatic blocks: cycles or single rows, merged until little memory is left between them.

With blocks of b units the variance is too small by a share of about kappa / b, where kappa is the
mean lag of the autocorrelations. With L blocks, studentising costs a share of about 1 / L. The rule
balances the two, so b grows as sqrt(units * kappa), and the share that remains is added back.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from tuplestat._core._threads import map_tasks
from tuplestat.ustat._blocks import Blocks
from tuplestat.ustat._blocks._rules import FEWEST_BLOCKS, cycles, format_state
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats, Indices, Mask

MOST_AUTO_BLOCKS = 200
_FEWEST_VISITS = 30
_FACTOR = 1.0
_MOST_LEFTOVER = 0.3  # beyond this, kappa / b is no guide to the bias


def standardised(influence: Floats) -> Floats:
    """Centred, and on a scale at which squares cannot overflow."""
    centred = influence - influence.mean()
    centred /= max(centred.max(), -centred.min()) or 1.0
    return centred


def autocovariances(z: Floats | Indices) -> Floats:
    """The sums of z[t] z[t + lag] for every lag. Nothing is centred or divided."""
    size = 1 << (2 * len(z) - 1).bit_length()
    spectrum = np.fft.rfft(z, size)
    return np.fft.irfft(spectrum.real**2 + spectrum.imag**2, size)[: len(z)]


def memory(gamma: Floats) -> float:
    """kappa = sum |k| rho_k / sum rho_k, cut at the first non-positive pair of lags.

    ``gamma`` has an autocovariance for every lag; the first half of them is used.
    """
    if len(gamma) < 2 or gamma[0] <= 0:
        return 0.0
    pairs = gamma[2 : 2 * (len(gamma) // 4)].reshape(-1, 2).sum(axis=1)
    kept_pairs = int(np.argmax(np.append(pairs, 0.0) <= 0))
    rho = gamma[1 : 2 * kept_pairs + 2] / gamma[0]
    moment = 2 * np.arange(1, len(rho) + 1) @ rho
    return max(0.0, float(moment / max(1 + 2 * rho.sum(), 0.01)))


def merge_units(
    base: Indices,
    series: Series,
    kappa: float,
    *,
    factor: float,
    fewest: int,
    most: int = MOST_AUTO_BLOCKS,
) -> Indices:
    """Merges the consecutive units that ``base`` labels into blocks, within each chain."""
    units = int(base[-1]) + 1
    wanted = units / max(1.0, factor * math.sqrt(units * kappa))
    count = int(min(units, most, max(fewest, wanted)))
    first = base[series.chain_starts]
    sizes = np.diff(first, append=units)
    # Each chain has one block, and a share of the others in proportion to its further units.
    spare = np.cumsum(sizes - 1) * max(count - len(sizes), 0) // max(units - len(sizes), 1)
    shares = 1 + np.diff(spare, prepend=0)
    age = np.arange(units) - np.repeat(first, sizes)
    merged = age * np.repeat(shares, sizes) // np.repeat(sizes, sizes)
    return (merged + np.repeat(np.cumsum(shares) - shares, sizes))[base]


def _most_frequent_row(series: Series) -> Mask | None:
    """Its visits, if there are enough of them."""
    columns = range(len(series.names))
    if any(series.ranking(j).n_groups > series.n - _FEWEST_VISITS + 1 for j in columns):
        return None
    ranking = series.ranking(0)
    for column in columns[1:]:
        ranking = ranking.refined_by(series.ranking(column))
    group = ranking.sizes.argmax()
    visits = np.zeros(series.n, dtype=bool)
    visits[ranking.order[ranking.starts[group] : ranking.starts[group + 1]]] = True
    return visits if visits.sum() >= _FEWEST_VISITS else None


def auto_blocks(
    series: Series, influences: Iterable[Floats], most: int = MOST_AUTO_BLOCKS, workers: int = 1
) -> Blocks:
    """Blocks long enough for the influence series with the longest memory."""
    candidates = [(np.arange(series.n), "runs of rows")]
    visits = _most_frequent_row(series)
    if visits is not None:
        state = format_state(series.columns[:, visits.argmax()])
        what = f"cycles between {visits.sum():,} visits to the most frequent value, {state}"
        candidates.insert(0, (cycles(visits, series), what))

    def memories(influence: Floats) -> list[float]:
        centred = standardised(influence)
        return [memory(autocovariances(np.bincount(base, centred))) for base, _ in candidates]

    kappas = np.max([*map_tasks(memories, influences, workers)], axis=0)
    *by_cycles, by_rows = (
        _merged(base, what, float(kappa), series, most)
        for (base, what), kappa in zip(candidates, kappas, strict=True)
    )
    # A sampler that sticks once at one value gives many tiny cycles and a few huge ones.
    for blocks in by_cycles:
        shares = blocks.lengths / series.n
        if shares.max() <= 0.5 and 1 / (shares @ shares) >= by_rows.count / 2:
            return blocks
    return by_rows


def _merged(base: Indices, what: str, kappa: float, series: Series, most: int) -> Blocks:
    labels = merge_units(base, series, kappa, factor=_FACTOR, fewest=FEWEST_BLOCKS, most=most)
    cuts = int(labels[-1]) + 1 - len(series.chain_starts)
    leftover = min(kappa * cuts / (int(base[-1]) + 1), _MOST_LEFTOVER)
    return Blocks(labels, "auto", f"{what}, merged for a memory of {kappa:.2g}", leftover)
