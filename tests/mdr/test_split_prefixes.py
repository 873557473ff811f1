"""Prefixes with one parent are counted from it. The lists must be those of scoring every set."""

import numpy as np
import pytest

from tuplestat import mdr
from tuplestat.mdr._engine import _plan

OPTIONS = [
    {},
    {"rank_by": "fit"},
    {"rank_by": "fit", "include": 3},
    {"rank_by": "fit", "penalty": (1, 2)},
    {"rank_by": "fit", "strata": np.arange(300) % 3},
]


def study(seed):
    """Rare levels leave cells empty, and factors with missing calls interrupt the runs."""
    rng = np.random.default_rng(seed)
    X = rng.binomial(rng.integers(1, 4, 20), rng.uniform(0.03, 0.5, 20), (300, 20)).astype(np.int8)
    if seed % 2:
        X[:, ::5][rng.random((300, 4)) < 0.05] = -127
    return X, rng.random(300) < 0.4


@pytest.mark.parametrize("seed", range(2 * len(OPTIONS)))
@pytest.mark.parametrize(("order", "suffix_order"), [(3, 1), (4, 1), (4, 2)])
def test_no_set_is_lost(seed, order, suffix_order, cpu_path, monkeypatch):
    options = {"order": order, "top": 20, **OPTIONS[seed // 2]}
    monkeypatch.setattr(_plan, "_suffix_order", lambda *_: suffix_order)
    found = mdr.search(*study(seed), **options)
    shards = [mdr.run_shard(*study(seed), shard=(i, 3), **options) for i in (1, 2, 3)]
    monkeypatch.setattr(_plan, "_FEWEST_SETS_TO_SCREEN", np.inf)
    assert found.sets == mdr.search(*study(seed), **options).sets
    assert found.sets == mdr.merge(shards, *study(seed), strata=options.get("strata")).sets
