"""The response, the header and missing calls are guessed only where there is one reading."""

import numpy as np
import pandas as pd
import pytest

from reference.studies import Sample, calls_of, write, write_vcf
from tuplestat import io, mdr
from tuplestat._data._prepare import prepare_study
from tuplestat.io import _files

SAMPLE = Sample()
LINES = [*map(",".join, SAMPLE.table())]
FRAME = pd.DataFrame(SAMPLE.table()[1:], columns=SAMPLE.table()[0])


@pytest.mark.parametrize("asthma", [("yes", "no", "unknown"), (1, 0, 9), (1, 2, 0)])
def test_a_response_with_a_third_value_is_not_passed_over(tmp_path, asthma):
    others = pd.DataFrame({"asthma": (asthma * 24)[:70], "smoker": ["no", "yes"] * 35})
    FRAME.drop(columns="status").join(others).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(ValueError, match="It could be 'asthma', 'smoker'"):
        io.read_study(tmp_path / "a.csv")
    with pytest.raises(ValueError, match="It could be 'asthma', 'smoker'"):
        io.read_study(SAMPLE.write_vcf(tmp_path), phenotypes=others.assign(ID=SAMPLE.ids))
    assert io.read_study(tmp_path / "a.csv", strata="asthma", missing=[]).response == "smoker"


@pytest.mark.parametrize("name", ["Sum", "Mean", "average", "Total"])
def test_a_subject_may_be_called_sum(tmp_path, name):
    study = io.read_study(write(tmp_path / "a.csv", [*LINES[:-1], name + LINES[-1][4:]]))
    assert (study.subject_ids[-1], study.notes) == (name, ())


def test_every_skipped_line_is_reported(tmp_path):
    lines = ["# by us", "# in May", "Asthma", *LINES[:9], "# batch 2", *LINES[9:]]
    study = io.read_study(write(tmp_path / "a.csv", [*lines, "Mean,,,,,,,0.5", "Total,70"]))
    assert study.n_subjects == 70
    assert study.notes == (
        "Skipped lines 1, 2, 3 of a.csv: above the table.",
        "Skipped line 13 of a.csv: comments.",
        "Skipped lines 76, 77 of a.csv: totals.",
    )


def test_header_and_sep_settle_the_layout(tmp_path):
    lines = ["101:102.5:103:104:105:106:107:y", *(x.replace(",", ":") for x in LINES[1:])]
    path = write(tmp_path / "a.txt", ["a:b:c:d:e:f:g:h", "", *lines])
    study = io.read_study(path, "y", header=3, sep=":")
    assert list(calls_of(study).values()) == list(SAMPLE.calls().values())
    assert io.read_study(write(path, lines), "y", header=True, sep=":").names == study.names
    for options in ({"header": 0}, {"header": 500}, {"header": "yes"}, {"sep": "::"}):
        with pytest.raises(ValueError, match=next(iter(options))):
            io.read_study(path, **options)


def test_a_lone_carriage_return_does_not_break_a_row(tmp_path):
    lines = [line.replace(",", "\t") for line in LINES]
    lines[5] = lines[5].replace("\t", "\r\t", 2)
    assert calls_of(io.read_study(write(tmp_path / "a.tsv", lines))) == SAMPLE.calls()


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ("AA AB BA BB NoCall -- NC 00 B0", "1 2 2 3 0 0 0 0 0"),
        ("A/A A/B B|A B/B no_call", "1 2 2 3 0"),
        ("A G R N -", "1 2 3 0 0"),
        ("C Y N", "1 2 0"),
        ("N Y", "1 2"),
        ("-- A- -A AA NN", "1 2 2 3 0"),
        ("-/- -/AT AT/AT", "1 2 3"),
        ("AA AG GG -- A- -/-", "1 2 3 0 0 0"),
        ("AA Aa aa -- 00", "1 2 3 0 0"),
        ("DD DI ID II --", "1 2 2 3 0"),
    ],
)
def test_calls_in_other_alphabets(tmp_path, calls, expected):
    calls, expected = calls.split(), [*map(int, expected.split())]
    padding = 40 - len(calls)
    frame = pd.DataFrame({"snp": calls + calls[:1] * padding, "y": [0, 1] * 20})
    frame.to_csv(tmp_path / "a.csv", index=False)
    for study in (io.read_study(tmp_path / "a.csv"), prepare_study(frame, "y")):
        codes = study.factors.codes([0])[0].tolist()[: len(calls)]
        assert [code == 0 for code in codes] == [code == 0 for code in expected]
        assert len(set(zip(codes, expected, strict=True))) == len(set(codes)) == len(set(expected))


