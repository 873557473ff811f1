"""Which subjects take part in a study, and their strata and groups."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._text import counted, listing
from tuplestat._data._columns import Column
from tuplestat._data._factors import Levels
from tuplestat._data._labels import label_key
from tuplestat._data._quality import refuse_doubtful_number
from tuplestat._data._response import Response, refuse_constant_trait

# Notes are saved with results, and the label of a smaller stratum could point to a person.
_LEAST_TO_NAME = 10


@dataclass(frozen=True)
class Roster:
    """``kept`` is a mask over all subjects; ``strata`` and ``groups`` cover the kept ones."""

    kept: NDArray[np.bool_]
    strata: NDArray[np.int32] | None
    strata_labels: Levels | None
    groups: NDArray[np.int32] | None
    notes: tuple[str, ...]


def _classes(column: Column, missing: Collection[Any]) -> tuple[NDArray[np.int32], Levels]:
    codes, levels = column.levels()
    # A factor's missing code such as 0 or 9 is as likely to number a real stratum.
    absent = {code for code in missing if isinstance(code, str) or code < 0}
    if absent:
        codes = codes * np.array([False] + [label_key(x) not in absent for x in levels])[codes]
    return codes, levels


def _crossed(
    columns: Mapping[Any, Column], missing: frozenset[Any] | None
) -> tuple[NDArray[np.int32], Levels]:
    """A code for each combination of values that occurs; 0 where any is missing."""
    parts = [_classes(column, missing or ()) for column in columns.values()]
    if missing is None:
        for name, (_, levels) in zip(columns, parts, strict=True):
            numbers = [x for x in map(label_key, levels) if not isinstance(x, str) and x <= 0]
            refuse_doubtful_number(np.array(numbers, np.float64), name)
    codes, labels = parts[0]
    for more, levels in parts[1:]:
        base = len(levels) + 1
        pairs = (codes.astype(np.int64) * base + more) * ((codes > 0) & (more > 0))
        distinct = np.union1d(pairs, [0])
        labels = tuple(f"{labels[k // base - 1]}, {levels[k % base - 1]}" for k in distinct[1:])
        codes = np.searchsorted(distinct, pairs).astype(np.int32)
    return codes, labels


def _renumber(codes: NDArray[np.int32], levels: Levels) -> tuple[NDArray[np.int32], Levels]:
    present = np.bincount(codes) > 0
    numbers = np.cumsum(present, dtype=np.int32) - 1
    return numbers[codes], tuple(compress(levels, present[1:].tolist()))


def _idle_strata(
    response: Response, codes: NDArray[np.int32], levels: Levels, kept: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], str]:
    """The subjects of strata within which nothing can be compared, and why."""
    cases = np.bincount(codes[kept & response.is_case], minlength=len(levels) + 1)
    others = np.bincount(codes[kept & ~response.is_case], minlength=len(levels) + 1)
    if response.trait is not None:
        if others.max() < 2:
            raise ValueError("No stratum has two subjects. Use coarser strata.")
        return (others == 1)[codes], "alone in a stratum"
    if not (cases * others).any():
        raise ValueError("No stratum has both cases and controls. Use coarser strata.")
    one_class = (cases > 0) != (others > 0)
    large = np.flatnonzero(one_class & (cases + others >= _LEAST_TO_NAME))
    named = f", such as {listing(levels[code - 1] for code in large)}" if len(large) else ""
    return one_class[codes], f"in strata with only cases or only controls{named}"


def choose_subjects(
    response: Response,
    strata: Mapping[Any, Column],
    groups: Column | None,
    missing: frozenset[Any] | None,
    dropped: Sequence[tuple[NDArray[np.bool_], str]],
) -> Roster:
    kept = np.ones(len(response.known), bool)
    notes = []

    def drop(unfit: NDArray[np.bool_], why: str) -> None:
        if count := int(np.count_nonzero(kept & unfit)):
            notes.append(f"Left out {counted(count, 'subject')} {why}.")
            kept[unfit] = False

    for unfit, why in dropped:
        drop(unfit, why)
    drop(~response.known, "with no response")
    if groups is not None:
        group_codes, group_levels = _classes(groups, missing or ())
        drop(group_codes == 0, "with no group")
    if strata:
        codes, levels = _crossed(strata, missing)
        drop(codes == 0, "with no stratum")
        drop(*_idle_strata(response, codes, levels, kept))
    numbers, labels = _renumber(codes[kept], levels) if strata else (None, None)
    if response.trait is not None:
        refuse_constant_trait(response.trait[kept], numbers, notes)
    elif response.is_case[kept].all() or not response.is_case[kept].any():
        raise ValueError(f"MDR needs both cases and controls. {' '.join(notes)}")
    group_numbers = None if groups is None else _renumber(group_codes[kept], group_levels)[0]
    return Roster(kept, numbers, labels, group_numbers, tuple(notes))
