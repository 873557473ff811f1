import json
import math
import pickle
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tuplestat
from reference import hypothesis as literal
from tuplestat import simulate, ustat
from tuplestat.ustat._hypothesis._saddlepoint import sphere_pvalue

X, Y = simulate.ar1(300, 0.5, columns=2, correlation=0.1, rng=1).T
LABELS = np.sort(np.random.default_rng(0).integers(12, size=300))


def product(a, b):
    return a * b


TESTS = {
    "known centre": lambda x, y, **options: ustat.symmetry_test(x, 0.0, **options),
    "estimated centre": lambda x, y, **options: ustat.symmetry_test(x, **options),
    "kendall": ustat.kendall_test,
    "hoeffding": ustat.independence_test,
    "distance": lambda x, y, **options: ustat.independence_test(
        x, y, statistic="distance_covariance", **options
    ),
    "degenerate": lambda x, y, **options: ustat.degenerate_test(x, product, **options),
}
every_test = pytest.mark.parametrize("test", TESTS.values(), ids=TESTS)


def sign_flips(gram, labels, seed=0, size=1999):
    """The observed mean and its replicates, from the stored kernel matrix."""
    kept = labels >= 0
    gram, labels = gram[np.ix_(kept, kept)], labels[kept]
    signs = np.random.default_rng(seed).integers(2, size=(size, labels.max() + 1), dtype=bool)
    e = (2.0 * signs - 1)[:, labels]
    between = labels[:, None] != labels
    null = np.sum(e @ (gram * between) * e, axis=1) / between.sum()
    return gram[between].mean(), np.sort(null)


def known_center_gram(x, y):
    width = np.sqrt(np.mean(x**2))
    return 2 / width * literal.symmetry_gram(x / width, projected=False)


@pytest.mark.parametrize("blocks", ["auto", LABELS], ids=["auto", "labels"])
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(
    ("name", "gram"),
    [
        ("known centre", known_center_gram),
        ("hoeffding", literal.hoeffding_gram),
        ("distance", literal.distance_gram),
        ("degenerate", lambda x, y: np.outer(x, x)),
    ],
)
def test_null_distribution_equals_the_stored_matrix(name, gram, tied, blocks):
    x, y = (X.round(), Y.round()) if tied else (X, Y)
    result = TESTS[name](x, y, blocks=blocks, method="bootstrap")
    observed, null = sign_flips(gram(x, y), result.blocks.labels)
    assert result.regenerative == pytest.approx(observed, abs=1e-12)
    np.testing.assert_allclose(result.null_distribution, null, atol=1e-12)
    assert result.pvalue == (1 + np.sum(null >= observed - 1e-13)) / 2000


@pytest.mark.parametrize("bandwidth", [0.02, 0.5, 5.0])
def test_symmetry_statistic_is_exact_on_heavy_tails(bandwidth):
    x = np.random.default_rng(2).standard_cauchy(400)
    width = bandwidth * np.sqrt(np.mean((x - 1) ** 2))
    gram = literal.symmetry_gram((x - 1) / width, projected=False)
    expected = 4 / (400**2 * width) * np.triu(gram, 1).sum()
    assert ustat.symmetry_test(x, 1, bandwidth).statistic == pytest.approx(expected, rel=1e-9)


def test_an_estimated_centre_takes_the_least_significant_of_the_plausible_ones():
    x = X + 0.15 * X**2
    result = ustat.symmetry_test(x, blocks=LABELS, method="bootstrap")
    width = 0.5 * x.std()
    error = np.sqrt(np.sum(np.bincount(LABELS, x - x.mean()) ** 2) * 12 / 11) / 300
    outcomes = []
    for center in x.mean() + error * np.linspace(-2, 2, 9):
        gram = 2 / width * literal.symmetry_gram((x - center) / width, projected=True)
        observed, null = sign_flips(gram, LABELS)
        outcomes.append(((1 + np.sum(null >= observed - 1e-13)) / 2000, observed))
    assert result.pvalue == max(outcomes)[0] > min(outcomes)[0]
    assert (result.pvalue, pytest.approx(result.regenerative)) in outcomes
    assert result.center == pytest.approx(x.mean())


