"""The .pgen and BGEN formats, dosages, and files that are damaged."""

import os
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest

from tuplestat import io, mdr
from tuplestat.cli import main
from tuplestat.io._genotypes._isolated import isolated

bgen = pytest.importorskip("bgen")
pytest.importorskip("pgenlib")


def read(cohort, path, **options):
    return io.read_study(path, phenotypes=cohort.phenotypes, **options)


def assert_same(study, expected):
    assert study.names == expected.names
    pd.testing.assert_frame_equal(study.to_frame(), expected.to_frame())
    for key in ("chromosome", "position"):
        assert list(study.variants[key]) == list(expected.variants[key])
    found, wanted = (mdr.search(x, strata="SEX", top=5, rng=0) for x in (study, expected))
    assert found.sets == wanted.sets
    assert list(found.balanced_accuracy) == list(wanted.balanced_accuracy)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("a.pgen", "--make-pgen"),
        ("b.pgen", "--make-pgen vzs erase-dosage erase-phase"),
        ("c.vcf", "--export vcf vcf-dosage=DS"),
        ("d.vcf.gz", "--export vcf bgz"),
        ("e.bcf", "--export bcf vcf-dosage=DS"),
        ("f.vcf", "--export vcf vcf-dosage=GP"),
        ("h.bed", "--make-bed"),
        ("i.pgen", "--make-bpgen"),
        ("j.bgen", "--export bgen-1.1"),
        ("k.bgen", "--export bgen-1.2"),
        ("l.bgen", "--export bgen-1.3 ref-first"),
    ],
)
def test_each_format_gives_the_same_result(cohort, name, arguments):
    expected = read(cohort, cohort.imputed)
    assert len(expected.names) > 28
    assert "X" in expected.variants["chromosome"]
    assert_same(read(cohort, cohort.convert(name, arguments)), expected)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("m.pgen", "--make-pgen"), ("m.vcf", "--export vcf"), ("m.bcf", "--export bcf")],
)
def test_so_do_sites_of_three_alleles(cohort, name, arguments):
    expected = read(cohort, cohort.typed)
    assert len(expected.to_frame()["rs3"].cat.categories) == 6
    assert_same(read(cohort, cohort.convert(name, arguments, "typed")), expected)


def test_probabilities_in_a_bcf(cohort):
    # PLINK 2 alpha 3 reverses the probabilities of haploid calls in a BCF.
    path = cohort.convert("g.bcf", "--chr 1-22 --export bcf vcf-dosage=GP")
    expected = read(cohort, cohort.imputed, region="1-22").to_frame()
    pd.testing.assert_frame_equal(read(cohort, path).to_frame(), expected)


@pytest.mark.parametrize("threshold", [0.06, 0.25, 0.4])
def test_the_threshold_is_plinks(cohort, threshold):
    bed = cohort.convert("t.bed", f"--hard-call-threshold {threshold} --make-bed")
    pgen = read(cohort, cohort.folder / "imputed.pgen", hard_call_threshold=threshold)
    assert_same(pgen, read(cohort, bed))
    # PLINK calls a heterozygote where a haploid dosage is near a half.
    vcf = read(cohort, cohort.imputed, hard_call_threshold=threshold, region="1-22").to_frame()
    pd.testing.assert_frame_equal(vcf, read(cohort, bed, region="1-22").to_frame())


def one_site(cohort, alleles, layout, cells, **options):
    filler = [cells[0], cells[1]] * cohort.n
    site = ["1", "5", "rs", "A", alleles, ".", ".", ".", layout, *cells, *filler]
    calls = read(cohort, cohort.write("one.vcf", [site]), **options).to_frame()["rs"]
    return [None if pd.isna(x) else x for x in calls[: len(cells)]]


def test_dosages_at_the_edges(cohort):
    cells = ["0/0:0.1", "0/0:1.9", "0/0:0.1001", "./.:1", "0/1:.", "0/1", "0/0:1e-05", "0/1:1.5"]
    cells += ["1:0.96", "1:0.94", ".:2"]
    expected = ["AA", "GG", None, "AG", "AG", "AG", "AA", None, "GG", None, "GG"]
    assert one_site(cohort, "G", "GT:DS", cells) == expected
    assert None not in one_site(cohort, "G", "GT:DS", cells, hard_call_threshold=0.5)
    literal = one_site(cohort, "G", "GT:DS", cells, literal_calls=True)
    assert literal[1:4] + literal[8:9] == ["AA", "AA", None, "G (haploid)"]
    assert one_site(cohort, "G", "DS", ["0", "1.95", ".", "0.5"]) == ["AA", "GG", None, None]
    cells = ["0.02,0.03", "1,0.95", "0.08,0.08", "0,2"]
    assert one_site(cohort, "G,T", "DS", cells) == ["AA", "GT", None, "TT"]
    for bad, cause in (("0/1:x", "not a number"), ("0/1:3", "dosage 3"), ("0/1:-1", "dosage -1")):
        with pytest.raises(ValueError, match=f"1:5.*{cause}"):
            one_site(cohort, "G", "GT:DS", ["0/0:0", "0/1:1", bad])


