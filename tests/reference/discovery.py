"""Plain formulas for rankings by likelihood ratio, tests of listed sets, and clumping.

Tables have one axis a factor. ``expected`` sums the null model's risks by cell. ``cells`` gives
each subject's flat cell index, and ``Z`` the covariates with a column of ones. Pass complete
subjects only.
"""

import math
from functools import reduce
from itertools import combinations, permutations
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr
from scipy.stats import binom


def surprise(x, df):
    """-log of the chi-squared upper tail, without underflow."""
    if df < 1 or x <= 0:
        return 0.0
    h = x / 2
    terms = [k * math.log(h) - math.lgamma(k + 1) for k in np.arange(df % 2 / 2, df / 2)]
    if df % 2:
        terms.append(
            h + math.log(math.erfc(h**0.5)) if h < 600 else -math.log(math.pi * (h + 1)) / 2
        )
    return max(h - float(np.logaddexp.reduce(terms)), 0.0)


def _expit(eta):
    return 1 / (1 + np.exp(-np.clip(eta, -35, 35)))


def _logit(cases, totals):
    return np.log((cases + 1e-9) / (totals - cases + 1e-9))


def _basis(columns):
    u, s, _ = np.linalg.svd(columns, full_matrices=False)
    return u[:, s > 1e-9 * s[0]]


def lower_order(shape):
    """One row a cell; the columns span every effect of all the factors but one."""
    parts = (
        [np.ones((n, 1)) if i == out else np.eye(n) for i, n in enumerate(shape)]
        for out in range(len(shape))
    )
    return np.hstack([reduce(np.kron, part) for part in parts])


def deviance(cases, totals, risk):
    sides = ((cases, totals * risk), (totals - cases, totals * (1 - risk)))
    return float(sum(2 * (x[x > 0] * np.log(x[x > 0] / m[x > 0])).sum() for x, m in sides))


def fit_logistic(cases, totals, design, offset=0.0):
    """Fitted risks, by Newton's method with halved steps. They may tend to 0 or 1."""
    design, eta = _basis(design), np.zeros(len(cases)) + offset
    for _ in range(200):
        p = _expit(eta)
        hessian = design.T * (totals * p * (1 - p)) @ design
        step = design @ np.linalg.lstsq(hessian, design.T @ (cases - totals * p), rcond=1e-14)[0]
        before = deviance(cases, totals, p)
        while deviance(cases, totals, _expit(eta + step)) > before + 1e-12:
            step /= 2
        eta = eta + step
        if before - deviance(cases, totals, _expit(eta)) < 1e-11:
            break
    return _expit(eta)


def rank_scores(totals, sums, expected=None, variance=None):
    """The three rankings. ``sums`` are cases, or with ``variance`` a real response's residuals."""

    def joint(out=()):
        n, s = np.sum(totals, out), np.sum(sums, out)
        if variance is not None:
            return ((s**2 / np.maximum(n, 1)).sum() - s.sum() ** 2 / n.sum()) / variance, (
                n > 0
            ).sum()
        return deviance(s, n, _expit(_logit(np.sum(expected, out), n))), (n > 0).sum()

    g, k = joint()
    seen = totals.ravel() > 0
    n, s, design = totals.ravel()[seen], sums.ravel()[seen], lower_order(totals.shape)[seen]
    if variance is None:
        left = deviance(s, n, fit_logistic(s, n, design, _logit(expected.ravel()[seen], n)))
    else:
        z = s / np.sqrt(n * variance)
        left = z @ z - ((z @ _basis(np.sqrt(n)[:, None] * design)) ** 2).sum()
    return {
        "joint": surprise(g, k - 1),
        "conditional": min(surprise(g - h, k - m) for h, m in map(joint, range(totals.ndim))),
        "interaction": surprise(left, k - _basis(design).shape[1]),
    }


def deviance_bound(cases, totals, risk):
    """At least ``deviance``, with no logarithm."""
    m, v, d = (x[totals > 0] for x in (totals * risk, totals * (1 - risk), cases - totals * risk))
    return float((d**2 * (1 / m + 1 / v + abs(d) / np.where(d < 0, m, v) ** 2)).sum())


def marginal_risk(cases, totals, expected):
    """A pair's main effects from its margins. Their deviance bounds the interaction's."""
    row, column = (
        _logit(cases.sum(i), totals.sum(i)) - _logit(expected.sum(i), totals.sum(i)) for i in (1, 0)
    )
    return _expit(_logit(expected, totals) + row[:, None] + column)


def mean_deviance(n, risk):
    """The expected deviance of a binomial count."""
    k = np.arange(n + 1)
    terms = rel_entr(k, n * risk) + rel_entr(n - k, n * (1 - risk))
    return 2 * binom.pmf(k, n, risk) @ terms


