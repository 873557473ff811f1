import csv
import random
import re
from functools import partial
from io import StringIO

import numpy as np
import pandas as pd
import pytest

from reference.studies import Sample, calls_of, write
from tuplestat import io
from tuplestat._core._errors import InputError
from tuplestat._data._prepare import prepare_study
from tuplestat.io._cells import Splitter

SAMPLE = Sample()
HEADER, *BODY = SAMPLE.table()


def text(separator=",", cell=lambda text, i: text, header=HEADER):
    rows = [[row[0], *(cell(call, i) for call in row[1:-1]), row[-1]] for i, row in enumerate(BODY)]
    return "".join(separator.join(row) + "\n" for row in [header, *rows])


def respelled(call, i):
    if call == "NA":
        return ["", "n/a", "--", "00", "NN", "?", "./.", "#N/A", "NaN", "missing"][i % 10]
    return [call[::-1], call.lower(), "/".join(call), f" {call} ", "|".join(call), " ".join(call)][
        i % 6
    ]


SAVED = {
    **{f"separator {s!r}": text(s).encode() for s in (";", "\t", " ", "|", ", ", "   ")},
    **{
        code: ("Étude à Köln\n\n" + text(";")).encode(code)
        for code in ("utf-8-sig", "utf-16", "cp1252")
    },
    "crlf": text().replace("\n", "\r\n").encode(),
    "cr": text().replace("\n", "\r").encode(),
    "padded title": ("Study 1,,,,,,,\nExported,2024,,,,,,\n,,,,,,,\n" + text()).encode(),
    "title of eight words": ("A study of asthma in two small towns\n" + text(" ")).encode(),
    "comments": ("# made by us\n" + text() + "# the end\n").encode(),
    "many comments": ("# seed = 1\n" * 400 + text()).encode(),
    "total": (text() + "Total,,,,,,,70\n").encode(),
    "empty rows": text().replace("\n", "\n\n,,,,,,,\n", 5).encode(),
    "trailing separators": text().replace("\n", ",\n").encode(),
    "no last newline": text().rstrip().encode(),
    "quoted": text(cell=lambda call, i: f'"{call}"').encode(),
    "row names from R": text(" ", header=HEADER[1:]).encode(),
    "row names from pandas": text(header=["", *HEADER[1:]]).encode(),
    "spellings": text(cell=respelled).replace(",case", ",CASE ", 9).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_tables_as_people_save_them(tmp_path, form):
    (tmp_path / "a.txt").write_bytes(SAVED[form])
    study = io.read_study(tmp_path / "a.txt")
    assert calls_of(study) == SAMPLE.calls()
    assert np.array_equal(study.is_case, SAMPLE.is_case)
    assert study.subject_ids == tuple(SAMPLE.ids)


def test_a_first_row_of_rare_words_is_not_taken_for_the_header(tmp_path):
    rows = ["snp status", "AG Case", *["AA control", "GG case"] * 9]
    study = io.read_study(write(tmp_path / "a.txt", rows))
    assert (study.names, study.n_subjects) == (("snp",), 19)


def test_levels_of_typed_columns(tmp_path):
    columns = {
        "gene": (["AA", "Aa", "aA", "aa"], ("AA", "Aa", "aa")),
        "dose": (["1", "1,0", "0,5", " 0"], (0, 0.5, 1)),
        "smoking": (["None", "light", "Light", "NA"], ("Light", "None")),
        "sign": (["+", "-", "+", "-"], ("+", "-")),
        "vcf": (["0/1", "1|0", "0/0", "./1"], ("0/0", "0/1")),
        "digits": (["12", "21", "11", "00"], ("1/1", "1/2")),
        "y": (["FALSE", "TRUE", "true", "False"], None),
    }
    rows = zip(*(cells for cells, _ in columns.values()), strict=True)
    study = io.read_study(write(tmp_path / "a.csv", map(";".join, [columns, *rows])))
    assert [study.factors.levels(j) for j in range(6)] == [x for _, x in columns.values() if x]
    assert study.is_case.tolist() == [False, True, True, False]


@pytest.mark.parametrize("calls", ["AG GA GG --", "1 1 2 NA"])
def test_a_stray_word_among_calls_is_asked_about(tmp_path, calls):
    cells = [*calls.split()[:3] * 3, calls.split()[3], "fail"]
    path = write(tmp_path / "a.csv", ["snp,y", *(f"{x},{i % 2}" for i, x in enumerate(cells))])
    with pytest.raises(ValueError, match=r"'snp'.*missing='fail'"):
        io.read_study(path)
    assert io.read_study(path, missing="fail").factors.level_counts().tolist() == [[2, 6, 3]]


def test_continuous_columns_wait_for_the_search_to_decide(tmp_path):
    rows = [f"{i};{i % 3};{i},5;{i % 2}" for i in range(400)]
    study = io.read_study(write(tmp_path / "a.csv", ["row;snp;age;Class", *rows]), "class")
    with pytest.raises(ValueError, match=r"values: 'age'.*bins="):
        prepare_study(study)
    assert prepare_study(study, exclude=["age"]).names == ("snp",)
    assert prepare_study(study, bins=2).bin_edges == {"age": (199.5,)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b,y\n", "no rows"),
        ("0,1,1\n1,1,0\n2,0,0\n", "no header"),
        ("a,a,y\n0,1,1\n1,0,0\n", "named 'a'"),
        ("a,b,c\n0,1,1\n1,0,0\n", "response="),
        ("a,b,y\n0,1,1\n1,0\n1,1,0\n", "Line 3 .* 2 cells"),
        ("a,b,y\n0,1,1\n1,0,1,1\n1,1,0\n", "Line 3 .* 4 cells"),
        ('a,b,y\n0,1,1\n1,1,0\n1,"0,1\n', "line 4 opens a quote"),
        ("a,b,y\n0,1,1\n1,0,0\n1,1,", "truncated"),
        ("a,y\n0,1\n1,0\n2,0\n-9,1\n", "missing=-9"),
        ("a,y\n\0\0\0", "not text"),
    ],
)
def test_refusals(tmp_path, content, message):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(ValueError, match=message):
        io.read_study(tmp_path / "a.csv")


