"""The test for a change, against its literal formulas."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import tuplestat
from reference import shifts
from tuplestat import io, simulate, ustat
from tuplestat.ustat._data._cosines import Noise, step
from tuplestat.ustat._shifts._noise import slow_models

X = simulate.ar1(300, 0.3) + 2 * (np.arange(300) >= 120)


@pytest.mark.parametrize("seed", range(6))
def test_the_statistic_and_the_place_are_pettitts(seed):
    x = np.round(simulate.ar1(40 + 90 * seed, 0.4, rng=seed), seed % 3)
    signs = np.sign(x[:, None] - x)
    path = np.abs([signs[:k, k:].sum() for k in range(1, len(x))])
    found = ustat.change_test(x)
    assert (found.statistic, found.location) == (path.max(), path.argmax() + 1)
    assert (found.before, found.after) == tuple(map(np.median, np.split(x, [found.location])))


@pytest.mark.parametrize("observed", [9, 25])
def test_the_pvalue_is_the_chance_under_the_fitted_noise(observed):
    rng, (n, size) = np.random.default_rng(0), (40, 4000)
    noise = Noise(n, slow_models(n, "slow", (1.1, 0.6)))
    fit, chances = noise.fit(X[:n], noise.cosines(step(n, 15))), []
    for rho, white, variance in zip(noise.coefficients, noise.white, fit.variances, strict=True):
        series = rng.multivariate_normal(np.zeros(n), shifts.covariance(n, rho, white), size)
        series *= np.sqrt(variance * noise.degrees / rng.chisquare(noise.degrees, (size, 1)))
        paths = np.cumsum(series - series.mean(axis=1, keepdims=True), axis=1)
        chances.append(np.mean(abs(paths).max(axis=1) > observed))
    assert fit.excursion_pvalue(observed, 20_000, rng) == pytest.approx(
        fit.weights @ chances, rel=0.1
    )


def test_slow_memory_under_noise_seldom_passes_for_a_change():
    shocks = np.random.default_rng(0).standard_normal((300, 300))
    rows = signal.lfilter([1, -0.7], [1, -0.95], shocks)[:, 200:]
    slow, short = (
        np.mean([ustat.change_test(x, memory=memory, n_resamples=99).pvalue < 0.05 for x in rows])
        for memory in ("slow", "short")
    )
    assert slow < 0.12 < 0.2 < short


def test_a_change_in_a_kernel():
    x = simulate.ar1(1000, 0.3, columns=2)
    x[400:, 1] = 0.8 * x[400:, 0] + 0.6 * x[400:, 1]
    spread = x[:, 0] * (1 + (np.arange(1000) >= 400))
    for data, kernel in (
        (x, "kendall"),
        (spread, "gini_mean_difference"),
        (spread, lambda a, b: abs(a - b)),
    ):
        found = ustat.change_test(data, kernel)
        assert found.pvalue < 0.05
        assert abs(found.location - 400) < 100
        parts = [ustat.statistic(part, kernel) for part in np.split(data, [found.location])]
        assert [found.before, found.after] == pytest.approx(parts)
    assert ustat.change_test(spread).pvalue > 0.05
    memory = np.append(simulate.ar1(500, 0.0), simulate.ar1(500, 0.7, rng=1))
    assert abs(ustat.change_test(memory, "kendall", lag=1).location - 500) < 60


def test_dates_gaps_and_seasons():
    dates = pd.date_range("2000", periods=300, freq="MS")
    x = pd.Series(X + 3 * (np.arange(300) >= 120) + 20 * np.sin(np.arange(300) * np.pi / 6), dates)
    x.iloc[10:20] = x.iloc[200:215] = np.nan
    found = ustat.change_test(x[::-1], period=12, nan_policy="omit")
    assert (found.location, found.time, found.next_time) == (120, "2009-12-01", "2010-01-01")
    assert found.pvalue < 0.001
    assert "after 2009-12-01 (row 120)" in str(found)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((X[:9],), "needs 10"),
        ((np.ones(30),), "constant"),
        ((X.reshape(-1, 2),), "one column"),
        ((X, "kendall"), "takes 2 column"),
        ((np.column_stack([X, X]), "kendall"), "No row has any influence"),
    ],
)
def test_refusals(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        ustat.change_test(*arguments)


@pytest.mark.parametrize("kernel", [None, "variance"])
def test_a_stored_result_holds_no_rows(kernel, tmp_path):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    found = ustat.change_test(X, kernel)
    found.save(tmp_path / "change.zip")
    assert len(pickle.dumps(found)) < 1000
    again = tuplestat.load(tmp_path / "change.zip")
    assert (str(again), again.to_dict()) == (str(found), found.to_dict())
    sides = again.plot().collections[0].get_segments()
    assert [side[0, 1] for side in sides] == [found.before, found.after]
    with pytest.raises(ValueError, match="not the series that was tested"):
        again.plot(data=X[1:])
    for kind in ("sum", "series"):
        drawn = again.plot(kind, data=X).lines[0].get_xydata()
        assert np.array_equal(drawn, found.plot(kind).lines[0].get_xydata())
    pyplot.close("all")


def test_the_nile(shared_data):
    found = ustat.change_test(io.read_series(shared_data / "series" / "nile.csv"))
    assert (found.time, found.location, found.statistic) == (1898, 28, 1617)
    assert found.pvalue < 0.01
