"""Frozen rules on new subjects, against literal formulas, SciPy and statsmodels."""

import json
import pickle
from dataclasses import FrozenInstanceError, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tuplestat
from reference.every_result import small_study
from tuplestat import io, mdr

PAIR = ("a", "b")


def cohort(seed, n=600, effect=1.2):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.binomial(2, [0.3, 0.3, 0.25, 0.5], (n, 4)), columns=list("abcd"))
    return X, rng.random(n) < 1 / (1 + np.exp(-effect * ((X.a + X.b).to_numpy() % 2 - 0.5)))


@pytest.fixture(scope="module")
def found():
    return mdr.search(*cohort(0, 2000))


def called_high(found, X, names=PAIR):
    risk = found.rule(names)["risk"]
    return np.array([risk.get(tuple(row)) == "high" for row in X[list(names)].to_numpy()])


def two_by_two(high, y):
    return np.array([[np.sum((high == h) & (y == c)) for c in (1, 0)] for h in (1, 0)])


def same(first, second):
    pd.testing.assert_frame_equal(first.to_frame(), second.to_frame())


def test_each_figure_is_the_textbooks(found):
    proportion = pytest.importorskip("statsmodels.stats.proportion")
    multitest = pytest.importorskip("statsmodels.stats.multitest")
    X, y = cohort(1)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)
    again = found.replicate(X, y)
    assert again.sets == found.sets
    for row, names in enumerate(again.sets):
        kept = X[list(names)].notna().all(axis=1).to_numpy()
        (a, b), (c, d) = table = two_by_two(called_high(found, X[kept], names), y[kept])
        assert again.n_subjects[row] == kept.sum()
        assert again.balanced_accuracy[row] == pytest.approx((a / (a + c) + d / (b + d)) / 2)
        assert again.odds_ratio[row] == pytest.approx(a * d / (b * c))
        exact = stats.fisher_exact(table, alternative="greater").pvalue
        assert again.nominal_pvalue[row] == pytest.approx(exact, rel=1e-8, abs=0)
        ends = proportion.confint_proportions_2indep(a, a + c, b, b + d, method="newcomb")
        assert np.array(again.confidence_interval())[:, row] == pytest.approx(0.5 + np.r_[ends] / 2)
        woolf = np.exp(np.r_[-1.96, 1.96] * np.sqrt((1 / table).sum())) * a * d / (b * c)
        limits = np.array(again.confidence_interval(scale="odds_ratio"))[:, row]
        assert limits == pytest.approx(woolf, rel=0.03)
    holm = multitest.multipletests(again.nominal_pvalue, method="holm")[1]
    np.testing.assert_allclose(again.pvalue, holm)
    refitted = mdr.evaluate(X, y, sets=again.sets)
    np.testing.assert_allclose(again.interaction_pvalue(), refitted.pvalue("interaction"))


def test_the_opposite_effect_does_not_replicate(found):
    X, y = cohort(1, effect=-1.2)
    again, refitted = found.replicate(X, y, sets=[PAIR]), mdr.evaluate(X, y, sets=[PAIR])
    assert again.pvalue[0] > 0.999
    assert again.confidence_interval().high[0] < 0.5
    assert "opposite" in str(again)
    assert refitted.beats_chance()[0]
    assert "refitted" in str(refitted)
    assert "replicate" in str(refitted)
    adjusted = found.replicate(X, y, sets=[PAIR], covariates=["d"])
    assert adjusted.pvalue[0] > 0.999


def test_strata_give_mantel_and_haenszel_and_an_exact_test(found):
    tables = pytest.importorskip("statsmodels.stats.contingency_tables")
    X, y = cohort(2, 300)
    strata, high = np.arange(300) % 7 % 4, called_high(found, X)
    again = found.replicate(X, y, sets=[PAIR], strata=strata)
    parts = [two_by_two(high[strata == s], y[strata == s]) for s in range(4)]
    pooled = tables.StratifiedTable(parts)
    assert again.odds_ratio[0] == pytest.approx(pooled.oddsratio_pooled)
    limits = np.ravel(again.confidence_interval(scale="odds_ratio"))
    assert limits == pytest.approx(pooled.oddsratio_pooled_confint(), rel=0.02)
    difference = tables.StratifiedTable([part.T for part in parts]).table
    weights = difference.sum(1).prod(0) / difference.sum((0, 1))
    rates = difference[:, 0] / difference.sum(1)
    expected = np.average(rates[0] - rates[1], weights=weights)
    assert again.balanced_accuracy[0] == pytest.approx((1 + expected) / 2)
    law = [1.0]
    for t in parts:
        law = np.convolve(law, stats.hypergeom.pmf(range(301), t.sum(), t[0].sum(), t[:, 0].sum()))
    assert again.pvalue[0] == pytest.approx(law[np.sum(high & y) :].sum(), rel=1e-8, abs=0)


