"""The search against brute force."""

from functools import cache
from itertools import combinations

import numpy as np
import pytest

from reference.mdr_search import literal_scores, literal_search
from reference.random_studies import random_options, random_study
from tuplestat import io, mdr
from tuplestat.mdr._engine import _plan


@cache
def small_case(seed):
    rng = np.random.default_rng(seed)
    order = 1 + seed % 4
    X, y, folds, strata = random_study(
        rng,
        int(rng.integers(60, 140)),
        {1: 9, 2: 7, 3: 6, 4: 6}[order],
        levels=[(3,), (2, 3), (2, 3, 5)][seed % 3],
        missing=0.1 * rng.integers(2),
        n_strata=int(rng.choice([1, 1, 3])),
    )
    options = {
        **random_options(rng),
        "strata": strata,
        "rank_by": ["cv", "cv", "fit", "gain"][seed // 4 % 4],
    }
    return X, y, order, folds, options, literal_search(X, y, order, folds, **options)


@pytest.mark.parametrize("seed", range(32))
def test_the_top_list_is_that_of_the_literal_formula(seed, cpu_path, monkeypatch):
    monkeypatch.setattr(_plan, "_FEWEST_SETS_TO_SCREEN", 0)
    X, y, order, folds, options, ranked = small_case(seed)
    found = mdr.search(X, y, order=order, folds=folds, top=5, consistency=True, **options)
    assert found.sets == [columns for columns, _ in ranked[:5]]
    for name in ("error", "balanced_accuracy", "fit_error", "n_subjects"):
        expected = [scores[name] for _, scores in ranked[:5]]
        np.testing.assert_allclose(getattr(found, name), expected, atol=1e-12)
    winners = [
        min(ranked, key=lambda item: (-round(item[1]["training"][fold], 11), item[0]))[0]
        for fold in range(4)
    ]
    assert found.consistency.tolist() == [winners.count(columns) for columns in found.sets]


@pytest.mark.parametrize("seed", range(48))
def test_the_screen_loses_no_set(seed, cpu_path):
    """Larger searches, over several tiles, against the exact scorer on every set."""
    rng = np.random.default_rng(seed)
    order = 2 + seed % 4
    n_factors = {2: 300 if seed % 16 == 0 else 70, 3: 26, 4: 14, 5: 10}[order]
    rank_by = ["cv", "cv", "fit", "gain"][seed // 4 % 4]
    X, y, folds, strata = random_study(
        rng,
        int(rng.choice([90, 256, 700, 1500])),
        n_factors,
        levels=[(3,), (2, 3), (2, 3, 3, 3, 3, 3, 9 if rank_by == "cv" and order < 5 else 4)][
            seed % 3
        ],
        missing=0.1 * rng.integers(2),
        n_strata=int(rng.choice([1, 1, 4])),
    )
    X[:, 3] = X[:, 0]  # ties
    options = {**random_options(rng), "strata": strata, "folds": folds, "rank_by": rank_by}
    sets = list(combinations(range(n_factors), order))
    study = io.make_study(X, y, keep_uneven_calls=True)
    everything = mdr.evaluate(study, sets=sets, consistency=True, **options)
    ranking = np.argsort(-everything.score.round(11), kind="stable")[: rng.choice([1, 7, 40])]
    found = mdr.search(
        study, order=order, top=len(ranking), consistency=True, workers=1 + seed % 3, **options
    )
    assert found.sets == [sets[place] for place in ranking]
    assert found.n_searched == len(sets)
    np.testing.assert_array_equal(found.consistency, everything.consistency[ranking])


@pytest.mark.parametrize("missing", [0, 0.05])
def test_counts_pass_65535(missing, cpu_path):
    rng = np.random.default_rng(1)
    X, y, folds, _ = random_study(rng, 230_000, 13, levels=(2, 3), missing=missing, n_folds=2)
    X[:, 1] = rng.integers(2, size=len(y))
    y[10:] &= X[10:, 2] != 0
    sets = list(combinations(range(13), 2))
    study = io.make_study(X, y, keep_uneven_calls=True)
    everything = mdr.evaluate(study, sets=sets, folds=folds, epsilon=0)
    found = mdr.search(study, top=20, folds=folds, epsilon=0)
    assert found.sets == [
        sets[place] for place in np.argsort(-everything.score.round(11), kind="stable")[:20]
    ]


def test_equation_4_with_more_than_65535_subjects():
    X, y, folds, _ = random_study(np.random.default_rng(2), 70_000, 2, levels=(2,), n_folds=2)
    found = mdr.search(X, y, folds=folds, epsilon=0.01, pooled=False)
    expected = literal_scores(X, y, (0, 1), folds, epsilon=0.01, pooled=False)
    assert found.error[0] == pytest.approx(expected["error"], abs=1e-12)


def test_included_factors_are_in_every_set():
    X, y, folds, _ = random_study(np.random.default_rng(3), 400, 24, missing=0.05)
    found = mdr.search(X, y, order=[2, 3, 4], include=[7, 2], folds=folds, top=10)
    others = [column for column in range(24) if column not in (2, 7)]
    assert found.n_searched == 1 + 22 + 231
    for size in (0, 1, 2):
        sets = sorted(tuple(sorted((2, 7, *more))) for more in combinations(others, size))
        scores = mdr.evaluate(X, y, sets=sets, folds=folds).score.round(11)
        expected = [sets[place] for place in np.argsort(-scores, kind="stable")[:10]]
        assert [s for s in found.sets if len(s) == size + 2] == expected


def test_ties_go_to_the_smaller_order_then_the_earlier_columns():
    y = np.arange(200) % 2
    found = mdr.search(np.tile(y[:, None], 40), y, order=[2, 1], top=3)
    assert found.sets == [(0,), (1,), (2,), (0, 1), (0, 2), (0, 3)]
