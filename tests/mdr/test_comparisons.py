"""Theorem 3 and what rests on it."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from reference import mdr_intervals as plain
from reference.mdr_population import Population
from tuplestat import mdr, simulate
from tuplestat.mdr._inference import _influence
from tuplestat.ustat._blocks._weights import as_weights

SETS = [(0, 1), (2,), (1, 3, 0), (4, 0), (0,)]


def literal_influence(X, y, members, penalty=None):
    """V / N of equation (23), subject by subject, and 0 for one with a missing call."""
    complete = (X[:, members] >= 0).all(1)
    cells, y = [tuple(row) for row in X[complete][:, members]], y[complete]
    psi = penalty or (1 / np.mean(y == 0), 1 / np.mean(y == 1))
    evidence = dict.fromkeys(cells, 0.0)
    for cell, status in zip(cells, y, strict=True):
        evidence[cell] += psi[1] if status else -psi[0]
    wrong = np.array([evidence[cell] > 1e-9 for cell in cells]) != y
    loss = 2 * np.take(psi, y) * wrong
    centre = loss.mean() if penalty else np.take([loss[y == k].mean() for k in (0, 1)], y)
    values = np.zeros(len(X))
    values[complete] = (loss - centre) / len(y)
    return values


def draw(seed, **design):
    population = Population(**{"n": 700, "n_snps": 6, "interaction": 0.5, **design})
    return population.draw(np.random.default_rng(seed))


@pytest.fixture(params=["whole", "in pieces"])
def _blocking(request, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(_influence, "_SUBJECTS_AT_ONCE", 97)
        monkeypatch.setattr(_influence, "_SETS_AT_ONCE", 2)


@pytest.mark.usefixtures("_blocking")
@pytest.mark.parametrize("penalty", [None, (1.0, 2.5)])
@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("family_sizes", [(1,), (1, 3, 8)])
def test_covariance_is_that_of_the_influence_values(penalty, missing, family_sizes):
    X, y, options = draw(
        0, penalty=penalty, missing=missing, family_sizes=family_sizes, prevalence=0.3
    )
    values = np.array([literal_influence(X, y, members, penalty) for members in SETS])
    if "groups" in options:
        options["groups"] = groups = options["groups"] * 7919 % 1009  # labels in no order
        labels = np.unique(groups)
        values = values @ (groups[:, None] == labels) * (len(labels) / (len(labels) - 1)) ** 0.5
    named = mdr.evaluate(X, y, sets=SETS, **options)
    assert_allclose(named.covariance(), values @ values.T, atol=1e-14)
    assert_allclose(named.standard_error, np.linalg.norm(values, axis=1), atol=1e-14)
    other = mdr.evaluate(X, y, sets=SETS[:1], **options)
    data = {"X": X, "y": y, "groups": options.get("groups")}
    assert_allclose(other.covariance([0, *SETS[1:]], data=data), values @ values.T, atol=1e-14)
    found = mdr.search(X, y, top=1, **options)
    assert_allclose(found.covariance(SETS), values @ values.T, atol=1e-14)


def test_stratified_covariance_combines_the_strata():
    X, y, options = draw(1, n=3000, n_strata=3, missing=0.02)
    named, strata = mdr.evaluate(X, y, sets=SETS, **options), options["strata"]
    values = np.zeros((len(SETS), len(y)))
    for row, members in enumerate(SETS):
        complete, risk = (X[:, members] >= 0).all(1), named.rule(row)["risk"].to_dict()
        high = np.array([risk.get(tuple(cell)) == "high" for cell in X[:, members]])
        parts = [[complete & (strata == s) & (y == k) for k in (0, 1)] for s in range(3)]
        weights = np.array([a.sum() * b.sum() / (a | b).sum() for a, b in parts])
        for weight, classes in zip(weights / weights.sum(), parts, strict=True):
            for part in classes:
                wrong, n = high[part] != y[part], part.sum()
                values[row, part] = 2 * weight * (wrong - wrong.mean()) / (n * (n - 1)) ** 0.5
    assert_allclose(named.covariance(), values @ values.T, atol=1e-14)


@pytest.mark.parametrize("scheme", ["efron", "bayesian", "jackknife"])
def test_group_variance_is_what_the_bootstrap_weights_give(scheme):
    X, y, options = draw(2, family_sizes=(5,))
    totals = np.bincount(options["groups"], literal_influence(X, y, (0, 1)))
    weights = as_weights(scheme)
    drawn = weights.draw(np.random.default_rng(0), 20_000, len(totals))
    spread = ((drawn - 1) @ totals).std() / weights.constant(len(totals))
    named = mdr.evaluate(X, y, sets=[(0, 1)], **options)
    assert named.standard_error[0] == pytest.approx(spread, rel=0.03)


def cells_of(X, members):
    return np.ravel_multi_index(X[:, members].T, [3] * len(members))


@pytest.mark.parametrize("seed", range(4))
def test_comparison_and_confidence_set_are_the_plain_formulas(seed):
    X, y, _ = draw(seed, interaction=0.25 * seed)
    named, cells = mdr.evaluate(X, y, sets=SETS), [cells_of(X, members) for members in SETS]
    for other in range(1, len(SETS)):
        comparison = named.compare(0, other, 0.9)
        expected = plain.difference_interval(y, 1 - y, cells[0], cells[other], 0.9)
        assert_allclose((comparison.low, comparison.high), expected, atol=1e-12)
        assert comparison.difference == named.error[0] - named.error[other]
    assert named.confidence_set().tolist() == plain.confidence_set(y, 1 - y, cells).tolist()


@pytest.mark.parametrize("method", ["calibrated", "clt"])
def test_pvalue_is_where_the_interval_touches_zero(method):
    X, y, _ = draw(5)
    named = mdr.evaluate(X, y, sets=SETS)
    pvalue = named.compare(0, 1, method=method).pvalue
    assert 1e-12 < pvalue < 0.5
    assert named.compare(0, 1, 1 - pvalue, method=method).high == pytest.approx(0, abs=1e-5)
    assert named.compare(1, 0, method=method).pvalue == pytest.approx(pvalue)
    assert named.compare(0, 0, method=method).pvalue == 1


def test_comparison_on_the_accuracy_scale_and_after_a_search():
    X, y, _ = draw(6, interaction=0.9)
    found = mdr.search(X, y)
    error, accuracy = found.compare(0, -1), found.compare((1, 0), -1, scale="accuracy")
    assert_allclose([accuracy.low, accuracy.high], [-error.high / 4, -error.low / 4])
    assert "0 x 1 predicts better" in str(error)
    assert "0 x 1 predicts better" in str(accuracy)
    named = mdr.evaluate(X, y, sets=found.sets).compare(0, -1)
    assert error.low < named.low < named.high < error.high


def test_joint_statistic_survives_a_singular_matrix():
    X, y, _ = draw(7, interaction=0.8, main_effect=1)
    X[:, 5] = X[:, 0]
    null, folds = [1.2, 1.6, 1.6], np.arange(len(y)) % 5
    named = mdr.evaluate(X, y, sets=[(0, 1), (0,), (5,)], folds=folds)
    regular = named.joint_test(null[:2], sets=[0, 1])
    deviations = named.error[:2] - null[:2]
    expected = deviations @ np.linalg.solve(named.covariance([0, 1]), deviations)
    assert regular.statistic == pytest.approx(expected)
    assert regular.clt_pvalue == pytest.approx(stats.chi2.sf(expected, 2))
    singular = named.joint_test(null)
    assert (singular.statistic, singular.df) == (pytest.approx(expected), 2)
    assert named.joint_test(named.fit_error).pvalue > 0.9
    assert named.joint_test().pvalue < 1e-6


def test_joint_test_of_chance_allows_for_the_search():
    X, y, _ = draw(8, interaction=0, n_snps=60)
    test = mdr.search(X, y, top=10).joint_test()
    assert test.clt_pvalue < 0.001
    assert test.pvalue > 0.05


def test_simultaneous_intervals():
    X, y, _ = draw(9, n=3000)
    X[:, 5] = X[:, 0]

    def critical_values(sets):
        named = mdr.evaluate(X, y, sets=sets)
        low, high = named.confidence_interval(method="clt", simultaneous=True)
        return (high - low) / 2 / named.standard_error

    assert_allclose(critical_values([(0, 1), (5, 1)]), 1.959964, rtol=1e-6)
    assert_allclose(critical_values([(0, 1), (2, 3), (4,)]), 2.388, atol=0.04)  # Sidak's
    named = mdr.evaluate(X, y, sets=SETS)
    assert_allclose(
        named.confidence_interval(simultaneous=True).low, named.confidence_interval(0.99).low
    )


def test_confidence_set_says_when_it_may_reach_past_the_list():
    X, y, _ = draw(10, interaction=0, n_snps=10)
    with pytest.warns(UserWarning, match="past the 5 listed sets of order 2, of 45"):
        assert mdr.search(X, y, top=5).confidence_set().all()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert mdr.search(X, y, top=45).confidence_set().all()
        X, y, _ = draw(10, interaction=1.2, n_snps=10)
        assert mdr.search(X, y, top=5).confidence_set().tolist() == [True] + [False] * 4


@pytest.mark.parametrize("seed", range(3))
def test_smallest_sufficient_drops_noise_and_keeps_signal(seed):
    X, y, _ = draw(seed, n=1500, n_snps=12, interaction=0.6)
    found = mdr.search(X, y, order=[1, 2, 3])
    assert found.smallest_sufficient() == found.smallest_sufficient(0.9) == (0, 1)
    X, y, _ = draw(seed, n=1500, n_snps=12, interaction=0, main_effect=1)
    assert mdr.search(X, y, order=[1, 2, 3]).smallest_sufficient() == (0,)


def test_noise_does_not_displace_a_pure_pair_of_moderate_strength():
    penetrance = [[0.41, 0.59, 0.41], [0.59, 0.41, 0.59], [0.41, 0.59, 0.41]]
    leaders = []
    for seed in range(40):
        data = simulate.study(1000, 1000, 100, penetrance=penetrance, rng=seed)
        found = mdr.search(data.X, data.y, order=[1, 2], top=16)
        if found.beats_chance()[0]:
            leaders.append(found.smallest_sufficient())
    assert len(leaders) > 30
    assert set(leaders) == {(0, 1)}


def test_sets_that_are_not_there():
    X, y, _ = draw(11)
    found = mdr.search(X, y, top=3)
    with pytest.raises(ValueError, match="0 to 2"):
        found.compare(0, 3)
    with pytest.raises(ValueError, match=r"mdr\.evaluate"):
        found.compare(0, (0, 1, 2))
    with pytest.raises(TypeError, match="tuple of names"):
        found.rule(0.5)
    with pytest.raises(TypeError, match="one or more"):
        found.covariance([])
    with pytest.raises(ValueError, match="no factor named"):
        found.covariance([(0, 99)])
    with pytest.raises(ValueError, match="one for each of the 3"):
        found.joint_test([2, 2])


def test_a_mask_chooses_sets():
    X, y, _ = draw(11)
    found, mask = mdr.search(X, y, top=3), np.array([True, False, True])
    assert_allclose(found.covariance(mask), found.covariance([0, 2]))
    assert found.joint_test(sets=mask).sets == found.sets[::2]
    with pytest.raises(ValueError, match="different factors"):
        found.covariance([(1, 1)])