def test_matched_pairs_give_mcnemar(found):
    X, y = cohort(3, 900)
    X = pd.concat([X[y][:301], X[~y][:301]], ignore_index=True)
    y, high = np.arange(602) < 301, called_high(found, X).reshape(2, -1)
    again = found.replicate(X, y, sets=[PAIR], strata=np.arange(602) % 301)
    up, down = np.sum(high[0] & ~high[1]), np.sum(~high[0] & high[1])
    test = stats.binomtest(up, up + down, alternative="greater")
    assert again.pvalue[0] == pytest.approx(test.pvalue, rel=1e-8, abs=0)
    assert again.odds_ratio[0] == pytest.approx(up / down)
    wilson = np.array(stats.binomtest(up, up + down).proportion_ci(method="wilson"))
    limits = np.ravel(again.confidence_interval(scale="odds_ratio"))
    assert limits == pytest.approx(wilson / (1 - wilson))


def test_covariates_give_logistic_regression(found):
    sm = pytest.importorskip("statsmodels.api")
    X, _ = cohort(4, 3000)
    rng, high = np.random.default_rng(0), called_high(found, X)
    z = rng.normal(size=3000) + high
    y = rng.random(3000) < 1 / (1 + np.exp(0.5 - z - 0.25 * high))
    again = found.replicate(X, y, sets=[PAIR], covariates=z)
    full = sm.Logit(y, np.c_[np.ones(3000), z, high]).fit(disp=0)
    null = sm.Logit(y, np.c_[np.ones(3000), z]).fit(disp=0)
    root = np.sqrt(2 * (full.llf - null.llf))
    assert stats.norm.isf(again.pvalue[0]) == pytest.approx(root, rel=0.01)
    assert again.odds_ratio[0] == pytest.approx(np.exp(full.params[2]), rel=0.05)


def test_matched_pairs_with_a_covariate_give_conditional_regression(found):
    sm = pytest.importorskip("statsmodels.api")
    X, y = cohort(3, 900)
    X = pd.concat([X[y][:300], X[~y][:300]], ignore_index=True)
    y, high = np.arange(600) < 300, called_high(found, X)
    z = np.random.default_rng(0).normal(size=600) + 0.5 * y + high
    X.loc[:9, "a"] = np.nan
    again = found.replicate(X, y, sets=[PAIR], strata=np.arange(600) % 300, covariates=z)
    differences = (np.c_[high, z][:300] - np.c_[high, z][300:])[10:]
    fit = sm.Logit(np.ones(290), differences).fit(disp=0)
    assert again.odds_ratio[0] == pytest.approx(np.exp(fit.params[0]), rel=1e-4)
    limits = np.ravel(again.confidence_interval(scale="odds_ratio"))
    assert limits == pytest.approx(np.exp(fit.conf_int()[0]), rel=0.01)


def measured(seed, n=600):
    X, y = cohort(seed, n)
    return X, 170 + 8 * y + 2 * X.c.to_numpy() + np.random.default_rng(seed).normal(0, 5, n)


