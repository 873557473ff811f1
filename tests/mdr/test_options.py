"""Folds, the options of a search, and what is refused."""

import numpy as np
import pandas as pd
import pytest

from tuplestat import io, mdr, simulate


@pytest.fixture(scope="module")
def study():
    return simulate.study(103, 297, 12, penetrance=[[0.1, 0.3, 0.1], [0.3, 0.1, 0.3], [0.1] * 3])


def test_stratified_folds_share_each_class_and_stratum_evenly(study):
    strata = np.arange(400) % 3
    folds = mdr.search(study.X, study.y, strata=strata).design.folds
    for by in ([study.y], [study.y, strata]):
        sizes = pd.crosstab(by, folds)
        assert (sizes.max(axis=1) - sizes.min(axis=1)).max() <= 1


def test_the_seed_decides_the_folds(study):
    errors = [
        mdr.search(study.X, study.y, rng=rng).error for rng in (5, np.random.default_rng(5), 6)
    ]
    np.testing.assert_array_equal(errors[0], errors[1])
    assert (errors[0] != errors[2]).any()


def test_consecutive_folds_are_the_papers(study):
    rows = np.random.default_rng(0).permutation(400)
    X, y = study.X[rows], study.y[rows]
    labels = np.minimum(np.arange(400) // 57, 6)
    consecutive = mdr.search(X, y, folds=7, split="consecutive")
    for given in (labels, [f"site {label}" for label in labels], pd.Series(labels + 0.5)):
        np.testing.assert_array_equal(mdr.search(X, y, folds=given).error, consecutive.error)


def test_fold_labels_follow_subjects_that_are_dropped(study):
    y, folds = study.y.astype(float), np.arange(400) % 4
    y[[3, 200]] = np.nan
    kept = ~np.isnan(y)
    expected = mdr.search(study.X[kept], y[kept], folds=folds[kept])
    np.testing.assert_allclose(mdr.search(study.X, y, folds=folds).error, expected.error)


def test_a_group_stays_in_one_fold(study):
    groups = np.random.default_rng(0).integers(90, size=400)
    folds = mdr.search(study.X, study.y, groups=groups).design.folds
    assert (pd.Series(folds).groupby(groups).nunique() == 1).all()
    assert np.ptp(np.bincount(folds)) < 20


def test_evaluate_keeps_the_order_and_agrees_with_the_search(study):
    found = mdr.search(study.X, study.y, order=[1, 2])
    sets = [found.sets[40][::-1], found.sets[0], found.sets[7]]
    named = mdr.evaluate(study.X, study.y, sets=sets)
    assert named.sets == sets
    np.testing.assert_allclose(named.error, found.error[[40, 0, 7]], atol=1e-13)


def test_include_adds_to_among(study):
    found = mdr.search(study.X, study.y, among=[1, 2, 3], include=9)
    assert sorted(found.sets) == [(1, 9), (2, 9), (3, 9)]


def test_a_set_with_no_complete_case_is_not_listed():
    X = np.random.default_rng(0).integers(0, 3, (200, 14)).astype(float)
    y = np.arange(200) < 20
    X[:10, 0] = X[10:20, 1] = np.nan
    study = io.make_study(X, y, keep_uneven_calls=True)
    found = mdr.search(study)
    assert len(found.sets) == 90
    assert (0, 1) not in found.sets
    with pytest.raises(ValueError, match=r"\(0, 1\) cannot be scored"):
        mdr.evaluate(study, sets=[(0, 1)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 104}, "Too few cases for 104 folds"),
        ({"folds": 1}, "folds must be at least 2"),
        ({"folds": 2.5}, "whole number"),
        ({"folds": [0, 1]}, "one label for each of the 400"),
        ({"folds": [None] + [1, 2, 3] * 133}, "no label at position 0"),
        ({"folds": [1] * 400}, "2 to 1,000 labels"),
        ({"folds": np.arange(400) % 4, "groups": np.arange(400) // 2}, "lies in two folds"),
        ({"split": "random"}, "split must be one of"),
        ({"epsilon": -0.1}, "at least 0"),
        ({"epsilon": "small"}, "'auto' or a number"),
        ({"pooled": "no"}, "True or False"),
        ({"penalty": 2}, "a pair"),
        ({"penalty": (1, 0)}, "must be positive"),
        ({"order": 13}, "only 12 factors"),
        ({"order": 0}, "at least 1"),
        ({"order": []}, "at least one"),
        ({"order": 11}, "over the limit of 65,536"),
        ({"order": 1, "include": [0, 1]}, "counts the included"),
        ({"include": 99}, "no column named 99"),
        ({"top": 0}, "top must be at least 1"),
        ({"top": 10**7}, "at most 1,000,000"),
        ({"executor": 4}, "executor must be"),
    ],
)
def test_bad_options_are_refused_with_the_cause(study, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mdr.search(study.X, study.y, **options)


@pytest.mark.parametrize("sets", [[], (0, 1), "ab", [(0, 0)], [()]])
def test_malformed_sets_are_refused(study, sets):
    with pytest.raises((ValueError, TypeError), match=r"list of tuples|different factors"):
        mdr.evaluate(study.X, study.y, sets=sets)


def test_rows_sorted_by_status_cannot_be_cut_consecutively(study):
    rows = np.argsort(study.y)
    with pytest.raises(ValueError, match=r"has no case.*sorted by status"):
        mdr.search(study.X[rows], study.y[rows], split="consecutive")


def test_ranking_by_fit_is_refused_beside_a_factor_with_many_levels(study):
    X = np.column_stack([study.X, np.arange(400) % 20])
    with pytest.raises(ValueError, match="favours factors with many levels"):
        mdr.search(X, study.y, rank_by="fit")
    assert mdr.search(X, study.y, rank_by="fit", include=12).n_searched == 12


@pytest.mark.parametrize(
    ("file", "response", "names", "accuracy", "first_by_default"),
    [
        ("gametes_pair.tsv.gz", "class", ("P1", "P2"), 0.793125, True),
        ("gametes_missing.tsv.gz", "Class", ("M0P0", "M0P1"), 0.812964, True),
        ("gametes_two_pairs.tsv.gz", "target", ("M0P0", "M0P1"), 0.67, False),
        ("ormdr_triple.txt", "Class", ("X1", "X6", "X8"), 0.8725, True),
        ("r_mdr1.txt.gz", "Response", ("SNP.4", "SNP.9"), 0.668, False),
    ],
)
def test_known_answers(shared_data, file, response, names, accuracy, first_by_default):
    study = io.read_study(shared_data / "studies" / file, response)
    found = mdr.search(study, order=len(names), rank_by="fit", consistency=True)
    assert found.sets[0] == names
    assert 1 - found.fit_error[0] / 4 == pytest.approx(accuracy, abs=1e-6)
    if first_by_default:
        assert found.consistency[0] == 10
        assert {mdr.search(study, order=len(names), rng=rng).sets[0] for rng in range(50)} == {
            names
        }


def test_gain_looks_past_a_main_effect(shared_data):
    study = io.read_study(shared_data / "studies" / "main_effect.bed")
    assert "M0P1" in mdr.search(study, rank_by="fit").sets[0]
    found = mdr.search(study, rank_by="gain")
    assert found.sets[0] == ("M1P2", "M1P3")
    assert found.gain[0] == pytest.approx(0.046, abs=5e-4)