def test_an_estimated_centre_keeps_its_size_on_queues():
    rng = np.random.default_rng(3)
    pvalues = [
        ustat.symmetry_test(
            simulate.queue(500, 0.8, rng=rng) - simulate.queue(500, 0.8, rng=rng),
            n_resamples=99,
            assume_stationary=True,
        ).pvalue
        for _ in range(150)
    ]
    assert np.mean(np.array(pvalues) <= 0.05) < 0.08


def test_a_kernel_keeps_its_size_on_a_short_busy_queue():
    rng = np.random.default_rng(4)
    mean = ustat.kernel(lambda x: x - 4, degree=1)
    options = {"projection": 1, "alternative": "two-sided", "assume_stationary": True, "workers": 1}
    pvalues = [
        ustat.degenerate_test(
            simulate.queue(500, 0.8, rng=rng), mean, n_resamples=99, **options
        ).pvalue
        for _ in range(300)
    ]
    assert np.mean(np.array(pvalues) <= 0.05) < 0.1


@pytest.mark.parametrize("shift", [0.0, 0.3, 0.6])
def test_the_saddlepoint_is_the_chance_on_the_sphere(shift):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((15, 3)) + shift
    omega = features @ features.T * (1 - np.eye(15))
    e = rng.standard_normal((200_000, 15))
    totals = 15 * np.sum(e @ omega * e, axis=1) / np.sum(e * e, axis=1)
    assert sphere_pvalue(omega) == pytest.approx(np.mean(totals >= omega.sum()), rel=0.15)


@pytest.mark.parametrize("decimals", [0, 9])
@pytest.mark.parametrize("phi", [0.0, 0.6])
def test_kendall_is_the_classical_score_under_a_larger_variance(phi, decimals):
    x, y = simulate.ar1(400, phi, columns=2, correlation=0.2, rng=2).round(decimals).T
    assert ustat.kendall_test(x, y).pvalue == pytest.approx(literal.kendall_pvalue(x, y))


def test_kendall_doubts_its_formula_where_the_correlation_itself_has_memory():
    x, noise = simulate.ar1(1000, 0.0, columns=2).T
    y = x * np.repeat([1, -1, 1, 1, -1, 1, -1, 1, 1, -1], 100) + noise
    assert literal.kendall_pvalue(x, y) < 0.01 < 0.2 < ustat.kendall_test(x, y).pvalue


@pytest.mark.parametrize("blocks", ["auto", LABELS], ids=["auto", "labels"])
def test_a_first_order_test_agrees_with_the_interval(blocks):
    for end in ustat.bootstrap(X, "mean", blocks=blocks).confidence_interval():
        kernel = ustat.kernel(lambda x, end=end: x - end, degree=1)
        options = {"projection": 1, "alternative": "two-sided", "blocks": blocks}
        assert ustat.degenerate_test(X, kernel, **options).pvalue == pytest.approx(0.05, abs=0.015)


@every_test
def test_no_floor_under_the_pvalue(test):
    x = np.exp(simulate.ar1(3000, 0.3))
    assert test(x, x + simulate.ar1(3000, rng=1), n_resamples=99).pvalue < 1e-8


def test_no_floor_at_a_higher_order():
    kernel = ustat.kernel(lambda a, b, c: a * b * c, 3)
    assert ustat.degenerate_test(X[:150] + 3, kernel, projection=3).pvalue < 1e-5


def test_dax_and_ftse(shared_data):
    returns = np.log(pd.read_csv(shared_data / "series/eustockmarkets.csv")).diff().dropna()
    assert ustat.kendall_test(returns["DAX"], returns["FTSE"]).pvalue < 1e-10
    assert ustat.independence_test(returns["DAX"], returns["FTSE"]).pvalue < 1e-3