@pytest.mark.parametrize("grouped", [False, True])
def test_a_trait_gives_least_squares_with_robust_errors(grouped, tmp_path):
    sm = pytest.importorskip("statsmodels.api")
    mdr.discover(*measured(0, 2000)).save(tmp_path / "found")
    found, (X, y) = tuplestat.load(tmp_path / "found"), measured(1)
    X.loc[::20, "a"] = np.nan
    kept, strata, groups = X.a.notna().to_numpy(), np.arange(600) % 3, np.arange(600) // 4
    options = {"covariates": ["c"], "strata": strata, "groups": groups if grouped else None}
    again, level = found.replicate(X, y, sets=[PAIR], **options), found.rule(PAIR)["level"]
    high = [level.get(cell) == "high" for cell in zip(X.a, X.b, strict=True)]
    model = sm.OLS(y[kept], np.c_[high, X.c, np.eye(3)[strata]][kept])
    fit = model.fit(cov_type="HC2")
    if grouped:
        fit = model.fit(cov_type="cluster", cov_kwds={"groups": groups[kept]})
    assert again.mean_difference[0] == pytest.approx(fit.params[0])
    assert again.effects["standard_error"][0] == pytest.approx(fit.bse[0], rel=0.01 * grouped)
    assert np.ravel(again.confidence_interval()) == pytest.approx(fit.conf_int()[0], abs=0.08)
    assert again.confidence_interval(1 - 2 * again.pvalue[0]).low[0] == pytest.approx(0, abs=1e-4)
    assert again.odds_ratio is None
    assert "Shown to replicate" in str(again)
    assert found.replicate(X, -y, sets=[PAIR], **options).pvalue[0] > 0.99
    with pytest.raises(ValueError, match="same kind of response"):
        found.replicate(io.make_study(*cohort(1)))


def test_copies_in_groups_add_no_evidence(found):
    X, y = cohort(5, 400, effect=0.6)
    once = found.replicate(X, y, sets=[PAIR])
    rows = np.arange(1600) % 400
    copied = found.replicate(X.iloc[rows].reset_index(drop=True), y[rows], sets=[PAIR], groups=rows)
    for scale in ("accuracy", "odds_ratio"):
        limits = [np.ravel(x.confidence_interval(scale=scale)) for x in (once, copied)]
        assert limits[1] == pytest.approx(limits[0], rel=0.02)
    assert np.log(copied.pvalue[0]) == pytest.approx(np.log(once.pvalue[0]), rel=0.15)


def test_an_adjustment_is_inherited_or_asked_for():
    (X, y), (new, response) = cohort(0), cohort(1)
    found = mdr.discover(X, y, covariates=["c"], strata="d")
    told = found.replicate(new, response, covariates=["c"], strata="d")
    same(found.replicate(new, response), told)
    with pytest.raises(ValueError, match=r"no column 'c'.*covariates=\[\]"):
        found.replicate(new.drop(columns="c"), response)
    without = found.replicate(new, response, covariates=[], strata=[])
    assert "no strata and no covariates" in str(without)
    with pytest.raises(ValueError, match="adjusted for covariates"):
        mdr.search(X, y, covariates=np.arange(600) % 7).replicate(new, response)


def test_components_carry_over_so_that_ancestry_does_not_replicate():
    rng, ancestry = np.random.default_rng(0), np.arange(400) % 2
    frequencies = rng.uniform(0.2, 0.8, (2, 1000))
    frequencies[:, :2] = [[0.2], [0.8]]
    (X, new), y = rng.binomial(2, frequencies[ancestry], (2, 400, 1000)), ancestry == 1
    y ^= rng.random(400) < 0.25
    found = mdr.evaluate(X, y, sets=[(0,), (1,)], pcs=2)
    assert found.replicate(new, y).pvalue.min() > 0.01
    assert found.replicate(new, y, pcs=0).study["n_components"] == 0
    assert mdr.evaluate(X, y, sets=[(0,)]).replicate(new, y).pvalue[0] < 1e-6
    with pytest.raises(ValueError, match=r"too few to show ancestry.*pcs=0"):
        found.replicate(new[:, :50], y)


def test_a_response_coded_otherwise(found):
    X, y = cohort(1)
    expected = found.replicate(X, y)
    same(found.replicate(X, y + 1), expected)
    same(found.replicate(X, np.where(y, "ill", "well"), case="ill"), expected)
    first, response = cohort(0, 2000)
    named = mdr.search(first, np.where(response, "p", "q"), case="p")
    same(named.replicate(X, np.where(y, "p", "q")), expected)
    inverted = mdr.search(first, 1 - response, case=0)
    with pytest.raises(ValueError, match="cases were 0 in the discovery"):
        inverted.replicate(X, 1 - y)
    same(inverted.replicate(X, 1 - y, case=0), expected)


