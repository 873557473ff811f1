import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kendalltau

from tuplestat import simulate, ustat
from tuplestat.ustat._data._series import as_series

A, B = simulate.ar1(400, 0.4, columns=2, correlation=0.5).T
DAYS = pd.date_range("2020-01-01", periods=400)
X, Y = pd.Series(A, DAYS, name="a"), pd.Series(B, DAYS, name="b")
SHUFFLE = np.random.default_rng(0).permutation(400)


def tau(x, y):
    return pytest.approx(kendalltau(x, y, nan_policy="omit").statistic)


@pytest.mark.parametrize("index", [DAYS, pd.RangeIndex(400), [f"s{k}" for k in range(400)]])
def test_indexes_are_aligned(index):
    x, y = X.set_axis(index), Y.set_axis(index).iloc[SHUFFLE]
    assert ustat.kendall_test(x, y).statistic == tau(A, B)
    for both in ((x, y), [x, y], {"x": x, "y": y}):
        assert ustat.statistic(both, "kendall") == tau(A, B)
    assert ustat.kendall_test(x[:-1], Y.set_axis(index)[1:]).statistic == tau(A[:-1], B[1:])


def test_other_dates_are_refused_or_omitted():
    with pytest.raises(ValueError, match="lag=30"):
        ustat.kendall_test(X[:-30], Y[30:])
    assert ustat.kendall_test(X[:-3], X[3:]).statistic == tau(A[:-3], A[3:])
    x, y = X.drop(DAYS[10]), Y.drop(DAYS[300])
    with pytest.raises(ValueError, match="share 398"):
        ustat.kendall_test(x, y)
    assert ustat.kendall_test(x, y, nan_policy="omit").statistic == tau(*x.align(y, join="inner"))
    with pytest.raises(ValueError, match="to_numpy"):
        ustat.kendall_test(X, pd.Series(B))


