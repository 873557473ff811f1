"""Tests of listed sets, against the literal formulas, statsmodels and PLINK."""

import pickle
import shutil
import subprocess
import warnings
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from reference import discovery
from tuplestat._core._errors import InputError
from tuplestat._core._storage import read, write
from tuplestat._data._factors import Factors
from tuplestat.mdr._significance import (
    TESTS,
    NullModel,
    SetTests,
    holm,
    log_chi2_tail,
    test_sets,
)


def pack(X):
    """Levels from 0, and -1 for a missing call."""
    n_levels = np.maximum(X.max(axis=0) + 1, 1)
    codes = np.pad(X.T + 1, [(0, 0), (0, -len(X) % 64)])
    bits = [
        row >> b & 1
        for row, n in zip(codes, n_levels, strict=True)
        for b in range(int(n).bit_length())
    ]
    planes = np.packbits(np.array(bits, np.uint8, order="C"), axis=1, bitorder="little")
    labels = [tuple(range(n)) for n in n_levels]
    return Factors.from_planes(planes.view(np.uint64), len(X), labels, range(len(labels)))


def study(seed, n=400, k=0, missing=0.0, binary=True, low=0.05):
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, rng.uniform(low, 0.5, 5), (n, 5))
    X[:, 4] = rng.integers(0, rng.integers(2, 6), n)
    Z = rng.normal(size=(n, k)) + 0.3 * X[:, :1]
    eta = 0.4 * Z.sum(axis=1) + 0.5 * (X[:, 0] == X[:, 1]) - rng.uniform(0, 2)
    y = rng.logistic(size=n) < eta if binary else eta + rng.exponential(size=n)
    X[rng.random(X.shape) < missing] = -1
    return X, y, Z