def test_a_penalty_keeps_its_own_rule():
    found, (X, y) = mdr.search(*cohort(0), penalty=(1, 1.8)), cohort(1)
    high = called_high(found, X)
    assert (high != called_high(mdr.search(*cohort(0)), X)).any()
    again = found.replicate(X, y, sets=[PAIR])
    assert again.balanced_accuracy[0] == pytest.approx((high[y].mean() + 1 - high[~y].mean()) / 2)
    with pytest.raises(ValueError, match="high, or all low"):
        mdr.search(*cohort(0), penalty=(1, 1000), order=1).replicate(X, y)


def test_bins_keep_the_discoverys_edges():
    rng = np.random.default_rng(0)
    old, new = (pd.DataFrame({"age": rng.normal(mean, 10, 500)}) for mean in (50, 58))
    found, y = mdr.search(old, old.age.rank().to_numpy() > 250, order=1, bins=2), new.age > 60
    high, y = (new.age > np.sort(old.age)[249]).to_numpy(), y.to_numpy()
    again = found.replicate(new, y)
    assert again.balanced_accuracy[0] == pytest.approx((high[y].mean() + 1 - high[~y].mean()) / 2)
    same(found.replicate(io.make_study(new, y)), again)
    same(replace(found, bin_edges={}).replicate(new, y), again)
    with pytest.raises(ValueError, match="other bins"):
        found.replicate(io.make_study(new, y, bins=2))


def test_new_absent_and_constant_levels(found):
    X, y = cohort(1)
    X.loc[:9, "a"], X["b"], X["c"] = 3, X.b.clip(upper=1), 1
    again = found.replicate(X.drop(columns="d"), y)
    assert again.sets == [PAIR]
    assert again.to_frame().high_risk_cases[0] == np.sum(called_high(found, X) & y)
    assert again.mended == {"a": "10 subjects with a new level called low"}
    assert again.skipped["a", "c"] == "c was left out of this cohort: constant"
    assert again.skipped["a", "d"] == "d is absent"
    X, y = cohort(1)
    assert "has the levels 1, 2, 3" in found.replicate(X.assign(a=X.a + 1), y).skipped[PAIR]
    assert "count the other allele" in found.replicate(X.assign(a=2 - X.a), y).skipped[PAIR]


def genotyped(seed, alleles, *, letters=True, reverse=(), **changes):
    """The calls count the first allele. Those of ``reverse`` are listed the other way round."""
    X, y = cohort(seed, 2000 if seed == 0 else 600)
    pairs = dict(zip(X, alleles.split(), strict=True))
    for name in reverse:
        X[name], pairs[name] = 2 - X[name], pairs[name][::-1]
    if letters:
        X = X.apply(lambda x: x.map(lambda k: pairs[x.name][0] * k + pairs[x.name][1] * (2 - k)))
    first, second = zip(*pairs.values(), strict=True)
    options = {"names": ["rs1", "rs2", "rs3", "rs4"], "chromosome": list("1234")}
    options |= {"position": [100, 200, 300, 400], "allele_1": first, "allele_2": second}
    return io.make_study(X, y, **options | changes)


@pytest.mark.parametrize("letters_before", [True, False])
@pytest.mark.parametrize("letters", [True, False])
@pytest.mark.parametrize("reverse", ["", "a", "abcd"])
@pytest.mark.parametrize("alleles", ["AG CT AT CG", "TC CT TA CG", "TC GA TA GC"])
def test_any_two_codings_agree(found, letters_before, letters, reverse, alleles):
    before = mdr.search(genotyped(0, "AG CT AT CG", letters=letters_before))
    again = before.replicate(genotyped(1, alleles, letters=letters, reverse=reverse))
    expected = found.replicate(*cohort(1), sets=[x for x in found.sets if "d" not in x])
    np.testing.assert_allclose(again.odds_ratio, expected.odds_ratio)
    assert len(again.skipped) == 3
    assert all("rs4 may be on either strand" in why for why in again.skipped.values())
    assert ("strand flipped" in again.mended.get("rs1", "")) == alleles.startswith("TC")
    assert ("alleles swapped" in again.mended.get("rs1", "")) == bool(reverse)


