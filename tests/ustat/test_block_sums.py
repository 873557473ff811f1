"""Every fast path against the sum over all tuples."""

from itertools import combinations

import numpy as np
import pytest

from reference import ustat_formulas as slow
from tuplestat import ustat
from tuplestat.ustat._data._ranking import Ranking
from tuplestat.ustat._data._series import as_series
from tuplestat.ustat._estimators import _all_tuples, _spearman, _terms, _tiles
from tuplestat.ustat._estimators._estimator import Run
from tuplestat.ustat._kernels import _values
from tuplestat.ustat._kernels._catalog import as_kernel


def sample(rng, n, columns, tied):
    x = rng.integers(-2, 3, (n, columns)).astype(float) if tied else rng.normal(size=(n, columns))
    return x[:, 0] if columns == 1 else x


def assert_matches(rng, x, kernel, function, degree, count=7):
    labels = rng.permutation(np.append(np.arange(count), rng.integers(count, size=len(x) - count)))
    weights = rng.exponential(size=(count, 19))
    weights[0, ::2] = 0
    estimator = as_kernel(kernel).bind(as_series(x), Run(workers=2))
    found = estimator.over(labels, count)(weights)
    for fast, literal in zip(found, slow.ratio(x, function, degree, labels, weights), strict=True):
        np.testing.assert_allclose(fast, literal, atol=1e-11)
    assert estimator.value() == pytest.approx(slow.statistic(x, function, degree), abs=1e-12)
    return estimator


@pytest.fixture(params=["matrix", "sweep"])
def route(request, monkeypatch):
    if request.param == "sweep":
        monkeypatch.setattr(_terms, "matrix_is_quicker", lambda n, count: False)
        monkeypatch.setattr(_spearman, "_MOST_MATRIX_BLOCKS", 0)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("name", slow.KERNELS)
def test_named_kernels(name, tied, route, cpu_path):
    degree, columns, function = slow.KERNELS[name]
    rng = np.random.default_rng(1)
    for n in (8, 21):
        x = sample(rng, n, columns, tied)
        estimator = assert_matches(rng, x, name, function, degree)
        by_row = slow.ratio(x, function, degree, np.arange(n), np.ones((n, 1)))[1].ravel()
        influence = estimator.influence()
        np.testing.assert_allclose(influence - influence.mean(), n * by_row, atol=1e-11)


@pytest.mark.parametrize("name", ["kendall_a", "concordance", "spearman_u"])
@pytest.mark.parametrize("noise", [0, 0.5])
def test_columns_tied_only_at_an_atom(name, noise, route):
    rng = np.random.default_rng(3)
    x = np.maximum(rng.normal(size=(21, 1)) + noise * rng.normal(size=(21, 2)), 0)
    degree, _, function = slow.KERNELS[name]
    assert_matches(rng, x, name, function, degree)


@pytest.mark.parametrize("tied", [False, True])
def test_kendall_past_the_size_that_is_counted_directly(tied, route, cpu_path):
    rng = np.random.default_rng(2)
    assert_matches(rng, sample(rng, 230, 2, tied), "kendall_a", slow.KERNELS["kendall_a"][2], 2, 13)


@pytest.mark.parametrize("columns", [1, 3])
@pytest.mark.parametrize("degree", [1, 2, 3, 4])
def test_users_kernels_are_symmetrised(degree, columns, cpu_path, monkeypatch):
    monkeypatch.setattr(_all_tuples, "_TASK_SIZE", 300)
    monkeypatch.setattr(_all_tuples, "_TILE_WIDTH", 5)
    monkeypatch.setattr(_tiles, "_TILE_NUMBERS", 40)

    def function(*points):
        value = np.sin(sum((k + 1) * point for k, point in enumerate(points)))
        return value if columns == 1 else value[..., 0] * points[-1][..., 2]

    rng = np.random.default_rng(3)
    x = sample(rng, 11, columns, False)
    assert_matches(rng, x, ustat.kernel(function, degree), function, degree)


def test_a_rare_asymmetry_is_noticed():
    x = np.random.default_rng(0).normal(size=600)
    x[17] = 50
    assert ustat.statistic(x, lambda a, b: (a > 40) + 0 * b) == pytest.approx(1 / 600)