def williams(totals, risk, design, df, n_cells):
    """What G is divided by, for non-empty cells and the null's fitted risks."""
    leverage = (_basis(np.sqrt(totals * risk * (1 - risk))[:, None] * design) ** 2).sum(1)
    excess = np.minimum((1 / risk + 1 / (1 - risk) - 1) / (6 * totals), 0.2)
    if n_cells > 9:
        for c in np.flatnonzero(totals * risk * (1 - risk) < 8):
            excess[c] = max(excess[c], mean_deviance(totals[c], risk[c]) - 1)
    return 1 + (1 - leverage) @ excess / df


def set_test(y, Z, cells, design, binary):
    """(statistic, df, p) of a listed set against ``design``, which has one row a cell.

    That is ``lower_order(shape)`` for the interaction, and a column of ones for the joint test. The
    conditional p-value is the largest over the designs of the subsets with one factor fewer.
    """
    seen, index, n = np.unique(cells, return_inverse=True, return_counts=True)
    members, n_cells, design = np.eye(len(seen))[index], len(design), design[seen]
    reduced, full = _basis(np.hstack([Z, members @ design])), _basis(np.hstack([Z, members]))
    df, ones = full.shape[1] - reduced.shape[1], np.ones(len(y))
    if df == 0:
        return 0.0, 0, 1.0
    if binary:  # with no covariates, this needs the count table alone
        small, large = fit_logistic(y, ones, reduced), fit_logistic(y, ones, full)
        factor = williams(n, small @ members / n, design, df, n_cells)
        if full.shape[1] > len(seen):
            factor *= len(y) / (len(y) - full.shape[1])
        statistic = (deviance(y, ones, small) - deviance(y, ones, large)) / factor
    else:  # the sandwich score test U' (sum u u')^-1 U, from the null's residuals
        null = null_model(y, reduced, False)
        terms = null.residuals[:, None] * _basis(null.unexplained(members))
        statistic = float((_basis(terms).sum(0) ** 2).sum())
    return statistic, df, math.exp(-surprise(statistic, df))


def small_cell_log_pvalue(y, Z, X, cells, design, stratum_sizes):
    """A real response's test, with Student's t for each cell. ``X`` has the set's levels, and
    ``stratum_sizes`` the size of each subject's stratum, whose indicators are among ``Z``."""
    seen, index, n = np.unique(cells, return_inverse=True, return_counts=True)
    members, first = np.eye(len(seen))[index], null_model(y, Z, False)
    null = null_model(y, np.hstack([Z, members @ design[seen]]), False)
    df = _basis(np.hstack([Z, members])).shape[1] - null.basis.shape[1]
    if df == 0:
        return 0.0
    kept = (len(y) - first.basis.shape[1]) / (len(y) - (1 / stratum_sizes).sum())
    r = null.residuals / np.sqrt(kept * np.maximum(1 - 1 / stratum_sizes, 1e-9))
    d, total = r @ members / n, np.mean(first.residuals**2)
    within = (r - d[index]) ** 2 @ members
    pooled = (within.sum() + total) / ((n - 1).sum() + 1)
    slope = np.clip(2 / 3 * np.mean(first.residuals**3) / total**1.5, -1, 1)
    variances = np.empty(len(y))
    for c in range(len(seen)):
        own, expected = index == c, pooled
        for column in X.T:
            margin = np.unique(index[column == column[own][0]])
            expected *= max((within[margin].sum() / pooled + 2) / ((n[margin] - 1).sum() + 2), 1)
        raised = min(within[c] - (n[c] - 1) * slope * expected**0.5 * d[c], (n[c] - 1) * expected)
        between = max(n[c] * d[c] ** 2, 1e-50)
        z2 = (n[c] - 0.5) * np.log1p(between / (max(within[c], raised) + 2 * expected))
        pattern = r[own] ** 2 + expected / n[c]
        variances[own] = between / z2 * pattern / pattern.mean()
    contrasts = _basis(null.unexplained(members))
    score = null.residuals @ contrasts
    return -surprise(score @ np.linalg.solve(contrasts.T * variances @ contrasts, score), df)


def grouped_log_pvalue(y, Z, cells, design, groups, binary):
    """The cluster sandwich, on contrasts weighted for a correlation within groups. No strata."""
    members, together = np.eye(len(design))[cells], groups[:, None] == groups
    null = null_model(y, np.hstack([Z, members @ design]), binary)
    r, w, n = null.residuals, null.weights, together.sum(1)
    products = (np.outer(r, r) * together - np.diag(r**2)) / n
    rho = np.clip(products.sum() / (1 - 1 / n).sum() / np.mean(r**2), 0, 0.9)
    x = _basis(null.unexplained(members))
    x = x - (n * rho / (1 + (n - 1) * rho) / (together @ w))[:, None] * (together * w @ x)
    x = null.unexplained(x * np.sqrt(np.minimum(max(len(y) / 100, 1) / n, 1))[:, None])
    leverage = (len(y) - n) / (len(y) * (len(y) - 1))
    kept = (1 - leverage) * (len(y) - Z.shape[1]) / (len(y) - 1)
    terms = x * (r / np.sqrt(kept))[:, None]
    return -surprise(r @ x @ np.linalg.solve(terms.T @ together @ terms, r @ x), x.shape[1])


