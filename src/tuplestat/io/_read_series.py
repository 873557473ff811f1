"""Reads series: a row a time, a column a variable.

The first lines of a text show its layout, and pandas parses the rows. What pandas refuses, or would
mend in silence, goes to the reader of all tables, which allows for it or names the line at fault.
"""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._data._labels import NO_CALL_TEXT
from tuplestat._data._study import unknown_names
from tuplestat.io._files import PathLike, as_path, cell_text, read_text
from tuplestat.io._tabular._layout import TOTAL_WORDS, Grid
from tuplestat.io._tabular._numbers import decimal_mark, is_number, plain_number
from tuplestat.io._tabular._sheets import (
    FrameSheet,
    GridSheet,
    Sheet,
    check_decimal,
    is_text,
    match_name,
    read_sheet,
    text_sheet,
)

if TYPE_CHECKING:
    import pandas as pd

Names = str | Sequence[str]

_PEEK = 200
_HEAD_BYTES = 1 << 16
_MISSING = ["NaN", *(case(text) for text in NO_CALL_TEXT for case in (str, str.upper, str.title))]


def _mostly_numbers(texts: Sequence[str]) -> bool:
    present = [text for text in texts if text.lower() not in NO_CALL_TEXT]
    return 2 * sum(map(is_number, present)) >= len(present)


