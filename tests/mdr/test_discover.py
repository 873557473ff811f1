"""Discovery against brute force."""

from functools import cache
from itertools import combinations

import numpy as np
import pytest

from reference import discovery as literal
from reference.random_studies import random_study
from tuplestat import io, mdr, simulate
from tuplestat.mdr._engine import _plan

RANKINGS = ("evidence", "interaction", "conditional", "joint")
XOR = [[0.1, 0.35, 0.1], [0.35, 0.1, 0.35], [0.1, 0.35, 0.1]]
RAW = {"window": None, "pcs": 0, "folds": 2, "keep_uneven_calls": True}


def literal_score(X, y, members, rank_by, strata=None):
    calls = X[:, members]
    complete, shape = (calls >= 0).all(1), tuple(calls.max(0) + 1)
    cells = np.ravel_multi_index(calls[complete].T, shape)
    risks = np.full(len(y), y[complete].mean())
    if strata is not None:
        risks = (np.bincount(strata, y) / np.bincount(strata))[strata]
    tables = [
        np.bincount(cells, weights[complete], np.prod(shape)).reshape(shape)
        for weights in (np.ones(len(y)), y * 1.0, risks)
    ]
    scores = literal.rank_scores(*tables)
    return {**scores, "evidence": min(scores["conditional"], scores["interaction"] + 4)}[rank_by]


