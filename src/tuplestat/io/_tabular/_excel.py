"""The cells of an Excel workbook, as text."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from tuplestat._core._errors import InputError, Option
from tuplestat._core._extras import import_extra
from tuplestat._core._text import listing
from tuplestat._data import _packing
from tuplestat.io._files import RaggedCells, cell_text, damaged

MAX_CELLS = 100_000_000
_HEAD_ROWS = 100


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        with path.open("rb") as stream:  # an archive's directory comes last
            is_cut = stream.read(2) == b"PK" and not zipfile.is_zipfile(stream)
        raise damaged(path, error, is_cut=is_cut) from None


def _likeness_to_a_table(page: Any) -> int:
    """0 for an empty or hidden sheet, 2 for one with numbers or several columns, else 1."""
    rows = [[x for x in row if x is not None] for row in islice(page.values, _HEAD_ROWS)]
    if page.sheet_state != "visible" or not any(rows):
        return 0
    return 1 + (sum(len(row) > 1 or not isinstance(row[0], str) for row in rows if row) > 1)


def _choose_page(path: Path, book: Any, sheet: str | None) -> Any:
    pages = book.worksheets
    for page in pages:
        page.reset_dimensions()  # other programs often record them wrongly
    if sheet is None:
        with _reading(path):
            scores = [_likeness_to_a_table(page) for page in pages]
        chosen = [page for page, score in zip(pages, scores, strict=True) if score == max(scores)]
    else:
        chosen = [page for page in pages if page.title.lower() == str(sheet).lower()]
    if len(chosen) != 1:
        titles = listing(page.title for page in pages)
        raise InputError(
            "Choose a sheet of {file} with {sheet}: {titles}.",
            file=path.name,
            sheet=Option("sheet"),
            titles=titles,
        )
    return chosen[0]


def excel_rows(path: Path, sheet: str | None) -> RaggedCells:
    openpyxl = import_extra("openpyxl", "tables")
    numbers, parts, lines, width = {"": 0}, [], [], 0
    with path.open("rb") as stream:
        with _reading(path):
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        page = _choose_page(path, book, sheet)
        with _reading(path):
            for line, row in enumerate(page.values, 1):
                # True and 1 are equal keys, so booleans are spelled out first.
                codes, values = _packing.distinct_objects(
                    [str(x) if type(x) is bool else x for x in row]
                )
                known = [numbers.setdefault(cell_text(value), len(numbers)) for value in values]
                cells = np.trim_zeros(np.array(known, np.int32)[codes], "b")
                if len(cells):
                    parts.append(cells)
                    lines.append(line)
                    width = max(width, len(cells))
                if width * len(parts) > MAX_CELLS:
                    break
    if width * len(parts) > MAX_CELLS:
        raise ValueError(f"{path.name} spans more than {MAX_CELLS:,} cells. Save it as .csv.")
    matrix = np.zeros((len(parts), width), np.int32)
    for target, cells in zip(matrix, parts, strict=True):
        target[: len(cells)] = cells
    return RaggedCells(matrix.ravel(), np.full(len(parts), width), np.array(lines), list(numbers))
