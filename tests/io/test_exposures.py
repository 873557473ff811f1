"""Columns of the phenotypes, and PLINK's SEX, as factors."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

from reference.studies import Sample, calls_of
from tuplestat import io, mdr
from tuplestat._data._prepare import prepare_study
from tuplestat.cli._main import main

SAMPLE = Sample(200)
RNG = np.random.default_rng(1)
FRAME = pd.DataFrame(
    {
        "ID": SAMPLE.ids,
        "status": SAMPLE.is_case.astype(int),
        "smoke": (RNG.random(200) < 0.1 + 0.2 * SAMPLE.is_case).astype(int),
        "age": RNG.uniform(20, 80, 200).round(1),
    }
)
WHOLE = pd.DataFrame(SAMPLE.calls()).assign(
    SEX=1 + np.arange(200) % 2, smoke=FRAME.smoke, age=FRAME.age
)


def read(folder, frame=FRAME, **options):
    return io.read_study(SAMPLE.write_bed(folder), "status", phenotypes=frame[::-1], **options)


def assert_same(found, expected):
    assert found.sets == expected.sets
    assert np.array_equal(found.error, expected.error)
    assert found.rule().equals(expected.rule())


@pytest.mark.parametrize("name", ["smoke", "age", "SEX"])
def test_a_named_column_acts_as_in_one_table(tmp_path, name):
    study, X = read(tmp_path), WHOLE[[*SAMPLE.names, name]]
    for function, options in (
        (mdr.search, {"include": name}),
        (mdr.search, {"among": ["rs1", name, "rs3"]}),
        (mdr.search, {"among": ["rs1", "rs3"], "include": [name]}),
        (mdr.evaluate, {"sets": [(name, "rs2"), (name,)]}),
    ):
        expected = function(X, FRAME.status, bins=3, **options)
        assert_same(function(study, bins=3, **options), expected)
    assert mdr.search(study).n_searched == 15


@pytest.mark.parametrize("bins", [3, {"age": 3}])
def test_options_of_the_reader_reach_later_factors(tmp_path, bins):
    coded = FRAME.assign(age=FRAME.age.mask(FRAME.index < 20, -9))
    expected = mdr.search(read(tmp_path, coded.replace(-9, np.nan)), include="age", bins=3)
    for among in (None, [*SAMPLE.names, "age"]):
        study = read(tmp_path, coded, among=among, missing=-9, bins=bins)
        assert_same(mdr.search(study, include="age", exclude=[]), expected)
    assert_same(mdr.search(read(tmp_path, coded, missing=-9), include="age", bins=bins), expected)
    as_plink = read(tmp_path, coded.rename(columns={"ID": "IID"}))
    assert_same(mdr.search(as_plink, include="age", bins=bins), expected)


def test_missing_codes_of_the_reader_reach_columns_that_the_search_cuts(tmp_path):
    WHOLE.assign(age=WHOLE.age.mask(WHOLE.index < 20, -9), y=FRAME.status).to_csv(
        tmp_path / "a.csv"
    )
    study = prepare_study(io.read_study(tmp_path / "a.csv", missing=-9), bins=2)
    assert calls_of(study)["age"].count(None) == 20


def test_an_exposure_has_no_locus_and_no_allele_frequency(tmp_path):
    study = read(tmp_path, among=[*SAMPLE.names, "smoke"], min_maf=0.2)
    found = pickle.loads(pickle.dumps(mdr.search(study, include="smoke")))
    row = found.to_frame().iloc[0]
    assert (row.factor_2, row.factor_2_chromosome, row.factor_2_position) == ("smoke", None, None)
    assert (
        row.factor_1_position
        == dict(zip(SAMPLE.names, SAMPLE.places, strict=True))[row.factor_1][1]
    )
    assert found.compare(0, 1, data=read(tmp_path)).pvalue > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"include": "status"}, "'status' cannot be a factor, as it is the response"),
        ({"include": "smoke", "strata": "smoke"}, "as it is the strata"),
        ({"include": "smoke", "exclude": "smoke"}, "as it is excluded"),
        ({"include": "smok"}, "Did you mean 'smoke'"),
        ({"include": "age"}, "continuous.*'age'"),
        ({"include": "IID"}, "like an ID"),
        ({"include": "coded"}, "'coded' has the values -9, 0, 1"),
        ({"include": "years", "bins": 2}, "'years' has -9 as its only negative value"),
    ],
)
def test_refusals(tmp_path, options, message):
    frame = FRAME.assign(coded=[-9, *FRAME.smoke[1:]], years=[-9, *FRAME.age[1:]])
    with pytest.raises(ValueError, match=message):
        mdr.search(read(tmp_path, frame), **options)


def test_the_response_is_never_a_factor(tmp_path):
    assert mdr.search(read(tmp_path), among=["rs0", "rs1", "status"]).sets == [("rs0", "rs1")]


def test_exposures_are_searched_beside_the_variants(tmp_path, capsys):
    expected = mdr.search(WHOLE, FRAME.status, bins=2)
    assert_same(mdr.search(read(tmp_path, exposures=["age", "Smoke", "sex"]), bins=2), expected)
    FRAME.drop(columns="status").to_csv(tmp_path / "p.csv", index=False)
    words = ["mdr", str(tmp_path / "s.bed"), "--phenotypes", str(tmp_path / "p.csv"), "--json"]
    assert main([*words, "--exposures", "SEX,smoke,age", "--bins", "2"]) == 0
    assert json.loads(capsys.readouterr().out)["error"] == expected.error.tolist()
    assert main([*words, "--include", "smoke"]) == 0
    assert json.loads(capsys.readouterr().out)["study"]["response"] == "PHENOTYPE"


def test_command_line_and_shards(tmp_path, capsys):
    FRAME.to_csv(tmp_path / "p.csv", index=False)
    words = ["mdr", SAMPLE.write_vcf(tmp_path), "--phenotypes", tmp_path / "p.csv"]
    words += ["--include", "smoke,age", "--bins", 2, "--order", 4]

    def run(*words):
        assert main([*map(str, words), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    whole = run(*words)
    expected = mdr.search(read(tmp_path), include=["smoke", "age"], bins=2, order=4)
    assert whole["error"] == expected.error.tolist()
    for i in (1, 2):
        run(*words, "--shard", f"{i}/2", "--output", tmp_path / f"part{i}")
    assert run("merge", tmp_path / "part1", tmp_path / "part2") == whole
