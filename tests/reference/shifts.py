"""Trends, changes and two samples, by the literal formulas over all pairs."""

import numpy as np
from scipy import fft, stats


def pairs_within(seasons):
    s, t = np.triu_indices(len(seasons), 1)
    return s[seasons[s] == seasons[t]], t[seasons[s] == seasons[t]]


def score_tau_slope(x, times, seasons):
    kept = ~np.isnan(x)
    x, times, (s, t) = x[kept], times[kept], pairs_within(seasons[kept])
    score, apart = np.sign(x[t] - x[s]).sum(), times[t] > times[s]
    return score, score / len(s), np.median((x[t] - x[s])[apart] / (times[t] - times[s])[apart])


def covariance(n, rho, white):
    lags = np.abs(np.subtract.outer(np.arange(n), np.arange(n)))
    return rho**lags / (1 - rho**2) + white * np.eye(n)


def restricted_fit(values, alternative, models, degrees):
    """Weights and variances of (rho, white, prior), by weighted least squares on the cosines."""
    k = np.arange(1, degrees + 2)
    b, e = (fft.dct(each, norm="ortho")[k] for each in (values, alternative))
    weights, variances = [], []
    for rho, white, prior in models:
        spectrum = 1 / np.abs(1 - rho * np.exp(1j * np.pi * k / len(values))) ** 2 + white
        size = np.sum(e**2 / spectrum)
        variance = np.sum((b - e * np.sum(b * e / spectrum) / size) ** 2 / spectrum) / degrees
        weights.append(
            np.log(prior) - (np.log(spectrum * variance).sum() + np.log(size / variance)) / 2
        )
        variances.append(variance)
    weights = np.exp(weights - np.max(weights))
    return weights / weights.sum(), np.array(variances)


def trend_pvalue(x, models, degrees):
    n = len(x)
    c, u = 2.0 * np.arange(n) - (n - 1), stats.rankdata(x) / n
    weights, variances = restricted_fit(u, c, models, degrees)
    errors = 2 * np.sqrt(
        variances * [c @ covariance(n, rho, white) @ c for rho, white, _ in models]
    )
    score = np.triu(np.sign(x - x[:, None])).sum()
    return 2 * weights @ stats.t.sf(abs(score) / errors, degrees)


def weighted_mean(kernel, weights_x, weights_y):
    return weights_x @ kernel @ weights_y / weights_x.sum() / weights_y.sum()


def discrepancy(kernel, x, y):
    def mean(a, b):
        gram = kernel(a[:, None], b[None])
        return gram[~np.eye(len(a), dtype=bool)].mean() if a is b else gram.mean()

    return mean(x, x) + mean(y, y) - 2 * mean(x, y)
