"""Matches pandas objects by their indexes, or refuses to."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

_BY_POSITION = "To match them by position, pass .to_numpy()."


def index_of(values: Any) -> tuple[Any, ...]:
    """The index of a pandas object, in a tuple that is empty for anything else."""
    return (values.index,) if hasattr(values, "iloc") else ()


def _numbers_rows(index: Any) -> bool:
    return index.nlevels == 1 and index.name is None and index.dtype.kind in "iu"


def _is_run(index: Any) -> bool:
    return _numbers_rows(index) and bool((np.diff(index) == 1).all())


def _shift(earlier: Any, later: Any) -> int:
    """The k for which the indexes are those of x[:-k] and x[k:], or else 0."""
    k = int(earlier.get_indexer(later[:1])[0]) if earlier.is_unique and len(later) else 0
    return k if k > 0 and earlier[k:].equals(later[:-k]) and later[-1] not in earlier else 0


def refuse_shifted(x: Any, y: Any) -> None:
    """Where a lag has no meaning, labels that are a few rows apart are not taken for one."""
    for first, other in zip(index_of(x), index_of(y), strict=False):
        k = len(first) == len(other) and (_shift(first, other) or _shift(other, first))
        if k and not _numbers_rows(first):
            raise ValueError(
                "The indexes of x and y are shifted against each other. To pair equal dates, use "
                "x.align(y, join='inner'). To pair by position, use .to_numpy()."
            )


def _is_lag(first: Any, other: Any, names: str) -> bool:
    """Whether two series were cut to be paired by position, as x[:-1] and y[1:] are."""
    if len(first) != len(other):
        return False
    if _is_run(first.index) and _is_run(other.index):
        return True
    for earlier, later in ((first, other), (other, first)):
        if k := _shift(earlier.index, later.index):
            if k == 1 or _numbers_rows(first.index) or earlier.iloc[k:].equals(later.iloc[:-k]):
                return True
            raise ValueError(
                f"The indexes of {names} are {k:,} rows apart. For a lag, pass the whole series "
                f"and lag={k}. To pair equal dates, use x.align(y, join='inner')."
            )
    return False


def align_columns(
    named: list[tuple[Hashable, Any]], *, omit: bool
) -> tuple[list[tuple[Hashable, Any]], tuple[Any, ...]]:
    """The columns on common rows, and the indexes that name those rows: several, for a lag."""
    indexed = [(name, column) for name, column in named if index_of(column)]
    if not indexed:
        return named, ()
    first_name, first = indexed[0]
    joint, lagged, moved = first.index, [], False
    for name, column in indexed[1:]:
        index, names = column.index, f"{first_name!r} and {name!r}"
        if index.equals(first.index):
            continue
        if _is_lag(first, column, names):
            lagged.append(index)
            continue
        if not (index.is_unique and joint.is_unique):
            raise ValueError(f"The indexes of {names} differ, and repeat labels. {_BY_POSITION}")
        shared = index.isin(joint) if index.nlevels == joint.nlevels else np.zeros(1, bool)
        if not shared.all() or len(index) != len(joint):
            renumbered = len(index) == len(joint) and (_is_run(index) or _is_run(joint))
            if renumbered or not shared.any():
                raise ValueError(f"The indexes of {names} label other rows. {_BY_POSITION}")
            if not omit:
                raise ValueError(
                    f"The indexes of {names} differ: they have {len(joint):,} and {len(index):,} "
                    f"rows, and share {shared.sum():,}. To use those, pass nan_policy='omit'. "
                    + _BY_POSITION
                )
            joint = joint.union(index, sort=None if joint.is_monotonic_increasing else False)
        moved = True
    if not moved:
        return named, (joint, *lagged)
    if lagged or len(indexed) < len(named):
        raise ValueError(
            f"Only some of the columns can be matched by index. Give them all one. {_BY_POSITION}"
        )
    return [(name, column.reindex(joint)) for name, column in named], (joint,)


def align_labels(labels: Any, indexes: tuple[Any, ...], what: str) -> Any:
    """Labels in the order of the rows that ``indexes`` name."""
    if not indexes or not index_of(labels) or any(map(labels.index.equals, indexes)):
        return labels
    own, rows = labels.index, indexes[0]
    if len(own) == len(rows) and _is_run(own) and _is_run(rows):
        return labels
    if not own.is_unique or own.nlevels != rows.nlevels or not rows.isin(own).all():
        raise ValueError(
            f"The index of {what} does not name each row of the series once. {_BY_POSITION}"
        )
    return labels.reindex(rows)