@cache
def small_case(seed):
    rng, order, rank_by = np.random.default_rng(seed), 2 + seed % 2, RANKINGS[seed // 2 % 4]
    missing, n_strata = [(0, 1), (0.1, 1), (0, 3)][seed // 8]
    X, y, _, strata = random_study(
        rng, 300, 14 - 3 * order, levels=(2, 3, 4), missing=missing, n_strata=n_strata
    )
    sets = list(combinations(range(X.shape[1]), order))
    scores = {s: literal_score(X, y, s, rank_by, strata) for s in sets}
    return X, y, {"order": order, "rank_by": rank_by, "strata": strata}, scores


@pytest.mark.parametrize("seed", range(24))
def test_the_list_is_that_of_the_literal_formula(seed, cpu_path, monkeypatch):
    monkeypatch.setattr(_plan, "_FEWEST_SETS_TO_SCREEN", 0)
    X, y, options, scores = small_case(seed)
    found = mdr.discover(X, y, top=4, **options, **RAW)
    assert found.sets == sorted(scores, key=scores.get, reverse=True)[:4]
    np.testing.assert_allclose(found.score, [scores[s] for s in found.sets], atol=1e-5)


def awkward_case(seed):
    """With main effects, rare classes, missing calls and bands."""
    rng, order = np.random.default_rng(seed), 2 + seed % 3
    X, y, _, strata = random_study(
        rng,
        int(rng.choice([120, 500, 1500])),
        {2: 300 if seed % 9 == 0 else 50, 3: 20, 4: 10}[order],
        levels=[(3,), (2, 3), (2, 3, 4)][seed // 3 % 3],
        missing=0.05 * rng.integers(2),
        n_strata=int(rng.choice([1, 1, 4])),
    )
    for column in (2, 3):
        y |= (X[:, column] == 1) & (rng.random(len(y)) < 0.4)
    y[40:] &= rng.random(len(y) - 40) < rng.choice([1, 0.1])
    return X, y, {"order": order, "rank_by": RANKINGS[seed // 9], "strata": strata, "top": 8, **RAW}


@cache
def unscreened(seed):
    X, y, options = awkward_case(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_plan, "_FEWEST_SETS_TO_SCREEN", np.inf)
        return mdr.discover(X, y, **options)


@pytest.mark.parametrize("seed", range(36))
def test_the_screen_loses_no_set(seed, cpu_path):
    X, y, options = awkward_case(seed)
    found = mdr.discover(X, y, **options)
    assert found.sets == unscreened(seed).sets
    assert found.score.tolist() == unscreened(seed).score.tolist()


def test_nor_does_it_with_more_subjects_than_a_list_holds(cpu_path):
    study = simulate.study(3000, 140_000, 14, missing=0.01)
    options = {**RAW, "strata": np.arange(143_000) % 2}
    every = mdr.discover(study.X, study.y, top=91, **options)
    assert mdr.discover(study.X, study.y, top=3, **options).sets == every.sets[:3]


def test_the_pvalues_are_the_literal_ones():
    study = simulate.study(300, 400, 12, penetrance=XOR, frequencies=0.4)
    age = np.random.default_rng(1).normal(size=700) + study.y
    found = mdr.discover(study.X, study.y, top=5, covariates=age)
    Z = np.column_stack([np.ones(700), age])
    for test, design in (("interaction", literal.lower_order((3, 3))), ("joint", np.ones((9, 1)))):
        cells = [study.X[:, list(members)] @ [3, 1] for members in found.sets]
        nominal = [literal.set_test(study.y * 1.0, Z, own, design, True)[2] for own in cells]
        np.testing.assert_allclose(found.pvalue(test, adjusted=False), nominal, rtol=1e-5)
        np.testing.assert_allclose(found.pvalue(test), literal.holm(nominal, 66), rtol=1e-5)


@pytest.mark.parametrize("function", [mdr.search, mdr.discover])
@pytest.mark.parametrize("order", [2, 3, 4])
@pytest.mark.parametrize(
    ("first", "second"), [([1, 5, 9], [0, 2, 3, 7, 8]), ([1, 2, 3, 4], [3, 4, 5]), ([6], range(11))]
)
def test_between_takes_just_the_sets_with_a_factor_from_each_side(function, order, first, second):
    X, y, _, _ = random_study(np.random.default_rng(order), 200, 12, levels=(2, 3))
    options = {"order": order, "top": 500, **({"window": None} if function is mdr.discover else {})}
    wanted = [
        members
        for members in function(X, y, **options).sets
        if {*members} <= {*first, *second}
        and any(a in first and b in second for a in members for b in members if a != b)
    ]
    options["between"] = first, second
    found = function(X, y, **options)
    assert (found.sets, found.n_searched) == (wanted, len(wanted))
    parts = [mdr.run_shard(X, y, shard=(i, 3), of=function, **options) for i in (1, 2, 3)]
    assert mdr.merge(parts, X, y).to_dict() == found.to_dict()


@cache
def linked(spacing):
    study = simulate.study(
        500, 500, 90, penetrance=XOR, causal=[20, 70], frequencies=0.5, linkage=0.9
    )
    if spacing is None:
        return study, io.make_study(study.X, study.y)
    places = {"chromosome": 1 + np.arange(90) // 45, "position": spacing * (1 + np.arange(90) % 45)}
    return study, io.make_study(study.X, study.y, **places)


@pytest.mark.parametrize("spacing", [None, 150_000, 400_000])
@pytest.mark.parametrize(("order", "top"), [(2, 3), (2, 25), (3, 4)])
def test_signals_are_those_of_the_literal_clumping(spacing, order, top):
    simulated, study = linked(spacing)
    ranked = mdr.discover(study, order=order, top=4005, **RAW).sets
    r2, near = np.corrcoef(simulated.X.T) ** 2, []

    def is_linked(i, j):
        if spacing is None:
            return r2[i, j] >= 0.2
        return i // 45 == j // 45 and abs(i - j) * spacing <= 10**6

    if spacing:
        near = {s for s in ranked if any(is_linked(i, j) for i, j in combinations(s, 2))}
    expected = literal.clump([s for s in ranked if s not in near], is_linked, top)
    found = mdr.discover(study, order=order, top=top, window=10**6)
    assert found.sets == list(expected)
    assert [found.members(i) for i in range(len(expected))] == list(expected.values())
    assert set(found.nearby["set"]) <= set(near)
    assert order == 3 or (found.sets[0] == (20, 70) and len(found.members(0)) > 3)


@pytest.mark.parametrize("how", ["threads", "checkpoint", "shards", "executor"])
def test_every_way_of_running_gives_one_result(how, tmp_path):
    from concurrent.futures import ThreadPoolExecutor

    study, options = linked(150_000)[1], {"order": [2, 3], "top": 6}
    if how == "shards":
        parts = [mdr.run_shard(study, shard=(i, 2), of=mdr.discover, **options) for i in (1, 2)]
        found = mdr.merge(parts, study)
    else:
        with ThreadPoolExecutor(2) as pool:
            running = {
                "threads": {"workers": 3},
                "checkpoint": {"checkpoint": tmp_path / "state"},
                "executor": {"executor": pool},
            }
            found = mdr.discover(study, **options, **running[how])
    assert found.to_dict() == mdr.discover(study, workers=1, **options).to_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rank_by": "cv"}, "'evidence', 'interaction'"),
        ({"order": 7}, "at most 1,024"),
        ({"top": 10_001}, "at most 10,000"),
        ({"pcs": "many"}, "pcs must be one of 'auto'"),
        ({"pcs": -1}, "pcs must be at least 0"),
        ({"window": -1}, "window must be at least 0"),
        ({"between": [1, 2, 3]}, "between must be a pair"),
        ({"between": ([1], [])}, "it is empty"),
        ({"between": (1, 1)}, "none of order 2"),
        ({"between": (1, 2), "order": 1}, "none of order 1"),
        ({"between": (1, "7:1-5")}, "no factor or region named '7:1-5'"),
        ({"between": (1, "2:1-5")}, "no factor that can be searched"),
    ],
)
def test_bad_options_are_refused_with_the_cause(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mdr.discover(linked(150_000)[1], **options)


def test_between_takes_regions():
    found = mdr.discover(
        linked(150_000)[1], between=("chr1:3000000-3300000", ["2", 0]), window=None
    )
    assert (found.n_searched, found.sets[0]) == (3 * 46, (20, 70))
