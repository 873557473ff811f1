"""What the check for drift refuses."""

import re

import numpy as np
import pandas as pd
import pytest

from tuplestat import simulate, ustat
from tuplestat._core._errors import InputError

X, TIME = simulate.ar1(600, 0.3), np.arange(600)


def refusal(x, **options):
    try:
        ustat.bootstrap(x, "mean", n_resamples=1, **options)
    except ValueError as error:
        return str(error)
    return ""


@pytest.mark.parametrize(
    ("x", "name"),
    [
        (X + 2 * (TIME >= 200), "change"),
        (X - TIME / 300, "trend"),
        (np.cumsum(X), "trend"),
        (X + np.sin(TIME * np.pi / 6), "trend"),
    ],
)
def test_a_refusal_names_the_function_or_the_command_that_answers(x, name):
    with pytest.raises(InputError, match=f"ustat.{name}_test") as caught:
        ustat.bootstrap(x, "mean")
    assert f"run tuplestat {name}" in caught.value.for_command({})


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (X + 2 * (TIME >= 200), "level shifts after about 20"),
        (X + 20 * (TIME >= 200), "level shifts after about 200 of its 600 rows"),
        (1.0 * (TIME >= 300), "level shifts after about 300"),
        (X - TIME / 300, "downward trend"),
        (TIME, "trend"),
        (np.cumsum(X), "random walk"),
        (X + np.sin(TIME * np.pi / 6), "seasons: it repeats about every 12.0 rows"),
        (X + 2 * np.sin(TIME * np.pi / 75), "seasons"),
        (X + 2 * (TIME % 2), "every 2.0 rows"),
    ],
)
def test_each_refusal_names_its_cause(x, cause):
    assert cause in refusal(x)
    assert not refusal(x, assume_stationary=True)


@pytest.mark.parametrize("period", [24, 20_000])
def test_seasons_of_a_long_series(period):
    x = simulate.ar1(100_000, 0.5) + np.sin(2 * np.pi * np.arange(100_000) / period)
    found = re.search(r"every ([\d,]+) rows", refusal(x))[1]
    assert int(found.replace(",", "")) == pytest.approx(period, rel=0.03)


def test_slow_regimes_under_noise_are_stationary():
    rng = np.random.default_rng(0)
    regimes = np.cumsum(rng.random((100, 500)) < 0.02, axis=1) % 2
    assert sum(bool(refusal(x)) for x in 2 * regimes + rng.standard_normal((100, 500))) <= 4


@pytest.mark.parametrize("count", [2, 8, 64])
@pytest.mark.parametrize(("scale", "shift", "cause"), [(1, 1.5, "level"), (3, 0, "spread")])
def test_chains_that_disagree(count, scale, shift, cause):
    draws, chains = simulate.ar1(500, 0.5, columns=count).T, np.arange(500 * count) // 500
    assert not refusal(draws.ravel(), chains=chains)
    draws[count // 2] = scale * draws[count // 2] + shift
    assert f"chains disagree in {cause}" in refusal(draws.ravel(), chains=chains)


def test_real_series(shared_data):
    def read(name):
        return pd.read_csv(shared_data / "series" / f"{name}.csv")

    assert "shifts after about 28 of" in refusal(read("nile").iloc[:, -1])
    assert "seasons: it repeats about every 36" in refusal(read("seattle_weather")["temp_max"])
    assert "drifts" in refusal(read("eustockmarkets")["DAX"])
    assert not refusal(np.diff(np.log(read("eustockmarkets")["DAX"])))
    assert not refusal(read("sunspots").iloc[:, -1])
    draws = read("mcmc_eight_schools")
    assert not refusal(draws["mu"], chains=draws["chain"])
