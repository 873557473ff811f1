"""What PLINK writes or accepts is read as PLINK reads it."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from reference.studies import Sample, calls_of, write
from tuplestat import io
from tuplestat._data._prepare import prepare_study

SAMPLE = Sample()
SAMPLE.places = [("1", 100 * j + 100) for j in range(6)]
SAMPLE.alleles[:3] = [("d", "D"), ("N", "K"), ("P", "A")]


@pytest.fixture
def plink(tmp_path):
    if not (shutil.which("plink1.9") and shutil.which("plink2")):
        pytest.skip("needs plink1.9 and plink2")

    def run(command):
        words = [*command.split(), "--out", "out", "--memory", "700", "--threads", "1"]
        subprocess.run(words, cwd=tmp_path, check=True, capture_output=True)

    return run


def edit(path, change):
    write(path, change(path.read_text().splitlines()))


def partitions(study):
    """The calls, whatever the alleles are called."""
    return [pd.factorize(np.array(x, object))[0].tolist() for x in calls_of(study).values()]


@pytest.mark.parametrize(
    ("command", "suffix"),
    [
        ("plink1.9 --recode", "ped"),
        ("plink1.9 --recode 12 tab", "ped"),
        ("plink1.9 --recode 01 --output-missing-genotype 9", "ped"),
        ("plink1.9 --recode compound-genotypes", "ped"),
        ("plink1.9 --recode AD", "raw"),
        ("plink1.9 --recode vcf", "vcf"),
        ("plink1.9 --recode vcf-iid bgz", "vcf.gz"),
        ("plink1.9 --make-bed --output-missing-phenotype NA", "bed"),
        ("plink2 --export ped", "ped"),
        ("plink2 --export A", "raw"),
        ("plink2 --export vcf", "vcf"),
        ("plink2 --make-bed", "bed"),
    ],
)
def test_every_export_gives_the_same_study(tmp_path, plink, command, suffix):
    expected = io.read_study(SAMPLE.write_bed(tmp_path))
    plink("plink2 --bfile s --make-just-psam")
    plink(f"{command} --bfile s")
    for table in ("s.fam", "out.psam") if "vcf" in suffix else [None]:
        study = io.read_study(tmp_path / f"out.{suffix}", phenotypes=table and tmp_path / table)
        assert partitions(study) == partitions(expected)
        assert np.array_equal(study.is_case, expected.is_case)


@pytest.mark.parametrize(
    ("program", "suffix", "change"),
    [
        ("plink2", "fam", lambda lines: [f"{x} 0.5 NA" for x in lines]),
        ("plink1.9", "fam", lambda lines: ["# us", lines[0] + " proband", *lines[1:]]),
        ("plink2", "bim", lambda lines: [x.replace("\t0\t", " ") for x in lines]),
        ("plink1.9", "bim", lambda lines: ["#map", *(f"{x} more" for x in lines)]),
        ("plink1.9", "map", lambda lines: ["# b37", lines[0] + " x", "# and", *lines[1:]]),
        ("plink1.9", "map", lambda lines: [x.replace(" 0 ", " ") for x in lines]),
        ("plink1.9", "ped", lambda lines: ['# 5" plates', *lines[:9], "#", *lines[9:]]),
    ],
)
def test_loose_files_that_plink_accepts(tmp_path, plink, program, suffix, change):
    is_text = suffix in ("map", "ped")
    path = (SAMPLE.write_ped if is_text else SAMPLE.write_bed)(tmp_path)
    edit(tmp_path / f"s.{suffix}", change)
    plink(f"{program} --{'file' if is_text else 'bfile'} s --make-bed")
    study, theirs = io.read_study(path), io.read_study(tmp_path / "out.bed")
    assert calls_of(study) == calls_of(theirs) == SAMPLE.calls()
    assert np.array_equal(study.variants["position"], theirs.variants["position"])


@pytest.mark.parametrize("program", ["plink1.9", "plink2"])
def test_principal_components_as_plink_writes_them(tmp_path, plink, program):
    sample = Sample(p=60)
    sample.places.sort()
    path = sample.write_bed(tmp_path)
    plink(f"{program} --bfile s --pca 2")
    study = io.read_study(path, phenotypes=tmp_path / "out.eigenvec")
    expected = np.loadtxt(tmp_path / "out.eigenvec", usecols=(2, 3))
    assert np.array_equal(
        prepare_study(study, covariates=["PC1", "PC2"]).adjustment.matrix, expected
    )


@pytest.mark.parametrize("command", ["plink1.9 --make-bed", "plink2 --make-bed"])
@pytest.mark.parametrize(("species", "autosomes"), [("--cow", 29), ("--dog", 38), ("--mouse", 19)])
def test_other_species(tmp_path, plink, command, species, autosomes):
    sample = Sample(p=3)
    sample.places = [("1", 5), (str(min(23, autosomes)), 5), (str(autosomes + 1), 5)]
    sample.write_bed(tmp_path)
    plink(f"{command} {species} --bfile s")
    path = tmp_path / "out.bed"
    assert io.read_study(path, region="X", autosomes=autosomes).names == ("rs2",)
    assert io.read_study(path, region=sample.places[1][0]).names == ("rs1",)
    assert prepare_study(io.read_study(path, autosomes=autosomes)).names == ("rs0", "rs1")
    if "plink2" in command:  # it writes X
        assert io.read_study(path, region="X").names == ("rs2",)
    elif autosomes > 22:
        with pytest.raises(ValueError, match="autosomes=29"):
            io.read_study(path, region="X")


def test_codes_of_missing_values(tmp_path):
    path = SAMPLE.write_bed(tmp_path)
    centres = ["NONE"] * 8 + ["north", "south"] * 31
    lines = [f"F{i // 3}\t{SAMPLE.ids[i]}\t{centres[i]}" for i in SAMPLE.rows]
    table = write(tmp_path / "a.cov", ["#FID\tIID\tcentre", *lines])
    study = io.read_study(path, phenotypes=table, strata="centre")
    assert (study.n_subjects, study.strata_labels) == (62, ("north", "south"))
    edit(tmp_path / "s.fam", lambda lines: [x[:-1] + x[-1].replace("1", "0") for x in lines])
    with pytest.raises(ValueError, match="only the value 2"):
        io.read_study(path)


@pytest.mark.parametrize("gaps", [lambda i: "\t\t" if i != 20 else "  ", lambda i: " \t"])
def test_tabs_and_spaces_in_any_mixture(tmp_path, gaps):
    lines = [f"F{i // 3}{gaps(i)[0]}{SAMPLE.ids[i]}{gaps(i)[1]}{1 + i % 2}" for i in SAMPLE.rows]
    table = write(tmp_path / "a.pheno", lines)
    study = io.read_study(SAMPLE.write_bed(tmp_path), phenotypes=table)
    assert study.is_case.tolist() == [False, True] * 35


def test_n_is_missing_where_it_cannot_be_an_allele(tmp_path):
    sample = Sample()
    edit(
        path := sample.write_ped(tmp_path), lambda x: [y[:15] + y[15:].replace("0", "N") for y in x]
    )
    assert calls_of(io.read_study(path)) == sample.calls()


def test_min_maf_holds_for_any_letters(tmp_path):
    sample = Sample()
    sample.alleles[:3] = [("P", "A"), ("Y", "F"), ("d", "D")]
    sample.dosages[:, :3] = (np.arange(70) == 0)[:, None]
    assert io.read_study(sample.write_bed(tmp_path), min_maf=0.05).names == ("rs3", "rs4", "rs5")


def test_a_bad_line_in_a_whole_file_is_not_called_truncated(tmp_path):
    path = SAMPLE.write_ped(tmp_path)
    edit(path, lambda lines: [*lines[:3], lines[3][:-2], *lines[4:]])
    with pytest.raises(ValueError, match=r"Line 4 of s.ped has 17 cells where 18 are expected.$"):
        io.read_study(path)
    whole = SAMPLE.write_ped(tmp_path).read_bytes()
    for ending, message in ((b"", "seems truncated"), (b"\n", r"are expected\.$")):
        path.write_bytes(whole[:-3] + ending)
        with pytest.raises(ValueError, match=message):
            io.read_study(path)
