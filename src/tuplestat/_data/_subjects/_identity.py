"""Who is who. Subjects are matched by their keys, or by position where there are none."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._errors import InputError, Option
from tuplestat._core._text import counted, listing
from tuplestat._data._columns import Column, as_column
from tuplestat._data._labels import cell_text
from tuplestat._data._study import Study
from tuplestat._data._table import Table

Key = tuple[str, ...]

_WHO = "subject|sample|individual|indiv|ind|participant|person"
# In order of preference.
ID_NAMES = (
    re.compile("iid"),
    re.compile(f"id|({_WHO})(id|name|no|number)?|(patient|record)(id|no|number)|eid"),
)
FAMILY_NAMES = (re.compile("fid|fam(ily)?id"),)
_NEAR_END = 20  # a frame may have a million columns, and its IDs are not amid them
_PUNCTUATION = re.compile(r"[\W_]+")
# As pandas and R write a whole number that has passed through a float.
_FLOAT_ID = re.compile(r"[0-9]+\.0+|[1-9](\.[0-9]+)?e\+[01][0-9]")


def named_like(names: Sequence[Any], patterns: Sequence[re.Pattern[str]]) -> list[list[Any]]:
    """For each pattern, the names that fit it, whatever their letter case and punctuation."""
    keys = [_PUNCTUATION.sub("", str(name).lower()) for name in names]
    return [
        [name for name, key in zip(names, keys, strict=True) if pattern.fullmatch(key)]
        for pattern in patterns
    ]


def plain_id(text: str) -> str:
    if ("." in text or "+" in text) and _FLOAT_ID.fullmatch(text):
        return text.partition(".")[0] if "e" not in text else cell_text(float(text))
    return text


def make_keys(ids: Sequence[str], families: Sequence[str] | None = None) -> list[Key]:
    """PLINK writes the family 0 for every subject where there are no families."""
    if families is None or set(families) <= {"0", ""}:
        return [(plain_id(name),) for name in ids]
    return list(zip(map(plain_id, families), map(plain_id, ids), strict=True))


def subject_keys(source: Table | Study) -> list[Key]:
    assert source.subject_ids is not None
    names = named_like(list(source.covariates), FAMILY_NAMES)[0]
    return make_keys(source.subject_ids, source.covariates[names[0]].texts() if names else None)


def shown(keys: Sequence[Key], limit: int = 8) -> str:
    return listing((" ".join(key) for key in keys), limit)


def repeated_keys(keys: Sequence[Key]) -> list[Key]:
    return [key for key, count in Counter(keys).items() if count > 1 and key[-1]]


def comparable(ours: Sequence[Key], theirs: Sequence[Key]) -> tuple[list[Key], list[Key]]:
    """Both sides' keys in one form. Families count only if both sides have them."""
    if not ours or not theirs or len(ours[0]) == len(theirs[0]):
        return list(ours), list(theirs)
    if len(ours[0]) == 1:
        return comparable(theirs, ours)[::-1]
    known = set(theirs)  # PLINK names the samples of a VCF FID_IID
    return [joint if (joint := ("_".join(k),)) in known else k[1:] for k in ours], list(theirs)


def find_rows(ours: Sequence[Key], theirs: Sequence[Key]) -> NDArray[np.int64]:
    """The row of each of our keys among theirs, or -1."""
    row_of = {key: row for row, key in enumerate(theirs) if key[-1]}
    return np.array([row_of.get(key, -1) for key in ours], np.int64)


def frame_keys(table: Table, index: Any) -> list[Key] | None:
    """A frame's IDs: in a column so named, or else in an index that is so named or repeats."""
    ends = (*table.names[:_NEAR_END], *table.names[-_NEAR_END:])
    names = [*ends, *(table.names[j] for j in islice(table.unpacked, _NEAR_END))]
    *named, families = named_like(names, ID_NAMES + FAMILY_NAMES)
    if ids := [name for fitting in named for name in fitting]:
        family = table.column(families[0]).texts() if families else None
        return make_keys(table.column(ids[0]).texts(), family)
    if holds_ids(index) and not index.is_unique:
        family = table.column(families[0]).texts() if families else None
        return make_keys([*map(cell_text, index)], family)
    if index is not None and any(named_like(index.names[-1:], ID_NAMES)):
        return _index_keys(index)
    return None