def test_a_known_strand_needs_no_frequencies(found):
    before = mdr.search(genotyped(0, "AG CT AT CG"))
    again = before.replicate(genotyped(1, "AG CT AT CG", reverse="d"), same_strand=True)
    np.testing.assert_allclose(again.odds_ratio, found.replicate(*cohort(1)).odds_ratio)


def test_neighbours_are_called_possible_haplotypes():
    before = mdr.search(genotyped(0, "AG CT AC GT", chromosome=list("1134")))
    again = before.replicate(genotyped(1, "AG CT AC GT", chromosome=list("1134")))
    assert "Possible haplotypes: rs1 x rs2." in str(again)


def test_an_interaction_must_hold_beside_the_discoverys_main_effects():
    def tagged(seed):
        X, _ = cohort(seed, 1000)
        X["c"] = (X.a + X.b) % 2 * 2
        return X, X.c.to_numpy() + np.random.default_rng(seed + 9).normal(size=1000)

    found, (X, y) = mdr.discover(*tagged(0), window=None), tagged(1)
    assert found.replicate(X, y, sets=[PAIR]).interaction_pvalue()[0] < 1e-20
    tests = replace(found.described.tests, method="interactions also beside 1 main effect")
    found = replace(found, described=replace(found.described, tests=tests))
    again = found.replicate(X, y, sets=[PAIR])
    assert again.pvalue[0] < 1e-20
    assert again.interaction_pvalue()[0] > 0.01
    assert "main effects c" in str(found.replicate(X.drop(columns="c"), y, sets=[PAIR]))


def test_ids_positions_and_contradictions():
    alleles, pair = "AG CT AC GT", ("rs1", "rs2")
    before = mdr.search(genotyped(0, alleles))
    expected = before.replicate(genotyped(1, alleles))
    prefixed = [f"chr{k}" for k in "1234"]
    renamed = before.replicate(genotyped(1, alleles, names=list("wxyz"), chromosome=prefixed))
    same(renamed, expected)
    assert renamed.mended["rs1"] == "matched by its position with w"
    moved = before.replicate(genotyped(1, alleles, position=[150, 250, 350, 450]))
    same(moved, expected)
    assert "1:150 here, but at 1:100" in moved.mended["rs1"]
    same(before.replicate(genotyped(1, alleles, names=["rs2", "rs1", "rs3", "rs4"])), expected)
    elsewhere = before.replicate(genotyped(1, alleles, chromosome=list("9234")))
    assert elsewhere.skipped[pair] == "rs1 is at 9:100 here, but at 1:100 in the discovery"
    other = before.replicate(genotyped(1, "AC CT AC GT"))
    assert other.skipped[pair] == "rs1 has the alleles A/C here, but A/G in the discovery"
    X, y = cohort(1)
    with pytest.raises(ValueError, match="does not say of which allele"):
        before.replicate(X.set_axis(["rs1", "rs2", "rs3", "rs4"], axis=1), y)


