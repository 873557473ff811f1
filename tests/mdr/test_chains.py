"""Linked SNPs are counted from their neighbours. The lists must be those of scoring every set."""

from functools import cache

import numpy as np
import pytest

from tuplestat import mdr
from tuplestat.mdr._engine import _plan

CASES = {
    "plain": (mdr.search, 1500, 300, {}),
    "missing": (mdr.search, 1500, 300, {}),
    "missing, by fold": (mdr.search, 6000, 40, {"pooled": False, "folds": 3, "consistency": True}),
    "missing, strata": (mdr.search, 4000, 60, {"strata": np.arange(4000) % 3}),
    "five levels": (mdr.search, 4000, 60, {}),
    "triples": (mdr.search, 1500, 30, {"order": 3}),
    "split lists": (mdr.search, 140_000, 20, {}),
    "missing, tests": (mdr.discover, 1500, 300, {"window": None}),
    "bands": (mdr.discover, 4000, 60, {"window": None, "strata": np.arange(4000) % 3}),
}


def run(name):
    call, n, n_factors, options = CASES[name]
    rng = np.random.default_rng(n + n_factors)
    X = np.empty((n, n_factors), np.int8)
    for j in range(n_factors):
        if j % 7 == 0:
            frequency = rng.uniform(0.2, 0.5)
        drawn = rng.binomial(4 if name == "five levels" else 2, frequency, n)
        changed = rng.random(n) < (rng.choice([0, 0.02, 0.1]) if j % 7 else 1)
        X[:, j] = np.where(changed, drawn, X[:, j - 1])
    if name.startswith("missing"):
        X[rng.random(X.shape) < 0.01] = -127
    return call(X, rng.random(n) < 0.5, top=25, **options)


@cache
def unscreened(name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_plan, "_FEWEST_SETS_TO_SCREEN", np.inf)
        return run(name)


@pytest.mark.parametrize("name", CASES)
def test_chains_lose_no_set(name, cpu_path):
    assert run(name).sets == unscreened(name).sets
