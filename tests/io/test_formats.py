import gzip
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from reference.studies import Sample, calls_of, write, write_vcf
from tuplestat import io
from tuplestat._data._table import Table
from tuplestat.io import _files
from tuplestat.io._genotypes import _bed, _formats

SAMPLE = Sample()


def as_frame():
    header, *rows = SAMPLE.table()
    return pd.DataFrame(rows, columns=header).replace("NA", None)


def saved(path, save):
    save(path)
    return path


def gzipped(path):
    packed = path.with_name(path.name + ".gz")
    packed.write_bytes(gzip.compress(path.read_bytes()))
    return packed


def through_htslib(folder, name, mode, source=None):
    cyvcf2 = pytest.importorskip("cyvcf2")
    reader = cyvcf2.VCF(str(source or SAMPLE.write_vcf(folder)))
    writer = cyvcf2.Writer(str(folder / name), reader, mode)
    for record in reader:
        writer.write_record(record)
    writer.close()
    return folder / name


WRITERS = {
    "csv": SAMPLE.write_csv,
    "csv.gz": lambda folder: gzipped(SAMPLE.write_csv(folder)),
    "xlsx": lambda folder: saved(
        folder / "s.xlsx",
        lambda path: as_frame().to_excel(path, index=False, startrow=2, startcol=1),
    ),
    "parquet": lambda folder: saved(folder / "s.parquet", as_frame().set_index("ID").to_parquet),
    "bed": SAMPLE.write_bed,
    "bed by subject": lambda folder: SAMPLE.write_bed(folder, "individual-major"),
    "ped": SAMPLE.write_ped,
    "ped compound": lambda folder: SAMPLE.write_ped(folder, ""),
    "raw": SAMPLE.write_raw,
    "raw tabs": lambda folder: gzipped(SAMPLE.write_raw(folder, "\t")),
    "vcf": SAMPLE.write_vcf,
    "vcf gzip": lambda folder: gzipped(SAMPLE.write_vcf(folder)),
    "vcf bgzip": lambda folder: through_htslib(folder, "t.vcf.gz", "wz"),
    "vcf as bcf": lambda folder: through_htslib(folder, "t.bcf", "wb"),
}


def prepare(form, folder):
    if not form.startswith("vcf"):
        return WRITERS[form](folder), {}
    return WRITERS[form](folder), {"phenotypes": SAMPLE.write_phenotypes(folder)}


