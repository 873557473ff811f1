"""Finds the table in a file: its separator, its header, and the rows below that."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._errors import InputError
from tuplestat._data._labels import MISSING_TEXT
from tuplestat.io._cells import Splitter
from tuplestat.io._files import RaggedCells, as_matrix
from tuplestat.io._tabular._numbers import EITHER_MARK, is_number, plain_number

TOTAL_WORDS = ("total", "totals", "grand total", "sum", "mean", "average")

_GENOTYPE = re.compile("[ACGT][/|]?[ACGT]")
_PREAMBLE = re.compile(rb"(?:\s*+(#[^\n]*+)\n)++")
_SEPARATORS = "\t;,| "
# The layout is judged on the first rows: fewer of them, if they are wide.
_HEAD_ROWS = 100
_FEWEST_HEAD_ROWS = 16
_HEAD_CELLS = 1 << 16
_PEEK_CELLS = 200


def _is_word(text: str) -> bool:
    return (
        any(map(str.isalpha, text))
        and not is_number(text)
        and text.lower().lstrip("+-") not in ("inf", "infinity")
        and text.lower() not in MISSING_TEXT
        and not (text[:4].isdigit() and text[4:5] == "-")  # 2024-05-01T12:00
    )


def _looks_like_header(row: Sequence[str]) -> bool:
    cells = [text for text in (*row[:_PEEK_CELLS], *row[_PEEK_CELLS:][-_PEEK_CELLS:]) if text]
    if len(row) > 1 and cells[:_PEEK_CELLS] == [str(k) for k in range(len(cells[:_PEEK_CELLS]))]:
        return True  # as pandas names the columns of an array
    numbers = [text for text in cells if is_number(text)]
    words = sum(map(_is_word, cells))
    return words > len(numbers) or (
        words > 0 and all(map(str.isdigit, numbers)) and len(set(numbers)) == len(numbers)
    )


def _heads_its_columns(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether ``row`` is all words, and unlike the rows below it."""
    names = row[:_PEEK_CELLS]
    columns = list(
        zip(*(other[:_PEEK_CELLS] for other in below if len(other) == len(row)), strict=True)
    )
    return (
        all(_is_word(name) or not name for name in names)
        and not any(
            name and (name.lower() in map(str.lower, cells) or _GENOTYPE.fullmatch(name))
            for name, cells in zip(names, columns, strict=False)
        )
        and any(
            name and (all(map(is_number, cells)) or 2 * len(set(cells)) < len(cells))
            for name, cells in zip(names, columns, strict=False)
        )
    )


def _usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, float]:
    """The most common width (the larger, if two tie), and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if not row[0].startswith("#")) or Counter([1])
    width = max(widths, key=lambda width: (widths[width], width))
    return width, widths[width] / widths.total()


def _find_start(
    rows: Sequence[Sequence[str]], separator: str | None, ids: Container[str]
) -> tuple[int, bool]:
    """The first row of the table, and whether it is a header."""
    width = _usual_width(rows)[0]
    filled = [len(row) - row.count("") for row in rows]
    usual = sorted(filled)[len(filled) // 2]
    for at, row in enumerate(rows):
        # R leaves out the header of its row names.
        short = len(row) == width - 1 and (width > 2 or separator != ",")
        fits = len(row) == width or short or (len(row) > width and not any(row[width:]))
        if any(text in ids for text in row[:2]):
            return at, False
        if not fits or 2 * filled[at] < usual:
            continue
        may_be_title = filled[at] < width or width <= 2 or separator == " " or row[0][:1] == "#"
        if may_be_title and any(
            len(rows[k]) >= width - 1
            and filled[k] >= filled[at]
            and _heads_its_columns(rows[k], rows[k + 1 :])
            for k in range(at + 1, min(at + 6, len(rows)))
        ):
            continue
        if _looks_like_header(row):
            return at, True
        # Without a header, a broken row of numbers must not pass for a title.
        while at and any(map(is_number, rows[at - 1])) and not any(map(_is_word, rows[at - 1])):
            at -= 1
        return at, False
    return 0, _looks_like_header(rows[0])


def _is_one_column(lines: Sequence[str], decimal: str | None) -> bool:
    """Whether lines such as 1,5 under no header of two cells are single numbers."""
    lines = [line.strip() for line in lines if line.strip()]
    numbers = list(dropwhile(_is_word, lines))
    if not numbers or not all(
        plain_number(line, ",") or line.lower() in MISSING_TEXT for line in numbers
    ):
        return False
    if decimal is None and all("," in line for line in lines):
        raise InputError(
            "It is not clear whether {text!r} is one number or two. Add a header, or name "
            "the decimal mark with {marks}.",
            text=numbers[0],
            marks=EITHER_MARK,
        )
    return decimal != "." and any("," in line for line in numbers)


def without_preamble(text: bytes) -> bytes:
    """Empties the opening comments but for the last, which may be the header."""
    match = _PREAMBLE.match(text)
    if not match or not match.start(1):
        return text
    return b"\n" * text.count(b"\n", 0, match.start(1)) + text[match.start(1) :]


def find_separator(text: bytes, decimal: str | None) -> str:
    """The first separator that gives most rows one width, under a header if any does."""
    text, end = text.lstrip(b"\n"), 0
    for _ in range(3 * _HEAD_ROWS):  # some may be empty
        end = text.find(b"\n", end) + 1 or len(text)
        if end > _HEAD_CELLS and text.count(b"\n", 0, end) >= _FEWEST_HEAD_ROWS:
            break
    plausible = []
    for separator in _SEPARATORS:
        if text.find(separator.encode(), 0, end) < 0:
            continue
        splitter = Splitter(separator)
        cells, widths, lines, _, _ = splitter.split(text, 0, end)
        rows = RaggedCells(cells, widths, lines, splitter.texts).without_empty().head(_HEAD_ROWS)
        width, share = _usual_width(rows)
        if width > 1:
            if share >= 0.5 and _find_start(rows, separator, ())[1]:
                return separator
            plausible.append((share, separator))
    if not plausible or _is_one_column(text[:end].decode().splitlines(), decimal):
        return "\t"
    return max(plausible, key=lambda pair: pair[0])[1]


@dataclass(frozen=True)
class Grid:
    """A table's cells. ``names`` is None without a header, and has "" for an unnamed column."""

    names: list[str] | None
    cells: NDArray[Any]
    lines: NDArray[np.int64]
    texts: list[str]


