"""Finds the separator, the header and the first row of a series, from the head of its text."""

import csv
import re
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from itertools import pairwise

from tuplestat._core._errors import InputError, Option, Remedy
from tuplestat._core._series._dates import is_date
from tuplestat._data._labels import parse_number
from tuplestat.io._series._values import is_value
from tuplestat.io._tabular._numbers import EITHER_MARK, plain_number

COMMENT = rb"#(?!N/?A|[A-Z/0]+[!?]|\d)[^\n]*"  # not a spreadsheet's #N/A, nor a label such as #1

_IS_COMMENT = re.compile(COMMENT.decode()).match
_HEAD_LINES, _FEWEST_LINES, _HEAD_BYTES = 200, 16, 1 << 16
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%°/²³$€£].*|(?:deg|yy|dd|unit).*|[kcm]?[mgs]|[hk]?pa|"
    r"pp[mb]|cfs|feet|ft|knots|usd|eur|gbp|ticker",
    re.IGNORECASE,
)
_YEARS = range(1800, 2200)
_EITHER_HEADER = Remedy("header=True or header=False", "--header yes or --header no")

Rows = dict[int, list[str]]  # by line, from 0


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # "" where there is none
    header: int | None  # lines count from 0
    start: int
    rows: list[list[str]]  # those of the head


def split_line(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise ValueError(f"This is not a table of text: {error}.") from None
    return [cell.strip() for cell in cells]


def _head(text: bytes, least: int) -> dict[int, str]:
    """The first lines that are not blank. Comments do not count towards their number."""
    lines, at, number, count, size = {}, 0, 0, 0, 0
    while at < len(text) and count < _HEAD_LINES and (count < _FEWEST_LINES or size < _HEAD_BYTES):
        end = text.index(b"\n", at)
        if (line := text[at:end].decode()).strip():
            lines[number] = line
            if number >= least and not _IS_COMMENT(line):
                count, size = count + 1, size + len(line)
        at, number = end + 1, number + 1
    return lines


def _is_datum(cell: str) -> bool:
    return is_value(cell) or is_date(cell)


def _usual_width(rows: list[list[str]]) -> tuple[int, float]:
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width))
    return width, widths[width] / len(rows)


def _find_separator(lines: list[str], decimal: str | None, absent: Container[str]) -> str:
    """A tab, semicolon or bar that most lines share. Commas and spaces also occur within cells."""
    lower = lines[len(lines) // 2 :][:_FEWEST_LINES]
    scores = {}
    for separator in "\t;|, ":
        rows = [split_line(line, separator) for line in lower]
        width, share = _usual_width(rows)
        if width > 1 and (share > 0.5 or (share == 0.5 and separator != " ")):
            if separator not in ", ":
                return separator
            cells = [cell for row in rows for cell in row[:20]]
            data = sum(_is_datum(cell) or cell.lower() in absent for cell in cells)
            scores[separator] = (
                data > 0,
                separator == "," and share > 0.9,
                share * data / len(cells),
            )
            if separator == " " and data == len(cells) and "," in scores:
                scores[separator] = (True, share > 0.9, share + 1e-9)
    if not scores:
        return "\t"
    separator = max(scores, key=scores.__getitem__)
    if all(plain_number(x.strip(), ",") or x.strip().lower() in absent for x in lower):
        words = [line for line in lines if not all(map(_is_datum, split_line(line, separator)))]
        words = [line for line in words if line.strip().lower() not in absent]
        if separator == "," and decimal is None and not words and all("," in x for x in lines):
            raise InputError(
                "It is not clear whether {text!r} is one number or two. Add a header, or name "
                "the decimal mark with {marks}.",
                text=lines[0],
                marks=EITHER_MARK,
            )
        named = any(len(split_line(line, separator)) > 1 for line in words[-1:])
        if not named and (words or (separator == "," and decimal != ".")):
            return "\t"
    return separator


def _choose_header(above: Rows, width: int, separator: str) -> int | None:
    """The last line that names the columns, passing over units and a second level of names."""
    fewest = width - (width > 2 or (width == 2 and separator != ","))  # R names no row names
    full = [
        line
        for line, row in above.items()
        if len(row) >= fewest and not any(row[width:]) and 2 * sum(map(bool, row)) >= width
    ]
    plain = [line for line in full if not _IS_COMMENT(above[line][0])]
    full = plain or [line for line in full[-1:] if width > 1 and line == max(above)]

    def rank(line: int) -> tuple[bool, bool, int, int]:
        cells = [cell for cell in above[line] if cell]
        units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells)
        second = line - 1 in full and (2 * units >= len(cells) or cells[0].lower() == "ticker")
        return not second, any(above[line][1:]), len(cells), line

    return max(full, key=rank, default=None)


def _is_unlike_zero(cells: list[str]) -> bool:
    """Whether all numbers are far from 0, or there are many and none is written as a whole one."""
    numbers = [x for cell in cells if (x := parse_number(cell)) is not None]
    if len(numbers) >= _FEWEST_LINES and not any(x.lstrip("-").isdecimal() for x in cells):
        return True
    return len(numbers) > 3 and min(map(abs, numbers)) > max(numbers) - min(numbers)


