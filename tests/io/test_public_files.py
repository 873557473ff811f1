import gzip

import numpy as np
import pandas as pd
import pytest

from reference.studies import calls_of
from tuplestat import io
from tuplestat._data._prepare import prepare_study


def fit_accuracy(study, names):
    frame = study.to_frame(names).assign(case=study.is_case).dropna()
    shares = pd.crosstab([frame[name] for name in names], frame.case, normalize="columns")
    return shares.max(axis=1).sum() / 2


def alternating(ids):
    return pd.Series(np.arange(len(ids)) % 2, list(ids))


@pytest.mark.parametrize(
    ("file", "names", "accuracy"),
    [
        ("gametes_pair.tsv.gz", ["P1", "P2"], 0.793125),
        ("gametes_missing.tsv.gz", ["M0P0", "M0P1"], 0.812964),
        ("gametes_two_pairs.tsv.gz", ["M1P0", "M1P1"], 0.66625),
        ("ormdr_triple.txt", ["X1", "X6", "X8"], 0.8725),
        ("r_mdr1.txt.gz", ["SNP.4", "SNP.9"], 0.668),
        ("asthma.tsv", ["rs6737251", "rs324960"], 0.563042),
        ("asthma.tsv", ["country"], 0.705692),
    ],
)
def test_known_accuracies(shared_data, file, names, accuracy):
    study = io.read_study(shared_data / "studies" / file)
    assert fit_accuracy(study, names) == pytest.approx(accuracy, abs=1e-6)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("gametes_mixed.tsv.gz", "'M0P0', 'M0P1'"),
        ("gametes_three_classes.txt", "binary"),
    ],
)
def test_known_refusals(shared_data, file, message):
    with pytest.raises(ValueError, match=message):
        prepare_study(io.read_study(shared_data / "studies" / file))


def test_ped_and_bed_hold_the_same_calls(shared_data):
    bed, ped = (io.read_study(shared_data / f"formats/example.{end}") for end in ("bed", "ped"))
    # The two files do not always give an allele the same name.
    for first, second in zip(calls_of(bed).values(), calls_of(ped).values(), strict=True):
        assert len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


@pytest.mark.parametrize(
    "name", ["formats/example", "formats/some_missing", "formats/smallmode0", "studies/main_effect"]
)
def test_bed_agrees_with_bed_reader(shared_data, name):
    path = shared_data / f"{name}.bed"
    with pytest.importorskip("bed_reader").open_bed(path) as bed:
        study = io.read_study(path, phenotypes=alternating(bed.iid))
        dosages = dict(zip(bed.sid, bed.read().T, strict=True))
    assert set(dosages) == {*study.names, *study.left_out}
    for j, (snp, calls) in enumerate(calls_of(study).items()):
        allele, other = study.variants["allele_1"][j], study.variants["allele_2"][j]
        if allele != other:
            found = [np.nan if call is None else call.count(allele) for call in calls]
            np.testing.assert_array_equal(found, dosages[snp])


def test_vcf_agrees_with_its_text(shared_data):
    path = shared_data / "formats/1kg_phase3_chr21_start.vcf.gz"
    with gzip.open(path, "rt") as lines:
        header, *records = (line.split() for line in lines if not line.startswith("##"))
    study = io.read_study(path, phenotypes=alternating(header[9:]), min_maf=0.05)
    assert len(study.names) + len(study.left_out) == 600
    by_name = {record[2]: record for record in records}
    for name, calls in calls_of(study).items():
        alleles = [by_name[name][3], *by_name[name][4].split(",")]
        expected = [
            "".join(sorted(alleles[int(k)] for k in gt.split("|"))) for gt in by_name[name][9:]
        ]
        assert [call.replace("/", "") for call in calls] == expected


def test_series_agree_with_pandas(shared_data):
    for path in (shared_data / "series").glob("*.csv"):
        expected = pd.read_csv(path)
        pd.testing.assert_frame_equal(
            io.read_series(path).reset_index(drop=True), expected, check_dtype=False, rtol=1e-13
        )