def test_a_very_wide_table(tmp_path):
    X = (np.arange(6)[:, None] + np.arange(100_000)) % 3
    rows = [",".join(map(str, [*row, i % 2])) for i, row in enumerate(X.tolist())]
    header = ",".join(f"rs{j}" for j in range(100_000)) + ",class"
    study = io.read_study(write(tmp_path / "a.csv", [header, *rows]))
    assert np.array_equal(study.factors.codes(range(100_000)).T, X + 1)


@pytest.mark.parametrize(
    "content",
    [
        "x,y\n1234.5,-1\n0.25,NA\n3,2e3\n",
        "Prices\nx;y\n1.234,5;\N{MINUS SIGN}1\n0,25;\n3;2E3\n",
        'Source,us\nx,y\n"1,234.5",-1\n.25,-\n3,"2,000"\n',
        "#x y\n1234,5 -1\n0,25 nan\n3 2000\n",
    ],
)
def test_series(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content.encode())
    expected = pd.DataFrame({"x": [1234.5, 0.25, 3], "y": [-1, np.nan, 2000]})
    pd.testing.assert_frame_equal(io.read_series(tmp_path / "a.csv"), expected)


@pytest.mark.parametrize("header", ["", "x\n", "wind speed\n", "Daily wind\nx\n"])
@pytest.mark.parametrize("mark", ".,")
def test_a_single_column_loses_no_row(tmp_path, header, mark):
    (tmp_path / "a.txt").write_text(header + "0\n1.5\n2.25\n7.5\n0.1\n".replace(".", mark))
    assert io.read_series(tmp_path / "a.txt").to_numpy().tolist() == [
        [0],
        [1.5],
        [2.25],
        [7.5],
        [0.1],
    ]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_series_keep_their_labels_and_every_digit(tmp_path, suffix):
    x = np.random.default_rng(0).normal(size=20).round(13)
    frame = pd.DataFrame({"chain": ["a", "b"] * 10, "x": x, "n": range(20)})
    path = tmp_path / f"a.{suffix}"
    getattr(frame, "to_excel" if suffix == "xlsx" else f"to_{suffix}")(path, index=False)
    assert io.read_series(path).to_dict("list") == frame.to_dict("list")
    chosen = io.read_series(path, "X", labels="chain")
    assert chosen.to_dict("list") == frame[["x", "chain"]].to_dict("list")
    with pytest.raises(ValueError, match=r"'chain'.*'a'.*not a number"):
        io.read_series(path, ["chain"])


