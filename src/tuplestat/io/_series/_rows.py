"""Has pandas parse the rows of a text, and accounts for every line."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._series._dates import is_date
from tuplestat.io._files import damaged, wrong_width
from tuplestat.io._series._layout import COMMENT, Layout, split_line
from tuplestat.io._series._values import is_value

_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")


@dataclass
class Rows:
    cells: Any  # a frame with numbered columns
    lines: NDArray[Any]  # of each row, from 1
    skipped: list[int]


def _is_footer(row: list[str], layout: Layout, absent: Collection[str]) -> bool:
    """A total, or a remark with no number in a cell of its own."""
    if not any(row):
        return True
    first = row[0].lower()
    if first.rstrip(":") in _TOTALS:
        return sum(other[0].lower() == first for other in layout.rows) < 2
    if first in absent or any(is_value(cell) or is_date(cell) for cell in row):
        return False
    return (
        " " in first
        or ":" in first
        or first == "```"
        or (len(row) != len(layout.names) and len(row) > 1)
    )


def _parse(path: Path, body: bytes, layout: Layout, lines: NDArray[Any], **options: Any) -> Any:
    import pandas as pd

    # Before version 3.1, the default parser can be off in the last digit.
    if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):
        options["float_precision"] = "round_trip"
    width = max([len(layout.names), *map(len, layout.rows)])
    try:
        return pd.read_csv(
            BytesIO(body),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            header=None,
            names=range(width),
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            low_memory=False,
            **options,
        )
    except (pd.errors.ParserError, OverflowError) as error:
        if found := re.search(r"in line (\d+), saw (\d+)", str(error)):
            line, seen = map(int, found.groups())
            raise wrong_width(path, lines[line - 1], seen, len(layout.names)) from None
        if found := re.search(r"inside string starting at row (\d+)", str(error)):
            cause = f"line {lines[int(found[1])]:,} opens a quote that is never closed"
            raise damaged(path, cause) from None
        raise damaged(path, error) from None


def _spacers(empty: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The empty rows that stand between every two others, and so are no missing values."""
    filled = np.flatnonzero(~empty)
    step = int(np.diff(filled).min()) if len(filled) > 2 else 1
    if step == 1:
        return np.zeros_like(empty)
    spacers = empty.copy()
    if not (np.diff(filled) % step).any():
        spacers[filled[0] :: step] = False
    return spacers


def read_rows(
    path: Path,
    text: bytes,
    layout: Layout,
    *,
    ended: bool,
    as_written: Collection[int],
    mark: str,
    absent: Collection[str],
) -> Rows:
    """Columns come as numbers where pandas can read them so, and otherwise as text."""
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    starts = np.concatenate([[0], ends + 1])
    width = len(layout.names)

    def cells_of(line: int) -> list[str]:
        return split_line(text[starts[line - 1] : ends[line - 1]].decode(), layout.separator)

    skipped = [k + 1 for k in range(layout.start) if k != layout.header]
    last = len(ends)
    while last > layout.start and _is_footer(row := cells_of(last), layout, absent):
        skipped += [last] * any(row)
        last -= 1
    lines = np.arange(layout.start + 1, last + 1)
    body = text[starts[layout.start] : starts[last]]
    if b"#" in body:
        comment = re.compile(b"^" + COMMENT + b"\n", re.MULTILINE)
        places = np.array([match.start() for match in comment.finditer(body)], np.intp)
        comments = np.searchsorted(starts, places + starts[layout.start]) + 1
        body, lines = comment.sub(b"", body), np.setdiff1d(lines, comments)
        skipped += comments.tolist()
    if not body.strip():
        raise ValueError(f"{path.name} has no rows below its header.")
    spellings = [case(cell) for cell in absent for case in (str, str.upper, str.title)] + ["NaN"]
    cells = _parse(
        path,
        body,
        layout,
        lines,
        decimal=mark,
        dtype=dict.fromkeys(as_written, object),
        na_values={j: [""] if j in as_written else spellings for j in range(width)}
        | {j: [""] for j in range(width, max(map(len, layout.rows), default=0))},
    )
    one_a_line, lines = len(cells) == len(lines), lines[: len(cells)]
    absent_cells = cells.isna().to_numpy()
    for at in np.flatnonzero(~absent_cells[:, width:].all(axis=1))[:1]:
        raise wrong_width(path, lines[at], len(cells_of(lines[at])), width)

    # pandas pads short rows, so that they look like missing values.
    blank, empty = np.zeros((2, len(cells)), bool)
    usual = _named_width(layout)
    for at in np.flatnonzero(absent_cells[:, usual - 1]).tolist() if one_a_line else ():
        row = cells_of(lines[at])
        empty[at], blank[at] = not any(row), len(row) < 2 and not any(row) and width > 1
        if any(row) and len(row) < usual:
            raise wrong_width(path, lines[at], len(row), usual)
    if not ended and last == len(ends) > layout.start + 2 and width > 1:
        column = absent_cells[:, width - 1]
        if column[-1] and not column[:-1].any() and not cells_of(last)[-1]:
            raise damaged(path, f"it ends before the last cell of line {last:,}")
    dropped = blank | _spacers(empty)
    if dropped.any():
        skipped += lines[dropped].tolist()
        cells, lines = cells[~dropped].reset_index(drop=True), lines[~dropped]
    return Rows(cells.iloc[:, :width], lines, sorted(skipped))


def _named_width(layout: Layout) -> int:
    """Up to the last name: stray separators may follow it on some lines."""
    return max((j + 1 for j, name in enumerate(layout.names) if name), default=len(layout.names))