def holm(pvalues, n_searched):
    """Family-wise p-values of any sets picked from a search; the others count as p = 1."""
    order = np.argsort(pvalues)
    steps = np.asarray(pvalues)[order] * (n_searched - np.arange(len(order)))
    return np.minimum(np.maximum.accumulate(steps), 1)[np.argsort(order)]


class Null(NamedTuple):
    residuals: np.ndarray
    weights: np.ndarray  # p (1 - p), or 1 for a real response
    basis: np.ndarray  # of sqrt(weights) Z

    def unexplained(self, columns):
        """What weighted regression on the covariates leaves of each column."""
        root = np.sqrt(self.weights)[:, None]
        return columns - self.basis @ (self.basis.T @ (root * columns)) / root


def null_model(y, Z, binary):
    if not binary:
        basis = _basis(Z)
        return Null(y - basis @ (basis.T @ y), np.ones(len(y)), basis)
    p = fit_logistic(y, np.ones(len(y)), Z)
    return Null(y - p, p * (1 - p), _basis(np.sqrt(p * (1 - p))[:, None] * Z))


def normal_scores(r):
    """Ties share a score. Regress the result on the covariates again."""
    _, index, counts = np.unique(r, return_inverse=True, return_counts=True)
    return np.array([NormalDist().inv_cdf(u) for u in (np.cumsum(counts) - counts / 2) / len(r)])[
        index
    ]


def fit_score(r, cells):
    """J. The error is 2 - 2 J, and the weighted balanced accuracy (1 + J) / 2."""
    return np.maximum(np.bincount(cells, r), 0).sum() / np.maximum(r, 0).sum()


def cv_score(r, cells, folds):
    """Never above ``fit_score``, for any folds and any eps >= 0."""
    eps, total = 0.25 * np.sqrt((r**2).mean() * np.log(np.log(len(r))) / len(r)), 0.0
    for fold in np.unique(folds):
        test = folds == fold
        high = np.bincount(cells[~test], r[~test] - eps, cells.max() + 1) > 0
        total += r[test & high[cells]].sum()
    return total / np.maximum(r, 0).sum()


def score_interval(null, cells, level=0.95, n_searched=1):
    """For the best rule's J in the population."""
    r, total = null.residuals, np.maximum(null.residuals, 0).sum()
    index = np.unique(cells, return_inverse=True)[1]
    d = np.bincount(index, r) / total
    s2 = (r**2 @ null.unexplained(np.eye(len(d))[index]) ** 2 + (r**2).mean()) / total**2
    doubt, j = np.exp(-(d**2) / (2 * s2)), np.maximum(d, 0).sum()
    optimism, tie = (np.sqrt(s2) * doubt).sum() / np.sqrt(np.pi), (s2 * doubt).max()
    lever = null.unexplained((d[index, None] > 0) - j * (r[:, None] > 0))[:, 0] / total
    pooled = null.weights * (r @ r) / null.weights.sum()  # the influence values are r * lever
    variance = max(r**2 @ lever**2, pooled @ lever**2) * len(r) / (len(r) - null.basis.shape[1])
    z, far = (-NormalDist().inv_cdf((1 - level) / (2 * m)) for m in (1, 4 * n_searched - 3))
    return max(j - optimism - far * variance**0.5, 0.0), min(
        j + z * (variance + tie / 2) ** 0.5, 1.0
    )


def flipped(null, rng):
    """One replicate of the residuals for the max-statistic test. Score it on its own scale."""
    r, w = null.residuals, null.weights
    drawn = rng.choice([-1, 1], len(r)) * r / np.sqrt(np.maximum(1 - (null.basis**2).sum(1), 1e-12))
    return w * null.unexplained((drawn / w)[:, None])[:, 0]


def quantise(r):
    """(step, q, slack, radius), with r near step * q. A sum of the cells' positive parts is at most
    ``slack`` too low, and the root of any of the three sums of squares at most ``radius``."""
    step = 2 * r.std() / np.sqrt(len(r))
    e = r - step * np.rint(r / step)
    return step, np.rint(r / step), np.maximum(e, 0).sum(), np.sqrt(e @ e)


def clump(ranked, linked, top):
    """Leaders and their members, from sets of one order, best first. ``linked(i, i)`` is true."""
    clumps = {}
    for s in ranked:
        leader = next(
            (c for c in clumps if any(all(map(linked, c, t)) for t in permutations(s))), None
        )
        if leader is not None:
            clumps[leader].append(s)
        elif len(clumps) < top:
            clumps[s] = []
        else:
            break
    return clumps


def is_local(s, chromosome, position, window=1_000_000):
    return any(
        chromosome[i] == chromosome[j] and abs(position[i] - position[j]) <= window
        for i, j in combinations(s, 2)
    )
