import numpy as np
import pandas as pd
import pytest

from tuplestat import io, ustat
from tuplestat.cli._main import main

X = np.random.default_rng(0).normal(20, 3, 60).round(2)
DAYS = pd.date_range("2020-01-01", periods=60)
MONTHS = pd.date_range("1950-01-01", periods=60, freq="MS")
YEARS = pd.date_range("1950-01-01", periods=60, freq="YS")
HOURS = pd.date_range("2020-01-12", periods=60, freq="h")


@pytest.fixture
def read(tmp_path):
    def read(text, *columns, **options):
        (tmp_path / "a.csv").write_text(text, "utf-8")
        return io.read_series(tmp_path / "a.csv", *columns, **options)

    return read


@pytest.mark.parametrize("order", [np.arange(60)[::-1], np.random.default_rng(1).permutation(60)])
@pytest.mark.parametrize(
    ("times", "spelling"),
    [
        *(
            (DAYS, x)
            for x in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y%m%d", "%Y/%m/%d")
        ),
        *((DAYS, x) for x in ("%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y", "%m/%d/%y")),
        *((HOURS, x) for x in ("%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M +0000")),
        *((MONTHS, x) for x in ("%Y-%m", "%b %Y", "%YM%m", "%m/%Y", "%Y%m", "%d/%m/%Y")),
        (YEARS, "%Y"),
    ],
)
def test_dates_set_the_order(read, times, spelling, order):
    frame = read(
        pd.DataFrame({"Date": times.strftime(spelling), "x": X}).iloc[order].to_csv(index=False),
        "x",
    )
    assert frame.x.tolist() == X.tolist()
    assert frame.index.tolist() == times.tolist()
    assert frame.attrs["reordered"]


@pytest.mark.parametrize(
    "columns",
    [
        {"Year": MONTHS.year, "Month": MONTHS.month},
        {"year": MONTHS.year, "month": MONTHS.strftime("%b")},
        {"day": HOURS.strftime("%Y-%m-%d"), "clock": HOURS.strftime("%H:%M")},
        {"month": MONTHS.strftime("%b-%y")},
        {"month": MONTHS.strftime("%Y%m")},
        {"week": pd.date_range("2020-06", periods=60, freq="W").strftime("%G-W%V")},
        {"time": np.arange(60) / 10},
        {"date": 43831 + np.arange(60)},
        {"timestamp": 1_600_000_000 + np.arange(60)},
        {"when": pd.period_range("2000", periods=60, freq="Q")},
        {"when": pd.date_range("2020-10-24", periods=60, freq="h", tz="Europe/Paris")},
    ],
)
def test_other_ways_to_tell_the_time(read, columns):
    assert read(pd.DataFrame({**columns, "x": X})[::-1].to_csv(index=False)).x.tolist() == list(X)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_dates_in_other_formats(tmp_path, suffix):
    frame, path = pd.DataFrame({"day": DAYS, "x": X})[::-1], tmp_path / f"a.{suffix}"
    getattr(frame, "to_excel" if suffix == "xlsx" else "to_parquet")(path, index=False)
    assert io.read_series(path, "x").x.tolist() == list(X)


def test_doubtful_and_bad_dates_are_asked_about(read):
    text = "d,x\n01/02/2020,1\n02/01/2020,2\n03/01/2020,3\n"
    with pytest.raises(ValueError, match="the day or the month"):
        read(text)
    assert read(text, dayfirst=True).x.tolist() == [2, 3, 1]
    assert read(text, dayfirst=False).x.tolist() == read(text, time=False).x.tolist() == [1, 2, 3]
    assert read("s,x\n2,5\n1,6\n", time="S").x.tolist() == [6, 5]
    with pytest.raises(ValueError, match="'2020-02-30' on line 3"):
        read("d,x\n2020-02-28,1\n2020-02-30,2\n2020-03-01,3\n")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x\n1\n\n\n2\n3\n\n\n", [1, np.nan, np.nan, 2, 3]),
        ('x\n1\n""\n2\n3\n', [1, np.nan, 2, 3]),
        ("x\n\n1\n\n2\n\n3\n\n", [1, 2, 3]),
        ("x\n\n1\n\n\n\n2\n\n3\n", [1, np.nan, 2, 3]),
        ("x,y\n1,1\n,\n\n2,2\n3,3\n,\n", [1, np.nan, 2, 3]),
        ("x,y\nNA,NA\n2,2\n3,3\n", [np.nan, 2, 3]),
        ("x\n(1.5)\n2.5-\n\N{MINUS SIGN}3\n\N{EN DASH}4\n5\n", [-1.5, -2.5, -3, -4, 5]),
    ],
)
def test_empty_cells_and_negatives(read, text, values):
    np.testing.assert_array_equal(read(text).x, values)


