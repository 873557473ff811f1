import json

import numpy as np
import pandas as pd
import pytest

from tuplestat import simulate, ustat
from tuplestat.cli import main

RETURNS = simulate.ar1(600, 0.3, columns=2, correlation=0.5) / 50
PRICES = np.exp(np.cumsum(RETURNS, axis=0))
WAITS = simulate.queue(600)
CHAIN = np.tile(["north", "south"], 300)


@pytest.fixture
def run(tmp_path, capsys):
    path = tmp_path / "series.csv"
    columns = {"a": PRICES[:, 0], "b": PRICES[:, 1], "wait": WAITS, "chain": CHAIN}
    pd.DataFrame({**columns, "week": np.arange(600) // 7}).to_csv(path, index=False)

    def run(line, fails=False):
        command, *options = line.split()
        assert main([command, str(path), *options]) == int(fails)
        output = capsys.readouterr()
        return output.err if fails else json.loads(output.out) if "--json" in line else output.out

    return run


@pytest.mark.parametrize(
    ("line", "x", "kernel", "options"),
    [
        ("--columns a b --log-returns", RETURNS[1:], "kendall", {}),
        ("--columns b --difference --iid", np.diff(PRICES[:, 1]), "qn", {"blocks": "iid"}),
        ("--columns wait --lag 2", np.c_[WAITS[:-2], WAITS[2:]], "pearson", {}),
        ("--columns wait --atom 0", WAITS, "mean", {"blocks": ustat.blocks.atom(0)}),
        (
            "--columns wait --lag 1 --atom 0",
            np.c_[WAITS[:-1], WAITS[1:]],
            "kendall",
            {"blocks": ustat.blocks.atom(lambda x: x[:, 1] == 0)},
        ),
        ("--columns wait --clusters week", WAITS, "mean", {"blocks": ustat.blocks.fixed(7)}),
        ("--columns wait --resampling circular", WAITS, "mean", {"resampling": "circular"}),
        (
            "--columns wait --chains chain --lag 1",
            np.c_[WAITS[:-2], WAITS[2:]],
            "kendall",
            {"chains": CHAIN[2:]},
        ),
    ],
)
def test_the_command_equals_the_call(run, line, x, kernel, options):
    found = run(f"ustat {line} --kernel {kernel} --level 0.9 --json")
    boot = ustat.bootstrap(x, kernel, **options)
    expected = [boot.statistic, *boot.confidence_interval(0.9)]
    assert [found["statistic"], found["low"], found["high"]] == pytest.approx(expected)
    assert found["blocks"]["count"] == boot.blocks.count


def test_a_band(run):
    text = run("ustat --columns wait --kernel distance --cdf 1 2 --simultaneous")
    assert "95%, studentized, simultaneous" in text
    assert "P(distance <= 2)" in text


def test_the_matrix(run):
    found = run("kendall-matrix --columns a b wait --difference --json")
    assert found["columns"] == ["a", "b", "wait"]
    assert [pair["pvalue"] < 0.01 for pair in found["pairs"]] == [True, False, False]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--columns a b --kernel kendall", "--log-returns"),
        ("--columns wait --kernel kendall", "--lag 1"),
        ("--kernel mean", "--columns"),
        ("--columns wait --kernel mean --log-returns", "positive values"),
        ("--columns wait --kernel kendall --lag 0", "--lag must be at least 1"),
        ("--columns wait --kernel kendall --lag 600", "600 apart"),
        ("--columns wait --kernel mean --resamples 0", "--resamples must be at least 1"),
        ("--columns wait --kernel mean --resamples 19", "Pass --resamples 399 or more"),
        ("--columns wait --kernel mean --level 95", "--level must lie"),
        ("--columns wait --kernel mean --seed -1", "--seed must be a whole number"),
        ("--columns wait --kernel mean --block-length 0", "--block-length must be at least 1"),
        ("--columns wait --kernel mean --block-length 300", "or the default blocks"),
        ("--columns wait --kernel mean --atom -1", "or the default blocks"),
        ("--columns a wait --kernel kendall --atom 0", "Give --atom one value"),
        ("--columns wait --kernel mean --resampling circular --iid", "or --block-length only"),
        (
            "--columns wait --kernel mean --resampling circular --weights bayesian",
            "Leave --weights out",
        ),
        (
            "--columns wait --kernel mean --resampling circular --method studentized",
            "--method percentile, basic or normal, or --resampling blocks",
        ),
        ("--columns wait --kernel distance --quantile 2", "--quantile must lie"),
        ("--columns wiat --kernel mean", "wiat"),
    ],
)
def test_errors_name_a_remedy(run, line, message):
    assert message in run(f"ustat {line}", fails=True)


def test_a_label_typed_in_two_ways_is_asked_about(tmp_path, capsys):
    path = tmp_path / "draws.csv"
    pd.DataFrame({"wait": WAITS, "chain": ["North", *CHAIN[1:]]}).to_csv(path, index=False)
    assert main(["ustat", str(path), "--kernel", "mean", "--chains", "chain"]) == 1
    assert "both 'North' and 'north'" in capsys.readouterr().err


def test_errors_tell_how_to_choose_columns(run):
    assert "spaces, not commas" in run("kendall-matrix --columns a,b", fails=True)
    assert "name the other columns" in run("kendall-matrix --columns week wait", fails=True)


@pytest.mark.parametrize("name", ["n_resamples", "confidence_level", "{option}"])
def test_a_column_named_like_an_option_keeps_its_name(tmp_path, capsys, name):
    path = tmp_path / "draws.csv"
    pd.DataFrame({name: np.arange(600)}).to_csv(path, index=False)
    assert main(["ustat", str(path), "--kernel", "mean"]) == 1
    message = capsys.readouterr().err
    assert f"Column {name!r} drifts" in message
    assert "pass --assume-stationary." in message
