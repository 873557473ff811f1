"""The times and seasons of the tests for a trend and a change, as records really have them."""

import numpy as np
import pandas as pd
import pytest

from tuplestat import simulate, ustat
from tuplestat.ustat._shifts._record import read_record, seasons_of

X = simulate.ar1(120, 0.3) + 0.02 * np.arange(120)
MONTHS = pd.date_range("2000", periods=120, freq="MS")
TESTS = (ustat.trend_test, ustat.change_test)


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize(
    ("name", "times"), [("year", 1900 + np.arange(120)), ("time", np.arange(120) ** 1.5)]
)
def test_a_column_of_times_may_repeat_one(test, name, times):
    frame = pd.DataFrame({name: times, "flow": X}).iloc[np.insert(np.arange(120), 50, 50)]
    assert test(frame).to_dict() == test(frame.set_index(name)).to_dict()


@pytest.mark.parametrize("test", TESTS)
def test_columns_of_dates_are_not_tested(test):
    expected = test(pd.DataFrame({"flow": X}, MONTHS)).to_dict()
    numbered = pd.DataFrame({"date": MONTHS.strftime("%Y%m%d").astype(int), "flow": X})
    assert test(numbered).to_dict() == expected
    assert test(pd.DataFrame({"year": MONTHS.year, "flow": X}, MONTHS)).to_dict() == expected


@pytest.mark.parametrize("test", TESTS)
def test_a_long_table_of_stations_is_refused(test):
    frame = pd.DataFrame({"year": 1950 + np.arange(120) % 60, "flow": X})
    for table in (frame, frame.set_index("year")):
        with pytest.raises(ValueError, match=r"60 rows share.*give each a column"):
            test(table)


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("zone", ["Europe/London", "Asia/Tokyo", "America/Denver"])
def test_dates_keep_their_local_day(test, zone):
    expected, dates = test(X, times=MONTHS, period=12).to_dict(), MONTHS.tz_localize(zone)
    assert test(X, times=dates, period=12).to_dict() == expected
    assert test(pd.Series(X, dates), period=12).to_dict() == expected
    assert test(pd.DataFrame({"on": dates, "x": X}), period=12).to_dict() == expected


def test_the_index_comes_before_a_column_of_dates():
    frame = pd.DataFrame({"date": MONTHS[::-1].tz_localize("Asia/Tokyo"), "x": X}, MONTHS)
    assert ustat.trend_test(frame).to_dict() == ustat.trend_test(X, MONTHS).to_dict()


def test_hours_stay_even_when_the_clocks_change():
    hours = pd.date_range("2020-10-23", periods=120, freq="h", tz="Europe/London")
    assert ustat.trend_test(X, hours).slope == pytest.approx(ustat.trend_test(X).slope * 8766)


def test_durations_give_a_slope_per_second():
    days = pd.to_timedelta(np.arange(120), "D")
    for found in (ustat.trend_test(X, days), ustat.trend_test(pd.Series(X, days))):
        assert found.unit == "second"
        assert found.slope * 86_400 == pytest.approx(ustat.trend_test(X).slope)


def test_a_change_keeps_the_fraction_of_its_second():
    times = pd.date_range("2000", periods=120, freq="ms")
    found = ustat.change_test(X, times=times)
    assert pd.Timestamp(found.time) == times[found.location - 1]


@pytest.mark.parametrize("extra", [30, 30.1, 30.5, 30.9])
@pytest.mark.parametrize("dated", [False, True])
def test_an_extra_row_leaves_the_seasons_in_step(extra, dated):
    hours = np.append(np.arange(119), extra)
    times = pd.Timestamp("2000") + pd.to_timedelta(hours, "h") if dated else hours
    seasons = seasons_of(read_record(X, times, None, "raise"), 24)[0]
    assert np.array_equal(np.delete(seasons, 31), np.arange(119) % 24)


def test_a_repeated_friday_leaves_the_weekdays_in_step():
    days = pd.bdate_range("2000-01-03", periods=119)[np.insert(np.arange(119), 9, 9)]
    assert np.array_equal(seasons_of(read_record(X, days, None, "raise"), 5)[0], days.day_of_week)


def test_rows_alone_in_their_season_do_not_make_a_trend():
    found = ustat.trend_test(simulate.ar1(120, 0.0, columns=500), period=100)
    assert np.mean(found.pvalue < 0.05) < 0.07


def test_centring_few_cycles_does_not_make_a_change():
    columns = simulate.ar1(36, 0.8, columns=200).T
    pvalues = [ustat.change_test(x, period=12, n_resamples=99).pvalue for x in columns]
    assert np.mean(np.less(pvalues, 0.05)) < 0.09


@pytest.mark.parametrize("k", [1, 3])
def test_paired_samples_whose_dates_are_shifted_are_refused(k):
    flow = pd.Series(np.random.default_rng(0).normal(size=200), pd.date_range("2020", periods=200))
    with pytest.raises(ValueError, match="shifted against each other"):
        ustat.compare(flow[k:], flow[:-k] ** 3, paired=True)


def test_the_medians_of_a_change_are_free_of_the_seasons():
    months = np.arange(120)
    noise = np.random.default_rng(0).normal(scale=0.1, size=120)
    found = ustat.change_test(10 * np.sin(months * np.pi / 6) + (months >= 66) + noise, period=12)
    assert found.after - found.before == pytest.approx(1, abs=0.1)
