"""Searches of a quantitative trait: against brute force, and as users meet them."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import tuplestat
from reference import discovery, traits
from reference.random_studies import random_study
from tuplestat import io, mdr
from tuplestat.cli._main import main
from tuplestat.mdr._engine import _plan
from tuplestat.mdr._inference._residual_fit import ResidualFit
from tuplestat.mdr._scoring._sign_flips import SignFlips

N = 240
SEEDS = range(16)


@pytest.fixture
def screened(monkeypatch):
    monkeypatch.setattr(_plan, "_FEWEST_SETS_TO_SCREEN", 0)


@cache
def case(seed):
    """Each order plain; with missing calls; with strata and covariates; and with all of them."""
    rng, order, kind = np.random.default_rng(seed), 1 + seed % 4, seed // 4
    X, _, folds, strata = random_study(
        rng,
        N,
        [20, 12, 8, 7][order - 1],
        levels=(2, 3, 4) if order < 4 else (2, 3),
        missing=0.1 * (kind % 2),
        n_strata=[1, 1, 3, 20][kind],
    )
    covariates = rng.normal(size=(N, 2)) + 0.5 * (X[:, 1:3] == 1) if kind > 1 else None
    y = rng.lognormal(size=N) + (X[:, 0] == X[:, -1]) + (covariates[:, 0] if kind > 1 else 0)
    options = {"order": order, "strata": strata, "covariates": covariates, "folds": folds}
    sets = list(combinations(range(X.shape[1]), order))
    Z = traits.regressors(N, covariates, strata)
    return X, y, Z, sets, options | {"keep_uneven_calls": True}


@cache
def literal(seed, flip=None):
    X, y, Z, sets, options = case(seed)
    null = discovery.null_model(y, Z, False)
    r = null.residuals
    if flip is not None:
        stream = np.random.default_rng(0).integers(2**63)
        rng = np.random.default_rng([stream, flip])
        r = (
            discovery.flipped(null, rng)
            if flip < 2
            else traits.shuffled(null, options["strata"], rng)
        )
    return {s: traits.set_scores(X, r, s, options["folds"], options["strata"]) for s in sets}


@cache
def literal_rankings(seed):
    X, y, Z, sets, _ = case(seed)
    return {s: traits.ranking_scores(X, y, Z, s) for s in sets}


def assert_best(found, scores, rank_by, atol):
    best = sorted((x[rank_by] for x in scores.values()), reverse=True)[:4]
    np.testing.assert_allclose(found.score, best, atol=atol)
    np.testing.assert_allclose([scores[s][rank_by] for s in found.sets], best, atol=atol)
    assert len(set(found.sets)) == 4


@pytest.mark.usefixtures("cpu_path", "screened")
@pytest.mark.parametrize("seed", SEEDS)
def test_searches_and_sign_flips_are_those_of_brute_force(seed):
    X, y, _, _, options = case(seed)
    for rank_by in ("cv", "fit", "gain"):
        tested = mdr.permutation_test(X, y, top=4, rank_by=rank_by, n_resamples=2, **options)
        found, scores = tested.found, literal(seed)
        assert_best(found, scores, rank_by, 1e-9)
        for name in ("error", "fit_error"):
            assert getattr(found, name) == pytest.approx([scores[s][name] for s in found.sets])
        assert found.profile.error == pytest.approx(found.fit_error)
        maxima = [max(x[rank_by] for x in literal(seed, flip).values()) for flip in range(4)]
        assert tested.also_shuffled  # since the trait is lognormal
        maxima = np.maximum(sorted(maxima[:2]), sorted(maxima[2:]))
        assert tested.null_distribution == pytest.approx(maxima, abs=1e-9)


@pytest.mark.usefixtures("cpu_path", "screened")
@pytest.mark.parametrize("seed", SEEDS)
def test_discoveries_are_those_of_brute_force(seed):
    X, y, _, _, options = case(seed)
    for rank_by in ("evidence", "interaction", "conditional", "joint"):
        found = mdr.discover(X, y, top=4, rank_by=rank_by, window=None, pcs=0, **options)
        assert_best(found, literal_rankings(seed), rank_by, 1e-5)


@pytest.mark.parametrize("seed", [1, 5, 9, 13, 14])
def test_the_variances_of_cells_are_those_of_the_whole_matrix(seed):
    X, y, Z, _, options = case(seed)
    found = mdr.search(X, y, **options)
    members = found.sets[found.n_subjects.argmin()]
    fit = ResidualFit(found.design.trait.in_cells(members))
    table, order = fit.table, fit.table.trait.sample.subjects
    layers = traits.regressors(N, None, options["strata"])[order] * table.used[:, None]
    for margin in map(fit.margin, (None, 0, 1)):
        cells = np.eye(len(margin.sums))[margin.cells[table.cells]] * table.used[:, None]
        left = discovery.null_model(y, layers, False).unexplained(cells)
        left = discovery.null_model(y, Z[order], False).unexplained(left)
        expected = (fit.restored**2 @ left**2 + fit.mean_square) * cells.any(0)
        assert margin.variances == pytest.approx(expected)


def planted(n=1500, p=12):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.binomial(2, 0.4, (n, p))).add_prefix("s")
    age = rng.normal(50, 10, n)
    return X, 170 + 5 * ((X.s2 + X.s5) % 2) + 0.3 * age + rng.normal(0, 6, n), age


def test_the_interval_is_close_to_the_plain_formula():
    """They differ in how residuals get back their leverage."""
    X, y, age = planted()
    null = discovery.null_model(y.to_numpy(), traits.regressors(len(y), age), False)
    found = mdr.search(X, y, covariates=age, top=5)
    for members, low, high in zip(found.sets, *found.confidence_interval(), strict=True):
        cells = traits.cells_of(X[list(members)].to_numpy())
        expected = discovery.score_interval(null, cells, n_searched=66)
        assert (1 - high / 2, 1 - low / 2) == pytest.approx(expected, abs=3e-4)


def test_rules_and_differences_are_on_the_users_scale():
    X, y, age = planted()
    X.loc[:30, "s2"] = np.nan
    found = mdr.discover(X, y)
    cells, rule = y.groupby([X.s2, X.s5]), found.rule(0)
    assert found.sets[0] == ("s2", "s5")
    assert rule["subjects"].tolist() == cells.size().tolist()
    assert rule["mean"].tolist() == pytest.approx(cells.mean().tolist())
    assert rule["standard_error"].tolist() == pytest.approx(cells.sem().tolist())
    assert rule["level"].tolist() == ["low", "high"] * 4 + ["low"]
    assert "quantitative trait" in repr(found)
    assert "Odds" not in repr(found)
    X, y, age = planted()
    slope = np.linalg.lstsq(np.c_[(X.s2 + X.s5) % 2, age, np.ones(len(y))], y)[0][0]
    table = mdr.discover(X, y, covariates=age).to_frame()
    assert table["mean_difference"][0] == pytest.approx(slope)


def test_comparisons_and_units():
    X, y, age = planted()
    found = mdr.search(X, y, order=[1, 2, 3], top=8, covariates=age)
    assert found.smallest_sufficient() == ("s2", "s5")
    assert found.compare(("s2", "s5"), found.sets[-1]).pvalue < 1e-4
    assert found.covariance().diagonal() == pytest.approx(found.standard_error**2)
    assert found.joint_test().pvalue < 1e-4
    pairs = mdr.search(X, y, covariates=age)
    assert pairs.confidence_set().tolist() == [True] + [False] * 65
    assert pairs.gain_interval().low[0] > 0
    scaled = mdr.search(X, 1e40 * y - 3e41, covariates=age)
    assert np.allclose(scaled.confidence_interval(), pairs.confidence_interval())


def test_copies_of_a_subject_count_as_one_in_a_group():
    X, y, _ = planted(400)
    rows, options = np.repeat(np.arange(400), 4), {"sets": [("s2", "s5")]}
    copies = X.iloc[rows].reset_index(drop=True), y.to_numpy()[rows]
    once, grouped = mdr.evaluate(X, y, **options), mdr.evaluate(*copies, groups=rows, **options)
    assert np.allclose(grouped.confidence_interval(), once.confidence_interval(), atol=0.01)
    assert np.allclose(grouped.rule()["standard_error"], once.rule()["standard_error"])
    nulls = [
        mdr.permutation_test(*data, groups=groups, rank_by="fit", n_resamples=99).null_distribution
        for data, groups in (((X, y), None), (copies, rows))
    ]
    assert np.allclose(*nulls)


def test_matched_pairs_flip_together():
    X, y, _ = planted(100)
    design = mdr.search(X, y, strata=np.arange(100) // 2).design
    flips = design.sign_flips(1)
    ratios = flips(0, np.random.default_rng(0)) / design.residuals[flips.subjects]
    assert set(ratios.round(6)) == {-1, 1}


@pytest.mark.parametrize("option", [{"penalty": (1, 2)}, {"pooled": False}, {"consistency": True}])
def test_options_of_classes_are_refused(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))}.* is for cases and controls"):
        mdr.search(*planted(100)[:2], **option)


def test_a_saved_result_gives_no_value_away(tmp_path):
    X, y, _ = planted(600)
    X["rare"] = (X.index == (X.s2 == 0).idxmax()) | (X.s2 > 0) & (X.index % 3 == 0)
    found = mdr.evaluate(X, y, sets=[("s2", "rare"), ("s5",)])
    value = y[(X.s2 == 0).idxmax()]
    assert found.rule().loc[(0, True), "mean"] == pytest.approx(value)
    found.save(tmp_path / "found.zip")
    for loaded in (tuplestat.load(tmp_path / "found.zip"), pickle.loads(pickle.dumps(found))):
        rule, other = loaded.rule(0), loaded.rule(1)
        assert rule["mean"].isna().tolist() == [False, True] + [False] * 4
        by_subtraction = (other["mean"] @ other.subjects) - (rule["mean"] * rule.subjects).sum()
        assert abs(by_subtraction - value) > 0.1
        assert (abs(rule["mean"] - found.rule()["mean"]) < rule.standard_error / 2).sum() == 5
        assert rule["level"].equals(found.rule()["level"])
        assert loaded.rule(data=(X, y)).equals(found.rule())
        assert repr(loaded) == repr(found)
        assert loaded.to_dict() == found.to_dict()
        with pytest.raises(ValueError, match="another trait"):
            loaded.compare(0, 1, data=(X, y.to_numpy()[::-1]))
    pytest.importorskip("matplotlib").use("agg")
    assert "n = 1" in [text.get_text() for text in loaded.plot(set=0).texts]


@pytest.mark.parametrize("of", [mdr.search, mdr.permutation_test, mdr.discover])
def test_large_searches(of, tmp_path):
    X, y, age = planted(300, 30)
    options = {"covariates": age, "top": 5} | (
        {"n_resamples": 9} if of is mdr.permutation_test else {}
    )
    whole = of(X, y, **options).to_dict()
    shards = [mdr.run_shard(X, y, of=of, shard=(k, 2), **options) for k in (1, 2)]
    assert mdr.merge(shards, X, y, covariates=age).to_dict() == whole
    with ThreadPoolExecutor(2) as executor:
        assert of(X, y, executor=executor, **options).to_dict() == whole
    for _ in range(2):
        assert of(X, y, checkpoint=tmp_path / "state", **options).to_dict() == whole
    with pytest.raises(ValueError, match="other data"):
        of(X, y + X.s0, checkpoint=tmp_path / "state", **options)
    assert mdr.dry_run(X, y, of=of, **options).n_sets == 435


def test_a_checkpoint_knows_its_sign_flips(tmp_path, monkeypatch):
    X, y, _ = planted(100)
    mdr.permutation_test(X, y, n_resamples=3, checkpoint=tmp_path / "state")
    choices = SignFlips.choices
    monkeypatch.setattr(SignFlips, "choices", lambda *given: choices(*given)[::-1])
    with pytest.raises(ValueError, match="other permutations"):
        mdr.permutation_test(X, y, n_resamples=3, checkpoint=tmp_path / "state")


def test_the_command(tmp_path, capsys):
    X, y, _ = planted()
    X.assign(visits=np.digitize(y, [184, 190])).to_csv(tmp_path / "a.csv", index=False)
    command = ["discover", str(tmp_path / "a.csv"), "--response", "visits", "--rule"]
    assert main(command) != 0
    assert "--quantitative" in capsys.readouterr().err
    assert not main([*command, "--quantitative"])
    assert "Standard error" in capsys.readouterr().out
    assert not main([*command, "--quantitative", "--json"])
    assert json.loads(capsys.readouterr().out)["rule"]["set"] == ["s2", "s5"]


def test_public_data(shared_data):
    study = io.read_study(shared_data / "studies" / "gametes_quantitative.tsv.gz")
    assert mdr.search(study).sets[0] == mdr.discover(study).sets[0] == ("M0P0", "M0P1")
    mice = io.read_study(shared_data / "cohorts" / "mice.bed", region="17")
    assert mice.n_subjects == 1410
    assert mdr.discover(mice, top=5).singles["pvalue_adjusted"][0] < 1e-10
