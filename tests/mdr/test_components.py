"""Dosages and principal components, beside literal versions and PLINK 2."""

import shutil
import subprocess
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from tuplestat import io
from tuplestat._core import _threads
from tuplestat._core._errors import InputError
from tuplestat.mdr._genetics._components import principal_components
from tuplestat.mdr._genetics._dosages import (
    code_dosages,
    dosage_matrix,
    is_autosomal,
    is_snp,
    snp_alleles,
)

needs_plink = pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is absent")


def populations(n_subjects, n_snps, missing=0.0):
    """Three populations. Each subject lacks up to twice the share ``missing`` of its calls."""
    rng = np.random.default_rng(n_subjects + n_snps)
    common = rng.uniform(0.1, 0.9, n_snps)
    frequencies = rng.beta(30 * common, 30 * (1 - common), (3, n_snps))
    calls = rng.binomial(2, frequencies[rng.integers(3, size=n_subjects)]).astype(float)
    calls[rng.random(calls.shape) < rng.uniform(0, 2 * missing, (n_subjects, 1))] = np.nan
    return calls


def study_of(calls, **options):
    return io.make_study(calls, np.arange(len(calls)) % 2, **options)


def write_bed(folder, calls, chromosomes=None):
    properties = {
        "pheno": 1 + np.arange(len(calls)) % 2,
        "chromosome": chromosomes or ["1"] * calls.shape[1],
        "bp_position": 1 + np.arange(calls.shape[1]),
    }
    pytest.importorskip("bed_reader").to_bed(folder / "study.bed", calls, properties)
    return folder / "study.bed"


def literal_components(calls, k):
    p = np.nanmean(calls, axis=0) / 2
    calls, p = calls[:, p % 1 > 0], p[p % 1 > 0]
    z = np.nan_to_num((calls - 2 * p) / np.sqrt(2 * p * (1 - p)))
    rates = np.isfinite(calls).mean(axis=1)
    shared = np.outer(rates, rates)
    np.fill_diagonal(shared, rates)
    vectors = np.linalg.eigh(z @ z.T / shared)[1][:, ::-1][:, :k]
    for vector in vectors.T:
        vector *= np.sign(next(x for x in vector if abs(x) >= 0.999 * np.abs(vector).max()))
    return vectors


def distances_from_plink(bed, folder):
    options = ["--pca", "--nonfounders", "--threads", "1", "--memory", "1000"]
    command = ["plink2", "--bfile", bed.with_suffix(""), *options, "--out", folder / "out"]
    subprocess.run(command, check=True, capture_output=True)
    theirs = np.loadtxt(folder / "out.eigenvec", usecols=range(-10, 0))
    ours = principal_components(io.read_study(bed), 10)
    return np.linalg.norm(ours - theirs * np.sign((ours * theirs).sum(axis=0)), axis=0)


@pytest.mark.parametrize(
    "labels",
    [
        (0, 1, 2),
        ("0", "1", "2"),
        ("AA", "AG", "GG"),
        ("C/C", "T/C", "T/T"),
        ("A A", "G A", "G G"),
        ("A/A", "A/ATT", "ATT/ATT"),
        ("0/0", "1|0", "1/1"),
        ("AA", "Aa", "aa"),
        ("AA", "AB", "BB"),
        (11, 12, 22),
    ],
)
def test_dosages_of_every_spelling(labels):
    counts = np.array([[0, 1, 2, 3] * 5, [0, 1, 1, 3] * 5, [2, 1, 1, 2] * 5, [0, 2, 2, 0] * 5])
    counts = counts[:1] if labels == (11, 12, 22) else counts
    study = study_of(pd.DataFrame(np.array([*labels, None], object)[counts.T]))
    expected = np.where(counts == 3, np.nan, counts)
    np.testing.assert_array_equal(dosage_matrix(study, np.arange(len(counts))), expected)
    assert code_dosages(study).shape == study.factors.level_counts().shape
    assert dosage_matrix(study, []).shape == (0, 20)


def test_other_factors_have_no_dosages():
    columns = {
        "snp": ["AA", "AG", "GG", "AA"],
        "three_alleles": ["AA", "AG", "AT", "AA"],
        "sex": [1, 2, 1, 2],
        "smokes": [True, False, False, True],
        "country": ["UK", "US", "UK", "US"],
        "answer": ["no", "yes", "no", "no"],
        "children": [0, 1, 2, 3],
    }
    study = study_of(pd.DataFrame({name: values * 5 for name, values in columns.items()}))
    assert is_snp(code_dosages(study)).tolist() == [True] + [False] * 6
    assert np.isnan(dosage_matrix(study, [1, 6])).all()
    assert snp_alleles(study.factors.levels(0)) == ("A", "G")


def test_haploid_calls_count_as_homozygotes(tmp_path):
    names = [f"s{i}" for i in range(10)]
    header = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *names]
    calls = ["0", "1", "0/0", "0/1", "1/1"] * 2
    rows = [[name, "5", ".", "A", "G", ".", ".", ".", "GT", *calls] for name in ("chr2", "chrX")]
    lines = ["##fileformat=VCFv4.2", *map("\t".join, [header, *rows])]
    (tmp_path / "a.vcf").write_text("\n".join(lines) + "\n")
    table = pd.DataFrame({"IID": names, "y": [0, 1] * 5, "dose": [0, 1, 2, 1, 0] * 2})
    table.to_csv(tmp_path / "y.csv", index=False)
    study = io.read_study(tmp_path / "a.vcf", response="y", phenotypes=tmp_path / "y.csv")
    assert dosage_matrix(study, [0]).tolist() == [[0, 2, 0, 1, 2] * 2]
    assert is_autosomal(study).tolist() == [True, False]
    centred = np.array([-1, 1, -1, 0, 1] * 2)
    np.testing.assert_allclose(
        principal_components(study, 1)[:, 0], -centred / np.sqrt(8), atol=1e-12
    )