def refuse_repeated_subjects(study: Study, input_keys: Sequence[Key] | None = None) -> None:
    """Rows of one subject are not independent, so a test would find effects in noise."""
    if input_keys is not None:
        keys = [input_keys[row] for row in study.rows.tolist()]
    elif study.subject_ids is not None and len(set(study.subject_ids)) < study.n_subjects:
        keys = subject_keys(study)
    else:
        return
    groups = range(len(keys)) if study.groups is None else study.groups.tolist()
    if split := repeated_keys([key for key, _ in dict.fromkeys(zip(keys, groups, strict=True))]):
        raise InputError(
            "More than one row has the ID {ids}. Keep one row a subject, or put each subject's "
            "rows in one group by naming the column of IDs in {groups}.",
            ids=shown(split),
            groups=Option("groups"),
        )


def index_of(data: Any) -> Any:
    return data.index if hasattr(data, "iloc") else None


def is_unnamed_numbers(index: Any) -> bool:
    return index is not None and index.names == [None] and index.dtype.kind in "iu"


def has_labels(index: Any) -> bool:
    return not (is_unnamed_numbers(index) and np.array_equal(index, np.arange(len(index))))


def holds_ids(index: Any) -> bool:
    """Unnamed numbers may be what is left of the row numbers after sorting or filtering."""
    return index is not None and index.nlevels == 1 and not is_unnamed_numbers(index)


def _index_keys(index: Any) -> list[Key]:
    levels = [[*map(cell_text, index.get_level_values(k))] for k in range(index.nlevels)]
    return make_keys(levels[-1], levels[0] if len(levels) == 2 else None)


