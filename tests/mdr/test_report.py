"""What the report says of strata, groups and missing calls."""

import pickle

import numpy as np
import pandas as pd

from tuplestat import io, mdr

ROWS = np.arange(800)


def words(result):
    return " ".join(str(pickle.loads(pickle.dumps(result))).split())


def test_strata_and_groups_are_named():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (800, 3)), columns=[*"abc"])
    table = X.assign(site=ROWS // 400, sex=ROWS // 2 % 2, family=ROWS // 2)
    text = words(mdr.search(table, ROWS % 2, strata=["site", "sex"], groups="family"))
    assert "4, by site x sex; cases" in text
    assert "400 of related subjects, by family," in text
    assert "2; cases and controls" in words(mdr.search(X, ROWS % 2, strata=ROWS // 400))


def test_uneven_calls_are_noted_within_strata():
    rng, y = np.random.default_rng(0), ROWS % 2
    X = rng.integers(0, 3, (800, 2)).astype(np.int8)
    X[(y == 1) & (ROWS < 200), 0] = -127
    for strata in (None, ROWS // 400, ROWS // 2):
        named = mdr.evaluate(
            io.make_study(X, y, keep_uneven_calls=True), sets=[(0, 1)], strata=strata
        )
        assert "missing call in 25.0% of cases and 0.0% of controls" in words(named)


def test_a_stratum_that_loses_both_classes_alike_is_not_noted():
    X = np.random.default_rng(0).integers(0, 3, (800, 2)).astype(np.int8)
    batch = ROWS < 400
    y = batch ^ (ROWS % 5 == 0)
    X[:200, 0] = -127
    assert "missing call" not in words(mdr.evaluate(X, y, sets=[(0, 1)], strata=batch))