@pytest.mark.parametrize(("option", "length"), [("chains", 200), ("blocks", 20)])
def test_labels_are_aligned(option, length):
    labels = pd.Series(np.arange(400) // length, DAYS)
    expected = ustat.bootstrap(A, "mean", **{option: labels.to_numpy()}).standard_error
    assert ustat.bootstrap(X, "mean", **{option: labels.iloc[SHUFFLE]}).standard_error == expected
    with pytest.raises(ValueError, match=f"index of {option}"):
        ustat.bootstrap(X, "mean", **{option: labels.reset_index(drop=True)})


@pytest.mark.parametrize(
    "index",
    [
        DAYS,
        DAYS.tz_localize("America/New_York"),
        DAYS.strftime("%d/%m/%Y"),
        pd.Index(DAYS.date),
        pd.bdate_range("2020", periods=400),
        pd.date_range("1980", periods=400, freq="BME"),
        pd.period_range("1980", periods=400, freq="M"),
        pd.Index(np.arange(400) + 1600, name="year"),
        pd.Index(np.arange(400) / 10, name="time"),
        pd.timedelta_range(0, periods=400, freq="s"),
    ],
)
def test_times_order_the_rows_and_show_the_gaps(index):
    x = X.set_axis(index).iloc[SHUFFLE]
    assert as_series(x).rows.tolist() == list(A)
    holed = A.copy()
    holed[SHUFFLE[:60]] = np.nan
    for lag in (1, 3):
        expected = tau(holed[:-lag], holed[lag:])
        assert ustat.bootstrap(x.iloc[60:], "kendall", lag=lag).statistic == expected
        assert ustat.statistic(holed, "kendall", lag=lag, nan_policy="omit") == expected


def test_a_column_of_dates_orders_the_rows_and_is_not_stored():
    frame = pd.DataFrame({"day": DAYS.strftime("%Y-%m-%d"), "x": np.exp(A)}).iloc[SHUFFLE]
    found = ustat.transform(frame, "log_returns")
    np.testing.assert_allclose(found.columns["x"], np.diff(A))
    assert (found.times == DAYS[1:]).all()
    assert pickle.dumps(ustat.bootstrap(X, "mean")) == pickle.dumps(
        ustat.bootstrap({"a": A}, "mean")
    )


def test_a_return_spans_a_holiday_but_not_a_missing_value():
    x = pd.Series(A, pd.bdate_range("2020", periods=400)).drop("2020-05-01")
    assert len(ustat.transform(x, "difference").rows) == 398
    x.iloc[7] = np.nan
    assert len(ustat.transform(x, "difference", nan_policy="omit").rows) == 396


def test_repeated_dates_need_their_chains():
    panel = pd.DataFrame(
        {"x": A, "site": np.repeat(["p", "q"], 200)}, DAYS[:200].append(DAYS[:200])
    )
    with pytest.raises(ValueError, match=r"times repeat.*chains="):
        ustat.bootstrap(panel.x, "mean")
    assert ustat.bootstrap(panel.x, "mean", blocks=panel.index).blocks.count == 200
    found = ustat.kendall_matrix(panel.iloc[SHUFFLE], chains="site", lag=1)
    assert found.pairs.statistic[0] == tau(np.delete(A, [199, 399]), np.delete(A, [0, 200]))


@pytest.mark.parametrize("code", [-9999, -999.9, 9999, -99, 1e20])
def test_codes_are_asked_about(code):
    x = np.where(np.arange(400) % 50, A, code).astype(np.float32)
    with pytest.raises(ValueError, match="means a missing value"):
        ustat.bootstrap(x, "mean")
    found = ustat.bootstrap(x, "mean", missing=code, nan_policy="omit", blocks=np.arange(400) // 9)
    assert found.statistic == pytest.approx(A[np.arange(400) % 50 > 0].mean(), abs=1e-6)
    assert ustat.statistic(x, "mean", missing=[]) == pytest.approx(x.mean(dtype=float))


def test_unused_columns_may_hold_anything():
    frame = pd.DataFrame({"note": "text", "x": A, "holes": np.nan, "code": [-9999, *B[1:]]})
    found = ustat.bootstrap(frame, ustat.kernel("mean", columns="x"), nan_policy="omit")
    assert found.standard_error == ustat.bootstrap(A, "mean").standard_error


@pytest.mark.parametrize("levels", [[4, 3, 2, 1], ["low", "mid", "high", "top"]])
def test_ordered_categories_serve_ranks_only(levels):
    places = np.digitize(A, [-1, 0, 1])
    x = pd.Series(pd.Categorical.from_codes(places, levels, ordered=True))
    assert ustat.kendall_test(x, B).statistic == tau(places, B)
    assert ustat.kendall_matrix({"x": x, "y": B}).pairs.statistic[0] == tau(places, B)
    for refused in (
        lambda: ustat.statistic(x, "mean"),
        lambda: ustat.statistic(ustat.transform(x, lag=1).columns, "pearson"),
        lambda: ustat.symmetry_test(x),
        lambda: ustat.independence_test(x, B, statistic="distance_covariance"),
        lambda: ustat.transform(x, "difference"),
    ):
        with pytest.raises(ValueError, match="ordered categories"):
            refused()


def test_mcmc_output():
    xarray = pytest.importorskip("xarray")
    draws = A.reshape(2, 200)
    labelled = xarray.DataArray(draws, dims=["chain", "draw"], name="mu")
    expected = ustat.bootstrap(A, "mean", chains=np.repeat([0, 1], 200)).standard_error
    for x, chains in (
        (draws, "rows"),
        (draws.T, "columns"),
        (draws[:, :, None], None),
        (labelled, None),
        (labelled.T.to_dataset(), None),
        (labelled.to_dataframe().reset_index("chain"), "chain"),
    ):
        assert ustat.bootstrap(x, "mean", chains=chains).standard_error == expected
    assert as_series(labelled.expand_dims(k=["p", "q"])).names == ("mu[p]", "mu[q]")
    with pytest.raises(ValueError, match="chains='rows'"):
        ustat.bootstrap(draws, "mean")


@pytest.mark.parametrize("x", [A, np.column_stack([A, B]), A[::2, None]])
def test_a_plain_array_is_read_as_a_list_is(x):
    quick, general = as_series(x), as_series(x.tolist())
    assert (quick.names, quick.columns.tolist()) == (general.names, general.columns.tolist())
    assert not np.shares_memory(quick.columns, x)
    for value, message in ((np.nan, "missing value"), (-9999, "missing="), (np.inf, "inf")):
        with pytest.raises(ValueError, match=message):
            as_series(np.where(x == x.max(), value, x))