def test_phred_scores_in_gp_are_not_probabilities(cohort):
    cells = ["0/1:0.95,0.05,0", "0/1:40,0,60", "0/0:0.6,0.4,0", "1/1:0,0,0"]
    assert one_site(cohort, "G", "GT:GP", cells) == ["AA", "AG", None, "GG"]


@pytest.mark.parametrize("phased", [False, True])
def test_bgen_with_three_alleles_and_ids_inside(cohort, phased):
    calls = np.random.default_rng(0).integers(3, size=(cohort.n, 2))
    low, high = np.sort(calls).T
    chances = np.eye(3)[calls].reshape(-1, 6) if phased else np.eye(6)[high * (high + 1) // 2 + low]
    chances[0] = np.nan
    path = cohort.folder / f"three{phased}.bgen"
    with bgen.BgenWriter(path, cohort.n, samples=cohort.ids) as writer:
        writer.add_variant("v", "rs", "01", 5, list("ACG"), chances, phased=phased)
    study = read(cohort, path, region="1")
    assert (
        list(study.to_frame()["rs"])[1:]
        == ["ACG"[a] + "ACG"[b] for a, b in zip(low, high, strict=True)][1:]
    )
    assert study.to_frame()["rs"].isna().sum() == 1


def test_subjects_come_from_the_psam_or_the_sample_file(cohort, tmp_path):
    old = cohort.convert("old.bgen", "--export bgen-1.1")
    new = cohort.convert("new.bgen", "--export bgen-1.2")
    for path in (
        old,
        new.with_suffix(".sample"),
        cohort.folder / "imputed",
        cohort.folder / "imputed.pvar",
    ):
        assert list(io.read_study(path).is_case) == list(cohort.subjects.PHENO1 == 2)
    alone = shutil.copy(old, tmp_path)
    with pytest.raises(ValueError, match=r"no subject IDs.*sample_file="):
        io.read_study(alone)
    assert io.read_study(alone, sample_file=old.with_suffix(".sample")).n_subjects == cohort.n
    lines = new.with_suffix(".sample").read_text().splitlines(keepends=True)
    for changed, cause in (
        (lines[:-1], "149 subjects"),
        (lines[:2] + lines[:1:-1], "another order"),
    ):
        (tmp_path / "x.sample").write_text("".join(changed))
        with pytest.raises(ValueError, match=cause):
            io.read_study(new, sample_file=tmp_path / "x.sample")


def test_a_merge_is_told_where_the_sample_file_went(cohort, tmp_path, capsys):
    old = cohort.convert("old.bgen", "--export bgen-1.1")
    alone, shard = shutil.copy(old, tmp_path), str(tmp_path / "shard")
    sample = shutil.copy(old.with_suffix(".sample"), tmp_path / "first.sample")
    words = ["mdr", alone, "--sample-file", str(sample), "--shard", "1/1", "--output", shard]
    assert main(words) == 0
    moved = shutil.move(sample, tmp_path / "second.sample")
    assert main(["merge", shard]) == 1
    assert "--sample-file" in capsys.readouterr().err
    assert main(["merge", shard, "--sample-file", str(moved)]) == 0


def test_a_psam_with_two_traits_is_asked_about(cohort, tmp_path):
    for suffix in (".pgen", ".pvar"):
        shutil.copy(cohort.convert(f"two{suffix}", "--make-pgen"), tmp_path)
    table = cohort.subjects.rename(columns={"IID": "#IID", "PHENO1": "asthma"})
    table.assign(eczema=table.SEX).to_csv(tmp_path / "two.psam", sep="\t", index=False)
    with pytest.raises(ValueError, match="'asthma', 'eczema'"):
        io.read_study(tmp_path / "two.pgen")
    assert io.read_study(tmp_path / "two.pgen", "asthma").n_cases == (table.asthma == 2).sum()


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("cut.pgen", "--make-pgen"), ("cut.bgen", "--export bgen-1.2")],
)
def test_a_cut_file_is_an_error(cohort, name, arguments):
    path = cohort.convert(name, arguments)
    whole = path.read_bytes()
    for size in (0, 10, 40, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=f"{name} {'is truncated' if size > 2000 else ''}"):
            io.read_study(path, region="1")


def test_a_crash_in_a_library_is_an_error(tmp_path):
    class Abort:
        def __reduce__(self):
            return os.abort, ()

    with pytest.raises(ValueError, match=r"x\.pgen is damaged"):
        isolated(print, tmp_path / "x.pgen", Abort())


def test_names_act_as_a_tuple(cohort):
    study = pickle.loads(pickle.dumps(read(cohort, cohort.vcf, literal_calls=True)))
    names, expected = study.names, tuple(f"rs{j}" for j in range(40))
    assert names == expected == tuple(names)
    assert names != expected[:-1]
    assert (repr(names), hash(names)) == (repr(expected), hash(expected))
    for at in (
        0,
        -1,
        np.int64(7),
        slice(3, 9),
        slice(None, None, -3),
        slice(9, 3),
        slice(50, None),
    ):
        assert names[at] == expected[at]
    assert [names.index(x) for x in expected] == list(range(40))
    assert not any(x in names for x in ("rs", "s1", "", 1, "rs1\0rs2"))
    assert (*names, "a") == names + ("a",)  # noqa: RUF005
    with pytest.raises(ValueError, match="not among"):
        names.index("rs1", 2)
    with pytest.raises(IndexError):
        names[40]
