"""Sets in batches of one shape, with their cells and the designs that the tests compare.

A design has a row for each cell and an entry for each *term*: the column to which the cell adds a
1, or -1 for none. A term has one column for each combination of some of the factors.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tuplestat._data._factors import Factors
from tuplestat.mdr._significance._sample import Floats, Integers

TESTS = ("interaction", "conditional", "joint")
MAX_CELLS = 1024  # with subjects in them, for a fit that needs a matrix
_MAX_BATCHED_CELLS = 81  # larger tables are taken one by one, without their empty cells

Design = NDArray[np.int32]


@dataclass(frozen=True)
class Batch:
    cells: NDArray[np.int32]  # by set and subject; -1 for a missing call
    levels: Integers  # by cell and factor
    null: Design
    full: Design
    reduced: dict[str, list[Design]]  # by test; the full design is compared with each

    @property
    def n_cells(self) -> int:
        return len(self.full)


@dataclass(frozen=True)
class Outcome:
    """Of comparing the full design with one other, by set."""

    statistic: Floats
    df: Integers
    log_pvalue: Floats


def split(factors: Factors, sets: Sequence[Sequence[int]], calls: int) -> Iterator[Integers]:
    """The places of sets that have one shape, and about ``calls`` subjects times cells in all."""
    levels = factors.n_levels.tolist()
    places: dict[tuple[int, ...], list[int]] = {}
    for place, members in enumerate(sets):
        if not len(members) or min(members) < 0 or max(members) >= len(levels):
            raise IndexError(f"A set needs positions from 0 to {len(levels) - 1}, not {members}.")
        places.setdefault(tuple([levels[j] for j in members]), []).append(place)
    for shape, alike in places.items():
        n_cells = math.prod(shape)
        batched = 0 < n_cells <= _MAX_BATCHED_CELLS
        size = max(calls // (n_cells * max(factors.n_subjects, n_cells)), 1) if batched else 1
        for first in range(0, len(alike), size):
            yield np.array(alike[first : first + size])


def make_batch(
    factors: Factors, sets: Integers, subjects: Integers | None, which: tuple[str, ...]
) -> Batch:
    """``subjects`` is None for all of them, in order."""
    shape = tuple(factors.n_levels[sets[0]].tolist())
    codes = factors.codes(sets.ravel()).reshape(*sets.shape, -1)
    if subjects is not None:
        codes = codes.take(subjects, axis=2)
    complete = codes.min(axis=1) > 0
    if 0 < math.prod(shape) <= _MAX_BATCHED_CELLS:
        numbers = codes[:, 0] - np.uint8(1)
        for j in range(1, len(shape)):
            numbers = numbers * np.uint8(shape[j]) + codes[:, j] - np.uint8(1)
        numbers |= complete.view(np.uint8) - np.uint8(1)
        return Batch(numbers.view(np.int8).astype(np.int32), *_grid_designs(shape, which))
    cells = np.full(complete.shape, -1, np.int32)
    seen = codes[0][:, complete[0]].T.astype(np.int64) - 1
    numbered = cells[0, complete[0]] = _number(seen)
    levels = np.zeros((numbered.max(initial=0) + 1, len(shape)), np.int64)
    levels[numbered] = seen
    return Batch(cells, *_designs(levels, which))


def _number(rows: Integers) -> Integers:
    """Numbers the distinct rows from 0."""
    keys = np.zeros(len(rows), np.int64)
    for j, column in enumerate(rows.T):
        if j % 7 == 6:  # before they can overflow
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * 32 + column
    return np.unique(keys, return_inverse=True)[1]


@lru_cache(maxsize=64)
def _grid_designs(
    shape: tuple[int, ...], which: tuple[str, ...]
) -> tuple[Integers, Design, Design, dict[str, list[Design]]]:
    return _designs(np.indices(shape).reshape(len(shape), -1).T, which)


def _designs(
    levels: Integers, which: tuple[str, ...]
) -> tuple[Integers, Design, Design, dict[str, list[Design]]]:
    """The fields of a `Batch` that follow from its cells' levels."""
    n_cells, order = levels.shape
    null = np.zeros((n_cells, 1), np.int32)
    full = np.arange(n_cells, dtype=np.int32)[:, None]
    subsets, lower = [], np.full((n_cells, order), -1, np.int32)
    for out in range(order):
        term = _number(np.delete(levels, out, axis=1))
        subsets.append(term.astype(np.int32)[:, None])
        # Earlier terms already span the columns in which an earlier factor has its first level.
        new = (levels[:, :out] > 0).all(axis=1)
        lower[new, out] = lower.max() + 1 + np.unique(term[new], return_inverse=True)[1]
    if order == 1:
        return levels, null, full, {test: [null] for test in which}
    reduced = {"interaction": [lower], "conditional": subsets, "joint": [null]}
    return levels, null, full, {test: reduced[test] for test in which}


def as_matrix(design: Design) -> Floats:
    """A row a cell, of zeros and ones."""
    matrix = np.zeros((len(design), design.max() + 2))
    np.put_along_axis(matrix, design, 1.0, axis=1)
    return matrix[:, :-1]
