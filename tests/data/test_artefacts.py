from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from reference.studies import calls_of, write_vcf
from tuplestat import io, mdr
from tuplestat._data._artefacts._call_rates import LEVEL, uneven_call_rates
from tuplestat._data._prepare import prepare_study

N = 400
RNG = np.random.default_rng(0)
MALE = RNG.random(N) < 0.5
Y = RNG.random(N) < np.where(MALE, 0.75, 0.25)
X = RNG.binomial(2, 0.4, (N, 6))
X[MALE, 3:5] = 2 * (X[MALE, 3:5] > 0)
WITH_X = Path(__file__).parents[3] / "shared/data/cohorts/with_x.bed"


def placed(x="X", last="MT", **options):
    places = {"chromosome": [1, 1, 2, x, x, last], "position": range(6)}
    return io.make_study(X, Y, **places, covariates={"Sex": MALE, "site": X[:, 0]}, **options)


@pytest.mark.parametrize(
    ("x", "last"), [("X", 9), ("chrX", "MT"), (23, 25), ("Z", 23), (30, 23), (20, 19)]
)
def test_sex_chromosomes_are_left_out(x, last):
    study = placed(x, last)
    before = calls_of(study)
    for options in ({}, {"strata": "site"}, {"covariates": "site"}):
        ready = prepare_study(study, **options)
        assert ready.names == (0, 1, 2, 5)
        assert "sex chromosome" in ready.left_out[3]
        assert ready.variants["position"][-1] == 5
        assert calls_of(ready)[5] == before[5]
    assert calls_of(study) == before


@pytest.mark.parametrize(
    "options",
    [
        {"strata": "Sex"},
        {"strata": ["site", "Sex"]},
        {"strata": MALE},
        {"covariates": "Sex"},
        {"covariates": np.c_[RNG.random(N), 3.0 * MALE]},
        {"keep_sex_chromosomes": True},
    ],
)
def test_they_stay_once_sex_is_accounted_for(options):
    assert {3, 4} <= set(prepare_study(placed(), **options).names)


def test_one_sex_and_the_study_s_own_choice():
    assert 3 in prepare_study(placed(subject_ids=range(N), subjects=np.flatnonzero(MALE))).names
    kept = placed(keep_sex_chromosomes=True)
    assert 3 in prepare_study(kept, exclude=[0]).names
    assert 3 not in prepare_study(kept, keep_sex_chromosomes=False).names


def test_a_factor_that_cannot_be_left_out_is_refused():
    for call in (
        lambda: mdr.search(placed(), include=[3]),
        lambda: mdr.evaluate(placed(), sets=[(0, 3)]),
        lambda: mdr.search(placed(region="X")),
    ):
        with pytest.raises(ValueError, match=r"cannot be searched.*keep_sex_chromosomes=True"):
            call()
    assert prepare_study(placed(), among=[0, 3]).names == (0,)


def test_a_last_chromosome_is_left_out_without_a_copy():
    study = placed(last="Y")
    assert np.shares_memory(prepare_study(study).factors.planes, study.factors.planes)


def test_haploid_calls_tell_the_sex(tmp_path):
    ids = [f"s{i}" for i in range(N)]
    calls = np.array(["0/0", "0/1", "1/1"])[X]
    calls[MALE, 3] = np.array(["0", "", "1"])[X[MALE, 3]]
    records = [(c, 9, f"rs{j}", "A", "G", calls[:, j]) for c, j in (("1", 0), ("X", 3))]
    study = io.read_study(write_vcf(tmp_path / "a.vcf", ids, records), phenotypes=pd.Series(Y, ids))
    assert prepare_study(study).names == ("rs0",)
    assert prepare_study(study, strata=MALE).names == ("rs0", "rs3")


@pytest.mark.skipif(not WITH_X.exists(), reason="needs the public data")
def test_a_real_cohort():
    study = io.read_study(WITH_X)
    assert "23" in study.variants["chromosome"]
    assert "23" not in prepare_study(study).variants["chromosome"]
    assert "23" in prepare_study(study, strata="SEX").variants["chromosome"]


def test_a_batch_that_loses_heterozygotes():
    rng = np.random.default_rng(1)
    y = np.arange(2000) % 2
    batch = rng.random(2000) < np.where(y, 0.8, 0.2)
    calls = rng.binomial(2, 0.4, (2000, 30)).astype(float)
    calls[rng.random(calls.shape) < 0.01] = np.nan
    calls[:, :5][batch[:, None] & (calls[:, :5] == 1) & (rng.random((2000, 5)) < 0.4)] = np.nan
    for strata in (None, rng.integers(3, size=2000), np.arange(2000) // 2):
        study = prepare_study(calls, y, strata=strata)
        assert study.names == tuple(range(5, 30))
        assert "call rate differs" in study.left_out[0]
        assert prepare_study(study) is study
    assert len(prepare_study(calls, y, strata=batch).names) == 30
    assert len(prepare_study(calls, y, keep_uneven_calls=True).names) == 30
    assert len(prepare_study(io.make_study(calls, y, keep_uneven_calls=True)).names) == 30


@pytest.mark.parametrize(("n", "n_strata", "share"), [(333, 1, 0.1), (256, 3, 0.5), (300, 60, 0.4)])
def test_call_rates_against_the_literal_exact_test(n, n_strata, share):
    rng = np.random.default_rng(n)
    y, calls = rng.random(n) < share, rng.integers(5, size=(n, 60)).astype(float)
    calls[rng.random(calls.shape) < 0.02 + y[:, None] * np.linspace(0, 0.3, 60)] = np.nan
    study = io.make_study(calls, y, strata=np.arange(n) % n_strata if n_strata > 1 else None)
    strata = np.zeros(n, int) if study.strata is None else study.strata
    expected = []
    for gaps in study.factors.codes(range(len(study.names))) == 0:
        chances = [1.0]
        for members in strata == np.unique(strata)[:, None]:
            law = members.sum(), study.is_case[members].sum(), gaps[members].sum()
            chances = np.convolve(chances, stats.hypergeom.pmf(np.arange(law[2] + 1), *law))
        seen = np.sum(gaps & study.is_case)
        pvalue = 2 * min(chances[: seen + 1].sum(), chances[seen:].sum())
        expected.append(pvalue <= min(LEVEL / study.n_incomplete, 0.001))
    assert 5 < sum(expected) < 55
    assert uneven_call_rates(study).tolist() == expected


@pytest.mark.parametrize("name", ["NC_000023.11", "NC_000024.10", "chrX_random"])
def test_sex_chromosomes_are_known_by_accession_and_in_pieces(name):
    calls = np.random.default_rng(0).integers(3, size=(60, 3))
    places = {"chromosome": ["NC_000022.11", name, "chr1_random"], "position": [1, 2, 3]}
    study = io.make_study(calls, np.arange(60) % 2, **places)
    assert sorted(mdr.search(study, order=1).sets) == [(0,), (2,)]