@pytest.mark.parametrize(
    "tail",
    [
        "",
        ";;\n",
        "z;-;1\n",
        "z;1.234,5;NA\n",
        "z;oops;1\n",
        "z;1\n",
        "z;1;\n",
        "z;1;",
        "z;n/a;NULL\n",
        "z;1;\nz;1\n",
        '"z;z";1;\nz;1\n',
        " ; ; \n",
        "\t;;\n",
        ";NA;NA\n",
        "z;1;2;3\n",
        "z;True;1\n",
        "z;1.5;1\n",
        "Total;5;5\n",
    ],
)
def test_a_long_series_is_read_as_a_short_one_is(tmp_path, tail):
    outcomes = []
    for n in (30, 3000):
        x = np.random.default_rng(0).normal(size=n).tolist()
        rows = "".join(f"c{i % 2} ;{value!r};{i}\n".replace(".", ",") for i, value in enumerate(x))
        (tmp_path / "a.csv").write_text(f"Title\n\nchain;x;n\n{rows}{tail}")
        try:
            frame = io.read_series(tmp_path / "a.csv")
        except ValueError as error:
            outcomes.append(re.sub(r"ine [\d,]+", "", str(error)))
        else:
            assert frame.x[:n].tolist() == x
            outcomes.append(repr((frame.dtypes, frame[n:].to_dict("list"))))
    assert outcomes[0] == outcomes[1]


def test_a_doubtful_number_far_down_a_series_is_named(tmp_path):
    path = write(tmp_path / "a.csv", ["day;x", *["1.2.2020;999"] * 20_000, "1.2.2020;1.234"])
    with pytest.raises(ValueError, match=r"'1.234'.*decimal="):
        io.read_series(path)


def test_doubtful_and_bad_numbers_are_named(tmp_path):
    path = write(tmp_path / "a.csv", ["x;y", "1,234;1", "987;2"])
    with pytest.raises(ValueError, match=r"'1,234'.*decimal="):
        io.read_series(path)
    assert io.read_series(path, decimal=".").x[0] == 1234
    assert io.read_series(path, decimal=",").x[0] == 1.234
    with pytest.raises(ValueError, match=r"'y'.*'1_2' on line 4"):
        io.read_series(write(path, ["x,y", "1,2", "", "2,1_2", "3,4"]))


@pytest.mark.parametrize("separator", ",\t")
def test_fuzzed_text_splits_as_the_csv_module_does(separator):
    rng = random.Random(0)
    pieces = [separator] * 3 + ['"', '"', "\n", " ", "a", "0", "é", "12345678"]
    compared = 0
    for _ in range(3000):
        content = "".join(rng.choices(pieces, k=rng.randrange(25))) + "\n"
        splitter = Splitter(separator)
        cells, widths, _, reached, _ = splitter.split(content.encode())
        assert widths.sum() == len(cells)
        if reached == len(content.encode()):
            rows = csv.reader(StringIO(content), delimiter=separator, skipinitialspace=True)
            expected = [[cell.strip() for cell in row] or [""] for row in rows]
            assert widths.tolist() == [len(row) for row in expected]
            assert [splitter.texts[k] for k in cells] == [x for row in expected for x in row]
            compared += 1
    assert compared > 1000


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data) + 1)
        filler = rng.choice(
            [b"", b"", b"\n", b'"', b",", b" ", b"\t", b"-", b"9" * 30, b"\xff", b"#"]
        )
        data[at : at + rng.choice([0, 1, 1, 5, 200])] = filler
    return data


@pytest.mark.parametrize("name", ["csv", "bed", "bim", "fam", "ped", "map", "raw", "vcf"])
def test_fuzzed_files_give_a_study_or_a_value_error(tmp_path, name):
    sample, rng, outcomes = Sample(n=9, p=3), random.Random(0), set()
    for save in (sample.write_csv, sample.write_bed, sample.write_ped, sample.write_raw):
        save(tmp_path)
    sample.write_vcf(tmp_path)
    read_study = partial(
        io.read_study, phenotypes=sample.write_phenotypes(tmp_path) if name == "vcf" else None
    )
    path = tmp_path / f"s.{name}"
    original = path.read_bytes()
    for _ in range(120):
        path.write_bytes(mutated(original, rng))
        for read in (read_study, io.read_series)[: 1 + (name == "csv")]:
            try:
                outcomes.add(type(read(path)))
            except ValueError as error:
                outcomes.add(ValueError if isinstance(error, InputError) else type(error))
    assert outcomes - {pd.DataFrame} == {io.Study, ValueError}