def test_stored_results_replicate_and_replications_are_stored(found, tmp_path):
    X, y = cohort(1)
    again = found.replicate(X.drop(columns="d"), y, strata=np.arange(600) // 2)
    for result in (found, again):
        result.save(tmp_path / type(result).__name__)
    for opened in (tuplestat.load(tmp_path / "SearchResult"), pickle.loads(pickle.dumps(found))):
        same(opened.replicate(X, y), found.replicate(X, y))
    assert tuplestat.load(tmp_path / "ReplicationResult").to_dict() == again.to_dict()
    assert str(pickle.loads(pickle.dumps(again))) == str(again)
    assert json.loads(json.dumps(again.to_dict()))["skipped"][0]["reason"] == "d is absent"
    assert {len(values) for values in again.effects.values()} == {3}
    with pytest.raises(FrozenInstanceError):
        again.sets = []


@pytest.mark.parametrize("name", ["search", "permutation"])
def test_a_file_of_version_1(name):
    old = tuplestat.load(Path(__file__).parents[1] / "stored" / "version_1" / f"{name}.zip")
    X, y, _ = small_study()
    with pytest.raises(ValueError, match="the discovery's own subjects"):
        old.replicate(X, y, strata=[])
    twice = np.tile(np.arange(len(y)), 2)
    again = old.replicate(X.iloc[twice].reset_index(drop=True), np.asarray(y)[twice], strata=[])
    rule = getattr(old, "found", old).rule(again.sets[0])
    assert again.to_frame().high_risk_cases[0] == 2 * rule.cases[rule.risk == "high"].sum()


@pytest.mark.parametrize("is_trait", [False, True])
def test_the_discoverys_own_subjects_are_refused(is_trait, tmp_path):
    X, y = cohort(0)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.03)
    y = y + np.sin(np.arange(len(y))) if is_trait else y
    mdr.discover(X, y).save(tmp_path / "found.zip")
    saved = tuplestat.load(tmp_path / "found.zip")
    for sets in (None, [0]):
        with pytest.raises(ValueError, match="the discovery's own subjects"):
            saved.replicate(X[::-1].reset_index(drop=True), y[::-1], sets=sets)
    other = np.cos(np.arange(len(y))) if is_trait else cohort(1)[1]
    report = " ".join(str(saved.replicate(X, other)).split())
    assert "none of these subjects took part in the discovery" in report
    assert ("seem to be the discovery's own" in report) == is_trait


def test_a_table_that_chance_can_repeat_gets_a_note():
    X, y = np.array([[1]] * 4 + [[0]] * 16), np.array([1, 1, 1, 0] + [0, 1] * 8)
    again = mdr.search(X, y, order=1, folds=2).replicate(X, y)
    assert "seem to be the discovery's own" in again.study["notes"][-1]


def test_a_frame_has_the_discoverys_response_by_default():
    (X, y), (new, outcome) = cohort(0), cohort(1)
    found = mdr.search(X.assign(ill=y), "ill")
    same(found.replicate(new.assign(Ill=outcome, status=~outcome)), found.replicate(new, outcome))
    with pytest.raises(TypeError, match="y is needed"):
        found.replicate(new.assign(status=outcome))


@pytest.mark.parametrize("y", [np.arange(400) % 2, np.sin(np.arange(400))])
def test_a_sparse_table_needs_the_discoverys_subjects(y):
    first, second = np.random.default_rng(0).integers(0, 3, (2, 400, 6))
    found = mdr.search(first, y, order=[1, 5], top=2)
    opened = pickle.loads(pickle.dumps(found))
    assert ["too sparse" in x for x in opened.replicate(second, y).skipped.values()] == [True] * 2
    same(opened.replicate(second, y, data=(first, y)), found.replicate(second, y))


def test_the_figure_has_the_estimates(found):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    again = found.replicate(*cohort(1))
    for scale, values in (("accuracy", again.balanced_accuracy), ("odds_ratio", again.odds_ratio)):
        ax = again.plot(scale=scale, top=4)
        ax.figure.canvas.draw()
        np.testing.assert_allclose(ax.lines[0].get_xdata(), values[:4])
    pyplot.close("all")


def test_evaluate_skips_absent_factors_on_request():
    X, y = cohort(1)
    sets = [("a", "z"), PAIR, ("a", "c")]
    with pytest.raises(ValueError, match="'z'"):
        mdr.evaluate(X, y, sets=sets)
    named = mdr.evaluate(X.assign(c=0), y, sets=sets, skip_absent=True)
    same(named, mdr.evaluate(X, y, sets=[PAIR]))
    assert "a x z, as z is absent; a x c, as c was left out: constant" in str(named)
    with pytest.raises(ValueError, match="No set can be scored"):
        mdr.evaluate(X, y, sets=sets[:1], skip_absent=True)


def test_mice_are_tested_beside_the_main_effects_that_their_discovery_had(shared_data):
    path = shared_data / "cohorts" / "mice.bed"
    ids = io.read_study(path, region="19").subject_ids
    first, second = (io.read_study(path, subjects=ids[k::2], region=["1", "17"]) for k in (0, 1))
    again = mdr.discover(first, top=10, pcs=0).replicate(second)
    assert "also tested beside" in str(again)
