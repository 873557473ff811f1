"""Reading a quantitative response."""

import numpy as np
import pandas as pd
import pytest

from tuplestat import io
from tuplestat._data._prepare import prepare_study

N = 300
RNG = np.random.default_rng(0)
X, Y = RNG.integers(0, 3, (N, 6)), RNG.normal(size=N).round(3)


def with_values(y, *values):
    return np.append(values, y[len(values) :])


@pytest.mark.parametrize("form", [np.array, list, pd.Series, lambda y: list(map(str, y))])
def test_many_numbers_are_a_trait(form):
    study = prepare_study(X, form(with_values(Y, np.nan)))
    assert np.array_equal(study.trait, Y[1:])
    assert not study.is_case.any()
    assert "quantitative trait" in repr(study)
    assert np.array_equal(prepare_study(study, exclude=[0]).trait, Y[1:])


@pytest.mark.parametrize("values", [(0, 1, 2), (0, 1, 2, 3), (0, 1, -9, 9), (1, 2, 7, 9, -9, 99)])
def test_few_numbers_are_asked_about(values):
    with pytest.raises(ValueError, match="quantitative=True"):
        prepare_study(X, np.resize(values, N))


def test_the_option_settles_it():
    counts = np.resize([0, 1, 2], N)
    assert np.array_equal(prepare_study(X, counts, quantitative=True, missing=0.5).trait, counts)
    assert np.array_equal(prepare_study(X + 1, counts, quantitative=True, missing=0).trait, counts)
    with pytest.raises(ValueError, match="has two values"):
        prepare_study(X, Y, quantitative=False)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (with_values(Y, np.inf), {}, "infinity"),
        (with_values(np.arange(N) % 2, 3, 4, 5), {}, "quantitative=True"),
        (Y * 1e200, {}, "other units"),
        (np.ones(N), {"quantitative": True}, "does not vary"),
        (np.arange(N) // 10, {"strata": np.arange(N) // 10}, "within any stratum"),
        (Y, {"strata": np.arange(N)}, "two subjects"),
        (Y, {"case": 1}, "case cannot apply"),
        (Y, {"covariates": 3 - 2 * Y}, "is the response"),
        (with_values(Y, -9, -9), {}, "missing=-9"),
        (["<0.1", *Y[1:]], {}, "holds text"),
    ],
)
def test_bad_traits_are_refused(y, options, message):
    with pytest.raises(ValueError, match=message):
        prepare_study(X, y, **options)


def test_a_stratum_of_one_is_left_out():
    study = prepare_study(X, Y, strata=with_values(np.arange(N) % 2, 5))
    assert study.notes == ("Left out 1 subject alone in a stratum.",)
    assert np.array_equal(study.trait, Y[1:])


def test_call_rates_are_compared_within_strata():
    batch = np.arange(N) % 2
    calls = X.astype(float)
    calls[np.flatnonzero(batch)[:50], 0] = np.nan
    assert "values of the trait" in prepare_study(calls, Y + 5 * batch).left_out[0]
    assert not prepare_study(calls, Y + 5 * batch, strata=batch).left_out


@pytest.mark.parametrize("values", [["0", "1.5", "-2", "3", "4.25", "7"], ["0", "1", "2"] * 2])
def test_plink_codes(tmp_path, values):
    values = ["-9", "NA", *values]
    calls = ["A A", "A G", "G G", "A G"] * 2
    rows = [f"f{k} s{k} 0 0 1 {x} {calls[k]}" for k, x in enumerate(values)]
    (tmp_path / "a.ped").write_text("\n".join(rows) + "\n")
    (tmp_path / "a.map").write_text("1 rs1 0 100\n")
    table = ["FID IID height", *(f"f{k} s{k} {x}" for k, x in enumerate(values))]
    (tmp_path / "a.txt").write_text("\n".join(table) + "\n")
    for options in ({}, {"phenotypes": tmp_path / "a.txt", "response": "height"}):
        few = len(set(values)) < 6 or None
        study = io.read_study(tmp_path / "a.ped", quantitative=few, **options)
        assert study.trait.tolist() == list(map(float, values[2:]))
