"""Lists of subjects or variants, as sequences or as files."""

import csv
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._errors import InputError, Option
from tuplestat._core._text import listing
from tuplestat._data._labels import cell_text
from tuplestat._data._subjects._identity import (
    FAMILY_NAMES,
    ID_NAMES,
    Key,
    comparable,
    make_keys,
    named_like,
    plain_id,
    subject_keys,
)
from tuplestat._data._table import Table, is_name
from tuplestat.io._files import PathLike, as_path, read_text
from tuplestat.io._tabular._sheets import FrameSheet, Sheet, is_text, read_sheet

Names = PathLike | Iterable[Any]
Row = Sequence[str]

_WORD = re.compile(r'"([^"]*)"|([^\s"]+)')
_MARKS = re.compile("[,;]")


def _lines(path: PathLike, option: str) -> list[str]:
    if not as_path(path).is_file():
        raise FileNotFoundError(
            f"There is no file {str(path)!r} of {option.replace('exclude_', 'excluded ')}. Give a "
            "file with a name on each line, or in Python a list of names."
        )
    return [line for line in read_text(as_path(path)).decode().split("\n") if line.strip()]


def _words(line: str) -> list[str]:
    return [quoted.strip() or bare for quoted, bare in _WORD.findall(line)]


def _entries(names: Any, option: str) -> list[Row]:
    is_list = not is_name(names) and not isinstance(names, bytes | Mapping)
    entries = [x if isinstance(x, tuple) else (x,) for x in names] if is_list else []
    if not is_list or any(
        isinstance(x, bool | np.bool_) or not is_name(x) for e in entries for x in e
    ):
        shown = listing(entry[0] for entry in entries[:3]) or type(names).__name__
        raise TypeError(f"{option} takes a file or a list of names, not {shown}.")
    return [[*map(cell_text, entry)] for entry in entries]


def _sheet_rows(sheet: Sheet) -> list[Row]:
    rows: list[Row] = list(zip(*map(sheet.texts, range(len(sheet.names))), strict=True))
    return [[*map(str, sheet.names)], *rows] if sheet.has_header else rows


def _rows(names: Names, option: str) -> list[Row]:
    """The cells of each line, of a header too."""
    if hasattr(names, "columns"):
        return _sheet_rows(FrameSheet(option, names))
    if not isinstance(names, str | os.PathLike):
        return _entries(names, option)
    if not is_text(as_path(names)):
        return _sheet_rows(read_sheet(as_path(names)))
    lines = _lines(names, option)
    mark = next((x for x in "\t;," if 2 * sum(x in line for line in lines) > len(lines)), None)
    if mark is None or (mark == "\t" and not all(mark in line for line in lines)):
        return [_words(_MARKS.sub(" ", line)) for line in lines]
    try:
        rows = [[*map(str.strip, next(csv.reader([x], delimiter=mark)))] for x in lines]
    except csv.Error as error:
        raise ValueError(f"{as_path(names).name} is not a list of {option}: {error}.") from None
    return [row for row in rows if any(row)]


def listed_snps(names: Names) -> list[tuple[str, ...]]:
    """Each word, and after it its parts: commas may be within a name, or between names."""
    if isinstance(names, str | os.PathLike) and is_text(as_path(names)):
        words = [word for line in _lines(names, "snps") for word in _words(line)]
    else:
        words = [cell for row in _rows(names, "snps") for cell in row]
    if not any(words):
        raise InputError("{snps:name} lists no variants.", snps=Option("snps"))
    return [(word, *filter(None, map(str.strip, _MARKS.split(word)))) for word in words if word]