@pytest.mark.parametrize(
    ("top", "bottom", "skipped"),
    [
        ("Figures come as they are, with no promise, for study only.\nDay,x,y\n", "", [1]),
        ("Price,x,y\nTicker,ABC,ABC\nDate,,\n", "", [2, 3]),
        ("Day,x,y\n,degC,mm\n", "", [2]),
        ("Day,x,y\n-,[-],(mm)\n", "", [2]),
        (
            "Prices,,\n\n# a, b, c\nDay,x,y\n# more\n",
            "Total,1,2\nSource: us\n",
            [1, 2, 3, 5, 66, 67],
        ),
    ],
)
def test_skipped_lines_are_reported(read, top, bottom, skipped):
    rows = "".join(f"{day:%Y-%m-%d},{x},1\n" for day, x in zip(DAYS, X, strict=True))
    frame = read(top + rows + bottom)
    assert frame.x.tolist() == list(X)
    assert frame.attrs["skipped_lines"] == skipped


def test_a_header_is_guessed_only_where_it_is_plain(read):
    text = "2019,2020,2021\n1.5,2.5,3.5\n4.5,5.5,6.5\n"
    with pytest.raises(ValueError, match="header=True or header=False"):
        read(text)
    assert list(read(text, header=True)) == list(read(text, header=1)) == ["2019", "2020", "2021"]
    assert len(read(text, header=False)) == 3
    assert read("north,1\nsouth,2\neast,4\n")["column 2"].tolist() == [1, 2, 4]
    assert read("a:b\n1:2\n3:4\n", sep=":").b.tolist() == [2, 4]
    assert read("a,b\nc,d\n1,2\n3,4\n", header=1).a.tolist() == [1, 3]


def test_codes_are_asked_about(read):
    text = "x\n20.5\n-9999\n19\n21\n"
    with pytest.raises(ValueError, match="missing=-9999"):
        read(text)
    assert read(text, missing=-9999).x.mean() == pytest.approx(60.5 / 3)
    assert read(text, missing=[]).x.min() == -9999
    assert read("x\n1\n2\nM\n3\n", missing="M").x.isna().sum() == 1


def test_bad_options_are_named(read):
    for option, value in {
        "labels": 3,
        "header": 0,
        "sep": ",,",
        "time": 1,
        "missing": [None],
    }.items():
        with pytest.raises((TypeError, ValueError), match=option):
            read("x\n1\n", **{option: value})
    with pytest.raises(ValueError, match=r"labels.*'y'"):
        read("x\n1\n", labels="y")


