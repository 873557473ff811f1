"""U-statistics and their block bootstrap, by visiting every tuple."""

from itertools import permutations

import numpy as np

sign = np.sign

# name: (degree, columns, kernel)
KERNELS = {
    "mean": (1, 1, lambda a: a),
    "variance": (2, 1, lambda a, b: (a - b) ** 2 / 2),
    "gini_mean_difference": (2, 1, lambda a, b: abs(a - b)),
    "wilcoxon": (2, 1, lambda a, b: (1 + sign(a + b)) / 2),
    "covariance": (2, 2, lambda a, b: (a - b).prod(axis=-1) / 2),
    "kendall_a": (2, 2, lambda a, b: sign(a - b).prod(axis=-1)),
    "concordance": (2, 2, lambda a, b: (a - b).prod(axis=-1) > 0),
    "spearman_u": (3, 2, lambda a, b, c: 3 * sign(a - b)[..., 0] * sign(a - c)[..., 1]),
}


def ordered_tuples(x, function, degree):
    tuples = np.array(list(permutations(range(len(x)), degree)))
    return tuples, np.asarray(function(*(x[rows] for rows in tuples.T)), dtype=float)


def statistic(x, function, degree):
    return ordered_tuples(x, function, degree)[1].mean()


def ratio(x, function, degree, labels, weights):
    """The weighted mean over tuples in distinct blocks, and its derivative by each weight.

    ``weights`` has a column for each replicate.
    """
    tuples, values = ordered_tuples(x, function, degree)
    blocks = labels[tuples]
    distinct = (np.diff(np.sort(blocks, axis=1), axis=1) > 0).all(axis=1)
    blocks, values = blocks[distinct], values[distinct, None]
    products = weights[blocks].prod(axis=1)
    total = products.sum(axis=0)
    theta = (products * values).sum(axis=0) / total
    influence = np.zeros_like(weights)
    for member in range(degree):
        others = weights[np.delete(blocks, member, axis=1)].prod(axis=1)
        np.add.at(influence, blocks[:, member], others * (values - theta) / total)
    return theta, influence


def studentised_interval(gram, labels, weights, level=0.95):
    """The equal-tailed interval for a kernel of degree 2, given as a matrix. c = 1."""
    member = np.eye(labels.max() + 1)[labels]
    omega, lengths = member.T @ gram @ member, member.sum(axis=0)
    np.fill_diagonal(omega, 0)

    def ratio_and_error(xi):
        sums, pairs = xi @ omega, lengths * ((xi @ lengths)[:, None] - xi * lengths)
        total = (xi * pairs).sum(axis=1)
        theta = (xi * sums).sum(axis=1) / total
        psi = 2 * (sums - theta[:, None] * pairs) / total[:, None]
        return theta, np.sqrt((xi * psi**2).sum(axis=1))

    (theta,), (error,) = ratio_and_error(np.ones((1, len(lengths))))
    thetas, errors = ratio_and_error(weights)
    pivots = np.sort((thetas - theta) / errors)
    rank = int((len(weights) + 1) * (1 - level) / 2 + 1e-9)
    return theta - pivots[-rank] * error, theta - pivots[rank - 1] * error


def _lagged_products(z, scale):
    """Between the sums of ``scale`` rows that start at every row, and those a multiple later."""
    sums = np.convolve(z, np.ones(scale))
    return [sums[k:] @ sums[: len(sums) - k] for k in range(0, len(z), scale)]


def _mean_lag(gamma):
    """Of the autocorrelations, up to the first pair of lags that is not positive."""
    last = 1
    while last + 2 < 2 * (len(gamma) // 4) and gamma[last + 1] + gamma[last + 2] > 0:
        last += 2
    rho = np.array(gamma[1 : last + 1]) / gamma[0]
    return max(0.0, 2 * np.arange(1, last + 1) @ rho / max(1 + 2 * rho.sum(), 0.01))


def memory(z):
    n, z = len(z), z - z.mean()
    scales = [m for m in 2 ** np.arange(30) if m == 1 or n >= 16 * m]
    gammas = {m: _lagged_products(z, m) for m in scales}
    scores = {
        m: (g[1] / g[0] + m / n) * np.sqrt(3 * m * n / (2 * m * m + 1)) for m, g in gammas.items()
    }
    faint = np.clip((max(scores.values()) - 1) / 1.5, 0, 1) * _mean_lag(gammas[1])
    return max([faint, *(m * _mean_lag(gammas[m]) for m in scales if scores[m] > 2.5)])
