"""The commands for trends, changes and two samples give what their functions give."""

import json

import numpy as np
import pandas as pd
import pytest

import tuplestat
from tuplestat import simulate, ustat
from tuplestat.cli import main

FRAME = pd.DataFrame(
    simulate.ar1(240, 0.3, columns=2) + np.array([10, 10.5]),
    pd.date_range("2000", periods=240, freq="MS", name="date"),
    ["a", "b"],
)
A, B = FRAME["a"], FRAME["b"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("both.csv")
    B[:100].to_csv("short.csv")
    A.to_csv("long.csv")
    pd.DataFrame({"a": A, "b": B[:100]}).to_csv("ragged.csv", index=False)
    FRAME.melt(var_name="site", ignore_index=False).sort_index(kind="stable").to_csv("sites.csv")
    return lambda line: (main(line.split()), *capsys.readouterr())


@pytest.mark.parametrize(
    ("line", "call"),
    [
        ("trend both.csv --period 12", lambda: ustat.trend_test(FRAME, period=12)),
        ("trend long.csv --memory short", lambda: ustat.trend_test(A, memory="short")),
        ("change both.csv --columns b", lambda: ustat.change_test(B)),
        (
            "change both.csv --kernel kendall --difference",
            lambda: ustat.change_test(FRAME.diff()[1:], "kendall"),
        ),
        (
            "compare both.csv --paired --statistic shift",
            lambda: ustat.compare(A, B, "shift", paired=True),
        ),
        ("compare long.csv short.csv", lambda: ustat.compare(A, B[:100])),
        ("compare ragged.csv", lambda: ustat.compare(A, B[:100])),
        ("compare sites.csv --by site --paired", lambda: ustat.compare(A, B, paired=True)),
        ("compare long.csv --split 2009", lambda: ustat.compare(A[:120], A[120:])),
        ("compare ragged.csv --columns a --split 50", lambda: ustat.compare(A[:50], A[50:])),
        ("two-sample both.csv --kernel gaussian", lambda: ustat.two_sample_test(A, B, "gaussian")),
        (
            "two-sample both.csv --split 2009-12-01",
            lambda: ustat.two_sample_test(FRAME[:120], FRAME[120:]),
        ),
    ],
)
def test_a_command_gives_its_functions_answer(run, line, call):
    pytest.importorskip("matplotlib")
    status, printed, errors = run(f"{line} --json --output r.zip --tsv r.tsv --plot r.svg")
    assert (status, errors) == (0, "")
    expected = call()
    for key in ("statistic", "pvalue"):
        assert json.loads(printed)[key] == pytest.approx(getattr(expected, key))
    assert "p-value" in str(tuplestat.load("r.zip"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (
            "change both.csv",
            "Name one with --columns, or pass a kernel of several, such as --kernel",
        ),
        ("trend ragged.csv", "--nan-policy omit"),
        ("trend both.csv --period 1", "--period must be at least 2"),
        ("compare long.csv", "two files"),
        ("compare long.csv --split soon", "no time of this series"),
        ("compare long.csv --split=", "no time of this series"),
        ("change long.csv --lag 1", "two columns, such as --kernel kendall"),
        ("trend sites.csv", "give each a column"),
        ("compare long.csv --split 1990", "no rows on one side"),
        ("compare long.csv short.csv --split 2005", "only one of"),
        ("compare long.csv short.csv --tsv short.csv", "would overwrite an input"),
    ],
)
def test_errors_speak_of_flags(run, line, cause):
    status, _, errors = run(line)
    assert status == 1
    assert cause in errors