@pytest.mark.parametrize("blocks", ["auto", "iid"])
@pytest.mark.parametrize("name", ["kendall", "hoeffding", "distance"])
def test_rare_events_that_never_coincide_count_only_if_many_should_have(name, blocks):
    def pvalue(events):
        rows = np.random.default_rng(5).permutation(600)
        x, y = rows < events, rows >= 600 - events
        return TESTS[name](x, y, blocks=blocks, n_resamples=499).pvalue

    assert pvalue(20) > 0.2  # independence expects 0.7 coincidences
    assert pvalue(100) < 0.02  # and here 17


def test_one_long_chain_among_many_short_ones_does_not_hide_a_relation():
    x = simulate.ar1(600, 0.0)
    chains = np.maximum(np.arange(600) - 349, 0)
    assert ustat.kendall_test(x, x, chains=chains).pvalue < 0.01


@pytest.mark.parametrize(("degree", "order"), [(2, 1), (4, 1), (3, 2), (4, 2), (4, 3)])
def test_a_constant_kernel_has_no_block_effects_on_unequal_blocks(degree, order):
    labels = np.repeat(np.arange(8), [9, 1, 2, 1, 3, 1, 1, 2])
    own, other = (
        ustat.degenerate_test(
            X[:20], ustat.kernel(lambda *x: 1 + 0 * sum(x), m), projection=order, blocks=labels
        )
        for m in (order, degree)
    )
    np.testing.assert_allclose(other.null_distribution, own.null_distribution, atol=1e-12)


def test_kendall_is_tau_b_and_its_sides_agree():
    x, y = X.round(1), Y.round()
    sides = {
        side: ustat.kendall_test(x, y, alternative=side, blocks=LABELS)
        for side in ("two-sided", "greater", "less")
    }
    both = sides["two-sided"]
    assert both.statistic == pytest.approx(stats.kendalltau(x, y).statistic, rel=1e-12)
    gram = np.sign(x[:, None] - x) * np.sign(y[:, None] - y)
    untied = [literal.between_block_mean(z[:, None] != z, LABELS) for z in (x, y)]
    tau_a = literal.between_block_mean(gram, LABELS)
    assert both.regenerative == pytest.approx(tau_a / np.sqrt(np.prod(untied)))
    assert both.pvalue == 2 * min(sides["greater"].pvalue, sides["less"].pvalue)
    mirrored = ustat.kendall_test(x, -y, alternative="less", blocks=LABELS)
    assert mirrored.pvalue == pytest.approx(sides["greater"].pvalue)


def test_independence_reports_the_exact_statistic():
    for name in ("hoeffding", "distance_covariance"):
        exact = ustat.statistic(np.column_stack([X[:8], Y[:8]]), name)
        assert exact == pytest.approx(getattr(literal, name)(X[:8], Y[:8]))
        assert ustat.independence_test(X[:8], Y[:8], statistic=name).statistic == exact


@pytest.mark.parametrize(("degree", "order"), [(1, 1), (2, 1), (3, 1), (3, 3), (4, 4)])
def test_projections_weight_as_many_members_as_their_order(degree, order):
    """The mean of products of ``order`` members has that projection alone."""
    x = X[:9]

    def function(*members):
        return sum(members) / degree if order == 1 else math.prod(members)

    kernel = ustat.kernel(function, degree)
    result = ustat.degenerate_test(x, kernel, projection=order, blocks="iid", n_resamples=50)
    e = 2.0 * np.random.default_rng(0).integers(2, size=(50, 9), dtype=bool) - 1
    tuples = np.array(list(permutations(range(9), order)))
    np.testing.assert_allclose(
        result.null_distribution, np.sort((e * x)[:, tuples].prod(-1).mean(-1))
    )
    assert result.regenerative == pytest.approx(result.statistic)