@pytest.mark.parametrize("chunk", [1 << 20, 300])
@pytest.mark.parametrize("form", WRITERS)
def test_each_format_gives_the_same_study(tmp_path, monkeypatch, form, chunk):
    monkeypatch.setattr(_files, "CHUNK_BYTES", chunk)
    monkeypatch.setattr(_bed, "_CHUNK_BYTES", chunk // 4)
    path, options = prepare(form, tmp_path)
    study = io.read_study(path, **options)
    assert calls_of(study) == SAMPLE.calls()
    assert all(list(study.factors.levels(j)) == sorted(study.factors.levels(j)) for j in range(6))
    assert np.array_equal(study.is_case, SAMPLE.is_case)
    assert study.subject_ids == tuple(SAMPLE.ids)
    if form[:3] in ("bed", "ped", "vcf"):
        sites = [(*at, *pair) for at, pair in zip(SAMPLE.places, SAMPLE.alleles, strict=True)]
        assert list(zip(*study.variants.values(), strict=True)) == sites


@pytest.mark.parametrize("form", ["csv", "bed", "bed by subject", "ped", "raw", "vcf"])
def test_filters(tmp_path, form):
    path, options = prepare(form, tmp_path)
    calls = SAMPLE.calls()
    listed = write(tmp_path / "keep.txt", [f"F{i // 3} {SAMPLE.ids[i]}" for i in range(3, 70)])
    study = io.read_study(
        path, snps=["rs4", "rs1", "rs99"], subjects=listed, exclude_subjects=["S069"], **options
    )
    assert calls_of(study) == {name: calls[name][3:69] for name in ("rs1", "rs4")}
    assert "'rs99'" in study.notes[0]

    dosages = np.ma.masked_less(SAMPLE.dosages, 0)
    frequency, gaps = dosages.mean(axis=0) / 2, dosages.mask.mean(axis=0)
    names = np.array(SAMPLE.names)
    study = io.read_study(path, min_maf=np.ma.median(frequency), **options)
    assert study.names == tuple(names[frequency >= np.ma.median(frequency)])
    study = io.read_study(path, max_missing=0.05, **options)
    assert study.names == tuple(names[gaps <= 0.05])
    assert 0 < len(study.left_out) < 6

    if form in ("csv", "raw"):
        with pytest.raises(ValueError, match="no positions"):
            io.read_study(path, region="1")
    else:
        study = io.read_study(path, region=["chr1:100-300", "2:600"], **options)
        assert calls_of(study) == {name: calls[name] for name in ("rs0", "rs2", "rs5")}
        assert study.variants["position"].tolist() == [100, 300, 600]


@pytest.mark.parametrize("form", WRITERS)
def test_a_truncated_file_is_an_error(tmp_path, form):
    path, options = prepare(form, tmp_path)
    data = path.read_bytes()
    for size in [0, 2, *range(len(data) - 30, len(data) - 1), len(data) // 2]:
        cut = data[:size]
        if cut.endswith(b"\n") or data[size : size + 1] == b"\n":
            continue  # whole lines of plain text are a valid file
        path.write_bytes(cut)
        with pytest.raises(ValueError, match=r"\w"):
            io.read_study(path, **options)


@pytest.mark.parametrize("suffix", [".fam", ".bim"])
def test_a_bed_whose_companion_lost_a_line_is_an_error(tmp_path, suffix):
    path = SAMPLE.write_bed(tmp_path).with_suffix(suffix)
    write(path, path.read_text().splitlines()[:-1])
    with pytest.raises(
        ValueError, match="truncated" if suffix == ".fam" else r"bed does not go with"
    ):
        io.read_study(tmp_path / "s")


@pytest.mark.parametrize(
    ("codes", "cases", "controls", "note"),
    [("1 2 0 -9 1", 14, 28, "0 in s.bed is missing"), ("0 1 -9 0 0", 14, 42, "coded 0/1")],
)
def test_plink_phenotypes(tmp_path, codes, cases, controls, note):
    path = SAMPLE.write_bed(tmp_path)
    write(tmp_path / "s.fam", (f"F{i // 10} {i} 0 0 0 {codes.split()[i % 5]}" for i in range(70)))
    study = io.read_study(path, groups="fid")
    assert (study.n_cases, study.n_controls, study.groups.max()) == (cases, controls, 6)
    assert note in study.notes[0]


def test_vcf_calls(tmp_path):
    calls = ["./1", "0/.", ".", "1", "1/2", "0/2", "2|0", "1/1", "0", "0/0", "0/1", "0/0/1"]
    ids = [f"s{i}" for i in range(12)]
    records = [(1, 5, ".", "A", "C,GT", calls), (1, 5, ".", "A", "T", ["0/1", "0/0"] * 6)]
    phenotypes = pd.Series([0, 1] * 6, ids)
    path = write_vcf(tmp_path / "a.vcf", ids, records)
    assert calls_of(io.read_study(path, phenotypes=phenotypes))["1:5:A:C,GT"][3] == "CC"
    study = io.read_study(path, phenotypes=phenotypes, literal_calls=True)
    assert study.names == ("1:5:A:C,GT", "1:5:A:T")
    expected = ["C (haploid)", "C/GT", "A/GT", "A/GT", "CC", "A (haploid)", "AA", "AC", "AAC"]
    assert calls_of(study)[study.names[0]] == [None] * 3 + expected
    records[1][-1][0] = "0/2"
    with pytest.raises(ValueError, match="allele that its ALT lacks"):
        io.read_study(write_vcf(tmp_path / "a.vcf", ids, records), phenotypes=phenotypes)


def test_fuzzed_vcf_calls_are_read_as_htslib_reads_them(tmp_path):
    rng, ids = random.Random(0), SAMPLE.ids[:12]

    def call():
        alleles = rng.choices(["0", "1", "2", "10", "."], [9, 9, 4, 2, 1], k=rng.randint(1, 4))
        return rng.choice("/|").join(alleles) + rng.choice(["", ":7", ":."])

    others = ",".join("C" * k for k in range(1, 11))
    records = [(1, at, ".", "A", others, [call() for _ in ids]) for at in range(1, 200)]
    path = write_vcf(tmp_path / "a.vcf", ids, records)
    depth = '##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Depth">\n#CHROM'
    path.write_text(path.read_text().replace("\tGT\t", "\tGT:DP\t").replace("#CHROM", depth))
    binary = through_htslib(tmp_path, "a.bcf", "wb", path)
    ours, theirs = (io.read_study(x, phenotypes=pd.Series([0, 1] * 6, ids)) for x in (path, binary))
    assert len(ours.names) > 150
    assert calls_of(ours) == calls_of(theirs)


def test_vcf_lines_that_are_blank_or_short(tmp_path):
    path, options = prepare("vcf", tmp_path)
    whole = path.read_text()
    path.write_text(whole + "\n  \n\n")
    assert calls_of(io.read_study(path, **options)) == SAMPLE.calls()
    for line in (
        "1",
        "1\t9",
        "1\t9\trs9",
        "1\t9\trs9\tA\tC\t.\t.\t.",
        "1\t9\trs9\tA\tC\t.\t.\t.\tGT",
    ):
        path.write_text(f"{whole}{line}\n")
        with pytest.raises(ValueError, match="line 12"):
            io.read_study(path, **options)


def test_bad_calls_are_named(tmp_path):
    raw = write(tmp_path / "a.raw", ["FID IID PAT MAT SEX PHENOTYPE rs1_A", "a a 0 0 1 1 0.93"])
    with pytest.raises(ValueError, match=r"'rs1' has '0\.93' on line 2"):
        io.read_study(raw)
    write(tmp_path / "a.map", ["1 rs1 0 1"])
    with pytest.raises(ValueError, match="'rs1' has more than two alleles"):
        io.read_study(write(tmp_path / "a.ped", ["a a 0 0 1 1 A C", "b b 0 0 1 2 A G"]))


def test_a_workbook_with_several_sheets_needs_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        as_frame()[:9].to_excel(book, sheet_name="Pilot", index=False)
        as_frame().to_excel(book, sheet_name="Main", index=False)
    with pytest.raises(ValueError, match="'Pilot', 'Main'"):
        io.read_study(tmp_path / "a.xlsx")
    assert io.read_study(tmp_path / "a.xlsx", sheet="main").n_subjects == 70
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Notes": ["Typed in 2024"]}).to_excel(book, sheet_name="Notes", index=False)
        as_frame().assign(status=SAMPLE.is_case).to_excel(book, sheet_name="Main", index=False)
    assert np.array_equal(io.read_study(tmp_path / "a.xlsx").is_case, SAMPLE.is_case)


def test_a_bed_is_read_without_pandas(tmp_path):
    code = "import sys; from tuplestat import io; io.read_study(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", code, SAMPLE.write_bed(tmp_path)]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "scipy"} & set(modules)


def test_a_row_is_all_that_a_format_needs(tmp_path, monkeypatch):
    def read(path, selection):
        return Table.pack(pd.DataFrame({"a": [0, 1, 2], "status": [0, 1, 1]}))

    row = _formats.Format(".new", read, companions=(".who",))
    monkeypatch.setattr(_formats, "FORMATS", (*_formats.FORMATS, row))
    files = [tmp_path / "set.new", tmp_path / "set.who"]
    for file in files:
        file.touch()
    for path in (*files, tmp_path / "set"):
        assert io.read_study(path).names == ("a",)
        assert set(_formats.files_of_set(path)) == {path, *files}