def cells_and_designs(X, members):
    kept = (X[:, members] >= 0).all(axis=1)
    shape = tuple(X[:, members].max(axis=0) + 1)
    cells = np.ravel_multi_index(X[kept][:, members].T, shape)
    lower = discovery.lower_order(shape)
    subsets = np.split(lower, np.cumsum([len(lower) // n for n in shape])[:-1], axis=1)
    joint = [np.ones((len(lower), 1))]
    return kept, cells, {"interaction": [lower], "conditional": subsets, "joint": joint}


def literal(X, y, Z, members, test):
    kept, cells, designs = cells_and_designs(X, list(members))
    Z = np.c_[np.ones(len(y)), Z][kept]
    return [discovery.set_test(1.0 * y[kept], Z, cells, d, y.dtype == bool) for d in designs[test]]


SETS = [(0, 1), (2,), (4, 3), (1, 2), (0, 1, 2), (4,), (3, 4, 0)]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("k", "n_strata", "missing"), [(0, 1, 0), (3, 1, 0.05), (0, 4, 0.05), (2, 3, 0)]
)
def test_binary_tests_equal_the_literal_ones(seed, k, n_strata, missing):
    X, y, Z = study(seed, k=k, missing=missing)
    strata = np.arange(len(y)) % n_strata
    tests = test_sets(NullModel.fit(y, Z, strata), pack(X), SETS)
    Z = np.c_[Z, np.eye(n_strata)[strata]]
    for test in TESTS:
        for i, members in enumerate(SETS):
            _, df, p = max(literal(X, y, Z, members, test), key=lambda outcome: outcome[2])
            assert tests.log_pvalue[test][i] == pytest.approx(np.log(p), abs=2e-4)
            assert tests.df[test][i] == df


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("k", "n_strata", "missing"), [(0, 1, 0), (3, 1, 0.05), (0, 40, 0.05), (2, 3, 0)]
)
def test_quantitative_tests_equal_the_literal_ones(seed, k, n_strata, missing):
    X, y, Z = study(seed, k=k, missing=missing, binary=False)
    strata = np.arange(len(y)) % n_strata
    tests = test_sets(NullModel.fit(y, Z, strata), pack(X), SETS)
    Z = np.c_[Z, np.eye(n_strata)[strata]]
    for test in TESTS:
        for i, members in enumerate(SETS):
            found = pytest.approx((tests.statistic[test][i], tests.df[test][i]), abs=1e-5)
            assert any(outcome[:2] == found for outcome in literal(X, y, Z, members, test))
            kept, cells, designs = cells_and_designs(X, list(members))
            given = y[kept], Z[kept], X[kept][:, members], cells
            sizes = np.bincount(strata[kept])[strata[kept]]
            expected = max(discovery.small_cell_log_pvalue(*given, d, sizes) for d in designs[test])
            assert tests.log_pvalue[test][i] == pytest.approx(expected, abs=1e-6)


def test_the_units_of_a_trait_change_nothing():
    X, y, _ = study(14, binary=False)
    usual = test_sets(NullModel.fit(y), pack(X), SETS).log_pvalue["joint"]
    for other in (1e-150 * y, 1e9 - y, 1e150 * y):
        found = test_sets(NullModel.fit(other), pack(X), SETS).log_pvalue["joint"]
        assert found == pytest.approx(usual, abs=1e-4)


def test_a_trait_without_noise_has_only_its_own_effects():
    X, _, _ = study(15, low=0.3)
    tests = test_sets(NullModel.fit(0.1 * X[:, 0] + X[:, 1]), pack(X), [(0, 1), (0, 1, 2)])
    assert (tests.log_pvalue["interaction"] > -0.01).all()
    assert (tests.log_pvalue["joint"] < -50).all()


def test_a_cell_of_zero_counts_is_weak_evidence():
    X, y = np.zeros((2000, 1), int), np.tile([0.0] * 9 + [1], 200)
    X[np.flatnonzero(y == 0)[:40]] = 1  # which has a chance of 0.9 ** 40, or 0.015
    tests = test_sets(NullModel.fit(y), pack(X), [(0,)])
    assert tests.statistic["joint"][0] > 30
    assert tests.log_pvalue["joint"][0] > np.log(1e-3)


def test_pairs_get_mcnemar_with_its_williams_factor():
    exposed = np.repeat([[1, 0], [0, 1], [0, 0], [1, 1]], [30, 10, 20, 20], axis=0)
    model = NullModel.fit(np.arange(160) % 2 == 0, strata=np.arange(160) // 2)
    tests = test_sets(model, pack(exposed.reshape(-1, 1)), [(0,)])
    g = 2 * (30 * np.log(30 / 20) + 10 * np.log(10 / 20))
    assert tests.log_pvalue["joint"][0] == pytest.approx(stats.chi2.logsf(g / (1 + 1 / 80), 1))


@pytest.mark.parametrize("binary", [True, False])
def test_groups_restore_the_size_among_relatives(binary):
    rng, groups = np.random.default_rng(16), np.arange(1600) // 16
    X = rng.binomial(1, 0.4, (100, 1200))[groups] + rng.binomial(1, 0.4, (1600, 1200))
    y = 2 * rng.normal(size=100)[groups] + rng.normal(size=1600)
    sets, y = np.arange(1200).reshape(-1, 2), y > 0 if binary else y
    ignored, allowed = (
        np.mean(test_sets(model, pack(X), sets).log_pvalue["interaction"] < np.log(0.05))
        for model in (NullModel.fit(y), NullModel.fit(y, groups=groups))
    )
    assert allowed < 0.065 < 0.12 < ignored
    y = 2 * rng.normal(size=100)[groups] + rng.normal(size=1600) + 2 * (X[:, 0] == X[:, 1])
    planted = test_sets(NullModel.fit(y > 1 if binary else y, groups=groups), pack(X), [(0, 1)])
    assert planted.log_pvalue["interaction"][0] < np.log(1e-6)


@pytest.mark.parametrize("binary", [True, False])
def test_groups_get_the_larger_of_two_p_values(binary):
    X, y, Z = study(17, n=600, k=2, missing=0.03, binary=binary, low=0.4)
    rng = np.random.default_rng(17)
    groups = (np.argsort(np.argsort(y + rng.normal(size=600))) ** 0.7).astype(int)
    sets = list(combinations(range(4), 2))
    alone, grouped = (
        test_sets(NullModel.fit(y, Z, None, g), pack(X), sets) for g in (None, groups)
    )
    for test in ("interaction", "joint"):
        robust = []
        for members in sets:
            kept, cells, designs = cells_and_designs(X, list(members))
            given = 1.0 * y[kept], np.c_[np.ones(600), Z][kept], cells, *designs[test]
            robust.append(discovery.grouped_log_pvalue(*given, groups[kept], binary))
        assert (robust > alone.log_pvalue[test]).any()
        expected = np.maximum(robust, alone.log_pvalue[test])
        assert grouped.log_pvalue[test] == pytest.approx(expected, abs=1e-3)


def pair_columns(X):
    a, b = (np.eye(3)[X[:, j]][:, 1:] for j in (0, 1))
    return np.c_[a, b], (a[:, :, None] * b[:, None]).reshape(-1, 4)


def test_adjusted_statistics_equal_statsmodels():
    from statsmodels.api import Logit

    X, y, Z = study(1, n=1500, k=4, low=0.3)
    strata = np.arange(len(y)) % 5
    main, products = pair_columns(X)
    base = np.c_[Z, np.eye(5)[strata]]
    fits = [Logit(y, np.c_[base, *x]).fit(disp=0) for x in ([], [main], [main, products])]
    model = NullModel.fit(y, Z, strata)
    tests = test_sets(model, pack(X), [(0, 1)])
    assert model.fitted == pytest.approx(fits[0].predict(), abs=1e-5)
    assert tests.statistic["joint"][0] == pytest.approx(2 * (fits[2].llf - fits[0].llf))
    assert tests.statistic["interaction"][0] == pytest.approx(2 * (fits[2].llf - fits[1].llf))


@pytest.mark.parametrize(
    ("size", "n_cases", "k"), [(2, 1, 0), (2, 1, 2), (4, 1, 1), (3, 2, 1), (8, None, 2)]
)
def test_matched_statistics_equal_statsmodels(size, n_cases, k):
    from statsmodels.discrete.conditional_models import ConditionalLogit

    X, y, Z = study(2, n=360, k=k, missing=0.02, low=0.4)
    strata = np.arange(len(y)) % (len(y) // size)
    if n_cases:
        y = np.arange(len(y)) < n_cases * len(y) // size
    tests = test_sets(NullModel.fit(y, Z, strata), pack(X), [(0, 1)], which=["interaction"])
    kept = (X[:, :2] >= 0).all(axis=1)
    main, products = pair_columns(X)
    with warnings.catch_warnings(action="ignore"):  # of the strata that it drops
        small, large = (
            ConditionalLogit(1 * y[kept], x[kept], groups=strata[kept]).fit(gtol=1e-8, disp=0).llf
            for x in (np.c_[Z, main], np.c_[Z, main, products])
        )
    assert tests.statistic["interaction"][0] == pytest.approx(2 * (large - small), abs=1e-3)
    assert "conditional logistic" in tests.method


@pytest.mark.skipif(not shutil.which("plink1.9"), reason="needs PLINK")
def test_the_interaction_statistic_equals_boost(tmp_path):
    rng = np.random.default_rng(3)
    X = rng.binomial(2, rng.uniform(0.25, 0.5, 12), (1500, 12))
    y = rng.logistic(size=1500) < 0.6 * (X[:, 0] == X[:, 1]) + 0.3 * X[:, 2] - 0.5
    X[rng.random(X.shape) < 0.02] = -1
    calls = np.array(["A A", "A C", "C C", "0 0"])[X]
    lines = [f"s{i} s{i} 0 0 1 {1 + y[i]} {' '.join(row)}\n" for i, row in enumerate(calls)]
    (tmp_path / "s.ped").write_text("".join(lines))
    (tmp_path / "s.map").write_text("".join(f"1 {j} 0 {j + 1}\n" for j in range(12)))
    command = "plink1.9 --file s --fast-epistasis boost --epi1 0.999 --threads 1 --memory 256"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    rows = np.loadtxt(tmp_path / "plink.epi.cc", skiprows=1)
    tests = test_sets(NullModel.fit(y), pack(X), rows[:, [1, 3]].astype(int))
    assert len(rows) > 60
    assert tests.statistic["interaction"] == pytest.approx(rows[:, 4], abs=2e-3)
    assert (tests.df["interaction"] == rows[:, 5]).all()


@pytest.mark.parametrize("binary", [True, False])
def test_the_null_model_equals_the_literal_one(binary):
    X, y, Z = study(5, k=3, binary=binary)
    strata = np.arange(len(y)) * 7 % 4
    collinear = np.c_[Z * [1e-8, 1, 1e9], Z[:, 0] - Z[:, 1], np.full(len(y), 0.1), strata]
    model = NullModel.fit(y, collinear, strata)
    null = discovery.null_model(1.0 * y, np.c_[Z, np.eye(4)[strata]], binary)
    assert model.n_parameters == 7
    assert model.residuals == pytest.approx(null.residuals, abs=1e-5)
    assert model.fitted + model.residuals == pytest.approx(1.0 * y)
    assert model.leverage == pytest.approx((null.basis**2).sum(axis=1), abs=1e-5)
    assert model.unexplained(X) == pytest.approx(null.unexplained(X), abs=1e-5)
    assert model.unexplained(X[:, 0]) == pytest.approx(model.unexplained(X)[:, 0])


def test_covariates_that_give_the_response_away_are_refused():
    _, y, Z = study(6, k=2)
    for leak in (y, y + Z[:, 0] / 100, y * (np.arange(len(y)) % 5 > 0)):
        with pytest.raises(InputError, match="separate the cases"):
            NullModel.fit(y, np.c_[Z[:, 1], leak])
    with pytest.raises(InputError, match="explain all of it"):
        NullModel.fit(Z @ [1, 2], Z)
    with pytest.raises(InputError, match="missing or infinite"):
        NullModel.fit(y, Z * [1, np.nan])


def test_a_batch_or_stratum_without_cases_takes_no_part():
    X, y, Z = study(7, k=2)
    batch = np.arange(len(y)) < 30
    y[batch] = False
    expected = test_sets(NullModel.fit(y[30:], Z[30:]), pack(X[30:]), SETS)
    for model in (NullModel.fit(y, np.c_[Z, batch]), NullModel.fit(y, Z, batch)):
        assert not model.fitted[batch].any()
        assert np.isfinite(model.unexplained(X)).all()
        for test, found in test_sets(model, pack(X), SETS).log_pvalue.items():
            assert found == pytest.approx(expected.log_pvalue[test], abs=1e-4)


@pytest.mark.parametrize("binary", [True, False])
def test_copies_of_a_subject_in_one_group_add_no_evidence(binary):
    X, y, Z = study(8, k=1, binary=binary, low=0.3)
    each = np.arange(len(y))
    thrice, six_times = (
        test_sets(NullModel.fit(y[rows], Z[rows], None, rows), pack(X[rows]), SETS[:4])
        for rows in (np.tile(each, 3), np.tile(each, 6))
    )
    assert six_times.log_pvalue["joint"] == pytest.approx(thrice.log_pvalue["joint"], rel=0.01)


def test_few_groups_give_no_small_p_value_and_say_so():
    X, y, _ = study(9, n=3000)
    tests = test_sets(NullModel.fit(y, groups=np.arange(3000) % 3), pack(X), [(0, 1)])
    assert tests.statistic["interaction"][0] > 20
    assert tests.log_pvalue["interaction"][0] > np.log(0.5)
    assert "3 groups, too few" in tests.method


@pytest.mark.parametrize("seed", range(40))
def test_tiny_and_degenerate_studies_get_p_values(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(12, 60))
    X, y, Z = study(seed, n=n, k=seed % 2, missing=0.2, binary=seed % 4 < 2)
    X[:, 2], X[:, 3] = X[:, 1], -(seed % 3 == 0)
    strata = rng.integers(0, rng.integers(1, n // 4), n)
    model = NullModel.fit(y, Z, strata, rng.integers(0, 9, n) if seed % 5 < 2 else None)
    tests = test_sets(model, pack(X), [*SETS, (3,), (0, 1, 2, 3, 4)])
    for test in TESTS:
        assert (tests.log_pvalue[test] <= 0).all()
        assert (tests.statistic[test] >= 0).all()
    assert tests.df["interaction"][3] == tests.df["joint"][7] == 0


def test_a_large_table_has_no_interaction_test():
    rng = np.random.default_rng(10)
    X, y = rng.integers(0, 12, (9000, 3)), rng.random(9000) < 0.5
    tests = test_sets(NullModel.fit(y), pack(X), [(0, 1, 2), (0, 1)])
    assert np.isnan(tests.log_pvalue["interaction"]).tolist() == [True, False]
    totals, cases = (np.bincount(X @ [144, 12, 1], weights) for weights in (None, y))
    assert tests.statistic["joint"][0] == pytest.approx(discovery.deviance(cases, totals, y.mean()))
    (expected,) = literal(X, y, np.empty((9000, 0)), (0, 1), "interaction")
    assert tests.log_pvalue["interaction"][1] == pytest.approx(np.log(expected[2]), abs=1e-5)


@pytest.mark.parametrize("binary", [True, False])
def test_threads_and_the_choice_of_tests_change_nothing(binary):
    X, y, Z = study(11, k=2, missing=0.02, binary=binary)
    model, sets = NullModel.fit(y, Z), [*combinations(range(5), 2), *SETS]
    every = test_sets(model, pack(X), sets)
    for test in TESTS:
        alone = test_sets(model, pack(X), sets, workers=2, which=[test])
        assert list(alone.log_pvalue) == [test]
        assert (alone.log_pvalue[test] == every.log_pvalue[test]).all()
    assert test_sets(model, pack(X), []).df["joint"].shape == (0,)


def test_results_are_stored(tmp_path):
    X, y, _ = study(12)
    tests = test_sets(NullModel.fit(y), pack(X), SETS)
    write(tests, tmp_path / "tests")
    for opened in (read(tmp_path / "tests", SetTests), pickle.loads(pickle.dumps(tests))):
        assert opened.method == tests.method
        assert (opened.log_pvalue["joint"] == tests.log_pvalue["joint"]).all()


def test_tails_equal_scipy_and_do_not_underflow():
    x, df = np.meshgrid([0, 1e-3, 2, 40, 700, 1300], [1, 2, 3, 4, 9, 26, 501])
    assert log_chi2_tail(x, df) == pytest.approx(stats.chi2.logsf(x, df), rel=1e-9, abs=1e-11)
    assert log_chi2_tail(1e5, 1) == pytest.approx(np.log(2) + stats.norm.logsf(1e5**0.5))


def test_holm_equals_the_literal_one():
    p = np.random.default_rng(13).random(30) ** 9
    assert holm(np.log(p), 500) == pytest.approx(discovery.holm(p, 500))
    assert holm([np.nan, -800], 10**30) == pytest.approx(
        [np.nan, np.exp(-800 + np.log(1e30))], nan_ok=True
    )