@pytest.mark.parametrize(
    ("degree", "order", "tolerance"), [(3, 2, 1e-9), (4, 2, 1e-9), (4, 3, 0.3)]
)
def test_a_lower_kernel_in_disguise_gives_its_own_null(degree, order, tolerance):
    x = X[:40] - X[:40].mean()
    plain = ustat.kernel(lambda *members: math.prod(members), order)
    disguised = ustat.kernel(lambda *members: math.prod(members[:order]) + 0 * sum(members), degree)
    own, other = (
        ustat.degenerate_test(x, kernel, projection=order, blocks="iid", n_resamples=199)
        for kernel in (plain, disguised)
    )
    assert other.regenerative == pytest.approx(own.regenerative)
    difference = other.null_distribution - own.null_distribution
    assert difference.std() < tolerance * own.null_distribution.std()


@every_test
def test_finds_a_real_effect(test):
    x = simulate.queue(3000, 0.3)
    assert test(x, x + simulate.ar1(3000)).pvalue < 0.01


@every_test
def test_same_answer_on_any_threads_and_cpu_path(test, cpu_path, monkeypatch):
    threaded = test(X, Y, workers=3, n_resamples=3000, blocks="iid")
    monkeypatch.setenv("TUPLESTAT_CPU", "portable")
    single = test(X, Y, workers=1, n_resamples=3000, blocks="iid")
    np.testing.assert_array_equal(threaded.null_distribution, single.null_distribution)


@every_test
@pytest.mark.parametrize("scale", [1e-40, 1e40])
def test_units_do_not_matter(test, scale):
    assert test(X * scale, Y * scale).pvalue == pytest.approx(test(X, Y).pvalue)


@pytest.mark.parametrize("name", ["estimated centre", "kendall", "hoeffding", "distance"])
def test_an_offset_does_not_matter(name):
    x, y = (100 * X).round(), (100 * Y).round()
    plain, shifted = TESTS[name](x, y), TESTS[name](x + 1e11, y + 1e11)
    assert shifted.statistic == pytest.approx(plain.statistic, rel=1e-9)
    assert shifted.pvalue == pytest.approx(plain.pvalue)


@pytest.mark.parametrize(
    "weights",
    ["efron", "hypergeometric", ustat.weights.bayesian(4), ustat.weights.jackknife(0.2)],
    ids=str,
)
def test_every_scheme_gives_the_spread_of_the_signs(weights):
    options = {"blocks": ustat.blocks.fixed(5), "n_resamples": 5000}
    signs = ustat.independence_test(X, Y, **options).null_distribution
    other = ustat.independence_test(X, Y, weights=weights, **options).null_distribution
    assert other.std() == pytest.approx(signs.std(), rel=0.1)
    assert abs(other.mean()) < 0.06 * other.std()


def test_long_memory_gets_few_blocks_that_can_be_passed_back():
    x = simulate.ar1(600, 0.9)
    result = ustat.symmetry_test(x, 0, assume_stationary=True)
    assert result.blocks.count == 10
    assert ustat.symmetry_test(x, 0, blocks=result.blocks).regenerative == pytest.approx(
        result.regenerative
    )
    assert ustat.symmetry_test(simulate.ar1(600, 0.0), 0).blocks.count > 20


@every_test
def test_no_block_spans_two_chains_even_when_interleaved(test):
    chains = np.arange(300) % 3
    gathered = np.argsort(chains, kind="stable")
    mixed = test(X, Y, chains=chains)
    labels = mixed.blocks.labels
    assert all(len(set(chains[labels == block])) == 1 for block in range(mixed.blocks.count))
    assert test(X[gathered], Y[gathered], chains=chains[gathered]).pvalue == mixed.pvalue


