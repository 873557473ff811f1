"""Lists of subjects or variants, as sequences or as files."""

import os
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._errors import InputError, Option
from tuplestat._data._subjects._identity import subject_keys
from tuplestat._data._table import Table
from tuplestat.io._files import PathLike, as_path, cell_text, read_text

Names = PathLike | Iterable[Any]
Entry = tuple[str, ...]

_WORD = re.compile(r'"([^"]*)"|([^\s,;"]+)')


def read_list(names: Names) -> list[Entry]:
    """The entries of a sequence, or the words on each line of a file."""
    if not isinstance(names, str | os.PathLike):
        return [tuple(map(cell_text, x if isinstance(x, tuple) else [x])) for x in names]
    if not as_path(names).exists():
        raise FileNotFoundError(
            f"There is no file {str(names)!r}. Give a file with a name on each line, or in Python "
            "a list of names."
        )
    lines = read_text(as_path(names)).decode().splitlines()
    entries = [
        tuple(text for quoted, bare in _WORD.findall(line) if (text := quoted.strip() or bare))
        for line in lines
    ]
    return [entry for entry in entries if entry]


def listed_subjects(table: Table, names: Names, source: str) -> tuple[NDArray[np.bool_], list[str]]:
    """A mask of the subjects listed by ID, or by family and ID; and the entries that fit none."""
    if table.subject_ids is None:
        raise InputError(
            "{source} has no ID column. Name one with {option}.",
            source=source,
            option=Option("id_column"),
        )
    keys, lines = subject_keys(table), read_list(names)
    known = {*keys, *(key[-1:] for key in keys)}
    if len(lines) == 1 and len(set(lines[0])) > 1 and all((x,) in known for x in lines[0]):
        is_pair = lines[0][:2] in known or len(lines[0]) == 2 != len(keys[0])
        lines = lines if is_pair else [(word,) for word in lines[0]]
    entries = dict.fromkeys(line[:2][-len(keys[0]) :] for line in lines)
    if known.isdisjoint(entries):
        # Not PLINK's list, then: it may be a table that starts with the ID.
        firsts = dict.fromkeys(line[:1] for line in lines)
        if 2 * len(known.intersection(firsts)) >= len(firsts):
            entries = firsts
    mask = np.array([key in entries or key[-1:] in entries for key in keys])
    return mask, [" ".join(entry) for entry in entries if entry not in known]
