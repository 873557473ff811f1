import math

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tuplestat import simulate, ustat

X = simulate.ar1(300, 0.3)
XY = simulate.ar1(300, 0.3, columns=2)


def spoiled(value):
    return [*X[:7], value, *X[8:]]


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ({"rain": spoiled(np.nan)}, "'rain' has a missing value .* row 7"),
        (spoiled(None), "missing value .* row 7"),
        (pd.Series(spoiled(pd.NA), dtype="Float64"), "missing value .* row 7"),
        (pl.Series("rain", spoiled(None)), "'rain' has a missing value .* row 7"),
        (np.ma.masked_equal(spoiled(-99), -99), "missing value .* row 7"),
        (spoiled(np.inf), "inf at row 7"),
        (spoiled(1e200), "Rescale"),
        (spoiled("n/a"), "'n/a' at row 7"),
        (2**60 + np.arange(50), "Subtract an offset"),
        (X + 1j, "complex"),
        (pd.Series(pd.date_range("2020", periods=30)), "datetime"),
        (np.full(50, 2.5), "constant"),
        ([], "empty"),
        (3.0, "must be an array"),
        ("series.csv", "must be an array"),
        ([[1, 2], [3]], "same length"),
        (np.zeros((4, 4, 4, 4)), "must have shape"),
        (XY.T, "time down the rows"),
        (X[:9], "at least 10 blocks"),
        (np.cumsum(X), "drifts.*Difference or detrend"),
        (X + np.linspace(0, 3, 300), "drifts"),
    ],
)
def test_bad_series(x, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ustat.bootstrap(x, "variance")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"blocks": ustat.blocks.fixed(50)}, "Too few blocks: there are 6"),
        ({"blocks": ustat.blocks.atom(0)}, "never visits"),
        ({"blocks": ustat.blocks.atom((0, 1, "a"))}, "not a state"),
        ({"blocks": ustat.blocks.atom(lambda x: x)}, "one boolean"),
        ({"blocks": 20}, "ustat.blocks.fixed"),
        ({"blocks": X > 0}, "ustat.blocks.atom"),
        ({"blocks": [1, 2]}, "each of the 300 rows"),
        ({"blocks": spoiled(np.nan)}, "no label at row 7"),
        ({"chains": [0, 1]}, "each of the 300 rows"),
        ({"weights": "poisson"}, "'efron'"),
        ({"weights": ustat.weights.custom(lambda rng, n: rng.normal(size=n), 1)}, "non-negative"),
        ({"weights": ustat.weights.custom(lambda rng, n: np.ones(n), 1)}, "all equal"),
        ({"weights": ustat.weights.jackknife(0.999)}, "undefined"),
        ({"weights": "bayesian", "resampling": "circular"}, "its own weights"),
        ({"n_resamples": 10**9}, "at most"),
        ({"n_tuples": 1.5}, "whole number"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ustat.bootstrap(X, "variance", **options)


@pytest.mark.parametrize(
    ("x", "kernel", "message"),
    [
        (X, "kendal", "'kendall'"),
        (X, 3, "must be a name"),
        (X, [], "between 1 and"),
        (X, "gini_coefficient", "at least 0"),
        (XY, "hoeffding", "independence_test"),
        (X, lambda a, b: math.exp(a - b), "elementwise"),
        (X, lambda a, b, c: a, "degree"),
        (XY, lambda a, b: np.linalg.norm(a - b), "axis=-1"),
        (XY, lambda a, b: a[0] * b[0], "shape"),
        (X, lambda a, b: a * b - a.mean(), "other tuples"),
        (X, lambda a, b: np.sqrt(a * b), "is nan on"),
        (X, lambda a, b: np.ma.log(a * b), "is nan on"),
        (X, ustat.kernel(lambda *x: sum(x), 6), "n_tuples="),
        (X, ustat.smooth(lambda v: np.log(-v), ["variance"]), "is nan on these data"),
        (X, ustat.kernel("mean", columns="y"), "no column 'y'"),
        (np.c_[X, 2 * X], "kendall", "degenerate"),
        (np.c_[X, 2 * X], "pearson", "degenerate"),
        (np.c_[X, X].round(1), "kendall", "degenerate"),
        (X, lambda a, b: 0.1 + 0 * a, "degenerate"),
        (X - X.mean(), lambda a, b: a * b, "degenerate"),
        (X + 10, "wilcoxon", "degenerate"),
        (X, ustat.cdf("distance", [1, 99]), r"<= 99\)' is degenerate"),
        (X > -1, ustat.quantile("mean", 0.9), "degenerate"),
    ],
)
def test_bad_kernels(x, kernel, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ustat.bootstrap(x, kernel)


def test_drift_can_be_overridden():
    assert ustat.bootstrap(np.cumsum(X), "variance", assume_stationary=True).blocks.count >= 10


def test_a_warm_up_in_every_chain_is_drift():
    draws = simulate.ar1(400, 0.3, columns=8) + 3 * np.exp(-np.arange(400) / 100)[:, None]
    with pytest.raises(ValueError, match="within its chains"):
        ustat.bootstrap(draws.T.ravel(), "mean", chains=np.repeat(range(8), 400))


def test_too_many_blocks_for_a_general_kernel():
    with pytest.raises(ValueError, match="longer blocks"):
        ustat.bootstrap(simulate.ar1(600), ustat.kernel(lambda *x: sum(x), 3), blocks="iid")


def test_short_chains_that_wander_apart_are_not_drift():
    refused = 0
    for seed in range(60):
        draws = simulate.ar1(250, 0.9, columns=4, rng=seed).T.ravel()
        try:
            ustat.bootstrap(draws, "mean", chains=np.arange(1000) // 250, n_resamples=1)
        except ValueError:
            refused += 1
    assert refused <= 2