@every_test
def test_very_many_blocks_or_chains_are_pooled(test):
    x, y = simulate.ar1(2400, 0.0, columns=2).T
    assert test(x, y, blocks="iid", n_resamples=19).blocks.count == 1000
    assert test(x, y, chains=np.arange(2400) // 2, n_resamples=19).blocks.count == 1000


@every_test
def test_bad_series_are_refused(test):
    with pytest.raises(ValueError, match="row 7"):
        test(np.where(np.arange(300) == 7, np.nan, X), Y)
    with pytest.raises(ValueError, match="constant"):
        test(np.ones(300), Y)
    with pytest.raises(ValueError, match="at least 8"):
        test(X[:7], Y[:7])
    with pytest.raises(ValueError, match="Too few blocks"):
        test(X, Y, blocks=ustat.blocks.fixed(100))
    trend = X + np.arange(300) / 30
    with pytest.raises(ValueError, match="drifts"):
        test(trend, Y)
    assert 0 < test(trend, Y, assume_stationary=True).pvalue <= 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ustat.symmetry_test(np.column_stack([X, Y])), "one column"),
        (lambda: ustat.symmetry_test(X, bandwidth=0), "bandwidth must be above 0"),
        (lambda: ustat.symmetry_test(X, bandwidth=1e-9), "too narrow"),
        (lambda: ustat.symmetry_test(X, np.nan), "center must be finite"),
        (lambda: ustat.symmetry_test(X, weights="sign"), "'signs'"),
        (lambda: ustat.symmetry_test(X, n_resamples=10**9), "n_resamples"),
        (lambda: ustat.kendall_test(X, Y[1:]), "equally long"),
        (lambda: ustat.kendall_test(X, Y, alternative="more"), "'greater'"),
        (lambda: ustat.independence_test(X, Y, statistic="hsic"), "'hoeffding'"),
        (lambda: ustat.degenerate_test(X, product, projection=3), "degree 2"),
        (lambda: ustat.degenerate_test(X, "wilcoxon"), "projection=1"),
        (lambda: ustat.degenerate_test(np.column_stack([X, Y]), "hoeffding"), "independence_test"),
    ],
)
def test_bad_options_name_the_remedy(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_kernel_that_is_always_zero_rejects_nothing():
    assert ustat.degenerate_test(X, lambda a, b: 0 * a * b).pvalue == 1


def test_result_prints_converts_and_is_stored(tmp_path):
    result = ustat.independence_test(
        pd.Series(X, name="<rain>"), pd.Series(X**2, name="wind"), method="bootstrap"
    )
    assert "<rain> and wind are independent" in repr(result)
    assert "smallest p-value" in repr(result)
    assert "<rain>" not in result._repr_html_()
    assert json.loads(json.dumps(result.to_dict()))["pvalue"] == result.pvalue
    assert result.to_frame().loc["Hoeffding's D", "statistic"] == result.statistic
    result.save(tmp_path / "test.npz")
    for copy in (pickle.loads(pickle.dumps(result)), tuplestat.load(tmp_path / "test.npz")):
        assert repr(copy) == repr(result)
    ax = result.plot(pytest.importorskip("matplotlib.figure").Figure().subplots())
    assert ax.lines[0].get_xdata()[0] == result.regenerative


@pytest.mark.parametrize(("alternative", "floor"), [("two-sided", "0.008"), ("greater", "0.004")])
def test_the_report_states_the_floor_that_few_blocks_set(alternative, floor):
    blocks = ustat.blocks.fixed(38)
    result = ustat.kendall_test(
        X, X + Y, alternative=alternative, blocks=blocks, n_resamples=99_999, method="bootstrap"
    )
    assert result.pvalue == pytest.approx(float(floor), rel=0.15)
    assert f"With 8 blocks, p cannot fall much below {floor}." in repr(result)


def test_a_weak_persistent_component_still_lengthens_the_blocks():
    slow = 0.15 * simulate.ar1(2400, 0.98, rng=1)
    x = np.column_stack([simulate.ar1(2400, 0.0, rng=2), slow])
    result = ustat.degenerate_test(x, lambda a, b: (a * b).sum(axis=-1), assume_stationary=True)
    assert result.blocks.count == 10