def _peek(sheet: GridSheet, position: int) -> list[str]:
    cells = sheet.grid.cells[:, position]
    return [sheet.grid.texts[cell] for cell in cells[:: 1 + len(cells) // _PEEK].tolist()]


def _numbers(sheet: GridSheet, position: int, mark: str) -> NDArray[np.float64]:
    texts = sheet.texts(position)
    if mark == "." and "_" not in "".join(texts):  # Python would read 1_2 as twelve
        try:
            return np.fromiter(map(float, texts), np.float64, len(texts))
        except ValueError:
            pass
    numbers = dict.fromkeys(texts, np.nan)
    for text in numbers:
        if plain := plain_number(text, mark):
            numbers[text] = float(plain)
        elif text.lower().lstrip("+-") in ("inf", "infinity") and text[1] not in "+-":
            numbers[text] = float(text)
        elif text.lower() not in NO_CALL_TEXT:
            raise ValueError(
                f"Column {sheet.names[position]!r} of {sheet.source} has {text!r} on line "
                f"{sheet.grid.lines[texts.index(text)]:,}, which is not a number"
                f"{f' with {mark!r} as its decimal mark' if is_number(text) else ''}. "
                "Correct it, or choose other columns."
            )
    return np.fromiter(map(numbers.__getitem__, texts), np.float64, len(texts))


def _positions(sheet: Sheet, names: Names) -> list[int]:
    position_of = {name: position for position, name in enumerate(sheet.names)}
    listed = [names] if isinstance(names, str) else names
    matched = [name if name in position_of else match_name(name, sheet.names) for name in listed]
    if unknown := [name for name in matched if name not in position_of]:
        raise unknown_names(unknown, sheet.names)
    return [position_of[name] for name in matched]


def _plan(sheet: GridSheet, wanted: list[int] | None, labels: list[int]) -> tuple[list[int], str]:
    """The columns to read as numbers, and their decimal mark."""
    numeric = wanted
    if numeric is None:
        others = (j for j in range(len(sheet.names)) if j not in labels)
        numeric = [j for j in others if _mostly_numbers(_peek(sheet, j))]
    texts = (sheet.grid.texts[cell] for j in numeric for cell in sheet.grid.cells[:, j])
    return numeric, sheet.decimal or decimal_mark(texts, sheet.separator)


def _has_whole_rows(body: "pd.DataFrame", text: bytes, start: int, separator: str | None) -> bool:
    """pandas pads short rows and keeps empty ones, so that both look like missing values."""
    gaps = body[body.iloc[:, -1].isna()]
    if gaps.empty:
        return True
    if separator is None or separator == " " or text.find(b'"', start) >= 0:
        return False  # the separators cannot be counted
    return bool(
        text.endswith(b"\n")
        and text.count(separator.encode(), start) == body.size - len(body)
        and gaps.replace(r"^\s*$", np.nan, regex=True).notna().any(axis=1).all()
    )


def _read_regular(
    path: Path, text: bytes, columns: Names | None, labels: Names, decimal: str | None
) -> "pd.DataFrame | None":
    """A long file by pandas' parser, once its first lines have shown the layout.

    Gives None at anything irregular, which the reading cell by cell then explains or allows for.
    """
    import pandas as pd

    try:
        head = text_sheet(path, text[: text.index(b"\n", _HEAD_BYTES) + 1], decimal)
        wanted = None if columns is None else _positions(head, columns)
        named = _positions(head, labels)
        numeric, mark = _plan(head, wanted, named)
        if not decimal and head.separator == ";" and text.find(b".", _HEAD_BYTES) >= 0:
            seen = "".join(cell for j in numeric for cell in head.texts(j))
            if mark not in seen:  # so a later point may set thousands apart
                return None
        everything = range(len(head.names))
        start = 0
        for _ in range(head.grid.lines[0] - 1):
            start = text.index(b"\n", start) + 1
        stream = BytesIO(text)
        stream.seek(start)
        # Before version 3.1, the default parser can be off in the last digit.
        exact = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
        body = pd.read_csv(
            stream,
            sep=r"\s+" if head.separator == " " else head.separator,
            header=None,
            dtype={j: np.float64 if j in numeric else object for j in everything},
            decimal=mark,
            skipinitialspace=True,
            keep_default_na=False,
            na_values={j: _MISSING if j in numeric else [""] for j in everything},
            **({} if exact else {"float_precision": "round_trip"}),
        )
    except ValueError:
        return None
    if body.shape[1] != len(head.names) or not _has_whole_rows(body, text, start, head.separator):
        return None
    if str(body.iloc[-1, 0]).strip().lower().rstrip(":") in TOTAL_WORDS:
        return None
    return pd.DataFrame(
        {
            head.names[j]: body[j]
            if j in numeric
            else [cell_text(x) or None for x in body[j].tolist()]
            for j in (everything if wanted is None else [*wanted, *named])
        }
    )


def _from_grid(sheet: GridSheet, wanted: list[int] | None, labels: list[int]) -> dict[int, Any]:
    everything = range(len(sheet.names))
    numeric, mark = _plan(sheet, wanted, labels)
    numbers = {j: _numbers(sheet, j, mark) for j in numeric}
    return {
        j: numbers[j] if j in numbers else [text or None for text in sheet.texts(j)]
        for j in (everything if wanted is None else [*wanted, *labels])
    }


def _from_frame(sheet: FrameSheet, wanted: list[int] | None, labels: list[int]) -> dict[int, Any]:
    columns = {}
    for j in range(len(sheet.names)) if wanted is None else [*wanted, *labels]:
        series = sheet.frame.iloc[:, j]
        if j in labels and (wanted is None or j not in wanted):
            columns[j] = series.array
        elif series.dtype.kind in "biuf":
            columns[j] = series.to_numpy(np.float64, na_value=np.nan)
        elif series.dtype.kind in "mM" and wanted is None:
            columns[j] = series.array
        else:  # decimals, or numbers stored as text
            rows = np.arange(len(series))
            grid = Grid([str(sheet.names[j])], rows[:, None], rows + 1, [*map(cell_text, series)])
            as_text = GridSheet(sheet.source, grid, None, None)
            columns[j] = _from_grid(as_text, None if wanted is None else [0], [])[0]
    return columns


def read_series(
    path: PathLike,
    columns: str | Sequence[str] | None = None,
    *,
    labels: str | Sequence[str] = (),
    sheet: str | None = None,
    decimal: str | None = None,
) -> "pd.DataFrame":
    """Read a table whose rows are in time order.

    Parameters
    ----------
    path : str or path
        Delimited text (also .gz, .bz2 or .xz), an Excel workbook or a Parquet file.
    columns : str or sequence of str, optional
        The columns to read, which must hold numbers. By default all are read: as numbers where
        most cells are numbers, and otherwise as text.
    labels : str or sequence of str, optional
        Further columns to read as they are written, such as dates or the names of chains.
    sheet : str, optional
        The sheet to read, if a workbook has several.
    decimal : {".", ","}, optional
        The decimal mark, for a file that leaves it in doubt.

    Returns
    -------
    pandas.DataFrame
        Numbers are float64, with NaN for missing ones.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from tuplestat import io
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "rain.csv")
    ...     _ = path.write_text("day;rain\\nMon;0,5\\nTue;12,25\\n")
    ...     frame = io.read_series(path)
    >>> frame["rain"].tolist()
    [0.5, 12.25]
    """
    import pandas as pd

    path = as_path(path)
    check_decimal(decimal)
    table: Sheet
    if is_text(path):
        text = read_text(path)
        if (frame := _read_regular(path, text, columns, labels, decimal)) is not None:
            return frame
        table = text_sheet(path, text, decimal)
    else:
        table = read_sheet(path, sheet=sheet, decimal=decimal)
    wanted = None if columns is None else _positions(table, columns)
    if isinstance(table, GridSheet):
        found = _from_grid(table, wanted, _positions(table, labels))
    else:
        assert isinstance(table, FrameSheet)
        found = _from_frame(table, wanted, _positions(table, labels))
    return pd.DataFrame({table.names[j]: values for j, values in found.items()})
