import numpy as np
import pandas as pd
import polars as pl
import pytest

from reference.studies import Sample, write
from tuplestat import io
from tuplestat._data._prepare import prepare_study

N = 120
RNG = np.random.default_rng(0)
Y = RNG.permutation(np.arange(N) % 2)
IDS = [f"s{i}" for i in range(N)]
SNPS = pd.DataFrame(RNG.integers(0, 3, (N, 3)), columns=list("abc"))
AGE, SITE = RNG.normal(50, 9, N), RNG.integers(1, 4, N)
KNOWN = pd.DataFrame({"age": AGE, "site": np.array(list("_xyz"))[SITE]})
MATRIX = np.c_[AGE, SITE == 2, SITE == 3]
STUDY = io.make_study(SNPS, Y, subject_ids=IDS, covariates=KNOWN)


def test_named_columns_are_covariates_and_no_factors():
    for study in (
        prepare_study(SNPS.join(KNOWN), Y, covariates=["age", "site"]),
        prepare_study(STUDY, covariates=["age", "site"]),
    ):
        assert study.names == tuple("abc")
        assert study.adjustment.names == study.settings["covariates"] == ("age", "site")
        assert np.array_equal(study.adjustment.matrix, MATRIX)
    on_snp = prepare_study(STUDY, covariates="b")
    assert on_snp.names == ("a", "c")
    assert np.array_equal(on_snp.adjustment.matrix[:, 0], SNPS.b)
    assert prepare_study(STUDY).adjustment is None


@pytest.mark.parametrize(
    "given",
    [
        KNOWN,
        KNOWN.set_axis(IDS)[::-1],
        KNOWN.assign(site=pd.Categorical(SITE), flat=1),
        pl.from_pandas(KNOWN),
        KNOWN.to_dict("list"),
        [KNOWN.age, KNOWN.site],
        MATRIX,
        MATRIX.tolist(),
    ],
)
def test_values_in_every_form(given):
    study = prepare_study(STUDY, covariates=given)
    assert np.array_equal(study.adjustment.matrix, MATRIX)
    assert study.settings["covariates"] is None


def test_numbers_declared_as_categories_stay_categories():
    frame = SNPS.assign(site=pd.Categorical(SITE))
    for study in (
        prepare_study(frame, Y, covariates="site"),
        prepare_study(io.make_study(frame, Y), covariates="site"),
        prepare_study(io.make_study(SNPS, Y, covariates=frame[["site"]]), covariates="site"),
    ):
        assert np.array_equal(study.adjustment.matrix, MATRIX[:, 1:])


def test_subjects_with_a_gap_are_left_out_and_the_rest_survive_a_further_step():
    study = prepare_study(
        SNPS.assign(age=np.r_[np.nan, -9, AGE[2:]]), Y, covariates="age", missing=-9
    )
    assert study.notes == ("Left out 2 subjects with no value of 'age'.",)
    again = prepare_study(study, strata=np.r_[[1] * (N - 1), np.nan], among=["a", "b"])
    assert np.array_equal(again.adjustment.matrix[:, 0], AGE[2:-1])
    assert again.settings["covariates"] == ("age",)


def test_a_code_for_missing_calls_spares_a_covariate():
    study = prepare_study(SNPS + 1, Y, covariates=SITE % 2, missing=0)
    assert study.n_subjects == N


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.r_[-9, AGE[1:]], "missing=-9"),
        (np.r_[-9, (AGE[1:] - 50) / 100], "missing=-9"),
        (np.r_[999, AGE[1:]], "missing=999"),
        (np.r_[9, SITE[1:] % 2], "missing=9"),
        (np.r_[np.inf, AGE[1:]], "inf"),
        (AGE * np.nan, "no values"),
        ([">90", *AGE[1:]], "'>90'"),
        (IDS, "like an ID"),
        (np.arange(N), "like an ID"),
        (pd.DataFrame({"IID": np.arange(N) * 7}), "like an ID"),
        (RNG.normal(size=(N, 70)), "at most 60"),
        (1 - Y, "is the response"),
        (["age", "sites"], "Did you mean 'site'"),
        (AGE[1:], "119 values"),
        (KNOWN.sort_values("age"), "lacks the subjects"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(ValueError, match=message):
        prepare_study(STUDY, covariates=given)


@pytest.mark.parametrize("header", [[], ["#FID\tIID\tPC1\tPC2"]])
def test_several_tables_with_principal_components(tmp_path, header):
    sample, pcs = Sample(), RNG.normal(size=(70, 2))
    lines = [f"F{i // 3} {sample.ids[i]} {pcs[i, 0]} {pcs[i, 1]}" for i in reversed(sample.rows)]
    lines = [line.replace(" ", "\t") if header else line for line in lines]
    tables = [sample.write_phenotypes(tmp_path), write(tmp_path / "a.eigenvec", header + lines)]
    for path in (sample.write_bed(tmp_path), sample.write_vcf(tmp_path)):
        study = prepare_study(io.read_study(path, phenotypes=tables), covariates=["PC1", "PC2"])
        assert np.array_equal(study.adjustment.matrix, pcs)
        assert np.array_equal(study.is_case, sample.is_case)
    other = pd.DataFrame({"ID": sample.ids, "PC1": 0.5})
    with pytest.raises(ValueError, match="both have a column 'PC1'"):
        io.read_study(path, phenotypes=[*tables, other])
