"""The path with a weight for each subject, against the one that counts by class."""

from functools import cache

import numpy as np
import pytest

from reference.random_studies import random_study
from tuplestat import mdr
from tuplestat.mdr._scoring import _design
from tuplestat.mdr._scoring._residuals import Residuals


def case(seed):
    rng, order = np.random.default_rng(seed), 1 + seed % 3
    X, y, _, _ = random_study(
        rng, 600, {1: 9, 2: 80, 3: 16}[order], levels=(2, 3), missing=0.05 * (seed // 3 % 2)
    )
    strata = [np.arange(600) // 2, np.arange(600) // 4, rng.integers(30, size=600)][seed // 6 % 3]
    if seed // 6 % 3 == 0:
        y[1::2] = ~y[::2]
    options = {"order": order, "strata": strata, "top": 6, "keep_uneven_calls": True}
    return X, y, options | {"rank_by": ["cv", "fit", "gain"][seed // 18], "n_resamples": 2}


@cache
def by_class(seed):
    X, y, options = case(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_design, "_FEW_STRATA", np.inf)
        return mdr.permutation_test(X, y, **options)


@pytest.mark.parametrize("seed", range(54))
def test_the_list_and_the_permutations_are_the_same(seed, cpu_path, monkeypatch):
    monkeypatch.setattr(_design, "_FEW_STRATA", 0)
    monkeypatch.setattr(_design, "_SMALL_STRATUM", np.inf)
    X, y, options = case(seed)
    tested = mdr.permutation_test(X, y, **options)
    assert tested.sets == by_class(seed).sets
    np.testing.assert_allclose(
        tested.null_distribution, by_class(seed).null_distribution, atol=1e-11
    )


@pytest.mark.parametrize("n", [2, 63, 5000])
def test_the_digits_add_up_to_the_residuals(n):
    values = np.random.default_rng(n).standard_t(2, n)
    residuals = Residuals.of(values, np.array([0, n], np.int32), n // 64 + 1)
    digits = np.unpackbits(residuals.masks.view(np.uint8), axis=1, bitorder="little")[:, :n]
    errors = (
        values - values.mean() - residuals.step * (residuals.signs << residuals.places) @ digits
    )
    assert np.abs(errors).sum() == pytest.approx(residuals.error_sum)
    assert np.linalg.norm(errors) <= 0.36 * values.std()
