"""The filters of variants and subjects, beside PLINK's."""

from fractions import Fraction
from math import factorial

import numpy as np
import pandas as pd
import pytest

from tuplestat import io, mdr
from tuplestat._data._artefacts._exact import equilibrium_pvalues


def read(cohort, path=None, **options):
    return io.read_study(path or cohort.vcf, phenotypes=cohort.phenotypes, **options)


def removed(study, words):
    return {name for name, reason in study.left_out.items() if words in reason}


def test_filter_and_stated_quality(cohort):
    sites = [list(site) for site in cohort.sites]
    sites[0][6], sites[2][6] = "low", "."
    sites[2][7], sites[3][7], sites[4][7] = "ER2=0.9;R2=0.29", "DR2=0.1,0.5", "R2=0.3"
    paths = [cohort.write("rated.vcf", sites)]
    for made, suffix in (("--make-pgen", "pgen"), ("--export bcf", "bcf")):
        cohort.plink(f"--vcf rated.vcf --psam subjects.psam {made} --out rated")
        paths.append(cohort.folder / f"rated.{suffix}")
    for path in paths:
        study = read(cohort, path, min_info=0.3)
        assert (removed(study, "FILTER"), removed(study, "quality")) == ({"rs0"}, {"rs2"})
    assert "rs0" in read(cohort, paths[0], keep_filtered=True).names
    with pytest.raises(ValueError, match=r"Every variant.*1: failed FILTER"):
        read(cohort, paths[0], snps=["rs0"])


def test_computed_quality_is_plinks(cohort):
    table = pd.read_csv(cohort.convert("q.afreq", "--chr 1-22 --freq cols=machr2"), sep="\t")
    quality = table.set_index("#ID").iloc[:, -1]
    packed = cohort.convert("q.bgen", "--export bgen-1.2")
    for limit in (0.75, 0.9):
        expected = set(quality.index[quality < limit])
        assert 0 < len(expected) < 25
        found = [
            removed(read(cohort, path, min_info=limit), "quality")
            for path in (cohort.vcf, cohort.folder / "imputed.pgen", packed)
        ]
        assert found[0] == found[1] == found[2]
        assert found[0] & set(quality.index) == expected
    with pytest.raises(ValueError, match="has no dosages"):
        read(cohort, cohort.convert("q.bed", "--make-bed"), min_info=0.5)


def test_the_exact_test_is_its_definition():
    def chance(a, h, b):
        return Fraction(2**h, factorial(a) * factorial(h) * factorial(b))

    tables = np.random.default_rng(0).integers(0, [[4, 4, 4], [90, 40, 9]] * 60)
    for (a, h, b), pvalue in zip(tables.tolist(), equilibrium_pvalues(tables), strict=True):
        chances = [chance(a - k, h + 2 * k, b - k) for k in range(-(h // 2), min(a, b) + 1)]
        exact = sum(x for x in chances if x <= chance(a, h, b)) / sum(chances)
        assert pvalue == pytest.approx(float(exact), rel=1e-9)
    assert equilibrium_pvalues(np.array([[10**6, 0, 10**6]]))[0] == 0


@pytest.mark.parametrize("level", [1e-3, 0.2, 0.6])
def test_equilibrium_is_plinks(cohort, level):
    bed = cohort.convert("h.bed", "--geno 0.2 --make-bed")
    lines = bed.with_suffix(".fam").read_text().split("\n")
    lines[10:30] = [x.replace("\t0\t0\t", "\tS1\tS2\t") for x in lines[10:30]]  # not founders
    bed.with_suffix(".fam").write_text("\n".join(lines))
    cohort.plink(f"--bfile h --hwe {level} --write-snplist --out h", "plink1.9")
    study = io.read_study(bed, min_hwe=level)
    assert study.names == tuple(bed.with_suffix(".snplist").read_text().split())
    assert removed(study, "Hardy-Weinberg")


def test_a_quantitative_trait_tests_all_subjects_and_all_alleles(cohort):
    kept = cohort.convert("a.snplist", "--chr 1-22 --geno 0.2 --hwe 0.3 --write-snplist", "typed")
    trait = cohort.phenotypes.assign(status=np.linspace(0.5, 9.5, cohort.n))
    options = {"min_hwe": 0.3, "max_missing": 0.2, "region": "1-22"}
    study = io.read_study(cohort.typed, "status", phenotypes=trait, **options)
    assert study.names == tuple(kept.read_text().split())


def test_subjects_call_rate_is_plinks(cohort):
    kept = pd.read_csv(cohort.convert("m.psam", "--mind 0.22 --make-just-psam"), sep="\t")["#IID"]
    study = read(cohort, cohort.imputed, max_subject_missing=0.22)
    assert study.subject_ids == tuple(kept)
    assert (
        f"Left out {150 - len(kept)} subjects with more than 22% of calls missing." in study.notes
    )


def test_arrays_take_the_filters():
    rng = np.random.default_rng(1)
    calls = rng.binomial(2, 0.4, size=(400, 1500))
    calls[:, 0], calls[7, :500] = 2 * rng.integers(2, size=400), -9
    study = io.make_study(
        calls,
        np.arange(400) % 2,
        chromosome=["1"] * 300 + ["chr6"] * 1190 + ["22"] * 5 + ["MT"] * 5,
        position=np.arange(1500) * 10,
        missing=-9,
        min_hwe=1e-9,
        max_subject_missing=0.1,
        region="chr1-22",
        exclude_region=["6:4000-", "22"],
    )
    assert (study.names, study.n_subjects) == (tuple(range(1, 400)), 399)
    result = mdr.search(study, order=1)
    assert len(result.study["left_out"]) == 1001
    for words in ("1,096 factors: 1,095 (in an excluded region)", "5 variants outside the regions"):
        assert words in " ".join(str(result).split())


@pytest.mark.parametrize(
    "options",
    [{"min_hwe": 2}, {"min_info": -1}, {"hard_call_threshold": 0.9}, {"region": "22-1"}],
)
def test_bad_limits(cohort, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        read(cohort, **options)


@pytest.mark.parametrize("text", ["1 2", "chr1 chr2", "1-22 X", "1-X", "chr1-chrY", "X-Y"])
@pytest.mark.parametrize("option", ["region", "exclude_region"])
def test_several_chromosomes_are_not_taken_for_the_name_of_one(cohort, option, text):
    with pytest.raises(ValueError, match="A region is written"):
        read(cohort, **{option: text})


@pytest.mark.parametrize("text", ["chr 10", " 10 ", "10 : 5 000 000 - 6 000 000", "9 - 11"])
def test_spaces_within_one_region(cohort, text):
    assert list(read(cohort, region=text).names) == list(read(cohort, region="10").names)


def test_an_excluded_chromosome_that_the_data_lack_is_noted(cohort):
    study = read(cohort, exclude_region=["6p21", "chr2", "23", "1:1-5"])
    assert "Did not find 1 excluded chromosome: '6p21'." in study.notes


def test_between_takes_a_range_of_chromosomes(cohort):
    study = io.read_study(cohort.typed, phenotypes=cohort.phenotypes)
    found = mdr.discover(study, between=("1", "2-22"), window=None)
    assert found.n_searched == 14 * (12 + 8)
    assert found.sets == mdr.discover(study, between=("1", ["2", "10"]), window=None).sets
