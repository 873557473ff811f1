"""The statistics and kernels of the hypothesis tests, written as their definitions."""

from itertools import permutations

import numpy as np
from scipy.stats import kendalltau, norm, rankdata, zscore

from reference.ustat_formulas import memory


def hoeffding(x, y):
    def psi(values, anchor, first, second):
        return 1.0 * (values[first] <= values[anchor]) - (values[second] <= values[anchor])

    a, b, c, d, e = np.array(list(permutations(range(len(x)), 5))).T
    return np.mean(psi(x, a, b, c) * psi(x, a, d, e) * psi(y, a, b, c) * psi(y, a, d, e)) / 4


def distance_covariance(x, y):
    a, b, c, d = np.array(list(permutations(range(len(x)), 4))).T

    def contrast(v):
        return abs(v[a] - v[b]) + abs(v[c] - v[d]) - abs(v[a] - v[c]) - abs(v[b] - v[d])

    return np.mean(contrast(x) * contrast(y)) / 4


def double_centred(matrix):
    return matrix - matrix.mean(axis=0) - matrix.mean(axis=1, keepdims=True) + matrix.mean()


def hoeffding_gram(x, y):
    """Ten times the second projection of Hoeffding's kernel, on midranks."""
    u, v = rankdata(x) / len(x), rankdata(y) / len(y)
    return double_centred(np.minimum.outer(u, u)) * double_centred(np.minimum.outer(v, v))


def distance_gram(x, y):
    return double_centred(abs(x[:, None] - x)) * double_centred(abs(y[:, None] - y))


def symmetry_gram(z, projected):
    """K(z_s - z_t) - K(z_s + z_t) for the normal density K, less the effect of the mean."""
    minus, plus = z[:, None] - z, z[:, None] + z
    k_minus, k_plus = np.exp(-(minus**2) / 2), np.exp(-(plus**2) / 2)
    gram = k_minus - k_plus
    if projected:
        slope = (plus * k_plus - minus * k_minus).mean(axis=0)
        curvature = ((1 - minus**2) * k_minus + (1 - plus**2) * k_plus).mean()
        gram += curvature * np.outer(z, z) - np.outer(z, slope) - np.outer(slope, z)
    return gram / np.sqrt(2 * np.pi)


def between_blocks(gram, labels):
    member = 1.0 * (labels[:, None] == np.arange(labels.max() + 1))
    return member.T @ (gram * (labels[:, None] != labels)) @ member


def between_block_mean(gram, labels):
    return gram[labels[:, None] != labels].mean()


def kendall_pvalue(x, y):
    """scipy's score, over the root of the factors for shared spread and shared memory."""
    n, (u, v) = len(x), (zscore(rankdata(column)) for column in (x, y))
    near, inflation = 2 + 4 * max(memory(u), memory(v)), 1.0
    for lag in range(1, n // 5 + 1):
        r, s = (z[lag:] @ z[:-lag] / n for z in (u, v))
        inflation += 2 * r * s * (lag <= near or min(abs(r), abs(s)) > 2.5 / np.sqrt(n))
    score = norm.isf(kendalltau(x, y, method="asymptotic").pvalue / 2)
    return 2 * norm.sf(score / np.sqrt(max(1, np.var(u * v)) * max(1, inflation)))
