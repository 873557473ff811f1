import gzip

import pytest

from tuplestat import io
from tuplestat.io import _files
from tuplestat.io._tabular import _excel

TABLE = "a,b,status\n" + "0,1,0\n1,0,1\n" * 10


def test_text_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "study.csv").open("w") as file:
        file.write(TABLE)
        file.truncate(_files.MAX_TABLE_BYTES + 1)
    with pytest.raises(ValueError, match="more than 2 GiB"):
        io.read_study(tmp_path / "study.csv")


def test_compressed_text_counts_as_it_unpacks(tmp_path, monkeypatch):
    path = tmp_path / "study.csv.gz"
    path.write_bytes(gzip.compress(TABLE.encode()))
    monkeypatch.setattr(_files, "MAX_TABLE_BYTES", len(TABLE))
    assert io.read_study(path).n_subjects == 20
    monkeypatch.setattr(_files, "MAX_TABLE_BYTES", len(TABLE) - 1)
    with pytest.raises(ValueError, match="GiB of text"):
        io.read_study(path)


def test_the_cells_of_a_sheet_from_both_sides(tmp_path, monkeypatch):
    book = pytest.importorskip("openpyxl").Workbook()
    for line in TABLE.split():
        book.active.append(line.split(","))
    book.save(tmp_path / "study.xlsx")
    monkeypatch.setattr(_excel, "MAX_CELLS", 63)
    assert io.read_study(tmp_path / "study.xlsx").n_subjects == 20
    monkeypatch.setattr(_excel, "MAX_CELLS", 62)
    with pytest.raises(ValueError, match="more than 62 cells"):
        io.read_study(tmp_path / "study.xlsx")
