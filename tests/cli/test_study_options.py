import json
from argparse import ArgumentParser

import pytest

from reference.studies import Sample, write
from tuplestat import mdr
from tuplestat.cli import main
from tuplestat.cli._study_options import add_study_options, load_study


def load(*words):
    parser = ArgumentParser()
    add_study_options(parser)
    return load_study(parser.parse_args(map(str, words)))


def test_options_reach_the_reader(tmp_path):
    sample = Sample()
    study = load(
        sample.write_bed(tmp_path),
        *("--phenotypes", sample.write_phenotypes(tmp_path), "--case", "control"),
        *("--strata", "site", "--groups", "FID", "--region", "1", "--exclude", "rs0,rs2"),
    )
    assert (study.names, study.case, len(study.strata_labels)) == (("rs4",), "control", 3)


def test_labels_typed_as_text_find_numbers_and_continuous_columns_are_refused(tmp_path):
    rows = [f"{-9 if i == 0 else i % 3},{i}.5,{i % 2}" for i in range(60)]
    path = write(tmp_path / "a.csv", ["snp,age,y", *rows])
    with pytest.raises(ValueError, match="bins=3"):
        mdr.search(load(path, "--missing=-9"))
    study = load(path, "--missing", "-9", "--bins", 2, "--case", 0)
    assert (study.factors.n_levels.tolist(), study.case) == ([3, 2], 0)


def test_a_repeated_flag_accumulates_or_is_an_error(tmp_path, capsys):
    sample = Sample()
    command = ["mdr", str(sample.write_bed(tmp_path)), "--folds", "2", "--json"]
    command += ["--phenotypes", str(sample.write_phenotypes(tmp_path))]
    repeated = ["--strata", "site", "--strata", "sex", "--order", "1", "--order", "2"]
    assert main(command + repeated) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["settings"]["strata"], printed["study"]["n_strata"]) == (["site", "SEX"], 6)
    assert {len(names) for names in printed["sets"]} == {1, 2}
    for words in (
        [*command, "--exclude-subjects", "a", "--exclude-subjects", "b"],
        [*command, "--folds", "3"],
        ["ustat", "a.csv", "--kernel", "mean", "--seed", "1", "--seed", "2"],
    ):
        with pytest.raises(SystemExit):
            main(words)
        assert "given twice" in capsys.readouterr().err
