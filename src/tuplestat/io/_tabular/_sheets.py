"""Tables with named columns, from delimited text, Excel, Parquet or a frame."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tuplestat._core._errors import InputError, Option
from tuplestat._core._extras import import_extra
from tuplestat._data._columns import (
    Column,
    Packer,
    as_column,
    categorical_names,
    check_names,
    pack_columns,
)
from tuplestat._data._study import as_written
from tuplestat.io._files import damaged, format_of, read_text, split_text
from tuplestat.io._tabular._excel import excel_rows
from tuplestat.io._tabular._layout import Grid, find_grid, find_separator, without_preamble
from tuplestat.io._tabular._numbers import decimal_mark, is_number, plain_number

_PARQUET = (".parquet", ".pq")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "\\s+": " "}
_EXCEL = (".xlsx", ".xlsm")
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")


def match_name(name: Any, names: Iterable[Any]) -> Any:
    """``name``, or else the one of ``names`` that differs from it only in letter case or spaces."""
    return as_written([name], list(names))[0]


class Sheet(ABC):
    source: str
    names: list[Any]
    has_header = True
    notes: tuple[str, ...] = ()
    categorical: frozenset[Any] = frozenset()

    @abstractmethod
    def column(self, position: int) -> Column: ...

    @abstractmethod
    def pack(self, positions: Sequence[int]) -> Packer:
        """These columns, numbered from 0."""

    def texts(self, position: int) -> list[str]:
        """A column as it is written, for IDs."""
        return self.column(position).texts()


class GridSheet(Sheet):
    def __init__(self, source: str, grid: Grid, separator: str | None, decimal: str | None) -> None:
        self.source, self.grid, self.separator, self.decimal = source, grid, separator, decimal
        self.has_header, self.notes = grid.names is not None, grid.notes
        names = grid.names or [""] * grid.cells.shape[1]
        self.names = [name or f"column {k}" for k, name in enumerate(names, 1)]
        check_names(self.names)

    @cached_property
    def _values(self) -> list[str]:
        """The texts, with decimal commas made points."""
        texts = self.grid.texts
        with_comma = [text for text in texts if "," in text]
        if not with_comma and self.decimal != ",":
            return texts
        mark = self.decimal or decimal_mark([*with_comma, *texts], self.separator)
        return [plain_number(text, mark) or text for text in texts]

    def column(self, position: int) -> Column:
        return Column(self.grid.cells[:, position].copy(), self._values, typed=True)

    def texts(self, position: int) -> list[str]:
        return [self.grid.texts[cell] for cell in self.grid.cells[:, position].tolist()]

    def pack(self, positions: Sequence[int]) -> Packer:
        packer = Packer(len(self.grid.cells))
        cells = self.grid.cells.take(positions, axis=1)
        packer.add_matrix(np.arange(len(positions)), cells, self._values, typed=True)
        return packer


class FrameSheet(Sheet):
    def __init__(self, source: str, frame: Any, *, numbers_are_ids: bool = False) -> None:
        """The index becomes a column, unless it just numbers the rows."""
        if not hasattr(frame, "iloc"):  # polars
            import pandas as pd

            frame = pd.DataFrame(frame.to_dict(as_series=False))
        numbered = frame.index.names == [None] and frame.index.dtype.kind in "iu"
        if numbered and numbers_are_ids:
            numbered = np.array_equal(frame.index, np.arange(len(frame)))
        self.source, self.frame = (
            source,
            frame if numbered else frame.reset_index(drop=frame.index.name in frame.columns),
        )
        self.names, self.categorical = self.frame.columns.tolist(), categorical_names(self.frame)
        check_names(self.names)

    def column(self, position: int) -> Column:
        column = as_column(self.frame.iloc[:, position], f"Column {self.names[position]!r}")
        return Column(column.codes, column.values, typed=True)

    def pack(self, positions: Sequence[int]) -> Packer:
        return pack_columns(self.frame.iloc[:, positions], typed=True)[1]


def _parquet_frame(path: Path) -> Any:
    parquet = import_extra("pyarrow.parquet", "tables")
    faults = (ValueError, TypeError, OSError, KeyError, NotImplementedError)
    if path.is_dir():
        try:
            return parquet.read_table(path.resolve()).to_pandas()
        except faults as error:
            raise ValueError(f"{path.name} is not a Parquet dataset: {error}") from None
    with path.open("rb") as stream:
        try:
            return parquet.ParquetFile(stream).read().to_pandas()
        except faults as error:
            stream.seek(0)
            start = stream.read(4)
            stream.seek(max(4, path.stat().st_size - 4))
            raise damaged(path, error, is_cut=start == b"PAR1" != stream.read()) from None


def _check_last_cell(path: Path, grid: Grid) -> None:
    """Of a file with no final newline, which may have been cut within its last line."""
    above, last, line = grid.cells[:-1, -1], grid.cells[-1, -1], grid.lines[-1]
    if not last and above.all():
        raise ValueError(
            f"{path.name} seems truncated: it ends before the last cell of line {line:,}. If that "
            "cell is empty, end the line with a newline."
        )
    text, others = grid.texts[last], [grid.texts[cell] for cell in np.unique(above).tolist()]
    is_new_label = text not in others and 4 * len(others) <= len(above) and not is_number(text)
    if text and is_new_label and (whole := [x for x in others if x.startswith(text)]):
        raise ValueError(
            f"{path.name} seems truncated: it ends in {text!r}, where other lines have "
            f"{whole[0]!r}. If line {line:,} is whole, end it with a newline."
        )


def _text_grid(
    path: Path,
    text: bytes,
    separator: str,
    ids: Container[str],
    header: bool | int | None,
    guessed: bool,
) -> tuple[Grid, str]:
    try:
        return find_grid(path, split_text(path, text, separator), separator, ids, header), separator
    except ValueError:
        if not guessed or separator != "\t":
            raise
        rows = split_text(path, text, " ")  # PLINK takes tabs and spaces in any mixture
        if len(set(rows.widths[~rows.are_comments()].tolist())) != 1:
            raise
    return find_grid(path, rows, " ", ids, header), " "


def text_sheet(
    path: Path,
    text: bytes,
    decimal: str | None,
    ids: Container[str] = (),
    header: bool | int | None = None,
    sep: str | None = None,
) -> GridSheet:
    ended = text.endswith(b"\n")
    text = text if ended else text + b"\n"
    if header is None or isinstance(header, bool):
        table = text = without_preamble(text)
    else:
        table = text.split(b"\n", min(header - 1, len(text)))[-1] or text
    separator = sep or find_separator(table)
    grid, separator = _text_grid(path, text, separator, ids, header, guessed=sep is None)
    if not ended and len(grid.cells) > 1:
        _check_last_cell(path, grid)
    return GridSheet(path.name, grid, separator, decimal)


def check_decimal(decimal: object) -> None:
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")


def check_header(header: Any) -> bool | int | None:
    if header is None or isinstance(header, bool):
        return header
    if not isinstance(header, int | np.integer) or header < 1:
        raise InputError(
            "{option:name} must be true, false, or the number of the header's line, from 1; "
            "not {header!r}.",
            option=Option("header"),
            header=header,
        )
    return int(header)


def check_separator(sep: Any) -> str | None:
    sep = _SEPARATOR_NAMES.get(sep, sep) if isinstance(sep, str) else sep
    is_mark = isinstance(sep, str) and len(sep) == 1 and sep.isascii() and sep not in '"\r\n\0'
    if sep is not None and not is_mark:
        raise InputError(
            "{option:name} must be one character, 'tab' or 'space', not {sep!r}.",
            option=Option("sep"),
            sep=sep,
        )
    return None if sep is None else str(sep)


def _is_parquet(path: Path) -> bool:
    return format_of(path) in _PARQUET or (path.is_dir() and any(path.glob("**/*.parquet")))


def is_text(path: Path) -> bool:
    return format_of(path) not in (*_EXCEL, *_OTHER_SPREADSHEETS) and not _is_parquet(path)


def read_sheet(
    path: Path,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    ids: Container[str] = (),
    header: bool | int | None = None,
    sep: str | None = None,
) -> Sheet:
    suffix = format_of(path)
    if _is_parquet(path):
        return FrameSheet(path.name, _parquet_frame(path))
    if suffix in _EXCEL:
        grid = find_grid(path, excel_rows(path, sheet), None, ids, header)
        return GridSheet(path.name, grid, None, decimal)
    if suffix in _OTHER_SPREADSHEETS:
        raise ValueError(f"{suffix} files cannot be read. Save {path.name} as .xlsx or .csv.")
    return text_sheet(path, read_text(path), decimal, ids, header, sep)
