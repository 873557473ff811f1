"""A small result of each class that can be saved."""

import numpy as np
import pandas as pd

from tuplestat import mdr, simulate, ustat


def small_study():
    """Built without random draws, so that it is the same under every NumPy."""
    subjects = np.arange(1, 241)
    X = pd.DataFrame({f"s{j}": subjects * subjects * (2 * j + 3) // (j + 7) % 3 for j in range(14)})
    X["s3"] = X["s3"].map({0: "AA", 1: "AG", 2: "GG"}).mask(subjects % 17 == 0)
    return X, (X["s1"] == X["s2"]) ^ (subjects % 5 == 0), subjects % 4


def every_result():
    X, y, folds = small_study()
    found = mdr.search(X, y, order=[1, 2], top=3, folds=folds, consistency=True)
    series = np.column_stack([simulate.ar1(300, 0.3, rng=seed) for seed in range(3)])
    discovery = mdr.discover(X[:160], y[:160], top=3)
    trait = y + np.arange(240) ** 2 % 23 / 10
    return {
        "search": found,
        "discovery": discovery,
        "replication": discovery.replicate(X[160:], y[160:]),
        "trait_search": mdr.search(X, trait, top=3, folds=folds),
        "trait_discovery": mdr.discover(X, trait, top=3),
        "comparison": found.compare(0, 1),
        "joint_test": found.joint_test(),
        "permutation": mdr.permutation_test(X, y, top=3, n_resamples=19, strata=folds % 2),
        "bootstrap": ustat.bootstrap(series[:, 0], ["mean", "variance"], n_resamples=99),
        "sup_test": ustat.bootstrap(series[:, :2], "kendall", n_resamples=99).sup_test(),
        "kendall_matrix": ustat.kendall_matrix(series, n_resamples=99),
        "symmetry_test": ustat.symmetry_test(series[:, 0], n_resamples=99),
        "trend": ustat.trend_test(series[:, 0]),
        "change": ustat.change_test(series[:, 0], n_resamples=99),
        "compare": ustat.compare(series[:, 0], series[:, 1], n_resamples=99),
        "autocorrelation": ustat.autocorrelation(series[:, 0], 3, n_resamples=99),
    }


def long_test(**options):
    """A permutation test with enough blocks and permutations to show any change in their order."""
    subjects = np.arange(1, 301)
    X = np.column_stack([subjects * subjects * (2 * j + 3) // (j + 7) % 3 for j in range(45)])
    y = subjects * subjects // 11 % 2
    options |= {"order": 3, "top": 300, "folds": subjects % 4, "n_resamples": 60}
    return mdr.permutation_test(X, y, **options)


def fitted_classifier():
    X, y, _ = small_study()
    return mdr.MDRClassifier(order=[1, 2], top=3).fit(X, y), X