def _numbers_head(row: list[str], below: list[list[str]], valued: list[int]) -> bool:
    """Whether a first row of numbers is a header. Asks if it could be either."""
    cells = [row[j] for j in valued if j < len(row) and row[j]]
    if not below or not cells or not all(cell.isdecimal() and len(cell) < 9 for cell in cells):
        return False
    numbers = [*map(int, cells)]
    later = [other[j] for other in below for j in valued if j < len(other) and other[j]]
    whole = all(cell.lstrip("-").isdecimal() for cell in later)
    counts = len(numbers) > 1 and numbers == [*range(numbers[0], numbers[0] + len(numbers))]
    if row == ["", "0"] and all(other[0] for other in below):
        return True  # as pandas names a series and its index
    if counts and numbers[0] == 0 and (len(numbers) > 2 or not whole):
        return True  # as pandas names the columns of an array
    years = all(x in _YEARS for x in numbers) and len({b > a for a, b in pairwise(numbers)}) < 2
    alike = any(cell.isdecimal() and len(cell) == 4 and int(cell) in _YEARS for cell in later)
    if (
        (years and (counts or not alike))
        or (counts and not whole)
        or (row == ["0"] and _is_unlike_zero(later))
    ):
        raise InputError(
            "It is not clear whether the first line, {row}, names the columns. Pass {remedy}.",
            row=row[:8],
            remedy=_EITHER_HEADER,
        )
    return False


def _find_header(
    rows: Rows, width: int, separator: str, absent: Container[str]
) -> tuple[int | None, int]:
    """The header, and the line after all that is no row."""
    table = [row for row in rows.values() if len(row) >= width and not _IS_COMMENT(row[0])]
    lower = table[len(table) // 2 :][:_FEWEST_LINES]
    valued = []
    for j in range(min(width, _HEAD_LINES)):
        cells = [row[j] for row in lower if row[j].lower() not in absent]
        if cells and 2 * sum(map(_is_datum, cells)) >= len(cells):
            valued.append(j)
    if not valued:
        return min(rows), min(rows) + 1
    above: Rows = {}
    for line, row in rows.items():
        cells = [row[j] for j in valued if j < len(row) and row[j].lower() not in absent]
        data = sum(map(_is_datum, cells))
        header = _choose_header(above, width, separator)
        names = [] if header is None else above[header]
        if (
            len(row) >= width > 1
            and all(names[1:] or [""])
            and not any(map(_is_datum, names))
            and (data or (not cells and any(row) and header == line - 1))
        ):
            is_row = True  # under a plain header, even with a bad or an empty cell
        elif not cells:  # all missing, or a title over a column of text
            is_row = len(row) >= width and (header is not None or row[0].lower() in absent)
            is_row = is_row and any(row) and not (0 not in valued and not any(row[1:]))
        elif _is_datum(cells[0]) or data > len(cells) / 2:
            named = header is None and not _is_datum(cells[0])
            is_row = not (named and all(x.isdecimal() or not _is_datum(x) for x in cells))
            is_row = is_row and (len(row) >= width or header is not None or data == len(row))
        else:
            is_row = False
        if is_row and not _IS_COMMENT(row[0]):
            if header is None and _numbers_head(row, table[1:], valued):
                return line, line + 1
            return header, max((k + 1 for k in above if any(above[k])), default=line)
        above[line] = row
    return min(rows), min(rows) + 1


def find_layout(
    source: str,
    text: bytes,
    header: bool | int | None,
    separator: str | None,
    decimal: str | None,
    absent: Container[str],
) -> Layout:
    """``text`` ends in a newline."""
    given = None if isinstance(header, bool | None) else header - 1
    lines = {k: line for k, line in _head(text, given or 0).items() if k >= (given or 0)}
    plain = [line for line in lines.values() if not _IS_COMMENT(line)]
    if given is not None and given not in lines:
        raise InputError(
            "{option} names no line of {source} that has text.",
            option=Option("header", header),
            source=source,
        )
    if not plain:
        raise ValueError(f"{source} is empty.")
    separator = separator or _find_separator(plain, decimal, absent)
    rows = {k: split_line(line, separator) for k, line in lines.items()}
    table = [row for row in rows.values() if not _IS_COMMENT(row[0])] or [*rows.values()]
    width = _usual_width(table[len(table) // 2 :])[0]
    first = next((k for k, line in lines.items() if not _IS_COMMENT(line)), 0)
    found: int | None
    if header is False:
        found, start = None, first
    else:
        try:
            found, start = _find_header(rows, width, separator, absent)
        except InputError:
            if header is None:
                raise
            found = None
        if given is not None or (header and found is None):
            line = first if given is None else given
            found, start = line, line + 1 if found is None else max(start, line + 1)
    body = [row for k, row in rows.items() if k >= start and not _IS_COMMENT(row[0])]
    names = [] if found is None else [" ".join(name.split()) for name in rows[found]]
    if names:
        names[0] = names[0].lstrip("# ") or names[0]
        if separator == " " and names[0] == "#":
            del names[0]
        if len(names) == width - 1 and any(any(row[width - 1 :]) for row in body):
            names.insert(0, "")
        width = max(width, len(names))
    return Layout(separator, names + [""] * (width - len(names)), found, start, body)