@pytest.mark.parametrize(
    ("calls", "code"), [("AA AB BB fail", "fail"), ("A R G fail", "fail"), ("C C C N", "N")]
)
def test_a_stray_among_them_is_asked_about(calls, code):
    frame = pd.DataFrame({"other": list("ARGA") * 10, "snp": calls.split() * 10})
    with pytest.raises(ValueError, match=f"missing='{code}'"):
        prepare_study(frame, [0, 1] * 20)


def test_a_spreadsheet_error_is_missing(tmp_path):
    frame = FRAME.copy()
    frame.loc[:2, "rs0"] = ["#REF!", "#DIV/0!", "#VALUE!"]
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    calls = calls_of(io.read_study(tmp_path / "a.xlsx"))["rs0"]
    assert calls == [None] * 3 + SAMPLE.calls()["rs0"][3:]


@pytest.mark.parametrize("name", ["a.parquet", "a"])
def test_a_parquet_dataset(tmp_path, name):
    FRAME.to_parquet(tmp_path / name, partition_cols=["status"], index=False)
    study = io.read_study(tmp_path / name)
    assert (
        study.to_frame().sort_index().equals(io.read_study(SAMPLE.write_csv(tmp_path)).to_frame())
    )


def test_snps_by_any_of_their_names(tmp_path):
    calls = ["0/0", "0/1", "1/1", "0/1"]
    sites = [("rs2;rs3", "G"), ("rs4", "G"), ("rs4", "T"), ("1:20[b37]C,T", "T"), ("lost", ".")]
    records = [("1", 9, name, "A", alt, calls) for name, alt in sites]
    path = write_vcf(tmp_path / "a.vcf", list("abcd"), records)
    status = pd.Series([0, 1, 0, 1], list("abcd"))
    assert "ALT names none" in io.read_study(path, phenotypes=status).left_out["lost"]
    for snps, names in (
        (["RS2"], ("rs2;rs3",)),
        (["rs2;rs3", "rs4:A:T"], ("rs2;rs3", "rs4:A:T")),
        (["rs4"], ("rs4:A:G", "rs4:A:T")),
        (write(tmp_path / "l.txt", ["1:20[b37]C,T", "rs3,rs2"]), ("rs2;rs3", "1:20[b37]C,T")),
    ):
        study = io.read_study(path, phenotypes=status, snps=snps)
        assert (study.names, len(study.notes)) == (names, 1)


@pytest.mark.parametrize("snps", [5, True, [], [True, False], [["rs1"]], {"rs1": 1}, b"rs1", "rs1"])
def test_a_bad_snps_is_named(tmp_path, snps):
    with pytest.raises((TypeError, ValueError, FileNotFoundError), match="snps"):
        io.read_study(SAMPLE.write_bed(tmp_path), snps=snps)


def test_letter_case_is_forgiven_in_every_option(tmp_path):
    frame = FRAME.assign(age=np.arange(70.0), site=list("ab") * 35, kin=np.arange(70) // 4)
    options = {"exclude": "RS0", "bins": {"AGE": 2}, "strata": "Site", "groups": "KIN"}
    frame.to_csv(tmp_path / "a.csv", index=False)
    for study in (
        io.read_study(tmp_path / "a.csv", "STATUS", **options),
        io.make_study(frame, "STATUS", **options),
        prepare_study(io.read_study(tmp_path / "a.csv"), **options),
    ):
        assert study.names == (*SAMPLE.names[1:], "age")
        found = mdr.search(study, among=["RS1", "rs2"], include="Age", folds=2)
        assert set(found.sets) == {("rs1", "age"), ("rs2", "age")}
        assert mdr.evaluate(study, sets=[("RS1", "Age")], folds=2).sets[0] == ("rs1", "age")
    twins = pd.DataFrame({"a": [0, 1] * 35, "A": [1, 1, 0, 0, 0] * 14})
    assert prepare_study(twins, SAMPLE.is_case, among="A").names == ("A",)


def test_thousands_of_continuous_columns_are_refused_or_cut(tmp_path, monkeypatch):
    X = np.random.default_rng(0).normal(size=(70, 1200))
    X[:, 7] = X[:, 7] > 0
    with pytest.raises(ValueError, match=r"continuous.*6, 8.* 1,169 more"):
        prepare_study(X, SAMPLE.is_case)
    study = prepare_study(io.make_study(X, SAMPLE.is_case), among=[7, 8], bins=2)
    assert np.array_equal(study.factors.codes([0, 1]) - 1, [X[:, 7], X[:, 8] > np.median(X[:, 8])])
    for limit in ("MAX_WIDE_VALUES", "_WIDE_ROW", "_WIDE_SAMPLE"):
        monkeypatch.setattr(_files, limit, 1000)
    pd.DataFrame(X).to_csv(tmp_path / "a.csv")
    with pytest.raises(ValueError, match="1,201 columns, and they are continuous"):
        io.read_study(tmp_path / "a.csv")
