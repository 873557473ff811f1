"""What the check for drift refuses, and its null model."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import fft, signal

from tuplestat import simulate, ustat
from tuplestat.ustat._data._cosines import SlowNoise, excursion, null_excursions, without_step

X, TIME = simulate.ar1(600, 0.3), np.arange(600)


def refusal(x, **options):
    try:
        ustat.bootstrap(x, "mean", n_resamples=1, **options)
    except ValueError as error:
        return str(error)
    return ""


def test_the_noise_is_fitted_to_the_slow_cosines():
    noise = SlowNoise.fit(X[:100])
    k, rho = np.arange(2, 29), noise.coefficients[5]
    whitening = 1 + rho**2 - 2 * rho * np.cos(np.pi * k / 100)
    expected = np.mean(whitening * fft.dct(X[:100], norm="ortho")[k] ** 2)
    assert noise.variances[5] == pytest.approx(expected)


def test_both_pvalues_are_chances_under_the_fitted_noise():
    rng, (n, size) = np.random.default_rng(0), (40, 4000)
    noise, time = SlowNoise.fit(without_step(X[:n], 20)), np.arange(n) - 19.5
    chances = []
    for rho, variance in zip(noise.coefficients, noise.variances, strict=True):
        shocks = rng.standard_normal((size, n))
        shocks[:, 0] /= np.sqrt(1 - rho**2)
        scale = np.sqrt(variance * noise.degrees / rng.chisquare(noise.degrees, (size, 1)))
        series = scale * signal.lfilter([1], [1, -rho], shocks)
        paths = np.cumsum(series - series.mean(axis=1, keepdims=True), axis=1)
        chances.append([np.mean(abs(series @ time) > 150), np.mean(abs(paths).max(axis=1) > 9)])
    found = (
        noise.contrast_pvalue(time, 150),
        noise.excursion_pvalue(9, null_excursions(n, size, rng)),
    )
    assert found == pytest.approx(noise.weights @ chances, rel=0.1)
    assert excursion(np.array([1.0, 2, -1, -2])) == (2, 3)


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
