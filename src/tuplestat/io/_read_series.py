"""Reads series: a row a time, a column a variable."""

import csv
from collections.abc import Collection, Sequence
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._checks import check_integer
from tuplestat._core._errors import InputError, Option
from tuplestat._core._series._dates import OWN_ORDER, Times, find_times, names_dates
from tuplestat._core._series._missing_codes import MissingCodes
from tuplestat._data._columns import check_names
from tuplestat._data._study import unknown_names
from tuplestat.io._files import PathLike, as_path, cell_text, format_of, read_text
from tuplestat.io._series._layout import find_layout
from tuplestat.io._series._rows import Rows, read_rows
from tuplestat.io._series._values import MISSING_CELLS, mark_of, mostly_values, to_numbers
from tuplestat.io._tabular._excel import excel_rows
from tuplestat.io._tabular._sheets import FrameSheet, check_decimal, is_text, match_name, read_sheet

if TYPE_CHECKING:
    import pandas as pd

_PEEK = 200


def _listed(option: str, names: Any) -> list[Any]:
    listed = list(names) if np.iterable(names) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise TypeError(
            f"{option} must be the name of a column, or a list of names, not {names!r}."
        )
    return listed


def _matched(option: str, wanted: list[str], names: list[str]) -> list[str]:
    matched = [name if name in names else match_name(name, names) for name in wanted]
    if unknown := [name for name in matched if name not in names]:
        raise InputError(
            "{option:name}: {error}", option=Option(option), error=unknown_names(unknown, names)
        )
    return matched


def _workbook_text(path: Path, sheet: str | None) -> bytes:
    """A sheet with tabs between its cells, and each row on the line of its number."""
    rows = excel_rows(path, sheet)
    by_line = dict(zip(rows.lines.tolist(), rows.head(len(rows.widths)), strict=True))
    filled = [any(column) for column in zip(*by_line.values(), strict=True)]
    text = StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        [
            " ".join(cell.split())
            for cell, kept in zip(by_line.get(k, ()), filled, strict=False)
            if kept
        ]
        for k in range(1, max(by_line, default=0) + 1)
    )
    return text.getvalue().encode()


def _text_rows(
    path: Path,
    text: bytes,
    labels: list[str],
    header: bool | int | None,
    sep: str | None,
    decimal: str | None,
    absent: Collection[str],
) -> tuple[Rows, str, list[str]]:
    """The rows with named columns, their separator, and cells that show the decimal mark."""
    ended = text.endswith(b"\n")
    text = text if ended else text + b"\n"
    if text.startswith(b"sep=") and text[5:6] == b"\n":  # a spreadsheet's hint
        sep, text = sep or chr(text[4]), text[5:]
    layout = find_layout(path.name, text, header, sep, decimal, absent)
    names = [name or f"column {k}" for k, name in enumerate(layout.names, 1)]
    check_names(names)
    # pandas leaves as text what does not fit this mark, and the whole column then settles it.
    cells = [cell for row in layout.rows for cell in row[:_PEEK] if "," in cell or "." in cell]
    points = [
        cell for cell in cells if "." in cell and cell.lstrip("+-").replace(".", "", 1).isdecimal()
    ]
    commas = layout.separator == ";" and all(len(x.partition(".")[2]) == 3 for x in points)
    mark = decimal or ("," if commas and not any("," in x for x in cells) else "")
    mark = mark or mark_of(cells, layout.separator)
    written = _matched("labels", labels, names)
    as_written = {j for j, name in enumerate(names) if name in written}
    rows = read_rows(
        path, text, layout, ended=ended, as_written=as_written, mark=mark, absent=absent
    )
    rows.cells.columns = names
    stray = [
        x
        for x, name in zip(names, layout.names, strict=True)
        if not name and rows.cells[x].isna().all()
    ]
    rows.cells = rows.cells.drop(columns=stray)
    return rows, layout.separator, cells


def _texts(column: "pd.Series[Any]") -> list[str]:
    cells = column.astype(object).where(column.notna(), "").tolist()
    return [cell.strip() if type(cell) is str else cell_text(cell) for cell in cells]


def _read_times(
    source: str, rows: Rows, time: str | None, dayfirst: bool | None
) -> tuple[list[Any], Times] | None:
    cells = rows.cells
    if time is None:
        found = find_times(dict(cells.items()), dayfirst=dayfirst, numbered=True)
    else:
        (name,) = _matched("time", [time], list(cells))
        found = find_times({name: cells[name]}, dayfirst=dayfirst, numbered=True)
        what = f"Column {name!r} of {source}"
        found = found or ([name], to_numbers(what, _texts(cells[name]), rows.lines, ".", [""]))
    if found is None:
        unread = [
            x
            for x in cells
            if names_dates(x)
            and (cells[x].dtype.kind == "O" or not cells[x].dropna().is_monotonic_increasing)
        ]
        if not unread:
            return None
        found = unread, np.full(len(cells), np.nan)  # in a spelling that is not known
    used, times = found
    if (undated := times != times).any():
        wrong = undated & cells.notna().any(axis=1).to_numpy()
        if wrong.any():
            raise InputError(
                "Column {name!r} of {source} has {text!r} on line {line:,}, which is not read "
                "as a date. "
                "Write it as 2024-01-31, or keep the order of the file with {remedy}.",
                name=used[0],
                source=source,
                text=_texts(cells[used[0]][wrong])[0],
                line=rows.lines[wrong.argmax()],
                remedy=OWN_ORDER,
            )
        rows.skipped = sorted(rows.skipped + rows.lines[undated].tolist())
        rows.cells, rows.lines = cells[~undated], rows.lines[~undated]
    return used, times[~undated]


