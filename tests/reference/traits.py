"""Plain formulas for the scores of a quantitative trait. A missing call is negative."""

from itertools import combinations

import numpy as np

from reference import discovery


def regressors(n, covariates=None, strata=None):
    layers = np.ones((n, 1)) if strata is None else np.eye(strata.max() + 1)[strata]
    return layers if covariates is None else np.column_stack([layers, covariates])


def cells_of(calls):
    return (
        np.ravel_multi_index(calls.T, calls.max(0) + 1) if calls.size else np.zeros(len(calls), int)
    )


def set_scores(X, r, members, folds, strata=None):
    """By ranking, on the scale of ``SearchResult.score``; and the two errors."""
    n, layers = len(r), np.zeros(len(r), int) if strata is None else strata
    epsilon = 0.25 * np.sqrt(np.mean(r**2) * np.log(np.log(n)) / n)
    complete = (X[:, members] >= 0).all(1)
    kept = complete & (np.bincount(layers, complete)[layers] > 1)
    calls, r, folds, layers = X[kept][:, members], r[kept], folds[kept], layers[kept]
    r = r - (np.bincount(layers, r) / np.maximum(np.bincount(layers), 1))[layers]
    cells, validated = cells_of(calls), 0.0
    for fold in np.unique(folds):
        test = folds == fold
        high = np.bincount(cells[~test], r[~test] - epsilon, cells.max() + 1) > 0
        validated += r[test & high[cells]].sum() / r[r > 0].sum()
    fit = discovery.fit_score(r, cells)
    subsets = combinations(range(len(members)), len(members) - 1)
    gain = fit - max(discovery.fit_score(r, cells_of(calls[:, list(s)])) for s in subsets)
    scale = 2 * np.sqrt(len(r) / n)
    scores = {"cv": scale * validated, "fit": scale * fit, "gain": scale * gain}
    return scores | {"error": 2 - 2 * validated, "fit_error": 2 - 2 * fit}


def shuffled(null, strata, rng):
    """As `discovery.flipped`, with the residuals exchanged within strata."""
    r = null.residuals / np.sqrt(1 - (null.basis**2).sum(1))
    order, drawn = rng.permutation(len(r)), np.empty(len(r))
    layers = np.zeros(len(r)) if strata is None else strata
    for layer in set(layers):
        drawn[layers == layer] = r[order[layers[order] == layer]]
    return null.unexplained(drawn[:, None])[:, 0]


def ranking_scores(X, y, Z, members):
    """What `discover` ranks by: sums of squares of the residuals' normal scores."""
    null = discovery.null_model(y, Z, False)
    r = null.unexplained(discovery.normal_scores(null.residuals)[:, None])[:, 0]
    variance = r @ r / (len(y) - null.basis.shape[1])
    calls = X[:, members]
    complete, shape = (calls >= 0).all(1), tuple(calls.max(0) + 1)
    cells = np.ravel_multi_index(calls[complete].T, shape)
    totals, sums = (
        np.bincount(cells, x[complete], np.prod(shape)).reshape(shape) for x in (np.ones(len(y)), r)
    )
    scores = discovery.rank_scores(totals, sums, variance=variance)
    return scores | {"evidence": min(scores["conditional"], scores["interaction"] + 4)}
