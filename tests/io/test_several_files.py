"""A list or a pattern of files is one study."""

import json

import pandas as pd
import pytest

from tuplestat import io
from tuplestat.cli import main


def frame(cohort, path, **options):
    return io.read_study(
        path, phenotypes=cohort.phenotypes, literal_calls=True, **options
    ).to_frame()


def swapped(site):
    turn = str.maketrans("01", "10")
    calls = [cell.partition(":")[0].translate(turn) for cell in site[9:]]
    return [*site[:3], site[4], site[3], *site[5:8], "GT", *calls]


@pytest.fixture(scope="module")
def pattern(cohort):
    for k, name in enumerate(("1", "2", "10", "X")):
        order = [*range(k, cohort.n), *range(k)]
        cohort.write(f"chr{name}.vcf", [x for x in cohort.sites if x[0] == name], order)
    (cohort.folder / "chr1.log").write_text("a log")
    return cohort.folder / "chr*"


def test_split_by_chromosome(cohort, pattern):
    whole = frame(cohort, cohort.vcf)
    for given in (pattern, sorted(cohort.folder.glob("chr*.vcf"), reverse=True)):
        pd.testing.assert_frame_equal(frame(cohort, given), whole)
    assert list(frame(cohort, pattern, region="2-10")) == list(whole)[14:34]
    with pytest.raises(ValueError, match="No variant of"):
        frame(cohort, pattern, region="5")


def test_split_by_subject(cohort):
    late = [x if "," in x[4] else swapped(x) for x in cohort.sites[:0:-1]]
    late[-1][2] = "another_name"
    files = [
        cohort.write("b1.vcf", None, range(130)),
        cohort.write("b2.vcf", late, range(130, 150)),
    ]
    expected = frame(cohort, cohort.vcf)
    expected.iloc[130:, 0] = None  # the second file lacks rs0
    pd.testing.assert_frame_equal(frame(cohort, files), expected)


def test_file_sets_of_several_formats(cohort):
    pytest.importorskip("pgenlib")
    (cohort.folder / "few.txt").write_text("\n".join(cohort.ids[:70]))
    cohort.convert("part1.bed", "--keep few.txt --maj-ref force --make-bed")
    cohort.convert("part2.pgen", "--remove few.txt --make-pgen")
    whole = io.read_study(cohort.convert("whole.bed", "--make-bed"))
    study = io.read_study(cohort.folder / "part?.*")
    pd.testing.assert_frame_equal(study.to_frame(), whole.to_frame())
    assert list(study.is_case) == list(whole.is_case)


def test_alleles_that_a_batch_lacks_or_flips(cohort):
    def site(name, position, alleles, call):
        return ["1", position, name, *alleles.split(), ".", ".", ".", "GT", *["0/0", call] * 75]

    first = [
        site("a", "5", "A G", "0/1"),
        site("b", "6", "A G", "0/1"),
        site("c", "7", "A AT", "0/1"),
    ]
    second = [
        site("a", "5", "A .", "0/0"),
        site("b", "6", "T C", "0/1"),
        site("d", "7", "AT A", "0/1"),
    ]
    files = [
        cohort.write("m1.vcf", first, range(140)),
        cohort.write("m2.vcf", second, range(140, 150)),
    ]
    study = io.read_study(files, phenotypes=cohort.phenotypes)
    assert study.names == ("a", "b:A:G", "c")
    assert list(study.to_frame().isna().sum()) == [0, 10, 10]
    assert any("strand" in note for note in study.notes)


def test_shared_subjects_must_agree(cohort):
    files = [cohort.write("o1.vcf", None, range(100)), cohort.write("o2.vcf", None, range(80, 150))]
    pd.testing.assert_frame_equal(frame(cohort, files), frame(cohort, cohort.vcf))
    cohort.write("o2.vcf", [[*x[:9], *x[:8:-1]] for x in cohort.sites[:9]], range(80, 150))
    with pytest.raises(ValueError, match="different calls of 'rs0'"):
        frame(cohort, files)


def test_what_names_no_study(cohort):
    with pytest.raises(FileNotFoundError, match="No file matches"):
        io.read_study(cohort.folder / "none*.bed")
    with pytest.raises(ValueError, match="is empty"):
        io.read_study([])
    with pytest.raises(ValueError, match=r"not 'a\.csv'"):
        io.read_study([cohort.vcf, "a.csv"])
    assert len(frame(cohort, cohort.write("odd[1].vcf"))) == cohort.n


def test_the_command(cohort, pattern, capsys, monkeypatch):
    monkeypatch.chdir(cohort.folder)
    cohort.phenotypes.to_csv("status.csv", index=False)

    def run(text):
        status = main(text.split())
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    options = "--phenotypes status.csv --region 1-22 --min-hwe 1e-4 --max-subject-missing 0.3"
    expected = json.loads(run(f"mdr all.vcf {options} --json"))["sets"]
    run(f"mdr chr* {options} --shard 1/2 --output s1")
    run(f"mdr chr* {options} --shard 2/2 --output s2")
    assert "would overwrite an input" in run(f"mdr chr*.vcf {options} --output chr2.vcf")
    assert "would overwrite an input" in run("merge s1 s2 --output chr2.vcf")
    assert json.loads(run(f"mdr chr1.vcf chr10.vcf chr2.vcf {options} --json"))["sets"] == expected
    monkeypatch.chdir(cohort.folder.parent)
    assert (
        json.loads(run(f"merge {cohort.folder}/s1 {cohort.folder}/s2 --json"))["sets"] == expected
    )


def test_what_a_filter_takes_from_one_batch_is_noted(cohort, pattern):
    def read(path, **options):
        return io.read_study(path, phenotypes=cohort.phenotypes, literal_calls=True, **options)

    late = [list(site) for site in cohort.sites]
    late[0][6], late[1][2] = "low", "another_name"
    files = [
        cohort.write("q1.vcf", None, range(140)),
        cohort.write("q2.vcf", late, range(140, 150)),
    ]
    for options in ({}, {"snps": ["rs1", "rs2"]}):
        assert "no calls of 1 variant," in " ".join(read(files, **options).notes)
    study = read(files, snps=["rs1"])
    assert study.n_subjects == 140
    assert "Left out 10 subjects whose files have none" in " ".join(study.notes)
    for whole in (read(files, keep_filtered=True), read(pattern), read(pattern, region="2")):
        assert "subjects" not in " ".join(whole.notes)
