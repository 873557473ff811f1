"""p-values that are adjusted for their number."""

import numpy as np

from tuplestat.ustat._data._types import Floats


def holm_adjusted(pvalues: Floats) -> Floats:
    order, adjusted = np.argsort(pvalues), np.empty(len(pvalues))
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(pvalues), 0, -1))
    return np.minimum(adjusted, 1.0)


def false_discovery_adjusted(pvalues: Floats) -> Floats:
    """By Benjamini and Hochberg's method."""
    order, adjusted = np.argsort(pvalues)[::-1], np.empty(len(pvalues))
    adjusted[order] = np.minimum.accumulate(pvalues[order] / np.arange(len(pvalues), 0, -1))
    return adjusted * len(pvalues)