def _trimmed(rows: RaggedCells, width: int) -> RaggedCells:
    """Without the empty cells that stray separators leave past the end of a row."""
    long = np.flatnonzero(rows.widths > width)
    if not len(long):
        return rows
    starts, widths = np.cumsum(rows.widths) - rows.widths, rows.widths.copy()
    keep = np.ones(len(rows.cells), bool)
    for row in long.tolist():
        extra = slice(starts[row] + width, starts[row] + widths[row])
        if not rows.cells[extra].any():
            keep[extra], widths[row] = False, width
    return RaggedCells(rows.cells[keep], widths, rows.lines, rows.texts)


def find_grid(
    path: Path, rows: RaggedCells, separator: str | None, ids: Container[str] = ()
) -> Grid:
    """Skips titles, comments and a total. A row that starts with one of ``ids`` is no header."""
    if not len(rows.widths):
        raise ValueError(f"{path.name} is empty.")
    fitting = np.count_nonzero(np.cumsum(rows.widths[:_HEAD_ROWS]) < _HEAD_CELLS)
    head = rows.head(max(int(fitting), _FEWEST_HEAD_ROWS))
    width = _usual_width(head)[0]
    start, has_header = _find_start(head, separator, ids)
    body = np.arange(len(rows.widths)) >= start + has_header
    first_cells = rows.cells[np.cumsum(rows.widths) - rows.widths]
    odd = np.flatnonzero(body & (rows.widths != width))
    body[odd] = [not rows.texts[cell].startswith("#") for cell in first_cells[odd].tolist()]
    if rows.texts[first_cells[-1]].lower().rstrip(":") in TOTAL_WORDS:
        body[-1] = np.count_nonzero(first_cells == first_cells[-1]) > 1
    if not body.any():
        raise ValueError(f"{path.name} has no rows below its header.")
    rows = _trimmed(rows.keep(body), width)
    cells = as_matrix(path, rows, width)
    used = cells.max(axis=0) > 0
    names = None
    if has_header:
        names = [" ".join(name.split()) for name in head[start]]
        names[0] = names[0].lstrip("# ") or names[0]
        if len(names) == width - 1:
            names.insert(0 if used[-1] else width, "")
        if len(names) < width or any(names[width:]):
            raise ValueError(
                f"The header of {path.name} has {len(names):,} cells, but its rows have {width:,}."
            )
        used |= np.array([bool(name) for name in names[:width]])
        names = [name for name, wanted in zip(names, used.tolist(), strict=False) if wanted]
    return Grid(names, cells if used.all() else cells[:, used], rows.lines, rows.texts)
