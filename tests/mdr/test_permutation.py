import pickle

import numpy as np
import pytest

from reference.random_studies import random_options, random_study
from tuplestat import io, mdr, simulate
from tuplestat.mdr._engine._run import plan_run
from tuplestat.mdr._engine._spec import SearchSpec


def shuffled_rows(X, y, permutation, order, **options):
    """X as that permutation leaves it."""
    run = plan_run(SearchSpec(order=order, top=1, n_resamples=30, **options), X, y, 1)
    design, study, job = run.design, run.design.study, run.job
    strata = np.zeros(len(y)) if study.strata is None else study.strata
    in_layout = np.lexsort((design.folds, y, strata))
    source = np.empty(len(y), int)
    source[in_layout] = in_layout[job.shuffled_subjects(permutation)]
    assert sorted(source) == list(range(len(y)))
    assert (strata[source] == strata).all()
    assert (design.folds[source] == design.folds).all()
    return X[source]


@pytest.mark.parametrize("seed", range(12))
def test_each_null_value_is_the_best_score_of_a_whole_search(seed, cpu_path):
    rng = np.random.default_rng(seed)
    order, n_factors = [([2], 300), ([1, 2, 3], 18), ([4], 11)][seed % 3]
    X, y, folds, strata = random_study(
        rng, 300, n_factors, levels=(2, 3), missing=0.1 * (seed % 2), n_strata=1 + seed % 4 // 2 * 4
    )
    options = {**random_options(rng), "strata": strata, "folds": folds}
    options |= {"rank_by": ["cv", "cv", "gain", "fit"][seed // 3], "pooled": seed != 4}
    tested = mdr.permutation_test(
        X, y, order=order, n_resamples=30, workers=1 + seed % 2, **options
    )
    for permutation in (0, 1, 23, 29):
        shuffled = shuffled_rows(X, y, permutation, order, **options)
        best = mdr.search(shuffled, y, order=order, top=1, **options).score[0]
        assert tested.null_distribution[permutation] == pytest.approx(best, abs=1e-9)
    assert tested.sets == mdr.search(X, y, order=order, **options).sets
    as_high = (tested.null_distribution >= tested.statistic[:, None] - 1e-9).sum(axis=1)
    np.testing.assert_array_equal(tested.pvalue, (1 + as_high) / 31)


def test_a_factor_that_only_reflects_the_stratum_is_not_significant():
    rng = np.random.default_rng(0)
    strata = rng.integers(2, size=1200)
    y = rng.random(1200) < 0.2 + 0.6 * strata
    X = rng.binomial(2, 0.15 + 0.6 * strata[:, None], (1200, 8))
    assert mdr.permutation_test(X, y, n_resamples=99).pvalue[0] == 0.01
    assert mdr.permutation_test(X, y, n_resamples=99, strata=strata).pvalue[0] > 0.05


def test_related_subjects_are_refused():
    study = simulate.study(50, 50, 5)
    with pytest.raises(ValueError, match="not valid with groups"):
        mdr.permutation_test(study.X, study.y, groups=np.arange(100) // 2)
    assert mdr.permutation_test(study.X, study.y, groups=np.arange(100), n_resamples=9).sets


def test_the_result_prints_plots_and_pickles():
    from matplotlib.figure import Figure

    X = np.random.default_rng(0).integers(0, 3, (300, 8))
    tested = mdr.permutation_test(X, X[:, 1] == X[:, 5], n_resamples=199)
    assert tested.to_frame()["pvalue"][0] == 0.005
    assert "1 of the listed sets beat" in str(pickle.loads(pickle.dumps(tested)))
    assert "p = 0.005" in tested.plot(ax=Figure().subplots()).get_title()


def test_calls_missing_in_cases_alone_are_not_taken_for_an_association():
    rng, y, rejections = np.random.default_rng(0), np.arange(500) < 100, 0
    for seed in range(20):
        X = rng.binomial(2, 0.35, (500, 12)).astype(np.int8)
        X[:100][rng.random((100, 12)) < 0.5] = -127
        study = io.make_study(X, y, keep_uneven_calls=True)
        tested = mdr.permutation_test(study, top=3, n_resamples=19, rng=seed)
        rejections += tested.pvalue.min() <= 0.05
    assert rejections <= 4
    n_cases, n = tested.found.rule(0)["cases"].sum(), tested.found.n_subjects[0]
    assert tested.discount[0] == pytest.approx(np.sqrt(n_cases * (n - n_cases) / n**2 / 0.16))
    as_high = tested.null_distribution >= tested.statistic[:, None]
    assert tested.pvalue.tolist() == ((1 + as_high.sum(1)) / 20).tolist()
    assert f"missing call in {1 - n_cases / 100:.1%} of cases" in " ".join(str(tested).split())


def test_the_report_leads_with_the_set_whose_rule_is_drawn():
    rng = np.random.default_rng(1)
    X = rng.integers(0, 3, (600, 14))
    y = rng.random(600) < 0.2 + 0.3 * X[:, 5]
    tested = mdr.permutation_test(X, y, order=[1, 2, 3], n_resamples=19)
    assert len(tested.sets[0]) > 1
    text = " ".join(str(tested).split())
    assert "Family-wise p 5 0." in text
    assert "5 is the smallest set" in text


@pytest.mark.parametrize(("penalty", "share"), [((1, 1), 0.65), ((1, 2), 0.5)])
def test_uneven_calls_under_a_penalty_are_not_taken_for_an_association(penalty, share):
    rng, y, outcomes = np.random.default_rng(0), np.arange(600) < 600 * share, []
    for seed in range(20):
        X = rng.binomial(2, 0.35, (600, 10)).astype(np.int8)
        X[rng.random(X.shape) < np.where(y, 0.3, 0.02)[:, None]] = -127
        study = io.make_study(X, y, keep_uneven_calls=True)
        tested = mdr.permutation_test(study, penalty=penalty, n_resamples=19, rng=seed)
        undiscounted = tested.found.score[0] > tested.null_distribution.max()
        outcomes.append((undiscounted, tested.pvalue.min() <= 0.05, tested.found.beats_chance()[0]))
    undiscounted, *rejections = np.sum(outcomes, axis=0)
    assert undiscounted >= 15
    assert max(rejections) <= 3
    X[:, 0] = np.where(X[:, 0] < 0, X[:, 0], y ^ (rng.random(600) < 0.15))
    study = io.make_study(X, y, keep_uneven_calls=True)
    assert mdr.permutation_test(study, penalty=penalty, n_resamples=19).pvalue[0] == 0.05