def _time_order(times: Times) -> NDArray[np.intp]:
    rows = np.arange(len(times))
    return (
        rows[::-1]
        if times[0] > times[-1] and (times[1:] <= times[:-1]).all()
        else np.argsort(times, kind="stable")
    )


def read_series(
    path: PathLike,
    columns: str | Sequence[str] | None = None,
    *,
    labels: str | Sequence[str] = (),
    time: str | bool | None = None,
    dayfirst: bool | None = None,
    missing: Any = None,
    header: bool | int | None = None,
    sep: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> "pd.DataFrame":
    """Read a table with a row for each time. Its dates, if it has any, set the order.

    Parameters
    ----------
    path : str or path
        Delimited text (also .gz, .bz2 or .xz), an Excel workbook or a Parquet file.
    columns : str or sequence of str, optional
        The columns to read, which must hold numbers. By default all are read: as numbers where
        most cells are numbers, and otherwise as text.
    labels : str or sequence of str, optional
        Further columns to read as they are written, such as the names of chains.
    time : str or False, optional
        The column of dates or numbers that orders the rows. False keeps the order of the file.
    dayfirst : bool, optional
        Whether 01/02/2024 is in February, for a file that leaves it in doubt.
    missing : number, str or list, optional
        Further codes for a missing value, such as -9999. An empty list says that there are none.
    header : bool or int, optional
        Whether there is a header, or the number of its line, from 1.
    sep : str, optional
        The character between cells, "tab" or "space". Spaces may come in runs.
    sheet : str, optional
        The sheet to read, if a workbook has several.
    decimal : {".", ","}, optional
        The decimal mark, for a file that leaves it in doubt.

    Returns
    -------
    pandas.DataFrame
        Numbers are float64, with NaN for missing ones, and the times are the index. Its ``attrs``
        hold "skipped_lines", the columns that gave the "time", and whether that "reordered" rows.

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

    path, codes = as_path(path), MissingCodes.of(missing)
    check_decimal(decimal)
    labels = _listed("labels", () if labels is None else labels)
    if not isinstance(header, bool | None):
        header = check_integer("header", header)
    if isinstance(sep, str):
        sep = {"tab": "\t", "\\t": "\t", "space": " "}.get(sep, sep)
    if sep is not None and not (
        isinstance(sep, str) and len(sep) == 1 and sep not in '"\r\n' and sep.isascii()
    ):
        raise InputError(
            "{sep:name} must be one character, not {value!r}.", sep=Option("sep"), value=sep
        )
    if not (time is False or isinstance(time, str | None)):
        raise TypeError(f"time must be the name of a column, or False, not {time!r}.")
    absent = MISSING_CELLS | codes.texts

    if is_text(path):
        rows, sep, marked = _text_rows(path, read_text(path), labels, header, sep, decimal, absent)
    elif format_of(path) in (".xlsx", ".xlsm"):
        rows, sep, marked = _text_rows(
            path, _workbook_text(path, sheet), labels, header, "\t", decimal, absent
        )
    else:
        table, marked = read_sheet(path), []
        assert isinstance(table, FrameSheet)
        rows = Rows(table.frame.rename(columns=str), np.arange(len(table.frame)) + 1, [])
    if rows.cells.empty:
        raise ValueError(f"{path.name} has no rows.")
    names = list(rows.cells)
    labels = _matched("labels", labels, names)
    wanted = None if columns is None else _matched("columns", _listed("columns", columns), names)
    dated, times = (time is not False and _read_times(path.name, rows, time or None, dayfirst)) or (
        [],
        None,
    )

    found: dict[str, Any] = {}
    for name in names if wanted is None else [*wanted, *labels]:
        column, required = rows.cells[name], name in (wanted or ())
        kind = column.dtype.kind
        if name in labels and not required:
            found[name] = [text or None for text in _texts(column)] if kind == "O" else column.array
        elif getattr(column.dtype, "ordered", False) or (kind in "mM" and not required):
            found[name] = column.array
        elif kind in "iuf" or (kind == "b" and sep is None):
            found[name] = column.to_numpy(np.float64, na_value=np.nan)
        elif required or mostly_values(_texts(column.iloc[:: 1 + len(column) // _PEEK]), absent):
            texts, what = _texts(column), f"Column {name!r} of {path.name}"
            found[name] = to_numbers(
                what, texts, rows.lines, decimal or mark_of([*marked, *texts], sep), absent
            )
        else:
            found[name] = [text or None for text in _texts(column)]
        if isinstance(values := found[name], np.ndarray) and name not in dated:
            found[name] = values = codes.blank(values)
            codes.ask(name, values, np.fmin.reduce(values), np.fmax.reduce(values))

    frame, reordered = pd.DataFrame(found), False
    if times is not None:
        # An index of numbers tells the time only by its name, which no column may share.
        label = None if times.dtype.kind == "M" else "times" if "time" in found else "time"
        frame.index = pd.Index(times, name=label)
        if reordered := not frame.index.is_monotonic_increasing:
            frame = frame.iloc[_time_order(times)]
    frame.attrs = {"skipped_lines": rows.skipped, "time": dated, "reordered": reordered}
    return frame