@dataclass
class Aligner:
    """Puts values that came separately into the order of a table's subjects."""

    table: Table
    index: Any = None  # of X, or else of the first values that had one
    study: Study | None = None  # whose values may also cover the rows that it has dropped
    owner: str = "X"

    def column(self, given: Any, what: str) -> Column:
        if isinstance(given, Column):
            return given
        if isinstance(given, Mapping | set | frozenset):
            raise TypeError(
                f"{what} must be a sequence or a pandas series, not a {type(given).__name__}."
            )
        column, n_subjects = as_column(given, what), self.table.factors.n_subjects
        if (index := index_of(given)) is not None and (rows := self.rows(index, what)) is not None:
            return column.reordered(rows)
        if self.study is not None and len(column) == self.study.n_input_rows:
            return column.take(self.study.rows)
        if len(column) != n_subjects:
            raise ValueError(
                f"X has {counted(n_subjects, 'row')} but {what} has "
                f"{counted(len(column), 'value')}. Give one a subject."
            )
        return column

    def rows(self, index: Any, what: str) -> NDArray[np.int64] | None:
        """Each subject's row in ``index``, or None to go by position."""
        if self.index is not None and self.index.equals(index):
            return None
        if has_labels(index) and (ours := self._keys(index)) is not None:
            return self._rows_by_key(ours, index, what)
        if not has_labels(index) and self._has_two_readings(len(index)):
            raise ValueError(
                f"The index of {what} runs from 0, and may number the rows or hold the subjects' "
                f"IDs, which are in another order. Pass {what}.rename_axis('ID') to match by ID, "
                f"or {what}.to_numpy() to match by position."
            )
        if self.study is not None:
            if not (is_unnamed_numbers(index) and index.is_monotonic_increasing):
                raise ValueError(
                    f"{what} has an index, but the study has no subject IDs to match it with. "
                    f"Pass {what}.to_numpy() to match them by position."
                )
        elif self.index is None:
            self.index, self.owner = index, what
        elif len(index) == len(self.index):
            shuffled = self.index.is_unique and self.index.isin(index).all()
            if shuffled or (has_labels(index) and has_labels(self.index)):
                fault = "the same index in different orders" if shuffled else "different indexes"
                raise ValueError(
                    f"{self.owner} and {what} have {fault}. Pass {what}.loc[{self.owner}.index] "
                    f"to match them by label, or {what}.to_numpy() to match them by position."
                )
        return None

    def rows_by_column(self, columns: Mapping[Any, Any], what: str) -> NDArray[np.int64] | None:
        """Each subject's row by the IDs among ``columns``; None if either side has none."""
        table = self.table
        keys = frame_keys(table, None) if table.subject_ids is None else subject_keys(table)
        if keys is None or not columns:
            return None
        *named, families = named_like(list(columns), ID_NAMES + FAMILY_NAMES)
        family = as_column(columns[families[0]], what).texts() if families else None
        ids = [name for fitting in named for name in fitting]
        foreign = None
        for name in ids or list(columns)[:1]:
            ours, theirs = comparable(
                keys, make_keys(as_column(columns[name], what).texts(), family)
            )
            if ours == theirs:
                return np.arange(len(ours))
            rows = find_rows(ours, theirs)
            if (rows >= 0).any() if ids else (rows >= 0).all():
                if repeated := repeated_keys(theirs):
                    raise ValueError(f"{what}[{name!r}] has {shown(repeated)} more than once.")
                return rows
            if ids and not repeated_keys(theirs) and not holds_ids(index_of(columns[name])):
                foreign = name
        if foreign is not None:
            raise ValueError(
                f"{what}[{foreign!r}] has none of the subjects' IDs ({shown(keys, 3)}). Correct "
                "it, or drop that column to match the rows by position."
            )
        return None

    def _has_two_readings(self, n_rows: int) -> bool:
        """Whether the numbers of so many rows are also the IDs, but of other subjects."""
        ids = self.table.subject_ids
        if ids is None or not all(plain_id(x).isdecimal() for x in ids):
            return False
        by_id = find_rows(make_keys(ids), [(str(row),) for row in range(n_rows)])
        by_position = np.arange(len(ids))
        if self.study is not None and n_rows == self.study.n_input_rows:
            by_position = self.study.rows
        return bool((by_id >= 0).all() and (by_id != by_position).any())

    def _keys(self, index: Any) -> list[Key] | None:
        """The subjects' IDs; for a frame, those in a column that ``index`` was made of."""
        table = self.table
        if table.subject_ids is not None:
            return subject_keys(table)
        if not holds_ids(index):
            return None
        theirs = set(_index_keys(index))
        wide = (*table.covariates, *(table.names[j] for j in islice(table.unpacked, 20)))
        for name in [index.name] if index.name in table.names else wide:
            keys = make_keys(table.column(name).texts())
            if len(set(keys)) == len(keys) and theirs.issuperset(keys):
                return keys
        return None

    def _rows_by_key(self, keys: list[Key], index: Any, what: str) -> NDArray[np.int64] | None:
        ours, theirs = comparable(keys, _index_keys(index))
        if ours == theirs:
            return None
        if repeated := repeated_keys(theirs):
            raise ValueError(f"The index of {what} has the ID {shown(repeated)} more than once.")
        rows = find_rows(ours, theirs)
        if (rows < 0).all() or ((rows < 0).any() and is_unnamed_numbers(index)):
            absent = [key for key, row in zip(ours, rows, strict=True) if row < 0]
            raise ValueError(
                f"The index of {what} ({shown(theirs, 3)}) lacks the subjects {shown(absent, 3)}. "
                f"Index it by subject ID, or pass {what}.to_numpy() to match by position."
            )
        return rows
