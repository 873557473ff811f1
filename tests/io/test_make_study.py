import numpy as np
import pandas as pd
import pytest

import tuplestat
from tuplestat import io, mdr

N, P = 90, 8
NAMES = [f"rs{j}" for j in range(P)]
IDS = [f"S{i}" for i in range(N)]
PLACES = {"chromosome": [1] * 4 + [2] * 4, "position": np.arange(P) * 100}


@pytest.fixture
def data():
    rng = np.random.default_rng(3)
    X = rng.binomial(2, np.linspace(0.04, 0.5, P), (N, P)).astype(float)
    X[:12, 5] = np.nan
    others = pd.DataFrame(
        {"status": rng.integers(2, size=N), "site": rng.choice(["a", "b"], N), "age": rng.random(N)}
    )
    return X, others


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_maf": 0.2, "max_missing": 0.1},
        {"strata": "site", "exposures": ["age"], "bins": 3},
        {"groups": "site", "case": 0, "exclude": ["rs1"]},
        {"snps": ["rs2", "rs6", "rs99"], "exclude_subjects": ["S4", "nobody"]},
        {"among": ["rs3", "site"], "subjects": IDS[20:]},
    ],
)
def test_arrays_give_the_study_that_their_files_give(data, tmp_path, options):
    X, others = data
    pd.DataFrame(X, pd.Index(IDS, name="ID"), NAMES).to_csv(tmp_path / "calls.csv")
    read = io.read_study(
        tmp_path / "calls.csv", "status", phenotypes=others.assign(ID=IDS), **options
    )
    made = io.make_study(X, "status", names=NAMES, subject_ids=IDS, covariates=others, **options)
    pd.testing.assert_frame_equal(made.to_frame(), read.to_frame())
    for field in ("is_case", "rows", "strata", "groups", "settings", "bin_edges"):
        np.testing.assert_equal(getattr(made, field), getattr(read, field))
    assert made.notes == tuple(x for x in read.notes if x != "Joined the phenotypes by 'ID'.")
    assert {"ID": "it identifies subjects", **made.left_out} == read.left_out


@pytest.mark.parametrize("alleles", [{}, {"allele_1": ["A"] * P, "allele_2": ["G"] * P}])
def test_places_choose_variants_and_reach_the_result(data, tmp_path, alleles):
    X, others = data
    before = X.copy()
    study = io.make_study(
        X, others.status, names=NAMES, **PLACES, **alleles, covariates=others, region="chr2:500-"
    )
    assert study.names == ("rs5", "rs6", "rs7")
    assert study.variants["position"].tolist() == [500, 600, 700]
    np.testing.assert_array_equal(study.to_frame().astype(float), before[:, 5:])
    np.testing.assert_array_equal(X, before)
    result = mdr.search(study, order=2, include="site", folds=3, rng=0)
    result.save(tmp_path / "result")
    assert str(tuplestat.load(tmp_path / "result")) == str(result)
    assert "500" in result.to_frame().to_csv()


def test_a_filter_keeps_the_columns_that_have_roles(data):
    X, others = data
    frame = pd.DataFrame(X, columns=NAMES).join(others)
    study = io.make_study(frame, "status", strata="site", exposures="age", snps=["rs7"])
    assert study.names == ("rs7", "age")
    assert list(study.unpacked) == [1]
    assert study.strata_labels == ("a", "b")


def test_columns_without_names_are_listed_by_position(data):
    study = io.make_study(data[0], data[1].status, snps=[6, 7])
    assert (study.names, study.notes) == ((6, 7), ())


def test_a_search_leaves_the_study_as_it_was(data):
    study = io.make_study(data[0], data[1].status)
    planes = study.factors.planes.copy()
    mdr.search(study, order=1, exclude=[0], folds=3, rng=0)
    np.testing.assert_array_equal(study.factors.planes, planes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": NAMES[1:]}, "8 columns but names has 7"),
        ({"names": ["a"] * P}, "More than one column is named 'a'"),
        ({"names": "abcdefgh"}, "names must be a sequence"),
        ({"subject_ids": IDS[1:]}, "90 rows but subject_ids has 89"),
        ({"subjects": ["S1"]}, "subject_ids= is needed"),
        ({"position": range(P)}, "both chromosome= and position="),
        ({**PLACES, "position": [1.5] * P}, "whole number, or -1 for none, not 1.5"),
        ({**PLACES, "position": [np.nan] * P}, "not nan"),
        ({**PLACES, "allele_1": ["A"] * P}, "both allele_1= and allele_2="),
        ({**PLACES, "region": "3"}, "No variant of X"),
        ({"region": "1"}, "X has no positions"),
        ({"covariates": np.zeros((N, 2))}, "data frame or a dict"),
        ({"covariates": {"age": [1, 2]}}, r"covariates\['age'\] has 2 values"),
        ({"covariates": {0: range(N)}}, "More than one column is named 0"),
        ({"covariates": pd.DataFrame({"age": range(N)})[::-1]}, "different orders"),
        ({"strata": "site"}, "no column named 'site'"),
        ({"min_maf": 0.6}, "min_maf must lie between 0 and 0.5"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        io.make_study(pd.DataFrame(data[0]), data[1].status, **options)
