"""The test for a trend, against its literal formulas."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import tuplestat
from reference import shifts
from tuplestat import io, simulate, ustat
from tuplestat.ustat._data._cosines import Noise
from tuplestat.ustat._shifts import _mann_kendall, _sen
from tuplestat.ustat._shifts._noise import slow_models

X = simulate.ar1(120, 0.3) + 0.02 * np.arange(120)
SHAPES = {
    "normal": lambda z, t: z + 0.002 * t,
    "rounded": lambda z, t: np.round(z + 0.004 * t, 1),
    "few values": lambda z, t: np.round(z + 0.01 * t),
    "mostly zero": lambda z, t: np.maximum(z - 0.5, 0),
    "a line": lambda z, t: 0.1 * t + 3,
    "a line with outliers": lambda z, t: t / 3 + 1e12 * (z > 1.5),
    "far from zero": lambda z, t: 1e9 + z,
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("period", [None, 2, 12])
@pytest.mark.parametrize("n", [37, 700, 1202])
def test_score_tau_and_slope_are_those_of_all_pairs(shape, period, n):
    rng, times = np.random.default_rng(n), np.arange(n, dtype=float)
    seasons = times % period if period else 0 * times
    if period is None and n != 700:
        times = np.sort(np.round(rng.random(n) * 20 * n)) / 20  # uneven, with a few ties
    x = SHAPES[shape](rng.standard_normal(n), times)
    x[rng.random(n) < 0.1] = np.nan
    found = ustat.trend_test(x, times, period, nan_policy="omit", missing=[])
    expected = shifts.score_tau_slope(x, times, seasons)
    assert (found.score, found.statistic, found.slope) == pytest.approx(expected, rel=1e-11, abs=0)


def test_selection_and_sorting_agree_with_the_loops_over_pairs(monkeypatch):
    x = np.round(simulate.ar1(400, 0.5, columns=12) * np.logspace(-0.3, 3, 12))
    monkeypatch.setattr(_mann_kendall, "_MOST_COMPARED", 400)
    looped = ustat.trend_test(x).to_frame()
    monkeypatch.setattr(_mann_kendall, "_MOST_COMPARED", 0)
    monkeypatch.setattr(_sen, "_MOST_FORMED", 0)
    pd.testing.assert_frame_equal(ustat.trend_test(x).to_frame(), looped, rtol=1e-12, atol=0)


@pytest.mark.parametrize("period", [None, 12])
def test_it_gives_pymannkendalls_numbers(period):
    mk, x = pytest.importorskip("pymannkendall"), np.round(X[:115], 1)
    x[[3, 40, 41]] = np.nan
    theirs = mk.seasonal_test(x, period) if period else mk.original_test(x)
    ours = ustat.trend_test(x, period=period, nan_policy="omit")
    assert (ours.score, ours.statistic, ours.slope, ours.intercept) == pytest.approx(
        (theirs.s, theirs.Tau, theirs.slope, theirs.intercept), rel=1e-12
    )


@pytest.mark.parametrize("n", [30, 450])
def test_the_pvalue_is_the_average_over_the_models(n):
    x, slow = (
        np.round(simulate.ar1(n, 0.5) + np.arange(n) / n, 1),
        slow_models(n, "slow", (0.3, 0.02)),
    )
    noise = Noise(n, slow)
    priors = [1 / 24] * 24 + [model.odds for model in slow]
    models = list(zip(noise.coefficients, noise.white, priors, strict=True))
    expected = shifts.trend_pvalue(x, models, noise.degrees)
    assert ustat.trend_test(x).pvalue == pytest.approx(expected, rel=1e-8)
    assert ustat.trend_test(np.exp(x), alternative="greater").pvalue == pytest.approx(expected / 2)
    assert ustat.trend_test(-x, alternative="greater").pvalue == pytest.approx(1 - expected / 2)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_the_interval_inverts_the_test(level):
    x = simulate.ar1(120, 0.3, columns=60) + np.outer(np.arange(120), np.linspace(-0.02, 0.02, 60))
    found = ustat.trend_test(x)
    low, high = found.confidence_interval(level)
    assert np.array_equal((low > 0) | (high < 0), found.pvalue < 1 - level)
    for end in (low, high):
        there = ustat.trend_test(x - np.outer(np.arange(120), end)).pvalue
        assert there == pytest.approx(1 - level, rel=0.08)
    assert found.confidence_interval((1 + level) / 2, alternative="less").high == pytest.approx(
        high
    )


@pytest.mark.parametrize(("phi", "theta"), [(0, 0), (0.8, 0), (0.95, -0.7)])
def test_its_size(phi, theta):
    shocks = np.random.default_rng(0).standard_normal((300, 4000))
    x = signal.lfilter([1, theta], [1, -phi], shocks, axis=0)[200:]
    assert 0.005 < np.mean(ustat.trend_test(x).pvalue < 0.05) < 0.07


def test_dates_give_a_slope_per_year():
    per_row = ustat.trend_test(X).slope
    for freq, rows in (("MS", 12), ("ME", 12), ("YS", 1), ("D", 365.25), ("h", 24 * 365.25)):
        dates = pd.date_range("1900-01-01", periods=120, freq=freq)
        for found in (
            ustat.trend_test(pd.Series(X, dates)[::-1]),
            ustat.trend_test(X, dates.astype(str).tolist()),
            ustat.trend_test(pd.DataFrame({"when": dates, "flow": X}), "when"),
        ):
            assert (found.slope, found.unit) == (pytest.approx(rows * per_row), "year")
    assert ustat.trend_test({"year": 2 * np.arange(120), "flow": X}).slope == pytest.approx(
        per_row / 2
    )


def test_columns_of_years_and_months_tell_the_time():
    frame = pd.DataFrame({"year": 1990 + np.arange(120) // 12, "month": 1 + np.arange(120) % 12})
    found = ustat.trend_test(frame.assign(flow=X)[::-1], period=12)
    assert (found.names, found.slope) == (("flow",), ustat.trend_test(X, period=12).slope)


def test_absent_dates_keep_the_seasons_in_step():
    x, kept = X + 9 * np.sin(np.arange(120) * np.pi / 6), np.arange(120) % 7 > 0
    expected = ustat.trend_test(np.where(kept, x, np.nan), period=12, nan_policy="omit")
    months = pd.date_range("1990-05-01", periods=120, freq="MS")
    visits = months + pd.to_timedelta(np.arange(120) * 11 % 27, "D")
    for times in (months, visits, 1990 + np.arange(120) / 12):
        found = ustat.trend_test(x[kept], times[kept], 12)
        assert (found.score, found.pvalue) == pytest.approx((expected.score, expected.pvalue))
        assert found.slope == pytest.approx(expected.slope, rel=0.02)


@pytest.mark.parametrize("period", [None, 4])
def test_each_column_gets_what_it_would_alone(period):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((60, 70)) + np.outer(np.arange(60), np.linspace(0, 0.2, 70))
    x[rng.random(x.shape) < 0.03], x[:, 5], x[:, 6] = np.nan, np.nan, 2.0
    frame = pd.DataFrame(x, pd.date_range("2000", periods=60, freq="QS"))[::-1]
    table = ustat.trend_test(frame, period=period, nan_policy="omit").to_frame()
    for j in (0, 20, 69):
        alone = ustat.trend_test(frame[j], period=period, nan_policy="omit").to_frame()
        names = ["n", "score", "slope", "low", "high", "pvalue"]
        assert table.loc[j, names].tolist() == pytest.approx(alone.loc[0, names].tolist())
    assert table.loc[6, ["slope", "pvalue"]].tolist() == pytest.approx([0, 1])
    tested = table.dropna().sort_values("pvalue")
    assert len(tested) == 69
    own = tested["pvalue"].to_numpy()
    holm = np.minimum(1, np.maximum.accumulate(own * np.arange(69, 0, -1)))
    assert tested["familywise_pvalue"].tolist() == pytest.approx(holm)
    assert tested["false_discovery_pvalue"].tolist() == pytest.approx(
        stats.false_discovery_control(own)
    )


def with_value(value):
    x = simulate.ar1(30, columns=60)
    x[4, 55] = value
    return x


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((X[:9],), "needs 10"),
        ((np.ones(30),), "constant"),
        ((with_value(np.nan),), "Column 55 has a missing value"),
        ((with_value(np.inf),), "Column 55 has the value inf"),
        ((with_value(-9999),), "missing=-9999"),
        ((X, np.arange(5)), "one value for each"),
        ((X, np.arange(120) // 2), "times repeat"),
        ((X, np.where(X > 3, np.nan, X)), "times has nan"),
        ((X, "when"), "names no column"),
        ((X, None, 1), "at least 2"),
        ((X, None, 119), "too few that share a season"),
        ((X, np.cumsum(np.exp(X)), 12), "no grid"),
    ],
)
def test_refusals(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        ustat.trend_test(*arguments)


def test_ordered_categories_have_a_test_but_no_slope():
    grades = pd.Series(pd.cut(X, 5))
    found = ustat.trend_test(grades)
    assert found.pvalue == ustat.trend_test(grades.cat.codes).pvalue
    assert np.isnan([found.slope, *found.confidence_interval()]).all()
    assert "nan" in str(found)


def test_a_stored_result_holds_no_rows_and_the_usual_intervals(tmp_path):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    x = simulate.ar1(5000, 0.3)
    found = ustat.trend_test(x)
    found.confidence_interval(0.8)
    found.save(tmp_path / "trend.zip")
    assert len(pickle.dumps(found)) < 2000 > len(json.dumps(found.to_dict()))
    for again in (tuplestat.load(tmp_path / "trend.zip"), pickle.loads(pickle.dumps(found))):
        assert (str(again), again.to_dict()) == (str(found), found.to_dict())
        for level in (0.8, 0.9, 0.99):
            assert again.confidence_interval(level) == found.confidence_interval(level)
        with pytest.raises(ValueError, match="run trend_test again"):
            again.confidence_interval(0.5)
        ends = again.plot().collections[0].get_segments()[0][:, 0]
        assert tuple(ends) == found.confidence_interval()
        with pytest.raises(ValueError, match="as tested"):
            again.plot(data=x[1:])
        assert np.array_equal(
            again.plot(data=x).lines[1].get_xydata(), found.plot().lines[1].get_xydata()
        )
    pyplot.close("all")


def test_real_series(shared_data):
    nile = ustat.trend_test(io.read_series(shared_data / "series" / "nile.csv"))
    assert (nile.score, nile.slope) == (-1387, -2.6)
    weather = ustat.trend_test(
        io.read_series(shared_data / "series" / "seattle_weather.csv"), period=12
    )
    assert (weather.familywise_pvalue < 0.05).tolist() == [False, True, True, False]