@pytest.mark.parametrize("missing", [0, 0.05])
@pytest.mark.parametrize(
    ("n_subjects", "n_snps", "k"),
    [(9, 50, 5), (113, 333, 3), (129, 17, 10), (400, 5, 5), (301, 1500, 10), (500, 300, 41)],
)
def test_components_equal_the_literal_ones(cpu_path, n_subjects, n_snps, k, missing):
    calls = populations(n_subjects, n_snps, missing)
    found = principal_components(study_of(calls), k)
    np.testing.assert_allclose(found, literal_components(calls, k), atol=1e-6)
    np.testing.assert_allclose(found.T @ found, np.eye(k), atol=1e-10)


def test_threads_and_cpu_paths_change_nothing(cpu_path, monkeypatch):
    study = study_of(populations(600, 30_000, 0.01))
    found = principal_components(study, 2, 3)
    monkeypatch.setenv("TUPLESTAT_CPU", "portable")
    np.testing.assert_array_equal(found, principal_components(study, 2, 1))


@pytest.mark.parametrize("others", [["X", "chrX", "chrY", "MT"], ["23", "23", "24", "26"]])
def test_sex_chromosomes_are_left_out(tmp_path, others):
    calls = populations(150, 400)
    bed = write_bed(tmp_path, calls, ["1"] * 300 + others * 25)
    found = principal_components(io.read_study(bed), 4)
    np.testing.assert_allclose(found, literal_components(calls[:, :300], 4), atol=1e-6)


def test_a_subject_without_calls_lies_at_the_centre():
    calls = populations(200, 300)
    calls[7] = np.nan
    found = principal_components(study_of(calls), 3)
    np.testing.assert_allclose(found[7], 0, atol=1e-6)
    others = literal_components(np.delete(calls, 7, axis=0), 3)
    np.testing.assert_allclose(np.delete(found, 7, axis=0), others, atol=1e-6)


def test_a_batch_that_lacks_snps_is_better_placed_than_by_filling_in_means():
    calls = populations(400, 5000)
    calls[:150, :1000] = np.nan
    p, called = np.nanmean(calls, axis=0) / 2, np.isfinite(calls).astype(float)
    z = np.nan_to_num((calls - 2 * p) / np.sqrt(2 * p * (1 - p)))
    rest = np.linalg.eigh(z @ z.T / (called @ called.T))[1][:, :-2]
    filled = np.linalg.eigh(z @ z.T)[1][:, -2:]
    found = principal_components(study_of(calls), 2)
    assert np.linalg.norm(rest.T @ found, 2) < np.linalg.norm(rest.T @ filled, 2) / 2


def test_the_calls_stay_packed():
    study = study_of(np.tile(populations(4000, 500).astype(np.int8), 24))
    tracemalloc.start()
    principal_components(study, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * study.factors.planes.nbytes


def test_the_iteration_can_be_interrupted(monkeypatch):
    study, polls = study_of(populations(300, 300)), iter(range(10))

    def poll():
        if next(polls, None) is None:
            raise KeyboardInterrupt

    monkeypatch.setattr(_threads, "poll", poll)
    with pytest.raises(KeyboardInterrupt):
        principal_components(study, 5)


@pytest.mark.parametrize(
    ("calls", "k", "message"),
    [
        (populations(10, 50), 10, "pcs=10 .* 10 subjects, .* at most 9"),
        (populations(50, 4), 5, "pcs=5 .* 4 autosomal SNPs"),
        (np.tile(populations(300, 3), 20), 4, "pcs=4 .* only 3 directions"),
        (np.tile(populations(6, 90), (50, 1)), 9, "pcs=9 .* only 5 directions"),
        (np.arange(200).reshape(40, 5) % 4, 2, "pcs=2 needs autosomal SNPs"),
        (populations(10, 50), 0, "pcs.* at least 1"),
        (populations(10, 50), 201, "pcs.* at most 200"),
    ],
)
def test_refusals(calls, k, message):
    with pytest.raises(InputError, match=message):
        principal_components(study_of(calls), k)


@needs_plink
@pytest.mark.parametrize(("missing", "real", "noise"), [(0, 1e-5, 1e-4), (0.02, 1e-4, 0.01)])
def test_populations_agree_with_plink(tmp_path, missing, real, noise):
    bed = write_bed(tmp_path, populations(400, 5000, missing), ["1"] * 4500 + ["X"] * 500)
    distances = distances_from_plink(bed, tmp_path)
    assert distances[:2].max() < real
    assert distances[2:].max() < noise


@needs_plink
@pytest.mark.parametrize("name", ["two_ancestries", "mice"])
def test_cohorts_agree_with_plink(shared_data, tmp_path, name):
    stem = shared_data / "cohorts" / name
    for suffix in (".bed", ".bim"):
        shutil.copyfile(stem.with_suffix(suffix), tmp_path / f"study{suffix}")
    n_subjects = len(stem.with_suffix(".fam").read_text().splitlines())
    lines = [f"f s{i} 0 0 0 {1 + i % 2}\n" for i in range(n_subjects)]
    (tmp_path / "study.fam").write_text("".join(lines))
    assert distances_from_plink(tmp_path / "study.bed", tmp_path).max() < 2e-3
