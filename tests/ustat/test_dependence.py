import json

import numpy as np
import pandas as pd
import pytest

from reference import hypothesis as literal
from tuplestat.ustat._data._ranking import Ranking, rank_scores
from tuplestat.ustat._estimators._dependence import (
    centred_product_sums,
    distance_covariance,
    hoeffding,
    value_scores,
)


def draw(rng, n, levels):
    x = rng.integers(levels, size=n) * 1.0
    return x, rng.integers(levels, size=n) + x // 2


@pytest.mark.parametrize("levels", [2, 4, 10**9])
@pytest.mark.parametrize("n", [5, 6, 9])
def test_statistics_equal_their_definitions(n, levels):
    rng = np.random.default_rng([n, levels])
    for _ in range(5):
        x, y = draw(rng, n, levels)
        columns = Ranking.of(x), Ranking.of(y)
        assert hoeffding(*columns) == pytest.approx(literal.hoeffding(x, y), abs=1e-15)
        expected = literal.distance_covariance(x, y)
        assert distance_covariance(*columns) == pytest.approx(expected, abs=1e-13 * levels**2)


@pytest.mark.parametrize("levels", [3, 10**6])
@pytest.mark.parametrize(("n", "count"), [(8, 8), (32, 3), (33, 9), (513, 2), (1100, 300)])
def test_block_sums_equal_the_stored_matrix(n, count, levels):
    rng = np.random.default_rng([n, levels])
    x, y = draw(rng, n, levels)
    labels = rng.permutation(n) % count
    u, v = Ranking.of(x), Ranking.of(y)
    ranked = centred_product_sums(u, v, rank_scores(u), rank_scores(v), labels, 1)
    expected = literal.between_blocks(literal.hoeffding_gram(x, y), labels)
    np.testing.assert_allclose(ranked, expected, atol=1e-9)
    threaded = centred_product_sums(u, v, rank_scores(u), rank_scores(v), labels, 3)
    np.testing.assert_array_equal(threaded, ranked)
    raw = centred_product_sums(u, v, value_scores(u), value_scores(v), labels, 1)
    expected = literal.between_blocks(literal.distance_gram(x, y), labels)
    np.testing.assert_allclose(4 * raw, expected, atol=1e-9 * levels**2)


def test_large_samples_do_not_overflow():
    x = np.arange(300_000.0)
    assert hoeffding(Ranking.of(x), Ranking.of(-x)) == pytest.approx(1 / 30, rel=1e-12)
    coin = Ranking.of(x % 2)
    assert hoeffding(coin, coin) == pytest.approx(1 / 32, rel=1e-4)
    assert distance_covariance(coin, coin) == pytest.approx(1 / 4, rel=1e-4)


def test_an_offset_costs_no_accuracy():
    x, y = draw(np.random.default_rng(0), 500, 50)
    shifted = distance_covariance(Ranking.of(x + 1e11), Ranking.of(y + 1e11))
    assert shifted == pytest.approx(distance_covariance(Ranking.of(x), Ranking.of(y)), rel=1e-13)


def recorded_pair(folder, case):
    frame = pd.read_csv(folder / case["file"])
    transform = case["transform"] or ""
    if transform.startswith("chain_0"):
        frame = frame[frame["chain"] == 0]
    x, y = (frame[case[axis]].to_numpy(dtype=float) for axis in "xy")
    if transform == "log_returns":
        return np.diff(np.log(x)), np.diff(np.log(y))
    if transform.endswith("moves"):
        moved = np.diff(x, prepend=np.nan) != 0
        return x[moved], y[moved]
    return (x[:-1], y[1:]) if case["lag"] else (x, y)


def test_values_recorded_from_r_and_dcor(shared_data):
    folder = shared_data / "series"
    tie_free = 0
    for case in json.loads((folder / "reference.json").read_text())["cases"]:
        columns = [Ranking.of(values) for values in recorded_pair(folder, case)]
        assert distance_covariance(*columns) == pytest.approx(case["u_dcov_sqr_dcor_naive"], 1e-9)
        if "hoeffding_dn_independence" in case:
            tie_free += 1
            assert hoeffding(*columns) == pytest.approx(case["hoeffding_dn_independence"], 1e-9)
            assert 30 * hoeffding(*columns) == pytest.approx(case["hoeffding_d_hmisc"], 1e-9)
    assert tie_free
