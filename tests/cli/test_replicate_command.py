"""``tuplestat replicate``, on tables and on files that PLINK wrote."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tuplestat
from tuplestat import io
from tuplestat.cli import _study_options, main

ALLELES = ["AG", "CT", "AT", "GT", "AC", "CG", "AG", "CT"]
needs_plink = pytest.mark.skipif(not shutil.which("plink1.9"), reason="needs PLINK")


def calls(seed, n=500):
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, 0.3, (n, len(ALLELES)))
    return X, rng.random(n) < np.where((X[:, 0] + X[:, 2]) % 2, 0.7, 0.3)


def write_ped(stem, seed):
    X, y = calls(seed)
    Path(f"{stem}.map").write_text("".join(f"{j} rs{j} 0 {1000 * j}\n" for j in range(1, 9)))
    with open(f"{stem}.ped", "w") as file:
        for i, row in enumerate(X):
            letters = "".join(a * k + b * (2 - k) for (a, b), k in zip(ALLELES, row, strict=True))
            print(i + 1, f"{stem}{i}", 0, 0, 1, 1 + y[i], *letters, file=file)


def plink(line):
    subprocess.run(["plink1.9", *line.split(), "--memory", "200"], check=True, capture_output=True)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, fails=False):
        status, printed = main(list(words)), capsys.readouterr()
        assert status == fails, printed.err
        return (
            printed.err if fails else json.loads(printed.out) if "--json" in words else printed.out
        )

    return run


@needs_plink
def test_every_format_and_coding_gives_one_answer(run, monkeypatch):
    for seed, stem in enumerate(["old", "new"]):
        write_ped(stem, seed)
        plink(f"--file {stem} --make-bed --out {stem}")
    Path("flip").write_text("rs1\nrs3\nrs4\n")
    Path("swap").write_text("rs1 C\nrs2 T\nrs3 A\n")
    Path("ids").write_text("rs1 probe1\nrs5 probe5\n")
    plink("--bfile new --flip flip --make-bed --out flipped")
    plink("--bfile flipped --a1-allele swap --make-bed --out swapped")
    plink("--bfile swapped --keep-allele-order --update-name ids --make-bed --out renamed")
    plink("--bfile renamed --recode vcf-iid --out renamed")
    plink("--bfile swapped --keep-allele-order --recode A --out swapped")
    plink("--bfile swapped --recode A include-alt --out both")
    plink("--bfile old --recode A --out old")
    fam = pd.read_csv("new.fam", sep=" ", header=None)
    pd.DataFrame({"IID": fam[1], "status": fam[5] - 1}).to_csv("status.csv", index=False)
    run("discover", "old.bed", "--output", "bed.zip")
    run("discover", "old.raw", "--output", "raw.zip")
    expected = tuplestat.load("bed.zip").replicate(io.read_study("new.bed"))
    assert expected.sets[0] == ("rs1", "rs3")
    assert expected.pvalue[0] < 1e-10
    files = ["new.ped", "flipped.bed", "swapped.bed", "swapped.raw", "both.raw"]
    trials = [(result, file) for result in ("bed.zip", "raw.zip") for file in files]
    trials += [("bed.zip", "renamed.vcf", "--phenotypes", "status.csv"), ("bed.zip", "renamed.bed")]
    # Both name the allele A alone, so only its frequency shows that something is amiss.
    trials.remove(doubtful := ("raw.zip", "swapped.raw"))
    assert "rs3 seems to count the other allele" in " ".join(run("replicate", *doubtful).split())
    for trial in trials:
        again = run("replicate", *trial, "--json")
        assert again["odds_ratio"] == pytest.approx(expected.odds_ratio), trial
    mends = "matched by its position with probe1, strand flipped, alleles swapped"
    assert again["mended"]["rs1"] == mends

    studies = []

    def read(*arguments, **options):
        studies.append(io.read_study(*arguments, **options))
        return studies[-1]

    monkeypatch.setattr(_study_options, "read_study", read)
    assert "Shown to replicate" in run("replicate", "bed.zip", "renamed.bed", "--top", "1")
    assert [tuple(study.names) for study in studies] == [("rs3",), ("probe1", "rs3")]


def test_tables_options_and_refusals(run):
    for seed, stem in enumerate(["old", "new"]):
        X, y = calls(seed)
        table = pd.DataFrame(X, columns=list("abcdefgh")).assign(status=np.where(y, "p", "q"))
        table.assign(age=np.random.default_rng(seed).normal(50, 9, 500)).to_csv(stem, index=False)
    table.drop(columns="h").to_csv("bare", index=False)
    run("discover", "old", "--case", "p", "--covariates", "age", "--output", "found.zip")
    again = run("replicate", "found.zip", "new", "--set", "C,a", "--json", "--output", "again.zip")
    assert again["sets"] == [["a", "c"]]
    assert again["study"]["covariates"] == ["age"]
    assert tuplestat.load("again.zip").to_dict() == again
    assert '--covariates ""' in run("replicate", "found.zip", "bare", fails=True)
    assert "h is absent" in run("replicate", "found.zip", "bare", "--covariates", "")
    assert "holds no rules" in run("replicate", "again.zip", "new", fails=True)
    assert "overwrite" in run("replicate", "found.zip", "new", "--output", "found.zip", fails=True)
    named = ["mdr", "bare", "--case", "p", "--evaluate", "a,c", "--evaluate", "a,h"]
    assert "'h'" in run(*named, fails=True)
    assert "h is absent" in run(*named, "--skip-absent")


def test_the_response_is_the_discoverys_if_the_cohort_has_it(run):
    for seed, stem in enumerate(["old", "new"]):
        write_ped(stem, seed)
        y, ids = calls(seed)[1], [f"{stem}{i}" for i in range(500)]
        ldl = y + np.random.default_rng(seed).normal(4, 1, 500)
        table = pd.DataFrame({"IID": ids, "disease": y.astype(int), "ldl": ldl})
        table.to_csv(f"{stem}.csv", index=False)
    table.drop(columns="ldl").assign(disease=ldl).to_csv("renamed.csv", index=False)
    run("discover", "old.ped", "--phenotypes", "old.csv", "--response", "ldl", "--output", "a.zip")
    again, renamed = (
        run("replicate", "a.zip", "new.ped", "--phenotypes", file, "--json")
        for file in ("new.csv", "renamed.csv")
    )
    assert again["study"]["response"] == "ldl"
    assert renamed["mean_difference"] == again["mean_difference"]
    assert "was 'ldl' in the discovery" in " ".join(renamed["study"]["notes"])
    refusal = run("replicate", "a.zip", "old.ped", "--phenotypes", "old.csv", fails=True)
    assert "the discovery's own subjects" in refusal
    assert "seems to hold cases and controls" in run("replicate", "a.zip", "new.ped", fails=True)