def test_commands_read_time_and_gaps(tmp_path, capsys):
    x = pd.Series(np.random.default_rng(0).normal(size=300), pd.date_range("2020", periods=300))
    x.iloc[5::17] = np.nan
    path = tmp_path / "a.csv"
    path.write_text(
        "Station 12\n" + x.drop(x.index[8::31]).fillna(-9999)[::-1].to_csv(header=["x"])
    )
    x.iloc[8::31] = np.nan
    command = ["ustat", str(path), "--kernel", "kendall", "--lag", "1", "--json"]
    assert main(command) == 1
    assert "--missing=-9999" in capsys.readouterr().err
    assert main([*command, "--missing=-9999"]) == 1
    assert "--nan-policy omit" in capsys.readouterr().err
    assert main([*command, "--missing=-9999", "--nan-policy", "omit"]) == 0
    out, err = capsys.readouterr()
    assert (
        repr(ustat.statistic(pd.concat([x, x.shift(-1)], axis=1).dropna(), "kendall"))[:12] in out
    )
    assert "skipped 1 line" in err
    assert main([*command, "--missing=-9999", "--nan-policy", "omit", "--lag", "2"]) == 0
    assert "kendall, lag 2" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\noops,1\n2,3\n4,5\n5,6\n", "'oops' on line 2"),
        ("date,x\n20200103,3\n,2\n20200101,1\n", "line 3"),
        ("Datum,x\n3 Mai 2020,3\n2 Mai 2020,2\n", "time=False"),
        ("d,x\nJan-30,1\nJan-31,2\nFeb-01,3\n", "a day or a year"),
    ],
)
def test_no_row_or_date_is_passed_over(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_first_row_may_lack_its_values(read):
    assert read("g,x\na,\nb,2\nc,3\n").g.tolist() == ["a", "b", "c"]


def test_commands_take_the_layout(tmp_path, capsys):
    path = tmp_path / "a.csv"
    path.write_text("2019\t2020\n" + "".join(f"{x}\t1\n" for x in X))
    command = ["ustat", str(path), "--kernel", "mean", "--columns", "2019", "--sep", "tab"]
    assert main(command) == 1
    assert "--header yes" in capsys.readouterr().err
    assert main([*command, "--header", "yes"]) == 0
    assert "60 rows" in capsys.readouterr().out


@pytest.mark.parametrize("code", [65535, -9.99e8, -99900])
def test_unsigned_and_scaled_fill_values_are_asked_about(read, code):
    text = "temp\n" + "".join(f"{x}\n" for x in [*X, code])
    with pytest.raises(ValueError, match="means a missing value"):
        read(text)
    assert read(text, missing=code)["temp"].count() == len(X)


@pytest.mark.parametrize("values", [X, X.round(), X.astype(int) + 100])
def test_the_header_of_an_unnamed_series_is_no_row(read, values):
    text = pd.Series(values).to_csv(index=False)
    with pytest.raises(ValueError, match="whether the first line"):
        read(text)
    assert np.array_equal(read(text, header=True)["0"], values)
    assert np.array_equal(read(pd.Series(values).to_csv()).iloc[:, -1], values)
    assert len(read("0\n1.5\n0\n2\n0.25\n")) == 5


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *(
            (name, DAYS.strftime("%Y%m%d"))
            for name in ("trade_date", "dt", "MESS_DATUM", "ObsDate")
        ),
        ("MESS_DATUM", HOURS.strftime("%Y%m%d%H")),
        ("water_year", YEARS.year),
        ("Year", [f"{year}/{(year + 1) % 100:02}" for year in range(1965, 2025)]),
        ("Time", HOURS.strftime("%H:%M")),
        ("Time", [f"09:{minute:02}:30" for minute in range(60)]),
        ("Date", DAYS.strftime("%d%m%Y")),
        ("Date", DAYS.strftime("%m%d%Y")),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_less_usual_times_set_the_order(read, name, cells, step):
    frame = read(pd.DataFrame({name: cells, "x": X})[::step].to_csv(index=False))
    assert np.array_equal(frame["x"], X)
    assert frame.attrs["time"] == [name]


def test_times_that_cannot_be_read_are_asked_about_and_measurements_are_not_times(read):
    for name, cells in (("Date", range(60, 0, -1)), ("Time", ["9:00", "11:00", "10:00"] * 20)):
        with pytest.raises(ValueError, match="time=False"):
            read(pd.DataFrame({name: cells, "x": X}).to_csv(index=False))
    measured = pd.DataFrame(
        {"rain_per_year": (X * 70).round(), "dt": X, "year_built": 1950 + X // 1}
    )
    assert read(measured.to_csv(index=False)).attrs["time"] == []