def test_a_kernel_need_not_be_defined_on_a_repeated_row():
    x = np.random.default_rng(0).normal(size=30)

    def function(a, b):
        return np.log(abs(a - b))

    assert ustat.statistic(x, function) == pytest.approx(slow.statistic(x, function, 2))
    with pytest.raises(ValueError, match="-inf on the observations"):
        ustat.statistic(x.round(1), ustat.kernel(function, symmetric=True))


def test_a_sweep_in_several_parts_equals_the_matrix(cpu_path):
    rng, n = np.random.default_rng(3), 270_000
    term = _terms.Inversions(np.arange(n), rng.permutation(n), 1.0)
    labels, weights = rng.integers(7, size=n), rng.integers(4, size=(7, 16)).astype(float)
    matrix, swept = np.zeros((7, 7)), np.zeros((7, 16))
    term.add_matrix(labels, matrix)
    term.sweeper(labels)(weights, swept)
    np.testing.assert_array_equal(swept, matrix @ weights)


def test_pair_sums_of_a_higher_degree():
    rng = np.random.default_rng(4)
    x, labels = rng.normal(size=12), np.arange(12) // 2
    estimator = ustat.kernel(lambda a, b, c: a * b * c, 3).bind(as_series(x), Run())
    sums = np.bincount(labels, x)
    expected = np.outer(sums, sums) * (sums.sum() - sums - sums[:, None]) * (1 - np.eye(6))
    np.testing.assert_allclose(estimator.pair_sums(labels, 6), expected, atol=1e-12)


BASES = [
    ("distance", 1, 2, lambda a, b: abs(a - b)),
    ("distance", 2, 2, lambda a, b: np.sqrt(((a - b) ** 2).sum(axis=-1))),
    ("walsh_average", 1, 2, lambda a, b: (a + b) / 2),
    ("mean", 1, 1, lambda a: a),
    (None, 1, 3, lambda a, b, c: np.maximum(np.maximum(a, b), c)),
]


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(("name", "columns", "degree", "function"), BASES)
def test_distribution_functions(name, columns, degree, function, tied, route):
    rng = np.random.default_rng(5)
    x, grid = sample(rng, 16, columns, tied), [1.0, -0.5, 0.0, 0.7, 9.0]
    kernels = ustat.cdf(name or ustat.kernel(function, degree), grid)
    for kernel, limit in zip(kernels, grid, strict=True):
        assert_matches(rng, x, kernel, lambda *p, limit=limit: function(*p) <= limit, degree)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(("name", "columns", "degree", "function"), BASES)
def test_quantiles(name, columns, degree, function, tied):
    x = sample(np.random.default_rng(6), 25 if degree == 3 else 420, columns, tied)
    values = function(*(x[rows] for rows in np.array([*combinations(range(len(x)), degree)]).T))
    shares = [1e-5, 0.1, 0.25, 0.5, 0.77777, 0.99999]
    found = ustat.statistic(x, ustat.quantile(name or ustat.kernel(function, degree), shares))
    np.testing.assert_array_equal(
        found, np.quantile(values, shares, method="averaged_inverted_cdf")
    )


@pytest.mark.parametrize("decimals", [1, 12])
def test_the_sampled_quantile_function_is_close(decimals):
    x = np.random.default_rng(7).normal(size=1200).round(decimals)
    exact = np.sort(np.abs(x[:, None] - x)[np.triu_indices(len(x), 1)])
    ranks = np.linspace(100_000, 400_000, 50).astype(int)
    found = _values.SortedPairs(Ranking.of(x), averages=False).profile(ranks)
    assert (exact[ranks - 900] <= found).all()
    assert (found <= exact[ranks + 900]).all()


@pytest.mark.parametrize(
    "values",
    [
        [0.0, -0.0, 1.0, -1.0, 0.0, 5e-324],
        np.random.default_rng(0).normal(size=5000) + 1e11,
        np.append(1 + np.random.default_rng(0).integers(900, size=5000) * 2e-16, [-1e50, 1e50]),
    ],
)
def test_the_sort_is_stable_and_exact(values):
    values = np.array(values)
    np.testing.assert_array_equal(Ranking.of(values).order, np.argsort(values, kind="stable"))
