"""The one estimate of memory, kappa: the mean lag of a series' autocorrelations.

The sum over lags stops where the autocorrelations first turn negative, so a cycle or noise would
hide what is slower. It is therefore taken again on sums of 2, 4, 8 ... rows, and the longest is
kept. A scale counts only if its neighbouring sums are clearly correlated, so that independent rows
seldom pay for a memory that they lack.
"""

from __future__ import annotations

import numpy as np

from tuplestat.ustat._data._scales import longest_mean_lag
from tuplestat.ustat._data._types import Floats

_MOST_IN_DOUBLE = 2**15  # longer series lose nothing that matters in single precision
LONGEST_WHOLE = 2**20  # rows that are transformed at once
_SEGMENT, _NEAR_LAGS, _POOLED = 2**16, 2**12, 2**6


def standardised(values: Floats) -> Floats:
    """Centred, and on a scale at which powers cannot overflow."""
    centred = values - values.mean()
    centred /= max(centred.max(), -centred.min()) or 1.0
    return centred


def periodogram(z: Floats) -> Floats:
    """The squared Fourier transform of ``z``, padded with zeros to twice its length or more."""
    step = 1 << max(1, len(z).bit_length() - 2)
    size = step * next(k for k in (1, 2, 3, 4, 5, 6, 8) if k * step >= 2 * len(z))
    spectrum = np.fft.rfft(z if len(z) <= _MOST_IN_DOUBLE else z.astype(np.float32), size)
    return spectrum.real**2 + spectrum.imag**2


def autocovariances(z: Floats) -> Floats:
    """The sums of z[t] z[t + lag] for every lag. Nothing is centred or divided."""
    return np.fft.irfft(periodogram(z))[: len(z)]


def lagged_sums(z: Floats) -> Floats:
    """`autocovariances`, or for a very long series an estimate that takes little space.

    Near lags then come from segments, and far ones from sums of neighbouring rows.
    """
    if len(z) <= LONGEST_WHOLE:
        return autocovariances(z)
    pooled = autocovariances(np.add.reduceat(z, np.arange(0, len(z), _POOLED))) / _POOLED
    sums = np.repeat(pooled, _POOLED)[_POOLED // 2 :][: len(z)]
    sums = np.pad(sums, (0, len(z) - len(sums)))
    power = np.zeros(_SEGMENT + 1)
    for first in range(0, len(z), _SEGMENT):
        spectrum = np.fft.rfft(z[first : first + _SEGMENT], 2 * _SEGMENT)
        power += spectrum.real**2 + spectrum.imag**2
    sums[:_NEAR_LAGS] = np.fft.irfft(power)[:_NEAR_LAGS] / (1 - np.arange(_NEAR_LAGS) / _SEGMENT)
    return sums


def memory(gamma: Floats, dimension: float = 1.0) -> float:
    """kappa, from the autocovariances at every lag.

    They may be pooled over ``dimension`` independent series: tr(G)^2 / sum(G^2) for a Gram matrix.
    """
    return longest_mean_lag(gamma, dimension)


def memory_of(values: Floats) -> float:
    """kappa of a series, in its own steps."""
    return memory(lagged_sums(standardised(values)))
