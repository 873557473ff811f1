"""Comparisons of two series, against their literal formulas."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tuplestat
from reference import shifts
from tuplestat import simulate, ustat
from tuplestat.ustat._estimators._estimator import Run
from tuplestat.ustat._two_samples._compare import _bind
from tuplestat.ustat._two_samples._estimators import Shifts
from tuplestat.ustat._two_samples._samples import read_samples

X, Y = simulate.ar1(300, 0.4, rng=1), simulate.ar1(450, 0.2, rng=2) + 0.6


def lopsided(a, b):
    return np.tanh(b - 2 * a)


def samples_of(x, y):
    return read_samples(x, y, False, "auto", None, None, "raise")


@pytest.mark.parametrize("decimals", [0, 1, 12])
@pytest.mark.parametrize("n", [11, 300])
def test_the_statistics_are_those_of_all_pairs(n, decimals):
    x, y = np.round(X[:n], decimals), np.round(Y, decimals)
    differences = y - x[:, None]
    expected = {
        "auc": stats.mannwhitneyu(y, x).statistic / differences.size,
        "shift": np.median(differences),
        "variance": y.var(ddof=1) - x.var(ddof=1),
        lopsided: lopsided(x[:, None], y).mean(),
    }
    for statistic, value in expected.items():
        assert ustat.compare(x, y, statistic).statistic == pytest.approx(value, rel=1e-12)
    samples, ordered = samples_of(x, y), np.sort(differences, axis=None)
    values = Shifts(samples.x.ranking(0), samples.y.ranking(0))
    for k in np.linspace(0, len(ordered) - 1, 9).astype(int):
        assert values.select(k) == ordered[k]
        assert values.share_up_to(ordered[k]).value() == np.mean(ordered <= ordered[k])


@pytest.mark.parametrize("statistic", ["auc", lopsided])
@pytest.mark.parametrize("count", [14, 300])  # by a matrix, and by sweeps
@pytest.mark.parametrize("shared", [False, True])
def test_replicates_and_their_influence(statistic, count, shared, cpu_path):
    rng, x, y = np.random.default_rng(0), np.round(X, 1), np.round(Y, 1)
    kernel = lopsided(x[:, None], y) if callable(statistic) else (1 + np.sign(y - x[:, None])) / 2
    own = count if shared else count // 2
    first, second = np.arange(300) * own // 300, count - own + np.arange(450) * own // 450
    weights = rng.exponential(size=(count, 3))
    estimator = _bind(statistic, samples_of(x, y), Run())[1]
    values, influence = estimator.over(np.append(first, second), count)(weights)

    def literal(w):
        return shifts.weighted_mean(kernel, w[first], w[second])

    assert values == pytest.approx([*map(literal, weights.T)])
    for block in (0, count // 2, count - 1):
        w, nudge = weights[:, 1], 1e-5 * np.eye(count)[block]
        slope = (literal(w + nudge) - literal(w - nudge)) / 2e-5
        assert influence[block, 1] == pytest.approx(slope, abs=1e-9)


def test_independent_rows_get_the_classical_errors():
    error = np.sqrt(X.var() / 300 + Y.var() / 450)
    assert ustat.compare(X, Y, "mean", blocks="iid").standard_error == pytest.approx(error)
    paired = ustat.compare(X, X + 0.1 * Y[:300], "mean", paired=True, blocks="iid")
    assert paired.standard_error == pytest.approx(0.1 * Y[:300].std() / 300**0.5)
    above = (X[:, None] < Y) * 1.0
    delong = np.sqrt(above.mean(axis=1).var() / 300 + above.mean(axis=0).var() / 450)
    assert ustat.compare(X, Y, blocks="iid").standard_error == pytest.approx(delong, rel=1e-3)


@pytest.mark.parametrize("statistic", ["auc", "shift", "qn", "gini_mean_difference", lopsided])
@pytest.mark.parametrize("paired", [False, True])
def test_the_pvalue_agrees_with_the_interval_on_any_threads(statistic, paired):
    found = ustat.compare(X, Y[:300], statistic, paired=paired, workers=1)
    for end in found.confidence_interval():
        there = ustat.compare(X, Y[:300], statistic, paired=paired, null=end, workers=3)
        assert there.pvalue == pytest.approx(0.05, rel=0.02)


@pytest.mark.parametrize("shift", [3, 4, 5, 50])
def test_samples_that_hardly_overlap(shift):
    found = ustat.compare(X[:100], Y[:100] + shift)
    assert 0.85 < found.confidence_interval().low < 0.999
    assert found.pvalue < 1e-3
    assert ustat.two_sample_test(X[:100], Y[:100] + shift).pvalue < 1e-4


def test_a_short_busy_queue_is_seldom_told_from_its_own_law():
    rng, law = np.random.default_rng(0), simulate.queue(1_000_000, 0.8)
    pairs = [(simulate.queue(300, 0.8, rng=rng), rng.choice(law, 100)) for _ in range(250)]
    options = {"n_resamples": 199, "assume_stationary": True}
    for test, name in ((ustat.compare, "gini_mean_difference"), (ustat.two_sample_test, "energy")):
        assert np.mean([test(*pair, name, **options).pvalue < 0.05 for pair in pairs]) < 0.1


def test_sizes():
    x, y = simulate.ar1(150, 0.6, columns=200, rng=1).T, simulate.ar1(300, 0.6, columns=200).T
    options = {"n_resamples": 199, "assume_stationary": True}
    for test in (ustat.compare, ustat.two_sample_test):
        pvalues = np.array([test(*pair, **options).pvalue for pair in zip(x, y, strict=True)])
        assert np.mean(pvalues < 0.05) < 0.07 < 0.25 < np.mean(pvalues < 0.5)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("width", [1, 3])
def test_the_discrepancies_are_those_of_all_pairs(width, paired):
    x = simulate.ar1(260, 0.3, columns=3, rng=1)[:, :width]
    y = 2 * simulate.ar1(260 if paired else 170, 0.3, columns=3)[:, :width]

    def distance(a, b):
        return np.linalg.norm(a - b, axis=-1)

    def laplace(a, b):
        return np.exp(-(distance(a, b) if width > 1 else abs(a - b)))

    for kernel, options, literal in (
        ("energy", {}, lambda a, b: -distance(a, b)),
        ("gaussian", {"bandwidth": 2}, lambda a, b: np.exp(-(distance(a, b) ** 2) / 8)),
        (laplace, {}, lambda a, b: np.exp(-distance(a, b))),
    ):
        found = ustat.two_sample_test(x, y, kernel, paired=paired, **options)
        assert found.statistic == pytest.approx(shifts.discrepancy(literal, x, y))
        assert found.regenerative == pytest.approx(found.statistic, rel=0.15)
        assert found.pvalue < 0.01


def test_columns_are_matched_by_name_and_pairs_by_index():
    x, y = (
        pd.DataFrame(simulate.ar1(200, columns=2, rng=k) + np.array([0, 5]), columns=["a", "b"])
        for k in (1, 2)
    )
    for paired in (False, True):
        swapped = ustat.two_sample_test(x, y[["b", "a"]], paired=paired)
        assert swapped.statistic == ustat.two_sample_test(x, y, paired=paired).statistic
    x.index = y.index = pd.date_range("2000", periods=200)
    assert (
        ustat.compare(x.a, y.a[::-1], paired=True).pvalue
        == ustat.compare(x.a, y.a, paired=True).pvalue
    )
    assert ustat.compare(x, y, ustat.kernel("mean", columns="b"), paired=True).own == pytest.approx(
        (x.b.mean(), y.b.mean())
    )


def test_pairs_must_have_the_same_dates():
    dates = pd.date_range("2000", periods=300).to_numpy()
    with pytest.raises(ValueError, match="dates of x and y differ"):
        ustat.compare({"date": dates, "v": X}, {"date": dates[::-1], "v": Y[:300]}, paired=True)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ustat.compare(X, Y, paired=True), "300 and 450"),
        (lambda: ustat.compare(X, Y[:5]), "5 rows"),
        (lambda: ustat.compare(X, np.ones(40)), "'y' is constant"),
        (lambda: ustat.compare(X, np.cumsum(Y)), "'y' drifts"),
        (lambda: ustat.compare(X, Y, "mode"), "'auc', 'shift'"),
        (lambda: ustat.compare(X, Y.reshape(-1, 2)), "y has 2"),
        (lambda: ustat.compare(X.reshape(-1, 2), Y.reshape(-1, 2)), "one column with one"),
        (lambda: ustat.compare(X, Y, lambda a, b: np.log(b - a)), "must be finite"),
        (lambda: ustat.compare(pd.Series(pd.cut(X, 3)), pd.Series(pd.cut(Y, 4))), "same ordered"),
        (lambda: ustat.two_sample_test(X, Y, bandwidth=1), "Gaussian"),
        (lambda: ustat.two_sample_test(X, Y, ustat.kernel("mean")), "two rows"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("statistic", ["auc", "shift", "variance"])
def test_a_stored_comparison_holds_no_rows(statistic, tmp_path):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    found = ustat.compare(X, Y, statistic)
    found.save(tmp_path / "compare.zip")
    again, stored = tuplestat.load(tmp_path / "compare.zip"), pickle.dumps(found)
    assert not any(value.tobytes() in stored for value in np.append(X, Y))
    assert (str(again), again.to_dict()) == (str(found), found.to_dict())
    assert again.plot().patches
    with pytest.raises(ValueError, match="Pass data="):
        again.plot("samples")
    assert len(again.plot("samples", data=(X, Y)).lines) == 2
    pyplot.close("all")
