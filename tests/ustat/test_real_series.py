"""Lags, gaps, seasons and MCMC output, through each function and command."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tuplestat import io, simulate, ustat
from tuplestat.cli._main import main
from tuplestat.ustat._data import _memory
from tuplestat.ustat._data._ranking import Ranking
from tuplestat.ustat._data._series import as_series
from tuplestat.ustat._estimators import _replicates
from tuplestat.ustat._estimators._order_based import kendall_a
from tuplestat.ustat._hypothesis._saddlepoint import deflated

QUICK = {"n_resamples": 199}
PAIR = simulate.ar1(360, 0.5, columns=2, correlation=0.5)
MONTHS = pd.date_range("1990-01-01", periods=360, freq="MS")
SEASON = 4 * np.sin(np.arange(360) * np.pi / 6)


def tau(x, y):
    return stats.kendalltau(x, y, nan_policy="omit").statistic


def gappy():
    frame = pd.DataFrame(simulate.ar1(300, 0.5, columns=3, correlation=0.4), columns=list("abc"))
    frame.loc[::7, "a"] = frame.loc[3::11, "b"] = np.nan
    return frame


@pytest.mark.parametrize("rounded", [(), (0,), (0, 1)])
@pytest.mark.parametrize("n", [3, 10, 51, 200])
def test_median_and_spearman_are_numpys_and_scipys(n, rounded):
    x = 2 * PAIR[:n] + np.arange(n)[:, None] % 3 * 3
    x[:, rounded] = x[:, rounded].round()
    assert ustat.statistic(x, "spearman") == pytest.approx(stats.spearmanr(x).statistic, abs=1e-13)
    np.testing.assert_array_equal(ustat.statistic(x, "median"), np.median(x, axis=0))


def test_a_quantiles_interval_keeps_to_the_range():
    for seed in range(20):
        x = np.random.default_rng(seed).random(100) ** 4
        low = ustat.bootstrap(
            x, ustat.quantile("mean", [0.06, 0.08]), **QUICK
        ).confidence_interval()
        assert ((low.low >= x.min()) | np.isinf(low.low)).all()
    share = ustat.kernel("mean", columns="x", bounds=(0, 1))
    low, high = ustat.bootstrap(x, ustat.quantile(share, [0.02, 0.98])).confidence_interval()
    assert (low[0], high[1]) == (0, 1)


def test_spearmans_error_is_the_jackknifes():
    x = (2 * PAIR[:120]).round()
    left_out = [stats.spearmanr(np.delete(x, row, axis=0)).statistic for row in range(120)]
    boot = ustat.bootstrap(x, "spearman", blocks="iid", **QUICK)
    assert boot.standard_error == pytest.approx(np.std(left_out) * 119**0.5, rel=0.04)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"blocks": ustat.blocks.fixed(12)},
        {"blocks": np.arange(300) % 20},
        {"chains": np.arange(300) % 2},
        {"period": 6},
    ],
)
def test_a_lag_or_a_pair_gets_what_it_would_get_alone(options):
    frame, options = gappy(), {"nan_policy": "omit", **QUICK, **options}
    for lag in (None, [2, 1]):
        matrix = ustat.kendall_matrix(frame, lag=lag, **options).to_frame()
        row = matrix.query("first == 'b' and second == 'c'").iloc[0]
        alone = ustat.kendall_matrix(frame[["b", "c"]], lag=lag and 2, **options).to_frame()
        keys = ["statistic", "low", "high"]
        assert list(row[keys]) == list(alone.query("first < second").iloc[0][keys])
    found = ustat.bootstrap(frame["a"], ["kendall", "pearson"], lag=[3, 1], **options)
    alone = ustat.bootstrap(frame["a"], "pearson", lag=1, **options)
    assert tuple(np.array(found.confidence_interval())[:, 3]) == alone.confidence_interval()
    covariance = found.covariance()
    assert covariance[2, 3] > 0.6 * np.sqrt(covariance[2, 2] * covariance[3, 3])


def test_pairs_are_formed_before_gaps_are_closed():
    frame, omit = gappy().assign(note="text"), {"nan_policy": "omit", **QUICK}
    a, b, c = (frame[name].to_numpy() for name in "abc")
    expected = [tau(a[:-k], a[k:]) for k in (1, 2, 3)]
    np.testing.assert_allclose(ustat.autocorrelation(a, 3, **omit).statistic, expected)
    named = ustat.kernel("kendall", columns=["a", "b"])
    assert ustat.bootstrap(frame, named, lag=2, **omit).statistic == pytest.approx(
        tau(a[:-2], b[2:])
    )
    matrix = ustat.kendall_matrix(frame[["a", "b", "c"]], lag=[1, 2], **omit)
    assert matrix.statistic.loc[(2, "c"), "a"] == pytest.approx(tau(c[:-2], a[2:]))
    means = ustat.statistic(frame, ustat.kernel("mean", columns=["a", "b"]), nan_policy="omit")
    np.testing.assert_allclose(means, [np.nanmean(a), np.nanmean(b)])
    closed = a[~np.isnan(a)]
    assert ustat.symmetry_test(a, **omit).pvalue == ustat.symmetry_test(closed, **QUICK).pvalue
    pairs = pd.DataFrame({"x": a[:-1], "y": b[1:]}).dropna().to_numpy()
    for test in (ustat.kendall_test, ustat.independence_test):
        assert test(a, b, lag=1, **omit).pvalue == test(*pairs.T, **QUICK).pvalue


def test_several_lags_of_a_test_get_holms_pvalues():
    x, noise = simulate.ar1(500, 0.0, columns=2).T
    y = np.roll(x, 2) + 3 * noise
    for test in (ustat.kendall_test, ustat.independence_test):
        found = test(x, y, lag=range(4), **QUICK)
        assert found.pvalue == found.pvalues[2] == 4 * test(x, y, lag=2, **QUICK).pvalue < 0.001
        assert found.settings["lag"] == list(found.to_frame()["lag"]) == [0, 1, 2, 3]
        assert "family-wise p" in str(pickle.loads(pickle.dumps(found)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lag": []}, "each once"),
        ({"lag": [1, 1]}, "each once"),
        ({"lag": [0, 1]}, "lag"),
        ({"lag": 1, "period": 1}, "at least 2"),
        ({"lag": 1, "period": "year"}, "needs dates"),
        ({"lag": 1, "period": "years"}, "'year'"),
        ({"lag": 1, "period": 300}, "fewer than two"),
    ],
)
def test_bad_lags_and_periods(options, message):
    with pytest.raises(ValueError, match=message):
        ustat.bootstrap(PAIR[:, 0], "kendall", **options)


def test_seasons_are_refused_with_their_period():
    with pytest.raises(ValueError, match="period=12,"):
        ustat.bootstrap(PAIR[:, 0] + SEASON, "mean")
    with pytest.raises(ValueError, match="period='year', or period=12 to"):
        ustat.bootstrap(pd.Series(PAIR[:, 0] + SEASON, MONTHS.as_unit("ns")), "mean")


def test_a_season_changes_no_test_of_dependence_and_no_error_of_a_mean():
    frame = pd.DataFrame(PAIR + SEASON[:, None], MONTHS).drop(MONTHS[100:112])
    flat = pd.DataFrame(PAIR, MONTHS).drop(MONTHS[100:112])
    within = frame.groupby(frame.index.month).rank()
    for period in (12, "year"):
        for test in (ustat.kendall_test, ustat.independence_test):
            assert test(frame[0], frame[1], period=period).pvalue == pytest.approx(
                test(flat[0], flat[1], period=period).pvalue
            )
        found = ustat.kendall_matrix(frame, period=period, **QUICK)
        assert found.statistic.loc[0, 1] == pytest.approx(tau(within[0], within[1]))
        boot = ustat.bootstrap(frame[0], "mean", period=period, **QUICK)
        plain = ustat.bootstrap(flat[0], "mean", **QUICK)
        assert boot.standard_error == pytest.approx(plain.standard_error, rel=0.25)
        assert boot.settings["period"] == period


def test_other_tests_take_blocks_of_whole_cycles():
    found = ustat.symmetry_test(PAIR[:, 0] + SEASON, period=12, **QUICK)
    assert not (found.blocks.lengths % 12).any()
    assert found.pvalue > 0.01
    mean = ustat.kernel(lambda x: x, degree=1)
    assert (
        ustat.degenerate_test(PAIR[:, 0] + SEASON + 1, mean, projection=1, period=12).pvalue < 0.01
    )


def test_days_follow_the_local_clock():
    hours = pd.date_range("2024-03-20", periods=24 * 20, freq="h", tz="Europe/Berlin")
    x = pd.Series(100.0 * (hours.hour == 8) + simulate.ar1(len(hours), 0.0), hours)
    assert ustat.bootstrap(x, "variance", period="day", **QUICK).standard_error < 3


def test_a_kernel_is_mapped_over_variables_with_effective_sizes():
    draws = simulate.ar1(4000, 0.6, columns=2).reshape(4, 1000, 2) * [1, 1000]
    boot = ustat.bootstrap(draws, ["mean", "median"], **QUICK)
    assert boot.names == ("mean(0)", "mean(1)", "median(0)", "median(1)")
    expected = draws.var(axis=(0, 1)) / boot.standard_error[:2] ** 2
    np.testing.assert_allclose(boot.effective_size[:2], expected)
    np.testing.assert_allclose(expected, 4000 * 0.4 / 1.6, rtol=0.45)
    assert "effective size" in str(boot)


def test_columns_of_years_and_draws_tell_the_time():
    frame = pd.DataFrame({"year": np.arange(1600, 1960), "v": PAIR[:, 0]})
    shuffled = frame.sample(frac=1, random_state=0)
    expected = ustat.bootstrap(frame["v"], "mean", **QUICK).standard_error
    assert ustat.bootstrap(shuffled, "mean", **QUICK).standard_error == expected
    assert ustat.statistic(shuffled, "kendall", lag=1) == ustat.statistic(
        frame["v"], "kendall", lag=1
    )
    assert ustat.statistic(frame, "kendall") == pytest.approx(tau(frame["year"], frame["v"]))
    assert len(ustat.statistic(frame.assign(year=frame["year"] // 2 + 1000), "mean")) == 2


@pytest.mark.parametrize("lag", [None, 2, [1, 2]])
def test_a_saved_result_reads_its_data_again(lag):
    figure = pytest.importorskip("matplotlib.figure").Figure
    frame = gappy().fillna(-9999).set_index(MONTHS[:300]).assign(note="text")
    options = {"lag": lag, "missing": -9999, "nan_policy": "omit", "period": "year"}
    boot = ustat.bootstrap(frame, ustat.kernel("kendall", columns=["a", "b"]), **options, **QUICK)
    assert options.items() <= boot.settings.items()
    first = boot.plot("series", ax=figure().subplots())
    again = pickle.loads(pickle.dumps(boot)).plot("series", data=frame, ax=figure().subplots())
    np.testing.assert_array_equal(first.lines[0].get_xydata(), again.lines[0].get_xydata())
    assert [ax.get_xlabel() for ax in again.figure.axes] == ["", "Date"]


def test_plots_tell_chains_and_scales_apart():
    figure = pytest.importorskip("matplotlib.figure").Figure
    draws = simulate.ar1(1200, 0.3, columns=2).reshape(4, 300, 2) * [1, 1000]
    boot = ustat.bootstrap(draws, "mean", **QUICK)
    assert len(boot.plot(ax=figure().subplots()).figure.axes) == 2
    assert (
        len({line.get_color() for line in boot.plot("series", ax=figure().subplots()).lines}) == 4
    )
    found = ustat.autocorrelation(PAIR[:, 0], [1, 5, 9], **QUICK)
    assert list(found.plot(ax=figure().subplots()).lines[0].get_xdata()) == [1, 5, 9]


def test_the_commands(tmp_path, capsys):
    frame = gappy().add(SEASON[:300], axis=0).set_index(MONTHS[:300].rename("date"))
    frame.fillna(-99).to_csv(path := tmp_path / "monthly.csv")
    options = {"period": "year", "nan_policy": "omit"}

    def run(*words):
        flags = ["--period", "year", "--nan-policy", "omit", "--missing=-99", "--json"]
        main([*words[0].split(), str(path), *words[1].split(), *flags])
        return json.loads(capsys.readouterr().out)

    printed = run("autocorrelation", "--columns a --lags 3")
    expected = ustat.autocorrelation(frame["a"], 3, **options)
    np.testing.assert_allclose(printed["pvalues"], expected.sup_test().pvalues)
    assert {**options, "lag": [1, 2, 3], "missing": ["-99"]}.items() <= printed["settings"].items()
    printed = run("test kendall", "--columns a b --lag 0-1,4")
    expected = ustat.kendall_test(frame["a"], frame["b"], lag=[0, 1, 4], **options)
    np.testing.assert_allclose(printed["by_lag"]["pvalue"], expected.pvalues)
    expected = ustat.kendall_matrix(frame.diff(), lag=1, **options).statistic
    np.testing.assert_allclose(run("kendall-matrix", "--lag 1 --difference")["statistic"], expected)
    np.testing.assert_allclose(run("ustat", "--kernel median")["statistic"], frame.median())


def test_public_series(shared_data):
    folder = shared_data / "series"
    for case in json.loads((folder / "reference.json").read_text())["cases"]:
        frame = pd.read_csv(folder / case["file"])
        if case["transform"] in (None, "chain_0"):
            frame = frame.query("chain == 0") if case["transform"] else frame
            names = [case["x"], case["y"]]
            members = [ustat.kernel(name, columns=names) for name in ("spearman", "kendall")]
            found = ustat.statistic(frame, members, lag=case["lag"] or None)
            np.testing.assert_allclose(found, [case["spearman_r"], case["kendall_tau_b_r"]])
    draws = pd.read_csv(folder / "mcmc_eight_schools.csv")
    boot = ustat.bootstrap(draws, "mean", chains="chain")
    assert boot.names == ("mean(mu)", "mean(tau)")
    # Geyer's initial monotone sequence gives these.
    assert (np.abs(np.log2(boot.effective_size / [261, 138])) < 1).all()


@pytest.mark.parametrize("resampling", ["stationary", "circular"])
def test_linear_replicates_match_the_exact_ones(resampling, monkeypatch):
    x = simulate.ar1(30_000, 0.5, columns=2, correlation=0.3)
    options = {"resampling": resampling, "n_resamples": 64, "chains": np.arange(30_000) // 10_000}
    quick = ustat.bootstrap(x, "kendall", **options)
    monkeypatch.setattr(_replicates, "_MOST_CURVATURE", 0.0)
    exact = ustat.bootstrap(x, "kendall", **options)
    gaps = (quick.bootstrap_distribution - exact.bootstrap_distribution) / exact.standard_error
    assert 0 < np.abs(gaps).max() < 0.1


@pytest.mark.parametrize("phi", [0.0, 0.9, 0.9995])
def test_the_memory_of_a_very_long_series_is_the_exact_one(phi):
    z = _memory.standardised(simulate.ar1(2**20 + 77, phi))
    exact = _memory.memory(_memory.autocovariances(z))
    assert _memory.memory(_memory.lagged_sums(z)) == pytest.approx(exact, rel=0.1, abs=0.05)


def test_inversions_that_are_counted_in_pieces():
    x = simulate.ar1(2**18 + 3, 0.5, columns=2, correlation=0.3)
    halves = np.arange(len(x)) % 2
    omega = kendall_a(*map(Ranking.of, x.T)).pair_sums(halves, 2)
    whole, *own = (tau(*part.T) * len(part) * (len(part) - 1) for part in (x, x[::2], x[1::2]))
    assert omega.sum() == pytest.approx(whole - sum(own), rel=1e-11)


@pytest.mark.parametrize("count", [8, 30, 200, 1000])
def test_deflating_follows_students_t(count):
    for p in (0.999999, 0.6, 0.09, 0.05, 1e-5, 1e-30):
        expected = 2 * stats.t.sf(stats.t.isf(p / 2, count - 1) / 1.3, count - 1)
        assert deflated(p, count, 1.3) == pytest.approx(expected, rel=1e-7)


def test_times_of_day_set_the_order(tmp_path):
    clock = pd.date_range("2024-01-01 22:00", periods=360, freq="min").strftime("%H:%M")
    frame = pd.DataFrame({"time": clock, "a": PAIR[:, 0], "b": PAIR[:, 1]})[::-1]
    frame.to_csv(tmp_path / "clock.csv", index=False)
    for data in (frame, io.read_series(tmp_path / "clock.csv")):
        assert ustat.statistic(data, "kendall", lag=1) == pytest.approx(
            tau(PAIR[:-1, 0], PAIR[1:, 1])
        )


def assert_seasons(data, period, expected, **options):
    seasons = as_series(data, period=period, **options).seasons
    np.testing.assert_array_equal(pd.factorize(seasons)[0], pd.factorize(np.asarray(expected))[0])


@pytest.mark.parametrize("days", [0, 14])
def test_an_extra_row_moves_no_later_season(days):
    dates = MONTHS.insert(101, MONTHS[100] + pd.Timedelta(days=days))
    assert_seasons(pd.Series(np.append(PAIR[:, 0], 0), dates), 12, dates.month)


def test_monthly_visits_on_any_day_have_the_calendars_months():
    visits = MONTHS + pd.to_timedelta(np.arange(360) * 7 % 11, "D")
    assert_seasons(pd.Series(PAIR[:, 0], visits), "year", MONTHS.month)
    sites = pd.Series(PAIR.T.ravel(), MONTHS.append(MONTHS + pd.Timedelta(days=10)))
    assert_seasons(sites, "year", sites.index.month, chains=np.repeat([0, 1], 360))


@pytest.mark.parametrize("zone", ["Europe/London", "Asia/Tokyo", "America/New_York"])
def test_dates_with_a_zone_keep_their_local_day(zone, tmp_path):
    frame = pd.DataFrame({"date": MONTHS.tz_localize(zone), "a": PAIR[:, 0]})
    frame.to_csv(path := tmp_path / "zoned.csv", index=False)
    assert list(io.read_series(path).index) == list(MONTHS)
    for data in (frame, pd.read_csv(path), io.read_series(path)):
        assert_seasons(data, "year", MONTHS.month)


def test_a_column_of_hours_follows_the_local_clock():
    hours = pd.date_range("2020-03-22", periods=360, freq="h", tz="Europe/London")
    for dates in (hours, hours.astype(str)):
        assert_seasons(pd.DataFrame({"date": dates, "a": PAIR[:, 0]}), "day", hours.hour)


def test_a_huge_period_is_refused_with_its_cause():
    with pytest.raises(ValueError, match="fewer than two for each"):
        ustat.bootstrap(PAIR[:, 0], "mean", period=1e30)


def test_a_leap_day_moves_no_later_season():
    days = pd.date_range("2011-06-01", "2014-06-01")
    expected = days.strftime("%m-%d").str.replace("02-29", "02-28")
    assert_seasons(pd.Series(simulate.ar1(len(days), 0.5), days), "year", expected)


@pytest.mark.parametrize("period", [12, "year"])
def test_one_row_has_no_seasons(period):
    with pytest.raises(ValueError, match="One row"):
        ustat.bootstrap(pd.Series([1.0], MONTHS[:1]), "mean", period=period)
