"""P-values as logarithms, which do not underflow, and their family-wise adjustment."""

import math

import numpy as np
from numpy.typing import ArrayLike

from tuplestat.mdr._significance._sample import Floats


def _log_erfc_of_root(h: float) -> float:
    if h < 600:
        return math.log(math.erfc(math.sqrt(h)))
    return -h - math.log(math.pi * h) / 2 + math.log1p((0.75 / h - 0.5) / h)


def log_chi2_tail(statistic: ArrayLike, df: ArrayLike) -> Floats:
    """For whole degrees of freedom, where the tail is a finite sum. With none, p is 1."""
    x, degrees = np.broadcast_arrays(np.asarray(statistic, float), np.asarray(df))
    result = np.where(np.isnan(x), np.nan, 0.0)
    is_open = (x > 0) & (degrees > 0)
    for count in set(degrees[is_open].tolist()):
        chosen = is_open & (degrees == count)
        h, powers = x[chosen] / 2, np.arange(count % 2 / 2, count / 2)
        terms = np.outer(powers, np.log(h)) - h
        terms -= np.array([math.lgamma(power + 1) for power in powers])[:, None]
        if count % 2:
            terms = np.vstack([terms, [_log_erfc_of_root(value) for value in h.tolist()]])
        top = terms.max(axis=0)
        result[chosen] = np.minimum(top + np.log(np.exp(terms - top).sum(axis=0)), 0)
    return result


def holm(log_pvalues: ArrayLike, n_searched: float) -> Floats:
    """Family-wise p-values of any sets picked from a search. The others count as p = 1, so the
    adjustment holds however these were picked. NaN stays NaN."""
    logs = np.asarray(log_pvalues, float)
    if n_searched < len(logs):
        raise ValueError(f"{len(logs):,} sets cannot come from a search of {n_searched:,}.")
    order = np.argsort(logs, kind="stable")
    steps = logs[order] + np.log(float(n_searched) - np.arange(len(logs)))
    adjusted = np.empty(len(logs))
    adjusted[order] = np.exp(np.minimum(np.maximum.accumulate(steps), 0))
    return adjusted