def _under_header(rows: list[Row]) -> list[Key] | None:
    """The keys in the columns that a header names, if there is one."""
    for at, row in enumerate(rows[:20]):
        names = [x for x in row if x != "#"]
        ids = next(filter(None, named_like(names, ID_NAMES)), None)
        if ids is None and names in (["", "x"], ["", "0"]):  # a vector, saved by R or pandas
            ids = names[1:]
        body = [x for x in rows[at + 1 :] if not x[0].startswith("#")]
        if ids is None or (body and len(names) > max(map(len, body))):
            continue
        # R leaves out the header of its row names.
        shift = all(len(x) == len(names) + 1 and x[-1] and x[0].isdigit() for x in body)
        ids, *families = (
            _cells(body, names.index(name) + shift)
            for name in (ids[0], *named_like(names, FAMILY_NAMES)[0][:1])
        )
        return make_keys(ids, *families)
    return None


def _cells(rows: Sequence[Row], position: int) -> list[str]:
    return [row[position] if position < len(row) else "" for row in rows]


def _without_header(rows: list[Row], ours: list[Key], option: str) -> list[Key]:
    """Lines of several cells start with a family and an ID, or with an ID."""

    def found(keys: list[Key]) -> list[Key]:
        mine, theirs = comparable(ours, keys)
        known = set(mine)
        return [key for key in theirs if key in known]

    pairs, firsts = make_keys(_cells(rows, 1), _cells(rows, 0)), make_keys(_cells(rows, 0))
    by_pair, by_first = found(pairs), found(firsts)
    if not by_pair or by_pair == by_first:
        return firsts
    counts = len(by_pair), len(by_first)
    if not by_first or (len(ours[0]) == 2 and 2 * counts[0] >= counts[1]):
        return pairs
    # A number, such as an age, equals some subject's ID by chance.
    by_chance = all(key[-1].isdigit() for key in (*by_pair, *by_first))
    if by_chance or 2 * min(counts) >= max(counts):
        raise InputError(
            "Both of the first two columns of {option:name} hold IDs of this study. Add a header "
            "that names the right one ID, or them FID and IID.",
            option=Option(option),
        )
    return pairs if counts[0] > counts[1] else firsts


def _listed_keys(names: Names, ours: list[Key], option: str) -> list[list[Key]]:
    """The entries, in lists whose keys have one length."""
    rows = _rows(names, option)
    if (keys := _under_header(rows)) is not None:
        return [keys]
    rows = [row for row in rows if row and not row[0].startswith("#")]
    ids = {key[-1] for key in ours}
    if len(rows) == 1 and len({*rows[0]} - {""}) > 1 and ids.issuperset(map(plain_id, rows[0])):
        is_pair = tuple(rows[0][:2]) in ours or len(rows[0]) == 2 != len(ours[0])
        rows = rows if is_pair else [[word] for word in rows[0]]
    alone = make_keys([row[0] for row in rows if len(row) == 1])
    return [alone, _without_header([row for row in rows if len(row) > 1], ours, option)]


def listed_subjects(
    table: Table, names: Names, source: str, option: str
) -> tuple[NDArray[np.bool_], list[Key]]:
    """A mask of the subjects listed by ID, or by family and ID; and the entries that fit none."""
    if table.subject_ids is None:
        raise InputError(
            "{source} has no ID column. Name one with {option}.",
            source=source,
            option=Option("id_column"),
        )
    ours = subject_keys(table)
    mask, unknown = np.zeros(len(ours), bool), list[Key]()
    for keys in filter(None, _listed_keys(names, ours, option)):
        mine, theirs = comparable(ours, keys)
        listed, known = set(theirs) - {("",)}, set(mine)
        mask |= [key in listed for key in mine]
        unknown += (key for key in dict.fromkeys(theirs) if key not in known)
        families: dict[Key, Key] = {}
        for key, whole in zip(mine, ours, strict=True):
            if key in listed and families.setdefault(key, whole) != whole:
                raise InputError(
                    "{option:name} lists the ID {name!r}, which several families of {source} "
                    "have. Give each subject's family before the ID.",
                    option=Option(option),
                    name=key[-1],
                    source=source,
                )
    return mask, unknown
