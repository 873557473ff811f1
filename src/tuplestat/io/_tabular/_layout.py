"""Finds the table in a file: its separator, its header, and the rows below that."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._errors import InputError, Option
from tuplestat._core._text import some
from tuplestat._data._labels import MISSING_TEXT
from tuplestat.io._cells import Splitter
from tuplestat.io._files import RaggedCells, as_matrix
from tuplestat.io._tabular._numbers import is_number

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
    return any(map(str.isalpha, text)) and not is_number(text) and text.lower() not in MISSING_TEXT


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
        return at, _looks_like_header(row)
    return 0, _looks_like_header(rows[0])


def without_preamble(text: bytes) -> bytes:
    """Empties the opening comments but for the last, which may be the header."""
    match = _PREAMBLE.match(text)
    if not match or not match.start(1):
        return text
    return b"\n" * text.count(b"\n", 0, match.start(1)) + text[match.start(1) :]


def find_separator(text: bytes) -> str:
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
    return max(plausible, key=lambda pair: pair[0])[1] if plausible else "\t"


@dataclass(frozen=True)
class Grid:
    """A table's cells. ``names`` is None without a header, and has "" for an unnamed column."""

    names: list[str] | None
    cells: NDArray[Any]
    lines: NDArray[np.int64]
    texts: list[str]
    notes: tuple[str, ...] = ()  # on the lines that were skipped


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


def _given_start(path: Path, rows: RaggedCells, header: bool | int) -> int:
    if isinstance(header, bool):
        is_row = ~rows.are_comments()
        start = int(is_row.argmax())
        # A header may start with #, as PLINK's do.
        return start - bool(header and start and rows.widths[start - 1] == rows.widths[start])
    if header not in rows.lines:
        raise InputError(
            "Line {line} of {file} is empty, so it cannot be the {header:name}.",
            line=header,
            file=path.name,
            header=Option("header"),
        )
    return int(np.searchsorted(rows.lines, header))


def _n_totals(cells: NDArray[Any], texts: list[str], ids: Container[str]) -> int:
    """The last rows that sum up the others. A subject may be called Sum, but has common values."""
    n_rows = len(cells)
    while n_rows > 1:
        row, above = cells[n_rows - 1], cells[: n_rows - 1]
        label = texts[row[0]]
        if label.lower().rstrip(":") not in TOTAL_WORDS or label in ids or row[0] in above[:, 0]:
            break
        seen = [np.unique(column) for column in above[:, 1 : _PEEK_CELLS + 1].T]
        common = [
            cell > 0 and cell in values
            for cell, values in zip(row[1:], seen, strict=False)
            if len(values) <= max(3, len(above) // 4)
        ]
        if 2 * sum(common) > len(common):
            break
        n_rows -= 1
    return len(cells) - n_rows


def _skipped(path: Path, lines: Sequence[int], what: str) -> list[str]:
    """A line's text may name a subject, and notes are saved."""
    if not len(lines):
        return []
    numbers = some([*map(str, lines)], ", ")
    return [f"Skipped line{'s' * (len(lines) > 1)} {numbers} of {path.name}: {what}."]


def find_grid(
    path: Path,
    rows: RaggedCells,
    separator: str | None,
    ids: Container[str] = (),
    header: bool | int | None = None,
) -> Grid:
    """Skips titles, comments and totals. A row that starts with one of ``ids`` is no header."""
    if not len(rows.widths):
        raise ValueError(f"{path.name} is empty.")
    start = 0 if header is None else _given_start(path, rows, header)
    fitting = np.count_nonzero(np.cumsum(rows.widths[start:][:_HEAD_ROWS]) < _HEAD_CELLS)
    head = rows.head(start + max(int(fitting), _FEWEST_HEAD_ROWS))
    width, has_header = _usual_width(head[start:])[0], bool(header)
    if header is None:
        start, has_header = _find_start(head, separator, ids)
    body = np.arange(len(rows.widths)) >= start + has_header
    odd = body & (rows.widths != width)
    comments = odd & rows.are_comments() if odd.any() else odd
    body &= ~comments
    preceded = start or (has_header and head[0][0].startswith("#"))
    notes = _skipped(path, range(1, rows.lines[start] if preceded else 0), "above the table")
    notes += _skipped(path, rows.lines[comments].tolist(), "comments")
    if not body.any():
        raise ValueError(f"{path.name} has no rows below its header.")
    rows = _trimmed(rows.keep(body), width)
    if rows.texts[rows.cells[-rows.widths[-1]]].lower().rstrip(":") in TOTAL_WORDS:
        short = max(0, width - rows.widths[-1])  # a total need not fill its row
        widths = np.append(rows.widths[:-1], rows.widths[-1] + short)
        rows = RaggedCells(np.pad(rows.cells, (0, short)), widths, rows.lines, rows.texts)
    cells = as_matrix(path, rows, width)
    n_rows = len(cells) - _n_totals(cells, rows.texts, ids)
    notes += _skipped(path, rows.lines[n_rows:].tolist(), "totals")
    cells, lines = cells[:n_rows], rows.lines[:n_rows]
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
    return Grid(names, cells if used.all() else cells[:, used], lines, rows.texts, tuple(notes))
