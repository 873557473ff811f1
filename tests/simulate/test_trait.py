"""Simulated quantitative traits."""

import numpy as np
import pytest

from reference.discovery import fit_score
from reference.traits import cells_of
from tuplestat import simulate

MEANS = np.array([[1, 2, 0.5], [2, 1, 3], [1, 4, 1]])


@pytest.mark.parametrize("noise", ["normal", "lognormal", "t3", "poisson"])
def test_the_true_score_is_that_of_a_large_sample(noise):
    sd = None if noise == "poisson" else MEANS.T / 2
    model = {"means": MEANS, "sd": sd, "noise": noise, "causal": [3, 1], "linkage": 0.6}
    data = simulate.study(n_subjects=200_000, n_factors=5, **model)
    for members in ([1, 3], [3], [0, 2]):
        observed = fit_score(data.y - data.y.mean(), cells_of(data.X[:, members]))
        assert data.true_score(members) == pytest.approx(observed, abs=0.008)


def test_by_default_no_snp_matters():
    data = simulate.study(n_subjects=50, missing=0.1)
    assert (data.X.shape, data.true_error([0, 1])) == ((50, 20), 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"means": MEANS, "n_cases": 10}, "n_subjects="),
        ({"means": [1, 2]}, "means needs an axis"),
        ({"means": -MEANS, "noise": "poisson"}, "positive"),
        ({"means": MEANS, "sd": [1, 2, 3]}, "sd must"),
        ({"noise": "cauchy"}, "noise"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        simulate.study(**options)
